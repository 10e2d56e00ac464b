"""A card as a reviewer reads it: its figures follow from its predictions, and it names nobody."""

import json
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.metrics import brier_score_loss, roc_auc_score

import plainrule
from plainrule.errors import PlainruleError
from tests.cohorts import people, saved


def cohort(size=240):
    table = people(size, ill=0.4).drop(columns="intracranial (mm3)")
    return table.assign(id=[f"=name{at}" for at in range(size)])


@pytest.fixture(scope="module")
def card():
    return plainrule.learn("score", cohort(), target="dementia", jobs=1)


def test_the_figures_follow_from_the_predictions(card):
    table, found = card.predictions, card.findings.assessment.figures
    assert (table.id.tolist(), table.event.tolist()) == (cohort().id.tolist(), cohort().dementia.tolist())
    assert found.auc.value == pytest.approx(roc_auc_score(table.event, table.probability))
    assert found.accuracy.value == pytest.approx((table.prediction == table.observed).mean())
    women = table[(cohort().sex == "female").to_numpy()]
    (group,) = (group.figures.calibration for group in card.findings.assessment.subgroups if group.name == "female")
    assert group.brier.value == pytest.approx(brier_score_loss(women.event, women.probability))
    fit = sm.Logit(women.event, sm.add_constant(logit(women.probability))).fit(disp=0)
    assert group.slope.value == pytest.approx(fit.params.iloc[1])


def test_repeats_show_a_spread_and_narrow_no_interval(card):
    table, once = card.predictions, plainrule.learn("score", cohort(), target="dementia", repeats=1)
    areas = [roc_auc_score(table.event, table[f"probability{end}"]) for end in ("", "_repeat_2", "_repeat_3")]
    assert card.findings.repeats[0].values == pytest.approx(areas)
    assert len(set(areas)) == 3
    assert (card.findings.assessment, card.rules, once.findings.repeats) == (once.findings.assessment, once.rules, ())


def test_the_json_has_the_sample_size_the_cohort_and_each_item_of_the_checklist(card):
    found, events = json.loads(card.to_json()), int(cohort().dementia.sum())
    size = found["sample_size"]
    assert (size["people"], size["events"], size["parameters"], size["per_parameter"]) == (240, events, 4, events / 4)
    assert not size["is_enough"]
    assert [cases for _, cases in found["cohort"]["groups"]] == [240, 240 - events, events]
    numbers = {int(part.strip("abcdefg– ") or 0) for item in found["checklist"] for part in item["item"].split(",")}
    # Item 24 is for a study that updates a model.
    assert numbers - {0} == set(range(1, 28)) - {24}


def test_predictions_are_private_and_stay_text_and_no_card_names_anyone(card, tmp_path):
    card.save(*(tmp_path / f"out.{suffix}" for suffix in ("csv", "html", "json")))
    assert stat.S_IMODE((tmp_path / "out.csv").stat().st_mode) == 0o600
    assert pd.read_csv(tmp_path / "out.csv").id[7] == "'=name7"
    assert not any("name7" in (tmp_path / f"out.{suffix}").read_text() for suffix in ("html", "json"))
    with pytest.raises(PlainruleError, match="no held-out predictions"):
        plainrule.learn("likelihood", cohort(), target="dementia", folds=0).save(tmp_path / "none.csv")


def test_predictions_never_replace_the_cohort(plainrule):
    table = saved(cohort(), "cohort.csv")
    before = Path(table).read_text()
    plainrule("learn", "score", table, "--target", "dementia", "-o", "s.rules", "--predictions", table, code=2)
    assert (Path(table).read_text(), Path("s.rules").exists()) == (before, False)


def test_validate_names_a_miscalibration_and_too_few_events(card):
    text = repr(plainrule.validate(card.rules, people(400, seed=5, ill=0.1), target="dementia"))
    assert "Its probabilities run too high" in text
    assert "too few for a precise evaluation" in text


def test_a_lone_member_of_a_subgroup_is_not_shown(card):
    table = people(100, seed=5, ill=0.4).assign(site=["far", *["near"] * 99])
    assert "far" not in plainrule.validate(card.rules, table, target="dementia").to_json()


def test_each_of_several_classes_is_calibrated_against_the_rest():
    table = cohort(150).assign(kind=lambda table: np.where(table.age > 80, "old", table.dementia.astype(str)))
    found = plainrule.learn(
        "tree", table.drop(columns="dementia"), target="kind", select=False, leaf_size=10, repeats=1
    )
    brier = brier_score_loss(found.predictions.observed == "1", found.predictions.probability_1)
    assert found.findings.assessment.classes[1].figures.calibration.brier.value == pytest.approx(brier)
    assert "Calibration plot of old" in found._repr_html_()


def test_learn_and_compare_count_an_undetermined_case_alike():
    table = cohort(200)[["hippocampus (mm3)", "dementia"]]
    table.loc[::5, "hippocampus (mm3)"] = np.nan
    learned = plainrule.learn("likelihood", table, target="dementia", repeats=1).findings.assessment.figures
    options = {"models": "likelihood", "repeats": 1, "learning_curves": False, "jobs": 1}
    (compared,) = json.loads(plainrule.compare(table, target="dementia", **options).to_json())["standings"]
    assert learned.undetermined.value == 0.2
    assert learned.accuracy.value == pytest.approx(compared["figures"]["accuracy"]["value"])
    assert learned.accuracy.value == pytest.approx(0.8 * learned.accuracy_when_answered.value)


def test_the_card_of_norms_finds_a_site_that_measures_low(plainrule):
    table = people(400).drop(columns="dementia").assign(site=["low", "a", "b", "c"] * 100)
    table.loc[table.site == "low", "hippocampus (mm3)"] *= 0.85
    plainrule("learn", "norms", saved(table, "c.csv"), "--use", "hippocampus", "-o", "n.rules", "--card", "html,json")
    found = json.loads(Path("n.card.json").read_text())
    ages = [group["pooled"]["controls"] for group in found["subgroups"] if group["factor"] == "Age"]
    assert (len(ages), sum(ages)) == (3, found["calibration"]["hippocampus"]["controls"])
    assert "(site low) lie under the 5th" in found["misfits"][0]
    curve = found["curves"][0]
    truth = 4200 - 0.45 * (np.array(curve["ages"]) - 45) ** 2
    assert curve["centiles"][1] == pytest.approx(0.96 * truth, rel=0.05)
    assert "Some centiles do not fit" in Path("n.card.html").read_text()
