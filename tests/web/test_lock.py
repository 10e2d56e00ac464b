"""Keys and the idle lock, as the server sees them."""

import re

import pytest

from plainrule import log
from tests.web.clinic import COMMAND_LINE, TYPED, Visitor, beside, filled_in, upload, words

NAME, PHRASE = "Duty radiologist", " synthetic words "
KEY = {"clinician": NAME, "passphrase": PHRASE}
NEW = {"new_passphrase": PHRASE, "passphrase_again": PHRASE}

pytestmark = pytest.mark.usefixtures("quick_keys")


def wait(visitor, minutes):
    visitor.app.extensions["lock"].last_used -= 60 * minutes


def test_a_key_made_in_the_app_signs_and_overrides(nurse):
    typed, report = nurse.report(patient_id="S-1"), nurse.report(patient_id="S-2")
    signed = nurse.send(typed, {"clinician": NAME})
    assert f"by {NAME} (typed name)" in words(signed)
    assert f'href="{report}">Next unsigned report' in signed.text
    form = "/settings/clinicians/new"
    assert "differ" in beside(nurse.send(form, {"name": NAME, **NEW, "passphrase_again": "other"}), "passphrase_again")
    assert "Recovery code" in words(nurse.send(form, {"name": NAME, **NEW}))
    assert "has a key already" in words(nurse.send(form, {"name": NAME.upper(), **NEW, **KEY}))
    wrong = nurse.send(report, KEY | {"passphrase": "wrong words"})
    assert "not the passphrase" in beside(wrong, "passphrase")
    assert "wrong words" not in wrong.text
    for reason in ("By eye", "By eye, on the coronal slices"):
        nurse.send(f"{report}/override", {"outcome": "impression volume_not_low", "reason": reason, **KEY})
    signed = words(nurse.send(report, KEY))
    assert f"by {NAME} (key {log.keys()[0].fingerprint}) No report waits" in signed
    assert "on the coronal slices. It stands" in signed
    assert (log.verify().problems, log.verify().signatures, log.verify().typed) == ((), 3, 1)
    assert "(typed name)" in words(nurse.get(typed))


def test_nobody_at_an_unlocked_screen_amends_or_withdraws_in_a_colleagues_name(nurse):
    report = nurse.report()
    log.enrol(NAME, PHRASE)
    nurse.send(report, KEY)
    for act, said in (("amend", {"remark": "Refer"}), ("withdraw", {"reason": "The wrong person"})):
        before = log.verify().entries
        assert beside(nurse.send(f"{report}/{act}", said | {"clinician": NAME}), "passphrase") == "This is needed."
        assert log.verify().entries == before
        page = words(nurse.send(f"{report}/{act}", said | KEY))
        assert f"(key {log.keys()[0].fingerprint}): {next(iter(said.values()))}" in page


def test_it_locks_when_idle_and_only_a_person_keeps_it_open(nurse):
    report = nurse.report()
    log.enrol(NAME, PHRASE)
    for _ in range(2):
        wait(nurse, 14)
        assert nurse.get(report, headers={"Sec-Fetch-Mode": "navigate", "Sec-Fetch-User": "?1"}).status_code == 200
    wait(nurse, 14)
    for path, headers in [
        ("/", {"Plainrule-Background": "1"}),
        (report, {"Sec-Fetch-Mode": "navigate"}),
        ("/lock", {}),
    ]:
        assert nurse.get(path, headers=headers).status_code == 200
    assert nurse.ask("/api/rules").status_code == 200
    wait(nurse, 1)
    for path in ("/", report, f"{report}/report.pdf", "/reports", "/settings/clinicians/new", "/lock", "/nowhere"):
        page = nurse.get(path)
        assert (page.status_code, "Synthetic" in page.text, COMMAND_LINE.search(words(page))) == (423, False, None)
    assert nurse.post("/lock", {"secret": nurse.gate.form_secret}).status_code == 423
    assert nurse.ask(f"/api{report}.json").json["report"]["name"] == TYPED["name"]
    assert nurse.send(report, {"unlocking": "", **KEY, "passphrase": "wrong words"}).status_code == 423
    assert "Unsigned" in words(nurse.send(report, {"unlocking": "", **KEY}))


def test_what_is_sent_to_a_locked_app_is_kept_and_not_acted_on(nurse):
    log.enrol(NAME, PHRASE)
    address = "/new/alzheimer-mtl/spreadsheet"
    typed = filled_in(nurse.get(address)) | {"tool": "FreeSurfer 7.4", "files": upload("synthetic.csv", "id\n1\n")}
    wait(nurse, 15)
    locked = nurse.post(address, typed)
    assert (locked.status_code, "FreeSurfer" in locked.text) == (423, False)
    wrong = nurse.post(address, filled_in(locked) | {"unlocking": "", **KEY, "passphrase": "wrong words"})
    again = nurse.post(address, filled_in(wrong) | {"unlocking": "", **KEY})
    assert (again.status_code, filled_in(again)["tool"]) == (200, "FreeSurfer 7.4")
    assert "synthetic.csv" in words(again)
    assert not list(log.search())


def test_it_starts_locked_and_the_recovery_code_leads_to_a_new_passphrase(nurse):
    code = re.search(r'recovery-code">(.*?)<', nurse.send("/settings/clinicians/new", {"name": NAME, **NEW}).text)[1]
    later, recovery = Visitor().enter(), {"clinician": "the recovery code", "passphrase": code}
    assert later.get("/").status_code == 423
    assert later.send("/", {"unlocking": "", **recovery}).status_code == 200
    new = dict.fromkeys(NEW, "other words")
    assert "Recovery code" in words(later.send(f"/settings/clinicians/{log.keys()[0].key}/replace", new | recovery))
    assert log.unlock(NAME, "other words")
    later.send("/settings/clinicians/new", {"name": "Locum", **NEW, **KEY, "passphrase": "other words"})
    listed = later.send(
        f"/settings/clinicians/{log.keys()[2].key}/retire", {"reason": "Left", **KEY, "clinician": "Locum"}
    )
    assert "by Locum: Left" in words(listed)
    assert later.post("/lock/now", {"secret": later.gate.form_secret}).status_code == 423


def test_a_clinic_without_keys_is_not_locked_out(nurse):
    report = nurse.report()
    wait(nurse, 15)
    assert "Synthetic" not in nurse.get(report).text
    assert TYPED["name"] in words(nurse.send(report, {"unlocking": ""}))
