"""Measures how far a site's controls lie from a rule set's own, and writes each correction into the rule file."""

import math
import re
from dataclasses import dataclass, fields, replace
from statistics import NormalDist
from typing import Any, TypeVar

import numpy as np

from plainrule.arrays import Floats
from plainrule.cohorts.naming import fresh_name
from plainrule.engine import RuleSet
from plainrule.models.drift.scale import SDS_IN_RANGE, Observed, ReferenceScale, centre
from plainrule.models.drift.summaries import CENTILES
from plainrule.models.norms.fitting import basis, z_scores
from plainrule.models.rounding import significant, to_precision
from plainrule.rules import syntax as s
from plainrule.rules.names import PLACEHOLDER
from plainrule.rules.norms import at_ages

FEWEST_CONTROLS = 10
_ERROR_OF_CENTILES = 1.07
"""The standard error of `centre` in a Gaussian sample, over that of its mean."""
_LARGEST_RATING = 200
_NEGLIGIBLE_SDS = 0.25
# What is expected before any control is seen. Over the whole span of ages, an offset may wander by about half a
# spread; a site's spread is within about a sixth of the rule set's, and wanders by a quarter.
_OFFSET_WANDERS, _SPREAD_DIFFERS, _SPREAD_WANDERS = 0.5, 0.15, 0.25
_FAILURE_Z = 4
_ROUNDS = 12
_Node = TypeVar("_Node")
_CORRECTED = re.compile(r"_corrected(_\d+)?$")
_ANOTHER_SCALE = math.log(1.5)


@dataclass(frozen=True, slots=True)
class Offset:
    """How much higher a measurement runs at a site. If `relative`, these are logarithms of ratios."""

    name: str
    relative: bool
    controls: int
    found: float
    error: float
    sd: float
    """The standard deviation of the rule set's own controls."""

    @property
    def applied(self) -> float:
        return self.found * shrinkage(self.found, self.error)

    @property
    def interval(self) -> tuple[float, float]:
        return self.found - 1.96 * self.error, self.found + 1.96 * self.error

    @property
    def correction(self) -> float:
        """The factor, or else the addend, that brings a local value to the rule set's scale."""
        if self.relative:
            return to_precision(math.exp(-self.applied), math.exp(-self.applied) * self.error / 10)
        return to_precision(-self.applied, self.error / 10)

    def matters(self, tried: int) -> bool:
        """Whether it is both beyond chance, among this many measurements, and large enough to move a cutoff."""
        return abs(self.found) > max(self.error * NormalDist().inv_cdf(1 - 0.025 / tried), _NEGLIGIBLE_SDS * self.sd)


def shrinkage(found: float, error: float) -> float:
    """The share of an offset to apply. Noise is mostly ignored, and yet a change of scale is taken whole.

    >>> [round(shrinkage(found, 1), 2) for found in (0.5, 1, 2, 4)]
    [0.06, 0.5, 0.94, 1.0]
    """
    evidence = min(abs(found / error), 1e6) ** 4
    return evidence / (evidence + 1)


def trusted(name: str, observed: Observed) -> Floats:
    """The plausible values, unless most are not: then the site's scale is another, and the range does not apply."""
    usable, every = observed.usable[name], observed.every[name]
    return usable if 2 * np.isfinite(usable).sum() > np.isfinite(every).sum() else every


def is_rating(values: Floats) -> bool:
    """A count or a score means the same everywhere, and the least correction would carry it across a cutoff."""
    known = values[~np.isnan(values)]
    return bool(len(known)) and not (known % 1).any() and bool(np.abs(known).max() <= _LARGEST_RATING)


def offset(stick: ReferenceScale, controls: s.Group, observed: Observed) -> Offset | None:
    """None if too few controls have the measurement."""
    given, home = trusted(stick.name, observed), stick.centiles(controls)
    values, adjusted = stick.scaled(given), stick.adjusted(given, observed, controls, within_range=True)
    rows = ~np.isnan(values)
    if rows.sum() < FEWEST_CONTROLS or not np.ptp(home):
        return None
    # The reference's centiles are of unadjusted values, so like is compared with like, and the case mix taken off.
    local, case_mix = _centiles(values[rows]), float(np.mean((values - adjusted)[rows]))
    local_sd, home_sd = np.ptp(_centiles(adjusted[rows])) / SDS_IN_RANGE, float(np.ptp(home)) / SDS_IN_RANGE
    # The cutoffs were set on the reference's own sample, so only the local one's error bears on restoring them.
    error = _ERROR_OF_CENTILES * float(max(local_sd, home_sd / 2)) / math.sqrt(rows.sum())
    return Offset(stick.name, stick.is_relative, int(rows.sum()), centre(local - home) - case_mix, error, home_sd)


def _centiles(values: Floats) -> Floats:
    return np.quantile(values, CENTILES, method="normal_unbiased")


def adapted_norm(norm: s.Norm, written: s.Norm, observed: Observed) -> tuple[s.Norm, Offset] | None:
    """`written` with its corrections, and the offset at the controls' ages. `norm` is its checked form."""
    relative, values = norm.skew is not None, trusted(norm.subject.name, observed)
    expected, spreads = observed.usable[norm.names.expected], observed.usable[norm.names.spread]
    residuals = np.log(np.where(values > 0, values, np.nan) / expected) if relative else values - expected
    rows = ~np.isnan(residuals + spreads)
    if rows.sum() < FEWEST_CONTROLS:
        return None
    knots = np.array(norm.ages.values)
    weights, sd = basis(knots, observed.usable[norm.age.name][rows]), float(np.median(spreads[rows]))
    shifts, covariance, log_widths = _fitted(residuals[rows], spreads[rows], weights, knots, norm.skew or 0.0)
    typical = weights.mean(axis=0)
    level, error = float(typical @ shifts), math.sqrt(typical @ covariance @ typical)
    shifts -= level * (1 - shrinkage(level, error))
    before = np.array(at_ages(norm.corrected, norm, float(relative)))
    corrected = (
        [significant(value, 3) for value in before * np.exp(shifts)]
        if relative
        else [to_precision(value, sd / 50) for value in before + shifts]
    )
    widened = np.array(at_ages(norm.widened, norm, 1.0)) * np.exp(log_widths)
    uncertainty = np.hypot(at_ages(norm.uncertainty, norm), np.sqrt(np.diag(covariance)) / sd)
    changed = replace(
        written,
        corrected=s.Series.of(corrected),
        widened=s.Series.of(significant(value, 3) for value in widened),
        uncertainty=s.Series.of(significant(value, 2) for value in uncertainty),
    )
    return changed, Offset(norm.subject.name, relative, int(rows.sum()), level, error, sd)


def _fitted(
    residuals: Floats, spreads: Floats, weights: Floats, knots: Floats, skew: float
) -> tuple[Floats, Floats, Floats]:
    """By Fisher scoring: the shift at each age with its covariance, and the logarithm of the spread's factor."""
    steps = np.diff(np.eye(len(knots)), axis=0) / np.sqrt(np.diff(knots) / np.ptp(knots))[:, None]
    typical = weights.mean(axis=0)
    shift_prior = steps.T @ steps / (_OFFSET_WANDERS * np.median(spreads)) ** 2
    width_prior = steps.T @ steps / _SPREAD_WANDERS**2 + np.outer(typical, typical) / _SPREAD_DIFFERS**2
    shifts, log_widths = np.full(len(knots), np.median(residuals)), np.zeros(len(knots))
    for _ in range(_ROUNDS):
        local = spreads * np.exp(weights @ log_widths)
        z = z_scores(residuals - weights @ shifts, local, skew)
        sound = np.abs(z) <= max(_FAILURE_Z, np.median(np.abs(z)) * _FAILURE_Z)
        kept, scaled, z = weights[sound], weights[sound] / local[sound, None], z[sound]
        covariance = np.linalg.inv(scaled.T @ scaled + shift_prior)
        shifts += covariance @ (scaled.T @ z - shift_prior @ shifts)
        step = np.linalg.solve(2 * kept.T @ kept + width_prior, kept.T @ (z * z - 1) - width_prior @ log_widths)
        log_widths += step.clip(-0.5, 0.5)
    return shifts, covariance.astype(np.float64), log_widths


def measured_name(name: str, rules: RuleSet) -> str:
    """The name of what was measured, where `name` is an earlier correction of it."""
    match rules.plan.steps.get(name):
        case s.Define(branches=(s.Branch(None, s.Chain(s.Name(name=read), _)),)) if _CORRECTED.sub("", name) == read:
            return read
    return name


def with_correction(rules: RuleSet, offset: Offset, remark: str) -> RuleSet:
    """A second adaptation adds its step to the first one's definition."""
    name, size = measured_name(offset.name, rules), offset.correction
    unit = (rules.plan.inputs.get(name) or rules.plan.steps[name]).unit
    step = ("*", s.Number(size)) if offset.relative else ("-" if size < 0 else "+", s.Number(abs(size), unit))
    comments = (s.Comment(f"# {remark}", "define"),)
    corrected = offset.name
    if name == corrected:
        corrected = fresh_name(f"{name}_corrected", [*rules.plan.inputs, *rules.plan.steps])
    statements: list[s.Statement] = []
    for item in rules.file.statements:
        if isinstance(item, s.Define) and item.name == corrected:
            formula = s.Chain(item.branches[0].value, (step,))
            statements.append(replace(item, branches=(s.Branch(None, formula),), comments=item.comments + comments))
        elif isinstance(item, s.Input | s.Computed) and item.name == name == offset.name:
            label, formula = f"{rules.labels.name(name)}, corrected", s.Chain(s.Name(name), (step,))
            statements += [item, s.Define(corrected, label, unit, (s.Branch(None, formula),), comments=comments)]
        else:
            statements.append(_renamed(item, offset.name, corrected))
    return RuleSet.written(
        on_local_scale(replace(rules.file, statements=tuple(statements)), replace(offset, name=name))
    )


def _renamed(node: _Node, old: str, new: str) -> _Node:
    """A norm has corrections of its own, an example gives what was measured, and only that can be missing."""
    result: Any = node
    if isinstance(node, tuple) and not isinstance(node, s.Comment):
        result = tuple(_renamed(part, old, new) for part in node)
    elif isinstance(node, s.Name | s.Summary | s.Trend):
        result = replace(node, name=new) if node.name == old else node
    elif isinstance(node, s.Node) and not isinstance(node, s.Norm | s.Example | s.Missing):
        kept = ("span", "cites", "targets")
        parts = {
            item.name: _renamed(getattr(node, item.name), old, new) for item in fields(node) if item.name not in kept
        }
        if say := parts.get("say"):
            parts["say"] = PLACEHOLDER.sub(lambda match: f"{{{new}}}" if match[1] == old else match[0], say)
        result = replace(node, **parts)
    renamed: _Node = result
    return renamed


def on_local_scale(file: s.RuleFile, offset: Offset) -> s.RuleFile:
    """Moves an input's values in the examples and, where the scale is quite another, its plausible range."""
    # A value that may be given whole, as a lobe may, has an input under another name.
    ways = (way.value for item in file.all(s.Define) if item.name == offset.name for way in item.branches)
    names = {offset.name, *(value.name for value in ways if isinstance(value, s.Name))}

    def moved(number: s.Number, digits: int) -> s.Number:
        value = number.value / offset.correction if offset.relative else number.value - offset.correction
        return replace(number, value=significant(value, digits))

    def statement(item: s.Statement) -> s.Statement:
        far = abs(offset.applied) > (_ANOTHER_SCALE if offset.relative else 2 * offset.sd)
        if isinstance(item, s.Input) and item.name == offset.name and item.plausible and far:
            return replace(item, plausible=(moved(item.plausible[0], 2), moved(item.plausible[1], 2)))
        if isinstance(item, s.Example):
            given = (
                replace(given, value=moved(given.value, 4))
                if given.name in names and isinstance(given.value, s.Number)
                else given
                for given in item.given
            )
            return replace(item, given=tuple(given))
        return item

    return replace(file, statements=tuple(map(statement, file.statements)))
