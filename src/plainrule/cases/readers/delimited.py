"""CSV and TSV as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from plainrule.cases.readers.lines import Lines
from plainrule.cases.readers.packed_rows import packed_rows
from plainrule.cases.readers.raw_table import (
    OPENING_ROWS,
    RawTable,
    Row,
    RowBlock,
    decimal_mark,
    header_of,
    is_empty,
    units_in,
)
from plainrule.engine.headers import id_column

_DELIMITERS = "\t;|,"
_ANNOUNCED = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)
_BLOCK_CELLS = 4000  # small enough to stay in the processor's cache
_EVIDENCE_BLOCKS = 5
LONG_TABLE_CELLS = 400_000
"""From this size on, polars saves more time than importing it takes."""
_PACKED_BLOCKS = (4, 256)
_MIN_BLOCK_ROWS = 50
_MAX_LINES_IN_A_ROW = 200


def read_delimited(lines: Lines, place: str) -> RawTable:
    announced = _ANNOUNCED.fullmatch(lines[0])
    start = 1 if announced else 0
    delimiter = announced[1] if announced and announced[1] in _DELIMITERS else _delimiter(lines)
    records = (record for record in _records(lines, start, len(lines), delimiter) if not is_empty(record[2]))
    opening = list(islice(records, OPENING_ROWS))
    position, headers = header_of([cells for _, _, cells in opening], place)
    (first, start, _), *below = opening[position:]
    units = units_in(below[0][2]) if below else []
    if units:
        start = below.pop(0)[1]
    rows = [cells for _, _, cells in below]
    quoted = all(lines[at].startswith('"') for at in (first, *(at for at, _, _ in below)))
    headers = _fitted(headers, rows, quoted)
    blocks = _blocks(lines, start, delimiter, len(headers))
    sample = list(islice(blocks, _EVIDENCE_BLOCKS))
    mark = decimal_mark(headers, [row for block in sample for row in block.rows])
    return RawTable(place, headers, chain(sample, blocks), all_text=True, decimal_mark=mark, units=units, is_page=True)


def _delimiter(lines: Sequence[str]) -> str:
    """The delimiter that cuts the most opening lines into the same number of cells."""
    opening = list(islice((line for line in lines if line.strip()), OPENING_ROWS))

    def agreement(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(cells) for _, _, cells in _records(opening, 0, len(opening), delimiter))
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))

    best = max(_DELIMITERS, key=agreement)
    # R's write.table puts spaces between quoted headers, and has one header too few.
    spaced = agreement(" ")[0] == len(opening) or any('" "' in line for line in opening[:1])
    return " " if spaced and not agreement(best)[0] else best


def _fitted(headers: list[str], rows: Sequence[Row], quoted: bool) -> list[str]:
    """The headers made as wide as most rows are, where that can be done without moving a value."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width == len(headers)), default=len(headers))
    usual = [row for row in rows if len(row) == width]
    if width <= len(headers):
        return headers if any(headers[width:]) else headers[:width]
    if all(is_empty(row[len(headers) :]) for row in usual):
        return headers + [""] * (width - len(headers))
    # R's write.table gives the row names no header. It quotes them, or else they count from one.
    counted = len(rows) > 1 and all(row[0] == str(count) for count, row in enumerate(rows, 1))
    row_names = quoted or (counted and not id_column(headers[:1]))
    return ["", *headers] if width == len(headers) + 1 and len(usual) == len(rows) and row_names else headers


def _blocks(lines: Lines, start: int, delimiter: str, width: int) -> Iterator[RowBlock]:
    """In a long file, the stretch that is tried as columns grows while it is regular, and shrinks where it is not."""
    size, (fewest, most) = max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // width), _PACKED_BLOCKS
    is_long = len(lines) * width >= LONG_TABLE_CELLS and width > 1 and delimiter != " "
    # The opening is searched for a decimal mark and the end for a footer, cell by cell.
    packed_from, packed_to, stretch = start + _EVIDENCE_BLOCKS * size, len(lines) - 2 * size, most
    while start < len(lines):
        stop = min(start + stretch * size, packed_to)
        is_tried = is_long and packed_from <= start < stop
        if is_tried and (packed := packed_rows(lines, range(start, stop), delimiter, width)):
            block, stretch = RowBlock(range(start + 1, stop + 1), packed), min(2 * stretch, most)
        elif is_tried and stretch > fewest:
            stretch = max(stretch // 4, fewest)
            continue
        else:
            block, stop = _block(lines, start, min(start + size, len(lines)), delimiter)
            packed_from = start + fewest * size if is_tried else packed_from
        yield block
        start = stop


def _block(lines: Sequence[str], start: int, stop: int, delimiter: str) -> tuple[RowBlock, int]:
    """The rows that begin before `stop`, and the line after them."""
    rows = _parsed(lines[start:stop], delimiter)
    if len(rows) == stop - start:
        return RowBlock(range(start + 1, stop + 1), rows), stop
    records = list(_records(lines, start, stop, delimiter))
    return RowBlock([first + 1 for first, _, _ in records], [cells for _, _, cells in records]), records[-1][1]


def _parsed(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    """The rows in these lines, or none if their quotes do not add up."""
    try:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return []


def _records(lines: Sequence[str], start: int, stop: int, delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each row that begins before `stop`: its first line, the line after its last, and its cells."""
    while start < stop:
        end = start + 1
        rows = _parsed(lines[start:end], delimiter)
        if not rows and (closing := _closing_line(lines, start, delimiter)):
            rows = _parsed(["\n".join(lines[start : closing + 1])], delimiter)
            end = closing + 1 if rows else end
        yield start, end, rows[0] if rows else [_unquoted(cell.strip()) for cell in lines[start].split(delimiter)]
        start = end


def _closing_line(lines: Sequence[str], start: int, delimiter: str) -> int | None:
    """Where a quoted cell that runs over several lines ends. A stray quote must not swallow the rows below it."""
    quotes = lines[start].count('"')
    for at in range(start + 1, min(start + _MAX_LINES_IN_A_ROW, len(lines))) if quotes % 2 else ():
        quotes += lines[at].count('"')
        if quotes % 2 == 0:
            counts = {line.count(delimiter) for line in lines[start : at + 1] if line}
            joined = _parsed(["\n".join(lines[start : at + 1])], delimiter)
            # Lines that each have as many cells as all of them together are rows of their own.
            return None if joined and min(counts) >= max(1, len(joined[0]) - 1) else at
    return None


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
