"""A learned rule set answers whenever a gap or a censored result cannot matter."""

import numpy as np
import pandas as pd

import plainrule
from plainrule.cases.descriptions import Description
from plainrule.cohorts.columns import Column, typed_column
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import read_target
from plainrule.models import Score
from plainrule.models.validation.answers import Answers, run
from plainrule.models.validation.assessment import figures


def cohort():
    chance = np.random.default_rng(0)
    table = pd.DataFrame({"strong": chance.normal(50, 10, 400).round(), "weak": chance.integers(0, 2, 400)})
    ill = (table["strong"] - 50) / 3 + 1.5 * table["weak"] + chance.logistic(size=400) > 0.75
    return table, np.where(ill, "ill", "healthy")


def test_a_gap_that_cannot_matter_leaves_the_class_and_no_probability():
    table, labels = cohort()
    model = Score(positive="ill").fit(table, labels)
    given, either = model.predict(table.assign(weak=np.nan)), [model.predict(table.assign(weak=at)) for at in (0, 1)]
    assert given.tolist() == np.where(either[0] == either[1], either[0], "undetermined").tolist()
    assert 0.5 < (given != "undetermined").mean() < 1
    assert np.isnan(model.predict_proba(table.assign(weak=np.nan))).all()


def test_figures_count_the_answers_that_have_no_probability():
    table, labels = cohort()
    rules = Score(positive="ill").fit(table, labels).rule_set_
    gappy = table.assign(weak=table["weak"].where(table.index < 100))
    study = Study.of(gappy, read_target("class", labels, ["ill"], Description()), np.arange(400), {})
    found = figures(Answers.of(rules, run(rules, gappy), study.target.meanings), study.target.codes, study.people, 1)
    assert found.class_only > 150
    assert found.auc_label == "AUC, on the 100 with a probability"


def test_a_censored_result_is_learned_from_and_answered():
    table, labels = cohort()
    table["strong"] = [">58" if value > 58 else value for value in table["strong"]]
    model = Score(positive="ill").fit(table, labels)
    assert set(model.predict(table[table["strong"] == ">58"])) == {"ill"}


def test_groups_named_by_a_limit_stay_categories():
    column = typed_column("band", np.array(["<65", ">=65"] * 10, object), Description())
    assert isinstance(column, Column)
    assert column.declared.categories == ("<65", ">=65")


def test_a_cohort_file_keeps_its_censored_results(tmp_path):
    table, labels = cohort()
    table["strong"] = [">58" if value > 58 else value for value in table["strong"]]
    table.assign(dx=labels).to_csv(tmp_path / "cohort.csv", index=False)
    chosen = {"target": "dx", "positive": "ill", "where": "strong is above 35", "folds": 0, "jobs": 1}
    rules = plainrule.learn("score", tmp_path / "cohort.csv", **chosen).rules
    kept = sum(cell == ">58" or cell > 35 for cell in table["strong"])
    assert dict(rules.file.header.origin)["cohort"].startswith(f"{kept} cases")
    assert rules.evaluate({"strong": ">58", "weak": 1}).decisions["prediction"].outcome == "ill"
