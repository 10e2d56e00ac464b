"""Gives each column, on its own, the plainest term that describes how it bears on the class.

Shapes compete on the chi-square of their correlation with the class. Each liberty that a shape takes costs twice the
logarithm of the number of columns, which is about what the luckiest of that many useless columns would gain by it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from plainrule.arrays import Flags, Floats, Integers
from plainrule.models.score.rows import TrainingRows
from plainrule.models.score.terms import Categories, Doubling, Slope, Term

_TAIL = 0.025
_KNOTS = (_TAIL, 0.25, 0.5, 0.75, 1 - _TAIL)
_SPANS = list(combinations(range(len(_KNOTS)), 2))
_VALLEYS = [(_SPANS.index((0, end)), _SPANS.index((start, 4))) for end in (1, 2) for start in (2, 3)]
_VALLEY_LIBERTIES = 3
# Under this ratio of its ends a logarithm is all but straight.
_LEAST_RATIO_FOR_LOG = 3
# A category's rate is drawn towards the cohort's as if by this many more people.
_PRIOR_PEOPLE = 10
# As a share of its range. Standardising a rare sign fully would let its points escape the ridge.
_LEAST_SPREAD = 0.2
# Values that differ by a smaller share than this are one value.
_ROUNDING_ERROR = 1e-10
_CELLS_PER_BLOCK = 100_000


class _Slopes(NamedTuple):
    """Ways to hold a slope (down) for columns (across). Mean, midpoint and spread are shares of the way up it."""

    merit: Floats
    cost: Floats
    correlation: Floats
    mean: Floats
    midpoint: Floats
    spread: Floats
    low: Floats
    high: Floats
    logged: Floats

    def term(self, column: int, way: int, index: int) -> Slope | Doubling:
        shape = (self.midpoint, self.spread, self.low, self.high, self.logged)
        return _slope(column, *(float(part[way, index]) for part in shape))


@dataclass(frozen=True, slots=True)
class TermProposal:
    """A column's best term, and for a plain slope where its rivals are found."""

    term: Term
    sign: int = 0
    """The only sign that the term's weight may have, or 0 if it may have either."""
    slopes: tuple[_Slopes, int] | None = None

    def rivals(self) -> Iterator[tuple[Term, float]]:
        """Each slope that the column could have, with the chi-square that its liberties cost."""
        if self.slopes:
            slopes, index = self.slopes
            for way in np.flatnonzero(slopes.merit[:, index] > -np.inf).tolist():
                yield slopes.term(self.term.column, way, index), float(slopes.cost[way, index])


def propose_terms(cohort: TrainingRows, directions: Integers) -> list[TermProposal]:
    """A term for each column that varies in a usable way, with a standard deviation of about 1 where it is known.

    Each is zero halfway between the means of the two classes, where the likelihood ratio of two Gaussians is 1.
    A column that is bad both when low and when high, or the reverse, has a term for each side.
    """
    repeats = cohort.rows_per_person
    numeric = np.flatnonzero(cohort.levels == 0)
    width = max(1, _CELLS_PER_BLOCK // len(cohort.y))
    proposals: list[TermProposal] = []
    for start in range(0, len(numeric), width):
        block = _Block.of(cohort, numeric[start : start + width])
        proposals += _numeric_proposals(block, directions[block.columns], price_of_a_liberty(cohort))
    for column in np.flatnonzero(cohort.levels).tolist():
        known = ~np.isnan(cohort.X[:, column])
        codes = cohort.X[known, column].astype(np.intp)
        if points := _points_by_code(codes, cohort.y[known], cohort.levels[column], repeats):
            sign = 1 if len(points) > 2 else int(directions[column] * np.sign(points[1] - points[0]))
            proposals.append(TermProposal(Categories(column, points), sign))
    return sorted(proposals, key=lambda proposal: proposal.term.column)


def price_of_a_liberty(cohort: TrainingRows) -> float:
    return 2 * math.log(max(len(cohort.levels), 8)) * cohort.rows_per_person


def plain_term(column: int, values: Floats) -> Slope | Doubling | None:
    """A rising term from a column's values alone, with a standard deviation of about 1 and 0 at its mean."""
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return None
    halves = (np.arange(len(known)) % 2).astype(float)
    knots = _Block.of(TrainingRows(known[:, None], np.zeros(1, int), halves, halves.astype(int)), np.arange(1)).knots()
    low, median, high = knots[[0, 2, -1]]
    if not high[0] - low[0] > _ROUNDING_ERROR * abs(high[0]):
        return None
    shape = float(low[0]), float(high[0]), bool(_straighter_in_logs(low, median, high)[0])
    ramp = _slope(column, 0, 1, *shape).evidence(known)
    return _slope(column, float(ramp.mean()), float(ramp.std()), *shape)


@dataclass(frozen=True, slots=True)
class _Block:
    """Numeric columns that are known in both classes, laid one to a row, few enough to stay in the cache."""

    columns: Integers
    values: Floats
    ordered: Floats
    known: Flags
    count: Integers
    prevalence: Floats
    y: Floats

    @staticmethod
    def of(cohort: TrainingRows, columns: Integers) -> "_Block":
        known = ~np.isnan(cohort.X.T[columns])
        count, positives = known.sum(axis=1), known @ cohort.y
        usable = (positives > 0) & (positives < count)
        values = cohort.X.T[columns[usable]]
        prevalence = positives[usable] / count[usable]
        return _Block(columns[usable], values, np.sort(values), known[usable], count[usable], prevalence, cohort.y)

    def quantile(self, share: float) -> Floats:
        """A value that occurs, on the median's side, so that even a small cohort's extremes are left out."""
        position = share * (self.count - 1)
        rank = np.ceil(position) if share < 0.5 else np.floor(position)
        return np.take_along_axis(self.ordered, rank.astype(np.intp)[:, None], axis=1)[:, 0]

    def knots(self) -> Floats:
        """Where a slope may start or end. A nearly constant column reaches out to its next values."""
        knots = np.array([self.quantile(share) for share in _KNOTS])
        for index in np.flatnonzero(knots[0] >= knots[-1]):
            values, usual = self.ordered[index], knots[2, index]
            knots[0, index] = values[values < usual][-1:].min(initial=usual)
            knots[-1, index] = values[values > usual][:1].max(initial=usual)
        return knots

    def summary(self, ramp: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Of values from 0 to 1, with 0 for gaps: correlation with the class, mean, midpoint of the classes and SD."""
        mean = ramp.sum(axis=1) / self.count
        spread = np.sqrt(np.maximum(np.einsum("ij,ij->i", ramp, ramp) / self.count - mean**2, 1e-12))
        covariance = ramp @ self.y / self.count - mean * self.prevalence
        class_variance = self.prevalence * (1 - self.prevalence)
        midpoint = mean + covariance / class_variance * (0.5 - self.prevalence)
        return covariance / spread / np.sqrt(class_variance), mean, midpoint.clip(0, 1), spread

    def chi_square(self, explained: Floats) -> Floats:
        return np.asarray(-self.count * np.log1p(-0.999 * explained.clip(0, 1)))


def _numeric_proposals(block: _Block, directions: Integers, price: float) -> Iterator[TermProposal]:
    slopes = _Slopes(*np.array(list(_candidate_slopes(block, directions, price))).transpose(1, 0, 2))
    valleys = np.array([_valley_chi_square(block, slopes, *arms) for arms in _VALLEYS]) - _VALLEY_LIBERTIES * price
    is_valley = (valleys.max(axis=0) > slopes.merit.max(axis=0)) & (directions == 0)
    for index, (column, way) in enumerate(zip(block.columns.tolist(), slopes.merit.argmax(axis=0), strict=True)):
        if is_valley[index]:
            yield from (TermProposal(slopes.term(column, arm, index)) for arm in _VALLEYS[valleys[:, index].argmax()])
        elif slopes.merit[way, index] > -np.inf:
            yield TermProposal(slopes.term(column, way, index), int(directions[index]), (slopes, index))


def _valley_chi_square(block: _Block, slopes: _Slopes, lower: int, upper: int) -> Floats:
    """Of two slopes together, if they point opposite ways. The upper starts where the lower has reached 1."""
    first, second = slopes.correlation[[lower, upper]]
    shared = slopes.mean[upper] * (1 - slopes.mean[lower]) / slopes.spread[lower] / slopes.spread[upper]
    turns = (first - shared * second) * (second - shared * first) < 0
    usable = turns & (slopes.merit[[lower, upper]] > -np.inf).all(axis=0)
    explained = (first**2 + second**2 - 2 * shared * first * second) / np.maximum(1 - shared**2, 1e-9)
    return np.where(usable, block.chi_square(explained), -np.inf)


def _slope(
    column: int, midpoint: float, spread: float, low: float, high: float, logarithmic: float
) -> Slope | Doubling:
    """The midpoint and the spread are shares of the way from low to high."""
    weight = 1 / max(spread, _LEAST_SPREAD)
    if logarithmic:
        return Doubling(column, weight / math.log2(high / low), low, high, low * (high / low) ** midpoint)
    return Slope(column, weight, low, high, low + midpoint * (high - low), step=high - low)


def _candidate_slopes(block: _Block, directions: Integers, price: float) -> Iterator[Floats]:
    """The fields of `_Slopes` for each way to hold a slope. One against its column's direction has no merit."""
    knots = block.knots()
    skewed = _straighter_in_logs(knots[0], knots[2], knots[-1])
    values = block.values.clip(knots[0, :, None], knots[-1, :, None])
    logs = np.log(values[skewed])
    last = len(_KNOTS) - 1
    for start, end, may_log in [*((*span, True) for span in _SPANS), (0, last, False)]:
        low, high = knots[start], knots[end]
        varies = high - low > _ROUNDING_ERROR * np.abs(high)
        ramp = (values - low[:, None]) / np.where(varies, high - low, np.inf)[:, None]
        logged = may_log & skewed & (high > _LEAST_RATIO_FOR_LOG * low)
        ramp[logged] = (logs[logged[skewed]] - np.log(low[logged, None])) / np.log(high[logged] / low[logged])[:, None]
        # Unlike clip, fmax turns a gap into 0.
        correlation, *summary = block.summary(np.minimum(np.fmax(ramp, 0, out=ramp), 1, out=ramp))
        chi_square = block.chi_square(np.where(correlation * directions < 0, 0, correlation**2))
        held_ends = (start > 0) + (end < last)
        cost = np.full(len(low), price * (1 + held_ends if held_ends else not may_log) / 2)
        yield np.array([np.where(varies, chi_square - cost, -np.inf), cost, correlation, *summary, low, high, logged])


def _straighter_in_logs(low: Floats, median: Floats, high: Floats) -> Flags:
    """Whether the median is nearer the middle of the range on a log scale than on a plain one."""
    wide = (low > 0) & (high > _LEAST_RATIO_FOR_LOG * low)
    low, median, high = low[wide], median[wide], high[wide]
    plain, logarithmic = (median - low) / (high - low), np.log(median / low) / np.log(high / low)
    straighter = wide.copy()
    straighter[wide] = np.abs(logarithmic - 0.5) < np.abs(plain - 0.5)
    return straighter


def _points_by_code(codes: Integers, y: Floats, levels: int, repeats: float) -> tuple[float, ...]:
    """Shrunken log-odds of each category; none if so many categories would differ this much by chance."""
    rows, positives = np.bincount(codes, minlength=levels), np.bincount(codes, y, minlength=levels)
    seen = rows > 0
    if seen.sum() < 2 or np.ptp(y) == 0:
        return ()
    prevalence = y.mean()
    excess = positives - rows * prevalence
    chi_square = (excess[seen] ** 2 / rows[seen]).sum() / (prevalence * (1 - prevalence)) / repeats
    spare_degrees = seen.sum() - 2
    if chi_square <= spare_degrees + 2 * math.sqrt(2 * spare_degrees) + 1e-9:
        return ()
    points = logit(prevalence + excess / (rows + _PRIOR_PEOPLE * repeats))
    added = points[codes]
    midpoint = (added[y == 0].mean() + added[y == 1].mean()) / 2
    spread = max(added.std(), _LEAST_SPREAD * np.ptp(added))
    return tuple(np.where(seen, (points - midpoint) / spread, 0).tolist())
