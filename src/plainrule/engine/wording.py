"""The engine's findings in words: numbers with enough digits, and the reasons for an unknown."""

import math
import re
from collections.abc import Callable, Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from plainrule.engine.bounds import Bounds
from plainrule.engine.causes import Cause, CauseKind
from plainrule.engine.cells import CellStatus
from plainrule.engine.levels import as_written
from plainrule.engine.plan import Plan
from plainrule.rules import syntax as s
from plainrule.rules.calendar import date_of
from plainrule.rules.names import PLACEHOLDER
from plainrule.rules.phrases import condition_text, expression_text, leaf_text, number_text
from plainrule.words import listed

_EXACT_DIGITS = 6
_ROUNDED_DIGITS = 3
_NO_VALUE = ("unknown", "withheld")
_OF_DATES = {"at_least": "on or after", "above": "after", "at_most": "on or before", "below": "before"}


def short_number(value: float, cutoffs: Iterable[float] = ()) -> str:
    """As few digits as leave `value` on its own side of every cutoff.

    >>> short_number(0.123456789), short_number(6199.99999, [6200]), short_number(1520021.264)
    ('0.123', '6199.99999', '1520021')
    """
    if float(f"{value:.{_EXACT_DIGITS}g}") != value:
        sides = [(cutoff, _side(value, cutoff)) for cutoff in cutoffs]
        whole_digits = math.floor(math.log10(abs(value))) + 1
        for digits in range(max(_ROUNDED_DIGITS, whole_digits), 17):
            shown = float(f"{value:.{digits}g}")
            if all(_side(shown, cutoff) == side for cutoff, side in sides):
                return number_text(shown)
    return number_text(value)


def centile_text(centile: float, cutoffs: Iterable[float] = ()) -> str:
    """A whole centile where that is true as read. No cohort tells the far tails apart.

    >>> centile_text(37.4), centile_text(4.96, [5]), centile_text(0.002), centile_text(0.05, [0.1])
    ('37', '4.96', 'under 1', 'under 0.1')
    """
    cutoffs = list(cutoffs)
    low, high = min([1.0, *cutoffs]), max([99.0, *cutoffs])
    if not low <= centile <= high:
        return f"over {number_text(high)}" if centile > high else f"under {number_text(low)}"
    shown = (round(centile, digits) for digits in range(16))
    true = (item for item in shown if all(_side(item, cutoff) == _side(centile, cutoff) for cutoff in cutoffs))
    return number_text(next(true, centile))


def quantity(value: float, unit: str | None, cutoffs: Iterable[float] = ()) -> str:
    """A number with its unit, or a date.

    >>> quantity(7.123456789, "mm"), quantity(365, s.DATE)
    ('7.12 mm', '1971-01-01')
    """
    if unit != s.DATE:
        return with_unit(short_number(value, cutoffs), unit)
    try:
        return date_of(value).isoformat()
    except OverflowError:
        return "a date outside the calendar"


def bounds_text(bounds: Bounds, unit: str | None, cutoffs: Iterable[float] = ()) -> str:
    """Bounds in words. A shortened end moves outwards, but never across a cutoff.

    >>> bounds_text(Bounds(17, 20), None), bounds_text(Bounds(60.0876543, math.inf), "mm")
    ('at least 17 and at most 20', 'at least 60 mm')
    """
    cutoffs, parts = list(cutoffs), []
    for relation, end in bounds.as_json().items():
        if unit == s.DATE:
            parts.append(f"{_OF_DATES[relation]} {quantity(end, unit)}")
        else:
            shown = _shortened(end, ROUND_FLOOR if relation in ("at_least", "above") else ROUND_CEILING, cutoffs)
            parts.append(f"{spoken(relation)} {number_text(shown)}")
    return with_unit(" and ".join(parts), None if unit == s.DATE else unit) if parts else "any value"


def _shortened(end: float, rounding: str, cutoffs: list[float]) -> float:
    if float(f"{end:.{_EXACT_DIGITS}g}") == end:
        return end
    fewest = max(_ROUNDED_DIGITS, math.floor(math.log10(abs(end))) + 1)
    shown = (float(Context(digits, rounding).create_decimal(repr(end))) for digits in range(fewest, 17))
    return next((item for item in shown if all(_side(item, at) == _side(end, at) for at in cutoffs)), end)


def _side(value: float, cutoff: float) -> int:
    return (value > cutoff) - (value < cutoff)


def with_unit(number: str, unit: str | None) -> str:
    """A number and its unit as a report prints them.

    >>> with_unit("5900", "mm3")
    '5900 mm³'
    """
    raised = re.sub(r"(?<=m)\^?([23])\b", lambda match: "²³"[int(match[1]) - 2], unit or "")
    return f"{number} {raised}".rstrip()


def spoken(name: str) -> str:
    return name.replace("_", " ").strip()


class Wording:
    """Words for the parts of one rule set: its own names, or with `labelled`, the labels that a report uses."""

    def __init__(self, plan: Plan, labelled: bool = False) -> None:
        self._plan, self._labelled = plan, labelled

    def name(self, name: str) -> str:
        if name in self._plan.unnamed:
            return expression_text(self._plan.written(name) or self._plan.unnamed[name], self.leaf)
        # In a condition as it was written, a category is a name too.
        declared = self._plan.inputs.get(name) or self._plan.steps.get(name)
        return (declared.label or spoken(name).capitalize()) if declared and self._labelled else name

    def mention(self, name: str) -> str:
        """A name as it stands in the middle of a sentence. Acronyms and eponyms keep their capitals."""
        text = self.name(name)
        return text[0].lower() + text[1:] if self._labelled and re.match(r"[A-Z][a-z]+(?:[ ,-]|$)", text) else text

    def leaf(self, leaf: s.Name | s.Number | s.Probability) -> str:
        if isinstance(leaf, s.Name):
            return self.mention(leaf.name)
        if isinstance(leaf, s.Number) and self._labelled and leaf.unit != s.DATE:
            return with_unit(number_text(leaf.value), leaf.unit)
        return leaf_text(leaf)

    def condition(self, condition: s.Condition) -> str:
        return condition_text(as_written(condition, self._plan), self.leaf)

    def reason(self, causes: Iterable[Cause]) -> str:
        """All the causes in one line."""
        return "; ".join(self.causes(causes))

    def causes(self, causes: Iterable[Cause], value_of: Callable[[str], str] | None = None) -> list[str]:
        """A clause for each cause, and one for all the missing inputs."""
        causes = list(causes)
        missing = [cause for cause in causes if cause.why is CauseKind.INPUT and cause.detail == CellStatus.MISSING]
        others = (self._cause(cause, value_of) for cause in causes if cause not in missing)
        clauses = list(dict.fromkeys(others))
        if missing:
            names = listed(_of_item(self.mention(cause.name), cause) for cause in missing)
            clauses.append(f"{names} {'is' if len(missing) == 1 else 'are'} missing")
        return clauses

    def _cause(self, cause: Cause, value_of: Callable[[str], str] | None) -> str:
        match cause.why:
            case CauseKind.SOURCE | CauseKind.NO_ITEM:
                return cause.detail
            case CauseKind.INPUT:
                return f"{_of_item(self.name(cause.name), cause)} {self.fault(cause.name, CellStatus(cause.detail))}"
            case CauseKind.NOT_FINITE:
                return f"{_of_item(self.name(cause.name), cause)} cannot be computed: {cause.detail}"
            case CauseKind.NO_RULE if norm := self._plan.norms.get(cause.name):
                youngest, *_, oldest = norm.ages.numbers
                return f"the norms cover only ages {number_text(youngest.value)} to {self.leaf(oldest)}"
            case CauseKind.NO_RULE:
                return f"no rule for {_of_item(self.mention(cause.name), cause)} applies"
            case CauseKind.NOT_MET | CauseKind.UNCONFIRMED:
                required = next(gate.requirement for gate in self._plan.gates if gate.requirement.name == cause.name)
                if cause.why is CauseKind.NOT_MET:
                    return self._not_met(required, value_of)
                return f"the rules apply only when {self.condition(required.when)}, which could not be confirmed"

    def _not_met(self, required: s.Require, value_of: Callable[[str], str] | None) -> str:
        """A table's reasons are shared by its rows, so only a single case can be given its values."""
        values = {name: value_of(name) for name in s.names_in(required.when)} if value_of else {}
        facts = [f"{self.mention(name)} is {text}" for name, text in values.items() if text not in _NO_VALUE]
        limit = f"the rules apply only when {self.condition(required.when)}"
        clause = f"{listed(facts)}, but {limit}" if facts else f"{limit}, which does not hold"
        return f"{clause}. {filled(required.say, value_of or self.name).rstrip('. ')}" if required.say else clause

    def fault(self, name: str, status: CellStatus) -> str:
        """What is wrong with an input, to follow its name."""
        declared = self._plan.inputs[name]
        if status is CellStatus.IMPLAUSIBLE and declared.plausible:
            low, high = declared.plausible
            return f"is implausible, being outside {number_text(low.value)} to {self.leaf(high)}"
        if status is CellStatus.AMBIGUOUS and declared.unit == s.DATE:
            return "could be more than one day, and should be written as year-month-day"
        choices = listed(declared.categories, "or")
        choices = f"a possible choice among {listed(declared.categories)}" if declared.several else choices
        return {
            CellStatus.MISSING: "is missing",
            CellStatus.IMPLAUSIBLE: "is implausible, being a code such as -999 or not finite",
            CellStatus.NOT_A_NUMBER: "is not a number",
            CellStatus.NOT_A_DATE: "is not a whole date, such as 2026-01-05",
            CellStatus.CENSORED: "is known only to lie beyond a limit",
            CellStatus.AMBIGUOUS: "has a comma or point that could mark either thousands or decimals",
            CellStatus.WRONG_UNIT: f"is given in a unit that does not convert to {declared.unit or 'a plain number'}",
            CellStatus.UNKNOWN_CATEGORY: f"is not {choices}, and the rules state no such code",
        }[status]


def _of_item(name: str, cause: Cause) -> str:
    return f"{name} of {cause.item}" if cause.item else name


def filled(say: str, value_of: Callable[[str], str]) -> str:
    """A `say` line with its placeholders filled in."""
    return PLACEHOLDER.sub(lambda match: match[0][0] if match[1] is None else value_of(match[1]), say)
