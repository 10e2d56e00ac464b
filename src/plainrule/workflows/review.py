"""What a clinician does with a logged report: sign it off, override it, amend it, or have it again."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from plainrule.audit.log.replay import retrace
from plainrule.audit.log.search import Logged, Reader, State
from plainrule.audit.log.writing import record_note
from plainrule.audit.provenance import Act, Note, overrides
from plainrule.audit.store import transaction
from plainrule.errors import PlainruleError, UsageError
from plainrule.rules.problems import listed
from plainrule.rules.syntax import UNDETERMINED
from plainrule.workflows.corrections import corrected
from plainrule.workflows.documents import Style, documents, particulars_of
from plainrule.workflows.filenames import Stems
from plainrule.workflows.output import now, write_together
from plainrule.workflows.recording import LogRecorder, own_log, stamp
from plainrule.workflows.rulesets import in_force, standing_of

_MOST_CHARACTERS = 4000


@dataclass(frozen=True, slots=True)
class Issued:
    """Documents whose hashes are in the log."""

    report: Logged
    documents: Mapping[str, bytes]

    def write(self, folder: Path) -> list[Path]:
        """The names end in the latest receipt, so that no earlier version of the report is replaced."""
        report = self.report
        stem = f"{Stems().of(report.case_id)}~{(report.notes[-1] if report.notes else report).receipt[:12]}"
        files = {folder / f"{stem}.{name}": content for name, content in self.documents.items()}
        write_together(files)
        return list(files)


def sign_off(receipt: str, clinician: str, *, operator: str | None = None) -> Logged:
    """A clinician takes responsibility for the report as it stands. Any later change needs a new sign-off."""
    note = Note(Act.SIGN_OFF, _stated(clinician, "the clinician's name"))
    with _changing(receipt) as (log, logged):
        if logged.state is State.SIGNED and logged.notes[-1].by == note.by:
            return logged
        if logged.state is State.NOT_ISSUED:
            raise PlainruleError("no document of this report was ever made; read it first, with `plainrule log show`")
        if not is_wholly_overridden(logged):
            in_force(logged.edition.rules)
        return _add(log, logged, note, operator)


def is_wholly_overridden(logged: Logged) -> bool:
    """Whether each outcome is a clinician's own. Only then is a report under withdrawn rules signed for."""
    overridden = overrides(logged.notes).keys()
    return bool(overridden) and overridden == logged.outcomes.keys()


def override(
    receipt: str, clinician: str, outcome: str, reason: str, *, decision: str | None = None, operator: str | None = None
) -> Logged:
    """Put a clinician's outcome in place of the rules'. `decision` is needed only where there are several."""
    by, text = _stated(clinician, "the clinician's name"), _stated(reason, "the reason")
    with _changing(receipt) as (log, logged):
        choices = {block.name: (*block.categories, UNDETERMINED) for block in logged.edition.rules.decisions}
        if not choices:
            raise PlainruleError(f"{logged.edition.label} makes no decision to override; amend the report instead")
        decision = decision or (next(iter(choices)) if len(choices) == 1 else None)
        if decision is None or decision not in choices:
            raise UsageError(f"say which decision to override: {listed(choices, 'or')}")
        if outcome not in choices[decision]:
            raise UsageError(f"the outcome of `{decision}` is {listed(choices[decision], 'or')}, not `{outcome}`")
        if outcome == logged.outcomes[decision]:
            raise PlainruleError(f"`{decision}` is already {outcome}; to add a remark, amend the report")
        return _add(log, logged, Note(Act.OVERRIDE, by, text, decision, outcome), operator)


def amend(
    receipt: str,
    clinician: str,
    text: str,
    *,
    values: Mapping[str, object] | None = None,
    measured_with: str | None = None,
    operator: str | None = None,
) -> Logged:
    """Add a remark. With corrected `values` the case is decided anew, and the report that replaces it is returned."""
    note = Note(Act.AMENDMENT, _stated(clinician, "the clinician's name"), _stated(text, "the amendment"))
    if measured_with and not values:
        raise UsageError("--measured-with names the tool behind the values of --set")
    with _changing(receipt) as (log, logged):
        if not values:
            return _add(log, logged, note, operator)
        rules = logged.edition.rules
        case, changes = corrected(logged.case, rules, values, measured_with)
        given = particulars_of(case, now(), in_force(rules))
        (given,) = LogRecorder(log, operator).decisions([(rules.evaluate(case), given)])
        lapsed = " The override of the replaced report does not carry over." if overrides(logged.notes) else ""
        note = replace(note, text=f"{note.text.rstrip('.')}. Corrected: {'; '.join(changes)}.{lapsed}")
        _add(log, logged, replace(note, act=Act.REPLACEMENT, other=given.receipt), operator)
        return _add(log, Reader(log).find(given.receipt), replace(note, other=logged.receipt), operator)


def issue(receipt: str, style: Style, *, operator: str | None = None) -> Issued:
    """The documents of a logged report, with all that has been added to it, and any withdrawal since."""
    with own_log() as log:
        logged = Reader(log).find(receipt)
        trace = retrace(logged)
        if logged.state is State.NOT_ISSUED:
            in_force(trace.rules)
        standing = replace(logged.standing, withdrawn=standing_of(trace.rules).withdrawn)
        given = particulars_of(trace.case, datetime.fromisoformat(logged.time), standing)
        given = replace(given, receipt=logged.receipt, notes=logged.notes)
        made = documents(trace, given, style)
        LogRecorder(log, operator).documents([(logged.receipt, made)])
        return Issued(Reader(log).find(receipt), made)


@contextmanager
def _changing(receipt: str) -> Iterator[tuple[sqlite3.Connection, Logged]]:
    with own_log() as log, transaction(log):
        logged = Reader(log).find(receipt)
        if logged.state is State.REPLACED:
            raise PlainruleError(f"this report was replaced; use the receipt {logged.notes[-1].other}")
        yield log, logged


def _add(log: sqlite3.Connection, logged: Logged, note: Note, operator: str | None) -> Logged:
    record_note(log, logged.number, note, stamp(operator))
    return Reader(log).find(logged.receipt)


def _stated(text: str, what: str) -> str:
    line = " ".join(text.split())
    if not 0 < len(line) <= _MOST_CHARACTERS:
        raise UsageError(f"{what} must have 1 to {_MOST_CHARACTERS:,} characters")
    return line
