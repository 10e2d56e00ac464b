"""Cox regression by Newton's method, with Efron's correction for tied times."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plainrule.arrays import Flags, Floats, Integers

_MOST_STEPS = 60
_MOST_HALVINGS = 30


@dataclass(frozen=True, slots=True, eq=False)
class RiskSets:
    """Who is still followed at each event. Values go in as rows by columns, and events are in the order of time."""

    latest_first: Integers
    event_rows: Integers
    event_times: Floats
    at_risk: Integers
    passed: Integers
    """For each row, how many events it was followed for."""
    tie_starts: Integers
    tie: Integers
    gone: Floats
    """For each event, the share of its tie that Efron takes to have left before it."""

    @classmethod
    def of(cls, times: Floats, events: Flags) -> Self:
        """There must be an event."""
        order = np.argsort(times, kind="stable")
        rows = order[events[order]]
        _, starts, tie, sizes = np.unique(times[rows], return_index=True, return_inverse=True, return_counts=True)
        at_risk = len(times) - np.searchsorted(times[order], times[rows])
        gone = (np.arange(len(rows)) - starts[tie]) / sizes[tie]
        passed = np.searchsorted(times[rows], times, side="right")
        return cls(order[::-1], rows, times[rows], at_risk, passed, starts, tie, gone[:, None])

    def sums(self, values: Floats) -> Floats:
        """For each event, the sum over those at risk."""
        whole = np.cumsum(values[self.latest_first], axis=0)[self.at_risk - 1]
        return np.asarray(whole - self.gone * self.tied_sums(values[self.event_rows]))

    def accrued(self, by_event: Floats) -> Floats:
        """For each row, the sum over the events at which it was at risk."""
        totals = np.concatenate([np.zeros((1, by_event.shape[1])), np.cumsum(by_event, axis=0)])[self.passed]
        totals[self.event_rows] -= self.tied_sums(self.gone * by_event)
        return totals

    def tied_sums(self, by_event: Floats) -> Floats:
        return np.add.reduceat(by_event, self.tie_starts)[self.tie]

    def cumulative_hazard(self, log_hazards: Floats, time: float) -> float:
        """Up to and including `time`, for a log hazard of 0."""
        return float((1 / self.sums(np.exp(log_hazards)[:, None]))[self.event_times <= time].sum())

    def martingale_residuals(self) -> Floats:
        """Each row's events less those expected of it, if all rows had one hazard."""
        residuals = -self.accrued(1 / self.sums(np.ones((len(self.passed), 1))))[:, 0]
        residuals[self.event_rows] += 1
        return residuals

    def profiles(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """For each column of log hazards: the log likelihood, and the gradient and information of a factor on it."""
        scores = scores - scores.max(axis=0)
        hazards = np.exp(scores)
        totals, of_events = self.sums(hazards), scores[self.event_rows]
        means, squares = self.sums(hazards * scores) / totals, self.sums(hazards * scores**2) / totals
        return (
            (of_events - np.log(totals)).sum(axis=0),
            (of_events - means).sum(axis=0),
            (squares - means**2).sum(axis=0),
        )


class CoxModel:
    """The partial likelihood and its derivatives, at these coefficients."""

    def __init__(self, X: Floats, sets: RiskSets, coefficients: Floats) -> None:
        self.X, self.sets, self.coefficients = X, sets, coefficients
        scores = X @ coefficients
        scores -= scores.max()
        self._hazards = np.exp(scores)[:, None]
        self._totals = sets.sums(self._hazards)
        self._means = sets.sums(self._hazards * X) / self._totals
        self.log_likelihood = float(scores[sets.event_rows].sum() - np.log(self._totals).sum())

    @property
    def schoenfeld_residuals(self) -> Floats:
        return np.asarray(self.X[self.sets.event_rows] - self._means)

    @property
    def gradient(self) -> Floats:
        return np.asarray(self.schoenfeld_residuals.sum(axis=0))

    def information(self, weights: Floats | float = 1) -> Floats:
        """`weights` is a column with one for each event."""
        expected = self._hazards * self.sets.accrued(weights / self._totals)
        return np.asarray(self.X.T @ (expected * self.X) - self._means.T @ (weights * self._means))

    def influences(self) -> Floats:
        """What each row adds to the error of each coefficient, from which robust intervals are made."""
        sets, shares = self.sets, 1 / self._totals
        residuals = self._hazards * (sets.accrued(shares * self._means) - self.X * sets.accrued(shares))
        tied_means = sets.tied_sums(self._means) / sets.tied_sums(np.ones_like(shares))
        residuals[sets.event_rows] += self.X[sets.event_rows] - tied_means
        return np.asarray(residuals @ np.linalg.pinv(self.information(), hermitian=True))


def fit_cox(X: Floats, sets: RiskSets, ridge: float = 0, tolerance: float = 1e-14) -> CoxModel:
    """Maximise the log likelihood less `ridge / 2` times the sum of squared coefficients, to within `tolerance`.

    >>> sets = RiskSets.of(np.array([1.0, 2, 3]), np.array([True, True, True]))
    >>> fit_cox(np.array([[1.0], [0], [1]]), sets).coefficients.round(6)  # minus half the logarithm of 2
    array([-0.346574])
    """

    def merit(model: CoxModel) -> float:
        return model.log_likelihood - ridge / 2 * float(model.coefficients @ model.coefficients)

    model = CoxModel(X - X.mean(axis=0), sets, np.zeros(X.shape[1]))
    for _ in range(_MOST_STEPS):
        gradient = model.gradient - ridge * model.coefficients
        information = model.information() + ridge * np.eye(len(gradient))
        step = np.linalg.solve(information, gradient) if ridge else np.linalg.lstsq(information, gradient)[0]
        if step @ gradient < 2 * tolerance:
            break
        # A step too long can make hazards vanish, and is then halved like any other that does not help.
        with np.errstate(all="ignore"):
            trials = (CoxModel(model.X, sets, model.coefficients + step / 2**half) for half in range(_MOST_HALVINGS))
            model = next((trial for trial in trials if merit(model) - 1e-9 <= merit(trial) < np.inf), model)
    return model
