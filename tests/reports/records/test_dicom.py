import io
import subprocess
from dataclasses import replace
from datetime import timedelta

import highdicom
import pytest
from pydicom import dcmread
from pydicom.valuerep import DT

from plainrule import render
from plainrule.audit.provenance import Standing
from plainrule.reports.filing import Filing
from plainrule.reports.records.dicom import dicom_report
from plainrule.reports.records.source import instance_of
from plainrule.workflows.issuing.dicom_sources import SourceImages
from tests.reports.records import patients
from tests.reports.records.patients import (
    AMEND,
    CORRECT,
    GIVEN,
    LONG_IN_UTF_8,
    ODD_PDF,
    OVERRIDE,
    REPLACE,
    SIGN,
    UNSETTLED,
    WITHDRAW,
    dicom,
    noted,
    taken_over,
    trace,
)


def read(content):
    return dcmread(io.BytesIO(content))


def group_of(report):
    (group,) = highdicom.sr.srread(io.BytesIO(report.structured_report)).content.get_image_measurement_groups()
    return group


def answers(report):
    return {one.name.meaning: one.value.meaning for one in group_of(report).get_qualitative_evaluations()}


def corrected():
    issued = tuple(instance_of(read(content)) for content in dicom(particulars=noted(SIGN)))
    return dicom(particulars=replace(noted(SIGN, CORRECT, SIGN), filing=Filing(instances=issued)))


def printed(system, program, path, *options):
    done = subprocess.run([system(program), *options, path], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    "make",
    [
        lambda: dicom(pdf=render(trace())),
        lambda: dicom(trace(UNSETTLED["implausible"]), noted(SIGN)),
        lambda: dicom(*patients.awkward()),
        corrected,
        lambda: dicom(particulars=noted(SIGN, WITHDRAW), TimezoneOffsetFromUTC="-0500"),
        lambda: dicom(SpecificCharacterSet="ISO_IR 144", StudyDescription="Томография " * 5),
        lambda: dicom(*patients.awkward(), **LONG_IN_UTF_8),
    ],
    ids=["preliminary", "undetermined and signed", "awkward text", "corrected", "withdrawn", "description", "name"],
)
def test_dciodvfy_and_dcmtk_accept_both_objects(system, tmp_path, make):
    for content, kind in zip(make(), ["EncapsulatedPDF", "ComprehensiveSR"], strict=True):
        (tmp_path / "report.dcm").write_bytes(content)
        lines = printed(system, "dciodvfy", tmp_path / "report.dcm").splitlines()
        assert kind in lines
        # It remarks on every private coding scheme.
        assert [line for line in lines if line.startswith(("Error", "Warning")) and "99PLAINRULE" not in line] == []
    lines = printed(system, "dsrdump", tmp_path / "report.dcm", "+Pt").splitlines()
    assert any("TID 1500" in line for line in lines)
    assert [line for line in lines if line.startswith(("E:", "W:")) and "VR checker" not in line] == []


@pytest.mark.parametrize("pdf", [ODD_PDF, ODD_PDF + b"\n"], ids=["odd", "even"])
def test_the_pdf_comes_back_out_whatever_its_length(pdf):
    content = dicom(pdf=pdf).encapsulated_pdf
    assert (read(content).EncapsulatedDocumentLength, len(read(content).EncapsulatedDocument)) == (len(pdf), 16)
    assert read(content).EncapsulatedDocument[: len(pdf)] == pdf


def test_measurements_have_their_values_and_ucum_units():
    report = dicom()
    found = {one.name.meaning: (one.value, one.unit.value) for one in group_of(report).get_measurements()}
    assert (found["Both hippocampi"], found["Age"]) == ((5900, "mm3"), (74, "a"))
    assert found["Asymmetry"] == (pytest.approx(100 / 5900), "1")
    assert answers(report) == {"Impression": "Atrophy", "Uneven": "Absent", "Sex": "Female"}
    assert trace().rules.sha256.encode() in report.structured_report


@pytest.mark.parametrize("why", UNSETTLED)
def test_an_undetermined_result_never_reads_as_normal(why):
    report = dicom(trace(UNSETTLED[why]))
    assert (answers(report)["Impression"], answers(report)["Uneven"]) == ("Undetermined", "Undetermined")
    assert b"No conclusion, normal or abnormal" in report.structured_report
    assert b"No atrophy" not in report.structured_report
    numbers = {one.name.meaning: one.value for one in group_of(report).get_measurements()}
    assert "Likelihood ratio" not in numbers
    assert 40000 not in numbers.values()


UNVERIFIED, VERIFIED = ("UNVERIFIED", "PRELIMINARY"), ("VERIFIED", "FINAL")


@pytest.mark.parametrize(
    ("particulars", "title", "flags"),
    [
        (GIVEN, "PRELIMINARY", UNVERIFIED),
        (noted(SIGN), "Signed", VERIFIED),
        (noted(SIGN, AMEND), "PRELIMINARY", UNVERIFIED),
        (noted(SIGN, OVERRIDE), "PRELIMINARY", UNVERIFIED),
        (noted(SIGN, CORRECT), "PRELIMINARY", UNVERIFIED),
        (noted(SIGN, CORRECT, SIGN), "Amended and signed", VERIFIED),
        (taken_over(SIGN), "REPLACED", UNVERIFIED),
        (noted(SIGN, REPLACE), "REPLACED", VERIFIED),
        (noted(WITHDRAW), "WITHDRAWN", UNVERIFIED),
        (noted(SIGN, WITHDRAW), "WITHDRAWN", VERIFIED),
        (replace(noted(SIGN), standing=Standing(withdrawn="A cutoff was wrong.")), "WITHDRAWN", UNVERIFIED),
    ],
)
def test_only_a_signature_or_the_retraction_of_a_signed_report_is_verified(particulars, title, flags):
    report = dicom(particulars=particulars)
    wrapped, structured = map(read, report)
    assert (structured.VerificationFlag, structured.PreliminaryFlag, structured.CompletionFlag) == (*flags, "COMPLETE")
    assert wrapped.VerificationFlag == flags[0]
    assert wrapped.DocumentTitle.startswith(title)
    assert (b"Atrophy" not in report.structured_report) == (title in ("REPLACED", "WITHDRAWN"))


def test_a_correction_signed_within_the_same_second_is_still_the_later():
    first, second = (read(made.structured_report) for made in (dicom(particulars=noted(SIGN)), corrected()))
    times = [DT(one.VerifyingObserverSequence[0].VerificationDateTime) for one in (first, second)]
    assert timedelta(0) < times[1] - times[0] < timedelta(milliseconds=1)


def test_times_are_in_the_zone_of_the_study():
    for made in map(read, dicom(TimezoneOffsetFromUTC="-0500")):
        assert (made.TimezoneOffsetFromUTC, made.StudyTime) == ("-0500", "101500")
        assert (made.ContentDate, made.ContentTime) == ("20260503", "220201")
    assert "TimezoneOffsetFromUTC" not in read(dicom().structured_report)


def test_a_name_too_long_for_utf_8_stays_whole_in_the_scanners_character_set():
    report = dicom(particulars=noted(replace(SIGN, by="Синтетик Ü")), **LONG_IN_UTF_8)
    for made in map(read, report):
        assert {keyword: made.get(keyword) for keyword in LONG_IN_UTF_8} == LONG_IN_UTF_8
    assert read(report.structured_report).VerifyingObserverSequence[0].VerifyingObserverName == "Синтетик [U+00DC]^"
    assert b"mm^3" in report.structured_report


@pytest.mark.parametrize(
    ("key", "mark"), [("3fa9c1d27b4011aa" + "0" * 48, "key 3fa9 c1d2 7b40 11aa"), ("", "typed name")]
)
def test_the_sr_says_what_a_sign_off_and_an_override_were_signed_with(key, mark):
    notes = [replace(note, key=key) for note in (OVERRIDE, SIGN)]
    structured = read(dicom(particulars=noted(*notes)).structured_report)
    text = " ".join(one.value for one in structured.iterall() if one.keyword == "TextValue")
    assert f"Signed off by {SIGN.by}, 2026-05-06 07:08 UTC ({mark})" in text
    assert f"Overridden by {OVERRIDE.by} ({mark})" in text


def test_an_override_takes_the_place_of_the_outcome():
    assert answers(dicom(trace(patients.LARGE), noted(OVERRIDE)))["Impression"] == "Undetermined"


def test_the_same_report_has_the_same_bytes_and_a_signed_one_is_the_next_instance():
    first, signed = dicom(), dicom(particulars=noted(SIGN))
    assert (first, signed) == (dicom(), dicom(particulars=noted(SIGN)))
    times = [str(one.value) for made in signed for one in read(made).iterall() if one.VR in ("DA", "DT")]
    assert {time[:6] for time in times} == {"", "195003", "202605"}
    for one, other in zip(map(read, first), map(read, signed), strict=True):
        assert one.SOPInstanceUID != other.SOPInstanceUID
        assert (one.SeriesInstanceUID, one.StudyInstanceUID) == (other.SeriesInstanceUID, "2.25.1")
        assert (one.InstanceNumber, other.InstanceNumber) == (1, 2)
        assert (one.ContentDate, other.ContentDate) == ("20260504", "20260506")
    (observer,) = read(signed.structured_report).VerifyingObserverSequence
    assert (observer.VerifyingObserverName, observer.VerificationDateTime) == (f"{SIGN.by}^", "20260506070809+0000")


@pytest.mark.parametrize(
    ("character_set", "name"),
    [("ISO_IR 100", "Müller^Zoë"), ("ISO_IR 144", "Иванова^Ольга"), (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎")],
)
def test_a_name_in_any_character_set_is_kept(tmp_path, character_set, name):
    path = patients.saved_image(tmp_path / "scan", SpecificCharacterSet=character_set, PatientName=name)
    for content in dicom_report(trace(), GIVEN, ODD_PDF, SourceImages(path).of(trace(), GIVEN)):
        assert read(content).PatientName == name
        assert name.encode() in content


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_an_anonymised_image_with_gaps_and_invalid_dates_will_do():
    gaps = dict.fromkeys(["PatientName", "StudyID", "AccessionNumber"])
    for made in map(read, dicom(**gaps, PatientBirthDate="00000000", PatientSex="U", StudyTime="10:15:00")):
        assert (made.PatientBirthDate, made.PatientSex, made.StudyTime, made.PatientName) == ("", "", "101500", "")
