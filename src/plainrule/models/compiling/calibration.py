"""Calibration: a curve from each fold's score to a probability, and the mean over the folds."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import logit

from plainrule.engine.rounding import rounded
from plainrule.models.compiling.classes import Classes, by_probability, softmax
from plainrule.models.compiling.features import combined, sum_of
from plainrule.models.compiling.fitted import Member, ModelKind
from plainrule.models.compiling.inputs import ModelInputs, Translation
from plainrule.rules import syntax as s
from plainrule.rules.building import commented, defined

_TOLERANCE = 1e-7
"""A steep step of a curve magnifies the rounding of the score that it is given."""
_ISOTONIC = "Isotonic calibration: level stretches, joined by straight lines."


def calibrated(folds: Sequence[tuple[Member, Translation]], inputs: ModelInputs, classes: Classes) -> Translation:
    statements: list[s.Computed] = []
    shares = []
    for number, (member, translation) in enumerate(folds, 1):
        steps, results = _curves(member, translation.results, inputs, f" {number}" if len(folds) > 1 else "")
        statements += [*translation.statements, *steps]
        shares.append(results)
    means = [combined(sum_of(one), "/", s.Number(len(one))) if one[1:] else one[0] for one in zip(*shares, strict=True)]
    if classes.positive is not None:
        means = [combined(s.Number(1), "-", means[0]), means[0]]
    statements += [classes.probability(position, means[position]) for position in classes.probabilities]
    probes = [translation.probes for _, translation in folds if translation.probes is not None]
    return Translation(
        (*statements, by_probability(classes)),
        lambda rows: np.full(len(rows), _TOLERANCE),
        np.concatenate(probes) if probes else None,
    )


def _curves(
    member: Member, scores: Sequence[s.Expression], inputs: ModelInputs, fold: str
) -> tuple[list[s.Define], Sequence[s.Expression]]:
    """Working values, and one fold's probabilities. A tree's leaves have theirs already."""
    if member.family is ModelKind.TREE:
        return [], scores
    # A model with no decision function is calibrated on its probabilities.
    on_probability = not hasattr(member.final, "decision_function")
    if len(scores) == 1:
        name = inputs.new_name(f"calibrated{fold}")
        return [_curve(name, member.calibrators[0], scores[0], on_probability)], [s.Name(name)]
    steps, scores = softmax(scores, inputs) if on_probability else ([], scores)
    weights: list[s.Expression] = []
    for position, (calibrator, score) in enumerate(zip(member.calibrators, scores, strict=True), 1):
        weights.append(weight := s.Name(inputs.new_name(f"calibrated{fold} class {position}")))
        steps.append(_curve(weight.name, calibrator, score, is_log_odds=False))
    total = sum_of(weights)
    shares = [s.Name(inputs.new_name(f"share{fold} class {at + 1}")) for at in range(len(weights))]
    for share, part in zip(shares, weights, strict=True):
        usual = s.Branch(s.Comparison(total, s.Relation.ABOVE, s.Number(0)), combined(part, "/", total))
        steps.append(s.Define(share.name, None, None, (usual, s.Branch(None, s.Number(1 / len(weights))))))
    return steps, shares


def _curve(name: str, calibrator: Any, score: s.Expression, is_log_odds: bool) -> s.Define:
    """With `is_log_odds`, the calibrator takes the probability of `score`. Named, one near 1 would lose its digits."""
    value = s.Call("logistic", (score,)) if is_log_odds else score
    if hasattr(calibrator, "a_"):
        line = combined(combined(s.Number(float(-calibrator.a_)), "*", value), "-", s.Number(float(calibrator.b_)))
        return defined(name, None, s.Call("logistic", (line,)), comment="Sigmoid calibration.")
    branches = []
    for end, formula in _pieces(calibrator, value):
        cutoff = float(logit(end)) if is_log_odds and end < math.inf else end
        if cutoff == math.inf:
            branches.append(s.Branch(None, formula))
            break
        if cutoff > -math.inf:
            branches.append(s.Branch(s.Comparison(score, s.Relation.AT_MOST, s.Number(rounded(cutoff))), formula))
    return s.Define(name, None, None, tuple(branches), comments=commented("define", _ISOTONIC))


def _pieces(calibrator: Any, value: s.Expression) -> Iterator[tuple[float, s.Expression]]:
    """Each piece of an isotonic curve, with the score at which it ends."""
    knots = list(zip(calibrator.X_thresholds_.tolist(), calibrator.y_thresholds_.tolist(), strict=True))
    reached = None
    for (start, low), (end, high) in pairwise(knots):
        if low < high:
            if start != reached:
                yield start, s.Number(low)
            rise = combined(s.Number((high - low) / (end - start)), "*", combined(value, "-", s.Number(start)))
            yield end, combined(s.Number(low), "+", rise)
            reached = end
    yield math.inf, s.Number(knots[-1][1])
