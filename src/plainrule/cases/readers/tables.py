"""From a grid of cells to cases: finds its ids, units and levels, and makes a sheet for each tool."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plainrule.arrays import Integers
from plainrule.cases.descriptions import with_levels
from plainrule.cases.readers.raw_table import RawTable, Row, RowBlock, is_blank
from plainrule.cases.readers.rows import RowReader
from plainrule.cases.source import TEXT, Cells, ColumnName, ReadRequest, Source, stated_unit
from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.cells import cell_text
from plainrule.engine.folding import item_columns, item_id_header, patient_column
from plainrule.engine.headers import id_column
from plainrule.engine.packed import stripped
from plainrule.engine.program import Program
from plainrule.errors import Message, Option, PlainruleError
from plainrule.rules.names import spelling_key
from plainrule.rules.syntax import Tool
from plainrule.rules.units import unit_named
from plainrule.words import listed

_PLACING = ("eventname", "repeatinstrument", "repeatinstance")
_OF_EVERY_ROW = (*_PLACING, "dataaccessgroup", "surveyidentifier")


class _Entry(NamedTuple):
    number: int
    cells: Row


def _keys(headers: Sequence[str]) -> list[str]:
    """An export has either the fields' names, such as `redcap_event_name`, or their labels, such as `Event Name`."""
    return [spelling_key(header).removeprefix("redcap") for header in headers]


def is_redcap(headers: Sequence[str]) -> bool:
    return "redcap_event_name" in headers or set(_PLACING[1:]) <= set(_keys(headers[:10]))


def by_record(grid: RawTable, id_at: int, kept: Collection[int], repeats: bool) -> RawTable:
    """The grid with the rows of each record's event merged. Each of a form's several instances stays a row.

    Unless ids may repeat, a record that is still several rows with one id is refused.
    """
    keys = _keys(grid.headers)
    placing = [keys.index(key) if key in keys else None for key in _PLACING]
    read = [at for at in kept if at and keys[at] not in _OF_EVERY_ROW]
    records: dict[str, dict[tuple[str, str], dict[str, list[_Entry]]]] = {}
    rows, failures, refused = list[_Entry](), list[str](), list[str]()
    for entry in (_Entry(*pair) for block in grid.blocks for pair in zip(*block, strict=True)):
        if len(entry.cells) != len(keys) or is_blank(entry.cells[0]):
            rows.append(entry)
            continue
        event, form, instance = ("" if at is None else cell_text(entry.cells[at]) for at in placing)
        # An instance of no form is one of a repeating event.
        forms = records.setdefault(cell_text(entry.cells[0]), {}).setdefault((event, "" if form else instance), {})
        forms.setdefault(form, []).append(entry)
    for name, events in records.items():
        merged = [entry for forms in events.values() for entry in _merged(forms.values(), read)]
        merged = merged or [next(iter(next(iter(events.values())).values()))[0]]
        ids = [cell_text(entry.cells[id_at]) for entry in merged]
        if repeats or len(set(filter(None, ids))) == len(ids) or len(ids) == 1:
            rows += merged
        else:
            refused += ids
            failures.append(
                Message(
                    f"{grid.place}, rows {listed(str(entry.number) for entry in merged[:5])}: record {name} has "
                    "values in several events or instances of a form, which may be several visits",
                    "export only the one to be used",
                )
            )
    block = RowBlock([entry.number for entry in rows], [entry.cells for entry in rows])
    return replace(grid, blocks=[block], failures=(*grid.failures, *failures), refused=tuple(filter(None, refused)))


def _merged(forms: Collection[list[_Entry]], read: Sequence[int]) -> list[_Entry]:
    """The rows of one event that hold something to be read, each with what the event holds only once."""
    filled = [[entry for entry in form if not all(is_blank(entry.cells[at]) for at in read)] for form in forms]
    single = [form[0] for form in filled if len(form) == 1]
    several = [entry for form in filled if len(form) > 1 for entry in form]
    merged = []
    for group in [[*single, entry] for entry in several] or filter(None, [single]):
        columns = zip(*(entry.cells for entry in group), strict=True)
        given = [[cell for cell in column if not is_blank(cell)] for column in columns]
        if any(len(set(given[at])) > 1 for at in read):
            return single + several
        merged.append(_Entry(group[-1].number, [cells[-1] if cells else "" for cells in given]))
    return merged


def read_table(grid: RawTable, request: ReadRequest) -> Source:
    headings = _headings(grid, request)
    id_at = _id_position(grid, headings, request.id_column)
    tool_at = next((at for at, heading in enumerate(headings) if spelling_key(heading.name) == "measuredwith"), None)
    kept = [at for at, heading in enumerate(headings) if heading.name and at != tool_at and request.keeps(heading)]
    if is_redcap(grid.headers):
        id_at = id_at or 0
        grid = by_record(grid, id_at, {*kept, id_at, tool_at or 0}, request.repeats or bool(request.listing))
    levels = item_columns(request.listing, [headings[at].header for at in kept]) if request.listing else {}
    of_items = {at for at in kept if headings[at].header in levels}
    reader = RowReader(grid, id_at, {at for at in (*kept, id_at, tool_at) if at is not None}, of_items)
    if id_at is None and headings and not headings[0].name and _are_row_names(reader.cells.get(0)):
        id_at = 0
    if grid.encoding_is_guess:
        reader.check_letters([at for at in reader.cells if at == id_at or not request.repeats])
    if request.listing and of_items:
        id_at, ids = _ids_of_items(request.listing, reader, id_at, headings, kept, bool(request.id_column), grid.place)
    else:
        ids = reader.counted() if id_at is None else _as_text(reader.cells[id_at])
    good = np.ones(len(ids), np.bool_) if id_at is None else reader.named(ids)
    by_tool = reader.tools(None if tool_at is None else _as_text(reader.cells[tool_at]), request.tool, ids, good)
    columns = [(headings[at].header, at, _described(reader.cells[at], grid, at, headings[at], request)) for at in kept]
    sheets = list(_sheets(grid, columns, reader.numbers))
    return Source(
        grid.place,
        Batch(ids, tuple(_part(sheet, rows, tool) for tool, rows in by_tool.items() for sheet in sheets)).only(good),
        {name: headings[at] for at, name in enumerate(grid.headers) if name and at != tool_at},
        id_header=None if id_at is None else headings[id_at].header,
        numbered=id_at is None,
        refused=frozenset(reader.refused),
        failures=tuple(reader.failures),
        notes=(*grid.notes, *reader.notes),
        descriptions={headings[at].name: said for at in kept if (said := grid.descriptions.get(grid.headers[at]))},
    )


def _ids_of_items(
    rules: Program,
    reader: RowReader,
    id_at: int | None,
    headings: list[ColumnName],
    kept: list[int],
    is_chosen: bool,
    place: str,
) -> tuple[int | None, Cells]:
    """The patients' column and ids in a table with a row for each item. A plain `id` may turn into the items' own."""
    columns = {headings[at].header: cells for at, cells in reader.cells.items() if at in kept or at == id_at}
    if id_at is None:
        for header, level in item_columns(rules, list(columns)).items():
            if level.role(header) == "id" and len(reader.numbers) > 1:
                remedy = "add the patient's id to it, or name that column with " + Option("id_column")
                raise PlainruleError(f"has a row for each {level.item}, but does not say whose each is", remedy, place)
        return None, reader.counted()
    if not is_chosen and (other := patient_column(rules, headings[id_at].header, columns)):
        if name := item_id_header(rules, list(columns)):
            columns[name], headings[id_at] = columns.pop(headings[id_at].header), ColumnName(name)
            kept.append(id_at)
        id_at = [heading.header for heading in headings].index(other)
    columns.pop(headings[id_at].header)
    return id_at, reader.with_items(rules, _as_text(reader.cells[id_at]), columns)


def _headings(grid: RawTable, request: ReadRequest) -> list[ColumnName]:
    units = dict(enumerate(grid.units))
    for at, name in enumerate(grid.headers):
        said = grid.descriptions[name].unit if name in grid.descriptions else None
        # A format only implies its units, so a sidecar's come first.
        if said and not unit_named(said).is_label and (grid.tool or not units.get(at)):
            units[at] = said
    return [request.heading(name, units.get(at)) for at, name in enumerate(grid.headers)]


def _described(cells: Cells, grid: RawTable, at: int, heading: ColumnName, request: ReadRequest) -> Cells:
    """A column with its sidecar's levels. A unit there other than the one it would be read in refuses the table."""
    if not (said := grid.descriptions.get(grid.headers[at])):
        return cells
    inputs = request.inputs_of(heading.header) if request.inputs_of else None
    usual = "years" if spelling_key(heading.name) == "age" else None
    taken = stated_unit(heading.header) or next((declared.unit for declared in inputs or () if declared.unit), usual)
    if (
        said.unit
        and taken
        and unit_named(said.unit) != unit_named(taken)
        and spelling_key(said.unit) != spelling_key(taken)
    ):
        raise PlainruleError(
            f"`{heading.name}` would be read in {taken}, but its sidecar gives the unit `{said.unit}`",
            f"give the sidecar a unit that agrees with the header, and is written like `{taken}`",
            grid.place,
        )
    return with_levels(cells, said.levels, inputs) if said.levels else cells


def _id_position(grid: RawTable, headings: Sequence[ColumnName], asked: str | None) -> int | None:
    names = [heading.name for heading in headings]
    if asked:
        for spelled in (str, spelling_key):
            for choices in (grid.headers, names):
                if (key := spelled(asked)) in (keys := [spelled(choice) for choice in choices]):
                    return keys.index(key)
    if grid.id_position is not None:
        return grid.id_position
    usual = id_column(names)
    return None if usual is None else names.index(usual)


def _are_row_names(cells: Cells | None) -> bool:
    """Whether a first column without a header holds ids. R and pandas put row counts there, which are none."""
    names = [] if cells is None else _as_text(cells).tolist()
    counts = all(name.isdecimal() and (name == "0" or name[0] != "0") for name in names)
    return not counts and all(names)


def _as_text(cells: Cells) -> Cells:
    return stripped(cells) if cells.dtype == TEXT else np.array(list(map(cell_text, cells.tolist())), TEXT)


def _sheets(grid: RawTable, columns: list[tuple[str, int, Cells]], numbers: Integers) -> Iterator[Sheet]:
    """A repeated header goes into a sheet of its own, so that the engine compares the two columns."""
    first: dict[str, Cells] = {}
    repeats = []
    for header, at, cells in columns:
        if header in first:
            repeats.append((f"{grid.place}, column {at + 1}", {header: cells}))
        first.setdefault(header, cells)
    for place, by_header in [(grid.place, first), *repeats]:
        yield Sheet(place, by_header, None, numbers, decimal_mark=grid.decimal_mark)


def _part(sheet: Sheet, rows: Integers, tool: Tool | None) -> Sheet:
    assert sheet.row_numbers is not None
    return replace(sheet if len(rows) == len(sheet.row_numbers) else sheet.part(rows), tool=tool)
