"""Runs the benchmarks, and ends with one table of every ratio beside its target.

everything.py [NAME...] runs those named, and by default all, which takes about 40 minutes on two cores. `speed` names
those that have a ratio. docs/figures.md says what the peers need.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import PRINTED_RATIO

ALONE = ["engine", "guidelines", "commands", "pdf", "web", "log", "scans", "receiving"]
"""These read the clock, use several cores, or lie near a target that a neighbour's use of the cache would decide."""
IN_PAIRS = [
    *(
        "pinet",
        "formula_search",
        "brain",
        "proofs",
        "paths",
        "score_accuracy",
        "stack",
        "learning",
        "selection",
        "images",
    ),
    *("drift", "volumetry", "leaf_size", "shuffled", "survival", "lists"),
]
"""These measure CPU time or accuracy, on one thread. The longest come first."""
SPEED = ["engine", "guidelines", "commands", "pdf", "formula_search", "brain", "selection", "images", "leaf_size"]
SPEED += ["score_accuracy", "survival", "receiving"]


def run(name: str) -> subprocess.CompletedProcess[str]:
    start, script = time.monotonic(), Path(__file__).with_name(f"{name}.py")
    done = subprocess.run([sys.executable, script], stdout=subprocess.PIPE, text=True)
    print(f"\n== {name}, {time.monotonic() - start:.0f} s\n{done.stdout}", end="", flush=True)
    return done


def table(lines: list[str]) -> str:
    row = "| {job} | {ours} | {peer} | {theirs} | {ratio} | {target} | {verdict} |"
    rows = [row.format_map(found) for found in map(PRINTED_RATIO.search, lines) if found]
    return "\n".join(["| Job | Time | Peer | Its time | Ratio | Target | |", "|---|--:|---|--:|--:|--:|---|", *rows])


def main(asked: list[str]) -> None:
    known = ALONE + IN_PAIRS
    names = [name for item in asked for name in (SPEED if item == "speed" else [item])] or known
    if not set(names) <= set(known):
        sys.exit(f"{__doc__}\nThe names are {', '.join(known)}.")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    results = {name: run(name) for name in ALONE if name in names}
    with ThreadPoolExecutor(min(2, os.cpu_count() or 1)) as pool:
        paired = [name for name in IN_PAIRS if name in names]
        results |= zip(paired, pool.map(run, paired), strict=True)
    print(f"\n{table([line for done in results.values() for line in done.stdout.splitlines()])}")
    if failed := [name for name, done in results.items() if done.returncode]:
        sys.exit(f"\nThese did not finish, so the table may lack their rows: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
