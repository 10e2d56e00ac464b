"""A recall in the app, from the notice to the last patient."""

import csv
import html
import re
import time

from tests.audit import clinic as audit
from tests.web.clinic import COMMAND_LINE, Visitor, upload, words

BY = {"clinician": "Test clinician"}


def install(nurse, path):
    return finished(nurse, nurse.send("/rules", {"release": upload(path.name, path.read_bytes())}))


def finished(nurse, page):
    while "<progress" in page.text:
        time.sleep(0.05)
        page = nurse.get(page.request.path)
    return page


def notice(rules):
    audit.trust(audit.AUTHOR, audit.APPROVER)
    return audit.releases.withdraw(rules, "The cutoff is wrong", audit.AUTHOR)


def link(page, text):
    return html.unescape(re.search(rf'href="([^"]+)">{text}', page.text)[1])


def test_a_recall_waits_for_the_newer_version_and_is_worked_off(nurse):
    audit.install(audit.rules())
    audit.reported("small", audit.VOLUMES | {"e": 6350, "=f": 6390})
    assert "No other version of small is in force" in words(install(nurse, notice(audit.rules())))
    installed = install(nurse, audit.released(audit.rules("1.1.0", 6400)))
    recall = nurse.get(link(installed, "Who was reported under it"))
    assert "Waiting 6 Reported again 0 Dismissed 0" in words(recall)
    assert "Outcome changes 3 No change 3" in words(recall)
    assert not COMMAND_LINE.search(words(recall))

    assert "small 1.1.0" in words(nurse.send(link(recall, "Report again"), BY))
    nurse.send(link(recall, "Dismiss several"), BY | {"whom": "unchanged", "reason": "Same result"})
    restarted = Visitor().enter()
    assert "2 patients wait in the recall of small@1.0.0" in words(restarted.get("/"))

    done = finished(restarted, restarted.send(link(recall, "Report all again"), BY))
    assert "The recall is finished" in words(done)
    assert "Waiting 0 Reported again 3 Dismissed 3" in words(done)
    assert "in the recall of" not in words(restarted.get("/"))
    rows = csv.DictReader(restarted.get(link(done, "Download the list")).text.lstrip("\ufeff").splitlines())
    assert [row["case"] for row in rows if row["new_receipt"]] == ["'=f", "e", "b"]


def test_one_patient_is_dismissed_only_with_a_reason(nurse):
    audit.reported(audit.rules(), {"a": 5900})
    address = link(install(nurse, notice(audit.rules())), "Dismiss<")
    assert nurse.send(address, BY).status_code == 422
    assert re.search(
        r"Dismissed Test clinician, \S+ Moved away", words(nurse.send(address, BY | {"reason": "Moved away"}))
    )


def test_the_older_version_is_offered_when_the_newest_is_withdrawn(nurse):
    audit.install(audit.rules(), audit.rules("1.1.0", 6400))
    audit.reported("small")
    assert "What small@1.0.0 would tell" in words(install(nurse, notice(audit.rules("1.1.0", 6400))))
    assert "/new/small@1.0.0/typed" in nurse.get("/new").text


def test_a_notice_for_other_content_says_that_it_stops_nothing(nurse):
    audit.install(audit.rules())
    assert "with other content" in words(install(nurse, notice(audit.rules(cutoff=6100))))


def test_an_altered_entry_is_named_above_the_others(nurse):
    receipts = audit.reported(audit.rules())
    audit.sql("UPDATE entries SET operator = 'other' WHERE hash = ?", receipts["c"])
    page = install(nurse, notice(audit.rules()))
    assert "This list is not complete. Entry 4 of the log has been altered" in words(page)
    assert re.findall(r'href="/reports/(\w+)"', page.text) == [receipts[case] for case in "dba"]


def test_a_closed_page_tells_of_no_recall(nurse):
    audit.reported(audit.rules())
    audit.withdraw(audit.rules())
    assert "small" not in words(Visitor().get("/"))
