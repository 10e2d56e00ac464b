"""Finds the table in rows of cells: its header, its units and its decimal mark."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time
from decimal import Decimal
from itertools import pairwise
from statistics import median_low
from typing import Any, NamedTuple

from plainrule.cases.descriptions import Description
from plainrule.engine.case import DecimalMark
from plainrule.engine.cells import BLANKS, cell_text, readings_of
from plainrule.engine.headers import id_column
from plainrule.errors import PlainruleError
from plainrule.rules.syntax import Tool
from plainrule.rules.units import unit_named

MAX_COLUMNS = 50_000
MAX_CELLS = 20_000_000
"""For the formats whose cells are all held as objects."""
EVIDENCE_ROWS = 2000
"""This many rows are searched for proof of a decimal mark."""
OPENING_ROWS = 100
"""The header must be among this many rows that are not empty."""

_CORNERS = ("Measure:", "lh.aparc.", "rh.aparc.")
"""How FreeSurfer's tables open. In a transposed one, the headers that follow are ids, which may be numbers."""
_SIDES = ("left", "right", "l", "r")

Row = Sequence[Any]


class RowBlock(NamedTuple):
    """Rows of a file, each with the number that its user sees."""

    numbers: Sequence[int]
    rows: Sequence[Row]


@dataclass(frozen=True, slots=True)
class RawTable:
    """A table as its file holds it. The rows are unchecked, and can be walked only once."""

    place: str
    headers: Sequence[str]
    blocks: Iterable[RowBlock]
    all_text: bool = False
    decimal_mark: DecimalMark | None = None
    units: Sequence[str | None] = ()
    tool: Tool | None = None
    lookalikes: str | None = None
    """A pattern for the names of other tools that write the same table."""
    id_position: int | None = None
    """Where the ids stand, if the format says so."""
    is_page: bool = False
    """Laid out by a person or for one, so that there may be a footer."""
    encoding_is_guess: bool = False
    descriptions: Mapping[str, Description] = field(default_factory=dict)
    refused: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def plain_cell(cell: object) -> object:
    """A typed cell as a number, or as the text that a CSV file would hold."""
    match cell:
        case bool():
            return str(cell).upper()
        case None | float() | str() | int():
            return cell
        case Decimal():
            # A long id has more digits than a float keeps.
            return int(cell) if cell.is_finite() and cell == int(cell) else float(cell)
        case datetime() if cell.time() == time():
            return cell.date().isoformat()
        case bytes():
            # MySQL gives a BIT as a byte.
            return cell[0] if len(cell) == 1 else f"binary {cell[:32].hex()}" if cell else None
    return str(cell)


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_empty(row: Row) -> bool:
    return all(map(is_blank, row))


def is_number(cell: object) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, int | float)
    readings, unit = readings_of(cell)
    return bool(readings) and not unit_named(unit).is_label


def header_of(rows: Sequence[Row], place: str) -> tuple[int, list[str]]:
    """The position of the header's last row, and the names of the columns. Merged cells spread it over two rows.

    >>> header_of([["id", "Hippocampus", "", "Others", ""], ["", "Left", "Right", "age", "sex"]], "")
    (1, ['id', 'Left Hippocampus', 'Right Hippocampus', 'age', 'sex'])
    """
    texts = (list(map(cell_text, row)) for row in rows)
    for position, (upper, lower) in enumerate(pairwise(texts), 1):
        if (ids := id_column(upper)) is not None:
            is_under = len(lower) == len(upper) and not lower[upper.index(ids)] and _is_words(lower)
            if (
                is_under
                and any(name and not group for group, name in zip(upper, lower, strict=True))
                and not units_in(lower)
            ):
                return position, list(_under_groups(upper, lower))
            break
    position = header_position(rows, place)
    return position, list(map(cell_text, rows[position]))


def _under_groups(upper: Sequence[str], lower: Sequence[str]) -> Iterator[str]:
    """A name that says nothing by itself is joined to that of its group."""
    group = ""
    for above, name in zip(upper, lower, strict=True):
        group = above or group
        if name.casefold() in _SIDES:
            yield f"{name} {group}"
        else:
            yield f"{group} {name}" if name and lower.count(name) > 1 else name or above


def header_position(rows: Sequence[Row], place: str) -> int:
    """Which of a file's opening rows, none of them empty, is the header.

    Titles and remarks fill fewer cells than the table's rows do, and the header holds words.

    >>> header_position([["Memory clinic"], ["Year", "2026"], ["id", "age", "sex"], ["7", "72", "F"]], "")
    2
    """
    if not rows:
        raise PlainruleError("the file is empty", place=place)
    if max(map(len, rows)) > MAX_COLUMNS:
        raise PlainruleError(f"a table may have at most {MAX_COLUMNS:,} columns", place=place)
    filled = [sum(not is_blank(cell) for cell in row) for row in rows]
    # Under a short table, the lines of a footer may outnumber its rows.
    wide = [position for position, count in enumerate(filled) if count > 1]
    end = wide[-1] + 1 if len(wide) > 1 else len(rows)
    usual = median_low(filled[end // 2 : end])
    fullest: int | None = None
    for position, row in enumerate(rows):
        names_ids = id_column(map(cell_text, row)) is not None or cell_text(row[0]).startswith(_CORNERS)
        # The column of row names often has no header.
        if filled[position] + (names_ids or is_blank(row[0])) >= usual and (names_ids or _is_words(row)):
            return position
        if filled[position] >= usual:
            break
        if _is_words(row) and filled[position] > (0 if fullest is None else filled[fullest] - 1):
            fullest = position
    if fullest is not None and filled[fullest] * 2 >= usual:
        return fullest
    if is_blank(row[0]) or (sum(map(is_number, row)) * 2 < filled[position] and not _same_kinds(rows[position:])):
        return position
    raise PlainruleError("no header row was found; the first row of a table must name its columns", place=place)


def _is_words(row: Row) -> bool:
    return not any(map(is_number, row))


def _same_kinds(rows: Sequence[Row]) -> bool:
    """Whether the first row has its numbers just where the second has, as two rows of data do."""
    return len(rows) > 1 and list(map(is_number, rows[0])) == list(map(is_number, rows[1]))


def units_in(row: Row) -> list[str | None]:
    """The units in a row that holds nothing else, as is sometimes put under the header. Otherwise none."""
    texts = [cell_text(cell).strip("()[] ") for cell in row]
    units = [None if text.casefold() in BLANKS else text for text in texts]
    given = [unit for unit in units if unit]
    known = all(not unit_named(unit).is_label or "/" in unit for unit in given) and _is_words(given)
    # A lone `m` or `y` is more likely a sex or a yes, and a row of `NA` is a case with nothing recorded.
    telling = any(len(unit) > 1 and not unit_named(unit).is_label for unit in given) or set(texts) == {"", "-"}
    return units if known and telling else []


def decimal_mark(headers: Sequence[str], rows: Sequence[Row]) -> DecimalMark | None:
    """The mark that a table's columns of numbers prove, if they prove only one.

    >>> decimal_mark(["a", "b"], [["3,400", "2,9"]]), decimal_mark(["a", "b"], [["3,400", "72"]])
    (',', None)
    """
    ids, proven = id_column(headers), set[str]()
    whole = [row for row in rows if len(row) >= len(headers)]
    for header, column in zip(headers, zip(*whole, strict=False), strict=False):
        texts = {cell for cell in column if isinstance(cell, str) and cell.strip().casefold() not in BLANKS}
        unproven = [mark for mark in ",." if mark not in proven]
        # A number with one mark, and that a proven one, can prove no other.
        marked = [text for text in texts if any(map(text.__contains__, unproven)) or sum(map(text.count, ",.")) > 1]
        if marked and header != ids and "version" not in header.casefold():
            readings = (readings_of(text)[0] for text in marked if is_number(text))
            marks = {mark for found in readings if len(found) == 1 for mark in found}
            if marks - proven and sum(map(is_number, texts)) * 2 > len(texts):
                proven |= marks
    return "," if proven == {","} else "." if proven == {"."} else None
