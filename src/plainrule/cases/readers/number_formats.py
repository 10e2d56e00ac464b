"""The numbers in a workbook that mean what they show, and not what they hold: ids and percentages."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from typing import Any
from xml.etree.ElementTree import Element, iterparse
from xml.sax.saxutils import unescape

from plainrule.cases.readers.raw_table import EVIDENCE_ROWS

Formats = Iterator[dict[int, str]]
"""For each row, the format of each column's number, in Excel's notation."""

_CODE = re.compile(r'<(?:\w+:)?numFmt [^>]*formatCode="([^"]*)"')
_PART = re.compile(r'"([^"]*)"|\\(.)|([-/ ])|0')
_OF_AN_ID = re.compile(rf"(?=.*00)(?:{_PART.pattern})+")
_ODS_OF_AN_ID = re.compile(
    rb'<number:number-style (?:(?!</number:number-style>).)*?min-integer-digits="(?:[2-9]|\d\d)"'
)
TABLE, _OFFICE = (f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office"))


def as_id(cell: object, code: str) -> object:
    """A whole number under a format of zeros and fixed text. Any other cell stays as it is.

    >>> as_id(4711.0, "0000000"), as_id(4711, '"P"000-000'), as_id(12345, "00"), as_id(2.5, "00"), as_id(7, "0.00")
    ('0004711', 'P004-711', '12345', 2.5, 7)
    """
    code = code.partition(";")[0]
    if not (isinstance(cell, int | float) and cell >= 0 and cell % 1 == 0 and _OF_AN_ID.fullmatch(code)):
        return cell
    places = sum(part[0] == "0" for part in _PART.finditer(code))
    digits = f"{int(cell):0{places}}"
    # Digits for which there is no place go with the first.
    first = len(digits) - places + 1
    placed = iter([digits[:first], *digits[first:]])
    return _PART.sub(lambda part: next(placed) if part[0] == "0" else "".join(filter(None, part.groups())), code)


def as_percent(cell: object, code: str) -> object:
    """The number of percent, where a fraction is shown so. A sign in quotes is only text.

    >>> as_percent(0.07, "0.0%"), as_percent(7, '0" %"'), as_percent(7, "General")
    (7.0, 7, 7)
    """
    is_percent = isinstance(cell, int | float) and "%" in _PART.sub("", code)
    return float(Decimal(repr(cell)) * 100) if is_percent else cell


def has_id_format(data: bytes) -> bool:
    """Few workbooks have one, and reading formats takes many times longer than reading values."""
    if not data.startswith(b"PK"):
        codes = [one.format_str for one in _xls(data).format_map.values()]
    elif content := member(data, "content.xml"):
        return any(
            _ODS_OF_AN_ID.search(text) for text in (content.partition(b"<office:body")[0], member(data, "styles.xml"))
        )
    else:
        styles = member(data, "xl/styles.xml").decode(errors="replace")
        codes = [unescape(code, {"&quot;": '"'}) for code in _CODE.findall(styles)]
    return any(_OF_AN_ID.fullmatch(code.partition(";")[0]) for code in codes if code)


def formats_in(data: bytes, sheet: str, numbers: Sequence[int], positions: Sequence[int]) -> Formats:
    """Of the rows with these numbers, which count from one, and the columns at these positions."""
    if not data.startswith(b"PK"):
        return _xls_formats(data, sheet, numbers, positions)
    if content := member(data, "content.xml"):
        return _ods_formats(content, sheet, numbers, positions)
    return _xlsx_formats(data, sheet, numbers, positions) if member(data, "xl/styles.xml") else iter(())


def member(data: bytes, name: str) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return archive.read(name) if name in archive.namelist() else b""


def _xlsx_formats(data: bytes, sheet: str, numbers: Sequence[int], positions: Sequence[int]) -> Formats:
    """If each column keeps to one format in the opening rows, it holds for the rest."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):
        page: Any = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)[sheet]
        page.reset_dimensions()
        wanted = set(numbers)
        rows = (
            {at: row[at].number_format for at in positions if type(row[at].value) in (int, float)}
            for number, row in enumerate(page.iter_rows(min_row=1, min_col=1, max_col=max(positions) + 1), 1)
            if number in wanted
        )
        opening = list(islice(rows, EVIDENCE_ROWS))
        seen = {pair for codes in opening for pair in codes.items()}
        uniform = len(seen) == len(dict(seen)) == len(positions)
        return chain(opening, [dict(seen)] * len(numbers) if uniform else list(rows))


def _xls(data: bytes) -> Any:
    import xlrd

    try:
        return xlrd.open_workbook(file_contents=data, formatting_info=True, on_demand=True, logfile=io.StringIO())
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise ValueError(error) from error


def _xls_formats(data: bytes, sheet: str, numbers: Sequence[int], positions: Sequence[int]) -> Formats:
    book = _xls(data)
    page, codes = book.sheet_by_name(sheet), [book.format_map[style.format_key].format_str for style in book.xf_list]
    return ({at: codes[page.cell_xf_index(number - 1, at)] or "" for at in positions} for number in numbers)


def _ods_formats(content: bytes, sheet: str, numbers: Sequence[int], positions: Sequence[int]) -> Formats:
    """OpenDocument stores each cell's text as it is shown, which gives its format away."""
    rows, last, codes = ods_rows(content, sheet), 0, dict[int, str]()
    for number in numbers:
        while last < number and (row := next(rows, None)) is not None:
            last += int(row.get(f"{TABLE}number-rows-repeated", 1))
            codes, start = {}, 0
            for cell in row:
                end = start + int(cell.get(f"{TABLE}number-columns-repeated", 1))
                codes |= {at: _ods_code(cell) for at in positions if start <= at < end}
                start = end
        yield codes


def ods_rows(content: bytes, sheet: str) -> Iterator[Element]:
    is_wanted = False
    for event, element in iterparse(io.BytesIO(content), ("start", "end")):
        if (event, element.tag) == ("start", f"{TABLE}table"):
            is_wanted = element.get(f"{TABLE}name") == sheet
        elif (event, element.tag) == ("end", f"{TABLE}table-row"):
            yield from [element] if is_wanted else ()
            element.clear()


def _ods_code(cell: Element) -> str:
    if cell.get(f"{_OFFICE}value-type") == "percentage":
        return "0%"
    shown = "".join(text for part in cell if part.tag.endswith("}p") for text in part.itertext())
    # With a decimal or thousands mark it is a quantity, and no id.
    return (
        ""
        if re.search(r"\d[.,'’\xa0\u202f]\d", shown)
        else re.sub(r"\d|(.)", lambda sign: f"\\{sign[1]}" if sign[1] else "0", shown)
    )
