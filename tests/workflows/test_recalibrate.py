"""Recalibration at a site whose true risks are known."""

import json
import re
import stat
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import plainrule
from plainrule import recalibrate
from plainrule.engine.examples import failed_examples
from plainrule.errors import PlainruleError
from plainrule.models import compile

COLUMNS = ["marker", "pressure"]
MODELS = {"logistic": LogisticRegression(), "bayes": GaussianNB(), "cart": DecisionTreeClassifier(max_depth=3)}
BY_HAND = """format 2
ruleset by-hand version 1.0.0
input marker plausible 0 to 100
define probability as logistic((marker - 50) / 6)
decide advice
  outcome biopsy, abnormal
  outcome wait, normal
  rule likely
    when probability is at least 0.2
    then biopsy
  otherwise unlikely
    then wait
example "High"
  given marker 60
  expect probability is about 0.841
  expect advice is biopsy
"""


def site(size, intercept=0.0, slope=1.0, seed=0):
    random = np.random.default_rng(seed)
    marker, pressure = random.normal(50, 8, size).round(1), random.normal(130, 15, size).round()
    risk = expit(intercept + slope * ((marker - 50) / 6 + (pressure - 130) / 20))
    return pd.DataFrame({"marker": marker, "pressure": pressure, "ill": (random.random(size) < risk).astype(int)})


NORTH = site(700, intercept=-1.5, slope=0.6, seed=1)


@cache
def parent(kind, **options):
    home = site(400)
    if kind in MODELS:
        return compile(MODELS[kind].fit(home[COLUMNS], home.ill), home[COLUMNS])
    if kind == "by hand":
        return plainrule.RuleSet.parse(BY_HAND)
    budget = {"evaluations": 5000} if kind == "formula" else {}
    return plainrule.learn(kind, home, target="ill", folds=0, **budget, **options).rules


@cache
def child(kind):
    return recalibrate(parent(kind), NORTH, target="ill", site="North")


def decided(rules, table=NORTH):
    return rules.evaluate_table(table[COLUMNS])


@pytest.mark.parametrize("kind", ["score", "points", "likelihood", "tree", "formula", *MODELS, "by hand"])
def test_every_kind_of_file_gets_the_line_that_statsmodels_fits(kind):
    old, card = parent(kind), child(kind)
    log_odds = logit(decided(old).probability.clip(1e-4, 1 - 1e-4).to_numpy())
    fit = sm.Logit(NORTH.ill.to_numpy(), sm.add_constant(log_odds)).fit(disp=0)
    update = card.findings.recalibration
    assert [update.intercept.value, update.slope.value] == pytest.approx(fit.params, abs=1e-3)
    assert decided(card.rules).probability.to_numpy() == pytest.approx(fit.predict(), abs=0.006)
    assert card.rules.file.header.parents[0].sha256 == old.sha256
    assert (card.rules.name, card.rules.version) == (f"{old.name}-north", "1.1.0")
    assert card.rules.file.header.prevalence.value == pytest.approx(100 * NORTH.ill.mean(), abs=0.5)
    assert not list(failed_examples(card.rules))


@pytest.mark.parametrize("kind", ["score", "points", "formula", "logistic", "bayes"])
def test_the_default_cutoff_moves_so_that_a_site_with_few_patients_still_finds_them(kind):
    twice = recalibrate(child(kind).rules, site(300, -3, seed=2), target="ill").rules
    for rules in (child(kind).rules, twice):
        assert (decided(rules).prediction != decided(parent(kind)).prediction).mean() < 0.005


def test_a_risk_that_someone_chose_stays_and_the_answers_follow_the_new_probability():
    edited = plainrule.RuleSet.parse(re.sub(r"(at least|below) 0\.5\n", r"\1 0.25\n", parent("score").text))
    asked = recalibrate(parent("logistic"), site(300, seed=2), target="ill", miss_cost=1).rules
    for old, cutoff in ((parent("score", miss_cost=3), 0.25), (edited, 0.25), (asked, 0.5)):
        card = recalibrate(old, NORTH, target="ill")
        new = decided(card.rules)
        assert ((new.prediction.astype(str) == "1") == (new.probability >= cutoff)).all()
        assert card.findings.recalibration.changed_answers == (decided(old).prediction != new.prediction).sum() > 100
        assert "lowered its sensitivity" in card.rules.file.header.cautions[0]


def test_a_condition_that_was_added_to_a_learned_decision_is_kept():
    text = parent("score").text.replace("at least 0.5\n", "at least 0.5 or marker is above 70\n")
    assert "marker is above 70" in recalibrate(plainrule.RuleSet.parse(text), NORTH, target="ill").rules.text


@pytest.mark.parametrize("kind", ["likelihood", "tree", "cart"])
def test_a_decision_that_reads_no_probability_keeps_its_answers(kind):
    assert decided(child(kind).rules).prediction.equals(decided(parent(kind)).prediction)
    assert "cutoff of 0.5" not in child(kind).rules.text


def test_a_cutoff_that_was_set_for_a_sensitivity_moves_with_the_probability():
    old = parent("score", sensitivity=0.9)
    once = recalibrate(old, NORTH, target="ill").rules
    twice = recalibrate(once, site(300, -3, seed=2), target="ill").rules
    for rules in (once, twice):
        assert (decided(rules).prediction != decided(old).prediction).mean() < 0.005


def test_a_new_cutoff_can_be_asked_for_unless_the_decision_is_not_one():
    answers = decided(recalibrate(parent("likelihood"), NORTH, target="ill", sensitivity=0.9).rules).prediction
    assert (answers[NORTH.ill.to_numpy() == 1].astype(str) == "1").mean() == pytest.approx(0.9, abs=0.01)
    for kind in ("tree", "by hand"):
        with pytest.raises(PlainruleError, match="cannot be moved"):
            recalibrate(parent(kind), NORTH, target="ill", miss_cost=4)


def test_a_file_that_decides_nothing_is_recalibrated_and_still_decides_nothing():
    bare = plainrule.RuleSet.parse(BY_HAND[: BY_HAND.index("decide advice")])
    rules = recalibrate(bare, NORTH, target="ill").rules
    assert decided(rules).probability.equals(decided(child("by hand").rules).probability)
    assert (rules.file.header.parents[0].sha256, "Sensitivity" in rules.text) == (bare.sha256, False)
    assert not rules.decisions
    found = plainrule.validate(bare, NORTH, target="ill").findings.assessment.figures.calibration
    assert found.brier.value == pytest.approx(brier_score_loss(NORTH.ill, expit((NORTH.marker - 50) / 6)))


def test_each_case_is_judged_by_a_line_fitted_without_its_fold():
    card = child("score")
    table = card.predictions
    design, held = sm.add_constant(logit(table.probability_before.to_numpy())), (table.fold == 1).to_numpy()
    fit = sm.Logit(table.event.to_numpy()[~held], design[~held]).fit(disp=0)
    assert table.probability[held].to_numpy() == pytest.approx(fit.predict(design[held]), abs=5e-4)
    before, after = (
        found.figures.calibration for found in (card.findings.recalibration.before, card.findings.assessment)
    )
    assert after.brier.value == pytest.approx(brier_score_loss(table.event, table.probability))
    assert before.brier.value == pytest.approx(brier_score_loss(table.event, table.probability_before))
    assert brier_score_loss(NORTH.ill, decided(card.rules).probability) < after.brier.value < before.brier.value


def test_few_events_update_only_the_intercept_and_copies_are_no_more_events():
    small = NORTH[:120].assign(subject=range(120))
    card = recalibrate(parent("score"), pd.concat([small] * 3, ignore_index=True), target="ill")
    offset = logit(decided(parent("score"), small).probability.to_numpy())
    fit = sm.GLM(small.ill.to_numpy(), np.ones(120), sm.families.Binomial(), offset=offset).fit()
    assert card.findings.recalibration.slope is None
    assert logit(decided(card.rules, small).probability.to_numpy()) - offset == pytest.approx(fit.params[0], abs=1e-3)
    assert (card.predictions.groupby("person").fold.nunique() == 1).all()


@pytest.mark.parametrize("kind", ["score", "likelihood", "logistic"])
def test_a_second_recalibration_is_one_of_the_original(kind):
    later = site(500, intercept=1, slope=1.2, seed=3)
    twice = recalibrate(child(kind).rules, later, target="ill", site="North").rules
    once = recalibrate(parent(kind), later, target="ill", site="North").rules
    assert decided(twice).probability.to_numpy() == pytest.approx(decided(once).probability.to_numpy(), abs=0.003)
    assert (twice.name, twice.version, len(twice.file.header.parents)) == (once.name, "1.2.0", 2)
    assert twice.computed == once.computed


@pytest.mark.parametrize(
    ("cohort", "problem"),
    [
        (site(400), "learned from this very cohort"),
        (NORTH[:25], "too few cases"),
        (NORTH.drop(columns="marker"), "marker is missing"),
        (NORTH.assign(ill=1 - NORTH.ill), "not shown to rank"),
        (site(400, slope=0, seed=4), "not shown to rank"),
    ],
)
def test_cohorts_that_cannot_recalibrate_are_refused(cohort, problem):
    with pytest.raises(PlainruleError, match=problem):
        recalibrate(parent("score"), cohort, target="ill")


def test_the_command_writes_the_child_its_cards_and_private_predictions(plainrule):
    Path("home.rules").write_text(parent("score").text)
    NORTH.to_csv("north.csv", index=False)
    common = "north.csv", "--target", "ill", "-o"
    plainrule("recalibrate", "home.rules", *common, "n.rules", "--card", "html,json", "--predictions", "p.csv")
    assert json.loads(Path("n.card.json").read_text())["recalibration"]["slope"]["high"] < 1
    assert "Before" in Path("n.card.html").read_text()
    assert stat.S_IMODE(Path("p.csv").stat().st_mode) == 0o600
    assert "flatters its calibration" in plainrule("validate", "n.rules", *common[:3]).output
    assert "nothing to recalibrate" in plainrule("recalibrate", "egfr", *common, "e.rules", code=1).output
    plainrule("recalibrate", "home.rules", *common, "home.rules", code=2)
    assert Path("home.rules").read_text() == parent("score").text
