"""What a rule set gave each case, beside what was observed, as a table from which a card's figures can be checked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plainrule.arrays import Integers
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import ClassTarget, NumberTarget, Target
from plainrule.models.validation.answers import Answers, Estimates
from plainrule.models.validation.results import ESTIMATE, ESTIMATE_HIGH, ESTIMATE_LOW, PREDICTION, PROBABILITY
from plainrule.rules.syntax import UNDETERMINED

Predicted = Mapping[str, NDArray[Any]]
"""Columns with a row for each case of the study."""


def predictions_table(study: Study[Target], *repeats: Predicted) -> pd.DataFrame:
    """One row for each case. The columns of a second repeat end in `_repeat_2`, and so on."""
    columns = {
        "id": np.asarray(study.frame.index),
        "person": pd.factorize(study.people)[0] + 1,
        **_observed(study.target),
    }
    for number, repeat in enumerate(repeats, 1):
        columns |= {name if number == 1 else f"{name}_repeat_{number}": values for name, values in repeat.items()}
    return pd.DataFrame(columns)


def fold_column(held_out: Sequence[Integers]) -> Predicted:
    numbers = np.repeat(np.arange(1, len(held_out) + 1), list(map(len, held_out)))
    return {"fold": numbers[np.argsort(np.concatenate(held_out))]}


def answer_columns(answers: Answers, target: ClassTarget) -> Predicted:
    outcomes = [category.outcome for category in target.classes]
    if target.binary:
        scores = {PROBABILITY if answers.are_probabilities else "likelihood_ratio": answers.scores[:, 1]}
    else:
        scores = {
            f"{PROBABILITY}_{outcome}": column for outcome, column in zip(outcomes, answers.scores.T, strict=True)
        }
    given = np.array([*outcomes, UNDETERMINED], object)[answers.classes]
    return {PREDICTION: given, **scores, "reason": answers.reasons}


def estimate_columns(estimates: Estimates) -> Predicted:
    ends = {ESTIMATE_LOW: estimates.low, ESTIMATE_HIGH: estimates.high}
    return {ESTIMATE: estimates.values, **ends, "reason": estimates.reasons}


def _observed(target: Target) -> Predicted:
    if isinstance(target, NumberTarget):
        return {"observed": target.quantity.values}
    if isinstance(target, ClassTarget):
        labels = np.array([category.outcome for category in target.classes], object)[target.codes]
        return {"observed": labels, **({"event": target.codes} if target.binary else {})}
    return {"time": target.times, "event": target.strata}
