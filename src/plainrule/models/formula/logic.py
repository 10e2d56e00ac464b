"""Writes a formula as statements that take and give real units. Every figure in them is measured by running them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import stdtrit

from plainrule.arrays import Floats
from plainrule.cohorts.columns import Column
from plainrule.cohorts.labels import in_sentence
from plainrule.cohorts.naming import fresh_name
from plainrule.cohorts.study import Study, has_classes
from plainrule.cohorts.target import ClassTarget, Target
from plainrule.engine import RuleSet
from plainrule.engine.cautions import OUTSIDE_RANGE
from plainrule.models.drafting import draft as parts
from plainrule.models.drafting.draft import Draft, Inputs, rule_file
from plainrule.models.drafting.operating import OperatingPoint
from plainrule.models.formula.finding import FoundFormula
from plainrule.models.formula.variables import ZScore
from plainrule.models.logistic import intercept_for, log_loss
from plainrule.models.rounding import enclosing
from plainrule.models.validation.answers import run
from plainrule.models.validation.results import (
    ESTIMATE,
    ESTIMATE_HIGH,
    ESTIMATE_LOW,
    PROBABILITY,
)
from plainrule.rules import syntax as s
from plainrule.rules.building import defined

COVERAGE = 0.95
_LEAST_SLOPE = 0.2
_LEAST_SD = 0.02
_EVIDENCE, _MARGIN = "evidence", "margin"
_RESERVED = (ESTIMATE, ESTIMATE_LOW, ESTIMATE_HIGH, OUTSIDE_RANGE, _EVIDENCE, _MARGIN)
# An exact formula is still off in its last digits.
_LEAST_MARGIN_IN_SDS = 1e-6
_INTERVAL = f"{COVERAGE:.0%} prediction interval"


def margin_for(residuals: Floats) -> float:
    """The distance that a new case's error stays within, 95 times in 100.

    That is the split-conformal quantile or, below the 19 residuals that it needs, Student's.

    >>> margin_for(np.arange(39.0) - 1)
    36.0
    """
    rank = math.ceil(COVERAGE * (len(residuals) + 1) - 1e-9)
    if rank <= len(residuals):
        return float(np.sort(np.abs(residuals))[rank - 1])
    return float(stdtrit(len(residuals), (1 + COVERAGE) / 2) * np.sqrt(np.mean(residuals**2)))


def expected_slope(log_odds: Floats, labels: Floats, nodes: int) -> float:
    """The shrinkage that a fit to these very rows should need, with a degree of freedom for each node.

    That is one less the degrees of freedom over the fit's chi-square (van Houwelingen and le Cessie 1990).
    """
    chi_square = 2 * (_loss(0 * log_odds, labels) - _loss(log_odds, labels))
    return max(_LEAST_SLOPE, 1 - nodes / chi_square) if chi_square > 0 else _LEAST_SLOPE


def calibration_slope(log_odds: Floats, labels: Floats, expected: float) -> float:
    """What log-odds should be multiplied by, at most 1. The more shrinkage is expected, the more these rows count."""
    sd = max(_LEAST_SD, 1 - expected)

    def cost(slope: float) -> float:
        return _loss(slope * log_odds, labels) + ((slope - expected) / sd) ** 2 / 2

    return round(float(minimize_scalar(cost, bounds=(_LEAST_SLOPE, 1), options={"xatol": 1e-3}).x), 2)


def calibration_intercept(log_odds: Floats, positive: Floats, prevalence: float) -> float:
    """What to add so that probabilities hold at the prevalence, even if gaps took more cases from one class."""
    share = _share(positive)
    shift = math.log(prevalence / (1 - prevalence) * (1 - share) / share)
    return round(intercept_for(log_odds, share) + shift, 2) + 0.0


def _loss(log_odds: Floats, labels: Floats) -> float:
    """With the best intercept."""
    return float(log_loss(log_odds + intercept_for(log_odds, _share(labels)), labels).sum())


def _share(labels: Floats) -> float:
    return float((labels.sum() + 0.5) / (len(labels) + 1))


@dataclass(frozen=True, eq=False)
class FormulaLogic:
    study: Study[Target]
    found: FoundFormula
    allow_gaps: bool

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.of((variable.column for variable in self.found.used.values()), self.study, _RESERVED)

    def estimating(self, quantity: Column) -> tuple[s.Statement, ...]:
        unit, label = quantity.declared.unit, in_sentence(quantity.declared.label or quantity.header)
        formula = self._formula
        if unit and isinstance(formula, s.Number):
            formula = replace(formula, unit=unit)
        elif unit:
            formula = s.Chain(formula, (("*", s.Number(1, unit)),))
        logic = (*self._definitions, defined(ESTIMATE, f"Estimated {label}", formula, unit))
        margin = s.Define(_MARGIN, "Margin of error", unit, self._margins(self._written(logic), quantity))
        ends = (
            defined(name, f"{_INTERVAL}, {end} end", s.Chain(s.Name(ESTIMATE), ((sign, s.Name(_MARGIN)),)), unit)
            for name, end, sign in ((ESTIMATE_LOW, "lower", "-"), (ESTIMATE_HIGH, "upper", "+"))
        )
        warning = "The estimate is an extrapolation, and may be further off than its interval says."
        return (*logic, margin, *ends, *self._range_findings(warning))

    def diagnosing(self, target: ClassTarget, point: OperatingPoint) -> tuple[s.Statement, ...]:
        result = self.found.result
        label = f"Evidence for {target.classes[1].phrase}"
        logic = (*self._definitions, defined(_EVIDENCE, label, self._formula))
        evidence = self._values(self._written(logic), _EVIDENCE)
        evidence, labels = evidence[~np.isnan(evidence)], target.codes[~np.isnan(evidence)].astype(np.float64)
        expected = expected_slope(evidence, labels, result.chosen.nodes)
        slope = calibration_slope(result.held_out_values, self.found.held_out_targets, expected)
        shift = calibration_intercept(slope * evidence, labels, target.prevalence)
        log_odds: s.Expression = s.Name(_EVIDENCE)
        log_odds = log_odds if slope == 1 else s.Chain(s.Number(slope), (("*", log_odds),))
        log_odds = s.Chain(log_odds, (("+" if shift > 0 else "-", s.Number(abs(shift))),)) if shift else log_odds
        logic = (*logic, parts.probability(target, s.Branch(None, s.Call("logistic", (log_odds,)))))
        cutoff = point.probability
        if point.sensitivity or point.specificity:
            cutoff = point.probability_cutoff(self._values(self._written(logic), PROBABILITY), target.codes == 1)
        only = None if self.inputs.columns else float(self._values(self._written(logic), PROBABILITY)[0])
        decision = parts.cutoff_decision(target, cutoff, "The formula gives", only)
        return (*logic, decision, *self._range_findings("It counts as the nearer end of that range."))

    @cached_property
    def _names(self) -> dict[str, str]:
        """The file's name for each variable of the formula."""
        taken, names = [*_RESERVED, *(statement.name for statement in self.inputs.statements)], dict[str, str]()
        for name, variable in self.found.used.items():
            names[name] = fresh_name(variable.name_from(self.inputs[variable.column].name), [*taken, *names.values()])
        return names

    @property
    def _formula(self) -> s.Expression:
        return _renamed(self.found.result.chosen.expression, self._names)

    @property
    def _definitions(self) -> list[s.Statement]:
        # A curve may turn back beyond the cohort, and a sicker patient must not then read as healthier.
        held = has_classes(self.study)
        scored = any(isinstance(variable, ZScore) for variable in self.found.used.values())
        lines = [
            *(
                ["# A z score is a value less the cohort's mean, divided by the cohort's standard deviation."]
                if scored
                else []
            ),
            *(["# min(max(value, low), high) holds a value within the training range."] if scored and held else []),
            *(["# A missing measurement counts as the cohort's mean."] if self.allow_gaps else []),
        ]
        comments = tuple(s.Comment(line, "define") for line in lines)
        defined = (
            variable.definition(self._names[name], self.inputs[variable.column], self.allow_gaps, held)
            for name, variable in self.found.used.items()
        )
        return [define if at else replace(define, comments=comments) for at, define in enumerate(defined)]

    def _margins(self, rules: RuleSet, quantity: Column) -> tuple[s.Branch, ...]:
        """The margin is never less than the written formula's own on the cohort, which rounding may have raised."""

        def margin_without(*headers: str) -> float:
            residuals = quantity.values - self._values(rules, ESTIMATE, headers)
            return float(np.nanquantile(np.abs(residuals), COVERAGE))

        def branch(when: s.Condition | None, margin: float) -> s.Branch:
            rounded = enclosing(np.array([margin]), margin / 10)[1] if margin else 0
            return s.Branch(when, s.Number(rounded, quantity.declared.unit))

        least = _LEAST_MARGIN_IN_SDS * float(quantity.values.std())
        complete = max(margin_for(self.found.result.held_out_residuals), margin_without(), least)
        headers = [column.header for column in self.inputs.columns]
        if not (self.allow_gaps and headers):
            return (branch(None, complete),)
        gappy = max(complete, margin_without(*headers), *map(margin_without, headers))
        return branch(self.inputs.any_missing, gappy), branch(None, complete)

    def _range_findings(self, consequence: str) -> list[s.Block]:
        numbers = (variable for variable in self.found.used.values() if isinstance(variable, ZScore))
        rules = tuple(number.range_rule(self.inputs[number.column], self.allow_gaps, consequence) for number in numbers)
        label = "Measurements outside the training range"
        return [s.Block(s.Kind.FINDINGS, OUTSIDE_RANGE, label, rules)] if rules else []

    def _written(self, logic: Sequence[s.Statement]) -> RuleSet:
        return RuleSet.written(rule_file(Draft("formula", "", self.inputs, tuple(logic), 0), self.study, {}))

    def _values(self, rules: RuleSet, name: str, without: Sequence[str] = ()) -> Floats:
        headers = [column.header for column in self.inputs.columns if column.header not in without]
        return np.asarray(run(rules, self.study.frame[headers])[name])


def _renamed(formula: s.Expression, names: Mapping[str, str]) -> s.Expression:
    match formula:
        case s.Name():
            return s.Name(names[formula.name])
        case s.Chain():
            steps = tuple((symbol, _renamed(operand, names)) for symbol, operand in formula.steps)
            return s.Chain(_renamed(formula.first, names), steps)
        case s.Call():
            return s.Call(formula.function, tuple(_renamed(argument, names) for argument in formula.arguments))
        case _:
            return formula
