"""Synthetic records that look like one person's and are not, or the reverse."""

import pandas as pd
import pytest

import plainrule
from plainrule.cases.identity import Sameness, compare, identity_of
from plainrule.engine import Case, Record
from plainrule.engine.case import Visit
from plainrule.workflows.inputs.corrections import corrected

VOLUMES = {
    "sex": "F",
    "intracranial": 1_400_000,
    "left_hippocampus": 2700,
    "right_hippocampus": 2800,
    "left_amygdala": 900,
    "right_amygdala": 1000,
    "left_lateral_ventricle": 33_000,
    "right_lateral_ventricle": 30_000,
    "left_inferior_lateral_ventricle": 1300,
    "right_inferior_lateral_ventricle": 1200,
}


def sameness(one, other):
    cases = (Case(name, (Record(cells, "table.csv", naming="id"),)) for name, cells in (one, other))
    return compare(*map(identity_of, cases)).sameness


def impression(**details):
    trace = plainrule.load("dementia-volumetry").evaluate(VOLUMES | details, measured_with="FreeSurfer 6")
    return trace.decisions["impression"].outcome


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("UKE-MR-1234", "UKE-MR-0977", Sameness.DIFFERENT),
        ("2026-MR-1", "2026-MR-2", Sameness.DIFFERENT),
        ("clinic_scan_12", "clinic_scan_7", Sameness.DIFFERENT),
        ("P-19500101", "P-19500712", Sameness.DIFFERENT),
        ("OAS2_0001_MR1", "OAS2_0001_MR2", Sameness.SAME),
        ("OAS30001_MR_d0129", "OAS30001_MR_d0757", Sameness.SAME),
        ("P07_20240101", "P07_20260101", Sameness.SAME),
        ("4711.0", "0004711", Sameness.SAME),
    ],
)
def test_a_suffix_names_a_visit_only_after_a_person(one, other, expected):
    assert sameness((one, {}), (other, {})) is expected


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ({"first_name": "Anna"}, {"first_name": "Berta"}, Sameness.DIFFERENT),
        ({"name": "Anna", "surname": "Synthetic"}, {"name": "Anna", "surname": "Other"}, Sameness.DIFFERENT),
        ({"name": "Anna", "surname": "Synthetic"}, {"name": "Anna Synthetic", "surname": "SYNTHETIC"}, Sameness.SAME),
        ({"name": "^"}, {"name": "Anna Synthetic"}, Sameness.SAME),
        ({"surname": "Other"}, {"name": "Anna Synthetic"}, Sameness.DIFFERENT),
        ({"first_name": "A.", "surname": "Synthetic"}, {"first_name": "Anna", "surname": "Synthetic"}, Sameness.SAME),
        ({"surname": "Synthetic"}, {"name": "Anna Synthetic"}, Sameness.SAME),
        ({"name": "Jo van der Synthetic"}, {"name": "VANDERSYNTHETIC^JO"}, Sameness.SAME),
    ],
)
def test_parts_of_names_are_compared(one, other, expected):
    assert sameness(("P1", one), ("P1", other)) is expected


@pytest.mark.parametrize(
    "details",
    [
        {"QC": "bad"},
        {"QC": "exclude"},
        {"qc_pass": False},
        {"Segmentation": "failed"},
        {"segmentation_checked": "yes, but the left side is cut off"},
        {"DOB": "1964-03-24", "Date of MRI": "2026-05-26"},
        {"DOB": "1964", "scan_date": "2026-05-26"},
        {"DOB": "03/1964", "scan_date": "2026"},
        {"DOB": "2015-03-24"},
        {"DOB": "1950-01-01", "birth_date": "1930-01-01", "scan_date": "2026-05-26"},
    ],
)
def test_records_that_allow_no_result(details):
    assert impression(age=76, **details) == "undetermined"


@pytest.mark.parametrize(
    "details",
    [
        {"QC": "good", "qc_pass": True},
        {"segmentation_checked": "reviewed"},
        {"segmentation_checked": "x"},
        {"segmentation_checked": "2026-05-27"},
        {"DOB": "1949", "scan_date": "2026-05-26"},
        {"DOB": "1930-01-01"},
        {"DOB": pd.NaT, "scan_date": pd.Timestamp("2026-05-26")},
    ],
)
def test_sound_records_give_a_result(details):
    assert impression(age=76, **details) == "atrophy"


@pytest.mark.parametrize(("part", "expected"), [("first_name", "Other Synthetic"), ("last_name", "Anna Other")])
def test_correcting_one_part_of_a_name_keeps_the_other(part, expected):
    case = Case("P1", (Record(VOLUMES | {"first_name": "Anna", "last_name": "Synthetic"}, "table.csv"),))
    _, changes = corrected(case, plainrule.load("dementia-volumetry"), {part: "Other"}, None)
    assert changes == [f"Name was Anna Synthetic and is {expected}"]


@pytest.mark.parametrize(
    ("header", "one", "same", "other"),
    [
        ("PTID", "S-17", "s-17", "S-23"),
        ("NHS number", "999 000 0018", "9990000018", "999 000 0026"),
        ("Patient", "Anna Synthetic", "SYNTHETIC Anna", "Berta Synthetic"),
    ],
)
def test_tables_that_disagree_on_a_further_id_are_not_joined(plainrule, header, one, same, other):
    pd.DataFrame({"id": ["A", "B"], header: one, "age": 76}).to_csv("people.csv", index=False)
    pd.DataFrame({"id": ["A", "B"], header: [same, other], **VOLUMES}).to_csv("volumes.csv", index=False)
    tables = "people.csv", "volumes.csv"
    done = plainrule("decide", "dementia-volumetry", *tables, "--measured-with", "FreeSurfer 6", code=1)
    assert "A: impression is atrophy" in done.output
    assert "B: impression" not in done.output
    assert "may be two patients" in done.output


def test_a_correction_names_the_recorded_failure_that_it_lifts():
    rules, case = plainrule.load("dementia-volumetry"), Case("P1", (Record(VOLUMES | {"QC": "failed"}, "table.csv"),))
    assert corrected(case, rules, {"QC": "pass"}, None)[1] == ["Quality was failed and is pass"]
    assert "Quality was failed and is not given" in corrected(case, rules, {"segmentation_checked": "yes"}, None)[1]


@pytest.mark.parametrize(("quality", "look"), [("limited: motion", "yes"), ("failed", "pending")])
def test_a_look_leaves_what_it_does_not_overrule(quality, look):
    case = Case("P1", (Record(VOLUMES | {"quality": quality}, "table.csv"),))
    changes = corrected(case, plainrule.load("dementia-volumetry"), {"segmentation_checked": look}, None)[1]
    assert changes == [f"Segmentation looked at was not given and is {look}"]


@pytest.mark.parametrize(("values", "expected"), [({"patient_id": "2"}, "unknown"), ({"accession": "7"}, "confirmed")])
def test_a_word_on_the_earlier_scan_does_not_pass_to_another_patient(values, expected):
    earlier = Visit((Record(VOLUMES | {"left_hippocampus": 3000}, "ernie", naming="scan"),), 2, "as stated")
    records = (Record(VOLUMES | {"patient_id": "1"}, "bert", naming="scan"),)
    case = Case("bert", records, previous=earlier._replace(case_id="ernie", sameness="confirmed"))
    assert corrected(case, plainrule.load("dementia-volumetry"), values, None)[0].previous.sameness == expected
