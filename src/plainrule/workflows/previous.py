"""Finds each case's earlier visit, and how long before it was."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from plainrule.cases.details import details_of, is_detail
from plainrule.engine import Case, Record, RuleSet
from plainrule.engine.batch import Batch
from plainrule.engine.case import Visit
from plainrule.engine.cells import CellReader, Status, read_number
from plainrule.errors import PlainruleError, UsageError
from plainrule.rules import syntax as s
from plainrule.rules.names import spelling_key
from plainrule.workflows.codes import decoded
from plainrule.workflows.patients import gather_patients
from plainrule.workflows.progress import Progress
from plainrule.workflows.selection import Selection

_DAYS_IN_A_YEAR = 365.25
_SHORTEST_YEARS, _LONGEST_YEARS = 0.08, 60
_YEARS = CellReader(s.Input("", unit="years"))
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_LAYOUTS = (("%Y %m %d", "%Y%m%d", *_NAMED_MONTHS, "%d %m %Y"), ("%Y %m %d", "%Y%m%d", *_NAMED_MONTHS, "%m %d %Y"))


def counts_days(header: str) -> bool:
    return spelling_key(header) == "daysfrombaseline"


def follower(
    rules: RuleSet,
    batch: Batch,
    previous: Sequence[str | Path],
    interval: str | float | None,
    selection: Selection,
    codes: Sequence[str],
) -> Callable[[Case], Case]:
    """A function that gives a case its earlier visit. It raises if the two seem to be of different patients."""
    if interval is not None and (not previous or len(batch) > 1):
        raise UsageError("--interval goes with --previous and a single case; give a batch's scan dates in its tables")
    if not previous:
        return lambda case: case
    years = None if interval is None else _stated(interval)
    plain = selection._replace(values={}, where=None)
    gathered = gather_patients(rules, previous, plain, Progress(), lambda own: is_detail(own) or counts_days(own))
    if gathered.failures:
        raise PlainruleError(f"--previous: {gathered.failures[0]}")
    visits = decoded(gathered.batch, codes, must_occur=False)
    earlier = {case.id: case for case in visits}
    if len(batch) == len(earlier) == 1:
        earlier = {str(batch.ids[0]): visits.case(0)}
    if not earlier.keys() & set(batch.ids.tolist()):
        raise PlainruleError("--previous: no id there is among these cases; name the patient's column with --id")

    def followed(case: Case) -> Case:
        if case.id not in earlier:
            return case._replace(previous=Visit((), None, "none was found under this id"))
        _check_same_patient(case, earlier[case.id])
        return case._replace(previous=_visit(case, earlier[case.id], years))

    return followed


def _stated(interval: str | float) -> float:
    """In years. Typed text needs its unit: 18 months taken for years would hide any change."""
    status, years = _YEARS.read(interval)
    lacks_unit = isinstance(interval, str) and not read_number(interval)[1]
    if lacks_unit or status is not Status.GIVEN or not _SHORTEST_YEARS <= years <= _LONGEST_YEARS:
        remedy = 'write it with its unit, like "18 months" or "2 years"'
        raise UsageError(f"--interval: `{interval}` is no time between two scans; {remedy}")
    return years


def _check_same_patient(case: Case, earlier: Case) -> None:
    def identity(own: Case, place: str) -> Record:
        found = details_of(own)
        return Record({"name": found.name, "birth date": found.birth_date}, place)

    details_of(Case(case.id, (identity(case, "this visit"), identity(earlier, "the earlier one"))))
    now, before = details_of(case), details_of(earlier)
    sexes = {own.sex[0].casefold() for own in (now, before) if own.sex}
    if sexes == {"f", "m"}:
        raise PlainruleError(f"case {case.id}: the sex differs between the visits; these may be two patients")


def _visit(case: Case, earlier: Case, stated: float | None) -> Visit:
    if all(own in case.records for own in earlier.records):
        return Visit(earlier.records, None, "it is the very file that this report is on")
    found = Visit(earlier.records, stated, "as stated") if stated else next(_intervals(case, earlier), None)
    if not found:
        return Visit(earlier.records, None, "the time between the scans is not known from their dates or the ages")
    if not _SHORTEST_YEARS <= (found.years or 0) <= _LONGEST_YEARS:
        return Visit(earlier.records, None, f"going {found.basis}, it was not at least a month before this one")
    return found._replace(records=earlier.records)


def _intervals(case: Case, earlier: Case) -> Iterator[Visit]:
    """The best first. Dates count only if day-first and month-first readings agree, or one alone is possible."""
    now, before = details_of(case), details_of(earlier)
    pairs = ((_date(now.scan_date, own), _date(before.scan_date, own)) for own in _LAYOUTS)
    if len(days := {(last - first).days for last, first in pairs if last and first}) == 1:
        yield Visit((), days.pop() / _DAYS_IN_A_YEAR, "by the scan dates")
    counted = [
        [read_number(cell)[0] for record in own.records for header, cell in record.cells.items() if counts_days(header)]
        for own in (case, earlier)
    ]
    if all(own and own[0].status is Status.GIVEN for own in counted):
        yield Visit((), (counted[0][0].value - counted[1][0].value) / _DAYS_IN_A_YEAR, "by the days from baseline")
    ages = [_YEARS.read(own.age) for own in (now, before)]
    if all(age.status is Status.GIVEN for age in ages):
        whole = all(age.value.is_integer() for age in ages)
        yield Visit(
            (), round(ages[0].value - ages[1].value, 6), f"by the ages{' in whole years' * whole}", float(whole)
        )


def _date(text: str | None, layouts: Sequence[str]) -> date | None:
    parts = " ".join(re.findall(r"\d+|[A-Za-z]{3,}", text or "")[:3])
    for layout in layouts:
        with suppress(ValueError):
            return datetime.strptime(parts, layout).date()
    return None
