"""Reads and checks the two statements that describe a population: `norm` and `reference`."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from plainrule.rules import syntax as s
from plainrule.rules.clauses import Clause, category_of
from plainrule.rules.formulas import Scope, constant_in
from plainrule.rules.passage import Passage
from plainrule.rules.problems import MistakeError, listed
from plainrule.rules.units import PERCENT, PLAIN, Unit, unit_named

MAX_AGES = 12
COVARIATES = {
    "age": s.Input("age", unit="years", plausible=(s.Number(0), s.Number(120))),
    "sex": s.Input("sex", categories=("female", "male")),
    "intracranial": s.Input("intracranial", unit="mm3", plausible=(s.Number(200_000), s.Number(3_000_000))),
}
"""What a reference may allow for though no rule reads it, with how each is then read."""


def read_norm(passage: Passage) -> s.Norm:
    subject, (age, *others) = passage.head.values
    if len(others) > 1:
        raise MistakeError(others[1].span, "a norm goes by age and one category", "put head size on a `scaled by` line")
    for keyword, sample in (("median", "4200, 4100, 3300"), ("spread", "400")):
        if not passage.each(keyword):
            passage.needed(keyword, sample)
    skew, scaled = passage.optional("skew"), passage.optional("scaled") and passage.each("scaled")[0]
    return s.Norm(
        subject,
        age,
        others[0] if others else None,
        passage.needed("ages", "20, 50, 80"),
        tuple(clause.values[0] for clause in passage.each("median")),
        tuple(clause.values[0] for clause in passage.each("spread")),
        skew and _plain(skew),
        scaled and s.Scaling(scaled.values[0], scaled.values[1], _plain(scaled.values[2])),
        passage.optional("corrected"),
        passage.optional("widened"),
        passage.optional("uncertainty"),
        passage.cites,
        **passage.place,
    )


def checked_norm(norm: s.Norm, scope: Scope) -> s.Norm:
    """The norm with every number in the unit of what it describes."""
    unit, age_unit = (scope.formula(name).unit or PLAIN for name in (norm.subject, norm.age))
    ages = _converted(norm.ages, age_unit, norm.age.name)
    if not 2 <= len(ages.values) <= MAX_AGES or any(b - a < 1e-6 for a, b in pairwise(ages.values)):
        raise MistakeError(ages.span, f"a norm takes 2 to {MAX_AGES} ages, rising", "write it like `ages 20, 50, 80`")
    relative, name = norm.skew is not None, norm.subject.name

    def fitted(series: s.Series, own: Unit, positive: bool) -> s.Series:
        if len(series.numbers) not in (1, len(ages.numbers)):
            raise MistakeError(series.span, "this does not match `ages`", "give one number, or one for each age")
        converted = _converted(series, own, name if own is unit else "this line")
        if positive and min(converted.values) <= 0:
            raise MistakeError(series.span, "these numbers must be above zero", "check them against their source")
        return converted

    for series in filter(None, [ages, norm.corrected, norm.widened, norm.uncertainty]):
        if series.category:
            raise MistakeError(series.span, "only `median` and `spread` take `for`", "take it away")
    return replace(
        norm,
        ages=ages,
        medians=tuple(fitted(own, unit, relative) for own in _for_everyone(norm.medians, norm, scope)),
        spreads=tuple(fitted(own, PLAIN if relative else unit, True) for own in _spreads(norm, scope)),
        scaling=norm.scaling and _scaling(norm.scaling, scope),
        corrected=norm.corrected and fitted(norm.corrected, PLAIN if relative else unit, relative),
        widened=norm.widened and fitted(norm.widened, PLAIN, True),
        uncertainty=norm.uncertainty and fitted(norm.uncertainty, PLAIN, True),
    )


def _converted(series: s.Series, unit: Unit, owner: str) -> s.Series:
    """In `2.9, 3.1 mL`, the unit belongs to every number."""
    numbers = (replace(number, unit=number.unit or series.numbers[-1].unit) for number in series.numbers)
    return replace(series, numbers=tuple(constant_in(number, unit, owner) for number in numbers))


def _spreads(norm: s.Norm, scope: Scope) -> tuple[s.Series, ...]:
    for series in norm.spreads if norm.skew is not None else ():
        if not series.numbers[-1].unit and max(series.values) > 3:
            raise MistakeError(series.span, "with `skew`, a spread is a share of the median", "write it like `9 %`")
    return _for_everyone(norm.spreads, norm, scope)


def _for_everyone(lines: tuple[s.Series, ...], norm: s.Norm, scope: Scope) -> tuple[s.Series, ...]:
    categories = scope.type_of(norm.sex) if norm.sex else ()
    if isinstance(categories, Unit):
        raise MistakeError(norm.span, "the second name after `by` must be a category", "write `by age, sex`")
    if sorted(series.category or "" for series in lines) not in ([""], sorted(categories)):
        each = f", or one each for {listed(categories)}" if categories else ""
        raise MistakeError(lines[-1].span, "these lines do not cover everyone once", f"give one line for all{each}")
    return lines


def _scaling(scaling: s.Scaling, scope: Scope) -> s.Scaling:
    usual = constant_in(scaling.usual, scope.formula(scaling.size).unit or PLAIN, scaling.size.name)
    if usual.value <= 0:
        raise MistakeError(scaling.usual.span, "the usual size must be above zero", "give the size of the medians")
    return replace(scaling, usual=usual)


def _plain(number: s.Number) -> float:
    if number.unit:
        raise MistakeError(number.span, "this number takes no unit", "take the unit away")
    return number.value


def read_reference(passage: Passage) -> s.Reference:
    if not passage.each("group"):
        passage.needed("group", "control has 95 cases, normal")
    groups = (
        s.Group(str(name), _count(count), tone and s.Tone(str(tone.children[0])), span=name.span)
        for name, count, tone in (clause.values for clause in passage.each("group"))
    )
    trends = (
        s.Trend(name.name, covariate.name, change, step if isinstance(step, s.Number) else str(step), span=name.span)
        for name, covariate, change, step in (clause.values for clause in passage.each("trend"))
    )
    summaries = tuple(map(_summary, passage.each("summary")))
    return s.Reference(passage.head.values[0], tuple(groups), summaries, tuple(trends), passage.cites, **passage.place)


def _summary(clause: Clause) -> s.Summary:
    name, group, *parts = clause.values
    if not isinstance(parts[0], s.Number):
        counts = tuple((category_of(part.children[0]), _count(part.children[1])) for part in parts)
        return s.Summary(name.name, str(group), counts=counts, span=name.span)
    median, low, high = map(_plain, parts)
    if not low <= median <= high:
        raise MistakeError(clause.span, "the median is outside its range", "give it, then the 10th and 90th centiles")
    return s.Summary(name.name, str(group), (low, median, high), span=name.span)


def _count(number: Any) -> int:
    if not number.value.is_integer():
        raise MistakeError(number.span, "this is a count", "give a whole number")
    return int(number.value)


def check_reference(reference: s.Reference, scope: Scope) -> None:
    known = {name: declared.categories or unit_named(declared.unit) for name, declared in COVARIATES.items()}
    scope = replace(scope, types={**known, **scope.types})
    groups = [group.name for group in reference.groups]
    for group in reference.groups:
        if groups.count(group.name) > 1 or not group.cases:
            raise MistakeError(group.span, "this group is empty or given twice", "give each group once, with its size")
    for summary in reference.summaries:
        name = s.Name(summary.name, span=summary.span)
        if summary.group not in groups:
            raise MistakeError(summary.span, f"there is no group `{summary.group}`", f"use {listed(groups, 'or')}")
        if summary.centiles:
            scope.formula(name)
        for category, _ in summary.counts:
            scope.check_category(name, category, summary.span)
    for trend in reference.trends:
        covariate = s.Name(trend.covariate, span=trend.span)
        unit = scope.formula(s.Name(trend.name, span=trend.span)).unit
        if trend.change.unit and (unit_named(trend.change.unit) != PERCENT or unit == PERCENT):
            raise MistakeError(trend.change.span, "a trend is a bare number, or a percentage", "take the unit away")
        if isinstance(trend.step, str):
            scope.check_category(covariate, trend.step, trend.span)
        elif constant_in(trend.step, scope.formula(covariate).unit or PLAIN, trend.covariate).value <= 0:
            raise MistakeError(trend.step.span, "a step is above zero", "write it like `per 10 years`")
