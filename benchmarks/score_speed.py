"""Fitting a score of eight measurements, against fasterrisk, in CPU time on one thread.

fasterrisk pins an old numpy, so set FASTERRISK_PYTHON to the Python of an environment that has it.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import Ratio

from plainrule.models import Score

PEER = """
import sys, time, numpy as np
from fasterrisk.fasterrisk import RiskScoreOptimizer
table = np.load(sys.argv[1])
for search in ({}, dict(select_top_m=1, parent_size=1, maxAttempts=1)):
    start = time.process_time()
    RiskScoreOptimizer(X=table["X"], y=2.0 * table["y"] - 1, k=8, **search).optimize()
    print(time.process_time() - start)
"""


def peer_seconds(python, X, y):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "table.npz", X=X, y=y)
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        printed = subprocess.run([python, "-c", PEER, path], env=one_thread, check=True, capture_output=True, text=True)
    return map(float, printed.stdout.split()[-2:])


def our_seconds(X, y):
    start = time.process_time()
    Score().fit(X, y)
    return time.process_time() - start


def main(python):
    for rows, columns in ((400, 60), (174, 450)):
        random = np.random.default_rng(0)
        X = random.normal(size=(rows, columns))
        y = X[:, :10].sum(axis=1) + random.logistic(size=rows) > 0
        ours = min(our_seconds(X, y) for _ in range(3))
        for peer, seconds in zip(("defaults", "smallest search"), peer_seconds(python, X, y), strict=True):
            print(Ratio(f"Score.fit on {rows} × {columns}", f"fasterrisk, {peer}", ours, seconds, target=2))


if __name__ == "__main__":
    main(os.environ.get("FASTERRISK_PYTHON") or sys.exit(__doc__))
