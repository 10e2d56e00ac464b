"""What a user says the codes in a column mean."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from plainrule.cases.source import Cells
from plainrule.engine.anatomy import structure_name
from plainrule.engine.batch import Batch
from plainrule.engine.cells import Status, cell_text, read_number
from plainrule.errors import UsageError
from plainrule.rules.phrases import number_text


def stated_codes(texts: Iterable[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each column, with the meaning of each of its codes.

    >>> list(stated_codes(["Gender: 1=male, 0=female"]))
    [('Gender', {'1': 'male', '0': 'female'})]
    """
    for text in [texts] if isinstance(texts, str) else texts:
        match = re.fullmatch(r"([^=]+):((?:[^=,]+=[^=,]+(?:,|$))+)", text.strip())
        if not match:
            raise UsageError(f'--codes: write `{text}` as "COLUMN: CODE=MEANING, ...", like "Gender: 1=male, 0=female"')
        pairs = re.findall(r"([^=,]+)=([^=,]+)", match[2])
        yield match[1].strip(), {code.strip(): meaning.strip() for code, meaning in pairs}


def decoded(batch: Batch, texts: Iterable[str], must_occur: bool = True) -> Batch:
    """The batch with each code replaced by its meaning."""
    for column, meanings in stated_codes(texts):
        meant = {_spelling(code): meaning for code, meaning in meanings.items()}
        headers = {
            own for sheet in batch.sheets for own in sheet.columns if structure_name(own) == structure_name(column)
        }
        if must_occur and not headers:
            raise UsageError(f"--codes: the rules read no column `{column}`")
        sheets = (
            replace(
                sheet,
                columns={
                    own: _decoded(cells, meant) if own in headers else cells for own, cells in sheet.columns.items()
                },
            )
            for sheet in batch.sheets
        )
        batch = replace(batch, sheets=tuple(sheets))
    return batch


def _decoded(cells: Cells, meant: dict[str, str]) -> Cells:
    items = cells.tolist()
    distinct = {cell: meant.get(_spelling(cell), cell) for cell in set(items)}
    return np.array([distinct[cell] for cell in items], object)


def _spelling(cell: object) -> str:
    (status, value), unit = read_number(cell)
    return number_text(value) if status is Status.GIVEN and not unit else cell_text(cell).casefold()
