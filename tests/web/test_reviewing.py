import json
import re
from pathlib import Path

import pytest

from plainrule.workflows import log
from plainrule.workflows.clinic import signing
from tests.audit import clinic as audit
from tests.web.clinic import LOW, NOT_LOW, SPREADSHEET, VOLUMES, beside, filled_in, upload, words

BY = {"clinician": "Duty radiologist"}


@pytest.mark.parametrize("format", ["pdf", "html", "txt", "json", "fhir"])
def test_a_downloads_hash_is_in_the_log(nurse, plainrule, format):
    download = nurse.get(f"{nurse.report()}/report.{format}")
    assert "attachment; filename=S-0007~" in download.headers["Content-Disposition"]
    Path("download").write_bytes(download.data)
    plainrule("log", "verify", "download")


def test_a_change_since_the_page_was_opened_is_not_signed_for(nurse):
    address = nurse.report()
    form = filled_in(nurse.get(address)) | BY
    signing.override(next(log.search()).receipt, "Another", "volume_not_low", "Read by eye")
    assert "has changed since" in words(nurse.post(address, form))
    assert next(log.search()).state == "unsigned"


def test_a_remark_sent_twice_is_added_once_and_replaces_nothing(nurse):
    address = f"{nurse.report(birth_date='1950-01-02', sex='female')}/amend"
    form = filled_in(nurse.get(address)) | BY | {"remark": "Slight motion"}
    assert [nurse.post(address, form).status_code for _ in range(2)] == [200, 200]
    (logged,) = log.search()
    assert [(note.act, note.text) for note in logged.notes] == [("amendment", "Slight motion")]


def test_a_spreadsheets_own_spellings_are_not_taken_for_corrections(nurse):
    headers = ",".join(f"{name} (mL)" for name in VOLUMES)
    table = f"id,DOB,sex,age,{headers}\nx,3/4/1950,F,72,{','.join(str(v / 1000) for v in VOLUMES.values())}\n"
    nurse.batch("alzheimer-mtl", upload("list.csv", table), tool="FreeSurfer")
    address = f"/reports/{next(log.search()).receipt}/amend"
    shown = filled_in(nurse.get(address))
    assert (shown["input-left_hippocampus"], shown["birth_date"], shown["sex"]) == ("2800", "3/4/1950", "F")
    nurse.send(address, BY | {"remark": "Seen"})
    assert len(list(log.search())) == 1


def test_supplying_what_was_needed_settles_a_case_in_its_worklist(nurse):
    worklist = nurse.batch("alzheimer-mtl", upload("list.csv", SPREADSHEET), tool="FreeSurfer").request.path
    old = f"/reports/{next(log.search(log.Query('gap'))).receipt}"
    page = nurse.send(f"{old}/amend", BY | {"remark": "Measured again", "input-right_hippocampus": "2800"})
    assert LOW in words(page)
    assert f'href="{page.request.path}">Open the report in force' in nurse.get(old).text
    assert "Back to the worklist" in words(page)
    assert words(nurse.get(worklist)).count(LOW) == 2


def test_a_misstated_tool_can_be_corrected(nurse):
    address = nurse.report(tool="SynthSeg")
    assert LOW in words(nurse.send(f"{address}/amend", BY | {"remark": "Wrong tool", "tool": "FreeSurfer 7"}))


def test_an_override_needs_a_reason_and_then_stands_in_lists(nurse):
    address, chosen = f"{nurse.report()}/override", BY | {"outcome": "impression volume_not_low"}
    assert beside(nurse.send(address, chosen), "reason") == "This is needed."
    nurse.send(address, chosen | {"reason": "Read by eye"})
    found = words(nurse.get("/reports"))
    assert f"{NOT_LOW} (overridden)" in found
    assert LOW not in found


def test_a_search_narrows_and_keeps_the_patient_out_of_the_address(nurse):
    address = nurse.report()
    nurse.report(patient_id="S-0008", name="Synthetic Other")
    page = nurse.send("/reports", {"words": "zoe"})
    assert "S-0007" in words(page)
    assert "S-0008" not in words(page)
    assert "zoe" not in page.request.url
    assert "No report matches" in words(nurse.send("/reports", {"state": "signed"}))
    assert "No report matches" in words(nurse.send("/reports", {"until": "2001-01-01"}))
    assert nurse.send("/reports", {"words": address.rpartition("/")[2][:20]}).request.path == address


def test_the_pages_of_a_search_hold_each_report_once(nurse):
    audit.reported(audit.rules(), {f"case{number:02}": 5000 for number in range(30)})
    first = nurse.get("/reports")
    older = first.text.partition('">Older reports')[0].rpartition('href="')[2]
    shown = words(first) + words(nurse.get(older))
    assert [shown.count(f"Zoë case{number:02}") for number in range(30)] == [1] * 30


def test_an_altered_entry_is_said_and_not_shown(nurse):
    address = nurse.report()
    audit.sql("UPDATE entries SET operator = 'someone else' WHERE kind = 'decision'")
    for page in map(words, [nurse.get(address), nurse.get("/reports")]):
        assert "has been altered" in page
        assert LOW not in page


@pytest.mark.parametrize("path", ["/reports/nothing", f"/reports/{'0' * 64}", "/batches/x", "/reports?search=x"])
def test_what_is_not_there_is_not_found(nurse, path):
    assert nurse.get(path).status_code == 404


def test_a_fhir_download_is_final_once_signed(nurse):
    def status():
        resources = (entry["resource"] for entry in json.loads(nurse.get(f"{address}/report.fhir").data)["entry"])
        return next(resource["status"] for resource in resources if resource["resourceType"] == "DiagnosticReport")

    address = nurse.report()
    assert status() == "partial"
    nurse.send(address, BY)
    assert status() == "final"


def test_looking_again_logs_nothing_but_shows_a_withdrawal(nurse):
    audit.install(audit.rules())
    address = nurse.send("/new/small/typed", {"patient_id": "S-1", "input-volume": "5900"}).request.path
    nurse.get(address)
    assert audit.sql("SELECT kind FROM entries") == [("rules",), ("decision",), ("documents",)]
    audit.withdraw(audit.rules())
    assert "The cutoff is wrong" in words(nurse.get(address))


def test_a_segmentation_found_wrong_is_a_caution(nurse):
    assert "recorded as “failed”" in words(nurse.get(nurse.report(segmentation_checked="failed")))


def test_a_withdrawal_leads_to_its_patients_with_those_first_whose_outcome_changes(nurse):
    old = audit.rules()
    audit.install(old, audit.rules("1.1.0", 6400))
    receipts = audit.reported(old) | audit.reported(audit.derived(old, "north"), {"e": 6100})
    notice = Path(audit.releases.withdraw(old, "The cutoff is wrong", audit.AUTHOR))
    page = nurse.send("/rules", {"release": upload(notice.name, notice.read_bytes())})
    assert re.findall(r'href="/reports/(\w+)"', page.text) == [receipts[case] for case in "bedca"]
    assert "Outcome changes 1 Not compared 1 No change 3" in words(page)
    assert "No atrophy (normal) → Atrophy (abnormal)" in words(page)
    assert words(nurse.get("/reports")).count("Rules withdrawn") == 5


def test_a_report_under_withdrawn_rules_offers_a_sign_off_only_once_overridden(nurse):
    audit.install(audit.rules())
    receipt = audit.reported("small", {"a": 5900})["a"]
    audit.withdraw(audit.rules())
    assert 'id="clinician"' not in nurse.get(f"/reports/{receipt}").text
    signing.override(receipt, "Duty radiologist", "no_atrophy", "Read by eye")
    assert "Signed by Duty radiologist" in words(nurse.send(f"/reports/{receipt}", BY))


def test_next_patient_goes_through_the_worklist_in_its_order(nurse):
    worklist = nurse.batch("alzheimer-mtl", upload("list.csv", SPREADSHEET), tool="FreeSurfer 7.4")
    listed = re.findall(r'href="(/reports/\w+)"', worklist.text)
    following = [re.findall(r'href="([^"]+)">Next patient', nurse.get(address).text) for address in listed]
    assert following == [[listed[1]], [listed[2]], []]


def test_an_adapted_rule_set_is_offered_first_and_not_under_its_parents_title(nurse):
    audit.install(audit.rules(name="north", header='origin method "adapt"\norigin site "North"'))
    assert re.findall("<h2>(.*?)</h2>", nurse.get("/new").text)[0] == "Synthetic screen, adapted to North"


def test_a_replaced_or_withdrawn_report_offers_no_change(nurse):
    old = nurse.report()
    new = nurse.send(f"{old}/amend", {"remark": "Typo", "clinician": "Duty radiologist", "name": "Synthetic Zoe"})
    withdrawn = nurse.send(f"{new.request.path}/withdraw", {"reason": "Wrong person", "clinician": "Duty radiologist"})
    assert "Withdrawn: do not use" in words(withdrawn)
    for path in (old, new.request.path):
        page = nurse.get(f"{path}/amend")
        assert (page.request.path, "/amend" in page.text, "Sign off" in page.text) == (path, False, False)


def test_an_overrides_reason_is_reworded_but_not_reused(nurse):
    path, by = nurse.report(), {"clinician": "Duty radiologist"}
    nurse.send(f"{path}/override", by | {"outcome": "impression volume_not_low", "reason": "Small haed"})
    assert "Small haed" in nurse.get(f"{path}/override").text.partition("<textarea")[2]
    assert nurse.send(f"{path}/override", by | {"reason": "Small head"}).request.path == path
    reused = nurse.send(f"{path}/override", by | {"outcome": "impression undetermined", "reason": "Small head"})
    assert "the earlier result" in words(reused)


def test_a_list_has_each_reports_cautions_and_says_a_shared_one_once(nurse):
    nurse.report(patient_id="S-1", segmentation_checked="yes")
    nurse.report(patient_id="S-2")
    assert words(nurse.get("/reports")).count("Caution. Nobody is recorded as having looked") == 1
    path = nurse.report(patient_id="S-3")
    listed = words(nurse.get("/reports"))
    cautions = nurse.get(f"{path}/report.json").json["cautions"]
    assert [listed.count(text) for text in cautions] == [1] * len(cautions)
    assert (len(cautions) > 2, listed.count("Cautions: note 1")) == (True, 2)
