"""What one cell means for one input: a usable value, or the reason why it is none."""

import math
import re
from collections.abc import Set
from decimal import Decimal
from enum import StrEnum
from numbers import Real
from typing import NamedTuple

from plainrule.engine.bounds import bounded
from plainrule.engine.case import DecimalMark
from plainrule.rules.phrases import number_text
from plainrule.rules.syntax import DATE, YES_OR_NO, Input, Relation
from plainrule.rules.units import Unit, convert, for_substance, unit_named


class CellStatus(StrEnum):
    GIVEN = "given"
    MISSING = "missing"
    IMPLAUSIBLE = "implausible"
    NOT_A_NUMBER = "not a number"
    AMBIGUOUS = "ambiguous"
    WRONG_UNIT = "wrong unit"
    UNKNOWN_CATEGORY = "unknown category"
    CENSORED = "censored"
    NOT_A_DATE = "not a date"


class CellValue(NamedTuple):
    """A number in the input's unit, or the position of a category. An implausible number is kept, to be shown.

    The value of a censored cell, such as `<0.2`, carries its bounds.
    """

    status: CellStatus
    value: float = math.nan


BLANKS = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "missing", "?", "-", "–", "—", "."})
"""How people write that nothing was recorded, in lower case. "None" can be a category, so it is not among them."""

_SYNONYMS = [
    ({"f", "female", "woman"}, {"m", "male", "man"}),
    ({"y", "yes", "t", "true"}, {"n", "no", "f", "false"}),
]
_QUANTITY = re.compile(r"([+-]?[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)([eE][+-]?[0-9]+)? ?((?:[^\W\d_]|[%°]).*)?")
_THREE_DIGITS = re.compile(r"[.,．，]\d{3}(?!\d)")  # noqa: RUF001
_WRITTEN_WITH = {
    mark: re.compile(rf"[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{3}})+)(?:[{mark}][0-9]*)?")
    for mark, group in ((".", ","), (",", "."))
}
_CENSORING = {
    **dict.fromkeys(("<=", "=<", "≤", "⩽", "at most"), Relation.AT_MOST),
    **dict.fromkeys((">=", "=>", "≥", "⩾", "at least"), Relation.AT_LEAST),
    **dict.fromkeys(("<", "less than", "below", "under"), Relation.BELOW),
    **dict.fromkeys((">", "more than", "greater than", "above", "over"), Relation.ABOVE),
}
_MAX_CELL_CHARACTERS = 200
# Unicode's own folding would also read 10² as 102.
_PLAINLY = {ord("−"): ord("-")} | {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}


def cell_text(cell: object) -> str:
    """A cell as trimmed text, with a whole number written as one."""
    if cell is None:
        return ""
    if isinstance(cell, float) and math.isfinite(cell):
        return number_text(cell)
    return " ".join(str(cell).split())


def unmistakable_text(number: float, decimal_mark: DecimalMark | None = None) -> str:
    """A number as text that is read back as itself, whatever else would be plausible.

    >>> unmistakable_text(12.225), unmistakable_text(12.5, ","), unmistakable_text(0.125)
    ('12.2250', '12,5', '0.125')
    """
    text = cell_text(number)
    text += "0" if len(set(readings_of(text)[0].values())) > 1 else ""
    return text.replace(".", ",") if decimal_mark == "," else text


def readings_of(text: str) -> tuple[dict[str, float], str | None]:
    """The number in `text` under each decimal mark that gives one, and the unit after it.

    >>> readings_of("2,9 mL"), readings_of("3,400")
    (({',': 2.9}, 'mL'), ({'.': 3400.0, ',': 3.4}, None))
    """
    match = len(text) <= _MAX_CELL_CHARACTERS and _QUANTITY.fullmatch(" ".join(text.split()).translate(_PLAINLY))
    if not match:
        return {}, None
    digits, exponent, unit = match.groups()
    readings = {
        mark: float(re.sub(rf"[^0-9+\-{mark}]", "", digits).replace(",", ".") + (exponent or ""))
        for mark, pattern in _WRITTEN_WITH.items()
        if pattern.fullmatch(digits)
    }
    return readings, unit


def read_number(cell: object, decimal_mark: DecimalMark | None = None) -> tuple[CellValue, str | None]:
    """The number in a cell, and the unit written beside it."""
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        value = float(Decimal(cell)) if isinstance(cell, int) else float(cell)
        return CellValue(CellStatus.MISSING if math.isnan(value) else CellStatus.GIVEN, value), None
    text = cell_text(cell)
    if text.casefold() in BLANKS or text.casefold() == "none":
        return CellValue(CellStatus.MISSING), None
    readings, unit = readings_of(text)
    if not readings:
        return CellValue(CellStatus.NOT_A_NUMBER), None
    if len(set(readings.values())) == 1:
        return CellValue(CellStatus.GIVEN, next(iter(readings.values()))), unit
    # With nothing to go by, a point is a decimal point; a comma could be either.
    mark = decimal_mark if decimal_mark in readings else "." if "." in text.removesuffix(unit or "") else None
    return (CellValue(CellStatus.GIVEN, readings[mark]), unit) if mark else (CellValue(CellStatus.AMBIGUOUS), None)


def split_censored(cell: object) -> tuple[Relation | None, object]:
    """How a result beyond an assay's limit relates to that limit, and the limit's own text. Other cells stay whole.

    >>> split_censored("< 0.2 mg/dL")
    (<Relation.BELOW: 'is below'>, '0.2 mg/dL')
    """
    text = cell_text(cell).translate(_PLAINLY) if isinstance(cell, str) else ""
    for sign, relation in _CENSORING.items() if text and not text[0].isdigit() else ():
        if text[: len(sign)].lower() == sign and readings_of(limit := text[len(sign) :].strip())[0]:
            return relation, limit
    return None, cell


class CellReader:
    """Reads the cells of one input. A number among `gap_codes` is implausible, whatever the range."""

    def __init__(self, declared: Input, gap_codes: Set[float] = frozenset(), format: int = 1) -> None:
        self.declared, self.gap_codes, self.format = declared, gap_codes, format
        self.unit = unit_named(declared.unit, format)
        largest = math.nextafter(math.inf, 0)
        self.low, self.high = (end.value for end in declared.plausible) if declared.plausible else (-largest, largest)
        spans_thousands = declared.plausible and max(self.high, -self.low) >= 1000
        self.least_certain = math.nextafter(self.high / 1000, math.inf) if spans_thousands else -math.inf
        """From here up, the point in a plausible number cannot be a thousands mark."""
        self._meanings = _category_meanings(declared, format)
        single = () if declared.several else self._meanings.items()
        self.positions = {text: value for text, (status, value) in single if status is CellStatus.GIVEN}
        """The spellings that simply mean one category, so that `read` can be skipped for them."""

    def read(self, cell: object, header_unit: str | None = None, decimal_mark: DecimalMark | None = None) -> CellValue:
        meaning, unit = read_number(cell, decimal_mark)
        if self._meanings:
            spellings = [cell_text(cell).casefold()]
            if self.format > 1:
                spellings.append(spellings[0].translate(_PLAINLY).removesuffix("."))
            if meaning.status is CellStatus.GIVEN and not unit and math.isfinite(meaning.value):
                spellings.append(number_text(meaning.value))
            if found := next((self._meanings[text] for text in spellings if text in self._meanings), None):
                return found
            if self.declared.categories:
                return CellValue(CellStatus.MISSING if spellings[0] in BLANKS else CellStatus.UNKNOWN_CATEGORY)
        if meaning.status is CellStatus.NOT_A_NUMBER and self.format > 1:
            return self._censored(cell, header_unit, decimal_mark)
        if decimal_mark is None and (settled := self._by_range(cell, header_unit)):
            return settled
        if meaning.status is not CellStatus.GIVEN:
            return meaning
        return self._measured(meaning.value, unit or header_unit)

    def _by_range(self, cell: object, header_unit: str | None) -> CellValue | None:
        """Reads `2,799` or `12.220` in the one way that is plausible. None if the range has nothing to say."""
        if not (isinstance(cell, str) and self.declared.plausible and _THREE_DIGITS.search(cell)):
            return None
        readings, unit = readings_of(cell)
        if len(set(readings.values())) < 2:
            return None

        def plausible(unit: str | None) -> set[CellValue]:
            found = (self._measured(value, unit) for value in readings.values())
            return {meaning for meaning in found if meaning.status is CellStatus.GIVEN}

        found = plausible(unit or header_unit)
        # A creatinine of 1,200 is 1.2 mg/dL to one laboratory, and 1200 umol/L to another.
        if found and "," in cell and not (unit or header_unit):
            found = found.union(*(plausible(amount.unit) for amount in self.declared.equivalence or ()))
        return CellValue(CellStatus.AMBIGUOUS) if len(found) > 1 else next(iter(found), None)

    def _censored(self, cell: object, header_unit: str | None, decimal_mark: DecimalMark | None) -> CellValue:
        """A limit must itself be plausible: `<18` for a creatinine in mg/dL was measured in another unit."""
        relation, text = split_censored(cell)
        limit, unit = read_number(text, decimal_mark)
        if decimal_mark is None and (settled := self._by_range(text, header_unit)):
            limit = settled
        elif limit.status is CellStatus.GIVEN:
            limit = self._measured(limit.value, unit or header_unit)
        if limit.status is not CellStatus.GIVEN:
            return limit
        low, high = (self.low, self.high) if self.declared.plausible else (-math.inf, math.inf)
        if relation in (Relation.BELOW, Relation.AT_MOST):
            high = math.nextafter(limit.value, -math.inf) if relation is Relation.BELOW else limit.value
        else:
            low = math.nextafter(limit.value, math.inf) if relation is Relation.ABOVE else limit.value
        status = CellStatus.CENSORED if low < high else CellStatus.GIVEN if low == high else CellStatus.IMPLAUSIBLE
        return CellValue(status, bounded(low, high))

    def _measured(self, value: float, unit: str | None) -> CellValue:
        if value in self.gap_codes:
            return CellValue(CellStatus.IMPLAUSIBLE, value)
        if unit:
            if not (given := self.convertible(unit)):
                return CellValue(CellStatus.WRONG_UNIT)
            value = convert(value, given, self.unit)
        return CellValue(CellStatus.GIVEN if self.low <= value <= self.high else CellStatus.IMPLAUSIBLE, value)

    def convertible(self, unit: str) -> Unit | None:
        """A unit as one of the input's own kind, if it can be."""
        given = for_substance(unit_named(unit, self.format), self.unit, self.declared.equivalence)
        return given if given.dimension == self.unit.dimension and self.declared.unit else None

    def plain_range(self, header_unit: str | None) -> tuple[float, float]:
        """The numbers that simply mean themselves, so that `read` can be skipped for them. It may be empty."""
        low = max([self.low, *(math.nextafter(code, 0) for code in self.gap_codes)])
        converts = header_unit and (not self.declared.unit or unit_named(header_unit, self.format) != self.unit)
        coded = any(low <= read_number(code)[0].value <= self.high for code, _ in self.declared.codes)
        is_number = not self.declared.categories and self.declared.unit != DATE
        return (low, self.high) if is_number and not converts and not coded else (1.0, 0.0)


def _category_meanings(declared: Input, format: int) -> dict[str, CellValue]:
    by_name = {
        cell_text(category).casefold(): CellValue(CellStatus.GIVEN, float(position))
        for position, category in enumerate(declared.categories)
    }
    synonyms: dict[str, CellValue] = {}
    for pair in _SYNONYMS:
        # `f` is female beside `m`, and false beside `t`.
        named = [group & by_name.keys() for group in pair]
        if all(len(found) == 1 for found in named):
            synonyms |= {word: by_name[min(found)] for group, found in zip(pair, named, strict=True) for word in group}
    if format > 1 and by_name.keys() == set(YES_OR_NO):
        synonyms |= {"1": by_name["yes"], "0": by_name["no"]}
    spaced = {category.replace("_", " "): meaning for category, meaning in by_name.items()}
    codes = {
        cell_text(code).casefold(): by_name[cell_text(category).casefold()]
        if category
        else CellValue(CellStatus.MISSING)
        for code, category in declared.codes
    }
    hyphenated = {name.replace("_", "-"): meaning for name, meaning in by_name.items() if format > 1}
    return synonyms | hyphenated | spaced | by_name | codes
