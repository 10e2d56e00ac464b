"""The table of measurements, with left and right side by side."""

import re

from plainrule.engine import Trace
from plainrule.engine.cells import Status
from plainrule.engine.explanation import State
from plainrule.reports.document import Cell, Column, Row, Table
from plainrule.reports.patient import centiles
from plainrule.rules import syntax as s

_IN_THE_HEADER = ("age", "sex")


def measurement_table(trace: Trace) -> Table:
    rules, flagged = trace.rules, flagged_names(trace)
    if rules.plan.norms:
        return _with_centiles(trace, flagged)
    sums = {frozenset(parts): step.name for step in rules.file.all(s.Define) if (parts := _pair_summed(step))}
    names = dict.fromkeys(_shown(trace))
    pairs = {name: right for name in names if (right := name.replace("left_", "right_", 1)) != name and right in names}
    totals = {left: sums.get(frozenset((left, right))) for left, right in pairs.items()}
    placed = {*pairs.values(), *totals.values()}
    deciding = {check.name for entry in trace.explanation.rules if entry.rule.outcome for check in entry.checks}
    rows = []
    for name in (name for name in names if name not in placed):
        label = rules.labels.name(name)
        if name in pairs:
            label = re.sub(r"^[Ll]eft (.)", lambda match: match[1].upper(), label)
        shown = [name, pairs[name], totals[name]] if name in pairs else [None, None, name] if pairs else [name]
        cells = [_cell(trace, own, own in flagged) if own else "" for own in shown]
        rows.append(Row([label, *cells], "strong" if name in deciding and name in rules.computed else "plain"))
    titles = ("Left", "Right", "Total or value") if pairs else ("Value",)
    return Table([Column("Measurement", width=2.3), *(Column(title, "right") for title in titles)], rows)


def flagged_names(trace: Trace) -> set[str]:
    """The values that a finding or an abnormal outcome rests on."""
    abnormal = {
        (block.name, own.name)
        for block in trace.rules.decisions
        for own in block.outcomes
        if own.tone is s.Tone.ABNORMAL
    }
    return {
        check.name
        for entry in trace.explanation.rules
        if entry.state is State.FIRED
        and (
            entry.block.kind is s.Kind.FINDINGS
            or (entry.block.name, entry.rule.outcome) in abnormal
            and len(entry.checks) == 1
        )
        for check in entry.checks
        if check.holds
    }


def _shown(trace: Trace) -> list[str]:
    rules = trace.rules
    counts = {block.name for block in rules.file.all(s.Block) if block.kind is s.Kind.FINDINGS}
    hidden = {*counts, *rules.plan.norms, *(name for name in _IN_THE_HEADER if _is_given(trace, name))}
    return [name for name in (*rules.plan.inputs, *rules.computed) if name not in hidden]


def _with_centiles(trace: Trace, flagged: set[str]) -> Table:
    """A score's total and a probability belong to the impression, and are given there."""
    plan = trace.rules.plan
    subjects = {norm.subject.name for norm in plan.norms.values()}
    rows = [
        Row([trace.rules.labels.name(name), _cell(trace, name, False), *centiles.cells(trace, name, flagged)])
        for name in _shown(trace)
        if name in subjects or name not in plan.conclusions
    ]
    return Table([Column("Measurement", width=2.4), Column("Value", "right", 1.1), *centiles.COLUMNS], rows)


def _is_given(trace: Trace, name: str) -> bool:
    return name in trace.readings and trace.number(name) is not None


def _pair_summed(define: s.Define) -> tuple[str, str] | None:
    match define.branches:
        case (s.Branch(None, s.Chain(s.Name(name=first), (("+", s.Name(name=second)),))),):
            return first, second
    return None


def _cell(trace: Trace, name: str, flagged: bool) -> Cell:
    explanation = trace.explanation
    entry = explanation.inputs.get(name)
    if entry and entry.status is not Status.GIVEN:
        return Cell(entry.status.capitalize(), f"given as {entry.cell[:40]}" if entry.cell else "", "undetermined")
    if trace.number(name) is None:
        return Cell(explanation.text(name).capitalize(), tone="undetermined")
    return Cell(explanation.text(name), tone="abnormal" if flagged else None)
