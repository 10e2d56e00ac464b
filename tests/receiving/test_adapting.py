"""What a clinic does in the app with scans: adapting to them, reporting on them again, and taking them to a PACS."""

import io
import zipfile

import joblib
import pytest
from pydicom import dcmread

from plainrule import RuleSet, report
from plainrule.workflows.clinic.receiving import status
from plainrule.workflows.clinic.receiving.settings import ReceivingSettings, saved
from tests.audit import clinic
from tests.receiving.clinic import RESULTS, reports, send, sign, small_series, until
from tests.web.clinic import Visitor, words

MANAGER = {"clinician": "Clinic manager"}
RULES = RuleSet.parse("""format 1
ruleset small version 1.0.0
  title "Synthetic screen"
  use "For tests."
  measured with "plainrule brain" version "1"
source local "An invented cohort"
input left_hippocampus in mm3, plausible 500 to 9000
likelihood ratio "Ratio" of left_hippocampus
  dementia has mean 2500 mm3, sd 300 mm3
  control has mean 3500 mm3, sd 300 mm3
  cite local
decide impression
  outcome atrophy, abnormal
  outcome no_atrophy, normal
  rule low
    when left_hippocampus is below 3000 mm3
    then atrophy
    cite local
  otherwise preserved
    then no_atrophy
example "Synthetic: low"
  given left_hippocampus 1000 mm3
  expect impression is atrophy
example "Synthetic: preserved"
  given left_hippocampus 5000 mm3
  expect impression is no_atrophy
""")

pytestmark = pytest.mark.usefixtures("start")


def test_rules_adapted_on_scans_take_the_received_ones_and_a_repeat_under_them_reaches_the_pacs(
    start, archive, tmp_path, monkeypatch
):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 1)  # Other processes would not have the stand-in.
    monkeypatch.chdir(tmp_path)
    clinic.install(RULES)
    ReceivingSettings(rules="small").save()
    send(start(pacs=archive.address).settings.port, small_series(tmp_path / "patient", brightness=2500))
    (first,) = until(reports)
    for number in range(10):
        small_series(tmp_path / "controls" / str(number), f"C-{number}", 2400 + 25 * number)
    nurse = Visitor().enter()
    assert "Report again" not in words(nurse.get(f"/reports/{first.receipt}"))
    given = {"folder": str(tmp_path / "controls"), "site": "North"}
    result = nurse.finished(nurse.send("/settings/controls/small", given))
    assert "It does not fit these 10 controls" in words(result)
    nurse.send(result.request.path, MANAGER)
    assert saved().rules == "small-north"
    assert "Report again" in words(nurse.get(f"/reports/{first.receipt}"))
    chosen = {"rules": "small-north@1.0.0", "reason": "Adapted", **MANAGER}
    nurse.send(f"/reports/{first.receipt}/again", chosen)
    (second,) = reports()
    assert (second.edition.name, second.first_receipt) == ("small-north", first.receipt)
    # 2500 is small for anybody else, and in the middle of these controls.
    assert (first.outcomes["impression"], second.outcomes["impression"]) == ("atrophy", "no_atrophy")
    sign(second)
    until(lambda: not status.deliveries())
    assert archive.modalities() == RESULTS
    nurse.send("/settings/controls/small-north@1.0.0/stop", {})
    assert saved().rules == "small"


def test_a_signed_report_on_a_scan_that_was_not_received_is_downloaded_for_its_study(tmp_path):
    files = small_series(tmp_path / "scan")
    (made,) = report(RULES, files[0].parent, output=tmp_path / "out", formats="txt").written
    nurse = Visitor().enter()
    assert "report.dicom" not in nurse.get(f"/reports/{made.receipt}").text
    address = f"/reports/{sign(made).receipt}"
    assert f"{address}/report.dicom" in nurse.get(address).text
    with zipfile.ZipFile(io.BytesIO(nurse.get(f"{address}/report.dicom").data)) as archive:
        found = [dcmread(archive.open(name)) for name in archive.namelist()]
    assert sorted(one.Modality for one in found) == RESULTS
    assert {one.StudyInstanceUID for one in found} == {dcmread(files[0]).StudyInstanceUID}
    assert {one.VerificationFlag for one in found if "VerificationFlag" in one} == {"VERIFIED"}
