"""The entries of the log. Each holds the hash of the one before it, and every column is under its own hash."""

import hashlib
import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from plainrule.audit.store import Schema, Store, opened
from plainrule.errors import Command, PlainruleError
from plainrule.writer import overwrite_head

LOSS = "loss"
"""The kind of entry that keeps the evidence of a lost end, once writing on has moved the head."""

_LINE = re.compile(rb"plainrule log head (\d{12}) ([0-9a-f]{64})\s*")
RULES, DECISION, DOCUMENTS, RESTORE = "rules", "decision", "documents", "restore"
"""The kinds of entry, besides a clinician's acts and `LOSS`."""
START = "0" * 64
PAGE = 500

_RECEIPT = re.compile(r"[0-9a-f]{12,64}")
_SCHEMA = Schema(
    "log",
    application_id=int.from_bytes(b"PRlg"),
    format=1,
    statements=(
        """CREATE TABLE entries (
            number INTEGER PRIMARY KEY, previous TEXT NOT NULL, kind TEXT NOT NULL, time TEXT NOT NULL,
            operator TEXT NOT NULL, about INTEGER, rules TEXT NOT NULL, patient TEXT NOT NULL, content TEXT NOT NULL,
            hash TEXT NOT NULL)""",
        "CREATE INDEX by_hash ON entries (hash)",
        "CREATE INDEX by_subject ON entries (about, patient, time, kind)",
        "CREATE INDEX by_kind ON entries (kind, number, rules, time, operator, patient)",
    ),
)


class Log(Store):
    is_held_to_head = False
    """Whether the present transaction has looked for a loss yet."""

    @property
    def head_path(self) -> Path:
        return self.path.with_name(f"{self.path.name.removesuffix('.sqlite3')}.head")

    def after_transaction(self) -> None:
        if self.is_held_to_head:
            self.is_held_to_head = False
            self.advance_head()

    def advance_head(self) -> None:
        """A failure only leaves the head behind, and must not make committed entries seem to have failed."""
        with suppress(OSError, sqlite3.OperationalError), self:
            self.execute("BEGIN EXCLUSIVE")
            last = self.execute("SELECT number, hash FROM entries ORDER BY number DESC LIMIT 1").fetchone()
            if last and not self.unrecorded_loss():
                overwrite_head(self.head_path, "plainrule log head {:012} {}\n".format(*last).encode())

    def unrecorded_loss(self) -> dict[str, Any] | None:
        """The content for an entry of the kind `LOSS`, if one is due. Ask within a transaction."""
        line = self.head_path.read_bytes() if self.head_path.exists() else b""
        if not line:
            return None
        found = _LINE.fullmatch(line)
        # A head that cannot be read might have named anything.
        number, digest = (int(found[1]), found[2].decode()) if found else (0, line[:32].hex())
        if self.execute("SELECT 1 FROM entries WHERE number = ? AND hash = ?", [number, digest]).fetchall():
            return None
        loss = {"number": number, "hash": digest}
        query = "SELECT 1 FROM entries WHERE kind = ? AND content = ?"
        return None if self.execute(query, [LOSS, json.dumps(loss, separators=(",", ":"))]).fetchall() else loss


class Stamp(NamedTuple):
    time: str
    operator: str


class NewEntry(NamedTuple):
    """An entry that has no place in the chain yet."""

    kind: str
    content: dict[str, Any]
    about: int | None = None
    """The number of the decision that it adds to."""
    rules: str = ""
    """The content hash of the rule set."""
    patient: str = ""
    """The words by which a decision is searched for."""


class Entry(NamedTuple):
    number: int
    previous: str
    kind: str
    time: str
    operator: str
    about: int | None
    rules: str
    patient: str
    content: str
    hash: str

    @property
    def is_intact(self) -> bool:
        return _digest(self[:-1]) == self.hash

    def read(self) -> dict[str, Any]:
        if not self.is_intact:
            raise AlteredError(f"entry {self.number} of the log has been altered", "run " + Command("log verify"))
        content: dict[str, Any] = json.loads(self.content)
        return content


class AlteredError(PlainruleError):
    """An entry is not as it was written, so nothing is taken from it."""


def open_log(path: Path, *, write: bool = False) -> AbstractContextManager[sqlite3.Connection]:
    return opened(path, _SCHEMA, write=write, factory=Log)


def is_log(path: Path) -> bool:
    """By the application id in its SQLite header."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return int.from_bytes(file.read(72)[68:]) == _SCHEMA.application_id
    return False


def append(log: sqlite3.Connection, draft: NewEntry, stamp: Stamp) -> Entry:
    """Add an entry, within the caller's transaction. If the log has lost its end, an entry first says so."""
    entry = next_entry(log, draft, stamp)
    log.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", entry)
    return entry


def next_entry(log: sqlite3.Connection, draft: NewEntry, stamp: Stamp) -> Entry:
    """The entry that `append` would add."""
    assert log.in_transaction
    hold_to_head(log, stamp)
    last = log.execute("SELECT number, hash FROM entries ORDER BY number DESC LIMIT 1").fetchone()
    number, previous = last or (0, START)
    columns = (number + 1, previous, *_columns(draft, stamp))
    return Entry(*columns, _digest(columns))


def hold_to_head(log: sqlite3.Connection, stamp: Stamp) -> None:
    assert isinstance(log, Log)
    if not log.is_held_to_head:
        log.is_held_to_head = True
        if loss := log.unrecorded_loss():
            append(log, NewEntry(LOSS, loss), stamp)


def twin(log: sqlite3.Connection, draft: NewEntry, stamp: Stamp) -> Entry | None:
    """The last entry that says exactly this, with the same time and operator."""
    row = log.execute(
        """SELECT * FROM entries INDEXED BY by_subject WHERE kind = ? AND time = ? AND operator = ? AND about IS ?
        AND rules = ? AND patient = ? AND content = ? ORDER BY number DESC""",
        _columns(draft, stamp),
    ).fetchone()
    return Entry(*row) if row and Entry(*row).is_intact else None


def entries(log: sqlite3.Connection) -> Iterator[Entry]:
    """All of them, oldest first. No lock is held between pages."""
    rows = log.execute(f"SELECT * FROM entries ORDER BY number LIMIT {PAGE}").fetchall()
    while rows:
        yield from map(Entry._make, rows)
        query = f"SELECT * FROM entries WHERE number > ? ORDER BY number LIMIT {PAGE}"
        rows = log.execute(query, rows[-1][:1]).fetchall()


def with_receipt(log: sqlite3.Connection, receipt: str) -> Entry | None:
    """The entry whose hash is, or starts with, a receipt as it was copied from a page."""
    digits = "".join(receipt.split()).lower().strip(".,;()")
    if not _RECEIPT.fullmatch(digits):
        raise PlainruleError(f"`{receipt[:80]}` is not a receipt", "give its 64 characters, or at least the first 12")
    rows = log.execute("SELECT * FROM entries WHERE hash BETWEEN ?1 AND ?1 || 'g' LIMIT 2", [digits]).fetchall()
    if len(rows) > 1:
        raise PlainruleError(f"several receipts start with {digits}", "give more of it")
    return Entry(*rows[0]) if rows else None


def storable(text: str) -> str:
    """An id taken from a file's name can hold bytes that are no text, which SQLite refuses."""
    return text.encode(errors="backslashreplace").decode().replace("\0", " ")


def _columns(draft: NewEntry, stamp: Stamp) -> tuple[str, str, str, int | None, str, str, str]:
    content = json.dumps(draft.content, separators=(",", ":"), allow_nan=False)
    kind, operator, patient = str(draft.kind), storable(stamp.operator), storable(draft.patient)
    return kind, stamp.time, operator, draft.about, draft.rules, patient, content


def _digest(columns: tuple[object, ...]) -> str:
    # An editor can put a blob in any column, which must give another hash and not a crash.
    return hashlib.sha256(json.dumps(columns, separators=(",", ":"), default=repr).encode()).hexdigest()
