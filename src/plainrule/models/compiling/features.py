"""The model's columns, as numbers and as the inputs of a rule file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from plainrule.arrays import Floats
from plainrule.cases.descriptions import Description
from plainrule.cohorts.columns import Column, read_column
from plainrule.cohorts.labels import label_of
from plainrule.cohorts.naming import fresh_name
from plainrule.cohorts.roles import name_and_unit
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import ClassTarget
from plainrule.engine.headers import HeaderMatcher
from plainrule.errors import PlainruleError
from plainrule.models.compiling.fitted import LOG_ODDS, FittedModel, ScalingStep, scaled_formula
from plainrule.models.drafting.draft import Inputs
from plainrule.models.validation.results import ESTIMATE, PREDICTION, PROBABILITY
from plainrule.rules import syntax as s
from plainrule.rules.building import commented
from plainrule.rules.names import identifier
from plainrule.words import listed

_TRUTHS = ("no", "yes")


def model_frame(fitted: FittedModel, data: Any) -> pd.DataFrame:
    """The model's columns in its order: by name where it knows their names, else as they come."""
    if not isinstance(data, pd.DataFrame) and np.ndim(data) != 2:
        raise PlainruleError(f"the data must be a DataFrame or a dense 2-D array, not this `{type(data).__name__}`")
    frame = pd.DataFrame(data)
    if not len(frame):
        raise PlainruleError("the data has no rows", "give the cases that the model was fitted on")
    if repeated := [f"`{header}`" for header, count in Counter(map(str, frame.columns)).items() if count > 1]:
        raise PlainruleError(f"the data has more than one column {listed(repeated[:10])}", "give each its own name")
    named = not isinstance(frame.columns, pd.RangeIndex)
    names = fitted.columns or getattr(fitted.final, "feature_names", None)
    if named and names is not None:
        if not (absent := [f"`{name}`" for name in names if name not in frame.columns]):
            return frame[list(names)]
        if fitted.columns:
            raise PlainruleError(f"the model was fitted on columns that the data lacks: {listed(absent[:10])}")
    if frame.shape[1] != fitted.width:
        raise PlainruleError(
            f"the model was fitted on {fitted.width} columns and the data has {frame.shape[1]}", "give the same columns"
        )
    return frame if named or names is None else frame.set_axis(list(names), axis="columns")


def model_column(header: str, cells: "pd.Series[Any]") -> Column:
    """A column of numbers, or of truths, which the model counts as 0 and 1."""
    kind = infer_dtype(cells.astype(object) if isinstance(cells.dtype, pd.CategoricalDtype) else cells)
    if kind not in ("floating", "integer", "mixed-integer-float", "boolean", "empty"):
        raise PlainruleError(f"the column `{header}` does not hold numbers", "give the data as the model was given it")
    values = np.asarray(cells.astype("Float64").to_numpy(np.float64, na_value=np.nan), np.float64)
    values = np.where(np.isfinite(values), values, np.nan)
    if np.isnan(values).all():
        raise PlainruleError(f"the column `{header}` has no values", "give the cases that the model was fitted on")
    stem, unit = name_and_unit(header)
    label = f"Column {stem}" if stem.isdecimal() else label_of(stem)
    if kind == "boolean":
        return Column(header, s.Input("", label, categories=_TRUTHS, codes=(("0", "no"), ("1", "yes"))), values)
    # A learner would leave some columns out, or take them for categories. To this model they are numbers.
    read = read_column(header, pd.Series(values), Description(label))
    if isinstance(read, Column) and not read.declared.categories:
        return read
    return Column(header, s.Input("", label, unit), values)


class ModelInputs:
    """`rows` has NaN for each gap, and `filled` has the column's typical value there."""

    def __init__(self, fitted: FittedModel, data: Any) -> None:
        self.steps = fitted.steps
        self.frame = model_frame(fitted, data).rename(columns=str)
        columns = [model_column(header, self.frame[header]) for header in self.frame.columns]
        unlabelled = ClassTarget("", (), np.zeros(len(self.frame), np.intp))
        self.study = Study(self.frame, unlabelled, np.arange(len(self.frame)), {}, tuple(self.frame.columns), "")
        declared = Inputs.of(columns, self.study, (ESTIMATE, LOG_ODDS))
        self.columns, self.inputs = declared.columns, declared.statements
        self._taken = [ESTIMATE, LOG_ODDS, PREDICTION, PROBABILITY, *(declared.name for declared in self.inputs)]
        self._tables = {
            at: self.new_name(f"{declared.name} number")
            for at, declared in enumerate(self.inputs)
            if declared.categories
        }
        self._truths = np.array([bool(declared.categories) for declared in self.inputs])
        ends = [
            [end.value for end in declared.plausible] if declared.plausible else [0.0, 1.0] for declared in self.inputs
        ]
        self.low, self.high = np.array(ends, np.float64).T
        self.rows = np.column_stack([column.values for column in columns])
        self.typical = self.snapped(np.nanmedian(self.rows, axis=0))
        self.filled = np.where(np.isnan(self.rows), self.typical, self.rows)

    def new_name(self, text: str) -> str:
        """A name for a computed value that nothing else in the file has."""
        self._taken.append(fresh_name(identifier(text), self._taken))
        return self._taken[-1]

    def number_name(self, column: int) -> str:
        return self._tables.get(column, self.inputs[column].name)

    def formula(self, column: int, steps: Sequence[ScalingStep]) -> s.Expression:
        return scaled_formula(self.number_name(column), self.inputs[column].unit, steps, column)

    def read_by(self, statements: Sequence[s.Computed]) -> list[int]:
        """The columns that the statements read."""
        read = _names_read(statements)
        return [at for at, declared in enumerate(self.inputs) if read & {declared.name, self.number_name(at)}]

    def inputs_of(self, statements: Sequence[s.Computed]) -> Inputs:
        used = self.read_by(statements)
        return Inputs(tuple(self.columns[at] for at in used), tuple(self.inputs[at] for at in used))

    def declarations(self, statements: Sequence[s.Computed], probes: Floats) -> list[s.Input | s.Table]:
        """The inputs that the statements read, with ranges that reach every probe, and each truth as a number."""
        used, read = self.read_by(statements), _names_read(statements)
        inputs = [_reaching(self.inputs[at], probes[:, at]) for at in used]
        matcher, reason = HeaderMatcher(inputs), "Not used. Declared so that its column is not taken for another."
        similar = [
            replace(self.inputs[at], comments=commented("input", reason))
            for at in sorted(set(range(len(self.inputs))) - set(used))
            if matcher.match(self.columns[at].header)
        ]
        tables = [_as_number(self.inputs[at], name) for at, name in self._tables.items() if name in read]
        return [*inputs, *similar, *tables]

    def drawn(self, count: int) -> Floats:
        """Seeded rows from all over the plausible ranges."""
        return self.snapped(np.random.default_rng(0).uniform(self.low, self.high, (count, len(self.inputs))))

    def snapped(self, rows: Floats) -> Floats:
        """The rows with 0 or 1 in each column of truths."""
        return np.where(self._truths, rows > 0.5, rows)

    def as_frame(self, rows: Floats) -> pd.DataFrame:
        frame = pd.DataFrame(rows, columns=self.frame.columns)
        return frame.astype(dict.fromkeys(frame.columns[self._truths], bool))


def _names_read(statements: Sequence[s.Computed]) -> set[str]:
    return set(s.names_in(*(term for statement in statements for term in s.terms_of(statement))))


def _reaching(declared: s.Input, values: Floats) -> s.Input:
    if not declared.plausible or not len(values):
        return declared
    low, high = declared.plausible
    ends = replace(low, value=min(low.value, values.min())), replace(high, value=max(high.value, values.max()))
    return replace(declared, plausible=ends)


def _as_number(declared: s.Input, name: str) -> s.Table:
    rows = tuple(s.Row((truth,), s.Number(float(value))) for value, truth in enumerate(declared.categories))
    return s.Table(name, f"{declared.label or declared.name}, as a number", None, (s.Name(declared.name),), rows)
