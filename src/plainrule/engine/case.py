"""A case: what is known of one patient, as it was given, with where each part came from."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from plainrule.rules.syntax import Tool

DecimalMark = Literal[".", ",", "?"]
"""`?` is for the logged records of versions that never asked which reading is plausible, so that they replay."""
Naming = Literal["id", "scan", "count"]
"""What a source calls its cases by: a column of ids, the name of a scan's file or folder, or a count of its rows."""
ROW = "@row"
"""The key under which an item of a list keeps its row in the table that its record names."""


class Record(NamedTuple):
    """The cells that one source holds for one case, by column header. A cell is a number, text or None.

    It may also be a list: of choices, or of items, each of which is again cells by header.
    """

    cells: Mapping[str, object]
    place: str = "given"
    tool: Tool | None = None
    decimal_mark: DecimalMark | None = None
    """Known only where the source shows it. It settles whether `3,400` is above four. Else the plausible range may."""
    naming: Naming | None = None
    """None for a record that was added to a case, and did not have to be matched with it."""


class Screening(NamedTuple):
    """What admission found out about a case and its source. The engine only obeys it."""

    stopped: str = ""
    """Why the rules do not hold for this source. Every conclusion is then withheld."""
    cautions: tuple[str, ...] = ()
    checked: str = ""
    """How the rule set was found to fit this site's healthy controls, if it was."""
    site: str = ""
    """Where the scan was made, if that is known."""
    withheld: str = ""
    """Why the case's own records allow no conclusion, as when its segmentation failed."""

    @property
    def objections(self) -> list[str]:
        return [reason for reason in (self.withheld, self.stopped) if reason]

    def joined(self, other: Screening) -> Screening:
        either = Screening._make(ours or theirs for ours, theirs in zip(self, other, strict=True))
        return either._replace(cautions=(*self.cautions, *other.cautions))


class Visit(NamedTuple):
    """The same patient's earlier measurements."""

    records: tuple[Record, ...]
    years: float | None
    """How long before, if that is known."""
    basis: str = ""
    """Where `years` comes from, or why it is not known."""
    doubt_years: float = 0.0
    """How far out `years` may be, as when it comes from ages in whole years."""
    case_id: str = ""
    """What the earlier source calls the case."""
    refusal: str = ""
    """Why these records must not be compared with the case, as when they are another patient's."""
    sameness: Literal["shown", "confirmed", "unknown"] = "shown"
    """That the two visits are one patient's is shown by their records, or confirmed by the user, or neither."""


class Case(NamedTuple):
    id: str
    records: tuple[Record, ...]
    screening: Screening | None = None
    previous: Visit | None = None
