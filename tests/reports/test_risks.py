"""The table from points to risk in a patient's report."""

import re

import pytest

from plainrule import RuleSet, render
from tests.support import FILES

TEXT = (FILES / "paper-score.rules").read_text(encoding="utf-8")
RULES = RuleSet.parse(TEXT)
CASE = {"systolic": 170, "temperature": 37, "bilirubin": 0.7, "platelets": 200, "volume": 4000}


def text(case, rules=RULES):
    return " ".join(render(rules.evaluate(case), "txt").decode().split())


def test_the_patient_is_marked_in_every_form(pdf_pages):
    assert "up to 1: 0.02; 2: 0.05; 3: 0.1; [4 to 5: 0.3, this patient]; 6 to 8: 0.6; 9 or more: 0.9." in text(CASE)
    page = " ".join(re.sub("<[^>]*>", " ", render(RULES.evaluate(CASE), "html").decode()).split())
    assert re.findall(r"(\d to \d) this patient ([\d.]+)", page) == [("4 to 5", "0.3")]
    assert "Systolic pressure is 170 mmHg, which counts as 140 mmHg." in page
    assert "Temperature is 37 °C. Adds 2 for each full 0.1 °C of temperature below 36.1 °C" in page
    assert re.search(r"4 to 5[\s\S]{1,200}this patient", pdf_pages(render(RULES.evaluate(CASE), "pdf"))[0])


def test_an_unknown_item_marks_every_line_that_it_could_reach():
    marked = re.findall(r"\[([^:\]]+): [\d.]+, possible\]", text(CASE | {"bilirubin": None}))
    assert marked == ["4 to 5", "6 to 8"]


@pytest.mark.parametrize("systolic", [1700, 100])
def test_an_implausible_value_or_a_patient_whom_the_rules_are_not_for_is_placed_nowhere(systolic):
    rules = RuleSet.parse(f"{TEXT}\nrequire raised\n  when systolic is above 110 mmHg\n")
    assert "0.02" not in text(CASE | {"systolic": systolic}, rules)


def test_bands_over_fractions_of_points_keep_their_own_words():
    rules = RuleSet.parse(TEXT.replace("each full 5", "each 5"))
    assert "at most 3: 0.1; [at most 5: 0.3, this patient]; at most 8: 0.6; otherwise: 0.9." in text(CASE, rules)
