"""Excel and OpenDocument workbooks."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any
from xml.sax.saxutils import unescape

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from plainrule.cases.readers.raw_table import (
    EVIDENCE_ROWS,
    MAX_CELLS,
    OPENING_ROWS,
    RawTable,
    Row,
    RowBlock,
    decimal_mark,
    header_position,
    is_empty,
    plain_cell,
    units_in,
)
from plainrule.cases.source import ReadRequest
from plainrule.engine.cells import cell_text
from plainrule.engine.details import is_detail
from plainrule.engine.headers import id_column
from plainrule.errors import PlainruleError
from plainrule.words import listed, suggest

_CODE = re.compile(r'<(?:\w+:)?numFmt [^>]*formatCode="([^"]*)"')
_PART = re.compile(r'"([^"]*)"|\\(.)|([-/ ])|0')
_OF_AN_ID = re.compile(rf"(?=.*00)(?:{_PART.pattern})+")
MAX_UNPACKED_MEGABYTES = 500

_UNREADABLE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')


def with_shown_ids(grid: RawTable, data: bytes, sheet: str, request: ReadRequest) -> RawTable:
    """The grid with the numbers in its columns of ids and patient details as the sheet shows them."""
    (block,) = grid.blocks
    names = [request.heading(header).name for header in grid.headers]
    asked = (request.id_column or "").casefold()
    positions = [
        at
        for at, name in enumerate(names)
        if (at == 0 or is_detail(name) or id_column([name]) or asked in (name.casefold(), grid.headers[at].casefold()))
        and any(type(row[at]) in (int, float) for row in block.rows)
    ]
    if not (positions and _has_id_format(data)):
        return grid
    rows = [list(row) for row in block.rows]
    try:
        for row, codes in zip(rows, _formats(data, sheet, block, positions), strict=False):
            for at, code in codes.items():
                row[at] = shown(row[at], code)
    except (KeyError, TypeError, ValueError, SyntaxError, OSError) as error:
        raise PlainruleError(f"its number formats cannot be read ({error})", "save it again", grid.place) from error
    return replace(grid, blocks=[RowBlock(block.numbers, rows)])


def _has_id_format(data: bytes) -> bool:
    """Few workbooks have one, and reading formats takes many times longer than reading values."""
    if not data.startswith(b"PK"):
        return False
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    codes = (unescape(code, {"&quot;": '"'}) for code in _CODE.findall(styles.decode(errors="replace")))
    return any(_OF_AN_ID.fullmatch(code.partition(";")[0]) for code in codes)


def _formats(data: bytes, sheet: str, block: RowBlock, positions: Sequence[int]) -> Iterator[dict[int, str]]:
    """Each row's number formats. If each column keeps to one in the opening rows, it holds for the rest."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):
        page: Any = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)[sheet]
        page.reset_dimensions()
        wanted = set(block.numbers)
        rows = (
            {at: row[at].number_format for at in positions if type(row[at].value) in (int, float)}
            for number, row in enumerate(page.iter_rows(min_row=1, min_col=1, max_col=max(positions) + 1), 1)
            if number in wanted
        )
        opening = list(islice(rows, EVIDENCE_ROWS))
        seen = {pair for codes in opening for pair in codes.items()}
        uniform = len(seen) == len(dict(seen)) == len(positions)
        return chain(opening, [dict(seen)] * len(block.rows) if uniform else list(rows))


def shown(cell: object, code: str) -> object:
    """A whole number under a format of zeros and fixed text. Any other cell stays as it is.

    >>> shown(4711.0, "0000000"), shown(4711, '"P"000-000'), shown(12345, "00"), shown(2.5, "00"), shown(7, "0.00")
    ('0004711', 'P004-711', '12345', 2.5, 7)
    """
    code = code.partition(";")[0]
    if not (isinstance(cell, int | float) and cell >= 0 and cell % 1 == 0 and _OF_AN_ID.fullmatch(code)):
        return cell
    places = sum(part[0] == "0" for part in _PART.finditer(code))
    digits = f"{int(cell):0{places}}"
    # Digits for which there is no place go with the first.
    first = len(digits) - places + 1
    placed = iter([digits[:first], *digits[first:]])
    return _PART.sub(lambda part: next(placed) if part[0] == "0" else "".join(filter(None, part.groups())), code)


def read_workbook(data: bytes, place: str, sheet: str | None, request: ReadRequest) -> RawTable:
    """The sheet of that name, else the first with a column of ids, else the widest."""
    try:
        _check_size(data, place)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            remedy = suggest(sheet, book.sheet_names, f"it has {listed(book.sheet_names)}")
            raise PlainruleError(f"there is no sheet `{sheet}`", remedy, place)
        name, grid = _chosen(book, place) if sheet is None else (sheet, _grid(book, sheet, place, ()))
        return with_shown_ids(grid, data, name, request)
    except _UNREADABLE as error:
        message = f"{place}: this is not a workbook that can be read ({error}); save it again as xlsx, with no password"
        raise PlainruleError(message) from error


def _check_size(data: bytes, place: str) -> None:
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_MEGABYTES * 10**6:
            raise PlainruleError(f"a workbook may unpack to at most {MAX_UNPACKED_MEGABYTES} MB", "save as CSV", place)
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = _EXTENT.search(member.read(4096))
            columns = sum((letter - 64) * 26**power for power, letter in enumerate(extent[1][::-1])) if extent else 0
            if extent and columns * int(extent[2]) > MAX_CELLS:
                message = f"a sheet may span at most {MAX_CELLS:,} cells; delete stray cells, or save it as CSV"
                raise PlainruleError(message, place=place)


def headers_by_sheet(data: bytes) -> dict[str, Sequence[str]]:
    """Of the sheets that hold a table. Empty unless this is a workbook that has several sheets to choose from."""
    found = {}
    with suppress(PlainruleError, *_UNREADABLE):
        _check_size(data, "")
        names = _visible(book := CalamineWorkbook.from_filelike(io.BytesIO(data)))
        for name in names if names[1:] else ():
            with suppress(PlainruleError):
                found[name] = _grid(book, name, "", ()).headers
    return found


def _visible(book: CalamineWorkbook) -> list[str]:
    sheets = (sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
    return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]


def _chosen(book: CalamineWorkbook, place: str) -> tuple[str, RawTable]:
    names, grids = _visible(book), {}
    for name in names:
        note = f"{place}: read the sheet `{name}` of {len(names)}; name another as {place}#SHEET"
        with suppress(PlainruleError):
            grids[name] = _grid(book, name, place, (note,) if len(names) > 1 else ())
            if id_column(grids[name].headers):
                return name, grids[name]
    if not grids:
        raise PlainruleError("no sheet holds a table with a header row", place=place)
    return max(grids.items(), key=lambda named: len(named[1].headers))


def _grid(book: CalamineWorkbook, name: str, place: str, notes: tuple[str, ...]) -> RawTable:
    place = f"{place}, sheet {name}"
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    cells: Sequence[Row] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    numbers = [number for number, row in enumerate(cells, 1) if not is_empty(row)]
    rows = [[cell if type(cell) in (float, str) else _plain(cell) for cell in cells[number - 1]] for number in numbers]
    start = header_position(rows[:OPENING_ROWS], place) + 1
    headers = [cell_text(cell) for cell in rows[start - 1]]
    units = units_in(rows[start]) if start < len(rows) else []
    start += bool(units)
    mark = decimal_mark(headers, rows[start : start + EVIDENCE_ROWS])
    block = RowBlock(numbers[start:], rows[start:])
    return RawTable(place, headers, [block], decimal_mark=mark, units=units, is_page=True, notes=notes)


def _plain(cell: object) -> object:
    return cell.value if isinstance(cell, CellError) else plain_cell(cell)
