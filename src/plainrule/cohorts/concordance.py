"""Harrell's C-index of a score for censored times, without going through every pair."""

import numpy as np

from plainrule.arrays import Flags, Floats, Integers


def concordance(scores: Floats, times: Floats, events: Flags) -> tuple[float, Floats] | None:
    """Of the pairs whose order is known, the share in which the higher score had the earlier event. A tie is half.

    What each row adds to its error comes with it. None if no pair can be ordered.

    >>> concordance(np.array([3, 1, 2.0]), np.array([1, 2, 3.0]), np.array([True, True, False]))[0]
    0.6666666666666666
    """
    ranks = np.unique(scores, return_inverse=True)[1]
    # Someone who is censored at the time of an event has outlived it.
    order = 2 * np.unique(times, return_inverse=True)[1] + ~events
    everyone = np.ones(len(times), np.bool_)
    later, net_later = _above(order, ranks, everyone, events)
    earlier, net_earlier = _above(order.max(initial=0) - order, ranks, events, everyone)
    if not later.any():
        return None
    somers = net_later.sum() / later.sum()
    errors = (net_later - net_earlier - somers * (later + earlier)) / later.sum()
    return float(1 + somers) / 2, errors / 2


def _above(keys: Integers, ranks: Integers, counted: Flags, asking: Flags) -> tuple[Integers, Integers]:
    """For each asking row: the counted rows with a greater key, and those of them that rank lower less higher."""
    span = keys.max(initial=0) + 1

    def greater(groups: Integers, wanted: Integers) -> Integers:
        """How many of them are in the wanted group."""
        listed, starts = np.sort((groups * span + keys)[counted]), wanted[asking] * span
        ends = np.searchsorted(listed, starts + span)
        return np.asarray(ends - np.searchsorted(listed, starts + keys[asking], side="right"))

    total, net = np.zeros((2, len(keys)), np.intp)
    total[asking] = greater(0 * ranks, 0 * ranks)
    # Two different ranks are counted once, at the highest bit in which they differ.
    for bit in range(int(ranks.max(initial=0)).bit_length()):
        prefixes = ranks >> bit
        net[asking] += (2 * (prefixes[asking] & 1) - 1) * greater(prefixes, prefixes ^ 1)
    return total, net
