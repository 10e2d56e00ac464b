"""A decision tree, as one rule for each leaf."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from plainrule.arrays import Floats, Integers
from plainrule.engine.rounding import rounded
from plainrule.models.compiling.agreement import last_holding
from plainrule.models.compiling.classes import Classes
from plainrule.models.compiling.features import Feature
from plainrule.models.compiling.fitted import Member
from plainrule.models.compiling.inputs import ModelInputs, Translation
from plainrule.models.drafting.draft import all_of
from plainrule.models.validation.results import PREDICTION
from plainrule.rules import syntax as s
from plainrule.rules.building import commented

_LONG_CUTOFFS = "The tree compares in single precision. Each cutoff has the digits that put every value on its side."


class _Cells(NamedTuple):
    """Some of what a column can hold: numbers above `low` and at most `high`, or categories, and perhaps a gap."""

    low: float
    high: float
    positions: frozenset[int] | None
    gap: bool

    def within(self, other: "_Cells") -> "_Cells":
        positions = self.positions and self.positions & (other.positions or frozenset())
        return _Cells(max(self.low, other.low), min(self.high, other.high), positions, self.gap and other.gap)

    @property
    def has_values(self) -> bool:
        return self.low < self.high and self.positions != frozenset()


Box = dict[int, _Cells]
"""What each column that is tested on the way to a node can hold there."""


class _Reached(NamedTuple):
    node: int
    box: Box


class TreeLeaves:
    def __init__(self, member: Member, inputs: ModelInputs) -> None:
        self._member, self._inputs, self._tree = member, inputs, member.final.tree_
        self._sides: dict[int, tuple[_Cells, _Cells]] = {}
        for at in np.unique(self._tree.feature[self._tree.children_left >= 0]).tolist():
            nodes = np.flatnonzero((self._tree.feature == at) & (self._tree.children_left >= 0))
            sides = _sides(member.features[at], self._tree.threshold[nodes], inputs)
            self._sides |= dict(zip(nodes.tolist(), sides, strict=True))
        self._reached = list(self._walk())
        leaves = [place for place in self._reached if place.node not in self._sides]
        self._nodes = [leaf.node for leaf in leaves]
        self._rules = [s.Rule(f"leaf_{at}", _condition(leaf.box, inputs)) for at, leaf in enumerate(leaves, 1)]

    def as_scores(self, scores: Sequence[s.Block]) -> Translation:
        """An estimate, or a fold's probability of each class or of the second of two."""
        values = self._member.calibrated(self._tree.value[self._nodes, 0])[:, -len(scores) :]
        sizes = self._tree.n_node_samples[self._nodes]
        comments = commented("score", f"Exactly one rule holds.\n{_LONG_CUTOFFS}")
        blocks = []
        for score, column in zip(scores, values.T.tolist(), strict=True):
            leaves = zip(self._rules, column, sizes, strict=True)
            rules = (replace(rule, adds=s.Number(rounded(value)), say=_held(size)) for rule, value, size in leaves)
            blocks.append(replace(score, rules=tuple(rules), comments=comments))
        return self._translation(blocks)

    def as_decision(self, classes: Classes) -> Translation:
        tree, nodes = self._tree, self._nodes
        sizes, shares = tree.n_node_samples[nodes], self._member.calibrated(tree.value[nodes, 0])
        counts = _counts(tree.value[nodes, 0] * tree.weighted_n_node_samples[nodes, None], sizes)
        winners = classes.threshold.chosen(shares) if classes.threshold else shares.argmax(axis=1)
        rules = []
        for at, winner in enumerate(winners.tolist()):
            stated = zip(classes.outcomes, shares[at].tolist(), strict=True)
            rule = replace(
                self._rules[at],
                outcome=classes.outcomes[winner],
                say=classes.verdict(winner) + (f" {_held(sizes[at])}" if counts is None else ""),
                probabilities=tuple((outcome, rounded(share)) for outcome, share in stated if share),
                support=None if counts is None else (int(counts[at, winner]), int(sizes[at])),
            )
            rules.append(rule)
        probabilities = (
            classes.probability(position, s.Probability(classes.outcomes[position], s.Name(PREDICTION)))
            for position in classes.probabilities
        )
        return self._translation([classes.decision(rules, _LONG_CUTOFFS), *probabilities])

    def _translation(self, statements: Sequence[s.Computed]) -> Translation:
        probes = np.reshape(list(self._probes()), (-1, len(self._inputs.columns)))
        return Translation(tuple(statements), lambda rows: np.zeros(len(rows)), probes)

    def _column(self, node: int) -> int:
        return int(self._member.features[self._tree.feature[node]].column)

    def _walk(self) -> Iterator[_Reached]:
        """Every node that can be reached, from left to right. A branch for gaps that no step fills is left out."""
        pending = [_Reached(0, {})]
        while pending:
            node, box = place = pending.pop()
            yield place
            if node in self._sides:
                column, children = self._column(node), (self._tree.children_right[node], self._tree.children_left[node])
                for child, side in zip(children, self._sides[node][::-1], strict=True):
                    cells = side.within(box.get(column, side))
                    pending += [_Reached(int(child), box | {column: cells})] if cells.has_values or cells.gap else []

    def _probes(self) -> Iterator[Floats]:
        """At each split, a row at its cutoff, one just beyond it, one with each category and one with a gap."""
        inputs = self._inputs
        for node, box in self._reached:
            if node in self._sides:
                column, cutoff = self._column(node), self._sides[node][0].high
                values = (
                    [cutoff, math.nextafter(cutoff, math.inf)] if math.isfinite(cutoff) else [inputs.typical[column]]
                )
                values += [
                    *range(len(inputs.columns[column].levels)),
                    *([math.nan] if inputs.takes_gaps[column] else []),
                ]
                row = _row_in(box, inputs)
                yield from (np.where(np.arange(len(row)) == column, value, row) for value in values)


def _sides(feature: Feature, thresholds: Floats, inputs: ModelInputs) -> Iterator[tuple[_Cells, _Cells]]:
    """For each split of this feature, what goes left and what goes right."""

    def goes_left(values: Floats) -> Any:
        return values.astype(np.float32) <= thresholds

    takes_gaps = bool(inputs.takes_gaps[feature.column])
    gaps = goes_left(np.array([inputs.for_gap(feature)])).tolist()
    if inputs.is_category[feature.column]:
        for lefts, gap in zip(goes_left(inputs.by_category(feature)[:, None]).T, gaps, strict=True):
            left, right = (frozenset(np.flatnonzero(side).tolist()) for side in (lefts, ~lefts))
            yield _Cells(-math.inf, math.inf, left, gap), _Cells(-math.inf, math.inf, right, takes_gaps and not gap)
        return
    cutoffs = last_holding(lambda values: goes_left(inputs.for_values(feature, values)), len(thresholds))
    for cutoff, gap in zip(cutoffs.tolist(), gaps, strict=True):
        yield _Cells(-math.inf, cutoff, None, gap), _Cells(cutoff, math.inf, None, takes_gaps and not gap)


def _row_in(box: Box, inputs: ModelInputs) -> Floats:
    row = inputs.typical.copy()
    for column, cells in box.items():
        inside = min(max(row[column], math.nextafter(cells.low, math.inf)), cells.high)
        row[column] = min(cells.positions or [inside]) if cells.has_values else math.nan
    return row


def _condition(box: Box, inputs: ModelInputs) -> s.Condition | None:
    return all_of([test for column, cells in box.items() for test in _tests(column, cells, inputs)])


def _tests(column: int, cells: _Cells, inputs: ModelInputs) -> list[s.Condition]:
    if not cells.has_values:
        return [inputs.is_missing(column)]
    name, unit = s.Name(inputs.inputs[column].name), inputs.inputs[column].unit
    ends = ((s.Relation.ABOVE, cells.low), (s.Relation.AT_MOST, cells.high))
    tests: list[s.Condition] = [
        s.Comparison(name, side, s.Number(end, unit)) for side, end in ends if math.isfinite(end)
    ]
    if cells.positions:
        tests = [inputs.is_one_of(column, cells.positions)]
    if cells.gap:
        return [s.Or((inputs.is_missing(column), given))] if (given := all_of(tests)) else []
    # Where the tree asked only whether there is a value, the last test holds for any, and is unknown for a gap.
    return inputs.if_given(column, *tests) or [s.Comparison(name, s.Relation.EQUAL, name)]


def _counts(weights: Floats, sizes: Integers) -> Floats | None:
    """The cases of each class in each leaf. A tree keeps only their weights, which one factor for each class undoes.

    None where the cases had weights of their own.
    """
    factors = 1 + np.linalg.lstsq(weights, sizes - weights.sum(axis=1))[0]
    counts = np.rint(weights * factors)
    whole = np.allclose(counts, weights * factors, rtol=0, atol=1e-6) and (counts.sum(axis=1) == sizes).all()
    return counts if whole and ((counts > 0) == (weights > 0)).all() else None


def _held(size: int) -> str:
    return f"This group held {size} of the training cases."
