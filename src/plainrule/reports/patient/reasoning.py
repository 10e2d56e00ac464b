"""Every rule, with the patient's values held against its cutoffs."""

from collections.abc import Iterator, Sequence

from plainrule.engine import Trace
from plainrule.engine.explanation import Check, RuleEntry, State
from plainrule.engine.sensitivity import Change
from plainrule.engine.wording import filled, short_number, spoken, with_unit
from plainrule.reports.document import Block, Bullets, Card, Cell, Column, Paragraph, Row, Section, Table, Tone
from plainrule.reports.patient.prose import amount, capitalised, citations, outcome_label, outcome_tone, sentence
from plainrule.rules import syntax as s
from plainrule.rules.problems import listed

_CHECK_COLUMNS = [Column("Condition", width=3.4), *(Column(title, "right") for title in ("Value", "Margin", "Error"))]
_MET: dict[bool | None, tuple[str, Tone]] = {
    True: ("Met", "normal"),
    False: ("Not met", "undetermined"),
    None: ("Not confirmed", "undetermined"),
}
_ORDER = [s.Kind.DECIDE, s.Kind.FINDINGS, s.Kind.SCORE]


def _fired(trace: Trace) -> list[RuleEntry]:
    entries = (entry for entry in trace.explanation.rules if entry.state is State.FIRED)
    return sorted(entries, key=lambda entry: _ORDER.index(entry.block.kind))


def fired(trace: Trace) -> Section:
    entries = _fired(trace)
    cards: list[Block] = [_card(trace, entry) for entry in entries if entry.block.kind is not s.Kind.SCORE]
    for block in {entry.block.name: entry.block for entry in entries if entry.block.kind is s.Kind.SCORE}.values():
        cards.append(_score(trace, block, [entry for entry in entries if entry.block is block]))
    for requirement, met, checks in trace.explanation.requirements:
        said = filled(requirement.say or "", trace.explanation.text) + citations(trace, requirement.cites)
        blocks = [*([Paragraph(said.strip())] if said else []), *_checks(trace, requirement.when, checks)]
        cards.append(Card("Requirement", blocks, *_MET[met], subtitle=requirement.name))
    nothing = [] if entries else [Paragraph("No rule fired.")]
    return Section("Rules that fired", [*nothing, *cards], starts_page=True)


def rules_in_brief(trace: Trace) -> Section:
    labels = trace.rules.labels
    items = [
        f"{entry.rule.name}: {labels.condition(entry.rule.when) if entry.rule.when else _unconditional(entry)}"
        f"{citations(trace, entry.rule.cites)}"
        for entry in _fired(trace)
    ]
    return Section("Rules that fired", [Bullets(items)] if items else [])


def _unconditional(entry: RuleEntry) -> str:
    return "no earlier rule holds" if entry.rule.outcome else "always counts"


def _card(trace: Trace, entry: RuleEntry) -> Card:
    rule, block = entry.rule, entry.block
    blocks: list[Block] = []
    if entry.says or rule.outcome:
        lead = sentence(outcome_label(block, rule.outcome)) if rule.outcome else ""
        blocks.append(Paragraph(entry.says or "", lead=lead))
    blocks += _checks(trace, rule.when, entry.checks) if rule.when else [Paragraph(sentence(_unconditional(entry)))]
    if changes := trace.explanation.changes.get(block.name):
        text = " ".join(_change(trace, block, change) for change in changes)
        blocks.append(Paragraph(text, small=True, lead="What would change it."))
    blocks.append(Paragraph(_evidence(trace, entry), small=True, lead="Evidence."))
    return Card(trace.rules.labels.name(block.name), blocks, "Fired", outcome_tone(block, rule.outcome), rule.name)


def _score(trace: Trace, block: s.Block, entries: Sequence[RuleEntry]) -> Card:
    rows = []
    for entry in entries:
        rule, cited = entry.rule, citations(trace, entry.rule.cites)
        when = list(dict.fromkeys(sentence(_against(trace, check)) for check in entry.checks))
        worked = [f"Adds {trace.explanation.worked(rule.adds)}."] if rule.adds and s.names_in(rule.adds) else []
        support = [_evidence(trace, entry)] if rule.support else []
        detail = " ".join([*when, *worked, *support]) or sentence(_unconditional(entry))
        reason = Cell(entry.says, detail) if entry.says else Cell(detail)
        rows.append(Row([rule.name + cited, reason, amount(entry.points or 0, block.unit, signed=True)]))
    rows.append(Row(["Total", "", trace.explanation.text(block.name)], "strong"))
    table = Table([Column("Rule", width=1.7), Column("Why", width=4.5), Column("Adds", "right", 0.8)], rows)
    return Card(trace.rules.labels.name(block.name), [table], "Fired", subtitle=block.name)


def _checks(trace: Trace, condition: s.Condition | None, checks: Sequence[Check]) -> list[Block]:
    rows = []
    for check in checks:
        note = {True: "", False: "does not hold", None: "could not be judged"}[check.holds]
        margin = "" if check.margin is None else amount(check.margin, check.unit, signed=True)
        rows.append(
            Row(
                [
                    Cell(capitalised(trace.rules.labels.condition(check.test)), note),
                    Cell(trace.explanation.text(check.name), _other_side(trace, check)),
                    Cell(margin, "within error", "undetermined") if check.within_error else margin,
                    f"±{amount(check.error, check.unit)}" if check.error else "",
                ]
            )
        )
    # A list of tests reads as "all of these", so any other logic is spelled out.
    plain = not condition or not any(
        isinstance(term, s.Or) or (isinstance(term, s.Not) and isinstance(term.term, s.And | s.Not))
        for term in s.walk(condition)
    )
    whole = [] if plain or not condition else [Paragraph(trace.rules.labels.condition(condition), True, "When")]
    return [*whole, Table(_CHECK_COLUMNS, rows)]


def _other_side(trace: Trace, check: Check) -> str:
    """The value of what a test compares with, when that is no written number."""
    test = check.test.term if isinstance(check.test, s.Not) else check.test
    if isinstance(test, s.Comparison) and isinstance(test.right, s.Name):
        return f"against {trace.explanation.text(test.right.name)}"
    return ""


def _against(trace: Trace, check: Check) -> str:
    """A test as a statement that is true of this patient, whether or not the test holds."""
    labels = trace.rules.labels
    subject, value = labels.mention(check.name), trace.explanation.text(check.name)
    if check.holds is None:
        return f"it cannot be told whether {labels.condition(check.test)}"
    true = check.test if check.holds else check.test.term if isinstance(check.test, s.Not) else s.Not(check.test)
    if not isinstance(check.value, float) or check.cutoff is None:
        return f"{subject} is {value}" if check.value is not None else labels.condition(true)
    close = ", within measurement error" if check.within_error else ""
    margin = "" if check.margin is None else f"margin {amount(check.margin, check.unit, signed=True)}{close}"
    notes = ", ".join(filter(None, [_other_side(trace, check), margin]))
    return f"{subject} is {value}, which{labels.condition(true).removeprefix(subject)} ({notes})"


def _change(trace: Trace, block: s.Block, change: Change) -> str:
    unit = trace.explanation.unit(change.name)
    to = spoken(change.to) if isinstance(change.to, str) else with_unit(short_number(change.to), unit)
    by = f" ({amount(change.by, unit, signed=True)})" if change.by else ""
    relation = change.relation.replace("is", "were", 1)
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
    rows = list(_other_rules(trace))
    columns = [Column("Rule", width=1.75), Column("Status", width=0.85), Column("Why", width=3.4)]
    return Section("Rules that did not fire or could not be judged", [Table(columns, rows)] if rows else [])


def _other_rules(trace: Trace) -> Iterator[Row]:
    for entry in trace.explanation.rules:
        if entry.state is State.FIRED:
            continue
        unknown = entry.state is State.UNKNOWN
        telling = [check for check in entry.checks if check.holds is (None if unknown else False)] or entry.checks
        why = " ".join(map(sentence, [entry.note] if entry.note else [_against(trace, check) for check in telling]))
        status = Cell("Not judged", tone="undetermined") if unknown else "Not fired"
        yield Row([entry.rule.name, status, why], "muted" if entry.note and not unknown else "plain")
