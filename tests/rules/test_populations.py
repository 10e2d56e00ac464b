import pytest

from plainrule import RuleSet
from plainrule.rules import RuleError
from tests.support import rules

INPUTS = "input age in years\ninput sex is one of female, male\ninput icv in mm3\ninput h in mm3\n"
NORM = "norm h by age, sex\nages 20, 50, 80\nmedian 4200, 4100, 3300\nspread 9 %\nskew 1\n"
REFERENCE = 'reference "Synthetic"\ngroup control has 95 cases, normal\n'
CANONICAL = """\
reference "Synthetic"
  group control has 95 cases, normal
  # numbered
  group 1 has 93 cases, abnormal
  group "group" has 2 cases
  summary h in control is 3470, from -2900 to 4100
  summary sex in 1 counts female 71, male 22
  trend h with age is -0.9 % per 1 years
  trend h with sex is 2 % for male
  trend h with intracranial is -2 per 100 mL
  cite made_up

source made_up "Synthetic"

norm h by age, sex
  ages 20, 50, 80
  median 4.2, 4.1, 3.3 mL for female
  # larger
  median 4300, 4200, 3400 for male
  spread 8, 9, 12 %
  skew 0
  scaled by icv from 1500 mL, slope -0.5
  corrected by 1.02
  widened by 1, 1.1, 1.2
  uncertainty 0.1
  cite made_up
"""


def test_both_statements_are_written_as_they_were_read():
    first = rules(INPUTS + CANONICAL)
    assert first.text.endswith(CANONICAL)
    assert RuleSet.written(first.file).file == first.file
    assert first.file.reference.controls.cases == 95
    assert first.file.reference.summaries[0].centiles == (-2900, 3470, 4100)


@pytest.mark.parametrize("medians", ["4.2, 4.1, 3.3 mL", "4.2 mL, 4.1, 3.3", "4.2 mL, 4100 mm3, 3.3 cc"])
def test_a_unit_belongs_to_every_number_on_its_line(medians):
    (norm,) = rules(INPUTS + NORM.replace("4200, 4100, 3300", medians)).checked.logic.norms
    assert norm.medians[0].values == (4200, 4100, 3300)


def test_the_words_of_both_statements_can_still_be_names():
    rule_set = rules("input median\ninput group is one of norm, spread\ndefine trend as 2 * median")
    assert RuleSet.parse(rule_set.text).evaluate({"median": 2}).values == {"trend": 4}


@pytest.mark.parametrize(
    ("body", "told"),
    [
        *((NORM.replace(word, "#"), f"has no `{word}`") for word in ("ages", "median", "spread")),
        (NORM.replace("norm h", "norm hh"), "did you mean `h`"),
        (NORM.replace("norm h", "norm sex"), "is a category"),
        (NORM.replace("age, sex", "age, sex, icv"), "`scaled by`"),
        (NORM.replace("age, sex", "age, icv"), "must be a category"),
        (NORM.replace("20, 50, 80", "20, 80, 50"), "rising"),
        (NORM.replace("20, 50, 80", "20"), "2 to 12 ages"),
        (NORM.replace("20, 50, 80", "20, 50, 80 mm"), "is a time"),
        (NORM.replace("4200, ", ""), "does not match `ages`"),
        (NORM.replace("4200", "0"), "above zero"),
        (NORM.replace("4200, 4100", "4.2 mL, 4100 mm3"), "either unit"),
        (NORM.replace("3300", "3300 for male"), "one each for female and male"),
        (NORM + "median 4000", "cover everyone once"),
        (NORM.replace("9 %", "400"), "share of the median"),
        (NORM.replace("skew 1", ""), "is a volume"),
        (NORM.replace("skew 1", "skew 1 mm"), "takes no unit"),
        (NORM.replace("skew 1", "skew 1e-17"), "too small"),
        (NORM + "skew 0", "given twice"),
        (NORM + "corrected by 2 %", "write `1.1`"),
        (NORM + "widened by 10 %", "write `1.1`"),
        (NORM + "uncertainty 0.1 for male", "only `median` and `spread`"),
        (NORM + "scaled by icv from 0, slope 1", "above zero"),
        (NORM + NORM, "declared twice"),
        (NORM + "define h_z as 1", "declared twice"),
        (NORM + "scaled by h_z from 1, slope 1", "depends on itself"),
        (NORM + "findings f\nrule r when h_centile is below 5 %", "write `5` with no unit"),
        ('reference "a"', "has no `group`"),
        (REFERENCE * 2, "one `reference`"),
        (REFERENCE + "group control has 2 cases", "given twice"),
        (REFERENCE + "group ill has 0 cases", "empty"),
        (REFERENCE + "group ill has 2.5 cases", "whole number"),
        (REFERENCE + "group well has 2 cases, normal", "only the controls"),
        (REFERENCE + "summary h in ill is 2, from 1 to 3", "no group `ill`"),
        (REFERENCE + "summary h in control is 5, from 1 to 3", "outside its range"),
        (REFERENCE + "summary h in control is 2 mL, from 1 to 3", "takes no unit"),
        (REFERENCE + "summary sex in control is 2, from 1 to 3", "is a category"),
        (REFERENCE + "summary h in control is 2, from 1 to 3\n" * 2, "given twice"),
        (REFERENCE + "summary sex in control counts femal 2", "did you mean `female`"),
        (REFERENCE + "summary sex in control counts female 90, male 6", "at most 95"),
        (REFERENCE + "summary sex in control counts male 1, male 2", "each category once"),
        (REFERENCE + "trend h with age is 2 mm3 per 1 years", "bare number, or a percentage"),
        (REFERENCE + "trend h with age is 2 per 0 years", "above zero"),
        (REFERENCE + "trend h with age is 2 for male", "is a number"),
        (REFERENCE + "trend h with age is 2 per 1\ntrend h with age is 3 per 10", "given twice"),
    ],
)
def test_mistakes_are_named(body, told):
    with pytest.raises(RuleError) as caught:
        rules(INPUTS + body)
    assert told in str(caught.value)
