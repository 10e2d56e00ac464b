"""A detail, such as the date of birth, for every case of a batch. Each different cell is read only once."""

from functools import partial
from typing import NamedTuple

import numpy as np

from plainrule.arrays import Integers
from plainrule.engine.batch import Batch
from plainrule.engine.column_intake import read_distinct
from plainrule.engine.details import detail_named, detail_text


class CodedDetail(NamedTuple):
    codes: Integers
    """Each case's position in `texts`."""
    texts: list[tuple[str, ...]]
    """The different texts that a case's records give, in their order."""

    def of(self, position: int) -> tuple[str, ...]:
        return self.texts[int(self.codes[position])]


def coded_detail(batch: Batch, field: str) -> CodedDetail:
    codes, known, further = np.zeros(len(batch), np.intp), {"": 0}, dict[int, dict[int, None]]()
    for sheet in batch.sheets:
        for header in (header for header in sheet.columns if detail_named(header) == field):
            cells, texts = read_distinct(sheet.columns[header], partial(detail_text, header=header))
            given = np.array([known.setdefault(text, len(known)) for text in texts], np.intp)[cells]
            cases, given = batch.rows_of(sheet)[given > 0], given[given > 0]
            # Of several rows of one case, the one assigned last is the first.
            first = np.flatnonzero(codes[cases] == 0)[::-1]
            codes[cases[first]] = given[first]
            differs = codes[cases] != given
            for case, code in zip(cases[differs].tolist(), given[differs].tolist(), strict=True):
                further.setdefault(case, {})[code] = None
    found: list[tuple[str, ...]] = [(text,) if text else () for text in known]
    for case, others in further.items():
        found.append(sum((found[code] for code in others), found[codes[case]]))
        codes[case] = len(found) - 1
    return CodedDetail(codes, found)


def detail_column(batch: Batch, field: str) -> list[tuple[str, ...]]:
    """For each case, the different texts that its records give for one detail."""
    codes, texts = coded_detail(batch, field)
    return list(map(texts.__getitem__, codes.tolist()))


def groups(*keys: Integers) -> tuple[list[int], Integers]:
    """The first case of each group that agrees in all these keys, none of them negative, and each case's group."""
    if len(keys[0]) < 2:
        return list(range(len(keys[0]))), np.zeros(len(keys[0]), np.intp)
    joint = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        if int(joint.max() + 1) * int(key.max() + 1) >= 2**63:
            joint = np.unique(joint, return_inverse=True)[1]
        joint = joint * (key.max() + 1) + key
    _, firsts, codes = np.unique(joint, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return firsts[order].tolist(), np.argsort(order)[codes]
