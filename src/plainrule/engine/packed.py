"""A long column of text that stays in polars' memory, so that no Python string is made for a cell that is a number."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from plainrule.arrays import Floats, Integers
from plainrule.engine.case import DecimalMark

if TYPE_CHECKING:
    import polars as pl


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

    def __getitem__(self, rows: int | NDArray[Any]) -> str | PackedText:
        if not isinstance(rows, np.ndarray):
            return self.item(rows)
        return PackedText(self.series.filter(rows) if rows.dtype == np.bool_ else self.series.gather(rows))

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
