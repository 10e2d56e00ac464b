"""Keeps the examples of an adapted rule set at their z scores, so that they fire the same rules."""

import math
from dataclasses import replace

from plainrule.engine import RuleSet, Trace
from plainrule.engine.examples import example_case
from plainrule.models.rounding import significant
from plainrule.rules import syntax as s
from plainrule.rules.norms import value_at


def with_z_scores_kept(adapted: RuleSet, parent: RuleSet) -> RuleSet:
    """A site's norms differ by age and in spread, so one factor for each measurement would not do."""
    written = {example.title: example for example in parent.file.all(s.Example)}
    parts = {norm: _parts(adapted, norm.subject.name) for norm in adapted.checked.logic.norms}

    def moved(example: s.Example) -> s.Example:
        before = parent.evaluate(example_case(written[example.title], parent))
        after = adapted.evaluate(example_case(example, adapted))
        # A volume that is part of several sums goes by the smallest of them.
        factors = {
            name: factor
            for norm in sorted(parts, key=lambda norm: -len(parts[norm]))
            if (factor := _factor(norm, before, after))
            for name in parts[norm]
        }
        given = (
            replace(one, value=replace(one.value, value=significant(one.value.value * factors[one.name], 4)))
            if one.name in factors and isinstance(one.value, s.Number)
            else one
            for one in example.given
        )
        return replace(example, given=tuple(given))

    statements = (
        moved(item) if isinstance(item, s.Example) and item.title in written else item
        for item in adapted.file.statements
    )
    return RuleSet.written(replace(adapted.file, statements=tuple(statements))) if parts else adapted


def _factor(norm: s.Norm, before: Trace, after: Trace) -> float | None:
    """What the measurement must be multiplied by to have the z score that it had before."""
    z, value = before.number(norm.names.z), after.number(norm.subject.name)
    expected, spread = after.number(norm.names.expected), after.number(norm.names.spread)
    if z is None or expected is None or spread is None or not value:
        return None
    factor = value_at(z, expected, spread, norm.skew) / value
    return None if math.isnan(factor) else factor


def _parts(rules: RuleSet, name: str) -> set[str]:
    """The inputs that add up to a measurement. A ratio has none, as its unit is not that of what it reads."""
    plan = rules.plan
    if name in plan.inputs:
        return {name}
    unit = plan.steps[name].unit
    alike = (read for read in plan.reads[name] if unit and (plan.inputs.get(read) or plan.steps[read]).unit == unit)
    return {part for read in alike for part in _parts(rules, read)}
