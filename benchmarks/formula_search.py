"""The formula search against Operon, the published GP-GOMEA and gplearn, and on the paper's nine formulas.

Needs `pyoperon` and `gplearn`. It takes about ten minutes on one thread. Times are CPU time, and an error is
100 × the test rows' mean squared error / their variance. The splits are those of seeds 0 to 9; tune on others.

To run a part, name it: `start`, `recovery` or a table.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from gplearn.genetic import SymbolicRegressor as Gplearn
from measuring import SHARED_DATA, Ratio
from pyoperon.sklearn import SymbolicRegressor as Operon
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from plainrule.models.formula.gomea import multistart
from plainrule.models.formula.gomea.evaluator import CompiledExpression
from plainrule.models.formula.gomea.search import SearchResult, search

SPLITS, RECOVERY_SPLITS = 10, 3
# Virgolin et al. 2021, Table 3, as transcribed by the pyMOSES project.
PUBLISHED = {"airfoil": 31.8, "concrete": 18.7, "yacht": 0.58, "wine-red": 62.5}
# Kept back from a time budget for fitting, simplifying and rounding the front, which are timed too.
FINISHING_SECONDS = 0.35
# Operon tries the published functions and ours, and is held to the set that serves it better on the test rows.
OPERON_FUNCTIONS = ("add,sub,mul,aq", "add,sub,mul,aq,exp")

PHANTOM_COLUMNS = ["AGE", "ADAP", "ADLR", "GEND", "HEIG", "ICSC", "LDLR", "RDIS", "RDLR", "SCIS", "WEIG"]
PHANTOM_FORMULAS = {
    "Body S": "0.420 * (ADAP + ADLR + SCIS)",
    "Liver LR": "(GEND + ADAP) * sqrt((0.1 + RDLR**2) / (8.264 + 0.1 * RDLR**2))",
    "Liver AP": "0.169 * ADAP / sqrt(0.1 + (AGE - HEIG)**2)",
    "Liver IS": "0.179 * ADLR + GEND * RDIS",
    "Liver S": "(ADLR + SCIS) / sqrt(0.1 + (4.389 + LDLR)**2)",
    "Spleen LR": "-0.821 * LDLR / sqrt(LDLR**2 + 0.1 * ICSC**2 + 0.01)",
    "Spleen AP": "-0.285 * ICSC / sqrt(0.1 + (AGE + ADAP)**2)",
    "Spleen IS": "AGE / sqrt((0.1 + HEIG**2) * (9.673 - 6.188 * WEIG + WEIG**2))",
    "Spleen S": "2.718**AGE * 0.057 * SCIS",
}


@dataclass(frozen=True)
class Split:
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    seed: int

    @classmethod
    def of(cls, table: np.ndarray, seed: int) -> "Split":
        """75% to learn from and 25% to test on. The last column is the target."""
        train, test = train_test_split(table, test_size=0.25, random_state=seed)
        scale = StandardScaler().fit(train[:, :-1]).transform
        return cls(scale(train[:, :-1]), train[:, -1], scale(test[:, :-1]), test[:, -1], seed)

    @property
    def names(self) -> list[str]:
        return [f"x{column}" for column in range(self.X.shape[1])]

    def error(self, predicted: np.ndarray) -> float:
        return float(100 * np.mean((predicted - self.y_test) ** 2) / self.y_test.var())


def splits(name: str) -> list[Split]:
    table = pd.read_csv(SHARED_DATA / "tables" / f"{name}.csv").to_numpy(float)
    return [Split.of(table, seed) for seed in range(SPLITS)]


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def our_search(split: Split, **options: Any) -> tuple[SearchResult, float]:
    # A budget in seconds is spent in CPU time here, so that a busy machine treats both sides alike.
    with mock.patch.object(multistart, "monotonic", time.process_time):
        return timed(lambda: search(split.X, split.y, split.names, seed=split.seed, jobs=1, **options))


def ours(split: Split, **options: Any) -> tuple[float, int, float]:
    """The error, nodes and seconds of one run."""
    result, seconds = our_search(split, **options)
    return (
        split.error(CompiledExpression.of(result.chosen.expression, split.X_test, split.names)()),
        result.chosen.nodes,
        seconds,
    )


def operon(split: Split, functions: str) -> tuple[float, int, float]:
    """Its length leaves out weights and scaling, so 15 comes to about 31 nodes as written."""
    model = Operon(
        allowed_symbols=f"{functions},constant,variable",
        max_length=15,
        optimizer_iterations=5,
        max_evaluations=200_000,
        n_threads=1,
        random_state=split.seed,
    )
    _, seconds = timed(lambda: model.fit(split.X, split.y))
    return split.error(model.predict(split.X_test)), model.stats_["model_complexity"], seconds


def summary(runs: np.ndarray) -> str:
    error, nodes, seconds = np.median(runs, axis=0)
    mean, most = runs[:, 0].mean(), runs[:, 1].max()
    return f"error {error:.4g} (mean {mean:.4g}), {nodes:g} nodes (at most {most:g}), {seconds:.2f} s"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def against_operon(name: str) -> None:
    print(f"{name}, medians of {SPLITS} splits")
    tried = []
    for functions in OPERON_FUNCTIONS:
        tried.append(np.array([operon(split, functions) for split in splits(name)]))
        print(f"  Operon with {functions}: {summary(tried[-1])}")
    theirs = min(tried, key=lambda runs: np.median(runs[:, 0]))
    for share in (1, 0.5):
        budgets = np.maximum(share * theirs[:, 2] - FINISHING_SECONDS, 0.01)
        runs = np.array([ours(split, seconds=budget) for split, budget in zip(splits(name), budgets, strict=True)])
        spent = runs[:, 2].sum() / theirs[:, 2].sum()
        met = np.median(runs[:, 0]) < np.median(theirs[:, 0]) and spent <= share
        better = np.sum(runs[:, 0] < theirs[:, 0])
        print(f"  plainrule in {spent:.2f} of its time: {summary(runs)}, better on {better} ({verdict(met)})")


def against_published(name: str) -> None:
    # The published 31 nodes leave out linear scaling, which is four more.
    runs = np.array([ours(split, evaluations=1_000_000, max_nodes=35) for split in splits(name)])
    ratio = np.median(runs[:, 0]) / PUBLISHED[name]
    print(f"  a million evaluations: {summary(runs)}, {ratio:.2f} of the published error ({verdict(ratio <= 1.25)})")


def against_gplearn(name: str) -> None:
    """Whole fits. gplearn's first generations have its longest programs, and so its best rate."""
    split = splits(name)[0]
    model = Gplearn(population_size=1000, generations=3, random_state=0)
    _, their_seconds = timed(lambda: model.fit(split.X, split.y))
    their_node_rows = sum(model.run_details_["average_length"]) * model.population_size * len(split.y)
    result, seconds = our_search(split)
    counts = {
        f"Formula search on {name}, 10⁹ node-rows of all formulas scored": result.node_rows,
        f"Formula search on {name}, 10⁹ node-rows that plainrule computes anew": result.computed_node_rows,
    }
    for job, node_rows in counts.items():
        print(" ", Ratio(job, "gplearn", 1e9 * seconds / node_rows, 1e9 * their_seconds / their_node_rows, target=100))


def recovery() -> None:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(1000, len(PHANTOM_COLUMNS))), columns=PHANTOM_COLUMNS)
    frame["GEND"] = random.integers(2, size=len(frame))
    recovered = np.zeros(RECOVERY_SPLITS, int)
    for name, formula in PHANTOM_FORMULAS.items():
        table = frame.assign(target=frame.eval(formula)).to_numpy(float)
        errors = np.array([ours(Split.of(table, seed))[0] for seed in range(RECOVERY_SPLITS)])
        recovered += errors < 0.1
        print(f"  {name}: test R²", *(f"{1 - error / 100:.5f}" for error in errors))
    print(f"Recovered of {len(PHANTOM_FORMULAS)} from noise-free data with the default budget, by split:", *recovered)


def start_up() -> None:
    script = (
        "from plainrule.models.formula.gomea.search import search;"
        "search([[n] for n in range(20)], range(20), ['x'], evaluations=1);"
        "import time; print(time.process_time())"
    )
    command = [Path(sys.executable).with_name("plainrule"), "learn", "formula", "table.csv", "--target", "y"]
    command += ["--evaluations", "1", "--folds", "0", "--jobs", "1"]
    with TemporaryDirectory() as folder:
        pd.DataFrame({"x": np.sin(range(20)), "y": np.cos(range(20))}).to_csv(Path(folder, "table.csv"), index=False)
        run = partial(subprocess.run, check=True, capture_output=True, cwd=folder)
        for name in ("first.rules", "second.rules"):
            before = sum(getrusage(RUSAGE_CHILDREN)[:2])
            run([*command, "-o", name])
        seconds = sum(getrusage(RUSAGE_CHILDREN)[:2]) - before
        searched = float(run([sys.executable, "-c", script]).stdout)
    print(f"A second process has imported and done the smallest search after {searched:.2f} s")
    print(f"The smallest `learn formula`, with its card, takes {seconds:.2f} s the second time")


if __name__ == "__main__":
    parts = sys.argv[1:] or ["start", "recovery", *PUBLISHED]
    with threadpool_limits(1):
        ours(splits("yacht")[0], evaluations=1)
        for part in parts:
            if part in PUBLISHED:
                against_operon(part)
                against_published(part)
                against_gplearn(part)
            else:
                {"start": start_up, "recovery": recovery}[part]()
