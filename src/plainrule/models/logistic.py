"""Logistic regression on a handful of columns, for targets anywhere from 0 to 1.

A score solves about a hundred of these, each far smaller than the cost of setting up a scikit-learn estimator.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from plainrule.arrays import Floats

_MOST_STEPS = 50
_TOLERANCE = 1e-4


def log_loss(log_odds: Floats, target: Floats) -> Floats:
    return np.logaddexp(0, log_odds) - target * log_odds


def fit_logistic(X: Floats, target: Floats, ridge: float) -> tuple[float, Floats]:
    """The intercept, which is not penalised, and the weights, by Newton's method."""
    design = np.column_stack([np.ones(len(X)), X])
    penalty = np.array([0, *[ridge] * X.shape[1]])

    def cost(weights: Floats) -> float:
        return float(log_loss(design @ weights, target).sum() + penalty @ weights**2 / 2)

    weights = np.array([logit(target.mean()), *[0] * X.shape[1]])
    current = cost(weights)
    for _ in range(_MOST_STEPS):
        fitted = expit(design @ weights)
        gradient = (target - fitted) @ design - penalty * weights
        step = np.linalg.solve(design.T * (fitted * (1 - fitted)) @ design + np.diag(penalty + 1e-9), gradient)
        if gradient @ step < _TOLERANCE:
            break
        # A full step can overshoot when one class is rare.
        while (lowered := cost(weights + step)) > current:
            step /= 2
        weights, current = weights + step, lowered
    return float(weights[0]), weights[1:]


def replacement_gains(offered: Floats, current: Floats, log_odds: Floats, y: Floats, sign: int) -> Floats:
    """The chi-square of each offered column in place of the current one's share of the log-odds, to second order.

    A column whose weight would be against `sign` gains nothing.
    """
    fitted = expit(log_odds)
    variance = fitted * (1 - fitted)
    centred = offered - variance @ offered / variance.sum()
    pull = (variance * current + y - fitted) @ centred
    return np.where(pull * sign < 0, 0, pull**2 / (variance @ centred**2 + 1e-9))


def intercept_for(evidence: Floats, prevalence: float) -> float:
    """The intercept at which the mean probability is the prevalence."""
    reach = float(np.abs(evidence).max() + abs(logit(prevalence)) + 1)
    return float(brentq(lambda intercept: expit(intercept + evidence).mean() - prevalence, -reach, reach))
