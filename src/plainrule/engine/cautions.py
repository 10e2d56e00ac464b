"""What a reader must know before relying on a case's result. Every front and format shows these same sentences."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plainrule.engine import tools
from plainrule.engine.batch import Batch
from plainrule.engine.dates import read_dates
from plainrule.engine.detail_columns import coded_detail, groups
from plainrule.engine.details import check_passed, detail_named, stated_in
from plainrule.engine.evaluation import Evaluation
from plainrule.engine.explanation import Explanation
from plainrule.engine.followup import FollowUp
from plainrule.engine.program import Program
from plainrule.engine.screening import (
    DATES,
    age_at,
    age_by_dates,
    age_column,
    days_meant,
    failed_checks,
    interval_keys,
    read_age,
)
from plainrule.engine.wording import short_number
from plainrule.neuro.anatomy import needs_segmenting
from plainrule.rules.syntax import Tool
from plainrule.words import listed

_Used = Sequence[tuple[str, Tool | None]]
"""Each input that was given, with the tool that measured it."""

OUTSIDE_RANGE = "outside_range"
"""The findings of a learned estimate that name each input beyond the values that it was learned from."""
EXTRAPOLATED = "Outside the training range: the estimate and its interval may not hold."

_NOT_LOOKED_AT = "Nobody is recorded as having looked at the segmentation: check it first."
_NOT_CHECKED_HERE = "The rule set has not been checked on this site's healthy controls, where its cutoffs may differ."
_DATE_LABELS = {"birth_date": "date of birth", "scan_date": "scan date"}


class _Said(NamedTuple):
    """What a case's records give for each detail that can draw a caution."""

    birth_date: tuple[str, ...] = ()
    scan_date: tuple[str, ...] = ()
    age: tuple[str, ...] = ()
    stated_age: tuple[str, ...] = ()
    segmentation_checked: tuple[str, ...] = ()
    quality: tuple[str, ...] = ()
    checked_by: tuple[str, ...] = ()


def cautions_of(explanation: Explanation, follow_up: FollowUp | None) -> tuple[str, ...]:
    """Cautions about this patient come before those that every case of the rule set has."""
    trace = explanation.evaluation
    rules, screening, stated = trace.rules, trace.case.screening, stated_in(trace.case.records)
    said = _Said(*(tuple(one.text for one in stated.get(field, ())) for field in _Said._fields))
    used = [(name, reading.record.tool) for name, reading in trace.readings.items()]
    found = [
        *_on_records(rules, said),
        *(screening.cautions if screening else ()),
        *_on_tools(rules, used),
        *filter(None, [extrapolation(trace)]),
        *explanation.cautions,
        *(follow_up.cautions if follow_up else ()),
        *([_NOT_LOOKED_AT] if _is_segmented(rules, used) and _is_unchecked(rules, said) else []),
        *_on_rules(rules, bool(screening and screening.checked)),
    ]
    return tuple(dict.fromkeys(found))


def cautions_in(rules: Program, batch: Batch) -> Counter[str]:
    """How many cases have each caution that needs no trace. Those of a screening are told when it is made."""
    used = [
        (target.name, sheet.tool)
        for sheet in batch.sheets
        for header in sheet.columns
        for target in rules.intake.targets(header)
    ]
    present = {detail_named(header) for sheet in batch.sheets for header in sheet.columns}
    kinds = [(_Said(), len(batch))]
    if not present.isdisjoint(set(_Said._fields) - {"age"}):
        born, scanned, *others = details = [coded_detail(batch, field) for field in _Said._fields]
        firsts, codes = groups(*interval_keys(born, scanned), *(detail.codes for detail in others))
        samples = (_Said._make(detail.of(at) for detail in details) for at in firsts)
        kinds = list(zip(samples, np.bincount(codes).tolist(), strict=True))
    found, is_segmented = Counter[str](), _is_segmented(rules, used)
    for said, count in kinds:
        unchecked = [_NOT_LOOKED_AT] if is_segmented and _is_unchecked(rules, said) else []
        found.update(dict.fromkeys([*_on_records(rules, said), *unchecked], count))
    checked = sum(int(cases.sum()) for screening, cases in batch.screenings if screening.checked)
    found.update(dict.fromkeys([*_on_tools(rules, used), *_on_rules(rules, checked == len(batch))], len(batch)))
    return found


def extrapolation(trace: Evaluation) -> str:
    """A warning if a learned estimate is of a case unlike those that it was learned from."""
    return EXTRAPOLATED if can_extrapolate(trace.rules) and trace.number(OUTSIDE_RANGE) else ""


def can_extrapolate(rules: Program) -> bool:
    return not rules.decisions and OUTSIDE_RANGE in rules.computed


def _on_rules(rules: Program, is_checked_here: bool) -> list[str]:
    unchecked = rules.checked.knows_controls and not is_checked_here
    stated = (caution for file in (rules.file, *rules.file.imported) for caution in file.header.cautions)
    return [*dict.fromkeys(stated), *([_NOT_CHECKED_HERE] if unchecked else [])]


def _on_tools(rules: Program, used: _Used) -> list[str]:
    return tools.cautions((rules.plan.tools[name], tool) for name, tool in used if name in rules.plan.tools)


def _on_records(rules: Program, said: _Said) -> Iterator[str]:
    for remark in failed_checks(rules, said.segmentation_checked, said.quality):
        yield f"The segmentation is recorded as “{remark}”: rely on no measurement until it passes."
    yield from _on_dates(rules, said)


def _is_unchecked(rules: Program, said: _Said) -> bool:
    answers = list(map(check_passed, said.segmentation_checked))
    is_checked = all(answers) if answers else bool(said.checked_by)
    return not (is_checked or failed_checks(rules, said.segmentation_checked, said.quality))


def _on_dates(rules: Program, said: _Said) -> Iterator[str]:
    born, scanned = said.birth_date, said.scan_date
    births, scans = days_meant(born, is_scan=False), days_meant(scanned, is_scan=True)
    for field, texts, days in zip(DATES, (born, scanned), (births, scans), strict=True):
        label = _DATE_LABELS[field]
        if texts and not any(map(read_dates, texts)):
            is_serial = re.fullmatch(r"\d{5}(?:\.\d+)?", texts[0])
            cause = " If it is a spreadsheet's count of days, format the column as dates." if is_serial else ""
            yield f"The {label}, “{texts[0][:60]}”, cannot be read as a day, so it gives no age and no interval.{cause}"
        elif len(days) > 1:
            readings = listed((f"{day.day} {day:%B %Y}" for day in days), "or")
            yield f"The {label}, “{texts[0]}”, may be {readings}: write it as year-month-day."
    if not (births and scans):
        return
    _, unit = age_column(rules)
    given = said.stated_age or said.age
    verdict = age_by_dates(born, scanned, given, unit)
    ages = sorted({age_at(birth, scan, unit) for birth in births for scan in scans if birth <= scan})
    by_dates = f"the date of birth and the scan date make it {listed(map(short_number, ages), 'or')} {unit.symbol}"
    age = next(filter(None, (read_age(text, unit) for text in given)), None)
    if not ages:
        yield "The scan date is before the date of birth: check the patient's details."
    elif age and (verdict.fault or said.stated_age):
        remedy = ": check the patient's details." if verdict.fault else ", which is the age used."
        yield f"The age is given as {short_number(age[0])} {age[1].symbol}, but {by_dates}{remedy}"


def _is_segmented(rules: Program, used: _Used) -> bool:
    return needs_segmenting(rules.plan.inputs.values(), {*rules.plan.tools.values(), *(tool for _, tool in used)})
