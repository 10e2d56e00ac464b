"""What a report says of who stands behind it. Times and dates are ISO 8601 text, as they are stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Origin(StrEnum):
    DRAFT = "draft"
    BUILT_IN = "built in"
    RELEASED = "released"
    ADAPTED = "adapted here"
    """Put in use on this machine by one clinician, who is named as its author."""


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

    def cautions(self, day: str) -> list[str]:
        if not self.is_overdue(day):
            return []
        return [f"The review date of this rule set, {self.review_by}, has passed: ask its authors if it still holds."]

    def is_overdue(self, day: str) -> bool:
        return bool(self.review_by) and self.review_by < day


DRAFT = Standing()


class State(StrEnum):
    NOT_ISSUED = "not issued"
    """The decision was made, but the run stopped before any document was handed over."""
    UNSIGNED = "unsigned"
    SIGNED = "signed"
    REPLACED = "replaced"
    WITHDRAWN = "withdrawn"
    """By a clinician, or with its rule set."""


class Act(StrEnum):
    SIGN_OFF = "sign-off"
    OVERRIDE = "override"
    AMENDMENT = "amendment"
    """A remark or, if it names another report, the correction of that report which made this one."""
    REPEAT = "repeat"
    """The visit was reported again, which made this report."""
    REPLACEMENT = "replacement"
    """Another report took this one's place."""
    WITHDRAWAL = "withdrawal"
    DISMISSAL = "dismissal"
    """A recall was closed for this patient. It leaves the report's state as it was."""


SIGNED_ACTS = (Act.SIGN_OFF, Act.OVERRIDE)
"""Those by which a clinician answers for a result."""
PERSONAL_ACTS = (*SIGNED_ACTS, Act.AMENDMENT, Act.WITHDRAWAL)
"""All that a clinician signs with their key."""


def fingerprint(key: str, digits: int = 16) -> str:
    """The start of a public key, grouped to be read aloud.

    >>> fingerprint("3fa9c1d27b4011aa55ee")
    '3fa9 c1d2 7b40 11aa'
    """
    return " ".join(key[start : start + 4] for start in range(0, digits, 4))


@dataclass(frozen=True, slots=True)
class Note:
    """What was added to a report."""

    act: Act
    by: str
    text: str = ""
    decision: str = ""
    outcome: str = ""
    """For an override, the clinician's outcome for `decision`."""
    other: str = ""
    """In a replacement, the receipt of the new report. In a correction or a repeat, that of the old one."""
    time: str = ""
    receipt: str = ""
    """The hash of the note's own entry. This, the time and the next three are set by the log."""
    report: str = ""
    """The receipt of the report that it was made on."""
    report_time: str = ""
    lapsed: str = ""
    """Why a note on an earlier report does not hold for this one, if so."""
    is_look: bool = False
    """A correction that adds only that a scan's outlines were looked at, and are sound."""
    key: str = ""
    """The public key that signed it. This and the signature are in hexadecimal, and empty for a typed name."""
    signature: str = ""

    @property
    def signed_with(self) -> str:
        """For a clinician's own act, what shows whose it is."""
        if self.act not in PERSONAL_ACTS:
            return ""
        return f"key {fingerprint(self.key)}" if self.key else "typed name"

    @property
    def is_remark(self) -> bool:
        return self.act is Act.AMENDMENT and not self.other

    @property
    def is_correction(self) -> bool:
        return self.act is Act.AMENDMENT and bool(self.other)


@dataclass(frozen=True, slots=True)
class Link:
    """Another report of the same visit."""

    receipt: str
    time: str
    rules: str
    """As NAME@VERSION."""
    is_withdrawn: bool = False
    """For an earlier report, whether a clinician had withdrawn it before it was replaced."""


class ChainedReport:
    """A report that may have replaced others, or been replaced."""

    __slots__ = ()
    receipt: str
    earlier: tuple[Link, ...]
    latest: Link | None

    @property
    def first_receipt(self) -> str:
        return self.earlier[0].receipt if self.earlier else self.receipt

    @property
    def latest_receipt(self) -> str:
        return self.latest.receipt if self.latest else self.receipt


def overrides(notes: Sequence[Note]) -> dict[str, Note]:
    """The override that stands for each decision."""
    return {note.decision: note for note in notes if note.act is Act.OVERRIDE and not note.lapsed}


def last_act(notes: Sequence[Note]) -> Note | None:
    """The note that gives a report its state."""
    return next((note for note in reversed(notes) if note.act is not Act.DISMISSAL), None)


STATE_AFTER = {Act.SIGN_OFF: State.SIGNED, Act.REPLACEMENT: State.REPLACED, Act.WITHDRAWAL: State.WITHDRAWN}


def state_of(notes: Sequence[Note], *, rests_on_withdrawn_rules: bool = False) -> State:
    """The state of a report that was issued."""
    last = last_act(notes)
    state = STATE_AFTER.get(last.act, State.UNSIGNED) if last else State.UNSIGNED
    return State.WITHDRAWN if rests_on_withdrawn_rules and state is not State.REPLACED else state
