import re
import tempfile
from pathlib import Path

import pytest

from plainrule import RuleSet
from plainrule.audit.provenance import DRAFT
from plainrule.engine.tools import choice_in
from plainrule.reports.render.letterhead import Letterhead
from plainrule.workflows import log
from plainrule.workflows.rulesets import available
from tests.audit import clinic as audit
from tests.web.clinic import (
    COMMAND_LINE,
    LOW,
    SPREADSHEET,
    TYPED,
    Visitor,
    beside,
    filled_in,
    stats_files,
    upload,
    uploads,
    words,
)

FORM, SUBJECT = "/new/alzheimer-mtl/typed", "/new/alzheimer-mtl/freesurfer"
DETAILS = {"patient_id": "S-1", "input-age": "72"}


def test_each_built_in_rule_set_has_a_field_for_each_input_and_a_page(nurse):
    for rules, _ in available():
        page = nurse.get(f"/new/{rules.name}/typed")
        tool = choice_in(rules.plan.tools)
        asked = [name for name in rules.whole.inputs if not tool or name != tool.input]
        assert all(len(re.findall(rf' id="[\w-]*input-{name}"', page.text)) == 1 for name in asked)
        assert rules.sha256 in words(nurse.get(f"/rules/{rules.name}"))


def test_a_number_is_in_the_unit_beside_its_field_whatever_its_columns_name_says(nurse, monkeypatch):
    inputs = 'input a, from "b"\ninput b in mm3, from "Volume (mL)"\ndefine estimate as a\ndefine c in mm3 as b'
    rules = RuleSet.parse(f"format 1\nruleset odd version 1.0.0\n{inputs}\n")
    monkeypatch.setattr("plainrule.web.state.available", lambda: [(rules, DRAFT)])
    assert "B in mm³" in words(nurse.get("/new/odd/typed"))
    nurse.send("/new/odd/typed", {"patient_id": "S-1", "input-a": "1", "input-b": "5"})
    assert next(log.search()).trace["inputs"] == {"a": 1, "b": 5}


def test_a_form_gives_what_the_command_line_gives(nurse, plainrule):
    nurse.report(**{"input-left_hippocampus": "2,8 mL"})
    values = [f"--set={key.removeprefix('input-')}={value}" for key, value in TYPED.items() if key != "tool"]
    plainrule("report", "alzheimer-mtl", *values, "--measured-with", TYPED["tool"], "--format", "txt", "-o", "out")
    by_command, by_form = log.search()
    assert by_form.trace == by_command.trace
    assert by_form.trace["values"]["mtl"] == 13200


def test_a_report_has_the_letterhead_and_the_operator_is_logged():
    nurse = Visitor(letterhead=Letterhead("Example Centre", ("1 Example Road",)), operator="Front desk").enter()
    assert "1 Example Road" in words(nurse.get(nurse.report()))
    assert next(log.search()).operator == "Front desk"


@pytest.mark.parametrize(
    ("key", "text", "said"),
    [
        ("input-left_amygdala", "34", "outside 100 to 4000 mm³"),
        ("input-left_amygdala", "big", "not a number"),
        ("input-left_amygdala", "14 mm", "does not convert"),
        ("tool", "", "needed"),
        ("patient_id", "", "needed"),
        ("name", "x" * 201, "too long"),
        ("scan_date", "2999-01-01", "future"),
        ("birth_date", "3/4/50", "year-month-day"),
    ],
)
def test_an_error_stands_beside_its_field_and_nothing_typed_is_lost(nurse, key, text, said):
    typed = TYPED | {"sex": "female", key: text}
    page = nurse.send(FORM, typed)
    assert said in beside(page, key)
    assert typed.items() <= filled_in(page).items()
    assert not list(log.search())


def test_an_age_that_the_dates_contradict_is_refused(nurse):
    page = nurse.send(FORM, TYPED | {"birth_date": "1960-06-01", "scan_date": "2022-07-01"})
    assert beside(page, "input-age") == "By the two dates, the age at the scan was 62."


def test_an_implausible_value_that_is_confirmed_is_undetermined(nurse):
    page = words(nurse.send(FORM, TYPED | {"input-left_amygdala": "34", "as_typed": "on"}))
    assert "Undetermined" in page
    assert "implausible" in page


def test_sending_a_form_twice_makes_one_report_but_changing_it_makes_another(nurse):
    form = filled_in(nurse.get(FORM)) | TYPED
    first, again, other = (nurse.post(FORM, form | change) for change in ({}, {}, {"patient_id": "S-0008"}))
    assert first.request.path == again.request.path != other.request.path
    assert [logged.case_id for logged in log.search()] == ["S-0008", "S-0007"]


def test_what_is_typed_stays_text(nurse):
    name = '"></style></body><script>alert(1)</script>'
    pages = [nurse.get(nurse.report(name=name)), nurse.get("/reports"), nurse.send(FORM, {"name": name})]
    assert all("<script>alert" not in page.text for page in pages)
    assert name in words(pages[0])
    assert LOW in words(pages[0])


def test_stats_files_are_read_named_and_removed(nurse, data, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    page = nurse.send(SUBJECT, DETAILS | {"files": uploads(stats_files(data)), "segmentation_checked": "yes"})
    (logged,) = log.search()
    assert logged.trace["values"]["mtl"] == 19181.7
    assert {record.place for record in logged.case.records} == {
        "aseg.stats",
        "lh.aparc.stats",
        "rh.aparc.stats",
        "the form",
    }
    assert "The segmentation was looked at" in words(page)
    assert not COMMAND_LINE.search(words(page))
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda item, other: uploads([item[0], *other[1:]]), "hold 2 cases"),
        (lambda item, other: uploads([*item, other[0]]), "files are called aseg.stats"),
        (lambda item, other: [*uploads(item[1:]), upload("aseg.stats", item[0].read_bytes()[:5000])], "aseg.stats"),
        (lambda item, other: [upload("../../scan.png", b"\x89PNG\0\0")], "scan.png"),
        (lambda item, other: [], "No file"),
    ],
)
def test_files_that_are_not_one_whole_subject_make_no_report(nurse, data, change, said):
    page = nurse.send(SUBJECT, DETAILS | {"files": change(stats_files(data), stats_files(data, "aomic-0001"))})
    assert said in beside(page, "files")
    assert tempfile.gettempdir() not in words(page)
    assert not COMMAND_LINE.search(words(page))
    assert not list(log.search())


def with_earlier(nurse, data, edit, interval="18 months"):
    files = stats_files(data)
    earlier = [upload(path.name, edit(path.read_text())) for path in files]
    typed = {"patient_id": "S-1", "input-age": "72", "files": uploads(files), "earlier": earlier, "interval": interval}
    return nurse.send("/new/alzheimer-mtl/freesurfer", typed)


def as_ernie(text):
    return re.sub(r"(\S+)(\s+Left-Hippocampus)", r"4500.0\2", text.replace("bert", "ernie"))


def test_an_earlier_scan_needs_its_interval_and_to_be_another_scan(nurse, data):
    assert "go together" in beside(with_earlier(nurse, data, as_ernie, interval=""), "interval")
    assert "the very scan" in beside(with_earlier(nurse, data, str), "earlier")
    assert not list(log.search())


def test_the_app_asks_whether_two_subjects_are_one_patient_and_the_report_names_both(nurse, data):
    asked = with_earlier(nurse, data, as_ernie)
    assert "this scan (bert in the stats files) and the earlier one (ernie in the earlier" in words(asked)
    assert nurse.post(asked.request.path, filled_in(asked)).status_code == 422
    assert not list(log.search())
    page = nurse.post(asked.request.path, filled_in(asked) | {"same_patient": "on"})
    assert all(text in words(page) for text in ["In the 1.5 years", "ernie in the earlier stats files", "on the word"])


def test_a_spreadsheet_has_to_name_its_tool(nurse):
    assert "which tool" in beside(nurse.batch("alzheimer-mtl", upload("list.csv", SPREADSHEET)), "tool")
    assert not list(log.search())


def test_another_tools_batch_is_undetermined_in_plain_words(nurse):
    page = words(nurse.batch("alzheimer-mtl", upload("list.csv", SPREADSHEET), tool="SynthSeg"))
    assert "Undetermined 3" in page
    assert not COMMAND_LINE.search(page)


def test_a_spreadsheet_of_something_else_is_refused(nurse):
    page = nurse.batch("alzheimer-mtl", upload("shopping.csv", "id,price\n1,2\n"))
    assert "Nothing here is read by these rules" in beside(page, "files")


def test_a_batch_is_screened_for_drift(nurse, data):
    rows = [line.split(",") for line in (data / "oasis" / "oasis1.csv").read_text().splitlines()[:61]]
    halved = [at for at, header in enumerate(rows[0]) if "hippocampus" in header.lower()]
    for row in rows[1:]:
        for at in halved:
            row[at] = str(float(row[at]) / 2)
    table = upload("halved.csv", "\n".join(map(",".join, rows)))
    page = words(nurse.batch("dementia-volumetry", table, tool="FreeSurfer 6"))
    assert "stopped as drift" in page
    assert "Undetermined 60" in page
    assert max(page.count(part) for part in re.findall(r"stopped as drift.{80}", page)) == 1
    assert "Drift at an unnamed site" in words(nurse.get("/"))
    assert not COMMAND_LINE.search(page)


def test_a_batch_that_stops_says_so(nurse, monkeypatch):
    monkeypatch.setattr("plainrule.workflows.issuing.issue.documents", None)
    page = nurse.batch("alzheimer-mtl", upload("list.csv", SPREADSHEET), tool="FreeSurfer")
    assert "stopped early" in words(page)


def test_a_release_is_installed_used_and_withdrawn(nurse):
    def install(path):
        return nurse.send("/rules", {"release": uploads([path])})

    rules = audit.rules()
    release = audit.released(rules)
    assert "not trusted here" in beside(install(release), "release")
    assert not COMMAND_LINE.search(words(install(release)))
    audit.trust(audit.AUTHOR, audit.APPROVER)
    assert "by Test author, approved by Test approver" in words(install(release))
    form = filled_in(nurse.get("/new/small/typed")) | {"patient_id": "S-1", "input-volume": "5900"}
    assert "Atrophy" in words(nurse.post("/new/small/typed", form))
    assert "1 made" in words(nurse.get("/rules/small"))
    assert "no longer applied" in words(
        install(Path(audit.releases.withdraw(rules, "The cutoff is wrong", audit.AUTHOR)))
    )
    assert "The cutoff is wrong" in words(nurse.post("/new/small/typed", form | {"patient_id": "S-2"}))
    assert len(list(log.search())) == 1
