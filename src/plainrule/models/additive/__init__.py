"""A calibrated score of a few measurements, fitted on plain arrays."""

from plainrule.models.additive.fitting import fit_score
from plainrule.models.additive.terms import AdditiveScore, Bands, Categories, Doubling, Slope, Term

__all__ = ["AdditiveScore", "Bands", "Categories", "Doubling", "Slope", "Term", "fit_score"]
