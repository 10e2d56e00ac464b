"""The people in a cohort: which rows are one person's, so that no fold parts them, and what could name them."""

import re
from typing import Any

import pandas as pd

from plainrule.arrays import Integers
from plainrule.cohorts.roles import is_date, is_id, is_site, names_a_person
from plainrule.cohorts.study import LEAST_PEOPLE, LEAST_PEOPLE_PER_CLASS, link_rows
from plainrule.cohorts.twins import adjacent_twins, likeness, near_twins, standardised
from plainrule.cohorts.where import Where
from plainrule.words import listed

_SESSION = re.compile(r"(?<=\w)[-_. ](ses-\w+|(session|visit|scan|run|mri?|tp|[vt])[-_ ]?\d+)([-_.].*)?$", re.I)
_MOST_ROWS_EACH = 30
_ALIKE = "measurements too alike to be different people's"


def people_of(
    table: pd.DataFrame, stated: list[str], labels: Integers | None = None
) -> tuple[Integers, list[str], list[str]]:
    """A number for each row's person, the columns that name people, and each ground for the grouping in words.

    Folds must never part a person, so given the `labels` that they are for, a group may hold several people.
    """
    headed = (header for header in table.columns if names_a_person(header))
    repeating = (name for name in headed if LEAST_PEOPLE_PER_CLASS < table[name].nunique() < table[name].count())
    named = list(dict.fromkeys([*stated, *repeating]))
    keys: dict[str, Any] = {f"`{header}`": table[header] for header in named}
    if table.index.has_duplicates:
        keys["their id"] = table.index
    ids = [header for header in table.columns if is_id(header)]
    for name, cells in ({"their id": table.index.to_series()} | {f"`{name}`": table[name] for name in ids}).items():
        stems = cells.astype(str).str.replace(_SESSION, "", regex=True).where(cells.notna())
        if stems.nunique() < cells.nunique() and _may_name_people(stems):
            keys[f"{name} without the session"] = stems
    if not keys:
        keys, header = _from_likeness(table, ids, labels)
        named += [header] if header and table[header].dtype.kind not in "fiu" else []
    return link_rows(len(table), list(keys.values())), named, list(keys)


def _may_name_people(cells: "pd.Series[Any]") -> bool:
    counts = cells.value_counts()
    return len(counts) >= LEAST_PEOPLE and 1 < counts.iloc[0] <= _MOST_ROWS_EACH


def _from_likeness(table: pd.DataFrame, ids: list[str], labels: Integers | None) -> tuple[dict[str, Any], str | None]:
    """Each row's person by its ground, and the column that gives it, if one does."""
    repeating = [str(name) for name, cells in table.items() if not is_date(str(name)) and _may_name_people(cells)]
    if header := next((name for name in repeating if name in ids), None):
        return {f"`{header}`": table[header]}, header
    numbers = table.drop(columns=ids).select_dtypes("number")
    scores = standardised(numbers)
    # A few ties are what any measurement has.
    tied = [name for name in repeating if name not in numbers or _is_too_tied(table[name])]
    alike = {name: likeness(table[name], scores.drop(columns=name, errors="ignore").to_numpy()) for name in tied}
    if header := max(filter(alike.__getitem__, alike), key=alike.__getitem__, default=None):
        return {f"`{header}`": table[header]}, header
    people = None if labels is None else adjacent_twins(scores.to_numpy(), labels)
    people = near_twins(numbers, labels) if people is None else people
    return {} if people is None else {_ALIKE: people}, None


def _is_too_tied(numbers: "pd.Series[Any]") -> bool:
    is_whole = not (numbers.dropna() % 1).any()
    return bool(numbers.nunique() <= (0.9 if is_whole else 2 / 3) * numbers.count())


def recorded_condition(where: str, table: pd.DataFrame) -> str:
    """A condition that chose rows, as a rule file or card may print it: in outline only, if it could name a person."""
    condition = Where(where)
    private = [name for name in condition.names if is_id(name) or is_date(name)]
    for header, cells in table.select_dtypes(exclude=["number", "bool"]).items():
        if (names := condition.reads(str(header))) and not is_site(str(header)):
            counts = cells.value_counts()
            private += names if len(counts) >= LEAST_PEOPLE or (counts == 1).any() else []
    return (
        f"a condition on {listed(dict.fromkeys(private))} held (not recorded, as it may name people)"
        if private
        else where
    )
