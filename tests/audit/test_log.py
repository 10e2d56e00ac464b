import csv
import hashlib
import json
import math
import os
import shutil
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from plainrule import PlainruleError, report
from plainrule.audit.log.content import case_as_dict, case_from_dict
from plainrule.engine import Case, Record
from plainrule.engine.case import Screening, Visit
from plainrule.home import data_folder, log_path
from plainrule.neuro.pipelines import tool_named
from plainrule.workflows import log
from plainrule.workflows.clinic.signing import issue
from plainrule.workflows.governance.recall import recall
from plainrule.workflows.inputs.previous import STATED_INTERVAL
from plainrule.workflows.issuing.documents import Style
from plainrule.workflows.issuing.issue import issue_all
from plainrule.workflows.issuing.recording import recording
from tests.audit import clinic
from tests.audit.clinic import derived, lines, page, reported, rules, sql
from tests.support import sample

pytestmark = pytest.mark.usefixtures("plainrule")
COLUMNS = ["number", "previous", "kind", "time", "operator", "about", "rules", "patient", "content"]


def digest(row):
    """As docs/log.md defines it."""
    return hashlib.sha256(json.dumps(list(row), separators=(",", ":")).encode()).hexdigest()


def rewrite(old, new):
    """What someone who can write to the store and knows the format can do."""
    previous = "0" * 64
    for number, _, *middle, content, _ in sql("SELECT * FROM entries ORDER BY number"):
        row = [number, previous, *middle, content.replace(old, new)]
        previous = digest(row)
        sql("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *row, previous)


def test_a_report_carries_the_hash_of_an_entry_that_holds_all_that_replays_it(plainrule):
    receipts = reported(rules(), {"a": 5900}, operator="Front desk")
    ruleset, decision, documents = rows = sql("SELECT * FROM entries ORDER BY number")
    assert [digest(row[:-1]) for row in rows] == [row[-1] for row in rows]
    assert [row[1] for row in rows] == ["0" * 64, ruleset[-1], decision[-1]]
    assert (receipts, decision[4], decision[6]) == ({"a": decision[-1]}, "Front desk", rules().sha256)
    assert f"Receipt {decision[-1]}" in page()
    assert json.loads(ruleset[8])["text"] == rules().text
    assert json.loads(documents[8]) == {"txt": hashlib.sha256(Path("out/a.txt").read_bytes()).hexdigest()}
    content = json.loads(decision[8])
    assert (content["trace"]["inputs"], content["trace"]["fired"]) == ({"volume": 5900}, ["impression.low"])
    assert content["engine"] in plainrule("--version").stdout


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_the_store_is_its_owners_alone(monkeypatch):
    monkeypatch.setenv("PLAINRULE_HOME", "new/home")
    clinic.install(rules())
    reported("small")
    log.backup(Path("backup"))
    assert {path.stat().st_mode & 0o077 for path in [data_folder(), *data_folder().iterdir(), Path("backup")]} == {0}


def test_only_report_writes_to_the_log(plainrule):
    plainrule("decide", "alzheimer-mtl", "--set", "age=70")
    plainrule("report", "alzheimer-mtl", "--set", "age=70", "-o", "out", "--format", "txt", "--no-log")
    assert "the log is empty" in plainrule("log", "verify").stdout
    assert list(data_folder().iterdir()) == []


def test_logging_changes_one_line_and_a_fixed_clock_gives_the_same_bytes(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    for folder, logged in {"first": True, "again": True, "unlogged": False}.items():
        reported(rules(), output=folder, log=logged)
    assert page("first/a.txt") == page("again/a.txt")
    pairs = zip(page("first/a.txt").splitlines(), page("unlogged/a.txt").splitlines(), strict=True)
    assert [other for item, other in pairs if item != other] == ["This report was not logged, so it has no receipt."]


def test_each_run_is_its_own_decision():
    assert reported(rules())["a"] != reported(rules())["a"]


@pytest.mark.parametrize("column", [*COLUMNS, "hash"])
def test_an_edit_to_any_column_of_any_entry_is_found(column):
    reported(rules(), {"a": 5900})
    intact = log_path().read_bytes()
    for number in (1, 2, 3):
        change = f"coalesce({column}, 0) + 7" if column in ("number", "about") else f"{column} || 'x'"
        sql(f"UPDATE entries SET {column} = {change} WHERE number = ?", number)
        assert any("edited or moved" in problem for problem in log.verify().problems)
        log_path().write_bytes(intact)


@pytest.mark.parametrize(
    ("statements", "told"),
    [
        (["DELETE FROM entries WHERE number = 1"], "entry 1 has been removed"),
        (["DELETE FROM entries WHERE number IN (3, 4)"], "entries 3 to 4 have been removed"),
        (["DELETE FROM entries WHERE number = 8", "UPDATE entries SET number = 8 WHERE number = 9"], "entry 8 has"),
        ([f"UPDATE entries SET number = {to} WHERE number = {at}" for at, to in [(2, 0), (3, 2), (0, 3)]], "moved"),
        (["UPDATE entries SET content = x'ff00' WHERE number = 3"], "entry 3 has been edited"),
        (["DROP TABLE entries", "CREATE TABLE other (a)"], "damaged"),
        (["PRAGMA user_version = 2"], "in format 2"),
    ],
)
def test_a_removed_or_reordered_entry_is_found(plainrule, statements, told):
    reported(rules())
    for statement in statements:
        sql(statement)
    assert told in plainrule("log", "verify", code=1).stderr


def test_a_cut_tail_or_a_rewritten_chain_needs_a_later_receipt_if_the_head_went_too(plainrule):
    first, last = reported(rules(), {"a": 5900})["a"], reported(rules(), {"b": 6300})["b"]
    plainrule("log", "verify", "out/a.txt", "out/b.txt", "--receipt", last[:12].upper())
    sql("DELETE FROM entries WHERE number > 3")
    log_path().with_suffix(".head").unlink()
    plainrule("log", "verify", "--receipt", first)
    assert "cut short" in plainrule("log", "verify", "--receipt", last, code=1).stderr
    assert "not among the documents" in plainrule("log", "verify", "out/b.txt", code=1).stderr
    rewrite("5900", "5800")
    log_path().with_suffix(".head").unlink()
    plainrule("log", "verify")
    plainrule("log", "verify", "--receipt", first, code=1)
    log_path().unlink()
    plainrule("log", "verify", "--receipt", first, code=1)


def test_an_edited_document_is_found(plainrule):
    reported(rules())
    Path("out/a.txt").write_text(page().replace("5900", "6900"), encoding="utf-8")
    refused = plainrule("log", "verify", "out/a.txt", "out/b.txt", code=1)
    assert "a.txt is not among" in refused.stderr
    assert "as it was issued" not in refused.stdout
    assert "b.txt is as it was issued" in plainrule("log", "verify", "out/b.txt").stdout


def test_an_altered_entry_is_never_believed_and_never_hides_the_others(plainrule):
    reported(rules())
    sql("UPDATE entries SET content = replace(content, '5900', '6900')")
    result = plainrule("log", "list", "--json", code=1)
    assert ([row["case"] for row in lines(result)], "entry 2" in result.stderr) == (["d", "c", "b"], True)
    assert "3 of 4" in plainrule("log", "replay", code=1).stdout


def test_replay_needs_only_the_store_and_compares(plainrule, monkeypatch):
    reported(rules())
    plainrule("log", "backup", "copy.sqlite3")
    assert "name a new file" in plainrule("log", "backup", "copy.sqlite3", code=1).stderr
    rewrite('"outcome":"atrophy"', '"outcome":"no_atrophy"')
    assert "case a" in plainrule("log", "replay", code=1).stderr
    shutil.rmtree(data_folder())
    Path("cases.csv").unlink()
    assert "4 of 4 decisions replay" in plainrule("log", "replay", "--store", "copy.sqlite3").stdout


CELLS = [0.1 + 0.2, "2,9 mL", "3,400", None, math.nan, -math.inf, True, 10**400, Decimal("2900.1"), "\udcff\0"]
CELLS += [np.float32(2900.1), np.int64(2900), datetime(2020, 1, 2)]


@pytest.mark.parametrize("cell", CELLS, ids=range(len(CELLS)))
@pytest.mark.parametrize("mark", [None, ","])
def test_a_stored_case_is_decided_as_it_was(cell, mark):
    cells = {"age": 70, "sex": "F", "left_hippocampus": cell, "right_hippocampus": 3000}
    case = Case("0007", (Record(cells, "a.csv, row 2", tool_named("FreeSurfer 7.2 (atlas own)"), mark),))
    stored = json.loads(json.dumps(case_as_dict(case), allow_nan=False))
    before, after = (sample("screen").evaluate(one) for one in (case, case_from_dict(stored)))
    assert (after.values, after.decisions, after.cautions) == (before.values, before.decisions, before.cautions)
    fields = [name for name in Record._fields if mark or name != "decimal_mark"]
    assert (list(stored), list(stored["records"][0])) == (list(Case._fields), fields)


@pytest.mark.parametrize(("stopped", "outcome"), [("", "atrophy"), ("the scale is another", "undetermined")])
def test_what_is_known_of_the_source_and_an_earlier_visit_are_replayed(stopped, outcome):
    def visit(left, **others):
        cells = {"mrn": "a", "age": 70, "sex": "F", "left_hippocampus": left, "right_hippocampus": 3000, **others}
        return (Record(cells, tool=tool_named("FreeSurfer 7")),)

    earlier = Visit(visit(np.float64(3400), age=68, dob=math.nan), 1.5, STATED_INTERVAL)
    case, style = Case("a", visit(2900), Screening(stopped, ("A small shift.",)), earlier), Style(("json",))
    with recording() as recorder:
        (made,) = issue_all(sample("screen"), [case], style, recorder)
    logged = log.find(made.receipt)
    assert (logged.outcomes["impression"], logged.case.screening) == (outcome, case.screening)
    assert logged.trace["courses"] == {"left_hippocampus": "beyond error", "right_hippocampus": "within"} or stopped
    assert issue(made.receipt, style).documents == made.documents
    assert [one.effect for one in recall("screen", sample("screen"))] == ["not compared" if stopped else "no change"]


def test_a_real_subject_is_reported_again_byte_for_byte(plainrule, data):
    (done,) = report("alzheimer-mtl", data / "freesurfer" / "bert", values={"age": 72}, output="out").written
    plainrule("log", "show", done.receipt[:12], "-o", "again")
    assert [path.read_bytes() for path in sorted(Path("again").iterdir())] == [path.read_bytes() for path in done.files]


@pytest.mark.parametrize(
    ("filters", "cases"),
    [
        ([], "edcba"),
        (["ZOE", "b"], "b"),
        (["%"], ""),
        (["--rules", "small@1.0.0"], "dcba"),
        (["--rules", "absent"], ""),
        (["--outcome", "atrophy"], "ea"),
        (["--outcome", "undetermined"], "d"),
        (["--since", "2023-11-15"], "e"),
        (["--until", "2023-11-14", "--limit", "2"], "dc"),
        (["--operator", "Night desk"], "e"),
        (["--state", "signed"], ""),
    ],
)
def test_list_filters(plainrule, monkeypatch, filters, cases):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    reported(rules())
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1800000000")
    reported(rules("1.1.0", 6400), {"e": 6300}, operator="Night desk")
    assert "".join(row["case"] for row in lines(plainrule("log", "list", "--json", *filters))) == cases


def test_an_export_has_every_page_and_no_formula(plainrule):
    ids = ["=cmd()", *map(str, range(60))]
    reported(rules(), dict.fromkeys(ids, 5900))
    plainrule("log", "list", "-o", "log.csv")
    exported = [row["case"] for row in csv.DictReader(page("log.csv").splitlines())]
    assert exported == [*reversed(ids[1:]), "'=cmd()"]


def test_recall_follows_content_and_says_who_would_change(plainrule):
    clinic.install(rules(), rules("1.1.0", 6400))
    reported("small@1.0.0")
    reported(rules(name="copy"), {"e": 6300})
    reported(derived(rules(), "north"), {"f": 6100})
    reported("small", {"g": 6300})

    def effects(*options):
        return {
            row["case"]: row["effect"] for row in lines(plainrule("log", "recall", "small@1.0.0", "--json", *options))
        }

    same = dict.fromkeys("acd", "no change")
    assert effects() == same | {"b": "outcome changes", "e": "not compared", "f": "not compared"}
    assert effects("--successor", "small") == same | dict.fromkeys("bef", "outcome changes")


def test_diff_takes_each_patient_from_the_log_once_and_diagnoses_from_a_table(plainrule):
    Path("old.rules").write_text(clinic.text())
    Path("new.rules").write_text(clinic.text("1.1.0", 6400))
    Path("dx.csv").write_text("id,dx\nc,control\nb,dementia\na,dementia\nz,control\n")
    arguments = "diff", "old.rules", "new.rules", "--from-log"
    assert "no report under small" in plainrule(*arguments, code=1).stderr
    for _ in range(2):
        reported("old.rules")
    found = json.loads(plainrule(*arguments, "--cohort", "dx.csv", "--target", "dx", "--json", code=1).stdout)["cohort"]
    assert (found["cases"], [case["case"] for case in found["changed"]]) == (4, ["b"])
    accuracy = [
        (found["accuracy"][side]["sensitivity"], found["accuracy"][side]["specificity"]) for side in ("old", "new")
    ]
    assert accuracy == [(0.5, 1), (1, 1)]
    plainrule("diff", "old.rules", "old.rules", "--from-log")


def test_a_log_that_cannot_be_written_gives_no_report(monkeypatch):
    log_path().write_text("not a database, but long enough to be taken for one")
    with pytest.raises(PlainruleError, match="damaged"):
        reported(rules())
    monkeypatch.setenv("PLAINRULE_HOME", "cases.csv/home")
    with pytest.raises(PlainruleError, match="set PLAINRULE_HOME"):
        reported(rules())
    assert not Path("out").exists()
