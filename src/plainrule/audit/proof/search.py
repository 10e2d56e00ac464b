"""Steers a computed value to a target by running the engine, whatever functions it is made of."""

import math
from collections.abc import Iterable
from random import Random

from plainrule.audit.proof.space import Point, Space, cutoffs_of
from plainrule.engine.plan import Plan
from plainrule.rules import syntax as s

_DRAWS = 40
_HALVINGS = 60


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
        return all((value > cut, value < cut) == (target > cut, target < cut) for cut in cutoffs) and value == value

    near, value = start, value_at(start)
    if arrived(value) or not movable:
        return start
    draws = (start.having({one: space.axes[one].draw(chance, False) for one in movable}) for _ in range(_DRAWS))
    far = next((point for point in draws if (value_at(point) - target) * (value - target) <= 0), None)
    for _ in range(_HALVINGS if far else 0):
        assert far
        middle = start.having({one: float(near.cells[one]) / 2 + float(far.cells[one]) / 2 for one in movable})
        if arrived(found := value_at(middle)):
            return middle
        near, far = (middle, far) if (found - target) * (value - target) > 0 else (near, middle)
    return start
