"""A case as plain data and back. It goes by the fields of `Case`, so that whatever the engine reads is replayed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime, time
from decimal import Decimal
from functools import cache
from numbers import Real
from typing import Any

from plainrule.engine.case import Case, Record
from plainrule.engine.cells import cell_text
from plainrule.engine.serial import Data


def case_as_dict(case: Case) -> Data:
    data: Data = _plain(case)
    return data


def case_from_dict(data: Data) -> Case:
    return _case_reader()(data)


def _cell(cell: object) -> object:
    """What JSON can hold of a cell, such that it is read the same."""
    if cell is None or type(cell) in (str, int, bool):
        return cell
    if type(cell) is float or isinstance(cell, Real | Decimal):
        number = float(cell)
        return number if math.isfinite(number) else repr(number).replace("inf", "1e999")
    return cell_text(cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell)


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Record):
        value = value._replace(cells={str(header): _cell(cell) for header, cell in value.cells.items()})
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value]


@cache
def _case_reader() -> Callable[[Data], Case]:
    from pydantic import TypeAdapter

    return TypeAdapter(Case).validate_python
