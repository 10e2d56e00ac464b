"""`Score` and `Points`, judged by the rule files that they write."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import RidgeCV
from sklearn.metrics import roc_auc_score

import plainrule
from plainrule import PlainruleError
from plainrule.models import Points, Score
from plainrule.models.score.fitting import fit_score, ridge_teacher
from plainrule.models.score.terms import evidence_table
from plainrule.models.score.whole import whole_points
from plainrule.rules import syntax as s
from tests.models.cohorts import memory_clinic

LEFT, RIGHT = "Left-Hippocampus (mm3)", "Right-Hippocampus (mm3)"
both = pytest.mark.parametrize("learner", [Score, Points])


def ward(rows=1500, seed=0):
    """Age goes with death, but only through frailty: of two as frail, the younger is at more risk."""
    random = np.random.default_rng(seed)
    age, z = random.integers(50, 95, rows), random.normal(size=(4, rows))
    frame = pd.DataFrame(
        {
            "age": age,
            "frailty": ((age - 72) / 10 + 0.7 * z[0]).round(1),
            "Sodium (mmol/L)": (140 + 5 * z[1]).round(),
            "Bilirubin (mg/dL)": np.exp(z[2]).round(2),
            "smoker": np.where(z[3] > 0.5, "yes", "no"),
        }
    )
    risk = expit(1.5 * frame["frailty"] - 0.07 * (age - 72) + 1.5 * np.abs(z[1]) + z[2] + (z[3] > 0.5) - 2)
    return frame, pd.Series((random.random(rows) < risk).astype(int), name="death"), risk


X, Y, _ = ward()


@pytest.fixture(scope="module", params=[Score, Points])
def fitted(request):
    return request.param().fit(X, Y)


def turns(model, header):
    """How the probability moves over a column's range, such as [-1, 1] for down and then up."""
    cases = X.iloc[[0] * 200].assign(frailty=0, **{header: np.linspace(X[header].min(), X[header].max(), 200)})
    moves = np.sign(np.diff(model.predict_proba(cases)[:, 1]))
    moves = moves[moves != 0]
    return moves[np.diff(moves, prepend=0) != 0].tolist()


def test_rules_read_aloud_and_turn_only_where_the_truth_does(fitted):
    assert not re.search(r"\b(min|max|floor|log)\(", fitted.rule_set_.text)
    assert re.search(r"adds [\d.]+ for each (full )?\d+ years of age below \d+ years", fitted.rule_set_.text)
    assert [turns(fitted, header) for header in ("age", "Sodium (mmol/L)", "Bilirubin (mg/dL)")] == [[-1], [-1, 1], [1]]


def test_the_probabilities_are_near_the_true_ones(fitted):
    new, died, risk = ward(3000, seed=1)
    found = fitted.predict_proba(new)[:, 1]
    assert np.abs(found - risk).mean() < 0.05
    assert roc_auc_score(died, found) > roc_auc_score(died, risk) - 0.012


def test_an_opposite_effect_is_named_and_no_other(fitted):
    (named,) = (limit for limit in fitted.rule_set_.file.header.limits if limit.startswith("Opposite"))
    assert "lower age adds points for death" in named


@both
def test_a_direction_forbids_the_other_sign_and_a_turn(learner):
    model = learner(direction="age=+, sodium=-,smoker=no").fit(X, Y)
    assert [turns(model, "age"), turns(model, "Sodium (mmol/L)")] == [[], [-1]]
    assert "smoker" not in model.rule_set_.plan.inputs
    assert "smoker" in learner(direction={"smoker": "+"}).fit(X, Y).rule_set_.plan.inputs


@pytest.mark.parametrize(
    ("direction", "message"),
    [
        ("age", "has no direction"),
        ("age=older", "no direction for `age`"),
        ("aeg=+", "did you mean `age`"),
        ("age=+,a*=-", "both directions"),
        ("sex=+", "name the category that adds points, female or male"),
        ("stage=+", "3 categories"),
    ],
)
def test_a_direction_that_cannot_be_followed_is_refused(direction, message):
    frame = X[:60].assign(sex=["F", "M"] * 30, stage=["a", "b", "c"] * 20)
    with pytest.raises(PlainruleError, match=message):
        Score(direction=direction).fit(frame, Y[:60])


def test_the_command_takes_directions_and_its_card_gives_each_weight(tmp_path):
    X[:400].assign(death=Y).to_csv(path := tmp_path / "ward.csv", index=False)
    card = plainrule.learn("points", path, target="death", direction=["bilirubin=+"], folds=0, jobs=1)
    assert card.rules.evaluate(X.iloc[0].to_dict()).values["points"] % 1 == 0
    assert re.search(r"Age, for each \d+ years less \(1 point\)", card.to_json())


def test_left_and_right_are_summed_unless_one_side_is_ill():
    frame, labels = memory_clinic(400)
    assert "of total_hippocampus below" in Score().fit(frame, labels).rule_set_.text
    one_sided = Score().fit(frame.assign(**{RIGHT: frame[RIGHT] + 550 * labels}), labels).rule_set_
    assert "of left_hippocampus below" in one_sided.text
    assert set(Score(1).fit(frame[[LEFT, RIGHT]], labels).rule_set_.plan.inputs) < set(one_sided.plan.inputs)


def test_there_are_twelve_items_at_most_unless_more_are_asked_for():
    random = np.random.default_rng(0)
    wide = random.normal(size=(1500, 16))
    y = wide.sum(axis=1) + random.logistic(size=1500) > 0
    assert [len(fit_score(wide, [0] * 16, y, max_measurements=most).terms) for most in (None, 15)] == [12, 15]


def test_a_weak_column_with_gaps_is_read_only_if_gaps_are_allowed():
    gappy = X.assign(smoker=X["smoker"].mask(X.index % 5 == 0))
    assert "smoker" not in Score().fit(gappy, Y).rule_set_.plan.inputs
    trace = Score(allow_gaps=True).fit(gappy, Y).rule_set_.evaluate(gappy.iloc[0].to_dict())
    assert "Smoker is missing, and was not used." in trace.cautions


@pytest.mark.parametrize("shape", [(40, 8), (20, 60)])
def test_the_teacher_is_the_ridge_that_scikit_learn_picks_by_leave_one_out(shape):
    random = np.random.default_rng(0)
    table = random.normal(size=shape) + random.normal(size=(shape[0], 1))
    table -= table.mean(axis=0)
    y = (table[:, :4].sum(axis=1) + random.normal(size=shape[0]) > 0).astype(float)
    peer = RidgeCV(shape[1] * np.geomspace(0.03, 100, 15)).fit(table, y)
    assert ridge_teacher(table, y, np.arange(shape[0])) == pytest.approx(peer.predict(table))


def test_points_add_up_on_paper_from_the_text_alone():
    rules = Points().fit(X[["age", "frailty"]], Y).rule_set_
    items = re.findall(r"adds (\d+) for each full ([\d.]+).*? of (\w+) (\w+) ([-\d.]+).*? to ([-\d.]+)", rules.text)
    table = [(int(total), float(risk)) for total, risk in re.findall(r"at most (\d+) gives ([\d.]+)", rules.text)]
    table.append((999, float(re.findall(r"otherwise gives ([\d.]+)", rules.text)[0])))
    assert len(items) == 2
    for case in X[:100].to_dict("records"):
        total = 0
        for points, step, name, side, *ends in items:
            value, start, end, step = (round(100 * float(number)) for number in (case[name], *ends, step))
            past = min(value, end) - start if side == "above" else start - max(value, end)
            total += int(points) * (max(past, 0) // step)
        found = rules.evaluate(case).values
        assert (found["points"], found["probability"]) == (total, next(risk for top, risk in table if total <= top))


def test_a_missing_item_leaves_bounds_that_hold_every_filling():
    rules, case = Points().fit(X, Y).rule_set_, X.iloc[0].to_dict()
    filled = [rules.evaluate(case | {"Sodium (mmol/L)": value}).values["points"] for value in range(115, 166)]
    bounds = rules.evaluate(case | {"Sodium (mmol/L)": None}).bounds("points")
    assert bounds.low <= min(filled) < max(filled) <= bounds.high


def test_a_rare_outcome_keeps_risks_under_one_percent_apart():
    random = np.random.default_rng(0)
    values = random.normal(size=(6000, 2))
    y = random.random(6000) < expit(values.sum(axis=1) - 5)
    risks = whole_points(fit_score(values, [0, 0], y), values).probability(values)
    assert len(set(risks[risks < 0.01])) > 4
    assert risks.mean() == pytest.approx(y.mean(), rel=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_any_untidy_cohort_gives_whole_points_and_a_rising_table(seed):
    random = np.random.default_rng(seed)
    y = np.arange(60) % 2
    values = random.standard_cauchy((60, 4)) + 3 * y[:, None]
    values = np.column_stack([values[:, :2].round(seed % 3), np.exp(values[:, 2].clip(-4, 6)), values[:, 3] > 1])
    values *= [10.0 ** random.integers(-8, 8), 1, 10.0 ** random.integers(-8, 8), 1]
    values[random.random(values.shape) < 0.1] = np.nan
    score = whole_points(fit_score(values, [0, 0, 0, 2], y), values)
    added = evidence_table(score.terms, values)
    assert (added % 1 == 0).all()
    assert added.min() == 0
    assert (np.diff([0, *score.risks, 1]) > 0).all()


def test_points_that_read_nothing_give_everyone_the_prevalence():
    model = Points().fit(pd.DataFrame({"sign": ["a", "b"] * 30}), np.arange(60) // 2 % 3 == 0)
    assert not model.rule_set_.file.all(s.Input)
    assert set(model.predict_proba(pd.DataFrame({"sign": ["a", "b"]}))[:, 1]) == {0.33}
