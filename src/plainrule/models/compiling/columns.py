"""The columns that a model was fitted on, each as the input that will read it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from plainrule.cases.descriptions import Description, code_key
from plainrule.cohorts.columns import Column, natural_order, read_column, usual_spellings
from plainrule.cohorts.labels import label_of
from plainrule.cohorts.roles import is_nominal, name_and_unit
from plainrule.engine.cells import cell_text
from plainrule.errors import PlainruleError
from plainrule.models.compiling.features import Feature
from plainrule.models.compiling.fitted import FittedModel
from plainrule.models.drafting.draft import with_range
from plainrule.rules import syntax as s
from plainrule.words import listed

_NUMBERS = ("floating", "integer", "mixed-integer-float", "boolean", "empty")


@dataclass(frozen=True, slots=True, eq=False)
class ModelColumn(Column):
    levels: tuple[Any, ...] = ()
    """The cell that the model knows each category by."""
    marker: Any = math.nan
    """The cell that the model knows a gap by."""
    handles_gaps: bool = False
    """Whether the pipeline says what to do without a value."""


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


def model_column(
    header: str, cells: "pd.Series[Any]", features: Sequence[Feature], meanings: Mapping[str, str]
) -> ModelColumn:
    """`features` are those that are made from this column, and `meanings` names its codes."""
    stem, unit = name_and_unit(header)
    blank = s.Input("", f"Column {stem}" if stem.isdecimal() else label_of(stem))
    if not features:
        return ModelColumn(header, blank, np.zeros(len(cells)))
    marker = _marker(header, features)
    given = cells.astype(object).where(cells.notna() & ~cells.isin([marker]), np.nan)
    if given.isna().all():
        raise PlainruleError(f"the column `{header}` has no values", "give the cases that the model was fitted on")
    kind = infer_dtype(given)
    if kind not in _NUMBERS and not all(feature.encoding or feature.is_indicator for feature in features):
        raise PlainruleError(f"the column `{header}` does not hold numbers", "give the data as the model was given it")
    if kind == "boolean" or kind not in _NUMBERS or meanings or any(feature.encoding for feature in features):
        column = _categories(header, given, blank, _levels(given, features), meanings)
    else:
        column = _numbers(header, given, replace(blank, unit=unit))
    handles_gaps = all(feature.markers and math.isfinite(feature.of(marker)) for feature in features)
    coded = () if pd.isna(marker) or not cell_text(marker) else ((cell_text(marker), None),)
    declared = replace(column.declared, codes=(*column.declared.codes, *coded))
    return replace(column, declared=declared, marker=marker, handles_gaps=handles_gaps)


def _marker(header: str, features: Sequence[Feature]) -> Any:
    markers = {"NaN" if one != one else repr(one): one for feature in features for one in feature.markers}
    if len(markers) > 1:
        raise PlainruleError(
            f"the pipeline tells {listed(markers)} apart in `{header}`, and a rule file has one kind of gap",
            "write every gap as NaN, and fit again",
        )
    return next(iter(markers.values()), math.nan)


def _numbers(header: str, cells: "pd.Series[Any]", declared: s.Input) -> ModelColumn:
    values = cells.to_numpy(np.float64)
    column = Column(header, declared, np.where(np.isfinite(values), values, np.nan))
    # A learner would leave some columns out, or take them for categories. To this model they are numbers.
    read = read_column(header, pd.Series(column.values), Description(declared.label))
    if isinstance(read, Column) and not read.declared.categories:
        column = read
    declared = with_range(column)
    if is_nominal(header):
        declared = replace(declared, plausible=(s.Number(np.nanmin(column.values)), s.Number(np.nanmax(column.values))))
    # A code that the model took for a number is implausible. As a gap, it would be filled in.
    return ModelColumn(header, replace(declared, codes=()), column.values)


def _levels(cells: "pd.Series[Any]", features: Sequence[Feature]) -> list[Any]:
    """The categories that an encoder has seen, less any that only stands for a gap."""
    held = cells.dropna().unique().tolist()
    known = [level for feature in features if feature.encoding for level in feature.encoding.categories]
    stand_ins = [feature.imputation.value for feature in features if feature.imputation]
    levels = [False, True] if infer_dtype(held) == "boolean" else dict.fromkeys(known or held)
    real = (level for level in levels if not pd.isna(level) and (level in held or level not in stand_ins))
    return [
        level
        for level in real
        if level not in features[0].markers and all(math.isfinite(one.of(level)) for one in features)
    ]


def _categories(
    header: str, cells: "pd.Series[Any]", blank: s.Input, levels: list[Any], meanings: Mapping[str, str]
) -> ModelColumn:
    meant = {code_key(code): cell_text(meaning) for code, meaning in meanings.items()}
    texts = [meant.get(code_key(level), cell_text(level)) for level in levels]
    usual = usual_spellings(header, texts)
    names = [usual[text] for text in texts]
    if alike := [repr(level) for level, name in zip(levels, names, strict=True) if names.count(name) > 1]:
        raise PlainruleError(f"the categories {listed(alike)} of `{header}` read the same", "merge them, and fit again")
    ordered = dict(sorted(zip(names, levels, strict=True), key=lambda pair: natural_order(pair[0])))
    codes = tuple((cell_text(level), name) for name, level in ordered.items() if code_key(level) in meant)
    positions = {level: float(at) for at, level in enumerate(ordered.values())}
    values = np.array([positions.get(cell, np.nan) for cell in cells.tolist()])
    if np.isnan(values).all():
        raise PlainruleError(
            f"`{header}` has none of the model's categories", "give the data as the model was given it"
        )
    return ModelColumn(header, replace(blank, categories=tuple(ordered), codes=codes), values, levels=(*positions,))
