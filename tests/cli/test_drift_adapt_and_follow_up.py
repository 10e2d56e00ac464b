"""Drift, adaptation and follow-up, as a clinic meets them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from plainrule import load
from plainrule.models import LikelihoodRatio
from plainrule.workflows.clinic.decide import decide
from tests.cohorts import people, saved, scaled

H = "hippocampus (mm3)"
HOME = people(400, ill=0.5)
FIXED = {"SOURCE_DATE_EPOCH": "1767225600"}


@pytest.fixture(scope="module")
def cutoff(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "home.rules"
    path.write_text(LikelihoodRatio(of=[H]).fit(HOME.drop(columns="dementia"), HOME.dementia).rule_set_.text)
    return path


@pytest.fixture
def decided(plainrule, cutoff):
    def run(table, *options, rules=cutoff):
        plainrule("decide", rules, saved(table, "batch.csv"), "-o", "out.csv", *options)
        return pd.read_csv("out.csv", dtype=str)

    return run


def stopped(results):
    return results.prediction_reason.fillna("").str.contains("fit the rules to local healthy controls").tolist()


@pytest.mark.parametrize("factor", [0.001, 0.5, 1.4, 30])
def test_a_change_of_scale_is_stopped_with_the_measurement_and_the_remedy(decided, factor):
    results = decided(scaled(people(30, seed=1, ill=0.5), factor))
    assert set(results.prediction) == {"undetermined"}
    assert all(stopped(results))
    assert f"hippocampus is {'high' if factor > 1 else 'low'}" in results.prediction_reason[0]


@pytest.mark.parametrize(
    "batch",
    [
        people(200, seed=1, ill=1),
        scaled(people(200, seed=1, ill=1), 0.9),
        people(200, seed=1),
        people(200, seed=1, ages=(20, 25)),
        people(200, seed=1, ages=(88, 95), ill=1),
        people(900, seed=1).nlargest(40, "intracranial (mm3)"),
        pd.concat([scaled(people(1, seed=1), 1.4)] * 30).assign(id=range(30)),
    ],
    ids=["patients", "sicker patients", "controls", "young", "old patients", "large heads", "copies of one row"],
)
def test_case_mix_is_not_drift(decided, batch):
    assert "undetermined" not in set(decided(batch).prediction)


def test_random_batches_from_the_rule_sets_own_cohort_pass(cutoff, tmp_path):
    random, rules = np.random.default_rng(0), load(cutoff)
    for size in [5, 10, 20, 100] * 12:
        batch = (HOME[HOME.dementia == 1] if random.random() < 0.5 else HOME).sample(size, random_state=random)
        found = decide(rules, batch).batch.screenings
        assert not any(screening.stopped for screening, _ in found)


def test_a_few_rows_in_another_unit_spoil_only_themselves(decided):
    batch = people(20, seed=1, ill=0.5)
    batch.loc[:7, H] /= 1000
    assert (decided(batch).prediction == "undetermined").tolist() == [True] * 8 + [False] * 12


def test_a_lesser_shift_is_a_caution_in_the_summary_and_in_each_report(plainrule, cutoff):
    batch = saved(scaled(people(60, seed=1), 1.08), "batch.csv")
    said = plainrule("report", cutoff, batch, "-o", "out", "--format", "txt", "--jobs", "1").output
    assert "60 with a caution" in said
    assert "undetermined" not in said
    assert all(
        "differs from the rule set's reference" in " ".join(item.read_text().split()) for item in Path("out").iterdir()
    )


def test_only_the_drifted_site_is_stopped(decided):
    batch = pd.concat([people(20, seed=1).assign(site="North"), scaled(people(20, seed=2), 1.5).assign(site="South")])
    assert stopped(decided(batch)) == [False] * 20 + [True] * 20


def test_a_stopped_report_replays_from_the_log_alone(plainrule, cutoff, tmp_path_factory, monkeypatch):
    plainrule("report", cutoff, saved(scaled(people(12, seed=1), 2), "batch.csv"), "-o", "out", "--format", "json")
    assert "no mix of patients" in json.loads(Path("out/p1-0.json").read_text())["screening"]["stopped"]
    plainrule("log", "backup", "copy.sqlite3")
    monkeypatch.setenv("PLAINRULE_HOME", str(tmp_path_factory.mktemp("elsewhere")))
    assert "12" in plainrule("log", "replay", "--store", "copy.sqlite3").output


@pytest.mark.parametrize("factor", [0.9, 1.4, 50])
def test_adapting_restores_the_home_specificity(plainrule, cutoff, decided, factor):
    controls = saved(scaled(people(150, seed=1), factor), "controls.csv")
    plainrule("adapt", cutoff, controls, "--site", "St Ana", "--measured-with", "Segmenter 2", "-o", "local.rules")
    plainrule("check", "local.rules")
    others = people(1000, seed=2)
    here = decided(scaled(others, factor), "--measured-with", "Segmenter 2", rules="local.rules")
    assert (here.prediction == "0").mean() == pytest.approx((decided(others).prediction == "0").mean(), abs=0.06)
    local, parent = load("local.rules"), load(cutoff)
    assert local.name == f"{parent.name}-st-ana"
    assert local.file.header.parents[0].sha256 == parent.sha256
    assert str(local.file.header.tool) == "Segmenter 2"
    assert 'origin controls "150"' in local.text


def factor_of(path):
    return load(path).evaluate({"hippocampus": 4000}).values["hippocampus_corrected"] / 4000


def test_younger_controls_are_not_taken_for_a_site_offset(plainrule, cutoff):
    plainrule("adapt", cutoff, saved(people(300, seed=1, ages=(58, 66)), "young.csv"), "-o", "local.rules")
    assert factor_of("local.rules") == pytest.approx(1, abs=0.02)


def test_few_controls_shrink_the_correction_and_widen_its_interval(plainrule, cutoff):
    def offset(count):
        table = scaled(people(count, seed=3), 0.97)
        return json.loads(plainrule("adapt", cutoff, saved(table, "c.csv"), "-o", "l.rules", "--json").stdout)[
            "offsets"
        ][0]

    few, many = offset(12), offset(360)
    assert few["applied"] / few["found"] < 0.9 < many["applied"] / many["found"]
    assert few["error"] > 4 * many["error"]


def test_adapting_again_starts_from_the_first_correction(plainrule, cutoff):
    plainrule("adapt", cutoff, saved(scaled(people(300, seed=1), 1.25), "a.csv"), "-o", "a.rules")
    plainrule("adapt", "a.rules", saved(scaled(people(300, seed=2), 2), "b.csv"), "-o", "b.rules")
    assert [factor_of("a.rules"), factor_of("b.rules")] == pytest.approx([0.8, 0.5], rel=0.025)
    assert len(load("b.rules").file.header.parents) == 2


@pytest.mark.parametrize(
    ("controls", "code", "message"),
    [
        (people(9, seed=1), 1, "too few controls"),
        (people(40, seed=1).assign(subject=list("abcdefgh") * 5), 1, "too few controls"),
        (people(40, seed=1, ill=0.5), 2, "some of these are patients"),
    ],
)
def test_unfit_controls_are_refused(plainrule, cutoff, controls, code, message):
    assert message in plainrule("adapt", cutoff, saved(controls, "c.csv"), "-o", "local.rules", code=code).output
    assert not Path("local.rules").exists()


def page(plainrule, rules, *inputs):
    plainrule("report", rules, *inputs, "-o", "page", "--format", "txt")
    return " ".join(next(Path("page").iterdir()).read_text().split())


def test_page_one_says_whether_the_rules_were_checked_on_local_controls(plainrule, cutoff):
    patient = saved(people(1, seed=5), "one.csv")
    assert "not been checked on this site's healthy controls" in page(plainrule, cutoff, patient)
    plainrule("adapt", cutoff, saved(people(40, seed=1), "c.csv"), "--check")
    assert "Checked on 40 of this site's healthy controls" in page(plainrule, cutoff, patient)
    plainrule("adapt", cutoff, saved(scaled(people(40, seed=1), 0.9), "c.csv"), "--check", code=1)
    assert "healthy controls do not fit the rule set" in page(plainrule, cutoff, patient)


@pytest.mark.parametrize("command", ["learn norms", "adapt"])
def test_a_condition_on_age_does_not_pass_patients_off_as_controls(plainrule, cutoff, command):
    mixed = saved(people(80, ill=0.5).rename(columns={"dementia": "Diagnosis"}), "mixed.csv")
    given = [*command.split(), *[cutoff] * (command == "adapt"), mixed, "-o", "n.rules", "--where"]
    assert "`Diagnosis` varies" in plainrule(*given, "age is at least 20", code=2).output
    plainrule(*given, "diagnosis is 0")


def test_norms_are_learned_from_the_named_controls_and_adapted(plainrule, decided):
    cohort = saved(people(1500, ill=0.3), "cohort.csv")
    assert "may be patients" in plainrule("learn", "norms", cohort, "-o", "n.rules", code=2).output
    said = plainrule(
        "learn", "norms", cohort, "--where", "dementia is 0", "--use", "hippocampus", "-o", "n.rules"
    ).output
    assert "under the 5th centile" in said
    plainrule("adapt", "n.rules", saved(scaled(people(200, seed=1), 0.9), "c.csv"), "-o", "local.rules")
    others = scaled(people(3000, seed=2), 0.9)
    before, after = (
        decided(others, rules=item).hippocampus_centile.astype(float) < 5 for item in ("n.rules", "local.rules")
    )
    assert before.mean() > 0.25
    assert after.mean() == pytest.approx(0.05, abs=0.02)
    assert "Not measured at this site" in Path("local.rules").read_text()
    assert "`corrected by" in plainrule("diff", "n.rules", "local.rules", code=1).output


VISIT = {"id": "7", "age": 72, "sex": "F", "eTIV": 1.4e6, "left_hippocampus": 3500, "measured with": "FreeSurfer 6.0"}


@pytest.fixture
def followed(plainrule):
    def run(before, now, *options, code=0):
        earlier, later = (
            saved(pd.DataFrame([VISIT | item]), name) for item, name in ((before, "a.csv"), (now, "b.csv"))
        )
        arguments = ("dementia-volumetry", later, "--previous", earlier, "-o", "out", "--format", "json", *options)
        result = plainrule("report", *arguments, code=code)
        return result.output if code else json.loads(Path("out/7.json").read_text())["follow_up"]

    return run


@pytest.mark.parametrize(
    ("before", "now", "options", "years"),
    [
        ({"scan date": "2024-03-01", "age": 70}, {"scan date": "2026-03-01"}, (), 2),
        ({"scan date": "25/03/2024", "age": 70}, {"scan date": "25 Mar 2026"}, (), 2),
        ({"scan date": "01/03/2024", "age": 70.5}, {"scan date": "02/09/2025"}, (), 1.5),
        ({"age": 71}, {}, ("--interval", "18 months"), 1.5),
    ],
)
def test_a_yearly_change_goes_by_dates_unless_they_are_ambiguous(followed, before, now, options, years):
    found = followed(before, now | {"left_hippocampus": 2900}, *options)
    assert found["years"] == pytest.approx(years, abs=0.01)
    assert found["developments"][0]["yearly"] == pytest.approx(-600 / years, rel=0.01)
    assert found["developments"][0]["course"] == "faster than ageing"


@pytest.mark.parametrize(
    ("before", "reason"),
    [
        ({"age": 70, "measured with": "FreeSurfer 7.4"}, "FreeSurfer 7.4"),
        ({"age": 70, "measured with": "SynthSeg"}, "SynthSeg"),
        ({"age": 74}, "not at least a month before"),
        ({"age": None}, "not known"),
    ],
)
def test_visits_that_cannot_be_compared_are_not(followed, before, reason):
    found = followed(before, {})
    assert not found["developments"]
    assert reason in found["cautions"][0]


def test_an_interval_without_a_unit_is_not_taken_for_years(followed):
    assert "with its unit" in followed({}, {}, "--interval", "18", code=2)


@pytest.mark.parametrize("detail", [{"birth date": "1950-01-02"}, {"sex": "M"}])
def test_another_patients_visit_is_refused(followed, detail):
    found = followed({"age": 70} | detail, {"birth date": "1954-01-02"})
    assert not found["developments"]
    assert "someone else's" in found["cautions"][0]


def test_codes_are_read_in_both_visits(plainrule):
    header = "id,age,sex,eTIV,left_hippocampus\n"
    for sex, options in (("female", ()), ("2", ("--codes", "sex: 1=male, 2=female"))):
        Path("then.csv").write_text(f"{header}p,70.5,{sex},1400000,3500\n")
        Path("now.csv").write_text(f"{header}p,72.5,{sex},1400000,3100\n")
        given = "dementia-volumetry", "now.csv", "--measured-with", "FreeSurfer 6", *options
        plainrule("decide", *given, "-o", f"{sex}.csv")
        plainrule("report", *given, "--previous", "then.csv", "--format", "txt", "--no-log", "-o", sex, env=FIXED)
    assert pd.read_csv("2.csv").left_hippocampus_centile.between(0, 100).all()
    assert Path("2.csv").read_text() == Path("female.csv").read_text()
    assert Path("2/p.txt").read_text() == Path("female/p.txt").read_text()


@pytest.mark.parametrize(("factor", "differ"), [(1, False), (0.92, True)])
def test_validate_sees_in_the_controls_a_shift_that_looks_like_disease(plainrule, cutoff, factor, differ):
    cohort = saved(scaled(people(200, seed=3, ill=0.3), factor), "other.csv")
    said = plainrule("validate", cutoff, cohort, "--target", "dementia").output
    assert ("The controls here differ" in said) is differ
    assert "would stop it" not in said


def test_a_scan_is_not_compared_with_itself(plainrule):
    Path("now.csv").write_text("id,age,sex,eTIV,left_hippocampus\np,72.5,F,1400000,3100\n")
    given = "now.csv", "--previous", "now.csv", "--interval", "2 years", "--measured-with", "FreeSurfer 6"
    assert "the very scan" in plainrule("report", "dementia-volumetry", *given, "--format", "txt", "-o", "out").output
