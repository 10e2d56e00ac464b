"""The results of a batch, as the columns that `decide -o` writes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plainrule.arrays import Floats, Integers
from plainrule.engine.batch import Batch
from plainrule.engine.bits import combinations, positions, unpacked
from plainrule.engine.causes import CaseSet, causes_of, needs_of, withheld
from plainrule.engine.column_intake import take_batch
from plainrule.engine.columns import BatchEvaluation
from plainrule.engine.intake import ClashError
from plainrule.engine.item_results import item_ids, level_named, rows_of
from plainrule.engine.packed import PackedText
from plainrule.engine.program import Level, Program
from plainrule.engine.wording import quantity
from plainrule.rules import syntax as s

if TYPE_CHECKING:
    import pandas as pd


class TextColumn(NamedTuple):
    """A column of text, as each row's position in `texts`."""

    codes: NDArray[np.signedinteger[Any]]
    texts: Sequence[str]


class BatchResults(NamedTuple):
    columns: dict[str, TextColumn | Floats]
    clashes: dict[int, ClashError]
    """The cases whose sources disagree, by position. Their rows in `columns` mean nothing."""
    cases: Integers | None = None
    """With a row for each item, the position of each row's case. A refused case then has no row."""


def evaluate_batch(rules: Program, batch: Batch, each: str | None = None) -> BatchResults:
    """A row for each case, or for `each` item of a list."""
    if rules.held or each:
        return _case_by_case(rules, batch, level_named(rules, each) if each else None)
    plan, size = rules.plan, len(batch)
    taken = take_batch(batch, rules.intake, plan)
    found = BatchEvaluation(plan, taken, size)
    columns: dict[str, TextColumn | Floats] = {}
    reasons = {}
    for block in rules.decisions:
        name, hidden = block.name, withheld(block.name, plan, found)
        columns[name] = _coded([s.UNDETERMINED, *block.categories], found.outcomes[name], hidden, size)
        columns[f"{name}_rule"] = _coded(["", *(rule.name for rule in block.rules)], found.fired[name], hidden, size)
        codes, causes = combinations(causes_of(name, plan, found), size)
        columns[f"{name}_needs"] = _merged(codes, (", ".join(needs_of(cause)) for cause in causes))
        reasons[f"{name}_reason"] = _merged(codes, map(rules.wording.reason, causes))
    # All that is withheld is found first, since the evaluation's own arrays are then blanked.
    for name, hidden in {name: withheld(name, plan, found) for name in rules.computed}.items():
        columns[name] = found.numbers[name]
        if hidden:
            np.putmask(found.numbers[name], unpacked(hidden, size), np.nan)
    clashes = {}
    for position in sorted(taken.clashing):
        try:
            rules.intake.take(batch.case(position))
        except ClashError as clash:
            clashes[position] = clash
    return BatchResults(_finished(columns | reasons, rules, size), clashes)


def _coded(texts: list[str], sets: list[CaseSet], hidden: CaseSet, size: int) -> TextColumn:
    return TextColumn(positions([0, *((cases & ~hidden for cases in sets) if hidden else sets)], size), texts)


def _merged(codes: NDArray[np.signedinteger[Any]], texts: Iterable[str]) -> TextColumn:
    distinct: dict[str, int] = {}
    renumbered = [distinct.setdefault(text, len(distinct)) for text in texts]
    return TextColumn(codes if len(distinct) == len(renumbered) else np.array(renumbered)[codes], list(distinct))


def _case_by_case(rules: Program, batch: Batch, level: Level | None) -> BatchResults:
    """Lists differ in length, so their cases are not computed as columns."""
    program, clashes, cases = level or rules, dict[int, ClashError](), list[int]()
    holders = [one.item for one in rules.lists.values() if level and rules.plan.is_within(level.item, one.item)]
    parts = ("", "_rule", "_needs")
    names = [*holders, *(block.name + part for block in program.decisions for part in parts)]
    reasons = [f"{block.name}_reason" for block in program.decisions]
    texts: dict[str, list[str]] = {name: [] for name in (*names, *reasons)}
    numbers = []
    for position, row in rows_of(rules, batch, level, clashes):
        cases.append(position)
        numbers.append(list(row.values.values()))
        for item, name in item_ids(row):
            texts[item].append(name)
        for name, decision in row.decisions.items():
            cells = decision.outcome, decision.rule or "", ", ".join(decision.needs), decision.reason or ""
            for part, cell in zip((*parts, "_reason"), cells, strict=True):
                texts[name + part].append(cell)
    first: dict[str, Sequence[str]] = {}
    for block in program.decisions:
        first[block.name] = [s.UNDETERMINED, *block.categories]
        first[f"{block.name}_rule"] = ["", *(rule.name for rule in block.rules)]
    # A refused patient keeps a row, as in any batch, and what it holds means nothing.
    rows = np.arange(len(cases)) if level else np.searchsorted(cases, np.arange(len(batch)))
    table = np.array([*numbers, [None] * len(program.computed)], np.float64)[rows]
    coded = {
        name: _text_column([*cells, ""] if clashes else cells, first.get(name, ())) for name, cells in texts.items()
    }
    columns: dict[str, TextColumn | Floats] = {
        **{name: TextColumn(coded[name].codes[rows], coded[name].texts) for name in names},
        **dict(zip(program.computed, table.T, strict=True)),
        **{name: TextColumn(coded[name].codes[rows], coded[name].texts) for name in reasons},
    }
    return BatchResults(_finished(columns, program, len(rows)), clashes, np.array(cases, np.intp) if level else None)


def _text_column(cells: Sequence[str], first: Sequence[str] = ()) -> TextColumn:
    codes = {text: code for code, text in enumerate(dict.fromkeys([*first, *cells]))}
    return TextColumn(np.array([codes[cell] for cell in cells], np.intp), list(codes))


def _finished(columns: dict[str, TextColumn | Floats], rules: Program, size: int) -> dict[str, TextColumn | Floats]:
    """The columns with dates as text, and with the rule set's name and hash."""
    for name in (name for name in rules.computed if rules.plan.steps[name].unit == s.DATE):
        days = np.asarray(columns[name]).tolist()
        columns[name] = _text_column([quantity(day, s.DATE) if day == day else "" for day in days])
    for name, text in (("ruleset", f"{rules.name}@{rules.version}"), ("ruleset_sha256", rules.sha256)):
        columns.setdefault(name, TextColumn(np.zeros(size, np.int8), [text]))
    return columns


def as_frame(columns: Mapping[str, Any], index: pd.Index[Any] | None = None) -> pd.DataFrame:
    import pandas as pd

    series = {
        name: pd.Categorical.from_codes(column.codes, pd.Index(column.texts), validate=False)
        if isinstance(column, TextColumn)
        else np.asarray(column)
        if isinstance(column, PackedText)
        else column
        for name, column in columns.items()
    }
    return pd.DataFrame(series, index=index, copy=False)
