"""SQLite files that only their owner can read, that say which format they are in, and whose commits are durable.

They use a rollback journal, so a store at rest is one file that can be read from a locked stick. In return a reader
holds up writers, so long readings go a page at a time.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from plainrule.errors import PlainruleError
from plainrule.writer import make_private

_WAIT_SECONDS, _LOCK_SECONDS = 60, 1
_DAMAGED = "it is damaged; keep it as evidence, and put a backup in its place"
_REMEDIES = {
    sqlite3.SQLITE_FULL: "free some space on its disk",
    sqlite3.SQLITE_IOERR: "check that its disk works and has space",
    sqlite3.SQLITE_BUSY: "another program has held it for a minute; close that and try again",
    sqlite3.SQLITE_READONLY: "check that it and its folder are yours to write",
    sqlite3.SQLITE_CANTOPEN: "check that it and its folder are yours, and that the disk has space",
}


class DamagedStoreError(PlainruleError):
    """Only a backup can mend it."""


@dataclass(frozen=True, slots=True)
class Schema:
    title: str
    application_id: int
    format: int
    statements: tuple[str, ...]


class Store(sqlite3.Connection):
    path: Path

    def after_transaction(self) -> None:
        """For a kind of store that keeps something outside its file."""


@contextmanager
def opened(path: Path, schema: Schema, *, write: bool, factory: type[Store] = Store) -> Iterator[Store]:
    """A store that does not exist reads as an empty one, and is made only to be written."""
    try:
        if write:
            make_private(path)
    except OSError as error:
        remedy = "set PLAINRULE_HOME to a folder that you can write"
        raise PlainruleError(f"the {schema.title} cannot be made ({error.strerror})", remedy, path) from error
    try:
        place = path if path.exists() and (write or path.stat().st_size) else ":memory:"
        with closing(sqlite3.connect(place, timeout=_WAIT_SECONDS, isolation_level=None, factory=factory)) as store:
            store.path = path
            # EXTRA also syncs the removal of the journal, which is the moment of the commit.
            store.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")
            if _is_blank(store, path, schema):
                _lay_out(store, path, schema)
            yield store
    except sqlite3.DatabaseError as error:
        remedy = _REMEDIES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, _DAMAGED)
        kind = DamagedStoreError if remedy is _DAMAGED else PlainruleError
        raise kind(f"the {schema.title} cannot be used ({error})", remedy, path) from error


@contextmanager
def transaction(store: sqlite3.Connection) -> Iterator[None]:
    """All or nothing, with no other writer between what is read and what is written. An inner one joins the outer."""
    if store.in_transaction:
        yield
        return
    store.execute("BEGIN IMMEDIATE")
    try:
        with store:
            yield
    finally:
        if isinstance(store, Store):
            store.after_transaction()


def locked(path: Path, refusal: str) -> sqlite3.Connection:
    """The sole right to something, until this is closed or the process ends.

    It is SQLite's lock on an empty file, which works alike on every system, and between threads too.
    """
    make_private(path)
    lock = sqlite3.connect(path, _LOCK_SECONDS, check_same_thread=False)
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        lock.close()
        raise PlainruleError(refusal) from None
    return lock


def is_locked(path: Path) -> bool:
    if not path.exists():
        return False
    with closing(sqlite3.connect(path, timeout=0)) as lock:
        try:
            lock.execute("PRAGMA user_version")
        except sqlite3.OperationalError:
            return True
    return False


def _is_blank(store: sqlite3.Connection, path: Path, schema: Schema) -> bool:
    application_id, found, tables = store.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application_id != schema.application_id:
        raise PlainruleError(f"this is not a plainrule {schema.title}", place=path)
    if tables and found != schema.format:
        raise PlainruleError(
            f"this {schema.title} is in format {found}, but this plainrule reads format {schema.format}",
            "upgrade plainrule",
            path,
        )
    return not tables


def _lay_out(store: sqlite3.Connection, path: Path, schema: Schema) -> None:
    with transaction(store):
        if _is_blank(store, path, schema):
            marks = f"PRAGMA application_id = {schema.application_id}", f"PRAGMA user_version = {schema.format}"
            for statement in (*schema.statements, *marks):
                store.execute(statement)
