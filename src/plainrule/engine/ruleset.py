"""A rule set, ready to run, and the trace that it gives for a case."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from plainrule.display import Displayed
from plainrule.engine.batch import Batch
from plainrule.engine.case import Case, Record
from plainrule.engine.cautions import cautions_of
from plainrule.engine.cells import BLANKS, cell_text
from plainrule.engine.centiles import Centile, centiles_of
from plainrule.engine.explained import Explained
from plainrule.engine.followup import FollowUp, follow_up
from plainrule.engine.headers import id_column, tool_column
from plainrule.engine.program import Program
from plainrule.engine.screening import is_screened, screen_records, with_iso_dates
from plainrule.engine.serial import trace_as_dict
from plainrule.engine.tools import tool_in, tool_used
from plainrule.engine.unit_columns import beside_units, inputs_by_header, may_hold_units
from plainrule.errors import PlainruleError
from plainrule.neuro.pipelines import tool_named
from plainrule.rules import syntax as s
from plainrule.rules.source import check_text
from plainrule.rules.writer import write

if TYPE_CHECKING:
    import pandas as pd

_tool_named = lru_cache(maxsize=64)(tool_named)


class Trace(Explained, Displayed):
    """What a rule set concluded for a case, and why. All that explains the values is worked out on demand."""

    rules: RuleSet

    def __reduce__(self) -> tuple[type[Trace], tuple[RuleSet, Case]]:
        return Trace, (self.rules, self.case)

    def __repr__(self) -> str:
        outcomes = ", ".join(f"{name}={decision.outcome}" for name, decision in self.decisions.items())
        return f"<Trace of case {self.case.id!r} under {self.rules.name} {self.rules.version}: {outcomes}>"

    @cached_property
    def cautions(self) -> tuple[str, ...]:
        """What a reader should know about this case before relying on its result."""
        of_items = (caution for item in self.all_items() for caution in item.cautions)
        return tuple(dict.fromkeys([*of_items, *cautions_of(self.explanation, self.follow_up)]))

    @cached_property
    def centiles(self) -> dict[str, Centile]:
        """For each measurement that has a norm and a result, where it lies and how sure that is."""
        return centiles_of(self.explanation)

    @cached_property
    def follow_up(self) -> FollowUp | None:
        """The change since the case's earlier visit, if it has one."""
        return self.case.previous and follow_up(self, self.case.previous)

    def to_dict(self) -> dict[str, Any]:
        return trace_as_dict(self, self.cautions, self.centiles, self.follow_up)

    def to_json(self, indent: int | None = None) -> str:
        return json.dumps(self.to_dict(), indent=indent, allow_nan=False)


class RuleSet(Program, Displayed):
    """The text of a rule file is the whole model: a rule set is made from nothing else, and pickles as that text."""

    @classmethod
    def parse(cls, text: str, location: str = "<rules>") -> RuleSet:
        return cls(check_text(text, location))

    @classmethod
    def written(cls, file: s.RuleFile) -> RuleSet:
        """The rule set that a syntax tree becomes once it is written out and read back."""
        return cls.parse(write(file), f"{file.header.name}.rules")

    def __reduce__(self) -> tuple[Callable[[str], RuleSet], tuple[str]]:
        return _unpickled, (self.text,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RuleSet) and other.sha256 == self.sha256

    def __hash__(self) -> int:
        return hash(self.sha256)

    def __repr__(self) -> str:
        return f"<RuleSet {self.name} {self.version} {self.sha256[:12]}>"

    def __str__(self) -> str:
        return self.text

    def evaluate(self, case: Case | Mapping[str, object], measured_with: str | None = None, id: str = "") -> Trace:
        """Apply the rules to one case. A value is a number in the input's unit, text such as "2.9 mL", or None."""
        if not isinstance(case, Case):
            case = _case_of(self, case, _tool_named(measured_with) if measured_with else None, id)
        elif measured_with or id:
            raise PlainruleError("a Case carries its own id and measuring tools")
        return Trace(self, case)

    def evaluate_table(
        self, frame: pd.DataFrame, measured_with: str | None = None, id: str | None = None, each: str | None = None
    ) -> pd.DataFrame:
        """Apply the rules to every row. The result has the frame's index and the columns of `decide -o`.

        `case` holds the column named by `id`, else one with a usual name for ids, else the index. If the rules have
        lists, the rows of one id are one patient's items. The result then has a row for each patient, under the index
        of the first, or with `each="nodule"` a row for each nodule.
        """
        import pandas as pd

        from plainrule.engine.frames import evaluate_frame, keyed

        if not isinstance(frame, pd.DataFrame):
            remedy = "make one with `pandas.DataFrame(rows)` or `pandas.read_csv(path)`"
            raise PlainruleError(f"evaluate_table takes a DataFrame, not a {type(frame).__name__}", remedy)
        frame, id = keyed(self, frame) if self.held and id is None else (frame, id)
        if id is not None and id not in frame.columns:
            raise PlainruleError(f"the table has no column `{id}`")
        usual_id, tool_header, *_ = _special_headers(tuple(frame.columns))
        tool = _tool_named(measured_with) if measured_with else None
        return evaluate_frame(self, frame, tool, usual_id if id is None else id, tool_header, each)


@lru_cache(maxsize=64)
def _special_headers(headers: tuple[object, ...]) -> tuple[str | None, str | None, bool, bool]:
    """The headers of the id and of the measuring tool, whether any is screened, and whether any may hold units."""
    texts = [header for header in headers if isinstance(header, str)]
    return id_column(texts), tool_column(texts), any(map(is_screened, texts)), any(map(may_hold_units, texts))


def _case_of(rules: RuleSet, values: Mapping[str, object], tool: s.Tool | None, id: str) -> Case:
    # A row of a DataFrame is a mapping in all but name. A whole one is not, though it has keys too.
    if type(values) is not dict and (not hasattr(values, "keys") or hasattr(values, "columns")):
        remedy = "for several cases, use `evaluate_table`"
        raise PlainruleError(f"evaluate takes a dictionary of one case, not a {type(values).__name__}", remedy)
    cells = dict(values)
    id_header, tool_header, needs_screening, has_units = _special_headers(tuple(cells))
    if has_units or rules.held:
        cells = beside_units(cells, inputs_by_header(rules), None)
    if id_header and not id and (written := cell_text(cells[id_header])).casefold() not in BLANKS:
        id = written
    records = (Record(cells, "given", tool_used(tool_in(cells[tool_header]), tool) if tool_header else tool),)
    if needs_screening:
        return screen_records(rules, with_iso_dates(Batch.of(id, records))).case(0)
    return Case(id, records)


@lru_cache(maxsize=8)
def _unpickled(text: str) -> RuleSet:
    """A worker is sent the same rule set with every task."""
    return RuleSet.parse(text)
