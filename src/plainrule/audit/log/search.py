"""Reads decisions back from the log, each with all that was added to it."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from plainrule.audit.log.chain import DECISION, DOCUMENTS, PAGE, RULES, AlteredError, Entry, storable, with_receipt
from plainrule.audit.log.content import case_from_dict
from plainrule.audit.log.history import earlier_reports, latest_report
from plainrule.audit.log.words import DECISIONS, Test, matching, with_id
from plainrule.audit.provenance import (
    STATE_AFTER,
    Act,
    ChainedReport,
    Link,
    Note,
    Origin,
    Standing,
    last_act,
    overrides,
)
from plainrule.audit.provenance import State as State
from plainrule.audit.releases.lineage import Edition
from plainrule.engine import Case
from plainrule.engine.serial import Data
from plainrule.errors import Command, PlainruleError

_Row = tuple[Any, ...]
_FIRST_PAGE, _NO_LIMIT = 64, 2**63 - 1

_LAST_ACT = f"""(SELECT kind FROM entries WHERE about = d.number AND kind NOT IN ('{DOCUMENTS}', '{Act.DISMISSAL}')
    ORDER BY number DESC)"""
_HAS = "EXISTS (SELECT 1 FROM entries INDEXED BY by_subject WHERE about = d.number AND {})"
# A corrected report is in force at once, since the one that it replaces is known to be wrong.
_ISSUED = _HAS.format(f"(kind = '{DOCUMENTS}' OR kind = '{Act.AMENDMENT}' AND instr(content, '\"other\":'))")
_STATE = f"""CASE {_LAST_ACT} {" ".join(f"WHEN '{act}' THEN '{state}'" for act, state in STATE_AFTER.items())}
    ELSE CASE WHEN {_ISSUED} THEN '{State.UNSIGNED}' ELSE '{State.NOT_ISSUED}' END END"""
"""Whatever has become of the rule set."""
_HAS_NOTES = _HAS.format(f"kind != '{DOCUMENTS}'")
_ANY_OVERRIDE_TO = f"EXISTS (SELECT 1 FROM entries WHERE kind = '{Act.OVERRIDE}' AND instr(content, ?))"
_IS_CURRENT = f"{_STATE} IN ('{State.UNSIGNED}', '{State.SIGNED}')"
_AMONG = "number IN (SELECT value FROM json_each(?))"
_SELECT = f"SELECT d.*, {_STATE}, {_HAS_NOTES} {DECISIONS}"


@dataclass(frozen=True, slots=True)
class Query:
    """Each field that is set narrows the search."""

    text: str = ""
    """Words that must all occur in the case id, patient id, name, dates or accession number; or a receipt."""
    rules: Collection[str] | None = None
    """Content hashes."""
    since: date | None = None
    until: date | None = None
    operator: str = ""
    outcome: str = ""
    """An outcome of any decision, as it stands after overrides."""
    states: Collection[State] = ()
    before: int | None = None
    """The number of the entry to go on from, to fetch the next page."""
    current: bool = False
    """Only what patients were last told: see `LoggedReport.is_current`."""
    noted: bool = False
    """Only those that something was added to."""


EVERYTHING = Query()


@dataclass(frozen=True, slots=True)
class LoggedReport(ChainedReport):
    """One decision, as the log has it now."""

    number: int
    receipt: str
    time: str
    operator: str
    edition: Edition
    state: State
    notes: tuple[Note, ...]
    """The whole history, oldest first: the notes on each report that this one replaced, then its own."""
    content: Data
    earlier: tuple[Link, ...] = ()
    """The reports that this one replaced, directly or not, oldest first."""
    latest: Link | None = None
    """If it was replaced, the last report of the chain."""
    is_current: bool = False
    """Whether it was issued, and neither replaced nor withdrawn by a clinician. Its rules may be withdrawn."""

    @property
    def is_open(self) -> bool:
        """Whether anything can still be added to it."""
        return self.is_current or self.state is State.NOT_ISSUED

    @property
    def version(self) -> str:
        """The receipt of the last thing that was done to it."""
        return self.notes[-1].receipt if self.notes else self.receipt

    @property
    def signed_by(self) -> str:
        last = last_act(self.notes)
        return last.by if last and self.state is State.SIGNED else ""

    @property
    def is_wholly_overridden(self) -> bool:
        """Whether each outcome is a clinician's own. Only then does a report outlast a withdrawal of its rules."""
        overridden = overrides(self.notes).keys()
        return bool(overridden) and overridden == self.content["trace"]["decisions"].keys()

    @property
    def case_id(self) -> str:
        return str(self.content["case"]["id"])

    @property
    def case(self) -> Case:
        return case_from_dict(self.content["case"])

    @property
    def patient(self) -> Mapping[str, str]:
        """The given ones of of name, patient_id, birth_date, scan_date and accession that were given."""
        return dict(self.content["patient"])

    @property
    def trace(self) -> Data:
        return dict(self.content["trace"])

    @property
    def standing(self) -> Standing:
        """The standing of the rule set when the decision was made."""
        stored = self.content["standing"]
        return Standing(**stored | {"origin": Origin(stored["origin"])})

    @property
    def outcomes(self) -> dict[str, str]:
        """A clinician's where there is one, and else the rules'."""
        by_rules = {name: decision["outcome"] for name, decision in self.trace["decisions"].items()}
        return by_rules | {name: note.outcome for name, note in overrides(self.notes).items()}


class UnknownReceiptError(PlainruleError):
    """The log is sound, and has no such report."""


class RuleSetUse(NamedTuple):
    """How many decisions were made under one content, and the times of the first and the last."""

    decisions: int
    first: str | None
    last: str | None


class LogReader:
    """An altered entry is never believed. A search goes on past it, and adds a message to `failures`.

    `known` are texts to fall back on where the log's own is altered. Without `is_withdrawn`, no rule set is.
    """

    def __init__(
        self,
        log: sqlite3.Connection,
        known: Iterable[Edition] = (),
        is_withdrawn: Callable[[Edition], bool] = lambda _: False,
    ) -> None:
        self._log, self._is_withdrawn = log, cache(is_withdrawn)
        self._texts = {edition.sha256: edition for edition in known}
        self.failures: list[str] = []

    def editions(self) -> list[Edition]:
        found = map(Entry._make, self._log.execute("SELECT * FROM entries WHERE kind = ?", [RULES]).fetchall())
        logged = {entry.rules: Edition(**entry.read(), sha256=entry.rules) for entry in found if entry.is_intact}
        self._texts |= logged
        return list(logged.values())

    def withdrawn(self) -> list[str]:
        """The hashes of the logged rule sets that are."""
        return [edition.sha256 for edition in self.editions() if self._is_withdrawn(edition)]

    def count(self) -> int:
        return int(self._log.execute("SELECT count(*) FROM entries WHERE kind = ?", [DECISION]).fetchone()[0])

    def use(self, edition: Edition) -> RuleSetUse:
        query = "SELECT count(*), min(time), max(time) FROM entries WHERE kind = ? AND rules = ?"
        return RuleSetUse(*self._log.execute(query, [DECISION, edition.sha256]).fetchone())

    def find(self, receipt: str, *, history: bool = True) -> LoggedReport:
        """The decision with this receipt, or that the note with this receipt was added to."""
        if not (logged := self.numbered(self._number_of(receipt), history=history)):
            remedy = Command("log list") + " shows them"
            raise UnknownReceiptError(f"no report in this log has the receipt {receipt}", remedy)
        return logged

    def _number_of(self, receipt: str) -> int:
        """0 if no entry has it."""
        try:
            entry = with_receipt(self._log, receipt)
        except PlainruleError as error:
            raise UnknownReceiptError(str(error)) from error
        return (entry.about or entry.number) if entry else 0

    def numbered(self, number: int, *, history: bool = True) -> LoggedReport | None:
        row = self._log.execute(f"{_SELECT} AND number = ?", [number]).fetchone()
        return self._logged(row, history=history) if row else None

    def numbers(self, query: Query, among: Collection[int] | None = None) -> list[int]:
        """The numbers of the matching entries, unread. For an outcome or a state there may be too many."""
        conditions, values = self._conditions(query)
        if among is not None:
            conditions, values = f"{conditions} AND {_AMONG}", [*values, json.dumps(list(among))]
        found = [number for (number,) in self._log.execute(f"SELECT number {DECISIONS} {conditions}", values)]
        return sorted(set(found).intersection(self._ranked(query.text))) if query.text.strip() else found

    def search(self, query: Query = EVERYTHING, *, history: bool = True) -> Iterator[LoggedReport]:
        """Exact ids and receipts first, then the newest. No lock is held between pages.

        Without `history`, each is read as the rules decided it, with no notes and no links to other reports.
        """
        for row in self._found(query) if query.text.strip() else self._newest(query):
            try:
                logged = self._logged(row, history=history)
            except AlteredError as error:
                self.failures.append(str(error))
                continue
            has_outcome = not query.outcome or query.outcome in logged.outcomes.values()
            if has_outcome and (not query.states or logged.state in query.states):
                yield logged

    def _newest(self, query: Query) -> Iterator[_Row]:
        conditions, values = self._conditions(query)
        sql = f"{_SELECT} {conditions} AND number < ? ORDER BY number DESC LIMIT ?"
        return self._paged(sql, values, query.before or _NO_LIMIT)

    def _found(self, query: Query) -> Iterator[_Row]:
        numbers = self._ranked(query.text)
        if before := query.before:
            ranked = list(numbers)
            numbers = iter(
                ranked[ranked.index(before) + 1 :] if before in ranked else [n for n in ranked if n < before]
            )
        conditions, values = self._conditions(query)
        sql, size = f"{_SELECT} AND {_AMONG} {conditions}", _FIRST_PAGE
        while page := list(islice(numbers, size)):
            rows = {row[0]: row for row in self._log.execute(sql, [json.dumps(page), *values]).fetchall()}
            yield from (rows[number] for number in page if number in rows)
            size = PAGE

    def _ranked(self, text: str) -> Iterator[int]:
        """The numbers of the decisions that have this receipt, this id or these words, in that order."""
        exact = with_id(self._log, text)
        with suppress(UnknownReceiptError):
            exact.insert(0, self._number_of(text))
        yield from (first := dict.fromkeys(exact))
        test, *words = matching(self._log, text)
        sql = f"SELECT number {DECISIONS} AND {test} AND number < ? ORDER BY number DESC LIMIT ?"
        found = self._paged(sql, list(map(storable, words)), _NO_LIMIT)
        yield from (number for (number,) in found if number not in first)

    def _paged(self, sql: str, values: list[str], before: int) -> Iterator[_Row]:
        """`sql` ends by asking for the number to stay below, and for the most rows to give."""
        size = _FIRST_PAGE
        while rows := self._log.execute(sql, [*values, before, size]).fetchall():
            yield from rows
            if len(rows) < size:
                return
            before, size = rows[-1][0], PAGE

    def _logged(self, row: _Row, *, history: bool = True) -> LoggedReport:
        *columns, stored, has_notes = row
        entry, state = Entry._make(columns), State(str(stored))
        content, edition = entry.read(), self._edition(entry)
        earlier, notes = earlier_reports(self._log, entry) if history and has_notes else ([], ())
        taken_back = {note.report for note in notes if note.act is Act.WITHDRAWAL}
        links = tuple(Link(old.hash, old.time, self._edition(old).label, old.hash in taken_back) for old in earlier)
        latest = self._latest(entry) if history and state is State.REPLACED else None
        is_current = state in (State.UNSIGNED, State.SIGNED)
        logged = LoggedReport(
            entry.number,
            entry.hash,
            entry.time,
            entry.operator,
            edition,
            state,
            notes,
            content,
            links,
            latest,
            is_current,
        )
        if is_current and self._is_withdrawn(edition) and not logged.is_wholly_overridden:
            return replace(logged, state=State.WITHDRAWN)
        return logged

    def _latest(self, entry: Entry) -> Link:
        latest = self.find(latest_report(self._log, entry).hash)
        return Link(latest.receipt, latest.time, latest.edition.label, latest.state is State.WITHDRAWN)

    def _edition(self, entry: Entry) -> Edition:
        if entry.rules not in self._texts:
            self.editions()
        if entry.rules not in self._texts:
            raise AlteredError(
                f"the rule text of entry {entry.number} is altered or gone", "run " + Command("log verify")
            )
        return self._texts[entry.rules]

    def _conditions(self, query: Query) -> tuple[str, list[str]]:
        tests = list(_tests(query))
        if query.states:
            tests.append(self._in_states(query.states))
        return "".join(f" AND {test}" for test, *_ in tests), [storable(value) for _, *rest in tests for value in rest]

    def _in_states(self, states: Collection[State]) -> Test:
        """Under withdrawn rules a state depends on the overrides, so a report that has notes must be read."""
        wanted = f"|{'|'.join(states)}|"
        stored = f"instr(?, '|' || {_STATE} || '|')"
        if not (withdrawn := " ".join(self.withdrawn())):
            return stored, wanted
        is_wanted = f"{_HAS_NOTES} OR instr(?, '|{State.WITHDRAWN}|')"
        return (
            f"CASE WHEN instr(?, rules) AND {_IS_CURRENT} THEN {is_wanted} ELSE {stored} END",
            withdrawn,
            wanted,
            wanted,
        )


def _tests(query: Query) -> Iterator[Test]:
    """The query's SQL conditions that need neither the words nor the states of the rule sets."""
    if query.rules is not None:
        yield "instr(?, rules)", " ".join(query.rules)
    if query.since:
        yield "time >= ?", query.since.isoformat()
    if query.until:
        yield "time < ?", f"{query.until}~"
    if query.operator:
        yield "operator = ?", query.operator
    if query.outcome:
        # This only spares the parsing of entries that cannot match.
        outcome = f'"outcome":{json.dumps(query.outcome)}'
        yield f"(instr(content, ?) OR {_ANY_OVERRIDE_TO} AND {_HAS_NOTES})", outcome, outcome
    if query.current:
        yield (_IS_CURRENT,)
    if query.noted:
        yield (_HAS_NOTES,)
