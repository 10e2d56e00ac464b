"""The store of batches: what became of each row, and the cases that still wait for their report.

A case is erased as soon as its row is reported or refused. The log is the record; this is only the work in hand.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from plainrule.audit.log.chain import PAGE, storable
from plainrule.audit.releases.lineage import Edition
from plainrule.audit.store import Schema, opened, transaction
from plainrule.engine.serial import Data
from plainrule.errors import as_data, from_data

_SCHEMA = Schema(
    "store of batches",
    application_id=int.from_bytes(b"PRbt"),
    format=1,
    statements=(
        """CREATE TABLE batches (key TEXT PRIMARY KEY, started TEXT NOT NULL, digest TEXT NOT NULL,
            stopped TEXT NOT NULL, touched TEXT NOT NULL, content TEXT NOT NULL)""",
        """CREATE TABLE rows (number INTEGER PRIMARY KEY, batch TEXT NOT NULL REFERENCES batches ON DELETE CASCADE,
            case_id TEXT NOT NULL, name TEXT NOT NULL, state TEXT NOT NULL, receipt TEXT NOT NULL, tone TEXT NOT NULL,
            reason TEXT NOT NULL)""",
        "CREATE TABLE cases (number INTEGER PRIMARY KEY REFERENCES rows ON DELETE CASCADE, content TEXT NOT NULL)",
        "CREATE INDEX by_batch ON rows (batch, state)",
        "CREATE INDEX by_receipt ON rows (receipt)",
    ),
)


class RowState(StrEnum):
    REPORTED = "reported"
    REFUSED = "refused"
    WAITING = "waiting"


_WAITS = f"EXISTS (SELECT 1 FROM rows WHERE batch = key AND state = '{RowState.WAITING}')"


class BatchRow(NamedTuple):
    case_id: str = ""
    """Empty for a row that could not be read, which its reason names."""
    name: str = ""
    state: RowState = RowState.WAITING
    receipt: str = ""
    """A waiting row has one once it is decided, so that it is never decided twice."""
    tone: str = ""
    """The most urgent among the report's results, when it was made."""
    reason: str = ""
    """Why it was refused, or what kept it waiting."""


@dataclass(frozen=True, slots=True)
class Worklist:
    """A batch, with how many of its rows are in each state."""

    key: str
    started: str
    source: str
    edition: Edition
    notes: list[str]
    settings: Data
    log_length: int
    """How many entries the log had when the batch began."""
    stopped: str = ""
    """Why its last run ended early, if that run lived to say so."""
    is_dismissed: bool = False
    """Whether somebody has taken note of its refused rows."""
    reported: int = 0
    refused: int = 0
    waiting: int = 0

    @property
    def size(self) -> int:
        return self.reported + self.refused + self.waiting


class BatchStore:
    """Each call that writes is one durable transaction. Rows go by a number that is unique in the store."""

    def __init__(self, store: sqlite3.Connection) -> None:
        self._store = store

    def add(self, worklist: Worklist, digest: str, rows: Iterable[tuple[BatchRow, str]]) -> None:
        """Each row comes with its case as JSON, or with none if it is refused. `digest` is of all that was asked."""
        with transaction(self._store):
            values = worklist.key, worklist.started, digest, _content(worklist)
            self._store.execute("INSERT INTO batches VALUES (?1, ?2, ?3, '\"\"', ?2, ?4)", values)
            for row, case in rows:
                texts = worklist.key, *_columns(row)
                number = self._store.execute("INSERT INTO rows VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", texts).lastrowid
                if case:
                    self._store.execute("INSERT INTO cases VALUES (?, ?)", [number, case])

    def amend(self, worklist: Worklist, time: str) -> None:
        values = json.dumps(as_data(worklist.stopped)), time, _content(worklist), worklist.key
        self._store.execute("UPDATE batches SET stopped = ?, touched = ?, content = ? WHERE key = ?", values)

    def update(self, rows: Mapping[int, BatchRow]) -> None:
        with transaction(self._store):
            self._store.executemany(
                "UPDATE rows SET case_id = ?, name = ?, state = ?, receipt = ?, tone = ?, reason = ? WHERE number = ?",
                [(*_columns(row), number) for number, row in rows.items()],
            )
            settled = [[number] for number, row in rows.items() if row.state is not RowState.WAITING]
            self._store.executemany("DELETE FROM cases WHERE number = ?", settled)

    def forget_finished(self, before: str) -> None:
        self._store.execute(f"DELETE FROM batches WHERE touched < ? AND NOT {_WAITS}", [before])

    def get(self, key: str) -> Worklist | None:
        return next(self._worklists("key = ?", storable(key)), None)

    def newest(self, limit: int = -1) -> list[Worklist]:
        return list(self._worklists("1", limit=limit))

    def unfinished(self, digest: str = "") -> list[Worklist]:
        return list(self._worklists(f"?1 IN ('', digest) AND {_WAITS}", digest))

    def with_unreported(self) -> list[Worklist]:
        refused = f"EXISTS (SELECT 1 FROM rows WHERE batch = key AND state = '{RowState.REFUSED}')"
        return list(self._worklists(f"{_WAITS} OR {refused} AND json_extract(content, '$.is_dismissed') IS NOT 1"))

    def key_of(self, receipts: Iterable[str]) -> str:
        """The key of the newest batch which made one of these reports, or empty."""
        query = "SELECT batch FROM rows WHERE receipt IN (SELECT value FROM json_each(?)) ORDER BY number DESC"
        return next((key for (key,) in self._store.execute(query, [json.dumps(list(receipts))]).fetchall()), "")

    def rows(self, key: str) -> dict[int, BatchRow]:
        found = self._store.execute("SELECT * FROM rows WHERE batch = ? ORDER BY number", [key]).fetchall()
        return {
            number: BatchRow(case, name, RowState(state), receipt, tone, from_data(json.loads(reason)))
            for number, _, case, name, state, receipt, tone, reason in found
        }

    def cases(self, key: str) -> Iterator[Data]:
        """The cases that wait, in order. No lock is held between pages."""
        query = f"""SELECT number, content FROM cases CROSS JOIN rows USING (number) WHERE batch = ? AND number > ?
            ORDER BY number LIMIT {PAGE}"""
        last = 0
        while page := self._store.execute(query, [key, last]).fetchall():
            yield from (json.loads(content) for _, content in page)
            last = page[-1][0]

    def _worklists(self, condition: str, *values: str, limit: int = -1) -> Iterator[Worklist]:
        query = (
            f"SELECT key, started, stopped, content FROM batches WHERE {condition} ORDER BY rowid DESC LIMIT {limit}"
        )
        for key, started, stopped, text in self._store.execute(query, values).fetchall():
            counting = "SELECT state, count(*) FROM rows WHERE batch = ? GROUP BY state"
            counts, content = dict(self._store.execute(counting, [key]).fetchall()), json.loads(text)
            content["edition"] = Edition(*content["edition"])
            content["notes"] = list(map(from_data, content["notes"]))
            yield Worklist(key, started, stopped=from_data(json.loads(stopped)), **content, **counts)


@contextmanager
def open_batches(path: Path, *, write: bool = False) -> Iterator[BatchStore]:
    with opened(path, _SCHEMA, write=write) as store:
        # Without `secure_delete`, a deleted case stays readable in the file's free pages.
        store.executescript("PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON")
        yield BatchStore(store)


def _columns(row: BatchRow) -> list[str]:
    return [*(storable(str(text)) for text in row[:-1]), json.dumps(as_data(row.reason))]


def _content(worklist: Worklist) -> str:
    content = {
        name: getattr(worklist, name) for name in ("source", "edition", "settings", "log_length", "is_dismissed")
    }
    return json.dumps(content | {"notes": list(map(as_data, worklist.notes))})
