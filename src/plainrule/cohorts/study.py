"""A labelled cohort, as learners and validation take it."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeGuard, assert_never, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from typing_extensions import TypeVar

from plainrule.arrays import Flags, Floats, Integers
from plainrule.cases.descriptions import Description
from plainrule.cohorts.columns import UNNAMED_CODES, Column, Unusable, has_unnamed_codes, read_column
from plainrule.cohorts.roles import is_covariate
from plainrule.cohorts.target import NO_LABEL, ClassTarget, Kind, NumberTarget, Target, TimeTarget
from plainrule.engine.cells import BLANKS, cell_text
from plainrule.errors import Option, PlainruleError
from plainrule.words import listed

LEAST_PEOPLE_PER_CLASS = 5
LEAST_PEOPLE = 2 * LEAST_PEOPLE_PER_CLASS
LEAST_EVENTS = 20

Kind_co = TypeVar("Kind_co", bound=Target, default=ClassTarget, covariant=True)
"""The kind of target. A bare `Study` has classes, and a `Study[Target]` has any kind."""


@dataclass(frozen=True, eq=False)
class Study(Generic[Kind_co]):
    """Its columns are read only when asked for, so a fold's categories and codes come from its own rows."""

    frame: pd.DataFrame
    """The columns that may become predictors."""
    target: Kind_co
    people: Integers
    """Rows with the same number are never parted by a fold."""
    descriptions: Mapping[str, Description]
    headers: tuple[str, ...]
    """Every header of the table, since an input must not read the wrong one."""
    sha256: str
    covariates: pd.DataFrame | None = None
    """The columns of age, sex and head size, which a reference allows for even if they predict nothing."""

    @staticmethod
    def of(
        table: pd.DataFrame, target: Kind, people: Integers, descriptions: Mapping[str, Description]
    ) -> "Study[Kind]":
        """The table's labelled rows."""
        content = pd.util.hash_pandas_object(table, index=False).to_numpy().astype("<u8").tobytes()
        digest = hashlib.sha256(content + target.content).hexdigest()
        covariates = [header for header in table.columns if is_covariate(header)]
        whole = Study(table, target, people, descriptions, tuple(table.columns), digest, table[covariates])
        labelled = target.strata != NO_LABEL
        return whole if labelled.all() else whole.rows(labelled)

    def __len__(self) -> int:
        return len(self.people)

    def rows(self, rows: NDArray[Any]) -> Self:
        covariates = None if self.covariates is None else self.covariates.iloc[rows]
        return replace(
            self,
            frame=self.frame.iloc[rows],
            target=cast(Kind_co, self.target.rows(rows)),
            people=self.people[rows],
            covariates=covariates,
        )

    def only(self, headers: Iterable[str]) -> Self:
        return replace(self, frame=self.frame[list(headers)])

    @cached_property
    def _read(self) -> list[Column | Unusable]:
        return [self.read(header) for header in self.frame.columns]

    def read(self, header: str) -> Column | Unusable:
        column = read_column(header, self.frame[header], self.descriptions.get(header, Description()))
        return Unusable(header, UNNAMED_CODES) if isinstance(column, Column) and has_unnamed_codes(column) else column

    @cached_property
    def columns(self) -> list[Column]:
        return [column for column in self._read if isinstance(column, Column)]

    @property
    def unusable(self) -> list[Unusable]:
        return [column for column in self._read if isinstance(column, Unusable)]

    @property
    def coded(self) -> list[str]:
        """The columns that could be predictors once their codes were named."""
        return [column.header for column in self.unusable if column.reason == UNNAMED_CODES]

    def arrays(self) -> tuple[Floats, list[int]]:
        """The predictors' values, rows by columns, and the number of categories of each, 0 for a number."""
        values = np.array([column.values for column in self.columns]).T
        return values, [len(column.declared.categories) for column in self.columns]

    @property
    def head_count(self) -> int:
        return len(np.unique(self.people))

    def check_learnable(self) -> None:
        _check_size(self.target, self.people)
        if not self.columns:
            reasons = listed(f"`{column.header}` is {column.reason}" for column in self.unusable[:5])
            raise PlainruleError(f"no column is left to learn from{reasons and ': '}{reasons}")


def has_classes(study: Study[Target]) -> TypeGuard[Study]:
    return isinstance(study.target, ClassTarget)


def has_number(study: Study[Target]) -> TypeGuard[Study[NumberTarget]]:
    return isinstance(study.target, NumberTarget)


def has_times(study: Study[Target]) -> TypeGuard[Study[TimeTarget]]:
    return isinstance(study.target, TimeTarget)


def _check_size(target: Target, people: Integers) -> None:
    def check(rows: Flags | slice, least: int, found: str, wanting: str, remedy: str) -> None:
        if (count := len(np.unique(people[rows]))) < least:
            cases = f"{count} independent case{'' if count == 1 else 's'}"
            if (size := len(people[rows])) > count:
                cases += f" (its {size:,} rows repeat people)"
            problem = f"too few cases: `{target.header}` is {found} in {cases}, and {wanting} needs at least {least}"
            raise PlainruleError(problem, remedy)

    match target:
        case ClassTarget():
            remedy = "add cases, leave that class out with " + Option("where")
            remedy += ", or merge classes with " + Option("positive")
            for code, category in enumerate(target.classes):
                check(target.codes == code, LEAST_PEOPLE_PER_CLASS, listed(category.labels, "or"), "each class", remedy)
        case NumberTarget():
            check(slice(None), LEAST_PEOPLE, "known", "a formula", "add cases")
        case TimeTarget():
            found = f"{listed(target.labels, 'or')}, the event,"
            check(target.events, LEAST_EVENTS, found, "a survival score", "add cases, or follow them for longer")
        case _:
            assert_never(target)


def link_rows(size: int, keys: Sequence[ArrayLike]) -> Integers:
    """A number for each row, shared by rows that agree in any key. A blank agrees with nothing.

    >>> link_rows(4, [["a", "a", "b", ""], [1, 2, 2, 3]]).tolist()
    [0, 0, 0, 1]
    """
    rows, firsts = [np.arange(size)], [np.arange(size)]
    for key in keys:
        if np.shape(key) != (size,):
            raise PlainruleError(f"{np.size(key)} groups were given for {size} rows", "give one for each row")
        texts = pd.Series([cell_text(cell).casefold() for cell in np.asarray(key, object).tolist()])
        _, first, codes = np.unique(pd.factorize(texts)[0], return_index=True, return_inverse=True)
        filled = ~texts.isin(BLANKS).to_numpy()
        rows.append(np.flatnonzero(filled))
        firsts.append(first[codes][filled])
    return linked_pairs(size, np.concatenate(rows), np.concatenate(firsts))


def linked_pairs(size: int, rows: Integers, others: Integers) -> Integers:
    """A number for each row, shared by the rows that these pairs connect."""
    links = coo_array((np.ones(len(rows)), (rows, others)), shape=(size, size))
    return connected_components(links, directed=False)[1].astype(np.intp)
