"""Timing shared by the benchmarks: both sides run in turn, in one run, and only their ratio is a result."""

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# An installed package has its bytecode, which a development environment may be set never to keep.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
PRINTED_RATIO = re.compile(
    r" *(?P<job>.+): (?P<ours>[^:;]+s); (?P<peer>.+): (?P<theirs>[^:;]+s); "
    r"(?P<ratio>[\d.]+) times as fast \(target (?P<target>[\d.]+), (?P<verdict>\w+)\)"
)


@dataclass(frozen=True)
class Ratio:
    """How many times as fast as the peer plainrule did one job."""

    job: str
    peer: str
    our_seconds: float
    peer_seconds: float
    target: float

    def __str__(self) -> str:
        ratio = self.peer_seconds / self.our_seconds
        verdict = "met" if ratio >= self.target else "MISSED"
        return (
            f"{self.job}: {_duration(self.our_seconds)}; {self.peer}: {_duration(self.peer_seconds)}; "
            f"{ratio:.2f} times as fast (target {self.target:g}, {verdict})"
        )


def race(*sides: Callable[[], object], rounds: int = 5, per: int = 1) -> list[float]:
    """The best time of each side in seconds, divided by `per`. Sides alternate, so that a busy machine slows all."""
    best = [float("inf")] * len(sides)
    for _ in range(rounds):
        for position, side in enumerate(sides):
            start = time.perf_counter()
            side()
            best[position] = min(best[position], (time.perf_counter() - start) / per)
    return best


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"
