"""All patients here are synthetic."""

import datetime

import pytest

from plainrule.cases.details import Details, details_of, is_detail
from plainrule.engine.case import Case, Record
from plainrule.errors import PlainruleError
from plainrule.workflows.inputs import gather
from plainrule.workflows.selection import AS_GIVEN
from tests.reading import workbook


def details(*sources):
    return details_of(Case("7", tuple(Record(cells, f"source {number}") for number, cells in enumerate(sources, 1))))


def test_details_are_text_as_given_and_real_dates_are_iso(tmp_path):
    headers = ["Patient ID", "Patient's name", "DOB", "Study date", "Accession no.", "Gender", "Age (months)", "Site"]
    row = ["0007", "Zoë <b>", datetime.datetime(1950, 3, 4), "01/02/2026", 1234567890123, "F", 900, "x"]
    (case,) = gather([workbook(tmp_path, Data=[headers, row])], AS_GIVEN, is_detail).batch
    assert details_of(case) == Details(
        "Zoë <b>", "1950-03-04", "01/02/2026", "1234567890123", "0007", "F", "900 months"
    )


@pytest.mark.parametrize(
    ("header", "one", "other"),
    [
        ("name", "Jane Doe", "John Doe"),
        ("dob", "3/4/1950", "4/3/1950"),
        ("dob", "1950-03-04", "5/3/1950"),
        ("accession", "A1", "A2"),
    ],
)
def test_two_patients_under_one_id_are_an_error_naming_both_places(header, one, other):
    with pytest.raises(PlainruleError, match=r"source 1.*source 2.*two patients"):
        details({header: one}, {header: other})


def test_other_spellings_of_one_patient_agree():
    one = {"first name": "Jane", "surname": "Doe", "dob": "04.03.1950", "sex": "F"}
    other = {"PatientName": "DOE^JANE", "PatientBirthDate": "19500304", "sex": "female"}
    assert details(one, other) == Details(name="Jane Doe", birth_date="04.03.1950", sex="F")


@pytest.mark.parametrize(
    ("said", "checked"), [("Y", True), (True, True), ("no", False), (0.0, False), ("pending", None), ("", None)]
)
def test_only_a_plain_yes_means_that_the_segmentation_was_checked(said, checked):
    assert details({"segmentation_checked": said}).is_checked is checked


def test_freesurfer_gives_its_surface_holes(data):
    (case,) = gather([data / "freesurfer/bert"], AS_GIVEN, is_detail).batch
    assert details_of(case) == Details(surface_holes="29")
