"""Narrows a rule set that has norms for several tools to the one tool that measured a site's controls."""

from collections.abc import Collection
from dataclasses import replace

from plainrule.engine import RuleSet
from plainrule.engine.batch import Batch
from plainrule.engine.plan import reached
from plainrule.engine.tools import choice_in
from plainrule.errors import PlainruleError
from plainrule.models.adapting.pruning import without_inputs
from plainrule.rules import syntax as s
from plainrule.words import listed


def narrowed(rules: RuleSet, controls: Batch, *, borrow: bool) -> tuple[RuleSet, set[str]]:
    """The rules with one section in each norm, and the measurements for which the tool has no section of its own.

    With `borrow`, those start from the first section, and the tool takes that section's category: once it has every
    norm, the rules need no longer treat it apart.
    """
    choice = choice_in(rules.plan.tools)
    if not choice:
        return rules, set()
    tool = _one_tool(rules, controls)
    category, first = choice.category(tool), rules.plan.categories[choice.input][0]
    sections = {norm: _section(norm, category) for norm in rules.file.all(s.Norm)}
    lacking = {norm.subject.name for norm, section in sections.items() if not section}
    target = category if category and not (lacking and borrow) else first

    def statement(item: s.Statement) -> s.Statement:
        if isinstance(item, s.Norm) and item.when and (sections[item] or borrow):
            section = sections[item] or item.variants[0]
            return replace(section, when=replace(item.when, categories=(target,)), comments=item.comments)
        if isinstance(item, s.Input) and item.name == choice.input:
            return replace(item, codes=((str(tool), target),))
        if isinstance(item, s.Block) and borrow:
            kept = (rule for rule in item.rules if not _needs_another(rule, choice.input, target))
            return replace(item, rules=tuple(kept) or item.rules)
        if isinstance(item, s.Example):
            given = (replace(one, value=target) if one.name == choice.input else one for one in item.given)
            return replace(item, given=tuple(given))
        return item

    return RuleSet.written(replace(rules.file, statements=tuple(map(statement, rules.file.statements)))), lacking


def without_norms(rules: RuleSet, subjects: Collection[str]) -> RuleSet:
    """A borrowed norm that no control could correct is left to the other categories, so that it gives no centile.

    The rules then treat an optional volume that has no other norm as not given, and promise nothing of its centile.
    """
    norms, plan = rules.checked.logic.norms, rules.plan
    locked = {name for norm in norms if norm.subject.name in subjects for name in norm.names}
    placed = reached((norm.subject.name for norm in norms if norm.subject.name not in subjects), plan.reads)
    unplaced = [name for name in reached(subjects, plan.reads) - placed if name in plan.inputs]

    def statement(item: s.Statement) -> s.Statement:
        if not (isinstance(item, s.Norm) and item.when and item.subject.name in subjects):
            return item
        others = (name for name in rules.plan.categories[item.when.subject.name] if name not in item.when.categories)
        return replace(item, when=replace(item.when, categories=tuple(others)))

    kept = (
        statement(item)
        for item in rules.file.statements
        if not isinstance(item, s.Promise) or locked.isdisjoint(s.names_in(item.when))
    )
    if not subjects:
        return rules
    optional = {name for name in unplaced if plan.inputs[name].optional}
    return without_inputs(RuleSet.written(replace(rules.file, statements=tuple(kept))), optional)


def _needs_another(rule: s.Rule, name: str, category: str) -> bool:
    """Whether a rule is only for other tools. `check` would refuse a file in which it can never fire."""
    for test in rule.when.terms if isinstance(rule.when, s.And) else [rule.when]:
        match test:
            case s.Membership(s.Name(subject), categories) if subject == name and category not in categories:
                return True
            case s.Comparison(s.Name(subject), s.Relation.EQUAL, s.Name(other)) if (
                subject == name and other != category
            ):
                return True
    return False


def _section(norm: s.Norm, category: str | None) -> s.Norm | None:
    return next((one for one in norm.variants if not one.when or category in one.when.categories), None)


def _one_tool(rules: RuleSet, controls: Batch) -> s.Tool:
    tools = {
        sheet.tool
        for sheet in controls.sheets
        for header in sheet.columns
        if any(target.name in rules.plan.tools for target in rules.intake.targets(header))
    }
    if len(tools) != 1 or not (tool := next(iter(tools))):
        found = listed(sorted(str(tool or "an unstated tool") for tool in tools)) or "no tool"
        raise PlainruleError(f"the controls were measured with {found}", "give controls from one stated tool")
    return tool
