"""Turns a column into the input that would read it, and reads it as the engine will."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plainrule.arrays import Floats
from plainrule.cases.descriptions import Description
from plainrule.cases.numbers import are_limits
from plainrule.cohorts.labels import label_for
from plainrule.cohorts.missing import missing_codes
from plainrule.cohorts.roles import is_age, is_date, is_id, is_never_zero, is_nominal, is_sex, name_and_unit
from plainrule.engine.cells import BLANKS, CellReader, CellStatus, cell_text, read_number, split_censored
from plainrule.engine.column_intake import plain_numbers, read_distinct
from plainrule.errors import Option, PlainruleError
from plainrule.rules import syntax as s
from plainrule.rules.phrases import number_text
from plainrule.rules.units import unit_named

MOST_CATEGORIES = 50
UNNAMED_CODES = "in codes that are not named"
_LEAST_SHARE_OF_NUMBERS = 0.8
_LEAST_ROWS_FOR_REMARKS = 20
_LONGEST_CATEGORY = 60
_OLDEST_YEARS = 120
_LARGEST = 1e100
_SAMPLED_CELLS = 500
_DATE = re.compile(r"\d{4}-\d\d(-\d\d.*)?|\d{1,4}[/.-](\d{1,2}|[a-z]{3})[/.-]\d{2,4}\b.*|\d\d?:\d\d(:\d\d)?", re.I)


@dataclass(frozen=True, slots=True, eq=False)
class Column:
    """A predictor. `values` holds numbers or the positions of categories, and NaN where there is none."""

    header: str
    declared: s.Input
    values: Floats
    unreadable: int = 0
    """How many cells hold something that is neither a value nor a gap."""
    censored: int = 0
    """How many cells, such as `>1700`, give only a limit. That limit is their value, which keeps their rank."""

    def rows(self, rows: NDArray[Any]) -> "Column":
        return replace(self, values=self.values[rows])


@dataclass(frozen=True, slots=True)
class Unusable:
    header: str
    reason: str


def read_column(header: str, cells: "pd.Series[Any]", description: Description) -> Column | Unusable:
    """The column as a predictor, whose input has no name yet, or the reason why it can be none."""
    if is_id(header):
        return Unusable(header, "an identifier")
    if is_date(header) or cells.dtype.kind == "M" or _holds_dates(cells):
        return Unusable(header, "a date")
    if isinstance(cells.dtype, pd.CategoricalDtype):
        description = replace(description, categorical=True)
    column = typed_column(header, cells.to_numpy(), description)
    if isinstance(column, Unusable):
        return column
    column = _without_remarks(column)
    known = column.values[~np.isnan(column.values)]
    if not len(known):
        return Unusable(header, "empty")
    if known.min() == known.max():
        return Unusable(header, "constant")
    return Unusable(header, "too large or too small to compute with") if is_extreme(known) else column


def has_unnamed_codes(column: Column) -> bool:
    """Whether a column such as sex is in bare numbers, which another table may use the other way round."""
    categories = column.declared.categories
    numbered = [text for text in categories if read_number(text)[0].status is CellStatus.GIVEN]
    return is_nominal(column.header) and (not categories or len(numbered) > 1)


def unnamed_codes_error(header: str) -> PlainruleError:
    return PlainruleError(
        f"`{header}` is {UNNAMED_CODES}, and another table may code it the other way round",
        "write it in words, or name them with " + Option("codes") + f' "{header}: CODE=MEANING, CODE=MEANING"',
    )


def _without_remarks(column: Column) -> Column:
    """Words that stand in one row alone may be a remark about that person, and must not reach a rule file."""
    categories, known = column.declared.categories, ~np.isnan(column.values)
    if not categories or known.sum() < _LEAST_ROWS_FOR_REMARKS:
        return column
    named = {meaning for _, meaning in column.declared.codes}
    counts = np.bincount(column.values[known].astype(int), minlength=len(categories))
    kept = np.array(
        [
            count > 1 or text in named or not re.search(r"[^\W\d]", text)
            for text, count in zip(categories, counts, strict=True)
        ]
    )
    values = column.values.copy()
    values[known] = np.where(kept, np.cumsum(kept) - 1, np.nan)[column.values[known].astype(int)]
    declared = replace(column.declared, categories=tuple(compress(categories, kept)))
    return replace(column, declared=declared, values=values, unreadable=column.unreadable + int(counts[~kept].sum()))


def is_extreme(values: Floats) -> bool:
    """Whether the squares of these values would overflow, or vanish."""
    return not 1 / _LARGEST < np.abs(values).max() < _LARGEST


def _holds_dates(cells: "pd.Series[Any]") -> bool:
    if cells.dtype.kind in "fiub":
        return False
    texts = [text for text in map(cell_text, cells.dropna().iloc[:_SAMPLED_CELLS]) if text.casefold() not in BLANKS]
    return sum(bool(_DATE.fullmatch(text)) for text in texts) > len(texts) / 2


def typed_column(header: str, cells: NDArray[Any], description: Description, limits: bool = True) -> Column | Unusable:
    """The column as numbers or as categories, whether or not it could be a predictor.

    Without `limits`, a censored result is a gap.
    """
    stem, unit = name_and_unit(header)
    blank = s.Input("", label_for(description, stem), description.unit or unit, tool=description.tool)
    stated_gaps = tuple((code, None) for code, meaning in description.levels.items() if _is_blank(meaning))
    numbers = _numbers(header, cells, replace(blank, codes=stated_gaps), limits)
    known = numbers.values[~np.isnan(numbers.values)]
    mostly_numbers = len(known) >= _LEAST_SHARE_OF_NUMBERS * (len(known) + numbers.unreadable)
    # A sidecar may name only the ends of a scale, which is then still a number.
    named = [read_number(code)[0].value for code, meaning in description.levels.items() if not _is_blank(meaning)]
    coded = description.categorical or is_sex(header) or np.isin(known, named or (0, 1)).all()
    if mostly_numbers and not coded:
        return numbers
    return _categories(header, cells, replace(numbers.declared, unit=None), description)


def _numbers(header: str, cells: NDArray[Any], declared: s.Input, limits: bool) -> Column:
    values = np.array(plain_numbers(cells, None))
    odd = np.flatnonzero(~np.isfinite(values))
    if not declared.unit and cells.dtype.kind not in "fiu":
        units = Counter(read_number(cell)[1] for cell in cells[odd[:_SAMPLED_CELLS]])
        known_units = (unit for unit, _ in units.most_common() if unit and not unit_named(unit, 2).is_label)
        declared = replace(declared, unit=next(known_units, None))
    values[odd], unreadable = _read(cells[odd], declared)
    stated = [read_number(code)[0].value for code, _ in declared.codes]
    found = [code for code in missing_codes(values, is_never_zero(header)) if code not in stated]
    values[np.isin(values, stated + found)] = np.nan
    at_limits = _limits(cells[odd], declared) if limits and unreadable else np.full(len(odd), np.nan)
    censored = int(np.count_nonzero(~np.isnan(at_limits)))
    if censored and are_limits(values[~np.isnan(values)], censored):
        values[odd] = np.fmin(values[odd], at_limits)
    else:
        censored = 0
    if is_age(header) and not declared.unit and not (values > _OLDEST_YEARS).any():
        declared = replace(declared, unit="years")
    codes = (*declared.codes, *((number_text(code), None) for code in found))
    return Column(header, replace(declared, codes=codes), values, unreadable - censored, censored)


def _categories(header: str, cells: NDArray[Any], declared: s.Input, description: Description) -> Column | Unusable:
    counts = Counter[str]()
    for cell, count in pd.Series(cells).value_counts().items():
        counts[plain_text(cell)] += count
    gaps = {plain_text(code).casefold() for code, _ in declared.codes}
    texts = [text for text in counts if not _is_blank(text) and text.casefold() not in gaps]
    filled = sum(counts[text] for text in texts)
    scattered = len(texts) > max(4, filled / 3) or any(len(text) > _LONGEST_CATEGORY for text in texts)
    if len(texts) > MOST_CATEGORIES or (scattered and not description.categorical):
        return Unusable(header, f"free text or an identifier, with {len(texts)} different values")
    levels = {plain_text(code).casefold(): cell_text(meaning) for code, meaning in description.levels.items()}
    meant = {text: levels.get(text.casefold(), text) for text in texts}
    usual = usual_spellings(header, list(meant.values()))
    coded = {text.casefold(): (text, usual[meant[text]]) for text in sorted(texts) if text.casefold() in levels}
    categories = tuple(sorted(set(usual.values()), key=natural_order))
    declared = replace(declared, categories=categories, codes=(*coded.values(), *declared.codes))
    return Column(header, declared, *_read(cells, declared)) if categories else Unusable(header, "empty")


def usual_spellings(header: str, texts: list[str]) -> dict[str, str]:
    """One spelling for each category: `F`, `f` and `Female` are all `female`."""
    first: dict[str, str] = {}
    usual = {text: first.setdefault(text.casefold(), text) for text in sorted(texts, reverse=True)}
    for pair in (("female", "male"), ("no", "yes")):
        reader = CellReader(s.Input("", categories=pair))
        read = {
            text: pair[int(found.value)] for text in texts if (found := reader.read(text)).status is CellStatus.GIVEN
        }
        if len(set(read.values())) == 2 and (len(read) == len(usual) or is_sex(header)):
            return usual | read
    return usual


def _read(cells: NDArray[Any], declared: s.Input) -> tuple[Floats, int]:
    codes, meanings = read_distinct(cells, CellReader(declared, format=2).read)
    values = np.array([value if status is CellStatus.GIVEN else np.nan for status, value in meanings])
    faulty = np.array([status not in (CellStatus.GIVEN, CellStatus.MISSING) for status, _ in meanings], bool)
    return values[codes], int(faulty[codes].sum())


def _limits(cells: NDArray[Any], declared: s.Input) -> Floats:
    """The limit in each censored cell, and NaN for the others."""
    limits = [limit if relation else None for relation, limit in map(split_censored, cells.tolist())]
    return _read(np.array(limits, object), declared)[0]


def _is_blank(text: str) -> bool:
    return text.casefold() in BLANKS


def plain_text(cell: object) -> str:
    """A cell as text, in which `1.0` and `1` are the same."""
    text = cell_text(cell)
    return number_text(float(text)) if re.fullmatch(r"[+-]?[0-9]{1,15}(\.[0-9]+)?", text) else text


def natural_order(text: str) -> tuple[float, str]:
    """Sorts numbers by size, and then words."""
    number, unit = read_number(text)
    return (number.value if number.status is CellStatus.GIVEN and not unit else np.inf, text.casefold())
