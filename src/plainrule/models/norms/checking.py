"""What a card tells of norms: their curves, and where held-out controls fall on them, group by group."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import binomtest, norm

from plainrule.arrays import Floats
from plainrule.engine import RuleSet
from plainrule.engine.centiles import USUAL, curves
from plainrule.models.validation.assessment import Strata
from plainrule.models.validation.intervals import proportion
from plainrule.models.validation.reporting import CohortTable, Estimate
from plainrule.models.validation.resampling import holm
from plainrule.rules import syntax as s

CENTILES = (USUAL[0], 50, USUAL[1])
_AGES = 40


@dataclass(frozen=True, slots=True)
class Tails:
    """Among the held-out controls that got a centile, how many lie under the 5th and over the 95th."""

    controls: int
    under: int
    over: int
    share_under: Estimate
    share_over: Estimate


@dataclass(frozen=True, slots=True)
class GroupTails:
    factor: str
    name: str
    pooled: Tails
    """Of all the measurements together, each counted as a control. A person's count together in the intervals."""
    calibration: dict[str, Tails]


@dataclass(frozen=True, slots=True)
class CentileCurves:
    """A measurement's `CENTILES` by age, at the usual head size. None where no value has that centile."""

    measurement: str
    sex: str | None
    ages: tuple[float, ...]
    centiles: tuple[tuple[float | None, ...], ...]


@dataclass(frozen=True, slots=True)
class NormFindings:
    """All that a card says beyond what is in the rule file. Measurements go by their names there."""

    cohort: CohortTable
    calibration: dict[str, Tails]
    """Empty if validation was skipped."""
    failures: dict[str, int]
    subgroups: tuple[GroupTails, ...]
    misfits: tuple[str, ...]
    """A sentence for each tail that is further from 5% than chance explains."""
    curves: tuple[CentileCurves, ...]


def tails(z: Floats) -> Tails | None:
    """Of z scores with a row for each person, and one column or several."""
    people, known = np.indices(z.shape)[0], ~np.isnan(z)
    centiles = 100 * norm.cdf(z[known])
    under, over = centiles < USUAL[0], centiles > USUAL[1]
    low, high = proportion(under, people[known]), proportion(over, people[known])
    return Tails(len(centiles), int(under.sum()), int(over.sum()), low, high) if low and high else None


def tails_by_measurement(z: pd.DataFrame) -> dict[str, Tails]:
    return {name: found for name in z.columns if (found := tails(z[name].to_numpy()))}


def tails_by_group(z: pd.DataFrame, strata: Strata) -> Iterator[GroupTails]:
    for factor, levels in strata.items():
        for name, rows in levels.items():
            if pooled := tails(z.to_numpy()[rows]):
                yield GroupTails(factor, name, pooled, tails_by_measurement(z[rows]))


def misfits(rules: RuleSet, overall: Mapping[str, Tails], groups: Sequence[GroupTails]) -> list[str]:
    """By exact binomial tests, adjusted for their number, the least likely first."""
    tests = [
        (
            binomtest(count, found.controls, USUAL[0] / 100).pvalue,
            f"{rules.labels.name(name)}: {count / found.controls:.0%} of the held-out controls{where} lie {side}.",
        )
        for where, calibration in [("", overall), *((f" ({g.factor.lower()} {g.name})", g.calibration) for g in groups)]
        for name, found in calibration.items()
        for count, side in ((found.under, "under the 5th centile"), (found.over, "over the 95th centile"))
    ]
    tests.sort()
    return [text for (_, text), p in zip(tests, holm([p for p, _ in tests]), strict=True) if p < 0.05]


def centile_curves(rules: RuleSet) -> Iterator[CentileCurves]:
    for item in rules.checked.logic.norms:
        ages = tuple(np.linspace(item.ages.values[0], item.ages.values[-1], _AGES).tolist())
        for sex in (series.category for series in item.medians):
            drawn = curves(rules.evaluate(_usual_case(item, sex)).explanation.evaluation, item, CENTILES, ages)
            lines = tuple(tuple(value if math.isfinite(value) else None for value in line) for line in drawn)
            yield CentileCurves(item.subject.name, sex, ages, lines)


def _usual_case(item: s.Norm, sex: str | None) -> dict[str, object]:
    size = {item.scaling.size.name: item.scaling.usual.value} if item.scaling else {}
    return {item.age.name: item.ages.values[0], **size, **({item.sex.name: sex} if item.sex else {})}
