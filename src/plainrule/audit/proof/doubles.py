"""Doubles as an ordered, finite set, and their image among the real numbers.

The solver knows a double by the shortest decimal that reads back as it. That keeps their order, and is off by less
than the error of one operation.
"""

import math
import struct
import sys
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

LARGEST = sys.float_info.max


def after(value: float) -> float:
    return math.nextafter(value, math.inf)


def before(value: float) -> float:
    return math.nextafter(value, -math.inf)


def finite(value: float) -> float:
    return max(-LARGEST, min(value, LARGEST))


def literal(value: float) -> str:
    """A double in SMT-LIB.

    >>> literal(6200), literal(-1e-7)
    ('6200.0', '(- 0.0000001)')
    """
    digits = f"{Decimal(repr(abs(float(value)))):f}"
    digits += "" if "." in digits else ".0"
    return f"(- {digits})" if value < 0 else digits


def at_or_below(real: Fraction) -> float:
    """The largest double whose image is not above `real`. It is on the same side of every cutoff."""
    value = float(max(Fraction(-LARGEST), min(real, Fraction(LARGEST))))
    return finite(before(value)) if Fraction(repr(value)) > real else value


def first(holds: Callable[[float], bool], low: float, high: float) -> float:
    """The double from `low` to `high` at which `holds` turns true, or infinity if it is false at `high`.

    >>> first(lambda x: x + 1 > 1, 0, 1)
    1.1102230246251568e-16
    """
    if not holds(high):
        return math.inf
    false, true = _rank(low) - 1, _rank(high)
    while true - false > 1:
        middle = (false + true) // 2
        false, true = (false, middle) if holds(_ranked(middle)) else (middle, true)
    return _ranked(true)


def roundest(low: float, high: float) -> float:
    """A number from `low` to `high` with the fewest digits, and near the middle.

    >>> roundest(6200.000000000001, 6399.999999999999), roundest(0.11, 0.125)
    (6300.0, 0.12)
    """
    middle = low / 2 + high / 2
    return next((value for digits in range(1, 18) if low <= (value := shortened(middle, digits)) <= high), low)


def shortened(value: float, digits: int) -> float:
    return finite(float(f"{value:.{digits}g}"))


def _rank(value: float) -> int:
    size: int = struct.unpack("q", struct.pack("d", abs(value)))[0]
    return -size if value < 0 else size


def _ranked(rank: int) -> float:
    size: float = struct.unpack("d", struct.pack("q", abs(rank)))[0]
    return -size if rank < 0 else size
