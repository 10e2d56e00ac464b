from pathlib import Path

import pytest

from plainrule import PlainruleError
from tests.docs.runner import Reader
from tests.support import HEAD

DOUBLING = f"{HEAD}input a\ndefine b as 2 * a"


def block(language, text, *marks):
    return "".join(f"<!-- {mark} -->\n" for mark in marks) + f"```{language}\n{text}\n```\n\n"


@pytest.fixture
def follow(plainrule, system):
    return lambda *blocks: Reader(plainrule, system).follow("".join(blocks), "page.md")


def test_later_blocks_use_what_earlier_ones_made(follow):
    follow(
        block("text", DOUBLING, "file: rules/double.rules"),
        block("text", "define c as b + 1", "append: rules/double.rules"),
        block("sh", "pip install nothing\nplainrule decide rules/*.rules \\\n  --set a=3 --json > out.json  # it's 7"),
        block("json", '{... "c": 7.0...', "output: out.json"),
        block("python", "answer = 6 * 7"),
        block("python", "print(answer)"),
        block("text", "42", "output"),
        block("sh", "plainrule nothing", "skip: there is no such command"),
        block("sh", "plainrule list\nplainrule show nothing", "fails"),
    )
    assert '"b": 6.0' in Path("out.json").read_text()


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        (block("sh", "plainrule show nothing"), "no rule file"),
        (block("sh", "plainrule --version", "fails"), "plainrule"),
        (
            block("sh", "SOURCE_DATE_EPOCH=soon plainrule report egfr --set age=70 -o out"),
            "SOURCE_DATE_EPOCH is `soon`",
        ),
        (block("sh", "cd docs && plainrule list"), "a line of its own"),
        (block("python", "print(1)") + block("text", "2", "output"), "the page shows"),
        (block("text", f'{DOUBLING}\nexample "x"\n  given a 1\n  expect b is 3'), "`b` is 2"),
        (block("text", f"{DOUBLING} * c"), "`c` is not declared"),
        (block("text", "1", "ouput"), "the marks are"),
        (block("sh", "plainrule list", "skip"), "say why"),
    ],
)
def test_an_untrue_page_fails_and_names_its_block(follow, page, complaint):
    with pytest.raises((AssertionError, PlainruleError), match=rf"(?s){complaint}.*page\.md:\d"):
        follow(page)
