"""Whether any mix of a reference's groups could have given a batch.

However the groups are mixed, at most a tenth of the cases lie above the highest of their 90th centiles, and at most
half above the highest median; and likewise below. Counting the cases beyond such a bound assumes no shape of
distribution, so ratings and long tails raise no false alarm.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plainrule.engine import RuleSet
from plainrule.engine.sweep import Numbers
from plainrule.models.reference.observing import Observed
from plainrule.models.reference.yardstick import SDS_IN_RANGE, Yardstick, yardsticks

FEWEST_JUDGED = 5
FEWEST_FOR_A_NEAR_STOP = 10
"""Fewer rows than this may be one unusual person's visits."""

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


@dataclass(frozen=True, slots=True)
class Shift:
    """A measurement on which a batch differs from every mix of the reference's groups."""

    name: str
    stops: bool
    direction: int
    beyond: int
    cases: int
    median: float
    """Of the shifted cases, in the measurement's unit."""
    nearest: float
    """The median of the nearest group."""
    spread: float
    """The standard deviation of the shifted cases, on the yardstick's scale."""


def watched(rules: RuleSet) -> list[Yardstick]:
    """What a batch is judged on. A z score allows for age and head size better than a trend, so it takes over."""
    reference = rules.file.reference
    found = yardsticks(rules, reference) if reference else []
    names = {own.name for own in found}
    normed = {norm.subject.name for norm in rules.checked.logic.norms if norm.names.z in names}
    return [own for own in found if own.name not in normed]


def shifts(sticks: list[Yardstick], observed: Observed) -> list[Shift]:
    """The gravest shift in each measurement that has one."""
    return [shift for stick in sticks if (shift := next(_shifts(stick, observed, len(sticks)), None))]


def _shifts(stick: Yardstick, observed: Observed, tried: int) -> Iterator[Shift]:
    values = observed.every[stick.name]
    known, plausible = ~np.isnan(stick.scaled(values)), ~np.isnan(observed.usable[stick.name])
    # A batch may well be of small heads, so only a wholly other scale of head size stops it.
    tests = (_FAR, _TAILS) if stick.name == "intracranial" else (_FAR, _NEAR, _TAILS, _MIDDLE)
    for test in (test for test in tests if known.sum() >= test.fewest):
        for direction in (-1, 1):
            beyond = _beyond(stick, observed, test, direction)
            # Rows that are implausible anyway cast doubt on the others only if those lean the same way.
            leaning = not plausible.any() or beyond[plausible].mean() > test.share
            if leaning and _is_too_many(values[beyond], int(known.sum()), test, stick, tried):
                shifted = values[known if beyond.sum() > known.sum() / 2 else beyond]
                scaled = stick.scaled(shifted)
                spread = _SD_PER_MAD * float(np.median(np.abs(scaled - np.median(scaled))))
                medians = [summary.centiles[1] for summary in stick.summaries.values()]
                nearest = max(medians) if direction > 0 else min(medians)
                counts = int(beyond.sum()), int(known.sum())
                yield Shift(stick.name, test.stops, direction, *counts, float(np.median(shifted)), nearest, spread)


def _beyond(stick: Yardstick, observed: Observed, test: _Test, direction: int) -> np.typing.NDArray[np.bool_]:
    """The cases that are beyond the bound of every group, however far the trends are carried."""
    values = observed.every[stick.name]
    further = test.widths * stick.width + (_illness(stick, direction) if test.stops else 0.0)
    beyond = np.ones(len(values), np.bool_)
    for group in stick.summaries:
        bound = stick.centiles(group)[1 if test.tail == 0.5 else 1 + direction]
        for within_range in (False, True):
            beyond &= direction * (stick.adjusted(values, observed, group, within_range) - bound) > further
    return beyond


def _illness(stick: Yardstick, direction: int) -> float:
    """How much further a clinic of sicker patients than the reference's could lie."""
    if len(stick.summaries) == 1:
        return 0.0 if stick.name == "intracranial" else _UNSEEN_ILLNESS_SDS * stick.width / SDS_IN_RANGE
    controls = stick.reference.controls
    starts = [float(stick.centiles(controls)[1])] if controls and controls in stick.summaries else stick.medians
    return max(direction * (median - start) for median in stick.medians for start in starts)


def _is_too_many(beyond: Numbers, cases: int, test: _Test, stick: Yardstick, tried: int) -> bool:
    share = len(beyond) / cases
    # The bound is itself an estimate, from the smallest group at worst.
    smallest = min(group.cases for group in stick.summaries)
    expected = min(test.tail + (1 + test.stops) * math.sqrt(test.tail * (1 - test.tail) / smallest), 0.99)
    # Copies of one row, or one missing-value code, are not many cases.
    if share <= max(test.share, expected) or len(np.unique(beyond)) < _FEWEST_DISTINCT:
        return False
    # Chernoff's bound on the binomial tail.
    pairs = ((share, expected), (1 - share, 1 - expected))
    return cases * sum(seen * math.log(seen / due) for seen, due in pairs if seen) > math.log(tried / test.chance)


def resemblance(shift: Shift, stick: Yardstick, observed: Observed) -> tuple[float, float] | None:
    """How many standard errors some cases lie from an earlier shifted batch, and from the reference."""
    values = stick.scaled(observed.every[stick.name])
    values = values[~np.isnan(values)]
    if not len(values):
        return None
    median, usual = float(np.median(values)), stick.width / SDS_IN_RANGE or math.ulp(0)
    count = math.sqrt(max(len(values) / 2, 1))
    # To lie further out than the shifted batch is not to differ from it.
    from_shift = max(shift.direction * (float(stick.scaled(np.array(shift.median))) - median), 0)
    from_reference = max(median - max(stick.medians), min(stick.medians) - median, 0)
    return count * from_shift / max(shift.spread, usual), count * from_reference / usual
