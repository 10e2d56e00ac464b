"""Steers a computed value to a target by running the engine, whatever functions it is made of."""

import math
from collections.abc import Iterable
from random import Random

from plainrule.audit.proof.space import Point, Space, cutoffs_of
from plainrule.engine.plan import Plan
from plainrule.rules import syntax as s

_STEPS = 120
_STRIDES = (1.0, 1.0, 0.3, 0.1, 0.01, 0.001)


def inputs_behind(names: Iterable[str], plan: Plan) -> list[str]:
    """The inputs that these values are computed from, directly or not."""
    needed = set(names)
    for name, step in reversed(list(plan.steps.items())):
        if name in needed:
            needed.update(s.names_in(*s.terms_of(step)))
    return [name for name in plan.inputs if name in needed]


def aim(space: Space, start: Point, position: int, name: str, target: float, chance: Random) -> Point:
    """A point like `start` at which `name`, in the rule set at `position`, lies between the same cutoffs as `target`.

    If there is none to be found, the result is `start`.
    """
    cutoffs = [cutoff for rules in space.rulesets for cutoff in cutoffs_of(name, rules)] or [target]
    behind = inputs_behind([name], space.rulesets[position].plan)
    movable = [one for one in behind if isinstance(start.cells.get(one), float)]

    def value_at(point: Point) -> float:
        traces = space.run(point)
        return traces[position].evidence.values[name] if traces else math.nan

    def arrived(value: float) -> bool:
        return all((value > cut, value < cut) == (target > cut, target < cut) for cut in cutoffs) and not math.isnan(
            value
        )

    def between(near: Point, far: Point, share: float) -> Point:
        cells = {one: float(near.cells[one]) * (1 - share) + float(far.cells[one]) * share for one in movable}
        return start.having(cells)

    near, value, far = start, value_at(start), None
    # Climb towards the target until a step passes it, and then halve that step.
    for _ in range(_STEPS if movable and not arrived(value) else 0):
        drawn = far or start.having({one: space.axes[one].number(chance) for one in movable})
        tried = between(near, drawn, 0.5 if far else chance.choice(_STRIDES))
        if arrived(found := value_at(tried)):
            return tried
        if (found - target) * (value - target) < 0:
            far = tried
        elif far or math.isnan(value) or abs(found - target) < abs(value - target):
            near, value = tried, found
    return start
