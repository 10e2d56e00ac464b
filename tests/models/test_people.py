"""One person's rows stay in one fold, and no person can be read from what is learned. All rows are synthetic."""

import re

import numpy as np
import pandas as pd
import pytest

import plainrule
from plainrule.cohorts.missing import missing_codes
from plainrule.cohorts.people import people_of

PERSON = np.repeat(np.arange(40), 4)


def visits(noise):
    random = np.random.default_rng(0)
    values = random.normal(100, 5, (40, 6))[PERSON] + random.normal(0, noise, (len(PERSON), 6))
    return pd.DataFrame(values.round(1), columns=list("abcdef"))


@pytest.mark.parametrize(
    "table",
    [
        visits(0.1),
        visits(4).assign(anything=PERSON * 7919 % 1000),
        visits(4).assign(who=[f"P{number}" for number in PERSON]),
        visits(50).assign(study_id=PERSON + 500),
        visits(50).set_axis([f"sub-{number}_ses-{row % 4}.long.sub-{number}" for row, number in enumerate(PERSON)]),
        visits(50).assign(scan_id=[f"OAS_{number}_MR{row % 4}" for row, number in enumerate(PERSON)]),
    ],
    ids=["near twins", "a number", "a name", "an id", "BIDS sessions", "numbered scans"],
)
def test_repeated_people_are_found_from_the_data(table):
    assert people_of(table, [])[0].tolist() == PERSON.tolist()


@pytest.mark.parametrize("is_in_order", [True, False])
def test_visits_years_apart_are_kept_together_though_no_column_says_whose(is_in_order):
    random = np.random.default_rng(0)
    rows = np.arange(len(PERSON)) if is_in_order else random.permutation(len(PERSON))
    person, table = PERSON[rows], visits(2).iloc[rows].reset_index(drop=True)
    groups = people_of(table, [], random.permutation(40)[person] % 2)[0]
    pairs = np.triu(person[:, None] == person, 1)
    assert (groups[:, None] == groups)[pairs].mean() > (0.95 if is_in_order else 0.6)
    assert len(set(groups)) >= 15


def test_neither_gaps_nor_a_strong_effect_nor_sorting_make_twins():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300, 4)), columns=list("abcd")).sort_values("a", ignore_index=True)
    labels = (table["a"] * table["b"] + table["c"] > 0).to_numpy(int)
    table.loc[random.random(300) < 0.3, ["b", "c", "d"]] = np.nan
    assert len(set(people_of(table, [], labels)[0])) == 300


@pytest.mark.parametrize("seed", range(5))
def test_a_small_class_is_not_taken_for_one_person(seed):
    labels = np.arange(30) % 3
    table = pd.DataFrame(np.random.default_rng(seed).normal(3 * np.eye(3)[labels]), columns=list("abc"))
    assert len(set(people_of(table, [], labels)[0])) == 30


@pytest.mark.parametrize("seed", range(5))
def test_strangers_of_one_age_with_correlated_measurements_stay_apart(seed):
    random = np.random.default_rng(seed)
    age = random.integers(50, 90, 300)
    table = pd.DataFrame(age[:, None] + random.normal(0, 1 + seed, (300, 5)), columns=list("abcde")).assign(age=age)
    assert len(set(people_of(table, [])[0])) == 300


def test_labels_drawn_at_random_for_each_person_are_not_learned():
    table = visits(0.1).assign(dx=np.random.default_rng(1).permutation(40)[PERSON] % 2)
    card = plainrule.learn("tree", table, target="dx", select=False, leaf_size=5, jobs=1)
    assert card.findings.assessment.figures.auc.low < 0.5
    assert "160 rows form 40 groups" in repr(card)


def test_no_person_can_be_read_from_a_rule_file_or_its_card():
    random, ill = np.random.default_rng(0), np.arange(80) % 2
    table = pd.DataFrame({"name": [f"Synthetic {n}" for n in range(80)], "size": random.normal(5 - ill), "dx": ill})
    table["referrer"] = ["relative of Synthetic 5", *np.where(random.random(79) < 0.2 + 0.6 * ill[1:], "A", "B")]
    card = plainrule.learn("score", table, target="dx", where='name is not "Synthetic 9"', folds=2, jobs=1)
    assert "referrer" in card.rules.plan.inputs
    assert not re.search(r"Synthetic \d", card.rules.text + card.to_json())


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*range(15, 31), -4, 88, 95, 96, 98], [-4, 88, 95, 96, 98]),
        ([*range(60, 100)], []),
        ([*range(50, 110), 0, 0], [0]),
        ([*range(60)], []),
        ([*range(200, 230), *[0] * 20], []),
        ([*[0, 1] * 20, 9, 8], [8, 9]),
        ([*range(10)] * 4, []),
        ([*np.linspace(0.4, 3, 30), -1, 888.8], [-1, 888.8]),
    ],
    ids=[
        "MMSE",
        "ages",
        "blood pressures",
        "pack years",
        "days from baseline",
        "yes or no",
        "a rating to 9",
        "creatinine",
    ],
)
def test_codes_and_impossible_zeros_are_no_measurements(values, codes):
    assert missing_codes(np.array(values, float)) == codes


def test_a_table_of_labels_that_is_sorted_by_grade_has_no_repeated_people():
    grades = np.repeat([0, 0.5, 1, 2], [100, 70, 28, 2])
    table = pd.DataFrame({"cdr": grades, "dementia": (grades > 0).astype(int)})
    people, _, grounds = people_of(table, [], table["dementia"].to_numpy())
    assert (len(set(people)), grounds) == (200, [])


def test_a_real_effect_in_many_columns_makes_no_twins_of_strangers(data):
    old = pd.read_csv(data / "oasis" / "oasis1.csv").query("age >= 60").dropna(subset="dementia")
    volumes, ill = old.loc[:, "BrainMaskVol":], old["dementia"].to_numpy(int)
    for seed in range(10):
        rows = np.random.default_rng(seed).permutation(len(old))[:150]
        assert people_of(volumes.iloc[rows], [], ill[rows])[2] == []
