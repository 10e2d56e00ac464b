from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from plainrule.errors import PlainruleError
from plainrule.models.logistic import fit_logistic
from plainrule.models.score.fitting import fit_score
from plainrule.models.score.rows import TrainingRows
from plainrule.models.score.terms import AdditiveScore, Categories, Doubling, Slope


def fit_numeric(X, y, **options):
    return fit_score(X, np.zeros(X.shape[1], int), y, **options)


def labels(random, log_odds):
    return (random.random(len(log_odds)) < expit(log_odds)).astype(int)


def linear_cohort(rows, columns=6, weights=(1.5, -1.0), intercept=0.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    return X, labels(random, intercept + X[:, : len(weights)] @ weights)


def by_column(score):
    return {term.column: term for term in score.terms}


def calibration_slope(log_odds, y):
    return LogisticRegression(C=1e6).fit(log_odds[:, None], y).coef_.item()


def test_terms_add_what_they_say_and_a_gap_adds_nothing():
    score = AdditiveScore(
        -1,
        (
            Slope(0, weight=0.5, low=40, high=80, centre=60, step=10),
            Doubling(1, weight=2, low=1, high=16, centre=4),
            Categories(3, points=(-0.3, 0.4)),
        ),
    )
    X = np.array([[70, 8, 135, 1], [200, -5, 134.9, 0], [0, 99, 145, np.nan], [np.nan] * 4])
    assert score.log_odds(X) == pytest.approx([-1 + 0.5 + 2 + 0.4, -1 + 1 - 4 - 0.3, -1 - 1 + 4, -1])


def test_the_solver_agrees_with_scikit_learn():
    X, y = linear_cohort(300, intercept=-3)
    peer = LogisticRegression(C=1 / 5, tol=1e-10).fit(X, y)
    intercept, weights = fit_logistic(X, y.astype(float), ridge=5)
    assert [intercept, *weights] == pytest.approx([*peer.intercept_, *peer.coef_[0]], abs=0.005)


def test_a_large_cohort_gives_back_the_true_weights_strongest_first_and_no_others():
    score = fit_numeric(*linear_cohort(30_000, intercept=-1))
    assert [term.column for term in score.terms] == [0, 1]
    assert [term.weight / term.step for term in score.terms] == pytest.approx([1.5, -1], abs=0.12)


def test_each_column_gets_the_shape_of_its_effect():
    random = np.random.default_rng(0)
    z, code = random.normal(size=(4000, 3)), random.integers(0, 3, 4000)
    y = labels(random, z[:, 0] + 1.25 * np.abs(z[:, 1]) + 2 * z[:, 2].clip(0) + np.array([0, 1.5, -1])[code] - 2)
    X = np.column_stack([2 ** z[:, 0], 140 + 5 * z[:, 1], z[:, 2], code])
    score = fit_score(X, [0, 0, 0, 4], y)
    marker, hinge, category = map(by_column(score).get, (0, 2, 3))
    assert isinstance(marker, Doubling)
    assert marker.weight == pytest.approx(1, abs=0.2)
    low, usual, high = score.log_odds(np.array([[1, sodium, 0, 0] for sodium in (132, 140, 148)]))
    assert (low - usual, high - usual) == pytest.approx((2, 2), abs=0.5)
    assert hinge.low == pytest.approx(0, abs=0.1)
    assert category.points[1] - category.points[2] == pytest.approx(2.5, abs=0.4)
    assert category.points[3] == 0


@pytest.mark.parametrize("most", [1, 3, 8])
def test_the_limit_on_measurements_holds(most):
    assert len(fit_numeric(*linear_cohort(2000, 12, [0.7] * 12), max_measurements=most).terms) == most


@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1e7])
def test_numbers_are_short_and_the_answer_is_the_same_at_any_scale(scale):
    X, y = linear_cohort(400)
    X = np.column_stack([X[:, 0] + 7, np.exp(X[:, 1])])
    score = fit_numeric(X * scale, y)
    assert {type(term) for term in score.terms} == {Slope, Doubling}
    for term in score.terms:
        numbers = (term.weight, term.low, term.high, term.centre)
        assert max(len(Decimal(repr(number)).normalize().as_tuple().digits) for number in numbers) <= 3
    assert score.probability(X * scale) == pytest.approx(fit_numeric(X, y).probability(X), abs=1e-6)


def test_a_narrow_range_far_from_zero_keeps_the_digits_it_needs():
    X, y = linear_cohort(400)
    shifted = 1000 + X / 1000
    assert fit_numeric(shifted, y).probability(shifted) == pytest.approx(fit_numeric(X, y).probability(X), abs=0.03)


def test_choosing_among_hundreds_of_columns_stays_calibrated():
    log_odds, truth = [], []
    for seed in range(8):
        random = np.random.default_rng(seed)
        y = random.integers(0, 2, 1140)
        factors = random.normal(size=(1140, 30)) + 0.7 * y[:, None] * random.random(30)
        X = np.exp(0.5 * (np.repeat(factors, 10, axis=1) + random.normal(size=(1140, 300))))
        log_odds.append(fit_numeric(X[:140], y[:140]).log_odds(X[140:]))
        truth.append(y[140:])
    assert 0.75 < calibration_slope(np.concatenate(log_odds), np.concatenate(truth)) < 1.3


def test_pure_noise_gives_little_more_than_the_prevalence():
    cohorts = [linear_cohort(600, 200, weights=(0,), seed=seed) for seed in range(6)]
    assert np.mean([fit_numeric(X[:100], y[:100]).probability(X[100:]).std() for X, y in cohorts]) < 0.08


def test_repeated_visits_do_not_pass_for_more_evidence():
    X, y = linear_cohort(560, 100, weights=(0,))
    person = np.repeat(np.arange(60), 5)
    as_people = fit_numeric(X[person], y[person], groups=[f"p{number}" for number in person])
    as_rows = fit_numeric(X[person], y[person])
    assert as_people.probability(X[60:]).std() < 0.1 < 0.25 < as_rows.probability(X[60:]).std()


def test_inner_folds_keep_each_person_whole_and_hold_out_everyone_as_often():
    X, y = linear_cohort(200)
    person = np.random.default_rng(0).integers(0, 40, 200)
    folds = list(TrainingRows.checked(X, [0] * 6, y, person).held_out_rows(np.random.default_rng(0)))
    assert (np.sum(folds, axis=0) == 2).all()
    assert all(set(person[fold]).isdisjoint(person[~fold]) for fold in folds)


@pytest.mark.parametrize("levels", [0, 3])
@pytest.mark.parametrize("lacking", [0, 1])
def test_a_useless_column_that_one_class_lacks_carries_no_weight(levels, lacking):
    X, y = linear_cohort(4000, 3)
    random = np.random.default_rng(1)
    X[:, 2] = random.choice(3, 4000, p=[0.9, 0.05, 0.05]) if levels else np.exp(X[:, 2])
    X[(y == lacking) & (random.random(4000) < 0.7), 2] = np.nan
    score = fit_score(X, [0, 0, levels], y)
    without = X * [1, 1, np.nan]
    assert np.abs(score.log_odds(X) - score.log_odds(without)).mean() < 0.05


@pytest.mark.parametrize("lacking", [0, 1])
def test_who_lacks_a_useful_column_moves_neither_its_weight_nor_its_zero(lacking):
    # Unit Gaussians at 0 and 1.5 have a likelihood ratio of 1 at 0.75.
    random = np.random.default_rng(0)
    y = (random.random(20_000) < 0.2).astype(int)
    X = random.normal(size=(20_000, 1)) + 1.5 * y[:, None]
    (complete,) = fit_numeric(X, y).terms
    X[(y == lacking) & (random.random(20_000) < 0.7)] = np.nan
    score = fit_numeric(X, y)
    (term,) = score.terms
    assert term.weight / term.step == pytest.approx(complete.weight / complete.step, rel=0.1)
    assert term.centre == pytest.approx(0.75, abs=0.1)
    assert score.intercept == pytest.approx(logit(0.2), abs=0.1)


def test_constant_empty_copied_and_id_like_columns_are_left_out():
    X, y = linear_cohort(300, 2)
    only_in_cases = np.where(y == 1, X[:, 0], np.nan)
    rounding_error = np.where(y == 1, 0.1 + 0.2, 0.3)
    useless = [np.ones(300), np.full(300, np.nan), only_in_cases, rounding_error, X[:, 0], -3 * X[:, 1]]
    nominal = [np.zeros(300), np.full(300, np.nan), np.arange(300)]
    score = fit_score(np.column_stack([X, *useless, *nominal]), [0] * 8 + [1, 2, 300], y)
    assert sorted(by_column(score)) == [0, 1]


def test_with_nothing_to_go_on_the_score_is_the_prevalence():
    assert fit_numeric(np.ones((40, 2)), np.arange(40) < 10) == AdditiveScore(-1.1, ())


def test_a_rare_category_is_not_taken_at_its_word():
    random = np.random.default_rng(0)
    code = random.integers(0, 2, 400)
    y = labels(random, 3 * code - 1.5)
    code[np.flatnonzero(y)[0]] = 2
    (term,) = fit_score(code[:, None], [3], y).terms
    assert abs(term.points[2]) < 0.5 < term.points[1]


def test_a_rare_sign_is_not_trimmed_away_as_an_outlier():
    random = np.random.default_rng(0)
    sign = (random.random(3000) < 0.015).astype(float)
    (term,) = fit_numeric(sign[:, None], labels(random, 4 * sign - 2)).terms
    assert (term.low, term.high, term.step) == (0, 1, 1)
    assert term.weight == pytest.approx(4, abs=1)


def test_wild_values_barely_move_the_score():
    X, y = linear_cohort(400)
    spoiled = X.copy()
    spoiled[:3, 0], spoiled[3:6, 1] = 1e300, -1e12
    assert np.abs(fit_numeric(spoiled, y).probability(X) - fit_numeric(X, y).probability(X)).mean() < 0.03


def test_twenty_separable_rows_give_a_confident_but_not_certain_score():
    y = np.arange(20) % 2
    X = np.random.default_rng(0).normal(size=(20, 5))
    X[:, 3] += 10 * y
    probability = fit_numeric(X, y).probability(X)
    assert ((probability > 0.5) == y).all()
    assert 0.01 < probability.min() < probability.max() < 0.99


def test_a_rare_class_keeps_its_prevalence():
    X, y = linear_cohort(23_000, intercept=-5)
    score = fit_numeric(X[:3000], y[:3000])
    assert score.probability(X[3000:]).mean() == pytest.approx(y[3000:].mean(), rel=0.25)
    assert 0.75 < calibration_slope(score.log_odds(X[3000:]), y[3000:]) < 1.3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(25))
def test_any_small_untidy_cohort_gives_a_usable_score_and_the_same_one_again(seed):
    random = np.random.default_rng(seed)
    rows, levels = random.integers(4, 40), random.choice([0, 0, 0, 1, 2, 6], random.integers(1, 9))
    y = np.append([0, 0, 1, 1], random.random(rows - 4) < random.random())
    X = (random.standard_cauchy((rows, len(levels))) + 3 * y[:, None]).round(random.integers(-1, 3))
    X = np.where(levels > 0, X.round() % levels.clip(1), X * 10.0 ** random.integers(-9, 8, len(levels)))
    X[random.random(X.shape) < random.random(len(levels)) ** 3] = np.nan
    groups = np.append(range(4), random.integers(0, rows, rows - 4))
    given = X.copy()
    score = fit_score(X, levels, y, groups=groups, seed=seed)
    assert np.isfinite(score.log_odds(X)).all()
    assert score == fit_score(X, levels, y, groups=groups, seed=seed)
    np.testing.assert_array_equal(X, given)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [0, 0, 0, 0]}, "one class has 0"),
        ({"groups": ["a", "b", "c", "c"]}, "one class has 1"),
        ({"y": [0, 1, 2, 1]}, "label 0 or 1"),
        ({"y": [0, 1, 1]}, "3 labels"),
        ({"levels": [2]}, "Row 2, column 0 holds 2.0. Give a code from 0 to 1"),
        ({"X": [[0], [np.inf], [2], [3]]}, "Row 1, column 0 holds inf"),
        ({"max_measurements": 0}, "at least 1 measurement"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(change, message):
    with pytest.raises(PlainruleError, match=message):
        fit_score(**{"X": [[0], [1], [2], [3]], "levels": [0], "y": [0, 0, 1, 1]} | change)


def test_eight_brain_measures_tell_sex_better_than_head_size_alone(data):
    people = pd.read_csv(data / "tables" / "fcon1000.csv").sample(frac=1, random_state=0)
    X, y = people.drop(columns=["sub_id", "sex", "site"]).to_numpy(float), people["sex"].to_numpy()
    score = fit_numeric(X[:300], y[:300])
    head_size = people["EstimatedTotalIntraCranialVol"]
    assert roc_auc_score(y[300:], score.log_odds(X[300:])) > roc_auc_score(y[300:], head_size[300:])
