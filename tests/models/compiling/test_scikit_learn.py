import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model as lm
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from plainrule.engine import RuleSet
from plainrule.engine.examples import failed_examples
from plainrule.errors import PlainruleError
from plainrule.models.compiling import compile, trees
from plainrule.rules import syntax as s

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SCALERS = [
    [],
    [StandardScaler()],
    [MinMaxScaler((-2, 3), clip=True)],
    [RobustScaler(), MaxAbsScaler()],
    [StandardScaler(with_std=False), "passthrough", RobustScaler(with_centering=False)],
]
CANCER, WINE = load_breast_cancer(return_X_y=True, as_frame=True), load_wine(return_X_y=True, as_frame=True)
DIABETES = load_diabetes(return_X_y=True, as_frame=True, scaled=False)


def fitted(scalers, model, X, y):
    return clone(make_pipeline(*scalers, model) if scalers else model).fit(X, y)


def assert_agrees(rules, model, X):
    results = RuleSet.parse(rules.text).evaluate_table(pd.DataFrame(X))
    if not hasattr(model, "classes_"):
        assert results["estimate"].to_numpy() == pytest.approx(np.ravel(model.predict(X)), rel=1e-9)
        return
    assert results["prediction"].tolist() == [str(label) for label in model.predict(X)]
    shares = model.predict_proba(X)
    found = results.filter(regex="^probability").to_numpy()
    assert found == pytest.approx(shares[:, 1:] if shares.shape[1] == 2 else shares, abs=1e-8)


@pytest.mark.parametrize("scalers", [SCALERS[0], SCALERS[2] + SCALERS[3], SCALERS[4]], ids=str)
@pytest.mark.parametrize(
    ("model", "table"),
    [
        *((DecisionTreeClassifier(random_state=0), table) for table in (CANCER, WINE)),
        *((lm.LogisticRegression(), table) for table in (CANCER, WINE)),
        *((GaussianNB(), table) for table in (CANCER, WINE)),
        (DecisionTreeRegressor(max_depth=5, random_state=0), DIABETES),
        (lm.LinearRegression(), DIABETES),
    ],
)
def test_the_rules_agree_on_cases_that_compiling_never_saw(model, table, scalers):
    X, y = table
    model = fitted(scalers, model, X[::2], y[::2])
    rules = compile(model, X[::2])
    assert_agrees(rules, model, X[1::2])
    assert rules.file.all(s.Example)
    assert not list(failed_examples(rules))


@pytest.mark.parametrize("model", [lm.Ridge(), lm.Lasso(5), lm.ElasticNetCV(), lm.HuberRegressor(), lm.SGDRegressor()])
def test_the_kin_of_linear_regression(model):
    model = fitted([StandardScaler()], model, *DIABETES)
    rules = compile(model, DIABETES[0])
    assert_agrees(rules, model, DIABETES[0])
    assert len(rules.file.all(s.Input)) == np.count_nonzero(model[-1].coef_)


@pytest.mark.parametrize("scalers", SCALERS, ids=str)
def test_a_tree_changes_side_at_the_very_number_where_the_model_does(scalers):
    X = pd.DataFrame({"volume (mL)": np.random.default_rng(0).normal(3, 1, 60)})
    model = fitted(scalers, DecisionTreeClassifier(), X, np.arange(60) % 2)
    rules = compile(model, X)
    cutoffs = np.array(re.findall(r"is at most (\S+) mL", rules.text), float)
    at, beyond = (pd.DataFrame({"volume (mL)": values}) for values in (cutoffs, np.nextafter(cutoffs, np.inf)))
    assert len(cutoffs) > 10
    assert (model.predict(at) != model.predict(beyond)).all()
    assert_agrees(rules, model, pd.concat([at, beyond]))


def test_a_cutoff_one_bit_off_is_caught(monkeypatch):
    exact = trees.last_holding
    monkeypatch.setattr(trees, "last_holding", lambda *given: np.nextafter(exact(*given), np.inf))
    with pytest.raises(PlainruleError, match=r"would not agree.*beside a cutoff"):
        compile(DecisionTreeClassifier().fit(*WINE), WINE[0])


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_leaf_has_merged_conditions_and_its_own_cases_as_support(class_weight):
    X, y = CANCER
    model = DecisionTreeClassifier(min_samples_leaf=9, class_weight=class_weight, random_state=0).fit(X, y)
    rules = compile(model, X)
    results = rules.evaluate_table(X)
    for rule in rules.decisions[0].rules:
        covered = y[results["prediction_rule"] == rule.name]
        assert rule.support == ((covered == int(rule.outcome)).sum(), len(covered))
        tests = [(term.left, term.relation) for term in s.walk(rule.when) if isinstance(term, s.Comparison)]
        assert len(set(tests)) == len(tests)


def test_weighted_cases_are_not_passed_off_as_counts():
    X, y = CANCER
    model = DecisionTreeClassifier(max_depth=2).fit(X, y, sample_weight=np.random.default_rng(0).random(len(y)))
    assert {rule.support for rule in compile(model, X).decisions[0].rules} == {None}


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), lm.LogisticRegression(), GaussianNB()])
@pytest.mark.parametrize("labels", [["b", "a"], ["c", "a", "b"]])
def test_a_tie_goes_to_the_first_class(model, labels):
    X = pd.DataFrame({"x": [-1.0] * len(labels) + [1.0] * len(labels)})
    model = fitted([], model, X, labels * 2)
    if hasattr(model, "coef_"):
        model.coef_[:], model.intercept_[:] = 0, 0
    assert set(compile(model, X).evaluate_table(X)["prediction"]) == set(model.predict(X)) == {"a"}


def test_tiny_coefficients_keep_their_digits_and_their_say():
    X = pd.DataFrame({"x": [-2.0, -1.0, 1.0, 2.0]})
    model = lm.LogisticRegression(fit_intercept=False).fit(X, [0, 0, 1, 1])
    model.coef_[:] = 1.2345678901234567e-15
    rules = compile(model, X)
    assert "1.2345678901234568e-15 * x" in rules.text
    assert rules.evaluate_table(X)["prediction"].tolist() == ["0", "0", "1", "1"]


@pytest.mark.parametrize("model", [DecisionTreeClassifier(max_depth=2), lm.LogisticRegression(), GaussianNB()])
def test_the_positive_class_can_be_the_first(model):
    X, y = CANCER[0], CANCER[1].map({0: "malignant", 1: "normal"})
    model = fitted([StandardScaler()], model, X, y)
    rules = compile(model, X, positive="malignant")
    assert rules.evaluate_table(X)["probability"].to_numpy() == pytest.approx(model.predict_proba(X)[:, 0], abs=1e-9)
    assert "The probability of malignant is {probability}, at least the cutoff of 0.5." in rules.text


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), lm.LogisticRegression(), GaussianNB()])
def test_a_gap_is_undetermined(model):
    X = pd.DataFrame({"size": [1.0, 2, 3, 4, 5, 6]})
    rules = compile(fitted([], model, X, [0, 0, 0, 1, 1, 1]), X.where(X != 2))
    row = rules.evaluate_table(pd.DataFrame({"size": [math.nan]})).iloc[0]
    assert (row["prediction"], row["prediction_needs"]) == ("undetermined", "size")
    assert math.isnan(row["probability"])


def test_a_branch_that_a_tree_keeps_for_gaps_is_undetermined():
    X = pd.DataFrame({"ses": [1, 2, 3, math.nan, math.nan]})
    results = compile(DecisionTreeClassifier().fit(X, [0, 0, 0, 1, 1]), X).evaluate_table(X)
    assert results["prediction"].tolist() == ["0", "0", "0", "undetermined", "undetermined"]
    assert results["prediction_needs"].iloc[-1] == "ses"


@pytest.mark.parametrize("scalers", SCALERS[:3:2], ids=str)
@pytest.mark.parametrize("model", [DecisionTreeClassifier(random_state=0), lm.LogisticRegression(), GaussianNB()])
@pytest.mark.parametrize("labels", [[False, True], ['a "b" {c}', "when", "1.50", "ü #"], [-1, 1]], ids=str)
def test_awkward_columns_and_classes(model, labels, scalers):
    random = np.random.default_rng(0)
    headers = ["MDVP:Fo(Hz)", "3rd-Ventricle", "when", "probability", "log_odds", "intercept", 'a "{b}" #', "体重"]
    headers += ["a+", "a-", "size (mL)", "depth (mm3)", "share (%)", "max", "highest score", "case", "%"]
    headers += ["T", "t", "size", "size (mm)", "Left-Thalamus", "Left-Thalamus-Proper", "prediction_rule"]
    X = pd.DataFrame(random.normal(5, 2, (120, len(headers))), columns=headers)
    X = X.assign(smoker=random.random(120) < 0.5, stage=random.integers(1, 3, 120), constant=7.0)
    y = np.array(labels)[(X["smoker"] + (random.random(120) < 0.2) * random.integers(4, size=120)) % len(labels)]
    model = fitted(scalers, model, X, y)
    rules = compile(model, X)
    assert rules.evaluate_table(X)["prediction"].tolist() == [str(label) for label in model.predict(X)]


@pytest.mark.parametrize(("used", "other"), [("T", "t"), ("size", "size (mL)"), ("a b", "a_b")])
def test_a_column_that_the_model_ignores_is_not_taken_for_a_similar_one(used, other):
    X = pd.DataFrame({used: [1.0, 2, 3, 4], other: [4.0, 1, 4, 1]})
    rules = compile(DecisionTreeClassifier().fit(X, list("aabb")), X)
    assert rules.evaluate_table(X)["prediction"].tolist() == list("aabb")
    assert set(rules.evaluate_table(X[[other]])["prediction"]) == {"undetermined"}


def test_a_missing_value_code_is_a_gap_though_the_model_took_it_for_a_number():
    X = pd.DataFrame({"iq": [-999, 80, 90, 110, 120]})
    rules = compile(DecisionTreeClassifier().fit(X, list("baabb")), X)
    assert rules.evaluate_table(X)["prediction"].tolist() == ["undetermined", *"aabb"]


@pytest.mark.parametrize("model", [DecisionTreeClassifier(random_state=0), lm.LogisticRegression(), GaussianNB()])
def test_a_model_fitted_in_single_precision(model):
    X, y = WINE[0].astype(np.float32), WINE[1]
    model = fitted([StandardScaler()], model, X, y)
    results = compile(model, X).evaluate_table(X)
    assert results.filter(like="probability").to_numpy() == pytest.approx(model.predict_proba(X), abs=1e-5)


def test_a_class_named_undetermined_is_told_from_a_gap():
    X = np.array([[1.0], [2.0]])
    rules = compile(DecisionTreeClassifier().fit(X, ["", "undetermined"]), X)
    assert rules.evaluate_table(pd.DataFrame(X))["prediction"].tolist() == ["blank", "class undetermined"]


def test_an_array_of_450_columns():
    X = np.random.default_rng(0).normal(size=(90, 450))
    model = fitted([StandardScaler()], lm.LogisticRegression(), X, np.arange(90) % 3)
    assert_agrees(compile(model, X), model, X)


def test_a_tree_of_2000_leaves():
    X = np.random.default_rng(0).normal(size=(2000, 3))
    model = DecisionTreeRegressor(random_state=0).fit(X, X.sum(axis=1))
    rules = compile(model, X)
    assert len(rules.file.all(s.Block)[0].rules) == 2000
    assert rules.evaluate_table(pd.DataFrame(X))["estimate"].to_numpy() == pytest.approx(X.sum(axis=1))


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), DecisionTreeRegressor(), lm.Lasso()])
def test_a_model_that_reads_nothing(model):
    X = np.ones((4, 2))
    model = fitted([], model, X, [0, 1, 1, 1])
    assert_agrees(compile(model, X), model, X)


def test_columns_are_found_by_name():
    X, y = WINE
    model = GaussianNB().fit(X, y)
    assert compile(model, X.assign(target=y).iloc[:, ::-1]) == compile(model, X) == compile(model, X.to_numpy())


class Wrapped(DecisionTreeClassifier):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (RandomForestClassifier(2), "`RandomForestClassifier` cannot"),
        (Wrapped(), "`Wrapped` cannot"),
        (lm.PoissonRegressor(), "`PoissonRegressor` cannot"),
        (GridSearchCV(GaussianNB(), {}, refit=False), "kept no best estimator"),
        (make_pipeline(PCA(), GaussianNB()), "`PCA` cannot"),
        (GaussianNB(priors=[0, 0.5, 0.5]), "a prior or a variance of zero"),
    ],
)
def test_other_models_are_refused_by_name(model, message):
    with pytest.raises(PlainruleError, match=message):
        compile(model.fit(WINE[0] / 100, WINE[1]), WINE[0] / 100)


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), DecisionTreeRegressor(), lm.Ridge()])
def test_unfitted_and_multi_output_models_are_refused(model):
    X, y = WINE
    with pytest.raises(PlainruleError, match=f"`{type(model).__name__}` is not fitted"):
        compile(model, X)
    with pytest.raises(PlainruleError, match="multi-output"):
        compile(model.fit(X, np.c_[y, y]), X)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (WINE[0].drop(columns="ash"), {}, "lacks: `ash`"),
        (WINE[0].to_numpy()[:, 1:], {}, "13 columns and the data has 12"),
        (WINE[0].assign(ash="high"), {}, "`ash` does not hold numbers"),
        (WINE[0].assign(ash=math.nan), {}, "`ash` has no values"),
        (WINE[0][:0], {}, "no rows"),
        ("wine.csv", {}, "DataFrame"),
        (WINE[0], {"positive": 2}, "no class `2`"),
        (WINE[0], {"name": "my model"}, "name"),
    ],
)
def test_data_and_options_that_do_not_fit_are_refused(frame, options, message):
    with pytest.raises(PlainruleError, match=message):
        compile(GaussianNB().fit(WINE[0], WINE[1] % 2), frame, **options)


def test_the_manual_runs_as_printed_and_needs_no_gplearn(tmp_path):
    manual = (Path(__file__).parents[3] / "docs" / "compiling.md").read_text(encoding="utf-8")
    code, shown = (re.search(f"```{kind}\n(.*?)```", manual, re.S)[1] for kind in ("python", "text"))
    subprocess.run(
        [sys.executable, "-c", f"{code}\nimport sys\nassert 'gplearn' not in sys.modules"], cwd=tmp_path, check=True
    )
    assert shown in (tmp_path / "breast-mass.rules").read_text(encoding="utf-8")
