"""From the files and options that a user gives to the cases that a job works on."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from plainrule.cases.descriptions import Description
from plainrule.cases.item_tables import without_item_columns
from plainrule.cases.linkage import ReadingMessages, in_brief, link
from plainrule.cases.readers.formats import read_sources
from plainrule.cases.readers.freesurfer import Subject
from plainrule.cases.source import TEXT, ColumnName, ReadRequest, Source
from plainrule.cohorts.table import Cohort, cohort_of
from plainrule.cohorts.where import Where
from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.cells import cell_text
from plainrule.engine.details import GIVEN, is_detail
from plainrule.engine.headers import split_header
from plainrule.engine.ruleset import RuleSet
from plainrule.engine.tools import is_as_stated
from plainrule.engine.unit_columns import inputs_by_header, is_unit_column, with_units
from plainrule.errors import (
    Message,
    Option,
    PlainruleError,
    UsageError,
)
from plainrule.neuro.pipelines import tool_named
from plainrule.rules.names import spelling_key
from plainrule.rules.syntax import Tool
from plainrule.words import suggest
from plainrule.workflows.images.finding import ImageSources
from plainrule.workflows.inputs.options import AS_GIVEN, InputOptions
from plainrule.workflows.progress import SILENT, Progress

__all__ = ["Cohort", "Description", "ReadCases", "gather", "read_cohort"]

Inputs = Sequence[str | Path]
Wanted = Callable[[str], bool] | None


@dataclass(frozen=True, slots=True)
class ReadCases:
    batch: Batch
    """The good cases, in order of first appearance."""
    failures: list[str]
    """A message for each row, subject or file that is not among them."""
    headers: list[str]
    """Every column that was seen, kept or not."""
    imaging: ImageSources = field(default_factory=ImageSources)


def gather(
    inputs: Inputs,
    selection: InputOptions,
    wanted: Wanted,
    progress: Progress = SILENT,
    measured: Sequence[Source] = (),
    rules: Sequence[RuleSet] = (),
) -> ReadCases:
    """The cases in these inputs, with the columns that are `wanted`, joined to those `measured` from images.

    Raises only if there is no case at all.
    """
    if not (inputs or measured or selection.values):
        raise UsageError(
            "there is nothing to read", "name a table or a FreeSurfer subject, or give values with " + Option("values")
        )
    remarks = ReadingMessages()
    if inputs or measured:
        batch, sources = _read(inputs, selection, wanted, progress, remarks, rules, repeats=False, measured=measured)
    else:
        batch, sources = Batch(np.array(["case"], TEXT), ()), []
    headers = _headers(sources)
    if selection.values:
        batch = _with_values(batch, selection, wanted, remarks)
    if selection.where and not sources:
        batch = Where(selection.where).apply(batch, list(selection.values), remarks)
    _tell(remarks, progress)
    return ReadCases(batch, remarks.failures, list(dict.fromkeys([*headers, *selection.values])))


def read_cohort(
    inputs: Inputs,
    selection: InputOptions = AS_GIVEN,
    progress: Progress = SILENT,
    rules: Sequence[RuleSet] = (),
    measured: Sequence[Source] = (),
) -> Cohort:
    """Every column of these inputs, typed. An id may repeat in one table: each of its rows is then a case."""
    if selection.values or not (inputs or measured):
        raise UsageError(
            "a cohort is read from tables or FreeSurfer subjects, and " + Option("values") + " is for a single case"
        )
    remarks = ReadingMessages()
    batch, sources = _read(inputs, selection, None, progress, remarks, rules, repeats=True, measured=measured)
    if listing := _listing(rules):
        batch = without_item_columns(listing, batch, remarks.notes)
        sources.append(Source("", batch, {name: ColumnName(name) for name in listing.lists}))
    cohort = cohort_of(batch, sources, remarks)
    _refuse_nothing(cohort.batch, remarks)
    _tell(remarks, progress)
    return cohort


def _read(
    inputs: Inputs,
    selection: InputOptions,
    wanted: Wanted,
    progress: Progress,
    remarks: ReadingMessages,
    rules: Sequence[RuleSet],
    *,
    repeats: bool,
    measured: Sequence[Source] = (),
) -> tuple[Batch, list[Source]]:
    def counted(subjects: Sequence[Subject]) -> Iterable[Subject]:
        return progress.over(subjects, len(subjects), "subjects") if len(subjects) > 1 else subjects

    listing, inputs_of = _listing(rules), inputs_by_header(*rules)
    stated, encoding = _stated_tool(selection), _encoding(selection)
    where = Where(selection.where) if selection.where else None

    def is_needed(header: str) -> bool:
        is_read = bool(wanted and wanted(header)) or bool(where and where.reads(header))
        return is_read or bool(rules and is_unit_column(header, inputs_of))

    needed = is_needed if wanted else None
    request = ReadRequest(
        needed, selection.id_column, selection.rename, stated, encoding, inputs_of if rules else None, repeats, listing
    )
    sources, failures = read_sources(inputs, request, counted)
    if sources and (rename := _as_spelled(selection, sources)) != dict(selection.rename):
        sources, failures = read_sources(inputs, replace(request, rename=rename), counted)
    for at, source in enumerate(sources if rules else ()):
        sheets = tuple(with_units(sheet, inputs_of) for sheet in source.batch.sheets)
        sources[at] = replace(source, batch=replace(source.batch, sheets=sheets))
    sources = [*measured, *sources]
    if listing:
        _refuse_numbered_columns(listing, _headers(sources))
    remarks.failures += [*failures, *(failure for source in sources for failure in source.failures)]
    remarks.notes += [note for source in sources for note in source.notes]
    _check_id_column(selection.id_column, sources)
    for header in _headers(sources):
        if where and listing and where.reads(header) and (level := listing.level_of(header)):
            problem = f"`{header}` belongs to each {level.item}, and only whole patients can be chosen"
            raise UsageError(problem, "test a column of the patients", Option("where"))
    batch = link(sources, remarks, repeats=repeats, id_column=selection.id_column, listing=listing)
    _refuse_nothing(batch, remarks)
    remarks.notes += [
        (Option("measured_with") + f' "{stated}" does not apply where the input itself says {sheet.tool}')
        for sheet in batch.sheets
        if stated and sheet.tool and not is_as_stated(sheet.tool, stated)
    ]
    return where.apply(batch, _headers(sources), remarks) if where else batch, sources


def _refuse_numbered_columns(rules: RuleSet, headers: Sequence[str]) -> None:
    """Items in columns such as `size_2` or `nodule_2_size` would be lost without a word."""
    items = "|".join(level.item for level in rules.lists.values())
    for header in headers:
        stem = re.sub(rf"(?:(?:{items})[\W_]*)?\d+", "", header.casefold(), count=1)
        if stem != header.casefold() and not rules.reads(header) and (level := rules.level_of(stem.strip("_ .-"))):
            remedy = f"give a row for each {level.item}, or delete the column"
            raise PlainruleError(f"the column `{header}` seems to belong to a further {level.item}", remedy)


def _listing(rules: Sequence[RuleSet]) -> RuleSet | None:
    return next((ruleset for ruleset in rules if ruleset.lists), None)


def _headers(sources: Sequence[Source]) -> list[str]:
    return list(dict.fromkeys(heading.name for source in sources for heading in source.headings.values()))


def _tell(remarks: ReadingMessages, progress: Progress) -> None:
    for note in dict.fromkeys(remarks.notes):
        progress.note(note)


def _refuse_nothing(batch: Batch, remarks: ReadingMessages) -> None:
    if not len(batch):
        raise PlainruleError(in_brief(remarks.failures) or "the inputs hold no case")


def _as_spelled(selection: InputOptions, sources: Sequence[Source]) -> dict[str, str]:
    """The renamings by exact header. Letter case, spacing and a unit are overlooked only if no header is exact."""
    headers = list(dict.fromkeys(name for source in sources for name in source.headings))
    rename: dict[str, str] = {}
    for old, new in selection.rename.items():
        near = [
            header for header in headers if spelling_key(old) in map(spelling_key, (header, split_header(header).stem))
        ]
        if not near:
            raise UsageError(
                f"there is no column `{old}`", suggest(old, headers, "write it as COLUMN=NAME"), Option("rename")
            )
        rename |= dict.fromkeys([old] if old in near else near, new)
    return rename


def _check_id_column(asked: str | None, sources: Sequence[Source]) -> None:
    headers = [*_headers(sources), *(name for source in sources for name in source.headings)]
    if asked and sources and spelling_key(asked) not in map(spelling_key, headers):
        raise UsageError(
            f"there is no column `{asked}`", suggest(asked, headers, "name a header of the table"), Option("id_column")
        )


def _stated_tool(selection: InputOptions) -> Tool | None:
    try:
        return tool_named(selection.measured_with) if selection.measured_with else None
    except PlainruleError as error:
        raise UsageError(error.message, place=Option("measured_with")) from error


def _encoding(selection: InputOptions) -> str | None:
    try:
        "a".encode(selection.encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise UsageError(
            f"`{selection.encoding}` is no encoding", "write it like windows-1250", Option("encoding")
        ) from error
    return selection.encoding


def _with_values(batch: Batch, selection: InputOptions, wanted: Wanted, remarks: ReadingMessages) -> Batch:
    # A case that could not be read may be the very one that the values were meant for.
    if len(batch) > 1 or (remarks.failures and not selection.where):
        if len(batch) < 2:
            raise UsageError(remarks.failures[0])
        problem = f"the inputs hold {len(batch):,} cases, and values can be added to only one"
        raise UsageError(problem, "name one patient's files, or join a table that has each case's values")
    names = [name for name in selection.values if name.casefold() in ("case", "id")]
    columns = {name: np.array([None], object) for name in selection.values if name not in names}
    for name, cells in columns.items():
        cells[0] = selection.values[name]
        if wanted and not (wanted(name) or is_detail(name)):
            remarks.notes.append(Message(f"nothing reads `{name}`", "check its spelling", Option("values")))
    given = cell_text(selection.values[names[0]]) if names else ""
    sheet = Sheet(GIVEN, columns, tool=_stated_tool(selection))
    return Batch(np.array([given], TEXT) if given else batch.ids, (*batch.sheets, sheet))
