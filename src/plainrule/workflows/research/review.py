"""Reviewing a cohort before anything is learned from it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Unpack

from plainrule.cases.linkage import ReadingMessages
from plainrule.cases.readers.frames import as_inputs
from plainrule.cohorts.columns import read_column
from plainrule.cohorts.finder import ColumnFinder
from plainrule.cohorts.follow_up import follow_up_columns
from plainrule.cohorts.leaks import STRONG_AUC, strong_columns, uneven_gaps
from plainrule.cohorts.preparation.review import Contradiction
from plainrule.cohorts.preparation.review import review as review_columns
from plainrule.cohorts.target import labels_in
from plainrule.cohorts.where import Where
from plainrule.errors import Option, PlainruleError, UsageError
from plainrule.reports.cards.review import review_document, summary
from plainrule.rules.names import identifier
from plainrule.words import some
from plainrule.workflows.inputs.options import (
    InputOptions,
    Names,
    Table,
    as_list,
    selection_of,
)
from plainrule.workflows.inputs.reading import Cohort, Inputs, read_cohort
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.research.cohort import (
    CohortOptions,
    PredictorOptions,
    descriptions_of,
    finder_for,
    labelled,
    question_of,
)
from plainrule.workflows.research.outputs import Analysis

_SHOWN = 8
_OVER_COLUMNS = re.compile(r"""\b(min|max)\(\s*(["'])(.*?)\2\s*\)""")


def review(
    *tables: Table,
    target: str = "",
    contradiction: Names = (),
    progress: Progress = SILENT,
    **options: Unpack[PredictorOptions],
) -> Analysis:
    """List a cohort's gaps, duplicates and outliers, and the rows that meet a `contradiction` in the rule language."""
    selection, question = selection_of(options, PredictorOptions.__annotations__), question_of(target, options)
    return _reviewed(as_inputs(tables), question, as_list(contradiction), selection, progress)


def _reviewed(
    inputs: Inputs, question: CohortOptions, contradictions: Sequence[str], selection: InputOptions, progress: Progress
) -> Analysis:
    cohort = read_cohort(inputs, selection, progress)
    frame, finder = cohort.frame, finder_for(cohort, question)
    target = finder.one(question.target, (Option("target"))) if question.target else None
    barred = {*finder.many(question.exclude, (Option("exclude"))), target}
    headers = [
        column for column in (finder.many(question.use, (Option("use"))) or finder.headers) if column not in barred
    ]
    descriptions = descriptions_of(cohort, question, finder)
    codes, labels = labels_in(frame[target] if target else [""] * len(frame))
    read = [read_column(header, frame[header], descriptions[header]) for header in headers]
    found = review_columns(read, frame.index.tolist(), [[*labels, None][code] for code in codes.tolist()])
    remarks = ReadingMessages()
    met = tuple(
        _contradiction(text, f"Contradiction {at}", cohort, finder, remarks)
        for at, text in enumerate(contradictions, 1)
    )
    cautions = [
        *cohort.failures,
        *remarks.notes,
        *(_label_cautions(cohort, question, headers) if target else ()),
    ]
    found = replace(found, contradictions=met, cautions=tuple(cautions))
    return Analysis(asdict(found), list(summary(found)), partial(review_document, found))


def _contradiction(
    text: str, name: str, cohort: Cohort, finder: ColumnFinder, remarks: ReadingMessages
) -> Contradiction:
    def spelt_out(call: re.Match[str]) -> str:
        names = [identifier(header) for header in finder.many([call[3]], name)]
        return names[0] if len(names) == 1 else f"{call[1]}({', '.join(names)})"

    try:
        rows = Where(_OVER_COLUMNS.sub(spelt_out, text), name).apply(cohort.batch, finder.headers, remarks)
    except UsageError:
        raise
    except PlainruleError:
        # In choosing a cohort it is an error that no row meets the condition. Here it is the good news.
        return Contradiction(text, ())
    return Contradiction(text, tuple(rows.ids.tolist()))


def _label_cautions(cohort: Cohort, question: CohortOptions, headers: Sequence[str]) -> Iterator[str]:
    found = labelled(cohort, question, left_out="Not searched for leaks")
    study = found.study.only(header for header in headers if header not in found.set_aside)
    yield from found.notes
    if strong := [f"`{column.header}` ({column.auc:.2f})" for column in strong_columns(study)]:
        yield f"With an AUC of {STRONG_AUC} or more alone, these may give the label away: {some(strong, _SHOWN)}."
    if times := [f"`{header}`" for header in follow_up_columns(study)]:
        yield f"These look like follow-up times, which give the label away: {some(times, _SHOWN)}."
    yield from uneven_gaps(study)
