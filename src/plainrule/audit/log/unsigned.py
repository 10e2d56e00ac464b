"""Which reports wait, however long the log is. It only grows, so a question asked again reads only what is new."""

import sqlite3
from contextlib import suppress
from threading import Lock
from typing import NamedTuple

from plainrule.audit.log.chain import START, AlteredError
from plainrule.audit.log.search import LogReader, Query, State

_MOST_REMEMBERED = 32


class _Answer(NamedTuple):
    last_number: int = 0
    last_hash: str = START
    numbers: frozenset[int] = frozenset()


_ANSWERS: dict[str, _Answer] = {}
_LOCK = Lock()


def last_entry(log: sqlite3.Connection) -> tuple[int, str]:
    """Its number and its hash, which stands for the whole log."""
    return next(iter(log.execute("SELECT number, hash FROM entries ORDER BY number DESC LIMIT 1")), (0, START))


def matching_numbers(log: sqlite3.Connection, query: Query) -> frozenset[int]:
    """As `LogReader.numbers`, with no regard to withdrawn rules."""
    with _LOCK:
        known, last = _ANSWERS.pop(key := repr(query), _Answer()), last_entry(log)
        if not log.execute("SELECT 1 FROM entries WHERE number = ? AND hash = ?", known[:2]).fetchall():
            known = _Answer(*last, frozenset(LogReader(log).numbers(query)))
        elif known[:2] != last:
            added = log.execute("SELECT coalesce(about, number) FROM entries WHERE number > ?", known[:1])
            touched = {number for (number,) in added}
            known = _Answer(*last, (known.numbers - touched).union(LogReader(log).numbers(query, touched)))
        _ANSWERS[key] = known
        if len(_ANSWERS) > _MOST_REMEMBERED:
            del _ANSWERS[next(iter(_ANSWERS))]
    return known.numbers


def unsigned_numbers(log: sqlite3.Connection, reader: LogReader) -> list[int]:
    """Those that can be signed, oldest first."""
    numbers = matching_numbers(log, Query(states=(State.UNSIGNED,)))
    if withdrawn := reader.withdrawn():
        # Of these, only a report whose results are all a clinician's own can still be signed.
        recalled = matching_numbers(log, Query(rules=withdrawn, states=(State.UNSIGNED,)))
        numbers -= recalled
        for number in recalled & matching_numbers(log, Query(rules=withdrawn, noted=True)):
            with suppress(AlteredError):
                numbers |= {number} if (one := reader.numbered(number)) and one.state is State.UNSIGNED else set()
    return sorted(numbers)
