import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from plainrule.cases.descriptions import Description
from plainrule.cohorts.folds import held_out_rows
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import read_target
from plainrule.models import DecisionChain, LikelihoodRatio, Score
from plainrule.models.cross_validation import cross_validate, held_out_answers, run_fold
from plainrule.models.validation import intervals
from plainrule.models.validation.answers import Answers
from plainrule.models.validation.assessment import assess, figures, net_benefit
from plainrule.reports.cards.performance import verdict
from tests.models.cohorts import memory_clinic


def study_of(frame, labels, people=None):
    target = read_target("dementia", labels, [], Description())
    return Study.of(frame, target, np.arange(len(frame)) if people is None else people, {})


def test_the_figures_of_a_two_by_two_table_worked_on_paper():
    truth, called = np.repeat([1, 1, 0, 0, 1], [40, 10, 5, 45, 25]), np.repeat([1, 0, 1, 0, -1], [40, 10, 5, 45, 25])
    found = figures(Answers(called, np.full((125, 2), np.nan), np.full(125, "")), truth, np.arange(125), positive=1)
    expected = {
        "sensitivity": 0.8,
        "specificity": 0.9,
        "accuracy_when_answered": 0.85,
        "accuracy": 0.68,
        "undetermined": 0.2,
        "positive_predictive_value": 40 / 45,
        "negative_predictive_value": 45 / 55,
        "positive_likelihood_ratio": 8,
        "negative_likelihood_ratio": 2 / 9,
    }
    assert {name: getattr(found, name).value for name in expected} == pytest.approx(expected)
    assert (found.sensitivity.low, found.sensitivity.high) == pytest.approx(
        binomtest(40, 50).proportion_ci(0.95, "wilson")
    )
    # 8 × exp(∓1.96 × sqrt(1/40 − 1/50 + 1/5 − 1/50))
    assert (found.positive_likelihood_ratio.low, found.positive_likelihood_ratio.high) == pytest.approx(
        (3.44, 18.59), abs=0.01
    )


def test_copies_of_a_person_narrow_no_interval():
    random = np.random.default_rng(0)
    ill, people = np.arange(60) % 2 == 0, np.arange(60)
    scores = ill + random.normal(size=60)
    for figure, columns in ((intervals.auc, (scores, ill, people)), (intervals.proportion, (scores > 0, people))):
        assert figure(*(np.tile(column, 4) for column in columns)).low == pytest.approx(figure(*columns).low)


def test_the_auc_is_scikit_learns_and_its_interval_covers_the_truth():
    random, ill, covered = np.random.default_rng(0), np.arange(100) < 40, []
    for _ in range(1000):
        scores = ill + random.normal(size=100)
        found = intervals.auc(scores, ill, np.arange(100))
        covered.append(found.low < 0.7602 < found.high)
    assert 0.92 < np.mean(covered) < 0.98
    assert intervals.auc(scores.round(), ill, np.arange(100)).value == pytest.approx(roc_auc_score(ill, scores.round()))


def test_net_benefit_weighs_a_false_positive_by_the_odds_of_the_threshold():
    curve = dict(net_benefit(np.array([0.9, 0.2, 0.3, 0.1]), np.array([True, True, False, False])))
    assert curve[0.2] == pytest.approx((2 - 0.25) / 4)


def test_folds_part_no_person_and_share_out_the_classes():
    frame, labels = memory_clinic(50)
    study = study_of(pd.concat([frame] * 3), np.tile(labels, 3), np.tile(np.arange(50), 3))
    folds = held_out_rows(study, 5, seed=0)
    assert sorted(np.concatenate(folds)) == list(range(150))
    assert sum(len(set(study.people[rows])) for rows in folds) == 50
    assert np.ptp([study.target.codes[rows].sum() for rows in folds]) <= 3


@pytest.mark.parametrize("learner", [LikelihoodRatio(), DecisionChain(), Score(sensitivity=0.9)])
def test_held_out_rows_take_no_part_in_their_folds_rules(learner):
    frame, labels = memory_clinic()
    rows = np.arange(30)
    spoilt, flipped = frame.copy(), labels.copy()
    spoilt.loc[rows, "Left-Hippocampus (mm3)"], spoilt.loc[rows, "memory"], flipped[rows] = 1e6, "odd", 1
    first, second = (run_fold(learner, study_of(*item), rows).rules for item in ((frame, labels), (spoilt, flipped)))
    assert first.file.statements == second.file.statements


@pytest.mark.parametrize("learner", [LikelihoodRatio(), DecisionChain(), Score()])
def test_many_columns_of_noise_are_found_to_be_chance(learner):
    random = np.random.default_rng(0)
    study = study_of(pd.DataFrame(random.normal(size=(100, 60))).add_prefix("v"), np.arange(100) % 2)
    held_out = held_out_rows(study, 4, seed=0)
    answers = held_out_answers(list(cross_validate(learner, study, held_out, jobs=1)), study.target)
    assert assess("", study, answers, held_out, {}).is_no_better_than_chance


def test_a_model_that_ranks_well_is_told_when_sex_alone_is_right_more_often():
    # 80 of 100 boys and 20 of 100 girls are ill. The model ranks perfectly, but calls only 30 of the 100 patients.
    boy, ill = np.arange(200) < 100, np.repeat([1, 0, 1, 0], [80, 20, 20, 80])
    study = study_of(pd.DataFrame({"noise": np.random.default_rng(0).normal(size=200)}), ill)
    called = ill * (np.arange(200) < 30)
    answers = Answers(called, np.column_stack([1 - ill, ill]).astype(float), np.full(200, ""), are_probabilities=False)
    found = assess("", study, answers, held_out_rows(study, 5, seed=0), {"Sex": {"male": boy, "female": ~boy}})
    sex = found.baselines[-1]
    assert (sex.name, sex.accuracy.value, sex.auc.value, sex.beaten) == ("sex alone", 0.8, pytest.approx(0.8), True)
    assert found.outdone == ["It is right less often (65.0%) than sex alone, which has 80.0%."]
    assert verdict(found).headline == "Better than chance, but not clearly better than every baseline"
