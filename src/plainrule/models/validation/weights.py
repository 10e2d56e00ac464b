"""Intervals for the weights of an additive model, from an unpenalised logistic refit of the items that it has."""

from dataclasses import dataclass

from plainrule.arrays import Floats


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
