import numpy as np
import pytest

from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.results import evaluate_batch
from tests.support import rules

VOLUME = rules("input left_entorhinal in mm3\ndefine v as left_entorhinal")


def read(cell, header="left_entorhinal", mark=None):
    """The value of a cell, which must be the same alone and in a table."""
    batch = Batch(np.array(["1"]), (Sheet("table", {header: np.array([cell], "T")}, decimal_mark=mark),))
    alone, together = VOLUME.evaluate(batch.case(0)).values["v"], evaluate_batch(VOLUME, batch).columns["v"][0]
    assert alone == together or (alone is None and np.isnan(together))
    return alone


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        (" 3400 ", None, 3400),
        ("3.4e3", None, 3400),
        ("3400,5", None, 3400.5),
        ("0,400", None, 0.4),
        ("3,400.5", None, 3400.5),
        ("3.400,5", None, 3400.5),
        ("1 520 021", None, 1520021),
        ("1\u202f520", None, 1520),
        ("1'520.5", None, 1520.5),
        ("−5", None, -5),
        ("3.400", None, 3.4),
        ("3.400", ",", 3400),
        ("3,400", ",", 3.4),
        ("3,400", ".", 3400),
        ("1.1 mL", None, 1100),
        ("1,1cm³", None, 1100),
        ("3,400", None, None),
        ("1,2,3", ",", None),
        ("34 00", None, None),
        ("3_400", None, None),
        ("<500", None, None),
        ("3400-3500", None, None),
        ("inf", None, None),
        ("1e999", None, None),
        ("N/A", None, None),
        ("3400 voxels", None, None),
    ],
)
def test_numbers_as_people_write_them(cell, mark, value):
    assert read(cell, mark=mark) == value


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Left.Entorhinal", 2),
        ("LEFT ENTORHINAL", 2),
        ("lh_entorhinal_volume", 2),
        ("ctx-lh-entorhinal", 2),
        ("Left entorhinal (mL)", 2000),
        ("left_entorhinal [cm^3]", 2000),
        ("left_entorhinal_ml", 2000),
        ("Left entorhinal (voxels)", None),
        ("lh_entorhinal_thickness", None),
        ("rh_entorhinal_volume", None),
    ],
)
def test_headers_as_people_write_them(header, value):
    assert read("2", header) == value


@pytest.mark.parametrize(
    ("declaration", "cell", "category"),
    [
        ("female, male", "F", "female"),
        ("female, male", " MALE ", "male"),
        ("F, M", "Female", "F"),
        ("female, male", 1, None),
        ("female, male, coded 1 as male", 1.0, "male"),
        ("f, t", "female", None),
        ("f, t", True, "t"),
        ("None, mild", "None", "None"),
        ("1, 2, 3", "2.0", "2"),
        ('"01", 1', "01", "01"),
    ],
)
def test_categories_are_closed(declaration, cell, category):
    assert rules(f"input c is one of {declaration}").evaluate({"c": cell}).category("c") == category


def test_from_names_another_column_whose_unit_still_converts():
    rule_set = rules('input v in mm3, from "Vol: total (mL)"\ndefine w as v')
    assert rule_set.evaluate({"vol: Total (mL)": 2}).values == {"w": 2000}
