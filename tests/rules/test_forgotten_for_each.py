import pytest

from plainrule import PlainruleError, RuleSet

INPUT = "input SIDE_lobe in mm3, plausible 1 to 9000\n"
RULE = "findings found\n  rule small_SIDE\n"
EACH = "    for each SIDE in left, right\n"
TEST = '    when SIDE_lobe is below 2000 mm3\n    say "{SIDE} lobe is small."\n'


@pytest.mark.parametrize(
    ("body", "place"),
    [(INPUT + EACH + RULE + TEST, "the name of its rule"), (INPUT + RULE + EACH + TEST, "`SIDE_lobe`")],
    ids=["in a rule", "in an input"],
)
def test_the_forgotten_line_is_spelled_out(body, place):
    with pytest.raises(PlainruleError, match=f"add the line `for each SIDE in left, right` under {place}") as refused:
        RuleSet.parse(f"format 2\nruleset lobes version 1.0.0\n{body}")
    assert "did you mean" not in str(refused.value)
