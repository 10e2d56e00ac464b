"""The words by which a decision is found, as they are stored and as they are looked for."""

import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator, Mapping

from plainrule.audit.log.chain import DECISION, storable
from plainrule.engine.dates import read_dates

Test = tuple[str, ...]
"""A condition in SQL, followed by its values."""

DECISIONS = f"FROM entries d INDEXED BY by_kind WHERE kind = '{DECISION}'"

_MOST_WORDS, _MOST_IN_A_DATE = 20, 5
_DATES = ("birth_date", "scan_date")
# Unicode does not take these letters apart into a letter and an accent.
_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}  # noqa: RUF001
_PLAIN = str.maketrans(_LETTERS | dict.fromkeys("'`´‘’ʼ", ""))  # noqa: RUF001
_NEVER_FOLDED = f"(?![{''.join(_LETTERS.values())}])[a-z0-9]"
_MAY_BE_A_DATE = re.compile(r"\d\D+\d|^\d{8}$")
# The first releases stored words with their apostrophes and dates as given, and without this leading space.
_IS_OLD = "patient >= '!'"


def folded(text: str) -> str:
    """Text without letter case, accents or apostrophes, which people leave out when they search.

    >>> folded("Zoë STRAßE, Søren O’Brien")
    'zoe strasse, soren obrien'
    """
    if not text.isascii():
        parts = unicodedata.normalize("NFKD", text.translate(_PLAIN)).casefold()
        text = "".join(character for character in parts if not unicodedata.combining(character))
    return text.lower().translate(_PLAIN)


def words_of(case_id: str, patient: Mapping[str, str]) -> str:
    """The ids stand between bars, and each day that a date can mean is added.

    >>> words_of("W1", {"name": "Zoë", "birth_date": "19540102"})
    ' |w1| zoe 19540102 1954-01-02'
    """
    ids = [case_id, *(patient[name] for name in ("patient_id", "accession") if name in patient)]
    days = [str(day) for name in _DATES if name in patient for day in read_dates(patient[name])]
    others = dict.fromkeys(text for text in (*patient.values(), *days) if text not in ids)
    return folded(" ".join([f" |{'|'.join(ids)}|", *others]))


def matching(log: sqlite3.Connection, text: str) -> Test:
    """Each word must occur, and a date may be spelt in any way."""
    log.create_function("folded", 1, lambda words: folded(str(words)), deterministic=True)
    log.create_function("can_mean", 2, _can_mean, deterministic=True)
    words = text.replace(",", " ").split()[:_MOST_WORDS]
    old, *old_values = _joined("AND", list(_parts(words, _old_has_word, _old_has_day)))
    new, *values = _joined("AND", list(_parts(words, _has_word, _has_word)))
    return f"CASE WHEN {_IS_OLD} THEN {old} ELSE {new} END", *old_values, *values


def index_ids(log: sqlite3.Connection) -> None:
    """Bring the index of ids up to the log's end, within the caller's transaction."""
    log.execute("CREATE TABLE IF NOT EXISTS ids (id TEXT, number INTEGER, PRIMARY KEY (id, number)) WITHOUT ROWID")
    rows = log.execute(f"SELECT number, patient {DECISIONS} AND number > ?", [_last_indexed(log)]).fetchall()
    if rows:
        log.execute("DELETE FROM ids WHERE id = ''")
        ids = ((id, number) for number, words in rows for id in _ids_in(str(words)))
        log.executemany("INSERT OR IGNORE INTO ids VALUES (?, ?)", [*ids, ("", rows[-1][0])])


def with_id(log: sqlite3.Connection, text: str) -> list[int]:
    """The numbers of the decisions that have this very id. Those that the index has not reached are looked through."""
    id, last = storable(" ".join(folded(text).split())), _last_indexed(log)
    indexed = log.execute("SELECT number FROM ids WHERE id = ? AND id != ''", [id]).fetchall() if last else []
    query = f"SELECT number, patient {DECISIONS} AND number > ? AND instr(patient, ?)"
    later = (number for number, words in log.execute(query, [last, id]).fetchall() if id in _ids_in(str(words)))
    return sorted([*(number for (number,) in indexed), *later], reverse=True)


def _last_indexed(log: sqlite3.Connection) -> int:
    """The index keeps that number under the empty id."""
    if not log.execute("SELECT 1 FROM sqlite_master WHERE name = 'ids'").fetchall():
        return 0
    return int(log.execute("SELECT coalesce(max(number), 0) FROM ids WHERE id = ''").fetchall()[0][0])


def _ids_in(words: str) -> list[str]:
    """Old words do not show which are ids, so there any whole word counts."""
    return list(filter(None, words.split("|")[1:-1] if words.startswith(" ") else words.split()))


def _parts(words: list[str], has_word: Callable[[str], Test], has_day: Callable[[str], Test]) -> Iterator[Test]:
    while words:
        spans = (" ".join(words[:size]) for size in range(1, min(len(words), _MOST_IN_A_DATE) + 1))
        span = next((span for span in spans if _MAY_BE_A_DATE.search(span) and read_dates(span)), None)
        taken = span.split() if span else words[:1]
        as_typed = _joined("AND", [has_word(folded(word)) for word in taken])
        yield _joined("OR", list(dict.fromkeys([as_typed, *(has_day(str(day)) for day in read_dates(span))])))
        words = words[len(taken) :]


def _has_word(word: str) -> Test:
    return "instr(patient, ?)", word


def _old_has_word(word: str) -> Test:
    needs_folding = "(length(patient) < length(CAST(patient AS BLOB)) OR instr(patient, '''') OR instr(patient, '`'))"
    # A quick test rules out most entries: they must have, in order, the letters that folding does not make.
    outline = "*".join(["", *re.findall(_NEVER_FOLDED, word)[:_MOST_WORDS], ""])
    is_folded = f"patient GLOB ? AND {needs_folding} AND instr(folded(patient), ?)"
    return f"(instr(patient, ?) OR {is_folded})", word, outline, word


def _old_has_day(day: str) -> Test:
    read = " OR ".join(f"can_mean(json_extract(content, '$.patient.{name}'), ?)" for name in _DATES)
    return f"(instr(patient, ?) OR instr(patient, ?) AND json_valid(content) AND ({read}))", day, day[2:4], day, day


def _can_mean(text: str | None, day: str) -> bool:
    # Looking for the year first spares the reading of most dates.
    return day[2:4] in str(text) and day in map(str, read_dates(text))


def _joined(operator: str, tests: list[Test]) -> Test:
    if len(tests) == 1:
        return tests[0]
    joined = f" {operator} ".join(test for test, *_ in tests)
    return f"({joined or 'TRUE'})", *(value for _, *values in tests for value in values)
