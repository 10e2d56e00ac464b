"""Reads and checks the two statements that describe a population: `norm` and `reference`."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from plainrule.rules import syntax as s
from plainrule.rules.clauses import Clause, Passage, category_of
from plainrule.rules.formulas import Scope, constant_in
from plainrule.rules.problems import MistakeError
from plainrule.rules.units import PERCENT, PLAIN, Unit, unit_named
from plainrule.words import listed

MAX_AGES = 12
COVARIATES = {
    "age": s.Input("age", unit="years", plausible=(s.Number(0), s.Number(120))),
    "sex": s.Input("sex", categories=("female", "male")),
    "intracranial": s.Input("intracranial", unit="mm3", plausible=(s.Number(200_000), s.Number(3_000_000))),
}
"""What a reference may allow for though no rule reads it, with how each is then read."""


def read_norm(passage: Passage) -> s.Norm:
    """Each `when` line opens the curves of one category, such as a measuring tool."""
    sections = [Passage(passage.head)]
    for clause in passage.body:
        if clause.keyword == "when" and sections[-1].body:
            sections.append(Passage(passage.head))
        sections[-1].body.append(clause)
    first, *others = map(_curves, sections)
    return replace(first, others=tuple(others), **passage.place)


def _curves(passage: Passage) -> s.Norm:
    subject, (age, *others) = passage.head.values
    if len(others) > 1:
        raise MistakeError(others[1].span, "a norm goes by age and one category", "put head size on a `scaled by` line")
    when = passage.optional("when")
    match when:
        # The parser does not know the categories of what is imported.
        case s.Comparison(s.Name() as name, s.Relation.EQUAL, s.Name(category)):
            when = s.Membership(name, (category,), span=when.span)
    if when and type(when) is not s.Membership:
        raise MistakeError(when.span, "a norm's curves are chosen by a category", "write it like `when tool is a`")
    for keyword, sample in (("median", "4200, 4100, 3300"), ("spread", "400")):
        if not passage.each(keyword):
            passage.needed(keyword, sample)
    skew, scaled = passage.optional("skew"), passage.each("scaled")[0] if passage.optional("scaled") else None
    return s.Norm(
        subject,
        age,
        others[0] if others else None,
        passage.needed("ages", "20, 50, 80"),
        tuple(clause.values[0] for clause in passage.each("median")),
        tuple(clause.values[0] for clause in passage.each("spread")),
        skew and _skew(skew),
        s.Scaling(scaled.values[0], scaled.values[1], _plain(scaled.values[2])) if scaled else None,
        passage.optional("corrected"),
        passage.optional("widened"),
        passage.optional("uncertainty"),
        passage.cites,
        when=when,
        span=passage.place["span"],
    )


def checked_norm(norm: s.Norm, scope: Scope) -> s.Norm:
    """The norm with every number in the unit of what it describes."""
    _check_sections(norm, scope)
    first, *others = (_checked_curves(variant, scope) for variant in norm.variants)
    return replace(first, others=tuple(others))


def _check_sections(norm: s.Norm, scope: Scope) -> None:
    def form(variant: s.Norm) -> tuple[object, ...]:
        return variant.when and variant.when.subject, variant.skew is None, variant.scaling and variant.scaling.size

    chosen = [variant.when for variant in norm.variants if variant.when]
    for when in chosen:
        scope.test(when)
    _check_once((category, when) for when in chosen for category in when.categories)
    if len(set(map(form, norm.variants))) > 1:
        remedy = "open each with `when` on one name, and give `skew` and `scaled by` in all or in none"
        raise MistakeError(norm.span, "the sections of this norm differ in form", remedy)


def _checked_curves(norm: s.Norm, scope: Scope) -> s.Norm:
    unit, age_unit = (scope.formula(name).unit or PLAIN for name in (norm.subject, norm.age))
    ages = _converted(norm.ages, age_unit, norm.age.name)
    if not 2 <= len(ages.values) <= MAX_AGES or any(b - a < 1e-6 for a, b in pairwise(ages.values)):
        raise MistakeError(ages.span, f"a norm takes 2 to {MAX_AGES} ages, rising", "write it like `ages 20, 50, 80`")
    relative, name = norm.skew is not None, norm.subject.name
    _check_lines_for_all(norm)

    def fitted(series: s.Series, series_unit: Unit, positive: bool) -> s.Series:
        if len(series.numbers) not in (1, len(ages.numbers)):
            raise MistakeError(series.span, "this does not match `ages`", "give one number, or one for each age")
        converted = _converted(series, series_unit, name if series_unit is unit else "this line")
        if positive and min(converted.values) <= 0:
            raise MistakeError(series.span, "these numbers must be above zero", "check them against their source")
        return converted

    return replace(
        norm,
        ages=ages,
        medians=tuple(fitted(series, unit, relative) for series in _for_everyone(norm.medians, norm, scope)),
        spreads=tuple(fitted(series, PLAIN if relative else unit, True) for series in _spreads(norm, scope)),
        scaling=norm.scaling and _scaling(norm.scaling, scope),
        corrected=norm.corrected and fitted(norm.corrected, PLAIN if relative else unit, relative),
        widened=norm.widened and fitted(norm.widened, PLAIN, True),
        uncertainty=norm.uncertainty and fitted(norm.uncertainty, PLAIN, True),
    )


def _check_lines_for_all(norm: s.Norm) -> None:
    for series in filter(None, [norm.ages, norm.corrected, norm.widened, norm.uncertainty]):
        if series.category:
            raise MistakeError(series.span, "only `median` and `spread` take `for`", "take it away")
    for series in filter(None, [norm.widened, None if norm.skew is None else norm.corrected]):
        if any(number.unit for number in series.numbers):
            raise MistakeError(series.span, "this is a factor, and takes no unit", "for 10 % more, write `1.1`")


def _skew(number: s.Number) -> float:
    # Nearer to zero, the power loses the digits that the z score is made of.
    if _plain(number) and not 1e-5 <= abs(number.value) <= 100:
        raise MistakeError(number.span, "this skew is too small or too large", "it is 0, or usually from -3 to 3")
    return number.value


def _converted(series: s.Series, unit: Unit, owner: str) -> s.Series:
    """In `2.9, 3.1 mL`, the unit belongs to every number."""
    written = list(dict.fromkeys(number.unit for number in series.numbers if number.unit))
    if len(written) > 1 and not all(number.unit for number in series.numbers):
        raise MistakeError(series.span, "some of these numbers could be in either unit", "use one unit for them all")
    numbers = (replace(number, unit=number.unit or next(iter(written), None)) for number in series.numbers)
    return replace(series, numbers=tuple(constant_in(number, unit, owner) for number in numbers))


def _spreads(norm: s.Norm, scope: Scope) -> tuple[s.Series, ...]:
    for series in norm.spreads if norm.skew is not None else ():
        if not any(number.unit for number in series.numbers) and max(series.values) > 3:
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
    _check_once((group.name, group) for group in reference.groups)
    _check_once(((summary.name, summary.group), summary) for summary in reference.summaries)
    _check_once(
        ((trend.name, trend.covariate, isinstance(trend.step, str) and trend.step), trend) for trend in reference.trends
    )
    for group in reference.groups:
        if not group.cases:
            raise MistakeError(group.span, "this group is empty", "give its size, or take it away")
        if group.tone is s.Tone.NORMAL and group is not reference.controls:
            raise MistakeError(group.span, "two groups are marked normal", "mark only the controls")
    sizes = {group.name: group.cases for group in reference.groups}
    for summary in reference.summaries:
        _check_summary(summary, sizes, scope)
    for trend in reference.trends:
        _check_trend(trend, scope)


def _check_once(lines: Iterable[tuple[Hashable, s.Node]]) -> None:
    first: dict[Hashable, s.Node] = {}
    for key, line in lines:
        if first.setdefault(key, line) is not line:
            raise MistakeError(line.span, "this is given twice", "keep one of them")


def _check_summary(summary: s.Summary, sizes: Mapping[str, int], scope: Scope) -> None:
    name, counts = s.Name(summary.name, span=summary.span), dict(summary.counts)
    if summary.group not in sizes:
        raise MistakeError(summary.span, f"there is no group `{summary.group}`", f"use {listed(sizes, 'or')}")
    if summary.centiles:
        scope.formula(name)
    for category in counts:
        scope.check_category(name, category, summary.span)
    if len(counts) < len(summary.counts) or sum(counts.values()) > sizes[summary.group]:
        remedy = f"count each category once, to at most {sizes[summary.group]} in all"
        raise MistakeError(summary.span, f"these counts do not fit the group `{summary.group}`", remedy)


def _check_trend(trend: s.Trend, scope: Scope) -> None:
    covariate = s.Name(trend.covariate, span=trend.span)
    unit = scope.formula(s.Name(trend.name, span=trend.span)).unit
    if trend.change.unit and (unit_named(trend.change.unit) != PERCENT or unit == PERCENT):
        raise MistakeError(trend.change.span, "a trend is a bare number, or a percentage", "take the unit away")
    if isinstance(trend.step, str):
        scope.check_category(covariate, trend.step, trend.span)
    elif constant_in(trend.step, scope.formula(covariate).unit or PLAIN, trend.covariate).value <= 0:
        raise MistakeError(trend.step.span, "a step is above zero", "write it like `per 10 years`")
