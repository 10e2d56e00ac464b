"""Numbers as short as the data allow."""

import math
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from itertools import count

import numpy as np

from plainrule.arrays import Floats

_LARGEST_SCORE = 40
_REACH = 3


def to_precision(value: float, precision: float) -> float:
    """Round to the largest power of ten that is no larger than `precision`.

    >>> to_precision(6712.4, 25), to_precision(0.000123456, 4e-6)
    (6710.0, 0.000123)
    """
    return round(float(value), -math.floor(math.log10(precision))) + 0.0


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}") + 0.0


def enclosing(values: Floats, precision: float) -> tuple[float, float]:
    """The least and the greatest value, rounded outwards.

    >>> enclosing(np.array([2143.5, np.nan, 4650]), 30)
    (2140.0, 4650.0)
    """
    step = Decimal(1).scaleb(math.floor(math.log10(precision)))
    low, high = (
        float((Decimal(repr(float(end))) / step).to_integral_value(rounding) * step) + 0.0
        for end, rounding in ((np.nanmin(values), ROUND_FLOOR), (np.nanmax(values), ROUND_CEILING))
    )
    return low, high


def plausible_range(values: Floats, codes: Iterable[float] = ()) -> tuple[float, float]:
    """A range that holds a far sicker patient than any of these, yet shuts out a tenfold slip and the `codes`.

    >>> plausible_range(np.array([2100.5, 3400, 4650])), plausible_range(np.array([14, 27, 30.0]), [-4, 88])
    ((500.0, 15000.0), (0.0, 85.0))
    """
    known = values[~np.isnan(values)]
    low, high = float(known.min()), float(known.max())
    if low < 0:
        floor, ceiling = low - _REACH * (high - low), max(0, high + _REACH * (high - low))
    else:
        middle = float(np.median(known[known > 0])) if high else 1
        # A long tail, as of a hormone level, can reach much further in a sicker patient.
        floor = 0 if _may_be_zero(known, middle) else low / min(100, max(_REACH + 1, middle / low))
        ceiling = high * min(100, max(_REACH, high / middle))
    floor, ceiling = _short(floor, ROUND_FLOOR), _short(ceiling, ROUND_CEILING)
    for code in codes:
        if floor <= code < low:
            floor = min(low, _short(code + (low - code) / 100, ROUND_CEILING))
        elif high < code <= ceiling:
            ceiling = max(high, _short(code - (code - high) / 100, ROUND_FLOOR))
    return floor, ceiling


def _may_be_zero(values: Floats, middle: float) -> bool:
    """A count or a measurement that comes near zero may, and so may a test on which most people score near the top."""
    low, high = values.min(), values.max()
    is_score = low <= _REACH or (high <= _LARGEST_SCORE and high - middle < middle - low)
    return bool(low < middle / 10 or (is_score and not (values % 1).any()))


def _short(value: float, rounding: str) -> float:
    """Rounded to one digit, or to one and a five."""
    exact = Decimal(repr(float(value)))
    step = Decimal(5).scaleb(exact.adjusted() - 1)
    return float((exact / step).to_integral_value(rounding) * step) + 0.0


def smoothed_shares(weights: Sequence[float]) -> list[float]:
    """Each class's share, as if two more cases were spread over the classes: no leaf is ever certain."""
    shares = (np.array(weights) + 2 / len(weights)) / (sum(weights) + 2)
    decimals = next(decimals for decimals in count(2) if shares.round(decimals).all())
    rounded = shares.round(decimals)
    rounded[shares.argmax()] += 1 - rounded.sum()
    return [round(share, decimals) for share in rounded.tolist()]


def shortest_cutoff(above: float, at_most: float) -> float:
    """A number between two others, the upper included, with as few digits as can be.

    >>> shortest_cutoff(6712.4, 6841.0)
    6800.0
    """
    middle = (above + at_most) / 2
    coarsest = -1 - power_of_ten(max(abs(above), abs(at_most)))
    tries = (to_decimals(value, coarsest + more) for more in range(17) for value in (middle, at_most))
    return next((cutoff for cutoff in tries if above < cutoff <= at_most), at_most)


def power_of_ten(value: float) -> int:
    # The nudge lets 0.3 - 0.2 count as a whole tenth.
    return math.floor(math.log10(value) + 1e-9)


def to_decimals(value: float, decimals: int) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(float(value), decimals) + 0.0
