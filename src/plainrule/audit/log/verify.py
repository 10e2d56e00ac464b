"""Checks that the log is as it was written, and copies it."""

import secrets
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from plainrule.audit.log.chain import DOCUMENTS, START, Entry, entries, open_log, with_receipt
from plainrule.audit.store import make_private
from plainrule.errors import PlainruleError

_MOST_PROBLEMS = 100


@dataclass(frozen=True, slots=True)
class Verified:
    entries: int
    last: str
    """The hash of the last entry. Kept elsewhere, it vouches for all that came before."""
    problems: tuple[str, ...]
    """The first hundred."""


def verify(log: sqlite3.Connection, receipts: Sequence[str] = (), documents: Mapping[str, str] = {}) -> Verified:
    """`receipts` must be in the chain, and so must `documents`, which are SHA-256 digests by name."""
    problems = [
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
    count, number, last = 0, 0, START
    for entry in entries(log):
        problems += islice(_breaks(entry, number, last), max(0, _MOST_PROBLEMS - len(problems)))
        count, number, last = count + 1, entry.number, entry.hash
    return Verified(count, last, tuple(problems))


def receipts_of(log: sqlite3.Connection, digest: str) -> list[str]:
    """The decisions for which a document with this SHA-256 was issued."""
    query = "SELECT hash FROM entries WHERE number IN (SELECT about FROM entries WHERE kind = ? AND instr(content, ?))"
    return [receipt for (receipt,) in log.execute(query, [DOCUMENTS, digest])]


def back_up(log: sqlite3.Connection, destination: Path) -> Verified:
    """A copy of one moment, while others go on writing. It is verified, and kept even so if it fails."""
    if destination.exists():
        raise PlainruleError(f"{destination} exists, and an older backup is evidence; name a new file")
    partial = destination.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        make_private(partial)
        try:
            with closing(sqlite3.connect(partial)) as copy:
                log.backup(copy)
        except sqlite3.OperationalError as error:
            raise PlainruleError(f"{destination}: the backup could not be written ({error})") from error
        with open_log(partial) as copy:
            verified = verify(copy)
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)
    return verified


def _breaks(entry: Entry, number_before: int, hash_before: str) -> Iterator[str]:
    if entry.number == number_before + 2:
        yield f"entry {number_before + 1} has been removed"
    elif entry.number > number_before + 2:
        yield f"entries {number_before + 1} to {entry.number - 1} have been removed"
    elif entry.is_intact and entry.previous != hash_before:
        yield f"entry {entry.number} was written after another entry than the one now before it"
    if not entry.is_intact:
        yield f"entry {entry.number} has been edited or moved"
