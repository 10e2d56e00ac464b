"""Every rule, with the patient's values beside its cutoffs."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import groupby

from plainrule.engine import Trace
from plainrule.engine.explained import Explained
from plainrule.engine.explanation import Check, RuleEntry, RuleState
from plainrule.engine.sensitivity import Change
from plainrule.engine.wording import filled, short_number, spoken, with_unit
from plainrule.reports.patient.prose import (
    WHATEVER_THE_GAPS,
    amount,
    citations,
    outcome_label,
    outcome_tone,
    sentence,
    statement,
    why_unknown,
)
from plainrule.reports.patient.subject import deciding_rules
from plainrule.reports.patient.volumes import is_volumetry
from plainrule.reports.render.document import Block, Bullets, Card, Cell, Column, Paragraph, Row, Section, Table, Tone
from plainrule.rules import syntax as s
from plainrule.rules.calendar import date_of
from plainrule.rules.phrases import capitalised, expression_text
from plainrule.words import listed

NOT_FIRED = "Rules that did not fire or could not be judged"
_CHECK_COLUMNS = [Column("Condition", width=3.4), *(Column(title, "right") for title in ("Value", "Margin", "Error"))]
_FINDING_COLUMNS = [
    Column("Wording, rule and condition", width=5.9),
    *(Column(title, "right") for title in ("Value", "Margin", "Error")),
]
_REQUIREMENT_COLUMNS = [
    Column("Requirement", width=1.55),
    Column("Status", width=0.95),
    Column("Condition", width=4.2),
    Column("Value", "right", 1.45),
]
_ITEM_COLUMNS = [Column("Step and rule", width=2), Column("Why", width=4.2), Column("Result", "right", 1.7)]
_MET: dict[bool | None, tuple[str, Tone]] = {
    True: ("Met", "normal"),
    False: ("Not met", "undetermined"),
    None: ("Unknown", "undetermined"),
}
_IN_TIME = {
    s.Relation.ABOVE: "after",
    s.Relation.AT_LEAST: "on or after",
    s.Relation.BELOW: "before",
    s.Relation.AT_MOST: "on or before",
    s.Relation.EQUAL: "on",
}
_ORDER = [s.Kind.DECIDE, s.Kind.FINDINGS, s.Kind.SCORE]


def _fired(trace: Explained) -> list[RuleEntry]:
    entries = (entry for entry in trace.explanation.rules if entry.state is RuleState.FIRED)
    return sorted(entries, key=lambda entry: _ORDER.index(entry.block.kind))


def fired(trace: Trace) -> Section:
    blocks = cards(trace, {block.name for block in trace.rules.blocks})
    return Section("Rules that fired", blocks or [Paragraph("No rule fired.")])


def cards(trace: Trace, names: Container[str]) -> list[Block]:
    """The rules that fired in these blocks, and then every decision that is settled by no one rule."""
    found: list[Block] = []
    for _, group in groupby((one for one in _fired(trace) if one.block.name in names), lambda one: one.block.name):
        entries = list(group)
        block = entries[0].block
        match block.kind:
            case s.Kind.DECIDE:
                found.append(_card(trace, entries[0]))
            case s.Kind.FINDINGS:
                found.append(_findings(trace, block, entries))
            case s.Kind.SCORE:
                found.append(_score(trace, block, entries))
    unsure = (
        Paragraph(_either(trace, block), lead=f"{trace.rules.labels.name(block.name)}.") for block in _unsure(trace)
    )
    return [*found, *unsure]


def _unsure(trace: Explained) -> list[s.Block]:
    """The decisions that are settled, though gaps leave open by which rule."""
    settled = (block for block in trace.rules.decisions if trace.category(block.name))
    return [block for block in settled if block.name not in trace.evidence.fired]


def _either(trace: Explained, block: s.Block) -> str:
    rules = (entry.rule.name + citations(trace, entry.rule.cites) for entry in deciding_rules(trace, block))
    return f"By {listed(rules, 'or')}. {WHATEVER_THE_GAPS}"


def for_each_item(trace: Trace) -> Section:
    """Each item's arithmetic, and the rules that fired for it."""
    rows = []
    for item in trace.all_items():
        if steps := [*_unmet(item), *_worked(item), *_applied(item)]:
            rows += [Row([capitalised(item.title), "", ""], "strong"), *steps]
    return Section("Item by item", [Table(_ITEM_COLUMNS, rows)] if rows else [])


def _unmet(item: Explained) -> Iterator[Row]:
    for requirement, met, _ in item.explanation.requirements:
        if not met:
            condition = sentence(item.rules.labels.condition(requirement.when))
            word, tone = _MET[met]
            yield Row([requirement.name + citations(item, requirement.cites), condition, Cell(word, tone=tone)])


def _worked(item: Explained) -> Iterator[Row]:
    for name, entry in item.explanation.formulas.items():
        if entry.worked and isinstance(entry.formula, s.Chain | s.Call):
            step = item.rules.plan.steps[name]
            cited = citations(item, step.cites) if isinstance(step, s.Define) else ""
            yield Row([item.rules.labels.name(name) + cited, entry.worked, item.explanation.text(name)])


def _applied(item: Explained) -> Iterator[Row]:
    for block in item.rules.blocks:
        entries = [entry for entry in _fired(item) if entry.block.name == block.name]
        for entry in entries:
            rule = entry.rule
            reasons = dict.fromkeys(sentence(_against(item, check)) for check in entry.checks if check.holds)
            why = " ".join(reasons) or sentence(_unconditional(entry))
            points = "Found" if entry.points is None else amount(entry.points, block.unit, signed=True)
            result = outcome_label(block, rule.outcome) if rule.outcome else points
            step = Cell(item.rules.labels.name(block.name), rule.name + citations(item, rule.cites))
            yield Row([step, Cell(entry.says, why) if entry.says else why, result])
        if block in _unsure(item):
            outcome = outcome_label(block, item.category(block.name) or "")
            yield Row([item.rules.labels.name(block.name), _either(item, block), outcome])
        elif item.number(block.name) is None and not item.is_withheld(block.name):
            result = capitalised(item.explanation.text(block.name))
            yield Row(
                [item.rules.labels.name(block.name), why_unknown(item, block.name), Cell(result, tone="undetermined")]
            )


def requirements(trace: Trace) -> Section:
    """A requirement's sentence explains its failure, so one that is met goes without."""
    rows = []
    for requirement, met, checks in trace.explanation.requirements:
        word, tone = _MET[met]
        said = "" if met else filled(requirement.say or "", trace.explanation.text)
        condition = Cell(capitalised(trace.rules.labels.condition(requirement.when)), said)
        values = "\n".join(map(trace.explanation.text, dict.fromkeys(check.name for check in checks)))
        rows.append(
            Row([requirement.name + citations(trace, requirement.cites), Cell(word, tone=tone), condition, values])
        )
    return Section("Requirements", [Table(_REQUIREMENT_COLUMNS, rows)] if rows else [])


def rules_in_brief(trace: Trace) -> Section:
    items = [
        f"{whose}{entry.rule.name}: {_in_brief(one, entry)}"
        f"{'' if entry.points is None else f', adding {amount(entry.points, entry.block.unit)}'}"
        f"{citations(trace, entry.rule.cites)}"
        for whose, one in _current(trace)
        for entry in _fired(one)
    ]
    return Section("Rules that fired", [Bullets(items)] if items else [])


def _in_brief(trace: Explained, entry: RuleEntry) -> str:
    rule, labels = entry.rule, trace.rules.labels
    when = [labels.condition(rule.when)] if rule.when else []
    steps = [expression_text(rule.adds, labels.leaf)] if isinstance(rule.adds, s.Steps) else []
    return "; ".join([*when, *steps]) or _unconditional(entry)


def _current(trace: Trace) -> Iterator[tuple[str, Explained]]:
    """Whose rules belong in a pasted report: the patient's and the items', but of visits only the latest's."""
    yield "", trace
    for name, items in trace.items.items():
        for item in (items or ())[-1 if trace.rules.lists[name].declared.order else 0 :]:
            yield from ((f"{capitalised(one.title)}, ", one) for one in (item, *item.all_items()))


def _unconditional(entry: RuleEntry) -> str:
    return "no earlier rule holds" if entry.rule.outcome else "always counts"


def _card(trace: Trace, entry: RuleEntry) -> Card:
    rule, block = entry.rule, entry.block
    blocks: list[Block] = []
    if entry.says or rule.outcome:
        lead = sentence(rule.title or outcome_label(block, rule.outcome)) if rule.outcome else ""
        blocks.append(Paragraph(entry.says or "", lead=lead))
    blocks += _checks(trace, rule.when, entry.checks) if rule.when else [Paragraph(sentence(_unconditional(entry)))]
    if changes := [one for one in trace.explanation.changes_to(block) if _is_telling(trace, one)]:
        text = " ".join(_change(trace, block, change) for change in changes)
        blocks.append(Paragraph(text, small=True, lead="What would change it."))
    blocks.append(Paragraph(_evidence(trace, entry), small=True, lead="Evidence."))
    return Card(trace.rules.labels.name(block.name), blocks, "Fired", outcome_tone(block, rule.outcome), rule.name)


def _is_telling(trace: Trace, change: Change) -> bool:
    """That another count of matching items, or another outcome of an item, would change the result says nothing.

    Nor does it that another pattern of volumes would be named otherwise.
    """
    if is_volumetry(trace.rules) and isinstance(change.to, str) and change.name in trace.rules.plan.steps:
        return False
    return change.name not in trace.rules.plan.linked or bool(trace.explanation.unit(change.name))


def _findings(trace: Trace, block: s.Block, entries: Sequence[RuleEntry]) -> Card:
    rows = []
    for entry in entries:
        rule = entry.rule
        when = f"when {trace.rules.labels.condition(rule.when)}" if rule.when else _unconditional(entry)
        support = f" {_evidence(trace, entry)}" if rule.support else ""
        logic = f"{rule.name}{citations(trace, rule.cites)}: {when}.{support}"
        wording = Cell(entry.says, logic) if entry.says else Cell(logic)
        tests = [_check_cells(trace, check) for check in entry.checks]
        if len(tests) == 1:
            rows.append(Row([wording, *tests[0][1:]]))
        else:
            rows += [Row([wording, "", "", ""]), *(Row(cells, "muted") for cells in tests)]
    return Card(trace.rules.labels.name(block.name), [Table(_FINDING_COLUMNS, rows)], "Fired", subtitle=block.name)


def _score(trace: Trace, block: s.Block, entries: Sequence[RuleEntry]) -> Card:
    rows = []
    for entry in entries:
        rule, cited = entry.rule, citations(trace, entry.rule.cites)
        when = list(dict.fromkeys(sentence(_against(trace, check)) for check in entry.checks))
        worked = [f"Adds {trace.explanation.worked(rule.adds)}."] if rule.adds and s.names_in(rule.adds) else []
        says = entry.says
        if isinstance(rule.adds, s.Steps):
            counted, worked = (
                _counted(trace, rule.adds),
                [f"Adds {expression_text(rule.adds, trace.rules.labels.leaf)}."],
            )
            says, when = says or counted, [*([counted] if says else []), *_beyond_being_known(trace, entry)]
        support = [_evidence(trace, entry)] if rule.support else []
        detail = " ".join([*when, *worked, *support]) or sentence(_unconditional(entry))
        reason = Cell(says, detail) if says else Cell(detail)
        rows.append(Row([rule.name + cited, reason, amount(entry.points or 0, block.unit, signed=True)]))
    rows.append(Row(["Total", "", trace.explanation.text(block.name)], "strong"))
    table = Table([Column("Rule", width=1.7), Column("Why", width=4.5), Column("Adds", "right", 0.8)], rows)
    return Card(trace.rules.labels.name(block.name), [table], "Fired", subtitle=block.name)


def _counted(trace: Explained, steps: s.Steps) -> str:
    """The value, and the end that it counts as if it lies beyond one."""
    name, value = steps.subject.name, trace.number(steps.subject.name)
    text = f"{trace.rules.labels.mention(name)} is {trace.explanation.text(name)}"
    for call in s.walk(steps):
        match call:
            case s.Call("min" | "max" as side, (_, s.Number() as end)) if value is not None:
                written = steps.high if side == "min" else steps.low
                if (value > end.value if side == "min" else value < end.value) and written != steps.origin:
                    text += f", which counts as {trace.rules.labels.leaf(end)}"
    return sentence(text)


def _beyond_being_known(trace: Trace, entry: RuleEntry) -> list[str]:
    """Beside a value, it goes without saying that it is not missing."""
    checks = (check for check in entry.checks if not isinstance(getattr(check.test, "term", None), s.Missing))
    return list(dict.fromkeys(sentence(_against(trace, check)) for check in checks))


def _check_cells(trace: Trace, check: Check) -> list[Cell]:
    note = {True: "", False: "does not hold", None: "could not be judged"}[check.holds]
    is_count = check.name in trace.rules.plan.linked and not check.unit
    margin = "" if is_count else _margin(check)
    return [
        Cell(capitalised(trace.rules.labels.condition(check.test)), note),
        Cell(trace.explanation.text(check.name), _other_side(trace, check)),
        Cell(margin, "within error", "undetermined") if check.within_error else Cell(margin),
        Cell(f"±{amount(check.error, check.unit)}" if check.error else ""),
    ]


def _margin(check: Check) -> str:
    unit = "days" if check.unit == s.DATE else check.unit
    if check.margin is None:
        return ""
    return amount(check.margin, unit, signed=True) + (" or further" if check.bounds else "")


def _checks(trace: Trace, condition: s.Condition | None, checks: Sequence[Check]) -> list[Block]:
    rows = [Row(_check_cells(trace, check)) for check in checks]
    # A list of tests reads as "all of these", so any other logic is spelled out.
    plain = not condition or not any(
        isinstance(term, s.Or) or (isinstance(term, s.Not) and isinstance(term.term, s.And | s.Not))
        for term in s.walk(condition)
    )
    whole = [] if plain or not condition else [Paragraph(trace.rules.labels.condition(condition), True, "When")]
    return [*whole, Table(_CHECK_COLUMNS, rows)]


def _other_side(trace: Explained, check: Check) -> str:
    """The value of what a test compares with, when that is no written number."""
    test = check.test.term if isinstance(check.test, s.Not) else check.test
    if isinstance(test, s.Comparison) and isinstance(test.right, s.Name):
        return f"against {trace.explanation.text(test.right.name)}"
    return ""


def _against(trace: Explained, check: Check) -> str:
    is_exact = isinstance(check.test, s.Comparison) and check.test.relation is s.Relation.EQUAL and check.holds
    if check.margin is None or is_exact or (check.name in trace.rules.plan.linked and not check.unit):
        return statement(trace, check)
    margin = f"margin {_margin(check)}{', within error' if check.within_error else ''}"
    return f"{statement(trace, check)} ({', '.join(filter(None, [_other_side(trace, check), margin]))})"


def _change(trace: Trace, block: s.Block, change: Change) -> str:
    unit = trace.explanation.unit(change.name)
    to = spoken(change.to) if isinstance(change.to, str) else with_unit(short_number(change.to), unit)
    by = f" ({amount(change.by, unit, signed=True)})" if change.by else ""
    relation = change.relation.replace("is", "were", 1)
    if unit == s.DATE and isinstance(change.to, float):
        to, by, relation = date_of(change.to).isoformat(), "", f"were {_IN_TIME[change.relation]}"
    name = trace.rules.labels.mention(change.name)
    return f"If {name} {relation} {to}{by}, the outcome would be “{outcome_label(block, change.outcome)}”."


def _evidence(trace: Trace, entry: RuleEntry) -> str:
    rule, parts = entry.rule, []
    if rule.support:
        parts.append("Right in {} of the {} cases that it covered when it was made.".format(*rule.support))
    if rule.probabilities:
        shares = (f"{outcome_label(entry.block, name)} {short_number(share)}" for name, share in rule.probabilities)
        parts.append(f"Probabilities: {listed(shares)}.")
    if rule.cites:
        parts.append(f"See{citations(trace, rule.cites)}.")
    return " ".join(parts) or "The rule file gives none for this rule."


def not_fired(trace: Trace) -> Section:
    rows = list(other_rules(trace, (one for one in trace.explanation.rules if one.state is not RuleState.FIRED)))
    columns = [Column("Rule", width=2.2), Column("Why", width=5.2)]
    return Section(NOT_FIRED, [Table(columns, rows)] if rows else [])


def other_rules(trace: Trace, others: Iterable[RuleEntry]) -> Iterator[Row]:
    """Rules of one block that were passed over for one reason share a row."""
    for (block, state, note), group in groupby(others, lambda entry: (entry.block.name, entry.state, entry.note)):
        entries, unknown = list(group), state is RuleState.UNKNOWN
        if note:
            names = [entry.rule.name for entry in entries]
            cells = (f"{len(names)} rules of {block}", f"{note}: {listed(names)}") if names[1:] else (names[0], note)
            yield Row([cells[0], _why(sentence(cells[1]), unknown)], "plain" if unknown else "muted")
            continue
        for entry in entries:
            telling = [check for check in entry.checks if check.holds is (None if unknown else False)] or entry.checks
            yield Row([entry.rule.name, _why(" ".join(sentence(_against(trace, check)) for check in telling), unknown)])


def _why(text: str, unknown: bool) -> Cell:
    return Cell(f"Not judged. {text}", tone="undetermined") if unknown else Cell(text)
