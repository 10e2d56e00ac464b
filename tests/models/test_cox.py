"""Cox regression and the statistics of censored follow-up.

Recorded values are those of lifelines 0.30.3 and scikit-survival 0.28 on `tied`. lifelines needs an older pandas, so it
cannot be installed beside plainrule.
"""

import numpy as np
import pytest
from scipy.stats import norm

from plainrule.cohorts.concordance import concordance
from plainrule.models.cox import RiskSets, fit_cox
from plainrule.models.validation.survival_statistics import FollowUp


def tied():
    """115 events at 15 different times. This generator's stream never changes."""
    random = np.random.RandomState(7)
    X = np.column_stack([random.normal(60, 10, 200), random.lognormal(size=200), random.rand(200) < 0.3])
    times, ends = random.exponential(8 * np.exp(-(X - X.mean(axis=0)) @ [0.04, -0.3, 0.7])), random.uniform(1, 15, 200)
    return X, np.ceil(np.minimum(times, ends)), times < ends


X, TIMES, EVENTS = tied()
FOLLOW_UP = FollowUp(TIMES, EVENTS, np.arange(200))


def test_an_unpenalised_fit_with_ties_is_that_of_lifelines():
    model = fit_cox(X, RiskSets.of(TIMES, EVENTS))
    errors = np.sqrt(np.diag(np.linalg.inv(model.information())))
    assert model.coefficients == pytest.approx([0.0315108355, -0.386976145, 0.5733531953], abs=1e-6)
    assert errors == pytest.approx([0.009651, 0.10482876, 0.19137172], abs=1e-6)
    assert model.log_likelihood == pytest.approx(-500.7970244189, abs=1e-6)


def test_robust_errors_by_person_are_those_of_lifelines():
    found = FollowUp(TIMES + np.arange(200) / 1000, EVENTS, np.arange(200) // 2).coefficients(X)
    errors = [(weight.high - weight.value) / norm.ppf(0.975) for weight in found]
    assert errors == pytest.approx([0.0100411, 0.08337, 0.19394675], abs=1e-6)


def test_a_weight_that_the_cohort_cannot_bound_has_no_interval():
    never = ~EVENTS & (np.arange(200) < 40)
    found = FOLLOW_UP.coefficients(np.column_stack([X[:, 0], never, 2 * X[:, 0], np.ones(200)]))
    assert [weight is not None for weight in found] == [True, False, False, False]


def test_kaplan_meier_is_that_of_lifelines_and_says_nothing_past_the_follow_up():
    found = FOLLOW_UP.risk(5)
    assert (found.value, found.low, found.high) == pytest.approx((0.454911998, 0.383165996, 0.533317833), abs=1e-6)
    assert FOLLOW_UP.risk(16) is None


def test_the_brier_score_is_that_of_scikit_survival():
    untied = FollowUp(TIMES + 0.5 * ~EVENTS, EVENTS, np.arange(200))
    assert untied.brier(X[:, 0] / 100, 5.25).value == pytest.approx(0.26010427, abs=1e-6)


def test_someone_censored_at_the_horizon_is_known_to_have_been_free_of_the_event():
    follow_up = FollowUp(np.array([1.0, 5, 5, 5]), np.array([True, False, False, False]), np.arange(4))
    assert follow_up.brier(0.25, 5).value == pytest.approx((0.75**2 + 3 * 0.25**2) / 4)


def test_the_c_index_is_that_of_lifelines_and_its_error_that_of_the_jackknife():
    scores = X[:, 0].round()
    value, errors = concordance(scores, TIMES, EVENTS)
    without = [concordance(*(np.delete(part, row) for part in (scores, TIMES, EVENTS)))[0] for row in range(200)]
    assert value == pytest.approx(0.6064155196)
    assert np.linalg.norm(errors) == pytest.approx(np.sqrt(199 * np.var(without)), rel=0.03)


def test_copies_of_a_person_narrow_no_interval():
    rows = np.tile(np.arange(200), 3)
    once, thrice = FOLLOW_UP.c_index(X[:, 0]), FOLLOW_UP.rows(rows).c_index(X[rows, 0])
    assert (thrice.low, thrice.high) == pytest.approx((once.low, once.high))


def test_the_check_of_proportional_hazards_finds_the_effect_that_fades_and_keeps_its_level():
    def chances(seed, fades):
        random = np.random.default_rng(seed)
        values = random.normal(size=(300, 2))
        early = random.exponential(np.exp(-values @ [0.5, 1]))
        late = 0.4 + random.exponential(np.exp(-values @ [0.5, 0 if fades else 1]))
        return FollowUp(np.where(early < 0.4, early, late), np.ones(300, bool), np.arange(300)).proportionality(values)

    whole, each = chances(0, fades=True)
    assert max(whole, each[1]) < 0.001 < each[0]
    assert 3 <= sum(chances(seed, fades=False)[0] < 0.05 for seed in range(200)) <= 18
