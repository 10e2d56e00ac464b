"""What `check` and `diff` find. Reports import these types, so nothing here imports a heavy library."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from plainrule.engine import Case, RuleSet
from plainrule.rules.problems import Problem
from plainrule.rules.syntax import Validation

SECONDS = 20.0
"""How long a check or a diff may search, unless told otherwise."""

Value = str | float | None
"""A category, the state of a finding or a number. None is a number that is unknown or withheld."""


class RangeText(str):
    """A number that is known only by its bounds, such as "at least 17"."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Witness:
    """A constructed case, on which the engine was run to confirm what is said of it."""

    case: Case
    text: str


class Concern(StrEnum):
    FAILING_EXAMPLE = "failing example"
    BROKEN_PROMISE = "broken promise"
    NEVER_MET = "requirement never met"
    NEVER_FIRES = "never fires"
    HIDDEN = "hidden rule"
    CUTOFF_OUT_OF_RANGE = "cutoff out of range"
    NOT_PROVED = "not proved"
    OVERLAP = "order matters"
    GAP = "no rule applies"
    DIVISION_BY_ZERO = "division by zero"
    SEARCHED = "searched, not proved"
    """In format 2, one of the three hazards above was left open. Had a case shown it, it would only be advice."""
    UNUSED_INPUT = "unused input"
    NO_RANGE = "no plausible range"
    NO_EVIDENCE = "no evidence"
    NO_EXAMPLE = "no example"

    @property
    def is_fault(self) -> bool:
        """A fault is certainly a mistake. The rest is advice."""
        broken = self.FAILING_EXAMPLE, self.BROKEN_PROMISE
        return self in (*broken, self.NEVER_MET, self.NEVER_FIRES, self.HIDDEN, self.CUTOFF_OUT_OF_RANGE)

    @property
    def bars_release(self) -> bool:
        """Only what an author may well intend is let through: a list of rules in order, and an honest unknown."""
        return self not in (self.OVERLAP, self.GAP, self.DIVISION_BY_ZERO, self.SEARCHED)


@dataclass(frozen=True, slots=True)
class Remark:
    concern: Concern
    subject: str
    """An input, a value, a requirement, or a rule as `block.rule`."""
    problem: Problem
    witness: Witness | None = None


@dataclass(frozen=True, slots=True)
class CheckResult:
    """The result of checking one rule set."""

    rules: RuleSet
    examples: int
    remarks: tuple[Remark, ...]
    promises: tuple[str, ...] = ()
    """The `never` statements that were proved."""

    @property
    def faults(self) -> tuple[Remark, ...]:
        return tuple(remark for remark in self.remarks if remark.concern.is_fault)

    @property
    def passed(self) -> bool:
        return not self.faults

    @property
    def obstacles(self) -> tuple[Remark, ...]:
        """What stands in the way of a release."""
        return tuple(remark for remark in self.remarks if remark.concern.bars_release)

    @property
    def clean(self) -> bool:
        return not self.obstacles


class EditKind(StrEnum):
    """What kind of thing an edit touches."""

    INTERFACE = "interface"
    """What is read or given out, such as a unit or a tool. This is a change of behaviour in itself."""
    LOGIC = "logic"
    """A condition, formula or order of rules, which may or may not change any result."""
    WORDING = "wording"


@dataclass(frozen=True, slots=True)
class Edit:
    effect: EditKind
    subject: str
    text: str


@dataclass(frozen=True, slots=True)
class ResultChange:
    """One result that is not the same under the two versions."""

    subject: str
    """A decision, a computed value, or a finding as `block.rule`."""
    old: Value
    new: Value
    item: str = ""
    """Such as "nodule a", if the result is an item's."""


@dataclass(frozen=True, slots=True)
class ChangeWitness:
    """One way in which a result can change, with a case where it does."""

    shift: ResultChange
    witness: Witness


@dataclass(frozen=True, slots=True)
class ChangedCase:
    id: str
    shifts: tuple[ResultChange, ...]


@dataclass(frozen=True, slots=True)
class Accuracy:
    """Counts against known labels. An undetermined case is counted, and is never a right answer."""

    positives: int
    true_positives: int
    negatives: int
    true_negatives: int
    undetermined: int

    @property
    def sensitivity(self) -> float | None:
        return self.true_positives / self.positives if self.positives else None

    @property
    def specificity(self) -> float | None:
        return self.true_negatives / self.negatives if self.negatives else None


@dataclass(frozen=True, slots=True)
class AccuracyChange:
    decision: str
    outcomes: tuple[str, ...]
    """The outcomes that count as a positive call."""
    old: Accuracy
    new: Accuracy


@dataclass(frozen=True, slots=True)
class Impact:
    """What the new version does to real cases."""

    cases: int
    changed: tuple[ChangedCase, ...]
    outcomes: Mapping[str, Mapping[tuple[str, str], int]]
    """For each decision, how many cases, or items, have each pair of old and new outcome."""
    unreadable: tuple[str, ...] = ()
    """Why some cases could not be compared."""
    accuracy: AccuracyChange | None = None
    stopped: tuple[str, ...] = ()
    """The ids of logged cases that were stopped as drift. They are not compared, and not counted in `cases`."""
    source: str = ""
    """Where the cases came from, in words."""


class Equivalence(StrEnum):
    EQUIVALENT = "equivalent"
    DIFFERENT = "different"
    NOT_PROVED = "not proved"


@dataclass(frozen=True, slots=True)
class Difference:
    """The result of comparing two rule sets."""

    old: RuleSet
    new: RuleSet
    edits: tuple[Edit, ...]
    ways: tuple[ChangeWitness, ...]
    unproved: tuple[str, ...]
    """Changes of result that could be neither ruled out nor shown."""
    stale_texts: tuple[str, ...] = ()
    """Sentences that quote a cutoff which has moved."""
    impact: Impact | None = None

    @property
    def verdict(self) -> Equivalence:
        declared = any(edit.effect is EditKind.INTERFACE for edit in self.edits)
        if declared or self.ways or (self.impact and self.impact.changed):
            return Equivalence.DIFFERENT
        return Equivalence.NOT_PROVED if self.unproved else Equivalence.EQUIVALENT

    @property
    def equivalent(self) -> bool:
        """Whether the behaviour is proved to be the same."""
        return self.verdict is Equivalence.EQUIVALENT

    @property
    def stale_validations(self) -> tuple[Validation, ...]:
        """Figures that the new version repeats, although it gives some case another outcome."""
        decisions = {block.name for level in (self.new, *self.new.lists.values()) for block in level.decisions}
        if not any(way.shift.subject in decisions for way in self.ways):
            return ()
        before = self.old.file.all(Validation)
        return tuple(one for one in self.new.file.all(Validation) if one.figures and one in before)
