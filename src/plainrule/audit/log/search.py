"""Reads decisions back from the log, each with all that was added to it."""

import json
import sqlite3
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from plainrule.audit.log.cases import case_from_dict
from plainrule.audit.log.chain import DECISION, DOCUMENTS, PAGE, RULES, AlteredError, Entry, storable, with_receipt
from plainrule.audit.provenance import Act, Note, Origin, Standing, overrides
from plainrule.audit.releases.lineage import Edition
from plainrule.engine import Case
from plainrule.engine.serial import Data
from plainrule.errors import PlainruleError

_MOST_WORDS = 20


class State(StrEnum):
    NOT_ISSUED = "not issued"
    """The decision was made, but the run stopped before any document was handed over."""
    UNSIGNED = "unsigned"
    SIGNED = "signed"
    REPLACED = "replaced"


_LAST_ACT = f"(SELECT kind FROM entries WHERE about = d.number AND kind != '{DOCUMENTS}' ORDER BY number DESC)"
_ISSUED = f"EXISTS (SELECT 1 FROM entries INDEXED BY by_subject WHERE about = d.number AND kind = '{DOCUMENTS}')"
_STATE = f"""CASE {_LAST_ACT} WHEN '{Act.REPLACEMENT}' THEN '{State.REPLACED}' WHEN '{Act.SIGN_OFF}' THEN
    '{State.SIGNED}' ELSE CASE WHEN {_ISSUED} THEN '{State.UNSIGNED}' ELSE '{State.NOT_ISSUED}' END END"""
_SELECT = f"SELECT d.*, {_STATE}, {_LAST_ACT} FROM entries d INDEXED BY by_kind WHERE kind = '{DECISION}'"


@dataclass(frozen=True, slots=True)
class Query:
    """Each field that is set narrows the search."""

    text: str = ""
    """Words that must all occur in the case id, patient id, name, dates or accession number."""
    rules: Collection[str] | None = None
    """Content hashes."""
    since: date | None = None
    until: date | None = None
    operator: str = ""
    outcome: str = ""
    """Of any decision, as it stands after overrides."""
    states: Collection[State] = ()
    before: int | None = None
    """Only entries with a lower number, to fetch the next page."""


EVERYTHING = Query()


@dataclass(frozen=True, slots=True)
class Logged:
    """One decision, as the log has it now."""

    number: int
    receipt: str
    time: str
    operator: str
    edition: Edition
    state: State
    notes: tuple[Note, ...]
    content: Data

    @property
    def case_id(self) -> str:
        return str(self.content["case"]["id"])

    @property
    def case(self) -> Case:
        return case_from_dict(self.content["case"])

    @property
    def patient(self) -> Mapping[str, str]:
        """Those of name, patient_id, birth_date, scan_date and accession that were given."""
        return dict(self.content["patient"])

    @property
    def trace(self) -> Data:
        return dict(self.content["trace"])

    @property
    def standing(self) -> Standing:
        """That of the rule set when the decision was made."""
        stored = self.content["standing"]
        return Standing(**stored | {"origin": Origin(stored["origin"])})

    @property
    def outcomes(self) -> dict[str, str]:
        """A clinician's where there is one, and else the rules'."""
        by_rules = {name: decision["outcome"] for name, decision in self.trace["decisions"].items()}
        return by_rules | {name: note.outcome for name, note in overrides(self.notes).items()}


class Use(NamedTuple):
    """How many decisions were made under one content, and the times of the first and the last."""

    decisions: int
    first: str | None
    last: str | None


class Reader:
    """An altered entry is never believed. A search goes on past it, and adds a message to `failures`."""

    def __init__(self, log: sqlite3.Connection) -> None:
        self._log = log
        self._texts: dict[str, Edition] = {}
        self.failures: list[str] = []

    def editions(self) -> list[Edition]:
        found = map(Entry._make, self._log.execute("SELECT * FROM entries WHERE kind = ?", [RULES]).fetchall())
        self._texts = {entry.rules: Edition(**entry.read(), sha256=entry.rules) for entry in found if entry.is_intact}
        return list(self._texts.values())

    def count(self) -> int:
        return int(self._log.execute("SELECT count(*) FROM entries WHERE kind = ?", [DECISION]).fetchone()[0])

    def use(self, edition: Edition) -> Use:
        query = "SELECT count(*), min(time), max(time) FROM entries WHERE kind = ? AND rules = ?"
        return Use(*self._log.execute(query, [DECISION, edition.sha256]).fetchone())

    def find(self, receipt: str) -> Logged:
        """The decision with this receipt, or that the note with this receipt was added to."""
        entry = with_receipt(self._log, receipt)
        rows = entry and self._log.execute(f"{_SELECT} AND number = ?", [entry.about or entry.number]).fetchall()
        if not rows:
            raise PlainruleError(f"no report in this log has the receipt {receipt}; `plainrule log list` shows them")
        return self._logged(rows[0])

    def search(self, query: Query = EVERYTHING) -> Iterator[Logged]:
        """Newest first, in flat memory. No lock is held between pages."""
        conditions, values = _conditions(query)
        sql = f"{_SELECT} AND number < ? {conditions} ORDER BY number DESC LIMIT ?"
        before, size = query.before or 2**63 - 1, 50
        while rows := self._log.execute(sql, [before, *values, size]).fetchall():
            for row in rows:
                try:
                    logged = self._logged(row)
                except AlteredError as error:
                    self.failures.append(str(error))
                    continue
                if not query.outcome or query.outcome in logged.outcomes.values():
                    yield logged
            if len(rows) < size:
                return
            before, size = rows[-1][0], PAGE

    def _logged(self, row: tuple[object, ...]) -> Logged:
        *columns, state, last_act = row
        entry = Entry._make(columns)
        content = entry.read()
        if entry.rules not in self._texts:
            self.editions()
        if entry.rules not in self._texts:
            raise AlteredError(f"the rule text of entry {entry.number} is altered or gone; run `plainrule log verify`")
        notes = self._notes(entry.number) if last_act else ()
        rules = self._texts[entry.rules]
        return Logged(entry.number, entry.hash, entry.time, entry.operator, rules, State(str(state)), notes, content)

    def _notes(self, number: int) -> tuple[Note, ...]:
        query = "SELECT * FROM entries WHERE about = ? AND kind != ? ORDER BY number"
        found = map(Entry._make, self._log.execute(query, [number, DOCUMENTS]).fetchall())
        contents = [(entry, entry.read()) for entry in found]
        return tuple(Note(Act(entry.kind), **said, time=entry.time, receipt=entry.hash) for entry, said in contents)


def folded(text: str) -> str:
    """Text without letter case or accents, which people leave out when they search.

    >>> folded("Zoë STRAßE")
    'zoe strasse'
    """
    return "".join(c for c in unicodedata.normalize("NFKD", text).casefold() if not unicodedata.combining(c))


def _conditions(query: Query) -> tuple[str, list[str]]:
    words = folded(query.text).replace(",", " ").split()[:_MOST_WORDS]
    tests = [("instr(patient, ?)", word) for word in words]
    if query.rules is not None:
        tests.append(("instr(?, rules)", " ".join(query.rules)))
    if query.since:
        tests.append(("substr(time, 1, 10) >= ?", query.since.isoformat()))
    if query.until:
        tests.append(("substr(time, 1, 10) <= ?", query.until.isoformat()))
    if query.operator:
        tests.append(("operator = ?", query.operator))
    if query.outcome:
        # This only spares the parsing of entries that cannot match.
        tests.append((f"(instr(content, ?) OR {_LAST_ACT} NOT NULL)", f'"outcome":{json.dumps(query.outcome)}'))
    if query.states:
        tests.append((f"instr(?, '|' || {_STATE} || '|')", f"|{'|'.join(query.states)}|"))
    return "".join(f" AND {test}" for test, _ in tests), [storable(value) for _, value in tests]
