"""From a user's files to a decision on each case, as traces or as one table."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from plainrule.audit.provenance import Standing
from plainrule.cases.readers.frames import as_inputs
from plainrule.clock import now
from plainrule.engine import RuleSet, Trace
from plainrule.engine.batch import Batch
from plainrule.engine.cautions import EXTRAPOLATED, OUTSIDE_RANGE, can_extrapolate, cautions_in
from plainrule.engine.explanation import FILLED_IN
from plainrule.engine.results import TextColumn, as_frame, evaluate_batch
from plainrule.errors import PlainruleError
from plainrule.workflows.inputs.admission import admit
from plainrule.workflows.inputs.options import ReadOptions, Table, selection_of
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.rulesets import in_force, load
from plainrule.workflows.spreadsheet import Columns

if TYPE_CHECKING:
    import pandas as pd

_MOST_CAUTIONS = 20


@dataclass(frozen=True, slots=True)
class Decisions:
    """Cases that have been read and are ready to be decided. `failures` grows as bad ones are met."""

    rules: RuleSet
    batch: Batch
    failures: list[str]
    progress: Progress
    standing: Standing

    def cautions(self, trace: Trace) -> list[str]:
        """The cautions that the case's report would have."""
        return [*trace.cautions, *self.standing.cautions(now().date().isoformat())]

    def json(self, trace: Trace) -> str:
        return json.dumps(trace.to_dict() | {"cautions": self.cautions(trace)}, allow_nan=False)

    def traces(self) -> Iterator[Trace]:
        for case in self.progress.over(self.batch, len(self.batch), "cases"):
            try:
                yield self.rules.evaluate(case)
            except PlainruleError as clash:
                self.failures.append(str(clash))

    def frame(self, each: str | None = None) -> "pd.DataFrame":
        """A row for each case, or for `each` item of a list, with the columns of `evaluate_table`."""
        return as_frame(self.table(each))

    def table(self, each: str | None = None) -> Columns:
        """The columns of `decide -o`. A table has no room for cautions, so they become notes, but for close calls."""
        results = evaluate_batch(self.rules, self.batch, each)
        self.failures.extend(map(str, results.clashes.values()))
        cautions = cautions_in(self.rules, self.batch)
        cautions.update(dict.fromkeys(self.standing.cautions(now().date().isoformat()), len(self.batch)))
        for caution, count in cautions.most_common(_MOST_CAUTIONS):
            self.progress.note(caution if count == len(self.batch) else f"{count:,} with a caution: {caution}")
        if len(cautions) > _MOST_CAUTIONS:
            self.progress.note(f"{len(cautions) - _MOST_CAUTIONS:,} other cautions are in the cases' traces")
        if results.cases is not None:
            return {"case": self.batch.ids[results.cases], **results.columns}
        counted = {OUTSIDE_RANGE: EXTRAPOLATED} if can_extrapolate(self.rules) else {}
        for name, meaning in (counted | {FILLED_IN: "A missing value was filled in for them."}).items():
            if name in self.rules.computed and (marked := np.count_nonzero(np.asarray(results.columns[name]) > 0)):
                self.progress.note(f"{marked:,} of {len(self.batch):,} cases have `{name}` above 0. {meaning}")
        columns: Columns = {"case": self.batch.ids, **results.columns}
        if not results.clashes:
            return columns
        rows = np.setdiff1d(np.arange(len(self.batch)), list(results.clashes))
        return {
            name: TextColumn(column.codes[rows], column.texts) if isinstance(column, TextColumn) else column[rows]
            for name, column in columns.items()
        }


def decide(
    rules: str | Path | RuleSet,
    *tables: Table,
    values: Mapping[str, object] | None = None,
    codes: Sequence[str] = (),
    site: str | None = None,
    progress: Progress = SILENT,
    **options: Unpack[ReadOptions],
) -> Decisions:
    """Admit the cases as `report` does. Nothing is logged or stored."""
    inputs, selection = as_inputs(tables), selection_of(options)._replace(values=values or {})
    loaded = load(rules)
    standing = in_force(loaded)
    found = admit(loaded, inputs, selection, progress, site=site, codes=codes, remember=False, pictured=False)
    return Decisions(loaded, found.batch, found.failures, progress, standing)


def tally(column: object) -> Counter[str]:
    """How often each text occurs in a column of results."""
    assert isinstance(column, TextColumn)
    counts = np.bincount(column.codes, minlength=len(column.texts)).tolist()
    return Counter({text: count for text, count in zip(column.texts, counts, strict=True) if count and text})
