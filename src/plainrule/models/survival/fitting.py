"""Fits a sparse Cox score: a ridge model of every column guides the choice, and inner folds set size and shrinkage."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plainrule.arrays import Floats, Integers
from plainrule.cohorts.folds import held_out_rows
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import TimeTarget
from plainrule.models.cox import RiskSets, fit_cox
from plainrule.models.score.shapes import plain_term
from plainrule.models.score.terms import Categories, Term, evidence_table

_FOLDS = 5
# With few events the luck of one deal into folds would choose the size.
_FEW_EVENTS, _DEALS = 150, 3
# Keeps the ridge model's cubic cost in bounds on wide tables.
_MOST_CANDIDATES = 200
_DENSE_RIDGE_PER_COLUMN = 1
_WEIGHT_RIDGE = 15
# In log likelihood.
_TOLERANCE = 0.01
# The held-out likelihood is noisy, and an item too few costs more than one too many: the most within this are kept.
_NEAR_THE_BEST = 1.5
_LEAST_CHI_SQUARE = 0.5
_LARGEST_FACTOR = 2
# Standardising a rare category fully would let its weight escape the ridge.
_LEAST_SPREAD = 0.2
_LEAST_RANGE_OF_POINTS = 0.05


@dataclass(frozen=True, slots=True, eq=False)
class _Candidates:
    """Standardised terms, shaped without a look at the outcome. A column of many categories has one for each."""

    terms: list[Term]
    values: Floats
    columns: Integers
    directions: Integers
    declined: Floats
    """The share of the rows that a gap in each would leave without a risk."""

    @classmethod
    def of(cls, X: Floats, levels: list[int], directions: Integers, allow_gaps: bool) -> Self:
        terms = [term for at, count in enumerate(levels) for term in _terms_of(at, X[:, at], count)]
        columns = np.array([term.column for term in terms], np.intp)
        declined = np.zeros(len(columns)) if allow_gaps else np.isnan(X).mean(axis=0)[columns]
        return cls(terms, np.ascontiguousarray(evidence_table(terms, X)), columns, directions[columns], declined)

    def weighted(self, weights: Floats) -> list[Term]:
        """One term for each column that has a weight."""
        found: dict[int, Term] = {}
        for at in np.flatnonzero(weights):
            term = self.terms[at].scaled(float(weights[at]))
            if isinstance(term, Categories) and isinstance(before := found.get(term.column), Categories):
                term = Categories(term.column, tuple(np.add(before.points, term.points).tolist()))
            found[term.column] = term
        return list(found.values())


def _terms_of(column: int, values: Floats, levels: int) -> list[Term]:
    if not levels:
        return list(filter(None, [plain_term(column, values)]))
    counts = np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=levels)
    shares = counts / counts.sum()
    points = (np.eye(levels) - shares[:, None]) / np.maximum(np.sqrt(shares * (1 - shares)), _LEAST_SPREAD)[:, None]
    return [Categories(column, tuple(row)) for row in points[1 if levels == 2 else 0 :].tolist()]


def fit_terms(
    study: Study[TimeTarget], directions: Integers, most: int, allow_gaps: bool, seed: int
) -> tuple[Term, ...]:
    """Rounded terms in log hazard, the strongest first. There are none if nothing helped on held-out people."""
    X, levels = study.arrays()
    candidates, repeats = _Candidates.of(X, levels, directions, allow_gaps), len(study) / study.head_count
    if not candidates.terms:
        return ()
    times, events, most = study.target.times, study.target.events, min(most, len(levels))
    profile = np.zeros((3, most + 1))
    deals = _DEALS if events.sum() < _FEW_EVENTS * repeats else 1
    for rows in (rows for deal in range(deals) for rows in held_out_rows(study, _FOLDS, seed + deal)):
        kept = np.delete(np.arange(len(study)), rows)
        if events[rows].any() and events[kept].any():
            path = _path(candidates, kept, RiskSets.of(times[kept], events[kept]), most, repeats)
            profile += RiskSets.of(times[rows], events[rows]).profiles(candidates.values[rows] @ path)
    size, factor = _best_size(profile / (repeats * deals))
    path = _path(candidates, np.arange(len(study)), RiskSets.of(times, events), size, repeats)
    terms = [term.rounded() for term in candidates.weighted(factor * path[:, size])]
    added = evidence_table(terms, X)
    order = np.argsort(-added.std(axis=0), kind="stable")
    return tuple(terms[at] for at in order if np.ptp(added[:, at]) >= _LEAST_RANGE_OF_POINTS)


def _best_size(profile: Floats) -> tuple[int, float]:
    """The number of items, and the factor that calibrates their weights, from the held-out likelihood of each size."""
    likelihood, gradient, information = profile
    change = np.clip(gradient / np.maximum(information, 1e-9), -1, _LARGEST_FACTOR - 1)
    gains = np.maximum(likelihood + change * gradient - change**2 * information / 2 - likelihood[0], 0) * (change > -1)
    size = int(np.flatnonzero(gains >= max(gains.max() - _NEAR_THE_BEST, gains.max() / 2))[-1]) if gains.any() else 0
    # The factor is an estimate too, so it shrinks as its chi-square nears chance.
    return size, float((1 + change[size]) * 2 * gains[size] / (2 * gains[size] + 1))


def _path(candidates: _Candidates, rows: Integers, sets: RiskSets, most: int, repeats: float) -> Floats:
    """The candidates' weights (down) for 0 to `most` items (across).

    Around the ridge model the likelihood is all but quadratic, so each size is a small linear system
    (Lawless and Singhal 1978).
    """
    values = candidates.values[rows]
    kept = _screened(values, sets)
    ridge = _DENSE_RIDGE_PER_COLUMN * len(kept) * repeats
    dense = fit_cox(values[:, kept], sets, ridge, _TOLERANCE)
    information = dense.information()
    columns, firsts, item = np.unique(candidates.columns[kept], return_index=True, return_inverse=True)
    # The categories of a column enter together, in the proportions that the ridge model gives them.
    blend, counts = np.eye(len(columns))[item], np.bincount(item)
    for at in np.flatnonzero(counts > 1):
        blend[:, at] *= dense.coefficients
        blend[:, at] /= max(float((dense.X @ blend[:, at]).std()), 1e-12)
    curvature = blend.T @ information @ blend + _WEIGHT_RIDGE * repeats * np.eye(len(columns))
    pull = blend.T @ (information @ dense.coefficients + dense.gradient)
    prices = repeats * (_LEAST_CHI_SQUARE + 2 * np.maximum(counts - 2, 0))
    # A case that is declined loses all that the model would have said of it.
    prices = prices + candidates.declined[kept[firsts]] * (dense.coefficients @ information @ dense.coefficients)
    path = np.zeros((values.shape[1], most + 1))
    path[kept] = blend @ _forward(curvature, pull, prices, candidates.directions[kept[firsts]], most)
    return path


def _screened(values: Floats, sets: RiskSets) -> Integers:
    """The candidates that go most with the martingale residuals, if there are too many."""
    if values.shape[1] <= _MOST_CANDIDATES:
        return np.arange(values.shape[1])
    strengths = np.abs(sets.martingale_residuals() @ values).astype(np.float32)
    return np.sort(np.argsort(-strengths, kind="stable")[:_MOST_CANDIDATES])


def _forward(curvature: Floats, pull: Floats, prices: Floats, directions: Integers, most: int) -> Floats:
    """Forward selection while a chi-square exceeds its price. An item that turns against its direction leaves."""
    weights, left = np.zeros((len(pull), most + 1)), np.diag(curvature)
    available, chosen = np.ones(len(pull), np.bool_), list[int]()
    for size in range(1, most + 1):
        rest = pull - curvature @ weights[:, size - 1]
        gains = np.where(available & (rest * directions >= 0), rest**2 / np.maximum(left, 1e-9) - prices, 0)
        if gains.max() > 0:
            # Rounding settles a tie between copies of a column for the first, whatever the order of summation.
            chosen.append(int(gains.astype(np.float32).argmax()))
            available[chosen[-1]] = False
        while chosen:
            rows = curvature[chosen]
            inverse = np.linalg.inv(rows[:, chosen])
            fitted = inverse @ pull[chosen]
            if (fitted * directions[chosen]).min() >= 0:
                weights[chosen, size], left = fitted, np.diag(curvature) - (rows * (inverse @ rows)).sum(axis=0)
                break
            del chosen[int((fitted * directions[chosen]).argmin())]
    return weights
