import datetime

import pytest

from plainrule.engine.intake import ClashError
from plainrule.errors import PlainruleError
from tests.reading import Read, saved, workbook


@pytest.mark.parametrize(
    ("row", "said"),
    [("b,72,4,2", "has 4 cells"), ("b,72,4,", "has 4 cells"), ("b,72", "has 2 cells"), (",72,4200", "has no id")],
)
def test_a_bad_row_is_named_and_the_rest_are_read(tmp_path, row, said):
    read = Read(saved(tmp_path, f"Title\nid,age,left_hippocampus\na,70,4100\n{row}\nc,74,4300\n"))
    assert read.values("age") == {"a": 70, "c": 74}
    (failure,) = read.failures
    assert f"table.csv, row 4: {said}" in failure


def test_rows_keep_their_numbers_far_into_a_file(tmp_path):
    rows = [f"p{row},x,{row}" for row in range(5000)]
    rows[1332], rows[4000] = 'p1332,"two\nlines",1332', "p4000"
    read = Read(saved(tmp_path, "\n".join(["id,note,age", *rows])))
    assert read.values("age") == {f"p{row}": row for row in range(5000) if row != 4000}
    assert "row 4003:" in read.failures[0]


def test_unquoted_decimal_commas_in_every_row_shift_nothing(tmp_path):
    with pytest.raises(PlainruleError, match="has 3 cells, but the header has 2"):
        Read(saved(tmp_path, "id,left_hippocampus\n1,4200,5\n2,3300,5\n"))


@pytest.mark.parametrize(("other", "expected"), [("2,9", 3.4), ("2.9", 3400), ("29", None)])
def test_the_rest_of_the_file_settles_what_a_comma_means(tmp_path, other, expected):
    read = Read(saved(tmp_path, f"id;left_hippocampus;unread\na;3,400;{other}\n"))
    assert read.values("left_hippocampus") == {"a": expected}


def test_two_columns_of_one_name_are_held_against_each_other(tmp_path):
    with pytest.raises(ClashError, match="column 3"):
        Read(saved(tmp_path, "id,age,age\na,70,71\n")).values("age")


def test_a_bad_row_keeps_its_number_in_a_table_without_ids(tmp_path):
    assert Read(saved(tmp_path, "age,sex\n70,F\n71\n\n72,M\n73,M\n")).values("age") == {
        "table-row2": 70,
        "table-row5": 72,
        "table-row6": 73,
    }


def test_each_row_can_state_its_tool(tmp_path):
    table = saved(tmp_path, "id,age,measured_with\na,70,FreeSurfer 7.4\nb,71,SynthSeg\nc,72,\nd,73,((\n")
    read = Read(table, measured_with="FSL")
    assert read.tools == {"a": {"FreeSurfer 7.4"}, "b": {"SynthSeg"}, "c": {"FSL"}}
    assert read.values("age") == {"a": 70, "b": 71, "c": 72}
    assert "row 5" in read.failures[0]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "is empty"),
        ("id,age\n", "no rows below the header"),
        ("a,70,4200\nb,71,4300\n", "no header row"),
        ("id,age,x\na,70,1\nid,x,age\nb,1,70\n", "row 3: a second header"),
        ("id,age\na,7\0\0\0", "not a text file"),
        ("PK\x03\x04 and no more", "not a workbook"),
        ('{"id": "a", "age": }', "line 1, column 20"),
        ("[" * 100_000, "nested too deeply"),
        ('{"id": "a",' + '"b": {' * 30 + "}" * 31, "at most 20 deep"),
        ("a," * 50_001, "at most 50,000 columns"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_file_that_is_no_table_is_refused_with_the_cause(tmp_path, content, said):
    with pytest.raises(PlainruleError, match=said):
        Read(saved(tmp_path, content))


def test_a_file_over_the_limit_is_not_read(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(500_000_001)
    with pytest.raises(PlainruleError, match="over 500 MB"):
        Read(tmp_path / "big.csv")


def test_a_sheet_with_a_stray_cell_in_its_far_corner_is_refused(tmp_path):
    with pytest.raises(PlainruleError, match="at most 20,000,000 cells"):
        Read(workbook(tmp_path, Data=[["id", "age"], ["a", 70], *[[]] * 2000, {"XFD": 1}]))


def test_the_sheet_that_was_read_is_said_and_another_can_be_named(tmp_path):
    book = workbook(tmp_path, First=[["id", "age"], [7, 70]], Second=[["id", "age"], [7, 71]])
    assert "read the sheet `First` of 2" in Read(book).notes
    assert (Read(book).values("age"), Read(f"{book}#Second").values("age")) == ({"7": 70}, {"7": 71})
    with pytest.raises(PlainruleError, match="did you mean `Second`"):
        Read(f"{book}#Secnd")


@pytest.mark.parametrize("cell", [datetime.date(1970, 1, 1), True, "#DIV/0!"])
def test_a_date_a_truth_or_an_error_in_a_workbook_is_no_number(tmp_path, cell):
    assert Read(workbook(tmp_path, Data=[["id", "age"], ["a", cell], ["b", 70]])).values("age") == {"a": None, "b": 70}


def test_one_json_object_without_an_id_is_named_after_its_file(tmp_path):
    assert Read(saved(tmp_path, '{"age": 72, "previous": {"age": 70}}', "p7.json")).values("age") == {"p7": 72}


def test_a_repeated_json_key_is_not_silently_dropped(tmp_path):
    with pytest.raises(ClashError):
        Read(saved(tmp_path, '{"age": 72, "age": 27}', "p7.json")).values("age")


def test_a_bad_json_line_stops_no_other(tmp_path):
    read = Read(saved(tmp_path, '// export\n{"id": "a", "age": 70}\n{"id": "b", "ag\n[1]\n', "cases.jsonl"))
    assert (read.ids, len(read.failures)) == (["a"], 2)
    assert "row 3" in read.failures[0]
