from tests.reading import Read, saved


def joined(folder, *tables):
    return Read(*(saved(folder, table, f"{number}.csv") for number, table in enumerate(tables, 1)))


def test_a_duplicate_id_names_both_rows_and_is_left_out_of_every_source(tmp_path):
    read = joined(tmp_path, "id,age\na,70\nb,71\na,72\n", "id,left_hippocampus\na,4000\nb,4100\n")
    assert read.ids == ["b"]
    assert f"{tmp_path / '1.csv'}, row 2 and {tmp_path / '1.csv'}, row 4" in read.failures[0]


def test_tables_with_the_same_columns_are_stacked(tmp_path):
    read = joined(tmp_path, "id,age\na,70\nb,71\n", "Age,ID\n72,c\n73,b\n")
    assert (read.values("age"), read.notes) == ({"a": 70, "c": 72}, "")
    assert "2.csv, row 3" in read.failures[0]


def test_other_spellings_of_an_id_are_joined_and_said(tmp_path):
    read = joined(tmp_path, "id,age\n0010001,70\n0010002,71\n", "id,left_hippocampus\n10003,4100\n10001,4000\n")
    assert read.values("left_hippocampus") == {"0010001": 4000, "0010002": None, "10003": 4100}
    assert "`10001` to `0010001`" in read.notes
    assert read.notes.count("1 of 2 cases matched nothing") == 2


def test_an_id_that_could_be_either_of_two_is_joined_to_neither(tmp_path):
    read = joined(tmp_path, "id,age\n07,70\n007,71\n", "id,left_hippocampus\n7,4000\n")
    assert read.values("left_hippocampus") == {"07": None, "007": None, "7": 4000}
    assert "ambiguous" in read.notes


def test_a_table_without_ids_is_never_joined_by_position(tmp_path):
    read = joined(tmp_path, "id,age\n1,70\n", "left_hippocampus,x\n4000,1\n")
    assert read.values("left_hippocampus") == {"1": None}
    assert "has no id column" in read.failures[0]
