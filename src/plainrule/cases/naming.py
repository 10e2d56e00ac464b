"""What a source calls its cases by, and so on what it may be joined to others."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from plainrule.cases.identity import id_key
from plainrule.cases.source import TEXT, Source
from plainrule.engine.case import Naming
from plainrule.engine.detail_columns import detail_column
from plainrule.engine.headers import id_column
from plainrule.errors import Message
from plainrule.rules.names import spelling_key

_MAY_COUNT = frozenset({"id", "case", "caseid", "caseno", "casenumber"})
_OF_SCANS = frozenset({"scanid", "scandirid", "mriid"})
_COUNT = re.compile(r"0|[1-9][0-9]*")


def with_naming(source: Source, chosen_id: str | None) -> Source:
    """The source with each sheet marked. The user's choice of the id column is their word that it names patients."""
    return _marked(source, _naming(source, chosen_id))


def naming_of(source: Source) -> set[Naming | None]:
    return {sheet.naming for sheet in source.batch.sheets}


def _marked(source: Source, naming: Naming) -> Source:
    sheets = tuple(replace(sheet, naming=naming) for sheet in source.batch.sheets)
    return replace(source, batch=replace(source.batch, sheets=sheets))


def _naming(source: Source, chosen_id: str | None) -> Naming:
    header, ids = spelling_key(source.id_header or ""), source.batch.ids
    if source.numbered:
        return "count"
    if chosen_id and header == spelling_key(chosen_id):
        return "id"
    # A volumetry program names a row after its input, and a JSON file of one case without an id after itself.
    by_program = header == "subject" and any(sheet.tool for sheet in source.batch.sheets)
    by_file = header == "case" and len(ids) == 1 and ids[0] == PurePath(source.place).stem
    if not id_column([header]) or header in _OF_SCANS or by_program or by_file:
        return "scan"
    return "count" if header in _MAY_COUNT and _counts_rows(source) else "id"


def _counts_rows(source: Source) -> bool:
    """Small whole numbers without leading zeros. They may be in any order, and up to half may be gone."""
    ids = source.batch.ids
    if not len(ids) or not all(_COUNT.fullmatch(name) for name in ids[:100].tolist()):
        return False
    most = 2 * (len(ids) + len(source.failures))
    is_whole = np.strings.isdecimal(ids).all() and np.strings.str_len(ids).max() <= len(str(most))
    return bool(is_whole and ids.astype(np.int64).max() <= most)


def named_after_files(sources: Sequence[Source]) -> list[Source]:
    """A row without an id is called by its file and row, since a bare count would pass for a patient's number."""
    stems, named = Counter(PurePath(source.place).stem for source in sources), list(sources)
    for at, source in enumerate(sources):
        if source.numbered:
            stem, rows = PurePath(source.place).stem, source.batch.ids.copy()
            for sheet in source.batch.sheets:
                if sheet.row_numbers is not None:
                    rows[source.batch.rows_of(sheet)] = sheet.row_numbers.astype(TEXT)
            ids = np.strings.add(f"{stem if stems[stem] == 1 else source.place}-row", rows)
            named[at] = replace(source, batch=replace(source.batch, ids=ids))
    return named


def keyed_by_patient(sources: Sequence[Source], failures: list[str], notes: list[str]) -> list[Source]:
    """Each source under its patient ids, where those can join it to the others and its case ids cannot."""
    patients = [[texts[0] if texts else "" for texts in detail_column(one.batch, "patient_id")] for one in sources]
    if not any(map(any, patients)):
        return list(sources)
    keys = [
        dict(zip(map(id_key, source.batch.ids.tolist()), (text and id_key(text) for text in texts), strict=True))
        for source, texts in zip(sources, patients, strict=True)
    ]
    keyed = list(sources)
    for at, source in enumerate(sources):
        others = [(other, known) for other, known in zip(sources, keys, strict=True) if other is not source]
        if _needs_patient_ids(source, keys[at], others):
            notes.append(Message("joined on the patient id, since the case ids do not match up", place=source.place))
            keyed[at] = _under(source, patients[at], failures)
    return keyed


def _needs_patient_ids(source: Source, keys: dict[str, str], others: list[tuple[Source, dict[str, str]]]) -> bool:
    """`keys` leads from each case id to its patient id, which may be empty."""
    patients = set(keys.values()) - {""}
    if not patients or all(case == patient for case, patient in keys.items()):
        return False
    named = (set(known) for other, known in others if "count" not in naming_of(other))
    is_known = any(not patients.isdisjoint(ids) for ids in [*named, *(set(known.values()) for _, known in others)])
    met = [
        (keys[case], known[case]) for other, known in others if not other.numbered for case in keys.keys() & set(known)
    ]
    if source.numbered or not met:
        return is_known
    counts = any("count" in naming_of(one) for one in (source, *(other for other, _ in others)))
    return is_known and counts and any(ours != theirs for ours, theirs in met if ours)


def _under(source: Source, patient_ids: list[str], failures: list[str]) -> Source:
    batch = replace(source.batch, ids=np.array(patient_ids, TEXT))
    lacking = [at for at, text in enumerate(patient_ids) if not text]
    failures += [f"{batch.case(at).records[0].place}: has no patient id to be joined on; give it one" for at in lacking]
    return _marked(replace(source, batch=batch.only(~batch.mask(lacking)), numbered=False, refused=frozenset()), "id")
