"""Which input a column holds, and in which unit."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from plainrule.neuro.anatomy import structure_name
from plainrule.rules.names import spelling_key
from plainrule.rules.syntax import Input
from plainrule.rules.units import unit_named

_BRACKETED = re.compile(r"(.*\S)\s*[(\[]\s*(?:in\s+)?([^()\[\]]+?)\s*[)\]]")
# `_L` is a side more often than litres, so only suffixes that can be nothing but a unit count.
_SUFFIXED = re.compile(r"(.*[^\s_,.-])[\s_,.-]+([mc]m\^?[23²³]?|ml|cc|kg|years|yrs|months|days|%)", re.I)
_IN = re.compile(r"[\s_,.-]+in$", re.I)
_WIDE_BRACKETS = str.maketrans("\uff08\uff09\uff3b\uff3d", "()[]")
_LABORATORY = (
    re.compile(r"(.*?[^\s_,.-])(?:[\s_,.-]+in)?[\s_,.-]+([munpµμ]?(?:g|mol|eq|i?u))(?:[\s_./]|_per_)?([dm]?l)", re.I),
    re.compile(r"(.*?[^\s_,.-])(?:[\s_,.-]+in)?[\s_,.-]+(mmhg|kpa|bpm)", re.I),
    re.compile(r"(.*\S)\s*\(([^()]*\[[^()]*)\)"),
)
_SCALE = re.compile(
    r"(?:total|raw|scores?|points?|pts|counts?|n|ratio|index|unitless|out of|max|to|[\d\s.,/:=–-])+", re.I
)
"""What may stand in brackets after a plain number without making it another quantity, as `change` would."""
_MAX_HEADER_CHARACTERS = 300


class ColumnHeader(NamedTuple):
    """A column header, without and with its unit."""

    stem: str
    unit: str | None


@lru_cache(maxsize=4096)
def split_header(header: str) -> ColumnHeader:
    """Tell the name in a header from its unit.

    >>> split_header("Left hippocampus (mL)"), split_header("eTIV_cm3")
    (ColumnHeader(stem='Left hippocampus', unit='mL'), ColumnHeader(stem='eTIV', unit='cm3'))
    """
    header = header.strip()
    short = len(header) <= _MAX_HEADER_CHARACTERS
    match = short and (_BRACKETED.fullmatch(header) or _SUFFIXED.fullmatch(header))
    return ColumnHeader(match[1], match[2]) if match else ColumnHeader(header, None)


def without_in(stem: str) -> str:
    """The name in a header such as `Age in years`. In `fluid_in_ml`, the word may be part of the name."""
    return _IN.sub("", stem)


def _laboratory_header(header: str) -> ColumnHeader | None:
    """A name and a unit as laboratories head a column.

    >>> [_laboratory_header(text).unit for text in ("creatinine_umol_l", "Creatinine, mg/dL", "SBP (mm[Hg])")]
    ['umol/l', 'mg/dL', 'mm[Hg]']
    """
    for pattern in _LABORATORY if len(header) <= _MAX_HEADER_CHARACTERS else ():
        if match := pattern.fullmatch(header.strip()):
            return ColumnHeader(match[1], "/".join(filter(None, match.groups()[1:])))
    return None


@lru_cache(maxsize=4096)
def _structure_key(header: str) -> str:
    """The spelling key of the one name for a structure. Other punctuation stays: `a+` and `a` are two columns."""
    plain = re.fullmatch(r"[\w\s.-]+", header)
    return spelling_key(structure_name(header) if plain else header)


class HeaderMatcher:
    """Matches column headers to the inputs of one rule set."""

    def __init__(self, inputs: Iterable[Input], format: int = 1) -> None:
        self._format = format
        self._by_spelling: dict[str, list[Input]] = {}
        self._by_structure: dict[str, list[Input]] = {}
        inputs = tuple(inputs)
        columns = {spelling_key(declared.column) for declared in inputs if declared.column}
        for declared in inputs:
            # An input also answers to its own name, unless another input reads the column of that name.
            own_name = [] if declared.column and spelling_key(declared.name) in columns else [declared.name]
            spellings = [declared.column, *own_name] if declared.column else own_name
            for key in dict.fromkeys(map(spelling_key, spellings)):
                self._by_spelling.setdefault(key, []).append(declared)
            for key in dict.fromkeys(map(_structure_key, spellings)):
                self._by_structure.setdefault(key, []).append(declared)

    def match(self, header: str) -> list[tuple[Input, str | None]]:
        """The inputs that read this column, each with the unit that the header gives."""
        stem, unit = split_header(header.translate(_WIDE_BRACKETS) if self._format > 1 else header)
        if whole := self._find(header):
            # The brackets are then part of the column's name, and need not hold a unit at all.
            is_unit = not unit_named(unit, self._format).is_label
            return [(declared, unit if declared.unit and is_unit else None) for declared in whole]
        if self._format > 1 and not (unit and self._find(stem)) and (laboratory := _laboratory_header(header)):
            stem, unit = laboratory
        if not unit:
            return []
        return [(declared, _unit_for(declared, unit)) for declared in self._find(stem) or self._find(without_in(stem))]

    def _find(self, spelling: str) -> list[Input]:
        found = self._by_spelling.get(spelling_key(spelling)) or self._by_structure.get(_structure_key(spelling), [])
        # Columns such as `T` and `t` can only be told apart by the exact spelling after `from`.
        if any(declared.column == spelling for declared in found):
            return [declared for declared in found if declared.column in (spelling, None)]
        return found


def _unit_for(declared: Input, bracketed: str) -> str | None:
    is_age = spelling_key(declared.name) == "age" and unit_named(bracketed) == unit_named("years")
    return None if not declared.unit and (is_age or _SCALE.fullmatch(bracketed)) else bracketed


PATIENT_ID_HEADERS = (
    *("patientid", "mrn", "patientnumber", "patientno", "patid", "medicalrecordnumber", "medicalrecordno", "mrnnumber"),
    *("hospitalnumber", "hospitalno", "hospitalid", "hospno", "chartnumber", "patientmrn", "patientidentifier"),
)
_ID_HEADERS = (
    *("case", "caseid", "id", "patientid", "participantid", "subjectid", "subid", "subjid", "scandirid", "scanid"),
    *("mrn", "ptid", "pid", "subject", "participant", "subj", "sub", "patientnumber", "patientno", "recordid"),
    *("caseno", "casenumber", "patid", "mriid", "srcsubjectid", "eid", "rid", "patient"),
    *PATIENT_ID_HEADERS,
)


def id_column(headers: Iterable[str]) -> str | None:
    """The header that names the cases. A visit's `ID` comes before the `subject` who has several."""
    by_key = {spelling_key(header): header for header in reversed(list(headers))}
    return next((by_key[key] for key in _ID_HEADERS if key in by_key), None)


def tool_column(headers: Iterable[str]) -> str | None:
    """The header under which each case names its measuring tool."""
    return next((header for header in headers if spelling_key(header) == "measuredwith"), None)
