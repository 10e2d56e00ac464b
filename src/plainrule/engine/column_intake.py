"""Takes in a batch. Plain numbers go through in bulk, and each other distinct cell through the one-case reader."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from plainrule.arrays import Flags, Floats, Integers
from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.bits import Cutoff, cutoffs_on, sweep
from plainrule.engine.bounds import bounds_of
from plainrule.engine.case import DecimalMark
from plainrule.engine.causes import CaseSet
from plainrule.engine.cells import CellStatus
from plainrule.engine.intake import InputTarget, Intake
from plainrule.engine.packed import PackedText
from plainrule.engine.plan import Plan

_MILLION, _EXACT = 10**6, 10**15
_T = TypeVar("_T")

STATUSES = list(CellStatus)
GIVEN, MISSING, CENSORED = map(STATUSES.index, (CellStatus.GIVEN, CellStatus.MISSING, CellStatus.CENSORED))


@dataclass(frozen=True, slots=True)
class InputColumn:
    values: Floats
    """NaN wherever there is no usable value. This may be the caller's own array."""
    statuses: NDArray[np.int8] | None
    """Positions in STATUSES, or None when every value is usable."""
    holding: Mapping[Cutoff, CaseSet] = field(default_factory=dict)
    """Where some of the plan's cutoffs hold, if that was found on the way."""
    censored: tuple[Floats, Floats] | None = None
    """The ends of the censored cells, if there are any, and NaN for the others."""


@dataclass(slots=True)
class BatchInputs:
    inputs: dict[str, InputColumn] = field(default_factory=dict)
    objections: dict[str, Flags] = field(default_factory=dict)
    clashing: set[int] = field(default_factory=set)
    """The cases for which two sources disagree."""


def take_batch(batch: Batch, intake: Intake, plan: Plan) -> BatchInputs:
    taken = BatchInputs()
    parts: defaultdict[str, list[tuple[Sheet, InputColumn]]] = defaultdict(list)
    for sheet in batch.sheets:
        unfit = intake.objections(sheet.tool)
        told = intake.tool_cells(sheet.columns, sheet.tool)
        added = {header: np.full(len(batch.rows_of(sheet)), cell) for header, cell in told.items()}
        for header, cells in {**sheet.columns, **added}.items():
            for target in intake.targets(header):
                cutoffs = cutoffs_on(target.name, plan) if sheet.cases is None else ()
                column = _read(cells, target, sheet.decimal_mark, cutoffs)
                parts[target.name].append((sheet, column))
                if target.name in unfit:
                    objected = taken.objections.setdefault(unfit[target.name], np.zeros(len(batch), np.bool_))
                    rows = slice(None) if sheet.cases is None else sheet.cases
                    objected[rows] |= True if column.statuses is None else column.statuses != MISSING
    for screening, cases in batch.screenings:
        for reason in screening.objections:
            taken.objections[reason] = taken.objections.get(reason, False) | cases
    for name in plan.inputs:
        whole = len(parts[name]) == 1 and parts[name][0][0].cases is None
        taken.inputs[name] = parts[name][0][1] if whole else _merged(parts[name], len(batch), taken.clashing)
    return taken


def _merged(parts: list[tuple[Sheet, InputColumn]], size: int, clashing: set[int]) -> InputColumn:
    values, statuses = np.full(size, np.nan), np.full(size, MISSING, np.int8)
    ends = (values.copy(), values.copy()) if any(column.censored for _, column in parts) else None
    for sheet, column in parts:
        given = np.full(len(column.values), GIVEN, np.int8) if column.statuses is None else column.statuses
        present = given != MISSING
        cases = np.flatnonzero(present) if sheet.cases is None else sheet.cases[present]
        new_values, new_statuses = column.values[present], given[present]
        differs = (statuses[cases] != new_statuses) | ((new_statuses == GIVEN) & (values[cases] != new_values))
        for merged, end in zip(ends, column.censored, strict=True) if ends and column.censored else ():
            differs |= (new_statuses == CENSORED) & (merged[cases] != end[present])
            merged[cases] = end[present]
        clashing.update(cases[differs & (statuses[cases] != MISSING)].tolist())
        values[cases], statuses[cases] = new_values, new_statuses
    return InputColumn(values, statuses, censored=ends)


def _read(
    cells: NDArray[Any], target: InputTarget, decimal_mark: DecimalMark | None, cutoffs: Collection[Cutoff]
) -> InputColumn:
    numbers, low, high = _in_bulk(cells, target, decimal_mark)
    # Where no mark is known, `12.220` may be thousands.
    low = low if decimal_mark or cells.dtype.kind in "fiu" else max(low, target.reader.least_certain)
    holding = sweep(numbers, low, high, cutoffs)
    if holding is not None:
        return InputColumn(numbers, None, holding)
    odd = np.flatnonzero(~((numbers >= low) & (numbers <= high)))
    values, statuses = numbers.copy(), np.full(len(cells), GIVEN, np.int8)
    codes, meanings = read_distinct(cells[odd], lambda cell: target.reader.read(cell, target.header_unit, decimal_mark))
    values[odd] = np.array([value if status is CellStatus.GIVEN else np.nan for status, value in meanings])[codes]
    statuses[odd] = np.array([STATUSES.index(status) for status, _ in meanings], np.int8)[codes]
    if all(status is not CellStatus.CENSORED for status, _ in meanings):
        return InputColumn(values, statuses)
    ends = np.full((2, len(cells)), np.nan)
    ends[:, odd] = np.array([bounds_of(value) for _, value in meanings])[codes].T
    ends[:, statuses != CENSORED] = np.nan
    return InputColumn(values, statuses, censored=(ends[0], ends[1]))


def _in_bulk(cells: NDArray[Any], target: InputTarget, decimal_mark: DecimalMark | None) -> tuple[Floats, float, float]:
    """The plain numbers in the input's unit, and the range in which they need no closer look."""
    reader = target.reader
    if target.low <= target.high:
        return plain_numbers(cells, decimal_mark), target.low, target.high
    if reader.declared.codes or not (target.header_unit and (given := reader.convertible(target.header_unit))):
        return np.full(len(cells), np.nan), 1, 0
    return _converted(plain_numbers(cells, decimal_mark), given.factor / reader.unit.factor), *reader.plain_range(None)


def _converted(numbers: Floats, factor: Fraction) -> Floats:
    """The same bits as `convert` gives, by one division of exact whole numbers. NaN where that cannot be done."""
    above, below = (factor / _MILLION).as_integer_ratio()
    if max(above, below) >= _EXACT:
        return np.full(len(numbers), np.nan)
    with np.errstate(all="ignore"):
        millionths = np.rint(numbers * _MILLION)
        # A negative number may be a code for a gap.
        is_exact = (millionths / _MILLION == numbers) & (numbers > 0) & (millionths * above < _EXACT)
        return np.where(is_exact, millionths * above / below, np.nan)


def read_distinct(cells: NDArray[Any], read: Callable[[object], _T]) -> tuple[Integers, list[_T]]:
    """The meaning of each distinct cell, and for every cell which of those it has."""
    if isinstance(cells, PackedText):
        codes, texts = cells.distinct()
        return codes, list(map(read, texts))
    if cells.dtype.kind in "fiub":
        distinct, codes = np.unique(cells, return_inverse=True)
        return codes, [read(cell) for cell in distinct.tolist()]
    # An object that is no text or date is told apart by its repr, as True is not 1 and a list has no hash.
    items = cells.tolist()
    is_text = set(map(type, items)) == {str}
    keys = (
        items if is_text else [cell if type(cell) is str or isinstance(cell, date) else (repr(cell),) for cell in items]
    )
    samples = dict(zip(keys, items, strict=True))
    position = {key: at for at, key in enumerate(samples)}
    return np.fromiter(map(position.__getitem__, keys), np.intp, len(keys)), list(map(read, samples.values()))


def each_replaced(cells: NDArray[Any], replacement: Callable[[object], object]) -> NDArray[Any]:
    """The replacement of each cell, asked for once for each distinct one. That of a text must be a text."""
    codes, found = read_distinct(cells, replacement)
    if isinstance(cells, PackedText):
        return cast(NDArray[Any], PackedText.of(codes, found))
    return np.fromiter(found, object, len(found))[codes]


def plain_numbers(cells: NDArray[Any], decimal_mark: DecimalMark | None) -> Floats:
    """The cells that are plainly numbers, and NaN for all that need a closer look."""
    if cells.dtype.kind in "fiu":
        return cells.astype(np.float64, copy=False)
    if isinstance(cells, PackedText):
        return cells.numbers(decimal_mark)
    items = cells.tolist()
    if cells.dtype.kind not in "TU":
        items = [cell if type(cell) is str else repr(cell) if type(cell) in (float, int) else "" for cell in items]
        if decimal_mark == ",":
            return np.full(len(items), np.nan)
    if decimal_mark == ",":
        items = ["" if "." in cell else cell.replace(",", ".") for cell in items]
    # Python would also read `1_000`, and the digits of other scripts.
    together = "".join(items)
    if "_" in together or not together.isascii():
        items = [cell if cell.isascii() and "_" not in cell else "" for cell in items]
    try:
        return np.fromiter(map(float, items), np.float64, len(items))
    except ValueError:
        return np.fromiter(map(_float_or_nan, items), np.float64, len(items))


def _float_or_nan(text: str) -> float:
    try:
        return float(text) if text else math.nan
    except ValueError:
        return math.nan
