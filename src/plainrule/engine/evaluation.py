"""Runs one case: every value and decision, and why any is unknown."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Self

from plainrule.engine.bounds import Bounds, only_bounds
from plainrule.engine.case import Case
from plainrule.engine.causes import CaseSet, Cause, CauseKind, Traced, causes_of, needs_of, withheld
from plainrule.engine.cells import CellStatus
from plainrule.engine.gathering import Gap
from plainrule.engine.intake import Reading
from plainrule.engine.items import Node, take_items
from plainrule.engine.program import Program
from plainrule.engine.readers import chosen
from plainrule.engine.single import Values
from plainrule.engine.tree import TreeEvaluator, tree_evaluator
from plainrule.errors import PlainruleError
from plainrule.rules import syntax as s
from plainrule.rules.units import PERCENT, unit_named
from plainrule.words import suggest


@dataclass(frozen=True, slots=True)
class Decision:
    outcome: str
    rule: str | None = None
    needs: tuple[str, ...] = ()
    """The inputs that are missing or unusable, and that could settle an undetermined outcome."""
    reason: str | None = None


_decided = lru_cache(maxsize=4096)(Decision)


class Evaluation:
    """The values and decisions that one pass gives for a case."""

    def __init__(self, rules: Program, case: Case) -> None:
        self.rules, self.case = rules, case
        values, objections = rules.intake.take(case)
        if rules.held:
            take_items(patient := Node(rules, case, values, None), objections)
            tree = tree_evaluator(rules)
            tree.run(patient)
            self.evidence: CaseEvidence = NodeEvidence(patient, objections, tree, {})
        else:
            self.evidence = CaseEvidence(rules, case, values, objections)
            rules.single.run(values, self.evidence.fired)

    @classmethod
    def of_item(cls, evidence: NodeEvidence) -> Self:
        """The results of one item, which were found with its patient's."""
        item = cls.__new__(cls)
        item.rules, item.case, item.evidence = evidence.node.rules, evidence.node.case, evidence
        return item

    @property
    def decisions(self) -> dict[str, Decision]:
        return {block.name: self._decision(block) for block in self.rules.decisions}

    @property
    def values(self) -> dict[str, float | None]:
        """Every computed number, or None where it is unknown or withheld. For findings, it is how many there are."""
        return {name: self.number(name) for name in self.rules.computed}

    @property
    def readings(self) -> Mapping[str, Reading]:
        """The cell that each input was read from."""
        return self.evidence.readings

    def number(self, name: str) -> float | None:
        return None if self.is_withheld(name) or math.isnan(value := self.evidence.values[name]) else value

    def bounds(self, name: str) -> Bounds | None:
        """What is known of a number that is neither known exactly nor withheld."""
        return None if self.is_withheld(name) else only_bounds(self.evidence.values[name])

    def category(self, name: str) -> str | None:
        position = self.number(name)
        if name not in self.rules.plan.categories:
            raise PlainruleError(f"`{name}` is a number, not a category", "ask for it with `number`")
        if position is not None and (declared := self.rules.whole.inputs.get(name)) and declared.several:
            return ", ".join(chosen(declared, position)) or "none"
        return None if position is None else self.rules.plan.categories[name][int(position)]

    def is_withheld(self, name: str) -> bool:
        if name not in self.evidence.values:
            remedy = suggest(str(name), self.evidence.values, "name an input or a computed value")
            if item := self.rules.plan.each.get(name):
                raise PlainruleError(f"there is a `{name}` for each {item}", "ask one of the trace's `items` for it")
            raise PlainruleError(f"the rule set {self.rules.name} has no `{name}`", remedy)
        return not self.evidence.is_clear() and bool(withheld(name, self.rules.plan, self.evidence))

    def causes(self, name: str) -> tuple[Cause, ...]:
        """Why a value is unknown or withheld, if it is."""
        if self.number(name) is not None:
            return ()
        return tuple(causes_of(name, self.rules.plan, self.evidence, self._traced))

    @cached_property
    def _traced(self) -> Traced:
        return {}

    def needs(self, name: str) -> tuple[str, ...]:
        return needs_of(self.causes(name))

    def _decision(self, block: s.Block) -> Decision:
        position = self.evidence.fired.get(block.name)
        if position is not None and not self.is_withheld(block.name):
            rule = block.rules[position]
            return _decided(rule.outcome or "", rule.name)
        if not (causes := self.causes(block.name)) and (outcome := self.category(block.name)):
            return Decision(outcome)
        return Decision(s.UNDETERMINED, None, needs_of(causes), self.rules.wording.reason(causes))


class CaseEvidence:
    """What the one-case back end found, before anything is withheld."""

    everyone: CaseSet = 1

    def __init__(self, rules: Program, case: Case, values: Values, objections: list[str]) -> None:
        self._rules, self._case, self._objections = rules, case, objections
        self.values = values
        self.fired: dict[str, int] = {}

    @cached_property
    def readings(self) -> dict[str, Reading]:
        return {reading.name: reading for reading in reversed(list(self._rules.intake.readings(self._case)))}

    def is_clear(self) -> bool:
        """Whether every requirement is met and nothing is objected to, so that nothing is withheld."""
        for _, test in self._rules.single.gates:
            if not test(self.values):
                return False
        return not self._objections

    def holds(self, condition: s.Condition | None) -> bool | None:
        return self._rules.single.test(condition)(self.values)

    def compute(self, expression: s.Expression) -> float:
        return self._rules.single.formula(expression)(self.values)

    def truth(self, condition: s.Condition | None) -> tuple[CaseSet, CaseSet]:
        truth = self.holds(condition)
        return int(truth is True), int(truth is False)

    def unknown(self, expression: s.Expression) -> CaseSet:
        return int(math.isnan(self.compute(expression)))

    def zero(self, expression: s.Expression) -> CaseSet:
        return int(self.compute(expression) == 0)

    def statuses(self, name: str) -> Mapping[CellStatus, CaseSet]:
        return {self.readings[name].meaning.status if name in self.readings else CellStatus.MISSING: 1}

    def objections(self) -> Mapping[str, CaseSet]:
        return dict.fromkeys(self._objections, 1)

    def linked(self, name: str) -> Mapping[Cause, CaseSet]:
        return {}

    def held(self) -> dict[str, list[NodeEvidence] | None]:
        """The items of each list that lies directly in this level, by the list's name."""
        return {}

    def what_if(self, name: str, value: float, only: Container[str] | None = None) -> Values:
        """The values, had this input or step been otherwise. Steps that are not in `only` may be left as they were."""
        return self._rules.single.what_if(self.values, name, value, only)

    def shaken(self) -> Iterator[tuple[Values, Values]]:
        """All values again, with each input in turn moved down and up by its error."""
        for name, declared in self._rules.plan.inputs.items():
            if declared.error and not math.isnan(value := self.values[name]):
                down, up = (
                    self._rules.single.what_if(self.values, name, _moved(declared, way, value)) for way in (-1, 1)
                )
                yield down, up


def _moved(declared: s.Input, direction: int, value: float) -> float:
    assert declared.error
    relative = unit_named(declared.error.unit) == PERCENT and unit_named(declared.unit) != PERCENT
    return value + direction * (abs(value) * declared.error.value / 100 if relative else declared.error.value)


class NodeEvidence(CaseEvidence):
    """What was found for the patient, or for one item, under rules that have lists."""

    def __init__(self, node: Node, objections: list[str], tree: TreeEvaluator, made: dict[Node, NodeEvidence]) -> None:
        super().__init__(node.rules, node.case, node.values, objections)
        self.node, self.fired, self._tree, self._made = node, node.fired, tree, made
        self._searched: Traced = {}

    def of(self, node: Node) -> NodeEvidence:
        if node not in self._made:
            self._made[node] = NodeEvidence(node, self._objections, self._tree, self._made)
        return self._made[node]

    def held(self) -> dict[str, list[NodeEvidence] | None]:
        lists = ((level.declared.name, self.node.lists[level.item]) for level in self._rules.held)
        return {name: None if nodes is None else list(map(self.of, nodes)) for name, nodes in lists}

    def linked(self, name: str) -> Mapping[Cause, CaseSet]:
        node, title = self.node, self.node.title
        is_outer = node.holder and self._rules.plan.each.get(name) != self._rules.item
        gaps = [Gap(node.holder, name)] if node.holder and is_outer else self._tree.gatherers[name].gaps(node)
        causes = (
            cause for gap in gaps for cause in (self.of(gap.node)._causes(gap.name) if isinstance(gap, Gap) else [gap])
        )
        return {cause._replace(item="") if cause.item == title else cause: 1 for cause in causes}

    def _causes(self, name: str) -> Iterator[Cause]:
        """Why a value is unknown, with this item named wherever the fault is its own."""
        plan, item = self._tree.ungated[self._rules.item], self._rules.item
        lists = [level.declared.name for level in self._rules.held]
        for cause in causes_of(name, plan, self, self._searched):
            is_here = cause.why is not CauseKind.NO_ITEM and (plan.each.get(cause.name) == item or cause.name in lists)
            yield cause._replace(item=self.node.title) if is_here and not cause.item else cause

    def what_if(self, name: str, value: float, only: Container[str] | None = None) -> Values:
        return self._tree.what_if(self.node, name, value)

    def shaken(self) -> Iterator[tuple[Values, Values]]:
        """For the patient, an input of the items moves in all of them at once."""
        if self.node.holder:
            yield from super().shaken()
            return
        for name, declared in self._rules.whole.inputs.items():
            if declared.error:
                down, up = (
                    self._tree.with_all_moved(self.node, name, partial(_moved, declared, way)) for way in (-1, 1)
                )
                yield down, up
