"""The table of measurements, with left and right side by side."""

import re

from plainrule.engine import Trace
from plainrule.engine.cells import Status
from plainrule.engine.explanation import State
from plainrule.reports.document import Cell, Column, Row, Table
from plainrule.rules import syntax as s

_IN_THE_HEADER = ("age", "sex")


def measurement_table(trace: Trace) -> Table:
    rules = trace.rules
    sums = {frozenset(parts): step.name for step in rules.file.all(s.Define) if (parts := _pair_summed(step))}
    counts = {block.name for block in rules.file.all(s.Block) if block.kind is s.Kind.FINDINGS}
    names = dict.fromkeys(name for name in (*rules.plan.inputs, *rules.computed) if name not in counts)
    pairs = {name: right for name in names if (right := name.replace("left_", "right_", 1)) != name and right in names}
    totals = {left: sums.get(frozenset((left, right))) for left, right in pairs.items()}
    placed = {*pairs.values(), *totals.values(), *(name for name in _IN_THE_HEADER if _is_given(trace, name))}
    deciding = {check.name for entry in trace.explanation.rules if entry.rule.outcome for check in entry.checks}
    flagged = {
        check.name
        for entry in trace.explanation.rules
        if entry.block.kind is s.Kind.FINDINGS and entry.state is State.FIRED
        for check in entry.checks
        if check.holds
    }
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
