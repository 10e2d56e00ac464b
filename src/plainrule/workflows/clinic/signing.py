"""What a clinician does to a logged report: sign, override, amend or withdraw it, and issue it as it then stands."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from plainrule.audit.log.content import trace_data
from plainrule.audit.log.keys import Keyring
from plainrule.audit.log.search import LoggedReport, State
from plainrule.audit.log.writing import has_documents, record_note
from plainrule.audit.provenance import Act, Note, last_act, overrides
from plainrule.audit.store import transaction
from plainrule.cases.identity import id_key, may_be_one_day
from plainrule.clock import now
from plainrule.engine import RuleSet, Trace
from plainrule.engine.details import details_of, says_failed
from plainrule.errors import Command, Option, PlainruleError, UsageError
from plainrule.rules.syntax import UNDETERMINED
from plainrule.words import listed
from plainrule.workflows.clinic.clinicians import signatory
from plainrule.workflows.drift.stops import later_stop
from plainrule.workflows.filenames import FileNames
from plainrule.workflows.images.finding import is_segmenter
from plainrule.workflows.images.kept import scan_hash
from plainrule.workflows.inputs.admission import readmitted
from plainrule.workflows.inputs.corrections import corrected
from plainrule.workflows.issuing.documents import Style, documents, report_details_of
from plainrule.workflows.issuing.filing import Filed, chain_of
from plainrule.workflows.issuing.issue import as_logged
from plainrule.workflows.issuing.recording import LogRecorder
from plainrule.workflows.issuing.visits import is_mere_repeat
from plainrule.workflows.log import local_log, reader_of, reading, stamp, stated
from plainrule.workflows.rulesets import in_force
from plainrule.writer import write_together

if TYPE_CHECKING:
    from plainrule.audit.releases.signed import Signer


@dataclass(frozen=True, slots=True)
class IssuedDocuments:
    """Documents whose hashes are in the log."""

    report: LoggedReport
    documents: Mapping[str, bytes]

    def write(self, folder: Path) -> list[Path]:
        """The names end in the latest receipt, so that no earlier version of the report is replaced."""
        report = self.report
        stem = f"{FileNames().of(report.case_id)}~{report.version[:12]}"
        files = {folder / f"{stem}.{name}": content for name, content in self.documents.items()}
        write_together(files, same_patient=True)
        return list(files)


def sign_off(
    receipt: str, clinician: str | Signer, *, looked: bool = False, operator: str | None = None
) -> LoggedReport:
    """A clinician takes responsibility for the report as it stands. Any later change needs a new sign-off.

    `clinician` is an unlocked key or, until the first key is made here, a name. A report on a head scan cannot be
    signed until somebody has looked at its outlines. `looked` records that the clinician has, and found them sound.
    """
    with _changing(receipt) as (log, logged):
        by, signer = signatory(log, clinician)
        Keyring(log).insist_on(_standing(logged.notes))
        if logged.signed_by == by and _is_by(log, last_act(logged.notes), signer):
            return logged
        if not has_documents(log, logged.number):
            raise PlainruleError(
                "no document of this report was ever made", "read it first, with " + Command("log show")
            )
        if awaits_a_look(logged):
            if not looked:
                raise PlainruleError(
                    "nobody has recorded that they looked at this scan's outlines",
                    "compare them with the scan and, if they are sound, sign with " + Option("looked"),
                )
            seen, logged = logged, _looked_at(log, logged, by, operator, signer, is_sound=True)
            if logged.outcomes != seen.outcomes:
                raise PlainruleError("the result has changed since this report was made", "report on the scan again")
        if not logged.is_wholly_overridden:
            in_force(logged.edition.rules)
            if (stop := later_stop(logged)) and logged.case_id in stop.cases:
                raise PlainruleError(
                    f"{stop}, and this case was among those that showed it",
                    "correct, override or withdraw the report, or have the stop lifted",
                )
        return _add(log, logged, Note(Act.SIGN_OFF, by), operator, signer)


def _standing(notes: Sequence[Note]) -> list[Note]:
    """The overrides and remarks that hold for the report."""
    return [*overrides(notes).values(), *(note for note in notes if note.is_remark and not note.lapsed)]


def _is_by(log: sqlite3.Connection, note: Note | None, signer: Signer | None) -> bool:
    """Whether signing this note again would add nothing: it is sound, and made with this key or, like it, with none."""
    return bool(note and note.key == (signer.public.key if signer else "") and not Keyring(log).fault_in(note))


def awaits_a_look(logged: LoggedReport) -> bool:
    """Whether it rests on plainrule's segmenter, and nobody has said if the outlines are sound or wrong."""
    records = logged.case.records
    if not (scan_hash(records) or any(is_segmenter(record.tool) for record in records)):
        return False
    details = details_of(logged.case)
    return not (details.is_checked or says_failed(details.segmentation_note))


def record_look(receipt: str, clinician: str | Signer, *, is_sound: bool, operator: str | None = None) -> LoggedReport:
    """Record that the outlines were compared with the scan. Wrong ones withhold every conclusion.

    Until the report is signed, a typed name will do: whoever signs it answers for the look too.
    """
    with _changing(receipt) as (log, logged):
        if isinstance(clinician, str) and not logged.signed_by:
            by, signer = stated(clinician, "the clinician's name"), None
        else:
            by, signer = signatory(log, clinician)
        return _looked_at(log, logged, by, operator, signer, is_sound=is_sound)


def _looked_at(
    log: sqlite3.Connection,
    logged: LoggedReport,
    by: str,
    operator: str | None,
    signer: Signer | None,
    *,
    is_sound: bool,
) -> LoggedReport:
    """The verdict becomes part of the case, so the report is decided anew."""
    rules, verdict = logged.edition.rules, {"segmentation_checked": "yes" if is_sound else "failed", "checked_by": by}
    trace = rules.evaluate(corrected(logged.case, rules, verdict, None, replaces=logged.receipt)[0])
    is_unchanged = is_sound and trace_data(trace)["decisions"] == logged.trace["decisions"]
    text = f"The outlines were compared with the scan, and are {'sound' if is_sound else 'wrong'}."
    return _replace(log, logged, trace, Note(Act.AMENDMENT, by, text, is_look=is_unchanged), operator, signer)


def override(
    receipt: str,
    clinician: str | Signer,
    outcome: str,
    reason: str,
    *,
    decision: str | None = None,
    operator: str | None = None,
) -> LoggedReport:
    """Put a clinician's outcome in place of the rules'. `decision` is needed only if several have that outcome."""
    text = stated(reason, "the reason")
    with _changing(receipt) as (log, logged):
        by, signer = signatory(log, clinician)
        choices = {block.name: (*block.categories, UNDETERMINED) for block in logged.edition.rules.decisions}
        if not choices:
            raise PlainruleError(f"{logged.edition.label} makes no decision to override; amend the report instead")
        fitting = [name for name in choices if outcome in choices[name]] or list(choices)
        decision = decision or (fitting[0] if len(fitting) == 1 else None)
        if decision is None or decision not in choices:
            raise UsageError(f"say which decision to override: {listed(choices, 'or')}")
        if outcome not in choices[decision]:
            raise UsageError(f"the outcome of `{decision}` is {listed(choices[decision], 'or')}, not `{outcome}`")
        standing = overrides(logged.notes).get(decision)
        is_reworded = standing and not ((standing.by, standing.text) == (by, text) and _is_by(log, standing, signer))
        if outcome == logged.outcomes[decision] and not is_reworded:
            raise PlainruleError(f"`{decision}` is already {outcome}; to add a remark, amend the report")
        return _add(log, logged, Note(Act.OVERRIDE, by, text, decision, outcome), operator, signer)


def amend(
    receipt: str,
    clinician: str | Signer,
    text: str,
    *,
    values: Mapping[str, object] | None = None,
    measured_with: str | None = None,
    operator: str | None = None,
) -> LoggedReport:
    """Add a remark or, with corrected `values` or another tool, decide the case anew and return the new report.

    An empty `measured_with` says that no tool is known.
    """
    with _changing(receipt) as (log, logged):
        by, signer = signatory(log, clinician)
        note = Note(Act.AMENDMENT, by, stated(text, "the amendment"))
        if not values and measured_with is None:
            return _add(log, logged, note, operator, signer)
        rules = logged.edition.rules
        case, changes = corrected(logged.case, rules, values or {}, measured_with, replaces=logged.receipt)
        note = replace(note, text=f"{note.text.rstrip('.')}. Corrected: {'; '.join(changes)}.")
        return _replace(log, logged, rules.evaluate(case), note, operator, signer)


def withdraw(receipt: str, clinician: str | Signer, reason: str, *, operator: str | None = None) -> LoggedReport:
    """Take back a report that should never have been made, such as one on the wrong person. It cannot be undone."""
    with _changing(receipt, exactly=True) as (log, logged):
        by, signer = signatory(log, clinician)
        return _add(log, logged, Note(Act.WITHDRAWAL, by, stated(reason, "the reason")), operator, signer)


def decided_again(logged: LoggedReport, rules: RuleSet) -> Trace:
    """For `report_again`. Raises PlainruleError if the case is stopped as drift."""
    case = readmitted(logged.case, rules, replaces=logged.receipt)
    if case.screening and case.screening.stopped:
        raise PlainruleError("its source is still stopped as drift", "see " + Command("drift list"))
    return rules.evaluate(case)


def report_again(
    receipt: str, trace: Trace, style: Style, clinician: str, reason: str, *, operator: str | None = None
) -> IssuedDocuments:
    """Issue a report on `trace`, under any rules, in place of this one. If that fails, this one stays in force."""
    note = Note(Act.REPEAT, stated(clinician, "the clinician's name"), stated(reason, "the reason"))
    with _changing(receipt, exactly=True) as (log, logged):
        return _issue(log, _replace(log, logged, trace, note, operator).receipt, style, operator)


def issue(receipt: str, style: Style, *, operator: str | None = None) -> IssuedDocuments:
    """The documents of a logged report, with all that has been added to it, and any withdrawal since."""
    with local_log() as log:
        return _issue(log, receipt, style, operator)


def _issue(log: sqlite3.Connection, receipt: str, style: Style, operator: str | None) -> IssuedDocuments:
    trace, given = as_logged(log, receipt, operator)
    Keyring(log).insist_on(filter(None, [last_act(given.notes), *_standing(given.notes)]))
    made = documents(trace, given, style)
    LogRecorder(log, operator).documents([(given.receipt, made)])
    return IssuedDocuments(reader_of(log).find(given.receipt), made)


def _replace(
    log: sqlite3.Connection,
    old: LoggedReport,
    trace: Trace,
    note: Note,
    operator: str | None,
    signer: Signer | None = None,
) -> LoggedReport:
    given = report_details_of(trace.case, now(), in_force(trace.rules))
    return reader_of(log).find(LogRecorder(log, operator).replacement(old, trace, given, note, signer))


@contextmanager
def _changing(receipt: str, *, exactly: bool = False) -> Iterator[tuple[sqlite3.Connection, LoggedReport]]:
    """Unless `exactly`, a report that was merely made again stands for the one in force."""
    with local_log() as log, transaction(log):
        logged = reader_of(log).find(receipt)
        if (
            logged.latest
            and not exactly
            and is_mere_repeat(logged, latest := reader_of(log).find(logged.latest_receipt))
        ):
            logged = latest
        if logged.state is State.REPLACED:
            raise PlainruleError("this report was replaced", f"use the receipt {logged.latest_receipt}")
        if not logged.is_open:
            raise PlainruleError("this report was withdrawn", "make a new one")
        yield log, logged


def _add(
    log: sqlite3.Connection, logged: LoggedReport, note: Note, operator: str | None, signer: Signer | None
) -> LoggedReport:
    record_note(log, logged.number, note, stamp(operator), signer=signer)
    return reader_of(log).find(logged.receipt)


def retractions(issued: IssuedDocuments, style: Style, *, operator: str | None = None) -> Iterator[IssuedDocuments]:
    """The earlier reports that must go to the PACS or the health record with this one, marked as not in force."""
    with reading(None) as log:
        chain, place = chain_of(log, issued.report)
    failures = []
    for position, old in enumerate(chain[:place]):
        left = _left_behind(old, chain[:position], chain[position + 1 : place + 1])
        if formats := tuple(name for name in style.formats if name in left):
            wanted = replace(style, formats=formats, dicom_sources=style.dicom_sources if "dicom" in formats else None)
            try:
                yield issue(old.report.receipt, wanted, operator=operator)
            except PlainruleError as error:
                failures.append(f"the earlier report {old.report.receipt[:12]} is not yet taken back: " + error.message)
    if failures:
        raise PlainruleError("\n".join(failures))


def _left_behind(old: Filed, before: list[Filed], after: list[Filed]) -> set[str]:
    """The formats in which no later report takes this one's place."""
    before, after = ([one for one in some if one.first_receipt == old.first_receipt] for some in (before, after))
    left = set()
    if not after and any("fhir" in one.formats for one in (*before, old)):
        left.add("fhir")
    if "dicom" in old.formats and not any("dicom" in one.formats and _is_one_study(old, one) for one in after):
        left.add("dicom")
    return left


def _is_one_study(old: Filed, new: Filed) -> bool:
    """Where the log names no study, the scan date and the accession number tell: they had to agree with the image."""
    if old.study_uid and new.study_uid:
        return old.study_uid == new.study_uid
    dates, numbers = ([one.report.patient.get(name, "") for one in (old, new)] for name in ("scan_date", "accession"))
    return may_be_one_day(*dates) and len({id_key(number) for number in numbers if number}) < 2
