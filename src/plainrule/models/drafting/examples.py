"""Constructed cases that pin a learned file's answers, so that a later edit which changes one is noticed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from plainrule.arrays import Flags, Floats
from plainrule.cohorts.columns import Column
from plainrule.engine import RuleSet, Trace
from plainrule.engine.examples import example_case
from plainrule.engine.explanation import RuleState
from plainrule.models.drafting.draft import Inputs
from plainrule.models.rounding import significant, to_precision
from plainrule.models.validation.results import ESTIMATE
from plainrule.models.validation.survival_results import RISK
from plainrule.rules import syntax as s


def with_examples(rules: RuleSet, inputs: Inputs, groups: Mapping[str, Flags]) -> RuleSet:
    """`groups` holds, under a phrase for each, the rows whose typical values make an example."""
    examples = [_answered(example, rules) for example in _cases(inputs, groups) if example.given]
    return RuleSet.written(replace(rules.file, statements=(*rules.file.statements, *examples)))


def _cases(inputs: Inputs, groups: Mapping[str, Flags]) -> Iterator[s.Example]:
    given: tuple[s.Given, ...] = ()
    for phrase, rows in groups.items():
        given = tuple(s.Given(inputs[column].name, _typical(column, column.values[rows])) for column in inputs.columns)
        yield s.Example(f"Synthetic: values typical of {phrase}", given, ())
    if given:
        yield s.Example(f"Synthetic: the same without {given[0].name}", given[1:], ())


def _typical(column: Column, values: Floats) -> s.Number | str:
    """The commonest category, or the mean of the middle half, rounded."""
    known = np.sort(
        values[~np.isnan(values)] if not np.isnan(values).all() else column.values[~np.isnan(column.values)]
    )
    if column.declared.categories:
        return column.declared.categories[np.bincount(known.astype(np.intp)).argmax()]
    quarter = len(known) // 4
    precision = max(float(np.nanstd(column.values)) / 2, 0 if (known % 1).any() else 1)
    return s.Number(to_precision(known[quarter : len(known) - quarter].mean(), precision), column.declared.unit)


def _answered(example: s.Example, rules: RuleSet) -> s.Example:
    trace = rules.evaluate(example_case(example, rules))
    expected = [
        s.Expectation(name, decision.outcome, rule=decision.rule, needs=decision.needs)
        for name, decision in trace.decisions.items()
    ]
    expected += [_estimate(name, trace.number(name)) for name in (ESTIMATE, RISK) if name in rules.computed]
    return replace(example, expectations=tuple(expected))


def _estimate(name: str, value: float | None) -> s.Expectation:
    if value is None:
        return s.Expectation(name, s.UNDETERMINED)
    # A short value is given whole, since it could lie exactly halfway between two rounded ones.
    if significant(value, 7) == value:
        return s.Expectation(name, s.Number(value))
    return s.Expectation(name, s.Number(to_precision(value, min(1, abs(value) / 1e4))), about=True)


def with_examples_answered(rules: RuleSet) -> RuleSet:
    """Each example expects what the corrected rules give, so that a later edit is still noticed."""
    statements = (
        replace(item, expectations=tuple(_answers(item, rules.evaluate(example_case(item, rules)))))
        if isinstance(item, s.Example)
        else item
        for item in rules.file.statements
    )
    return RuleSet.written(replace(rules.file, statements=tuple(statements)))


def _answers(example: s.Example, trace: Trace) -> Iterator[s.Expectation]:
    for name, was in ((expectation.name, expectation.value) for expectation in example.expectations):
        value, fired = trace.number(name), [rule for rule in trace.explanation.rules if rule.state is RuleState.FIRED]
        rules = tuple(entry.rule.name for entry in fired if entry.block.name == name)
        if value is None:
            yield s.Expectation(name, s.UNDETERMINED, needs=trace.needs(name))
        elif name in trace.rules.plan.categories:
            yield s.Expectation(name, trace.category(name) or "", rule=next(iter(rules), None))
        elif isinstance(was, tuple):
            yield s.Expectation(name, rules)
        else:
            yield s.Expectation(name, s.Number(significant(value, 12 if abs(value) >= 1000 else 4)), about=True)
