"""Change since an earlier visit, compared with measurement error and normal ageing."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from statistics import NormalDist

from plainrule.engine.case import Case, Record, Visit
from plainrule.engine.centiles import curves, errors_are_sds, norms_applied
from plainrule.engine.details import sources_of
from plainrule.engine.evaluation import Evaluation
from plainrule.engine.explanation import Explanation
from plainrule.engine.rounding import rounded
from plainrule.engine.tools import is_measured, same_tool
from plainrule.neuro.anatomy import HEAD_SIZE
from plainrule.rules import syntax as s
from plainrule.rules.names import spelling_key
from plainrule.rules.units import PERCENT, PLAIN, Unit, convert, unit_named
from plainrule.words import listed

FASTEST_AGEING = 2
"""Healthy people age at different rates. Up to this many times the usual one counts as normal."""

_STEADY_HEAD = 0.05
_YEARS = unit_named("years")


class Course(StrEnum):
    WITHIN = "within"
    FASTER = "faster than ageing"
    REVERSED = "opposite to ageing"
    BEYOND_ERROR = "beyond error"
    NOT_JUDGED = "not judged"


@dataclass(frozen=True, slots=True)
class MeasurementChange:
    """Changes are in the input's unit."""

    name: str
    before: float
    now: float
    yearly: float
    ageing_yearly: float | None
    error: float | None
    """How far two measurements of an unchanged structure could differ."""
    course: Course


@dataclass(frozen=True, slots=True)
class FollowUp:
    years: float | None
    basis: str
    developments: tuple[MeasurementChange, ...] = ()
    cautions: tuple[str, ...] = ()
    source: str = ""
    """Where the earlier visit was read from."""


def follow_up(trace: Evaluation, visit: Visit) -> FollowUp:
    later, source = sources_named(trace.case, visit._replace(case_id="") if visit.refusal else visit)
    if visit.refusal:
        return _refused(visit._replace(years=None, basis=""), source, visit.refusal)
    earlier = Evaluation(trace.rules, Case(trace.case.id, visit.records))
    names = [
        name
        for name, declared in trace.rules.plan.inputs.items()
        if is_measured(declared) and None not in (trace.number(name), earlier.number(name))
    ]
    refusal = next(_refusals(trace, earlier, visit, names), "")
    if refusal or not visit.years:
        return _refused(visit, source, refusal)
    sizes = _head_sizes(trace)
    both = Explanation(earlier), Explanation(trace)
    followed = [name for name in _followed(trace, earlier, names) if name not in sizes]
    # Bonferroni's limit: of unchanged patients, at most one in twenty has any measurement beyond it.
    sds = NormalDist().inv_cdf(1 - 0.025 / max(len(followed), 1)) if errors_are_sds(trace.rules.file) else 1.0
    developments = (_development(name, both, visit, visit.years, sds) for name in followed)
    cautions = (*_unshown(visit, later, source), *islice(_head_changed(trace, earlier), 1))
    return FollowUp(visit.years, visit.basis, tuple(developments), cautions, source)


def _followed(trace: Evaluation, earlier: Evaluation, inputs: list[str]) -> list[str]:
    """Optional inputs are followed only through the volumes with a norm that they add up to."""
    rules = trace.rules
    normed = [norm.subject.name for norm in rules.checked.logic.norms if norm.skew is not None]
    known = [name for name in normed if None not in (trace.number(name), earlier.number(name))]
    needed = [name for name in inputs if not rules.plan.inputs[name].optional]
    return list(dict.fromkeys([*needed, *(known if errors_are_sds(rules.file) else ())]))


def sources_named(case: Case, visit: Visit) -> tuple[str, str]:
    """Where this visit and the earlier one were read from, with only the folders that it takes to tell them apart."""
    both = (case.records, visit.records)
    names = ([{name.partition(", row")[0] for name in sources_of(one, count)} for one in both] for count in range(4))
    folders = next((count for count, (now, before) in enumerate(names) if now.isdisjoint(before)), 0)
    return _named(case.id, case.records, folders), _named(visit.case_id, visit.records, folders)


def _named(case_id: str, records: Sequence[Record], folders: int) -> str:
    """An uploaded file's name does not say whose it is, so the case's id is added."""
    read = [record for record in records if record.naming] or records
    places = listed(sources_of(read, folders))
    is_said = case_id in ("", "case") or "-row" in case_id or case_id in re.split(r"[/\\,]| and ", places)
    return places if is_said else f"{case_id} in {places}"


def _refused(visit: Visit, source: str, reason: str) -> FollowUp:
    caution = f"Not compared with the earlier visit{source and f' ({source})'}: {reason}."
    return FollowUp(visit.years, visit.basis, cautions=(caution,), source=source)


def _unshown(visit: Visit, later: str, source: str) -> Iterator[str]:
    both = f"this scan ({later}) and the earlier one ({source}) are one patient's"
    if visit.sameness == "unknown":
        yield f"Nothing in the records shows that {both}: check that they are."
    elif visit.sameness == "confirmed":
        yield f"It is taken on the word of whoever made this report that {both}."


def _head_sizes(trace: Evaluation) -> list[str]:
    return [HEAD_SIZE, *(norm.scaling.size.name for norm in trace.rules.checked.logic.norms if norm.scaling)]


def _refusals(trace: Evaluation, earlier: Evaluation, visit: Visit, names: list[str]) -> Iterator[str]:
    for name in names:
        before, now = (visit.readings[name].record.tool for visit in (earlier, trace))
        if trace.rules.plan.inputs[name].tool != s.ANY_TOOL and not same_tool(before, now):
            yield (
                f"it was measured with {before or 'an unstated tool'} and this one with {now or 'an unstated tool'}, "
                "and a change of tool or version can look like years of atrophy; measure both scans in the same way"
            )
    if trace.case.screening and trace.case.screening.withheld:
        yield "this visit's own records allow no result"
    if trace.evidence.objections():
        yield "the rules, and so their figures for error and ageing, do not hold for these measurements"
    if not all(
        trace.evidence.holds(gate.requirement.when) for gate in trace.rules.plan.gates if not gate.requirement.targets
    ):
        yield "the rules, and so their figures for error and ageing, are not known to hold for this patient"
    if visit.years is None or not visit.years > 0:
        yield "it is not the earlier one" if visit.years else visit.basis or "the time between the visits is not known"
    if not set(names) - set(_head_sizes(trace)):
        yield "no measurement is usable at both visits"


def _development(name: str, both: Sequence[Explanation], visit: Visit, years: float, sds: float) -> MeasurementChange:
    earlier, trace = (explanation.evaluation for explanation in both)
    before, now = earlier.evidence.values[name], trace.evidence.values[name]
    errors = [(explanation.inputs.get(name) or explanation.formulas[name]).error for explanation in both]
    margins = [_margin(name, earlier), _margin(name, trace)]
    error = rounded(math.hypot(sds * math.hypot(*filter(None, errors)), *margins)) or None
    ageing = _ageing_yearly(name, trace, before, years)
    course = _course(now - before, error, ageing and FASTEST_AGEING * ageing * (years + visit.doubt_years))
    return MeasurementChange(
        name, before, now, rounded((now - before) / years), ageing and rounded(ageing), error, course
    )


def _margin(name: str, visit: Evaluation) -> float:
    """What an input's `widened by` adds at this visit, such as for thick slices, in the input's unit."""
    declared = visit.rules.plan.inputs.get(name)
    percent = visit.number(declared.margin.name) if declared and declared.margin else None
    return visit.evidence.values[name] * (percent or 0) / 100


def _course(change: float, error: float | None, fastest_ageing: float | None) -> Course:
    if error is None:
        return Course.NOT_JUDGED
    low, high = sorted([0.0, fastest_ageing or 0.0])
    if low - error <= change <= high + error:
        return Course.WITHIN
    if not fastest_ageing:
        return Course.BEYOND_ERROR
    return Course.FASTER if (change > 0) == (fastest_ageing > 0) else Course.REVERSED


def _ageing_yearly(name: str, trace: Evaluation, before: float, years: float) -> float | None:
    """From the measurement's norm, else from the reference's trend with age."""
    norm = norms_applied(trace).get(name)
    if norm and (unit := _unit_of_age(norm.age.name, trace)):
        age, per_year = trace.evidence.values[norm.age.name], convert(1.0, _YEARS, unit)
        start = max(age - years * per_year, norm.ages.values[0])
        ((then, now),) = curves(trace, norm, [50], [start, age])
        change = now - then if norm.skew is None else before * (now / then - 1)
        return change / (age - start) * per_year if age > start else None
    reference = trace.rules.file.reference
    for trend in reference.trends if reference else ():
        unit = _unit_of_age(trend.covariate, trace)
        if (trend.name, trend.covariate) == (name, "age") and unit and isinstance(trend.step, s.Number):
            share = abs(before) / 100 if unit_named(trend.change.unit) == PERCENT else 1.0
            step_unit = unit_named(trend.step.unit) if trend.step.unit else unit
            return trend.change.value * share / convert(trend.step.value, step_unit, _YEARS)
    return None


def _unit_of_age(name: str, trace: Evaluation) -> Unit | None:
    """None where a norm goes by something other than time, such as height."""
    unit = trace.rules.checked.logic.types.get(name, _YEARS)
    if unit == PLAIN and spelling_key(name) == "age":
        return _YEARS
    return unit if isinstance(unit, Unit) and unit.dimension == _YEARS.dimension else None


def _head_changed(trace: Evaluation, earlier: Evaluation) -> Iterator[str]:
    for name in _head_sizes(trace):
        before, now = (visit.evidence.values.get(name, math.nan) for visit in (earlier, trace))
        if before > 0 and (change := abs(now / before - 1)) > _STEADY_HEAD:
            yield (
                f"Head size differs by {change:.0%} between the visits, though an adult's does not change. "
                "Check that both scans are this patient's, and both segmentations."
            )
