"""What a report says of who stands behind it. Times and dates are ISO 8601 text, as they are stored."""

from dataclasses import dataclass
from enum import StrEnum


class Origin(StrEnum):
    DRAFT = "draft"
    BUILT_IN = "built in"
    RELEASED = "released"


@dataclass(frozen=True, slots=True)
class Standing:
    """How far a rule set's content is vouched for on this machine."""

    origin: Origin = Origin.DRAFT
    author: str = ""
    approver: str = ""
    released: str = ""
    review_by: str = ""
    withdrawn: str = ""
    """If it is withdrawn, a sentence that says by whom and why."""

    def is_overdue(self, day: str) -> bool:
        return bool(self.review_by) and self.review_by < day


DRAFT = Standing()


class Act(StrEnum):
    SIGN_OFF = "sign-off"
    OVERRIDE = "override"
    AMENDMENT = "amendment"
    REPLACEMENT = "replacement"
    """The report was amended with corrected inputs, which made another."""


@dataclass(frozen=True, slots=True)
class Note:
    """What a clinician added to a report."""

    act: Act
    by: str
    text: str = ""
    decision: str = ""
    outcome: str = ""
    """For an override, the clinician's outcome for `decision`."""
    other: str = ""
    """The receipt of the report that replaces this one or, in an amendment, that this one replaces."""
    time: str = ""
    receipt: str = ""
    """The hash of the note's own entry. This and the time are set by the log."""


def overrides(notes: tuple[Note, ...]) -> dict[str, Note]:
    """The last override of each decision."""
    return {note.decision: note for note in notes if note.act is Act.OVERRIDE}
