"""How a workflow writes to the log of this machine."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from plainrule.audit.log import writing
from plainrule.audit.log.chain import AlteredError
from plainrule.audit.log.search import LoggedReport, LogReader, Query
from plainrule.audit.log.words import index_ids
from plainrule.audit.log.writing import (
    decision_draft,
    record_decisions,
    record_documents,
    record_link,
    record_replacement,
)
from plainrule.audit.provenance import Act, Note, State
from plainrule.audit.releases.lineage import Edition
from plainrule.audit.store import transaction
from plainrule.clock import is_clock_fixed
from plainrule.engine import Trace
from plainrule.errors import PlainruleError
from plainrule.reports.patient import ReportDetails
from plainrule.words import listed
from plainrule.workflows.issuing.filing import filed, filing_of
from plainrule.workflows.issuing.visits import (
    VisitMatch,
    differences,
    match,
    patient_keys,
    repeat_text,
    says_the_same,
    scan_day,
    shares_an_id,
)
from plainrule.workflows.log import local_log, stamp

if TYPE_CHECKING:
    from plainrule.audit.releases.signed import Signer

_IDENTIFYING = ("name", "patient_id", "birth_date", "scan_date", "accession")


def with_history(given: ReportDetails, logged: LoggedReport) -> ReportDetails:
    return replace(
        given,
        receipt=logged.receipt,
        notes=logged.notes,
        earlier=logged.earlier,
        latest=logged.latest,
        is_wholly_overridden=logged.is_wholly_overridden,
    )


class Recorder:
    """Records nothing, for a run that is not logged."""

    def check(self, trace: Trace, given: ReportDetails) -> None:
        """Raises PlainruleError if this decision must not be reported."""

    def decisions(self, made: list[tuple[Trace, ReportDetails]]) -> list[ReportDetails]:
        """The particulars, with their receipts. The traces are of one rule set and were made at one time."""
        return [particulars for _, particulars in made]

    def documents(self, made: Iterable[tuple[str, Mapping[str, bytes]]]) -> None:
        """Each receipt with its documents. Once this returns, they may be handed over."""


class LogRecorder(Recorder):
    """Keeps one report in force for a visit.

    A decision takes on the history of the visit's earlier reports, so that its documents can show it. It replaces
    them only in the transaction that logs those documents.
    """

    def __init__(self, log: sqlite3.Connection, operator: str | None, *, reuse: bool = False) -> None:
        self._log, self._operator, self._reuse = log, operator, reuse
        self._reader = LogReader(log)

    def check(self, trace: Trace, given: ReportDetails) -> None:
        """A table that is sent again must not put back a value that a clinician has corrected since."""
        if not self._log.execute("SELECT 1 FROM entries WHERE kind = ? LIMIT 1", [Act.AMENDMENT]).fetchall():
            return
        if not (old := self.report_of_visit(trace, given)) or not old.is_current:
            return
        new = _unlogged(trace, given)
        for note in (note for note in old.notes if note.is_correction):
            wrong, right = (self._reader.find(receipt, history=False) for receipt in (note.other, note.report))
            restored = differences(old, new).keys() - differences(wrong, new).keys()
            if undone := [words for name, words in differences(wrong, right).items() if name in restored]:
                raise PlainruleError(
                    f"this would undo the correction of {listed(undone)} by {note.by}, so the report "
                    f"{old.receipt[:12]} stays in force",
                    "correct these records too, or amend that report",
                    f"case {trace.case.id}",
                )

    def decisions(self, made: list[tuple[Trace, ReportDetails]]) -> list[ReportDetails]:
        if not made:
            return []
        unissued: dict[str, set[int]] = defaultdict(set)
        with self._writing():
            logged = [self._with_predecessors(new, unissued) for new in self._record(made)]
        return [
            replace(with_history(given, new), filing=filing_of(self._log, new) if new.earlier else given.filing)
            for (_, given), new in zip(made, logged, strict=True)
        ]

    def documents(self, made: Iterable[tuple[str, Mapping[str, bytes]]]) -> None:
        stamped = stamp(self._operator)
        with self._writing():
            for receipt, documents in made:
                if (new := self._reader.find(receipt)).state is State.NOT_ISSUED:
                    self._put_in_force(new)
                record_documents(self._log, new.number, documents, stamped, filed(self._log, receipt, documents))

    def replacement(
        self, old: LoggedReport, trace: Trace, given: ReportDetails, note: Note, signer: "Signer | None"
    ) -> str:
        """Log a decision that a clinician puts in the place of a report, and return its receipt."""
        with self._writing():
            (new,) = self._record([(trace, given)])
            record_link(self._log, old, new, note, stamp(self._operator), signer)
            self._put_in_force(self._reader.find(new.receipt))
        return new.receipt

    def report_of_visit(self, trace: Trace, given: ReportDetails) -> LoggedReport | None:
        """The report that one on this trace would replace. No entry is added."""
        with self._writing():
            return next(iter(self._same_visit(_unlogged(trace, given))), None)

    def repeated(self, trace: Trace, given: ReportDetails) -> LoggedReport | None:
        """The report in force that one on this trace would replace without saying anything new."""
        old, new = self.report_of_visit(trace, given), _unlogged(trace, given)
        return old if old and old.is_current and says_the_same(old, new) else None

    def give_way(self, old: LoggedReport, note: Note) -> LoggedReport:
        """The newest report in force on this one's visit, which takes its place. Only older logs can hold two."""
        with self._writing():
            newer = (other for other in self._same_visit(old) if other.is_current and other.number > old.number)
            if not (new := next(newer, None)):
                return old
            record_link(self._log, old, new, note, stamp(self._operator))
            self._put_in_force(self._reader.find(new.receipt))
            return self._reader.find(new.receipt)

    def resume(self, logged: LoggedReport) -> None:
        """Make a decision that was never issued ready to be, unless it has been overtaken."""
        with self._writing():
            earlier = self._same_visit(logged)
            if later := [old for old in earlier if old.number > logged.number]:
                raise PlainruleError(
                    "this report was never issued, and its visit has been reported since",
                    f"use the receipt {later[0].receipt}",
                )
            self._link(logged, earlier)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with transaction(self._log):
            if writing.make_index(self._log):
                for logged in self._reader.search(Query(states=(State.UNSIGNED, State.SIGNED, State.WITHDRAWN))):
                    self._index(logged)
            yield

    def _record(self, made: list[tuple[Trace, ReportDetails]]) -> Iterator[LoggedReport]:
        drafts = [decision_draft(trace, given.standing, _identity(given)) for trace, given in made]
        trace, first = made[0]
        receipts = record_decisions(
            self._log, trace.rules, drafts, stamp(self._operator, first.created), reuse=self._reuse
        )
        index_ids(self._log)
        return map(self._reader.find, receipts)

    def _with_predecessors(self, new: LoggedReport, unissued: dict[str, set[int]]) -> LoggedReport:
        """`unissued` holds the decisions made just before, by the keys of their patients."""
        if new.state is not State.NOT_ISSUED:
            return new
        keys = patient_keys(new)
        earlier = self._same_visit(new, (number for key in keys for number in unissued[key]))
        for key in keys:
            unissued[key].difference_update(old.number for old in earlier)
            unissued[key].add(new.number)
        return self._link(new, earlier)

    def _same_visit(self, new: LoggedReport, others: Iterable[int] = ()) -> list[LoggedReport]:
        """Newest first."""
        found = []
        for number in {*writing.candidates(self._log, patient_keys(new), scan_day(new)), *others} - {new.number}:
            # An altered entry is for `verify` to tell of, and must not keep the patient from a report.
            with suppress(AlteredError):
                if old := self._reader.numbered(number):
                    found.append((self._match(old, new), old))
        best = max((strength for strength, _ in found), default=VisitMatch.NONE)
        matches = [old for strength, old in found if best and strength is best]
        return sorted(matches, key=lambda old: old.number, reverse=True)

    def _match(self, old: LoggedReport, new: LoggedReport) -> VisitMatch:
        """Records that are sent again as they were before a correction are still of the corrected report's visit."""
        uncorrected = (self._reader.find(note.other, history=False) for note in old.notes if note.is_correction)
        is_resent = (match(before, new) is VisitMatch.SAME_SCAN for before in uncorrected)
        return match(old, new) or (
            VisitMatch.SAME_SCAN if shares_an_id(old, new) and any(is_resent) else VisitMatch.NONE
        )

    def _link(self, new: LoggedReport, earlier: list[LoggedReport]) -> LoggedReport:
        for old in earlier:
            if all(link.receipt != old.receipt for link in new.earlier):
                stamped = stamp(self._operator)
                record_link(self._log, old, new, Note(Act.REPEAT, stamped.operator, repeat_text(old, new)), stamped)
                new = self._reader.find(new.receipt)
        return new

    def _put_in_force(self, new: LoggedReport) -> None:
        """The visit is looked up again, since another run may have reported it meanwhile."""
        earlier = self._same_visit(new)
        new = self._link(new, earlier)
        links = {note.other: note for note in new.notes if note.other and note.report == new.receipt}
        for old in map(self._reader.find, dict.fromkeys([*links, *(old.receipt for old in earlier)])):
            if old.state is not State.REPLACED:
                note = links.get(old.receipt) or next(reversed(links.values()))
                record_replacement(self._log, old, new, note, stamp(self._operator))
                writing.remove(self._log, patient_keys(old), old.number)
        self._index(new)

    def _index(self, logged: LoggedReport) -> None:
        is_corrected = any(note.is_correction for note in logged.notes)
        writing.add(self._log, patient_keys(logged), logged.number, "" if is_corrected else scan_day(logged))


@contextmanager
def recording(log: bool = True, operator: str | None = None) -> Iterator[Recorder]:
    if not log:
        yield Recorder()
        return
    with local_log() as store:
        # Whoever fixes the clock asks for the same bytes again, and so for the same receipt.
        yield LogRecorder(store, operator, reuse=is_clock_fixed())


def _unlogged(trace: Trace, given: ReportDetails) -> LoggedReport:
    content = decision_draft(trace, given.standing, _identity(given)).content
    return LoggedReport(0, "", "", "", Edition.of(trace.rules), State.NOT_ISSUED, (), content)


def _identity(particulars: ReportDetails) -> dict[str, str]:
    return {name: text for name in _IDENTIFYING if (text := getattr(particulars, name))}
