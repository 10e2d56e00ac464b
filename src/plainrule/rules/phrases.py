"""Numbers, formulas and conditions as the rule language spells them."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import assert_never

from plainrule.rules import syntax as s
from plainrule.rules.calendar import date_of
from plainrule.rules.names import KEYWORDS
from plainrule.rules.operators import ADD_MONTHS

_SUM, _PRODUCT, _SIGNED, _POWER, _ATOM = range(5)
_NAME = re.compile(r"[^\W\d]\w*")
_UNIT = re.compile(r"(%|°?[^\W\d]\w*(\^\d)?)(/[^\W\d]\w*(\^\d)?)*")

Speller = Callable[[s.Name | s.Number | s.Probability], str]
"""Spells the leaves of a formula, so that a report can put labels or a patient's numbers in their place."""


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly `value`.

    >>> [number_text(value) for value in (6800.0, 0.00002, 1.5e-9)]
    ['6800', '0.00002', '1.5e-9']
    """
    decimal = Decimal(repr(float(value) + 0.0)).normalize()
    return f"{decimal:f}" if -7 < decimal.adjusted() < 16 else f"{decimal:e}".replace("+", "")


def quoted(text: str) -> str:
    one_line = re.sub(r"[\r\n]+", " ", text)
    return '"' + one_line.replace("\\", "\\\\").replace('"', '\\"') + '"'


def category_text(category: str) -> str:
    plain_number = re.fullmatch(r"0|-?[1-9][0-9]{0,14}", category)
    return category if plain_number or (_NAME.fullmatch(category) and category not in KEYWORDS) else quoted(category)


def unit_text(unit: str) -> str:
    return unit if _UNIT.fullmatch(unit) and unit.split("/")[0] not in KEYWORDS else quoted(unit)


def leaf_text(leaf: s.Name | s.Number | s.Probability) -> str:
    if isinstance(leaf, s.Name):
        return leaf.name
    if isinstance(leaf, s.Probability):
        return f"probability of {category_text(leaf.outcome)} in {leaf.decision.name}"
    if leaf.unit == s.DATE:
        return date_of(leaf.value).isoformat()
    return f"{number_text(leaf.value)} {unit_text(leaf.unit)}" if leaf.unit else number_text(leaf.value)


def expression_text(expression: s.Expression, spell: Speller = leaf_text) -> str:
    return " ".join(expression_parts(expression, spell))


def expression_parts(expression: s.Expression, spell: Speller = leaf_text) -> list[str]:
    """The formula, cut where a line may break."""
    if not isinstance(expression, s.Chain):
        return [_spelled(expression, spell)[0]]
    if isinstance(expression, s.Steps):
        return _steps_parts(expression, spell)
    floor = _level(expression) + 1
    steps = [f"{symbol} {_operand(operand, floor, spell)}" for symbol, operand in expression.steps]
    return [_operand(expression.first, floor, spell), *steps]


def _steps_parts(steps: s.Steps, spell: Speller) -> list[str]:
    size = spell(steps.step) if steps.step else "halving" if steps.falling else "doubling"
    start = (
        f"{expression_text(steps.first, spell)} for each {'full ' if steps.whole else ''}{size} of "
        f"{spell(steps.subject)} {'below' if steps.falling else 'above'} {spell(steps.origin)}"
    )
    near, far = (steps.high, steps.low) if steps.falling else (steps.low, steps.high)
    if near != steps.origin and steps.low and steps.high:
        return [f"{start},", f"counting from {spell(s.Number(steps.low.value))} to {spell(steps.high)}"]
    return [f"{start},", f"{'down' if steps.falling else 'up'} to {spell(far)}"] if far else [start]


def _level(chain: s.Chain) -> int:
    return _SUM if chain.steps[0][0] in "+-" else _PRODUCT


def _operand(expression: s.Expression, floor: int, spell: Speller) -> str:
    text, level = _spelled(expression, spell)
    return text if level >= floor else f"({text})"


def _spelled(expression: s.Expression, spell: Speller) -> tuple[str, int]:
    """The text, and how tightly it holds together."""
    match expression:
        case s.Name() | s.Number() | s.Probability():
            text = spell(expression)
            return text, _SIGNED if " " in text or text.startswith(("-", "−")) else _ATOM
        case s.Conversion():
            return _spelled(expression.operand, spell)
        case s.Chain():
            return expression_text(expression, spell), _level(expression)
        case s.Call(function="negative", arguments=(operand,)):
            return f"-{_operand(operand, _POWER, spell)}", _SIGNED
        case s.Call(function="^", arguments=(base, exponent)):
            return f"{_operand(base, _ATOM, spell)} ^ {_operand(exponent, _SIGNED, spell)}", _POWER
        case s.Call(arguments=(start, months)) if expression.function == ADD_MONTHS:
            unit = "" if isinstance(months, s.Number) else " months"
            return f"{_operand(start, _SUM, spell)} + {_operand(months, _SIGNED, spell)}{unit}", _SUM
        case s.Aggregate():
            return _aggregate_text(expression, spell), _SIGNED
        case s.Call():
            arguments = ", ".join(expression_text(argument, spell) for argument in expression.arguments)
            return f"{expression.function}({arguments})", _ATOM
        case _:
            assert_never(expression)


def _aggregate_text(aggregate: s.Aggregate, spell: Speller) -> str:
    items = f"earlier {aggregate.items}" if aggregate.earlier else aggregate.items
    keys = ", then ".join(map(spell, aggregate.keys))
    where = f" where ({condition_text(aggregate.where, spell)})" if aggregate.where else ""
    value = expression_text(aggregate.value, spell) if aggregate.value else ""
    match aggregate.fold:
        case s.Fold.COUNT:
            return f"count of {items}{where}"
        case s.Fold.RANK:
            return f"rank by {keys}{where}"
        case s.Fold.HIGHEST | s.Fold.LOWEST:
            return f"{value} of the {items} with the {aggregate.fold} {keys}{where}"
        case s.Fold.FIRST | s.Fold.PREVIOUS | s.Fold.LATEST:
            return f"{value} of the {aggregate.fold} {items}"
    start = "sum of" if aggregate.fold is s.Fold.SUM else aggregate.fold
    value = value if isinstance(aggregate.value, s.Name) else f"({value})"
    return f"{start} {value}{f' over {items}' if items else ''}{where}"


def condition_text(condition: s.Condition, spell: Speller = leaf_text) -> str:
    return " ".join(condition_parts(condition, spell))


def condition_parts(condition: s.Condition, spell: Speller = leaf_text) -> list[str]:
    """The condition, cut before each outermost `and` or `or`."""
    match condition:
        case s.Between(terms=(s.Comparison() as low, s.Comparison() as high)):
            left, *ends = (expression_text(part, spell) for part in (low.left, low.right, high.right))
            return [f"{left} is between {ends[0]} and {ends[1]}"]
        case s.Quantified(left=s.Aggregate(where=where) as count) if where:
            test = where.term if condition.word == "every" and isinstance(where, s.Not) else where
            earlier = "earlier " if count.earlier else ""
            return [f"{condition.word} {earlier}{count.items} has ({condition_text(test, spell)})"]
        case s.Includes():
            return [f"{spell(condition.subject)} includes {category_text(condition.categories[0])}"]
        case s.Not(term=s.Quantified() | s.Includes()):
            return [f"not ({condition_text(condition.term, spell)})"]
        case s.And() | s.Or():
            word = "and" if isinstance(condition, s.And) else "or"
            first, *rest = (_bracketed(term, spell) for term in condition.terms)
            return [first, *(f"{word} {term}" for term in rest)]
        case s.Not(term=s.Comparison() | s.Membership() | s.Missing() as test):
            return [_test_text(test, "is not", spell)]
        case s.Not():
            return [f"not ({condition_text(condition.term, spell)})"]
        case _:
            return [_test_text(condition, "is", spell)]


def _bracketed(condition: s.Condition, spell: Speller) -> str:
    text = condition_text(condition, spell)
    return f"({text})" if isinstance(condition, s.And | s.Or) and not isinstance(condition, s.Between) else text


def _test_text(test: s.Comparison | s.Membership | s.Missing, verb: str, spell: Speller) -> str:
    match test:
        case s.Comparison():
            relation = verb + test.relation.removeprefix("is")
            if test.unit == s.DATE:
                relation = relation.replace("above", "after").replace("below", "before")
            return f"{expression_text(test.left, spell)} {relation} {expression_text(test.right, spell)}"
        case s.Membership():
            choice = "one of " if len(test.categories) > 1 else ""
            return f"{spell(test.subject)} {verb} {choice}{', '.join(map(category_text, test.categories))}"
        case s.Missing():
            return f"{spell(test.subject)} {verb} missing"
        case _:
            assert_never(test)


def capitalised(text: str) -> str:
    """The text as it opens a sentence. A word such as `pH` or `eTIV` keeps its own case."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' if count != 1 else ''}"
