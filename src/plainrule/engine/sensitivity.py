"""How firm a result is: measurement error carried through formulas, and the changes that would alter an outcome."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from plainrule.engine.bounds import Bounds, bounded, bounds_of, not_given
from plainrule.engine.evaluation import CaseEvidence
from plainrule.engine.paths import paths_of
from plainrule.engine.plan import name_of, reached
from plainrule.engine.program import Program
from plainrule.engine.rounding import rounded
from plainrule.engine.single import Values
from plainrule.engine.tools import choice_in
from plainrule.rules import syntax as s

_MAX_CUTOFFS_TRIED = 64


@dataclass(frozen=True, slots=True)
class Change:
    """The nearest value of `name`, all else being equal, at which a decision would be `outcome` instead."""

    name: str
    relation: s.Relation
    to: float | str
    outcome: str
    by: float | None = None
    within_error: bool = False


@dataclass(frozen=True, slots=True)
class Settling:
    """Were the input `name` of this category, or within these bounds, an open decision would be `outcome`."""

    name: str
    given: str | Bounds
    outcome: str


def nearest(value: float, cutoff: float) -> float:
    """The value itself, or the number within its bounds that is nearest to the cutoff."""
    low, high = bounds_of(value)
    return low if not cutoff > low else min(cutoff, high)


def _moves(pair: tuple[Values, Values], name: str, value: float) -> bool:
    """A value that was not computed again is still the same object."""
    return pair[0][name] is not value or pair[1][name] is not value


class Sensitivity:
    def __init__(self, rules: Program, evidence: CaseEvidence) -> None:
        self._rules, self._plan, self._evidence, self._values = rules, rules.plan, evidence, evidence.values
        self._needed: dict[str, frozenset[str]] = {}
        self._reaches: dict[tuple[str, str | None], tuple[float, float]] = {}

    def error(self, name: str) -> float | None:
        """How far the declared errors could move a value, each taken at its worst. None if none bears on it."""
        rise, fall = self._reach(name)
        return rounded(max(rise, fall)) or None

    def error_towards_cutoff(self, comparison: s.Comparison) -> float | None:
        """How far the declared errors could move the two sides of a comparison towards each other."""
        name, cutoff = name_of(comparison.left), self._cutoff(comparison)
        rise, fall = self._reach(name, comparison.right.name if isinstance(comparison.right, s.Name) else None)
        value = nearest(self._values[name], cutoff)
        return rounded(rise if value < cutoff else fall if value > cutoff else max(rise, fall)) or None

    def changes(self, block: s.Block, position: int, *, near_only: bool = False) -> Iterator[Change]:
        """For each value that the rules up to the deciding one read, what would have to differ.

        `near_only` saves the work on categories, and on values that no error could carry to a cutoff.
        """
        tests = list(s.walk(*(rule.when for rule in block.rules[: position + 1] if rule.when)))
        for name in dict.fromkeys(name_of(test.left) for test in tests if isinstance(test, s.Comparison)):
            for direction in (-1, 1) if not near_only or self._is_near_a_cutoff(name) else ():
                if change := self._nearest_change(block, name, direction):
                    yield change
        if near_only:
            return
        # Another tool would have given other measurements, so it is no change to this case.
        choice = choice_in(self._plan.tools)
        for name in dict.fromkeys(test.subject.name for test in tests if type(test) is s.Membership):
            if not (math.isnan(self._values[name]) or (choice and name == choice.input)):
                for at, category in enumerate(self._plan.categories[name][:_MAX_CUTOFFS_TRIED]):
                    if outcome := self._other_outcome(block, name, at):
                        yield Change(name, s.Relation.EQUAL, category, outcome)

    def settling(self, block: s.Block, name: str) -> list[Settling]:
        """The categories of an input, or the stretches between its cutoffs, that would alone settle a decision."""
        declared = self._plan.inputs[name]
        if declared.categories:
            tried = () if declared.several else declared.categories[:_MAX_CUTOFFS_TRIED]
            outcomes = (self._other_outcome(block, name, float(at)) for at in range(len(tried)))
            pairs = zip(tried, outcomes, strict=True)
            return [Settling(name, given, outcome) for given, outcome in pairs if outcome and outcome != s.UNDETERMINED]
        known = bounds_of(self._values[name])
        low, high = not_given(declared).bounds if math.isnan(known.low) else known
        tests = [test for test in self._plan.comparisons.get(name, ()) if isinstance(test.right, s.Number)]
        paths = paths_of(tests[:_MAX_CUTOFFS_TRIED], {}, first_only=False) or []
        stretches = sorted(path.ranges[name] for path in paths if path.ranges)
        found = []
        for outcome, run in groupby(
            (ends for ends in stretches if ends[0] <= high and ends[1] >= low),
            lambda ends: self._other_outcome(block, name, bounded(max(ends[0], low), min(ends[1], high))),
        ):
            ends = [end for stretch in run for end in stretch]
            if outcome and outcome != s.UNDETERMINED:
                found.append(Settling(name, Bounds(ends[0], ends[-1]), outcome))
        return found

    def _is_near_a_cutoff(self, name: str) -> bool:
        return any(
            abs(rounded(self._cutoff(test) - end)) < (self.error_towards_cutoff(test) or 0)
            for test in self._plan.comparisons[name]
            for end in bounds_of(self._values[name])
        )

    def _nearest_change(self, block: s.Block, name: str, direction: int) -> Change | None:
        value = bounds_of(self._values[name])[direction > 0]
        cutoffs = {self._cutoff(comparison): comparison for comparison in self._plan.comparisons[name]}
        ahead = sorted((c for c in cutoffs if (c - value) * direction >= 0), key=lambda c: abs(c - value))
        reaching, passing = (
            (s.Relation.AT_LEAST, s.Relation.ABOVE) if direction > 0 else (s.Relation.AT_MOST, s.Relation.BELOW)
        )
        for cutoff in ahead[:_MAX_CUTOFFS_TRIED]:
            at = self._other_outcome(block, name, cutoff)
            beyond = self._other_outcome(block, name, math.nextafter(cutoff, direction * math.inf))
            if at == s.UNDETERMINED and beyond not in (None, s.UNDETERMINED):
                # A tie holds at one value only, and what lies past it says more.
                at = None
            if outcome := at or beyond:
                relation = passing if not at else reaching if at == beyond else s.Relation.EQUAL
                by = rounded(cutoff - value)
                error = self.error_towards_cutoff(cutoffs[cutoff])
                return Change(name, relation, cutoff, outcome, by, error is not None and abs(by) < error)
        return None

    def _other_outcome(self, block: s.Block, name: str, value: float) -> str | None:
        declared = self._rules.whole.inputs.get(name)
        if (
            declared
            and declared.plausible
            and (value < declared.plausible[0].value or value > declared.plausible[1].value)
        ):
            return None
        values = self._evidence.what_if(name, value, self._behind(block))
        if values[block.name] == self._values[block.name]:
            return None
        gates = (test for gate, test in self._rules.single.gates if block.name in gate.withholds)
        if math.isnan(values[block.name]) or not all(test(values) for test in gates):
            return s.UNDETERMINED
        return self._plan.categories[block.name][int(values[block.name])]

    def _behind(self, block: s.Block) -> frozenset[str]:
        """A decision, and all that it or any requirement rests on."""
        if block.name not in self._needed:
            required = s.names_in(*(gate.requirement.when for gate in self._plan.gates))
            self._needed[block.name] = reached([block.name, *required], self._plan.reads)
        return self._needed[block.name]

    def _cutoff(self, comparison: s.Comparison) -> float:
        right = comparison.right
        return right.value if isinstance(right, s.Number) else self._values[name_of(right)]

    def _reach(self, name: str, less: str | None = None) -> tuple[float, float]:
        if (name, less) not in self._reaches:
            self._reaches[name, less] = self._summed_moves(name, less)
        return self._reaches[name, less]

    def _summed_moves(self, name: str, less: str | None) -> tuple[float, float]:
        """The largest rise and fall of `name`, or of its lead over `less`, summed over the inputs."""

        def read(values: Values, end: int) -> float:
            return bounds_of(values[name])[end] - (bounds_of(values[less])[1 - end] if less else 0.0)

        ends = (0, 1) if self._plan.bounded else (0,)
        moved = self._shaken if less else [pair for pair in self._shaken if _moves(pair, name, self._values[name])]
        moves = [[read(one, end) - read(self._values, end) for one in pair for end in ends] for pair in moved]
        finite = [[0.0, *filter(math.isfinite, pair)] for pair in moves]
        return min(sum(map(max, finite)), 1e308), min(-sum(map(min, finite)), 1e308)

    @cached_property
    def _shaken(self) -> list[tuple[Values, Values]]:
        return list(self._evidence.shaken())
