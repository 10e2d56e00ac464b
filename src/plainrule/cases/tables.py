"""From a grid of cells to cases: checks each row, and finds the ids and the tools."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from plainrule.cases.grid import Block, Grid, Row, is_empty
from plainrule.cases.source import TEXT, Cells, Heading, Request, Source
from plainrule.engine.batch import Batch, Rows, Sheet
from plainrule.engine.case import tool_named
from plainrule.engine.cells import BLANKS, cell_text
from plainrule.engine.headers import id_column
from plainrule.errors import PlainruleError
from plainrule.rules.names import spelling_key
from plainrule.rules.syntax import Tool

MAX_TOOLS = 1000

_SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "mean", "average", "median", "sd", "min", "max"})
_SUMMARY_ROWS = 10
_NO_ID = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]


def read_table(grid: Grid, request: Request) -> Source:
    if grid.tool_is_guess and request.tool:
        grid = replace(grid, tool=request.tool)
    units = [*grid.units, *[None] * len(grid.headers)]
    headings = [request.heading(name, unit) for name, unit in zip(grid.headers, units, strict=False)]
    id_at = _id_position(grid, headings, request.id_column)
    tool_at = next((at for at, own in enumerate(headings) if spelling_key(own.name) == "measuredwith"), None)
    kept = [at for at, own in enumerate(headings) if own.name and at != tool_at and request.keeps(own)]
    reader = _RowReader(grid, id_at)
    numbers, columns = reader.columns({at for at in (*kept, id_at, tool_at) if at is not None})
    if not len(numbers) and not reader.failures:
        raise PlainruleError(f"{grid.place}: there are no rows below the header")
    if id_at is None and headings and not headings[0].name and _are_row_names(columns.get(0)):
        id_at = 0
    ids = reader.counted(numbers) if id_at is None else _as_text(columns[id_at])
    good = np.ones(len(ids), np.bool_) if id_at is None else reader.named(ids, numbers)
    sheets = list(_sheets(grid, [(headings[at].header, at) for at in kept], columns, numbers))
    if tool_at is not None:
        by_tool = reader.tools(_as_text(columns[tool_at]), numbers, good)
        sheets = [_part(sheet, rows, tool or grid.tool) for tool, rows in by_tool.items() for sheet in sheets]
    return Source(
        grid.place,
        Batch(ids, tuple(sheets)).only(good),
        {
            name: own
            for at, (name, own) in enumerate(zip(grid.headers, headings, strict=True))
            if name and at != tool_at
        },
        id_header=None if id_at is None else headings[id_at].header,
        numbered=id_at is None,
        refused=frozenset([*reader.refused, *ids[~good].tolist()]),
        failures=tuple(reader.failures),
        notes=(*grid.notes, *reader.notes),
    )


def _id_position(grid: Grid, headings: Sequence[Heading], asked: str | None) -> int | None:
    names = [heading.name for heading in headings]
    if asked:
        for spelled in (str, spelling_key):
            for choices in (grid.headers, names):
                if (key := spelled(asked)) in (keys := [spelled(choice) for choice in choices]):
                    return keys.index(key)
    if grid.id_position is not None:
        return grid.id_position
    usual = id_column(names)
    return None if usual is None else names.index(usual)


def _are_row_names(cells: Cells | None) -> bool:
    """Whether a first column without a header holds ids. R and pandas put row counts there, which are none."""
    names = [] if cells is None else _as_text(cells).tolist()
    counts = all(name.isdecimal() and (name == "0" or name[0] != "0") for name in names)
    return not counts and all(names)


def _as_text(cells: Cells) -> Cells:
    return np.strings.strip(cells) if cells.dtype == TEXT else np.array(list(map(cell_text, cells.tolist())), TEXT)


def _sheets(grid: Grid, kept: list[tuple[str, int]], columns: dict[int, Cells], numbers: Rows) -> Iterator[Sheet]:
    """A repeated header goes into a sheet of its own, so that the engine holds the two columns against each other."""
    first: dict[str, Cells] = {}
    repeats = []
    for header, at in kept:
        if header in first:
            repeats.append((f"{grid.place}, column {at + 1}", {header: columns[at]}))
        first.setdefault(header, columns[at])
    for place, own in [(grid.place, first), *repeats]:
        yield Sheet(place, own, None, numbers, grid.tool, grid.decimal_mark)


def _part(sheet: Sheet, rows: Rows, tool: Tool | None) -> Sheet:
    assert sheet.row_numbers is not None
    if len(rows) == len(sheet.row_numbers):
        return replace(sheet, tool=tool)
    columns = {header: cells[rows] for header, cells in sheet.columns.items()}
    return replace(sheet, columns=columns, cases=rows, row_numbers=sheet.row_numbers[rows], tool=tool)


class _RowReader:
    """Sorts a grid's rows into those that are cases and those that are not, and says why."""

    def __init__(self, grid: Grid, id_at: int | None) -> None:
        self._grid, self._id_at = grid, id_at
        self._names = frozenset(filter(None, grid.headers))
        self._ragged: list[int] = []
        self.failures, self.notes, self.refused = list(grid.failures), list[str](), list[str]()

    def columns(self, positions: set[int]) -> tuple[Rows, dict[int, Cells]]:
        """The number of each whole row, and the columns at these positions."""
        if self._id_at is None and self._grid.headers and not self._grid.headers[0]:
            positions = positions | {0}
        kind = TEXT if self._grid.all_text else np.dtype(object)
        numbers, parts = [np.empty(0, np.intp)], {at: [np.empty(0, kind)] for at in positions}
        for block in map(self._whole_rows, self._grid.blocks):
            numbers.append(np.array(block.numbers, np.intp))
            for at, own in parts.items():
                own.append(np.array(list(map(itemgetter(at), block.rows)), kind))
        return np.concatenate(numbers), {at: _narrowed(np.concatenate(parts.pop(at))) for at in positions}

    def _whole_rows(self, block: Block) -> Block:
        rows = block.rows
        regular = set(map(len, rows)) == {len(self._grid.headers)} and all(map(any, rows))
        if regular and self._names.isdisjoint(map(itemgetter(self._id_at or 0), rows)):
            return block
        whole = [at for at, row in enumerate(rows) if self._is_whole(row, block.numbers[at])]
        return Block([block.numbers[at] for at in whole], [rows[at] for at in whole])

    def _is_whole(self, row: Row, number: int) -> bool:
        headers, place = self._grid.headers, f"{self._grid.place}, row {number}"
        if is_empty(row) or (len(row) != len(headers) and str(row[0]).startswith("#")):
            return False
        texts = [cell.strip() for cell in row if isinstance(cell, str) and cell.strip()]
        if len(self._names.intersection(texts)) * 2 > len(self._names):
            if list(map(cell_text, texts)) != list(filter(None, headers)):
                raise PlainruleError(f"{place}: a second header names other columns; give each table its own file")
            return False
        if len(row) != len(headers):
            remedy = "quote any cell that holds the delimiter" if len(row) > len(headers) else "is the row cut short?"
            self.failures.append(f"{place}: has {len(row)} cells, but the header has {len(headers)}; {remedy}")
            self._ragged.append(number)
            # Only the first cell of such a row is certain not to have moved.
            self.refused += [cell_text(row[0])] if self._id_at == 0 else []
        return len(row) == len(headers)

    def counted(self, numbers: Rows) -> Cells:
        """Ids that count the rows. A bad row keeps its number, so mending it changes no other id."""
        return (np.arange(1, len(numbers) + 1) + np.searchsorted(self._ragged, numbers)).astype(TEXT)

    def named(self, ids: Cells, numbers: Rows) -> Cells:
        """Which rows have the id of a case."""
        good = np.ones(len(ids), np.bool_)
        short = np.flatnonzero(np.strings.str_len(ids) <= max(map(len, _NO_ID)))
        good[short] = ~np.isin(ids[short], np.array(_NO_ID, TEXT))
        self.failures += [f"{self._grid.place}, row {number}: has no id; give it one" for number in numbers[~good]]
        for row in range(max(1, len(ids) - _SUMMARY_ROWS), len(ids)):
            if ids[row].casefold().rstrip(":") in _SUMMARIES:
                good[row] = False
                self.notes.append(f"{self._grid.place}, row {numbers[row]}: left out `{ids[row]}`, a summary row")
        return good

    def tools(self, cells: Cells, numbers: Rows, good: Cells) -> dict[Tool | None, Rows]:
        """The rows measured with each tool. A row whose tool cannot be read stops being `good`."""
        texts = Counter(cells.tolist())
        if len(texts) > MAX_TOOLS:
            raise PlainruleError(f"{self._grid.place}: `measured_with` may name at most {MAX_TOOLS:,} tools")
        found: dict[Tool | None, list[Rows]] = {}
        for text in texts:
            rows = np.flatnonzero(cells == text)
            try:
                found.setdefault(None if text.casefold() in BLANKS else tool_named(text), []).append(rows)
            except PlainruleError as error:
                good[rows] = False
                self.failures += [f"{self._grid.place}, row {number}: {error}" for number in numbers[rows]]
        return {tool: np.sort(np.concatenate(parts)) for tool, parts in found.items()}


def _narrowed(cells: Cells) -> Cells:
    """Cells that are all floats as an array of floats, which the engine reads in bulk."""
    all_floats = cells.dtype == object and set(map(type, cells.tolist())) == {float}
    return cells.astype(np.float64) if all_floats else cells
