"""How well probabilities agree with what happened: calibration slope, intercept, O/E, Brier score and curve."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from plainrule.arrays import Flags, Floats, Integers
from plainrule.models.logistic import log_loss
from plainrule.models.validation.intervals import Z, magnitude, proportion
from plainrule.models.validation.reporting import FEWEST_PEOPLE, Estimate
from plainrule.models.validation.results import Calibration, CalibrationBin

_NEAREST = 1e-9
"""A probability of 0 or 1 counts as this far from it."""
LEAST_SPREAD = 0.05
"""Log odds that vary less than this differ only by the folds' prevalences, and have no slope."""
_MOST_STEPS = 40
_CASES_PER_BIN = 30
_EVENTS_FOR_CURVE, _VALUES_FOR_CURVE = 20, 10
_NO_EVENTS_BOUND = 3.69
"""The upper 97.5% limit of a Poisson count of none."""


@dataclass(frozen=True, slots=True, eq=False)
class LogisticFit:
    weights: Floats
    covariances: Floats
    """The model's own, and the sandwich in which a person's rows count together."""

    def estimates(self, contrasts: Floats) -> list[Estimate]:
        """Of each row's sum of weights. The sandwich runs small on few people, so the wider of the two is taken."""
        errors = np.sqrt(((contrasts @ self.covariances) * contrasts).sum(axis=-1).max(axis=0))
        pairs = zip((contrasts @ self.weights).tolist(), (Z * errors).tolist(), strict=True)
        return [Estimate(value, value - reach, value + reach) for value, reach in pairs]

    @property
    def coefficients(self) -> list[Estimate]:
        return self.estimates(np.eye(len(self.weights)))


def regress(design: Floats, ill: Flags, people: Integers, offset: Floats | float = 0) -> LogisticFit | None:
    """Unpenalised logistic regression. None if the columns repeat each other, or separate the classes."""
    if np.linalg.matrix_rank(design.T @ design, hermitian=True) < design.shape[1]:
        return None
    weights, target = np.zeros(design.shape[1]), ill.astype(float)
    for _ in range(_MOST_STEPS):
        linear = design @ weights + offset
        fitted, cost = expit(linear), log_loss(linear, target).sum()
        information = design.T * np.maximum(fitted * (1 - fitted), 1e-12) @ design
        step = np.linalg.solve(information, (target - fitted) @ design)
        if np.abs(design @ step).max() < 1e-7:
            inverse = np.linalg.inv(information)
            sums = np.array([np.bincount(people, column * (target - fitted)) for column in design.T])
            # Separated classes can also stop the steps, by rounding, with a variance out of all proportion.
            bounded = (np.diag(inverse) * (design**2).mean(axis=0)).max() < 1e6
            return LogisticFit(weights, np.array([inverse, inverse @ sums @ sums.T @ inverse])) if bounded else None
        while log_loss(linear + design @ step, target).sum() > cost * (1 + 1e-12):
            step /= 2
        weights = weights + step
    return None


def log_odds_of(chances: Floats) -> Floats:
    return np.asarray(logit(np.clip(chances, _NEAREST, 1 - _NEAREST)))


def fit_intercept(log_odds: Floats, ill: Flags, people: Integers) -> Estimate | None:
    """Calibration in the large: the intercept with the slope held at 1."""
    fit = regress(np.ones((len(ill), 1)), ill, people, log_odds) if 0 < ill.sum() < len(ill) else None
    return fit.coefficients[0] if fit else None


def fit_line(log_odds: Floats, ill: Flags, people: Integers) -> list[Estimate] | None:
    """The intercept and the slope, fitted together."""
    if fewer_outcomes(ill, people) < FEWEST_PEOPLE or log_odds.std() < LEAST_SPREAD:
        return None
    fit = regress(np.column_stack([np.ones(len(ill)), log_odds]), ill, people)
    return fit.coefficients if fit else None


def fewer_outcomes(ill: Flags, people: Integers) -> int:
    """The people with the outcome or those without it, whichever are fewer."""
    return min(int(np.count_nonzero(np.bincount(people[rows]))) for rows in (ill, ~ill))


def calibration_of(chances: Floats, ill: Flags, people: Integers) -> Calibration | None:
    """On the rows that have a probability."""
    known = ~np.isnan(chances)
    chances, ill, people = chances[known], ill[known], people[known]
    if not len(ill):
        return None
    log_odds, squares, share = log_odds_of(chances), (chances - ill) ** 2, float(ill.mean())
    line, brier = fit_line(log_odds, ill, people), float(squares.mean())
    score = magnitude(brier, (squares - brier) / len(ill), people)
    return Calibration(
        cases=len(ill),
        observed=int(ill.sum()),
        expected=float(chances.sum()),
        slope=line[1] if line else None,
        intercept=fit_intercept(log_odds, ill, people),
        observed_to_expected=_observed_to_expected(chances, ill, people),
        brier=Estimate(brier, score.low, min(1.0, score.high)),
        brier_of_prevalence=share * (1 - share),
    )


def _observed_to_expected(chances: Floats, ill: Flags, people: Integers) -> Estimate | None:
    if not (expected := float(chances.sum())):
        return None
    if not (ratio := float(ill.sum()) / expected):
        return Estimate(0, 0, _NO_EVENTS_BOUND / expected * len(ill) / len(np.unique(people)))
    return magnitude(ratio, (ill - ratio * chances) / expected, people)


def bins(chances: Floats, ill: Flags, people: Integers) -> Iterator[CalibrationBin]:
    """Bins of about equal size. Equal probabilities share a bin."""
    count = int(np.clip(len(chances) // _CASES_PER_BIN, 2, 10))
    places = np.searchsorted(np.quantile(chances, np.arange(1, count) / count), chances)
    for rows in (places == index for index in range(count)):
        if observed := proportion(ill[rows], people[rows]):
            yield CalibrationBin(float(chances[rows].mean()), observed, int(rows.sum()))


def smooth_curve(chances: Floats, ill: Flags, people: Integers) -> tuple[tuple[float, Estimate], ...]:
    """The observed risk at each stated one, by a restricted cubic spline of the log odds with three knots."""
    log_odds = log_odds_of(chances)
    knots = np.quantile(log_odds, [0.1, 0.5, 0.9])
    if fewer_outcomes(ill, people) < _EVENTS_FOR_CURVE or len(np.unique(chances)) < _VALUES_FOR_CURVE:
        return ()
    if np.diff(knots).min() < LEAST_SPREAD or not (fit := regress(_spline(log_odds, knots), ill, people)):
        return ()
    grid = np.linspace(np.quantile(chances, 0.01), np.quantile(chances, 0.99), 50)
    observed = fit.estimates(_spline(log_odds_of(grid), knots))
    return tuple(
        (stated, Estimate(*expit([point.value, point.low, point.high]).tolist()))
        for stated, point in zip(grid.tolist(), observed, strict=True)
    )


def _spline(values: Floats, knots: Floats) -> Floats:
    first, middle, last = (np.maximum(values - knot, 0) ** 3 for knot in knots)
    bend = first - (middle * (knots[2] - knots[0]) - last * (knots[1] - knots[0])) / (knots[2] - knots[1])
    return np.column_stack([np.ones(len(values)), values, bend / (knots[2] - knots[0]) ** 2])
