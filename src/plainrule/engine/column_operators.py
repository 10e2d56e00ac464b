"""The operators and the rounding of steps on whole columns, each giving the same bits as for one case."""

from functools import partial, reduce

import numpy as np

from plainrule.arrays import Floats
from plainrule.engine.rounding import DIGITS, rounded
from plainrule.engine.single import apply
from plainrule.rules.operators import OPERATORS

_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_CACHED_ROWS = 8192  # the steps on this many numbers stay in the processor's cache
_TO_WHOLE = {"round": np.rint, "floor": np.floor, "ceiling": np.ceil}


def operate(symbol: str, arguments: list[Floats]) -> Floats:
    operator = OPERATORS[symbol]
    if symbol == "^":
        # Unlike `power`, this calls the C library's `pow` for each number, as `math.pow` does.
        with np.errstate(all="ignore"):
            return np.where(np.isnan(arguments[0]) | np.isnan(arguments[1]), np.nan, np.float_power(*arguments))
    if symbol in _TO_WHOLE:
        return _to_places(symbol, arguments)
    if operator.ufunc:
        function = getattr(np, operator.ufunc)
        with np.errstate(all="ignore"):
            result: Floats = function(arguments[0]) if len(arguments) == 1 else reduce(function, arguments)
        return result
    return _one_by_one(symbol, arguments)


def _to_places(symbol: str, arguments: list[Floats]) -> Floats:
    """`round`, `floor` or `ceiling`. The operator itself is called wherever binary arithmetic could differ from it."""
    places = arguments[1] if len(arguments) > 1 else np.zeros(1)
    with np.errstate(all="ignore"):
        scale = _EXACT_POWERS.take(places.astype(np.intp), mode="clip")
        scaled = arguments[0] * scale
        result: Floats = _TO_WHOLE[symbol](scaled) / scale + 0.0
        step = scaled + 0.5 if symbol == "round" else scaled
        clear = np.abs(step - np.rint(step)) > np.abs(step) * 10.0 ** (2 - DIGITS) + 10.0**-DIGITS
    rows = np.flatnonzero(~(clear & (places >= 0) & (places < len(_EXACT_POWERS))) & ~np.isnan(scaled))
    # Measurements that lie on a step, as whole millimetres do, are many but have few values.
    distinct, codes = np.unique(arguments[0][rows], return_inverse=True)
    result[rows] = _one_by_one(symbol, [distinct, *(fixed[: len(distinct)] for fixed in arguments[1:])])[codes]
    return result


def _one_by_one(symbol: str, arguments: list[Floats]) -> Floats:
    operator = OPERATORS[symbol]
    lists, size = [argument.tolist() for argument in arguments], len(arguments[0])
    try:
        result = np.fromiter(map(operator.one, *lists), np.float64, size)
    except (ArithmeticError, ValueError):
        return np.fromiter(map(partial(apply, operator.one), *lists), np.float64, size)
    for argument in arguments:
        result[np.isnan(argument)] = np.nan
    return result


def finite(numbers: Floats) -> Floats:
    infinite = np.isinf(numbers)
    return np.where(infinite, np.nan, numbers) if infinite.any() else numbers


def rounded_column(numbers: Floats) -> Floats:
    """The same as `rounded` on each number, which is called wherever binary arithmetic could differ from it."""
    if len(numbers) > _CACHED_ROWS:
        starts = range(0, len(numbers), _CACHED_ROWS)
        return np.concatenate([rounded_column(numbers[start : start + _CACHED_ROWS]) for start in starts])
    with np.errstate(all="ignore"):
        shift = (DIGITS - 1) - np.floor(np.log10(np.abs(numbers)))
        scale = _EXACT_POWERS.take(shift.astype(np.intp), mode="clip")
        scaled = numbers * scale
        whole = np.rint(scaled)
        result: Floats = whole / scale + 0.0
        size = np.abs(scaled)
        doubtful = (np.abs(scaled - whole) > 0.499) | (size >= 10.0**DIGITS) | (size < 10.0 ** (DIGITS - 1))
    rows = np.flatnonzero(doubtful & (numbers != 0))
    result[rows] = list(map(rounded, numbers[rows].tolist()))
    return result
