"""What a report says of the patient and the scan, beside the measurements."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time
from functools import lru_cache
from typing import NamedTuple

from plainrule.cases.source import stated_unit
from plainrule.engine.case import Case
from plainrule.engine.cells import BLANKS, cell_text
from plainrule.engine.headers import split_header
from plainrule.errors import PlainruleError
from plainrule.rules.names import spelling_key

_HEADERS = {
    "name": "name patientname patientsname fullname",
    "first_name": "firstname givenname forename",
    "last_name": "lastname familyname surname",
    "birth_date": "birthdate dateofbirth dob patientbirthdate patientsbirthdate birthday born",
    "scan_date": "scandate studydate examdate acquisitiondate dateofscan mridate acqtime",
    "accession": "accession accessionnumber accessionno accno",
    "patient_id": "patientid mrn medicalrecordnumber patientnumber patientno hospitalnumber",
    "sex": "sex gender patientsex",
    "age": "age patientage ageatscan",
    "segmentation_checked": "segmentationchecked segmentationreviewed",
    "checked_by": "checkedby segmentationcheckedby segmentationreviewedby",
    "surface_holes": "surfaceholes",
}
_FIELDS = {key: field for field, keys in _HEADERS.items() for key in keys.split()}
_YES = re.compile(r"(?:yes|y|true|1|checked|by)\b", re.IGNORECASE)
_NO = re.compile(r"(?:no|n|not|false|0|unchecked)(?![\w.])", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Details:
    """Each is text as it was given, or None. A date is never reinterpreted."""

    name: str | None = None
    birth_date: str | None = None
    scan_date: str | None = None
    accession: str | None = None
    patient_id: str | None = None
    sex: str | None = None
    age: str | None = None
    segmentation_checked: str | None = None
    checked_by: str | None = None
    surface_holes: str | None = None
    """FreeSurfer's count of surface defects, which rises as the quality of a scan falls."""

    @property
    def is_checked(self) -> bool | None:
        """Whether someone has looked at the segmentation. None unless that is plainly said."""
        said = self.segmentation_checked
        if said is None:
            return True if self.checked_by else None
        answers = {False if _NO.match(part) else True if _YES.match(part) else None for part in said.split(" or ")}
        return answers.pop() if len(answers) == 1 else None

    @property
    def segmentation_note(self) -> str:
        """What is said of the check, where that is more than a yes or a no: "failed", for one."""
        said = self.segmentation_checked or ""
        return "" if _YES.fullmatch(said) or _NO.fullmatch(said) or said.casefold() == "not checked" else said


class _Given(NamedTuple):
    text: str
    place: str


@lru_cache(maxsize=4096)
def _field(header: str) -> str | None:
    stem, unit = split_header(header)
    # Brackets may hold a unit or a date's layout; "Name (doctor)" is someone else's name.
    plain = not unit or stated_unit(header) or "yy" in unit.casefold()
    return _FIELDS.get(re.sub(r"['’#]", "", spelling_key(stem))) if plain else None


def is_detail(header: str) -> bool:
    return _field(header) is not None


def details_of(case: Case) -> Details:
    """Raises PlainruleError if two sources seem to be of different patients."""
    found: dict[str, list[_Given]] = {}
    for record in case.records:
        own: dict[str | None, str] = {}
        for header, cell in record.cells.items():
            if (field := _field(header)) and (text := _text(cell, header)):
                own[field] = text
                found.setdefault(field, []).append(_Given(text, f"{record.place} (`{header}`)"))
        if "last_name" in own and "name" not in own:
            name = " ".join(filter(None, [own.get("first_name"), own["last_name"]]))
            found.setdefault("name", []).append(_Given(name, record.place))
    found = {field: given for field, given in found.items() if field not in ("first_name", "last_name")}
    return Details(**{field: _settled(field, given, case.id) for field, given in found.items()})


def _text(cell: object, header: str) -> str | None:
    text = cell_text(cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell)
    # Nan and Na are also people's names.
    if text.casefold() in BLANKS and not (text.istitle() and text.isalpha() and "name" in header.casefold()):
        return None
    unit = stated_unit(header)
    return f"{text} {unit}" if unit and text[-1].isdigit() else text


def _settled(field: str, given: list[_Given], case_id: str) -> str:
    first, same = given[0], _SAME.get(field, _same_text)
    others = [other for other in given if not same(first.text, other.text)]
    if others and field in ("name", "birth_date", "accession"):
        raise PlainruleError(
            f'case {case_id}: the {field.replace("_", " ")} is "{first.text}" in {first.place} but "{others[0].text}" '
            f"in {others[0].place}; these may be two patients, so check the ids"
        )
    return " or ".join(dict.fromkeys(own.text for own in (first, *others)))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,^./-]+", unicodedata.normalize("NFKC", text).casefold())


def _same_text(one: str, other: str) -> bool:
    return _words(one) == _words(other)


def _date_parts(text: str) -> list[int]:
    compact = re.fullmatch(r"([0-9]{4})([0-9]{2})([0-9]{2})", text)
    return [int(part) for part in (compact.groups() if compact else re.findall(r"[0-9]{1,4}", text)[:3])]


def _same_date(one: str, other: str) -> bool:
    """A date that starts with its year agrees with any that could be read as it.

    >>> _same_date("1950-03-04", "4/3/1950"), _same_date("3/4/1950", "4/3/1950")
    (True, False)
    """
    low, high = sorted([_date_parts(one), _date_parts(other)])
    if len(low) < 3 or len(high) < 3:
        return _same_text(one, other)
    return low == high or (high[0] > 31 and low in (high[::-1], [*high[1:], high[0]]))


_SAME: dict[str, Callable[[str, str], bool]] = {
    "name": lambda one, other: sorted(_words(one)) == sorted(_words(other)),
    "birth_date": _same_date,
    "scan_date": _same_date,
    "sex": lambda one, other: one[0].casefold() == other[0].casefold(),
    "age": lambda one, other: _same_text(*(re.sub(r"(\.0+)?( years)?$", "", text) for text in (one, other))),
}
