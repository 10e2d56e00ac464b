"""The paths through a tree, each with its conditions merged to one for each measurement."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from plainrule.models.additive.terms import shortest_cutoff
from plainrule.models.c45 import Leaf, NominalSplit, NumericSplit, Tree
from plainrule.rules import syntax as s

# The ways round a gap can multiply at every split, and the simplest few are all that a reader wants.
_MOST_WAYS = 64


@dataclass(frozen=True, slots=True)
class Bounds:
    """The values above `low` and at most `high`. For a category, these are positions."""

    low: float
    high: float
    takes_gaps: bool
    """Whether a case without the value goes this way, the heavier one at every split."""

    def __and__(self, other: "Bounds") -> "Bounds":
        return Bounds(max(self.low, other.low), min(self.high, other.high), self.takes_gaps and other.takes_gaps)

    def covers(self, other: "Bounds") -> bool:
        return self.low <= other.low and other.high <= self.high

    def tests(self, declared: s.Input) -> list[s.Condition]:
        name = s.Name(declared.name)
        if declared.categories:
            return [s.Membership(name, (declared.categories[int(self.high)],))]
        ends = ((s.Relation.ABOVE, self.low), (s.Relation.AT_MOST, self.high))
        return [s.Comparison(name, side, s.Number(end, declared.unit)) for side, end in ends if math.isfinite(end)]


Region = Mapping[int, Bounds]
"""Bounds by column, all of which must hold."""


@dataclass(frozen=True, slots=True)
class Path:
    region: Region
    weights: tuple[float, ...]
    """The training rows of each class at its end, or at the split above if none came this way."""
    is_empty: bool = False


def branch_bounds(split: NominalSplit | NumericSplit) -> list[Bounds]:
    heaviest = split.shares.index(max(split.shares))
    if isinstance(split, NominalSplit):
        return [Bounds(code - 1, code, code == heaviest) for code in range(len(split.branches))]
    cutoff = 0.0 - shortest_cutoff(-split.next_value, -split.threshold)
    return [Bounds(-math.inf, cutoff, heaviest == 0), Bounds(cutoff, math.inf, heaviest == 1)]


def paths(tree: Tree, above: Path | None = None) -> Iterator[Path]:
    """One for each leaf, from left to right."""
    region = above.region if above else {}
    if isinstance(tree, Leaf):
        yield Path(region, tree.class_weights) if tree.weight or not above else Path(region, above.weights, True)
        return
    for bounds, branch in zip(branch_bounds(tree), tree.branches, strict=True):
        yield from paths(branch, Path(_meet(region, {tree.column: bounds}), tree.class_weights))


def overlap(first: Region, second: Region) -> bool:
    return all(bounds.low < bounds.high for bounds in _meet(first, second).values())


def ways_round_gaps(tree: Tree, wanted: Sequence[bool]) -> list[Region]:
    """Regions that skip a split, yet reach only the leaves marked in `wanted`. The simplest come first."""
    leaves = [path.region for path, marked in zip(paths(tree), wanted, strict=True) if marked]
    sure = _sure_regions(tree, iter(wanted))
    return [region for region in sure if not any(_covers(leaf, region) for leaf in leaves)]


def _sure_regions(tree: Tree, wanted: Iterator[bool]) -> list[Region]:
    if isinstance(tree, Leaf):
        return [{}] if next(wanted) else []
    below = [_sure_regions(branch, wanted) for branch in tree.branches]
    # A known value takes one branch. Without it, the case must be sure in every branch.
    known = [
        _meet({tree.column: bounds}, region)
        for bounds, regions in zip(branch_bounds(tree), below, strict=True)
        for region in regions
    ]
    unknown = reduce(_common, ([region for region in regions if tree.column not in region] for regions in below))
    return _simplest([*unknown, *known])


def _common(first: list[Region], second: list[Region]) -> list[Region]:
    return _simplest([_meet(one, other) for one in first for other in second if overlap(one, other)])


def _simplest(regions: list[Region]) -> list[Region]:
    kept: list[Region] = []
    for region in sorted(regions, key=len):
        if len(kept) < _MOST_WAYS and not any(_covers(other, region) for other in kept):
            kept = [*(other for other in kept if not _covers(region, other)), region]
    return kept


def _meet(first: Region, second: Region) -> Region:
    return {**first, **{column: first.get(column, bounds) & bounds for column, bounds in second.items()}}


def _covers(wide: Region, narrow: Region) -> bool:
    return all(column in narrow and bounds.covers(narrow[column]) for column, bounds in wide.items())
