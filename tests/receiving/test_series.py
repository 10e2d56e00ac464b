"""What is received, what is refused, and which series get a report."""

import os
import socket
import stat
import subprocess
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydicom import dcmread, uid

from plainrule import PlainruleError
from plainrule.home import data_folder, log_path, received_folder
from plainrule.imaging.segmentation import brain
from plainrule.workflows import log
from plainrule.workflows.clinic.peers import Tls
from plainrule.workflows.clinic.receiving import status
from plainrule.workflows.clinic.receiving.inbox import Inbox
from plainrule.workflows.clinic.receiving.service import erase_expired
from plainrule.workflows.clinic.receiving.settings import ReceivingSettings
from plainrule.workflows.clinic.receiving.store import SeriesRow, open_store
from plainrule.workflows.issuing.recording import LogRecorder
from tests.receiving.clinic import SLICES, certificate, reports, send, sign, small_series, stand_in, until

REAL_SEGMENTER = brain.segment_brain


def settled():
    """What failed, once nothing is arriving or being measured."""
    until(lambda: all(item.state == "waiting" for item in status.in_progress()))
    return status.failed()


def images():
    return list(received_folder().glob("*/*.dcm"))


def hippocampi():
    return {one.patient["patient_id"]: one.trace["inputs"]["left_hippocampus"] for one in reports()}


def test_two_patients_sent_at_once_never_mix_though_all_their_uids_collide(start, tmp_path):
    port, same = start().settings.port, {"SeriesInstanceUID": "2.25.1", "StudyInstanceUID": "2.25.2"}
    series = [small_series(tmp_path / who, who, volume, **same) for who, volume in (("A", 3100), ("B", 4200))]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda files: send(port, files), series)) == [[0] * SLICES] * 2
    assert settled() == []
    assert hippocampi() == {"A": 3100, "B": 4200}
    with open_store() as store:
        assert store.sql.execute("SELECT * FROM unreleased").fetchall() == []
    assert reports()[0].case.records[0].place == "series 5 “t1_mprage_sag” from MR1"
    assert {stat.S_IMODE(path.stat().st_mode) for path in received_folder().rglob("*")} == {0o600, 0o700}


def test_only_listed_senders_get_in(start, system, tmp_path):
    files, echo = small_series(tmp_path)[:1], system("dsrdump").with_name("echoscu")
    with start(senders=["MR1@127.0.0.2"]) as service:
        assert send(service.settings.port, files) is None
        assert "from 127.0.0.1 was refused" in until(status.troubles)[0].reason
    port = start().settings.port
    assert send(port, files, called="ANOTHER") is None
    assert send(port, files, title="MR2") is None
    until(lambda: "MR2@127.0.0.1 was refused" in str(status.troubles()))
    assert images() == []
    subprocess.run([echo, "-aet", "MR1", "-aec", "PLAINRULE", "127.0.0.1", str(port)], check=True)
    with pytest.raises(PlainruleError, match="receiving already"):
        start()


def test_tls_needs_a_trusted_certificate_and_a_silent_caller_holds_up_nobody(start, tmp_path):
    ours, scanner, stranger = (certificate(tmp_path / f"{name}.pem") for name in ("ours", "scanner", "stranger"))
    port, files = start(tls_authority=scanner, tls_certificate=ours).settings.port, small_series(tmp_path)[:1]
    for tls in (None, Tls(ours), Tls(ours, stranger)):
        assert send(port, files, tls=tls and tls.context(listening=False)) is None
    assert images() == []
    with socket.create_connection(("127.0.0.1", port)):
        assert send(port, files, tls=Tls(ours, scanner).context(listening=False)) == [0]


def test_an_image_is_synced_with_its_folder_before_it_is_acknowledged_and_no_uid_is_a_path(
    start, tmp_path, monkeypatch
):
    synced, sync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (sync(file), synced.add(os.fstat(file).st_ino)))
    with warnings.catch_warnings(action="ignore"):
        files = small_series(tmp_path, "../p", SeriesInstanceUID="../../s", SOPInstanceUID="../../i")
        assert send(start().settings.port, files[:1]) == [0]
    (image,) = data_folder().parent.glob(f"{data_folder().name}/**/*.dcm")
    assert image.parent.parent == received_folder()
    assert {path.stat().st_ino for path in (image, image.parent, received_folder())} <= synced


def test_a_series_in_pieces_out_of_order_and_twice_gets_one_report_once_it_is_whole(start, tmp_path):
    port, files = start().settings.port, small_series(tmp_path)
    for piece, reason in (
        (files[:-6:-1], "fewer than 16 slices"),
        (files[2:10] + files[12:], "2 of its 22 slices are missing"),
        (files[10:12], "it has 24 images, and 22 came"),
    ):
        send(port, piece)
        assert [reason in item.reason for item in settled()] == [True]
    for _ in range(2):
        assert send(port, files) == [0] * SLICES
        assert (settled(), len(list(log.search()))) == ([], 1)


def test_a_transfer_that_broke_off_is_waited_for_longer_also_after_a_restart(tmp_path):
    inbox = Inbox(settings := ReceivingSettings(quiet_seconds=1000))
    for who, end in (("whole", inbox.released), ("broken", inbox.disconnected)):
        inbox.keep(small_series(tmp_path / who, who)[0].read_bytes(), "MR1", who)
        end(who)
    with open_store() as store:
        studies = [row.study for row in store.rows(SeriesRow)]
    for one in (inbox, Inbox(settings)):
        assert [round(one.quiet_seconds(study), -3) for study in studies] == [0, -8000]


def test_a_series_that_ends_inside_the_head_is_reported_only_on_a_clinicians_word(start, tmp_path):
    counted = small_series(tmp_path / "2", "P-2", ImagesInAcquisition=17)
    send(start().settings.port, small_series(tmp_path)[:17] + counted[:17])
    (item,) = settled()
    assert ("end inside the head" in item.reason, item.retry_label) == (True, "Measure it anyway")
    assert list(hippocampi()) == ["P-2"]
    status.retry(item.key)
    assert (settled(), len(reports())) == ([], 2)


def test_a_stated_count_shows_a_missing_end_and_late_images_make_no_second_report(start, tmp_path):
    port, files = start().settings.port, small_series(tmp_path / "1")
    send(port, small_series(tmp_path / "2", "P-2", ImagesInAcquisition=SLICES)[:-1] + files[:-1])
    (short,) = settled()
    assert (short.patient_id, list(hippocampi())) == ("P-2", ["P-1"])
    status.dismiss(short.key)
    send(port, files[-1:])
    (late,) = settled()
    (report,) = log.search()
    assert (late.receipt, "came after it was reported" in status.notes_on(report)[0]) == (report.receipt, True)
    status.retry(late.key)
    assert (settled(), [one.earlier[0].receipt for one in reports()]) == ([], [report.receipt])
    send(port, small_series(tmp_path / "altered", brightness=1)[:2])
    assert "2 of its images came after" in settled()[0].reason


def test_a_studys_other_series_make_no_noise_and_never_displace_a_signed_report(start, tmp_path):
    port = start(quiet_seconds=0.3).settings.port

    def arrive(number, description, brightness=1, **tags):
        tags |= {"SeriesNumber": number, "SeriesDescription": description}
        send(port, small_series(tmp_path / str(number), brightness=brightness, **tags))
        return settled()

    assert arrive(1, "localizer") == arrive(2, "t2_flair") == []
    assert "T1-weighted series is waited for" in status.in_progress()[0].reason
    assert arrive(4, "t1", 3000) == arrive(3, "t1", 2000) == arrive(9, "t1 +C") == []
    until(lambda: not status.in_progress())
    assert (hippocampi(), len(list(log.search()))) == ({"P-1": 3000}, 1)
    assert (arrive(5, "t1 repeat", 3500), hippocampi()) == ([], {"P-1": 3500})
    sign(reports()[0])
    assert "a clinician has worked on" in arrive(6, "t1 again", 4000)[0].reason
    assert hippocampi() == {"P-1": 3500}


def test_an_unsuitable_study_is_listed_once_and_a_fault_stops_only_its_own_series(start, tmp_path, monkeypatch):
    port = start().settings.port
    monkeypatch.setattr(brain, "segment_brain", lambda *_, **__: 1 / 0)
    kinds = {"ct": {"Modality": "CT"}, "child": {"PatientBirthDate": "20200101"}, "fault": {}, "": {}}
    files = [file for who, tags in kinds.items() for file in small_series(tmp_path / f"x{who}", who, **tags)]
    send(port, files + small_series(tmp_path / "2", "ct", Modality="CT", SeriesNumber=6)[:1])
    assert [(item.patient_id, item.reason.partition(",")[0]) for item in settled()] == [
        ("ct", "it is CT"),
        ("child", "the patient is a child"),
        ("fault", "there is a fault in plainrule (ZeroDivisionError)"),
        ("", "it has no patient id"),
    ]
    for segmenter, reasons in ((REAL_SEGMENTER, ["is blank"]), (stand_in, [])):
        monkeypatch.setattr(brain, "segment_brain", segmenter)
        status.retry(status.failed()[2].key)
        assert [item.reason.partition(";")[0] for item in settled() if item.patient_id == "fault"] == reasons
    assert (len(settled()), list(hippocampi())) == (3, ["fault"])


def test_a_decision_that_was_never_issued_is_finished_and_one_that_the_log_lost_is_listed(start, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, start() as service:
        patch.setattr(LogRecorder, "documents", lambda *_: 1 / 0)
        send(service.settings.port, small_series(tmp_path))
        (item,) = settled()
    status.retry(item.key)
    with start():
        assert (settled(), [one.state for one in log.search()]) == ([], ["unsigned"])

    log_path().unlink()
    start()
    assert "no longer in the log" in status.failed()[0].reason
    status.retry(item.key)
    assert (settled(), len(reports())) == ([], 1)


def test_compressed_series_are_taken_as_they_come(start, system, tmp_path):
    port, tools = start().settings.port, system("dsrdump").parent
    for who, syntax, option in (("ls", uid.JPEGLSLossless, "-xt"), ("rle", uid.RLELossless, "-xr")):
        small_series(tmp_path / who, who, 3000, syntax=syntax, enhanced=True)
        titles = ["-aet", "MR1", "-aec", "PLAINRULE"]
        subprocess.run(
            [tools / "storescu", "-R", option, *titles, "127.0.0.1", str(port), "+sd", tmp_path / who], check=True
        )
    assert (settled(), hippocampi()) == ([], {"ls": 3000, "rle": 3000})
    assert all(dcmread(image).file_meta.TransferSyntaxUID.is_compressed for image in images())


def test_the_disk_limit_refuses_and_drops_nothing_and_images_go_after_their_time(start, tmp_path):
    first, large = small_series(tmp_path / "1"), small_series(tmp_path / "2", "P-2", TextValue="x" * 400_000)
    with start(most_gigabytes=0.001) as service:
        assert send(service.settings.port, first + large[:4]) == [0] * (SLICES + 2) + [0xA700] * 2
        assert "limit of 0.001 GB" in status.troubles()[0].reason
        settled()
    erase_expired(ReceivingSettings(keep_days=1))
    assert len(images()) == SLICES + 2
    erase_expired(ReceivingSettings(keep_days=0))
    assert (images(), [item.retry_label for item in status.failed()]) == ([], [""])
    assert send(start().settings.port, first) == [0] * SLICES
    assert (images(), len(list(log.search()))) == ([], 1)
