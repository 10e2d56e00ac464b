"""The one table of operators, with each one's form for every back end."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from plainrule.rules.syntax import Relation

GUARD = 0.001
"""The guarded functions treat anything this close to zero as zero, as gplearn's do."""


class Units(Enum):
    """How a function treats units."""

    SAME = auto()  # all arguments and the result share one unit
    PRODUCT = auto()
    POWER = auto()
    PLAIN = auto()  # each argument counts as a number in its declared unit, and the result has none


@dataclass(frozen=True, slots=True)
class Operator:
    arity: int | None
    """None stands for two or more."""
    units: Units
    one: Callable[..., float]
    """The form for one case. It is given known numbers only, and may raise an arithmetic error or ValueError."""
    ufunc: str | None = None
    """The numpy function for columns, named only where IEEE 754 fixes every bit of its result.

    numpy's own `exp`, `log` and so on vary with the processor, so columns go through `one` for those.
    """
    failure: str = "a result too large to hold"
    guard: Callable[..., bool] | None = None
    """Whether a guard replaces the ordinary result for these arguments."""


def _logistic(x: float) -> float:
    # Either form overflows on one side.
    return 1 / (1 + math.exp(-x)) if x >= 0 else math.exp(x) / (1 + math.exp(x))


def _near_zero(*arguments: float) -> bool:
    return abs(arguments[-1]) <= GUARD


def _guarded(function: Callable[..., float], arity: int, fallback: float) -> Operator:
    def one(*arguments: float) -> float:
        return fallback if _near_zero(*arguments) else function(*arguments)

    return Operator(arity, Units.PLAIN, one, guard=_near_zero)


OPERATORS: dict[str, Operator] = {
    "+": Operator(2, Units.SAME, operator.add, "add"),
    "-": Operator(2, Units.SAME, operator.sub, "subtract"),
    "*": Operator(2, Units.PRODUCT, operator.mul, "multiply"),
    "/": Operator(2, Units.PRODUCT, operator.truediv, "divide", "a division by zero"),
    "^": Operator(2, Units.POWER, math.pow, failure="a power with no finite real value"),
    "negative": Operator(1, Units.SAME, operator.neg, "negative"),
    "abs": Operator(1, Units.SAME, abs, "absolute"),
    "min": Operator(None, Units.SAME, min, "minimum"),
    "max": Operator(None, Units.SAME, max, "maximum"),
    "square": Operator(1, Units.POWER, lambda x: x * x, "square"),
    "sqrt": Operator(1, Units.POWER, math.sqrt, "sqrt", "the square root of a negative number"),
    "exp": Operator(1, Units.PLAIN, math.exp),
    "log": Operator(1, Units.PLAIN, math.log, failure="the logarithm of a number that is not positive"),
    "sin": Operator(1, Units.PLAIN, math.sin),
    "cos": Operator(1, Units.PLAIN, math.cos),
    "tan": Operator(1, Units.PLAIN, math.tan),
    "logistic": Operator(1, Units.PLAIN, _logistic),
    "normal_cdf": Operator(1, Units.PLAIN, lambda z: math.erfc(-z / math.sqrt(2)) / 2),
    "analytic_quotient": Operator(2, Units.PLAIN, lambda a, b: a / math.sqrt(1 + b * b)),
    "guarded_divide": _guarded(operator.truediv, 2, 1.0),
    "guarded_inverse": _guarded(lambda x: 1 / x, 1, 0.0),
    "guarded_log": _guarded(lambda x: math.log(abs(x)), 1, 0.0),
    "guarded_sqrt": Operator(1, Units.PLAIN, lambda x: math.sqrt(abs(x)), guard=lambda x: x < 0),
}

RELATIONS: dict[Relation, Callable[[Any, Any], Any]] = {
    Relation.ABOVE: operator.gt,
    Relation.AT_LEAST: operator.ge,
    Relation.BELOW: operator.lt,
    Relation.AT_MOST: operator.le,
    Relation.EQUAL: operator.eq,
}
"""These serve for numbers and for columns alike."""
