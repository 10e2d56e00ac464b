"""Who was reported under a rule set, and who would be told something else under its successor."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from plainrule.audit.diff import impact
from plainrule.audit.log.search import Logged, Query, Reader, State
from plainrule.audit.releases.lineage import Edition, ordinal, stems_from
from plainrule.audit.results import Shift
from plainrule.engine import RuleSet
from plainrule.reports.audit_text import shift_text
from plainrule.workflows import log
from plainrule.workflows.rulesets import load, own_shelf, standing_of

COLUMNS = (*log.COLUMNS, "successor", "effect", "changes")
EFFECTS = OUTCOME_CHANGES, NOT_COMPARED, LESSER_CHANGE, NO_CHANGE = (
    "outcome changes",
    "not compared",
    "finding or value changes",
    "no change",
)
"""The gravest first."""


@dataclass(frozen=True, slots=True)
class Recalled:
    report: Logged
    successor: RuleSet | None
    shifts: tuple[Shift, ...] = ()
    obstacle: str = ""
    """Why it could not be compared, if so."""

    @property
    def effect(self) -> str:
        if self.obstacle:
            return NOT_COMPARED
        if any(shift.subject in self.report.outcomes for shift in self.shifts):
            return OUTCOME_CHANGES
        return LESSER_CHANGE if self.shifts else NO_CHANGE

    def summary(self) -> dict[str, str]:
        successor = Edition.of(self.successor).label if self.successor else ""
        changes = self.obstacle or "; ".join(map(shift_text, self.shifts))
        return log.summary(self.report) | {"successor": successor, "effect": self.effect, "changes": changes}


def recall(rules: str, successor: str | Path | RuleSet | None = None, store: Path | None = None) -> Iterator[Recalled]:
    """Every report issued under this content, a copy of it or a rule set derived from it.

    Unless a successor is named, each is compared under the newest later version of its own rule set.
    """
    chosen = load(successor) if successor else None
    with log.reading(store) as opened:
        logged = Reader(opened).editions()
    with own_shelf() as shelf:
        known = [*logged, *shelf.texts()]
    # A name and version can have had several contents, as drafts.
    recalled = {edition for edition in known if rules in (edition.name, edition.label)} or {Edition.of(load(rules))}
    stemming = [edition for edition in logged if any(stems_from(edition.rules, one, lambda: known) for one in recalled)]
    successors = {edition.sha256: chosen or _successor(edition) for edition in stemming}
    for report in log.search(Query(rules=successors, states=(*log.IN_FORCE, State.REPLACED)), store=store):
        yield _compared(report, successors[report.edition.sha256])


def _successor(edition: Edition) -> RuleSet | None:
    with own_shelf() as shelf:
        later = [one.rules for one in shelf.editions(edition.name) if ordinal(one.version) > ordinal(edition.version)]
        return next((rules for rules in reversed(later) if not standing_of(rules).withdrawn), None)


def _compared(report: Logged, successor: RuleSet | None) -> Recalled:
    if not successor:
        return Recalled(report, None, obstacle=f"no later version of {report.edition.name} is in force here")
    found = impact(report.edition.rules, successor, [report.case])
    if found.stopped:
        return Recalled(report, successor, obstacle="it was stopped as drift, so its whole batch needs deciding again")
    if found.unreadable:
        return Recalled(report, successor, obstacle=found.unreadable[0])
    return Recalled(report, successor, found.changed[0].shifts if found.changed else ())
