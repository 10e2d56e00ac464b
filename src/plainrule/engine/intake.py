"""Takes in one case: finds each input's cell, checks it, and checks the tool that measured it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from plainrule.engine.bounds import MISSING, UNKNOWN, bounds_of, not_given
from plainrule.engine.case import Case, Record
from plainrule.engine.cells import CellReader, CellStatus, CellValue, cell_text
from plainrule.engine.headers import HeaderMatcher
from plainrule.engine.plan import Plan
from plainrule.engine.readers import reader_for
from plainrule.engine.single import Values
from plainrule.engine.tools import choice_in, mismatch
from plainrule.errors import PlainruleError
from plainrule.rules.syntax import Number, Tool
from plainrule.rules.units import unit_named

_MAX_REMEMBERED = 20_000
_GAP_CODES = frozenset({-999.0, -9999.0})


class InputTarget(NamedTuple):
    """An input that a column feeds."""

    name: str
    low: float
    high: float
    """A number from `low` to `high` needs no more reading. The range is empty when every cell does."""
    reader: CellReader
    header_unit: str | None


class Reading(NamedTuple):
    """One cell, as one input reads it."""

    name: str
    meaning: CellValue
    header: str
    record: Record

    def __str__(self) -> str:
        return f'"{cell_text(self.record.cells[self.header])[:60]}" in {self.record.place} (`{self.header}`)'


class ClashError(PlainruleError):
    """Two sources give one input different values."""


class Intake:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        format = 2 if plan.bounded else 1
        self._matcher = HeaderMatcher(plan.inputs.values(), format)
        self._readers = {name: reader_for(item, gap_codes(name, plan), format) for name, item in plan.inputs.items()}
        self._nothing_given = {name: not_given(item) if plan.bounded else MISSING for name, item in plan.inputs.items()}
        self._choice = choice_in(plan.tools)
        self._targets: dict[str, tuple[InputTarget, ...]] = {}
        self._objections: dict[Tool | None, dict[str, str]] = {}

    def targets(self, header: str) -> tuple[InputTarget, ...]:
        targets = self._targets.get(header)
        if targets is None:
            readers = [(self._readers[declared.name], unit) for declared, unit in self._matcher.match(str(header))]
            targets = tuple(
                InputTarget(reader.declared.name, *reader.plain_range(unit), reader, unit) for reader, unit in readers
            )
            if len(self._targets) < _MAX_REMEMBERED:
                self._targets[header] = targets
        return targets

    def objections(self, tool: Tool | None) -> dict[str, str]:
        """For each input that may not come from this tool, the reason."""
        objections = self._objections.get(tool)
        if objections is None:
            found = {needed: mismatch(needed, tool) for needed in set(self._plan.tools.values())}
            objections = {name: why.problem for name, needed in self._plan.tools.items() if (why := found[needed])}
            if len(self._objections) < _MAX_REMEMBERED:
                self._objections[tool] = objections
        return objections

    def tool_cells(self, headers: Iterable[str], tool: Tool | None) -> dict[str, str]:
        """Where the rules hold for several tools, the cell that tells them which one measured these columns."""
        if not (self._choice and (category := self._choice.category(tool))):
            return {}
        measured = any(target.name in self._plan.tools for header in headers for target in self.targets(header))
        return {self._choice.input: category} if measured else {}

    def _records(self, case: Case) -> Sequence[Record]:
        return [item._replace(cells={**item.cells, **self.tool_cells(item.cells, item.tool)}) for item in case.records]

    def take(self, case: Case) -> tuple[Values, list[str]]:
        """The value of every input, and the objections to their source and to the tools that measured them."""
        absent, known = self._nothing_given, self._targets
        values = absent.copy()
        objections: list[str] = []
        for record in self._records(case) if self._choice else case.records:
            unfit = self.objections(record.tool) if self._plan.tools else None
            for header, cell in record.cells.items():
                for name, low, high, reader, unit in known.get(header) or self.targets(header):
                    if (type(cell) is float or type(cell) is int) and low <= cell <= high:
                        value = float(cell)
                    elif type(cell) is str and cell in reader.positions:
                        value = reader.positions[cell]
                    else:
                        status, value = reader.read(cell, unit, record.decimal_mark)
                        if status is CellStatus.MISSING:
                            continue
                        value = UNKNOWN if status is CellStatus.IMPLAUSIBLE else value
                    if values[name] is not absent[name] and values[name] != value:
                        self._refuse_clash(case, name)
                    values[name] = value
                    if unfit and name in unfit:
                        objections.append(unfit[name])
        if case.screening:
            objections += case.screening.objections
        return values, objections

    def readings(self, case: Case) -> Iterator[Reading]:
        """Every cell that gives an input something, usable or not."""
        for record in self._records(case) if self._choice else case.records:
            for header, cell in record.cells.items():
                for target in self.targets(header):
                    meaning = target.reader.read(cell, target.header_unit, record.decimal_mark)
                    if meaning.status is not CellStatus.MISSING:
                        yield Reading(target.name, meaning, header, record)

    def _refuse_clash(self, case: Case, name: str) -> None:
        first, *others = (reading for reading in self.readings(case) if reading.name == name)
        for other in others:
            status, value = other.meaning
            is_usable = status in (CellStatus.GIVEN, CellStatus.CENSORED)
            if status is not first.meaning.status or (is_usable and bounds_of(value) != bounds_of(first.meaning.value)):
                raise ClashError(f"`{name}` is {first} but {other}", "correct or remove one of them", f"case {case.id}")


def gap_codes(name: str, plan: Plan) -> frozenset[float]:
    """The usual codes for a gap, which an input with no plausible range must not take for measurements.

    A unit that we do not know may have such values, as HU has. So may an input that a rule tests for the code.
    """
    declared = plan.inputs[name]
    if declared.plausible or declared.categories or unit_named(declared.unit).is_label:
        return frozenset()
    return _GAP_CODES - {test.right.value for test in plan.comparisons.get(name, ()) if isinstance(test.right, Number)}
