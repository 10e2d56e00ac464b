"""The rows that a score is fitted on, and their inner folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from plainrule.arrays import Flags, Floats, Integers
from plainrule.cohorts.folds import stratified_folds
from plainrule.errors import PlainruleError

_FOLDS = 5
# One to learn from while another is held out.
_LEAST_PEOPLE_PER_CLASS = 2
# With fewer people the luck of one deal into folds shows in the calibration, so they are dealt twice.
_FEW_PEOPLE = 300
# Past this many held-out rows of the rarer class, further folds would cost time and change nothing.
_ENOUGH_HELD_OUT = 2000


@dataclass(frozen=True, slots=True)
class TrainingRows:
    X: Floats
    levels: Integers
    y: Floats
    person: Integers

    @classmethod
    def checked(cls, X: ArrayLike, levels: ArrayLike, y: ArrayLike, groups: ArrayLike | None) -> Self:
        X, levels, y = np.asarray(X, np.float64), np.asarray(levels, np.intp), np.asarray(y, np.float64)
        person = np.arange(len(y)) if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
        if X.shape != (len(y), len(levels)) or len(person) != len(y) or not len(levels):
            raise PlainruleError(
                f"A table of shape {X.shape} came with {len(y)} labels, {len(person)} groups and {len(levels)} levels. "
                "Give at least one column, a label and a group for each row, and a level for each column."
            )
        if not np.isin(y, (0, 1)).all():
            raise PlainruleError("A score needs the label 0 or 1 in every row. Leave out rows that have no label.")
        people = min(len(np.unique(person[y == label])) for label in (0, 1))
        if people < _LEAST_PEOPLE_PER_CLASS:
            raise PlainruleError(
                f"A score needs at least {_LEAST_PEOPLE_PER_CLASS} people in each class, but one class has {people}. "
                "Add cases of that class."
            )
        for column, (values, count) in enumerate(zip(X.T, levels, strict=True)):
            usable = np.isin(values, np.arange(count)) if count else np.isfinite(values)
            if len(bad := np.flatnonzero(~usable & ~np.isnan(values))):
                wanted = f"a code from 0 to {count - 1}" if count else "a finite number"
                raise PlainruleError(f"Row {bad[0]}, column {column} holds {values[bad[0]]}. Give {wanted}, or NaN.")
        return cls(X, levels, y, person)

    @property
    def rows_per_person(self) -> float:
        """How many rows count as one independent observation."""
        return len(self.person) / int(np.count_nonzero(np.bincount(self.person)))

    def subset(self, rows: Flags) -> Self:
        return replace(self, X=self.X.T.compress(rows, axis=1).T, y=self.y[rows], person=self.person[rows])

    def with_even_gaps(self, random: np.random.Generator) -> Self:
        """Hide values until each column is missing equally often in both classes.

        A gap then says nothing about the class, so no weight, centre or choice of column can learn from it.
        """
        X = np.array(self.X, order="F")
        # One order for all columns, so that those which are missing together are hidden together.
        classes = [random.permutation(np.flatnonzero(self.y == label)) for label in (0, 1)]
        for column in np.flatnonzero(np.isnan(X).any(axis=0)):
            known = [rows[~np.isnan(X[rows, column])] for rows in classes]
            share = min(len(some) / len(rows) for some, rows in zip(known, classes, strict=True))
            for some, rows in zip(known, classes, strict=True):
                X[some[round(share * len(rows)) :], column] = np.nan
        return replace(self, X=X)

    def held_out_rows(self, random: np.random.Generator) -> Iterator[Flags]:
        """Stratified folds that keep each person whole, and leave both classes to learn from."""
        share_positive = np.bincount(self.person, self.y) / np.bincount(self.person)
        rarer_per_fold = min(self.y.sum(), (1 - self.y).sum()) / _FOLDS
        for _ in range(2 if len(share_positive) < _FEW_PEOPLE else 1):
            fold_of_row = stratified_folds(share_positive, random.random(len(share_positive)), _FOLDS)[self.person]
            for fold in range(min(_FOLDS, int(np.ceil(_ENOUGH_HELD_OUT / rarer_per_fold)))):
                held_out = fold_of_row == fold
                if held_out.any() and np.ptp(self.y[~held_out]) > 0:
                    yield held_out
