"""What a score may count: each column, or the sum of a left and a right one, and which way each may point."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from plainrule.arrays import Floats, Integers
from plainrule.cohorts.columns import Column
from plainrule.cohorts.finder import ColumnFinder
from plainrule.cohorts.labels import in_sentence
from plainrule.cohorts.naming import fresh_name
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import Target
from plainrule.errors import Option, UsageError
from plainrule.models.drafting.draft import Inputs
from plainrule.models.score.writing import Measurement
from plainrule.neuro.groups import load_groups
from plainrule.rules import syntax as s
from plainrule.rules.building import defined
from plainrule.rules.names import identifier
from plainrule.words import listed

Directions: TypeAlias = Mapping[str, str | int] | Sequence[str] | str
"""`{"age": "+"}`, or the same as text: `"age=+, *hippocampus=-"`."""

_SIGNS = {"+": 1, "1": 1, "+1": 1, "up": 1, "-": -1, "-1": -1, "down": -1}
_SIDE = re.compile(r"\b(left|right)\b ?", re.IGNORECASE)
# Two sides are readings of one thing if they go together, and are mostly measured together.
_LEAST_CORRELATION, _LEAST_SHARE_OF_PAIRS = 0.3, 0.9


def directions_of(wishes: Directions, study: Study[Target]) -> Integers:
    """For each column, 1 if higher values may only add points, -1 if lower ones may, and otherwise 0."""
    directions = np.zeros(len(study.columns), np.intp)
    for name, way in _wishes(wishes, study.headers):
        headers = ColumnFinder(study.headers, load_groups()).many([name], Option("direction"))
        for at, column in enumerate(study.columns):
            if column.header in headers:
                if directions[at] == -(sign := _sign(way, column)):
                    raise UsageError(f"`{column.header}` is given both directions", "keep one", Option("direction"))
                directions[at] = sign
    return directions


def _wishes(wishes: Directions, headers: Sequence[str]) -> Iterator[tuple[str, str]]:
    if isinstance(wishes, Mapping):
        yield from ((name, str(way)) for name, way in wishes.items())
        return
    for text in [wishes] if isinstance(wishes, str) else wishes:
        for wish in filter(str.strip, [text] if text.rpartition("=")[0] in headers else text.split(",")):
            name, _, way = map(str.strip, wish.rpartition("="))
            if not name:
                raise UsageError(f"`{way}` has no direction", f"write `{way}=+` or `{way}=-`", Option("direction"))
            yield name, way


def _sign(way: str, column: Column) -> int:
    """Of two categories, the user names the one that adds points."""
    categories = [category.casefold() for category in column.declared.categories]
    signs = dict(zip(categories, (-1, 1), strict=True)) if len(categories) == 2 else {}
    if not categories or categories in (["0", "1"], ["no", "yes"]):
        signs = _SIGNS | signs
    if way.casefold() in signs:
        return signs[way.casefold()]
    if len(categories) > 2:
        problem, remedy = f"`{column.header}` has {len(categories)} categories in no order", "leave it out"
    else:
        problem = f"`{way}` is no direction for `{column.header}`"
        remedy = "write `+` if higher values add points, or `-` if lower ones do"
        remedy = f"name the category that adds points, {listed(categories, 'or')}" if categories else remedy
    raise UsageError(problem, remedy, Option("direction"))


@dataclass(frozen=True, slots=True, eq=False)
class Items:
    """The candidates for a score. `X` has a column for each, which is the sum of its `parts`."""

    parts: list[tuple[Column, ...]]
    X: Floats
    directions: Integers

    @staticmethod
    def of(study: Study, directions: Integers, with_sums: bool) -> "Items":
        columns = study.columns
        groups: list[tuple[int, ...]] = [(at,) for at in range(len(columns))]
        # What the luckiest of so many equal pairs would gain by chance.
        chance = 2 * math.log(max(len(columns), 8)) * len(study) / study.head_count
        for left, right in _sides(columns) if with_sums else ():
            values = columns[left].values, columns[right].values
            if directions[left] == directions[right] and _are_alike(*values, study.target.codes, chance):
                groups[left], groups[right] = (left, right), ()
        kept = [group for group in groups if group]
        X = np.array([sum(columns[at].values for at in group) for group in kept]).T
        return Items([tuple(columns[at] for at in group) for group in kept], X, directions[[one[0] for one in kept]])

    @property
    def levels(self) -> list[int]:
        return [len(parts[0].declared.categories) for parts in self.parts]

    def declared(
        self, chosen: Sequence[int], study: Study, reserved: Iterable[str]
    ) -> tuple[Inputs, list[s.Define], list[Measurement]]:
        """The inputs and the sums that the chosen items need, and what each of them reads."""
        taken, sums = list(reserved), dict[int, s.Define]()
        inputs = Inputs.of((column for at in chosen for column in self.parts[at]), study, taken)
        taken += [declared.name for declared in inputs.statements]
        for at in dict.fromkeys(at for at in chosen if len(self.parts[at]) == 2):
            left, right = (inputs[column] for column in self.parts[at])
            label = f"Total {in_sentence(_SIDE.sub('', left.label or '').strip(' ,'))}"
            taken.append(fresh_name(identifier(label), [*taken, *study.headers]))
            total = s.Chain(s.Name(left.name), (("+", s.Name(right.name)),))
            sums[at] = defined(taken[-1], f"{label} (left plus right)", total, left.unit)
        return inputs, list(sums.values()), [sums.get(at) or inputs[self.parts[at][0]] for at in chosen]


def _sides(columns: Sequence[Column]) -> list[tuple[int, int]]:
    """The positions of each left and right measurement of one thing, in one unit."""
    found: dict[s.Input, dict[str, int]] = {}
    for at, declared in enumerate(column.declared for column in columns):
        sides = _SIDE.findall(declared.label or "")
        if len(sides) == 1 and not declared.categories and (rest := _SIDE.sub("", declared.label or "")):
            found.setdefault(replace(declared, label=rest.casefold(), codes=()), {})[sides[0].casefold()] = at
    return [(pair["left"], pair["right"]) for pair in found.values() if len(pair) == 2]


def _are_alike(left: Floats, right: Floats, y: Integers, chance: float) -> bool:
    """Whether the sum loses nothing: an illness of one side shows in the difference, by a chi-square over `chance`."""
    both = ~np.isnan(left + right)
    if both.sum() < _LEAST_SHARE_OF_PAIRS * (~np.isnan(np.fmax(left, right))).sum():
        return False
    left, right, y = left[both], right[both], y[both]
    with np.errstate(all="ignore"):
        r = np.corrcoef([left, right, left + right, left - right, y])
        partial = (r[3, 4] - r[2, 3] * r[2, 4]) ** 2 / ((1 - r[2, 3] ** 2) * (1 - r[2, 4] ** 2))
    return bool(r[0, 1] >= _LEAST_CORRELATION and not len(y) * partial > chance)
