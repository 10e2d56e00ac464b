"""Whether two reports are of the same visit, so that the later one replaces the earlier."""

from enum import IntEnum

from plainrule.audit.log.chain import storable
from plainrule.audit.log.content import inputs_read
from plainrule.audit.log.search import LoggedReport
from plainrule.cases.identity import (
    Sameness,
    compare,
    id_key,
    identity_of,
    is_made_up,
    may_be_one_day,
    name_key,
    names_a_visit,
    subject_key,
)
from plainrule.engine import Case, Record
from plainrule.engine.dates import read_dates
from plainrule.engine.tools import is_measured
from plainrule.words import listed

# One or two measurements can recur by chance at another visit.
_BEYOND_CHANCE = 3
_SHARE_ALIKE = 0.75
_DETAILS = {
    "name": "name",
    "patient_id": "patient id",
    "birth_date": "date of birth",
    "scan_date": "scan date",
    "accession": "accession number",
}
_ROW = ", row "


class VisitMatch(IntEnum):
    """What shows that two reports are of one visit."""

    NONE = 0
    SAME_DAY = 1
    SAME_SCAN = 2


def match(old: LoggedReport, new: LoggedReport) -> VisitMatch:
    """Any doubt about the person, and any sign of a second scan, leaves both reports in force."""
    if old.edition.name != new.edition.name or _are_two_scans(old, new):
        return VisitMatch.NONE
    accessions = [report.patient.get("accession") for report in (old, new)]
    days = [read_dates(report.patient.get("scan_date")) for report in (old, new)]
    if all(accessions) or _have_the_same_values(old, new):
        found = VisitMatch.SAME_SCAN
    elif days[0] and days[0] == days[1] and not _are_named_apart(old, new):
        found = VisitMatch.SAME_DAY
    else:
        return VisitMatch.NONE
    return found if _are_of_one_person(old, new) else VisitMatch.NONE


def is_another_scan(old: LoggedReport, new: LoggedReport) -> bool:
    """Whether the measurements show it, where no date does."""
    return len(_measured_in_both(old, new)) >= _BEYOND_CHANCE and not match(old, new)


def patient_keys(report: LoggedReport) -> set[str]:
    """Two reports that can match have one of these in common."""
    patient = report.patient
    keys = set() if is_made_up(report.case_id) else {id_key(report.case_id), subject_key(report.case_id)}
    if "patient_id" in patient:
        keys.add(id_key(patient["patient_id"]))
    if "name" in patient:
        keys.update(f"{name_key(patient['name'])} {day}" for day in read_dates(patient.get("birth_date")))
    return {storable(f"{report.edition.name} {key}") for key in keys}


def shares_an_id(old: LoggedReport, new: LoggedReport) -> bool:
    """Whether the two are filed under one id, whatever their other details say."""
    return id_key(old.patient.get("patient_id", old.case_id)) == id_key(new.patient.get("patient_id", new.case_id))


def differences(old: LoggedReport, new: LoggedReport) -> dict[str, str]:
    """By name, the words for each input and each detail of the patient in which two reports differ."""
    rules, before, now = new.edition.rules, inputs_read(old.trace), inputs_read(new.trace)
    changed = {
        name: rules.labels.mention(name) if name in rules.plan.inputs else name.replace("_", " ")
        for name, value in now.items()
        if before.get(name, value) != value
    }
    return changed | {name: words for name, words in _DETAILS.items() if _detail(old, name) != _detail(new, name)}


def is_mere_repeat(old: LoggedReport, latest: LoggedReport) -> bool:
    """Whether the last report of a chain has the rules, patient, values and results of an earlier one."""
    corrections = [sum(note.is_correction for note in report.notes) for report in (old, latest)]
    is_same = corrections[0] == corrections[1] and not any(link.is_withdrawn for link in latest.earlier)
    return is_same and says_the_same(old, latest)


def says_the_same(old: LoggedReport, new: LoggedReport) -> bool:
    """Whether two reports have the same rules, patient, values, earlier visit and results."""
    earlier_visits = [report.content["case"].get("previous") for report in (old, new)]
    is_same = old.edition == new.edition and earlier_visits[0] == earlier_visits[1]
    is_same = is_same and all(old.trace.get(part) == new.trace.get(part) for part in ("decisions", "items"))
    return is_same and not differences(old, new)


def repeat_text(old: LoggedReport, new: LoggedReport) -> str:
    """What the new report says of the one that it replaces."""
    changed = list(differences(old, new).values())
    rules = "" if old.edition == new.edition else f" under {new.edition.name} {new.edition.version}"
    return f"The same visit was reported again{rules}." + (f" Changed: {listed(changed)}." if changed else "")


def scan_day(report: LoggedReport) -> str:
    """Empty unless it is certain."""
    days = read_dates(report.patient.get("scan_date"))
    return str(days[0]) if len(days) == 1 else ""


def _detail(report: LoggedReport, name: str) -> object:
    """A date is the same however it is spelt."""
    text = report.patient.get(name)
    return (name.endswith("_date") and read_dates(text)) or text


def _are_of_one_person(old: LoggedReport, new: LoggedReport) -> bool:
    """A folder's bare name does not tell two people apart, but with the same measurements it is one scan."""
    one, other = identity_of(_records(old)), identity_of(_records(new))
    if (sameness := compare(one, other).sameness) is not Sameness.UNKNOWN:
        return sameness is Sameness.SAME
    is_one_name = "count" not in (one.naming, other.naming) and id_key(old.case_id) == id_key(new.case_id)
    return is_one_name and _are_measured_alike(old, new)


def _records(report: LoggedReport) -> Case:
    """As much of the case as says whose it is. `Logged.case` would load a library that is slow to start."""
    stored = report.content["case"]["records"]
    return Case(report.case_id, tuple(Record(one["cells"], one["place"], naming=one.get("naming")) for one in stored))


def _are_two_scans(old: LoggedReport, new: LoggedReport) -> bool:
    dates = [report.patient.get("scan_date", "") for report in (old, new)]
    accessions = {id_key(report.patient["accession"]) for report in (old, new) if "accession" in report.patient}
    visits = {id_key(report.case_id) for report in (old, new) if names_a_visit(report.case_id)}
    return len(accessions) > 1 or len(visits) > 1 or (all(dates) and not may_be_one_day(*dates))


def _have_the_same_values(old: LoggedReport, new: LoggedReport) -> bool:
    """One version of a rule set may read more than another, and a table may be sent again with its gaps filled."""
    before, now = inputs_read(old.trace), inputs_read(new.trace)
    pairs = [(before[name], now[name]) for name in before.keys() & now.keys()]
    # Without a measurement in common, a gap that was filled is no sign of the same visit.
    compared = [pair for pair in pairs if None not in pair] if _measured_in_both(old, new) else pairs
    return (bool(compared) and all(first == second for first, second in compared)) or _are_measured_alike(old, new)


def _are_measured_alike(old: LoggedReport, new: LoggedReport) -> bool:
    """A table may be sent again with a mistyped measurement put right."""
    pairs = _measured_in_both(old, new)
    return sum(first == second for first, second in pairs) >= max(_BEYOND_CHANCE, _SHARE_ALIKE * len(pairs))


def _measured_in_both(old: LoggedReport, new: LoggedReport) -> list[tuple[float, float]]:
    names = (name for name, declared in new.edition.rules.plan.inputs.items() if is_measured(declared))
    pairs = ((old.trace["inputs"].get(name), new.trace["inputs"][name]) for name in names)
    return [pair for pair in pairs if None not in pair]


def _are_named_apart(old: LoggedReport, new: LoggedReport) -> bool:
    """Whether they are two rows of one table, or each has a name for its scan besides the patient's id."""
    if id_key(old.case_id) == id_key(new.case_id):
        return False
    cases = _records(old), _records(new)
    patient_ids = {id_key(report.patient.get("patient_id", "")) for report in (old, new)}
    are_named = all(identity_of(case).naming != "count" and id_key(case.id) not in patient_ids for case in cases)
    tables = [{one.place.partition(_ROW)[0] for one in case.records if _ROW in one.place} for case in cases]
    return are_named or bool(tables[0] & tables[1])
