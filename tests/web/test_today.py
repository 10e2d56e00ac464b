"""The first page lists all that waits, and follows the stores as they change."""

import re
import shutil

from plainrule.audit.log.search import Query, State
from plainrule.home import batches_path, log_path
from plainrule.web.worklist import next_unsigned
from plainrule.workflows import log
from plainrule.workflows.clinic import signing
from plainrule.workflows.clinic.receiving import store
from tests.audit import clinic as audit
from tests.web.clinic import COMMAND_LINE, SPREADSHEET, filled_in, upload, words

SIGNER = "Duty radiologist"


def listed(page):
    return re.findall(r'<a href="/reports/\w+">(\w+)</a>', page.text)


def press(nurse, label):
    page = nurse.get("/")
    return nurse.post(re.search(rf'formaction="([^"]+)">{label}', page.text)[1], filled_in(page))


def test_a_new_clinic_is_told_what_to_do(nurse):
    assert "No report has been made yet" in words(nurse.get("/"))
    signing.sign_off(audit.reported(audit.rules(), {"a": 5900})["a"], SIGNER)
    assert "Nothing waits to be signed" in words(nurse.get("/"))


def test_the_unsigned_are_listed_oldest_first_as_the_log_grows(nurse):
    receipts = audit.reported(audit.rules())
    steps = [
        (lambda: None, "abcd"),
        (lambda: signing.sign_off(receipts["a"], SIGNER), "bcd"),
        (lambda: signing.withdraw(receipts["c"], SIGNER, "Not ours"), "bd"),
        (lambda: signing.amend(receipts["b"], SIGNER, "Typo", values={"volume": 6400}), "db"),
        (lambda: signing.override(receipts["a"], SIGNER, "no_atrophy", "By eye"), "adb"),
    ]
    for step, expected in steps:
        step()
        assert listed(nurse.get("/")) == list(expected)
        assert sorted(expected) == sorted(one.case_id for one in log.search(Query(states=[State.UNSIGNED])))
    assert [log.find(next_unsigned(log.find(receipts[case]))).case_id for case in "acd"] == ["d", "d", "b"]


def test_a_log_that_is_put_back_from_a_backup_is_read_afresh(nurse):
    receipts = audit.reported(audit.rules())
    shutil.copy(log_path(), "backup")
    signing.sign_off(receipts["a"], SIGNER)
    assert listed(nurse.get("/")) == list("bcd")
    assert "not whole" not in words(nurse.get("/"))
    shutil.copy("backup", log_path())
    assert listed(page := nurse.get("/")) == list("abcd")
    assert "replaced by an older copy" in words(page)
    nurse.send("/settings/restored", {"reason": "The disk failed", "clinician": SIGNER})
    assert "not whole" not in words(nurse.get("/"))


def test_a_clinic_whose_log_is_gone_is_not_welcomed_as_a_new_one(nurse):
    audit.reported(audit.rules())
    log_path().unlink()
    page = words(nurse.get("/"))
    assert ("emptied, moved or deleted" in page, "No report has been made yet" in page) == (True, False)


def test_behind_a_backlog_the_latest_are_in_sight_and_every_report_is_reached(nurse):
    cases = [f"p{number}" for number in range(45)]
    audit.reported(audit.rules(), dict.fromkeys(cases, 5900))
    assert listed(nurse.get("/")) == cases[:20] + cases[-5:]
    assert listed(nurse.get("/?start=20")) + listed(nurse.get("/?start=40")) == cases[20:]
    assert listed(nurse.get("/?start=999")) == cases[40:]


def test_reports_under_withdrawn_rules_move_to_the_recall_unless_wholly_overridden(nurse):
    audit.install(audit.rules())
    signing.override(audit.reported(audit.rules())["b"], SIGNER, "atrophy", "By eye")
    assert listed(nurse.get("/")) == list("abcd")
    audit.withdraw(audit.rules())
    assert listed(page := nurse.get("/")) == ["b"]
    assert "Open recalls 4 patients wait in the recall of small@1.0.0" in words(page)


def test_the_page_is_sent_again_only_once_it_has_changed(nurse):
    shown = re.search(r'data-digest="(\w+)"', nurse.get("/").text)[1]
    assert nurse.get(f"/?shown={shown}").status_code == 204
    audit.reported(audit.rules(), {"a": 5900})
    assert listed(nurse.get(f"/?shown={shown}")) == ["a"]


def test_unread_rows_are_listed_until_they_are_dismissed(nurse):
    worklist = nurse.batch("alzheimer-mtl", upload("list.csv", SPREADSHEET), tool="FreeSurfer").request.path
    assert "list.csv 3 reported, 1 refused, 0 waiting Refused No report was made on 1 row" in words(nurse.get("/"))
    assert "list.csv" not in words(press(nurse, "Dismiss"))
    assert "short, Synthetic Three" in words(nurse.get(worklist))


def test_series_and_deliveries_are_listed_with_their_reasons(nurse):
    receipt, time = audit.reported(audit.rules(), {"a": 5900})["a"], "2026-01-05T09:00"
    series = store.SeriesRow("01", "1", time, "MR1", False, "S-1", "Synthetic <One>", "series 5")
    with store.open_store(write=True) as received:
        received.add(series._replace(state="failed", reason="slices are missing"))
        received.add(series._replace(key="02", study="2", patient_id="S-2"))
        received.add(series._replace(key="03", study="3", patient_id="S-3", state="reported"))
        received.add(store.DeliveryRow("04", "03", receipt, time, is_retraction=False))
    page = words(nurse.get("/"))
    assert "Failed or held up 3 Under way 0" in page
    assert "S-1 · Synthetic <One> Series 5 from MR1, no images kept Failed Slices are missing." in page
    assert "a · Synthetic Zoë a The signed report, on a scan sent as S-3 Waiting" in page
    assert not COMMAND_LINE.search(page)
    assert "S-1" not in words(press(nurse, "Dismiss"))


def test_damage_is_said_and_hides_no_other_work(nurse):
    audit.reported(audit.rules())
    batches_path().write_bytes(b"damaged" * 100)
    audit.sql("UPDATE entries SET content = replace(content, '6300', '6301')")
    assert listed(page := nurse.get("/")) == list("acd")
    assert all(said in words(page) for said in ("store of batches cannot be used", "has been altered"))


def test_a_damaged_log_comes_with_the_steps_to_restore_it(nurse):
    made = nurse.report()
    log_path().write_bytes(b"not a database" * 100)
    for address in ("/", made):
        said = words(nurse.get(address))
        assert f"To restore from a backup Close plainrule, and move the folder {log_path().parent} aside" in said
    today = words(nurse.get("/"))
    assert ("To sign Not known" in today, "Nothing waits" in today) == (True, False)


def test_a_lesser_store_that_is_damaged_is_no_reason_to_restore_the_log(nurse):
    nurse.report()
    store.store_path().write_bytes(b"not a database" * 100)
    said = words(nurse.get("/"))
    assert ("Some work cannot be listed" in said, "To sign 1" in said, "To restore" in said) == (True, True, False)
