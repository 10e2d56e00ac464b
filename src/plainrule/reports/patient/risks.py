"""The table from a score's points to a risk, with the patient marked in it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from plainrule.engine import Trace
from plainrule.engine.wording import with_unit
from plainrule.reports.patient.prose import citations
from plainrule.reports.render.document import Block, Cell, Column, Columns, Pane, Paragraph, Row, Section, Table
from plainrule.reports.render.notation import with_minus
from plainrule.rules import syntax as s
from plainrule.rules.operators import RELATIONS
from plainrule.rules.phrases import number_text

_MOST_PANES, _ROWS_IN_A_PANE = 4, 5


class _Line(NamedTuple):
    points: str
    value: str
    is_marked: bool


def sections(trace: Trace, *, brief: bool = False) -> Iterator[Section]:
    """One for each `bands` of numbers over a score. A patient whose points have not even bounds is placed in none."""
    scores = {block.name: block for block in trace.rules.blocks if block.kind is s.Kind.SCORE}
    for table in trace.rules.plan.steps.values():
        if not (isinstance(table, s.Define) and table.bands and table.bands.name in scores):
            continue
        score = scores[table.bands.name]
        if trace.is_withheld(table.name) or not (lines := _lines(trace, table, score)):
            continue
        labels, text = trace.rules.labels, trace.explanation.text
        where = f"{labels.name(score.name)}: {text(score.name)}. {labels.name(table.name)}: {text(table.name)}."
        if trace.number(score.name) is None:
            where += " An item is not known, so the patient could be in any line that is marked."
        mark = "possible" if sum(line.is_marked for line in lines) > 1 else "this patient"
        drawn = _in_one_paragraph(lines, mark) if brief else _side_by_side(lines, mark, table)
        title = f"From points to {labels.mention(table.name)}"
        yield Section(title, [Paragraph(where + citations(trace, table.cites)), drawn])


def _lines(trace: Trace, table: s.Define, score: s.Block) -> list[_Line]:
    total, bounds = trace.number(score.name), trace.explanation.bounds(score.name)
    ends = [total] if total is not None else [bounds.low, bounds.high] if bounds else []
    values = [branch.value for branch in table.branches if isinstance(branch.value, s.Number)]
    tests = [
        (test.relation, test.right.value)
        for test in (branch.when for branch in table.branches)
        if isinstance(test, s.Comparison) and isinstance(test.right, s.Number)
    ]
    if not ends or len(values) < len(table.branches):
        return []
    places = [next((at for at, (how, to) in enumerate(tests) if RELATIONS[how](end, to)), len(tests)) for end in ends]
    return [
        _Line(points, with_minus(with_unit(number_text(value.value), table.unit)), min(places) <= at <= max(places))
        for at, (points, value) in enumerate(zip(_totals(tests, score), values, strict=False))
    ]


def _totals(tests: list[tuple[s.Relation, float]], score: s.Block) -> list[str]:
    """The totals of each band, and then those of `otherwise`."""
    cutoffs = [cutoff for _, cutoff in tests]
    is_rising = cutoffs == sorted(set(cutoffs)) and all(how is s.Relation.AT_MOST for how, _ in tests)
    if not (is_rising and all(map(float.is_integer, cutoffs)) and all(_is_whole(rule.adds) for rule in score.rules)):
        return [*(f"{how.removeprefix('is ')} {with_minus(number_text(to))}" for how, to in tests), "otherwise"]
    starts, ends = ([with_minus(number_text(cutoff + more)) for cutoff in cutoffs] for more in (1, 0))
    between = (start if start == end else f"{start} to {end}" for start, end in zip(starts, ends[1:], strict=False))
    return [f"up to {ends[0]}", *between, f"{starts[-1]} or more"]


def _is_whole(points: s.Expression | None) -> bool:
    if isinstance(points, s.Steps):
        return points.whole and _is_whole(points.first)
    return isinstance(points, s.Number) and float(points.value).is_integer()


def _side_by_side(lines: list[_Line], mark: str, table: s.Define) -> Block:
    title = "Risk" if table.name in ("probability", "risk") else "Gives"
    columns = [Column("Points", width=1.6), Column(title, "right")]
    rows = [
        Row([Cell(points, mark, "neutral"), value], "strong") if is_marked else Row([points, value])
        for points, value, is_marked in lines
    ]
    height = math.ceil(len(rows) / min(_MOST_PANES, math.ceil(len(rows) / _ROWS_IN_A_PANE)))
    panes = [Pane([Table(columns, rows[at : at + height])]) for at in range(0, len(rows), height)]
    return Columns(panes, compact=True)


def _in_one_paragraph(lines: list[_Line], mark: str) -> Block:
    texts = (
        f"[{points}: {value}, {mark}]" if is_marked else f"{points}: {value}" for points, value, is_marked in lines
    )
    return Paragraph("; ".join(texts) + ".")
