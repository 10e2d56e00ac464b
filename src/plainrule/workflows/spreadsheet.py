"""Writes columns as a table that a spreadsheet opens without running anything in it."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainrule.cases.readers.delimited import LONG_TABLE_CELLS
from plainrule.engine.packed import PackedText
from plainrule.engine.results import TextColumn
from plainrule.errors import UsageError
from plainrule.writer import write_whole

Column = TextColumn | NDArray[Any]
"""Coded text, an array of text, or an array of numbers with NaN for a gap."""
Columns = dict[str, Column]

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", "": ","}
_FORMULA = re.compile(r"(?!-[\d.]+$)\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_NEEDS_CARE = re.compile(r'[",;\t\r\n]|^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]')
_ROWS_AT_ONCE = 50_000


def separator_for(path: Path) -> str:
    if path.suffix.lower() not in _SEPARATORS:
        raise UsageError("a table is written as .csv or .tsv, which any spreadsheet opens", place=path)
    return _SEPARATORS[path.suffix.lower()]


def write_table(columns: Columns, path: Path) -> None:
    write_whole(path, table_content(columns, separator_for(path)))


def table_content(columns: Columns, separator: str = ",") -> Iterator[bytes]:
    yield (separator.join(map(text_cell, columns)) + "\n").encode()
    escaped = [
        TextColumn(column.codes, list(map(text_cell, column.texts))) if isinstance(column, TextColumn) else column
        for column in columns.values()
    ]
    size = len(escaped[0].codes if isinstance(escaped[0], TextColumn) else escaped[0])
    lines = _lines_by_polars if size * len(escaped) >= LONG_TABLE_CELLS else _lines
    for start in range(0, size, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        block = [
            TextColumn(one.codes[rows], one.texts) if isinstance(one, TextColumn) else one[rows] for one in escaped
        ]
        yield lines(block, separator)


def _lines(columns: Sequence[Column], separator: str) -> bytes:
    return ("\n".join(map(separator.join, zip(*map(_cells, columns), strict=True))) + "\n").encode()


def _cells(column: Column) -> list[str]:
    if isinstance(column, TextColumn):
        return list(map(column.texts.__getitem__, column.codes.tolist()))
    if column.dtype.kind in "fiu":
        return [repr(number) if number == number else "" for number in column.tolist()]
    return list(map(text_cell, column.tolist()))


def _lines_by_polars(columns: Sequence[Column], separator: str) -> bytes:
    """The same bytes as `_lines` gives."""
    import polars as pl

    def series(column: Column) -> pl.Series:
        if isinstance(column, TextColumn):
            return PackedText.of(*column).series
        if column.dtype.kind in "iu":
            return pl.Series(column)
        if column.dtype.kind == "f":
            cells = pl.Series(column.astype(np.float64, copy=False), nan_to_null=True)
            # Python takes to exponents sooner, and pads them.
            odd = np.flatnonzero((np.abs(column) < 1.1e-4) & (column != 0))
        else:
            cells = column.series if isinstance(column, PackedText) else pl.Series(column.tolist(), dtype=pl.String)
            odd = cells.str.contains(r"^\W|[\",;\t\r\n]").arg_true().to_numpy()
        return cells.cast(str).clone().scatter(odd, _cells(column[odd])) if len(odd) else cells

    written = io.BytesIO()
    frame = pl.DataFrame({str(at): series(column) for at, column in enumerate(columns)})
    frame.write_csv(written, separator=separator, include_header=False, quote_style="never")
    return written.getvalue()


def text_cell(text: str) -> str:
    """Text that cannot be taken for a formula. Numbers never come this way, so they keep their minus signs.

    >>> text_cell("=cmd()"), text_cell("a, b")
    ("'=cmd()", '"a, b"')
    """
    if not _NEEDS_CARE.search(text):
        return text
    text = f"'{text}" if _FORMULA.match(text) else text
    return '"{}"'.format(text.replace('"', '""')) if re.search(r'[",;\t\r\n]', text) else text
