"""Whether any mix of a reference's groups could have given a batch.

However the groups are mixed, at most a tenth of the cases lie above the highest of their 90th centiles, and at most
half above the highest median; and likewise below. Counting the cases beyond such a bound assumes no shape of
distribution, so ratings and long tails raise no false alarm.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from plainrule.arrays import Flags, Floats, Integers
from plainrule.engine import RuleSet
from plainrule.models.drift.scale import SDS_IN_RANGE, Observed, ReferenceScale, yardsticks

FEWEST_JUDGED = 5
FEWEST_FOR_A_NEAR_STOP = 10
"""Fewer rows than this may be one unusual person's visits."""
WINDOWS = (12, 30)
"""How many of a source's latest patients are judged together: few to see a gross change soon, more for a lesser."""

_LOOKS = 10
"""A source is looked at with every patient, but windows overlap: 50 looks are about this many separate chances."""
_FEWEST_DISTINCT = 4
_UNSEEN_ILLNESS_SDS = 2
_SD_PER_MAD = 1.4826


@dataclass(frozen=True, slots=True)
class _Test:
    stops: bool
    tail: float
    """The share of each group that lies beyond the bound."""
    widths: float
    """How much further out the bound is put, in ranges from 10th to 90th centile."""
    share: float
    """The share of the batch that must lie beyond it."""
    fewest: int
    chance: float
    """How likely a false alarm may be, over all measurements."""


_FAR = _Test(stops=True, tail=0.1, widths=1, share=0.25, fewest=FEWEST_JUDGED, chance=0.002)
_NEAR = _Test(stops=True, tail=0.1, widths=0, share=0.5, fewest=FEWEST_FOR_A_NEAR_STOP, chance=0.002)
_TAILS = _Test(stops=False, tail=0.1, widths=0, share=0.25, fewest=FEWEST_JUDGED, chance=0.05)
_MIDDLE = _Test(stops=False, tail=0.5, widths=0, share=0.6, fewest=FEWEST_JUDGED, chance=0.05)
_CLEAR = replace(_MIDDLE, widths=0.1, share=0.5)
"""Cases that are much alike all lie on one side of a median, however near. So `_MIDDLE` also needs the batch's own
median to be a quarter of an SD away, which is what its share means for cases with the usual spread."""
_BOUNDS = tuple(product((_FAR, _NEAR, _TAILS, _MIDDLE, _CLEAR), (-1, 1)))
"""Each test on each side, gravest first."""


@dataclass(frozen=True, slots=True)
class Shift:
    """A measurement on which a batch differs from every mix of the reference's groups."""

    name: str
    stops: bool
    direction: int
    beyond: int
    cases: int
    median: float
    """The median of the shifted cases, in the measurement's unit."""
    nearest: float
    """The median of the nearest group."""
    spread: float
    """The standard deviation of the shifted cases, on the yardstick's scale."""
    rows: tuple[int, ...] = ()
    """The cases that lie beyond the bound."""


def reference_scales(rules: RuleSet) -> list[ReferenceScale]:
    """What a batch is judged on. A z score allows for age and head size better than a trend, so it takes over."""
    reference = rules.file.reference
    found = yardsticks(rules, reference) if reference else []
    names = {scale.name for scale in found}
    normed = {norm.subject.name for norm in rules.checked.logic.norms if norm.names.z in names}
    return [scale for scale in found if scale.name not in normed]


@dataclass(frozen=True, slots=True)
class ScaledSample:
    """Where some cases lie on one yardstick. That does not depend on which of them are judged together."""

    stick: ReferenceScale
    values: Floats
    known: Flags
    plausible: Flags
    beyond: Flags
    """For each case, whether it is beyond each of `_BOUNDS`."""


def measurements(sticks: Sequence[ReferenceScale], observed: Observed) -> list[ScaledSample]:
    found = []
    for stick in sticks:
        values = observed.every[stick.name]
        known, plausible = ~np.isnan(stick.scaled(values)), ~np.isnan(observed.usable[stick.name])
        found.append(ScaledSample(stick, values, known, plausible, _beyond(stick, observed)))
    return found


def shifts(measured: Sequence[ScaledSample], rows: Integers, looks: int = 1) -> list[Shift]:
    """The gravest shift in each measurement that has one. The chance of a false alarm is shared among `looks`."""
    return [shift for one in measured if (shift := next(_shifts(one, rows, looks * len(measured)), None))]


def recent_shifts(measured: Sequence[ScaledSample], rows: Integers, new: int) -> list[Shift]:
    """The shifts in a source's latest patients. `rows` are newest first, and the first `new` were judged already."""
    found: list[Shift] = []
    for size in sorted({min(size, len(rows)) for size in WINDOWS}):
        if size > new and not stopping(found):
            found = shifts(measured, rows[:size], _LOOKS)
    return found


def stopping(found: Sequence[Shift]) -> list[Shift]:
    return [shift for shift in found if shift.stops]


def _shifts(measured: ScaledSample, rows: Integers, tried: int) -> Iterator[Shift]:
    stick, known, table = measured.stick, measured.known[rows], measured.beyond[rows]
    cases = int(known.sum())
    counts = table.sum(axis=0).tolist()
    for at, (count, (test, direction)) in enumerate(zip(counts, _BOUNDS, strict=True)):
        if test is _CLEAR or cases < test.fewest or count <= test.share * cases:
            continue
        if test is _MIDDLE and counts[_BOUNDS.index((_CLEAR, direction))] <= _CLEAR.share * cases:
            continue
        values, beyond, plausible = measured.values[rows], table[:, at], measured.plausible[rows]
        # Rows that are implausible anyway cast doubt on the others only if those lean the same way.
        leaning = not plausible.any() or beyond[plausible].mean() > test.share
        if leaning and _is_too_many(values[beyond], cases, test, stick, tried):
            shifted = values[known if count > cases / 2 else beyond]
            scaled = stick.scaled(shifted)
            spread = _SD_PER_MAD * float(np.median(np.abs(scaled - np.median(scaled))))
            medians = [summary.centiles[1] for summary in stick.summaries.values()]
            median, nearest = float(np.median(shifted)), max(medians) if direction > 0 else min(medians)
            outliers = tuple(rows[beyond].tolist())
            yield Shift(stick.name, test.stops, direction, count, cases, median, nearest, spread, outliers)


def _beyond(stick: ReferenceScale, observed: Observed) -> Flags:
    """A case is beyond a bound if it is so for every group, however far the trends are carried.

    A value that ties with a centile is not beyond it. Most of a count or rating can lie there, and a trend or the
    centile's rounding would push them all to one side.
    """
    values, width = observed.every[stick.name], stick.width
    illness = {direction: _illness(stick, direction) for direction in (-1, 1)}
    beyond = np.ones((len(values), len(_BOUNDS)), np.bool_)
    for group, within_range in product(stick.summaries, (False, True)):
        adjusted, centiles = stick.adjusted(values, observed, group, within_range), stick.centiles(group)
        ties = stick.ties(values, group)
        for at, (test, direction) in enumerate(_BOUNDS):
            further = test.widths * width + (illness[direction] if test.stops else 0.0)
            centile = 1 if test.tail == 0.5 else 1 + direction
            beyond[:, at] &= (direction * (adjusted - centiles[centile]) > further) & ~ties[:, centile]
    # A batch may well be of small heads, so only a wholly other scale of head size stops it.
    if stick.name == "intracranial":
        beyond &= [test in (_FAR, _TAILS) for test, _ in _BOUNDS]
    return beyond


def _illness(stick: ReferenceScale, direction: int) -> float:
    """How much further a clinic of sicker patients than the reference's could lie."""
    if len(stick.summaries) == 1:
        return 0.0 if stick.name == "intracranial" else _UNSEEN_ILLNESS_SDS * stick.width / SDS_IN_RANGE
    controls = stick.reference.controls
    starts = [float(stick.centiles(controls)[1])] if controls and controls in stick.summaries else stick.medians
    return max(direction * (median - start) for median in stick.medians for start in starts)


def _is_too_many(beyond: Floats, cases: int, test: _Test, stick: ReferenceScale, tried: int) -> bool:
    share = len(beyond) / cases
    # The bound is itself an estimate, from the smallest group at worst.
    smallest = min(group.cases for group in stick.summaries)
    expected = min(test.tail + (1 + test.stops) * math.sqrt(test.tail * (1 - test.tail) / smallest), 0.99)
    # Copies of one row, or one missing-value code, are not many cases.
    if share <= expected or len(np.unique(beyond)) < _FEWEST_DISTINCT:
        return False
    # Chernoff's bound on the binomial tail.
    pairs = ((share, expected), (1 - share, 1 - expected))
    return cases * sum(seen * math.log(seen / due) for seen, due in pairs if seen) > math.log(tried / test.chance)


def distances(earlier: Sequence[Shift], measured: Sequence[ScaledSample], rows: Integers) -> tuple[float, float] | None:
    """How many standard errors these cases lie from an earlier shifted batch, and from the reference."""
    pairs = []
    for shift, one in product(earlier, measured):
        if shift.name == one.stick.name and one.known[rows].any():
            stick, values = one.stick, one.stick.scaled(one.values[rows][one.known[rows]])
            median, usual = float(np.median(values)), stick.width / SDS_IN_RANGE or math.ulp(0)
            count = math.sqrt(max(len(values) / 2, 1))
            # To lie further out than the shifted batch is not to differ from it.
            from_shift = max(shift.direction * (float(stick.scaled(np.array(shift.median))) - median), 0)
            from_reference = max(median - max(stick.medians), min(stick.medians) - median, 0)
            pairs.append((count * from_shift / max(shift.spread, usual), count * from_reference / usual))
    if not pairs:
        return None
    from_shift, from_reference = np.median(pairs, axis=0).tolist()
    return from_shift, from_reference
