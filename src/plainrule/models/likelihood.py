"""The Gaussian likelihood-ratio test of Zheng et al. 2023, on one measurement or on a sum."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import norm

from plainrule.arrays import Flags, Floats
from plainrule.cohorts.columns import Column
from plainrule.cohorts.labels import in_sentence
from plainrule.cohorts.roles import name_and_unit
from plainrule.cohorts.strength import usefulness
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import ClassTarget
from plainrule.errors import Option, PlainruleError
from plainrule.models.base import Classifier
from plainrule.models.drafting import draft as parts
from plainrule.models.drafting.draft import Draft, Inputs, literal, spoken_number
from plainrule.models.drafting.operating import OperatingPoint
from plainrule.models.rounding import significant, to_precision
from plainrule.neuro.anatomy import structure_name
from plainrule.rules import syntax as s
from plainrule.rules.likelihood import value_at_ratio
from plainrule.rules.phrases import capitalised, number_text
from plainrule.rules.units import unit_named
from plainrule.words import listed

_TOTAL, _ADJUSTED, _RATIO = "total", "adjusted", "likelihood_ratio"
_METHOD = "Ratio of two Gaussian densities (Zheng et al. 2023)."
_LEAST_KNOWN = 2
# A class whose values are all alike still needs a density.
_LEAST_SHARE_OF_SPREAD = 0.05
_STRAY_IQRS = 8


@dataclass(frozen=True, slots=True, eq=False)
class Correction:
    """Adds `amounts[0] * (value - centre) / step` for a number, and `amounts[code]` for a category."""

    covariate: Column
    amounts: tuple[float, ...]
    centre: float = 0
    step: float = 1

    @property
    def added(self) -> Floats:
        values = self.covariate.values
        if self.covariate.declared.categories:
            return np.array([*self.amounts, np.nan])[np.nan_to_num(values, nan=-1).astype(np.intp)]
        return self.amounts[0] * (values - self.centre) / self.step

    def written(self, declared: s.Input, unit: str | None) -> tuple[tuple[str, s.Expression], list[s.Table]]:
        """The correction as a step of a sum, and the table that it looks up, if any."""
        name = s.Name(declared.name)
        if declared.categories:
            rows = (
                s.Row((category,), s.Number(add, unit))
                for category, add in zip(declared.categories, self.amounts, strict=True)
            )
            table = s.Table(table_name(declared.name), f"Correction for {declared.name}", unit, (name,), tuple(rows))
            return ("+", s.Name(table.name)), [table]
        offset = s.Chain(name, (("-", s.Number(self.centre, declared.unit)),))
        steps = (("*", offset), ("/", s.Number(self.step, declared.unit)))
        return ("-" if self.amounts[0] < 0 else "+", s.Chain(s.Number(abs(self.amounts[0]), unit), steps)), []


def table_name(covariate: str) -> str:
    return f"correction_for_{covariate}"


def corrections(values: Floats, covariates: Sequence[Column], positive: Flags) -> list[Correction]:
    """Least squares within the classes, so that a covariate which differs between them does not soak up the illness."""
    if not covariates:
        return []
    designs = [_design(covariate) for covariate in covariates]
    design = np.column_stack([*designs, positive, ~positive])
    complete = ~np.isnan(values) & ~np.isnan(design).any(axis=1)
    slopes = np.linalg.lstsq(design[complete], values[complete])[0]
    split = np.split(slopes, np.cumsum([design.shape[1] for design in designs]))
    return [_rounded(covariate, cutoff) for covariate, cutoff in zip(covariates, split, strict=False)]


def _design(covariate: Column) -> Floats:
    values = covariate.values[:, None]
    if categories := len(covariate.declared.categories):
        return np.where(np.isnan(values), np.nan, values == np.arange(1, categories))
    return np.asarray((values - np.nanmean(values)) / np.nanstd(values))


def _rounded(covariate: Column, slopes: Floats) -> Correction:
    if covariate.declared.categories:
        return Correction(covariate, (0.0, *(significant(-slope, 2) for slope in slopes)))
    spread = float(np.nanstd(covariate.values))
    step = float(f"1e{round(np.log10(spread))}")
    centre = to_precision(float(np.nanmean(covariate.values)), spread)
    return Correction(covariate, (significant(-slopes[0] * step / spread, 2),), centre, step)


@dataclass(repr=False, eq=False)
class LikelihoodRatio(Classifier):
    """Tests the sum of the columns in `of`; by default, the best column or pair of left and right.

    The columns in `adjust_for`, such as head size and age, have their effect taken out first.
    """

    of: str | Sequence[str] = ()
    adjust_for: str | Sequence[str] = ()

    def draft(self, study: Study) -> Draft:
        target, covariates = study.target, _named(self.adjust_for, study)
        measure = self._measure(study, covariates)
        columns = [*measure.parts, *covariates]
        tables = (table_name(statement.name) for statement in Inputs.of(columns, study).statements)
        inputs = Inputs.of(columns, study, [_TOTAL, _ADJUSTED, _RATIO, *tables])
        definitions, subject = _definitions(measure, inputs)
        strays = _strays(measure.values, target)
        ill, well = _densities(np.where(strays, np.nan, measure.values), target, subject.unit)
        cutoff = _cutoff(measure.values, target, ill, well, self.operating_point)
        ratio = s.Likelihood(_RATIO, f"Likelihood ratio for {ill.group}", s.Name(subject.name), (ill, well))
        rules = list(_rules(subject, measure.values, target, cutoff, falls=ill.mean.value < well.mean.value))
        branches = [s.Branch(None, _post_test(target.prevalence))]
        if self.allow_gaps:
            rules.insert(0, _gap_rule(inputs.any_missing, target))
            branches.insert(0, s.Branch(inputs.any_missing, s.Number(target.prevalence)))
        logic = (*definitions, ratio, parts.probability(target, *branches), parts.decision(target, rules))
        method = _METHOD + (f" Stray values left out of the densities: {strays.sum()}." if strays.any() else "")
        return Draft("likelihood", method, inputs, logic, size=len(columns))

    def _measure(self, study: Study, covariates: list[Column]) -> "_Measure":
        positive = study.target.codes == 1
        if summed := [column for column in _named(self.of, study) if column not in covariates]:
            _check_summable(summed)
        options = [summed] if summed else _candidates([column for column in study.columns if column not in covariates])
        measures = (_Measure.of(option, covariates, study.target) for option in options)
        best = max(
            (measure for measure in measures if measure.is_usable(study.target)),
            key=lambda measure: usefulness(replace(measure.parts[0], values=measure.values), positive),
            default=None,
        )
        if best is None:
            raise PlainruleError("a likelihood ratio needs a number that varies and is known in both classes")
        return best


@dataclass(frozen=True, slots=True, eq=False)
class _Measure:
    parts: Sequence[Column]
    corrections: Sequence[Correction]
    values: Floats

    @staticmethod
    def of(summed: Sequence[Column], covariates: Sequence[Column], target: ClassTarget) -> "_Measure":
        total = np.sum([column.values for column in summed], axis=0)
        found = corrections(total, covariates, target.codes == 1)
        return _Measure(summed, found, total + sum(correction.added for correction in found))

    def is_usable(self, target: ClassTarget) -> bool:
        known = ~np.isnan(self.values)
        return bool(np.bincount(target.codes, known).min() >= _LEAST_KNOWN and np.ptp(self.values[known]))


def _named(headers: str | Sequence[str], study: Study) -> list[Column]:
    wanted = [headers] if isinstance(headers, str) else list(dict.fromkeys(headers))
    columns, reasons = (
        {column.header: column for column in study.columns},
        {unusable.header: unusable.reason for unusable in study.unusable},
    )
    for header in wanted:
        if header not in columns:
            raise PlainruleError(
                f"`{header}` is {reasons.get(header, 'not among the predictors')}", "name another column"
            )
    return [columns[header] for header in wanted]


def _check_summable(summed: Sequence[Column]) -> None:
    remedy = "name only the measurements to add up, and covariates with " + Option("adjust_for")
    for column in summed:
        if column.declared.categories:
            raise PlainruleError(f"`{column.header}` is a category, and a likelihood ratio tests a number", remedy)
        if unit_named(column.declared.unit) != unit_named(summed[0].declared.unit):
            raise PlainruleError(f"`{summed[0].header}` and `{column.header}` are not in the same unit", remedy)


def _candidates(columns: Sequence[Column]) -> list[list[Column]]:
    numbers = [column for column in columns if not column.declared.categories]
    sides: defaultdict[tuple[str, str | None], dict[str, Column]] = defaultdict(dict)
    for column in numbers:
        side, _, structure = structure_name(name_and_unit(column.header).stem).partition("_")
        if side in ("left", "right"):
            sides[structure, column.declared.unit][side] = column
    return [*([column] for column in numbers), *(list(pair.values()) for pair in sides.values() if len(pair) == 2)]


def _definitions(measure: _Measure, inputs: Inputs) -> tuple[list[s.Statement], s.Input | s.Define]:
    """The statements that compute what is tested, and the last of them."""
    first, *others = (inputs[column] for column in measure.parts)
    statements: list[s.Statement] = []
    subject: s.Input | s.Define = first
    if others:
        total = s.Chain(s.Name(first.name), tuple(("+", s.Name(declared.name)) for declared in others))
        pair = f"{first.label} plus {in_sentence(others[0].label or '')}"
        pair = re.sub(r"^Left (.+) plus right \1$", r"Total \1 (left plus right)", pair)
        label = pair if len(others) == 1 else f"Sum of {len(measure.parts)} measurements"
        statements.append(subject := s.Define(_TOTAL, label, first.unit, (s.Branch(None, total),)))
    if measure.corrections:
        written = [correction.written(inputs[correction.covariate], first.unit) for correction in measure.corrections]
        statements += [table for _, tables in written for table in tables]
        covariates = listed(
            in_sentence(correction.covariate.declared.label or "") for correction in measure.corrections
        )
        branch = s.Branch(None, s.Chain(s.Name(subject.name), tuple(step for step, _ in written)))
        label = f"{subject.label} adjusted for {covariates}"
        statements.append(subject := s.Define(_ADJUSTED, label, first.unit, (branch,)))
    return statements, subject


def _strays(values: Floats, target: ClassTarget) -> Flags:
    """One wild value can so widen a class's Gaussian that every case falls on one side of the cutoff."""
    low, high = np.nanquantile(values, [0.25, 0.75])
    strays = np.zeros(len(values), np.bool_)
    for rows in (target.codes == 0, target.codes == 1):
        far = np.abs(values[rows] - np.nanmedian(values[rows])) > _STRAY_IQRS * (high - low)
        # Where many lie that far out, they are the class's own spread.
        strays[rows] = far & (high > low) & (far.sum() <= np.isfinite(values[rows]).sum() / 10)
    return strays


def _densities(values: Floats, target: ClassTarget, unit: str | None) -> tuple[s.Density, s.Density]:
    """Patients first. Each number is given to about a hundredth of the narrower spread."""
    groups = [values[(target.codes == code) & ~np.isnan(values)] for code in (1, 0)]
    sds = [max(float(group.std(ddof=1)), _LEAST_SHARE_OF_SPREAD * float(np.nanstd(values))) for group in groups]
    precision = min(sds) / 50
    means = [to_precision(group.mean(), precision) for group in groups]
    if means[0] == means[1]:
        # The language wants a direction, even from a measurement that has none.
        means[0] = to_precision(means[0] + precision, precision)
    ill, well = (
        s.Density(category.phrase, s.Number(mean, unit), s.Number(to_precision(sd, precision), unit))
        for category, mean, sd in zip(target.classes[::-1], means, sds, strict=True)
    )
    return ill, well


def _cutoff(values: Floats, target: ClassTarget, ill: s.Density, well: s.Density, point: OperatingPoint) -> float:
    """By default, where the ratio is 1."""
    sign = 1 if ill.mean.value > well.mean.value else -1
    if (wanted := point.cutoff_on(sign * values, target.codes == 1)) is not None:
        return sign * wanted + 0.0
    ratio = (1 - target.prevalence) / target.prevalence / point.miss_cost if point.miss_cost else 1
    value = value_at_ratio(ill, well, ratio)
    if value is None:
        at_well = norm.pdf(well.mean.value, ill.mean.value, ill.sd.value) / norm.pdf(0, 0, well.sd.value)
        raise PlainruleError(
            f"at this cost of a miss, {'every' if at_well > ratio else 'no'} value would be called {ill.group}",
            "give a cost nearer to 1, or a wanted sensitivity",
        )
    return to_precision(value, min(ill.sd.value, well.sd.value) / 50)


def _post_test(prevalence: float) -> s.Expression:
    weighed = s.Chain(s.Number(prevalence), (("*", s.Name(_RATIO)),))
    whole = s.Chain(weighed, (("+", s.Number(significant(1 - prevalence, 12))),))
    return s.Chain(weighed.first, (*weighed.steps, ("/", whole)))


def _rules(
    subject: s.Input | s.Define, values: Floats, target: ClassTarget, cutoff: float, falls: bool
) -> Iterator[s.Rule]:
    if falls:
        sides = ((1, s.Relation.AT_MOST, values <= cutoff), (0, s.Relation.ABOVE, values > cutoff))
    else:
        sides = ((1, s.Relation.AT_LEAST, values >= cutoff), (0, s.Relation.BELOW, values < cutoff))
    for code, relation, rows in sides:
        support, category = (int((target.codes[rows] == code).sum()), int(rows.sum())), target.classes[code]
        say = (
            f"{literal(capitalised(subject.label or subject.name))} is {{{subject.name}}}, which {relation} the cutoff "
            f"of {spoken_number(cutoff, subject.unit)}. In the cohort, {support[0]} of {support[1]} such cases were "
            f"labelled {literal(category.phrase)}."
        )
        when = s.Comparison(s.Name(subject.name), relation, s.Number(cutoff, subject.unit))
        name = f"{relation.name.lower()}_cutoff"
        yield s.Rule(name, when, category.outcome, say=say, support=support if support[1] else None)


def _gap_rule(gap: s.Condition, target: ClassTarget) -> s.Rule:
    category = target.classes[target.prevalence > 0.5]
    say = (
        f"A measurement is missing, so the test says nothing about this case. The answer is only the commoner class of "
        f"the cohort, in which {number_text(significant(100 * target.prevalence, 10))} % were labelled "
        f"{literal(target.classes[1].phrase)}."
    )
    return s.Rule("not_measured", gap, category.outcome, say=say)
