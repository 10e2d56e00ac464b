"""Reads follow-up as researchers record it: a column of times, a column of events, and the horizons of a risk."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from plainrule.arrays import Floats
from plainrule.cases.descriptions import Description
from plainrule.cohorts.columns import Column, plain_text, typed_column
from plainrule.cohorts.labels import in_sentence, label_for
from plainrule.cohorts.roles import name_and_unit, words_of
from plainrule.cohorts.target import NO_LABEL, TimeTarget, labels_in, named_labels
from plainrule.errors import Option, PlainruleError, UsageError
from plainrule.rules.phrases import number_text
from plainrule.rules.units import convert, unit_named
from plainrule.words import listed

Horizons: TypeAlias = str | float | Sequence[str | float]
"""Such as `"5 years"`, `["1y", "18 months"]`, or a bare number in the unit of the column of times."""

LEAST_AT_RISK, LEAST_EVENTS_BY_HORIZON = 10, 5
UNNAMED_EVENT = "the event"
UNITS = {
    spelling: unit
    for unit, others in (
        ("hours", "hour hrs hr h"),
        ("days", "day d"),
        ("weeks", "week wks wk w"),
        ("months", "month mths mos mo"),
        ("years", "year yrs yr y"),
    )
    for spelling in (unit, *others.split())
}
DEATH_WORDS = {"death", "dead", "died", "deceased", "expired", "mortality"}
EVENT_WORDS = DEATH_WORDS | {
    *("event", "relapse", "relapsed", "recurrence", "recurred", "progression", "progressed"),
    *("conversion", "converted", "failure", "failed"),
}
CENSORING_WORDS = {"censored", "censor", "cens", "censoring", "alive", "living", "survived", "survivor", "survival"}
_YES, _NO = {"1", "yes", "y", "true", "t"}, {"0", "no", "n", "false", "f", "none"}
_NOUNS = dict.fromkeys(DEATH_WORDS, "death") | {
    "relapsed": "relapse",
    "recurred": "recurrence",
    "progressed": "progression",
    "converted": "conversion",
    "failed": "failure",
}
_VAGUE = {"event", "status", "outcome", "indicator", "flag", "observed", "delta", "vital", "fstat", "is", "had"}
# Follow-up that ends at 365 days reaches a year, which has 365.25.
_REACH = 0.995


@dataclass(frozen=True, slots=True)
class Horizon:
    """With no unit, it is in that of a column of times whose unit is unknown."""

    value: float
    unit: str | None

    def __str__(self) -> str:
        unit = (self.unit or "").removesuffix("s" if self.value == 1 else "")
        return f"{number_text(self.value)} {unit}".strip()

    @property
    def phrase(self) -> str:
        return f"within {self}" if self.unit else f"by time {self}"

    @property
    def name(self) -> str:
        """That of its risk in a rule file."""
        return re.sub(r"\W+", "_", f"risk {self}")

    def time_in(self, target: TimeTarget) -> float:
        """In the unit of the target's times."""
        if self.unit and not target.unit:
            raise UsageError(
                f"`{target.time_header}` does not say its unit, so {self} cannot be found in it",
                "give that unit with " + Option("time_unit"),
            )
        time = convert(self.value, unit_named(self.unit), unit_named(target.unit)) if self.unit else self.value
        last = float(target.times.max(initial=0))
        return last if _REACH * time <= last < time else time

    def check_reached(self, target: TimeTarget, remedy: str) -> None:
        """A risk cannot be learned or judged at a time that hardly anyone was followed to, or had the event by."""
        time = self.time_in(target)
        if (followed := np.count_nonzero(target.times >= time)) < LEAST_AT_RISK:
            longest = Horizon(float(np.sort(target.times)[-LEAST_AT_RISK:][0]), target.unit)
            raise PlainruleError(
                f"the horizon, {self}, is past the follow-up: {followed} of the cases reach it, and the longest time "
                f"in `{target.time_header}` that {LEAST_AT_RISK} reach is {longest}",
                remedy,
            )
        if (count := np.count_nonzero(target.events & (target.times <= time))) < LEAST_EVENTS_BY_HORIZON:
            raise PlainruleError(
                f"too few events: {count} came {self.phrase}, and a risk needs at least {LEAST_EVENTS_BY_HORIZON}",
                remedy,
            )


def read_horizons(given: Horizons, unit: str | None) -> list[Horizon]:
    """A bare number is in `unit`.

    >>> [str(horizon) for horizon in read_horizons(["5y, 1 Year", 90], "days")]
    ['5 years', '1 year', '90 days']
    """
    horizons = []
    # A comma between digits may be a decimal mark or group thousands, and is refused.
    for text in re.split(r"(?<!\d),|,(?!\d)", ", ".join(map(str, np.ravel(np.asarray(given, object))))):
        found = re.fullmatch(r"(\d*\.?\d+)[\s-]*([a-z]*)", text.strip().casefold())
        if not found or found[2] not in (*UNITS, "") or not 0 < float(found[1]) < math.inf:
            remedy = 'write a time above zero, such as 5y, "18 months" or 90d'
            raise UsageError(f"`{text.strip()}` is no horizon", remedy, Option("horizon"))
        horizons.append(Horizon(float(found[1]), UNITS.get(found[2], unit)))
    return list(dict.fromkeys(horizons))


@dataclass(frozen=True, slots=True, eq=False)
class TimeColumn:
    header: str
    values: Floats
    unit: str | None

    @staticmethod
    def read(header: str, cells: ArrayLike, description: Description, stated_unit: str | None) -> "TimeColumn":
        unit = _unit_of(header, description.unit, stated_unit)
        column = typed_column(header, np.asarray(cells), replace(description, unit=unit), limits=False)
        if not isinstance(column, Column) or column.declared.categories or column.unreadable:
            raise PlainruleError(
                f"`{header}` must hold how long each case was followed, as a number, and some cells hold none",
                "for dates, add a column with the days between them",
            )
        zeros = np.array([plain_text(cell) == "0" for cell in np.asarray(cells).tolist()], np.bool_)
        if negative := np.count_nonzero(column.values < 0):
            raise PlainruleError(
                f"`{header}` is negative in {negative:,} of the rows, so their follow-up ends before it begins",
                "mend them, or leave them out with " + Option("where"),
            )
        # An event on the first day is an early event, however far the other times are from zero.
        return TimeColumn(header, np.where(zeros, 0, column.values), _unit_of(header, column.declared.unit, unit))

    def with_events(
        self, header: str, cells: ArrayLike, positive: Sequence[object], description: Description
    ) -> TimeTarget:
        """The labels in `positive` are the event, and all others are censored. Without any, it must be plain."""
        if header == self.header:
            raise UsageError(Option("time") + " and " + Option("event") + f" both name `{header}`", "name two columns")
        codes, labels = labels_in(cells)
        levels = {plain_text(code).casefold(): meaning for code, meaning in description.levels.items()}
        meanings = {label: levels.get(label.casefold(), label) for label in labels}
        if not 0 < len(labels) <= LEAST_AT_RISK:
            raise PlainruleError(
                f"`{header}` holds {len(labels)} different values", "name the column that says whether the event came"
            )
        events = named_labels(positive, labels, header) or _plain_event(header, meanings)
        strata = np.array([*(int(label in events) for label in labels), NO_LABEL])[codes]
        return TimeTarget(
            header,
            self.header,
            self.values,
            self.unit,
            np.where(np.isnan(self.values), NO_LABEL, strata),
            _phrase([meanings[label] for label in events], label_for(description, header)),
            tuple(events),
            tuple(label for label in labels if label not in events),
        )


def _unit_of(header: str, recorded: str | None, stated: str | None) -> str | None:
    """The one unit that the header, the table and the user agree on."""
    in_header = [UNITS[word] for word in words_of(header) if len(word) > 1 and word in UNITS]
    given = [unit for unit in (recorded or name_and_unit(header).unit, stated) if unit]
    for unit in given:
        if unit.casefold() not in UNITS and unit_named(unit).symbol not in UNITS:
            raise UsageError(
                f"`{header}` cannot be in `{unit}`", f"follow-up is in {listed(dict.fromkeys(UNITS.values()), 'or')}"
            )
    units = {UNITS.get(unit.casefold()) or UNITS[unit_named(unit).symbol] for unit in given}
    # `five_year_days` names two units, and so none.
    units |= set(in_header) if len(set(in_header)) == 1 and not re.search(r"\d", header) else set()
    if len(units) > 1:
        raise UsageError(
            f"`{header}` is said to be in {listed(sorted(units))}", "mend its header, or " + Option("time_unit")
        )
    return next(iter(units), None)


def _plain_event(header: str, meanings: dict[str, str]) -> list[str]:
    """The label of the event, if nobody could take it to be another."""
    # Under `censored` or `vital status`, a 1 is the event in some tables and its absence in others.
    is_inverted = bool(set(words_of(header)) & (CENSORING_WORDS | {"free", "vital"}))
    sides = {label: _is_event(meaning, None if is_inverted else True) for label, meaning in meanings.items()}
    events = [label for label, side in sides.items() if side]
    others = [side for label, side in sides.items() if label not in events]
    worded = [label for label, meaning in meanings.items() if not re.fullmatch(r"[\d.+-]+|\w", meaning)]
    if len(events) == 1 and all(side is False for side in others):
        return events
    if len(worded) == 2 == len(sides) and list(sides.values()).count(False) == 1 and not is_inverted:
        return [label for label, side in sides.items() if side is not False]
    if all(side is False for side in sides.values()):
        raise PlainruleError(f"`{header}` is always {listed(meanings, 'or')}, so it records no event")
    doubt = "which of these is the event" if len(sides) > 2 else "whether that marks the event or censoring"
    raise UsageError(
        f"`{header}` is {listed(meanings, 'or')}, which does not say {doubt}",
        "name the event's label with " + Option("positive") + ", and all others count as censored",
    )


def _is_event(meaning: str, if_yes: bool | None) -> bool | None:
    """What a label says, or None if it does not. `if_yes` is what a bare yes or 1 says."""
    words = set(words_of(meaning))
    if meaning.casefold() in _YES | _NO:
        return if_yes and meaning.casefold() in _YES
    if words & DEATH_WORDS and not words & {"no", "not"}:
        return True
    if words & (CENSORING_WORDS | {"no", "not", "free", "stable", "lost"}):
        return False
    return True if words & EVENT_WORDS else None


def _phrase(meanings: Sequence[str], subject: str) -> str:
    """The event's name, from its labels if they are words and otherwise from its column."""

    def named(text: str) -> str:
        words = [word for word in re.findall(r"[^\W_]+", text) if word.casefold() not in _VAGUE and not word.isdigit()]
        plain = [_NOUNS.get(word.casefold(), word.lower() if len(word) > 4 else word) for word in words]
        is_name = len(" ".join(plain)) > 3 and not {word.casefold() for word in words} & (CENSORING_WORDS | _YES | _NO)
        return in_sentence(" ".join(dict.fromkeys(plain))) if is_name else ""

    names = list(dict.fromkeys(map(named, meanings)))
    is_flag = len(meanings) == 1 and meanings[0].casefold() in _YES
    return listed(names, "or") if all(names) else (named(subject) if is_flag else "") or UNNAMED_EVENT
