"""Which rule sets a withdrawal reaches on this machine, and how many patients still wait because of it."""

import sqlite3
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from plainrule.audit.log.search import LogReader, Query
from plainrule.audit.log.unsigned import matching_numbers
from plainrule.audit.log.writing import dismissed
from plainrule.audit.releases.lineage import Edition, stems_from
from plainrule.rules.phrases import counted
from plainrule.workflows import log
from plainrule.workflows.rulesets import installed_rules, standing_of


class WaitingRecall(NamedTuple):
    edition: Edition
    patients: int

    def __str__(self) -> str:
        verb = "waits" if self.patients == 1 else "wait"
        return f"{counted(self.patients, 'patient')} {verb} in the recall of {self.edition.label}"


def waiting(store: Path | None = None) -> list[WaitingRecall]:
    """Each recall that is not finished. It reads no report, so it is quick."""
    if not (notices := _withdrawn()):
        return []
    known = known_editions(store)
    with log.reading(store) as opened:
        counts = [len(waiting_numbers(opened, stemming([notice], known), notice)) for notice in notices]
    return [WaitingRecall(notice, count) for notice, count in zip(notices, counts, strict=True) if count]


def known_editions(store: Path | None = None) -> list[Edition]:
    with log.reading(store) as opened:
        logged = LogReader(opened).editions()
    with installed_rules() as shelf:
        return list(dict.fromkeys([*logged, *shelf.texts()]))


def editions_named(label: str, store: Path | None = None) -> list[Edition]:
    """By NAME, NAME@VERSION or content hash. Where several contents go by it, those that are withdrawn are meant."""
    found = [edition for edition in known_editions(store) if label in (edition.name, edition.label, edition.sha256)]
    return [edition for edition in found if standing_of(edition.rules).withdrawn] or found


def spared(withdrawn: Edition) -> list[str]:
    """A sentence for each content here that has the name and version of a withdrawn one, and is not stopped with it."""
    return [
        f"This machine also knows {edition.label} with other content (SHA-256 {edition.sha256[:12]}, against "
        f"{withdrawn.sha256[:12]}). That is not withdrawn and its patients are not recalled: ask the authors "
        "whether it should be."
        for edition in known_editions()
        if edition.label == withdrawn.label and not standing_of(edition.rules).withdrawn
    ]


def notices_on(edition: Edition, known: list[Edition]) -> list[Edition]:
    return [notice for notice in _withdrawn() if stems_from(edition.rules, notice, lambda: known)]


def stemming(originals: Collection[Edition], known: list[Edition]) -> list[Edition]:
    def stems(edition: Edition, original: Edition) -> bool:
        # Most texts are ruled out without being parsed.
        may = "parent" in edition.text or all(name in edition.text for name in original.rules.plan.inputs)
        return may and stems_from(edition.rules, original, lambda: known)

    return [edition for edition in known if any(stems(edition, original) for original in originals)]


def waiting_numbers(opened: sqlite3.Connection, editions: list[Edition], notice: Edition) -> set[int]:
    current = matching_numbers(opened, Query(rules=[edition.sha256 for edition in editions], current=True))
    return set(current) - dismissed(opened, notice.sha256)


def _withdrawn() -> list[Edition]:
    with installed_rules() as shelf:
        return [notice.edition for notice in shelf.notices()]
