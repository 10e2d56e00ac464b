"""Sets of cases as the bits of one integer, which combines a million of them in microseconds."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from plainrule.engine.causes import Cases

_T = TypeVar("_T")


def packed(mask: NDArray[np.bool_]) -> Cases:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def unpacked(cases: Cases, size: int) -> NDArray[np.bool_]:
    octets = np.frombuffer(cases.to_bytes((size + 7) // 8, "little"), np.uint8)
    return np.unpackbits(octets, count=size, bitorder="little").view(np.bool_)


def union(sets: Iterable[Cases]) -> Cases:
    together = 0
    for cases in sets:
        together |= cases
    return together


def positions(sets: Sequence[Cases], size: int) -> NDArray[np.signedinteger[Any]]:
    """For each case, which of the disjoint sets holds it; the first, if none does."""
    codes = np.zeros(size, np.min_scalar_type(-len(sets) - 1))
    # One pass for each binary digit of the answer is far fewer than one for each set.
    for digit in reversed(range((len(sets) - 1).bit_length())):
        plane = union(cases for position, cases in enumerate(sets) if position >> digit & 1)
        codes += codes
        codes += unpacked(plane, size).view(np.int8)
    return codes


def combinations(sets: dict[_T, Cases], size: int) -> tuple[NDArray[np.signedinteger[Any]], list[tuple[_T, ...]]]:
    """The combinations of overlapping sets that occur, the empty one first, and for each case which is its own."""
    if not sets:
        return np.zeros(size, np.int8), [()]
    codes = np.zeros(size, np.int32)
    rows = np.flatnonzero(unpacked(union(sets.values()), size))
    membership = np.column_stack([unpacked(cases, size)[rows] for cases in sets.values()])
    octets = np.packbits(membership, axis=1)
    _, first, inverse = np.unique(octets.view(f"V{octets.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    codes[rows] = inverse + 1
    found = [tuple(key for key, member in zip(sets, row, strict=True) if member) for row in membership[first].tolist()]
    return codes, [(), *found]
