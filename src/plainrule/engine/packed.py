"""A long column of text that stays in polars' memory, so that no Python string is made for a cell that is a number."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import length_hint
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from plainrule.arrays import Flags, Floats, Integers
from plainrule.engine.case import DecimalMark

if TYPE_CHECKING:
    import polars as pl

_SPACES = "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
"""What Python takes for white space."""


@dataclass(frozen=True, slots=True, eq=False)
class PackedText:
    """Stands in a sheet for a read-only array of strings. numpy's functions take it as one, at the cost of a copy."""

    series: pl.Series
    dtype: ClassVar[np.dtype[Any]] = np.dtypes.StringDType()

    @classmethod
    def of(cls, codes: Integers, texts: Sequence[str]) -> PackedText:
        import polars as pl

        return cls(pl.Series(texts, dtype=pl.String).gather(codes))

    def __len__(self) -> int:
        return len(self.series)

    def __iter__(self) -> Iterator[str]:
        return iter(self.tolist())

    def __getitem__(self, rows: int | slice | ArrayLike) -> str | PackedText:
        if isinstance(rows, int | np.integer):
            return self.item(int(rows))
        if isinstance(rows, slice):
            return PackedText(self.series[rows])
        rows = np.asarray(rows)
        return PackedText(
            self.series.filter(rows) if rows.dtype == np.bool_ else self.series.gather(rows.astype(np.intp))
        )

    def __eq__(self, other: object) -> Any:
        return np.asarray(self) == other

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self.astype(dtype or self.dtype)

    def astype(self, dtype: DTypeLike) -> NDArray[Any]:
        return np.array(self.tolist(), dtype)

    def item(self, row: int) -> str:
        return str(self.series.item(int(row)))

    def tolist(self) -> list[str]:
        return self.series.to_list()

    def numbers(self, decimal_mark: DecimalMark | None) -> Floats:
        """NaN for each cell that is not plainly a number."""
        texts = self.series
        if decimal_mark == ",":
            texts = texts.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        return texts.cast(float, strict=False).to_numpy()

    def distinct(self) -> tuple[Integers, list[str]]:
        """Each cell's position among the different texts, and those texts."""
        import polars as pl

        texts = self.series.unique(maintain_order=True)
        return self.series.cast(pl.Enum(texts)).to_physical().to_numpy().astype(np.intp), texts.to_list()

    def emptied(self, before: str, is_gap: Callable[[str], object]) -> PackedText:
        """Without the gaps among the texts that sort before this one."""
        gaps = list(filter(is_gap, self.series.filter(self.series < before).unique().to_list()))
        return PackedText(self.series.replace(gaps, "")) if gaps else self


def stripped(texts: NDArray[Any]) -> NDArray[Any]:
    if isinstance(texts, PackedText):
        return cast(NDArray[Any], PackedText(texts.series.str.strip_chars(_SPACES)))
    return np.strings.strip(texts, _SPACES)


def lengths(cells: NDArray[Any]) -> Integers:
    """Of each text or list. Any other cell has none."""
    if isinstance(cells, PackedText):
        return cells.series.str.len_chars().to_numpy()
    return np.fromiter(map(length_hint, cells.tolist()), np.intp, len(cells))


def holding(texts: NDArray[Any], part: str) -> Flags:
    """Which texts have this part after their first character."""
    if isinstance(texts, PackedText):
        return (texts.series.str.find(part, literal=True) > 0).fill_null(False).to_numpy()
    return np.strings.find(texts, part) > 0


def hashes(texts: NDArray[Any]) -> NDArray[Any]:
    if isinstance(texts, PackedText):
        return texts.series.hash().to_numpy()
    return np.fromiter(map(hash, texts), np.int64, len(texts))
