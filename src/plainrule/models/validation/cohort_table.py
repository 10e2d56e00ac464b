"""Describes a cohort by outcome, in such a way that no one person can be read from the table."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from plainrule.arrays import Flags, Floats, Integers
from plainrule.cases.descriptions import Description
from plainrule.cohorts.columns import Column, read_column
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import NumberTarget, Target, TimeTarget
from plainrule.models.rounding import significant, to_precision
from plainrule.models.validation.reporting import FEWEST_PEOPLE, Characteristic, CohortTable
from plainrule.rules.syntax import Input
from plainrule.words import listed

_MOST_COLUMNS = 30
_MOST_GROUPS = 6
_MOST_CATEGORIES = 12
_PEOPLE_FOR_QUARTILES = 10
_MISSING, _OTHER = "missing", "other"

Level = tuple[list[str], Flags]
"""The names of one or more categories, and their rows."""


def described(study: Study[Target], first: Collection[str] = ()) -> CohortTable:
    """The outcome if it is a number or a time, then age, sex and head size, the columns in `first`, and the others."""
    target, covariates = study.target, pd.DataFrame() if study.covariates is None else study.covariates
    read = (
        read_column(name, covariates[name], study.descriptions.get(name, Description())) for name in covariates.columns
    )
    columns = [column for column in read if isinstance(column, Column) and column.header not in target.headers]
    others = (column for column in study.columns if column.header not in covariates)
    columns += sorted(others, key=lambda column: column.header not in first)
    if isinstance(target, NumberTarget):
        return cohort_table([target.quantity, *columns], {}, study.people)
    if isinstance(target, TimeTarget):
        columns.insert(0, Column(target.time_header, Input("", "Follow-up", target.unit), target.times))
    return cohort_table(columns, target.members, study.people)


def cohort_table(columns: Sequence[Column], outcomes: Mapping[str, Flags], people: Integers) -> CohortTable:
    """The first `_MOST_COLUMNS` of the columns, in all rows and in those of each outcome."""
    if len(outcomes) > _MOST_GROUPS or any(_count(rows, people) < FEWEST_PEOPLE for rows in outcomes.values()):
        outcomes = {}
    groups = [("All", np.ones(len(people), bool)), *outcomes.items()]
    members = [rows for _, rows in groups]
    return CohortTable(
        tuple((name, int(rows.sum())) for name, rows in groups),
        tuple(_described(column, members, people) for column in columns[:_MOST_COLUMNS]),
        max(0, len(columns) - _MOST_COLUMNS),
    )


def _described(column: Column, groups: Sequence[Flags], people: Integers) -> Characteristic:
    values, declared = column.values, column.declared
    label, gaps = declared.label or column.header, np.isnan(values)
    if not declared.categories:
        quartiles = tuple(_quartiles(values[rows & ~gaps], _count(rows & ~gaps, people), values) for rows in groups)
        return Characteristic(label, declared.unit, quartiles, _gap_counts(gaps, groups, people))
    levels = [([name], values == code) for code, name in enumerate(declared.categories)] + [([_MISSING], gaps)]
    named = [
        (names if _count(rows, people) >= FEWEST_PEOPLE or rows is gaps else [_OTHER], rows)
        for names, rows in levels
        if rows.any()
    ]
    for shown in (groups, groups[:1]):
        if len(merged := _merged(named, shown, people, _MOST_CATEGORIES)) > 1:
            counts = ((_title(names), _cases(rows, shown, groups)) for names, rows in merged)
            return Characteristic(label, None, (), tuple(counts))
    return Characteristic(label, None, (), ())


def subgroups_of(
    strata: Mapping[str, Mapping[str, Flags]], outcomes: Sequence[Flags], people: Integers
) -> Iterator[tuple[str, str, Flags]]:
    """Each factor, level and its rows. Levels are merged until none has only a few people with one of `outcomes`.

    Leaving such a level out would not do: its counts are those of the cohort less those of the other levels.
    """
    everyone = np.ones(len(people), bool)
    for factor, levels in strata.items():
        named = [([name], rows) for name, rows in levels.items()]
        if (rest := ~np.any([~everyone, *levels.values()], axis=0)).any():
            named.append(([_OTHER], rest))
        if len(merged := _merged(named, [everyone, *outcomes], people, len(named))) > 1:
            yield from ((factor, _title(names), rows) for names, rows in merged)


def _title(names: Sequence[str]) -> str:
    return listed(dict.fromkeys(names), "or")


def _quartiles(values: Floats, people: int, everyone: Floats) -> tuple[float, float, float] | None:
    """Rounded, since a quartile can be one person's value."""
    if people < _PEOPLE_FOR_QUARTILES:
        return None
    spread = float(np.ptp(np.nanquantile(everyone, [0.25, 0.75])))
    low, middle, high = (
        to_precision(value, spread / 20) if spread else significant(value, 2)
        for value in np.quantile(values, [0.25, 0.5, 0.75])
    )
    return low, middle, high


def _gap_counts(
    gaps: Flags, groups: Sequence[Flags], people: Integers
) -> tuple[tuple[str, tuple[int | None, ...]], ...]:
    if not gaps.any():
        return ()
    safe = (shown for shown in (groups, groups[:1]) if not any(_is_rare(rows, shown, people) for rows in (gaps, ~gaps)))
    return ((_MISSING, _cases(gaps, next(safe, ()), groups)),)


def _merged(levels: Sequence[Level], groups: Sequence[Flags], people: Integers, most: int) -> list[Level]:
    """The rare levels as one, with as many of the next smallest as it takes for that one not to be rare."""
    order = sorted(
        range(len(levels)), key=lambda at: (not _is_rare(levels[at][1], groups, people), levels[at][1].sum())
    )
    rare = sum(_is_rare(rows, groups, people) for _, rows in levels)
    pooled = max(rare, len(levels) - most + 1 if len(levels) > most else 0)
    if not pooled:
        return list(levels)
    while _is_rare(rows := np.any([levels[at][1] for at in order[:pooled]], axis=0), groups, people):
        if (pooled := pooled + 1) > len(levels):
            return []
    names = [name for at in sorted(order[:pooled]) for name in levels[at][0]]
    if len(set(names)) > 3:
        names = [_OTHER, *([_MISSING] if _MISSING in names else [])]
    return [*(levels[at] for at in sorted(order[pooled:])), (names, rows)]


def _cases(rows: Flags, shown: Sequence[Flags], groups: Sequence[Flags]) -> tuple[int | None, ...]:
    return tuple(int((rows & group).sum()) if at < len(shown) else None for at, group in enumerate(groups))


def _is_rare(rows: Flags, groups: Sequence[Flags], people: Integers) -> bool:
    return any(0 < _count(rows & group, people) < FEWEST_PEOPLE for group in groups)


def _count(rows: Flags, people: Integers) -> int:
    return int(np.count_nonzero(np.bincount(people[rows])))
