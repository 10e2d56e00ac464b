"""Lowers checked logic, once, to the plan that drives both single cases and tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from plainrule.engine.tools import inputs_and_tools
from plainrule.rules import syntax as s
from plainrule.rules.checker import Logic, Step
from plainrule.rules.phrases import condition_text, expression_text, leaf_text
from plainrule.rules.source import Checked

_FLIPPED = {
    s.Relation.ABOVE: s.Relation.BELOW,
    s.Relation.BELOW: s.Relation.ABOVE,
    s.Relation.AT_LEAST: s.Relation.AT_MOST,
    s.Relation.AT_MOST: s.Relation.AT_LEAST,
    s.Relation.EQUAL: s.Relation.EQUAL,
}
_OVER = (s.Fold.SUM, s.Fold.LARGEST, s.Fold.SMALLEST)


@dataclass(frozen=True, slots=True)
class Gate:
    """A requirement, with all that it withholds when it is not met."""

    requirement: s.Require
    withholds: frozenset[str]
    inherited: bool = False
    """Whether it is asked of what holds an item, and not of the item itself."""


@dataclass(frozen=True, slots=True)
class Plan:
    """In a plan, a comparison is between a name and either a name or a number.

    A formula inside a comparison, and each `probability of`, has become an unnamed step of its own. So only steps
    are rounded, and whatever decides something can be looked up, given an error, and varied.
    """

    inputs: Mapping[str, s.Input]
    steps: Mapping[str, Step]
    unnamed: Mapping[str, s.Expression]
    """What each unnamed step stands for."""
    categories: Mapping[str, tuple[str, ...]]
    gates: tuple[Gate, ...]
    tools: Mapping[str, s.Tool]
    conclusions: frozenset[str]
    """The steps that are more than a sum of measurements."""
    comparisons: Mapping[str, tuple[s.Comparison, ...]]
    """For each name, every comparison that it is the left side of."""
    norms: Mapping[str, s.Norm]
    """For each step that comes from a norm, that norm."""
    order: Mapping[str, int]
    """The position of each input, and then of each step."""
    used: frozenset[str]
    """The names that some step or requirement reads."""
    reads: Mapping[str, frozenset[str]]
    """The names that each step reads."""
    bounded: bool
    """Whether an unknown value keeps its bounds, as it does from format 2."""
    lists: Mapping[str, s.ItemList]
    """Each list by its word for one item, the outer ones first."""
    each: Mapping[str, str]
    """The item that a name belongs to. The patient's names are left out."""
    aggregates: Mapping[str, s.Aggregate]
    members: Mapping[str, str]
    """For an aggregate with a `where`, the step that is 1 for the items that count and 0 for the others."""
    linked: frozenset[str]
    """The steps whose values come from another level: aggregates, and what an item reads of its holder.

    They have no branches.
    """
    monotonic: Mapping[str, str]
    """For each step that moves one way only with a single name, that name."""

    def written(self, name: str) -> s.Aggregate | None:
        """A step's aggregate as a rule file words it, with the list's name where the checker put the item's."""
        aggregate = self.aggregates.get(name)
        if aggregate and (aggregate.fold is s.Fold.COUNT or aggregate.fold in _OVER):
            is_named = aggregate.earlier or aggregate.fold is s.Fold.COUNT
            return replace(aggregate, items=self.lists[aggregate.items or ""].name if is_named else None)
        return aggregate

    def is_within(self, item: str | None, outer: str | None) -> bool:
        """Whether these items are the outer ones, or are held by them. None is the patient."""
        return item == outer or (item is not None and self.is_within(self.lists[item].each, outer))


def lower(checked: Checked) -> Plan:
    """The plan of all levels together. `levels.py` divides it."""
    logic = checked.logic
    lowering = _Lowering(logic)
    for step in logic.steps:
        lowering.add(step)
    requirements = list(map(lowering.requirement, logic.requirements))
    inputs, tools = inputs_and_tools({declared.name: declared for declared in logic.inputs}, checked.file)
    steps = lowering.steps
    reads = {name: lowering.reads(step) for name, step in steps.items()}
    readers = defaultdict(list)
    for name, step_reads in reads.items():
        source = lowering.unnamed.get(name)
        for read in (*step_reads, *([source.decision.name] if isinstance(source, s.Probability) else [])):
            readers[read].append(name)
    plan = Plan(
        inputs,
        steps,
        lowering.unnamed,
        {name: kind for name, kind in logic.types.items() if isinstance(kind, tuple)},
        (),
        tools,
        reached((name for name in steps if name in s.HEADLINE_VALUES or not _is_sum(steps[name])), readers),
        {name: tuple(found) for name, found in lowering.comparisons.items()},
        {name: norm for norm in logic.norms for name in norm.names},
        {name: position for position, name in enumerate([*inputs, *steps])},
        frozenset([*readers, *s.names_in(*(item.when for item, _ in requirements))]),
        {name: frozenset(inputs) for name, inputs in reads.items()},
        checked.file.format > 1,
        logic.lists,
        lowering.each,
        lowering.aggregates,
        lowering.members,
        frozenset(lowering.aggregates),
        {ratio.name: ratio.subject.name for ratio in logic.likelihoods},
    )
    return replace(plan, gates=tuple(gate for pair in requirements for gate in _gates(*pair, plan, readers)))


def _gates(item: s.Require, of_all: s.Require | None, plan: Plan, readers: Mapping[str, list[str]]) -> Iterator[Gate]:
    """An item's requirement guards that item's results. What several items make up needs it of them all."""
    # A requirement shows the formulas that it tests, or nobody could see why it failed.
    tested = {name for name in s.names_in(item.when) if isinstance(plan.steps.get(name), s.Define)}
    if item.targets:
        guarded = withheld = reached((target.name for target in item.targets), readers) - plan.inputs.keys()
    else:
        inside = (name for name in plan.order if plan.is_within(plan.each.get(name), item.each))
        over = (name for name, aggregate in plan.aggregates.items() if aggregate.items == item.each)
        guarded = reached([*inside, *over], readers)
        withheld = (guarded & plan.conclusions) - (tested - s.HEADLINE_VALUES)
    yield Gate(item, withheld)
    if of_all:
        shared = (
            name
            for name in guarded - set(s.names_in(of_all.when))
            if not plan.is_within(plan.each.get(name), item.each)
            or (name in plan.aggregates and plan.is_within(item.each, plan.aggregates[name].items))
        )
        yield Gate(of_all, reached(shared, readers) - tested)


def reached(starts: Iterable[str], edges: Mapping[str, Iterable[str]]) -> frozenset[str]:
    """These names, and all that the edges lead to from them."""
    pending = list(starts)
    found = set(pending)
    while pending:
        new = set(edges.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return frozenset(found)


def _is_sum(step: Step) -> bool:
    if not isinstance(step, s.Define) or len(step.branches) > 1 or any(branch.when for branch in step.branches):
        return False
    return all(
        isinstance(term, s.Name | s.Conversion) or (isinstance(term, s.Chain) and term.steps[0][0] in "+-")
        for term in s.walk(*(branch.value for branch in step.branches))
    )


class _Lowering:
    def __init__(self, logic: Logic) -> None:
        self.steps: dict[str, Step] = {}
        self.unnamed, self.each = dict(logic.unnamed), dict(logic.each)
        self.aggregates: dict[str, s.Aggregate] = {}
        self.members: dict[str, str] = {}
        self._item: str | None = None
        self.comparisons: defaultdict[str, dict[s.Comparison, None]] = defaultdict(dict)

    def add(self, step: Step) -> None:
        self._item = self.each.get(step.name)
        if isinstance(step, s.Define) and step.aggregate:
            self._aggregate(step.name, step.aggregate)
            step = replace(step, branches=())
        elif isinstance(step, s.Define):
            branches = (s.Branch(b.when and self.condition(b.when), self.expression(b.value)) for b in step.branches)
            step = replace(step, branches=tuple(branches))
        else:
            rules = (
                replace(
                    rule, when=rule.when and self.condition(rule.when), adds=rule.adds and self.expression(rule.adds)
                )
                for rule in step.rules
            )
            step = replace(step, rules=tuple(rules))
        self.steps[step.name] = step

    def requirement(self, item: s.Require) -> tuple[s.Require, s.Require | None]:
        """The requirement, and if it is an item's, the patient's requirement that every item meets it."""
        self._item = item.each
        lowered = replace(item, when=self.condition(item.when))
        if not item.each:
            return lowered, None
        name = f"{item.name} of every {item.each}"
        failing = s.Aggregate(s.Fold.COUNT, items=item.each, where=s.Not(item.when))
        self._aggregate(name, failing)
        self._item = None
        test = s.Comparison(self._step(name, failing, None, ()), s.Relation.AT_MOST, s.Number(0))
        return lowered, s.Require(name, self.condition(test), cites=item.cites)

    def reads(self, step: Step) -> tuple[str, ...]:
        if not (aggregate := self.aggregates.get(step.name)):
            return s.names_in(*s.terms_of(step))
        names = s.names_in(*filter(None, [aggregate.value, *aggregate.keys]))
        return (*names, self.members[step.name]) if aggregate.where else names

    def _aggregate(self, name: str, aggregate: s.Aggregate) -> None:
        self.aggregates[name], self._item = aggregate, aggregate.items
        if aggregate.where:
            branches = s.Branch(self.condition(aggregate.where), s.Number(1.0)), s.Branch(None, s.Number(0.0))
            self.members[name] = self._step(
                f"whether {condition_text(aggregate.where)}", s.Number(1.0), None, branches
            ).name

    def condition(self, condition: s.Condition) -> s.Condition:
        match condition:
            case s.And() | s.Or():
                return replace(condition, terms=tuple(map(self.condition, condition.terms)))
            case s.Not():
                return s.Not(self.condition(condition.term))
            case s.Comparison(left, relation, right, unit=unit):
                if isinstance(left, s.Number):
                    left, relation, right = right, _FLIPPED[relation], left
                name = self._named(left, unit)
                other = right if isinstance(right, s.Number) else self._named(right, unit)
                self.comparisons[name.name][s.Comparison(name, relation, other, unit=unit)] = None
                return replace(condition, left=name, relation=relation, right=other)
            case _:
                return condition

    def expression(self, expression: s.Expression) -> s.Expression:
        match expression:
            case s.Chain():
                steps = tuple((symbol, self.expression(operand)) for symbol, operand in expression.steps)
                return replace(expression, first=self.expression(expression.first), steps=steps)
            case s.Call():
                return s.Call(expression.function, tuple(map(self.expression, expression.arguments)))
            case s.Conversion():
                return s.Conversion(self.expression(expression.operand), expression.factor)
            case s.Probability():
                return self._probability(expression)
            case _:
                return expression

    def _named(self, expression: s.Expression, unit: str | None) -> s.Name:
        lowered = self.expression(expression)
        if isinstance(lowered, s.Name):
            return lowered
        return self._step(f"({expression_text(expression)}) {unit}", expression, unit, [s.Branch(None, lowered)])

    def _probability(self, probability: s.Probability) -> s.Name:
        decision = self.steps[probability.decision.name]
        assert isinstance(decision, s.Block)
        shares = (dict(rule.probabilities).get(probability.outcome, 0.0) for rule in decision.rules)
        branches = (s.Branch(rule.when, s.Number(share)) for rule, share in zip(decision.rules, shares, strict=True))
        return self._step(leaf_text(probability), probability, None, branches)

    def _step(self, name: str, source: s.Expression, unit: str | None, branches: Iterable[s.Branch]) -> s.Name:
        if self._item:
            self.each[name := f"{name} for each {self._item}"] = self._item
        if name not in self.steps:
            self.steps[name] = s.Define(name, None, unit, tuple(branches))
            self.unnamed[name] = source
        return s.Name(name)


def name_of(operand: s.Expression) -> str:
    """The name on one side of a lowered comparison."""
    assert isinstance(operand, s.Name)
    return operand.name
