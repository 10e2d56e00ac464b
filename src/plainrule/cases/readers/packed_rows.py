"""Reads the regular stretches of a long delimited file as columns, with polars. Any other line is left to `csv`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from plainrule.cases.readers.lines import Lines
from plainrule.cases.readers.raw_table import Row
from plainrule.cases.source import Cells
from plainrule.engine.packed import PackedText

if TYPE_CHECKING:
    import polars as pl


class PackedRows(Sequence[Row]):
    """Rows of one width, none of them empty."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame, self.width = frame, frame.width

    def __len__(self) -> int:
        return self._frame.height

    def __getitem__(self, at: Any) -> Any:
        return PackedRows(self._frame[at]) if isinstance(at, slice) else self._frame.row(at)

    def __iter__(self) -> Iterator[Row]:
        return self._frame.iter_rows(buffer_size=100)

    def column(self, at: int) -> Cells:
        return cast(Cells, PackedText(self._frame.to_series(at)))

    def holds(self, at: int, texts: Collection[str]) -> bool:
        return self._frame.to_series(at).is_in(list(texts)).any()


def packed_rows(lines: Lines, rows: range, delimiter: str, width: int) -> PackedRows | None:
    """None unless each of these lines is a row of this width that polars and `csv` are sure to read alike."""
    import polars as pl

    # A header of our own fixes the width, and no cell can then pass for the start of a compressed file.
    header = delimiter.join(map(str, range(width))).encode()
    data = b"\n".join([header, lines.encoded(rows.start, rows.stop), b""])
    cell = rf'(?:"(?:(?:[^" ]|"")(?:[^"]|"")*)?"|[^"{delimiter}]*)'
    try:
        # polars refuses a row that is too long, but fills up one that is too short.
        if b'"' in data:
            is_whole = (
                pl.Series(lines[rows.start : rows.stop])
                .str.contains(rf"^{cell}(?:[{delimiter}]{cell}){{{width - 1}}}$")
                .all()
            )
        else:
            is_whole = np.count_nonzero(np.frombuffer(data, np.uint8) == ord(delimiter)) == (len(rows) + 1) * (
                width - 1
            )
        if not is_whole:
            return None
        frame = pl.read_csv(data, separator=delimiter, infer_schema=False, empty_string_is_null=False)
    except pl.exceptions.PolarsError:
        return None
    if b" " in data:
        frame = frame.select(pl.all().str.strip_chars_start(" "))
    if (frame.to_series(0) == "").any() and frame.select(pl.all_horizontal(pl.all() == "").any()).item():
        return None
    return PackedRows(frame)


def joined(parts: Sequence[Any]) -> Cells:
    """One column from its parts. It is packed if any of them is."""
    if not any(isinstance(part, PackedText) for part in parts):
        return np.concatenate(parts)
    import polars as pl

    series = [
        part.series if isinstance(part, PackedText) else pl.Series(part.tolist(), dtype=pl.String) for part in parts
    ]
    return cast(Cells, PackedText(pl.concat(series)))
