"""Adds decisions, documents, notes and dismissals to the log. Each call is one durable transaction."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from functools import cache
from typing import TYPE_CHECKING

from plainrule.audit.log.chain import (
    DECISION,
    DOCUMENTS,
    RULES,
    Entry,
    NewEntry,
    Stamp,
    append,
    twin,
)
from plainrule.audit.log.content import case_as_dict, inputs_read, trace_data
from plainrule.audit.log.keys import append_signed
from plainrule.audit.log.search import LoggedReport
from plainrule.audit.log.words import words_of
from plainrule.audit.provenance import Act, Note, Standing
from plainrule.audit.store import transaction
from plainrule.engine import RuleSet, Trace

if TYPE_CHECKING:
    from plainrule.audit.releases.signed import Signer

_TABLE = "CREATE TABLE visits (patient TEXT, number INTEGER, day TEXT, PRIMARY KEY (patient, number)) WITHOUT ROWID"


def make_index(log: sqlite3.Connection) -> bool:
    """Whether it had to be made, so that the caller must fill it in the same transaction."""
    if log.execute("SELECT 1 FROM sqlite_master WHERE name = 'visits'").fetchone():
        return False
    log.execute(_TABLE)
    return True


def add(log: sqlite3.Connection, keys: Collection[str], number: int, day: str) -> None:
    """`day` is that of the scan, or empty where it is not certain."""
    log.executemany("INSERT OR REPLACE INTO visits VALUES (?, ?, ?)", [(key, number, day) for key in keys])


def remove(log: sqlite3.Connection, keys: Collection[str], number: int) -> None:
    log.executemany("DELETE FROM visits WHERE patient = ? AND number = ?", [(key, number) for key in keys])


def candidates(log: sqlite3.Connection, keys: Collection[str], day: str) -> list[int]:
    query = "SELECT number FROM visits WHERE patient = ?1 AND (?2 = '' OR day IN ('', ?2))"
    return sorted({number for key in keys for (number,) in log.execute(query, [key, day])})


def decision_draft(trace: Trace, standing: Standing, patient: Mapping[str, str]) -> NewEntry:
    """`patient` holds what identifies the patient and the scan, which is what a search looks through."""
    content = {
        "patient": dict(patient),
        "case": case_as_dict(trace.case),
        "trace": trace_data(trace),
        "standing": {name: text for name, text in asdict(standing).items() if text},
        "engine": _engine_version(),
    }
    return NewEntry(DECISION, content, rules=trace.rules.sha256, patient=words_of(trace.case.id, patient))


def record_decisions(
    log: sqlite3.Connection, rules: RuleSet, drafts: list[NewEntry], stamp: Stamp, *, reuse: bool
) -> list[str]:
    """Returns the receipts. With `reuse`, the very same decision keeps its entry unless a clinician added to that."""
    with transaction(log):
        texts = log.execute("SELECT * FROM entries WHERE kind = ? AND rules = ?", [RULES, rules.sha256]).fetchall()
        if drafts and not any(Entry(*row).is_intact for row in texts):
            content = {"name": rules.name, "version": rules.version, "text": rules.text}
            append(log, NewEntry(RULES, content, rules=rules.sha256), stamp)
        return [((reuse and _untouched_twin(log, draft, stamp)) or append(log, draft, stamp)).hash for draft in drafts]


def record_documents(
    log: sqlite3.Connection, number: int, documents: Mapping[str, bytes], stamp: Stamp, filed: Mapping[str, object]
) -> None:
    """A decision's documents by format and, in `filed`, the ids and UIDs of those that have any."""
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in documents.items()}
    with transaction(log):
        append(log, NewEntry(DOCUMENTS, {**digests, "filed": filed} if filed else digests, number), stamp)


def has_documents(log: sqlite3.Connection, number: int) -> bool:
    return bool(log.execute("SELECT 1 FROM entries WHERE about = ? AND kind = ?", [number, DOCUMENTS]).fetchone())


def record_note(
    log: sqlite3.Connection,
    number: int,
    note: Note,
    stamp: Stamp,
    lapses: Mapping[str, str] | None = None,
    signer: Signer | None = None,
) -> None:
    """`lapses` goes with a note that names a replaced report: by decision, why an override does not carry over."""
    content = {name: text for name, text in asdict(note).items() if text and name != "act"}
    draft = NewEntry(note.act, content if lapses is None else content | {"lapses": lapses}, number)
    with transaction(log):
        append_signed(log, draft, stamp, signer)


def record_link(
    log: sqlite3.Connection,
    old: LoggedReport,
    new: LoggedReport,
    note: Note,
    stamp: Stamp,
    signer: Signer | None = None,
) -> None:
    """Give `new` the history of `old`, with a correction or a repeat as the reason."""
    lapses = {name: why for name in old.trace["decisions"] if (why := _why_an_override_lapses(name, old, new))}
    record_note(log, new.number, replace(note, other=old.receipt), stamp, lapses, signer)


def record_replacement(log: sqlite3.Connection, old: LoggedReport, new: LoggedReport, note: Note, stamp: Stamp) -> None:
    record_note(log, old.number, Note(Act.REPLACEMENT, note.by, note.text, other=new.receipt), stamp)


def _why_an_override_lapses(decision: str, old: LoggedReport, new: LoggedReport) -> str:
    """A clinician disagreed with one result on one set of values, and has said nothing of any other."""
    if old.edition != new.edition:
        return "the visit has since been reported under other rules"
    if inputs_read(old.trace) != inputs_read(new.trace):
        return "the values that the rules read have changed since"
    if old.trace["decisions"][decision]["outcome"] != new.trace["decisions"][decision]["outcome"]:
        return "the rules’ result has changed since"
    return ""


def _untouched_twin(log: sqlite3.Connection, draft: NewEntry, stamp: Stamp) -> Entry | None:
    entry = twin(log, draft, stamp)
    query = "SELECT 1 FROM entries WHERE about = ? AND kind NOT IN (?, ?)"
    return None if not entry or log.execute(query, [entry.number, DOCUMENTS, Act.REPEAT]).fetchall() else entry


@cache
def _engine_version() -> str:
    from importlib.metadata import version

    return version("plainrule")


def record_dismissal(log: sqlite3.Connection, number: int, withdrawn: str, note: Note, stamp: Stamp) -> None:
    """`withdrawn` is the content hash that the notice names. This joins the caller's transaction."""
    append(log, NewEntry(Act.DISMISSAL, {"by": note.by, "text": note.text}, number, withdrawn), stamp)


def dismissed(log: sqlite3.Connection, withdrawn: str) -> set[int]:
    """The numbers of the decisions whose recall was dismissed. An altered entry dismisses nobody."""
    rows = log.execute("SELECT * FROM entries WHERE kind = ? AND rules = ?", [Act.DISMISSAL, withdrawn])
    return {entry.about for entry in map(Entry._make, rows.fetchall()) if entry.about and entry.is_intact}
