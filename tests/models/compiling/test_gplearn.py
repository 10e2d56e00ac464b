import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from gplearn.functions import _function_map as functions
from gplearn.functions import make_function
from gplearn.genetic import SymbolicClassifier, SymbolicRegressor, SymbolicTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from plainrule.errors import PlainruleError
from plainrule.models.compiling import compile
from plainrule.rules.operators import OPERATORS

X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=["a (mL)", "b (mm3)", "c (%)"])
Y = X.iloc[:, 0] * X.iloc[:, 1]
SMALL = {"population_size": 20, "generations": 1}
EDGES = [x * sign for x in (0.0, 0.0009, np.nextafter(0.001, 0), 0.001, np.nextafter(0.001, 1)) for sign in (1, -1)]


def running(*program, kind=SymbolicRegressor):
    model = kind(**SMALL, random_state=0).fit(X, Y > 0)
    model._program.program = [functions.get(node, node) for node in program]
    return model


def assert_agrees(model, rows=X):
    found = compile(model, X).evaluate_table(rows)["estimate"].to_numpy()
    assert found == pytest.approx(model.predict(rows), rel=1e-10, abs=0)


@pytest.mark.parametrize("name", functions)
def test_every_function_on_both_sides_of_its_guard_and_blind_to_units(name):
    rows = pd.concat([X, pd.DataFrame({"a (mL)": EDGES, "b (mm3)": 3.0, "c (%)": 1.0})])
    assert_agrees(running(name, *[1, 0][-functions[name].arity :]), rows)


def test_three_over_a_small_ratio_is_one():
    rules = compile(running("div", 3.0, 0), X)
    assert rules.evaluate({"a (mL)": 0.0009}).number("estimate") == 1


@pytest.mark.parametrize("name", ["div", "inv", "log"])
def test_a_guard_that_is_off_by_one_bit_is_caught(name, monkeypatch):
    operator = {"div": "guarded_divide", "inv": "guarded_inverse", "log": "guarded_log"}[name]
    right = OPERATORS[operator]
    wrong = replace(right, one=lambda *given: 7.0 if abs(given[-1]) == 0.001 else right.one(*given))
    monkeypatch.setitem(OPERATORS, operator, wrong)
    with pytest.raises(PlainruleError, match="beside a cutoff or guard"):
        compile(running(name, *[1, 0][-functions[name].arity :]), X)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", [SymbolicRegressor, SymbolicClassifier])
def test_evolved_programs(kind, seed):
    search = kind(**SMALL, function_set=tuple(functions), init_depth=(4, 7), init_method="full", random_state=seed)
    y = Y if kind is SymbolicRegressor else np.where(Y > 0, "ill", "well")
    model = pickle.loads(pickle.dumps(make_pipeline(*[StandardScaler()][: seed % 2], search).fit(X, y)))
    results = compile(model, X[:40]).evaluate_table(X)
    if kind is SymbolicRegressor:
        assert results["estimate"].to_numpy() == pytest.approx(model.predict(X), rel=1e-6)
    else:
        assert results["prediction"].tolist() == model.predict(X).tolist()
        assert results["probability"].to_numpy() == pytest.approx(model.predict_proba(X)[:, 1], abs=1e-6)


def test_a_deep_program_loses_no_bit_where_it_is_cut_into_parts():
    # The difference is all rounding error, which parts of 12 digits would swamp.
    deep = [*["neg"] * 1200, "mul", 0, 1]
    assert_agrees(running("sub", "sub", "add", *deep, 2, 2, "mul", 0, 1))
    assert_agrees(running(*["div", 0, "add", 1] * 70, 2))


def test_a_program_too_long_for_one_line():
    assert_agrees(running(*["add"] * 3000, 0, *["mul", 0.1234567890123456, 1] * 3000))


@pytest.mark.parametrize("program", [[0], [-0.25], ["sub", -0.5, -0.25], ["neg", -0.5], ["mul", -1.0, "neg", 2]])
def test_the_smallest_programs(program):
    assert_agrees(running(*program))


@pytest.mark.parametrize(("score", "expected"), [(0.0, False), (1e-16, False), (2.3e-16, True), (-1e-15, False)])
def test_a_score_too_small_to_move_the_probability_is_a_tie(score, expected):
    model = running(score, kind=SymbolicClassifier)
    assert set(model.predict(X)) == {expected}
    assert set(compile(model, X).evaluate_table(X)["prediction"]) == {str(expected)}


def test_a_gap_does_not_take_the_guards_value():
    assert compile(running("div", 0, 1), X).evaluate({"b (mm3)": 0}).number("estimate") is None


def test_an_array_takes_the_models_feature_names():
    model = SymbolicRegressor(**SMALL, feature_names=["p", "q", "r"], random_state=0).fit(X.to_numpy(), Y)
    model._program.program = [1]
    assert compile(model, X.to_numpy()).evaluate({"q": 0.5}).number("estimate") == 0.5


def test_custom_functions_and_other_estimators_are_refused_by_name():
    double = make_function(function=lambda x: 2 * x, name="neg", arity=1)
    for model, message in [
        (running(double, 0), "custom function `neg`"),
        (SymbolicClassifier(**SMALL, transformer=double).fit(X, Y > 0), "custom transformer `neg`"),
        (SymbolicRegressor(), "`SymbolicRegressor` is not fitted"),
        (SymbolicTransformer(), "`SymbolicTransformer` cannot"),
    ]:
        with pytest.raises(PlainruleError, match=message):
            compile(model, X)
