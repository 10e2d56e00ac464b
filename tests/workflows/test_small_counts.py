"""No card or rule file counts the outcomes of fewer than five people, nor lets them be worked out."""

import numpy as np
import pandas as pd
import pytest

import plainrule

SITES = {"north": (100, 40), "south": (90, 30), "east": (40, 20), "island": (12, 2), "rock": (2, 1)}


@pytest.fixture(scope="module")
def cohort():
    random = np.random.default_rng(0)
    rows = [(site, int(at < ill)) for site, (size, ill) in SITES.items() for at in range(size)]
    table = pd.DataFrame(rows, columns=["site", "ill"]).sample(frac=1, random_state=0).reset_index(drop=True)
    return table.assign(marker=random.normal(10 + table.ill, 1))


def test_subgroups_with_few_events_are_merged_and_add_up_to_the_cohort(cohort):
    found = plainrule.learn("score", cohort, target="ill", repeats=1, jobs=1).findings.assessment
    counts = {group.name: (group.figures.cases, group.figures.calibration.observed) for group in found.subgroups}
    assert counts == {"north": (100, 40), "south": (90, 30), "east, island or other": (54, 23)}


def test_so_are_those_of_a_risk_over_time(cohort):
    days = np.random.default_rng(1).integers(1, 100, len(cohort)) + 200 * (1 - cohort.ill)
    options = {"time": "days", "event": "ill", "horizon": 150, "repeats": 1, "jobs": 1}
    found = plainrule.learn("survival", cohort.assign(days=days), **options).findings.survival
    assert sorted(group.figures.events for group in found.subgroups) == [23, 30, 40]


def test_a_reference_does_not_count_a_category_that_few_in_a_class_have(cohort):
    place = cohort.groupby("ill").cumcount()
    table = cohort.assign(
        rash=np.where(place < np.where(cohort.ill, 40, 2), "yes", "no"),
        cough=np.where(place % 4 < 1 + 2 * cohort.ill, "yes", "no"),
    )
    rules = plainrule.learn("score", table, target="ill", folds=0).rules
    assert set(rules.plan.inputs) == {"marker", "rash", "cough"}
    assert {summary.name for summary in rules.file.reference.summaries} == {"marker", "cough"}
