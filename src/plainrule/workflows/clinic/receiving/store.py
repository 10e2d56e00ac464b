"""The store of the receiving service: what became of each series, what is owed to the PACS, and what is wrong.

The log is the record of reports. This is the work in hand, and what keeps any of it from being done twice.
"""

import json
import secrets
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from plainrule.audit.log.chain import storable
from plainrule.audit.store import Schema, opened
from plainrule.clock import now
from plainrule.errors import as_data, from_data
from plainrule.home import data_folder, received_folder

_SCHEMA = Schema(
    "store of received series",
    application_id=int.from_bytes(b"PRrc"),
    format=1,
    statements=(
        """CREATE TABLE series (key TEXT PRIMARY KEY, study, time, source, is_watched, patient_id, name, label, state,
            touched, reason, doubt, waived, attempts, merit, receipt, reported_from)""",
        """CREATE TABLE deliveries (key TEXT PRIMARY KEY, series, receipt, time, is_retraction, state, reason,
            attempts, due, is_prepared, has_left)""",
        "CREATE TABLE troubles (key TEXT PRIMARY KEY, topic UNIQUE, time, reason)",
        "CREATE TABLE watched (file TEXT PRIMARY KEY, signature)",
        "CREATE TABLE unreleased (study TEXT PRIMARY KEY)",
        "CREATE TABLE log_read (last TEXT NOT NULL)",
        "INSERT INTO log_read VALUES ('')",
        "CREATE INDEX by_state ON series (state)",
        "CREATE INDEX by_study ON series (study)",
        "CREATE INDEX by_receipt ON series (receipt)",
        "CREATE INDEX by_progress ON deliveries (state)",
        "CREATE INDEX by_series ON deliveries (series)",
    ),
)
_AS_JSON = {"reason", "waived", "merit", "reported_from"}


class SeriesState(StrEnum):
    ARRIVING = "arriving"
    WAITING = "waiting"
    """Its study may yet bring a better series."""
    MEASURING = "measuring"
    REPORTED = "reported"
    FAILED = "failed"
    UNSUITABLE = "unsuitable"
    PASSED = "passed over"
    """Its study was reported from a better series."""
    DISMISSED = "dismissed"


IN_PROGRESS = (SeriesState.ARRIVING, SeriesState.WAITING, SeriesState.MEASURING)


class SeriesRow(NamedTuple):
    key: str
    """A hash of the patient's identity, and of the UIDs of the study and the series. It names the images' folder."""
    study: str
    time: str
    source: str
    is_watched: bool
    patient_id: str
    name: str
    label: str
    state: str = SeriesState.ARRIVING
    touched: float = 0.0
    """When it was last judged, in seconds since 1970."""
    reason: str = ""
    doubt: str = ""
    """The check that it failed, if a clinician may waive that."""
    waived: Sequence[str] = ()
    attempts: int = 0
    """How many times measuring began and did not end."""
    merit: Sequence[float] = ()
    receipt: str = ""
    """Stored before the log commits, so the log may lack it until the series is reported."""
    reported_from: Sequence[str] = ()
    """The names of the images behind that receipt."""


class DeliveryState(StrEnum):
    WAITING = "waiting"
    FAILED = "failed"
    DELIVERED = "delivered"
    SUPERSEDED = "superseded"
    DISMISSED = "dismissed"


OWED = (DeliveryState.WAITING, DeliveryState.FAILED)


class DeliveryRow(NamedTuple):
    key: str
    """The hash of the log's entry that calls for it: a sign-off, a withdrawal or a replacement."""
    series: str
    receipt: str
    time: str
    is_retraction: bool
    state: str = DeliveryState.WAITING
    reason: str = ""
    attempts: int = 0
    due: float = 0.0
    is_prepared: bool = False
    """Its files are on disk, and are never drawn again. Each is deleted once it has been stored."""
    has_left: bool = False
    """Some of it may have arrived."""


class TroubleRow(NamedTuple):
    key: str
    topic: str
    time: str
    reason: str


Complain = Callable[[str, str], None]
"""Takes the topic of a trouble, and its reason or else nothing, which ends it."""
_Row = TypeVar("_Row", SeriesRow, DeliveryRow, TroubleRow)
_TABLES = {SeriesRow: "series", DeliveryRow: "deliveries", TroubleRow: "troubles"}


def store_path() -> Path:
    return data_folder() / "receiving.sqlite3"


def lock_path() -> Path:
    return data_folder() / "receiving.lock"


def images_in(key: str) -> list[Path]:
    return sorted((received_folder() / key).glob("*.dcm"))


class ReceivingStore:
    """Each call that writes is one durable transaction."""

    def __init__(self, store: sqlite3.Connection) -> None:
        self.sql = store

    def rows(self, kind: type[_Row], **where: object) -> list[_Row]:
        """Oldest first. A tuple stands for any of its values."""
        test, values = _condition(where)
        found = self.sql.execute(f"SELECT * FROM {_TABLES[kind]} WHERE {test} ORDER BY rowid", values).fetchall()
        return [kind._make(map(_loaded, kind._fields, row)) for row in found]

    def get(self, kind: type[_Row], key: str) -> _Row | None:
        return next(iter(self.rows(kind, key=key)), None)

    def add(self, row: _Row) -> None:
        """A row that is there already stays as it is."""
        query = f"INSERT OR IGNORE INTO {_TABLES[type(row)]} VALUES ({', '.join('?' for _ in row)})"
        self.sql.execute(query, list(map(_stored, row._fields, row)))

    def update(self, row: _Row, **changes: object) -> _Row:
        query = f"UPDATE {_TABLES[type(row)]} SET {', '.join(f'{name} = ?' for name in changes)} WHERE key = ?"
        self.sql.execute(query, [*map(_stored, changes, changes.values()), row.key])
        return row._replace(**changes)  # type: ignore[arg-type]

    def remove(self, kind: type[_Row], **where: object) -> None:
        test, values = _condition(where)
        self.sql.execute(f"DELETE FROM {_TABLES[kind]} WHERE {test}", values)

    def set_trouble(self, topic: str, reason: str) -> None:
        """An empty reason ends it."""
        if not self.rows(TroubleRow, topic=topic, reason=reason):
            self.remove(TroubleRow, topic=topic)
        if reason:
            self.add(TroubleRow(secrets.token_hex(16), topic, now().isoformat(), reason))


@contextmanager
def open_store(*, write: bool = False) -> Iterator[ReceivingStore]:
    with opened(store_path(), _SCHEMA, write=write) as store:
        store.execute("PRAGMA secure_delete = ON")
        yield ReceivingStore(store)


def _condition(where: dict[str, object]) -> tuple[str, list[Any]]:
    choices = {name: value if isinstance(value, tuple) else (value,) for name, value in where.items()}
    tests = [f"{name} IN ({', '.join('?' for _ in values)})" for name, values in choices.items()]
    return " AND ".join(tests) or "1", [_stored(name, value) for name, values in choices.items() for value in values]


def _stored(name: str, value: Any) -> Any:
    if name in _AS_JSON:
        return json.dumps(as_data(value))
    return storable(str(value)) if isinstance(value, str) else value


def _loaded(name: str, value: Any) -> Any:
    if name not in _AS_JSON:
        return value
    return from_data(json.loads(value)) if name == "reason" else json.loads(value)
