"""Measures a rule set's risks against censored follow-up: discrimination, calibration and Kaplan-Meier curves."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from plainrule.arrays import Floats, Integers
from plainrule.cohorts.columns import Column
from plainrule.cohorts.concordance import concordance
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import TimeTarget
from plainrule.cohorts.times import LEAST_AT_RISK, UNITS, Horizon
from plainrule.engine import RuleSet
from plainrule.engine.batch import Batch
from plainrule.engine.results import TextColumn
from plainrule.errors import Option, UsageError
from plainrule.models.cox import RiskSets
from plainrule.models.validation.answers import Estimates, run_batch
from plainrule.models.validation.assessment import Strata, centred_ranks
from plainrule.models.validation.calibration import LEAST_SPREAD
from plainrule.models.validation.cohort_table import subgroups_of
from plainrule.models.validation.intervals import difference, proportion
from plainrule.models.validation.reporting import FEWEST_PEOPLE, Estimate, Rival
from plainrule.models.validation.survival_results import (
    RISK,
    RISK_GROUP,
    HorizonResult,
    RiskAssessment,
    RiskFigures,
    RiskGroup,
    RiskSubgroup,
)
from plainrule.models.validation.survival_statistics import FollowUp, design_of
from plainrule.models.validation.weights import WeightedTerm
from plainrule.rules import syntax as s
from plainrule.rules.units import unit_named

_EVENTS_PER_BIN = 20
_CURVE_POINTS, _MOST_TICKS = 120, 7
_SUREST = 1 - 1e-12


def horizons_of(rules: RuleSet) -> dict[str, Horizon]:
    return horizons_in(rules.file.statements)


def horizons_in(statements: Iterable[s.Statement]) -> dict[str, Horizon]:
    """The values named like `risk_5_years`, with their horizons. The one that repeats `risk` comes first."""
    found, defines = {}, (item for item in statements if isinstance(item, s.Define))
    for define in sorted(defines, key=lambda define: define.branches[0].value != s.Name(RISK)):
        named = re.fullmatch(rf"{RISK}_(\d+(?:_\d+)?)(?:_({'|'.join(UNITS)}))?", define.name)
        if named and not define.each:
            found[define.name] = Horizon(float(named[1].replace("_", ".")), UNITS.get(named[2]))
    return found


@dataclass(frozen=True, slots=True, eq=False)
class Risks:
    """What a rule set gave each row."""

    horizons: Mapping[str, Horizon]
    values: Floats
    """Rows by horizons, from 0 to 1, and NaN where the rules gave none."""
    groups: NDArray[np.object_]
    reasons: NDArray[np.object_]

    @classmethod
    def of(cls, rules: RuleSet, batch: Batch, horizons: Mapping[str, Horizon]) -> Self:
        results, units = run_batch(rules, batch), rules.evaluate({}).explanation.unit
        values = np.column_stack(
            [np.asarray(results[name]) * float(unit_named(units(name)).factor) for name in horizons]
        )
        if ((values < 0) | (values > 1)).any():
            raise UsageError(
                f"`{next(iter(horizons))}` is no risk, since it lies outside 0 to 100 %",
                "name one with " + Option("outcome"),
            )
        groups, reasons = np.full(len(batch), "Everyone", object), np.full(len(batch), "", object)
        if isinstance(outcomes := results.get(RISK_GROUP), TextColumn):
            block = next(block for block in rules.decisions if block.name == RISK_GROUP)
            labels = {outcome.name: outcome.label for outcome in block.outcomes}
            groups = np.array([labels.get(text) or text for text in outcomes.texts], object)[outcomes.codes]
        if np.isnan(values[:, 0]).any():
            reasons = Estimates.of(rules, batch, next(iter(horizons))).reasons
        return cls(horizons, values, groups, reasons)

    @classmethod
    def joined(cls, parts: Sequence[Self], rows: Sequence[Integers]) -> Self:
        """The risks of several folds, back in the order of the cohort."""
        columns = (np.concatenate([getattr(part, name) for part in parts]) for name in ("values", "groups", "reasons"))
        return cls(parts[0].horizons, *columns).rows(np.argsort(np.concatenate(rows)))

    def rows(self, rows: NDArray[Any]) -> Self:
        return type(self)(self.horizons, self.values[rows], self.groups[rows], self.reasons[rows])

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        """For a file of predictions, which has every risk from 0 to 1."""
        named = dict(zip((RISK, *(f"{name}_share" for name in list(self.horizons)[1:])), self.values.T, strict=True))
        return {**named, RISK_GROUP: self.groups, "reason": self.reasons}


def log_hazards(risks: Floats) -> Floats:
    """The logarithm of the cumulative hazard, which differs from a Cox model's score by a constant."""
    return np.log(-np.log1p(-np.clip(risks, 1 - _SUREST, _SUREST)))


def assess_risks(
    method: str,
    study: Study[TimeTarget],
    risks: Risks,
    held_out: Sequence[Integers],
    strata: Strata,
    terms: Sequence[WeightedTerm] = (),
) -> RiskAssessment:
    """`held_out` holds the folds of the rival column. Without `terms`, only the whole score's hazards are checked."""
    target, follow_up, main = study.target, FollowUp.of(study), risks.values[:, 0]
    first, answered = next(iter(risks.horizons.values())), ~np.isnan(main)
    time, unit = first.time_in(target), first.unit or target.unit
    # The curves are drawn in the unit that the user thinks in.
    scale = float(unit_named(target.unit).factor / unit_named(unit).factor) if target.unit else 1.0
    horizons = (
        _at_horizon(horizon, horizon.time_in(target), scale, values, follow_up)
        for horizon, values in zip(risks.horizons.values(), risks.values.T, strict=True)
    )
    early = follow_up.until(time).events
    subgroups = (
        RiskSubgroup(factor, name, _figures(main[rows], follow_up.rows(rows), time))
        for factor, name, rows in subgroups_of(strata, [early & answered, ~early & answered], study.people)
    )
    return RiskAssessment(
        method,
        study.head_count,
        target.phrase,
        unit,
        tuple(horizons),
        tuple(_groups(risks.rows(answered), follow_up.rows(answered), time, scale)) if answered.any() else (),
        tuple(_rivals(study, main, held_out)),
        tuple(subgroups),
        tuple(Counter(risks.reasons[~answered].tolist()).most_common()),
        _proportionality(terms or [WeightedTerm("", 1, log_hazards(main))], follow_up),
    )


def _figures(risks: Floats, follow_up: FollowUp, time: float) -> RiskFigures:
    answered = ~np.isnan(risks)
    undetermined = proportion(~answered, follow_up.people)
    assert undetermined
    risks, follow_up = risks[answered], follow_up.rows(answered)
    found = RiskFigures(len(answered), undetermined, int(follow_up.until(time).events.sum()), follow_up.c_index(risks))
    if len(np.unique(follow_up.people)) < FEWEST_PEOPLE or not (observed := follow_up.risk(time)):
        return found
    expected, scores = float(risks.mean()), log_hazards(risks)
    ratios = (observed.value, observed.low, observed.high)
    return replace(
        found,
        expected=expected,
        observed=observed,
        observed_to_expected=Estimate(*(value / expected for value in ratios)) if expected else None,
        slope=follow_up.until(time).coefficients(scores[:, None])[0] if scores.std() >= LEAST_SPREAD else None,
        brier=follow_up.brier(risks, time),
    )


def _at_horizon(horizon: Horizon, time: float, scale: float, risks: Floats, follow_up: FollowUp) -> HorizonResult:
    figures, answered = _figures(risks, follow_up, time), ~np.isnan(risks)
    risks, follow_up = risks[answered], follow_up.rows(answered)
    found = HorizonResult(horizon.phrase, time * scale, int((follow_up.times >= time).sum()), figures, None, ())
    if not figures.observed:
        return found
    count = int(np.clip(min(figures.events, 3 * found.at_risk) // _EVENTS_PER_BIN, 2, 10))
    bins = np.searchsorted(np.quantile(risks, np.arange(1, count) / count), risks)
    points = ((rows, follow_up.rows(rows).risk(time)) for rows in (bins == at for at in np.unique(bins)))
    return replace(
        found,
        brier_of_average=follow_up.brier(figures.observed.value, time).value,
        calibration=tuple((float(risks[rows].mean()), observed) for rows, observed in points if observed),
    )


def _groups(risks: Risks, follow_up: FollowUp, time: float, scale: float) -> Iterator[RiskGroup]:
    """From the lowest risk to the highest. The curves end where few are still followed."""
    end = scale * max(time, float(np.sort(follow_up.times)[-LEAST_AT_RISK:][0]))
    steps = (step * 10 ** math.floor(math.log10(end / _MOST_TICKS)) for step in (1, 2, 5, 10))
    step = next(step for step in steps if end / step <= _MOST_TICKS)
    ticks, grid = step * np.arange(int(end / step + 1e-9) + 1), np.linspace(0, end, _CURVE_POINTS + 1)
    members = {name: risks.groups == name for name in np.unique(risks.groups).tolist()}
    for name, rows in sorted(members.items(), key=lambda item: float(risks.values[item[1], 0].mean())):
        group = follow_up.rows(rows)
        if len(np.unique(group.people)) < FEWEST_PEOPLE:
            continue
        times = scale * group.times * (1 + 1e-9)
        found = ((at, group.risk(at / scale * (1 - 1e-12))) for at in grid[grid <= times.max()].tolist())
        curve = tuple((at, Estimate(1 - risk.value, 1 - risk.high, 1 - risk.low)) for at, risk in found if risk)
        at_risk = tuple((tick, int((times >= tick).sum())) for tick in ticks.tolist())
        yield RiskGroup(name, _figures(risks.values[rows, 0], group, time), curve, at_risk)


def _rivals(study: Study[TimeTarget], risks: Floats, held_out: Sequence[Integers]) -> Iterator[Rival]:
    """Each is judged on the cases that the model answered."""
    answered = ~np.isnan(risks)
    follow_up = FollowUp.of(study).rows(answered)
    if not (ours := follow_up.c_index(risks[answered])):
        return
    yield Rival("chance", "", "C-index", Estimate(ours.value - 0.5, ours.low - 0.5, ours.high - 0.5))
    if study.columns and len(held_out) > 1:
        scores, detail = _best_column(study, held_out)
        model, column = (concordance(one[answered], follow_up.times, follow_up.events) for one in (risks, scores))
        assert model
        assert column
        lead = difference(model[0] - column[0], model[1] - column[1], follow_up.people)
        yield Rival("the best single column", detail, "C-index", lead)


def _best_column(study: Study[TimeTarget], held_out: Sequence[Integers]) -> tuple[Floats, str]:
    """Each row's centile in the column that, without its fold, had the strongest log-rank test for trend."""
    scores, chosen, target = np.zeros(len(study)), Counter[str](), study.target
    for rows in held_out:
        training, residuals = np.delete(np.arange(len(study)), rows), np.zeros(len(study))
        if target.events[training].any():
            residuals[training] = RiskSets.of(target.times[training], target.events[training]).martingale_residuals()
        centiles = np.array([_centiles(column, training, residuals) for column in study.columns])
        trends = centiles @ residuals / np.maximum(centiles[:, training].std(axis=1), 1e-9)
        best = int(np.abs(trends).argmax())
        scores[rows] = np.sign(trends[best]) * centiles[best, rows]
        chosen[study.columns[best].header] += 1
    ((header, folds),) = chosen.most_common(1)
    return scores, header if folds == len(held_out) else f"{header} in {folds} of {len(held_out)} folds"


def _centiles(column: Column, training: Integers, residuals: Floats) -> Floats:
    """A category is ranked by its mean residual."""
    values, gaps = column.values, np.isnan(column.values)
    if count := len(column.declared.categories):
        codes = np.where(gaps, count, values).astype(np.intp)
        sizes = np.maximum(np.bincount(codes[training], minlength=count + 1), 1)
        values = (np.bincount(codes, residuals, count + 1) / sizes)[codes]
    return centred_ranks(np.where(gaps, np.nan, values), training)


def _proportionality(terms: Sequence[WeightedTerm], follow_up: FollowUp) -> tuple[tuple[str, float], ...]:
    design, follow_up = design_of(terms, follow_up)
    if not (found := follow_up.proportionality(design)):
        return ()
    each = ((terms[at].label, chance) for at, chance in found[1].items() if len(terms) > 1)
    return (("The whole model", found[0]), *each)
