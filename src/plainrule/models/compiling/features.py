"""A feature: one number that the model is given, and the steps that make it from one column of the table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from plainrule.arrays import Floats
from plainrule.rules import syntax as s
from plainrule.rules.operators import OPERATORS

_LEVELS = ("+-", "*/")
_INVERSES = {"+": "-", "-": "+", "*": "/", "/": "*"}
_NEUTRAL = {"+": 0.0, "-": 0.0, "*": 1.0, "/": 1.0}


class Scaling(NamedTuple):
    """An operator of the language, and its second operand."""

    symbol: str
    constant: float


class Imputation(NamedTuple):
    marker: Any
    """What the imputer takes for a gap."""
    value: Any
    strategy: str


class Indicator(NamedTuple):
    """1 for a gap, and 0 for any value."""

    marker: Any


class Encoding(NamedTuple):
    categories: tuple[Any, ...]
    encode: Callable[[Any], Floats | None]
    """The encoder's outputs for one cell, or None if it takes no such cell."""
    output: int


Step = Scaling | Imputation | Indicator | Encoding


@dataclass(frozen=True, slots=True)
class Feature:
    column: int
    steps: tuple[Step, ...] = ()

    def then(self, *steps: Step) -> Self:
        return type(self)(self.column, (*self.steps, *steps))

    def of(self, cell: Any) -> float:
        """What the model is given for this cell, or NaN if nothing."""
        for step in self.steps:
            match step:
                case Scaling():
                    cell = scaled(cell, [step])
                case Imputation():
                    cell = step.value if _is_marked(cell, step.marker) else cell
                case Indicator():
                    cell = float(_is_marked(cell, step.marker))
                case Encoding():
                    if (outputs := step.encode(cell)) is None:
                        return math.nan
                    cell = outputs[step.output]
        return math.nan if pd.isna(cell) else float(cell)

    @property
    def scalings(self) -> tuple[Scaling, ...]:
        return tuple(step for step in self.steps if isinstance(step, Scaling))

    @property
    def is_indicator(self) -> bool:
        return any(isinstance(step, Indicator) for step in self.steps)

    @property
    def imputation(self) -> Imputation | None:
        return next((step for step in self.steps if isinstance(step, Imputation)), None)

    @property
    def encoding(self) -> Encoding | None:
        """The encoder that sees the column's own categories."""
        first = next((step for step in self.steps if not isinstance(step, Imputation)), None)
        return first if isinstance(first, Encoding) else None

    @property
    def markers(self) -> list[Any]:
        """The cells of the column that its steps take for a gap."""
        found: list[Any] = []
        for step in self.steps:
            if isinstance(step, Encoding):
                return found + [level for level in step.categories if pd.isna(level) or not str(level).strip()]
            if not isinstance(step, Scaling):
                found.append(step.marker)
            if isinstance(step, Indicator):
                break
        return found


def _is_marked(cell: Any, marker: Any) -> bool:
    return bool(pd.isna(cell) and pd.isna(marker) if pd.isna(cell) or pd.isna(marker) else cell == marker)


def scaled(values: Any, scalings: Sequence[Scaling]) -> Floats:
    """The scalers' arithmetic in their own order, so that every bit of the result is theirs."""
    result = np.asarray(values, np.float64)
    for symbol, constant in scalings:
        result = getattr(np, OPERATORS[symbol].ufunc or "")(result, constant)
    return result


def unscaled(value: float, scalings: Sequence[Scaling]) -> float:
    """A value in the column's own unit. Clipping is not undone."""
    return float(
        scaled(value, [Scaling(_INVERSES[symbol], by) for symbol, by in scalings[::-1] if symbol in _INVERSES])
    )


def standardising(scalings: Sequence[Scaling], mean: float, sd: float) -> tuple[Scaling, ...]:
    """Steps to a z score, given the scaled mean and SD. Unless a scaler clips, they are in the column's unit."""
    if any(step.symbol not in _INVERSES for step in scalings):
        return *scalings, Scaling("-", mean), Scaling("/", sd)
    factors = [step for step in scalings if step.symbol in "*/"]
    return Scaling("-", unscaled(mean, scalings)), Scaling("/", unscaled(sd, factors))


def scaled_formula(declared: s.Input, scalings: Sequence[Scaling]) -> s.Expression:
    """The scaled value as a plain number. A model knows no units, so none may be left for the language to convert."""
    formula: s.Expression = s.Name(declared.name)
    unit = declared.unit
    for symbol, constant in scalings:
        if constant == _NEUTRAL.get(symbol):
            continue
        if unit and symbol == "*":
            formula, unit = combined(formula, "/", s.Number(1.0, unit)), None
        formula = combined(formula, symbol, s.Number(float(constant), unit))
        unit = None if symbol == "/" else unit
    return combined(formula, "/", s.Number(1.0, unit)) if unit else formula


def combined(left: s.Expression, symbol: str, right: s.Expression) -> s.Expression:
    """`left symbol right` with as few brackets and signs as leave every bit of the result alone."""
    level = next((level for level in _LEVELS if symbol in level), None)
    if level is None:
        return s.Call(symbol, (left, right))
    if symbol in "+-" and isinstance(right, s.Number) and right.value < 0:
        symbol, right = "-" if symbol == "+" else "+", s.Number(-right.value, right.unit)
    if isinstance(left, s.Chain) and left.steps[0][0] in level:
        return s.Chain(left.first, (*left.steps, (symbol, right)))
    return s.Chain(left, ((symbol, right),))


def sum_of(terms: Sequence[s.Expression]) -> s.Expression:
    total = terms[0]
    for term in terms[1:]:
        total = combined(total, "+", term)
    return total
