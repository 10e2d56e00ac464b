"""Admits cases from a front that is handed files and values, rather than paths and options."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from plainrule.engine import Case, Record, RuleSet
from plainrule.engine.details import GIVEN
from plainrule.engine.headers import id_column
from plainrule.errors import PlainruleError, edited
from plainrule.neuro.pipelines import UNKNOWN
from plainrule.workflows.filenames import FileNames
from plainrule.workflows.inputs.admission import AdmittedCases, admit
from plainrule.workflows.inputs.options import InputOptions
from plainrule.workflows.progress import SILENT, Progress


class Upload(NamedTuple):
    name: str
    content: bytes
    sheets: Sequence[str] = ()
    """Those of a workbook that are to be read and joined, if the user chose."""


class UploadedCases(NamedTuple):
    cases: AdmittedCases
    notes: list[str]


class _Notes(Progress):
    def __init__(self, part: Callable[[float], None]) -> None:
        self.messages: list[str] = []
        self._part = part

    def part(self, share: float) -> None:
        self._part(share)

    def note(self, message: str) -> None:
        self.messages.append(message)


def receive(
    rules: RuleSet,
    selection: InputOptions,
    files: Sequence[Upload] = (),
    *,
    earlier: Sequence[Upload] = (),
    interval: str | None = None,
    site: str | None = None,
    same_patient: bool = False,
    remember: bool = True,
    values_from: str = "the form",
    part: Callable[[float], None] = SILENT.part,
) -> UploadedCases:
    """As `admit`. The files are on disk only while they are read, and go by their own names in all that is said."""
    with TemporaryDirectory(prefix="plainrule-") as scratch:
        now, before, notes = Path(scratch, "now"), Path(scratch, "before"), _Notes(part)

        def unplaced(words: str) -> str:
            return words.replace(f"{now}{os.sep}", "").replace(f"{before}{os.sep}", "the earlier ")

        def named(text: str) -> str:
            return values_from if text == GIVEN else edited(text, unplaced)

        try:
            inputs, previous = saved(files, now), saved(earlier, before)
            found = admit(
                rules,
                inputs,
                selection,
                notes,
                site=site,
                previous=previous,
                interval=interval,
                same_patient=same_patient,
                remember=remember,
                jobs=1,
            )
        except PlainruleError as error:
            raise PlainruleError(named(str(error))) from None

    def placed(records: tuple[Record, ...]) -> tuple[Record, ...]:
        return tuple(record._replace(place=named(record.place)) for record in records)

    def followed(case: Case) -> Case:
        case = found.followed(case._replace(records=placed(case.records)))
        return case._replace(previous=case.previous and case.previous._replace(records=placed(case.previous.records)))

    cases = replace(found, failures=list(map(named, found.failures)), followed=followed)
    return UploadedCases(cases, list(map(named, notes.messages)))


def sheets_to_read(rules: RuleSet, file: Upload) -> list[str]:
    """Where a workbook has several sheets, those with a column of ids or one that the rules read."""
    from plainrule.cases.readers.workbook import headers_by_sheet

    tables = headers_by_sheet(file.content)
    return [name for name, headers in tables.items() if id_column(headers) or any(map(rules.reads, headers))]


def lacks_tool(rules: RuleSet, cases: AdmittedCases) -> bool:
    """Whether the rules hold for one tool alone, and nothing says what made any of the measurements."""
    tools = [
        sheet.tool
        for sheet in cases.batch.sheets
        for header in sheet.columns
        if any(target.name in rules.plan.tools for target in rules.intake.targets(header))
    ]
    unstated = (not tool or (tool.pipeline == UNKNOWN and rules.intake.objections(tool)) for tool in tools)
    return bool(tools) and all(unstated)


def saved(files: Sequence[Upload], folder: Path) -> list[Path]:
    folder.mkdir()
    paths = [folder / _file_name(file.name) for file in files]
    for path, file in zip(paths, files, strict=True):
        if path.exists():
            raise PlainruleError(f"two of the files are called {path.name}", "choose the files of one subject")
        path.write_bytes(file.content)
    named = (
        [Path(f"{path}#{sheet}") for sheet in file.sheets] or [path] for path, file in zip(paths, files, strict=True)
    )
    return list(chain.from_iterable(named))


def _file_name(given: str) -> str:
    r"""Readers go by names such as `aseg+DKT.stats`, so a name is kept wherever that is safe.

    >>> _file_name(r"C:\scans\aseg+DKT.stats"), _file_name("../list (2).csv"), _file_name("nul.csv")[:8]
    ('aseg+DKT.stats', 'list (2).csv', 'nul_csv~')
    """
    path = PureWindowsPath(given)
    plain = re.sub(r"(?<=[^.])[+ (),&'\[\]]", "_", path.name)
    if FileNames().of(plain) == plain:
        return path.name
    return FileNames().of(path.name) + re.sub(r"[^\w.]", "", path.suffix)[:8]
