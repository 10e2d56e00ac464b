"""The back end for one case: the plan as plain closures.

An unknown number is NaN, a category is its position, and an unknown truth is None. In format 2, whatever comes out
unknown is tried again with bounds.
"""

import math
from collections.abc import Callable, Container, Sequence
from operator import itemgetter
from typing import assert_never

from plainrule.engine.bounding import StepBounds, formula_bounds, settled
from plainrule.engine.bounds import UNKNOWN, Bounds, bounded, bounds_of, is_missing, one_of, possible_of
from plainrule.engine.plan import Plan, name_of
from plainrule.engine.rounding import rounded
from plainrule.rules import syntax as s
from plainrule.rules.checker import Step
from plainrule.rules.operators import OPERATORS, RELATIONS

Values = dict[str, float]
Formula = Callable[[Values], float]
Test = Callable[[Values], bool | None]
Computation = Callable[[Values, dict[str, int]], float]

_LEAST, _MOST = -math.inf, math.inf


def apply(function: Callable[..., float], *arguments: float) -> float:
    """An operator's result, which is unknown if an argument is, or if it is not finite."""
    for argument in arguments:
        if argument != argument:
            return UNKNOWN
    try:
        result = function(*arguments)
    except (ArithmeticError, ValueError):
        return UNKNOWN
    return result if math.isfinite(result) else UNKNOWN


class CaseEvaluator:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._tests: dict[int, tuple[s.Condition, Test]] = {}
        self._bounds: dict[str, StepBounds] = {}
        self.steps = {name: self._step(step) for name, step in plan.steps.items()}
        self.gates = [(gate, self.test(gate.requirement.when)) for gate in plan.gates]

    def run(self, values: Values, fired: dict[str, int]) -> None:
        """Add every step to `values`, and the position of each decision's rule to `fired`."""
        for name, step in self.steps.items():
            values[name] = step(values, fired)

    def what_if(self, values: Values, name: str, value: float, only: Container[str] | None = None) -> Values:
        """The values of a finished run, had this input or step been otherwise. `only` names the steps that matter."""
        values, changed = values | {name: value}, {name}
        for later, reads in self._plan.reads.items():
            if (only is None or later in only) and not changed.isdisjoint(reads):
                result = self.steps[later](values, {})
                if result != values[later]:
                    values[later] = result
                    changed.add(later)
        return values

    def bounds_for(self, step: Step) -> StepBounds:
        if step.name not in self._bounds:
            self._bounds[step.name] = StepBounds(step, self._plan)
        return self._bounds[step.name]

    def candidates(self, block: s.Block, values: Values) -> list[int]:
        """The positions of a decision's rules that could be the first to hold."""
        return sorted(at for at in self.bounds_for(block).candidates(_Known(self, values)) if at is not None)

    def ends(self, expression: s.Expression, values: Values) -> Bounds:
        """The bounds of a formula, rounded as a step's are."""
        return Bounds(*map(rounded, formula_bounds(expression, _Known(self, values), {})))

    def formula(self, expression: s.Expression) -> Formula:
        match expression:
            case s.Number(value=value):
                constant = float(value)
                return lambda _: constant
            case s.Name(name=name):
                return itemgetter(name)
            case s.Chain():
                return self._chain(expression)
            case s.Call():
                return self._call(OPERATORS[expression.function].one, expression.arguments)
            case s.Conversion():
                return self._chain(s.Chain(expression.operand, (("*", s.Number(expression.factor)),)))
            case s.Probability() | s.Aggregate():
                raise AssertionError("a plan has a step for each of these")
            case _:
                assert_never(expression)

    def _call(self, function: Callable[..., float], operands: Sequence[s.Expression]) -> Formula:
        arguments = list(map(self.formula, operands))
        match operands:
            case [_]:
                return _of_one(function, arguments[0])
            case [_, s.Number(value=constant)]:
                return _of_one(function, arguments[0], float(constant))
            case [_, _]:
                return _of_two(function, *arguments)
            case _:
                return lambda values: apply(function, *[argument(values) for argument in arguments])

    def _chain(self, chain: s.Chain) -> Formula:
        if len(chain.steps) == 1:
            return self._call(OPERATORS[chain.steps[0][0]].one, (chain.first, chain.steps[0][1]))
        first = self.formula(chain.first)
        steps = [(OPERATORS[symbol].one, self.formula(operand)) for symbol, operand in chain.steps]

        def fold(values: Values) -> float:
            # NaN and infinity survive every later step of a chain, so one check at the end does for all.
            result = first(values)
            try:
                for function, operand in steps:
                    result = function(result, operand(values))
            except ZeroDivisionError:
                return UNKNOWN
            return result if math.isfinite(result) else UNKNOWN

        return fold

    def test(self, condition: s.Condition | None) -> Test:
        if condition is None:
            return lambda _: True
        if id(condition) not in self._tests:
            self._tests[id(condition)] = condition, self._test(condition)
        return self._tests[id(condition)][1]

    def _test(self, condition: s.Condition) -> Test:
        match condition:
            case s.Comparison():
                return _comparison(condition, self._test_of_bounds(condition))
            case s.Includes(subject=s.Name(name=name)):
                mask = sum(1 << at for at in set(map(self._plan.categories[name].index, condition.categories)))
                return lambda values: bool(int(value) & mask) if (value := values[name]) == value else None
            case s.Membership(subject=s.Name(name=name)):
                positions = frozenset(map(self._plan.categories[name].index, condition.categories))
                unsure = self._test_of_bounds(condition)
                return lambda values: value in positions if (value := values[name]) == value else unsure(values)
            case s.Missing(subject=s.Name(name=name)):
                return lambda values: is_missing(values[name])
            case s.Not():
                term = self.test(condition.term)
                return lambda values: None if (truth := term(values)) is None else not truth
            case s.And(terms=(only,)) | s.Or(terms=(only,)):
                return self.test(only)
            case s.And() | s.Or():
                return _junction(list(map(self.test, condition.terms)), settled_by=isinstance(condition, s.Or))
            case _:
                assert_never(condition)

    def _test_of_bounds(self, test: s.Comparison | s.Membership) -> Test:
        def judge(values: Values) -> bool | None:
            true, false = settled(test, _Known(self, values), self._plan.categories)
            return bool(true) if true or false else None

        return judge if self._plan.bounded else lambda _: None

    def _step_of_bounds(self, step: Step) -> Formula:
        def number(values: Values) -> float:
            return bounded(*map(rounded, self.bounds_for(step).number(_Known(self, values))))

        def outcome(values: Values) -> float:
            possible = self.bounds_for(step).outcomes(_Known(self, values))
            return one_of(at for at, flag in enumerate(possible) if flag)

        if not self._plan.bounded:
            return lambda _: UNKNOWN
        return outcome if isinstance(step, s.Block) and step.kind is s.Kind.DECIDE else number

    def _step(self, step: Step) -> Computation:
        if isinstance(step, s.Define):
            return self._choice(step)
        return self._decision(step) if step.kind is s.Kind.DECIDE else self._total(step)

    def _choice(self, define: s.Define) -> Computation:
        branches = [(self.test(branch.when), self.formula(branch.value)) for branch in define.branches]
        unsure = self._step_of_bounds(define)
        if len(branches) == 1 and define.branches[0].when is None:
            only = branches[0][1]
            return lambda values, _: rounded(value) if (value := only(values)) == value else unsure(values)
        if all(isinstance(branch.value, s.Number) for branch in define.branches):
            look_up = _lookup([(test, rounded(formula({}))) for test, formula in branches], unsure)
            return self._by_category(define, look_up)

        def choose(values: Values, _: dict[str, int]) -> float:
            for test, formula in branches:
                truth = test(values)
                if truth is not False:
                    return rounded(value) if truth and (value := formula(values)) == value else unsure(values)
            return UNKNOWN

        return choose

    def _by_category(self, define: s.Define, look_up: Computation) -> Computation:
        """A table with one key, worked out beforehand for each category."""
        names = s.names_in(*s.terms_of(define))
        declared = self._plan.inputs.get(names[0]) if len(names) == 1 else None
        if not declared or not declared.categories or declared.several:
            return look_up
        name = declared.name
        rows = {float(at): look_up({name: float(at)}, {}) for at in range(len(declared.categories))}
        return lambda values, fired: rows[key] if (key := values[name]) == key else look_up(values, fired)

    def _total(self, block: s.Block) -> Computation:
        """A score's points, or the number of findings."""
        rules = [(self.test(rule.when), self.formula(rule.adds or s.Number(1.0))) for rule in block.rules]
        unsure = self._step_of_bounds(block)

        def add_up(values: Values, _: dict[str, int]) -> float:
            total = 0.0
            for test, points in rules:
                truth = test(values)
                if truth is not False:
                    total += points(values) if truth else UNKNOWN
            return rounded(total) if math.isfinite(total) else unsure(values)

        return add_up

    def _decision(self, block: s.Block) -> Computation:
        name, outcomes = block.name, {outcome: float(at) for at, outcome in enumerate(block.categories)}
        rules = [
            (outcomes[rule.outcome or ""], [(self.test(term), resume) for term, resume in terms])
            for rule, terms in zip(block.rules, _with_shortcuts(block.rules), strict=True)
        ]
        unsure, end = self._step_of_bounds(block), len(rules)

        def decide(values: Values, fired: dict[str, int]) -> float:
            doubted = None  # the outcome of the earlier rules that could not be judged
            position = 0
            while position < end:
                (outcome, terms), is_sure = rules[position], True
                for test, resume in terms:
                    if not (truth := test(values)):
                        if truth is False:
                            position = resume
                            break
                        is_sure = False
                else:
                    if doubted is not None and doubted != outcome:
                        break
                    if is_sure:
                        fired[name] = position
                        return outcome
                    doubted, position = outcome, position + 1
            return unsure(values)

        return decide


class _Known:
    """One case so far, as bounding asks for it."""

    __slots__ = ("_evaluator", "_values")

    def __init__(self, evaluator: CaseEvaluator, values: Values) -> None:
        self._evaluator, self._values = evaluator, values

    def bounds(self, name: str) -> Bounds:
        return bounds_of(self._values[name])

    def may_be(self, name: str, positions: frozenset[int]) -> bool:
        possible = possible_of(self._values[name])
        return possible is None or not possible.isdisjoint(positions)

    def truth(self, condition: s.Condition | None) -> tuple[bool, bool]:
        truth = self._evaluator.test(condition)(self._values)
        return truth is True, truth is False

    def where(self, flag: bool, chosen: float, other: float) -> float:
        return chosen if flag else other

    def any(self, flag: bool) -> bool:
        return flag

    def lower(self, first: float, second: float) -> float:
        return first if first < second or first != first else second

    def higher(self, first: float, second: float) -> float:
        return first if first > second or first != first else second

    def operate(self, symbol: str, arguments: Sequence[float], keep_infinite: bool = False) -> float:
        function = OPERATORS[symbol].one
        return function(*arguments) if keep_infinite and arguments[-1] else apply(function, *arguments)


def _with_shortcuts(rules: Sequence[s.Rule]) -> list[list[tuple[s.Condition | None, int]]]:
    """The terms that each rule joins with `and`, each with the position of the next rule that does not need it too.

    A false term thus passes over a whole branch of a tree.
    """
    found, later = [], dict[s.Condition | None, int]()
    for position, rule in reversed(list(enumerate(rules))):
        terms = rule.when.terms if isinstance(rule.when, s.And) else (rule.when,)
        later = {term: later.get(term, position + 1) for term in terms}
        found.append(list(later.items()))
    return found[::-1]


def _of_one(function: Callable[..., float], only: Formula, constant: float | None = None) -> Formula:
    """`apply`, spelled out for speed where only the first argument varies."""

    def call(values: Values) -> float:
        a = only(values)
        try:
            result = function(a) if constant is None else function(a, constant)
        except (ArithmeticError, ValueError):
            return UNKNOWN
        return result if a == a and _LEAST < result < _MOST else UNKNOWN

    return call


def _of_two(function: Callable[..., float], first: Formula, second: Formula) -> Formula:
    """`apply`, spelled out for speed where two arguments vary."""

    def call(values: Values) -> float:
        a, b = first(values), second(values)
        try:
            return result if a == a and b == b and _LEAST < (result := function(a, b)) < _MOST else UNKNOWN
        except (ArithmeticError, ValueError):
            return UNKNOWN

    return call


def _lookup(rows: list[tuple[Test, float]], unsure: Formula) -> Computation:
    """A table or a ladder of bands, whose values are constants."""

    def look_up(values: Values, _: dict[str, int]) -> float:
        for test, value in rows:
            if (truth := test(values)) is not False:
                return value if truth else unsure(values)
        return UNKNOWN

    return look_up


def _comparison(comparison: s.Comparison, unsure: Test) -> Test:
    holds, name = RELATIONS[comparison.relation], name_of(comparison.left)
    if isinstance(comparison.right, s.Number):
        cutoff = comparison.right.value
        return lambda values: holds(value, cutoff) if (value := values[name]) == value else unsure(values)
    other = name_of(comparison.right)
    return lambda values: holds(a, b) if (a := values[name]) == a and (b := values[other]) == b else unsure(values)


def _junction(terms: list[Test], settled_by: bool) -> Test:
    """`and` is settled by a false term and `or` by a true one, whatever else is unknown."""
    unsettled = not settled_by

    def test(values: Values) -> bool | None:
        result: bool | None = unsettled
        for term in terms:
            truth = term(values)
            if truth is settled_by:
                return settled_by
            if truth is None:
                result = None
        return result

    return test
