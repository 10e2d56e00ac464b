"""From a researcher's files and options to a study: its labels, its people, and the columns that may predict."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic

import numpy as np

from plainrule.arrays import Flags
from plainrule.cases.codes import stated_codes
from plainrule.cases.descriptions import Description
from plainrule.cases.source import Source
from plainrule.cohorts.columns import UNNAMED_CODES, Column, unnamed_codes_error
from plainrule.cohorts.finder import ColumnFinder
from plainrule.cohorts.follow_up import by_ending, follow_up_columns, other_times, strong_for_times
from plainrule.cohorts.leaks import STRONG_AUC, close_columns, counts_rows, strong_columns, uneven_gaps
from plainrule.cohorts.people import people_of
from plainrule.cohorts.roles import is_covariate, is_site
from plainrule.cohorts.study import Kind_co, Study, has_classes, has_number, has_times
from plainrule.cohorts.target import NO_LABEL, ClassTarget, Target, TargetReader, TimeTarget, read_target
from plainrule.cohorts.times import UNNAMED_EVENT
from plainrule.engine import RuleSet
from plainrule.errors import (
    Command,
    Option,
    PlainruleError,
    UsageError,
    joined,
)
from plainrule.metrics import MEASURES
from plainrule.models.validation.results import CohortSummary
from plainrule.neuro.groups import load_groups
from plainrule.words import listed, some
from plainrule.workflows.inputs.options import (
    AS_GIVEN,
    InputOptions,
    Names,
    ReadOptions,
    among,
    as_list,
    refuse_outside,
)
from plainrule.workflows.inputs.reading import Cohort, Inputs, read_cohort
from plainrule.workflows.progress import SILENT, Progress

_SHOWN = 8
_TO_SURVIVAL = "learn the time to the event with " + Command("learn survival") + ", "


class LabelOptions(ReadOptions, total=False):
    positive: Names | int | Sequence[int]
    group: str | None
    codes: Names


class PredictorOptions(LabelOptions, total=False):
    use: Names
    exclude: Names
    categorical: Names
    region_groups: str | Path | Sequence[str | Path]


class StudyOptions(PredictorOptions, total=False):
    """What every job that fits models takes."""

    allow_gaps: bool
    folds: int
    seed: int
    jobs: int | None


@dataclass(frozen=True, slots=True)
class CohortOptions:
    """What is to be predicted, and from what. Each list holds names, patterns or groups, with commas between."""

    target: str
    positive: Sequence[str] = ()
    group: str | None = None
    use: Sequence[str] = ()
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    codes: Sequence[str] = ()
    """Each as `Gender: 1=male, 0=female`."""
    region_groups: Sequence[Path] = ()


@dataclass(frozen=True, slots=True, eq=False)
class LabelledCohort(Generic[Kind_co]):
    """A cohort whose study still holds every column."""

    study: Study[Kind_co]
    kept: Flags
    """Which of the cohort's rows are in the study."""
    finder: ColumnFinder
    set_aside: Mapping[str, str]
    """The target and the group, each with what it is."""
    notes: tuple[str, ...]


def question_of(target: str, options: Mapping[str, Any]) -> CohortOptions:
    if not isinstance(target, str):
        raise UsageError(Option("target") + f" is the name of the cohort's column, not a {type(target).__name__}")
    refuse_outside(options, seed=(0, 2**32 - 1), jobs=(1, math.inf), repeats=(1, 100), measure=list(MEASURES))
    given = among(options, ("positive", "use", "exclude", "categorical", "codes", "region_groups"))
    lists: dict[str, Any] = {name: as_list(names) for name, names in given.items()}
    lists["region_groups"] = list(map(Path, lists.get("region_groups", ())))
    return CohortOptions(target, group=options.get("group"), **lists)


def read_whole(
    inputs: Inputs,
    selection: InputOptions,
    progress: Progress,
    rules: Sequence[RuleSet] = (),
    measured: Sequence[Source] = (),
) -> Cohort:
    """A cohort with no case lost, since a figure on the readable ones alone could mislead."""
    cohort = read_cohort(inputs, selection, progress, rules, measured)
    if cohort.failures:
        more = f", and {len(cohort.failures) - _SHOWN:,} more" if len(cohort.failures) > _SHOWN else ""
        raise PlainruleError(joined([*cohort.failures[:_SHOWN], f"mend or remove these cases{more}"]))
    return cohort


def finder_for(cohort: Cohort, question: CohortOptions) -> ColumnFinder:
    headers = list(cohort.frame.columns)
    ids = [header for sheet in cohort.batch.sheets for header in sheet.columns if header not in headers]
    return ColumnFinder(headers, load_groups(*question.region_groups), ids)


def labelled(
    cohort: Cohort,
    question: CohortOptions,
    read: TargetReader[Kind_co] = read_target,  # type: ignore[assignment]
    left_out: str = "Left out",
) -> LabelledCohort[Kind_co]:
    frame, finder = cohort.frame, finder_for(cohort, question)
    descriptions = descriptions_of(cohort, question, finder)
    header = finder.one(question.target, (Option("target")))
    target = read(header, frame[header], question.positive, descriptions[header])
    stated = (
        [finder.one(question.group, (Option("group")))] if question.group and not finder.is_id(question.group) else []
    )
    people, keys, grounds = people_of(
        frame.drop(columns=list(target.headers)), [key for key in stated if key not in target.headers], target.strata
    )
    study, kept = Study.of(frame, target, people, descriptions), target.strata != NO_LABEL
    notes = []
    if not kept.all():
        what = "label" if isinstance(target, ClassTarget) else "value"
        columns = listed((f"`{name}`" for name in target.headers), "or")
        notes.append(f"{left_out}, having no {what} in {columns}: {(~kept).sum():,} of {len(kept):,} rows.")
    if study.head_count < len(study):
        by = listed(grounds)
        notes.append(f"The {len(study):,} rows form {study.head_count:,} groups by {by}. Each counts as one case.")
    set_aside = dict.fromkeys(target.headers, "the target") | dict.fromkeys(keys, "the group")
    return LabelledCohort(study, kept, finder, set_aside, tuple(notes))


def measured(whole: Cohort, question: CohortOptions, read: TargetReader[Kind_co]) -> LabelledCohort[Kind_co]:
    """The labelled cohort, less those whom the join gave no measurement. Age, sex and head size do not count as one.

    This is for learning. A rule set that is being validated has to answer for those people too.
    """
    cohort, size = labelled(whole, question, read), len(whole.batch)
    tables = np.bincount(np.concatenate([whole.batch.rows_of(sheet) for sheet in whole.batch.sheets]), minlength=size)
    absent = tables[cohort.kept] < tables.max()
    if not absent.any():
        return cohort
    offered = _offered(cohort, question, ()).columns
    gaps = [
        np.isnan(column.values)
        for column in offered
        if not (is_covariate(column.header) or _doubt(column, allow_gaps=True))
    ]
    absent &= np.all(gaps, axis=0)
    if not (gaps and absent.any()):
        return cohort
    kept = cohort.kept.copy()
    kept[kept] = ~absent
    note = f"Left out, being in no table of measurements: {absent.sum():,} of {len(absent):,} labelled rows."
    return replace(cohort, study=cohort.study.rows(~absent), kept=kept, notes=(*cohort.notes, note))


def with_predictors(
    cohort: LabelledCohort[Kind_co], question: CohortOptions, also: Sequence[str], allow_gaps: bool
) -> tuple[Study[Kind_co], CohortSummary]:
    """The study narrowed to its predictors, and what a reader should know of that. `also` is always among them."""
    offered, named = _offered(cohort, question, also), cohort.finder.named(question.use)
    for header in set(named) & cohort.set_aside.keys():
        raise UsageError(f"`{header}` is {cohort.set_aside[header]}, so it cannot be a predictor", place=Option("use"))
    for header in (header for header in offered.coded if header in (*named, *also)):
        raise unnamed_codes_error(header)
    reasons = {column.header: column.reason for column in offered.unusable}
    reasons |= dict.fromkeys(offered.coded, f"{UNNAMED_CODES} (name them with " + Option("codes") + " to keep it)")
    doubts = {
        column.header: _doubt(column, allow_gaps) or _one_sided(column, offered)
        for column in offered.columns
        if column.header not in (*named, *also)
    }
    reasons |= {
        header: doubt + " (name it in " + Option("use") + " to keep it)" for header, doubt in doubts.items() if doubt
    }
    if len(reasons) == len(offered.frame.columns):
        raise PlainruleError(joined(["No column is left to learn from.", *_left_out(reasons)], " "))
    study = offered.only(header for header in offered.frame.columns if header not in reasons)
    study.check_learnable()
    notes = (*cohort.notes, *_target_notes(study), *_left_out(reasons), *_cell_notes(study))
    return study, review_of(study, notes, _target_cautions(study, named))


def _target_cautions(study: Study[Target], named: Sequence[str]) -> list[str]:
    """Raises if a predictor gives the target away."""
    if has_classes(study):
        return [
            *_follow_up(follow_up_columns(study), named, _TO_SURVIVAL),
            *_leaks(study, named),
            *uneven_gaps(study)[:_SHOWN],
        ]
    if has_times(study):
        times, endings = _follow_up(other_times(study), named, ""), by_ending(study)
        both = all(rows.any() for rows in study.target.members.values())
        return [
            *times,
            *strong_for_times(study),
            *([*_leaks(endings, named), *uneven_gaps(endings)[:_SHOWN]] if both else []),
        ]
    return list(_quantity_cautions(study, study.target.quantity)) if has_number(study) else []


def _offered(cohort: LabelledCohort[Kind_co], question: CohortOptions, also: Sequence[str]) -> Study[Kind_co]:
    finder = cohort.finder
    wanted = finder.many(question.use, (Option("use"))) if question.use else finder.headers
    barred = {*finder.many(question.exclude, (Option("exclude"))), *cohort.set_aside}
    return cohort.study.only(
        header for header in finder.headers if (header in wanted or header in also) and header not in barred
    )


def _doubt(column: Column, allow_gaps: bool) -> str | None:
    """Why a usable column is better left out unless it is asked for."""
    if is_site(column.header):
        return "the site"
    if counts_rows(column):
        return "a serial number"
    # Each of its gaps would leave a case undetermined.
    return "missing in over a quarter of the rows" if not allow_gaps and np.isnan(column.values).mean() > 0.25 else None


def _one_sided(column: Column, study: Study[Target]) -> str | None:
    """A column such as the cause of death follows from the outcome."""
    known = [not np.isnan(column.values[rows]).all() for rows in study.target.members.values() if rows.any()]
    return "recorded for one outcome only" if len(known) > 1 and sum(known) == 1 else None


def review_of(study: Study[Target], notes: Sequence[str], cautions: Sequence[str]) -> CohortSummary:
    counts = () if has_number(study) else tuple((name, int(rows.sum())) for name, rows in study.target.members.items())
    return CohortSummary(len(study), counts, tuple(notes), tuple(cautions))


def descriptions_of(cohort: Cohort, question: CohortOptions, finder: ColumnFinder) -> dict[str, Description]:
    categorical = finder.many(question.categorical, (Option("categorical")))
    descriptions = {
        header: replace(description, categorical=header in categorical, tool=cohort.tools[header])
        for header, description in cohort.descriptions.items()
    }
    for column, levels in stated_codes(question.codes):
        header = finder.one(column, (Option("codes")))
        descriptions[header] = replace(descriptions[header], levels={**descriptions[header].levels, **levels})
    return descriptions


def _follow_up(headers: Sequence[str], named: Sequence[str], advice: str) -> list[str]:
    problem = "looks like a follow-up time, which is not known when a prediction is made and gives the outcome away"
    for header in (header for header in headers if header not in named):
        remedy = advice + "leave it out with " + Option("exclude") + f' "{",".join(headers[:_SHOWN])}", or name it in '
        raise PlainruleError(f"`{header}` {problem}", remedy + Option("use") + " if it was known from the start")
    return [f"`{header}` {problem}." for header in headers]


def _leaks(study: Study, named: Sequence[str]) -> Iterator[str]:
    strong = strong_columns(study)
    if perfect := [column.header for column in strong if column.separates and column.header not in named]:
        shown = some([f"`{header}`" for header in perfect], _SHOWN)
        raise PlainruleError(
            f"alone, {'this column' if len(perfect) == 1 else 'each'} separates the classes of `{study.target.header}"
            "` perfectly, in a cohort too large for that to be chance, so it is probably the label in "
            "disguise",
            "leave it out with "
            + Option("exclude")
            + f' "{",".join(perfect[:_SHOWN])}", or name it in '
            + Option("use")
            + " if it is honest",
            shown,
        )
    if strong:
        shown = some([f"`{column.header}` ({column.auc:.2f})" for column in strong], _SHOWN)
        yield (
            f"Alone, these columns reach an AUC of {STRONG_AUC} or more: {shown}. "
            "If one was used to make the diagnosis, or follows from it, exclude it."
        )


def _quantity_cautions(study: Study[Target], quantity: Column) -> Iterator[str]:
    if close := [f"`{header}` ({correlation:.2f})" for header, correlation in close_columns(study, quantity).items()]:
        yield (
            f"Alone, these columns rank the cases nearly as `{quantity.header}` does: {some(close, _SHOWN)}. "
            "If one is computed from it, exclude it."
        )
    if (count := len(np.unique(quantity.values))) <= _SHOWN:
        yield (
            f"`{quantity.header}` has only {count} different values, and is estimated as a number. If "
            "they are classes, name the positive ones with " + Option("positive") + ", or learn a tree."
        )


def _target_notes(study: Study[Target]) -> Iterator[str]:
    if has_times(study):
        yield from _time_notes(study.target)
    if has_classes(study) and study.target.binary and not study.target.illness_known:
        yield (
            "Nothing says which class is the illness. Sensitivity and probability are those of `"
            f"{study.target.classes[1].outcome}`, and no outcome is marked abnormal; name the illness "
            "with " + Option("positive") + "."
        )


def _time_notes(target: TimeTarget) -> Iterator[str]:
    censored = f", and {listed(target.censoring_labels, 'or')} is censored" if target.censoring_labels else ""
    naming = (
        " Name it for the reports with " + Option("codes") + f', as in "{target.header}: {target.labels[0]}=relapse".'
    )
    said = f"`{target.header}` {listed(target.labels, 'or')} is the event{censored}."
    yield said + naming if target.phrase == UNNAMED_EVENT else said
    if not target.unit:
        yield (
            f"`{target.time_header}` does not say its unit, so no report can; give it with " + Option("time_unit") + "."
        )
    if zeros := np.count_nonzero(target.times == 0):
        yield f"`{target.time_header}` is 0 in {zeros:,} of the rows. They are kept, as the shortest follow-up."


def _left_out(reasons: Mapping[str, str]) -> Iterator[str]:
    by_reason = defaultdict(list)
    for header, reason in reasons.items():
        by_reason[reason].append(f"`{header}`")
    return ("Not a predictor, being " + reason + f": {some(headers, _SHOWN)}." for reason, headers in by_reason.items())


def _cell_notes(study: Study[Target]) -> Iterator[str]:
    by_code = defaultdict(list)
    for column in study.columns:
        for code in (code for code, meaning in column.declared.codes if meaning is None):
            by_code[code].append(f"`{column.header}`")
    yield from (f"{code} is read as missing in {some(headers, _SHOWN)}." for code, headers in by_code.items())
    if censored := [f"{column.censored:,} in `{column.header}`" for column in study.columns if column.censored]:
        yield f"Results beyond a limit are learned from at that limit, and judged as bounds: {some(censored, _SHOWN)}."
    if faulty := [f"{column.unreadable:,} in `{column.header}`" for column in study.columns if column.unreadable]:
        yield f"Cells that hold no usable value count as gaps: {some(faulty, _SHOWN)}."


def read_study(
    inputs: Inputs,
    question: CohortOptions,
    selection: InputOptions = AS_GIVEN,
    allow_gaps: bool = False,
    progress: Progress = SILENT,
) -> tuple[LabelledCohort, Study, CohortSummary]:
    """The cohort, and its study narrowed by the same guards as `learn` has."""
    cohort = measured(read_whole(inputs, selection, progress), question, read_target)
    study, review = with_predictors(cohort, question, (), allow_gaps)
    for note in (*review.notes, *review.cautions):
        progress.note(note)
    return cohort, study, review
