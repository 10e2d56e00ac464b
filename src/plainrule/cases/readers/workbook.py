"""Excel and OpenDocument workbooks."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from plainrule.cases.readers.merged_cells import Span, filled_down, ods_spans
from plainrule.cases.readers.number_formats import as_id, as_percent, formats_in, has_id_format, member
from plainrule.cases.readers.raw_table import (
    EVIDENCE_ROWS,
    MAX_CELLS,
    OPENING_ROWS,
    RawTable,
    Row,
    RowBlock,
    decimal_mark,
    header_of,
    is_empty,
    plain_cell,
    units_in,
)
from plainrule.cases.source import ReadRequest, stated_unit
from plainrule.engine.details import is_detail
from plainrule.engine.headers import id_column
from plainrule.errors import PlainruleError
from plainrule.words import listed, suggest

MAX_UNPACKED_MEGABYTES = 500

_UNREADABLE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, SyntaxError)
_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')


def _as_shown(grid: RawTable, data: bytes, sheet: str, request: ReadRequest) -> RawTable:
    """The grid with its ids, patient details and percentages as the sheet shows them."""
    (block,) = grid.blocks
    ids, percents = (
        [
            at
            for at in range(len(grid.headers))
            if holds(grid, at, request) and any(_is_number(row[at]) for row in block.rows)
        ]
        for holds in (_holds_ids, _holds_percents)
    )
    try:
        shown = dict.fromkeys(ids if ids and has_id_format(data) else (), as_id) | dict.fromkeys(percents, as_percent)
        if not shown:
            return grid
        rows = [list(row) for row in block.rows]
        for row, codes in zip(rows, formats_in(data, sheet, block.numbers, list(shown)), strict=False):
            for at, code in codes.items():
                row[at] = shown[at](row[at], code)
    except (LookupError, TypeError, ValueError, SyntaxError, OSError, AssertionError, struct.error) as error:
        raise PlainruleError(f"its number formats cannot be read ({error})", "save it again", grid.place) from error
    return replace(grid, blocks=[RowBlock(block.numbers, rows)])


def _is_number(cell: object) -> bool:
    return type(cell) in (int, float)


def _holds_ids(grid: RawTable, at: int, request: ReadRequest) -> bool:
    name = request.heading(grid.headers[at]).name
    is_asked = (request.id_column or "").casefold() in (name.casefold(), grid.headers[at].casefold())
    return bool(at == 0 or is_detail(name) or id_column([name]) or is_asked)


def _holds_percents(grid: RawTable, at: int, request: ReadRequest) -> bool:
    """Whether the column will be read in percent. Any other takes 25% as the fraction that the cell holds."""
    header = request.heading(grid.headers[at], grid.units[at] if grid.units else None).header
    inputs = request.inputs_of(header) if request.inputs_of else ()
    return "%" in ([stated_unit(header)] if stated_unit(header) else [declared.unit for declared in inputs])


def read_workbook(data: bytes, place: str, sheet: str | None, request: ReadRequest) -> RawTable:
    """The sheet of that name, else the first with a column of ids, else the widest."""
    try:
        _check_size(data, place)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            remedy = suggest(sheet, book.sheet_names, f"it has {listed(book.sheet_names)}")
            raise PlainruleError(f"there is no sheet `{sheet}`", remedy, place)
        name, grid = _chosen(book, place) if sheet is None else (sheet, _grid(book, sheet, place, ()))
        (block,) = _as_shown(grid, data, name, request).blocks
        return replace(grid, blocks=[filled_down(block, _spans(book, data, name, block))])
    except _UNREADABLE as error:
        message = f"{place}: this is not a workbook that can be read ({error}); save it again as xlsx, with no password"
        raise PlainruleError(message) from error


def _spans(book: CalamineWorkbook, data: bytes, sheet: str, block: RowBlock) -> list[Span]:
    """Finding them means reading the sheet again, which one without gaps is spared."""
    if not any("" in row for row in block.rows):
        return []
    if data.startswith(b"PK") and (content := member(data, "content.xml")):
        return list(ods_spans(content, sheet))
    ranges = book.get_sheet_by_name(sheet, load_merged_cells=True).merged_cell_ranges
    return [Span(top + 1, bottom + 1, left) for (top, left), (bottom, _) in ranges]


def _check_size(data: bytes, place: str) -> None:
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_MEGABYTES * 10**6:
            raise PlainruleError(f"a workbook may unpack to at most {MAX_UNPACKED_MEGABYTES} MB", "save as CSV", place)
        for name in archive.namelist():
            with archive.open(name) as part:
                extent = _EXTENT.search(part.read(4096))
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
    position, headers = header_of(rows[:OPENING_ROWS], place)
    start = position + 1
    units = units_in(rows[start]) if start < len(rows) else []
    start += bool(units)
    mark = decimal_mark(headers, rows[start : start + EVIDENCE_ROWS])
    block = RowBlock(numbers[start:], rows[start:])
    return RawTable(place, headers, [block], decimal_mark=mark, units=units, is_page=True, notes=notes)


def _plain(cell: object) -> object:
    return cell.value if isinstance(cell, CellError) else plain_cell(cell)
