import math
import pickle

import pandas as pd
import pytest

from plainrule import PlainruleError
from plainrule.engine.examples import failed_examples
from tests.support import FILES, rules, sample

SCREEN = sample("screen")
PATIENT = {"age": 74, "sex": "female", "left_hippocampus": 3600, "right_hippocampus": 3700}


def screen(tool="FreeSurfer 7.2", **changes):
    return SCREEN.evaluate(PATIENT | changes, measured_with=tool)


def holds(condition, declarations="input a\ninput b", **case):
    rule_set = rules(f"{declarations}\ndecide d\nrule r when {condition} then yes\notherwise then no")
    return {"yes": True, "no": False, "undetermined": None}[rule_set.evaluate(case).decisions["d"].outcome]


@pytest.mark.parametrize("path", sorted(FILES.glob("*.rules")), ids=lambda path: path.stem)
def test_each_kind_of_model_passes_its_examples(path):
    assert list(failed_examples(sample(path.stem))) == []


@pytest.mark.parametrize(
    "wrong",
    [
        "expect impression is no_atrophy",
        "expect impression is atrophy by small_man",
        "expect impression is undetermined",
        "expect hippocampi is 5900.1",
        "expect hippocampi is about 5.8 mL",
        "expect notes reports uneven",
    ],
)
def test_a_wrong_expectation_fails(wrong):
    edited = SCREEN.parse(SCREEN.text.replace("expect notes reports nothing", wrong))
    assert len(list(failed_examples(edited))) == 1


@pytest.mark.parametrize(
    ("relation", "expected"),
    [
        ("is above", [False, False, True]),
        ("is at least", [False, True, True]),
        ("is below", [True, False, False]),
        ("is at most", [True, True, False]),
        ("is", [False, True, False]),
        ("is not", [True, False, True]),
    ],
)
def test_each_relation_below_at_above_and_missing(relation, expected):
    values = [math.nextafter(0.1, 0), 0.1, math.nextafter(0.1, 1), None]
    assert [holds(f"a {relation} 0.1", a=value) for value in values] == [*expected, None]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("a is 1 and b is 1", None),
        ("a is 0 and b is 1", False),
        ("a is 1 or b is 1", True),
        ("a is 0 or b is 1", None),
        ("not b is 1", None),
        ("not (a is 0 and b is 1)", True),
        ("b is missing", True),
        ("a is one of 1, 2", True),
        ("0 is below a", True),
    ],
)
def test_logic_has_three_values(condition, expected):
    assert holds(condition, a=1) is expected


def test_an_implausible_value_is_not_missing():
    assert holds("a is missing", "input a, plausible 0 to 1", a=-999) is False


def test_computed_values_are_rounded_to_twelve_digits():
    assert holds("a + b is at most 0.3", a=0.1, b=0.2)
    assert not holds("a + b is at most 0.3", a=0.1, b=0.200000000001)


@pytest.mark.parametrize(
    ("condition", "case"),
    [
        ("a is above 10 cm", {"a": "1 m"}),
        ("a is 1.1 cm", {"a": 11}),
        ("a is b", {"a": 1100, "b": 1.1}),
        ("a / b is 0.5", {"a": 500, "b": 1}),
        ("a + b is 1.5 m", {"a": 500, "b": 1}),
        ("a * b is 50 cm2", {"a": 5, "b": 1}),
        ("10 % * b is 100 mm", {"b": 1}),
        ("sqrt(a * a) is 3 mm", {"a": 3}),
    ],
)
def test_units_convert(condition, case):
    assert holds(condition, "input a in mm\ninput b in m", **case)


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("1 / a", "division by zero"),
        ("min(1 / a, 5)", "division by zero"),
        ("log(a)", "logarithm"),
        ("sqrt(a - 1)", "square root"),
        ("1 / exp(1000 + a)", "too large"),
    ],
)
def test_a_result_that_is_not_finite_is_unknown_with_its_reason(formula, reason):
    trace = rules(f"input a\ndefine y as {formula}\ndecide d\nrule r when y is above 0 then yes").evaluate({"a": 0})
    assert trace.values == {"y": None}
    assert reason in trace.decisions["d"].reason


def test_an_unknown_rule_does_not_fall_through_to_another_outcome():
    decision = screen(sex=None, left_hippocampus=2800).decisions["impression"]
    assert (decision.outcome, decision.rule, decision.needs) == ("undetermined", None, ("sex",))


def test_an_unknown_rule_with_the_same_outcome_does_not_matter():
    trace = screen(sex=None, left_hippocampus=2000)
    assert trace.decisions["impression"].rule == "small"
    assert "Sex is missing" in " ".join(trace.cautions)


@pytest.mark.parametrize(
    ("changes", "needs", "cause"),
    [
        ({"left_hippocampus": ""}, ["left_hippocampus"], "missing"),
        ({"left_hippocampus": -999}, ["left_hippocampus"], "implausible"),
        ({"left_hippocampus": 3.6}, ["left_hippocampus"], "implausible"),
        ({"left_hippocampus": "see notes"}, ["left_hippocampus"], "not a number"),
        ({"left_hippocampus": "9,600"}, ["left_hippocampus"], "comma"),
        ({"left_hippocampus": "3600 mm"}, ["left_hippocampus"], "unit"),
        ({"left_hippocampus": 2800, "sex": 1}, ["sex"], "code"),
        ({"age": None}, ["age"], "could not be confirmed"),
        ({"age": 30, "left_hippocampus": None}, [], "at least 55 years"),
        ({"tool": None}, [], "hold only for FreeSurfer 7"),
        ({"tool": "SynthSeg"}, [], "hold only for FreeSurfer 7"),
    ],
)
def test_what_cannot_be_trusted_is_undetermined_with_its_cause(changes, needs, cause):
    decision = screen(**changes).decisions["impression"]
    assert (decision.outcome, list(decision.needs)) == ("undetermined", needs)
    assert cause in decision.reason


@pytest.mark.parametrize("changes", [{"age": 30}, {"tool": None}])
def test_withholding_leaves_only_measurements_and_their_sums(changes):
    assert screen(**changes).values == {"hippocampi": 7300, "asymmetry": None, "ratio": None, "notes": None}


@pytest.mark.parametrize(("tool", "caution"), [("freesurfer 7.4.1", None), ("FreeSurfer v6.0", "6.0")])
def test_another_version_is_only_a_caution(tool, caution):
    trace = screen(tool)
    assert trace.decisions["impression"].outcome == "no_atrophy"
    assert [caution in text for text in trace.cautions if "version" in text] == ([True] if caution else [])


def test_other_settings_are_another_tool():
    rule_set = rules('input a, measured with "t" setting atlas "AAL"\ndecide d\nrule r when a is 1 then yes')
    outcomes = [rule_set.evaluate({"a": 1}, tool).decisions["d"].outcome for tool in ("t (atlas aal)", "t (atlas B)")]
    assert outcomes == ["yes", "undetermined"]


def test_a_likelihood_ratio_never_turns_back():
    ratios = [screen(left_hippocampus=side, right_hippocampus=side).values["ratio"] for side in range(1000, 8001, 250)]
    assert ratios == sorted(ratios, reverse=True)
    assert ratios[-1] == ratios[-2]


def test_two_columns_that_disagree_are_an_error_naming_both():
    case = PATIENT | {"Left-Hippocampus (mL)": 3.5}
    with pytest.raises(PlainruleError, match=r'"3600".*"3.5"'):
        SCREEN.evaluate(case)
    with pytest.raises(PlainruleError, match=r'"3600".*"3.5"'):
        SCREEN.evaluate_table(pd.DataFrame([case]))
    assert screen(**{"Left-Hippocampus (mL)": 3.6}).values["hippocampi"] == 7300


def test_a_table_has_the_documented_columns_and_keeps_its_index():
    frame = pd.DataFrame([PATIENT | {"Subject ID": "0007"}], index=[42])
    results = SCREEN.evaluate_table(frame, measured_with="FreeSurfer 7")
    assert list(results) == [
        *("case", "impression", "impression_rule", "impression_needs"),
        *("hippocampi", "asymmetry", "ratio", "notes", "impression_reason", "ruleset", "ruleset_sha256"),
    ]
    assert results.loc[42].tolist()[:5] == ["0007", "no_atrophy", "preserved", "", 7300]
    assert SCREEN.evaluate_table(frame[:0]).shape == (0, 11)


def test_pandas_own_gaps_are_missing():
    frame = pd.DataFrame([PATIENT, PATIENT | {"age": None}, PATIENT | {"sex": None}]).convert_dtypes()
    results = SCREEN.evaluate_table(frame.astype({"sex": "category"}), measured_with="FreeSurfer 7")
    assert results["impression_needs"].tolist() == ["", "age", ""]


def test_a_rule_set_pickles_as_its_text():
    assert SCREEN.text.encode() in pickle.dumps(SCREEN)
    assert pickle.loads(pickle.dumps(SCREEN)) == SCREEN
