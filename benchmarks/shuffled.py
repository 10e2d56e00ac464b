"""With labels drawn at random for each person, how often does a learner's interval lie above chance?

shuffled.py [ROUNDS [LEARNER...]] runs every quick learner once a round on each kind of repeats, and each slow one on
one kind in four. A 95 % interval should lie above 0.5 in 2.5 % of runs. It ends with how the public tables are grouped.
"""

import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from measuring import SHARED_DATA
from scipy.stats import binomtest

import plainrule
from plainrule.cohorts.people import people_of
from plainrule.errors import PlainruleError

CHANCE = 0.025
QUICK = {"likelihood": {}, "tree": {"select": False, "leaf_size": 5}, "score": {}, "points": {}, "survival": {}}
SLOW = {"formula": {"evaluations": 5000}, "stack": {"population": 10, "generations": 2}, "auto": {}}
OASIS_COLUMNS = ["sex", "age", "EDUC", "oasis_eTIV_cm3", "nWBV", "Left-Hippocampus", "Right-Hippocampus"]
ONE_ROW_EACH = {
    "tables/breast-wisconsin": "Class",
    "tables/darwin-alzheimer": "class",
    "tables/dermatology": "class",
    "tables/fcon1000": "sex",
    "tables/heart-cleveland": "num",
    "tables/heart-hungarian": "num",
    "tables/hypothyroid": "Class",
    "tables/mammographic-mass": "severity",
    "tables/spectf": "abnormal",
    "tables/support2": "hospdead",
    "tables/wdbc": "malignant",
    "survival/gbsg2": "event",
    "survival/heart-failure": "event",
    "oasis/oasis1": "dementia",
    "norms/ixi-synthseg": "sex",
    "norms/oasis2-synthseg": "dementia",
}
Repeats = tuple[pd.DataFrame, np.ndarray]


def visits(random: np.random.Generator, kept: float, people: int = 60, most: int = 5) -> Repeats:
    """Six measurements, of whose variance a person keeps this share from one visit to the next."""
    person = np.repeat(np.arange(people), random.integers(1, most + 1, people))
    lasting, passing = random.normal(size=(people, 6))[person], random.normal(size=(len(person), 6))
    values = 100 + 10 * (lasting * kept**0.5 + passing * (1 - kept) ** 0.5)
    return pd.DataFrame(values.round(1)).add_prefix("m"), person


def oasis(_: np.random.Generator) -> Repeats:
    table = pd.read_csv(SHARED_DATA / "oasis/oasis2.csv")
    return table[OASIS_COLUMNS], pd.factorize(table["subject"])[0]


def kind(source: Callable[..., Repeats], random: np.random.Generator, *, named: bool, mixed: bool) -> Repeats:
    table, person = source(random)
    if named:
        table = table.assign(kennung=random.permutation(1000)[person])
    order = random.permutation(len(table)) if mixed else np.arange(len(table))
    return table.iloc[order].reset_index(drop=True), person[order]


SOURCES = {"rescans": partial(visits, kept=0.98), "years apart": partial(visits, kept=0.8), "OASIS-2": oasis}
KINDS = {
    "no repeats": partial(kind, partial(visits, kept=1, people=150, most=1), named=False, mixed=False),
    **{
        f"{name}, {form}": partial(kind, source, named=named, mixed=mixed)
        for name, source in SOURCES.items()
        for form, named, mixed in (("any header", True, True), ("no column", False, False), ("no order", False, True))
    },
}


def is_above_chance(learner: str, repeats: Repeats, random: np.random.Generator) -> bool | None:
    """By the AUC or C-index, or by beating the majority class, as the file would claim it. None if the run stops."""
    table, person = repeats
    labels = random.permutation(person.max() + 1)[person] % (3 if learner == "stack" else 2)
    table, target = table.assign(dx=labels), {"target": "dx"}
    if learner == "survival":
        table["days"] = random.exponential(1000, person.max() + 1).round()[person] + 1
        target = {"time": "days", "event": "dx", "horizon": "365 days"}
    try:
        card = plainrule.learn(learner, table, folds=3, repeats=1, jobs=1, **target, **(QUICK | SLOW)[learner])
    except PlainruleError:
        return None
    return not card.findings.validation.is_no_better_than_chance


def rate(name: str, results: list[bool | None]) -> str:
    counts = Counter(results)
    is_chance = binomtest(counts[True], len(results), CHANCE, "greater").pvalue >= 0.05
    verdict = f"target {CHANCE:.1%} within binomial error, {'met' if is_chance else 'MISSED'}"
    return f"{name}: above chance in {counts[True]} of {len(results)} runs, {counts[None]} stopped ({verdict})"


def is_grouped(table: pd.DataFrame, target: str) -> bool:
    people = people_of(table.drop(columns=target), [], pd.factorize(table[target])[0])[0]
    return len(set(people)) < len(table)


def grouped_wrongly() -> str:
    random, whole, parts = np.random.default_rng(0), [], []
    for name, target in ONE_ROW_EACH.items():
        table = pd.read_csv(SHARED_DATA / f"{name}.csv")
        whole.append(is_grouped(table, target))
        for _ in range(10):
            columns = random.permutation(table.columns.drop(target))[: random.integers(3, 21)]
            start = random.integers(max(1, len(table) - 200))
            parts.append(is_grouped(table[[*columns, target]][start : start + random.integers(60, 400)], target))
    found = f"{sum(whole)} of {len(whole)}; random rows and columns of them: {sum(parts)} of {len(parts)}"
    return f"Public tables of one row a person that are grouped: {found}"


def main(rounds: int, learners: list[str]) -> None:
    warnings.simplefilter("ignore")
    results: dict[tuple[str, str], list[bool | None]] = {}
    for number in range(rounds):
        for at, name in enumerate(KINDS):
            for position, learner in enumerate(QUICK | SLOW):
                if learner in learners and (learner in QUICK or (number + at + position) % 4 == 0):
                    random = np.random.default_rng([number, at, position])
                    found = is_above_chance(learner, KINDS[name](random), random)
                    results.setdefault((learner, name), []).append(found)
    for name in [*learners, *KINDS]:
        if chosen := [found for key, runs in results.items() if name in key for found in runs]:
            print(rate(name, chosen))
    print(grouped_wrongly())


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2, sys.argv[2:] or [*QUICK, *SLOW])
