import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from plainrule import load, render
from plainrule.home import data_folder
from tests.support import FILES

SCREEN = FILES / "screen.rules"
TOOL = ("--measured-with", "FreeSurfer 7.2")
HEADER = ["id", "name", "age", "sex", "left_hippocampus", "right_hippocampus"]


def table(*rows, name="cases.csv"):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([HEADER, *rows])
    return name


def patient(case="a", name="Synthetic A", left=2900):
    return [case, name, 74, "F", left, 3000]


def pages(pdf, system, *options):
    text = subprocess.run([system("pdftotext"), *options, pdf, "-"], capture_output=True, check=True).stdout.decode()
    return [" ".join(page.split()) for page in text.split("\f")[:-1]]


@pytest.mark.parametrize(("subject", "mtl"), [("pitt-50038", 18923.0), ("aomic-0001", 19676.9), ("bert", 19181.7)])
def test_real_subjects_give_their_volumes(plainrule, data, subject, mtl):
    output = plainrule("decide", "alzheimer-mtl", data / "freesurfer" / subject, "--set", "age=72", "--json").stdout
    trace = json.loads(output)
    assert (trace["case"], trace["values"]["mtl"]) == (subject, mtl)
    assert trace["decisions"]["impression"]["outcome"] == "volume_not_low"


def test_oasis_gives_its_counts_only_with_the_tool_stated(plainrule, data):
    arguments = "decide", "alzheimer-mtl", data / "oasis" / "oasis1.csv", "--where", "age is at least 60", "-o", "r.csv"
    assert "159 low_volume, 29 volume_not_low" in plainrule(*arguments, *TOOL).stdout
    assert "188 undetermined: the measuring tool is not stated" in plainrule(*arguments).stdout


def test_page_one_has_what_a_radiologist_reads_and_every_page_says_whose_it_is(plainrule, data, system):
    details = "--set", "age=72", "--set", "name=Zoë Синтетик 合成", "--set", "accession=A17", "--set", "dob=1950-03-14"
    plainrule("report", "alzheimer-mtl", data / "freesurfer" / "bert", *details, "-o", "out")
    first, *rest = found = pages("out/bert.pdf", system)
    wanted = [
        "Zoë Синтетик 合成",
        "A17",
        "1950-03-14",
        "is not low",
        "does not exclude",
        "segmentation",
        "research use",
    ]
    assert [text for text in [*wanted, "Patient 19181.7 mm³", "Cutoff 16169.7 mm³"] if text not in first] == []
    assert all(text in " ".join(rest) for text in ["not_below_cutoff", "+3012 mm³", "pone.0279574", "head-size"])
    for number, page in enumerate(found, 1):
        assert all(text in page for text in ["bert", "1.0.0", load("alzheimer-mtl").sha256, f"Page {number} of"])


def test_an_undetermined_report_draws_and_concludes_nothing(plainrule):
    plainrule("report", SCREEN, table(patient(left=-999)), *TOOL, "-o", "out", "--format", "html,txt")
    text = Path("out/a.txt").read_text(encoding="utf-8")
    assert all(
        words in text for words in ["Undetermined", "implausible", "given as -999", "No conclusion, normal or abnormal"]
    )
    assert "Where this patient lies" not in Path("out/a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("said", "told"), [("yes", "was looked at"), ("no", "Nobody is recorded")])
def test_the_report_says_whether_the_segmentation_was_looked_at(plainrule, said, told):
    plainrule("report", SCREEN, table(patient()), "--set", f"segmentation_checked={said}", "-o", ".", "--format", "txt")
    assert told in Path("a.txt").read_text(encoding="utf-8")


def test_the_same_case_and_time_give_the_same_bytes_in_another_process(tmp_path):
    for seed in "12":
        environment = os.environ | {"SOURCE_DATE_EPOCH": "1700000000", "PYTHONHASHSEED": seed, "TZ": f"Etc/GMT+{seed}"}
        subprocess.run([sys.executable, "-m", "plainrule", "demo", "-o", tmp_path / seed], env=environment, check=True)
    first, second = ({path.name: path.read_bytes() for path in (tmp_path / seed).iterdir()} for seed in "12")
    assert first == second
    assert b"2023-11-14" in first["synthetic-001.html"]
    assert list(data_folder().iterdir()) == []


def test_awkward_ids_stay_in_the_folder_and_never_share_a_file(plainrule, tmp_path):
    ids = ["../../x", "/etc/x", "x", "X", "a/b", "a_b", "a\\b", "..", "CON", "-rf", "é" * 300, "é" * 301, "=cmd()"]
    plainrule("report", SCREEN, table(*map(patient, ids)), *TOOL, "-o", "deep/out", "--format", "json")
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "cases.csv"]
    assert {path.parent for path in files} == {tmp_path / "deep" / "out"}
    assert len({path.name.casefold() for path in files}) == len(ids)
    assert {json.loads(path.read_bytes())["case"] for path in files} == set(ids)


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", '#read("/x") *b* $x$', "{{ 7 * 7 }}", "=cmd()"])
def test_a_name_stays_text(plainrule, system, name):
    plainrule("report", SCREEN, table(patient(name=name)), *TOOL, "-o", "out")
    assert name in pages("out/a.pdf", system)[0]
    assert "<script" not in Path("out/a.html").read_text(encoding="utf-8")


def test_results_escape_formulas_and_keep_negative_numbers(plainrule):
    Path("in.csv").write_text('id,age,smoker\n"=cmd(),x",60,no\n0007,60,no\n')
    plainrule("decide", FILES / "points.rules", "in.csv", "-o", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [(row["case"], float(row["total"])) for row in rows] == [("'=cmd(),x", -2), ("0007", -2)]


@pytest.mark.parametrize("output", [("decide", "-o", "r.csv"), ("decide", "--json"), ("report", "-o", "out")])
def test_a_bad_case_is_named_and_the_rest_are_done(plainrule, output):
    first = table(patient("a"), [*patient("ragged"), 1, 2], patient("clash"), patient("z"))
    second = table(patient("clash", left=3100), name="more.csv")
    result = plainrule(output[0], SCREEN, first, second, *TOOL, *output[1:], code=1)
    assert all(words in result.stderr for words in ["cases.csv, row 3", "cases.csv, row 4", "more.csv, row 2"])
    done = Path("r.csv").read_text() if "r.csv" in output else result.stdout
    assert (done.count("atrophy,") or done.count('"case"') or done.count("wrote"), "clash" in done) == (2, False)


def test_workers_write_what_one_process_writes(plainrule, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    cases = table(*(patient(f"p{number}", left=2900 + number) for number in range(70)))
    for jobs in "12":
        plainrule("report", SCREEN, cases, *TOOL, "-o", jobs, "--jobs", jobs, "--format", "txt", "--no-log")
    first, second = ({path.name: path.read_bytes() for path in Path(jobs).iterdir()} for jobs in "12")
    assert (len(first), first) == (70, second)


def test_a_clinic_prints_its_own_template(plainrule, system):
    Path("own.html").write_text("<h1>Our clinic</h1>{{ patient.name }}: {{ trace.decisions.impression.outcome }}")
    arguments = "report", SCREEN, table(patient()), *TOOL, "-o", "out", "--template", "own.html"
    assert "--pdf-engine weasyprint" in plainrule(*arguments, code=2).stderr
    receipt = json.loads(plainrule(*arguments, "--pdf-engine", "weasyprint", "--json").stdout)["receipt"]
    # The reading order that pdftotext guesses depends on the width of the receipt.
    (page,) = pages("out/a.pdf", system, "-layout")
    assert page.startswith("UNSIGNED Our clinic Synthetic A: atrophy Draft rule set")
    assert page.endswith(f"Receipt {receipt}")


@pytest.mark.parametrize(
    ("arguments", "code", "told"),
    [
        (["decide", "alzheimers-mtl", "cases.csv"], 1, "did you mean `alzheimer-mtl`"),
        (["decide", SCREEN, "absent.csv"], 1, "absent.csv"),
        (["decide", SCREEN], 2, "--set"),
        (["decide", SCREEN, "cases.csv", "--set", "age=70"], 2, "added to only one"),
        (["decide", SCREEN, "cases.csv", "--set", "age"], 2, "NAME=VALUE"),
        (["decide", SCREEN, "cases.csv", "-o", "cases.csv"], 2, "would be lost"),
        (["decide", SCREEN, "cases.csv", "-o", "r.xlsx"], 2, ".csv"),
        (["report", SCREEN, "cases.csv", "-o", "cases.csv"], 1, "is a file"),
        (["report", SCREEN, "cases.csv", "-o", "out", "--format", "doc"], 2, "formats"),
    ],
)
def test_a_mistake_gets_a_message_and_loses_nothing(plainrule, tmp_path, arguments, code, told):
    before = Path(table(patient("a"), patient("b"))).read_bytes()
    assert told in plainrule(*arguments, code=code).stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_one_report_imports_no_heavy_library(plainrule):
    arguments = ["report", str(SCREEN), table(patient()), "-o", "out"]
    program = (
        f"import sys; from plainrule.cli.app import app; app({arguments}, standalone_mode=False); print(*sys.modules)"
    )
    loaded = set(
        subprocess.run([sys.executable, "-c", program], capture_output=True, check=True, text=True).stdout.split()
    )
    assert "typst" in loaded
    assert not loaded & {"pandas", "scipy", "sklearn", "sympy", "numba", "matplotlib", "torch", "nibabel", "z3"}
    assert not loaded & {"cryptography", "pydantic", "joblib"}


def test_python_renders_a_trace():
    trace = load(SCREEN).evaluate(dict(zip(HEADER, patient(), strict=True)), measured_with="FreeSurfer 7", id="a")
    assert "Atrophy (both hippocampi 5900 mm³)\nBoth hippocampi is below 6200 mm³." in render(trace, "txt").decode()


def test_an_output_that_is_a_link_is_written_through(plainrule):
    Path("real.csv").write_text("old")
    Path("link.csv").symlink_to("real.csv")
    plainrule("decide", SCREEN, table(patient()), *TOOL, "-o", "link.csv")
    assert (Path("link.csv").is_symlink(), Path("real.csv").read_text()[:5]) == (True, "case,")


def test_patients_without_ids_never_share_a_file_and_get_no_patient_id(plainrule):
    for name, age in [("one.csv", 71), ("two.csv", 72), ("one.csv", 73)]:
        Path(name).write_text(f"age,left_hippocampus\n{age},3000\n")
        plainrule("report", SCREEN, name, "-o", "out", "--format", "txt")
    for age in (74, 75):
        plainrule("report", SCREEN, "--set", f"age={age}", "-o", "out", "--format", "txt")
    for age, stem in enumerate(["one-row2", "two-row2", "one-row2~2", "case", "case~2"], 71):
        text = Path(f"out/{stem}.txt").read_text(encoding="utf-8")
        assert (f"{age} years" in text, "Patient id" in text) == (True, False)


def test_a_report_holds_no_folder_and_no_option(plainrule, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    cases = Path(table(["a", "Synthetic A", "", "F", 2900, 3000]))
    for out, path in [("near", cases), ("far", cases.absolute())]:
        plainrule("report", SCREEN, path, "--set", "age=74", "-o", out, "--format", "html", "--no-log")
    page = Path("near/a.html").read_text(encoding="utf-8")
    assert page == Path("far/a.html").read_text(encoding="utf-8")
    assert [words in page for words in ("tool is not stated", "--set", "--measured-with")] == [True, False, False]


def test_a_saved_table_names_its_rule_set(plainrule):
    plainrule("decide", SCREEN, table(patient()), *TOOL, "-o", "r.csv")
    (row,), rules = csv.DictReader(Path("r.csv").read_text().splitlines()), load(SCREEN)
    assert (row["ruleset"], row["ruleset_sha256"]) == (f"{rules.name}@{rules.version}", rules.sha256)
    assert list(row) == list(rules.evaluate_table(pd.read_csv("cases.csv")).columns)


def test_an_unknown_score_gives_its_reason_on_the_terminal(plainrule):
    Path("own.rules").write_text("format 1\nruleset t version 1.0.0\ninput a\nscore total\nrule r\nadds a")
    for command in (["decide"], ["report", "-o", "out", "--format", "txt"]):
        assert "total unknown (a is missing)" in plainrule(*command, "own.rules", "--set", "age=2").stdout


def test_a_signed_copy_says_that_it_lacks_the_pictures(plainrule):
    Path("own.rules").write_text(
        'format 1\nruleset t version 1.0.0\nmeasured with "plainrule volumes"\ninput left_hippocampus in mm3\n'
        "findings notes\nrule small\nwhen left_hippocampus is below 9000"
    )
    labels = np.zeros((20, 20, 20), np.int16)
    labels[4:8, 5:12, 5:12], labels[12:16, 5:12, 5:12] = 17, 53
    nib.save(nib.Nifti1Image(labels, np.eye(4)), "a_aseg.nii.gz")
    made = plainrule("report", "own.rules", "a_aseg.nii.gz", "-o", "first", "--format", "html", "--json").stdout
    plainrule(
        "log", "sign", json.loads(made)["receipt"], "--by", "Synthetic Signer", "-o", "signed", "--format", "html"
    )
    first, signed = (next(Path(item).iterdir()).read_text(encoding="utf-8") for item in ("first", "signed"))
    assert ["Outlined are" in first, "not repeated" in first, "Pictures not repeated" in signed] == [True, False, True]


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [(("age=72", "-o", "out"), "put --set before it"), (("-o", "out.pdf"), "would be a folder")],
)
def test_a_slip_in_the_command_makes_no_report(plainrule, typed, remedy):
    assert remedy in plainrule("report", SCREEN, table(patient()), *typed, code=2).output
    assert list(Path().iterdir()) == [Path("cases.csv")]


def test_a_folder_of_reports_cannot_be_signed_at_once(plainrule):
    Path("out").mkdir()
    assert "name one report" in plainrule("log", "sign", "out", "--by", "Duty radiologist", code=2).output
