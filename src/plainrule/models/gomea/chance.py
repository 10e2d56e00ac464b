"""Random numbers inside kernels. Each formula has a stream of its own, so it does not matter which thread takes it."""

import numpy as np
from numpy.typing import NDArray

from plainrule.models.gomea.compiling import kernel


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
