"""How the search's kernels are compiled, and their random numbers: a stream for each formula, whatever the thread."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Singles = NDArray[np.float32]
Reals = NDArray[np.floating]
Integers = NDArray[np.int64]

_F = TypeVar("_F", bound=Callable[..., Any])
_COMMON: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, **_COMMON}


def entry(function: _F) -> _F:
    """A kernel that Python calls. It is cached on disk together with all that it calls."""
    return cast(_F, njit(cache=True, fastmath=False, **_COMMON)(function))


def kernel(function: _F) -> _F:
    """A kernel that only other kernels call, and that is copied into each."""
    return cast(_F, njit(fastmath=False, forceinline=True, **_INNER)(function))


def vectorised(function: _F) -> _F:
    """A loop over rows, which the compiler may reorder. It must leave tests for NaN and infinity to its caller.

    It is copied into each caller. Left apart, it would be ordered one way when just compiled and another when cached.
    """
    return cast(_F, njit(fastmath=True, forceinline=True, **_INNER)(function))


def outlined(function: _F) -> _F:
    """A long kernel of a few arrays, which other kernels call where it stands."""
    return cast(_F, njit(fastmath=False, forceinline=False, **_INNER)(function))


@kernel
def uniform(state: NDArray[np.uint64]) -> float:
    """From 0 up to 1, by the SplitMix64 generator."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@kernel
def below(state: NDArray[np.uint64], end: int) -> int:
    return int(uniform(state) * end)
