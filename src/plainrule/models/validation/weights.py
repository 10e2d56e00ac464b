"""Intervals for the weights of an additive model, from an unpenalised logistic refit of the items that it has."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plainrule.arrays import Flags, Floats, Integers
from plainrule.models.validation.calibration import regress
from plainrule.models.validation.reporting import Estimate, Weight


@dataclass(frozen=True, slots=True, eq=False)
class WeightedTerm:
    """One weight of a model, which adds `weight * values` to each row's log odds."""

    label: str
    """Such as "Age, for each 10 years", or "Chest pain: typical, against none"."""
    weight: float
    values: Floats
    """NaN where the model gives the row no probability."""
    opposite: bool = False
    """Whether the column alone points the other way."""


def weights_of(terms: Sequence[WeightedTerm], ill: Flags, people: Integers) -> tuple[Weight, ...]:
    """The intervals take the items and their shapes as given, although the same cohort chose them."""
    if not terms:
        return ()
    design = np.column_stack([np.ones(len(ill)), *(term.values for term in terms)])
    rows = ~np.isnan(design).any(axis=1)
    refitted = _refitted(design[rows], ill[rows], people[rows])
    return tuple(Weight(term.label, term.weight, refitted.get(at), term.opposite) for at, term in enumerate(terms, 1))


def _refitted(design: Floats, ill: Flags, people: Integers) -> dict[int, Estimate]:
    """By column. A category whose cases all had one outcome has an endless weight, and says nothing of the others."""
    endless = [at for at, column in enumerate(design.T) if at and _is_one_sided(column, ill)]
    rows, kept = ~design[:, endless].any(axis=1), [at for at in range(design.shape[1]) if at not in endless]
    fit = regress(design[rows][:, kept], ill[rows], people[rows]) if rows.any() else None
    return dict(zip(kept, fit.coefficients, strict=True)) if fit else {}


def _is_one_sided(column: Floats, ill: Flags) -> bool:
    return len(np.unique(ill[column != 0])) < 2 and not column.min(initial=0) < 0 < column.max(initial=0)
