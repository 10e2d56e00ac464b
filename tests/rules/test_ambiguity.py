"""What could be read in two ways is refused with a remedy, and the remedy gives the value that was meant."""

import pytest

from plainrule.rules import RuleError
from tests.support import rules

INPUTS = "input v in mm3\ninput u in mL\ninput a in mm\ninput b in mm\ninput p in %\ninput w in kg\ninput h in cm\n"
INPUTS += "input z\ninput share, plausible 0 to 1\ninput s is one of x, y\n"
CASE = {"v": 4000, "u": 2, "a": 4.5, "b": 5, "p": 20, "w": 81, "h": 180, "z": -2, "share": 0.5, "s": "x"}


def when(condition):
    return f"\nfindings result\nrule r when {condition}"


def refusal(body):
    with pytest.raises(RuleError) as caught:
        rules(INPUTS + body)
    return str(caught.value)


@pytest.mark.parametrize(
    "body",
    [
        "define stenosis as (1 - a / b) * 100" + when("stenosis is at least 70 %"),
        "define stenosis as 100 - 100 * a / b\ndefine worst as max(stenosis, 0)" + when("70 % is below worst"),
        "define c as 100 * normal_cdf(z)" + when("c is below 5 %"),
        "define c as 100 * normal_cdf(z)\ndefine d in % as c",
        "define c as 100 * a / b" + when("c is below p"),
        when("v / 1000 is below 3 mL"),
        when("v / 10 ^ 3 is below 3 mL"),
        when("v / 1000 is below u"),
        when("u is above v / 1000"),
        "define y as v / 1000 + u",
        "define y as v / 1000 / u",
        "define y as p / 100 * u",
        "define bmi in kg/m2 as w / (h / 100) ^ 2",
        "define bmi in kg/m2 as w / square(h / 100)",
        "define metres as h / 100\ndefine bmi as w / metres ^ 2" + when("bmi is above 30 kg/m2"),
        "define y in mL as 0.52 * a * b * b / 1000",
    ],
)
def test_a_value_scaled_by_hand_is_never_converted_again(body):
    assert "converted twice" in refusal(body)


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("define y as p / (1 - p)", "write `100 %` or `1 %`"),
        ("define y as u * (1 + p / 2)", "write `100 %` or `1 %`"),
        ("define y as p + 0.05", "write `5 %` or `0.05 %`"),
        ("define y as min(p, 1)", "write `100 %` or `1 %`"),
        (when("z is above 70 %"), "fraction or a percentage"),
        ("define y as 2 a + 1", "write `2 * a`"),
        ("define y as 2 h", "write `2 * h`"),
        ("define y as 2 z/share", "write `2 * z`"),
        ("score t\nrule one adds u\nrule two adds v", "declare `score t in mL`"),
        ("score t\nrule one adds u\nrule two adds 2 * v", "declare `score t in mL`"),
        ("define y in mL as 0.52 * a * b", "`y` is a volume, but `0.52 * a * b` is an area"),
        ("define y in mm2 as (a + b) / 2", "`y` is an area"),
        (when("a is 1 or b is 1\nand z is 1"), "add brackets"),
        (when("a is 1 and\nb is 1 or z is 1"), "add brackets"),
        (when("not (a is 1\nand b is 1\nor z is 1)"), "add brackets"),
        ("decide d\nrule r when a is 1 then no_atrophy\notherwise then NoAtrophy", "two outcomes"),
        (when("s is x or y"), "write `s is one of x, y`"),
        (when("a is above 1 and below 5"), "`and a is below ...`"),
        (when("a is above 1 and at most 5"), "`and a is at most ...`"),
        (when("a is below 1 or is above 5"), "`or a is above ...`"),
        (when("s"), "`s is yes`"),
        (when("s and a is 1"), "`s is yes`"),
        ("decide d\nrule r\nif a is 1\nthen x", "did you mean `when`"),
        ("decide d\nrule r when a is 1 then x\nelse\nthen y", "did you mean `otherwise`"),
        (when("a is 1 then x"), "word the finding with `say"),
        (when('a is 1\nsay "It is {aa}."'), 'say "It is {aa}."\n           ^^^^\n'),
    ],
)
def test_the_remedy_is_named(body, told):
    assert told in refusal(body)


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("define result in % as 1 - a / b", 10),
        ("define stenosis as (1 - a / b) * 100" + when("stenosis is at least 70"), 0),
        ("define result in kg/m2 as w / h ^ 2", 25),
        ("define result as p / (100 % - p)", 0.25),
        ("define result as u * (100 - p)", 1.6),
        ("define result as 3 + 0.5 * p", 13),
        ("define result in mm3 as 1200 + 30 * b", 1350),
        ("define result in mL as 0.5 mm * a * b", 0.01125),
        ("define result in cm as (a + b + a + b) / 4", 0.475),
        ("input days in days\ndefine result as days + 2 days", None),
        ("score result in mL\nrule one adds u\nrule two adds v", 6),
        ("score result\nrule one adds 2 * u\nrule two adds 0.5 * v\nrule three adds w", 2085),
        (when("share is above 40 %"), 1),
        (when("a is 0 and b is 0\nor z is -2 and p is 20"), 1),
        (when("(z is -2 or b is 0)\nand a is 0"), 0),
        (when("z is -2 or b is 0 and a is 0"), 1),
    ],
)
def test_what_has_one_meaning_is_computed(body, value):
    assert rules(INPUTS + body).evaluate(CASE).values["result"] == value
