"""What an entry holds of a case and its trace. A case is stored by the fields of `Case`, so that all of it replays."""

import math
from collections.abc import Callable, Mapping, Set
from dataclasses import fields, is_dataclass
from datetime import datetime, time
from decimal import Decimal
from functools import cache
from numbers import Real
from typing import Any

from plainrule.engine import Trace
from plainrule.engine.case import Case, Record
from plainrule.engine.cells import cell_text
from plainrule.engine.explained import Explained
from plainrule.engine.serial import Data
from plainrule.rules import syntax as s


def case_as_dict(case: Case) -> Data:
    data: Data = _plain(case)
    return data


def case_from_dict(data: Data) -> Case:
    previous = data.get("previous")
    return _case_reader()(_with_marks(data) | ({"previous": _with_marks(previous)} if previous else {}))


def _with_marks(holder: Data) -> Data:
    """Only versions that never chose a decimal mark by the plausible range stored an unknown one, as null."""
    records = (one | {"decimal_mark": "?"} if one.get("decimal_mark", "") is None else one for one in holder["records"])
    return holder | {"records": list(records)}


def _cell(cell: object) -> Any:
    """What JSON can hold of a cell, such that it is read the same."""
    if cell is None or type(cell) in (str, int, bool):
        return cell
    if isinstance(cell, Mapping):
        return {str(header): _cell(part) for header, part in cell.items()}
    if isinstance(cell, list | tuple | Set):
        return [_cell(part) for part in (sorted(cell, key=str) if isinstance(cell, Set) else cell)]
    if type(cell) is float or isinstance(cell, Real | Decimal):
        number = float(cell)
        return number if math.isfinite(number) else repr(number).replace("inf", "1e999")
    return cell_text(cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell)


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Record):
        value = value._replace(cells=_cell(value.cells))._asdict()
        if value["decimal_mark"] is None:
            del value["decimal_mark"]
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


def trace_data(trace: Trace) -> Data:
    """All that was concluded. Margins and sentences follow from it, and their wording may change between versions."""
    courses = {one.name: str(one.course) for one in trace.follow_up.developments} if trace.follow_up else {}
    items = {item.title: _results(item) for item in trace.all_items()}
    return _results(trace) | {"courses": courses} | ({"items": items} if trace.rules.lists else {})


def inputs_read(data: Data) -> Data:
    """All that the rules read, from a result of `trace_data`: a censored value's bounds, a list's length, its items.

    >>> inputs_read({"inputs": {}, "lengths": {"nodules": 1}, "items": {"nodule a": {"inputs": {"size": 7.0}}}})
    {'nodules': 1, 'size of nodule a': 7.0}
    """
    found = {name: data.get("bounds", {}).get(name, value) for name, value in data["inputs"].items()}
    found |= data.get("lengths", {})
    for title, item in sorted(data.get("items", {}).items()):
        found |= {f"{name} of {title}": value for name, value in inputs_read(item).items()}
    return found


def _results(trace: Explained) -> Data:
    """For the patient, or for one item."""
    rules = trace.rules
    fired, unknown = [], []
    for block in rules.plan.steps.values():
        if isinstance(block, s.Block) and block.kind is not s.Kind.DECIDE and not trace.is_withheld(block.name):
            truths = {f"{block.name}.{rule.name}": trace.evidence.holds(rule.when) for rule in block.rules}
            fired += [name for name, truth in truths.items() if truth]
            unknown += [name for name, truth in truths.items() if truth is None]
    decisions = trace.decisions.items()
    categories = rules.plan.categories
    return {
        "inputs": {name: (trace.category if name in categories else trace.number)(name) for name in rules.plan.inputs},
        "values": trace.values,
        "decisions": {
            name: {"outcome": decision.outcome, "rule": decision.rule, "needs": list(decision.needs)}
            for name, decision in decisions
        },
        "fired": sorted(fired + [f"{name}.{decision.rule}" for name, decision in decisions if decision.rule]),
        "unknown": sorted(unknown),
    } | (_since_format_2(trace) if rules.plan.bounded else {})


def _since_format_2(trace: Explained) -> Data:
    numbers = (name for name in (*trace.readings, *trace.rules.computed) if name not in trace.rules.plan.categories)
    return {
        "bounds": {name: bounds.as_json() for name in numbers if (bounds := trace.bounds(name))},
        "lengths": {name: None if items is None else len(items) for name, items in trace.items.items()},
        "recommendations": [
            [one.text, *(day.isoformat() for day in (one.earliest, one.latest) if day)] for one in trace.recommendations
        ],
    }


def differences(logged: Data, now: Data) -> list[str]:
    """How two results of `trace_data` differ.

    >>> differences({"values": {"sum": 3.0, "half": 1.5}}, {"values": {"sum": 3.1, "half": 1.5}})
    ['sum was 3.0 and is now 3.1']
    """
    found = []
    for title in logged.get("items", {}).keys() & now.get("items", {}).keys():
        found += [f"for {title}, {text}" for text in differences(logged["items"][title], now["items"][title])]
    logged, now = ({**data, "items": sorted(data.get("items", ()))} for data in (logged, now))
    for part, before in logged.items():
        old, new = (before, now[part]) if isinstance(before, dict) else ({part: before}, {part: now[part]})
        changed = (name for name in old | new if old.get(name) != new.get(name))
        found += [f"{name} was {old.get(name)} and is now {new.get(name)}" for name in changed]
    return found
