"""Screens each case on what its own records say: its dates, its age, and the quality of its segmentation.

The verdict becomes part of the case, so that a logged case replays as it was decided.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import lru_cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plainrule.arrays import Floats, Integers
from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.case import Record, Screening
from plainrule.engine.cells import CellStatus, read_number
from plainrule.engine.column_intake import each_replaced, read_distinct
from plainrule.engine.dates import (
    DAYS_IN_A_YEAR,
    completed_months,
    in_order,
    order_shown,
    read_dates,
    settled_by_column,
)
from plainrule.engine.detail_columns import CodedDetail, coded_detail, groups
from plainrule.engine.details import FROM_DATES, STATED, check_passed, detail_named, detail_text, says_failed
from plainrule.engine.headers import split_header
from plainrule.engine.program import Program
from plainrule.rules.syntax import DATE
from plainrule.rules.units import PLAIN, Unit, convert, unit_named

DATES = ("birth_date", "scan_date")

FAILED = "the segmentation was checked and not passed; correct it, then report again"
_IN_THE_FUTURE = "the date of birth or the scan date is in the future; correct it"
_BEFORE_BIRTH = "the scan date is before the date of birth; correct one of them"
_AGE_CONTRADICTED = "the age given contradicts the date of birth and the scan date; correct whichever is wrong"
_TOO_OLD = "the age is more than the date of birth allows; correct whichever is wrong"
_TWO_DATES = "the date of birth or the scan date is given twice, as different days; remove the wrong one"

YEARS = unit_named("years")
_ADULT_YEARS = 18
_FEWEST_GROUPED = 100
_FIRST_SCAN = date(1970, 1, 1)
_AGE_SLACK = 1.01
"""An age may be in completed years, or rounded, or the difference of the two calendar years."""


class AgeByDates(NamedTuple):
    """What the two dates say of an age."""

    fault: str = ""
    age: float | None = None
    """In the unit asked for, if every reading of the dates gives the same, and it is to be used."""


def is_screened(header: str) -> bool:
    """Whether a table with this column needs screening at all."""
    return detail_named(header) in (*DATES, "segmentation_checked", "quality")


def screen_records(rules: Program, batch: Batch) -> Batch:
    """The batch with the ages that its dates give, and with results withheld where the records allow none."""
    batch = _with_input_dates(rules, batch)
    if not any(is_screened(header) for sheet in batch.sheets for header in sheet.columns):
        return batch
    header, unit = age_column(rules)
    born, scanned, ages, checks, qualities = (
        coded_detail(batch, field) for field in (*DATES, "age", "segmentation_checked", "quality")
    )
    firsts, codes = groups(*interval_keys(born, scanned), ages.codes, checks.codes, qualities.codes)
    latest, withheld = latest_day(), defaultdict(list)
    verdicts = [age_by_dates(born.of(at), scanned.of(at), ages.of(at), unit, latest) for at in firsts]
    for group, (at, verdict) in enumerate(zip(firsts, verdicts, strict=True)):
        if reason := verdict.fault or (FAILED if failed_checks(rules, checks.of(at), qualities.of(at)) else ""):
            withheld[reason].append(group)
    screenings = [(Screening(withheld=reason), np.isin(codes, found)) for reason, found in withheld.items()]
    batch = _with_ages(batch, header, np.array([verdict.age for verdict in verdicts], np.float64)[codes])
    return replace(batch, screenings=(*batch.screenings, *screenings))


def interval_keys(born: CodedDetail, scanned: CodedDetail) -> list[Integers]:
    """Keys in which cases agree only if their two dates say the same of them.

    Two certain days in the past say no more than how many days and completed months lie between them.
    """
    if len(born.codes) < _FEWEST_GROUPED:
        return [born.codes, scanned.codes]

    def calendar(detail: CodedDetail, is_scan: bool) -> Integers:
        meant = (days_meant(texts, is_scan) if len(texts) == 1 else () for texts in detail.texts)
        latest = latest_day()
        days = (found[0] if len(found) == 1 and found[0] <= latest else None for found in meant)
        parts = [(day.toordinal(), day.year * 12 + day.month, day.day) if day else (0, 0, 0) for day in days]
        return np.array(parts, np.intp)[detail.codes].T

    birth, scan = calendar(born, is_scan=False), calendar(scanned, is_scan=True)
    is_certain = (birth[0] > 0) & (scan[0] >= birth[0])
    days, months, rest = scan - birth
    first, second = np.where(is_certain, [days, months - (rest < 0)], [born.codes, scanned.codes])
    return [is_certain.astype(np.intp), first, second]


def _with_input_dates(rules: Program, batch: Batch) -> Batch:
    """The batch with day settled against month in each column that gives an input its date."""

    def settled(sheet: Sheet) -> Sheet:
        dates = {
            header: np.fromiter(settled_by_column(cells.tolist(), target.header_unit), object, len(cells))
            for header, cells in sheet.columns.items()
            for target in rules.intake.targets(header)
            if target.reader.declared.unit == DATE
        }
        return replace(sheet, columns={**sheet.columns, **dates}) if dates else sheet

    has_dates = any(declared.unit == DATE for declared in rules.plan.inputs.values())
    return replace(batch, sheets=tuple(map(settled, batch.sheets))) if has_dates else batch


def as_given(records: Sequence[Record]) -> tuple[Record, ...]:
    """A screened case's records as they came, without what was worked out from them."""
    if all(record.place != FROM_DATES for record in records):
        return tuple(records)
    restored = []
    for record in (record for record in records if record.place != FROM_DATES):
        stated = {header: cell for header, cell in record.cells.items() if detail_named(header) == "stated_age"}
        cells = {header: cell for header, cell in record.cells.items() if header not in stated}
        cells |= {header.removeprefix(STATED): cell for header, cell in stated.items() if cell is not None}
        restored.append(record._replace(cells=cells))
    return tuple(restored)


def latest_day() -> date:
    """No date can be later than this, in any time zone."""
    return date.today() + timedelta(days=1)


def with_iso_dates(batch: Batch) -> Batch:
    """Each date that can be read only one way, as year-month-day. A table's other dates settle day against month."""
    texts = defaultdict[tuple[str, str], set[str]](set)
    for sheet in batch.sheets:
        for header in (header for header in sheet.columns if detail_named(header) in DATES):
            texts[_table(sheet), header].update(
                read_distinct(sheet.columns[header], partial(detail_text, header=header))[1]
            )

    def rewritten(sheet: Sheet, header: str) -> NDArray[Any]:
        layout = (split_header(header).unit or " ")[0].casefold()
        in_table = (text for (table, _), found in texts.items() if table == _table(sheet) for text in found)
        order = order_shown(texts[_table(sheet), header]) or order_shown(in_table)
        order = "day first" if layout == "d" else "month first" if layout == "m" else order
        is_scan, latest = detail_named(header) == "scan_date", latest_day()

        def iso(cell: object) -> object:
            days = possible(in_order(read_dates(cell), order), is_scan, latest)
            return days[0].isoformat() if len(days) == 1 else cell

        return each_replaced(sheet.columns[header], iso)

    def settled(sheet: Sheet) -> Sheet:
        dates = {header: rewritten(sheet, header) for header in sheet.columns if detail_named(header) in DATES}
        return replace(sheet, columns={**sheet.columns, **dates})

    return replace(batch, sheets=tuple(map(settled, batch.sheets))) if texts else batch


def _table(sheet: Sheet) -> str:
    return sheet.place.partition(", column ")[0]


def possible(days: Sequence[date], is_scan: bool, latest: date) -> tuple[date, ...]:
    """Drops the century that a two-digit year cannot be in. Day and month are never settled by the clock."""
    days = [day for day in days if day >= _FIRST_SCAN or not is_scan] or days
    return tuple([day for day in days if day.year <= latest.year] or days)


def days_meant(texts: Iterable[str], is_scan: bool, latest: date = date.max) -> tuple[date, ...]:
    """The days that all these spellings of one date can mean."""
    readings = [found for text in texts if (found := possible(read_dates(text), is_scan, latest))]
    return tuple(day for day in (readings[0] if readings else ()) if all(day in found for found in readings))


def age_by_dates(
    born: Sequence[str], scanned: Sequence[str], ages: Sequence[str], unit: Unit, latest: date = date.max
) -> AgeByDates:
    """Checks the stated ages against the dates. A bare number is in `unit`.

    >>> age_by_dates(["24/03/1964"], ["26 May 2026"], [], YEARS)
    AgeByDates(fault='', age=62)
    """
    births, scans = days_meant(born, False, latest), days_meant(scanned, True, latest)
    if any(days and min(days) > latest for days in (births, scans)):
        return AgeByDates(_IN_THE_FUTURE)
    if any(any(map(read_dates, texts)) and not days for texts, days in ((born, births), (scanned, scans))):
        return AgeByDates(_TWO_DATES)
    stated = [age for text in ages if (age := read_age(text, unit))]
    if not (births and scans):
        return AgeByDates(_fault_by_years(_years(born, births), _years(scanned, scans), stated, latest))
    pairs = [(birth, scan) for birth, scan in product(births, scans) if birth <= scan]
    if not pairs:
        return AgeByDates(_BEFORE_BIRTH)
    pairs = [pair for pair in pairs if all(_is_near(*age, *pair) for age in stated)]
    if not pairs:
        return AgeByDates(_AGE_CONTRADICTED)
    found = {age_at(*pair, unit) for pair in pairs}
    is_exact = stated and all(any(_is_exact(*age, *pair) for pair in pairs) for age in stated)
    return AgeByDates(age=found.pop() if len(found) == 1 and not is_exact else None)


def _years(texts: Sequence[str], days: Sequence[date]) -> list[int]:
    """The possible years of a date, even if it is only a year or a month, such as "03/1964"."""
    written = (int(year) for text in texts for year in re.findall(r"\b(?:19|20)\d\d\b", text))
    return [day.year for day in days] or list(written)


def _fault_by_years(births: list[int], scans: list[int], ages: list[tuple[float, Unit]], latest: date) -> str:
    """Without a scan date, the age can still be more than the patient has reached."""
    for age in (convert(*age, YEARS) for age in ages if births):
        if scans and all(abs(scan - birth - age) >= 1 + _AGE_SLACK for birth, scan in product(births, scans)):
            return _AGE_CONTRADICTED
        if age >= latest.year - min(births) + 1 + _AGE_SLACK:
            return _TOO_OLD
    return ""


@lru_cache(maxsize=4096)
def read_age(text: str, unit: Unit = YEARS) -> tuple[float, Unit] | None:
    (status, value), written = read_number(text)
    unit = unit_named(written) if written else unit
    is_age = status is CellStatus.GIVEN and unit.dimension == YEARS.dimension and 0 <= convert(value, unit, YEARS) < 200
    return (value, unit) if is_age else None


def age_at(born: date, day: date, unit: Unit) -> float:
    """In completed units. A child's age in years has two decimals, since norms of growth need them."""
    completed = _completed(born, day, unit)
    if unit == YEARS and completed < _ADULT_YEARS:
        return min(max(completed, math.floor(100 * _exactly(born, day, unit)) / 100), completed + 0.99)
    return completed


def _exactly(born: date, day: date, unit: Unit) -> float:
    return (day - born).days / DAYS_IN_A_YEAR * float(YEARS.factor / unit.factor)


def _completed(born: date, day: date, unit: Unit) -> int:
    months = {"years": 12, "months": 1}.get(unit.symbol)
    return completed_months(born, day) // months if months else math.floor(_exactly(born, day, unit) + 1e-9)


def _is_near(age: float, unit: Unit, born: date, day: date) -> bool:
    is_adult = _exactly(born, day, YEARS) >= _ADULT_YEARS
    return abs(age - _exactly(born, day, unit)) <= (convert(_AGE_SLACK, YEARS, unit) if is_adult else _AGE_SLACK)


def _is_exact(age: float, unit: Unit, born: date, day: date) -> bool:
    return math.floor(age) == _completed(born, day, unit)


def age_column(rules: Program) -> tuple[str, Unit]:
    """The header under which these rules read an age, and the unit of a bare number there."""
    for declared in rules.plan.inputs.values():
        unit = unit_named(declared.unit)
        for header in filter(None, [declared.name, declared.column]):
            is_read = any(target.name == declared.name for target in rules.intake.targets(header))
            if detail_named(header) == "age" and is_read and not declared.categories:
                if unit == PLAIN:
                    return header, YEARS
                if unit.dimension == YEARS.dimension:
                    return f"{split_header(header).stem} ({unit.symbol})", unit
    return "" if rules.reads("age") else "age", YEARS


def failed_checks(rules: Program, checks: Iterable[str], qualities: Iterable[str]) -> list[str]:
    """What is recorded against a segmentation. A column such as `quality` counts only if it says it failed."""
    remarks = [said for said in checks if check_passed(said) is None]
    failed = list(filter(says_failed, qualities))
    is_left_to_rules = failed and "quality" in map(detail_named, rules.plan.inputs)
    return remarks if is_left_to_rules or rules.reads("quality") else remarks + failed


def _with_ages(batch: Batch, header: str, ages: Floats) -> Batch:
    """An age that was stated stays in its record, under a header that no rule reads."""
    cases = np.flatnonzero(~np.isnan(ages))
    if not (header and len(cases)):
        return batch
    derived, sheets = batch.mask(cases), []
    for sheet in batch.sheets:
        columns, rows = dict(sheet.columns), derived[batch.rows_of(sheet)]
        for name in (name for name in sheet.columns if detail_named(name) == "age" and rows.any()):
            cells = columns[name].astype(object)
            columns |= {name: np.where(rows, None, cells), STATED + name: np.where(rows, cells, None)}  # type: ignore[call-overload]
        sheets.append(replace(sheet, columns=columns))
    return replace(batch, sheets=(*sheets, Sheet(FROM_DATES, {header: ages[cases]}, cases)))
