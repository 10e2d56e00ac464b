"""Finds the cases whose records are not all of one person and one visit."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement

import numpy as np

from plainrule.cases.identity import Sameness, compare, id_key, identity_in, identity_of, may_be_one_day
from plainrule.engine.batch import Batch
from plainrule.engine.case import Case
from plainrule.engine.column_intake import plain_numbers
from plainrule.engine.detail_columns import coded_detail, detail_column
from plainrule.engine.details import OF_A_PERSON, OF_A_VISIT, detail_named, stated_in
from plainrule.rules.names import spelling_key

_MOST_COMPARED = 20


def without_mixups(batch: Batch, failures: list[str], *, one_visit: bool = True) -> Batch:
    """The cases that can be one person's. A message is added for each of the others.

    In a cohort, what is known of a person is joined to each of their visits, so `one_visit` is not asked for.
    """
    found = {}
    for position in _stated_twice(batch, OF_A_PERSON + OF_A_VISIT if one_visit else OF_A_PERSON):
        if reason := mixup(batch.case(position), one_visit=one_visit):
            found[position] = reason
    if one_visit:
        found = dict(_under_one_patient_id(batch)) | found
    failures += [f"case {batch.ids[position]}: {reason}" for position, reason in sorted(found.items())]
    return batch.only(~batch.mask(list(found)))


def mixup(case: Case, *, one_visit: bool = True) -> str:
    """Why these records cannot be one case, or nothing."""
    identities = [
        identity_in([record], case.id if record.naming else "", record.naming or "count") for record in case.records
    ]
    for one, other in combinations_with_replacement(identities, 2):
        if (found := compare(one, other)).sameness is Sameness.DIFFERENT:
            return f"{found.reason}; these may be two patients, so check the ids"
    stated = stated_in(case.records) if one_visit else {}
    for field, subject, agree in (
        ("scan_date", "scan date", may_be_one_day),
        ("accession", "accession number", lambda first, second: id_key(first) == id_key(second)),
        ("visit", "visit", lambda first, second: id_key(first) == id_key(second)),
    ):
        for first, second in combinations(stated.get(field, ()), 2):
            # Visits are named in many ways, so only two columns of one name can be compared.
            is_comparable = field != "visit" or spelling_key(first.header) == spelling_key(second.header)
            if is_comparable and not agree(first.text, second.text):
                return f"the {subject} is {first} but {second}; these are two scans, so report on each by itself"
    return ""


def _headers(batch: Batch, *fields: str) -> int:
    return sum(detail_named(header) in fields for sheet in batch.sheets for header in sheet.columns)


def _stated_twice(batch: Batch, fields: tuple[str, ...]) -> list[int]:
    """The cases that have a detail in two spellings. Only those need a closer look."""
    positions = set[int]()
    for field in (field for field in fields if _headers(batch, field) > 1):
        if field == "other_id" and _are_the_case_ids(batch, field):
            continue
        positions.update(at for at, texts in enumerate(detail_column(batch, field)) if len(texts) > 1)
    if _headers(batch, "name") and _headers(batch, "last_name"):
        positions.update(at for at, texts in enumerate(detail_column(batch, "last_name")) if texts)
    return sorted(positions)


def _under_one_patient_id(batch: Batch) -> Iterator[tuple[int, str]]:
    """Where one patient id is given to two people, neither can be reported under it."""
    if len(batch) < 2 or not _headers(batch, "patient_id") or _is_keyed_by_patient(batch) or _all_differ(batch):
        return
    codes, spellings = coded_detail(batch, "patient_id")
    keys = [id_key(text) for texts in spellings for text in texts]
    if len(set(keys)) == len(keys) == np.count_nonzero(codes):
        return
    sharing = defaultdict(list)
    for position, code in enumerate(codes.tolist()):
        for key in set(map(id_key, spellings[code])):
            sharing[key].append(position)
    for positions in (positions for positions in sharing.values() if len(positions) > 1):
        identities = [identity_of(batch.case(position)) for position in positions]
        pairs = ((one, other) for one in identities[:_MOST_COMPARED] for other in identities if one is not other)
        found = (compare(*pair) for pair in pairs)
        if reason := next((one.reason for one in found if one.sameness is Sameness.DIFFERENT), ""):
            shared = identities[0].patient_ids[0].text
            message = f"another row has the patient id {shared} too, and {reason}; these may be two patients"
            yield from ((position, message) for position in positions)


def _all_differ(batch: Batch) -> bool:
    """Whether the patient ids are numbers of which none repeats. That is seen far sooner than each id's key."""
    columns = (
        cells
        for sheet in batch.sheets
        for header, cells in sheet.columns.items()
        if detail_named(header) == "patient_id"
    )
    numbers = np.sort(np.concatenate([plain_numbers(cells, None) for cells in columns]))
    return bool((numbers[1:] > numbers[:-1]).all())


def _is_keyed_by_patient(batch: Batch) -> bool:
    """Whether the patient ids are the case ids, which are known not to repeat, with no name to tell rows apart."""
    return not _headers(batch, "name", "last_name", "birth_date") and _are_the_case_ids(batch, "patient_id")


def _are_the_case_ids(batch: Batch, field: str) -> bool:
    return all(
        cells.dtype == batch.ids.dtype and np.array_equal(cells, batch.ids[batch.rows_of(sheet)])
        for sheet in batch.sheets
        for header, cells in sheet.columns.items()
        if detail_named(header) == field
    )
