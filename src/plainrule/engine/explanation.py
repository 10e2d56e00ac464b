"""A trace spelled out: each input, formula and rule with the case's numbers."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from statistics import NormalDist

from plainrule.engine.bounds import Bounds, is_missing, only_bounds, possible_of
from plainrule.engine.causes import CauseKind
from plainrule.engine.cells import CellStatus, cell_text, split_censored
from plainrule.engine.evaluation import Evaluation
from plainrule.engine.plan import name_of
from plainrule.engine.readers import chosen
from plainrule.engine.rounding import rounded
from plainrule.engine.sensitivity import Change, Sensitivity, Settling, nearest
from plainrule.engine.wording import bounds_text, centile_text, filled, quantity, short_number, spoken, with_unit
from plainrule.rules import syntax as s
from plainrule.rules.operators import OPERATORS
from plainrule.rules.phrases import expression_text, leaf_text, number_text
from plainrule.words import listed

_MOST_CLOSE_CALLS = 2
RATIO_CAP = 100
"""Failed segmentations land far out in a tail, where a Gaussian's ratio means nothing."""
_MAX_INPUTS_TRIED = 8
FILLED_IN = "filled_in"
"""The findings of a model that imputes. Each rule is named for an input, and says what was put in its place."""


class RuleState(StrEnum):
    FIRED = "fired"
    NOT_FIRED = "not_fired"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class InputEntry:
    name: str
    status: CellStatus
    value: float | str | None
    unit: str | None
    error: float | None = None
    cell: str | None = None
    column: str | None = None
    origin: str | None = None
    tool: s.Tool | None = None
    bounds: Bounds | None = None
    """Those of a censored cell, within the plausible range."""


@dataclass(frozen=True, slots=True)
class FormulaEntry:
    name: str
    value: float | None
    unit: str | None
    error: float | None
    formula: s.Expression | None
    """The branch that applied, if one did."""
    worked: str | None
    """The formula with the numbers put in."""
    bounds: Bounds | None = None
    """What is known of a value that is not known exactly."""


@dataclass(frozen=True, slots=True)
class Check:
    """One test within a rule. The margin is the value, or the end of its bounds that is nearer, less the cutoff."""

    test: s.Condition
    name: str
    holds: bool | None
    value: float | str | None
    cutoff: float | None = None
    margin: float | None = None
    unit: str | None = None
    error: float | None = None
    bounds: Bounds | None = None

    @property
    def within_error(self) -> bool:
        return self.margin is not None and self.error is not None and abs(self.margin) < self.error


@dataclass(frozen=True, slots=True)
class RuleEntry:
    block: s.Block
    rule: s.Rule
    state: RuleState
    checks: tuple[Check, ...] = ()
    says: str | None = None
    points: float | None = None
    note: str | None = None
    """Why the state is not simply that of the rule's own condition."""


class Explanation:
    def __init__(self, trace: Evaluation) -> None:
        self.evaluation, self._plan, self._evidence = trace, trace.rules.plan, trace.evidence
        self._sensitivity = Sensitivity(trace.rules, trace.evidence)
        self._ratios = {ratio.name: ratio for ratio in trace.rules.checked.logic.likelihoods}
        self._texts: dict[str, str] = {}

    @cached_property
    def inputs(self) -> dict[str, InputEntry]:
        return {name: self._input(declared) for name, declared in self._plan.inputs.items()}

    @cached_property
    def formulas(self) -> dict[str, FormulaEntry]:
        return {name: self._formula(name) for name in self.evaluation.rules.computed}

    @cached_property
    def rules(self) -> tuple[RuleEntry, ...]:
        return tuple(entry for block in self.evaluation.rules.blocks for entry in self._rules(block))

    @cached_property
    def requirements(self) -> tuple[tuple[s.Require, bool | None, tuple[Check, ...]], ...]:
        """Each requirement, whether it is met, and its tests."""
        required = (gate.requirement for gate in self._plan.gates if not gate.inherited)
        return tuple((item, self._evidence.holds(item.when), tuple(self._checks(item.when))) for item in required)

    @cached_property
    def changes(self) -> dict[str, tuple[Change, ...]]:
        """For each settled decision, the nearest change in each deciding value that would alter it."""
        return {block.name: self.changes_to(block) for block in self._settled}

    def changes_to(self, block: s.Block, *, near_only: bool = False) -> tuple[Change, ...]:
        return tuple(self._sensitivity.changes(block, self._last_read(block), near_only=near_only))

    @cached_property
    def _settled(self) -> list[s.Block]:
        return [block for block in self.evaluation.rules.decisions if self.evaluation.number(block.name) is not None]

    @cached_property
    def settling(self) -> dict[str, tuple[Settling, ...]]:
        """For each decision that gaps have left open, the values of any one input that would settle it."""
        found = {}
        for block in self.evaluation.rules.decisions if self._plan.bounded else ():
            causes = self.evaluation.causes(block.name)
            if causes and not any(cause.why in (CauseKind.SOURCE, CauseKind.NOT_MET) for cause in causes):
                names = [name for name in self.evaluation.needs(block.name) if name in self._plan.inputs]
                tried = (self._sensitivity.settling(block, name) for name in names[:_MAX_INPUTS_TRIED])
                found[block.name] = tuple(way for ways in tried for way in ways)
        return found

    def given_text(self, way: Settling) -> str:
        """The value that would settle a decision, such as "at most 35 °C"."""
        if isinstance(way.given, str):
            return spoken(way.given)
        unit = self.unit(way.name)
        return quantity(way.given.low, unit) if way.given.low == way.given.high else bounds_text(way.given, unit)

    def bounds(self, name: str) -> Bounds | None:
        """The bounds of a number that is neither known exactly nor withheld."""
        return self.evaluation.bounds(name) if only_bounds(self._evidence.values[name]) else None

    @cached_property
    def cautions(self) -> tuple[str, ...]:
        return (*self.close_calls(), *self.guards(), *self._imputation(), *self._gaps())

    def text(self, name: str) -> str:
        """A value with its unit, and with enough digits that every comparison on it is true as read."""
        if name not in self._texts:
            self._texts[name] = self._text(name)
        return self._texts[name]

    def worked(self, formula: s.Expression) -> str:
        """A formula with the case's numbers put in."""
        return expression_text(formula, self._put_in)

    def unit(self, name: str) -> str | None:
        return (self._plan.inputs.get(name) or self._plan.steps[name]).unit

    def digits(self, name: str) -> str:
        """The number in `text`, never capped."""
        return short_number(self._evidence.values[name], [0.0, 1.0, *self._cutoffs(name)])

    def _last_read(self, block: s.Block) -> int:
        """The position of the deciding rule, or else of the last one that could be it."""
        position = self._evidence.fired.get(block.name)
        return self._candidates(block)[-1] if position is None else position

    def _candidates(self, block: s.Block) -> list[int]:
        return self.evaluation.rules.single.candidates(block, self._evidence.values)

    def _cutoffs(self, name: str) -> list[float]:
        value, cutoffs = self._evidence.values[name], []
        for comparison in self._plan.comparisons.get(name, ()):
            if isinstance(comparison.right, s.Number):
                cutoffs.append(comparison.right.value)
        for partner in self.evaluation.rules.compared_with.get(name, ()):
            other = self._evidence.values[partner]
            # Both sides are rounded, so each must keep to its own side of the point between them.
            cutoffs += [] if math.isnan(other) else [other if math.isnan(value) else value / 2 + other / 2]
        return cutoffs

    def _text(self, name: str) -> str:
        value = self.evaluation.number(name)
        if value is None:
            return "withheld" if self.evaluation.is_withheld(name) else self._gap_text(name)
        if (declared := self.evaluation.rules.whole.inputs.get(name)) and declared.several:
            return listed(map(spoken, chosen(declared, value))) or "none"
        if name in self._plan.categories:
            return spoken(self.evaluation.category(name) or "")
        if name in self._ratios:
            cutoffs = [self._evidence.compute(test.right) for test in self._plan.comparisons.get(name, ())]
            high, low = max([RATIO_CAP, *cutoffs]), min([1 / RATIO_CAP, *cutoffs])
            if not low <= value <= high:
                return f"over {number_text(high)}" if value > high else f"under {number_text(low)}"
        if (norm := self._plan.norms.get(name)) and name == norm.names.centile:
            return centile_text(value, self._cutoffs(name))
        return quantity(value, self.unit(name), [0.0, 1.0, *self._cutoffs(name)])

    def _gap_text(self, name: str) -> str:
        """A missing input is unknown, whatever its range, and a censored one has only the end that was measured."""
        value, categories = self._evidence.values[name], self._plan.categories.get(name, ())
        if categories and (possible := possible_of(value)) and len(possible) < len(categories):
            return listed((spoken(categories[at]) for at in sorted(possible)), "or")
        if is_missing(value) or not (bounds := only_bounds(value)):
            return "unknown"
        if reading := self.evaluation.readings.get(name):
            is_low = split_censored(reading.record.cells[reading.header])[0] in (s.Relation.BELOW, s.Relation.AT_MOST)
            bounds = Bounds(-math.inf, bounds.high) if is_low else Bounds(bounds.low, math.inf)
        return bounds_text(bounds, self.unit(name), self._cutoffs(name))

    def _value(self, name: str) -> float | str | None:
        declared = self.evaluation.rules.whole.inputs.get(name)
        if declared and (declared.several or declared.unit == s.DATE):
            if (value := self.evaluation.number(name)) is None:
                return None
            return ", ".join(chosen(declared, value)) or "none" if declared.several else quantity(value, s.DATE)
        return self.evaluation.category(name) if name in self._plan.categories else self.evaluation.number(name)

    def _error(self, name: str) -> float | None:
        return self._sensitivity.error(name) if isinstance(self._value(name), float) else None

    def _input(self, declared: s.Input) -> InputEntry:
        name, reading = declared.name, self.evaluation.readings.get(declared.name)
        if reading is None:
            return InputEntry(name, CellStatus.MISSING, None, declared.unit)
        record, cell = reading.record, cell_text(reading.record.cells[reading.header])
        found = reading.meaning.status, self._value(name), declared.unit, self._error(name)
        return InputEntry(name, *found, cell, reading.header, record.place, record.tool, self.bounds(name))

    def _formula(self, name: str) -> FormulaEntry:
        step, value = self._plan.steps[name], self.evaluation.number(name)
        formula = self._branch(step) if isinstance(step, s.Define) else None
        norm = self._plan.norms.get(name)
        is_curve = norm and name in (norm.names.expected, norm.names.spread)
        worked = None
        if value is not None and norm and is_curve:
            read = [norm.age, norm.sex, norm.scaling.size if norm.scaling and name == norm.names.expected else None]
            known = (name.name for name in read if name and self._value(name.name) is not None)
            worked = f"the norm's curve at {', '.join(map(self.text, known))}"
        elif value is not None and name in self._ratios:
            ratio = self._ratios[name]
            first, second = (
                f"{spoken(d.group)} (mean {number_text(d.mean.value)}, SD {number_text(d.sd.value)})"
                for d in ratio.densities
            )
            worked = f"density of {first} over that of {second}, at {self.text(ratio.subject.name)}"
        elif formula and (value is not None or (self.bounds(name) and not norm and name not in self._ratios)):
            worked = self.worked(formula)
        elif value is not None and isinstance(step, s.Block) and step.kind is s.Kind.SCORE and self._is_added_up(step):
            points = [entry.points for entry in self.rules if entry.block is step and entry.points is not None]
            worked = " + ".join(map(short_number, points or [0.0])).replace("+ -", "- ")
        shown = None if is_curve or name in self._ratios else formula or self._plan.written(name)
        return FormulaEntry(name, value, step.unit, self._error(name), shown, worked, self.bounds(name))

    def _is_added_up(self, score: s.Block) -> bool:
        """A score can be known though some of its rules are not, if each way gives the same points."""
        return all(entry.state is not RuleState.UNKNOWN for entry in self.rules if entry.block is score)

    def _branch(self, define: s.Define) -> s.Expression | None:
        for branch in define.branches:
            if (holds := self._evidence.holds(branch.when)) is not False:
                return branch.value if holds else None
        return None

    def _put_in(self, leaf: s.Name | s.Number | s.Probability) -> str:
        if isinstance(leaf, s.Name):
            text = self.text(leaf.name)
            return f"({text})" if self.bounds(leaf.name) and not is_missing(self._evidence.values[leaf.name]) else text
        if isinstance(leaf, s.Number) and leaf.unit != s.DATE:
            return with_unit(number_text(leaf.value), leaf.unit)
        return leaf_text(leaf)

    def _rules(self, block: s.Block) -> Iterator[RuleEntry]:
        if self.evaluation.is_withheld(block.name):
            yield from (RuleEntry(block, rule, RuleState.UNKNOWN, note="withheld") for rule in block.rules)
            return
        deciding, passed = self._evidence.fired.get(block.name), False
        is_shared = deciding is None and block.kind is s.Kind.DECIDE and self.evaluation.number(block.name) is not None
        candidates = self._candidates(block) if is_shared else []
        for position, rule in enumerate(block.rules):
            holds, checks = self._evidence.holds(rule.when), tuple(self._checks(rule.when))
            points = self._evidence.compute(rule.adds) if holds and rule.adds else None
            if position in candidates:
                note = "it or another rule with the same outcome applies"
                yield RuleEntry(block, rule, RuleState.UNKNOWN, checks, note=note)
            elif passed or (candidates and holds is not False):
                yield RuleEntry(block, rule, RuleState.NOT_FIRED, checks, note="an earlier rule holds")
            elif not holds:
                yield RuleEntry(block, rule, RuleState.UNKNOWN if holds is None else RuleState.NOT_FIRED, checks)
            elif block.kind is s.Kind.DECIDE and position != deciding:
                yield RuleEntry(block, rule, RuleState.UNKNOWN, checks, note="an earlier rule could not be judged")
            elif points is not None and math.isnan(points):
                yield RuleEntry(block, rule, RuleState.UNKNOWN, checks, note=self._unknown_points(rule))
            else:
                says = rule.say and filled(rule.say, self.text)
                yield RuleEntry(block, rule, RuleState.FIRED, checks, says, points and rounded(points))
            passed |= bool(holds) and block.kind is s.Kind.DECIDE

    def _unknown_points(self, rule: s.Rule) -> str:
        if rule.adds and self._plan.bounded:
            ends = self.evaluation.rules.single.ends(rule.adds, self._evidence.values)
            if ends.as_json():
                return f"it adds {bounds_text(ends, None)}"
        return "its points could not be computed"

    def _checks(self, condition: s.Condition | None) -> Iterator[Check]:
        test = condition.term if isinstance(condition, s.Not) else condition
        if isinstance(test, s.Membership | s.Missing) and condition:
            name = test.subject.name
            yield Check(condition, name, self._evidence.holds(condition), self._value(name))
        elif isinstance(test, s.Comparison) and condition:
            name, holds = name_of(test.left), self._evidence.holds(condition)
            value = self.evaluation.number(name)
            cutoff = (
                test.right.value if isinstance(test.right, s.Number) else self.evaluation.number(name_of(test.right))
            )
            bounds = self.bounds(name)
            end = (
                nearest(self._evidence.values[name], cutoff)
                if bounds and cutoff is not None and holds is not None
                else value
            )
            if end is None or cutoff is None or math.isinf(end - cutoff):
                yield Check(condition, name, holds, value, cutoff, unit=test.unit, bounds=bounds)
            else:
                error = self._sensitivity.error_towards_cutoff(test)
                yield Check(
                    condition,
                    name,
                    holds,
                    value,
                    cutoff,
                    rounded((rounded(end) if bounds else end) - cutoff),
                    test.unit,
                    error,
                    bounds,
                )
        elif isinstance(test, s.Not):
            yield from self._checks(test)
        elif isinstance(test, s.And | s.Or):
            for term in test.terms:
                yield from self._checks(term)

    def close_calls(self) -> Iterator[str]:
        label, said = self.evaluation.rules.labels.mention, list[str]()
        for block in self._settled:
            for change in (change for change in self.changes_to(block, near_only=True) if change.within_error):
                if isinstance(change.to, float) and (affected := self._upset(block.name, change)):
                    cutoff = with_unit(short_number(change.to), self.unit(change.name))
                    said.append(
                        f"Close call: {label(change.name)} is {self.text(change.name)}, within measurement error of "
                        f"the cutoff at {cutoff}. A repeat measurement could change the {label(affected)}."
                    )
        said = list(dict.fromkeys(said))
        if self._toned and len(said) > _MOST_CLOSE_CALLS:
            said = [said[0], f"There are {len(said) - 1} more close calls."]
        yield from said

    @cached_property
    def _toned(self) -> list[str]:
        """In format 2, the decisions that say normal or abnormal, beside which the others are steps or remarks."""
        rules = self.evaluation.rules
        toned = [block.name for block in rules.decisions if any(outcome.tone for outcome in block.outcomes)]
        return toned if rules.file.format > 1 else []

    def _upset(self, decision: str, change: Change) -> str | None:
        """The conclusion that this change would alter, if it is one that a reader relies on."""
        if self._toned and not self._is_near_as_z(change):
            return None
        if not self._toned or decision in self._toned or change.outcome == s.UNDETERMINED:
            return decision
        values = self._evidence.what_if(decision, float(self._plan.categories[decision].index(change.outcome)))
        known = (name for name in self._toned if self.evaluation.number(name) is not None)
        return next((name for name in known if values[name] != self._evidence.values[name]), None)

    def _is_near_as_z(self, change: Change) -> bool:
        """Errors add up on the scale of z. Added as centiles, they would reach from the median to a far tail."""
        norm = self._plan.norms.get(change.name)
        if not (norm and change.name == norm.names.centile and isinstance(change.to, float) and 0 < change.to < 100):
            return True
        distance = abs(self._evidence.values[norm.names.z] - NormalDist().inv_cdf(change.to / 100))
        return not distance >= (self._error(norm.names.z) or 0)

    def guards(self) -> Iterator[str]:
        for name, step in self._plan.steps.items():
            # A norm's steps are long, and have no guard.
            if name in self._plan.norms or self.evaluation.number(name) is None:
                continue
            formulas = (
                [self._branch(step)]
                if isinstance(step, s.Define)
                else [rule.adds for rule in step.rules if rule.adds and self._evidence.holds(rule.when)]
            )
            for call in s.walk(*filter(None, formulas)):
                guard = isinstance(call, s.Call) and OPERATORS[call.function].guard
                if guard and isinstance(call, s.Call) and guard(*map(self._evidence.compute, call.arguments)):
                    label, result = (
                        self.evaluation.rules.labels.mention(name),
                        short_number(self._evidence.compute(call)),
                    )
                    yield f"A guard acted in {label}: {self.worked(call)} was taken as {result}."

    @cached_property
    def _filled_in(self) -> list[str]:
        block = self._plan.steps.get(FILLED_IN)
        names = (rule.name for rule in block.rules) if isinstance(block, s.Block) else ()
        return [name for name in names if name in self.inputs and self.inputs[name].status is CellStatus.MISSING]

    @cached_property
    def _provided_for(self) -> set[str]:
        """The inputs that some step says what to do without, so that their bounds played no part there."""
        steps = (step for name, step in self._plan.steps.items() if name not in self._plan.norms)
        return {test.subject.name for step in steps for test in s.walk(*s.terms_of(step)) if type(test) is s.Missing}

    def _is_awaited(self, name: str) -> bool:
        """Whether every conclusion is open for want of this input, so that nothing was assumed of it."""
        return bool(self._toned) and all(name in self.evaluation.needs(decision) for decision in self._toned)

    def _imputation(self) -> Iterator[str]:
        if names := [self.evaluation.rules.labels.mention(name) for name in self._filled_in]:
            yield f"Filled in by the model, not measured: {listed(names)}. True values could change the result."

    def _gaps(self) -> Iterator[str]:
        """An outcome can be settled while an input is absent or unusable. The reader should still be told."""
        labels = self.evaluation.rules.labels
        if self._settled:
            for entry in self.inputs.values():
                name, label = entry.name, labels.name(entry.name)
                # A due date is counted from a date that no rule need read.
                is_bad_date = entry.unit == s.DATE and entry.status is not CellStatus.MISSING
                if entry.status is CellStatus.GIVEN or not (name in self._plan.used or is_bad_date):
                    continue
                if entry.status is CellStatus.MISSING and (self._plan.inputs[name].optional or name in self._filled_in):
                    continue
                if entry.status is CellStatus.MISSING and self._is_awaited(name):
                    continue
                if entry.status is CellStatus.CENSORED:
                    yield f"{label} is known only to be {self.text(name)}."
                elif entry.status is CellStatus.MISSING and self._plan.bounded and name in self._provided_for:
                    yield f"{label} is missing, and was not used."
                elif bounds := self.bounds(name):
                    ends = f"{short_number(bounds.low)} to {quantity(bounds.high, entry.unit)}"
                    yield f"{label} is missing, and was taken to be anywhere from {ends}."
                elif entry.status is CellStatus.MISSING and possible_of(self._evidence.values[name]):
                    yield f"{label} is missing, and was taken to be any of its categories."
                else:
                    yield f"{label} {labels.fault(name, entry.status)}, and was not used."
