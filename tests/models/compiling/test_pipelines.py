"""Pipelines as people build them. Every expected value is scikit-learn's own answer."""

import numpy as np
import pandas as pd
import pytest
from gplearn.genetic import SymbolicRegressor
from sklearn import feature_selection as fs
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import plainrule
from plainrule.engine.examples import failed_examples
from plainrule.errors import PlainruleError
from plainrule.models.compiling import compile

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def patients(count, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "name": [f"Synthetic {number}" for number in range(count)],
            "age": random.integers(50, 90, count),
            "BMI (kg/m2)": random.normal(27, 4, count),
            "sex": random.choice(["F", "M"], count),
            "smoking": random.choice(["never", "former", "daily", "pipe"], count, p=[0.5, 0.3, 0.15, 0.05]),
            "stage": random.integers(1, 4, count),
            "fell": random.random(count) < 0.3,
        }
    )
    risk = (table["age"] - 70) / 10 + table["BMI (kg/m2)"] / 4 - 7 + (table["smoking"] == "daily") + table["fell"]
    for header in ("BMI (kg/m2)", "smoking"):
        lacks = random.random(count) < 0.15
        table[header], risk = table[header].mask(lacks), risk + lacks
    return table, risk + (table["sex"] == "M") + random.normal(0, 1, count)


(X, RISK), NEW = patients(160, 0), patients(200, 1)[0]
TWO, THREE = np.where(RISK > 1, "ill", "well"), np.digitize(RISK, [0, 2])
NUMBERS, WORDS = ["age", "BMI (kg/m2)"], ["sex", "smoking", "stage"]
USUAL = make_column_transformer(
    (make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()), NUMBERS),
    (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")), WORDS),
    ("passthrough", ["fell"]),
    sparse_threshold=0,
)
PREPARATIONS = {
    "usual": [USUAL],
    "selectors, a constant and infrequent categories": [
        ColumnTransformer(
            [
                ("n", make_pipeline(MinMaxScaler(), SimpleImputer()), make_column_selector(dtype_include="number")),
                (
                    "c",
                    make_pipeline(
                        SimpleImputer(strategy="constant"),
                        OneHotEncoder(drop="first", min_frequency=25, handle_unknown="infrequent_if_exist"),
                    ),
                    make_column_selector("sex|smoking"),
                ),
                ("none", StandardScaler(), []),
            ],
            transformer_weights={"n": 2},
            sparse_threshold=0,
        )
    ],
    "positions, a remainder, and a gap as a category": [
        make_column_transformer(
            ("drop", [0]),
            (make_union(SimpleImputer(), MissingIndicator()), slice(1, 3)),
            (OneHotEncoder(drop="if_binary", sparse_output=False), [3, -3]),
            remainder="passthrough",
        ),
        StandardScaler(),
    ],
    "ordinal codes in data frames, then selection": [
        ColumnTransformer(
            [("c", OrdinalEncoder(), WORDS), ("n", "passthrough", NUMBERS)], verbose_feature_names_out=False
        ).set_output(transform="pandas"),
        SimpleImputer().set_output(transform="pandas"),
        fs.SelectKBest(k=4),
    ],
}
TREE = DecisionTreeClassifier(min_samples_leaf=6, random_state=0)


def fitted(*steps, y=TWO):
    return clone(make_pipeline(*steps)).fit(X, y)


def assert_agrees(model, table=X, new=NEW, **options):
    rules = compile(model, table, **options)
    results = rules.evaluate_table(new)
    assert not list(failed_examples(rules))
    if not hasattr(model, "classes_"):
        assert results["estimate"].to_numpy() == pytest.approx(model.predict(new), abs=1e-9)
        return rules
    shares, labels = model.predict_proba(new), list(map(str, model.classes_))
    if len(labels) == 2:
        shares = shares[:, [labels.index(dict(rules.file.header.origin)["positive"])]]
    assert results.filter(regex="^probability").to_numpy() == pytest.approx(shares, abs=1e-9)
    assert results["prediction"].tolist() == list(map(str, model.predict(new)))
    return rules


@pytest.mark.parametrize("preparation", PREPARATIONS)
@pytest.mark.parametrize(
    ("model", "y"),
    [(LogisticRegression(), TWO), (TREE, TWO), (LinearDiscriminantAnalysis(), THREE), (GaussianNB(), TWO)],
    ids=lambda given: type(given).__name__,
)
def test_a_pipeline_agrees_on_new_patients_with_gaps(preparation, model, y):
    assert_agrees(fitted(*PREPARATIONS[preparation], model, y=y))


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        DecisionTreeRegressor(max_depth=5, random_state=0),
        SymbolicRegressor(population_size=5, generations=1, init_depth=(5, 5), init_method="full", random_state=0),
    ],
)
def test_a_regression_pipeline(model):
    assert_agrees(fitted(USUAL, model, y=RISK))


@pytest.mark.parametrize(
    "steps",
    [
        [fs.VarianceThreshold(0.2), fs.SelectFromModel(LogisticRegression()), LogisticRegression()],
        [fs.RFE(LogisticRegression(), n_features_to_select=3, step=5)],
        [GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2)],
    ],
)
def test_selection_and_search(steps):
    assert_agrees(fitted(USUAL, *steps))


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize(
    ("model", "y", "ensemble"),
    [
        (LinearSVC(), TWO, True),
        (GaussianNB(), TWO, False),
        (TREE, TWO, True),
        (TREE, THREE, False),
        (LogisticRegression(), THREE, True),
    ],
    ids=lambda given: type(given).__name__,
)
def test_calibration_with_each_folds_own_preprocessing(model, y, ensemble, method):
    calibrated = CalibratedClassifierCV(make_pipeline(USUAL, model), method=method, cv=2, ensemble=ensemble)
    assert_agrees(calibrated.fit(X, y))


def test_a_frozen_model_calibrated_on_other_patients():
    model = CalibratedClassifierCV(FrozenEstimator(fitted(USUAL, LogisticRegression()))).fit(X[:80], TWO[:80])
    assert_agrees(model, positive="ill")


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.2, pos_label="ill"), {}),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.2, pos_label="ill"), {"positive": "well"}),
        (FixedThresholdClassifier(LogisticRegression(), threshold=-1, response_method="decision_function"), {}),
        (FixedThresholdClassifier(TREE, threshold=1 / 3), {}),
        (FixedThresholdClassifier(CalibratedClassifierCV(LogisticRegression(), cv=2), threshold=0.7), {}),
        (TunedThresholdClassifierCV(LogisticRegression(), scoring=make_scorer(f1_score, pos_label="ill"), cv=2), {}),
        (TunedThresholdClassifierCV(TREE, cv=2), {}),
    ],
)
def test_a_threshold(model, options):
    assert_agrees(fitted(USUAL, model), **options)


def test_a_probability_at_the_threshold_is_positive():
    table, labels = pd.DataFrame({"size": [1.0, 1, 1, 1, 2, 2]}), [0, 0, 0, 1, 0, 0]
    model = FixedThresholdClassifier(DecisionTreeClassifier().fit(table, labels), threshold=0.25)
    assert "at least the cutoff of 0.25" in assert_agrees(model, table, table).text


@pytest.fixture(scope="module", params=[LogisticRegression(), TREE])
def imputing(request):
    return compile(fitted(USUAL, request.param), X)


PATIENT = {"age": 70, "BMI (kg/m2)": 30, "sex": "F", "smoking": "never", "stage": 1, "fell": "no"}


def test_a_filled_in_value_is_stated(imputing):
    trace = imputing.evaluate(PATIENT | {"BMI (kg/m2)": None})
    said = [rule.says for rule in trace.explanation.rules if rule.block.name == "filled_in" and rule.says]
    median = X["BMI (kg/m2)"].median()
    assert said[0].startswith(f"BMI is missing, and was filled in with {median:.4g} kg/m², the median in training.")
    assert [caution for caution in trace.cautions if "BMI" in caution] == [
        "Filled in by the model, not measured: BMI. True values could change the result."
    ]
    assert not any("Filled in" in caution for caution in imputing.evaluate(PATIENT).cautions)


@pytest.mark.parametrize("cell", [0, -999, 2700, "tall"])
def test_an_implausible_value_is_never_filled_in(imputing, cell):
    trace = imputing.evaluate(PATIENT | {"BMI (kg/m2)": cell})
    assert (trace.number("probability"), trace.number("filled_in")) == (None, 0)


def test_a_code_that_the_model_took_for_a_number_is_not_filled_in():
    table = X[NUMBERS].assign(age=[-999, *X["age"][1:]])
    results = compile(make_pipeline(SimpleImputer(), Ridge()).fit(table, RISK), table).evaluate_table(table)
    assert results["estimate"].isna().tolist() == [True] + [False] * 159


def test_the_imputers_own_code_is_filled_in():
    table, new = X[NUMBERS].fillna(0), NEW[NUMBERS].fillna(0)
    assert_agrees(make_pipeline(SimpleImputer(missing_values=0), TREE).fit(table, TWO), table, new)


def test_a_blank_that_an_encoder_took_for_a_category_is_a_gap():
    table, new = (one[["smoking"]].fillna("") for one in (X, NEW))
    assert_agrees(make_pipeline(OneHotEncoder(), LogisticRegression()).fit(table, TWO), table, new)


def test_a_category_that_the_model_never_saw_gives_no_result():
    rules = compile(fitted(USUAL, LogisticRegression()), X)
    assert rules.evaluate(PATIENT | {"smoking": "nevre"}).decisions["prediction"].outcome == "undetermined"


def test_codes_are_named_or_the_file_says_that_they_are_not():
    table = X[["age"]].assign(sex=(X["sex"] == "M") + 1)
    model = LogisticRegression().fit(table, TWO)
    assert "The codes of sex are not named" in compile(model, table).text
    named = assert_agrees(model, table, table, codes="sex: 1=female, 2=male")
    assert named.evaluate_table(X)["probability"].to_numpy() == pytest.approx(model.predict_proba(table)[:, 1])


def test_a_change_of_scale_is_stopped_as_drift():
    rules = compile(fitted(USUAL, LogisticRegression()), X)
    patients = NEW[:60].drop(columns="name").dropna()
    assert "undetermined" not in set(plainrule.decide(rules, patients).frame()["prediction"])
    patients["BMI (kg/m2)"] *= 1.7
    assert set(plainrule.decide(rules, patients).frame()["prediction"]) == {"undetermined"}


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([make_column_transformer((KNNImputer(), NUMBERS)), GaussianNB()], "`KNNImputer` cannot"),
        ([USUAL, FunctionTransformer(np.abs), GaussianNB()], "`FunctionTransformer` cannot"),
        ([USUAL, LinearDiscriminantAnalysis(), GaussianNB()], "`LinearDiscriminantAnalysis` cannot"),
        ([USUAL, LinearSVC()], "bare `LinearSVC`"),
        ([USUAL, OneHotEncoder(), LogisticRegression()], "encodes scaled values"),
        ([USUAL, CalibratedClassifierCV(LinearSVC(), method="temperature")], "`temperature` cannot"),
    ],
)
def test_anything_else_is_refused_by_name(steps, message):
    with pytest.raises(PlainruleError, match=message):
        compile(fitted(*steps), X)


def test_none_that_an_imputer_lets_through_is_refused():
    table = X[["smoking"]].astype(object).where(X[["smoking"]].notna(), None)
    model = make_pipeline(SimpleImputer(strategy="constant"), OneHotEncoder(), LogisticRegression()).fit(table, TWO)
    with pytest.raises(PlainruleError, match="tells NaN and None apart in `smoking`"):
        compile(model, table)
