"""Gives each input to the reader for its format, which its content tells better than its name."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from plainrule.cases.addresses import Address, is_address, parse_address
from plainrule.cases.delimited import lines_of, read_delimited
from plainrule.cases.freesurfer import Subject, loose_subjects, read_subjects, subjects_in
from plainrule.cases.grid import Grid
from plainrule.cases.jsonfile import read_json
from plainrule.cases.source import Request, Source
from plainrule.cases.stats import is_stats
from plainrule.cases.tables import read_table
from plainrule.cases.volumetry import recognised
from plainrule.errors import PlainruleError
from plainrule.files import decode, read_bytes

MAX_MEGABYTES = 500

Counted = Callable[[Sequence[Subject]], Iterable[Subject]]

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_IMAGES = (".nii", ".nii.gz", ".mgz", ".dcm")
_JSON = re.compile(r'[\s\ufeff]*(?:\{|\[\s*[\[\]{"\d])')
_OTHER_STATS = re.compile(r"(?:[lr]h\.curv|brainvol)\.stats")


def read_sources(inputs: Sequence[str | Path], request: Request, counted: Counted) -> tuple[list[Source], list[str]]:
    """A source for each table and one for all FreeSurfer subjects, in the order given, and what could not be read."""
    sources, failures, subjects, loose = list[Source](), list[str](), list[Subject](), list[Path]()
    tables_before = 0
    for given in _each_once(inputs):
        tables_before = tables_before if subjects or loose else len(sources)
        try:
            if isinstance(given, Address):
                sources += _from_database(given, request)
            elif given.is_dir():
                subjects += subjects_in(given)
            elif grid := _grid(given):
                sources.append(read_table(grid, request))
            elif len(inputs) == 1 or not _OTHER_STATS.fullmatch(given.name):
                loose.append(given)
        except PlainruleError as error:
            failures.append(str(error))
        except OSError as error:
            failures.append(f"{given.name if isinstance(given, Address) else given}: cannot be read: {error.strerror}")
    named, unread, notes = loose_subjects(loose)
    if subjects or named:
        source = read_subjects(counted(subjects + named), request)
        sources.insert(tables_before, replace(source, notes=(*notes, *source.notes)))
    return sources, failures + unread


def _each_once(inputs: Sequence[str | Path]) -> Iterable[Path | Address]:
    parsed = (parse_address(given) if is_address(given) else Path(given) for given in inputs)
    return {os.path.normpath(own.absolute()) if isinstance(own, Path) else own: own for own in parsed}.values()


def _from_database(address: Address, request: Request) -> list[Source]:
    from plainrule.cases.database import read_database

    return [read_table(recognised(grid), request) for grid in read_database(address, request.id_column)]


def _grid(path: Path) -> Grid | None:
    """The table in a file, or None for a FreeSurfer stats file."""
    sheet = None
    if not path.exists() and "#" in path.name:
        name, _, sheet = path.name.partition("#")
        path = path.with_name(name or path.name)
    if path.name.endswith(_IMAGES):
        raise PlainruleError(f"{path}: is an image; `plainrule measure` makes a table of measurements from one")
    data = read_bytes(path, MAX_MEGABYTES)
    if data.startswith(b"SQLite format 3"):
        raise PlainruleError(f"{path}: is a SQLite database; name it as sqlite:///{path}#{sheet or 'TABLE'}")
    if data.startswith(_WORKBOOKS):
        from plainrule.cases.workbook import read_workbook

        return recognised(read_workbook(data, str(path), sheet))
    if sheet is not None:
        raise PlainruleError(f"{path}: is not a workbook, so it has no sheet `{sheet}`")
    if _OTHER_STATS.fullmatch(path.name):
        return None
    text = decode(data, path)
    del data
    if is_stats(text):
        return None
    if "\0" in text:
        raise PlainruleError(f"{path}: this is not a text file, or it is damaged; save it as CSV")
    if _JSON.match(text) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return read_json(text.lstrip("\ufeff"), path)
    lines = lines_of(text)
    del text
    return _delimited(lines, str(path))


def _delimited(lines: list[str], place: str) -> Grid:
    # These programs end every number with decimals and every line with a line break.
    unfinished = re.search(r"[\s,;]\d+\.?$", lines[-1][-40:]) and re.search(r"\d\.0[\s,;]", lines[-1])
    grid = recognised(read_delimited(lines, place))
    if grid.tool and unfinished:
        raise PlainruleError(f"{place}: is cut short in its last number; copy or write the table again")
    return grid
