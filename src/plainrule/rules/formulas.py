"""Checks the types and units of formulas and conditions, and converts what needs converting."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import assert_never

from plainrule.rules import syntax as s
from plainrule.rules.operators import OPERATORS, Units
from plainrule.rules.phrases import expression_text, number_text
from plainrule.rules.problems import MistakeError, listed, suggest
from plainrule.rules.units import PERCENT, PLAIN, Unit, convert, unit_named

Type = Unit | tuple[str, ...]
"""A number's unit, or the categories that a name can take."""

_MAX_UNIT_POWER = 6


class AlreadyToldError(Exception):
    """A formula reads a name whose own problem has been reported."""


@dataclass(frozen=True, slots=True)
class Typed:
    expression: s.Expression
    unit: Unit | None
    """None for a number written without a unit, which takes the unit of what it meets."""
    weight: float | None = None
    """The product of the unitless coefficients in a term. Such a coefficient takes whatever unit makes a sum fit."""

    @property
    def text(self) -> str:
        text = expression_text(self.expression)
        return f"`{text}`" if len(text) < 60 else f"`{text[:56]} ...`"


@dataclass(frozen=True, slots=True)
class Scope:
    """The names that formulas can read. A name whose type is None has a problem of its own."""

    types: Mapping[str, Type | None]
    inputs: frozenset[str]
    weighed_decisions: frozenset[str] = frozenset()

    def type_of(self, name: s.Name) -> Type:
        if name.name not in self.types:
            remedy = suggest(name.name, self.types, "declare it with `input` or `define`")
            raise MistakeError(name.span, f"`{name.name}` is not declared", remedy)
        found = self.types[name.name]
        if found is None:
            raise AlreadyToldError
        return found

    def check_category(self, name: s.Name, category: str, span: s.Span) -> None:
        categories = self.type_of(name)
        if isinstance(categories, Unit):
            raise MistakeError(span, f"`{name.name}` is a number, not a category", "compare it with a number")
        if category not in categories:
            remedy = suggest(category, categories, f"it is one of {listed(categories[:20], 'or')}")
            raise MistakeError(span, f"`{name.name}` is never `{category}`", remedy)

    def formula(self, expression: s.Expression) -> Typed:
        match expression:
            case s.Number():
                return Typed(expression, unit_named(expression.unit) if expression.unit else None)
            case s.Name():
                return Typed(expression, self._unit_of(expression))
            case s.Chain():
                operands = [self.formula(operand) for operand in (expression.first, *(o for _, o in expression.steps))]
                return _sum(expression, operands) if expression.steps[0][0] in "+-" else _product(expression, operands)
            case s.Call():
                return _call(expression, [self.formula(argument) for argument in expression.arguments])
            case s.Probability():
                self.check_category(expression.decision, expression.outcome, expression.span)
                if expression.decision.name not in self.weighed_decisions:
                    message = f"not every rule of `{expression.decision.name}` gives probabilities"
                    raise MistakeError(expression.span, message, "add `probabilities` to each rule of that decision")
                return Typed(expression, PLAIN)
            case s.Conversion():
                raise AssertionError("a formula is checked only once")
            case _:
                assert_never(expression)

    def _unit_of(self, name: s.Name) -> Unit:
        unit = self.type_of(name)
        if not isinstance(unit, Unit):
            remedy = f"test it like `{name.name} is {unit[0] if unit else 'yes'}`, or look a number up in a `table`"
            raise MistakeError(name.span, f"`{name.name}` is a category, not a number", remedy)
        return unit

    def test(self, test: s.Comparison | s.Membership | s.Missing) -> s.Condition:
        match test:
            case s.Comparison():
                return self._comparison(test)
            case s.Membership():
                if isinstance(self.type_of(test.subject), Unit) and all(map(_is_number, test.categories)):
                    numbers = (s.Number(float(category)) for category in test.categories)
                    return s.Or(tuple(self.test(s.Comparison(test.subject, s.Relation.EQUAL, n)) for n in numbers))
                for category in test.categories:
                    self.check_category(test.subject, category, test.span)
            case s.Missing():
                self.type_of(test.subject)
                if test.subject.name not in self.inputs:
                    remedy = f"test the inputs that `{test.subject.name}` is computed from"
                    raise MistakeError(test.span, "only an input can be missing", remedy)
            case _:
                assert_never(test)
        return test

    def _comparison(self, comparison: s.Comparison) -> s.Comparison:
        (left, right), unit = _shared_unit([self.formula(comparison.left), self.formula(comparison.right)])
        return replace(comparison, left=left, right=right, unit=(unit and unit.symbol) or None)


def _is_number(text: str) -> bool:
    return text.lstrip("-").replace(".", "", 1).isdecimal()


def in_unit(typed: Typed, unit: Unit, owner: str) -> s.Expression:
    """The formula in the unit declared for `owner`."""
    if typed.unit and typed.unit.dimension != unit.dimension and typed.weight is not None:
        return typed.expression
    return _converted(typed, unit, f"`{owner}`")


def constant_in(number: s.Number, unit: Unit, owner: str) -> s.Number:
    converted = in_unit(Typed(number, unit_named(number.unit) if number.unit else None), unit, owner)
    assert isinstance(converted, s.Number)
    return converted


def _converted(typed: Typed, unit: Unit, owner: str) -> s.Expression:
    expression, own = typed.expression, typed.unit or unit
    if own.dimension != unit.dimension:
        remedy = "both need the same kind of unit"
        if isinstance(expression, s.Number):
            remedy = f"write `{' '.join(filter(None, [number_text(expression.value), unit.symbol]))}`"
        raise MistakeError(expression.span, f"{owner} is {unit.kind}, but {typed.text} is {own.kind}", remedy)
    if isinstance(expression, s.Number):
        value = convert(expression.value, own, unit)
        if not math.isfinite(value):
            raise MistakeError(expression.span, "this number is too large", "numbers go up to about 1e308")
        return replace(expression, value=value, unit=unit.symbol or None)
    factor = float(own.factor / unit.factor)
    if factor == 1:
        return expression
    if typed.weight and abs(math.log(typed.weight) - math.log(factor)) < min(math.log(3), abs(math.log(typed.weight))):
        message = (
            f"{typed.text} seems to convert to {unit.symbol or 'a fraction'} itself, so it would be converted twice"
        )
        raise MistakeError(expression.span, message, f"units convert by themselves: drop the factor of {factor:g}")
    return s.Conversion(expression, factor, span=expression.span)


def _shared_unit(operands: list[Typed]) -> tuple[list[s.Expression], Unit | None]:
    """The operands in one unit: that of the first measured value, since a written number converts exactly."""
    with_unit = [operand for operand in operands if operand.unit]
    leader = min(with_unit, key=lambda operand: isinstance(operand.expression, s.Number), default=None)
    if not (leader and leader.unit):
        return [operand.expression for operand in operands], None
    return [_converted(operand, leader.unit, leader.text) for operand in operands], leader.unit


def _rechained(chain: s.Chain, operands: list[s.Expression]) -> s.Chain:
    steps = tuple((symbol, operand) for (symbol, _), operand in zip(chain.steps, operands[1:], strict=True))
    return replace(chain, first=operands[0], steps=steps)


def _sum(chain: s.Chain, terms: list[Typed]) -> Typed:
    fixed = [term.unit for term in terms if term.unit and term.weight is None]
    weighted = {term.unit for term in terms if term.unit and term.weight is not None}
    dimensions = {unit.dimension for unit in fixed[:1] or weighted}
    if len({unit.dimension for unit in weighted}) < len(weighted):
        symbols = listed(sorted(unit.symbol or "none" for unit in weighted))
        message = f"the weighted terms of this sum mix units ({symbols}), so it is unclear what each weight is per"
        raise MistakeError(chain.span, message, "divide each value by its unit, as in `0.5 * volume / 1 mL`")
    fitting = [
        replace(term, unit=None)
        if term.unit and term.weight is not None and {term.unit.dimension} != dimensions
        else term
        for term in terms
    ]
    operands, unit = _shared_unit(fitting)
    weights = [term.weight for term in terms if term.weight is not None]
    return Typed(_rechained(chain, operands), unit, None if fixed or not weights else weights[0])


def _product(chain: s.Chain, factors: list[Typed]) -> Typed:
    unit: Unit | None = None
    weight: float | None = None
    for symbol, factor in zip(["*", *(symbol for symbol, _ in chain.steps)], factors, strict=True):
        if factor.unit:
            unit = (unit or PLAIN) * factor.unit if symbol == "*" else (unit or PLAIN) / factor.unit
        if factor.unit is None or factor.weight is not None:
            size = abs(factor.expression.value) if isinstance(factor.expression, s.Number) else factor.weight
            weight = (weight or 1.0) * (size or 1.0) if symbol == "*" else (weight or 1.0) / (size or 1.0)
    product: s.Expression = _rechained(chain, [factor.expression for factor in factors])
    units = [factor.unit for factor in factors if factor.unit and factor.unit != PLAIN]
    if unit and len(units) > 1:
        # mL per mm3 is a plain number, and 3 % of a volume is a volume.
        rest = [own for own in units if own != PERCENT]
        same = [own for own in (PLAIN, *rest) if own.dimension == unit.dimension]
        if same and same[0] != unit:
            product, unit = s.Conversion(product, float(unit.factor / same[0].factor), span=chain.span), same[0]
    return Typed(product, unit, weight)


def _call(call: s.Call, arguments: list[Typed]) -> Typed:
    operator = OPERATORS.get(call.function)
    if operator is None:
        functions = [name for name in OPERATORS if name.isidentifier()]
        remedy = suggest(call.function, functions, f"the functions are {listed(functions)}")
        raise MistakeError(call.span, f"there is no function `{call.function}`", remedy)
    if len(arguments) < 2 if operator.arity is None else len(arguments) != operator.arity:
        wanted = {None: "two or more values", 1: "one value", 2: "two values"}[operator.arity]
        raise MistakeError(call.span, f"`{call.function}` is given {len(arguments)}", f"give it {wanted}")
    if operator.units is Units.SAME:
        operands, unit = _shared_unit(arguments)
        weights = [argument.weight for argument in arguments if argument.unit]
        return Typed(replace(call, arguments=tuple(operands)), unit, weights[0] if weights and all(weights) else None)
    checked = replace(call, arguments=tuple(argument.expression for argument in arguments))
    if all(argument.unit is None for argument in arguments) and not s.names_in(call):
        return Typed(checked, None)
    raised = _raised(call, arguments[0].unit) if operator.units is Units.POWER else None
    return Typed(checked, raised, arguments[0].weight and 1.0) if raised else Typed(checked, PLAIN, 1.0)


def _raised(call: s.Call, unit: Unit | None) -> Unit | None:
    """The unit of a power, where it has one."""
    exponent = {"square": s.Number(2.0), "sqrt": s.Number(0.5)}.get(call.function, call.arguments[-1])
    if unit is None or not unit.dimension or not isinstance(exponent, s.Number):
        return None
    if exponent.value == 0.5:
        return unit.square_root()
    whole = float(exponent.value).is_integer()
    small = all(abs(power * exponent.value) <= _MAX_UNIT_POWER for _, power in unit.dimension)
    return unit ** int(exponent.value) if whole and small else None
