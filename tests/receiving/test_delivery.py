"""Signed reports on their way back: to the PACS, and to the out folder."""

import shutil
import zipfile

import pytest
from pydicom import dcmread
from pynetdicom.dimse_primitives import C_STORE

from plainrule import report
from plainrule.home import received_folder
from plainrule.web.wording import in_app_words
from plainrule.workflows import log
from plainrule.workflows.clinic import pacs, signing
from plainrule.workflows.clinic.peers import Pacs, Tls
from plainrule.workflows.clinic.receiving import status, watching
from plainrule.workflows.clinic.receiving.service import erase_expired
from plainrule.workflows.clinic.receiving.settings import ReceivingSettings
from plainrule.workflows.issuing.documents import Style
from tests.receiving.clinic import RESULTS, Archive, certificate, reports, send, sign, small_series, until
from tests.reports.records import patients


def delivered():
    return until(lambda: not status.deliveries())


def marks(archive):
    return [one.CompletionFlagDescription for one in archive.stored if one.Modality == "SR"]


def test_a_report_signed_while_all_is_down_arrives_once_and_makes_no_loop(start, archive, tmp_path):
    with start(pacs=archive.address) as service:
        send(service.settings.port, files := small_series(tmp_path))
        (made,) = until(reports)
    by_hand = report(
        "dementia-volumetry", small_series(tmp_path / "2", "P-2")[0].parent, output=tmp_path, formats="txt"
    )
    archive.stop()
    sign(made), sign(by_hand.written[0])
    assert [item.patient_id for item in status.deliveries()] == ["P-1"]
    with start(pacs=archive.address):
        until(lambda: "did not answer" in status.deliveries()[0].reason)
    archive.refused = ["SEG"]
    archive.start()
    port = start(pacs=archive.address).settings.port
    (item,) = until(lambda: [item for item in status.deliveries() if item.state == "failed"])
    assert "0xA700" in item.reason
    archive.refused = []
    status.retry(item.key)
    delivered()
    assert archive.modalities() == RESULTS
    assert {one.StudyInstanceUID for one in archive.stored} == {dcmread(files[0]).StudyInstanceUID}
    assert "was stored by ARCHIVE" in status.notes_on(reports()[0])[0]

    for number, result in enumerate(archive.stored):
        result.save_as(tmp_path / f"{number}.result", enforce_file_format=True)
    assert set(send(port, [*tmp_path.glob("*.result"), *files])) == {0}
    assert status.in_progress() == status.failed() == []


def test_a_correction_goes_once_it_is_signed_and_a_report_on_the_wrong_patient_is_taken_back(start, archive, tmp_path):
    send(start(pacs=archive.address).settings.port, small_series(tmp_path))
    signed = sign(until(reports)[0])
    delivered()
    corrected = signing.amend(signed.receipt, "Duty radiologist", "Mismeasured", values={"left_hippocampus": 2500})
    delivered()
    assert marks(archive) == ["Signed"]
    sign(signing.issue(corrected.receipt, Style(("txt",))).report)
    delivered()
    assert len({one.SOPInstanceUID for one in archive.stored}) == 6
    signing.amend(reports()[0].receipt, "Duty radiologist", "Wrong patient", values={"patient_id": "P-9"})
    delivered()
    assert marks(archive) == ["Signed", "Amended and signed", "REPLACED, DO NOT USE"]
    sign(signing.issue(reports()[0].receipt, Style(("txt",))).report)
    until(lambda: 'is "P-9", but "P-1" in the scan' in status.deliveries()[0].reason)
    (failed,) = status.deliveries()
    assert (failed.patient_id, failed.subject) == ("P-9", "the signed report, on a scan sent as P-1")
    assert "file its PDF under the right patient by hand" in in_app_words(failed.reason)
    status.dismiss(failed.key)
    assert (status.deliveries(), {one.PatientID for one in archive.stored}) == ([], {"P-1"})


def test_an_answer_of_the_pacs_is_left_for_the_sender_by_the_polling_thread(archive):
    with pacs.connected(Pacs.at(archive.address)) as association:
        association.dimse.msg_queue.put(answer := (1, C_STORE()))
        assert association.dimse.get_msg(block=False) == (None, None)
        assert association.dimse.get_msg(block=True) == answer


def test_a_report_that_is_withdrawn_before_it_has_left_never_goes(start, archive, tmp_path):
    with start() as service:
        send(service.settings.port, small_series(tmp_path))
        (made,) = until(reports)
    signing.withdraw(sign(made).receipt, "Duty radiologist", "Not asked for")
    start(pacs=archive.address)
    delivered()
    assert archive.stored == []


def test_send_over_tls_trusts_only_the_named_authority(plainrule, tmp_path):
    ours, theirs = certificate(tmp_path / "ours.pem"), certificate(tmp_path / "theirs.pem")
    archive = Archive(Tls(ours, theirs).context(listening=True))
    (file := tmp_path / "0007.dicom-sr").write_bytes(patients.dicom().structured_report)
    command = ["send", file, "--pacs", archive.address, "--tls-certificate", ours]
    try:
        assert "needs the certificate of the authority" in plainrule(*command, code=2).stderr
        assert "each end must trust" in plainrule(*command, "--tls-authority", ours, code=1).stderr
        assert ": stored" in plainrule(*command, "--tls-authority", theirs).stdout
    finally:
        archive.stop()


def test_a_watched_folder_waits_for_whole_files_changes_none_and_gets_the_signed_report(start, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "_STALLED_SECONDS", 0)
    (out := tmp_path / "in" / "signed").mkdir(parents=True)
    files, options = (
        small_series(out.parent / "cd", brightness=3300),
        {"senders": [], "watch": out.parent, "output": out},
    )
    with zipfile.ZipFile(out.parent / "other.zip", "w") as packed:
        for file in small_series(tmp_path / "2", "P-2", enhanced=True):
            packed.write(file, file.name)
    (out.parent / "viewer.exe").write_bytes(b"MZ")
    whole = files[9].read_bytes()
    files[9].write_bytes(whole[:-100])
    with start(**options):
        assert "1 of its 24 slices are missing" in until(status.failed)[0].reason
        assert "IM00009: is damaged or cut short" in until(status.troubles)[0].reason
        files[9].write_bytes(whole)
        before = {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}
        (made,) = until(lambda: [one for one in reports() if one.case_id == "P-1"])
        sign(made)
        delivered()
        until(lambda: not (status.troubles() or status.in_progress()))
    assert sorted(file.suffix for file in out.iterdir()) == [
        ".dicom",
        ".dicom-overlay",
        ".dicom-seg",
        ".dicom-sr",
        ".pdf",
    ]
    assert log.verify(documents=list(out.iterdir())).problems == ()
    assert before == {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}
    erase_expired(ReceivingSettings(keep_days=0))
    start(**options)
    shutil.copy(small_series(tmp_path / "3", "P-3")[0], out.parent / "zz")
    assert [item.patient_id for item in until(status.failed)] == ["P-3"]
    assert (len(list(received_folder().glob("*/*"))), len(reports())) == (1, 2)


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ([], 2, "list a sender, or name a folder"),
        (["--sender", "MR1"], 2, "AE@ADDRESS"),
        (["--sender", "MR1@scanner"], 2, "not an IP address"),
        (["--watch", "nowhere"], 1, "no such folder"),
        (["--watch", ".", "--rules", "egfr"], 2, "not for head scans"),
        (["--watch", ".", "--keep-days", "-1"], 2, "--keep-days is from 0"),
        (["--sender", "MR1@127.0.0.1", "--tls-authority", "no.pem"], 1, "no.pem: is missing"),
        (["--dismiss", "0123"], 1, "nothing to dismiss"),
        (["--list"], 0, "nothing is under way"),
    ],
)
def test_the_command_names_what_is_wrong_before_it_listens(plainrule, arguments, code, said):
    assert said in plainrule("receive", *arguments, code=code).output
