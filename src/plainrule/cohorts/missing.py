"""Finds the numbers that stand for "not recorded"."""

import numpy as np

from plainrule.arrays import Floats

SURE_CODES = (-99999, -9999, -999, -888, -777, -99)
_SMALL_NEGATIVE_CODES = (-88, -77, -9, -8, -7, -4)
_LARGE_CODES = (777, 888, 888.8, 999, 999.9, 8888, 9999, 99999, 999999)
_SCALE_CODES = (77, 88, 95, 96, 97, 98, 99, 995, 996, 997, 998)
"""What registries such as NACC write on a short scale, for the reasons why a test was not done."""
_RATING_CODES = (8, 9)
_LEAST_RATINGS, _LARGEST_RATING = 20, 9
_ALL = (*SURE_CODES, *_SMALL_NEGATIVE_CODES, *_LARGE_CODES, *_SCALE_CODES, -1)


def missing_codes(values: Floats, never_zero: bool = False) -> list[float]:
    """The usual codes that occur in a column, and that lie too far from its other values to be measurements.

    >>> missing_codes(np.array([71, 64, -999, 99, 88.0])), missing_codes(np.array([-1, 0, 1, 2, 99.0]))
    ([-999], [99])
    """
    codes = _usual_codes(values)
    measured = values[np.isfinite(values) & ~np.isin(values, codes)]
    # A change, a z score or a yes or no under such a header may well be zero.
    is_vital = never_zero and 0 in measured and measured.min() == 0 and measured.max() > _LARGEST_RATING
    codes += _rating_codes(measured) + ([0] if is_vital or _zero_is_impossible(measured) else [])
    return sorted(int(code) if code % 1 == 0 else code for code in codes)


def possible_codes(values: Floats) -> list[float]:
    """The usual codes that would be no measurement in this column, whether or not they occur in it."""
    return [code for code in _ALL if _is_code(code, 1, values)] + _rating_codes(np.append(values, _RATING_CODES))


def _rating_codes(values: Floats) -> list[float]:
    """8 and 9 stand for "does not apply" and "unknown" beside yes and no, or beside a rating up to 3."""
    suspect = np.isin(values, _RATING_CODES)
    rest = values[~suspect]
    is_rating = suspect.any() and len(rest) >= _LEAST_RATINGS and np.isin(rest, (0, 0.5, 1, 2, 3)).all()
    return np.unique(values[suspect]).tolist() if is_rating else []


def _zero_is_impossible(values: Floats) -> bool:
    """Whether zeros stand far below a graded measurement, such as a blood pressure, that never comes near them."""
    # More zeros than this are a state of their own, such as no treatment or the first visit.
    if not 0 < (values == 0).sum() <= len(values) / 5 or len(np.unique(rest := values[values != 0])) < 20:
        return False
    lowest, median = np.percentile(rest, [0, 50])
    return bool(lowest > 0 and lowest >= (median - lowest) / 2)


def _usual_codes(values: Floats) -> list[float]:
    suspect = np.isin(values, _ALL)
    if not suspect.any():
        return []
    rest = values[~suspect & np.isfinite(values)]
    codes, counts = np.unique(values[suspect], return_counts=True)
    if not len(rest):
        return [code for code in codes.tolist() if code in SURE_CODES]
    return [code for code, count in zip(codes.tolist(), counts.tolist(), strict=True) if _is_code(code, count, rest)]


def _is_code(code: float, count: int, rest: Floats) -> bool:
    low, high = float(rest.min()), float(rest.max())
    if code == -1:
        return low >= 2 or (low > 0 and bool((rest % 1).any()))
    if code in _SCALE_CODES:
        return high <= (40 if code < 100 else 400) and not (rest % 1).any()
    if code in _SMALL_NEGATIVE_CODES:
        return low >= 0
    nearest = low if code < 0 else high
    return nearest / code < (0.95 if count > 2 else 0.75)
