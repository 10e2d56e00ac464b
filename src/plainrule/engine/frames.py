"""A DataFrame as a batch of cases."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plainrule.arrays import Integers
from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.cells import cell_text
from plainrule.engine.detail_columns import detail_column
from plainrule.engine.details import OF_A_PERSON, OF_A_VISIT, detail_named, is_detail
from plainrule.engine.folding import continued, folded, item_columns, item_id_header, patient_column
from plainrule.engine.headers import id_column
from plainrule.engine.items import is_blank
from plainrule.engine.program import Program
from plainrule.engine.results import as_frame, evaluate_batch
from plainrule.engine.screening import is_screened, screen_records, with_iso_dates
from plainrule.engine.tools import tool_in, tool_used
from plainrule.engine.unit_columns import inputs_by_header, is_unit_column, with_units
from plainrule.errors import Option, PlainruleError
from plainrule.rules import syntax as s
from plainrule.rules.names import spelling_key

if TYPE_CHECKING:
    import pandas as pd


def evaluate_frame(
    rules: Program,
    frame: pd.DataFrame,
    tool: s.Tool | None,
    id_header: str | None,
    tool_header: str | None = None,
    each: str | None = None,
) -> pd.DataFrame:
    ids = frame.index.to_flat_index() if id_header is None else _column(frame, id_header)
    parts: list[tuple[s.Tool | None, Integers | None]] = (
        [*_rows_by_tool(_column(frame, tool_header), tool)] if tool_header else [(tool, None)]
    )
    headers = list(map(str, frame.columns))
    has_items = bool(rules.held and item_columns(rules, headers))
    with_details = has_items or any(map(is_screened, headers))
    wanted = (at for at, header in enumerate(headers) if rules.reads(header) or (with_details and is_detail(header)))
    inputs_of = inputs_by_header(rules)
    units = {name: _cells(frame.iloc[:, at]) for at, name in enumerate(headers) if is_unit_column(name, inputs_of)}
    sheets_of = ((at, Sheet("", {headers[at]: _cells(frame.iloc[:, at]), **units})) for at in wanted)
    read = {at: with_units(sheet, inputs_of).columns[headers[at]] for at, sheet in sheets_of}
    index, cases = frame.index, ids.array
    if has_items:
        columns = {headers[at].ljust(len(headers[at]) + headers[:at].count(headers[at])): read[at] for at in read}
        batch, firsts = _by_patient(rules, frame, id_header, columns, parts)
        index, cases = index[firsts], cases[firsts]
    else:
        # A sheet for each column, since a frame may repeat a header.
        sheets = tuple(
            Sheet(f"the table, column {at + 1}", {headers[at]: cells if rows is None else cells[rows]}, rows, tool=tool)
            for at, cells in read.items()
            for tool, rows in parts
        )
        batch = Batch(np.asarray(ids), sheets)
    results = evaluate_batch(rules, screen_records(rules, with_iso_dates(batch)), each)
    for clash in results.clashes.values():
        raise clash
    if results.cases is not None:
        return as_frame({"case": cases[results.cases], **results.columns})
    return as_frame({"case": cases, **results.columns}, index)


def keyed(rules: Program, frame: pd.DataFrame) -> tuple[pd.DataFrame, str | None]:
    """A table of items with the ids in its index as columns too, and the header that names the patients."""
    names = [name for name in frame.index.names if isinstance(name, str) and name not in frame.columns]
    if len(names) > 1 or (names and rules.reads(names[0])):
        frame = frame.assign(**{name: frame.index.get_level_values(name).to_numpy() for name in names})
    columns = {header: _cells(cells) for header, cells in frame.items() if isinstance(header, str)}
    key = id_column(columns)
    if key and (other := patient_column(rules, key, columns)):
        return frame.rename(columns={key: item_id_header(rules, list(columns)) or key}), other
    return frame, key


def _by_patient(
    rules: Program,
    frame: pd.DataFrame,
    id_header: str | None,
    columns: dict[str, NDArray[Any]],
    parts: list[tuple[s.Tool | None, Integers | None]],
) -> tuple[Batch, list[int]]:
    """The cases of a table with a row for each item, and the first row of each."""
    given = frame.index.to_flat_index() if id_header is None else _column(frame, id_header)
    if id_header is None and given.dtype.kind in "iu" and given.name is None:
        numbered = [level for header, level in item_columns(rules, list(columns)).items() if level.role(header) == "id"]
        if len(frame) > 1 and (numbered or not given.is_unique):
            raise PlainruleError("the table does not say whose each row is", "name that column with " + Option("id"))
    ids, _ = continued(rules, ["" if is_blank(name) else cell_text(name) for name in given.tolist()], columns)
    if "" in ids:
        raise PlainruleError("has no id", "give it one", f"the table, row {ids.index('') + 1}")
    whole = Sheet("the table", columns, None, np.arange(1, len(ids) + 1))
    sheets = (replace(whole if rows is None else whole.part(rows), tool=tool) for tool, rows in parts)
    batch, refused = folded(rules, Batch(np.array(ids, object), tuple(sheets)))
    for message in refused.values():
        raise PlainruleError(message)
    _refuse_two_people(batch := with_iso_dates(batch))
    firsts = {name: row for row, name in reversed(list(enumerate(ids)))}
    return batch, [firsts[name] for name in batch.ids.tolist()]


def _refuse_two_people(batch: Batch) -> None:
    for field in OF_A_PERSON + OF_A_VISIT:
        for name, texts in zip(batch.ids.tolist(), detail_column(batch, field), strict=True):
            if (
                len({spelling_key(text[:1] if field == "sex" else text) for text in texts}) > 1
                and _columns_of(batch, field) == 1
            ):
                problem = f'its rows give the {field.replace("_", " ")} as "{texts[0]}" and as "{texts[1]}"'
                raise PlainruleError(
                    problem, "these may be two patients or two scans, so check the ids", f"case {name}"
                )


def _columns_of(batch: Batch, field: str) -> int:
    return len({header for sheet in batch.sheets for header in sheet.columns if detail_named(header) == field})


def _column(frame: pd.DataFrame, header: str) -> pd.Series[Any]:
    return frame.iloc[:, list(frame.columns).index(header)]


def _cells(column: pd.Series[Any]) -> NDArray[Any]:
    """numpy would hand over a date or a duration as a count of nanoseconds."""
    return (column.astype(object) if column.dtype.kind in "mM" else column).to_numpy()


def _rows_by_tool(column: pd.Series[Any], stated: s.Tool | None) -> Iterator[tuple[s.Tool | None, Integers]]:
    codes, cells = column.factorize(use_na_sentinel=False)
    for code, cell in enumerate(cells):
        yield tool_used(tool_in(cell), stated), np.flatnonzero(codes == code)
