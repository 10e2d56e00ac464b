"""Fits a score: shape each column, choose a few, weigh them, then size and calibrate on held-out people."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from plainrule.arrays import Flags, Floats, Integers
from plainrule.errors import PlainruleError
from plainrule.models.logistic import fit_logistic, intercept_for, log_loss, replacement_gains
from plainrule.models.score.rows import TrainingRows
from plainrule.models.score.shapes import TermProposal, price_of_a_liberty, propose_terms
from plainrule.models.score.terms import POINT_DECIMALS, AdditiveScore, Term, evidence_table

MOST_ITEMS = 12

# Keeps the dense model's cubic cost in bounds on very wide tables.
_MOST_CANDIDATES = 1000
_RIDGES_PER_COLUMN = np.geomspace(0.03, 100, 15)
# How far the weights follow the ridge on all columns, and not the labels.
_TEACHER_SHARE = 0.75
# Added to each column's variance, so that a second reading of a strong signal counts for something.
_SEARCH_RIDGE = 0.1
_DUPLICATE_CORRELATION = 0.99
_WEIGHT_RIDGE = 5
# Held-out loss is noisy in a small cohort, so another recipe must beat the usual one by this many standard errors.
_STANDARD_ERRORS = 2
# In log-likelihood: a measurement that changes nothing is left out.
_PRICE_OF_A_TERM = 0.25
# The folds may find the ridge too timid, but a larger factor than this comes from dividing by next to nothing.
_LARGEST_FACTOR = 4
_LEAST_RANGE_OF_POINTS = 0.05


@dataclass(frozen=True, slots=True)
class _Limits:
    directions: Integers
    items: int
    widths: Integers
    """How many measurements each column is the sum of."""
    measurements: int
    allow_gaps: bool


def ridge_teacher(centred: Floats, y: Floats, person: Integers) -> Floats:
    """Fitted values of a ridge regression on all columns, whose penalty is chosen by leaving one person out."""
    deviation = y - y.mean()
    if centred.shape[1] > _MOST_CANDIDATES:
        centred = centred[:, np.argsort(-np.abs(deviation @ centred), kind="stable")[:_MOST_CANDIDATES]]
    rows, columns = centred.shape
    variances, axes = np.linalg.eigh(centred @ centred.T if rows < columns else centred.T @ centred)
    real = variances > 1e-9 * variances[-1]
    variances, axes = variances[real], axes[:, real]
    axes = axes if rows < columns else centred @ axes / np.sqrt(variances)
    kept = variances / (variances + columns * _RIDGES_PER_COLUMN[:, None])
    fitted, leverage = kept * (deviation @ axes) @ axes.T, kept @ axes.T**2 + 1 / rows
    # Exact if a person's rows are alike, and otherwise on the side of a stronger penalty.
    leverage = np.array([np.bincount(person, one)[person] for one in leverage])
    errors = (((deviation - fitted) / np.maximum(1 - leverage, 1e-6)) ** 2).sum(axis=1)
    return np.asarray(y.mean() + fitted[errors.astype(np.float32).argmin()])


def _selection(
    centred: Floats, target: Floats, gaps: Flags, proposals: list[TermProposal], limits: _Limits
) -> list[int]:
    """Columns in the order in which they add most to a ridge regression on the target, without duplicates.

    A row with one of these `gaps` gets no answer, so a column must add more than the rows that it loses had gained.
    """
    rows, columns = centred.shape
    signs = np.array([proposal.sign for proposal in proposals])
    widths = limits.widths[[proposal.term.column for proposal in proposals]]
    variance = np.einsum("ij,ij->j", centred, centred) / rows
    # What is left of each column's variance, and of its covariance with the target, given those chosen.
    variance_left, covariance_left = variance + _SEARCH_RIDGE, target @ centred / rows
    cholesky = np.empty((0, columns))
    available, answered = np.ones(columns, dtype=bool), np.ones(rows, dtype=bool)
    chosen, explained = list[int](), 0.0
    while len(chosen) < limits.items:
        gain = covariance_left**2 / variance_left
        lost = gaps[answered].mean(axis=0) if gaps.any() else 0
        # Rounding settles a tie between copies of a column for the first, whatever the order of summation.
        merit = (gain - (explained + gain) * lost).astype(np.float32)
        fits = widths <= limits.measurements - widths[chosen].sum()
        allowed = available & fits & (covariance_left * signs >= 0) & (merit > 0)
        if not allowed.any():
            break
        chosen.append(best := int(np.where(allowed, merit, -1).argmax()))
        answered, explained = answered & ~gaps[:, best], explained + gain[best]
        covariances = centred[:, best] @ centred / rows
        available &= covariances**2 < _DUPLICATE_CORRELATION**2 * variance * variance[best]
        pivot = np.sqrt(variance_left[best])
        shared = (covariances - cholesky[:, best] @ cholesky) / pivot
        covariance_left = covariance_left - shared * covariance_left[best] / pivot
        variance_left = np.maximum(variance_left - shared**2, _SEARCH_RIDGE)
        cholesky = np.vstack([cholesky, shared])
    return chosen


def fit_score(
    X: ArrayLike,
    levels: ArrayLike,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    directions: ArrayLike = 0,
    widths: ArrayLike = 1,
    max_measurements: int | None = None,
    allow_gaps: bool = True,
    seed: int = 0,
) -> AdditiveScore:
    """Fit a rounded, calibrated score for the chance that `y` is 1.

    `X` has NaN for gaps. `levels` is 0 for a numeric column, and k for one that holds the codes 0 to k - 1.
    Rows with the same value in `groups` are one person: they share a fold and together count as one observation.
    A column's direction is 1 if its points may only rise with it, and -1 if they may only fall. Its width is how
    much of `max_measurements` it takes, without which there are at most 12 terms.
    """
    if max_measurements is not None and max_measurements < 1:
        raise PlainruleError(f"A score needs room for at least 1 measurement, not {max_measurements}.")
    random = np.random.default_rng(seed)
    cohort = TrainingRows.checked(X, levels, y, groups).with_even_gaps(random)
    directions, widths = (np.broadcast_to(given, len(cohort.levels)) for given in (directions, widths))
    most = min(max_measurements or MOST_ITEMS, 2 * len(cohort.levels))
    limits = _Limits(directions, most, widths, max_measurements or most * int(widths.max()), allow_gaps)
    recipe, factor = _best_recipe(*_held_out_log_odds(cohort, limits, random))
    terms = tuple(term.scaled(factor).rounded() for term in _drafts(cohort, limits)[recipe].terms)
    added = evidence_table(terms, cohort.X)
    kept = [i for i in np.argsort(-added.std(axis=0), kind="stable") if np.ptp(added[:, i]) >= _LEAST_RANGE_OF_POINTS]
    intercept = intercept_for(added[:, kept].sum(axis=1), float(cohort.y.mean()))
    return AdditiveScore(round(intercept, POINT_DECIMALS) + 0.0, tuple(terms[i] for i in kept))


def _drafts(cohort: TrainingRows, limits: _Limits) -> list[AdditiveScore]:
    """An uncalibrated score for each recipe: every size by each of two routes, the usual recipe last.

    Following the labels suits a few strong columns; following the ridge suits many weak, correlated ones.
    """
    proposals = propose_terms(cohort, limits.directions)
    empty = AdditiveScore(float(logit(cohort.y.mean())), ())
    if not proposals:
        return [empty] * (2 * limits.items)
    centred = evidence_table([proposal.term for proposal in proposals], cohort.X)
    centred -= centred.mean(axis=0)
    ridge = _WEIGHT_RIDGE * cohort.rows_per_person
    teacher = ridge_teacher(centred, cohort.y, cohort.person)
    softened = (_TEACHER_SHARE * teacher + (1 - _TEACHER_SHARE) * cohort.y).clip(0, 1)
    gaps = np.isnan(cohort.X)[:, [proposal.term.column for proposal in proposals]] & (not limits.allow_gaps)
    drafts = []
    for choose_for, weigh_for in ((cohort.y, cohort.y), (teacher, softened)):
        chosen = [proposals[at] for at in _selection(centred, choose_for, gaps, proposals, limits)]
        terms, signs = _reshaped(chosen, cohort, ridge), np.array([proposal.sign for proposal in chosen])
        added, path = evidence_table(terms, cohort.X), [empty]
        for size in range(1, len(terms) + 1):
            intercept, weights = _signed_weights(added[:, :size], signs[:size], weigh_for, ridge)
            path.append(AdditiveScore(intercept, tuple(terms[at].scaled(w) for at, w in weights.items())))
        drafts += [path[min(size, len(terms))] for size in range(1, limits.items + 1)]
    return drafts


def _signed_weights(added: Floats, signs: Integers, target: Floats, ridge: float) -> tuple[float, dict[int, float]]:
    """The intercept, and the weight of each column. One that would point the wrong way is left out."""
    kept = np.arange(len(signs))
    while True:
        intercept, weights = fit_logistic(added[:, kept], target, ridge)
        if (weights * signs[kept] >= 0).all():
            return intercept, dict(zip(kept.tolist(), weights.tolist(), strict=True))
        kept = np.delete(kept, (weights * signs[kept]).argmin())


def _reshaped(chosen: list[TermProposal], cohort: TrainingRows, ridge: float) -> list[Term]:
    """Choose a slope's ends again, beside the other terms and in log-odds, where that clearly fits better.

    A strong straight effect flattens out as a probability, which correlation alone takes for an end of the slope.
    """
    terms = [proposal.term for proposal in chosen]
    added = evidence_table(terms, cohort.X)
    intercept, weights = fit_logistic(added, cohort.y, ridge)
    for index, proposal in enumerate(chosen):
        if proposal.slopes is None:
            continue
        rivals, costs = zip(*proposal.rivals(), strict=True)
        offered = evidence_table(rivals, cohort.X)
        current, log_odds = added[:, index] * weights[index], intercept + added @ weights
        gains = replacement_gains(offered, current, log_odds, cohort.y, proposal.sign)
        # Liberties are half price among so few columns.
        merits = gains - np.array(costs) / 2
        best = int(merits.argmax())
        if merits[best] > merits[rivals.index(terms[index])] + price_of_a_liberty(cohort) / 2:
            terms[index], added[:, index] = rivals[best], offered[:, best]
            intercept, weights = fit_logistic(added, cohort.y, ridge)
    return terms


def _held_out_log_odds(
    cohort: TrainingRows, limits: _Limits, random: np.random.Generator
) -> tuple[Floats, Floats, int]:
    """Each recipe's log-odds (down) for rows (across) that had no part in its choices; their classes; their people."""
    log_odds, rows = [], []
    for held_out in cohort.held_out_rows(random):
        X = cohort.subset(held_out).X
        log_odds.append([draft.log_odds(X) for draft in _drafts(cohort.subset(~held_out), limits)])
        rows.append(np.flatnonzero(held_out))
    tested = np.concatenate(rows)
    return np.concatenate(log_odds, axis=1), cohort.y[tested], len(np.unique(cohort.person[tested]))


def _best_recipe(log_odds: Floats, y: Floats, people: int) -> tuple[int, float]:
    """The recipe to follow, and the factor that calibrates its points."""
    factors, losses = zip(*(_calibrated(row, y, len(y) / people) for row in log_odds), strict=True)
    excess = np.array(losses) - losses[-1]
    sizes = np.arange(len(log_odds)) % (len(log_odds) // 2) + 1
    doubt = _STANDARD_ERRORS * excess.std(axis=1) * np.sqrt(people)
    best = int((excess.mean(axis=1) * people + doubt + _PRICE_OF_A_TERM * sizes).argmin())
    # The factor is an estimate too, so it shrinks as its chi-square against the bare prevalence nears chance.
    chi_square = max(0.0, 2 * people * float((log_loss(logit(y.mean()), y) - losses[best]).mean()))
    return best, factors[best] * chi_square / (chi_square + 1)


def _calibrated(log_odds: Floats, y: Floats, repeats: float) -> tuple[float, Floats]:
    """Platt's scaling: the factor, and each row's loss under it. His softened labels keep separable classes finite."""
    positives, negatives = y.sum() / repeats, (1 - y).sum() / repeats
    softened = np.where(y == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    _, (slope,) = fit_logistic(log_odds[:, None], softened, ridge=0.01 * repeats)
    factor = float(np.clip(slope, 0, _LARGEST_FACTOR))
    scaled = factor * log_odds
    return factor, log_loss(scaled + intercept_for(scaled, float(softened.mean())), y)
