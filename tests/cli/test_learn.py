"""`learn` and `validate`, as a researcher runs them."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import plainrule
from plainrule.cli.app import app
from tests.models.cohorts import memory_clinic

LEARN = "cohort.csv --target dementia --card json -o model.rules"


@pytest.fixture(autouse=True)
def _one_repeat(monkeypatch):
    """Repeats treble the time, and `tests/workflows/test_card.py` tests them."""
    monkeypatch.setattr("plainrule.workflows.research.learn.REPEATS", 1)


def run(command, status=0):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def card():
    return json.loads(Path("model.card.json").read_text())


def rewrite(**columns):
    pd.read_csv("cohort.csv").assign(**columns).to_csv("cohort.csv", index=False)


@pytest.fixture(autouse=True)
def _cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, labels = memory_clinic(120, gaps=0.05)
    frame.assign(dementia=labels).to_csv("cohort.csv", index=False)


@pytest.mark.parametrize("family", ["likelihood", "tree", "score", "formula --evaluations 20000", "auto"])
def test_a_learned_file_checks_and_decides_as_validate_counts(family):
    run(f"learn {family} cohort.csv --target dementia --folds 2 --measured-with FreeSurfer -o model.rules")
    assert "Against simple baselines" in Path("model.card.html").read_text()
    run("check model.rules")
    run("decide model.rules cohort.csv --measured-with FreeSurfer -o results.csv")
    right = pd.read_csv("results.csv", dtype=str)["prediction"] == pd.read_csv("cohort.csv", dtype=str)["dementia"]
    found = json.loads(
        run("validate model.rules cohort.csv --target dementia --measured-with FreeSurfer --json").stdout
    )
    assert found["assessment"]["figures"]["accuracy"]["value"] == pytest.approx(right.mean())
    assert "learned from" in found["review"]["cautions"][0]


def test_the_file_carries_the_cards_figures_whatever_the_jobs():
    run(f"learn score {LEARN} --folds 2 --jobs 1")
    rules = plainrule.load("model.rules")
    assert card()["ruleset"]["sha256"] == rules.sha256
    assert rules.file.statements[0].figures[0].value.value == round(
        100 * card()["assessment"]["figures"]["sensitivity"]["value"], 1
    )
    run(f"learn score {LEARN} --folds 2 --jobs 2")
    assert plainrule.load("model.rules") == rules


def test_a_perfect_column_stops_the_run_unless_it_is_named():
    rewrite(CDR=lambda frame: frame["dementia"] / 2)
    assert "`CDR`" in run(f"learn tree {LEARN}", status=1).output
    run(f"learn tree {LEARN} --use 'C*'", status=1)
    assert not Path("model.rules").exists()
    assert "`CDR` (1.00)" in run(f"learn tree {LEARN} --use CDR,age --folds 0").output


def test_visits_are_grouped_and_unlabelled_rows_counted_without_being_asked():
    rewrite(subject=lambda frame: frame.index // 2, dementia=lambda frame: frame["dementia"].mask(frame.index < 4))
    assert "4 of 120 rows" in run(f"learn likelihood {LEARN}").output
    assert (card()["review"]["cases"], card()["assessment"]["people"]) == (116, 58)


def test_a_site_is_a_subgroup_and_like_a_serial_number_no_predictor():
    rewrite(site=lambda frame: frame["dementia"].map({0: "north", 1: "south"}), nr=range(120))
    run(f"learn score {LEARN} --folds 2")
    assert {"site", "nr"}.isdisjoint(feature["header"] for feature in card()["features"])
    assert {item["factor"] for item in card()["assessment"]["subgroups"]} == {"Sex", "Age", "Site"}


def test_a_sidecar_gives_labels_and_codes():
    rewrite(memory=lambda frame: frame["memory"].map({"good": 1, "poor": 2}))
    Path("cohort.json").write_text('{"memory": {"LongName": "Recall", "Levels": {"1": "good", "2": "poor"}}}')
    run(f"learn score {LEARN} --use memory --folds 0")
    assert 'input memory "Recall" is one of good, poor, coded 1 as good, 2 as poor' in Path("model.rules").read_text()


def test_a_revision_names_its_parent_and_its_card_shows_both():
    run(f"learn likelihood {LEARN} --use medial_temporal")
    revision = "--parent model.rules --note 'Add <memory>'"
    run(f"learn tree cohort.csv --target dementia {revision} --card html,pdf -o new.rules")
    new, page = plainrule.load("new.rules"), Path("new.card.html").read_text()
    assert (new.version, new.file.header.parents[0].sha256) == ("1.1.0", plainrule.load("model.rules").sha256)
    assert "Parent: dementia-likelihood 1.0.0" in page
    assert "Add &lt;memory&gt;" in page
    assert Path("new.card.pdf").read_bytes().startswith(b"%PDF")


def test_another_cohort_may_spell_its_labels_otherwise():
    run(f"learn likelihood {LEARN} --folds 0")
    validate = "validate model.rules cohort.csv --target dementia --json"
    before = json.loads(run(validate).stdout)["assessment"]["figures"]
    run(f"{validate} --positive 0", status=2)
    rewrite(dementia=lambda frame: frame["dementia"].map({0: "C", 1: "A"}))
    assert "--positive" in run(validate, status=2).output
    assert json.loads(run(f"{validate} --positive A").stdout)["assessment"]["figures"] == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--use agee", "did you mean `age`?"),
        ("--use dementia", "is the target"),
        ("--folds 1", "--folds is 2 or more"),
        ("--sensitivity 0.9 --miss-cost 2", "only one of"),
        ("--codes sex", "CODE=MEANING"),
        ("--card docx", "no format `docx`"),
        ("-o cohort.csv", "is also an input"),
    ],
)
def test_wrong_usage_is_named_and_writes_nothing(options, message):
    assert message in run(f"learn score {LEARN} {options}", status=2).output
    assert [path.name for path in Path().iterdir()] == ["cohort.csv"]


def test_zhengs_cutoff_on_oasis_gives_the_counts_worked_out_beforehand(data):
    options = "--target dementia --where 'age is at least 60' --measured-with FreeSurfer --json"
    found = json.loads(run(f"validate alzheimer-mtl {data}/oasis/oasis1.csv {options}").stdout)["assessment"]
    assert [item["answers"] for item in found["classes"]] == [[25, 70, 0], [4, 89, 0]]
    assert found["figures"]["auc"]["value"] == pytest.approx(0.7633, abs=5e-5)


def test_where_takes_a_missing_value_code_for_a_gap_unless_it_names_the_code():
    rewrite(age=lambda frame: frame["age"].mask(frame.index < 10, -999))
    young = int(pd.read_csv("cohort.csv")["age"].between(0, 80).sum())
    assert "reads -999 in `age` as missing" in run(f"learn score {LEARN} --folds 0 --where 'age is at most 80'").output
    assert card()["review"]["cases"] == young
    run(f"learn score {LEARN} --folds 0 --where 'age is not -999'")
    assert card()["review"]["cases"] == 110


@pytest.mark.parametrize("use", ["*hippocampus", "*hippocampus --adjust-for age"])
def test_someone_known_to_be_younger_than_the_cohort_was_chosen_to_be_gets_no_answer(use):
    run(f"learn likelihood {LEARN} --folds 0 --use {use} --where 'age is at least 65 and sex is F or sex is M'")
    assert "require" not in Path("model.rules").read_text()
    run(f"learn likelihood {LEARN} --folds 0 --use {use} --where 'age is at least 65 and sex is F'")
    rules, case = plainrule.load("model.rules"), {"left_hippocampus": 2000, "right_hippocampus": 2000}
    outcomes = [rules.evaluate(case | {"age": age}).decisions["prediction"].outcome for age in (64, 65, None)]
    # Hippocampi this small are abnormal at any age.
    assert outcomes == ["undetermined", "1", "1"]
    run("check model.rules")


def test_a_gap_that_only_the_final_model_minds_is_pointed_out(data):
    options = "--target dementia --where 'age is at least 60' --use SES,left_thalamus --card none -o model.rules"
    assert (
        "It reads `SES`, which 10% of the cohort lacks" in run(f"learn score {data}/oasis/oasis1.csv {options}").output
    )


@pytest.mark.parametrize("beside", [[], ["age"]])
def test_people_who_were_never_measured_are_left_out_of_learning_but_not_of_validation(beside):
    cohort = pd.read_csv("cohort.csv").dropna().head(90)
    cohort[["ID", "dementia", *beside]].to_csv("labels.csv", index=False)
    cohort.drop(columns=["dementia", "age", "sex"]).head(54).to_csv("means.csv", index=False)
    said = run("learn likelihood means.csv labels.csv --target dementia --folds 0 --card json -o model.rules").output
    assert "in no table of measurements: 36 of 90 labelled rows" in said
    assert "over a quarter" not in said
    assert card()["review"]["cases"] == 54
    found = json.loads(run("validate model.rules means.csv labels.csv --target dementia --json").stdout)
    assert found["assessment"]["figures"]["undetermined"]["value"] == pytest.approx(36 / 90)
    assert "learned from" in " ".join(found["review"]["cautions"])


def test_someone_who_lacks_only_one_of_the_tables_of_measurements_stays():
    cohort = pd.read_csv("cohort.csv")
    cohort.drop(columns="noise").to_csv("cohort.csv", index=False)
    cohort[["ID", "noise"]].head(20).to_csv("extra.csv", index=False)
    run(f"learn likelihood extra.csv {LEARN} --folds 0")
    assert card()["review"]["cases"] == 120


def test_a_constant_number_is_not_called_a_class():
    rewrite(volume=3.5)
    assert "`volume` is always `3.5`" in run("learn formula cohort.csv --target volume -o model.rules", 1).output
