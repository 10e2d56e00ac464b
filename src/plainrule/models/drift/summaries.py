"""Summarises a cohort's measurements by class, without any person's row, as the reference of a rule set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plainrule.arrays import Floats
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import ClassTarget, Target, healthy_label
from plainrule.engine import RuleSet
from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.tools import is_measured
from plainrule.models.drift.scale import Observed, centile_precision, observe
from plainrule.models.rounding import significant, to_precision
from plainrule.rules import syntax as s
from plainrule.rules.populations import COVARIATES
from plainrule.rules.units import PERCENT, unit_named

CENTILES = (0.1, 0.5, 0.9)
FEWEST_SUMMARISED = 5
_FEWEST_FOR_A_TREND = 30
_STEPS: dict[str, s.Number | str] = {"age": s.Number(10, "years"), "sex": "male", "intracranial": s.Number(100, "mL")}
_STEP_SIZES = {"age": 10, "intracranial": 100_000}

Groups = Mapping[s.Group, NDArray[Any]]
"""Each group, with a mask of its rows."""


def summarise(description: str, observed: Observed, names: Sequence[str], groups: Groups) -> s.Reference:
    """The reference for these names. Each input's trends with age, sex and head size are kept where they are clear."""
    measured = [name for name in names if name in observed.declared and is_measured(observed.declared[name])]
    found = (trend for name in measured for trend in _trends(name, observed, groups))
    trends = [trend for trend in found if not _has_small_count(trend.covariate, observed, groups)]
    safe = (name for name in names if not _has_small_count(name, observed, groups))
    shown = dict.fromkeys([*safe, *(trend.covariate for trend in trends)])
    summaries = (_summary(name, group, observed, rows) for name in shown for group, rows in groups.items())
    return s.Reference(description, tuple(groups), tuple(filter(None, summaries)), tuple(trends))


def _has_small_count(name: str, observed: Observed, groups: Groups) -> bool:
    """Whether so few in a group have one of its categories that the counts would give their labels away."""
    declared, values = observed.declared.get(name), observed.usable[name]
    codes = range(len(declared.categories) if declared else 0)
    return any(0 < (values[rows] == code).sum() < FEWEST_SUMMARISED for rows in groups.values() for code in codes)


def _summary(name: str, group: s.Group, observed: Observed, rows: NDArray[Any]) -> s.Summary | None:
    values = observed.usable[name][rows]
    values, declared = values[~np.isnan(values)], observed.declared.get(name)
    if len(values) < FEWEST_SUMMARISED:
        return None
    if declared and declared.categories:
        counts = np.bincount(values.astype(np.intp), minlength=len(declared.categories)).tolist()
        return s.Summary(name, group.name, counts=tuple(zip(declared.categories, counts, strict=True)))
    low, median, high = np.quantile(values, CENTILES).tolist()
    # Rounding to a small share of the range also keeps any one person's value out of the file.
    precision = centile_precision(low, high)
    rounded = (to_precision(value, precision) if precision else value for value in (low, median, high))
    return s.Summary(name, group.name, tuple(rounded))


def _trends(name: str, observed: Observed, groups: Groups) -> Iterator[s.Trend]:
    values = observed.usable[name]
    covariates = {
        covariate: column
        for covariate in COVARIATES
        if covariate != name and (column := _steps(covariate, observed)) is not None
    }
    relative = bool((values[~np.isnan(values)] > 0).all()) and unit_named(observed.declared[name].unit) != PERCENT
    design = np.column_stack([*covariates.values(), *groups.values()]).astype(np.float64)
    rows = ~np.isnan(values) & ~np.isnan(design).any(axis=1) & design[:, len(covariates) :].any(axis=1)
    if rows.sum() < _FEWEST_FOR_A_TREND or not covariates or (not relative and _is_skewed(values[rows])):
        return
    design, outcome = design[rows], 100 * np.log(values[rows]) if relative else values[rows]
    # A failed segmentation must not make a trend.
    outcome = np.clip(outcome, *np.quantile(outcome, (0.01, 0.99)))
    inverse = np.linalg.pinv(design.T @ design)
    slopes = inverse @ design.T @ outcome
    errors = np.sqrt(np.diag(inverse) * np.var(outcome - design @ slopes, ddof=design.shape[1]))
    for covariate, slope, error in zip(covariates, slopes, errors, strict=False):
        if abs(slope) > 2 * error > 0:
            yield s.Trend(
                name, covariate, s.Number(significant(slope, 2), "%" if relative else None), _STEPS[covariate]
            )


def _is_skewed(values: Floats) -> bool:
    """By Kelly's measure. A long tail then sets the slope, which would push the crowd at its foot past the median."""
    low, median, high = np.quantile(values, CENTILES)
    return bool(abs(high + low - 2 * median) > (high - low) / 2)


def _steps(covariate: str, observed: Observed) -> Floats | None:
    """A covariate counted in its trends' steps, if the cohort has it in the usual form."""
    declared, usual = observed.declared.get(covariate), COVARIATES[covariate]
    if not declared or (declared.categories, unit_named(declared.unit)) != (usual.categories, unit_named(usual.unit)):
        return None
    column = observed.usable[covariate] / _STEP_SIZES.get(covariate, 1)
    return column if np.isnan(column).mean() < 0.2 and np.nanstd(column) > 0 else None


def with_study(rules: RuleSet, study: Study[Target]) -> RuleSet:
    """A cohort whose target is a number or a time is one group."""
    target = study.target
    if not isinstance(target, ClassTarget):
        groups = {s.Group("everyone", len(study)): np.ones(len(study), np.bool_)}
    else:
        outcomes = list(target.meanings)
        healthy = healthy_label(outcomes)
        tones = [s.Tone.NORMAL if outcome == healthy else None for outcome in outcomes]
        tones = [s.Tone.NORMAL, s.Tone.ABNORMAL] if target.illness_known else tones
        members = zip(target.classes, tones, (target.codes == code for code in range(len(target.classes))), strict=True)
        groups = {
            s.Group(category.outcome, int(rows.sum()), tone): rows for category, tone, rows in members if rows.any()
        }
    read = study.frame[[column for column in study.frame.columns if rules.reads(column)]]
    others = (
        {}
        if study.covariates is None
        else {column: study.covariates[column].to_numpy() for column in study.covariates.columns}
    )
    return with_reference(rules, read.assign(**others), groups)


def with_reference(
    rules: RuleSet, table: pd.DataFrame, groups: Groups, description: str = "The cohort that it was learned from"
) -> RuleSet:
    """`table` may hold age, sex and head size even if no rule reads them."""
    z_scores = [norm.names.z for norm in rules.checked.logic.norms]
    batch = Batch(
        np.arange(len(table)), tuple(Sheet(column, {column: table[column].to_numpy()}) for column in table.columns)
    )
    labelled = [
        declared.name
        for declared in rules.plan.inputs.values()
        if declared.label or declared.plausible or declared.categories
    ]
    reference = summarise(description, observe(rules, batch, z_scores), [*labelled, *z_scores], groups)
    if not reference.summaries:
        return rules
    return RuleSet.written(replace(rules.file, statements=(*rules.file.statements, reference)))
