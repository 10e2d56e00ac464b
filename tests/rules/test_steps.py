"""Points for each step of a measurement. The expected values are arithmetic on paper."""

import pandas as pd
import pytest

from plainrule.audit.diff import compare
from plainrule.engine import RuleSet
from plainrule.rules import RuleError
from tests.support import FILES

TEXT = (FILES / "paper-score.rules").read_text(encoding="utf-8")
RULES = RuleSet.parse(TEXT)
NOTHING_ADDED = {"systolic": 110, "temperature": 37, "bilirubin": 0.2, "platelets": 200, "volume": 4000}
SYSTOLIC = "1 for each full 5 mmHg of systolic above 120 mmHg, up to 140 mmHg"


@pytest.mark.parametrize(
    ("name", "score", "added"),
    [
        ("systolic", "points", {60: 0, 120: 0, 124.9: 0, 125: 1, 139: 3, 140: 4, 250: 4}),
        ("temperature", "points", {36.1: 0, 36.01: 0, 36.0: 2, 35.9: 4, 35.8: 6, 30: 6}),
        ("bilirubin", "points", {0.3: 0, 0.59: 0, 0.6: 1, 2.4: 3, 4.8: 4, 50: 4}),
        ("volume", "evidence", {1000: 1, 3500: 0.25, 4500: -0.25, 8000: -0.5}),
        ("platelets", "evidence", {320: 0, 80: 0.25, 5: 1.25}),
    ],
)
def test_steps_add_what_they_say_for_one_case_and_for_a_table(name, score, added):
    cases = [NOTHING_ADDED | {name: value} for value in added]
    assert [RULES.evaluate(case).values[score] for case in cases] == list(added.values())
    assert RULES.evaluate_table(pd.DataFrame(cases))[score].tolist() == list(added.values())


def test_the_words_are_canonical_and_a_unit_on_one_number_holds_for_all():
    assert RULES.text == TEXT
    assert (
        RuleSet.parse(TEXT.replace(SYSTOLIC, "1 for each full 5 mmHg of systolic above 120,\n up to 140")).text == TEXT
    )


def test_a_gap_gives_the_bounds_of_its_steps():
    trace = RULES.evaluate({"temperature": 35.8, "bilirubin": 0.6})
    assert (trace.bounds("points").low, trace.bounds("points").high) == (7, 11)
    assert trace.decisions["prediction"].outcome == "high"


def test_a_diff_quotes_the_words_and_finds_a_case_that_changes():
    difference = compare(RULES, RuleSet.parse(TEXT.replace("up to 140", "up to 150")), 20)
    assert "up to 150 mmHg" in difference.edits[0].text
    assert difference.ways


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("1 for each 0 of systolic above 120", "a step must be above zero"),
        ("1 for each 5 of systolic above 120, up to 100", "no value lies between"),
        ("1 for each 5 of systolic above 120, down to 100", "opposite directions"),
        ("1 for each halving of systolic above 120", "opposite directions"),
        ("1 for each doubling of systolic above 0", "only a number above zero"),
        ("1 for each 5 of systolic above 120, counting from 130 to 150", "outside the range"),
        ("1 for each full 5 of systolic above 120, counting from 100 to 150", "one side only"),
        ("1 for each 1 kPa of systolic above 120 mmHg", "mix units"),
        ("1 for each 5 mm of systolic above 120", "is a length"),
        ("1 for each 5 of sistolic above 120", "did you mean `systolic`"),
    ],
)
def test_steps_that_cannot_be_meant_are_refused(words, message):
    with pytest.raises(RuleError, match=message):
        RuleSet.parse(TEXT.replace(SYSTOLIC, words))


def test_the_new_words_are_still_free_as_names():
    rules = RuleSet.parse(
        "format 2\nruleset a version 1.0.0\ninput full\ninput doubling\nscore up\n"
        "rule counting\nadds 2 for each 3 of full above -3\nrule down\nadds doubling\n"
    )
    assert rules.evaluate({"full": 3, "doubling": 1}).values["up"] == 5
