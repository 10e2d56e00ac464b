"""Lists the edits between two rule files, and tells wording from what can change a result.

No proof rests on an edit being called logic or wording, since all results are compared whatever the edits are. It does
rest on every change of interface being listed: the solver assumes that both versions read a case alike.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest

from plainrule.audit.diff.outputs import paired_rules, role
from plainrule.audit.diff.sentences import changed, condition_changes, formula_changes, moved, recommended, reworded
from plainrule.audit.results import Edit, EditKind
from plainrule.engine import RuleSet
from plainrule.engine.intake import gap_codes
from plainrule.rules import syntax as s
from plainrule.rules.phrases import condition_text, leaf_text, number_text
from plainrule.rules.units import unit_named
from plainrule.rules.writer import statement_text

INTERFACE, LOGIC, WORDING = EditKind.INTERFACE, EditKind.LOGIC, EditKind.WORDING
_IF_ADDED_OR_REMOVED = dict.fromkeys(("value", "norm", "input", "list", "reference"), INTERFACE) | {"require": LOGIC}
_FORMATS = {
    2: "a missing or censored value has bounds, which can settle a result, and more units are read",
    1: "a missing or censored value has no bounds, and fewer units are read",
}


def edits_between(old: RuleSet, new: RuleSet) -> Iterator[Edit]:
    if old == new:
        return
    edits = [*_header(old.file, new.file), *_tools(old, new), *_gap_codes(old, new)]
    before, after = _by_name(old.file), _by_name(new.file)
    for key in {**after, **before}:
        one, other = before.get(key), after.get(key)
        if one and other:
            subject = _subject(other)
            found = list(_statement(subject, one, other, old, new))
            edits += found or _edits(WORDING, subject, ["written differently"] if one != other else [])
        elif statement := one or other:
            effect = _IF_ADDED_OR_REMOVED.get(key[0], WORDING)
            test = f": when `{condition_text(statement.when)}`" if isinstance(statement, s.Require) else ""
            edits.append(Edit(effect, _subject(statement), ("added" if other else "removed") + test))
    yield from edits or [Edit(WORDING, "file", "statements or examples rearranged")]


def _edits(effect: EditKind, subject: str, *groups: Iterable[str]) -> list[Edit]:
    return [Edit(effect, subject, text) for group in groups for text in group]


def _by_name(file: s.RuleFile) -> Mapping[tuple[str, str], s.Statement]:
    """What is imported is compared as if the file itself had it."""
    return {("value" if isinstance(item, s.Computed) else _keyword(item), _name(item)): item for item in file.in_scope}


def _keyword(item: s.Statement) -> str:
    return "list" if isinstance(item, s.ItemList) else type(item).__name__.lower()


def _name(item: s.Statement) -> str:
    match item:
        case s.Example(title=text) | s.Validation(method=text):
            return f'"{text}"'
        case s.Norm() | s.Chart():
            return f"of {item.subject.name}"
        case s.Reference():
            return "cohort"
        case _:
            return item.name


def _subject(item: s.Statement) -> str:
    return f"{item.kind if isinstance(item, s.Block) else _keyword(item)} {_name(item)}"


def _header(old_file: s.RuleFile, new_file: s.RuleFile) -> Iterator[Edit]:
    old, new = old_file.header, new_file.header
    prevalences = (leaf_text(header.prevalence) if header.prevalence else None for header in (old, new))
    yield from _edits(INTERFACE, "ruleset", changed("prevalence", *prevalences))
    if old_file.format != new_file.format:
        formats = f"format changed from {old_file.format} to {new_file.format}"
        yield Edit(INTERFACE, "ruleset", f"{formats}: {_FORMATS[new_file.format]}")
    if old_file.based_on_images != new_file.based_on_images:
        yield Edit(WORDING, "ruleset", f"{'now' if new_file.based_on_images else 'no longer'} based on images")
    comments = [(file.opening_comments, file.header.comments, file.closing_comments) for file in (old_file, new_file)]
    yield from _edits(
        WORDING,
        "ruleset",
        changed("name", old.name, new.name),
        changed("version", old.version, new.version),
        *(reworded(field, getattr(old, field), getattr(new, field)) for field in ("title", "use", "note")),
        _listed_texts("caution", old.cautions, new.cautions),
        _listed_texts("limit", old.limits, new.limits),
        ["origin changed"] if (old.origin, old.parents) != (new.origin, new.parents) else [],
        ["comments changed"] if comments[0] != comments[1] else [],
    )


def _listed_texts(what: str, old: tuple[str, ...], new: tuple[str, ...]) -> Iterator[str]:
    for before, after in zip_longest([one for one in old if one not in new], [one for one in new if one not in old]):
        yield from reworded(what, before, after)


def _tools(old: RuleSet, new: RuleSet) -> Iterator[Edit]:
    """One edit for all the inputs whose tool changed in the same way."""
    inputs: dict[tuple[s.Tool | None, ...], list[str]] = {}
    for name in new.whole.inputs:
        tools = old.whole.tools.get(name), new.whole.tools.get(name)
        if name in old.whole.inputs and tools[0] != tools[1]:
            inputs.setdefault(tools, []).append(name)
    for (before, after), names in inputs.items():
        subject = f"input {names[0]}" + (f" and {len(names) - 1} more" if len(names) > 1 else "")
        yield Edit(INTERFACE, subject, f"measuring tool changed from {before or s.ANY_TOOL} to {after or s.ANY_TOOL}")


def _gap_codes(old: RuleSet, new: RuleSet) -> Iterator[Edit]:
    """A rule that tests for -999 makes a measurement of it, for every other rule too."""
    for name, declared in new.whole.inputs.items():
        if name in old.whole.inputs and not (declared.plausible or old.whole.inputs[name].plausible):
            before, after = (_or_none(map(number_text, sorted(gap_codes(name, one.whole)))) for one in (old, new))
            yield from _edits(INTERFACE, f"input {name}", changed("numbers taken for a gap", before, after))


def _statement(subject: str, one: s.Statement, other: s.Statement, old: RuleSet, new: RuleSet) -> Iterator[Edit]:
    if isinstance(other, s.Input):
        yield from _edits(INTERFACE, subject, _input(old.whole.inputs[other.name], new.whole.inputs[other.name]))
    elif isinstance(one, s.ItemList) and isinstance(other, s.ItemList):
        yield from _edits(INTERFACE, subject, _list(one, other))
    elif isinstance(one, s.Import) and isinstance(other, s.Import):
        content = ["its content changed, but not its version"] if one.file != other.file else []
        yield from _edits(WORDING, subject, list(changed("version", one.version, other.version)) or content)
    elif isinstance(one, s.Require) and isinstance(other, s.Require):
        before, after = (
            next(r for r in rules.checked.logic.requirements if r.name == one.name) for rules in (old, new)
        )
        targets = (", ".join(target.name for target in item.targets) or "everything" for item in (one, other))
        yield from _edits(LOGIC, subject, condition_changes(before.when, after.when), changed("scope", *targets))
        yield from _edits(LOGIC, subject, changed("`for each`", one.each, other.each))
    elif isinstance(one, s.Computed) and isinstance(other, s.Computed):
        yield from _value(subject, one, other, old, new)
    elif isinstance(one, s.Norm) and isinstance(other, s.Norm):
        yield from _edits(LOGIC, subject, _norm(old.whole.norms[one.name], new.whole.norms[one.name]))
        yield from _edits(WORDING, subject, ["uncertainty changed"] if one.uncertainty != other.uncertainty else [])
    elif isinstance(one, s.Source) and isinstance(other, s.Source):
        yield from _edits(WORDING, subject, reworded("citation", one.citation, other.citation))
    elif isinstance(one, s.Reference) and isinstance(other, s.Reference):
        yield from _edits(INTERFACE, subject, _reference(one, other))
        yield from _edits(WORDING, subject, reworded("description", one.description, other.description))
    elif one != other:
        yield Edit(WORDING, subject, "changed")
    if isinstance(one, s.Valued) and isinstance(other, s.Valued):
        yield from _edits(INTERFACE, subject, _concepts("terminology code", one.concepts, other.concepts))
    yield from _edits(WORDING, subject, _wording(one, other))


def _concepts(what: str, *sides: Iterable[s.Concept]) -> Iterator[str]:
    return changed(what, *(", ".join(sorted(map(" ".join, concepts))) for concepts in sides))


def _list(old: s.ItemList, new: s.ItemList) -> Iterator[str]:
    yield from changed("item", old.item, new.item)
    yield from changed("`for each`", old.each, new.each)
    yield from changed("order", *(one.order.name if one.order else None for one in (old, new)))


def _wording(old: s.Statement | s.Rule, new: s.Statement | s.Rule) -> Iterator[str]:
    for field, what in (("label", "label"), ("say", "text"), ("title", "heading")):
        yield from reworded(what, getattr(old, field, None), getattr(new, field, None))
    yield from changed("citation", *(", ".join(one.name for one in getattr(item, "cites", ())) for item in (old, new)))
    if old.comments != new.comments:
        yield "comments changed"


def _input(old: s.Input, new: s.Input) -> Iterator[str]:
    if (bool(old.unit), unit_named(old.unit)) != (bool(new.unit), unit_named(new.unit)):
        yield from changed("unit", old.unit, new.unit)
    if set(old.categories) != set(new.categories):
        yield f"categories changed from {_or_none(old.categories)} to {_or_none(new.categories)}"
    if dict(old.codes) != dict(new.codes):
        codes = (_or_none(f"{code} as {to or 'missing'}" for code, to in one.codes) for one in (old, new))
        yield "codes changed from {} to {}".format(*codes)
    if _ends(old) != _ends(new):
        ranges = (one.plausible and f"({_ends(one)[0]} to {leaf_text(one.plausible[1])})" for one in (old, new))
        yield from changed("plausible range", *ranges)
    if _error(old) != _error(new):
        yield from changed("measurement error", *(leaf_text(one.error) if one.error else None for one in (old, new)))
    yield from changed("`widened by`", *(one.margin.name if one.margin else None for one in (old, new)))
    yield from reworded("column", old.column, new.column)
    yield from changed("`for each`", old.each, new.each)
    yield from changed("`if available`", *("stated" if one.optional else None for one in (old, new)))
    yield from changed("choice", *("several" if one.several else "one" for one in (old, new)))
    yield from changed("conversion", *(" is ".join(map(leaf_text, one.equivalence or ())) for one in (old, new)))


def _or_none(words: Iterable[str]) -> str:
    return f"({', '.join(words) or 'none'})"


def _ends(declared: s.Input) -> list[str]:
    return [number_text(end.value) for end in declared.plausible or ()]


def _error(declared: s.Input) -> object:
    return declared.error and (declared.error.value, unit_named(declared.error.unit))


def _value(subject: str, one: s.Computed, other: s.Computed, old: RuleSet, new: RuleSet) -> Iterator[Edit]:
    if role(one, old) != role(other, new):
        yield Edit(INTERFACE, subject, f"changed from {role(one, old)} to {role(other, new)}")
        return
    before, after = (next(step for step in rules.checked.logic.steps if step.name == one.name) for rules in (old, new))
    was, now = (rules.checked.logic.types[one.name] for rules in (old, new))
    # Format 2 knows units that are mere labels in format 1.
    if not isinstance(now, tuple) and was != now and (before.unit != after.unit or old.file.format == new.file.format):
        yield Edit(INTERFACE, subject, f"unit changed from {before.unit or 'none'} to {after.unit or 'none'}")
    if isinstance(one, s.Likelihood) and isinstance(other, s.Likelihood):
        yield from _edits(LOGIC, subject, _likelihood(one, other))
    elif isinstance(before, s.Block) and isinstance(after, s.Block):
        yield from _outcomes(subject, before, after)
        yield from _rules(subject, before, after)
        orders = ("stated" if block.first_rule_wins else None for block in (before, after))
        yield from _edits(WORDING, subject, changed("`first rule wins`", *orders))
    elif isinstance(before, s.Define) and isinstance(after, s.Define) and len(before.branches) == len(after.branches):
        for a, b in zip(before.branches, after.branches, strict=True):
            what = f"value when `{condition_text(b.when)}`" if b.when else "formula"
            yield from _edits(
                LOGIC, subject, condition_changes(a.when, b.when), formula_changes(what, a.value, b.value)
            )
    else:
        yield Edit(LOGIC, subject, "computed in another way")


def _likelihood(old: s.Likelihood, new: s.Likelihood) -> Iterator[str]:
    yield from changed("measurement", old.subject.name, new.subject.name)
    for before, after in zip(old.densities, new.densities, strict=True):
        yield from moved(f"mean of {after.group}", before.mean, after.mean)
        yield from moved(f"SD of {after.group}", before.sd, after.sd)


def _norm(old: s.Norm, new: s.Norm) -> Iterator[str]:
    before, after = (
        [line.strip() for line in statement_text(replace(norm, uncertainty=None, cites=(), comments=())).splitlines()]
        for norm in (old, new)
    )
    for one, other in zip_longest(
        [item for item in before if item not in after], [item for item in after if item not in before]
    ):
        yield f"`{one}` became `{other}`" if one and other else f"`{one}` removed" if one else f"`{other}` added"


def _reference(old: s.Reference, new: s.Reference) -> Iterator[str]:
    for field, what in (("groups", "size or tone"), ("summaries", "summary"), ("trends", "trend")):
        for name in sorted({part.name for part in set(getattr(old, field)) ^ set(getattr(new, field))}):
            yield f"{what} of `{name}` changed, which can change the batches that are stopped as drift"


def _outcomes(subject: str, old: s.Block, new: s.Block) -> Iterator[Edit]:
    if old.outcomes and new.outcomes and set(old.categories) != set(new.categories):
        yield Edit(
            INTERFACE, subject, f"outcomes changed from {_or_none(old.categories)} to {_or_none(new.categories)}"
        )
    for name in (name for name in new.categories if name in old.categories):
        before, after = (next((o for o in block.outcomes if o.name == name), s.Outcome(name)) for block in (old, new))
        yield from _edits(INTERFACE, subject, changed(f"tone of {name}", before.tone, after.tone))
        yield from _edits(INTERFACE, subject, _concepts(f"terminology code of {name}", before.concepts, after.concepts))
        yield from _edits(WORDING, subject, reworded(f"label of {name}", before.label, after.label))


def _rules(subject: str, old: s.Block, new: s.Block) -> Iterator[Edit]:
    pairs = paired_rules(old, new)
    for before, after in pairs:
        if before and after:
            yield from _rule(f"rule {new.name}.{after.name}", before, after) if before != after else ()
        elif rule := before or after:
            test = f": when `{condition_text(rule.when)}`" if rule.when else ""
            then = f" then {rule.outcome}" if rule.outcome else ""
            yield Edit(LOGIC, f"rule {new.name}.{rule.name}", f"{'added' if after else 'removed'}{test}{then}")
    kept = [before.name for before, after in pairs if before and after]
    remaining = set(kept)
    was = [rule.name for rule in old.rules if rule.name in remaining]
    if swap := next(((a, b) for a, b in zip(kept, was, strict=True) if a != b), None):
        effect = WORDING if new.kind is s.Kind.FINDINGS else LOGIC
        yield Edit(effect, subject, "order changed: `{}` now comes before `{}`".format(*swap))


def _rule(subject: str, old: s.Rule, new: s.Rule) -> Iterator[Edit]:
    shares = (", ".join(f"{name} {number_text(share)}" for name, share in one.probabilities) for one in (old, new))
    yield from _edits(
        LOGIC,
        subject,
        condition_changes(old.when, new.when),
        changed("outcome", old.outcome, new.outcome),
        formula_changes("points", old.adds, new.adds),
        changed("probabilities", *shares),
    )
    yield from _edits(INTERFACE, subject, changed("recommendation", recommended(old), recommended(new)))
    support = (one.support and "{} of {}".format(*one.support) for one in (old, new))
    yield from _edits(WORDING, subject, changed("name", old.name, new.name), changed("support", *support))
    yield from _edits(WORDING, subject, _wording(old, new))
