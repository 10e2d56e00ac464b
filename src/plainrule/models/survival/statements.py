"""What follows from a Cox score in a rule file: the hazard ratio, the risk at each horizon, and the risk group."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from plainrule.arrays import Floats
from plainrule.cohorts.target import TimeTarget
from plainrule.cohorts.times import Horizon
from plainrule.models.cox import RiskSets
from plainrule.models.drafting.draft import literal
from plainrule.models.rounding import to_decimals
from plainrule.models.validation.survival_results import RISK, RISK_GROUP
from plainrule.rules import syntax as s
from plainrule.rules.building import commented, defined
from plainrule.rules.phrases import number_text
from plainrule.words import listed

LOG_HAZARD, HAZARD_RATIO = "log_hazard", "hazard_ratio"
_PERCENTS = np.concatenate([np.arange(1, 10) / 10, np.arange(1, 100)])
_GROUPS = {1: ("average",), 2: ("lower", "higher"), 3: ("lower", "intermediate", "higher")}
_BASELINE = "The number is the share who are free of the event at the horizon, where the hazard ratio is 1."


def baselines(target: TimeTarget, log_hazards: Floats, horizons: Sequence[Horizon]) -> dict[Horizon, float]:
    """The survival at each horizon for a log hazard of 0, to three digits of its distance from 0 or 1."""
    sets, found = RiskSets.of(target.times, target.events), {}
    for horizon in horizons:
        survival = math.exp(-sets.cumulative_hazard(log_hazards, horizon.time_in(target)))
        found[horizon] = to_decimals(survival, 2 - math.floor(math.log10(max(min(survival, 1 - survival), 1e-9))))
    return found


def hazard_ratio(slope: float = 1) -> s.Define:
    score = s.Name(LOG_HAZARD)
    formula = s.Call("exp", (score if slope == 1 else s.Chain(s.Number(slope), (("*", score),)),))
    return defined(HAZARD_RATIO, "Hazard ratio to the cohort's average", formula)


def risk_formula(survival: float) -> s.Expression:
    return s.Chain(s.Number(1), (("-", s.Call("^", (s.Number(survival), s.Name(HAZARD_RATIO)))),))


def risks(phrase: str, survivals: Mapping[Horizon, float]) -> Iterator[s.Define]:
    """`risk` is that at the first horizon, from 0 to 1. Each horizon's is also given in percent, for the report."""
    first = next(iter(survivals))
    yield s.Define(
        RISK, None, None, (s.Branch(None, risk_formula(survivals[first])),), comments=commented("define", _BASELINE)
    )
    for horizon in sorted(survivals, key=survivals.__getitem__, reverse=True):
        formula = s.Name(RISK) if horizon == first else risk_formula(survivals[horizon])
        yield defined(horizon.name, f"Risk of {phrase} {horizon.phrase}", formula, "%")


def risk_groups(phrase: str, survivals: Mapping[Horizon, float], log_hazards: Floats) -> s.Block:
    """About a third of the cohort each, by the risk at the first horizon. None is marked normal: all may be high."""
    first, in_order = next(iter(survivals)), sorted(survivals, key=survivals.__getitem__, reverse=True)
    percents = 100 * (1 - survivals[first] ** np.exp(log_hazards))
    cutoffs = _thirds(percents)
    names, shares = _GROUPS[len(cutoffs) + 1], np.bincount(np.searchsorted(cutoffs, percents, "right")) / len(percents)
    said = f"The estimated risk of {literal(phrase)} is " + listed(f"{{{one.name}}} {one.phrase}" for one in in_order)
    rules = []
    for name, share, low, high in zip(names, shares, [None, *cutoffs], [*cutoffs, None], strict=True):
        ends = [f"{word} {number_text(end)} %" for word, end in (("at least", low), ("below", high)) if end]
        means = f"{name.capitalize()} means {listed(ends)} {first.phrase}"
        place = f" {means}, as in {100 * share:.0f} % of the cohort that the score was learned from." if ends else ""
        when = s.Comparison(s.Name(first.name), s.Relation.AT_LEAST, s.Number(low, "%")) if low else None
        rules.append(s.Rule(f"{name}_risk", when, name, say=f"{said}.{place}"))
    outcomes = [
        s.Outcome(name, f"{name.capitalize()} risk", s.Tone.ABNORMAL if name == "higher" else None) for name in names
    ]
    return s.Block(s.Kind.DECIDE, RISK_GROUP, "Risk group", tuple(rules[::-1]), tuple(outcomes[::-1]))


def _thirds(percents: Floats) -> list[float]:
    """Short cutoffs that leave nobody's group empty. Of those that part the cohort alike, the middle one is taken."""
    below = np.searchsorted(np.sort(percents), _PERCENTS) / len(percents)
    parts = np.unique(below[(below > 0.05) & (below < 0.95)])
    nearest = sorted({parts[np.abs(parts - third).argmin()] for third in (1 / 3, 2 / 3) if len(parts)})
    return [float((alike := _PERCENTS[below == share])[len(alike) // 2]) for share in nearest]
