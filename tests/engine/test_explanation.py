import pytest

from tests.support import rules, sample

SCREEN = sample("screen")


def traced(left, right, sex="female"):
    case = {"age": 74, "sex": sex, "Left-Hippocampus": left, "right_hippocampus": right}
    return SCREEN.evaluate(case, measured_with="FreeSurfer 7")


def test_a_trace_holds_origins_workings_and_margins():
    trace = traced("2.9 mL", 3000).to_dict()
    left = trace["inputs"]["left_hippocampus"]
    assert (left["value"], left["cell"], left["column"]) == (2900, "2.9 mL", "Left-Hippocampus")
    assert trace["formulas"]["hippocampi"]["worked"] == "2900 mm³ + 3000 mm³"
    assert [rule["state"] for rule in trace["rules"]] == ["not_fired", "not_fired", "fired", "not_fired"]
    (check,) = trace["rules"][2]["checks"]
    assert (check["value"], check["cutoff"], check["margin"]) == (5900, 6200, -300)


@pytest.mark.parametrize(("side", "close"), [(3009, False), (3010, True), (3195, True), (3196, False)])
def test_a_margin_within_the_error_of_a_sum_is_a_close_call(side, close):
    # 3 % of the sum reaches 6200 from 6019.4 upwards and from 6391.8 downwards.
    assert any("Close call" in caution for caution in traced(side, side).cautions) is close


def test_errors_that_cancel_in_a_formula_do_so():
    rule_set = rules("input a, error 1\ndefine b as 3 * a\ndefine c as b - 2 * a")
    assert rule_set.evaluate({"a": 10}).explanation.formulas["c"].error == 1


def test_the_change_that_alters_an_outcome_skips_cutoffs_that_would_not():
    changes = traced(3000, 3000, "male").to_dict()["decisions"]["impression"]["would_change"]
    assert [(c["name"], c["relation"], c["to"], c["by"], c["outcome"]) for c in changes] == [
        ("hippocampi", "is at least", 6800, 800, "no_atrophy")
    ]


def test_a_category_that_would_alter_the_outcome_is_named():
    changes = traced(3200, 3300).explanation.changes["impression"]
    assert {(change.name, change.to) for change in changes} == {("hippocampi", 6200), ("sex", "male")}


def test_a_value_prints_on_its_own_side_of_each_cutoff():
    assert traced(3100, 3099.99999).explanation.text("hippocampi") == "6199.99999 mm³"
    close = rules("input a\ninput b\nfindings f\nrule r when a is below b").evaluate({"a": 1 / 3, "b": 0.33333334})
    assert float(close.explanation.text("a")) < float(close.explanation.text("b"))


def test_a_ratio_far_in_the_tail_is_capped():
    assert traced(600, 600).explanation.text("ratio") == "over 100"


@pytest.mark.parametrize(("divisor", "value", "told"), [(0.0009, 1, True), (0.001, 1, True), (0.002, 1500, False)])
def test_the_trace_says_when_a_guard_acted(divisor, value, told):
    trace = rules("input a\ndefine y as guarded_divide(3, a)").evaluate({"a": divisor})
    assert trace.values == {"y": value}
    assert any("guard" in caution for caution in trace.cautions) is told
