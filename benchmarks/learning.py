"""`plainrule learn` from start to finish, with validation and card: its time on a small cohort, and how it scales.

learning.py [FAMILY...] runs the families named, by default the score and the tree.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

SHAPES = ((400, 60), (25_000, 100), (100_000, 100))


def write_cohort(path, rows, columns):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, columns)).round(3)).add_prefix("measure_")
    ill = table.iloc[:, :6].sum(axis=1) + random.logistic(size=rows) > 0
    table.assign(ill=ill.astype(int)).to_csv(path, index=False)


def measure(family, cohort):
    """On one process, so that the peak of memory is the whole job's."""
    options = ["--target", "ill", "--jobs", "1", "-o", cohort.with_suffix(".rules")]
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "plainrule", "learn", family, cohort, *options], stdout=subprocess.DEVNULL
    )
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"learn {family} failed")
    cpu = used.ru_utime + used.ru_stime
    return f"{time.perf_counter() - start:.1f} s, {cpu:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MB"


def main(families):
    with tempfile.TemporaryDirectory() as folder:
        for rows, columns in SHAPES:
            write_cohort(cohort := Path(folder) / "cohort.csv", rows, columns)
            for family in families:
                print(f"learn {family} on {rows:,} × {columns}: {measure(family, cohort)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["score", "tree"])
