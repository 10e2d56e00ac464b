"""`learn survival`, and what `validate`, `recalibrate` and `report` do with its file, on cohorts of known hazards."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import plainrule as api

OPTIONS = {"time": "months", "event": "status", "repeats": 1, "jobs": 1}
FLAGS = ("--time", "months", "--event", "status")


def hazard(frame):
    """For each month."""
    return 0.01 * np.exp(0.05 * (frame["age"] - 65) + 0.8 * (frame["smoker"] == "yes") - 0.1 * (frame["albumin"] - 40))


def cohort(size=600, seed=0, factor=1.0):
    random = np.random.default_rng(seed)
    columns = {"age": random.normal(65, 10, size), "albumin": random.normal(40, 5, size)}
    frame = pd.DataFrame(columns | {f"noise_{name}": random.normal(50, 5, size) for name in "abc"}).round(1)
    frame["smoker"] = random.choice(["no", "yes"], size)
    times, ends = random.exponential(1 / (factor * hazard(frame))), random.uniform(6, 96, size)
    return frame.assign(months=np.minimum(times, ends).round(1), status=np.where(times < ends, "dead", "alive"))


@pytest.fixture(scope="module")
def card():
    return api.learn("survival", cohort(), horizon=["5y", "1 year"], **OPTIONS)


def test_the_file_gives_the_true_risks_at_each_horizon_although_many_are_censored(card):
    new = cohort(seed=1)
    results = card.rules.evaluate_table(new)
    for name, months, whole in (("risk", 60, 1), ("risk_5_years", 60, 100), ("risk_1_year", 12, 100)):
        assert np.abs(results[name].to_numpy() / whole - (1 - np.exp(-months * hazard(new)))).mean() < 0.04
    assert {"age", "albumin", "smoker"} <= card.rules.plan.inputs.keys()
    assert not re.search(r"\b(min|max)\(", card.rules.text)


def test_the_card_holds_the_true_hazard_ratio_and_curves_that_part(card):
    found = card.findings.survival
    smoking = next(weight.refitted for weight in card.findings.weights if weight.label.startswith("Smoker"))
    assert smoking.low < 0.8 < smoking.high
    assert all(figure.low < 1 < figure.high for figure in (found.figures.slope, found.figures.observed_to_expected))
    assert [group.name for group in found.groups] == ["Lower risk", "Intermediate risk", "Higher risk"]
    assert np.all(np.diff([group.figures.observed.value for group in found.groups]) > 0.1)
    at_risk = np.sum([[count for _, count in group.at_risk] for group in found.groups], axis=0)
    assert at_risk[[0, 2]].tolist() == [600, (cohort()["months"] >= 12 * found.groups[0].at_risk[2][0]).sum()]


def test_the_command_writes_a_file_that_passes_check_and_reports_a_patient(plainrule):
    cohort(250).to_csv("cohort.csv", index=False)
    Path("patient.csv").write_text("id,age,albumin,smoker,noise_a,noise_b,noise_c\nS1,85,31,yes,50,50,50\n")
    arguments = ("--horizon", "3 years", "--repeats", 1, "--folds", 3, "--card", "html,json", "-o", "m.rules")
    assert "C-index" in plainrule("learn", "survival", "cohort.csv", *FLAGS, *arguments).output
    assert "3 examples passed" in plainrule("check", "m.rules").output
    page = Path("m.card.html").read_text()
    assert all(
        text in page for text in ("Kaplan-Meier curves", "Hazard ratio", "Proportional hazards", "events for each")
    )
    assert json.loads(Path("m.card.json").read_text())["survival"]["horizons"][0]["phrase"] == "within 3 years"
    plainrule("report", "m.rules", "patient.csv", "--format", "html", "-o", "reports")
    assert re.search(
        r"Higher risk.*risk of death is [\d.]+\s% within 3\syears", Path("reports/S1.html").read_text(), re.S
    )


def test_a_site_with_twice_the_hazard_in_other_units_is_seen_and_recalibrated(card):
    site = cohort(seed=2, factor=2)
    table = site.assign(fu_days=site.pop("months") * 30.4375, status=site["status"].map({"alive": 1, "dead": 2}))
    options = {"time": "fu_days", "event": "status", "positive": 2}
    assert "within 1 year run too low" in repr(api.validate(card.rules, table, **options))
    child = api.recalibrate(card.rules, table, site="North", **options).rules
    risks = child.evaluate_table(site)["risk_1_year"].to_numpy() / 100
    assert np.abs(risks - (1 - np.exp(-24 * hazard(site)))).mean() < 0.04
    assert (child.version, child.file.header.parents[0].sha256) == ("1.1.0", card.rules.sha256)


def test_a_site_whose_follow_up_is_too_short_or_has_no_unit_is_refused(card):
    short = cohort(seed=2).query("months < 30")
    with pytest.raises(api.PlainruleError, match="5 years, is past the follow-up"):
        api.validate(card.rules, short, time="months", event="status")
    assert (
        len(api.validate(card.rules, short, time="months", event="status", horizon="1y").findings.survival.horizons)
        == 1
    )
    with pytest.raises(api.PlainruleError, match="`t` does not say its unit"):
        api.validate(card.rules, short.rename(columns={"months": "t"}), time="t", event="status")
    with pytest.raises(api.PlainruleError, match="needs two columns"):
        api.recalibrate(card.rules, short, target="status")


@pytest.mark.parametrize(
    ("change", "options", "said"),
    [
        (lambda frame: frame, {"horizon": "20y"}, "20 years, is past the follow-up"),
        (lambda frame: frame, {"horizon": "1d"}, "too few events: 0 came within 1 day"),
        (lambda frame: frame, {"horizon": None}, "a risk needs a time"),
        (lambda frame: frame, {"sensitivity": 0.9}, "has no cutoff"),
        (lambda frame: frame.head(25), {}, "a survival score needs at least 20"),
        (lambda frame: frame.assign(x=frame["months"] * 30), {}, "`x` looks like a follow-up time"),
        (lambda frame: frame.assign(x=frame["status"].str[0]), {}, "label in disguise"),
    ],
)
def test_what_cannot_give_an_honest_risk_is_refused(change, options, said):
    with pytest.raises(api.PlainruleError, match=said):
        api.learn("survival", change(cohort(200)), **OPTIONS | {"horizon": "2y"} | options)


def test_an_age_at_the_end_of_follow_up_is_refused():
    frame = cohort(200)
    frame["age2"] = frame["age"] + frame["months"] / 12
    with pytest.raises(api.PlainruleError, match="`age2` looks like a follow-up time"):
        api.learn("survival", frame, horizon="2y", **OPTIONS)


def test_risks_that_differ_only_by_fold_have_no_calibration_slope():
    card = api.learn("survival", cohort(), horizon="2y", use="albumin", direction="albumin=+", **OPTIONS)
    assert not card.rules.plan.inputs
    assert card.findings.survival.figures.slope is None


def test_a_column_that_orders_the_events_too_well_is_named():
    frame = cohort(200)
    frame["marker"] = np.random.default_rng(1).normal(0, 0.2, 200) - np.log1p(frame["months"])
    cautions = api.learn("survival", frame, horizon="2y", folds=0, **OPTIONS).findings.review.cautions
    assert "C-index of 0.85 or more: `marker`" in " ".join(cautions)


def test_the_file_says_when_a_competing_event_was_taken_as_censoring():
    frame = cohort(200)
    frame.loc[:30, "status"] = "transplant"
    rules = api.learn("survival", frame, horizon="2y", positive="dead", folds=0, **OPTIONS).rules
    assert "alive or transplant counts as censored" in " ".join(rules.file.header.cautions)


def test_visits_of_one_person_with_outcomes_by_chance_are_no_better_than_chance():
    people = cohort(80).assign(**cohort(80, seed=5)[["months", "status"]], k=[f"k{at}" for at in range(80)])
    visits = pd.concat([people] * 4, ignore_index=True)
    visits["albumin"] += np.random.default_rng(0).normal(0, 0.2, 320)
    found = api.learn("survival", visits, horizon="2y", **OPTIONS).findings.survival
    assert (found.people, found.is_no_better_than_chance) == (80, True)


def test_the_estimator_takes_records_keeps_a_direction_and_leaves_a_gap_unknown():
    frame = cohort(300)
    X, y = frame.drop(columns=["months", "status"]), frame[["status", "months"]].to_records(index=False)
    model = clone(api.models.Survival("2y", direction={"age": "-", "albumin": "-"})).fit(X, y)
    assert "age" not in model.rule_set_.plan.inputs
    assert 0.6 < model.score(X, y) < 0.8
    assert model.predict_risks(X)["2 years"].to_numpy() == pytest.approx(model.predict(X))
    assert np.isnan(model.predict(X.head(1).assign(albumin=np.nan))).all()


def test_a_classifier_given_the_follow_up_stops_and_points_to_survival(plainrule):
    cohort(200).to_csv("cohort.csv", index=False)
    said = plainrule("learn", "score", "cohort.csv", "--target", "status", "-o", "m.rules", code=1).output
    assert "`months` looks like a follow-up time" in said
    assert "plainrule learn survival" in said
    assert not Path("m.rules").exists()
