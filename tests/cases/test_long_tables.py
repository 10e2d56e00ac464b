"""A long table is read and written as columns. The expected values are those of the row-by-row path."""

import random
from datetime import date, timedelta

import numpy as np
import pytest

import plainrule
from plainrule.cases.readers import delimited
from plainrule.engine import screening
from plainrule.engine.packed import PackedText
from plainrule.engine.results import TextColumn
from plainrule.workflows import spreadsheet
from plainrule.workflows.progress import Progress

RULES = plainrule.RuleSet.parse(
    """format 2
ruleset long version 1.0.0
input age in years, plausible 0 to 120
input sex is one of female, male
input volume in mm3, plausible 1 to 90000
define share as volume / 70000000 mm3
decide size
  rule small when volume is below 3000 mm3 and age is above 60 years and sex is male then small
  otherwise rest then usual
"""
)
ODD_CELLS = [
    "",
    "NA",
    " 2900",
    "2900 ",
    "2.9 mL",
    "<500",
    "1e3",
    "1_000",
    "inf",
    "nan",
    "+7",
    ".a",
    "#NULL!",
    "٣",
    "-5",
]
ODD_CELLS += ["12.220", "0x10", '"2900"', '" 2900"', '""', "5.", "1e999", "2900f"]
ODD_LINES = [
    [],
    [""] * 5,
    [" "] * 5,
    ["id", "name", "age", "sex", "volume"],
    ["short", "A", "70"],
    ["long", "A", "70", "M", "2000", "1"],
    ["P7", "Twice", "70", "M", "2000"],
    ["", "No id", "70", "M", "2000"],
    ["stray", '"Open', "70", "M", "2000"],
    ["inch", '5" tall', "70", "M", "2000"],
    ["lines", '"Two\nlines"', "70", "M", "2000"],
    ["spaced", ' "A,;B"', "70", "M", "2000"],
    ["=cmd()", '"A ""B"",; C"', "70", "M", "2000"],
    ["\u2003P9\x1c", "Spaced", "70", "M", "2000"],
    ["x^", "Zoë", "70", "M", "2000"],
    ["# a remark"],
]


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(str(text))


def decided(path):
    progress = Notes()
    found = plainrule.decide(RULES, path, progress=progress)
    table = b"".join(spreadsheet.table_content(found.table()))
    cases = [found.batch.case(at) for at in range(0, len(found.batch), 7)]
    table += found.frame().to_csv().encode()
    return found.batch, (table, list(map(str, found.failures)), progress.notes, cases)


@pytest.mark.parametrize(
    ("separator", "mark", "quote"), [(",", ".", ""), (";", ",", ""), (",", ".", '"'), ("\t", ".", "")]
)
def test_an_awkward_table_gives_the_same_as_columns(separator, mark, quote, tmp_path, monkeypatch):
    draw = random.Random(separator + quote)
    rows = [
        [
            f"{quote}P{number}{quote}",
            f"{quote}Synthetic {number}{quote}",
            str(draw.randint(50, 90)),
            draw.choice(["F", "M", " m", "", "x"]),
            draw.choice(ODD_CELLS)
            if number > 300 and draw.random() < 0.1
            else f"{draw.uniform(1, 5000):.1f}".replace(".", mark),
        ]
        for number in range(9000)
    ]
    for at, line in enumerate(ODD_LINES):
        rows.insert(500 + 550 * at, line)
    lines = [["Synthetic patients"], ODD_LINES[3], *rows, ["Total", "", "", "", "9"], *[[""] * 5] * 400]
    (path := tmp_path / "long.csv").write_text("\r\n".join(map(separator.join, lines)), "utf-8", newline="")
    monkeypatch.setattr(delimited, "_BLOCK_CELLS", 250)
    _, expected = decided(path)
    for module in (delimited, spreadsheet):
        monkeypatch.setattr(module, "LONG_TABLE_CELLS", 0)
    batch, found = decided(path)
    assert isinstance(batch.sheets[0].columns["volume"], PackedText)
    assert len(expected[1]) >= 4
    assert found == expected


def test_numbers_and_texts_are_written_alike_in_a_long_table(monkeypatch):
    draw = np.random.default_rng(0)
    texts = [
        "=1+1",
        " @x",
        "-5",
        "-a",
        "a,b",
        'a"b',
        "a;b",
        "a\tb",
        "\uff1dx",
        "",
        "é",
        "\x1c=1",
        "a\nb",
        "plain",
    ] * 300
    numbers = draw.normal(size=len(texts)) * 10.0 ** draw.integers(-30, 30, len(texts))
    numbers[:8] = [np.nan, -0.0, np.inf, 1e16, 1e15, 1e-4, 9.9e-5, 3]
    columns = {
        "text": np.array(texts, np.dtypes.StringDType()),
        "coded": TextColumn(np.arange(len(texts)).astype(np.int8) % 14, texts[:14]),
        "mixed": numbers,
        "large": np.abs(numbers) + 1,
        "single": numbers.astype(np.float32),
        "whole": np.arange(len(texts)) - 5,
    }
    expected = b"".join(spreadsheet.table_content(columns))
    monkeypatch.setattr(spreadsheet, "LONG_TABLE_CELLS", 0)
    assert b"".join(spreadsheet.table_content(columns)) == expected


def test_dates_screened_in_groups_give_what_each_case_gives_alone(tmp_path, monkeypatch):
    draw, lines = random.Random(0), ["id,birth_date,scan_date,age,sex,volume"]
    for number in range(3000):
        scan = date(draw.choice([2023, 2024, 2024, 2090]), draw.choice([2, 3]), draw.choice([1, 28]))
        born = scan - timedelta(draw.choice([-1, 400, 22280, 22281, 22282, 22279, 22278]))
        written = draw.choice([born.isoformat()] * 5 + [f"{born:%d/%m/%y}", "", "1963"])
        lines.append(f"P{number},{written},{scan},{draw.choice(['', 60, 61, 62, 70])},M,2000")
    (path := tmp_path / "dates.csv").write_text("\n".join(lines))
    _, found = decided(path)
    monkeypatch.setattr(screening, "_FEWEST_GROUPED", 10**9)
    assert found == decided(path)[1]
    assert all(word in found[0] for word in (b"small", b"usual", b"future", b"contradicts", b"before the date"))
