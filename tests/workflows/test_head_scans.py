"""From a head scan to a signed and filed report. The network runs once: every scan here is the same head."""

import io
import json
import re
import subprocess
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import highdicom
import nibabel as nib
import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread

from plainrule import log
from plainrule.home import data_folder
from plainrule.imaging.segmentation import brain
from plainrule.imaging.segmentation.phantom import phantom_scan
from tests.cli.test_export_and_send import pacs
from tests.imaging.dicom_scans import write_series
from tests.web.clinic import ORIGIN, Visitor, filled_in, upload, words
from tests.web.test_settings import finished

RULES = "dementia-volumetry"
phantom = cache(phantom_scan)


@pytest.fixture(scope="module")
def dicom(tmp_path_factory):
    write_series(folder := tmp_path_factory.mktemp("cd"), phantom(), "PIL")
    return folder


@pytest.fixture(autouse=True)
def _segmented_once(monkeypatch, found=[], segment=brain.segment_brain):  # noqa: B006
    def cached(path, step, **options):
        found.extend([] if found else [segment(path, step, **options)])
        return found[0]

    monkeypatch.setattr(brain, "segment_brain", cached)
    return found


def pictures_in(path):
    return Path(path).read_text().count("with outlines")


def test_dicom_gives_the_patient_and_the_report_is_signed_only_after_a_look(plainrule, dicom):
    made = plainrule("report", RULES, dicom, "-o", "out", "--format", "html,json")
    assert "series 5 “t1_mprage_sag”" in made.output
    said = json.loads(Path("out/P-0042.json").read_text())["report"]
    details = [said[name] for name in ("name", "birth_date", "sex", "scan_date", "accession")]
    assert details == ["Test Synthétique", "1950-03-14", "female", "2026-05-20", "A-17"]
    assert "undetermined" not in said["outcomes"].values()
    assert log.find(said["receipt"]).case.screening.site == "SIEMENS Prisma 66012"

    signing = ["log", "sign", said["receipt"], "--by", "Duty radiologist", "-o", "signed", "--format", "html"]
    assert "--looked" in plainrule(*signing, code=1).output
    assert "(signed)" in plainrule(*signing, "--looked").output
    (signed,) = Path("signed").iterdir()
    assert "looked at by Duty radiologist" in signed.read_text()
    assert "Amended report" not in signed.read_text()
    assert pictures_in(signed) == pictures_in("out/P-0042.html") == 2
    plainrule("log", "replay")

    (kept,) = (data_folder() / "scans").iterdir()
    kept.write_bytes(kept.read_bytes()[:-100])
    plainrule("log", "show", said["receipt"], "-o", "later", "--format", "html")
    assert "no longer kept" in next(Path("later").iterdir()).read_text()


def test_outlines_that_are_wrong_withhold_the_impression(plainrule, dicom):
    made = json.loads(plainrule("report", RULES, dicom, "-o", "out", "--format", "txt", "--json").stdout)
    assert set(log.record_look(made["receipt"], "Duty radiologist", is_sound=False).outcomes.values()) == {
        "undetermined"
    }


def test_a_nifti_is_decided_and_reported_unlogged_with_nothing_kept(plainrule):
    phantom().to_filename("anna.nii")
    given = ["anna.nii", "--set", "sex=female", "--set"]
    assert "undetermined" not in plainrule("decide", RULES, *given, "age=70").output
    assert "is a child" in plainrule("decide", RULES, *given, "age=12").output
    plainrule("report", RULES, *given, "age=70", "--no-log", "--format", "html", "-o", "out")
    assert pictures_in("out/anna.html") == 2
    assert not (data_folder() / "scans").exists()


@pytest.mark.parametrize(("axes", "enhanced"), [("PIR", False), ("LPI", True)])
def test_the_overlays_and_the_seg_are_valid_and_in_the_scans_study(plainrule, system, axes, enhanced):
    files = write_series(Path("cd"), phantom(), axes, enhanced=enhanced, shuffled=True)
    plainrule("report", RULES, "cd", "-o", "out", "--format", "dicom")
    source = dcmread(files[0])
    for name in ("out/P-0042.dicom-overlay", "out/P-0042.dicom-seg"):
        checked = subprocess.run([system("dciodvfy"), name], capture_output=True, text=True, errors="replace")
        assert not re.findall("^Error.*", checked.stderr, re.MULTILINE)
        made = dcmread(name)
        assert (made.StudyInstanceUID, made.PatientName) == (source.StudyInstanceUID, source.PatientName)
    seg = highdicom.seg.segread("out/P-0042.dicom-seg")
    assert {uid for _, _, uid in seg.get_source_image_uids()} == {dcmread(file).SOPInstanceUID for file in files}
    assert seg.FrameOfReferenceUID == source.FrameOfReferenceUID
    for side, sign in [("Left", 1), ("Right", -1)]:
        volume = seg.get_volume(segment_numbers=seg.get_segment_numbers(segment_label=f"{side} hippocampus"))
        leftward_mm = volume.map_indices_to_reference(np.argwhere(volume.array[..., 0]))[:, 0]
        assert 10 < sign * np.median(leftward_mm) < 45
    if enhanced:
        return
    plainrule(
        "log", "sign", "out/P-0042.dicom", "--by", "Duty radiologist", "--looked", "-o", "signed", "--format", "dicom"
    )
    for suffix in (".dicom-overlay", ".dicom-seg"):
        assert next(Path("signed").glob(f"*{suffix}")).read_bytes() == Path(f"out/P-0042{suffix}").read_bytes()
    with pacs(kinds=[dcmread(file).SOPClassUID for file in Path("signed").iterdir()]) as address:
        plainrule("send", "signed", "--pacs", address)


@pytest.mark.parametrize(("tesla", "said"), [("3", "2.0 years"), ("1.5", "another kind of scanner")])
def test_follow_up_compares_like_scans_only(plainrule, dicom, _segmented_once, monkeypatch, tesla, said):  # noqa: PT019
    write_series(
        Path("before"),
        phantom(),
        enhanced=True,
        StudyDate="20240520",
        AccessionNumber="A-3",
        MagneticFieldStrength=tesla,
    )
    segment, calls = brain.segment_brain, []

    def larger_before(path, step, **options):
        found = segment(path, step, **options)
        calls.append(path)
        values = {name: value * (1 + len(calls) / 50) for name, value in found.measurement.values.items()}
        return replace(found, measurement=replace(found.measurement, values=values))

    monkeypatch.setattr(brain, "segment_brain", larger_before)
    plainrule("report", RULES, dicom, "--previous", "before", "--format", "txt", "-o", "out")
    assert said in " ".join(Path("out/P-0042.txt").read_text().split())


def test_adapt_takes_a_folder_of_scans_and_names_the_scanner(plainrule, dicom, monkeypatch):
    from plainrule.workflows.images import heads
    from plainrule.workflows.progress import SILENT

    found = heads.segment_scan(heads.find_heads([dicom], None, SILENT)[0][0])
    random = np.random.default_rng(0)

    def varied(scans, jobs, progress):
        for scan in scans:
            values = {name: value * random.normal(1, 0.08) for name, value in found.measurement.values.items()}
            yield scan, replace(found, measurement=replace(found.measurement, values=values))

    monkeypatch.setattr("plainrule.workflows.images.head_cases.segment_all", varied)
    small = nib.Nifti1Image(np.ones((16, 4, 4), np.uint16), np.eye(4))
    for number in range(20):
        details = {
            "PatientID": f"C{number}",
            "PatientName": f"Control^{chr(65 + number)}",
            "PatientSex": "FM"[number % 2],
        }
        write_series(
            Path("controls", str(number)), small, enhanced=True, PatientBirthDate=f"{1945 + number}0101", **details
        )
    plainrule("adapt", RULES, "controls", "--site", "North Clinic", "-o", "north.rules")
    assert "SIEMENS Prisma 66012" in Path("north.rules").read_text()
    plainrule("report", "north.rules", dicom, "--format", "html", "-o", "out")
    assert "Fitted to 20 healthy controls" in Path("out/P-0042.html").read_text()
    manager = Visitor().enter()
    started = manager.send(f"/settings/controls/{RULES}", {"folder": str(Path("controls").absolute()), "site": "North"})
    assert "these 20 controls" in words(finished(manager, started))


def measured(nurse, **fields):
    address = f"/new/{RULES}/scan"
    sent = nurse.client.post(address, base_url=ORIGIN, data=filled_in(nurse.get(address)) | fields)
    while "Measuring the scan" in (page := nurse.get(sent.location)).text:
        time.sleep(0.1)
    return page


def test_the_app_takes_a_cd_and_offers_signing_after_the_viewer(dicom):
    nurse = Visitor().enter()
    page = measured(nurse, folder=[upload(f"cd/{n}/IM1", file.read_bytes()) for n, file in enumerate(dicom.iterdir())])
    assert "Test Synthétique" in words(page)
    assert "Sign off" not in words(page)
    address = page.request.path
    signing = filled_in(nurse.get(f"{address}/scan")) | {"clinician": "Duty radiologist"}
    assert "looked at this scan" in words(nurse.client.post(address, base_url=ORIGIN, data=signing))

    coronal = re.findall(r'src="(/scans/[^"]+)"', nurse.get(f"{address}/scan").text)[1]
    on, off = (np.asarray(Image.open(io.BytesIO(nurse.get(f"{coronal}&outlines={n}").data))) for n in (1, 0))
    assert (on == (240, 228, 66)).all(axis=-1).any()
    assert not np.ptp(off, axis=-1).any()
    looked = nurse.client.post(f"{address}/scan", base_url=ORIGIN, data=signing | {"verdict": "sound"})
    assert "Sign off" in words(nurse.get(looked.location))

    nurse.send(looked.location, {"clinician": "Duty radiologist"})
    again = measured(nurse, folder=[upload(file.name, file.read_bytes()) for file in dicom.iterdir()])
    assert "already has the same report, signed by Duty radiologist" in words(again)
    assert next(log.search()).state == "signed"


def test_the_app_says_why_a_scan_is_refused(tmp_path):
    small = nib.Nifti1Image(np.ones((16, 4, 4), np.uint16), np.eye(4))
    files = write_series(tmp_path, small, Modality="CT")
    nurse = Visitor().enter()
    form = nurse.get(f"/new/{RULES}/scan").request.full_path
    page = nurse.finished(nurse.send(form, {"files": [upload(file.name, file.read_bytes()) for file in files]}))
    assert "is CT, not MR" in words(page)
    assert f'href="{form}">Back to the form' in page.text
    assert f"Kept, unless you choose others: {files[0].name}" in words(nurse.get(form))
