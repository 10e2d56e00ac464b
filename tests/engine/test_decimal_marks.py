"""A comma or point before three digits, where the source does not show which is its decimal mark."""

import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plainrule import RuleSet, load, report
from plainrule.audit.log.content import case_as_dict, case_from_dict
from plainrule.engine import Case, Record
from plainrule.engine.batch import Batch
from plainrule.engine.cells import CellStatus, unmistakable_text
from plainrule.engine.column_intake import take_batch
from plainrule.models.drift.scale import observe
from plainrule.workflows import log
from plainrule.workflows.clinic import signing

RULES = RuleSet.parse("""format 2
ruleset marks version 1.0.0
input small in mm3, plausible 500 to 8000
input wide in mm3, plausible 10 to 60000
input free in mm3
decide result
  rule low
    when small + wide + free is below 20000 mm3
    then low
  otherwise high
    then high
""")
CELLS = [
    ("small", "2,799 mL", 2799),
    ("small", "2.799 mL", 2799),
    ("small", "2,799", 2799),
    ("small", "2.799", 2799),
    ("small", "9,799", None),
    ("wide", "12.220", None),
    ("wide", "12,220", None),
    ("wide", "12.220 mL", 12220),
    ("wide", "72.220", 72.22),
    ("wide", "12.2200", 12.22),
    ("wide", "9.220", 9220),
    ("free", "12.220", 12.22),
    ("free", "12,220", None),
]


@pytest.mark.parametrize(("name", "text", "number"), CELLS)
def test_the_one_plausible_reading_is_taken_and_neither_of_two(name, text, number):
    assert RULES.evaluate({name: text}).number(name) == number


@pytest.mark.parametrize(("name", "text", "number"), CELLS)
def test_a_table_is_read_as_its_cases_are(name, text, number):
    column = take_batch(Batch.of("A", [Record({name: text})]), RULES.intake, RULES.plan).inputs[name]
    assert column.values.tolist() == pytest.approx([number or math.nan], nan_ok=True)


@pytest.mark.parametrize(("other", "number"), [("2799,5", 12220), ("2799.5", 12.22)])
def test_a_tables_own_mark_settles_it(plainrule, other, number):
    Path("t.csv").write_text(f"id;small;wide;free\nA;{other};12.220;1\n")
    report(RULES, "t.csv", output="out", formats=["txt"])
    assert next(log.search()).trace["inputs"]["wide"] == number


def test_a_file_and_a_correction_are_read_alike_and_replay(plainrule):
    Path("t.csv").write_text("id;small;wide;free\nA;2,799 mL;12.220;1\n")
    report(RULES, "t.csv", output="out", formats=["txt"])
    (first,) = log.search()
    assert first.trace["inputs"] == {"small": 2799, "wide": None, "free": 1}
    amended = signing.amend(first.receipt, "Duty radiologist", "Typo", values={"small": "3.100", "wide": "12,220 mL"})
    assert amended.trace["inputs"] == {"small": 3100, "wide": 12220, "free": 1}
    assert not log.replay().problems


def test_a_bare_creatinine_that_is_plausible_in_two_units_is_not_guessed():
    egfr = load("egfr")
    found = [egfr.evaluate({"creatinine": text}).number("creatinine") for text in ("1,200", "1,200 mg/dL", "1.200")]
    assert found == [None, 1.2, 1.2]


def test_a_case_that_an_earlier_version_logged_is_read_as_it_was_then():
    case = Case("A", (Record({"small": "2,799 mL", "wide": "12.220"}),))
    stored = json.loads(json.dumps(case_as_dict(case)))
    assert case_from_dict(stored) == case
    stored["records"][0]["decimal_mark"] = None
    old = case_from_dict(stored)
    assert [RULES.evaluate(old).number(name) for name in ("small", "wide")] == [None, 12.22]
    assert case_from_dict(case_as_dict(old)) == old


@given(st.integers(10_000, 60_000_000))
def test_a_number_that_is_written_for_a_field_is_read_back_as_itself(thousandths):
    (target,) = RULES.intake.targets("wide")
    assert target.reader.read(unmistakable_text(thousandths / 1000)) == (CellStatus.GIVEN, thousandths / 1000)


def test_drift_is_judged_on_the_numbers_that_the_rules_read():
    batch = Batch.of("A", [Record({"small": "3.400", "wide": "5"})])
    observed = observe(RULES, batch, ["small", "wide"])
    assert [observed.every[name].tolist() for name in ("small", "wide")] == [[3400], [5]]
