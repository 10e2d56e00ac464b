"""The card's statistics, against statsmodels, scikit-learn and the examples in pmsampsize's manual."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss

from plainrule.cohorts.columns import Column
from plainrule.models.validation import sample_size
from plainrule.models.validation.calibration import calibration_of, smooth_curve
from plainrule.models.validation.cohort_table import cohort_table
from plainrule.models.validation.weights import WeightedTerm, weights_of
from plainrule.rules import syntax as s


def overconfident(size, visits=1, seed=0):
    """Probabilities whose true intercept is -0.5 and slope 0.6. A person's visits are copies."""
    random = np.random.default_rng(seed)
    log_odds = random.normal(0, 2, size)
    ill = random.random(size) < expit(-0.5 + 0.6 * log_odds)
    return tuple(np.repeat(column, visits) for column in (expit(log_odds), ill, np.arange(size)))


def widest(model, people):
    """statsmodels' interval for the last coefficient: its own or the clustered one, whichever is wider."""
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": people, "use_correction": False}}
    fit = max((model.fit(), model.fit(**clustered)), key=lambda fit: fit.bse[-1])
    return pytest.approx((fit.params[-1], *fit.conf_int()[-1]), abs=1e-5)


def ends(figure):
    return figure.value, figure.low, figure.high


@pytest.mark.parametrize("visits", [1, 3])
def test_calibration_agrees_with_statsmodels_and_scikit_learn(visits):
    chances, ill, people = overconfident(300, visits)
    found, y, binomial = calibration_of(chances, ill, people), ill.astype(float), sm.families.Binomial()
    assert ends(found.slope) == widest(sm.GLM(y, sm.add_constant(logit(chances)), binomial), people)
    assert ends(found.intercept) == widest(sm.GLM(y, np.ones(len(y)), binomial, offset=logit(chances)), people)
    assert found.brier.value == pytest.approx(brier_score_loss(ill, chances))
    poisson = sm.GLM(y, np.ones(len(y)), sm.families.Poisson(), exposure=chances)
    ratio = poisson.fit(cov_type="cluster", cov_kwds={"groups": people, "use_correction": False})
    assert ends(found.observed_to_expected) == pytest.approx(np.exp([*ratio.params, *ratio.conf_int()[0]]), abs=1e-5)


def test_copies_of_a_person_narrow_no_interval():
    once, thrice = (calibration_of(*overconfident(200, visits)) for visits in (1, 3))
    for name in ("slope", "intercept", "observed_to_expected", "brier"):
        assert ends(getattr(thrice, name)) == pytest.approx(ends(getattr(once, name)), abs=0.03)


@pytest.mark.parametrize(
    "chances", [np.full(40, 0.3), np.linspace(0.01, 0.99, 40), np.repeat([0.0, 1.0], 20)], ids=["flat", "apart", "sure"]
)
def test_there_is_no_slope_where_none_can_be_estimated(chances):
    found = calibration_of(chances, np.arange(40) >= 20, np.arange(40))
    assert found.slope is None
    assert found.observed_to_expected.value == pytest.approx(20 / chances.sum())


def test_no_events_leave_an_upper_limit():
    found = calibration_of(np.full(50, 0.2), np.zeros(50, bool), np.arange(50))
    assert (ends(found.observed_to_expected), found.intercept) == (pytest.approx((0, 0, 0.369)), None)


def test_the_smooth_curve_follows_the_true_risk():
    for stated, observed in smooth_curve(*overconfident(5000)):
        assert observed.value == pytest.approx(expit(-0.5 + 0.6 * logit(stated)), abs=0.04)


def test_weights_agree_with_statsmodels():
    chances, ill, people = overconfident(250, visits=2)
    columns = np.column_stack([people % 2, logit(chances)])
    columns[:4, 0] = np.nan
    found = weights_of([WeightedTerm("x", 0.5, column) for column in columns.T], ill, people)
    model = sm.GLM(ill[4:].astype(float), sm.add_constant(columns[4:]), sm.families.Binomial())
    assert ends(found[1].refitted) == widest(model, people[4:])


def test_a_category_with_one_outcome_has_no_interval_and_costs_the_others_none():
    chances, ill, people = overconfident(200)
    terms = [WeightedTerm("rare", 1, 1.0 * (ill & (people < 20))), WeightedTerm("x", 0.5, logit(chances))]
    rare, other = weights_of(terms, ill, people)
    assert rare.refitted is None
    assert other.refitted.low < 0.6 < other.refitted.high


def test_sample_sizes_are_those_of_pmsampsize():
    binary = sample_size.for_classes(1000, 174, 24, auc=0.89)
    # Its R² of 0.2902 comes from a simulation.
    assert binary.r2 == pytest.approx(0.2902, abs=0.002)
    assert [criterion.people for criterion in binary.criteria] == pytest.approx([617, 661, 221], abs=4)
    assert sample_size.for_events(24, 0.288, most=1 - (0.174**0.174 * 0.826**0.826) ** 2) == (623, 662)
    changes = np.array([-1.0, 0, 1])
    assert [item.people for item in sample_size.for_numbers(500, 25, 0.2, changes).criteria] == [918, 401, 259]
    # An SD of twice the mean: (1.962 * 2 / 0.1) ** 2 * (1 - 0.2) is 1,231.8.
    assert sample_size.for_numbers(500, 25, 0.2, np.array([0, 0, 0, 4.0])).needed == 1232
    assert sample_size.for_events(30, 0.051, most=0.555) == pytest.approx((5143, 1039), abs=1)


def test_a_time_to_an_event_has_the_greatest_r2_of_pmsampsize():
    found = sample_size.for_times(10_000, 1346, 30, None, mean_follow_up=2.07, horizon=2)
    assert found.r2 == pytest.approx(0.15 * 0.555, abs=1e-4)
    # With 5,143 people, its interval for the risk is 0.113 to 0.130.
    assert found.criteria[-1].people == pytest.approx(5143 * (0.0085 / 0.05) ** 2, rel=0.03)


@pytest.mark.parametrize("auc", [None, 0.3, 0.5, 1.0])
def test_any_auc_gives_a_sample_size(auc):
    found = sample_size.for_classes(100, 30, 10, auc)
    assert 323 <= found.needed < 1000
    assert (found.per_parameter, found.is_enough) == (3, False)


def category(codes, names):
    return Column("kind", s.Input("", "Kind", categories=names), np.array(codes, float))


def test_the_cohort_table_gives_counts_quartiles_and_gaps_by_outcome():
    ill, ages = np.arange(100) >= 60, np.where(np.arange(100) % 5, np.arange(100.0), np.nan)
    columns = [Column("age", s.Input("", "Age", "years"), ages), category(np.arange(100) % 4 == 0, ("a", "b"))]
    table = cohort_table(columns, {"well": ~ill, "ill": ill}, np.arange(100))
    age, kind = table.characteristics
    assert table.groups == (("All", 100), ("well", 60), ("ill", 40))
    assert age.quartiles == ((26, 50, 74), (16, 30, 44), (70, 80, 90))
    assert age.counts == (("missing", (20, 12, 8)),)
    assert kind.counts == (("a", (75, 45, 30)), ("b", (25, 15, 10)))


@pytest.mark.parametrize("seed", range(40))
def test_no_count_of_under_five_people_is_shown_or_follows_from_the_others(seed):
    random, visits = np.random.default_rng(seed), 1 + seed % 3
    size, names = int(random.integers(12, 120)), ("a", "b", "c", "d")
    codes = np.repeat(random.choice([0, 1, 2, 3, np.nan], size, p=random.dirichlet(np.ones(5) * 0.7)), visits)
    ill, people = np.repeat(random.random(size) < 0.4, visits), np.repeat(np.arange(size), visits)
    columns = [category(codes, names), Column("x", s.Input("", "X"), codes)]
    table = cohort_table(columns, {"well": ~ill, "ill": ill}, people)
    for item in table.characteristics:
        for at, (_, total) in enumerate(table.groups):
            shown = [counts[at] for _, counts in item.counts if counts[at] is not None]
            assert not any(0 < count < 5 * visits for count in (*shown, total - sum(shown)))
    named = " or ".join(level for level, _ in table.characteristics[0].counts).replace(",", " or").split(" or ")
    assert all((codes == names.index(name)).sum() >= 5 * visits for name in named if name in names)
