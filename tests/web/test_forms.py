"""A form loses nothing, blames the right field, and asks before it does what cannot be undone."""

import json
import re
from datetime import date
from pathlib import Path

import pytest

from plainrule.workflows import log
from plainrule.workflows.clinic import signing
from tests.audit import clinic as audit
from tests.reading import workbook
from tests.web.clinic import ORIGIN, SPREADSHEET, TYPED, VOLUMES, beside, filled_in, stats_files, upload, uploads, words
from tests.web.test_api import ASKED

RULES, TOOL = "alzheimer-mtl", "FreeSurfer 7.4"
FORM = f"/new/{RULES}/typed"


def visits(year, *ids, hippocampus=2800):
    volumes = VOLUMES | {"left_hippocampus": hippocampus}
    return [
        ["id", "age", "scan date", *volumes],
        *([id, year - 1950, f"{year}-03-24", *volumes.values()] for id in ids),
    ]


def table(name, rows):
    return upload(name, "\n".join(",".join(map(str, row)) for row in rows))


def again(nurse, page, **changes):
    """Sends a form as it stands, with no file chosen anew."""
    return nurse.finished(nurse.post(page.request.full_path, filled_in(page) | changes))


def tick(page, key, sheet):
    return re.search(rf'name="{key}" value="(\w+)"[^>]*> {sheet}<', page.text)[1]


@pytest.mark.parametrize("way", ["freesurfer", "scan"])
def test_a_bad_interval_is_blamed_on_its_field_and_the_files_are_kept(nurse, data, way):
    files = {key: uploads(stats_files(data)) for key in ("files", "earlier")}
    page = nurse.send(f"/new/dementia-volumetry/{way}", files | {"patient_id": "S-1", "interval": "18"})
    assert beside(page, "interval").startswith("“18” is no time between two scans; write it with its unit")
    assert not beside(page, "files")
    assert words(page).count("Kept, unless you choose others: aseg.stats") == 2


def test_a_bad_earlier_sheet_is_blamed_on_its_field_and_only_that_is_chosen_again(nurse):
    page = nurse.batch(RULES, table("now.csv", visits(2024, "A")), tool=TOOL, earlier=upload("old.csv", ""))
    assert ("old.csv: the file is empty" in beside(page, "earlier"), beside(page, "files")) == (True, None)
    again(nurse, page, earlier=table("old.csv", visits(2022, "A", hippocampus=3000)))
    assert next(log.search()).case.previous.years == pytest.approx(2, abs=0.01)


def test_an_earlier_row_without_an_id_costs_nobody_their_report(nurse, plainrule):
    now, before = visits(2024, "A", "B"), visits(2022, "A", "", hippocampus=3000)
    page = nurse.batch(RULES, table("now.csv", now), tool=TOOL, earlier=table("old.csv", before))
    assert "old.csv, row 3: has no id" in words(page)
    for name, rows in {"now.csv": now, "old.csv": before}.items():
        Path(name).write_bytes(table(name, rows)[0].read())
    plainrule(
        "report", RULES, "now.csv", "--previous", "old.csv", "--measured-with", TOOL, "--format", "txt", "-o", "out"
    )
    compared = [(one.case_id, not one.case.previous.refusal) for one in log.search()]
    assert compared == [("B", False), ("A", True)] * 2


def test_back_and_the_other_tabs_hold_what_was_sent_but_a_new_form_is_empty(nurse):
    address = nurse.get(FORM).request.full_path
    report = nurse.send(address, TYPED).request.path
    back = nurse.get(address)
    assert TYPED.items() <= filled_in(back).items()
    assert f'This has already been sent.</b> <a href="{report}"' in back.text
    assert filled_in(nurse.get(address.replace("typed", "freesurfer")))["name"] == TYPED["name"]
    assert filled_in(nurse.get(FORM))["name"] == ""


def test_the_form_says_that_age_is_needed_and_that_millilitres_may_be_typed(nurse):
    page = words(nurse.get(FORM))
    assert "Age in years years Needed for a result, unless both dates are given" in page
    assert "such as 2.9 mL" in page


def test_a_number_with_two_plausible_readings_is_asked_about(nurse):
    typed = TYPED | {"input-left_hippocampus": "2,799 mL", "input-left_superiortemporal": "12.220"}
    page = nurse.send("/new/dementia-volumetry/typed", typed)
    assert not beside(page, "input-left_hippocampus")
    assert beside(page, "input-left_superiortemporal").endswith("Write 12.22 or 12220.")


def test_the_sheets_of_a_workbook_are_chosen_and_joined(nurse, tmp_path):
    sheets = {"Read me": [["Made by", "For"], ["us", "them"]], "Names": [["id", "name"], ["A", "Synthetic One"]]}
    book = workbook(tmp_path, **sheets, Then=visits(2022, "A", hippocampus=3000), Now=visits(2024, "A"))
    page = nurse.batch(RULES, uploads([book]), tool=TOOL, earlier=uploads([book]))
    assert "several sheets" in beside(page, "files-sheets")
    assert ("Read me" in words(page), list(log.search())) == (False, [])
    chosen = [tick(page, "files-sheets", sheet) for sheet in ("Names", "Now")]
    again(nurse, page, **{"files-sheets": chosen, "earlier-sheets": tick(page, "earlier-sheets", "Then")})
    (logged,) = log.search()
    assert (logged.patient["name"], logged.trace["inputs"]["left_hippocampus"]) == ("Synthetic One", 2800)
    assert logged.case.previous.records[0].place == "the earlier book.xlsx, sheet Then, row 2"


def test_a_list_that_is_sent_again_asks_before_it_replaces_anything(nurse):
    nurse.batch(RULES, table("list.csv", visits(2024, "A", "B")), tool=TOOL)
    signing.sign_off(next(log.search()).receipt, "Duty radiologist")
    page = nurse.batch(RULES, table("list.csv", visits(2024, "A", "B", "C")), tool=TOOL)
    assert "already been made on 2 of these 3 patients (1 signed)" in beside(page, "repeats")
    assert "so those were left out" in words(again(nurse, page, repeats="leave out"))
    assert [(one.case_id, one.state) for one in log.search()] == [("C", "unsigned"), ("B", "signed"), ("A", "unsigned")]
    page = nurse.batch(RULES, table("list.csv", visits(2024, "B")), tool=TOOL, repeats="leave out")
    assert "Nobody is left" in beside(page, "repeats")
    assert "Replaces an earlier report" in words(again(nurse, page, repeats="again"))


def test_typing_a_signed_report_again_asks_first(nurse):
    signing.sign_off(nurse.report().rpartition("/")[2], "Duty radiologist")
    page = nurse.send(FORM, TYPED)
    assert "already has the same report, signed by Duty radiologist" in words(page)
    again(nurse, page, again="on")
    assert [one.state for one in log.search()] == ["unsigned", "replaced"]


def test_a_worklists_tiles_add_up_and_name_its_unread_rows(nurse):
    page = nurse.batch(RULES, upload("list.csv", f"{SPREADSHEET},Synthetic Five,70,1,1,1,1,1,1,1,1\n"), tool=TOOL)
    assert sum(map(int, re.findall(r"<dd>(\d+)</dd>", page.text))) == 5
    assert all(name in words(page) for name in ("short, Synthetic Three", "the row of Synthetic Five"))


@pytest.mark.parametrize("ids", [{}, {"id": None}, {"id": " "}, {"patient_id": "n/a"}])
def test_the_endpoint_makes_no_report_without_an_id(nurse, ids):
    asked = ASKED | {"values": {"age": 72, **VOLUMES, **ids}}
    assert (nurse.ask("/api/reports", asked).status_code, list(log.search())) == (400, [])
    assert nurse.ask("/api/trace", asked).status_code == 200


@pytest.mark.parametrize(("encoding", "status"), [("utf-8-sig", 201), ("utf-16", 201), ("windows-1252", 400)])
def test_the_endpoint_reads_a_byte_order_mark(nurse, encoding, status):
    body = json.dumps(ASKED | {"values": ASKED["values"] | {"name": "Synthetic Zoë"}}, ensure_ascii=False)
    headers = {"Authorization": f"Bearer {nurse.gate.token}"}
    answer = nurse.client.post("/api/reports", data=body.encode(encoding), headers=headers, base_url=ORIGIN)
    assert answer.status_code == status
    assert [one.patient["name"] for one in log.search()] == (["Synthetic Zoë"] if status == 201 else [])


def test_the_list_of_rule_sets_says_what_each_is_for_and_how_well_it_did(nurse):
    page = words(nurse.get("/rules"))
    assert "Estimates an adult's kidney function" in page
    assert "Sensitivity: 96 %; Specificity: 26 %; AUC: 0.76. OASIS-1" in page
    for address in ("/rules", "/new"):
        names = re.findall(r'href="/rules/([\w-]+)@', nurse.get(address).text)
        assert (names[0], names[-1]) == ("dementia-volumetry", "abdominal-phantom")


def test_an_overdue_review_is_not_green(nurse, monkeypatch):
    audit.trust(audit.AUTHOR, audit.APPROVER)
    audit.releases.install(audit.released(audit.rules(), review_by=date(2090, 1, 1)))
    assert 'badge normal">Released' in nurse.get("/rules").text
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "4102444800")
    for page in map(nurse.get, ("/rules", "/new", "/rules/small")):
        assert ("Review overdue" in page.text, "badge normal" in page.text) == (True, False)


def test_a_built_in_rule_set_is_never_said_to_be_written_by_nobody(nurse):
    assert "written by" not in words(nurse.get("/rules/egfr?installed=1"))
