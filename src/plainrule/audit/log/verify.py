"""Checks that the log is as it was written, and that its signatures hold."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from plainrule.audit.log.chain import (
    DOCUMENTS,
    LOSS,
    RESTORE,
    START,
    Entry,
    Log,
    NewEntry,
    Stamp,
    append,
    entries,
    hold_to_head,
    is_log,
    with_receipt,
)
from plainrule.audit.log.keys import Keyring
from plainrule.audit.provenance import SIGNED_ACTS
from plainrule.audit.store import transaction
from plainrule.errors import Command, Message, PlainruleError
from plainrule.home import log_path

_MOST_PROBLEMS = 100
_ACCEPT = "account for the loss with " + Command("log restored")


@dataclass(frozen=True, slots=True)
class Verified:
    entries: int
    last: str
    """The hash of the last entry. Kept elsewhere, it vouches for all that came before."""
    problems: tuple[str, ...]
    """The first hundred."""
    accepted_losses: tuple[str, ...] = ()
    """Lost ends that somebody has accounted for, as after restoring a backup."""
    keys: tuple[str, ...] = ()
    """Each clinician's key that there has been, with how it began and ended."""
    signatures: int = 0
    """The sign-offs and overrides that are signed with a key."""
    typed: int = 0
    """Those from before the first key, of which nothing shows who made them."""
    backup: str = ""
    """If a backup was verified, its absolute path."""
    files: int = 0
    """The files of that backup, besides the log."""


def verify(
    log: sqlite3.Connection, receipts: Sequence[str] = (), documents: Mapping[str, str] = {}, folder: Path | None = None
) -> Verified:
    """`receipts` must be in the chain, and so must `documents`, which are SHA-256 digests by name.

    `folder` is the data folder that goes with the log, whose private keys must be those that the log names.
    """
    problems, keyring = losses(log), Keyring(log)
    problems += [
        f"no entry has the receipt {receipt}: the log was cut short or rewritten, or the report is from another log"
        for receipt in receipts
        if not with_receipt(log, receipt)
    ]
    problems += [
        f"{name} is not among the documents of this log: it was changed, or its entry is gone"
        for name, digest in documents.items()
        if not receipts_of(log, digest)
    ]
    # Searches go through the indexes, so a false index could hide a patient whose entry is intact.
    faults = log.execute("PRAGMA integrity_check(5)").fetchall()
    problems += [f"the file is damaged: {fault}" for (fault,) in faults if fault != "ok"]
    problems += keyring.doubts(receipts, folder)
    count, number, last, signed = 0, 0, START, Counter[bool]()
    for entry in entries(log):
        found = filter(None, [*_breaks(entry, number, last), keyring.fault(entry)])
        problems += islice(found, max(0, _MOST_PROBLEMS - len(problems)))
        if entry.kind in SIGNED_ACTS:
            signed[entry.number > (keyring.since or entry.number)] += 1
        count, number, last = count + 1, entry.number, entry.hash
    # A log from before heads were kept gets one here, without waiting for its next report.
    if not problems and isinstance(log, Log) and log.path == log_path() and not log.head_path.exists():
        log.advance_head()
    keys = tuple(map(str, keyring.keys.values()))
    return Verified(count, last, tuple(problems), tuple(_recorded_losses(log)[1]), keys, signed[True], signed[False])


def losses(log: sqlite3.Connection) -> list[str]:
    """What the log has lost and nobody has accounted for. It is quick, however long the log."""
    # In this order, a loss that another process is just recording is seen twice rather than never.
    unrecorded = against_head(log)
    return [*(Message(loss, _ACCEPT) for loss in _recorded_losses(log)[0]), *unrecorded]


def receipts_of(log: sqlite3.Connection, digest: str) -> list[str]:
    """The decisions for which a document with this SHA-256 was issued."""
    query = "SELECT hash FROM entries WHERE number IN (SELECT about FROM entries WHERE kind = ? AND instr(content, ?))"
    return [receipt for (receipt,) in log.execute(query, [DOCUMENTS, digest])]


def record_restore(log: sqlite3.Connection, reason: str, stamp: Stamp) -> list[str]:
    """Log that the losses so far are known and accepted, and return them in words. They stay on record."""
    with transaction(log):
        hold_to_head(log, stamp)
        waiting, _ = _recorded_losses(log)
        if not waiting:
            raise PlainruleError("the log has lost nothing that is not accounted for, so nothing was added to it")
        append(log, NewEntry(RESTORE, {"reason": reason}), stamp)
    return waiting


def against_head(log: sqlite3.Connection) -> list[str]:
    assert isinstance(log, Log)
    # A savepoint holds the log still, and unlike BEGIN it may lie within a caller's transaction.
    log.execute("SAVEPOINT head")
    (last,) = log.execute("SELECT coalesce(max(number), 0) FROM entries").fetchone()
    loss = log.unrecorded_loss()
    log.execute("RELEASE head")
    strays = [] if last and not loss else _other_logs(log.path)
    return [
        *([Message(_loss_text(loss, last), "put the whole log back, or " + _ACCEPT)] if loss else []),
        *(
            f"{stray} is a log too, but is not read; if it is a restored backup, move it to {log.path}"
            for stray in strays
        ),
    ]


def _other_logs(path: Path) -> list[Path]:
    """Backups that were put in the data folder, but not in the log's place."""
    others = sorted([*path.parent.glob("*"), *path.parent.glob("*/*.sqlite3")]) if path == log_path() else []
    return [other for other in others if other != path and is_log(other)]


def _recorded_losses(log: sqlite3.Connection) -> tuple[list[str], list[str]]:
    """The lost entries that nobody has accounted for, and those that a later entry explains."""
    rows = log.execute("SELECT * FROM entries WHERE kind IN (?, ?)", [LOSS, RESTORE]).fetchall()
    waiting, accepted = list[str](), list[str]()
    for entry in sorted(entry for entry in map(Entry._make, rows) if entry.is_intact):
        if entry.kind == LOSS:
            waiting.append(f"found on {entry.time[:10]}: {_loss_text(entry.read(), entry.number - 1)}")
        else:
            said = f"accepted by {entry.operator} on {entry.time[:10]}: {entry.read()['reason']}"
            accepted += [f"{loss}; {said}" for loss in waiting]
            waiting = []
    return waiting, accepted


def _loss_text(loss: Mapping[str, Any], last: int) -> str:
    """`last` is the number of the entry at which the log ended."""
    if not loss["number"]:
        return "the log's head is damaged, so a lost end cannot be ruled out"
    reached = f"the log had reached entry {loss['number']:,} (hash {loss['hash'][:12]})"
    if last >= loss["number"]:
        return f"{reached}, but another entry had that number: it was rewritten, or replaced by another log"
    if last:
        return f"{reached}, but stopped at entry {last:,}: it was cut short, or replaced by an older copy"
    return f"{reached}, but held no entry: it was emptied, moved or deleted"


def _breaks(entry: Entry, number_before: int, hash_before: str) -> Iterator[str]:
    if entry.number == number_before + 2:
        yield f"entry {number_before + 1} has been removed"
    elif entry.number > number_before + 2:
        yield f"entries {number_before + 1} to {entry.number - 1} have been removed"
    elif entry.is_intact and entry.previous != hash_before:
        yield f"entry {entry.number} was written after another entry than the one now before it"
    if not entry.is_intact:
        yield f"entry {entry.number} has been edited or moved"
