"""The one way in: records are read, identified, measured and screened, and only then are they a case to decide."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from plainrule.cases.codes import decoded
from plainrule.cases.item_tables import not_given
from plainrule.cases.linkage import in_brief
from plainrule.cases.mixups import without_mixups
from plainrule.cases.source import Source
from plainrule.cohorts.roles import is_covariate, is_site
from plainrule.engine import Case, RuleSet
from plainrule.engine.batch import Batch
from plainrule.engine.case import Screening
from plainrule.engine.detail_columns import detail_column
from plainrule.engine.details import detail_named, is_detail
from plainrule.engine.packed import lengths
from plainrule.engine.screening import (
    DATES,
    YEARS,
    age_column,
    as_given,
    read_age,
    screen_records,
    with_iso_dates,
)
from plainrule.engine.tools import mismatch
from plainrule.errors import (
    Message,
    Option,
    PlainruleError,
    UsageError,
)
from plainrule.imaging.dicom import ADULT_YEARS, CHILD
from plainrule.rules.units import convert
from plainrule.words import listed, suggest
from plainrule.workflows.drift.screening import screened
from plainrule.workflows.images.finding import ImageSources, is_segmenter, sort_inputs
from plainrule.workflows.images.kept import KeptScans
from plainrule.workflows.inputs.options import InputOptions
from plainrule.workflows.inputs.previous import STATED_INTERVAL, EarlierVisits, counts_days, stated_years, visit_of
from plainrule.workflows.inputs.reading import ReadCases, Wanted, gather
from plainrule.workflows.progress import SILENT, Progress

_LONGEST_CELL = 5000
_MOST_NAMED = 10


def gather_patients(
    rules: RuleSet,
    inputs: Sequence[str | Path],
    selection: InputOptions,
    progress: Progress,
    also: Callable[[str], bool] = lambda _: False,
    jobs: int | None = None,
    kept: KeptScans | None = None,
) -> ReadCases:
    """The columns that the rules read, and `also` some others. Says which inputs nothing gives.

    The outlines of head scans go to `kept`.
    """
    if not inputs and not selection.values:
        raise UsageError(
            "name a table, a JSON file, a FreeSurfer folder or an image, or give the values with " + Option("values")
        )
    gathered = _with_images(
        rules, inputs, selection, lambda header: rules.reads(header) or also(header), jobs, kept, progress
    )
    given = {
        target.name for header in [*gathered.headers, *selection.values] for target in rules.intake.targets(header)
    }
    if {detail_named(header) for header in [*gathered.headers, *selection.values]} >= set(DATES):
        given |= {target.name for target in rules.intake.targets(age_column(rules)[0])}
    unread = [header for header in gathered.headers if not rules.reads(header)]
    absent = [name for name, item in rules.plan.inputs.items() if not (name in given or item.optional)]
    if absent := absent + not_given(rules, [*gathered.headers, *selection.values]):
        names = [f"`{name}`" for name in absent[:_MOST_NAMED]] + (["others"] if len(absent) > _MOST_NAMED else [])
        remedy = (
            "map a column with "
            + Option("rename")
            + " COLUMN=NAME, or add to one case with "
            + Option("values")
            + " NAME=VALUE"
        )
        close = suggest(absent[0], unread, "") if len(absent) == 1 else ""
        progress.note(Message(f"nothing gives {listed(names)}{f' ({close})' if close else ''}", remedy))
    return gathered


def _with_images(
    rules: RuleSet,
    inputs: Sequence[str | Path],
    selection: InputOptions,
    wanted: Wanted,
    jobs: int | None,
    kept: KeptScans | None,
    progress: Progress,
) -> ReadCases:
    given = sort_inputs(rules, inputs)
    measured, imaging = list[Source](), ImageSources()
    if given.scans:
        from plainrule.workflows.images.remeasure import remeasure

        measured, imaging = remeasure(rules, given, selection.where, jobs, progress)
    if given.heads or selection.series:
        from plainrule.workflows.images.head_cases import measure_heads

        measured.append(measure_heads(rules, given.heads, selection.series, kept, jobs, progress))
        imaging = replace(imaging, kept=kept or imaging.kept)
    gathered = gather(given.tables, selection, wanted, progress, measured, rules=[rules])
    if len(given.anatomy) == len(gathered.batch) == 1 and not gathered.failures:
        imaging = replace(imaging, anatomy=given.anatomy[0])
    elif given.anatomy:
        progress.note("with several cases or scans, each case is drawn on the T1 that lies beside its segmentation")
    return replace(gathered, imaging=imaging)


@dataclass(frozen=True, slots=True)
class AdmittedCases:
    """Iterating gives the cases, each with its earlier visit."""

    batch: Batch
    failures: list[str]
    """A message for each row, subject or file that is not among them."""
    imaging: ImageSources | None
    followed: Callable[[Case], Case]

    def __len__(self) -> int:
        return len(self.batch)

    def __iter__(self) -> Iterator[Case]:
        return map(self.followed, self.batch)


def admit(
    rules: RuleSet,
    inputs: Sequence[str | Path],
    selection: InputOptions,
    progress: Progress,
    *,
    site: str | None = None,
    previous: Sequence[str | Path] = (),
    interval: str | float | None = None,
    same_patient: bool = False,
    codes: Sequence[str] = (),
    remember: bool = True,
    pictured: bool = True,
    jobs: int | None = None,
) -> AdmittedCases:
    """Every front that decides on patients comes through here.

    Without `remember`, nothing is stored on this machine. `same_patient` is the user's word that the earlier visit is
    this patient's, where the records cannot show it. Unless `pictured`, no head scan's outlines are kept.
    """
    kept = KeptScans(remember) if pictured else None
    gathered = gather_patients(rules, inputs, selection, progress, _also_needed(rules), jobs, kept)
    failures = list(gathered.failures)
    batch = _identified(rules, decoded(gathered.batch, codes), failures)
    if interval is not None and (not previous or len(batch) > 1):
        raise UsageError(
            Option("interval") + " goes with " + Option("previous") + " and a single case",
            "give a batch's scan dates in its tables",
        )
    followed: Callable[[Case], Case] = lambda case: case  # noqa: E731
    if previous:
        years = None if interval is None else stated_years(interval)
        earlier = _earlier(rules, previous, selection, codes, progress)
        is_pair = len(batch) == len(earlier.batch) == 1 and not (failures or earlier.failures)
        followed = EarlierVisits(rules, earlier.batch, years, is_pair=is_pair, confirmed=same_patient).added_to
    _note_other_tools(rules, batch, progress)
    return AdmittedCases(
        screened(rules, batch, site, progress, remember=remember), failures, gathered.imaging, followed
    )


def readmitted(case: Case, rules: RuleSet, *, replaces: str = "", remember: bool = True) -> Case:
    """A logged case's records, sent down the same path again. Nothing that was worked out from them is kept.

    `replaces` is the receipt of its report, which must not count twice towards drift.
    """
    batch = _identified(rules, Batch.of(case.id, as_given(case.records)), [])
    site = case.screening.site if case.screening else ""
    (fresh,) = screened(rules, batch, site or None, SILENT, remember=remember, replaces=replaces)
    if not (visit := case.previous) or not visit.records:
        return fresh._replace(previous=visit)
    (earlier,) = _identified(rules, Batch.of(visit.case_id, as_given(visit.records)), [])
    years = visit.years if visit.basis == STATED_INTERVAL else None
    return fresh._replace(previous=visit_of(rules, fresh, earlier, years, confirmed=visit.sameness == "confirmed"))


def _note_other_tools(rules: RuleSet, batch: Batch, progress: Progress) -> None:
    """A report says only that the tool is wrong. What to do about it is for whoever made the report."""
    found = (
        mismatch(rules.plan.tools[target.name], sheet.tool)
        for sheet in batch.sheets
        for header in sheet.columns
        for target in rules.intake.targets(header)
        if target.name in rules.plan.tools
    )
    for message in dict.fromkeys(filter(None, found)):
        progress.note(message)


def _also_needed(rules: RuleSet) -> Callable[[str], bool]:
    """The columns that the rules do not read, but identifying and screening do."""

    def also(header: str) -> bool:
        allowed_for = rules.file.reference and is_covariate(header)
        return bool(allowed_for or is_site(header) or is_detail(header) or counts_days(header))

    return also


def _identified(rules: RuleSet, batch: Batch, failures: list[str]) -> Batch:
    """One person and one visit for each case, screened on its own records. Raises only if no case is left."""
    batch = without_mixups(with_iso_dates(_without_overlong_cells(batch, failures)), failures)
    if not len(batch):
        raise PlainruleError(in_brief(failures))
    return _without_children(screen_records(rules, batch))


def _without_overlong_cells(batch: Batch, failures: list[str]) -> Batch:
    """No name or value is this long, and a report would take minutes to draw."""
    found: dict[int, str] = {}
    columns = [(f"`{header}`", cells, sheet) for sheet in batch.sheets for header, cells in sheet.columns.items()]
    for name, cells, sheet in [*columns, ("the id", batch.ids, None)]:
        if cells.dtype.kind in "OTU" and lengths(cells).max(initial=0) > _LONGEST_CELL:
            rows = np.flatnonzero([isinstance(cell, str) and len(cell) > _LONGEST_CELL for cell in cells.tolist()])
            found |= dict.fromkeys((batch.rows_of(sheet)[rows] if sheet else rows).tolist(), name)
    problem = f"has over {_LONGEST_CELL:,} characters; shorten it, or look for a quote that is not closed"
    failures += [f"case {str(batch.ids[at])[:60]}: {name} {problem}" for at, name in sorted(found.items())]
    return batch.only(~batch.mask(list(found))) if found else batch


def _without_children(batch: Batch) -> Batch:
    """The segmenter has seen no child. Where DICOM gives no age, it is known only now."""
    segmented = [batch.rows_of(sheet) for sheet in batch.sheets if is_segmenter(sheet.tool)]
    if not segmented:
        return batch
    ages = [[convert(*age, YEARS) for age in map(read_age, texts) if age] for texts in detail_column(batch, "age")]
    children = [case for cases in segmented for case in cases.tolist() if min(ages[case], default=99) < ADULT_YEARS]
    return replace(batch, screenings=(*batch.screenings, (Screening(withheld=CHILD), batch.mask(children))))


class _Quiet(Progress):
    """Shows how far the work is, but passes on no note."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def part(self, share: float) -> None:
        self._progress.part(share)


def _earlier(
    rules: RuleSet, previous: Sequence[str | Path], selection: InputOptions, codes: Sequence[str], progress: Progress
) -> ReadCases:
    """An earlier row that cannot be used costs only its own patient the comparison."""
    try:
        anew = selection._replace(values={}, where=None, series=None)
        gathered = gather_patients(rules, previous, anew, _Quiet(progress), _also_needed(rules))
        failures = list(gathered.failures)
        batch = _identified(rules, decoded(gathered.batch, codes, must_occur=False), failures)
    except PlainruleError as error:
        raise type(error)(error.message, place=Option("previous")) from error
    for failure in failures:
        progress.note(Message("left out " + failure, place=Option("previous")))
    return replace(gathered, batch=batch, failures=failures)
