"""Whatever ends a batch, each row is reported once, refused with its reason, or waits. All patients are synthetic."""

import json
import multiprocessing
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from plainrule import PlainruleError
from plainrule.audit.batches import BatchStore
from plainrule.audit.log.search import State
from plainrule.home import batches_path, data_folder
from plainrule.workflows import log
from plainrule.workflows.clinic import signing
from plainrule.workflows.clinic.report import BatchStoppedError, report, resume
from plainrule.workflows.issuing import batches, issue
from plainrule.workflows.issuing.recording import LogRecorder
from plainrule.writer.writing import StagedFiles
from tests.audit import clinic
from tests.web.clinic import SPREADSHEET, Visitor, upload, words

VOLUMES = {f"p{number:02}": 6111 + 20 * number for number in range(20)}


@pytest.fixture(autouse=True)
def _clinic(plainrule, monkeypatch):
    monkeypatch.setattr(issue, "_CASES_IN_A_ROUND", 12)
    Path("small.rules").write_text(clinic.text())
    with Path(clinic.cohort(VOLUMES)).open("a") as table:
        table.write("ragged,Synthetic Ragged,1,2\n")


def run(**options):
    return report("small.rules", "cases.csv", **{"output": "out", "formats": ["txt", "json"]} | options)


def kill_at(owner, name, call, *, after=False, ending=signal.SIGKILL, work=run):
    """Do the work in a process that is killed at the given call of a function. Returns the batch that it leaves."""

    def doomed():
        real, calls = getattr(owner, name), iter(range(1, 10**6))

        def counted(*arguments, **options):
            is_last = next(calls) == call
            result = real(*arguments, **options) if after or not is_last else None
            if is_last:
                os.kill(os.getpid(), ending)
            return result

        setattr(owner, name, counted)
        work()

    process = multiprocessing.get_context("fork").Process(target=doomed, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == -ending
    (worklist,) = batches.unfinished()
    return worklist


def stopped_after_eight():
    return kill_at(issue, "_draw", 2)


def issued():
    return {one.case_id: one.receipt for one in log.search() if one.state is not State.NOT_ISSUED}


def assert_each_reported_once(*folders):
    assert Counter(one.case_id for one in log.search()) == Counter(list(VOLUMES))
    files = [path for folder in folders or ["out"] for path in Path(folder).iterdir()]
    assert sorted(path.name for path in files) == [f"{case}.{end}" for case in VOLUMES for end in ("json", "txt")]
    printed = {
        path.stem: re.search(r"Receipt (\w+)", clinic.page(str(path)))[1] for path in files if ".txt" in path.name
    }
    assert printed == issued()
    assert log.verify(documents=files).problems == ()
    assert (batches.unfinished(), list(data_folder().glob("*.lock"))) == ([], [])


@pytest.mark.parametrize("again", [resume, lambda _: run()], ids=["resumed", "run again"])
@pytest.mark.parametrize(
    ("owner", "name", "call", "after"),
    [
        pytest.param(LogRecorder, "decisions", 1, False, id="before any decision"),
        pytest.param(BatchStore, "update", 1, True, id="receipts stored, and the log not committed"),
        pytest.param(LogRecorder, "documents", 2, False, id="files staged"),
        pytest.param(LogRecorder, "documents", 2, True, id="hashes logged"),
        pytest.param(StagedFiles, "commit", 11, True, id="some files named"),
        pytest.param(LogRecorder, "decisions", 2, True, id="in the second round"),
    ],
)
def test_a_killed_batch_goes_on_with_no_row_lost_or_reported_twice(again, owner, name, call, after):
    worklist = kill_at(owner, name, call, after=after)
    assert (worklist.reported + worklist.waiting, worklist.refused) == (20, 1)
    assert not batches.is_running(worklist.key)
    reported = [row.case_id for row in batches.rows_of(worklist.key) if row.state == "reported"]
    assert all(Path(f"out/{case}.txt").exists() for case in reported)
    assert again(worklist.key).batch == worklist.key
    assert_each_reported_once()


def test_sigterm_leaves_log_files_and_worklist_in_agreement():
    worklist = kill_at(LogRecorder, "documents", 2, after=True, ending=signal.SIGTERM)
    assert (worklist.reported, worklist.waiting, len(issued()), len(list(Path("out").iterdir()))) == (12, 8, 12, 24)


def test_sigterm_ends_the_command_and_its_workers_with_a_word_on_what_waits():
    program = """
import os, signal
from plainrule.cli import main
from plainrule.workflows.issuing.recording import LogRecorder

documents = LogRecorder.documents
LogRecorder.documents = lambda *given: (documents(*given), os.kill(os.getpid(), signal.SIGTERM))
main()
"""
    table = clinic.cohort({f"p{number}": 6000 for number in range(64)})
    command = [sys.executable, "-c", program, "report", "small.rules", table, "-o", "out", "--format", "txt"]
    # The workers hold the pipes too, so this returns only once they have ended.
    ended = subprocess.run([*command, "--jobs", "2"], capture_output=True, text=True, timeout=120)
    (note,) = ended.stderr.splitlines()
    assert (ended.returncode, "8 reported, 0 refused, 56 waiting" in note, len(issued())) == (143, True, 8)


def test_a_batch_with_pictures_goes_on_by_its_own_command_alone():
    Path("small.rules").write_text(
        'format 1\nruleset t version 1.0.0\nmeasured with "plainrule volumes"\ninput left_hippocampus in mm3\n'
        "findings notes\nrule small\nwhen left_hippocampus is below 9000"
    )
    labels = np.zeros((20, 20, 20), np.int16)
    labels[4:8, 5:12, 5:12], labels[12:16, 5:12, 5:12] = 17, 53
    scans = ["a_aseg.nii.gz", "b_aseg.nii.gz"]
    for scan in scans:
        nib.save(nib.Nifti1Image(labels, np.eye(4)), scan)
    work = partial(report, "small.rules", *scans, output="out", formats=["html"], jobs=1)
    key = kill_at(issue, "_draw", 1, work=work).key
    with pytest.raises(PlainruleError, match="command that started it"):
        resume(key)
    assert ["Outlined are" in clinic.page(str(done.files[0])) for done in work().written] == [True, True]
    assert (len(list(log.search())), batches.unfinished()) == (2, [])


def test_the_command_line_shows_and_resumes_a_batch_whose_table_is_gone(plainrule, monkeypatch):
    key = stopped_after_eight().key
    assert f"(8 reported, 1 refused, 12 waiting); go on with `plainrule batch resume {key}`" in (
        plainrule("batch", "list").stdout
    )
    rows = clinic.lines(plainrule("batch", "show", key, "--json"))
    assert Counter(row["state"] for row in rows) == {"reported": 8, "refused": 1, "waiting": 12}
    assert ("Synthetic Ragged" in rows[0]["reason"], rows[-1]["name"]) == (True, "Synthetic Zoë p19")
    here = Path.cwd()
    Path("cases.csv").unlink()
    Path("small.rules").unlink()
    monkeypatch.chdir(data_folder())
    assert "20 reported, 1 refused, 0 waiting" in plainrule("batch", "resume", key).stdout
    monkeypatch.chdir(here)
    assert_each_reported_once()
    assert plainrule("batch", "list").stdout == "no batch is unfinished\n"


def test_a_full_disk_logs_only_what_was_written_and_says_how_to_go_on(plainrule):
    Path("out").mkdir()
    Path("out/p03.json").symlink_to("/dev/full")
    told = plainrule("report", "small.rules", "cases.csv", "-o", "out", "--format", "txt,json", code=1)
    Path("out/p03.json").unlink()
    assert {path.stem for path in Path("out").iterdir()} == issued().keys() == {"p00", "p01", "p02"}
    assert (told.stdout.count("wrote"), "No space left" in told.stderr) == (3, True)
    key = re.search(r"3 reported, 1 refused, 17 waiting\); go on with `plainrule batch resume (\w+)`", told.stderr)[1]
    plainrule("batch", "resume", key, "-o", "roomy")
    assert_each_reported_once("out", "roomy")


def test_a_batch_cannot_be_run_twice_at_once():
    key = stopped_after_eight().key
    with batches.claim(key):
        assert batches.is_running(key)
        with pytest.raises(PlainruleError, match="is running"):
            resume(key)
    assert len(resume(key).written) == 12


def test_a_withdrawal_stops_the_batch_at_once_and_the_rest_stay_accounted_for(plainrule, monkeypatch):
    draw = issue._draw

    def withdrawing(rules, task, style):
        if task[0][0].id == "p08":
            clinic.withdraw(rules)
        return draw(rules, task, style)

    monkeypatch.setattr(issue, "_draw", withdrawing)
    with pytest.raises(BatchStoppedError, match=r"(?s)withdrawn.*8 reported, 1 refused, 12 waiting") as stop:
        run()
    written, key = {one.case for one in stop.value.reports.written}, stop.value.reports.batch
    assert {path.stem for path in Path("out").iterdir()} == issued().keys() == written
    assert "withdrawn" in plainrule("batch", "resume", key, code=1).stderr
    assert "8 reported, 13 refused, 0 waiting" in plainrule("batch", "close", key, "--operator", "Front desk").stdout
    assert re.search("p19 +Synthetic Zoë p19 .*closed by Front desk", plainrule("batch", "show", key).stdout)


@pytest.mark.parametrize("case", ["p09", "p15"], ids=["decided", "not yet decided"])
def test_an_old_row_never_replaces_a_report_made_since(case):
    key = stopped_after_eight().key
    newer = clinic.reported(clinic.rules(), {case: VOLUMES[case]})[case]
    (failure,) = resume(key).failures
    assert failure == f"case {case}: this visit has been reported since, with the receipt {newer[:12]}"
    assert log.find(newer).state is State.UNSIGNED


def test_a_report_that_was_issued_and_signed_meanwhile_keeps_its_receipt():
    key = stopped_after_eight().key
    receipt = next(row.receipt for row in batches.rows_of(key) if row.case_id == "p09")
    signing.issue(receipt, issue.Style(("txt",)))
    signing.sign_off(receipt, "Synthetic Signer")
    resume(key)
    assert "Synthetic Signer" in clinic.page("out/p09.txt")
    assert_each_reported_once()


def test_the_store_keeps_a_case_only_while_it_waits(monkeypatch):
    key = stopped_after_eight().key
    assert [text in batches_path().read_bytes() for text in (b"6111", b"\xab p00", b"6491")] == [False, False, True]
    resume(key)
    assert [text in batches_path().read_bytes() for text in (b"6491", b"Zo", b"Ragged")] == [False, False, True]
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "9000000000")
    clinic.reported(clinic.rules())
    assert b"Ragged" not in batches_path().read_bytes()


def test_nothing_is_stored_of_one_report_or_without_the_log():
    run(log=False)
    clinic.reported(clinic.rules(), {"a": 5000})
    assert not batches_path().exists()


def test_a_caution_that_all_share_is_printed_once(plainrule):
    Path("small.rules").write_text(clinic.text(header='  caution "Only for tests."'))
    arguments = "report", "small.rules", clinic.cohort(), "-o", "out", "--format", "txt"
    assert plainrule(*arguments).stdout.count("caution: Only for tests.") == 1
    assert [line["cautions"] for line in clinic.lines(plainrule(*arguments, "--json"))] == [["Only for tests."]] * 4


def tiles(page):
    return {label: int(count) for label, count in re.findall(r"<dt>([\w ]+)</dt><dd>(\d+)</dd>", page.text)}


def test_the_app_shows_a_killed_batch_on_its_first_page_and_resumes_it():
    low = SPREADSHEET.splitlines()[2]
    table = "\n".join([SPREADSHEET, *(low.replace("low", f"q{number}", 1) for number in range(17))])
    kill_at(
        issue,
        "_draw",
        2,
        work=lambda: Visitor().enter().batch("alzheimer-mtl", upload("list.csv", table), tool="FreeSurfer"),
    )
    nurse = Visitor().enter()
    first = nurse.get("/")
    assert "list.csv 8 reported, 1 refused, 12 waiting Interrupted" in words(first)
    address = re.search(r'href="(/batches/\w+)"', first.text)[1]
    page = nurse.get(address)
    assert tiles(page) == {"Undetermined": 1, "Abnormal": 6, "Normal": 1, "Refused": 1, "Waiting": 12}
    assert (page.text.count('href="/reports/'), page.text.count('class="unreported"')) == (8, 13)
    page = nurse.finished(nurse.send(address, {}))
    assert tiles(page) == {"Undetermined": 1, "Abnormal": 18, "Normal": 1, "Refused": 1, "Waiting": 0}
    assert (len(list(log.search())), "Interrupted" in nurse.get("/").text) == (20, False)
    signing.override(issued()["gap"], "Synthetic Signer", log.find(issued()["normal"]).outcomes["impression"], "By eye")
    assert tiles(nurse.get(address)) == {"Undetermined": 0, "Abnormal": 18, "Normal": 2, "Refused": 1, "Waiting": 0}


def test_the_app_resumes_a_batch_of_the_command_line_into_its_folder():
    key, nurse = stopped_after_eight().key, Visitor().enter()
    nurse.finished(nurse.send(f"/batches/{key}", {}))
    assert json.loads(Path("out/p19.json").read_bytes())["case"] == "p19"


def test_the_app_closes_a_batch():
    key, nurse = stopped_after_eight().key, Visitor().enter()
    page = nurse.send(f"/batches/{key}/close", {"by": "Front desk"})
    assert (tiles(page)["Refused"], words(page).count("closed by Front desk")) == (13, 12)
