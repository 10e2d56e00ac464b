"""Linear models and Gaussian naive Bayes. Each is a score with a rule for each number, category and gap."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from plainrule.arrays import Floats
from plainrule.cohorts.naming import fresh_name
from plainrule.errors import PlainruleError
from plainrule.models.compiling.features import Feature, combined, scaled_formula, standardising, sum_of
from plainrule.models.compiling.fitted import Member
from plainrule.models.compiling.inputs import ModelInputs, Translation
from plainrule.models.drafting.draft import all_of
from plainrule.rules import syntax as s
from plainrule.rules.building import commented
from plainrule.rules.names import identifier

_ROUNDING = 2e-11
"""The share of a sum's terms that is allowed for: two scores, each kept to 12 digits, and the order of adding."""


class _Term(NamedTuple):
    """What one feature adds: as a formula in its column's number, and as a function of the feature itself."""

    feature: Feature
    formula: s.Expression
    adds: Callable[[Floats], Floats]


def translate_linear(member: Member, inputs: ModelInputs, scores: Sequence[s.Block]) -> Translation:
    """`scores` are empty blocks, one for each row of the model's weights."""
    coefficients = member.final.coef_
    dense = coefficients.toarray() if hasattr(coefficients, "toarray") else coefficients
    weights = np.atleast_2d(dense).astype(np.float64)
    intercepts = np.broadcast_to(np.asarray(member.final.intercept_, np.float64).ravel(), len(weights))
    _check_finite(member, weights, intercepts)
    blocks = []
    for score, row, intercept in zip(scores, weights.tolist(), intercepts, strict=True):
        terms = [_weighted(weight, one, inputs) for weight, one in zip(row, member.features, strict=True) if weight]
        blocks.append(replace(score, rules=_rules(terms, intercept, inputs, "intercept")))

    def rounding(rows: Floats) -> Floats:
        sizes = np.abs(inputs.transformed(member.features, rows)) @ np.abs(weights).T + np.abs(intercepts)
        return np.asarray(_ROUNDING * sizes.max(axis=1))

    return Translation(tuple(blocks), rounding)


def _weighted(weight: float, feature: Feature, inputs: ModelInputs) -> _Term:
    declared = inputs.inputs[feature.column]
    value = scaled_formula(declared, feature.scalings) if feature.scalings else s.Name(declared.name)
    if isinstance(value, s.Chain) and value.steps[0][0] in "*/":
        formula: s.Expression = s.Chain(s.Number(weight), (("*", value.first), *value.steps))
    else:
        formula = combined(s.Number(weight), "*", value)
    return _Term(feature, formula, partial(np.multiply, weight))


def translate_bayes(member: Member, inputs: ModelInputs, scores: Sequence[s.Block]) -> Translation:
    model = member.final
    means, variances = model.theta_.astype(np.float64), model.var_.astype(np.float64)
    if len(means) < 2:
        raise PlainruleError("the `GaussianNB` was fitted on one class", "fit it on cases of at least two")
    with np.errstate(divide="ignore"):
        log_priors = np.log(model.class_prior_.astype(np.float64))
        _check_finite(member, means, np.log(variances), log_priors, hint="a prior or a variance of zero")
    # A feature that is spread alike in every class, as a constant one is, cancels out.
    telling = np.flatnonzero(np.ptp(means, axis=0) + np.ptp(variances, axis=0)).tolist()
    densities = [
        [_log_density(member.features[at], mean[at], sd[at], inputs) for at in telling]
        for mean, sd in zip(means.tolist(), np.sqrt(variances).tolist(), strict=True)
    ]
    comment = "Each rule adds the log of a normal density, less a constant that all classes share."
    if len(means) == 2:
        densities, log_priors = [list(map(_log_ratio, *densities))], np.diff(log_priors)
        comment = "Each rule adds the log of the ratio of two normal densities, the second class's over the first's."
    blocks = (
        replace(score, rules=_rules(terms, log_prior, inputs, "prior"), comments=commented("score", comment))
        for score, terms, log_prior in zip(scores, densities, log_priors, strict=True)
    )
    return Translation(tuple(blocks), partial(_bayes_rounding, member, inputs))


def _log_density(feature: Feature, mean: float, sd: float, inputs: ModelInputs) -> _Term:
    z = scaled_formula(inputs.inputs[feature.column], standardising(feature.scalings, mean, sd))
    formula = combined(combined(s.Number(-0.5), "*", s.Call("square", (z,))), "-", s.Number(float(np.log(sd))))
    return _Term(feature, formula, lambda values: -0.5 * ((values - mean) / sd) ** 2 - np.log(sd))


def _log_ratio(first: _Term, second: _Term) -> _Term:
    formula = combined(second.formula, "-", first.formula)
    return _Term(first.feature, formula, lambda values: second.adds(values) - first.adds(values))


def _bayes_rounding(member: Member, inputs: ModelInputs, rows: Floats) -> Floats:
    model, values = member.final, inputs.transformed(member.features, rows)
    distances = [((values - mean) ** 2 / var).sum(axis=1) for mean, var in zip(model.theta_, model.var_, strict=True)]
    constants = float((np.abs(np.log(model.var_)) + 2).sum(axis=1).max())
    # Only a class near the best has a probability to move. A model fitted in single precision takes logs in it.
    return np.asarray(
        _ROUNDING * (np.min(distances, axis=0) + constants + 100) + np.finfo(model.var_.dtype).eps * constants
    )


def _check_finite(member: Member, *parameters: Floats, hint: str = "a coefficient that is not finite") -> None:
    if not all(np.isfinite(values).all() for values in parameters):
        raise PlainruleError(f"the `{type(member.final).__name__}` has {hint}", "fit it again without one")


def _rules(terms: Sequence[_Term], constant: float, inputs: ModelInputs, name: str) -> tuple[s.Rule, ...]:
    by_column = defaultdict(list)
    for term in terms:
        by_column[term.feature.column].append(term)
    rules = [rule for column in sorted(by_column) for rule in _column_rules(column, by_column[column], inputs)]
    named: dict[str, s.Rule] = {}
    for rule in (*rules, s.Rule(name, None, adds=s.Number(float(constant)))):
        free = fresh_name(rule.name, named) if rule.name in named else rule.name
        named[free] = replace(rule, name=free)
    return tuple(named.values())


def _column_rules(column: int, terms: Sequence[_Term], inputs: ModelInputs) -> Iterator[s.Rule]:
    declared = inputs.inputs[column]
    if declared.categories:
        added = np.sum([term.adds(inputs.by_category(term.feature)) for term in terms], axis=0).tolist()
        for at, category in enumerate(declared.categories):
            when = all_of(inputs.if_given(column, inputs.is_one_of(column, [at])))
            yield s.Rule(identifier(f"{declared.name} {category}"), when, adds=s.Number(added[at] + 0.0))
    else:
        typical = inputs.typical[[column]]
        flagged = sum(
            term.adds(inputs.for_values(term.feature, typical))[0] for term in terms if term.feature.is_indicator
        )
        parts = [term.formula for term in terms if not term.feature.is_indicator]
        if parts := [*parts, s.Number(float(flagged))] if flagged else parts:
            yield s.Rule(declared.name, all_of(inputs.if_given(column)), adds=sum_of(parts))
    if inputs.takes_gaps[column]:
        instead = sum(term.adds(np.array(inputs.for_gap(term.feature))) for term in terms)
        yield s.Rule(
            f"{declared.name.rstrip('_')}_missing", inputs.is_missing(column), adds=s.Number(float(instead) + 0.0)
        )
