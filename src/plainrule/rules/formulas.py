"""Checks the types and units of formulas and conditions, and converts what needs converting."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import assert_never

from plainrule.rules import syntax as s
from plainrule.rules.calendar import DAYS, MONTHS, YEARS
from plainrule.rules.lines import needs_format_2
from plainrule.rules.names import lacking_for_each
from plainrule.rules.operators import ADD_MONTHS, OPERATORS, Operator, Units
from plainrule.rules.phrases import number_text
from plainrule.rules.problems import MistakeError
from plainrule.rules.typed import Typed, refuse_bare_beside_percent, refuse_converting_twice
from plainrule.rules.units import DATE, PERCENT, PLAIN, Unit, convert, unit_named
from plainrule.words import listed, suggest

Type = Unit | tuple[str, ...]
"""A number's unit, or the categories that a name can take."""

_MAX_UNIT_POWER = 6
_MOST_PLACES = 12


class AlreadyToldError(Exception):
    """A formula reads a name whose own problem has been reported."""


@dataclass(frozen=True, slots=True)
class Scope:
    """The names that formulas can read. A name whose type is None has a problem of its own."""

    types: Mapping[str, Type | None]
    inputs: frozenset[str]
    weighed_decisions: frozenset[str] = frozenset()
    log_scales: Mapping[str, float] = field(default_factory=dict)
    """For each definition that declares no unit, the `log_scale` of its formula."""
    unit_words: frozenset[str] = frozenset()
    """The words of the units that the file declares."""
    unscaled_inputs: frozenset[str] = frozenset()
    """The inputs with no unit that could be either a fraction or a percentage."""
    several: frozenset[str] = frozenset()
    """The inputs that take several choices."""
    format: int = 1

    def type_of(self, name: s.Name) -> Type:
        if name.name not in self.types:
            others = self.types.keys() - s.NormNames.of(name.name)
            remedy = lacking_for_each(name.name, self.types)
            remedy = remedy or suggest(name.name, sorted(others), "declare it with `input` or `define`")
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
                return Typed(expression, self._unit_after(expression))
            case s.Name():
                return Typed(expression, self._unit_of(expression), log_scale=self.log_scales.get(expression.name, 0.0))
            case s.Chain():
                operands = [self.formula(operand) for operand in (expression.first, *(o for _, o in expression.steps))]
                if any(operand.unit == DATE for operand in operands):
                    return _dated(expression, operands)
                return _sum(expression, operands) if expression.steps[0][0] in "+-" else _product(expression, operands)
            case s.Call():
                return _call(expression, [self.formula(argument) for argument in expression.arguments], self.format)
            case s.Probability():
                self.check_category(expression.decision, expression.outcome, expression.span)
                if expression.decision.name not in self.weighed_decisions:
                    message = f"not every rule of `{expression.decision.name}` gives probabilities"
                    raise MistakeError(expression.span, message, "add `probabilities` to each rule of that decision")
                return Typed(expression, PLAIN)
            case s.Aggregate():
                raise MistakeError(
                    expression.span, "there is no list here", "declare one, as in `list nodules of nodule`"
                )
            case s.Conversion():
                raise AssertionError("a formula is checked only once")
            case _:
                assert_never(expression)

    def _unit_after(self, number: s.Number) -> Unit | None:
        for word in () if number.unit == s.DATE else unit_words(number.unit):
            if word in self.types and word not in self.unit_words:
                value = number_text(number.value)
                message = f"after a number, `{word}` is read as a unit, but it is also a name"
                raise MistakeError(number.span, message, f"write `{value} * {word}`, or spell the unit another way")
        return unit_named(number.unit, self.format) if number.unit else None

    def _unit_of(self, name: s.Name) -> Unit:
        unit = self.type_of(name)
        if not isinstance(unit, Unit):
            remedy = f"test it like `{name.name} is {unit[0] if unit else 'yes'}`, or look a number up in a `table`"
            raise MistakeError(name.span, f"`{name.name}` is a category, not a number", remedy)
        return unit

    def test(self, test: s.Comparison | s.Membership | s.Missing) -> s.Condition:
        match test:
            # The parser does not know the categories of what is imported, or taken from an item.
            case s.Comparison(s.Name() as name, s.Relation.EQUAL, s.Name() | s.Number() as other) if (
                self.format > 1 and isinstance(self.type_of(name), tuple)
            ):
                word = other.name if isinstance(other, s.Name) else number_text(other.value)
                return self.test(s.Membership(name, (word,), span=other.span))
            case s.Comparison():
                return self._comparison(test)
            case s.Membership():
                if isinstance(test, s.Includes) != (test.subject.name in self.several):
                    takes, verb = ("one", "is") if isinstance(test, s.Includes) else ("several", "includes")
                    remedy = f"write `{test.subject.name} {verb} {test.categories[0]}`"
                    raise MistakeError(test.span, f"`{test.subject.name}` takes {takes} of its choices", remedy)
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
        sides = [self.formula(comparison.left), self.formula(comparison.right)]
        for one, other in (sides, sides[::-1]):
            if (
                other.unit == PERCENT
                and isinstance(name := one.expression, s.Name)
                and name.name in self.unscaled_inputs
            ):
                message = f"`{name.name}` has no unit, so it could be a fraction or a percentage"
                raise MistakeError(name.span, message, "declare it `in %`, or as `plausible 0 to 1`")
        dates = [side.unit == DATE for side in sides]
        if (comparison.unit == s.DATE or any(dates)) and not all(dates):
            message = f"{sides[dates.index(False)].text} is not a date"
            raise MistakeError(comparison.span, message, "compare two dates, or subtract them to get a time")
        (left, right), unit = _shared_unit(sides)
        return replace(comparison, left=left, right=right, unit=(unit and unit.symbol) or None)


def unit_words(unit: str | None) -> list[str]:
    return re.findall(r"[^\W\d]\w*", unit or "")


def _is_number(text: str) -> bool:
    return text.lstrip("-").replace(".", "", 1).isdecimal()


def in_unit(typed: Typed, unit: Unit, owner: str) -> s.Expression:
    """The formula in the unit declared for `owner`."""
    if typed.unit and typed.unit.dimension != unit.dimension and typed.weighted:
        return typed.expression
    return _converted(typed, unit, f"`{owner}`")


def constant_in(number: s.Number, unit: Unit, owner: str, format: int = 1) -> s.Number:
    converted = in_unit(Typed(number, unit_named(number.unit, format) if number.unit else None), unit, owner)
    assert isinstance(converted, s.Number)
    return converted


def _converted(typed: Typed, unit: Unit, owner: str) -> s.Expression:
    expression, target_unit = typed.expression, typed.unit or unit
    if target_unit.dimension != unit.dimension:
        remedy = "both need the same kind of unit"
        if isinstance(expression, s.Number):
            remedy = f"write `{' '.join(filter(None, [number_text(expression.value), unit.symbol]))}`"
        raise MistakeError(expression.span, f"{owner} is {unit.kind}, but {typed.text} is {target_unit.kind}", remedy)
    if isinstance(expression, s.Number):
        value = convert(expression.value, target_unit, unit)
        if not math.isfinite(value):
            raise MistakeError(expression.span, "this number is too large", "numbers go up to about 1e308")
        return replace(expression, value=value, unit=unit.symbol or None)
    factor = float(target_unit.factor / unit.factor)
    if factor == 1:
        return expression
    refuse_converting_twice(typed, unit)
    if isinstance(expression, s.Call) and OPERATORS[expression.function].units is Units.FIRST:
        # `floor(exam - birth)` drops parts of a day, though a value declared in years reads as whole years.
        message = f"{typed.text} counts in {target_unit.symbol or 'whole numbers'}, but {owner} does not"
        raise MistakeError(expression.span, message, "`define` the value in the unit that you mean, and round that")
    return s.Conversion(expression, factor, span=expression.span)


def _shared_unit(operands: list[Typed]) -> tuple[list[s.Expression], Unit | None]:
    """The operands in one unit: that of the first measured value, since a written number converts exactly."""
    with_unit = [operand for operand in operands if operand.unit]
    leader = min(with_unit, key=lambda operand: isinstance(operand.expression, s.Number), default=None)
    if not (leader and leader.unit):
        return [operand.expression for operand in operands], None
    converted = [_converted(operand, leader.unit, leader.text) for operand in operands]
    for other in with_unit:
        refuse_converting_twice(leader, other.unit or leader.unit, other.expression)
    return converted, leader.unit


def _shared_log_scale(operands: list[Typed]) -> float:
    """A sum, or the least of several values, has been scaled only if every value in it has."""
    scales = [
        operand.log_scale for operand in operands if operand.unit and not isinstance(operand.expression, s.Number)
    ]
    return scales[0] if scales and all(scales) else 0.0


def _rechained(chain: s.Chain, operands: list[s.Expression]) -> s.Chain:
    steps = tuple((symbol, operand) for (symbol, _), operand in zip(chain.steps, operands[1:], strict=True))
    return replace(chain, first=operands[0], steps=steps)


def _sum(chain: s.Chain, terms: list[Typed]) -> Typed:
    fixed = [term.unit for term in terms if term.unit and not term.weighted]
    weighted = {term.unit for term in terms if term.unit and term.weighted}
    dimensions = {unit.dimension for unit in fixed[:1] or weighted}
    if len({unit.dimension for unit in weighted}) < len(weighted):
        symbols = listed(sorted(unit.symbol or "none" for unit in weighted))
        message = f"the weighted terms of this sum mix units ({symbols}), so it is unclear what each weight is per"
        raise MistakeError(chain.span, message, "divide each value by its unit, as in `0.5 * volume / 1 mL`")
    fitting = [
        replace(term, unit=None) if term.unit and term.weighted and {term.unit.dimension} != dimensions else term
        for term in terms
    ]
    refuse_bare_beside_percent(fitting, adding=True)
    operands, unit = _shared_unit(fitting)
    is_weighted = not fixed and any(term.weighted for term in terms)
    return Typed(_rechained(chain, operands), unit, is_weighted, _shared_log_scale(terms))


def _dated(chain: s.Chain, terms: list[Typed]) -> Typed:
    """Two dates differ by days. Months and years that are added to a date are the calendar's."""
    found = terms[0]
    for (symbol, _), term in zip(chain.steps, terms[1:], strict=True):
        pair = s.Chain(found.expression, ((symbol, term.expression),), span=chain.span)
        is_time = term.unit is not None and term.unit.dimension == DAYS.dimension
        if DATE not in (found.unit, term.unit) and symbol in "+-":
            found = _sum(pair, [found, term])
        elif found.unit == term.unit == DATE and symbol == "-":
            found = Typed(pair, DAYS)
        elif not (found.unit == DATE and is_time and symbol in "+-"):
            remedy = "subtract two dates, or add a time to a date, as in `exam_date + 6 months`"
            raise MistakeError(chain.span, "this cannot be done with a date", remedy)
        elif term.unit in (MONTHS, YEARS):
            months = _converted(term, MONTHS, "a time")
            if symbol == "-":
                months = (
                    replace(months, value=-months.value)
                    if isinstance(months, s.Number)
                    else s.Call("negative", (months,))
                )
            found = Typed(s.Call(ADD_MONTHS, (found.expression, months), span=chain.span), DATE)
        else:
            found = Typed(replace(pair, steps=((symbol, _converted(term, DAYS, "a time")),)), DATE)
    return found


def _product(chain: s.Chain, factors: list[Typed]) -> Typed:
    unit: Unit | None = None
    log_scale = 0.0
    for symbol, factor in zip(["*", *(symbol for symbol, _ in chain.steps)], factors, strict=True):
        if factor.unit:
            unit = (unit or PLAIN) * factor.unit if symbol == "*" else (unit or PLAIN) / factor.unit
        size = math.log(abs(factor.bare)) if factor.bare else factor.log_scale
        log_scale += size if symbol == "*" else -size
    product: s.Expression = _rechained(chain, [factor.expression for factor in factors])
    units = [factor.unit for factor in factors if factor.unit and factor.unit != PLAIN]
    if unit and len(units) > 1:
        # mL per mm3 is a plain number, and 3 % of a volume is a volume.
        rest = [unit for unit in units if unit != PERCENT]
        same = [part for part in (PLAIN, *rest) if part.dimension == unit.dimension]
        if same and same[0] != unit:
            refuse_converting_twice(Typed(product, unit, log_scale=log_scale), same[0])
            product, unit = s.Conversion(product, float(unit.factor / same[0].factor), span=chain.span), same[0]
    return Typed(product, unit, any(factor.unit is None or factor.weighted for factor in factors), log_scale)


def _operator(call: s.Call, format: int) -> Operator:
    if (operator := OPERATORS.get(call.function)) is None:
        functions = [name for name, found in OPERATORS.items() if name.isidentifier() and found.since <= format]
        remedy = suggest(call.function, functions, f"the functions are {listed(functions)}")
        # A logarithm to another base is no slip of the pen.
        if re.fullmatch(r"ln|lg|log_?\d*", call.function, re.IGNORECASE):
            remedy = "`log` is the natural logarithm, and `log10` is to base 10"
        raise MistakeError(call.span, f"there is no function `{call.function}`", remedy)
    if operator.since > format:
        raise needs_format_2(call.span, f"`{call.function}`")
    return operator


def _call(call: s.Call, arguments: list[Typed], format: int) -> Typed:
    operator = _operator(call, format)
    if call.function not in ("min", "max") and any(argument.unit == DATE for argument in arguments):
        raise MistakeError(call.span, f"`{call.function}` cannot take a date", "subtract two dates to get a time")
    if call.function == "round" and len(arguments) == 2:
        if arguments[1].bare not in range(-_MOST_PLACES, _MOST_PLACES + 1):
            raise MistakeError(call.span, "the places must be a small whole number", "write it like `round(x, 1)`")
        return replace(arguments[0], expression=replace(call, arguments=tuple(item.expression for item in arguments)))
    if len(arguments) < 2 if operator.arity is None else len(arguments) != operator.arity:
        wanted = {None: "two or more values", 1: "one value", 2: "two values"}[operator.arity]
        raise MistakeError(call.span, f"`{call.function}` is given {len(arguments)}", f"give it {wanted}")
    if operator.units is Units.FIRST:
        return replace(arguments[0], expression=replace(call, arguments=(arguments[0].expression,)))
    if operator.units is Units.SAME:
        refuse_bare_beside_percent(arguments, adding=False)
        operands, unit = _shared_unit(arguments)
        weighted = bool(unit) and all(argument.weighted for argument in arguments if argument.unit)
        return Typed(replace(call, arguments=tuple(operands)), unit, weighted, _shared_log_scale(arguments))
    checked, base = replace(call, arguments=tuple(argument.expression for argument in arguments)), arguments[0]
    exponent = _exponent(call) if operator.units is Units.POWER else None
    log_scale = (math.log(abs(base.bare)) if base.bare else base.log_scale) * (exponent or 0.0)
    if all(argument.unit is None for argument in arguments) and not s.names_in(call):
        return Typed(checked, None, log_scale=log_scale)
    raised = _raised(base.unit, exponent)
    return Typed(checked, raised or PLAIN, base.weighted or not raised, log_scale if base.unit else 0.0)


def _exponent(call: s.Call) -> float | None:
    last = call.arguments[-1]
    return {"square": 2.0, "sqrt": 0.5}.get(call.function, float(last.value) if isinstance(last, s.Number) else None)


def _raised(unit: Unit | None, exponent: float | None) -> Unit | None:
    """The unit of a power, where it has one."""
    if unit is None or not unit.dimension or exponent is None:
        return None
    if exponent == 0.5:
        return unit.square_root()
    small = all(abs(power * exponent) <= _MAX_UNIT_POWER for _, power in unit.dimension)
    return unit ** int(exponent) if exponent.is_integer() and small else None
