"""Whether a cohort is large enough, by the criteria of Riley and others, as their pmsampsize has them."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.stats import norm, t

from plainrule.arrays import Floats
from plainrule.models.validation.reporting import Criterion, Estimate, SampleSize
from plainrule.models.validation.results import Calibration, Figures
from plainrule.models.validation.survival_results import RiskAssessment, RiskFigures

EVENTS_TO_EVALUATE = 100
_SHRINKAGE, _OPTIMISM, _MARGIN = 0.9, 0.05, 0.05
_WEAK = 0.15
"""The share of the greatest possible R² that is advised where nothing is known of a model."""
_STRONGEST = 0.9
_PEOPLE_FOR_RESIDUAL_SD = 234
_AIMS = ("Weights need shrinking by 10% at most", "R² is flattered by 0.05 at most")


def for_classes(people: int, events: int, parameters: int, auc: float | None) -> SampleSize:
    """`events` is of the rarest class, which is set against the rest. `auc` is a held-out one."""
    share = events / people
    most = 1 - (share**share * (1 - share) ** (1 - share)) ** 2
    precise = Criterion(
        "The overall risk is known to ±5 points", math.ceil((1.96 / _MARGIN) ** 2 * share * (1 - share))
    )
    r2 = None if auc is None else r2_from_auc(auc, share)
    return _developing(people, events, parameters, r2, most, lambda r2: for_events(parameters, r2, most), precise)


def for_times(
    people: int, events: int, parameters: int, concordance: float | None, mean_follow_up: float, horizon: float
) -> SampleSize:
    """The risk at the horizon is taken from a constant rate of events."""
    share = events / people
    most, hazard = 1 - math.exp(2 * share * (math.log(share) - 1)), share / mean_follow_up * horizon
    error = hazard * math.exp(-hazard) / math.sqrt(share)
    precise = Criterion("The risk at the horizon is known to ±5 points", math.ceil((1.96 * error / _MARGIN) ** 2))
    r2 = None if concordance is None else r2_from_concordance(concordance, share)
    return _developing(people, events, parameters, r2, most, lambda r2: for_events(parameters, r2, most), precise)


def for_numbers(people: int, parameters: int, r2: float | None, values: Floats) -> SampleSize:
    """A tenth of the mean says nothing of a change or a z score, so that criterion needs `values` of one sign."""
    precise = Criterion("The residual SD is known to ±10%", _PEOPLE_FOR_RESIDUAL_SD + parameters)
    found = _developing(people, None, parameters, r2, 1, lambda r2: for_estimates(parameters, r2), precise)
    if values.min() < 0 < values.max():
        return found
    variation = float(values.std(ddof=1) / abs(values.mean()))
    needed = (for_mean(parameters, share, variation) for share in (found.r2 or _WEAK, _WEAK))
    return replace(found, criteria=(*found.criteria, Criterion("The mean is known to ±10%", *needed)))


def _developing(
    people: int,
    events: int | None,
    parameters: int,
    held_out: float | None,
    most: float,
    needed: Callable[[float], tuple[int, int]],
    precise: Criterion,
) -> SampleSize:
    """A model that explains next to nothing would need an endless cohort, so it is judged as a weak one."""
    weak = _WEAK * most
    usable = held_out is not None and held_out > weak / 10
    r2 = min(held_out, _STRONGEST * most) if held_out and usable else weak
    criteria = (
        *map(Criterion, _AIMS, needed(r2), needed(weak)),
        Criterion(precise.aim, precise.people, precise.people),
    )
    return SampleSize(people, events, criteria, parameters, (events or people) / parameters, r2, usable)


def for_events(parameters: int, r2: float, most: float) -> tuple[int, int]:
    """The people needed to limit shrinkage and optimism, given Cox and Snell's R² and the most that it can be."""
    shrinkage, optimism = (
        math.ceil(parameters / ((factor - 1) * math.log(1 - r2 / factor)))
        for factor in (_SHRINKAGE, r2 / (r2 + _OPTIMISM * most))
    )
    return shrinkage, optimism


def for_estimates(parameters: int, r2: float) -> tuple[int, int]:
    """The same for a linear model of a number, given its adjusted R²."""

    def shrinkage(people: int) -> float:
        apparent = (r2 * (people - parameters - 1) + parameters) / (people - 1)
        return 1 + (parameters - 2) / (people * math.log(1 - apparent))

    # Just above the number of parameters, the apparent R² is so near 1 that the formula runs backwards.
    sizes = range(2 * parameters + 2, 10**9)
    return sizes[bisect_left(sizes, _SHRINKAGE, key=shrinkage)], math.ceil(1 + parameters * (1 - r2) / _OPTIMISM - 1e-9)


def for_mean(parameters: int, r2: float, variation: float) -> int:
    """The people needed for the intercept's interval to lie within a tenth of it. `variation` is SD over mean."""

    def is_enough(people: int) -> bool:
        return bool(t.ppf(0.975, people - parameters - 1) * variation * math.sqrt((1 - r2) / people) <= 0.1)

    sizes = range(parameters + 2, 10**9)
    return sizes[bisect_left(sizes, True, key=is_enough)]


def r2_from_auc(auc: float, share: float) -> float:
    """Cox and Snell's R², if the log odds are normal with one variance in both classes (Riley and others 2021)."""
    distance = math.sqrt(2) * float(norm.ppf(np.clip(auc, 0.5, 0.9999)))
    points, masses = np.polynomial.hermite_e.hermegauss(40)
    prior, spread = math.log(share / (1 - share)), distance * points + distance**2 / 2
    losses = share * np.logaddexp(0, -prior - spread) + (1 - share) * np.logaddexp(0, prior - spread)
    entropy = -share * math.log(share) - (1 - share) * math.log(1 - share)
    return 1 - math.exp(2 * (float(losses @ masses / masses.sum()) - entropy))


def r2_from_concordance(concordance: float, share: float) -> float:
    """Cox and Snell's R², by way of Royston's D and O'Quigley's R² (Riley and others 2019)."""
    excess = max(0.0, concordance - 0.5)
    separation = 5.5 * excess + 10.26 * excess**3
    return 1 - math.pow(1 + math.pi / 8 * separation**2, -share)


def for_evaluation(people: int, events: int, figures: Figures) -> SampleSize:
    """How many people like these would give intervals of the advised widths, going by the widths that were found."""
    counted = Criterion(
        f"{EVENTS_TO_EVALUATE} people with each outcome", math.ceil(EVENTS_TO_EVALUATE * people / max(1, events))
    )
    return SampleSize(people, events, (counted, *_precisions(people, "AUC", figures.auc, figures.calibration)))


def for_risks(assessment: RiskAssessment) -> SampleSize:
    """The same for a risk over time, whose events are those up to the horizon."""
    people, found = assessment.people, assessment.figures
    events = round(found.events * people / found.cases)
    counted = Criterion(f"{EVENTS_TO_EVALUATE} events", math.ceil(EVENTS_TO_EVALUATE * people / max(1, events)))
    return SampleSize(people, events, (counted, *_precisions(people, "C-index", found.c_index, found)))


def _precisions(
    people: int, measure: str, ranking: Estimate | None, calibration: Calibration | RiskFigures | None
) -> Iterator[Criterion]:
    wanted = [(measure, ranking, 0.1)]
    if calibration:
        wanted += [("O/E", calibration.observed_to_expected, 0.22), ("calibration slope", calibration.slope, 0.3)]
    for name, figure, width in wanted:
        if figure:
            aim = f"The interval of the {name} is {width} wide at most"
            yield Criterion(aim, math.ceil(people * ((figure.high - figure.low) / width) ** 2))
