"""Checks each row of a grid: whether it is whole, whose it is, and which tool measured it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from operator import itemgetter
from statistics import median_low

import numpy as np

from plainrule.arrays import Integers
from plainrule.cases.readers.freesurfer import templates_note
from plainrule.cases.readers.packed_rows import PackedRows, joined
from plainrule.cases.readers.raw_table import RawTable, Row, RowBlock, is_empty, is_number
from plainrule.cases.source import TEXT, Cells
from plainrule.engine.cells import BLANKS, cell_text
from plainrule.engine.column_intake import read_distinct
from plainrule.engine.details import is_detail
from plainrule.engine.folding import continued
from plainrule.engine.packed import PackedText, holding, lengths
from plainrule.engine.program import Program
from plainrule.engine.tools import tool_in, tool_used
from plainrule.errors import Message, Option, PlainruleError
from plainrule.files import NAME_ENCODING
from plainrule.neuro.pipelines import LONG, longitudinal
from plainrule.rules.syntax import Tool

_SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "mean", "average", "median", "sd", "min", "max"})
_MOST_LINES, _COMPARED_ROWS = 25, 75
MAX_TOOLS = 1000

_SUMMARY_ROWS = 10
_NO_ID = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
# How SPSS writes a missing value, and how Stata and SAS write one that has a reason.
_GAP_MARK = re.compile(r"(?:#NULL!|\.[A-Za-z_])\s*")
# The Windows code pages for Latin letters agree only on these. A run of them is more likely another alphabet.
_SURE_LETTERS = "ÄÉÓÖÜßäéóöü"
_IN_DOUBT = re.compile(rf"(?![{_SURE_LETTERS}µ°±–—\xa0]|(?<=[cm]m)[²³])[^\0-\x7f]|[^\0-\x7f]{{3}}|\w[–—]\w")


def is_summary(text: str) -> bool:
    return text.casefold().rstrip(":") in _SUMMARIES


def without_footer(
    blocks: Iterable[RowBlock], id_at: int | None, left_out: dict[int, str], of_items: Collection[int] = ()
) -> Iterator[RowBlock]:
    """The blocks up to the footer. Once they are spent, `left_out` holds how each of its lines starts, by number."""
    held: list[RowBlock] = []
    for block in blocks:
        if not all(map(is_empty, block.rows)):
            held.append(block)
        if len(held) > 2:
            yield held.pop(0)
    numbers, rows = [*chain(*(block.numbers for block in held))], [*chain(*(block.rows for block in held))]
    closing = sorted(islice((at for at in reversed(range(len(rows))) if not is_empty(rows[at])), _COMPARED_ROWS))
    texts = [_filled(rows[at]) for at in closing]
    starts = range(max(1, len(texts) - _MOST_LINES), len(texts))
    starts = range(max([starts.start, *(at + 1 for at in starts if _is_item(texts[at], of_items))]), len(texts))
    start = next((at for at in starts if all(_is_footer(row, texts[:at], id_at) for row in texts[at:])), len(texts))
    left_out |= {
        numbers[at]: next(iter(row.values()), "") for at, row in zip(closing[start:], texts[start:], strict=True)
    }
    end = closing[start] if start < len(closing) else len(rows)
    yield RowBlock(numbers[:end], rows[:end])


def _filled(row: Row) -> dict[int, str]:
    return {at: text for at, text in enumerate(map(cell_text, row)) if text.casefold() not in BLANKS}


def _is_item(row: dict[int, str], of_items: Collection[int]) -> bool:
    """A patient's further rows open unlike the first and hold less, as a footer does."""
    cells = [text for at, text in row.items() if at in of_items]
    return (len(cells) > 1 or any(map(is_number, cells))) and not is_summary(next(iter(row.values())))


def _is_footer(row: dict[int, str], above: Sequence[dict[int, str]], id_at: int | None) -> bool:
    """A line that opens unlike the rows above it, and holds less than they do."""

    def column(at: int) -> list[str]:
        return [other[at] for other in above if at in other]

    if not row:
        return False
    at, first = next(iter(row.items()))
    if is_summary(first) and not any(map(is_summary, column(at))):
        return True
    if _is_like(first, column(at)) or (id_at in row and _is_like(row[id_at], column(id_at))):
        return False
    usual = median_low(map(len, above))
    if len(row) == 1 < usual:
        return True
    has_numbers = [any(map(is_number, other.values())) for other in (*above, row)]
    holds_less = len(row) * 2 <= usual or len(row) == 1 or (any(has_numbers[:-1]) and not has_numbers[-1])
    return holds_less and _is_prose(first, column(at))


def _is_like(text: str, others: Sequence[str]) -> bool:
    """Whether a cell could be one more of these.

    >>> _is_like("P12", ["P0009"]), _is_like("Page 1", ["P0009"]), _is_like("confidential", ["bert", "ernie"])
    (True, False, False)
    """
    if is_number(text) and any(map(is_number, others)):
        return True
    alike = [len(other) for other in others if _shape(other) == _shape(text)]
    return bool(alike) and ("9" in _shape(text) or len(text) <= max(alike) + 1)


def _shape(text: str) -> str:
    kinds = ("9" if sign.isdigit() else "A" if sign.isupper() else "a" if sign.isalpha() else sign for sign in text)
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))


def _is_prose(text: str, others: Sequence[str]) -> bool:
    """Several words among single ones, or a word among cells that all hold digits."""
    spaced, digits = ([bool(re.search(sign, cell)) for cell in (text, *others)] for sign in ("[ :]", r"\d"))
    return bool(others) and ((spaced[0] and not any(spaced[1:])) or (all(digits[1:]) and not digits[0]))


class RowReader:
    """Sorts a grid's rows into those that are cases and those that are not, and says why."""

    def __init__(self, grid: RawTable, id_at: int | None, positions: set[int], of_items: Collection[int] = ()) -> None:
        self._grid, self._id_at, self._of_items = grid, id_at, of_items
        self._names = frozenset(filter(None, grid.headers))
        self.ragged_cells: dict[int, list[str]] = {}
        self.failures, self.notes, self.refused = list(grid.failures), list[str](), list(grid.refused)
        names = [at for at, header in enumerate(grid.headers) if is_detail(header) and "name" in header.casefold()]
        self._naming = names if id_at is None else [id_at, *names]
        self.numbers, self.cells = self._columns(positions)
        if not len(self.numbers) and not self.failures:
            raise PlainruleError("there are no rows below the header", place=grid.place)

    def _columns(self, positions: set[int]) -> tuple[Integers, dict[int, Cells]]:
        """The number of each whole row, and the columns at these positions."""
        if self._id_at is None and self._grid.headers and not self._grid.headers[0]:
            positions = positions | {0}
        kind = TEXT if self._grid.all_text else np.dtype(object)
        numbers, parts = [np.empty(0, np.intp)], {at: [np.empty(0, kind)] for at in positions}
        footer: dict[int, str] = {}
        blocks = self._grid.blocks
        if self._grid.is_page:
            blocks = without_footer(blocks, self._id_at, footer, self._of_items)
        for block in map(self._whole_rows, blocks):
            if isinstance(block.rows, PackedRows):
                numbers.append(np.arange(len(block.rows)) + block.numbers[0])
                for at, part in parts.items():
                    part.append(block.rows.column(at))
                continue
            numbers.append(np.array(block.numbers, np.intp))
            for at, part in parts.items():
                cells = list(map(itemgetter(at), block.rows))
                # `array` would take cells that are lists for a second dimension.
                part.append(np.array(cells, kind) if self._grid.all_text else np.fromiter(cells, kind, len(cells)))
        for number, text in footer.items():
            self._leave_out(number, text)
        return np.concatenate(numbers), {at: _without_gap_marks(_narrowed(joined(parts.pop(at)))) for at in positions}

    def _fail(self, rows: Integers, problem: str, remedy: str) -> None:
        for row in rows.tolist():
            whose = self._whose({at: cells[row] for at, cells in self.cells.items()})
            self.failures.append(Message(f"{problem}{whose}", remedy, f"{self._grid.place}, row {self.numbers[row]}"))

    def _whose(self, cells: Mapping[int, object]) -> str:
        texts = [text for at in self._naming if (text := self._quoted(cells.get(at))) not in _NO_ID]
        return f" (the row of {', '.join(texts)})" if texts else ""

    def _quoted(self, cell: object) -> str:
        text = cell_text(cell)[:60]
        return text.encode("ascii", "replace").decode() if self._grid.encoding_is_guess else text

    def _leave_out(self, number: int, text: str) -> None:
        kind = "a summary row" if is_summary(text) else "a footer"
        self.notes.append(
            Message(f"left out `{self._quoted(text)}`, {kind}", place=f"{self._grid.place}, row {number}")
        )

    def _whole_rows(self, block: RowBlock) -> RowBlock:
        rows = block.rows
        if isinstance(rows, PackedRows):
            if rows.width == len(self._grid.headers) and not rows.holds(self._id_at or 0, self._names):
                return block
            rows = list(rows)
        regular = set(map(len, rows)) == {len(self._grid.headers)} and all(map(any, rows))
        firsts = map(itemgetter(self._id_at or 0), rows)
        if regular and self._names.isdisjoint(firsts if self._grid.all_text else map(str, firsts)):
            return block
        whole = [at for at, row in enumerate(rows) if self._is_whole(row, block.numbers[at])]
        return RowBlock([block.numbers[at] for at in whole], [rows[at] for at in whole])

    def _is_whole(self, row: Row, number: int) -> bool:
        headers, place = self._grid.headers, f"{self._grid.place}, row {number}"
        if is_empty(row) or (len(row) != len(headers) and str(row[0]).startswith("#")):
            return False
        texts = [cell.strip() for cell in row if isinstance(cell, str) and cell.strip()]
        if len(self._names.intersection(texts)) * 2 > len(self._names):
            if list(map(cell_text, texts)) != list(filter(None, headers)):
                raise PlainruleError("a second header names other columns", "give each table its own file", place)
            return False
        if len(row) != len(headers):
            remedy = "quote any cell that holds the delimiter" if len(row) > len(headers) else "is the row cut short?"
            whose = self._whose(dict(enumerate(row)))
            self.failures.append(
                Message(f"has {len(row)} cells, but the header has {len(headers)}{whose}", remedy, place)
            )
            # Only the first cell of such a row is certain not to have moved.
            self.refused += [cell_text(row[0])] if self._id_at == 0 else []
            self.ragged_cells[number] = list(map(cell_text, row))
        return len(row) == len(headers)

    def counted(self) -> Cells:
        """Ids that count the rows. A bad row keeps its number, so mending it changes no other id."""
        return (np.arange(1, len(self.numbers) + 1) + np.searchsorted(list(self.ragged_cells), self.numbers)).astype(
            TEXT
        )

    def named(self, ids: Cells) -> Cells:
        """Which rows have the id of a case."""
        good = np.ones(len(ids), np.bool_)
        short = np.flatnonzero(lengths(ids) <= max(map(len, _NO_ID)))
        good[short] = ~np.isin(ids[short], np.array(_NO_ID, TEXT))
        self._fail(np.flatnonzero(~good), "has no id", "give it one")
        for row in range(max(1, len(ids) - _SUMMARY_ROWS), len(ids)):
            if is_summary(ids[row]):
                good[row] = False
                self._leave_out(self.numbers[row], ids[row])
        return good

    def with_items(self, rules: Program, ids: Cells, columns: Mapping[str, Cells]) -> Cells:
        """The ids of a table with a row for each item. A patient who may have lost a row is refused."""
        given = ["" if name in _NO_ID else name for name in ids.tolist()]
        filled, doubted = continued(rules, given, columns)
        lost, known = {name: int(self.numbers[row]) for name, row in doubted.items()}, set(filled) - {""}
        for number, cells in self.ragged_cells.items():
            # The id may have moved with the cells before it, or stand only on the row above.
            near = cells[: self._id_at + 1 + max(0, len(cells) - len(self._grid.headers))] if self._id_at else cells[:1]
            above = filled[: np.searchsorted(self.numbers, number)][-1:]
            is_named = self._id_at is not None and any(cells[self._id_at : self._id_at + 1])
            lost |= dict.fromkeys(known.intersection(near if is_named else above), number)
        self.refused += lost
        self.failures += [
            Message(f"may have an item in {self._grid.place}, row {number}", "mend that row", f"case {name}")
            for name, number in lost.items()
        ]
        return np.array(filled, TEXT)

    def check_letters(self, printed: Collection[int]) -> None:
        """Refuse the table if a cell of these columns would read otherwise in another encoding."""
        for at, cells in self.cells.items():
            texts = enumerate(map(str, cells.tolist()))
            if doubtful := [row for row, text in texts if not text.isascii() and _IN_DOUBT.search(text)]:
                row = doubtful[0]
                place, text = f"{self._grid.place}, row {self.numbers[row]}", self._quoted(cells[row])
                problem = f'{place}: the file is not UTF-8, and its encoding decides how to read "{text}"'
                if at in printed:
                    raise PlainruleError(problem, NAME_ENCODING)
                self.notes.append(f"{problem}; Windows-1252 was assumed, and " + Option("encoding") + " names another")

    def tools(self, cells: Cells | None, stated: Tool | None, ids: Cells, good: Cells) -> dict[Tool | None, Integers]:
        """The rows measured with each tool. A row whose tool cannot be read, or a template, stops being `good`."""
        codes, texts = (np.zeros(len(ids), np.intp), [""]) if cells is None else read_distinct(cells, str)
        if len(texts) > MAX_TOOLS:
            raise PlainruleError(f"`measured_with` may name at most {MAX_TOOLS:,} tools", place=self._grid.place)
        found: dict[Tool | None, list[Integers]] = {}
        has_tool = cells is not None or stated or self._grid.tool
        is_visit = self._visits(ids, good) if has_tool else np.zeros(len(ids), np.bool_)
        for code, text in enumerate(texts):
            rows = np.flatnonzero(codes == code)
            try:
                named = tool_in(text)
            except PlainruleError as error:
                good[rows] = False
                self.refused += ids[rows].tolist()
                self._fail(rows, error.message.problem, error.message.remedy)
                continue
            tool = tool_used(named, stated) if named else tool_used(self._grid.tool, stated, self._grid.lookalikes)
            for made_with, part in (tool, rows[~is_visit[rows]]), (longitudinal(tool), rows[is_visit[rows]]):
                if len(part):
                    found.setdefault(made_with, []).append(part)
        return {tool: np.sort(np.concatenate(parts), kind="stable") for tool, parts in found.items()}

    def _visits(self, ids: Cells, good: Cells) -> Cells:
        """Which rows come from the longitudinal stream. The templates that their ids name are no cases."""
        is_visit = holding(ids, LONG)
        if is_visit.any():
            names = {name.rpartition(LONG)[2] for name in ids[is_visit].tolist()}
            templates = [row for row, name in enumerate(ids.tolist()) if name in names]
            good[templates] = False
            self.notes += templates_note(ids[templates].tolist())
        return is_visit


def _without_gap_marks(cells: Cells) -> Cells:
    if cells.dtype == np.float64:
        return cells
    # Both marks sort before the digits, and comparing is much the quickest test of a whole column.
    if isinstance(cells, PackedText):
        return cells.emptied("0", _GAP_MARK.fullmatch)
    if cells.dtype == TEXT:
        early = np.flatnonzero(cells < "0")
        suspects = early[(cells[early] >= ".A") | (cells[early] == "#NULL!")].tolist()
    else:
        suspects = [at for at, cell in enumerate(cells.tolist()) if type(cell) is str]
    cells[[at for at in suspects if _GAP_MARK.fullmatch(cells[at])]] = ""
    return cells


def _narrowed(cells: Cells) -> Cells:
    """Cells that are all floats as an array of floats, which the engine reads in bulk."""
    all_floats = cells.dtype == object and set(map(type, cells.tolist())) == {float}
    return cells.astype(np.float64) if all_floats else cells
