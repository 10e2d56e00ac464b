"""Statistics of censored follow-up, with 95% intervals that allow for several rows of one person."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, expit, logit
from scipy.stats import rankdata

from plainrule.arrays import Flags, Floats, Integers
from plainrule.cohorts.concordance import concordance
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import TimeTarget
from plainrule.models.cox import RiskSets, fit_cox
from plainrule.models.validation.intervals import difference, magnitude, proportion
from plainrule.models.validation.reporting import Estimate, Weight
from plainrule.models.validation.weights import WeightedTerm

LEAST_EVENTS_FOR_A_FIT = 5
# In log hazard for a standard deviation. A wider error means that the likelihood has no peak.
_WIDEST_ERROR = 5


@dataclass(frozen=True, slots=True, eq=False)
class FollowUp:
    times: Floats
    events: Flags
    people: Integers

    @classmethod
    def of(cls, study: Study[TimeTarget]) -> Self:
        return cls(study.target.times, study.target.events, study.people)

    def rows(self, rows: NDArray[Any]) -> Self:
        return type(self)(self.times[rows], self.events[rows], self.people[rows])

    def until(self, horizon: float) -> Self:
        return type(self)(np.minimum(self.times, horizon), self.events & (self.times <= horizon), self.people)

    def c_index(self, scores: Floats) -> Estimate | None:
        """The interval is that of its log odds."""
        if self.events.sum() < LEAST_EVENTS_FOR_A_FIT or not (found := concordance(scores, self.times, self.events)):
            return None
        value, errors = found
        if not 0 < value < 1:
            return proportion(np.full(self.events.sum(), value == 1), self.people[self.events])
        odds = difference(float(logit(value)), errors / (value * (1 - value)), self.people)
        return Estimate(value, float(expit(odds.low)), float(expit(odds.high)))

    def risk(self, horizon: float) -> Estimate | None:
        """One less Kaplan and Meier's survival, with Greenwood's variance on the log-log scale."""
        cut = self.until(horizon)
        distinct, at = np.unique(cut.times, return_inverse=True)
        events, followed = np.bincount(at, cut.events), np.cumsum(np.bincount(at)[::-1])[::-1]
        if len(distinct) and events[-1] == followed[-1]:
            return proportion(cut.events[cut.events], self.people[cut.events])
        if not len(distinct) or distinct[-1] < horizon:
            return None
        if not events.any():
            return proportion(cut.events[at == at.max()], self.people[at == at.max()])
        left = followed - events
        errors = cut.events / left[at] - np.cumsum(events / (followed * left))[at]
        hazard = magnitude(float(np.log(followed / left).sum()), errors, self.people)
        return Estimate(*(-math.expm1(-value) for value in (hazard.value, hazard.low, hazard.high)))

    def brier(self, risks: Floats | float, horizon: float) -> Estimate:
        """A known outcome weighs the inverse of its chance to be known (Graf 1999), which is taken as exact."""
        distinct, at = np.unique(self.times, return_inverse=True)
        events, leaving = np.bincount(at, self.events), np.bincount(at)
        # At one time, events come before censoring.
        staying = 1 - (leaving - events) / np.maximum(np.cumsum(leaving[::-1])[::-1] - events, 1)
        cut = self.until(horizon)
        uncensored = np.append(1, np.cumprod(staying))[np.searchsorted(distinct, cut.times)]
        losses = (cut.events | (self.times >= horizon)) * (cut.events - risks) ** 2 / uncensored
        return magnitude(float(losses.mean()), (losses - losses.mean()) / len(losses), self.people)

    def coefficients(self, X: Floats) -> list[Estimate | None]:
        """Of an unpenalised Cox model, with Lin and Wei's robust intervals. None for one that the rows cannot bound."""
        varying, found = _independent_columns(X), dict[int, Estimate]()
        if self.events.sum() >= LEAST_EVENTS_FOR_A_FIT and varying:
            scales = X[:, varying].std(axis=0)
            model = fit_cox(X[:, varying] / scales, RiskSets.of(self.times, self.events))
            variances = np.diag(np.linalg.inv(model.information() + 1e-9 * np.eye(len(varying))))
            for at, errors in enumerate(model.influences().T):
                if 0 < variances[at] < _WIDEST_ERROR**2:
                    found[varying[at]] = difference(
                        float(model.coefficients[at] / scales[at]), errors / scales[at], self.people
                    )
        return [found.get(at) for at in range(X.shape[1])]

    def proportionality(self, X: Floats) -> tuple[float, dict[int, float]] | None:
        """Grambsch and Therneau's score test for effects that change with the rank of time: all, and each column's."""
        varying = _independent_columns(X)
        if not varying or len(np.unique(self.times[self.events])) < LEAST_EVENTS_FOR_A_FIT:
            return None
        model = fit_cox(X[:, varying] / X[:, varying].std(axis=0), RiskSets.of(self.times, self.events))
        ranks = rankdata(model.sets.event_times)[:, None] / self.events.sum() - 0.5
        scores, shared = (ranks * model.schoenfeld_residuals).sum(axis=0), model.information(ranks)
        variance = model.information(ranks**2) - shared @ np.linalg.pinv(model.information(), hermitian=True) @ shared
        variance *= len(self.people) / len(np.unique(self.people))
        each = chdtrc(1, scores**2 / np.maximum(np.diag(variance), 1e-9))
        whole = chdtrc(len(scores), scores @ np.linalg.pinv(variance, hermitian=True) @ scores)
        return float(whole), dict(zip(varying, each.tolist(), strict=True))


def _independent_columns(X: Floats) -> list[int]:
    """Those that are no sum of the columns before them."""
    if len(X) <= X.shape[1]:
        return []
    centred = X - X.mean(axis=0)
    left = np.abs(np.diag(np.linalg.qr(centred, "r")))
    return list(np.flatnonzero(left > 1e-8 * np.linalg.norm(X, axis=0)).tolist())


def design_of(terms: Sequence[WeightedTerm], follow_up: FollowUp) -> tuple[Floats, FollowUp]:
    """The terms' values and the follow-up, for the rows that the model gives a risk."""
    design = np.column_stack([term.values for term in terms])
    known = ~np.isnan(design.sum(axis=1))
    return design[known], follow_up.rows(known)


def hazard_weights(terms: Sequence[WeightedTerm], study: Study[TimeTarget]) -> tuple[Weight, ...]:
    """The intervals take the items and their shapes as given, although the same cohort chose them."""
    if not terms:
        return ()
    design, follow_up = design_of(terms, FollowUp.of(study))
    refitted = zip(terms, follow_up.coefficients(design), strict=True)
    return tuple(Weight(term.label, term.weight, found, term.opposite) for term, found in refitted)
