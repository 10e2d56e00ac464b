"""Joins sources on their ids, never on position or on a running number."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from plainrule.arrays import Integers
from plainrule.cases.identity import Sameness, compare, id_key, identity_of, subject_key
from plainrule.cases.item_tables import with_empty_lists, with_lists
from plainrule.cases.mixups import without_mixups
from plainrule.cases.naming import keyed_by_patient, named_after_files, naming_of, with_naming
from plainrule.cases.source import TEXT, Source
from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.packed import hashes
from plainrule.engine.program import Program
from plainrule.engine.screening import with_iso_dates
from plainrule.errors import Message, Option, joined
from plainrule.rules.names import spelling_key
from plainrule.words import listed

_SHOWN, _SHOWN_FAILURES = 3, 10
_SESSION = re.compile(r"sub-\w+_ses-.+|.+\.long\..+")


@dataclass(slots=True)
class ReadingMessages:
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def in_brief(failures: Sequence[str]) -> str:
    """Why no case is left, in a few lines."""
    more = len(failures) - _SHOWN_FAILURES
    return joined([*failures[:_SHOWN_FAILURES], *([f"and {more:,} more"] if more > 0 else [])])


def link(
    sources: Sequence[Source],
    remarks: ReadingMessages,
    *,
    repeats: bool,
    id_column: str | None = None,
    listing: Program | None = None,
) -> Batch:
    """One batch of all the cases. With `repeats` it is a cohort, in which an id may have several rows in one table.

    Under rules with lists, the `listing`, the rows of one id in a table of items are one case.
    """
    sources = [with_naming(source, id_column) for source in sources]
    if not repeats:
        # Before any row is left out, since each may settle day against month for the others.
        sources = [replace(source, batch=with_iso_dates(source.batch)) for source in sources]
    if not repeats or sum(source.numbered for source in sources) > 1:
        sources = named_after_files(sources)
    stacks = _stacked(sources)
    if listing:
        stacks = [with_lists(listing, stack, remarks.failures, remarks.notes) for stack in stacks]
    if len(stacks) > 1:
        stacks = keyed_by_patient(stacks, remarks.failures, remarks.notes)
        remarks.failures += [
            Message(
                "has no id column, so it cannot be joined to the other inputs",
                "name one with " + Option("id_column"),
                stack.place,
            )
            for stack in stacks
            if stack.numbered
        ]
        stacks = [stack for stack in stacks if not stack.numbered]
    if not repeats:
        stacks = [stack if stack.numbered else _without_duplicates(stack, remarks) for stack in stacks]
    if len(stacks) == 1:
        return stacks[0].batch
    batch = _joined(stacks, remarks, is_cohort=repeats)
    if listing and not remarks.failures:
        batch = with_empty_lists(listing, batch, sources, remarks.notes)
    return without_mixups(batch, remarks.failures, one_visit=False) if repeats else batch


def _stacked(sources: Sequence[Source]) -> list[Source]:
    """Tables with the same columns hold further cases, not further facts of the same cases."""
    alike: dict[frozenset[str], list[Source]] = {}
    for source in sources:
        alike.setdefault(frozenset(spelling_key(heading.header) for heading in source.headings.values()), []).append(
            source
        )
    return [_stack(group) if len(group) > 1 else group[0] for group in alike.values()]


def _stack(group: list[Source]) -> Source:
    sheets, start = list[Sheet](), 0
    for source in group:
        size = len(source.batch)
        sheets += [replace(sheet, cases=source.batch.rows_of(sheet) + start) for sheet in source.batch.sheets]
        start += size
    return replace(
        group[0],
        place=f"{group[0].place} and {len(group) - 1} like it",
        batch=Batch(np.concatenate([source.batch.ids for source in group]), tuple(sheets)),
        refused=frozenset().union(*(source.refused for source in group)),
    )


def _positions(ids: Iterable[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(ids):
        positions.setdefault(name, []).append(position)
    return positions


def _without_duplicates(source: Source, remarks: ReadingMessages) -> Source:
    batch = source.batch
    # Sorted hashes show that no id repeats in a fraction of the memory that a set of them needs.
    order = np.sort(hashed := hashes(batch.ids))
    suspects = np.flatnonzero(np.isin(hashed, order[1:][order[1:] == order[:-1]]))
    twice = {name: suspects[at] for name, at in _positions(batch.ids[suspects].tolist()).items() if len(at) > 1}
    keep = np.ones(len(batch), np.bool_)
    for name, positions in twice.items():
        keep[positions] = False
        places = [batch.case(position).records[0].place for position in positions[:_SHOWN]]
        places += [f"{len(positions) - _SHOWN} more"] if len(positions) > _SHOWN else []
        remarks.failures.append(
            Message(
                f"the same id is in {listed(places)}",
                "remove all but one, or name a unique column with " + Option("id_column"),
                f"case {name}",
            )
        )
    return replace(source, batch=batch.only(keep), refused=source.refused.union(twice))


def _respelled(source: Source, known: set[str], remarks: ReadingMessages) -> dict[str, str]:
    """The ids of a source that can only mean an id already known under another spelling."""
    listed_ids = {*source.batch.ids.tolist(), *source.refused}
    if listed_ids <= known or known <= listed_ids:
        return {}
    ours, theirs = Counter(map(id_key, listed_ids)), Counter(map(id_key, known))
    others = {id_key(name): name for name in known - listed_ids}
    near = {name: key for name in sorted(listed_ids - known) if (key := id_key(name)) in others}
    found = {name: others[key] for name, key in near.items() if ours[key] == theirs[key] == 1}
    if found:
        name, other = next(iter(found.items()))
        remarks.notes.append(
            Message(f"joined {len(found):,} ids spelled another way, as `{name}` to `{other}`", place=source.place)
        )
    if unsure := [name for name in near if name not in found]:
        remarks.notes.append(
            Message(f"{len(unsure):,} ids, such as `{unsure[0]}`, are ambiguous and not joined", place=source.place)
        )
    return found


def _joined(sources: list[Source], remarks: ReadingMessages, *, is_cohort: bool) -> Batch:
    known, refused, tables = set[str](), set[str](), list[dict[str, list[int]]]()
    for source in sources:
        spelling = _respelled(source, known, remarks)
        tables.append(_positions(spelling.get(name, name) for name in source.batch.ids.tolist()))
        unread = {spelling.get(name, name) for name in source.refused}
        refused |= unread - tables[-1].keys()
        known.update(tables[-1], unread)
    _share_among_sessions(sources, tables, remarks)
    counted = not is_cohort and any("count" in naming_of(source) for source in sources)
    ids, rows = list[str](), [list[int]() for _ in tables]
    for name in dict.fromkeys(name for table in tables for name in table if name not in refused):
        found = [table.get(name, [-1]) for table in tables]
        repeating = [source.place for source, source_rows in zip(sources, found, strict=True) if len(source_rows) > 1]
        if len(repeating) > 1:
            message: str = Message(
                f"the id repeats in {listed(repeating)}, so their rows cannot be paired",
                "name a unique " + Option("id_column"),
            )
            remarks.failures.append(Message(message, place=f"case {name}"))
            continue
        if counted and (message := _joined_by_count(sources, found)):
            remarks.failures.append(Message(message, place=f"case {name}"))
            continue
        # What is known once of a person holds for each of their rows.
        count = max(map(len, found))
        ids += [name] * count
        for taken, source_rows in zip(rows, found, strict=True):
            taken += source_rows * (count // len(source_rows))
    _note_unmatched(sources, tables, refused, remarks)
    sheets = (
        _placed(sheet, len(source.batch), np.array(taken, np.intp))
        for source, taken in zip(sources, rows, strict=True)
        for sheet in source.batch.sheets
    )
    return Batch(np.array(ids, TEXT), tuple(sheets))


def _joined_by_count(sources: Sequence[Source], rows: Sequence[Sequence[int]]) -> str:
    """Why these rows are not joined, if only a running number says that they belong together."""
    cases = [source.batch.case(at[0]) for source, at in zip(sources, rows, strict=True) if at[0] >= 0]
    identities = list(map(identity_of, cases))
    for case, identity in zip(cases, identities, strict=True):
        others = [other for other in identities if other is not identity]
        found = {compare(identity, other).sameness for other in others}
        # Rows that plainly differ are refused later, with what differs.
        if identity.naming == "count" and found == {Sameness.UNKNOWN}:
            return Message(
                f"only a running number joins {case.records[0].place} to the other inputs, and it does "
                "not identify anyone",
                "give each table a column of patient ids, or if the numbers are the patients' own, name "
                "their column with " + Option("id_column"),
            )
    return ""


def _share_among_sessions(
    sources: Sequence[Source], tables: list[dict[str, list[int]]], remarks: ReadingMessages
) -> None:
    """A participant's row is joined to each of their scans that is named as a session, as in BIDS."""
    scans = [table for source, table in zip(sources, tables, strict=True) if naming_of(source) == {"scan"}]
    sessions = [name for table in scans for name in table if _SESSION.fullmatch(name)]
    for source, table in zip(sources, tables, strict=True) if sessions else ():
        if naming_of(source) != {"id"}:
            continue
        spellings = Counter(map(id_key, table))
        people = {key: name for name in table if spellings[key := id_key(name)] == 1}
        found = {name: people.get(id_key(name.split(".long.")[0]), people.get(subject_key(name))) for name in sessions}
        shared = {name: person for name, person in found.items() if person and name not in table}
        table |= {name: table[person] for name, person in shared.items()}
        for person in set(shared.values()).difference(*scans):
            del table[person]
        if len(set(shared.values())) < len(shared):
            remarks.notes.append(
                Message("a participant's one row, with its age, is used for each session", place=source.place)
            )


def _note_unmatched(
    sources: list[Source], tables: list[dict[str, list[int]]], refused: set[str], remarks: ReadingMessages
) -> None:
    counts = Counter(name for table in tables for name in table)
    for source, table in zip(sources, tables, strict=True):
        if alone := [name for name in table if counts[name] == 1 and name not in refused]:
            remarks.notes.append(
                Message(
                    f"{len(alone):,} of {len(table):,} cases matched nothing in the other inputs, such as "
                    f"{listed(f'`{name}`' for name in alone[:_SHOWN])}",
                    place=source.place,
                )
            )


def _placed(sheet: Sheet, size: int, taken: Integers) -> Sheet:
    """The sheet in a new batch, whose cases are those at `taken` in its own. -1 stands for none of them."""
    row_cases = np.arange(size) if sheet.cases is None else sheet.cases
    row_of = np.full(size + 1, -1)
    row_of[row_cases] = np.arange(len(row_cases))
    cases = np.flatnonzero(row_of[taken] >= 0)
    rows = row_of[taken[cases]]
    numbers = None if sheet.row_numbers is None else sheet.row_numbers[rows]
    columns = {header: cells[rows] for header, cells in sheet.columns.items()}
    return replace(sheet, columns=columns, cases=cases, row_numbers=numbers)
