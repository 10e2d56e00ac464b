"""Units that stand in a column of their own, as in a laboratory's export, are put beside their numbers."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainrule.engine.batch import Sheet
from plainrule.engine.case import DecimalMark
from plainrule.engine.cells import BLANKS, cell_text, unmistakable_text
from plainrule.engine.column_intake import read_distinct
from plainrule.engine.detail_columns import groups
from plainrule.engine.headers import split_header
from plainrule.engine.program import Program
from plainrule.rules.names import spelling_key
from plainrule.rules.syntax import DATE, Input
from plainrule.rules.units import unit_named

InputsOf = Callable[[str], list[Input]]

_UNIT_COLUMN = re.compile(r"(.*?)(?:units?|uom)$")


def inputs_by_header(*rules: Program) -> InputsOf:
    """Finds the inputs that read a header, the patient's and the items' alike."""
    levels = [level for program in rules for level in (program, *program.lists.values())]
    return lambda header: [target.reader.declared for level in levels for target in level.intake.targets(header)]


def may_hold_units(header: str) -> bool:
    return bool(_UNIT_COLUMN.fullmatch(spelling_key(header)))


def is_unit_column(header: str, inputs_of: InputsOf) -> bool:
    """Whether it is `unit` alone, or the name of an input and then `unit`."""
    found = _UNIT_COLUMN.fullmatch(spelling_key(header))
    return bool(found and (not found[1] or inputs_of(found[1])) and not inputs_of(header))


def with_units(sheet: Sheet, inputs_of: InputsOf) -> Sheet:
    """The sheet without its columns of units. Items that a cell lists are treated alike."""
    units = {header: cells for header, cells in sheet.columns.items() if is_unit_column(header, inputs_of)}
    kinds = [read_distinct(cells, type)[0] for cells in units.values()]

    def joined(header: str, cells: NDArray[Any]) -> NDArray[Any]:
        if not (
            _holds_items(cells) or (units and any(declared.unit not in (None, DATE) for declared in inputs_of(header)))
        ):
            return cells
        firsts, codes = groups(read_distinct(cells, type)[0], *kinds)
        rows = ({name: column.item(row) for name, column in {header: cells, **units}.items()} for row in firsts)
        return np.fromiter((beside_units(row, inputs_of, sheet.decimal_mark)[header] for row in rows), object)[codes]

    columns = {header: joined(header, cells) for header, cells in sheet.columns.items() if header not in units}
    return replace(sheet, columns=columns)


def _holds_items(cells: NDArray[Any]) -> bool:
    return cells.dtype == object and list in set(map(type, cells.tolist()))


def beside_units(cells: Mapping[str, object], inputs_of: InputsOf, mark: DecimalMark | None) -> dict[str, object]:
    """The cells of one case or item, with each unit written after its number."""
    units = {header: cell_text(cell) for header, cell in cells.items() if is_unit_column(str(header), inputs_of)}
    by_stem = {_UNIT_COLUMN.sub(r"\1", spelling_key(header)): text for header, text in units.items()}
    given = {stem: text for stem, text in by_stem.items() if text.casefold() not in BLANKS}
    joined: dict[str, object] = {}
    for header, cell in cells.items():
        if isinstance(cell, list):
            joined[header] = [beside_units(item, inputs_of, mark) if isinstance(item, dict) else item for item in cell]
        elif header not in units:
            unit = _unit_of(header, given, inputs_of)
            text = unmistakable_text(cell, mark) if isinstance(cell, float) else cell_text(cell)
            joined[header] = f"{text} {unit}" if unit and text[-1:].isdigit() else cell
    return joined


def _unit_of(header: str, given: Mapping[str, str], inputs_of: InputsOf) -> str | None:
    """A plain `unit` may be a ward, so it counts only where it is a unit of the input's kind."""
    for declared in inputs_of(header) if given else ():
        if declared.unit in (None, DATE):
            continue
        if named := given.get(spelling_key(split_header(header).stem)) or given.get(spelling_key(declared.name)):
            return named
        kinds = (declared.unit, *(amount.unit for amount in declared.equivalence or ()))
        if "" in given and unit_named(given[""], 2).dimension in {unit_named(kind, 2).dimension for kind in kinds}:
            return given[""]
    return None
