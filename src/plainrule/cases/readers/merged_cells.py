"""A cell that is merged down a column holds for every row that it spans, as the sheet shows."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from plainrule.cases.readers.number_formats import TABLE, ods_rows
from plainrule.cases.readers.raw_table import RowBlock

_SPANS_ROWS = re.compile(rb'number-rows-spanned="(?!1")')


class Span(NamedTuple):
    """Rows count from one and columns from zero."""

    first_row: int
    last_row: int
    column: int


def ods_spans(content: bytes, sheet: str) -> Iterator[Span]:
    """calamine gives those of every format but OpenDocument."""
    number = 1
    for row in ods_rows(content, sheet) if _SPANS_ROWS.search(content) else ():
        column = 0
        for cell in row:
            if (height := int(cell.get(f"{TABLE}number-rows-spanned", 1))) > 1:
                yield Span(number, number + height - 1, column)
            column += int(cell.get(f"{TABLE}number-columns-repeated", 1))
        number += int(row.get(f"{TABLE}number-rows-repeated", 1))


def filled_down(block: RowBlock, spans: Sequence[Span]) -> RowBlock:
    """A span that starts above the block, as one in the header does, fills nothing.

    >>> filled_down(RowBlock([2, 3, 5], [["F"], [""], [""]]), [Span(2, 4, 0), Span(1, 5, 0)]).rows
    [['F'], ['F'], ['']]
    """
    numbers, rows = block.numbers, list(block.rows)
    for first_row, last_row, column in spans:
        first, end = bisect_left(numbers, first_row), bisect_right(numbers, last_row)
        if first < end and numbers[first] == first_row and column < len(rows[first]):
            for at in range(first + 1, end):
                rows[at] = [*rows[at][:column], rows[first][column], *rows[at][column + 1 :]]
    return RowBlock(numbers, rows)
