from math import sqrt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plainrule.engine import RuleSet
from plainrule.engine.examples import failed_examples
from plainrule.rules.source import built_in

TEXT = built_in()["abdominal-phantom"].read_text(encoding="utf-8")
RULES = RuleSet.parse(TEXT)
MEASURED = ("age", "height", "weight", "adap", "adlr", "scis", "rdlr", "ldlr", "icsc", "rdis")


def quotient(a, b):
    return a / sqrt(0.1 + b * b)


def published(gend, age, height, weight, adap, adlr, scis, rdlr, ldlr, icsc, rdis):
    """The supplement's formulas, with the paper's quotient put back where that changes no constant."""
    return {
        "body_s_z": 0.420 * (adap + adlr + scis),
        "liver_lr_z": (gend + adap) * sqrt(0.100 + rdlr**2) / sqrt(8.264 + 0.100 * rdlr**2),
        "liver_ap_z": quotient(0.169 * adap, age - height),
        "liver_is_z": 0.179 * adlr + gend * rdis,
        "liver_s_z": quotient(adlr + scis, 4.389 + ldlr),
        "spleen_lr_z": -0.821 * quotient(quotient(ldlr, icsc), quotient(ldlr, icsc)),
        "spleen_ap_z": quotient(-0.285 * icsc, age + adap),
        "spleen_is_z": quotient(age, height) / sqrt(9.673 - 6.188 * weight + weight**2),
        "spleen_s_z": 2.718**age * 0.057 * scis,
    }


@given(st.booleans(), st.lists(st.floats(-6, 6), min_size=10, max_size=10))
def test_the_nine_formulas_are_the_published_ones(boy, scores):
    case = {f"{name}_z": score for name, score in zip(MEASURED, scores, strict=True)}
    trace = RULES.evaluate(case | {"sex": "M" if boy else "F"})
    for name, expected in published(boy, *scores).items():
        assert trace.number(name) == pytest.approx(expected, rel=1e-10, abs=1e-12)


def test_the_file_is_canonical_and_its_examples_hold():
    assert RULES.text == TEXT
    assert not list(failed_examples(RULES))


def test_plain_measurements_are_never_taken_for_z_scores():
    assert RULES.evaluate({"age": 4, "scis_z": 1}).number("spleen_s_z") is None
    assert RULES.evaluate({"age_z": 0, "scis_z": 310}).number("spleen_s_z") is None
    assert RULES.evaluate({"age_z": 0, "scis_z": 1}).number("spleen_s_z") == 0.057
