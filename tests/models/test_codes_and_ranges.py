"""What is learned cannot be fed a code, a wrong unit or another table's coding. All rows are synthetic."""

import json

import numpy as np
import pandas as pd
import pytest

import plainrule
from plainrule.errors import PlainruleError
from plainrule.models import DecisionChain
from plainrule.models.stack.grammar import read_formula
from plainrule.rules import syntax as s

RANDOM, ILL = np.random.default_rng(0), np.arange(120) % 2
MALE = (RANDOM.random(120) < 0.2 + 0.6 * ILL).astype(int)
COLUMNS = {
    "BMI": RANDOM.normal(25 + 5 * ILL, 3).round(1),
    "pulse": RANDOM.normal(70 + 15 * ILL, 9).round(),
    "glucose": RANDOM.normal(100 + 40 * ILL, 20).round(),
    "MMSE": np.minimum(30, RANDOM.normal(29 - 5 * ILL, 3).round()),
    "CRP": RANDOM.lognormal(1 + 1.5 * ILL, 1).round(1),
    "age": RANDOM.normal(65 + 10 * ILL, 6).round(),
}


@pytest.mark.parametrize(
    ("header", "real", "wrong"),
    [
        ("BMI", [12, 70], [0, -1, 270, 888.8, 999]),
        ("pulse", [28, 220], [0, -4, 1.2, 777, 888]),
        ("glucose", [35, 500], [0, 5.5, 7.8, 999]),
        ("MMSE", [0, 3, 30], [-4, -1, 88, 95, 99]),
        ("CRP", [0.1, 400], [-9, 999, 9999]),
        ("age", [18, 105], [0, 840, -1]),
    ],
)
def test_a_range_holds_a_far_sicker_patient_but_no_code_or_wrong_unit(header, real, wrong):
    model = DecisionChain().fit(pd.DataFrame({header: COLUMNS[header]}), ILL)
    unknown = model.predict(pd.DataFrame({header: real + wrong})) == "undetermined"
    assert unknown.tolist() == [False] * len(real) + [True] * len(wrong)


def test_many_zeros_in_a_body_mass_index_are_still_gaps():
    table = pd.DataFrame({"BMI (kg/m2)": np.where(np.arange(120) % 3, COLUMNS["BMI"], 0)})
    assert DecisionChain().fit(table, ILL).rule_set_.file.all(s.Input)[0].codes == (("0", None),)


def test_what_is_recorded_only_for_the_ill_is_no_predictor():
    table = pd.DataFrame({"onset": np.where(ILL, COLUMNS["age"], np.nan), "pulse": COLUMNS["pulse"], "dx": ILL})
    card = plainrule.learn("tree", table, target="dx", allow_gaps=True, folds=0)
    assert "recorded for one outcome only (name it in `use` to keep it): `onset`" in repr(card)


@pytest.mark.parametrize("header", ["sex", "PTGENDER", "M/F", "race"])
def test_codes_are_learned_only_once_they_are_named(header):
    table = pd.DataFrame({header: MALE + 1, "pulse": RANDOM.normal(70 + 3 * ILL, 9), "dx": ILL})
    card = plainrule.learn("tree", table, target="dx", folds=0)
    assert not card.rules.reads(header)
    assert f"in codes that are not named (name them with `codes` to keep it): `{header}`" in repr(card)
    with pytest.raises(PlainruleError, match="another table may code it the other way round"):
        plainrule.learn("tree", table, target="dx", use=[header, "pulse"], folds=0)
    with pytest.warns(UserWarning, match="codes that are not named"):
        assert not DecisionChain().fit(table[[header, "pulse"]], ILL).rule_set_.reads(header)
    named = plainrule.learn("tree", table, target="dx", codes=f"{header}: 1=female, 2=male", folds=0).rules
    assert [named.evaluate({header: sex, "pulse": 70}).category("prediction") for sex in ("F", "M")] == ["0", "1"]


@pytest.mark.parametrize("use", [["size"], ["size", "PTGENDER"]])
def test_drift_allows_for_sex_under_any_header(use):
    size = RANDOM.normal(100 + 20 * MALE - 10 * ILL, 4)
    table = pd.DataFrame({"size": size, "PTGENDER": np.where(MALE, "Male", "Female"), "dx": ILL})
    reference = plainrule.learn("tree", table, target="dx", use=use, folds=0).rules.file.reference
    (trend,) = reference.trends
    assert (trend.covariate, trend.change.value) == ("sex", pytest.approx(100 * np.log(115 / 95), abs=2))


def test_a_grammar_that_explodes_is_refused():
    with pytest.raises(PlainruleError, match="parts when written out"):
        read_formula("std(" * 14 + "x0" + ", x0, x0)" * 14, {"x0": "x0"})


def test_a_name_of_megabytes_is_refused(tmp_path):
    (tmp_path / "patient.json").write_text(json.dumps({"name": "x" * 2_000_000, "age": 70}))
    with pytest.raises(PlainruleError, match="`name` has over 5,000 characters"):
        plainrule.report("egfr", tmp_path / "patient.json", output=tmp_path / "reports")
