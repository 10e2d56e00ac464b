"""A batch's measurements, and the scale on which each is compared with a reference."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainrule.arrays import Flags, Floats
from plainrule.engine import RuleSet
from plainrule.engine.batch import Batch
from plainrule.engine.column_intake import GIVEN, MISSING, take_batch
from plainrule.engine.columns import BatchEvaluation
from plainrule.engine.details import detail_named
from plainrule.engine.headers import HeaderMatcher, split_header
from plainrule.engine.intake import Intake
from plainrule.engine.plan import Plan, reached
from plainrule.engine.tools import is_measured
from plainrule.rules import syntax as s
from plainrule.rules.checker import Step
from plainrule.rules.formulas import constant_in
from plainrule.rules.populations import COVARIATES
from plainrule.rules.units import PERCENT, unit_named

SDS_IN_RANGE = 2.563
"""From the 10th to the 90th centile of a Gaussian."""


@dataclass(frozen=True, slots=True)
class Observed:
    """A column for each name, with NaN for no value. A category is its position."""

    declared: Mapping[str, s.Input]
    usable: Mapping[str, Floats]
    every: Mapping[str, Floats]
    """With the implausible values too, since a change of scale makes many of those."""

    def rows(self, rows: NDArray[Any]) -> "Observed":
        usable, every = (
            {name: values[rows] for name, values in columns.items()} for columns in (self.usable, self.every)
        )
        return Observed(self.declared, usable, every)


def _inputs_of(rules: RuleSet, batch: Batch) -> dict[str, s.Input]:
    """The rule set's inputs, and the covariates that it has no name for, under whichever header the batch has them."""
    headers = {header for sheet in batch.sheets for header in sheet.columns}
    found = {}
    for name, declared in COVARIATES.items():
        if name not in rules.plan.steps:
            spellings = sorted(header for header in headers if detail_named(header) == name)
            is_read = not spellings or any(map(HeaderMatcher([declared]).match, spellings))
            found[name] = declared if is_read else replace(declared, column=split_header(spellings[0]).stem)
    return found | {**rules.plan.inputs}


def observe(rules: RuleSet, batch: Batch, names: Iterable[str]) -> Observed:
    declared = _inputs_of(rules, batch)
    plan = replace(rules.plan, inputs=declared, steps=_steps_behind([*names, *COVARIATES], rules.plan))
    taken = take_batch(batch, Intake(plan), plan)
    usable = BatchEvaluation(plan, taken, len(batch)).numbers
    statuses = (column.statuses for column in taken.inputs.values() if column.statuses is not None)
    if all(np.isin(found, (GIVEN, MISSING)).all() for found in statuses):
        return Observed(declared, usable, usable)
    unbounded = {name: item if name in COVARIATES else replace(item, plausible=None) for name, item in declared.items()}
    plan = replace(plan, inputs=unbounded)
    every = BatchEvaluation(plan, take_batch(batch, Intake(plan), plan), len(batch)).numbers
    # With no range to go by, `3.400` would be taken for a thousandth of what the rules read.
    every = {name: np.where(np.isnan(values), every[name], values) for name, values in usable.items()}
    return Observed(declared, usable, every)


def _steps_behind(names: Iterable[str], plan: Plan) -> dict[str, Step]:
    """A probability reads its decision without naming it, so with one of those all steps are kept."""
    needed = reached(names, plan.reads)
    steps = {name: step for name, step in plan.steps.items() if name in needed}
    return dict(plan.steps) if any(isinstance(plan.unnamed.get(name), s.Probability) for name in steps) else steps


def centre(centiles: Floats) -> float:
    """Swanson's mean, from the 10th, 50th and 90th centiles. It is nearly as precise as a mean, and bears outliers."""
    return float(centiles @ (0.3, 0.4, 0.3))


def centile_precision(low: float, high: float) -> float:
    """How coarsely the centiles of a summary may be rounded, given its 10th and 90th."""
    return min((high - low) / 50, low / 10 if low > 0 else np.inf)


@dataclass(frozen=True, slots=True)
class ReferenceScale:
    """A measurement that is above zero in every group is taken as a logarithm, so that a change of scale is a shift."""

    name: str
    reference: s.Reference
    summaries: Mapping[s.Group, s.Summary]

    @property
    def is_relative(self) -> bool:
        return all(summary.centiles[0] > 0 for summary in self.summaries.values())

    def scaled(self, values: Floats) -> Floats:
        """On the logarithmic scale, zero and less are missing-value codes or failures, and so no value."""
        return np.log(np.where(values > 0, values, np.nan)) if self.is_relative else values

    def centiles(self, group: s.Group) -> Floats:
        return self.scaled(np.array(self.summaries[group].centiles, np.float64))

    def ties(self, values: Floats, group: s.Group) -> Flags:
        """Whether each value (down) equals each of the group's centiles (across), but for their rounding."""
        centiles = self.summaries[group].centiles
        return np.isclose(values[:, None], centiles, rtol=1e-9, atol=centile_precision(centiles[0], centiles[2]) / 2)

    @property
    def width(self) -> float:
        """The widest range from 10th to 90th centile in a group."""
        return max(float(np.ptp(self.centiles(group))) for group in self.summaries)

    @property
    def medians(self) -> list[float]:
        return [float(self.centiles(group)[1]) for group in self.summaries]

    def adjusted(self, values: Floats, observed: Observed, group: s.Group, within_range: bool = False) -> Floats:
        """Scaled values as they would be at the group's own age, sex and head size.

        A straight trend cannot be trusted past the ages and sizes that it was seen at; `within_range` stops it there.
        """
        for trend in self.reference.trends:
            if trend.name == self.name:
                steps = np.nan_to_num(self._steps(trend, observed, group, within_range))
                if unit_named(trend.change.unit) == PERCENT:
                    values = values * np.exp(-trend.change.value / 100 * steps)
                else:
                    values = values - trend.change.value * steps
        return self.scaled(values)

    def _steps(self, trend: s.Trend, observed: Observed, group: s.Group, within_range: bool) -> Floats | float:
        wanted = (trend.covariate, group.name)
        summary = next(
            (summary for summary in self.reference.summaries if (summary.name, summary.group) == wanted), None
        )
        declared = observed.declared.get(trend.covariate)
        if not (summary and declared):
            return 0.0
        values = observed.usable[trend.covariate]
        if isinstance(trend.step, str):
            counts = dict(summary.counts)
            has = np.where(np.isnan(values), np.nan, values == declared.categories.index(trend.step))
            return has - counts.get(trend.step, 0) / max(sum(counts.values()), 1)
        low, _, high = summary.centiles
        step = constant_in(trend.step, unit_named(declared.unit), declared.name).value
        return ((np.clip(values, low, high) if within_range else values) - centre(np.array(summary.centiles))) / step


def yardsticks(rules: RuleSet, reference: s.Reference) -> list[ReferenceScale]:
    """One for each number that a tool measured, or that is computed from such. A batch may be of any age."""
    groups = {group.name: group for group in reference.groups}
    found: dict[str, dict[s.Group, s.Summary]] = {}
    for summary in reference.summaries:
        declared = rules.plan.inputs.get(summary.name)
        if summary.centiles and (is_measured(declared) if declared else summary.name in rules.plan.steps):
            found.setdefault(summary.name, {})[groups[summary.group]] = summary
    return [ReferenceScale(name, reference, summaries) for name, summaries in found.items()]
