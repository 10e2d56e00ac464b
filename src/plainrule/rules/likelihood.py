"""The ratio of two Gaussian densities (Zheng et al. 2023, equation 3)."""

import math

from plainrule.rules import syntax as s

_LARGEST_LOG_RATIO = 690.0
"""A ratio stops at about 1e300, so that one far out in a tail is huge and not unknown."""


def turning_point(first: s.Density, second: s.Density) -> float | None:
    """Where the ratio would turn back, which it does only when the spreads differ."""
    precisions = first.sd.value**-2, second.sd.value**-2
    if precisions[0] == precisions[1]:
        return None
    return (first.mean.value * precisions[0] - second.mean.value * precisions[1]) / (precisions[0] - precisions[1])


def ratio_formula(ratio: s.Likelihood) -> s.Expression:
    """The ratio as an ordinary formula, held at its turning point so that it moves one way only."""
    first, second = ratio.densities
    value: s.Expression = ratio.subject
    turn = turning_point(first, second)
    if turn is not None:
        value = s.Call("min" if turn > first.mean.value else "max", (value, s.Number(turn)))

    def half_square(density: s.Density) -> s.Expression:
        z = s.Chain(s.Chain(value, (("-", density.mean),)), (("/", density.sd),))
        return s.Chain(s.Call("square", (z,)), (("/", s.Number(2.0)),))

    spread = s.Number(math.log(second.sd.value / first.sd.value))
    log_ratio = s.Chain(spread, (("-", half_square(first)), ("+", half_square(second))))
    return s.Call("exp", (s.Call("min", (log_ratio, s.Number(_LARGEST_LOG_RATIO))),))


def value_at_ratio(first: s.Density, second: s.Density, ratio: float = 1.0) -> float | None:
    """The measurement at which the ratio has this value, if it ever does.

    >>> value_at_ratio(s.Density("ill", s.Number(4), s.Number(1)), s.Density("well", s.Number(6), s.Number(1)))
    5.0
    """
    if ratio <= 0:
        return None
    # In units of the first density, log ratio = a z² + b z + c.
    distance = (second.mean.value - first.mean.value) / first.sd.value
    precision = (first.sd.value / second.sd.value) ** 2
    a, b = (precision - 1) / 2, -distance * precision
    c = distance**2 * precision / 2 - math.log(precision) / 2 - math.log(ratio)
    discriminant = b * b - 4 * a * c
    if discriminant < 0:
        return None
    # This root lies on the means' side of the turning point, and stays accurate as the spreads become equal.
    return first.mean.value - first.sd.value * 2 * c / (b + math.copysign(math.sqrt(discriminant), b))
