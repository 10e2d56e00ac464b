"""How far to trust a formula, going by the cases that were held out from its search."""

import math

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import stdtrit

from plainrule.models.additive.logistic import intercept_for, log_loss
from plainrule.models.cohort.columns import Floats

COVERAGE = 0.95
_SLOPES = (0.2, 1)
# How far from 1 a slope is expected to be, which keeps a handful of held-out cases from deciding it alone.
_SLOPE_SD = 0.3


def margin_for(residuals: Floats) -> float:
    """The distance that a new case's error stays within, 95 times in 100.

    That is the split-conformal quantile or, below the 19 residuals that it needs, Student's.

    >>> margin_for(np.arange(39.0) - 1)
    36.0
    """
    rank = math.ceil(COVERAGE * (len(residuals) + 1) - 1e-9)
    if rank <= len(residuals):
        return float(np.sort(np.abs(residuals))[rank - 1])
    return float(stdtrit(len(residuals), (1 + COVERAGE) / 2) * np.sqrt(np.mean(residuals**2)))


def calibration_slope(log_odds: Floats, labels: Floats) -> float:
    """What held-out log-odds should be multiplied by. It never sharpens them: a search errs towards confidence."""

    def cost(slope: float) -> float:
        shrunk = slope * log_odds
        loss = log_loss(shrunk + intercept_for(shrunk, labels.mean()), labels).sum()
        return float(loss + ((slope - 1) / _SLOPE_SD) ** 2 / 2)

    return round(float(minimize_scalar(cost, bounds=_SLOPES, options={"xatol": 1e-3}).x), 2)


def calibration_intercept(log_odds: Floats, positive: Floats, prevalence: float) -> float:
    """What to add so that probabilities hold at the prevalence, even if gaps took more cases from one class."""
    share = (positive.sum() + 0.5) / (len(positive) + 1)
    shift = math.log(prevalence / (1 - prevalence) * (1 - share) / share)
    return round(intercept_for(log_odds, share) + shift, 2) + 0.0
