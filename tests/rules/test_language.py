import hashlib
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plainrule import PlainruleError, RuleSet, load
from plainrule.engine.examples import failed_examples
from plainrule.rules import RuleError
from plainrule.rules import syntax as s
from plainrule.rules.source import built_in
from tests.support import FILES, HEAD, rules

PATHS = [*sorted(FILES.glob("*.rules")), *built_in().values()]
TEXTS = [path.read_text(encoding="utf-8") for path in PATHS]


def problems(body):
    with pytest.raises(RuleError) as caught:
        rules(body)
    return caught.value


def test_the_example_of_the_design_passes_as_written(data):
    text = re.search(r"^format 1.*?(?=^```)", (data.parent / "design.md").read_text(), re.DOTALL | re.MULTILINE)[0]
    rule_set = RuleSet.parse(text)
    assert rule_set.text == text
    assert list(failed_examples(rule_set)) == []


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_the_hash_is_that_of_the_canonical_file(path):
    parts = [one.file.header.name for one in load(path).checked.imports]
    files = [path, *(path.parent / "parts" / f"{name}.rules" for name in parts)]
    assert load(path).sha256 == hashlib.sha256(b"\nimported file\n\n".join(map(Path.read_bytes, files))).hexdigest()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_line_ends_spacing_and_encoding_leave_the_hash_alone(tmp_path, encoding):
    original = load("alzheimer-mtl")
    text = re.sub(r"(?m)^ +", "\t", original.text).replace(" + ", "+").replace("\n", "  \r\n\r\n")
    (tmp_path / "a.rules").write_bytes(text.encode(encoding))
    assert load(tmp_path / "a.rules").sha256 == original.sha256


def test_formatting_keeps_every_comment_with_its_line():
    text = '# top\nformat 1\nruleset a version 1.0.0 # head\ninput x "a # b"\ndecide d\n# first\nrule r\n'
    text += "when x is 1 # one\n# two\nor x is 2\nthen yes # then\n# end"
    written = RuleSet.parse(text).text
    assert written.endswith(
        "decide d\n  # first\n  rule r\n    # one\n    # two\n    when x is 1\n    or x is 2\n"
        "    # then\n    then yes\n\n# end\n"
    )
    assert written.startswith('# top\nformat 1\n\n# head\nruleset a version 1.0.0\n\ninput x "a # b"\n')
    assert RuleSet.parse(written).text == written


@given(st.text(st.sampled_from(list('ab "\\#{}é名=,-\t')), min_size=1, max_size=200).filter(str.strip))
def test_any_text_survives_as_a_label_a_category_and_a_title(text):
    inputs = s.Input("a", text, categories=(text, "other")), s.Input("b", unit=None, column=text)
    file = s.RuleFile(s.Header("t", "1.0.0", title=text), inputs)
    assert RuleSet.written(file).file == file


@pytest.mark.parametrize(
    ("formula", "value"),
    [("2 + 3 * 4", 14), ("10 - 3 - 2", 5), ("10 - (3 - 2)", 9), ("-2 ^ 2", -4), ("2 ^ 3 ^ 2", 512), ("8 / 4 / 2", 1)],
)
def test_arithmetic_binds_as_at_school(formula, value):
    first = rules(f"define y as {formula}")
    assert first.evaluate({}).values == RuleSet.parse(first.text).evaluate({}).values == {"y": value}


def test_ordinary_words_can_be_names():
    rule_set = rules("input score\ninput error\ndefine probability as score + error\ndefine use as probability")
    assert rule_set.evaluate({"score": 1, "error": 2}).values["use"] == 3


def test_an_error_has_a_place_an_underline_and_a_remedy():
    assert str(problems("input midbrain in mm2\nfindings f\n  rule r\n    when midbrain is below 70 mm")) == (
        "test.rules:6:28: `midbrain` is an area, but `70 mm` is a length\n"
        "    when midbrain is below 70 mm\n"
        "                           ^^^^^\n"
        "  help: write `70 mm2`"
    )


def test_every_mistake_is_told_once_in_one_go():
    found = problems(
        "input age in years plausibel 0 to 120\n"
        "input sex is one of female, male\n"
        "define twice as 2 * age\n"
        "decide d\n"
        "  rule a\n    when age > 5\n    then x\n"
        "  rule b\n    when sex is mael and hieght is 1\n    then y\n    cite nobody\n"
        "  rule c\n    when sex is male\n    thne z\n"
    )
    assert re.findall(r"test.rules:(\d+)", str(found)) == ["3", "8", "11", "11", "13", "16"]


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("input age\ndefine y as agee", "did you mean `age`"),
        ("input a\ninput a", "declared twice"),
        ("input a_b\ninput AB", "differs from another"),
        ("define a as b\ndefine b as a", "depends on itself"),
        ("input a\ndefine y as sqr(a)", "did you mean `sqrt`"),
        ("input a\ndefine y as min(a)", "two or more"),
        ("input a\ndefine y as (a + 1", "needs its `)`"),
        ("input a is one of x, y\ndefine y as a + 1", "is a category"),
        ("input a in mm\ninput b in years\ndefine y as a + b", "is a length, but `b` is a time"),
        ("input a in mm2\nfindings f\nrule r when 2 * a is below 7 mm", "is an area"),
        ("input a in mmHg\nfindings f\nrule r when a is below 7 kPa", "write `7 mmHg`"),
        ("input a in mm3\ndefine y in mL as a / 1000", "converted twice"),
        ("input a in mm\ndefine y in % as 200 * a / a", "converted twice"),
        ("input a in mm3\ninput b in mL\ndefine y as 2 * a + 3 * b", "mix units"),
        ("input a, plausible 5 to 1", "empty"),
        ("input a\nfindings f\nrule r when a is below 6,800", "comma"),
        ("input a\nfindings f\nrule r when a is less than 1", "`is below`"),
        ("input a\nfindings f\nrule r when a is 1e999", "too large"),
        ('input a\nfindings f\nrule r when a is 1 say "{b}"', "`b` is not declared"),
        ("input a\nfindings f\nrule r when a is 1 then x", "move it under `decide`"),
        ("input a\ndecide d\nrule r when a is 1", "has no `then`"),
        ("input a\ndecide d\nrule r then x", "has no `when`"),
        ("input a\ndecide d\notherwise then x\nrule r when a is 1 then y", "move `otherwise`"),
        ("input a\ndecide d\noutcome high\nrule r when a is 1 then hihg", "did you mean `high`"),
        ("decide d\notherwise then undetermined", "only the engine"),
        ("decide d\notherwise then x probabilities x 0.5, y 0.2", "add up to 0.7"),
        ("input a is one of x, y\ntable t by a\nrow x gives 1", "no row for y"),
        ("input a\nlikelihood r of a\nx has mean 1, sd 0\ny has mean 2, sd 1", "above zero"),
        ('input a\nexample "e"\ngiven b 1\nexpect a is 1', "not an input"),
        ("input a “Age”", "straight double quotes"),
    ],
)
def test_mistakes_are_named(body, told):
    assert told in str(problems(body))


@pytest.mark.parametrize(("text", "told"), [("", "format 2"), ("format 3", "upgrade"), ("format 1", "`ruleset`")])
def test_a_file_states_its_format_and_name(text, told):
    with pytest.raises(RuleError, match=told):
        RuleSet.parse(text)


@pytest.mark.parametrize(
    "formula", ["(" * 5000 + "a" + ")" * 5000, "-" * 5000 + "a", "a ^ " * 5000 + "a", "a + " * 30_000 + "a"], ids=len
)
def test_nesting_and_length_have_stated_limits(formula):
    assert "the limit of" in str(problems(f"input a\ndefine y as {formula}"))


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    (tmp_path / "big.rules").write_text(HEAD + "#" * 5_000_000)
    with pytest.raises(PlainruleError, match="5 MB"):
        load(tmp_path / "big.rules")


def test_long_sums_and_long_chains_of_definitions_are_not_deep():
    steps = "\n".join(f"define d{n} as d{n - 1} + 1" for n in range(1, 1500))
    rule_set = rules(f"input a\ndefine d0 as {'a + ' * 1999}a\n{steps}\ndecide d\nrule r when d1499 is 3499 then yes")
    assert rule_set.evaluate({"a": 1}).decisions["d"].outcome == "yes"
    assert rule_set.evaluate({}).decisions["d"].needs == ("a",)


@settings(max_examples=400)
@given(st.sampled_from(TEXTS[:4]), st.randoms(use_true_random=False))
def test_a_damaged_file_gives_a_message_or_a_rule_set_that_runs(text, chance):
    words = re.findall(r"\w+|\n|\S| +", text)
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(words))
        words[start : start + chance.choice([0, 1, 1, 2, 9])] = [chance.choice(["", "0", chance.choice(words)])]
    try:
        rule_set = RuleSet.parse("".join(words))
    except RuleError as error:
        told = str(error)
        assert "help:" in told
    else:
        assert RuleSet.parse(rule_set.text).text == rule_set.text
        assert all(problem.message for problem in failed_examples(rule_set))
