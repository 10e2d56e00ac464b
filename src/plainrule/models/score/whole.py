"""Turns a score in log-odds into the fewest whole points that stay true to it, and a table of risks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import expit

from plainrule.arrays import Floats
from plainrule.models.logistic import fit_logistic
from plainrule.models.rounding import enclosing, power_of_ten, shortest_cutoff, significant, to_decimals
from plainrule.models.score.terms import (
    AdditiveScore,
    Bands,
    Categories,
    Doubling,
    FullSteps,
    Slope,
    Term,
    WholeTerm,
    evidence_table,
)

# The share of the variance of the log-odds that rounding may lose.
_TOLERANCE = 0.01
# About what the item with the widest range may be worth: more only while all together stay within a short sum.
_TOPS, _HIGHER_TOPS, _SHORT_SUM = range(1, 16), (17, 19, 21, 24, 27, 30), 100
_ROUND_STEPS = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
_MOST_CUTOFFS = 4
# One line is easier to read than several bands, so they must leave this much less error.
_HANDICAP_OF_BANDS = 1.5
# The table's last digit is about this share of the rarer class's prevalence.
_LEAST_RELATIVE_RISK = 0.05


@dataclass(frozen=True, slots=True)
class PointScore:
    terms: tuple[WholeTerm, ...]
    for_gaps: tuple[int, ...]
    """For each term, the points of a value that speaks for neither class."""
    log_odds_per_point: float
    totals: tuple[int, ...]
    """The highest total of each line of the table but the last, which has no end."""
    risks: tuple[float, ...]

    def probability(self, X: Floats) -> Floats:
        return np.array(self.risks)[np.searchsorted(self.totals, _total(self.terms, self.for_gaps, X))]


def whole_points(score: AdditiveScore, X: Floats) -> PointScore:
    """The risks follow the score's own, and so keep its calibration. `X` holds the rows that it was fitted on."""
    log_odds, tried = score.log_odds(X), []
    values = [column[~np.isnan(column)] for column in X.T[[term.column for term in score.terms]]]
    ranges = np.ptp(evidence_table(score.terms, X), axis=0)
    higher = (top for top in _HIGHER_TOPS if top * ranges.sum() <= _SHORT_SUM * ranges.max())
    for point in [float(ranges.max()) / top for top in (*_TOPS, *higher)] if score.terms else []:
        items = filter(None, (_rounded(*item, point) for item in zip(score.terms, values, strict=True)))
        terms, for_gaps = tuple(zip(*items, strict=True)) or ((), ())
        total = _total(terms, for_gaps, X)
        if np.ptp(total):
            tried.append((1 - np.corrcoef(total, log_odds)[0, 1] ** 2, terms, for_gaps, total))
            if tried[-1][0] <= _TOLERANCE:
                break
    chances = expit(log_odds)
    if not tried:
        return PointScore((), (), 0.0, (), (significant(float(chances.mean()), 2),))
    _, terms, for_gaps, total = min(tried, key=lambda one: one[0])
    intercept, (slope,) = fit_logistic(total[:, None], chances, ridge=0)
    # A total beyond any in the cohort gets the risk of the nearest that was seen.
    totals = np.array([one for one in _possible_totals(terms, for_gaps) if total.min() <= one <= total.max()])
    risks = _rounded_risks(expit(intercept + slope * totals), float(chances.mean()))
    ends = np.flatnonzero(np.diff(risks))
    return PointScore(terms, for_gaps, float(slope), tuple(totals[ends].tolist()), tuple(risks[[*ends, -1]].tolist()))


def _total(terms: tuple[WholeTerm, ...], for_gaps: tuple[int, ...], X: Floats) -> Floats:
    return np.asarray(evidence_table(terms, X).sum(axis=1) + np.isnan(X[:, [t.column for t in terms]]) @ for_gaps)


def _possible_totals(terms: tuple[WholeTerm, ...], for_gaps: tuple[int, ...]) -> list[int]:
    each = ({*map(int, term.points), gap} for term, gap in zip(terms, for_gaps, strict=True))
    return sorted(reduce(lambda totals, points: {total + more for total in totals for more in points}, each))


def _rounded_risks(risks: Floats, prevalence: float) -> Floats:
    """To whole percents, or finer if a class is rare, with one more digit at the very ends. None is ever 0 or 1."""
    decimals = max(2, round(-math.log10(_LEAST_RELATIVE_RISK * min(prevalence, 1 - prevalence))))
    least = 10.0**-decimals
    finer = risks.clip(least / 10, 1 - least / 10).round(decimals + 1)
    return np.where(np.minimum(risks, 1 - risks) < least, finer, risks.round(decimals))


def _rounded(term: Term, values: Floats, point: float) -> tuple[WholeTerm, int] | None:
    """The whole points nearest to a term, and those for a gap. None if it is worth less than half a point."""
    exact = term.evidence(values) / point
    if isinstance(term, Categories):
        whole = np.round((np.array(term.points) - min(term.points)) / point)
        candidates: list[WholeTerm] = [Categories(term.column, tuple(whole.tolist()))]
    else:
        candidates = [*_full_steps(term, values, exact), *_bands(term, values, exact)]
    best, least = None, exact.var()
    for candidate in candidates:
        excess = candidate.evidence(values) - exact
        handicap = _HANDICAP_OF_BANDS if isinstance(candidate, Bands) and candidate.cutoffs[1:] else 1
        if excess.var() * handicap < least * (1 - 1e-9):
            least = excess.var() * handicap
            best = candidate, int(np.clip(round(excess.mean()), 0, max(candidate.points)))
    return best


def _full_steps(term: Slope | Doubling, values: Floats, exact: Floats) -> Iterator[FullSteps]:
    """Round steps of about a point each, from a round number near the end that adds nothing."""
    held = values.clip(term.low, term.high)
    slope = float(np.mean((held - held.mean()) * exact) / held.var())
    is_count = not (values % 1).any()
    power = power_of_ten(1 / abs(slope))
    steps = {to_decimals(step * 10.0**power, 1 - power) for step in _ROUND_STEPS}
    steps = {step for step in steps if step.is_integer()} | {1.0} if is_count else steps
    for step in sorted(steps, key=lambda step: abs(math.log(step * abs(slope))))[:2]:
        decimals, weight = -power_of_ten(step), max(1, round(abs(slope) * step))
        # Starting half a step early puts each step's edge midway between two whole points.
        early = (step - is_count) / 2
        start, end = (term.low - early, term.high) if slope > 0 else (term.high + early, term.low)
        origin = float(np.clip(to_decimals(start, decimals), *enclosing(values, step)))
        count = math.floor((end - origin) / math.copysign(step, slope) + 1e-9)
        if count > 1:
            limit = to_decimals(origin + math.copysign(count * step, slope), decimals + 1)
            yield FullSteps(term.column, math.copysign(weight, slope), min(origin, limit), max(origin, limit), step)


def _bands(term: Slope | Doubling, values: Floats, exact: Floats) -> Iterator[Bands]:
    """One cutoff for a weak item, or a few for one that counts by its doublings."""
    count = min(max(1, round(np.ptp(exact))), _MOST_CUTOFFS if isinstance(term, Doubling) else 1)
    spaced = np.geomspace if isinstance(term, Doubling) else np.linspace
    # Each cutoff is a short number within the middle fifth of its share of the range.
    marks = spaced(term.low, term.high, 5 * count + 1)
    cutoffs = [shortest_cutoff(float(marks[at + 2]), float(marks[at + 3])) for at in range(0, 5 * count, 5)]
    cutoffs = cutoffs if (values % 1).any() else [float(math.ceil(cutoff)) for cutoff in cutoffs]
    band = np.searchsorted(cutoffs, values, side="right")
    seen = np.unique(band)
    means = np.array([exact[band == one].mean() for one in seen])
    points = np.round(means - means.min())
    changes = np.flatnonzero(np.diff(points))
    if len(changes):
        edges = tuple(cutoffs[one - 1] for one in seen[changes + 1].tolist())
        yield Bands(term.column, edges, tuple(points[[*changes, -1]].tolist()))
