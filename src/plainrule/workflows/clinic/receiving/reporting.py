"""Makes one report on each study that has gone quiet, from its best series, or says why there is none."""

import logging
import math
import re
import sqlite3
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from plainrule.audit.log.search import LoggedReport, State, UnknownReceiptError
from plainrule.audit.provenance import Act
from plainrule.audit.store import transaction
from plainrule.engine import Case, RuleSet
from plainrule.errors import PlainruleError, edited
from plainrule.home import received_folder
from plainrule.imaging.dicom.choice import choose, is_auxiliary, merit, objection
from plainrule.imaging.dicom.files import DicomFile
from plainrule.imaging.dicom.series import Series, find_series
from plainrule.neuro.anatomy import HEAD_SIZE
from plainrule.reports.render.letterhead import Letterhead
from plainrule.workflows import log as logged
from plainrule.workflows.clinic import signing
from plainrule.workflows.clinic.receiving.completeness import DoubtError, check_ends, check_headers, doubt
from plainrule.workflows.clinic.receiving.inbox import Inbox
from plainrule.workflows.clinic.receiving.settings import ReceivingSettings
from plainrule.workflows.clinic.receiving.status import is_listed, series_item
from plainrule.workflows.clinic.receiving.store import (
    IN_PROGRESS,
    ReceivingStore,
    SeriesRow,
    SeriesState,
    images_in,
)
from plainrule.workflows.images.kept import KeptScans, scan_hash
from plainrule.workflows.inputs.admission import admit
from plainrule.workflows.inputs.options import AS_GIVEN
from plainrule.workflows.issuing.documents import Style
from plainrule.workflows.issuing.issue import Decided, Tracker, Unreported, issue_all, message_of
from plainrule.workflows.issuing.recording import LogRecorder, Recorder
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.rulesets import in_force, load

_PATIENCE = 120
"""How many quiet times a series of another kind waits for its study's T1: ten minutes, unless that time is changed."""
_MOST_ATTEMPTS = 10
_UNFIT = [-1.0]


class Interrupted(Exception):  # noqa: N818
    """The service is stopping, or more images have come. The series is taken up again later."""


class _Verdict(NamedTuple):
    state: SeriesState
    reason: str = ""
    doubt: str = ""


@dataclass(frozen=True, slots=True)
class Clinic:
    """What the service takes from the front that runs it."""

    letterhead: Callable[[], Letterhead | None] = lambda: None
    site: str | None = None
    operator: str | None = None
    progress: Progress = SILENT


@dataclass(frozen=True, slots=True)
class Reporter:
    settings: ReceivingSettings
    clinic: Clinic
    inbox: Inbox
    store: ReceivingStore
    measuring: Progress
    """Raises `Interrupted` once the service is stopping."""

    def report_due(self) -> None:
        """A series that has stopped the service before goes last, so that it cannot hold up the others."""
        rows = sorted(self.store.rows(SeriesRow, state=IN_PROGRESS), key=lambda row: row.attempts)
        for study in dict.fromkeys(row.study for row in rows):
            due = [row for row in self.store.rows(SeriesRow, study=study, state=IN_PROGRESS) if self._is_due(row)]
            for row in sorted(due, key=_merit_of, reverse=True) if due[1:] else due:
                self.measuring.part(0)
                self._settle(row.key)

    def _is_due(self, row: SeriesRow) -> bool:
        is_quiet = self.inbox.quiet_seconds(row.study) >= self.settings.quiet_seconds
        return is_quiet and not (row.state == SeriesState.WAITING and self._is_held(row))

    def _is_held(self, row: SeriesRow) -> bool:
        is_recent = self.inbox.quiet_seconds(row.study) < self.settings.quiet_seconds * _PATIENCE
        return is_recent and not self._reported_in(row.study)

    def _reported_in(self, study: str) -> list[SeriesRow]:
        return [row for row in self.store.rows(SeriesRow, study=study) if row.receipt and row.state not in IN_PROGRESS]

    def _settle(self, key: str) -> None:
        with self.inbox.lock:
            (before,) = self.store.rows(SeriesRow, key=key)
            if not self._is_due(before):
                return
            row = self.inbox.begin(self.store, before, attempts=before.attempts + 1, reason="")
            files = images_in(key)
        try:
            verdict = self._judge(row, files)
        except Interrupted:
            self.store.update(row, attempts=before.attempts)
            return
        except (PlainruleError, OSError) as error:
            check = error.check if isinstance(error, DoubtError) else ""
            verdict = _Verdict(SeriesState.FAILED, _unplaced(message_of(error), row), check)
        except Exception as error:  # No series may stop the service for other patients.
            verdict = _Verdict(SeriesState.FAILED, fault_in(error))
        with self.inbox.lock:
            for row in self.store.rows(SeriesRow, key=key, state=SeriesState.MEASURING):
                self._tell(self.store.update(row, **verdict._asdict(), attempts=0, touched=time.time()))

    def _tell(self, row: SeriesRow) -> None:
        if row.state == SeriesState.REPORTED:
            self.clinic.progress.note(str(series_item(row._replace(reason=f"reported, receipt {row.receipt[:12]}"))))
        elif row.reason and is_listed(row, self.store.rows(SeriesRow, study=row.study)):
            self.clinic.progress.note(str(series_item(row)))

    def _judge(self, row: SeriesRow, files: list[Path]) -> _Verdict:
        if self._stands(row, files):
            return _Verdict(SeriesState.REPORTED)
        if row.attempts > _MOST_ATTEMPTS:
            raise PlainruleError(f"plainrule stopped {_MOST_ATTEMPTS} times while measuring it", "free some memory")
        series = _best_stack(files)
        row = self.store.update(row, merit=_merit(series))
        if not row.receipt and any(list(other.merit) >= list(row.merit) for other in self._reported_in(row.study)):
            return _Verdict(SeriesState.PASSED)
        if not series:
            return self._unsuitable(row, "holds no image")
        if why := objection(series):
            return self._unsuitable(row, why.problem)
        if is_auxiliary(series) and "weighting" not in row.waived:
            return self._unsuitable(row, "is not T1-weighted")._replace(doubt="weighting")
        if not series.texts["PatientID"]:
            raise PlainruleError("it has no patient id, so no report could be filed with it")
        is_whole = check_headers(choose([series]), files, row.waived)
        self._report(row._replace(waived=[*row.waived, "ends"]) if is_whole else row, files)
        return _Verdict(SeriesState.REPORTED)

    def _unsuitable(self, row: SeriesRow, problem: str) -> _Verdict:
        """A scanner sends its localizer minutes before the T1, which is no failure."""
        if list(row.merit) < _UNFIT and self._is_held(row):
            return _Verdict(SeriesState.WAITING, f"it {problem}, so its study's T1-weighted series is waited for")
        return _Verdict(SeriesState.UNSUITABLE, f"it {problem}")

    def _stands(self, row: SeriesRow, files: list[Path]) -> bool:
        """Whether it has its report already. One whose decision was logged just before a crash is issued now."""
        report = _in_log(row.receipt)
        if not report:
            self.store.update(row, receipt="", reported_from=())
            return False
        if report.state is State.NOT_ISSUED:
            try:
                signing.issue(report.receipt, self._style(), operator=self.clinic.operator)
            except PlainruleError:  # Its rules were withdrawn meanwhile, say. Another try starts afresh.
                self.store.update(row, receipt="", reported_from=())
                raise
        if late := {file.name for file in files}.difference(row.reported_from):
            problem = f"{len(late):,} of its images came after it was reported, new or altered"
            doubt("late", row.waived, problem, "the report stands, unless it is measured again")
        return not late

    def _report(self, row: SeriesRow, files: list[Path]) -> None:
        in_force(rules := load(self.settings.rules))
        case = self._measured(rules, row, files)
        with logged.local_log() as log:
            recorder, tracker = LogRecorder(log, self.clinic.operator), _SeriesTracker(self, log, row, files)
            for result in issue_all(rules, [case], self._style(), recorder, tracker=tracker):
                if isinstance(result, Unreported):
                    raise PlainruleError(result.reason)

    def _measured(self, rules: RuleSet, row: SeriesRow, files: list[Path]) -> Case:
        admitted = admit(rules, [received_folder() / row.key], AS_GIVEN, self.measuring, site=self.clinic.site, jobs=1)
        if admitted.failures:
            raise PlainruleError(admitted.failures[0])
        (case,) = admitted
        (record,) = (record for record in case.records if scan_hash([record]))
        head_size = next((cell for header, cell in record.cells.items() if header.startswith(HEAD_SIZE)), None)
        has_head_size = isinstance(head_size, float) and not math.isnan(head_size)
        check_ends(KeptScans().read(scan_hash(case.records)), row.waived, has_head_size=has_head_size)
        named = record._replace(place=f"{row.label} from {row.source}")
        return case._replace(records=tuple(named if one is record else one for one in case.records))

    def _style(self) -> Style:
        return Style(("html",), self.clinic.letterhead())


@dataclass(frozen=True, slots=True)
class _SeriesTracker(Tracker):
    reporter: Reporter
    log: sqlite3.Connection
    row: SeriesRow
    files: list[Path]

    def decisions(self, recorder: Recorder, decided: Decided) -> tuple[Decided, list[Unreported]]:
        """The receipt is stored before the log commits, so a decision is never in the log without it."""
        assert isinstance(recorder, LogRecorder)
        store, names = self.reporter.store, [file.name for file in self.files]
        for trace, given in decided:
            with transaction(self.log), self.reporter.inbox.lock:
                if not store.rows(SeriesRow, key=self.row.key, state=SeriesState.MEASURING):
                    raise Interrupted
                if (old := recorder.report_of_visit(trace, given)) and old.is_current:
                    if scan_hash(old.case.records) == scan_hash(trace.case.records):
                        store.update(self.row, receipt=old.receipt, reported_from=names)
                        break
                    if "late" not in self.row.waived and any(note.act is not Act.REPEAT for note in old.notes):
                        problem = f"its visit has a report that a clinician has worked on, {old.receipt[:12]}"
                        doubt("replacing", self.row.waived, problem, "that report stands, unless this is measured")
                ((trace, given),), _ = Tracker.decisions(self, recorder, decided)
                store.update(self.row, receipt=given.receipt, reported_from=names)
                return [(trace, given)], []
        return [], []


def _best_stack(files: list[Path]) -> Series | None:
    """A scanner's series may hold several, such as one for each echo."""
    stacks, damaged = find_series(map(DicomFile, files))
    if damaged:
        raise PlainruleError(f"{len(damaged):,} of its images cannot be read", "send the whole series again")
    return max((one for one in stacks if not objection(one)), key=merit, default=next(iter(stacks), None))


def _merit(series: Series | None) -> list[float]:
    """Series of other kinds rank lowest, then those that were meant to be measured but cannot be."""
    if not series or is_auxiliary(series):
        return [] if not series or objection(series) else [-2]
    return _UNFIT if objection(series) else list(merit(series))


def _merit_of(row: SeriesRow) -> list[float]:
    with suppress(PlainruleError):
        return _merit(_best_stack(images_in(row.key)))
    return []


def fault_in(error: Exception) -> str:
    """Logs where it happened, but not its message, which may quote a patient."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("plainrule").error("%s in plainrule, at:\n%s", type(error).__name__, frames)
    return f"there is a fault in plainrule ({type(error).__name__})"


def _in_log(receipt: str) -> LoggedReport | None:
    with suppress(UnknownReceiptError):
        return logged.find(receipt) if receipt else None
    return None


def _unplaced(message: str, row: SeriesRow) -> str:
    """The list says which series it is, and its folder is nobody's concern."""
    place = re.compile(re.escape(str(received_folder() / row.key)) + ".*?(: |$)")
    return edited(message, lambda words: place.sub("", words))
