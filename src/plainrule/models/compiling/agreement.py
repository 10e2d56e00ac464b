"""Checks that the reloaded rule file answers as the model does, on both sides of every boundary."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plainrule.arrays import Flags, Floats
from plainrule.engine import RuleSet
from plainrule.errors import PlainruleError
from plainrule.models.compiling.classes import Classes
from plainrule.models.compiling.fitted import FittedModel, ModelKind
from plainrule.models.compiling.inputs import ModelInputs, Translation
from plainrule.models.validation.results import ESTIMATE, PREDICTION
from plainrule.rules import syntax as s

Side = Callable[[Floats], Flags]

_LARGEST = np.finfo(np.float64).max
_TWELVE_DIGITS = 1e-11
_HALVINGS = 20
"""Near enough to a class boundary to show a misplaced one, and far enough that rounding does not choose the side."""
_PAIRS = 200


def last_holding(holds: Side, count: int) -> Floats:
    """For each of `count` tests that hold up to some number and fail beyond it, that number to the last bit.

    The result is infinite where a test holds for every finite number, or for none.

    >>> last_holding(lambda x: x < 1, 1).tolist()
    [0.9999999999999999]
    """
    # Doubles of one sign are in the order of their bits, so 64 halvings of a signed rank reach any of them.
    high = np.full(count, np.inf).view(np.int64)
    low = -high
    with np.errstate(over="ignore"):
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            held = holds(_ranked(middle))
            low, high = np.where(held, middle, low), np.where(held, high, middle)
    return np.where(_ranked(low) == _LARGEST, np.inf, _ranked(low))


def _ranked(ranks: NDArray[np.int64]) -> Floats:
    return np.copysign(np.abs(ranks).view(np.float64), ranks)


def closed_in(holds: Side, inside: Floats, outside: Floats, halvings: int) -> Floats:
    """Move each row of `inside` and its partner in `outside` towards the boundary between them. Gives both."""
    for _ in range(halvings if len(inside) else 0):
        middle = (inside + outside) / 2
        held = holds(middle)[:, None]
        inside, outside = np.where(held, middle, inside), np.where(held, outside, middle)
    return np.concatenate([inside, outside])


def _boundary_probes(inputs: ModelInputs) -> Floats:
    """Rows on both sides of the boundaries between classes, found between rows that the model tells apart."""
    pool = np.concatenate([inputs.filled, inputs.drawn(_PAIRS)])
    first, second = (pool[rows] for rows in np.random.default_rng(0).integers(len(pool), size=(2, 10 * _PAIRS)))
    # There is nothing halfway to another category, or to a gap.
    second = np.where(inputs.is_category | np.isnan(first) | np.isnan(second), first, second)
    labels = inputs.ask("predict", first)
    differing = np.flatnonzero(labels != inputs.ask("predict", second))[:_PAIRS]

    def holds(rows: Floats) -> Flags:
        return np.asarray(inputs.ask("predict", rows) == labels[differing])

    return closed_in(holds, first[differing], second[differing], _HALVINGS)


def _probes(fitted: FittedModel, inputs: ModelInputs, classes: Classes | None, translation: Translation) -> Floats:
    """Constructed rows that a patient could have: each category, each gap, and both sides of each cutoff."""
    found = [np.empty((0, fitted.width)) if translation.probes is None else translation.probes]
    for at, column in enumerate(inputs.columns):
        values = np.array([*range(len(column.levels)), *([np.nan] if inputs.takes_gaps[at] else [])])
        found.append(np.where(np.arange(fitted.width) == at, values[:, None], inputs.typical))
    if classes and fitted.members[0].family is not ModelKind.TREE:
        found.append(_boundary_probes(inputs))
    rows = np.concatenate(found)
    return np.asarray(rows[~((rows < inputs.low) | (rows > inputs.high)).any(axis=1)])


def check_agreement(
    rules: RuleSet, fitted: FittedModel, inputs: ModelInputs, classes: Classes | None, translation: Translation
) -> None:
    """Raise unless the rules give the model's answers. Only a row with an unusable cell may be undetermined."""
    probes = _probes(fitted, inputs, classes, translation)
    usable = ~inputs.unusable[:, inputs.read_by(translation.statements)].any(axis=1)
    for table, rows, complete, place in (
        (inputs.frame, inputs.filled, usable, "row {} of the data"),
        (inputs.as_frame(probes), probes, True, "constructed row {}, beside a cutoff or guard"),
    ):
        if not len(rows):
            continue
        results = rules.evaluate_table(table)
        rounding = translation.rounding(rows)
        compared = (
            _classes(results, fitted, inputs, rows, classes, rounding)
            if classes
            else _estimates(results, inputs, rows, rounding)
        )
        for name, expected, agrees in compared:
            unknown = (results[name].isna() | (results[name] == s.UNDETERMINED)).to_numpy()
            if len(wrong := np.flatnonzero(~agrees & (complete | ~unknown))):
                found = s.UNDETERMINED if unknown[wrong[0]] else results[name].iloc[wrong[0]]
                raise PlainruleError(
                    f"the rule file would not agree with the `{fitted.description}`: on {place.format(wrong[0] + 1)}, "
                    f"`{name}` is {found} and the model gives {expected[wrong[0]]} ({len(wrong)} of {len(rows)} rows "
                    "differ); the model may hang on the last bit of a number, so fit a simpler one"
                )


_Compared = tuple[str, NDArray[np.generic], Flags]
"""A column of the results, what the model gives for it, and where the two agree."""


def _estimates(results: pd.DataFrame, inputs: ModelInputs, rows: Floats, rounding: Floats) -> Iterator[_Compared]:
    expected = np.ravel(inputs.ask("predict", rows))
    yield ESTIMATE, expected, _close(results[ESTIMATE].to_numpy(), expected, rounding)


def _classes(
    results: pd.DataFrame, fitted: FittedModel, inputs: ModelInputs, rows: Floats, classes: Classes, rounding: Floats
) -> Iterator[_Compared]:
    shares = inputs.ask("predict_proba", rows)
    expected = pd.Index(fitted.final.classes_).get_indexer(inputs.ask("predict", rows))
    found = pd.Index(classes.outcomes).get_indexer(pd.Index(results[PREDICTION].astype(str)))
    margins = shares.max(axis=1) - shares[np.arange(len(rows)), found]
    if classes.threshold:
        margins = np.abs(shares[:, classes.threshold.position] - classes.threshold.probability)
    near_tie = (found >= 0) & (margins < rounding)
    yield PREDICTION, np.array(classes.outcomes)[expected], (found == expected) | near_tie
    for position, name in classes.probabilities.items():
        yield name, shares[:, position], _close(results[name].to_numpy(), shares[:, position], rounding + 1e-10)


def _close(found: Floats, expected: Floats, rounding: Floats) -> Flags:
    with np.errstate(invalid="ignore"):
        near = np.abs(found - expected) <= _TWELVE_DIGITS * np.abs(expected) + rounding
    return np.where(np.isfinite(expected), near, np.isnan(found))
