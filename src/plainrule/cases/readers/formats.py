"""Gives each input to the reader for its format, which its content tells better than its name."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from plainrule.cases.addresses import Address, is_address, parse_address
from plainrule.cases.descriptions import MAX_SIDECAR_MEGABYTES, read_sidecar, sidecar_of
from plainrule.cases.readers.delimited import read_delimited
from plainrule.cases.readers.frames import Frame, read_frame
from plainrule.cases.readers.freesurfer import Subject, loose_subjects, read_subjects, subjects_in
from plainrule.cases.readers.freesurfer_stats import SYNTHSEG_FILE, is_stats
from plainrule.cases.readers.jsonfile import read_json
from plainrule.cases.readers.lines import Lines
from plainrule.cases.readers.raw_table import RawTable
from plainrule.cases.readers.tables import read_table
from plainrule.cases.readers.volumetry import SYNTHSEG, recognised
from plainrule.cases.source import TEXT, ReadRequest, Source
from plainrule.errors import Command, Message, PlainruleError
from plainrule.files import decode_as, read_bytes
from plainrule.imaging.scans import IMAGE_SUFFIXES, bids_parts, is_image, stem

MAX_MEGABYTES = 500

Counted = Callable[[Sequence[Subject]], Iterable[Subject]]

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_IMAGES = (*IMAGE_SUFFIXES, ".dcm")
_JSON = re.compile(r'[\s\ufeff]*(?:\{|\[\s*[\[\]{"\d])')
_SIDECAR_KEYS = re.compile(rb'"(?:Description|Levels|LongName|Units)"\s*:')
_OTHER_STATS = re.compile(r"(?:[lr]h\.curv|brainvol)\.stats")


def read_sources(
    inputs: Sequence[str | Path], request: ReadRequest, counted: Counted
) -> tuple[list[Source], list[str]]:
    """A source for each table and one for all FreeSurfer subjects, in the order given, and what could not be read."""
    sources, failures, subjects, loose = list[Source](), list[str](), list[Subject](), list[Path]()
    tables_before, by_scan = 0, list[int]()
    for given in _each_once(inputs):
        tables_before = tables_before if subjects or loose else len(sources)
        try:
            if isinstance(given, Frame):
                sources.append(read_table(recognised(read_frame(given, request.takes_list)), request))
            elif isinstance(given, Address):
                sources += _from_database(given, request)
            elif given.is_dir():
                subjects += subjects_in(given)
            elif grid := _grid(given, request):
                sources.append(read_table(grid, request))
                by_scan += [len(sources) - 1] if grid.tool == SYNTHSEG else []
            elif len(inputs) == 1 or not _OTHER_STATS.fullmatch(given.name):
                loose.append(given)
        except PlainruleError as error:
            failures.append(str(error))
        except OSError as error:
            failures.append(
                Message(f"cannot be read: {error.strerror}", place=given.name if isinstance(given, Address) else given)
            )
    sources = _named_as_cases(sources, by_scan)
    named, unread, notes = loose_subjects(loose)
    if subjects or named:
        source = read_subjects(counted(subjects + named), request)
        sources.insert(tables_before, replace(source, notes=(*notes, *source.notes)))
    return sources, failures + unread


def _each_once(inputs: Sequence[str | Path]) -> Iterable[Path | Address | Frame]:
    parsed = (
        given if isinstance(given, Frame) else parse_address(given) if is_address(given) else Path(given)
        for given in inputs
    )
    found = {_key(given): given for given in parsed}
    sidecars = {_key(path) for given in found.values() if isinstance(given, Path) and (path := _sidecar(given))}
    return [given for key, given in found.items() if key not in sidecars]


def _key(given: Path | Address | Frame) -> str | Address:
    return os.path.normpath(given.absolute()) if isinstance(given, Path) else given


def _sidecar(table: Path) -> Path | None:
    """A sidecar that is named beside its table, as by `participants.*`, holds no cases."""
    path = sidecar_of(table)
    with suppress(PlainruleError):
        return path if path and _SIDECAR_KEYS.search(read_bytes(path, MAX_SIDECAR_MEGABYTES)) else None
    return None


def _named_as_cases(sources: list[Source], by_scan: Sequence[int]) -> list[Source]:
    """SynthSeg names a row after its image. As in `measure`, that of `sub-01_T1w` is the case `sub-01`."""
    names = [name for at in by_scan for name in sources[at].batch.ids.tolist() if name.startswith("sub-")]
    if not names:
        return sources
    taken = {name for at, source in enumerate(sources) if at not in by_scan for name in source.batch.ids.tolist()}
    parts = {name: bids_parts(stem(Path(name)) if is_image(Path(name)) else name) for name in names}
    scans, alike = Counter(subject for subject, _ in parts.values()), Counter(parts.values())
    cases = {
        name: f"{subject}_{visit}" if visit and scans[subject] > 1 else subject
        for name, (subject, visit) in parts.items()
        if alike[subject, visit] == 1 and name not in taken
    }
    for at in by_scan:
        batch, refused = sources[at].batch, frozenset(cases.get(name, name) for name in sources[at].refused)
        ids = np.array([cases.get(name, name) for name in batch.ids.tolist()], TEXT)
        sources[at] = replace(sources[at], batch=replace(batch, ids=ids), refused=refused)
    return sources


def _from_database(address: Address, request: ReadRequest) -> list[Source]:
    from plainrule.cases.readers.database import read_database

    return [read_table(recognised(grid), request) for grid in read_database(address, request.id_column)]


def _grid(path: Path, request: ReadRequest) -> RawTable | None:
    """The table in a file, or None for a FreeSurfer stats file."""
    sheet = None
    if not path.exists() and "#" in path.name:
        name, _, sheet = path.name.partition("#")
        path = path.with_name(name or path.name)
    if path.name.endswith(_IMAGES):
        raise PlainruleError("is an image", Command("measure") + " makes a table of measurements from one", path)
    data = read_bytes(path, MAX_MEGABYTES)
    if data.startswith(b"SQLite format 3"):
        raise PlainruleError("is a SQLite database", f"name it as sqlite:///{path}#{sheet or 'TABLE'}", path)
    if data.startswith(_WORKBOOKS):
        from plainrule.cases.readers.workbook import read_workbook

        return recognised(read_workbook(data, str(path), sheet, request))
    if sheet is not None:
        raise PlainruleError(f"is not a workbook, so it has no sheet `{sheet}`", place=path)
    if _OTHER_STATS.fullmatch(path.name) or path.absolute().match(f"stats/{SYNTHSEG_FILE}"):
        return None
    text, is_guess = decode_as(data, path, request.encoding)
    del data
    if is_stats(text):
        return None
    if "\0" in text:
        raise PlainruleError("this is not a text file, or it is damaged", "save it as CSV", path)
    if _JSON.match(text) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return replace(read_json(text.lstrip("\ufeff"), path, request.takes_list), encoding_is_guess=is_guess)
    lines = Lines(text)
    del text
    grid = _delimited(lines, str(path))
    return replace(grid, encoding_is_guess=is_guess, descriptions=read_sidecar(path, grid.headers))


def _delimited(lines: Lines, place: str) -> RawTable:
    # These programs end every number with decimals and every line with a line break.
    unfinished = re.search(r"[\s,;]\d+\.?$", lines[-1][-40:]) and re.search(r"\d\.0[\s,;]", lines[-1])
    grid = recognised(read_delimited(lines, place))
    if grid.tool and unfinished:
        raise PlainruleError("is cut short in its last number", "copy or write the table again", place)
    return grid
