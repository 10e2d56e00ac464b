"""A rule set as JSON: its plan, so that another program can run it without parsing or converting units."""

import json
from collections.abc import Sequence
from typing import Any, assert_never

from plainrule.engine import RuleSet
from plainrule.engine.intake import gap_codes
from plainrule.engine.plan import Plan
from plainrule.engine.program import Program
from plainrule.rules import syntax as s
from plainrule.rules.checker import Step

Data = dict[str, Any]


def rules_as_json(rules: RuleSet) -> bytes:
    header = rules.file.header
    data = {
        "format": f"plainrule-plan-{rules.file.format}",
        "ruleset": {"name": rules.name, "version": rules.version, "sha256": rules.sha256},
        "title": header.title,
        "use": header.use,
        "cautions": header.cautions,
        "limits": header.limits,
        "sources": {source.name: source.citation for source in rules.file.all(s.Source)},
        **_level(rules),
        **(_lists_and_imports(rules) if rules.plan.bounded else {}),
        "text": rules.text,
    }
    return json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def _lists_and_imports(rules: RuleSet) -> Data:
    lists = [
        {
            "name": name,
            "item": one.item,
            "label": one.label,
            "within": level.parent,
            "order": _term(one.order) if one.order else None,
        }
        | _level(level)
        for name, level in rules.lists.items()
        for one in [level.declared]
    ]
    imports = [
        {"name": header.name, "version": header.version, "sha256": one.sha256}
        | {"cautions": header.cautions, "limits": header.limits}
        for one in rules.checked.imports
        for header in [one.file.header]
    ]
    return {"lists": lists, "imports": imports}


def _level(level: Program) -> Data:
    """A value that an item reads from the patient, or from the item that holds it, is listed only there."""
    plan = level.plan
    steps = (step for name, step in plan.steps.items() if plan.each.get(name) == level.item)
    return {
        "inputs": [_input(declared, plan) for declared in plan.inputs.values()],
        "steps": [_step(step, level) for step in steps],
        "requirements": [
            {"name": item.name, "when": _term(item.when), "say": item.say, "withholds": sorted(gate.withholds)}
            for gate in plan.gates
            if not gate.inherited
            for item in [gate.requirement]
        ],
    }


def _stated(**fields: object) -> Data:
    return {key: value for key, value in fields.items() if value is not None}


def _concepts(concepts: Sequence[s.Concept]) -> list[Data] | None:
    return [concept._asdict() for concept in concepts] or None


def _input(declared: s.Input, plan: Plan) -> Data:
    tool = plan.tools.get(declared.name)
    return {
        "name": declared.name,
        "label": declared.label,
        "unit": declared.unit,
        "categories": declared.categories or None,
        "plausible": declared.plausible and [end.value for end in declared.plausible],
        "implausible": sorted(gap_codes(declared.name, plan)),
        "codes": dict(declared.codes),
        "measured_with": tool and str(tool),
    } | _stated(
        several=declared.several or None,
        same_amount=declared.equivalence and [[amount.value, amount.unit] for amount in declared.equivalence],
        concepts=_concepts(declared.concepts),
    )


def _step(step: Step, rules: Program) -> Data:
    data = {
        "name": step.name,
        "label": rules.labels.name(step.name),
        "unit": step.unit,
        "is_result": step.name not in rules.plan.unnamed,
        "needs_tool": bool(rules.whole.tools) and step.name in rules.plan.conclusions,
    } | _stated(concepts=_concepts(step.concepts))
    if taken := rules.plan.aggregates.get(step.name):
        value, where = taken.value and _term(taken.value), rules.plan.members.get(step.name)
        parts = {"fold": taken.fold, "items": taken.items, "value": value, "keys": list(map(_term, taken.keys))}
        return data | {"kind": "aggregate", **parts, "where": where, "earlier": taken.earlier}
    if isinstance(step, s.Define):
        branches = [{"when": _term(branch.when), "gives": _term(branch.value)} for branch in step.branches]
        return data | {"kind": "define", "branches": branches}
    coded = {outcome.name: _concepts(outcome.concepts) for outcome in step.outcomes if outcome.concepts}
    return data | {"kind": step.kind, "rules": list(map(_rule, step.rules))} | _stated(outcome_concepts=coded or None)


def _rule(rule: s.Rule) -> Data:
    return {"name": rule.name, "when": _term(rule.when)} | _stated(
        then=rule.outcome,
        adds=rule.adds and _term(rule.adds),
        title=rule.title,
        say=rule.say,
        probabilities=dict(rule.probabilities) or None,
        support=rule.support,
        cites=[source.name for source in rule.cites] or None,
        recommends=list(map(_recommendation, rule.recommendations)) or None,
    )


def _recommendation(advice: s.Recommendation) -> Data:
    within = advice.within and [[time.value, time.unit] for time in advice.within]
    return {"text": advice.text, "within": within, "after": advice.after and advice.after.name}


def _term(term: s.Term | None) -> object:
    """A number, a name, or a list that starts with its operator. No condition at all is `true`."""
    match term:
        case None:
            return True
        case s.Number():
            return term.value
        case s.Name():
            return term.name
        case s.Chain():
            return ["chain", _term(term.first), *([symbol, _term(operand)] for symbol, operand in term.steps)]
        case s.Conversion():
            return ["chain", _term(term.operand), ["*", term.factor]]
        case s.Membership():
            return ["includes" if isinstance(term, s.Includes) else "is one of", term.subject.name, term.categories]
        case s.Call(function=operator) | s.Comparison(relation=operator):
            return [operator, *map(_term, s.children(term))]
        case s.Missing() | s.Not() | s.And() | s.Or():
            word = "and" if isinstance(term, s.And) else {s.Missing: "is missing", s.Not: "not", s.Or: "or"}[type(term)]
            return [word, *map(_term, s.children(term))]
        case s.Probability() | s.Aggregate():
            raise AssertionError("a plan has a step for each of these")
        case _:
            assert_never(term)
