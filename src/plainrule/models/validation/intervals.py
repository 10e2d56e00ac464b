"""Figures with 95% intervals. Rows of one person are not independent, so their errors are summed before squaring."""

import math

import numpy as np
from scipy.stats import norm

from plainrule.arrays import Flags, Floats, Integers
from plainrule.metrics import auc_with_errors
from plainrule.models.validation.reporting import Estimate

Z = float(norm.ppf(0.975))


def standard_error(errors: Floats, people: Integers) -> float:
    """The standard error of a figure, given what each row adds to its error."""
    return math.sqrt(float((np.bincount(people, errors) ** 2).sum()))


def proportion(hits: Flags, people: Integers) -> Estimate | None:
    """Wilson's interval.

    >>> found = proportion(np.arange(263) < 81, np.arange(263))
    >>> round(found.low, 4), round(found.high, 4)
    (0.2553, 0.3662)
    """
    return _wilson(float(hits.mean()), _independent(hits, people)) if len(hits) else None


def ratio(first: Flags, first_people: Integers, second: Flags, second_people: Integers) -> Estimate | None:
    """One proportion over another, with the interval of its logarithm. Half a case stands in for none."""
    if not (len(first) and second.any()):
        return None
    logs, variance = [], 0.0
    for hits, people in ((first, first_people), (second, second_people)):
        count = _independent(hits, people)
        share = min(max(float(hits.mean()), 0.5 / (count + 1)), 1 - 0.5 / (count + 1))
        logs.append(math.log(share))
        variance += (1 - share) / (share * count)
    value, middle, reach = float(first.mean() / second.mean()), logs[0] - logs[1], Z * math.sqrt(variance)
    return Estimate(value, min(value, math.exp(middle - reach)), max(value, math.exp(middle + reach)))


def auc(scores: Floats, positive: Flags, people: Integers) -> Estimate | None:
    """On the rows that have a score. The interval is Wilson's, on the count that gives DeLong's variance."""
    known = ~np.isnan(scores)
    scores, positive, people = scores[known], positive[known], people[known]
    if positive.all() or not positive.any():
        return None
    area, errors = auc_with_errors(scores, positive)
    variance = standard_error(errors, people) ** 2
    rarer = min(len(np.unique(people[rows])) for rows in (positive, ~positive))
    return _wilson(area, area * (1 - area) / variance if variance > 1e-18 else rarer)


def difference(value: float, errors: Floats, people: Integers) -> Estimate:
    reach = Z * standard_error(errors, people)
    return Estimate(value, value - reach, value + reach)


def magnitude(value: float, errors: Floats, people: Integers) -> Estimate:
    """A figure that cannot be negative, with the interval of its logarithm."""
    factor = math.exp(Z * standard_error(errors, people) / value) if value else 1
    return Estimate(value, value / factor, value * factor)


def _independent(hits: Flags, people: Integers) -> float:
    """How many independent cases would give the same variance: between the number of people and that of rows."""
    share, least = float(hits.mean()), len(np.unique(people))
    variance = standard_error((hits - share) / len(hits), people) ** 2
    return min(len(hits), max(least, share * (1 - share) / variance)) if variance > 1e-18 else least


def _wilson(share: float, count: float) -> Estimate:
    middle = (share + Z**2 / (2 * count)) / (1 + Z**2 / count)
    reach = Z * math.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2)) / (1 + Z**2 / count)
    return Estimate(share, max(0.0, middle - reach), min(1.0, middle + reach))
