"""The model's columns as the inputs of a rule file, and rows of them as the model and the file each take them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from plainrule.arrays import Flags, Floats
from plainrule.cases.codes import stated_codes
from plainrule.cohorts.finder import ColumnFinder
from plainrule.cohorts.naming import fresh_name, named_inputs
from plainrule.engine.explanation import FILLED_IN
from plainrule.engine.headers import HeaderMatcher
from plainrule.errors import Option, PlainruleError
from plainrule.models.compiling.columns import model_column, model_frame
from plainrule.models.compiling.features import Feature, scaled
from plainrule.models.compiling.fitted import FittedModel
from plainrule.models.drafting.draft import Inputs
from plainrule.models.validation.results import ESTIMATE, PREDICTION, PROBABILITY
from plainrule.rules import syntax as s
from plainrule.rules.building import commented
from plainrule.rules.names import identifier

LOG_ODDS = "log_odds"
_RESULTS = (
    ESTIMATE,
    LOG_ODDS,
    PROBABILITY,
    FILLED_IN,
    *(PREDICTION + end for end in ("", "_rule", "_needs", "_reason")),
)


@dataclass(frozen=True, slots=True)
class Translation:
    statements: tuple[s.Computed, ...]
    rounding: Callable[[Floats], Floats]
    """For rows of inputs, how far rounding alone can move the estimate or a class's score."""
    probes: Floats | None = None
    """Constructed rows on both sides of each cutoff or guard."""
    results: tuple[s.Expression, ...] = ()
    """What a classifier's decision is still to be made from: a number for each class, or for the second of two."""


class ModelInputs:
    """A row has a number or a category's position for each column. NaN is a gap."""

    def __init__(self, fitted: FittedModel, data: Any, codes: Iterable[str]) -> None:
        self._fitted, self.frame = fitted, model_frame(fitted, data).rename(columns=str)
        headers = list(self.frame.columns)
        self.features: dict[int, list[Feature]] = defaultdict(list)
        for feature in (feature for member in fitted.members for feature in member.features):
            self.features[feature.column].append(feature)
        finder = ColumnFinder(headers, {})
        meanings = {finder.one(name, Option("codes")): levels for name, levels in stated_codes(codes)}
        self.columns = [
            model_column(header, self.frame[header], self.features[at], meanings.get(header, {}))
            for at, header in enumerate(headers)
        ]
        self.inputs = named_inputs(self.columns, headers, _RESULTS)
        self._taken = [*_RESULTS, *(declared.name for declared in self.inputs)]
        self.is_category = np.array([bool(column.levels) for column in self.columns])
        self.low, self.high = np.array([_ends(declared) for declared in self.inputs], np.float64).T
        self.rows = np.column_stack([column.values for column in self.columns])
        self.typical = self.snapped(np.nanmedian(self.rows, axis=0))
        self.takes_gaps = self._gaps_taken()
        blank = [self.frame[one.header].isna() | self.frame[one.header].isin([one.marker]) for one in self.columns]
        self.unusable = np.isnan(self.rows) & ~(np.column_stack(blank) & self.takes_gaps)
        """The cells of the data for which the file has no answer, though the model may have one."""
        self.filled = np.where(self.unusable, self.typical, self.rows)

    def _gaps_taken(self) -> Flags:
        """The columns whose gaps are imputed or encoded, unless another step refuses them first."""

        def is_answered(gaps: Flags) -> bool:
            try:
                self.ask("predict", np.where(gaps, np.nan, self.typical)[None])
            except PlainruleError:
                return False
            return True

        handled = np.array([column.handles_gaps for column in self.columns])
        if is_answered(handled):
            return handled
        return np.array([alone.any() and is_answered(alone) for alone in np.diag(handled)])

    def new_name(self, text: str) -> str:
        """A name for a computed value that nothing else in the file has."""
        self._taken.append(fresh_name(identifier(text), self._taken))
        return self._taken[-1]

    def by_category(self, feature: Feature) -> Floats:
        return np.array([feature.of(level) for level in self.columns[feature.column].levels])

    def for_gap(self, feature: Feature) -> float:
        return feature.of(self.columns[feature.column].marker) if self.takes_gaps[feature.column] else np.nan

    def for_values(self, feature: Feature, values: Floats) -> Floats:
        """The feature, given numbers or positions that are not gaps."""
        if self.is_category[feature.column]:
            return self.by_category(feature)[values.astype(np.intp)]
        if feature.is_indicator:
            return np.full(len(values), feature.of(self.typical[feature.column]))
        return scaled(values, feature.scalings)

    def transformed(self, features: Sequence[Feature], rows: Floats) -> Floats:
        """The rows as a final model is given them."""
        gaps, values = np.isnan(rows), np.nan_to_num(rows)
        return np.column_stack(
            [
                np.where(gaps[:, one.column], self.for_gap(one), self.for_values(one, values[:, one.column]))
                for one in features
            ]
        )

    def if_given(self, column: int, *tests: s.Condition) -> list[s.Condition]:
        """Tests of a value, which fail for a gap that the pipeline deals with."""
        given = [s.Not(self.is_missing(column))] if self.takes_gaps[column] else []
        return [*given, *tests]

    def is_missing(self, column: int) -> s.Condition:
        return s.Missing(s.Name(self.inputs[column].name))

    def is_one_of(self, column: int, positions: Iterable[int]) -> s.Condition:
        declared = self.inputs[column]
        return s.Membership(s.Name(declared.name), tuple(declared.categories[at] for at in sorted(positions)))

    def read_by(self, statements: Sequence[s.Computed]) -> list[int]:
        """The columns that the statements read."""
        read = set(s.names_in(*(term for statement in statements for term in s.terms_of(statement))))
        return [at for at, declared in enumerate(self.inputs) if declared.name in read]

    def only(self, used: Sequence[int]) -> Inputs:
        """These columns, and any other whose header one of them would read by mistake."""
        inputs = [self.inputs[at] for at in used]
        matcher, reason = HeaderMatcher(inputs, 2), "Not used. Declared so that its column is not taken for another."
        similar = [
            replace(self.inputs[at], comments=commented("input", reason))
            for at in sorted(set(range(len(self.inputs))) - set(used))
            if matcher.match(self.columns[at].header)
        ]
        return Inputs(tuple(self.columns[at] for at in used), (*inputs, *similar))

    def drawn(self, count: int) -> Floats:
        """Seeded rows from all over the plausible ranges."""
        return self.snapped(np.random.default_rng(0).uniform(self.low, self.high, (count, len(self.inputs))))

    def snapped(self, rows: Floats) -> Floats:
        """The rows with a whole position in each column of categories."""
        return np.where(self.is_category, np.rint(rows), rows)

    def as_frame(self, rows: Floats) -> pd.DataFrame:
        """The rows as the file reads them."""
        cells = (_cells(rows[:, at], one.categories, np.nan) for at, one in enumerate(self.inputs))
        return pd.DataFrame(dict(zip(self.frame.columns, cells, strict=True)))

    def ask(self, method: str, rows: Floats) -> Any:
        """What the user's own object answers."""
        table = pd.DataFrame({at: self._model_cells(at, rows[:, at]) for at in range(len(self.columns))})
        names = self._fitted.columns
        given = table.set_axis(names, axis="columns") if names else table.to_numpy()
        try:
            return getattr(self._fitted.whole, method)(given)
        except ValueError as error:
            remedy = "give the data as the model was given it"
            raise PlainruleError(f"the model does not take these cases: {error}", remedy) from error

    def _model_cells(self, at: int, values: Floats) -> Any:
        if self.features[at]:
            return _cells(values, self.columns[at].levels, self.columns[at].marker)
        # A column that never reaches the model must still get past the steps before it is dropped.
        cells = self.frame.iloc[:, at]
        return cells.iloc[np.full(len(values), cells.notna().argmax())].reset_index(drop=True)


def _ends(declared: s.Input) -> list[float]:
    return (
        [end.value for end in declared.plausible] if declared.plausible else [0, max(len(declared.categories) - 1, 0)]
    )


def _cells(values: Floats, levels: Sequence[Any], marker: Any) -> "pd.Series[Any]":
    if not levels:
        return pd.Series(np.where(np.isnan(values), marker, values))
    cells = np.array([*levels, marker], object)[np.nan_to_num(values, nan=-1).astype(np.intp)]
    return pd.Series(cells, dtype=object if any(isinstance(level, str) for level in levels) else np.float64)
