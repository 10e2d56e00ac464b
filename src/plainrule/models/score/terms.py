"""What a fitted score is: an intercept and a term for each measurement, in natural log-odds or in whole points.

A term in log-odds is zero where its measurement speaks for neither class, so a gap can add nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from plainrule.arrays import Floats
from plainrule.engine.column_operators import operate
from plainrule.models.rounding import power_of_ten, to_decimals

POINT_DECIMALS = 2


@dataclass(frozen=True, slots=True)
class Slope:
    """Adds `weight * (clamp(value, low, high) - centre) / step`."""

    column: int
    weight: float
    low: float
    high: float
    centre: float
    step: float

    def evidence(self, values: Floats) -> Floats:
        return self.weight * (_clamp(values, self.low, self.high) - self.centre) / self.step

    def scaled(self, factor: float) -> Self:
        return replace(self, weight=self.weight * factor)

    def rounded(self) -> Self:
        """The step becomes a power of ten that fits the range twice or is 1, and the other numbers short."""
        power = power_of_ten(self.high - self.low)
        step = float(f"1e{power and power_of_ten((self.high - self.low) / 2)}")
        low, high, centre = (to_decimals(value, 1 - power) for value in (self.low, self.high, self.centre))
        weight = _two_digits(self.weight * step / self.step)
        return replace(self, weight=weight, low=low, high=high, centre=centre, step=step)


@dataclass(frozen=True, slots=True)
class Doubling:
    """Adds `weight * log2(clamp(value, low, high) / centre)`: the weight for each doubling. `low` is above zero."""

    column: int
    weight: float
    low: float
    high: float
    centre: float

    def evidence(self, values: Floats) -> Floats:
        return self.weight * np.log2(_clamp(values, self.low, self.high) / self.centre)

    def scaled(self, factor: float) -> Self:
        return replace(self, weight=self.weight * factor)

    def rounded(self) -> Self:
        decimals = 1 - power_of_ten(self.high - self.low)
        low, high, centre = (
            to_decimals(value, max(decimals, 1 - power_of_ten(value))) for value in (self.low, self.high, self.centre)
        )
        return replace(self, weight=_two_digits(self.weight), low=low, high=high, centre=centre)


@dataclass(frozen=True, slots=True)
class FullSteps:
    """Adds the size of `weight` for each full `step` above `low` or, if the weight is negative, below `high`."""

    column: int
    weight: float
    low: float
    high: float
    step: float

    @property
    def origin(self) -> float:
        return self.high if self.weight < 0 else self.low

    @property
    def points(self) -> tuple[float, ...]:
        return tuple(abs(self.weight) * count for count in range(round((self.high - self.low) / self.step) + 1))

    def evidence(self, values: Floats) -> Floats:
        # The engine's own floor, so that a value on the edge of a step falls on the same side.
        steps = operate("floor", [np.abs(_clamp(values, self.low, self.high) - self.origin) / self.step])
        return abs(self.weight) * steps


@dataclass(frozen=True, slots=True)
class Bands:
    """Adds `points[0]` below `cutoffs[0]`, and `points[i + 1]` from `cutoffs[i]`, included, to the next cutoff."""

    column: int
    cutoffs: tuple[float, ...]
    points: tuple[float, ...]

    def evidence(self, values: Floats) -> Floats:
        return np.array(self.points)[np.searchsorted(self.cutoffs, values, side="right")]


@dataclass(frozen=True, slots=True)
class Categories:
    """Adds `points[code]`. A category that nobody in the cohort had adds nothing."""

    column: int
    points: tuple[float, ...]

    def evidence(self, values: Floats) -> Floats:
        return np.array(self.points)[values.astype(np.intp)]

    def scaled(self, factor: float) -> Self:
        return replace(self, points=tuple(factor * points for points in self.points))

    def rounded(self) -> Self:
        return replace(self, points=_rounded_points(self.points))


Term = Slope | Doubling | Categories
"""A term of a score in log-odds, which can be scaled and rounded."""
WholeTerm = FullSteps | Bands | Categories
"""A term in whole points, which are 0 at the least risk."""
AnyTerm = Term | WholeTerm


@dataclass(frozen=True, slots=True)
class AdditiveScore:
    """The terms come strongest first. There are none when no measurement helped on held-out rows."""

    intercept: float
    terms: tuple[Term, ...]

    def log_odds(self, X: Floats) -> Floats:
        return np.asarray(self.intercept + evidence_table(self.terms, X).sum(axis=1))

    def probability(self, X: Floats) -> Floats:
        """The chance of class 1 for each row, at the prevalence of the cohort that the score was fitted on."""
        return np.asarray(expit(self.log_odds(X)))


def evidence_table(terms: Sequence[AnyTerm], X: Floats) -> Floats:
    """What each term (across) adds for each row (down). A gap adds nothing."""
    table = np.zeros((len(X), len(terms)), order="F")
    for term, added in zip(terms, table.T, strict=True):
        values = X[:, term.column]
        known = ~np.isnan(values)
        added[known] = term.evidence(values[known])
    return table


def _clamp(values: Floats, low: float, high: float) -> Floats:
    return np.minimum(np.maximum(values, low), high)


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def _rounded_points(points: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(to_decimals(value, POINT_DECIMALS) for value in points)
