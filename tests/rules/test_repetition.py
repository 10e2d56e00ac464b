"""`for each WORD in ...`, the `title` of a rule, and `widened by`."""

from dataclasses import replace

import pytest

from plainrule import RuleSet, render
from plainrule.engine.case import Case, Record, Visit
from plainrule.rules import RuleError
from plainrule.rules import syntax as s

HEAD = "format 2\n\nruleset sample version 1.0.0\n\n"
REPEATED = """# Both sides.
input SIDE_PART "{SIDE} {PART}" in mm3, plausible 0 to 9000
  for each PART in hippocampus, horn "temporal horn"
  for each SIDE in left, right

define PART_sum in mm3 as left_PART + right_PART
  for each PART in hippocampus, horn

decide smaller
  first rule wins
  rule small_SIDE
    for each SIDE in left, right
    when SIDE_hippocampus is below 3000 mm3
    then SIDE
    title "{SIDE} atrophy"
    say "The {SIDE} one is {SIDE_hippocampus} {{sic}}."
  otherwise
    then neither
"""


def test_it_is_written_back_as_it_was_written():
    assert RuleSet.parse(HEAD + REPEATED).text == HEAD + REPEATED


def test_each_copy_has_its_own_name_label_and_logic():
    rules = RuleSet.parse(HEAD + REPEATED)
    assert {item.name: item.label for item in rules.file.all(s.Input)} == {
        "left_hippocampus": "Left hippocampus",
        "right_hippocampus": "Right hippocampus",
        "left_horn": "Left temporal horn",
        "right_horn": "Right temporal horn",
    }
    trace = rules.evaluate({"left_hippocampus": 3500, "right_hippocampus": 2500, "left_horn": 1, "right_horn": 2})
    decision = trace.decisions["smaller"]
    assert (decision.outcome, decision.rule, trace.number("horn_sum")) == ("right", "small_right", 3)
    assert "Right atrophy\nThe right one is 2500 mm³ {sic}." in render(trace, "txt").decode()


def test_a_copy_that_a_program_changes_is_written_out_with_its_fellows():
    file = RuleSet.parse(HEAD + REPEATED).file
    first, *rest = file.statements
    changed = replace(file, statements=(replace(first, plausible=(s.Number(1), s.Number(2))), *rest))
    again = RuleSet.written(changed)
    assert again.file == changed
    assert ("SIDE_PART" in again.text, "PART_sum" in again.text, again.text.count("# Both sides.")) == (False, True, 1)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (HEAD + "input volume\n  for each SIDE in left, right", "`SIDE` does not tell the copies apart"),
        (HEAD + "input A_x\n  for each A in a, b\n  for each A in c, d", "`A` does not tell the copies apart"),
        (HEAD + "input A_x\n  for each A in a, a", "`a_x` is declared twice"),
        (HEAD + "input A_B_C" + "".join(f"\nfor each {x} in a, b, c, d, e" for x in "ABC"), "over 100 copies"),
        (HEAD + "input x in mm, error 1 %, widened by y\ninput y in mm", "`y` is not an input in %"),
        (HEAD.replace("2", "1") + "input A_x\n  for each A in a, b", "needs format 2"),
        (HEAD.replace("2", "1") + 'decide d\n  otherwise\n    then a\n    title "A"', "needs format 2"),
    ],
)
def test_a_mistake_is_named(text, problem):
    with pytest.raises(RuleError, match=problem):
        RuleSet.parse(text)


def test_a_class_may_still_be_called_never_or_first():
    body = "input x\nlikelihood ratio of x\n  first has mean 1, sd 1\n  never has mean 0, sd 1"
    assert RuleSet.parse(HEAD + body).evaluate({"x": 0.5}).number("ratio") == 1


def test_a_scans_own_margin_widens_the_error_of_a_change():
    rules = RuleSet.parse(HEAD + "input x in mm, error 3 mm, widened by blur\ninput blur in %, if available")
    before = Visit((Record({"x": 100}),), 1)
    (change,) = rules.evaluate(Case("", (Record({"x": 100, "blur": 4}),), previous=before)).follow_up.developments
    assert change.error == pytest.approx((3**2 + 3**2 + 4**2) ** 0.5)
