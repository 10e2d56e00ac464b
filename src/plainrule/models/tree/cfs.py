"""Correlation-based feature selection (Hall 1999), with the search and defaults of Weka's CfsSubsetEval."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from plainrule.arrays import Floats
from plainrule.models.tree.discretise import bin_columns, uncertainties
from plainrule.models.tree.table import TOLERANCE, CodedTable

BOOTSTRAP_SAMPLES = 20
BOOTSTRAP_SHARE = 0.75

_OPEN_SUBSETS = 5
_PATIENCE = 5
_LEAST_IMPROVEMENT = 1e-5


@dataclass(frozen=True, slots=True)
class CfsResult:
    """The columns chosen, and the merit of the best subset before locally predictive columns joined it."""

    columns: tuple[int, ...]
    merit: float


def select_features(table: CodedTable, copies: Floats | None = None) -> CfsResult:
    """Choose columns that tell much about the class and little about each other.

    Each row counts `copies` times. If no column tells anything, none is chosen. (Weka then gives the first.)
    """
    return _select(_Correlations(table, np.ones(len(table.labels)) if copies is None else copies))


def selection_frequencies(table: CodedTable, *, groups: ArrayLike | None = None, seed: int = 0) -> tuple[float, ...]:
    """For each column, the share of 20 bootstrap samples on which it is selected (Itani et al. 2019).

    Each sample draws 75% as many groups as there are, with replacement. Without groups, each row is its own.
    """
    group_of_row = table.group_codes(groups)
    group_count = int(group_of_row.max()) + 1
    random = np.random.default_rng(seed)
    times = np.zeros(len(table.levels))
    for _ in range(BOOTSTRAP_SAMPLES):
        drawn = random.integers(group_count, size=round(BOOTSTRAP_SHARE * group_count))
        copies = np.bincount(drawn, minlength=group_count)[group_of_row].astype(np.float64)
        times[list(select_features(table, copies).columns)] += 1
    return tuple((times / BOOTSTRAP_SAMPLES).tolist())


class _Correlations:
    """Symmetric uncertainties in a sample, among the columns that tell something about the class.

    The others could only lower a subset's merit. Correlations between columns are computed when first asked for.
    """

    def __init__(self, table: CodedTable, copies: Floats) -> None:
        bins, counts = bin_columns(
            table.values, table.order, table.levels, table.labels, table.classes, copies, table.xlogx
        )
        drawn = np.flatnonzero(copies)
        bins, self._copies, self._xlogx = bins.take(drawn, axis=1), copies[drawn], table.xlogx
        with_class = uncertainties(table.labels[drawn], table.classes, bins, counts, self._copies, self._xlogx)
        self.columns = np.flatnonzero(with_class >= TOLERANCE)
        self.with_class = _single_precision(with_class[self.columns])
        self._bins, self._counts = bins[self.columns], counts[self.columns]
        self._between: dict[int, Floats] = {}

    def with_others(self, feature: int) -> Floats:
        if feature not in self._between:
            found = uncertainties(
                self._bins[feature], int(self._counts[feature]), self._bins, self._counts, self._copies, self._xlogx
            )
            # As in Weka, two columns with no correlation at all count as wholly redundant.
            self._between[feature] = _single_precision(np.where(found < TOLERANCE, 1, found))
        return self._between[feature]


def _single_precision(correlations: Floats) -> Floats:
    # Weka rounds the same way. Equal correlations then tie exactly, and the earlier column wins.
    return correlations.astype(np.float32).astype(np.float64)


@dataclass(frozen=True, slots=True)
class _Subset:
    features: tuple[int, ...]
    merit: float


def _select(correlations: _Correlations) -> CfsResult:
    best = _best_first(correlations)
    features = _with_locally_predictive(best.features, correlations)
    return CfsResult(tuple(sorted(correlations.columns[features].tolist())), best.merit)


def _best_first(correlations: _Correlations) -> _Subset:
    best = _Subset((), 0.0)
    waiting, stale = [best], 0
    while waiting and stale < _PATIENCE:
        features = waiting.pop(0).features
        merits = _merits_with_one_more(features, correlations)
        stale += 1
        for added in np.flatnonzero(merits > best.merit + _LEAST_IMPROVEMENT).tolist():
            if merits[added] > best.merit + _LEAST_IMPROVEMENT:
                best, stale = _Subset((*features, added), float(merits[added])), 0
        leading = np.argsort(-merits, kind="stable")[: min(_OPEN_SUBSETS, len(merits) - len(features))]
        waiting += [_Subset((*features, added), float(merits[added])) for added in leading.tolist()]
        waiting = sorted(waiting, key=lambda subset: -subset.merit)[:_OPEN_SUBSETS]
    return best


def _merits_with_one_more(features: tuple[int, ...], correlations: _Correlations) -> Floats:
    """The merit of the subset with each feature added to it; minus infinity for those it already has."""
    members = list(features)
    overlap = sum(map(correlations.with_others, members), np.zeros(len(correlations.columns)))
    # A member's overlap counts itself, as 1, and each of its pairs, so these add up to k + 2 x the sum over pairs.
    redundancy = overlap[members].sum() + 1 + 2 * overlap
    merits: Floats = (correlations.with_class[members].sum() + correlations.with_class) / np.sqrt(redundancy)
    merits[members] = -np.inf
    return merits


def _with_locally_predictive(features: tuple[int, ...], correlations: _Correlations) -> list[int]:
    """Add, strongest first, each feature that is no closer to any chosen one than it is to the class."""
    chosen = list(features)
    closest = np.zeros(len(correlations.columns))
    for feature in chosen:
        closest = np.maximum(closest, correlations.with_others(feature))
    for feature in np.argsort(-correlations.with_class, kind="stable").tolist():
        if feature not in chosen and closest[feature] <= correlations.with_class[feature]:
            chosen.append(feature)
            closest = np.maximum(closest, correlations.with_others(feature))
    return chosen
