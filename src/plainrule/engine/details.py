"""What a case's records say of the patient and the scan, beside the measurements."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, time
from functools import lru_cache
from typing import NamedTuple

from plainrule.engine.case import ROW, Case, Record
from plainrule.engine.cells import BLANKS, cell_text
from plainrule.engine.dates import read_dates
from plainrule.engine.headers import PATIENT_ID_HEADERS, split_header, without_in
from plainrule.errors import Option
from plainrule.rules.names import spelling_key
from plainrule.rules.units import unit_named
from plainrule.words import listed

AMENDMENT, FROM_DATES = "amendment", "the date of birth and the scan date"
"""The places of a corrected value, and of an age that was worked out."""
GIVEN = "the values given"
NOT_FILES = (GIVEN, "given", (Option("values")))
"""The places of values that were given directly. The last is found only in older logs."""
STATED = "stated "
"""Put before the header of an age that was given, where the dates give a more exact one."""

_MOST_ROWS_NAMED = 6
OF_A_PERSON = ("patient_id", "other_id", "name", "first_name", "last_name", "birth_date", "sex")
OF_A_VISIT = ("scan_date", "accession", "visit")
"""The details that say whose a record is, and of which visit."""

_AGES = ("age", "patientage", "patientsage", "ageatscan", "ageatmri", "ageatvisit")
_HEADERS = {
    "name": "name patientname patientsname fullname",
    "first_name": "firstname givenname forename",
    "last_name": "lastname familyname surname",
    "birth_date": "birthdate dateofbirth dob patientbirthdate patientsbirthdate patientdob birthday born"
    " dateborn geburtsdatum",
    "scan_date": "scandate studydate examdate acquisitiondate dateofscan dateofexam dateofstudy mridate acqtime"
    " dateofmri mrdate mriscandate acqdate dateofacquisition imagingdate examinationdate dateofexamination seriesdate"
    " datescanned scannedon scandatetime studydatetime acquisitiondatetime untersuchungsdatum",
    "accession": "accession accessionnumber accessionno accno",
    "visit": "visit viscode viscode2 visitid visitcode session sessionid timepoint",
    "patient_id": " ".join(PATIENT_ID_HEADERS),
    "other_id": "participantid participant subjectid subjid subid subject srcsubjectid ptid patient nhsnumber nhsno",
    "sex": "sex gender patientsex patientssex ptgender m/f mf sexatbirth biologicalsex",
    "age": " ".join(_AGES),
    "stated_age": " ".join(spelling_key(STATED + header) for header in _AGES),
    "segmentation_checked": "segmentationchecked segmentationreviewed",
    "quality": "quality qc qcstatus qcresult segmentationqc segmentationquality segmentationstatus"
    " segmentation segqc fsqc freesurferqc visualqc qcrating qualitycontrol qualitycheck qcpass qcpassed passedqc"
    " segmentationok segmentationpassed",
    "checked_by": "checkedby segmentationcheckedby segmentationreviewedby",
    "surface_holes": "surfaceholes",
}
_FIELDS = {key: field for field, keys in _HEADERS.items() for key in keys.split()}
_PASSED = re.compile(
    r"(?:yes|y|true|1|x|ja|oui|s[ií]|checked|reviewed|verified|by|ok|okay|pass|passed|good|sound|fine|accepted|approved"
    r"|done)\b|[✓✔]",
    re.I,
)
_ASKS_IF_PASSED = re.compile("pass|ok$", re.I)
_NOT_YET = re.compile(
    r"no|n|nein|non|false|0|unchecked|unknown|none|pending|to ?do|awaiting.*"
    r"|(?:no, )?not(?: yet)?(?: checked| reviewed| done| looked at| known)?(?: yet)?",
    re.I,
)
_FAILED = re.compile(
    r"\b(?:fail|reject|exclude|unusable|unacceptable|not (?:ok|usable|accept|pass|good)|did not pass"
    r"|(?:bad|poor|wrong|incorrect|inaccurate)\b)",
    re.I,
)
_RESERVATION = re.compile(r"\b(?:but|except|however)\b", re.I)


class Stated(NamedTuple):
    """One detail as one source gives it."""

    text: str
    place: str
    header: str

    def __str__(self) -> str:
        return f'"{self.text[:80]}" in {self.place}' + (f" (`{self.header}`)" if self.header else "")


@dataclass(frozen=True, slots=True)
class Details:
    """Each is text as the records hold it, or None."""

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
        """Whether someone has looked at the segmentation and passed it. None unless that is plainly said."""
        if self.segmentation_checked is None:
            return True if self.checked_by else None
        answers = set(map(check_passed, self.segmentation_checked.split(" or ")))
        return answers.pop() if len(answers) == 1 else None

    @property
    def segmentation_note(self) -> str:
        """What is said of the check, where that is more than a yes or a no: "failed", for one."""
        said = self.segmentation_checked or ""
        return "" if _PASSED.fullmatch(said) or _NOT_YET.fullmatch(said) else said


def check_passed(said: str) -> bool | None:
    """True for a segmentation that was passed, False for one not yet looked at, and None for any other remark.

    >>> [check_passed(said) for said in ["OK", "pending", "checked: failed", "left side cut off"]]
    [True, False, None, None]
    """
    if _NOT_YET.fullmatch(said):
        return False
    is_passed = _PASSED.match(said) or read_dates(said)  # the day of the check
    return True if is_passed and not (says_failed(said) or _RESERVATION.search(said)) else None


def says_failed(said: str) -> bool:
    return bool(_FAILED.search(said))


@lru_cache(maxsize=4096)
def detail_named(header: str) -> str | None:
    """The detail that a column holds, such as `birth_date` for "DOB"."""
    stem, unit = split_header(header)
    # Brackets may hold a unit or a date's layout; "Name (doctor)" is someone else's name.
    plain = not unit or not unit_named(unit).is_label or "yy" in unit.casefold()
    return _FIELDS.get(re.sub(r"['’#]", "", spelling_key(without_in(stem) if unit else stem))) if plain else None


def is_detail(header: str) -> bool:
    return detail_named(header) is not None


def detail_text(cell: object, header: str) -> str:
    """A cell as text, with its header's unit. Empty if it says nothing."""
    cell = getattr(cell, "meaning", cell)  # a sidecar's level
    if isinstance(cell, datetime):
        cell = None if cell != cell else cell.date() if cell.time() == time() else cell  # pandas' NaT is unlike itself
    text = cell_text(cell)
    if text.casefold() in ("no", "n", "false", "0") and _ASKS_IF_PASSED.search(header):
        return "not passed"
    # Nan and Na are also people's names.
    if text.casefold() in BLANKS and not (text.istitle() and text.isalpha() and "name" in header.casefold()):
        return ""
    unit = split_header(header).unit
    return f"{text} {unit}" if unit and not unit_named(unit).is_label and text[-1].isdigit() else text


def stated_in(records: Iterable[Record]) -> dict[str, list[Stated]]:
    """By detail, all that these records say of it."""
    found: dict[str, list[Stated]] = {}
    for record in records:
        for header, cell in record.cells.items():
            if (field := detail_named(str(header))) and (text := detail_text(cell, header)):
                found.setdefault(field, []).append(Stated(text, record.place, header))
    for last in found.get("last_name", ()):
        found["name"] = _with_surname(found.get("name", []), found.get("first_name", []), last)
    return found


def _with_surname(names: list[Stated], first_names: list[Stated], last: Stated) -> list[Stated]:
    """Beside a surname, a column `name` may hold the whole name or only the given one."""
    beside = [name for name in names if name.place == last.place]
    if any(set(_words(last.text)) <= set(_words(name.text)) for name in beside):
        return names
    # A correction of one part of a name leaves the other in its own record.
    given = beside or sorted(first_names, key=lambda first: first.place != last.place)
    whole = Stated(" ".join(part.text for part in [*given[:1], last]), last.place, "")
    return [*(name for name in names if name not in beside), whole]


def _words(name: str) -> list[str]:
    return re.findall(r"\w+", name.casefold())


def details_of(case: Case) -> Details:
    """One spelling of each detail. Admission has seen to it that the records agree."""
    stated = stated_in(case.records)
    return Details(**{field: _shown(field, stated[field], case) for field in Details.__slots__ if field in stated})


def sources_of(records: Iterable[Record], folders: int = 0) -> list[str]:
    """The files and rows that a case was read from, with this many of their folders.

    >>> sources_of([Record({}, place) for place in ["/data/bert/stats/aseg.stats", "/data/people.csv, row 2", "given"]])
    ['bert/stats', 'people.csv, row 2', 'the values given']
    """
    named = []
    for place in _places([record for record in records if record.place not in (AMENDMENT, FROM_DATES)]):
        parts = re.split(r"[/\\]", re.sub(r", column \d+(?=, row)", "", place))
        if parts[-1].endswith(".stats") and parts[-2:-1] == ["stats"]:
            parts[-3:] = ["/".join(parts[-3:-1])]
        elif len(parts) == 1:  # an upload has no folder
            parts[0] = re.sub(r"^(?:the( earlier) )?\S+\.stats$", r"the\1 stats files", parts[0])
        named.append(GIVEN if place in NOT_FILES else "/".join(parts[-1 - folders :]))
    return list(dict.fromkeys(named))


def _places(records: list[Record]) -> Iterator[str]:
    """Each record's place, with all the rows of its table that gave items."""
    rows: dict[str, set[int]] = {}
    for record in records:
        rows.setdefault(record.place.rpartition(", row ")[0], set()).update(_item_rows(record.cells))
    for record in records:
        table = record.place.rpartition(", row ")[0]
        if len(numbers := sorted(rows[table])) > _MOST_ROWS_NAMED:
            yield f"{table}, {len(numbers)} rows from {numbers[0]} to {numbers[-1]}"
        else:
            yield f"{table}, rows {listed(map(str, numbers))}" if table and len(numbers) > 1 else record.place


def _item_rows(cells: Mapping[str, object]) -> Iterator[int]:
    for item in (item for cell in cells.values() if type(cell) is list for item in cell if isinstance(item, dict)):
        yield from [item[ROW]] if type(item.get(ROW)) is int else []
        yield from _item_rows(item)


def _shown(field: str, given: list[Stated], case: Case) -> str:
    texts = list(dict.fromkeys(stated.text for stated in given))
    if len(texts) == 1:
        return texts[0]
    match field:
        case "birth_date" | "scan_date":
            return min(texts, key=lambda text: len(read_dates(text)) or 99)
        case "name":
            return max(texts, key=lambda text: len(_words(text)))
        case "patient_id":
            # A study's own code often names the case, beside the hospital's number.
            return next((text for text in texts if text.lstrip("0") != case.id.lstrip("0")), max(texts, key=len))
        case "segmentation_checked" | "checked_by" | "surface_holes":
            return " or ".join(texts)
    return texts[0]
