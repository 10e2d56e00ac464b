"""Computes a regression's errors, beside those of the usual baseline models."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from plainrule.arrays import Floats, Integers
from plainrule.cohorts.columns import Column
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import NumberTarget
from plainrule.models.validation.answers import Estimates
from plainrule.models.validation.assessment import Strata
from plainrule.models.validation.cohort_table import subgroups_of
from plainrule.models.validation.intervals import difference, magnitude, proportion
from plainrule.models.validation.reporting import FEWEST_PEOPLE
from plainrule.models.validation.results import (
    Errors,
    Estimate,
    Regression,
    RegressionBaseline,
    RegressionSubgroup,
)

_MOST_POINTS = 1000
_TREES = 100
# These keep a forest on a large table to seconds.
_ROWS_PER_TREE, _COLUMNS_PER_SPLIT = 2000, 10


def assess_estimates(
    method: str, study: Study[NumberTarget], estimates: Estimates, held_out: Sequence[Integers], strata: Strata
) -> Regression:
    """`held_out` holds the folds on which the baselines are learned and tested."""
    quantity, people = study.target.quantity, study.people
    observed, answered = quantity.values, ~np.isnan(estimates.values)
    subgroups = (
        RegressionSubgroup(factor, name, _figures(estimates.rows(rows), observed[rows], people[rows]))
        for factor, name, rows in subgroups_of(strata, [answered], people)
    )
    shown = np.random.default_rng(0).permutation(np.flatnonzero(answered))[:_MOST_POINTS]
    return Regression(
        method,
        study.head_count,
        quantity.declared.label or quantity.header,
        quantity.declared.unit,
        _figures(estimates, observed, people),
        tuple(_baselines(study, observed, estimates.values, held_out)) if answered.any() else (),
        tuple(subgroups),
        tuple(Counter(estimates.reasons[~answered].tolist()).most_common()),
        tuple(sorted(zip(observed[shown].tolist(), estimates.values[shown].tolist(), strict=True))),
    )


def errors_of(values: Floats, observed: Floats, people: Integers) -> Errors:
    answered = ~np.isnan(values)
    undetermined = proportion(~answered, people)
    assert undetermined
    if not answered.any():
        return Errors(len(values), undetermined)
    misses, people = (values - observed)[answered], people[answered]
    mse, squares = magnitude(*_mean(misses**2), people), (observed[answered] - observed[answered].mean()) ** 2
    return Errors(
        len(values),
        undetermined,
        magnitude(*_mean(np.abs(misses)), people),
        Estimate(mse.value**0.5, mse.low**0.5, mse.high**0.5),
        _r2(misses**2, squares, people) if np.ptp(observed[answered]) else None,
        difference(*_mean(misses), people),
    )


def _mean(values: Floats) -> tuple[float, Floats]:
    """A mean, and what each row adds to its error."""
    return float(values.mean()), (values - values.mean()) / len(values)


def _r2(misses: Floats, squares: Floats, people: Integers) -> Estimate:
    """From squared errors and squared distances to the mean. The interval is by the delta method."""
    share = float(misses.sum() / squares.sum())
    unexplained = magnitude(share, (misses - share * squares) / squares.sum(), people)
    return Estimate(1 - share, 1 - unexplained.high, 1 - unexplained.low)


def _figures(estimates: Estimates, observed: Floats, people: Integers) -> Errors:
    bounded, judged = ~np.isnan(estimates.low + estimates.high), ~np.isnan(estimates.outside + estimates.values)
    covered = (estimates.low <= observed) & (observed <= estimates.high)
    return replace(
        errors_of(estimates.values, observed, people),
        coverage=proportion(covered[bounded], people[bounded]),
        outside_range=proportion(estimates.outside[judged] > 0, people[judged]),
        calibration_slope=_slope(estimates.values, observed, people),
    )


def _slope(values: Floats, observed: Floats, people: Integers) -> Estimate | None:
    answered = ~np.isnan(values)
    if len(np.unique(people[answered])) < FEWEST_PEOPLE or not np.ptp(values[answered]):
        return None
    x, y = (column[answered] - column[answered].mean() for column in (values, observed))
    slope = float(x @ y / (x @ x))
    return difference(slope, x * (y - slope * x) / (x @ x), people[answered])


def _baselines(
    study: Study[NumberTarget], observed: Floats, ours: Floats, held_out: Sequence[Integers]
) -> Iterator[RegressionBaseline]:
    """Each rival is judged on the cases that the model answered."""
    if len(held_out) < 2:
        return
    answered = ~np.isnan(ours)
    X = np.column_stack([part for column in study.columns for part in _encoded(column)] or [np.zeros(len(study))])
    for name, model in _rivals(X.shape[1], len(study) - max(map(len, held_out)))[: 4 if study.columns else 1]:
        theirs = _held_out_estimates(model, X, observed, held_out)[answered]
        gains = np.abs(theirs - observed[answered]) - np.abs(ours - observed)[answered]
        lead = difference(*_mean(gains), study.people[answered])
        figures = errors_of(theirs, observed[answered], study.people[answered])
        yield RegressionBaseline(name, "", "mean absolute error", lead, figures)


def _rivals(columns: int, rows: int) -> list[tuple[str, Any]]:
    def filled(*steps: object) -> Any:
        return make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler(), *steps)

    forest = RandomForestRegressor(
        _TREES,
        max_features=min(columns, max(_COLUMNS_PER_SPLIT, columns // 3)),
        max_samples=_ROWS_PER_TREE if rows > _ROWS_PER_TREE else None,
        random_state=0,
    )
    lasso = LassoCV(alphas=30, cv=KFold(min(5, rows), shuffle=True, random_state=0))
    return [
        ("the mean", DummyRegressor()),
        ("linear regression", filled(LinearRegression())),
        ("LASSO", filled(lasso)),
        ("a random forest", filled(forest)),
    ]


def _encoded(column: Column) -> list[Floats]:
    categories = range(len(column.declared.categories))
    return [np.where(np.isnan(column.values), np.nan, column.values == code) for code in categories] or [column.values]


def _held_out_estimates(model: Any, X: Floats, y: Floats, held_out: Sequence[Integers]) -> Floats:
    estimates = np.empty(len(y))
    with warnings.catch_warnings():
        # The weakest penalties on a wide table do not converge, and tuning then passes them over.
        warnings.simplefilter("ignore", ConvergenceWarning)
        for rows in held_out:
            estimates[rows] = model.fit(np.delete(X, rows, axis=0), np.delete(y, rows)).predict(X[rows])
    return estimates
