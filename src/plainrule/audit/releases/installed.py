"""What this machine trusts, has installed and has signed. Reading it needs no cryptography."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from plainrule.audit.provenance import DRAFT, Origin, Standing
from plainrule.audit.releases.lineage import Edition, descends_from, imports_of, is_copy, ordinal, parsed, stems_from
from plainrule.audit.store import Schema, opened, transaction
from plainrule.engine import RuleSet
from plainrule.errors import PlainruleError
from plainrule.rules.source import LIBRARY, built_in

_EDITION = "name TEXT NOT NULL, version TEXT NOT NULL, text TEXT NOT NULL, sha256 TEXT NOT NULL"
_WITH_TEXTS = ("releases", "withdrawals", "signed")
SCHEMA = Schema(
    "store of releases",
    application_id=int.from_bytes(b"PRre"),
    format=1,
    statements=(
        "CREATE TABLE keys (key TEXT PRIMARY KEY, name TEXT NOT NULL)",
        f"""CREATE TABLE releases ({_EDITION}, author TEXT NOT NULL, approver TEXT NOT NULL, released TEXT NOT NULL,
            review_by TEXT NOT NULL, file BLOB NOT NULL, PRIMARY KEY (name, version))""",
        f"""CREATE TABLE withdrawals ({_EDITION}, signer TEXT NOT NULL, day TEXT NOT NULL, reason TEXT NOT NULL,
            file BLOB NOT NULL, PRIMARY KEY (sha256))""",
        f"CREATE TABLE signed ({_EDITION}, approved INTEGER NOT NULL, PRIMARY KEY (name, version, approved))",
    ),
)


class WithdrawalNotice(NamedTuple):
    edition: Edition
    signer: str
    day: str
    reason: str


class InstalledRules:
    def __init__(self, store: sqlite3.Connection, path: Path) -> None:
        self._store, self._path = store, path

    def keys(self) -> dict[str, str]:
        """The holder of each trusted key."""
        return dict(self._store.execute("SELECT key, name FROM keys ORDER BY name, key").fetchall())

    def trust(self, key: str, name: str) -> None:
        if (known := self.keys().get(key, name)) != name:
            raise PlainruleError(f"this key is already trusted as that of {known}", "remove it first to rename it")
        self._store.execute("INSERT OR IGNORE INTO keys VALUES (?, ?)", [key, name])

    def distrust(self, key: str) -> None:
        self._store.execute("DELETE FROM keys WHERE key = ?", [key])

    def releases(self, name: str | None = None) -> dict[Edition, Standing]:
        query = """SELECT name, version, text, sha256, author, approver, released, review_by FROM releases
            WHERE name = coalesce(?, name)"""
        rows = self._store.execute(query, [name]).fetchall()
        return {self._edition(row): Standing(Origin.RELEASED, *row[4:]) for row in rows}

    def adopted(self, name: str | None = None) -> dict[Edition, str]:
        """What was adapted here, with who put it in use. The table is made for the first."""
        if not self._store.execute("SELECT 1 FROM sqlite_master WHERE name = 'adopted'").fetchall():
            return {}
        rows = self._store.execute("SELECT * FROM adopted WHERE name = coalesce(?, name)", [name]).fetchall()
        return {self._edition(row): row[4] for row in rows}

    def adopt(self, edition: Edition, clinician: str) -> None:
        columns = f"{_EDITION}, clinician TEXT NOT NULL, PRIMARY KEY (name, version)"
        self._store.execute(f"CREATE TABLE IF NOT EXISTS adopted ({columns})")
        self._store.execute("INSERT OR REPLACE INTO adopted VALUES (?, ?, ?, ?, ?)", [*edition, clinician])

    def give_up(self, edition: Edition) -> None:
        self._store.execute("DELETE FROM adopted WHERE sha256 = ?", [edition.sha256])

    def names(self) -> list[str]:
        released = (name for (name,) in self._store.execute("SELECT name FROM releases"))
        return sorted({*built_in(), *released, *(edition.name for edition in self.adopted())})

    def editions(self, name: str) -> list[Edition]:
        """The built-in, adapted and installed versions, oldest first. Of two with one number, the last kind counts."""
        shipped = map(Edition.of, _built_in(name))
        by_version = {ordinal(one.version): one for one in (*shipped, *self.adopted(name), *self.releases(name))}
        return [by_version[version] for version in sorted(by_version)]

    def add_release(self, edition: Edition, standing: Standing, file: bytes) -> None:
        """The same content, released again, takes the later approval and its review date."""
        signed = standing.author, standing.approver, standing.released, standing.review_by
        self._store.execute(
            """INSERT INTO releases VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (name, version) DO UPDATE SET
            (author, approver, released, review_by, file) = (?5, ?6, ?7, ?8, ?9)
            WHERE (?7, ?8) > (released, review_by)""",
            [*edition, *signed, file],
        )

    def notices(self) -> list[WithdrawalNotice]:
        rows = self._store.execute("SELECT name, version, text, sha256, signer, day, reason FROM withdrawals")
        return [WithdrawalNotice(self._edition(row), *row[4:]) for row in rows.fetchall()]

    def add_notice(self, notice: WithdrawalNotice, file: bytes) -> None:
        values = [*notice.edition, *notice[1:], file]
        self._store.execute("INSERT OR IGNORE INTO withdrawals VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)

    def signed(self, name: str, *, approved: bool) -> list[Edition]:
        """What was signed here by an approver, or else by an author, which may never have been approved."""
        rows = self._store.execute("SELECT * FROM signed WHERE name = ? AND approved = ?", [name, approved])
        return [self._edition(row) for row in rows.fetchall()]

    def add_signed(self, edition: Edition, *, approved: bool) -> None:
        self._store.execute("INSERT OR REPLACE INTO signed VALUES (?, ?, ?, ?, ?)", [*edition, approved])

    def texts(self) -> list[Edition]:
        """All that is built in, installed, withdrawn or signed here."""
        query = " UNION ".join(f"SELECT name, version, text, sha256 FROM {table}" for table in _WITH_TEXTS)
        editions = (Edition.of(rules) for name in built_in() for rules in _built_in(name))
        return [*editions, *superseded(), *self.adopted(), *map(self._edition, self._store.execute(query).fetchall())]

    def standing(self, rules: RuleSet, others: Callable[[], Iterable[Edition]] = tuple) -> Standing:
        """It goes by content, so it is the same whether the rules were named or read from a copy.

        `others` gives more texts in which to look up the parents of its parents.
        """
        adopted = ((edition, Standing(Origin.ADAPTED, by)) for edition, by in self.adopted(rules.name).items())
        releases = [*self.releases(rules.name).items(), *adopted]
        standing = next((standing for edition, standing in releases if edition.holds(rules)), DRAFT)
        if standing is DRAFT and (rules in _built_in(rules.name) or Edition.of(rules) in superseded()):
            standing = Standing(Origin.BUILT_IN)
        known = cache(lambda: [*self.texts(), *others()])
        notice = next((notice for notice in self.notices() if stems_from(rules, notice.edition, known)), None)
        return replace(standing, withdrawn=_withdrawal(rules, notice, known)) if notice else standing

    def _edition(self, row: tuple[str, ...]) -> Edition:
        edition = Edition(*row[:4])
        if hashlib.sha256(str(edition.text).encode()).hexdigest() != edition.sha256:
            raise PlainruleError(
                f"the text of {edition.label} is not what was installed",
                "move this file away, then trust the keys and install every release and withdrawal notice again",
                self._path,
            )
        return edition


@contextmanager
def open_shelf(path: Path, *, write: bool = False) -> Iterator[InstalledRules]:
    """What is written takes effect as a whole, or not at all."""
    with opened(path, SCHEMA, write=write) as store:
        if write:
            with transaction(store):
                yield InstalledRules(store, path)
        else:
            yield InstalledRules(store, path)


def superseded() -> list[Edition]:
    """Earlier versions of the built-in rule sets. They are not offered, but still open as NAME@VERSION."""
    found = []
    for path in sorted(LIBRARY.glob("superseded/*.rules")):
        (name, version), text = path.stem.split("@"), path.read_text(encoding="utf-8")
        found.append(Edition(name, version, text, hashlib.sha256(text.encode()).hexdigest()))
    return found


def _built_in(name: str) -> list[RuleSet]:
    return [parsed(path.read_text(encoding="utf-8"), name) for known, path in built_in().items() if known == name]


def _withdrawal(rules: RuleSet, notice: WithdrawalNotice, known: Callable[[], Iterable[Edition]]) -> str:
    reached = next(part for part in (rules, *imports_of(rules)) if descends_from(part, notice.edition, known))
    edition, withdrawn = Edition.of(reached).label, notice.edition.label
    relation = "a copy of" if is_copy(reached, notice.edition) else "derived from"
    subject = "" if reached is rules else f"{Edition.of(rules).label} imports {edition}, which"
    subject = subject or edition
    subject += "" if edition == withdrawn else f" is {relation} {withdrawn}, which"
    return f"{subject} was withdrawn on {notice.day} by {notice.signer}: {notice.reason.rstrip('.')}."
