from dataclasses import replace

import pytest

from plainrule import PlainruleError
from plainrule.workflows.dicom_sources import SourceImages
from tests.reports.records.patients import GIVEN, dicom, saved_image, trace


@pytest.fixture
def archive(tmp_path):
    """Two patients, one of them scanned twice, among what else a PACS export holds."""
    saved_image(tmp_path / "a" / "IM1")
    saved_image(tmp_path / "a" / "IM2", SOPInstanceUID="2.25.4")
    saved_image(tmp_path / "b" / "1.dcm", PatientID="0008", StudyInstanceUID="2.25.8")
    saved_image(tmp_path / "b" / "2.dcm", PatientID="0008", StudyInstanceUID="2.25.9", StudyDate="20250101")
    (tmp_path / "README.txt").write_text("Not an image")
    (tmp_path / "0007.dicom").write_bytes(dicom().encapsulated_pdf)
    return SourceImages(tmp_path)


def test_each_case_gets_its_own_study(archive):
    assert archive.of(trace(), GIVEN).texts["SOPInstanceUID"] == "2.25.3"
    later = replace(GIVEN, patient_id="0008", scan_date="2025-01-01")
    assert archive.of(trace(), later).texts["StudyInstanceUID"] == "2.25.9"


@pytest.mark.parametrize(
    ("case", "given", "message"),
    [("0008", {}, "two studies of this patient"), ("7", {}, 'never "7"'), ("0007", {"accession": "B"}, "accession")],
)
def test_a_study_is_never_guessed(archive, case, given, message):
    with pytest.raises(PlainruleError, match=message):
        archive.of(trace(case=case), replace(GIVEN, **given))


def test_one_image_of_another_patient_is_refused_naming_both_ids(tmp_path):
    with pytest.raises(PlainruleError, match='"0007" but "0008"'):
        SourceImages(saved_image(tmp_path / "scan.dcm", PatientID="0008")).of(trace(), GIVEN)


def test_a_file_that_is_absent_or_cut_short_is_named(tmp_path):
    with pytest.raises(PlainruleError, match=r"scan\.dcm: No such file"):
        SourceImages(tmp_path / "scan.dcm")
    whole = saved_image(tmp_path / "scan.dcm").read_bytes()
    for kept in range(0, whole.index(b"2.25.2"), 7):
        (tmp_path / "scan.dcm").write_bytes(whole[:kept])
        with pytest.raises(PlainruleError, match=r"scan\.dcm"):
            SourceImages(tmp_path / "scan.dcm")
