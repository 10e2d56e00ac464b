"""The CPU time of whole commands from a cold start, and of loading ever more rules. Needs Linux or macOS."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import SHARED_DATA, Ratio

import plainrule

USAGE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


def cpu_race(*sides: Callable[[], object], rounds: int, per: int = 1) -> list[float]:
    """As `race`, but in the CPU seconds of this process and its children, which a busy machine hardly changes."""

    def used() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    def cost(side: Callable[[], object]) -> float:
        start = used()
        side()
        return (used() - start) / per

    return [min(item) for item in zip(*(list(map(cost, sides)) for _ in range(rounds)), strict=True)]


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "plainrule", *map(str, arguments)]


def run(arguments: list[str]) -> None:
    subprocess.run(arguments, check=True, capture_output=True)


def usage_of(arguments: list[str]) -> tuple[float, float]:
    """The CPU seconds of a command, and the peak memory in MB of its largest process."""
    cpu, peak = subprocess.run(
        [sys.executable, "-c", USAGE, *arguments], check=True, capture_output=True
    ).stdout.split()
    return float(cpu), int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def cold_report(rules: str, folder: Path) -> Ratio:
    given = "--set", "age=72", "--set", "sex=male"
    ours = command("report", rules, SHARED_DATA / "freesurfer" / "bert", *given, "-o", folder)
    times = cpu_race(partial(run, ours), partial(run, [*ours, "--pdf-engine", "weasyprint"]), rounds=5)
    return Ratio(f"The cold report command, {rules}", "the same with WeasyPrint", *times, target=2)


def synthetic_patients(rows: int) -> pd.DataFrame:
    """A tenth are too young, and one in a hundred lacks each volume."""
    random = np.random.default_rng(0)
    columns = {"id": [f"P{number:07}" for number in range(rows)], "age": random.integers(50, 96, rows)}
    for part, mean in {"hippocampus": 3400, "amygdala": 1400, "entorhinal": 1800, "parahippocampal": 1800}.items():
        for side in ("left", "right"):
            volumes = random.normal(mean, mean / 7, rows).round(1)
            columns[f"{side}_{part}"] = np.where(random.random(rows) < 0.01, np.nan, volumes)
    return pd.DataFrame(columns)


def with_details(table: pd.DataFrame) -> pd.DataFrame:
    """As a hospital exports it: with a number, a quoted name, a site, and dates that must agree with the age."""
    random, rows = np.random.default_rng(1), len(table)
    scan = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 2000, rows), "D")
    born = scan - pd.to_timedelta((table.age.to_numpy() * 365.25).astype(int) + random.integers(5, 360, rows), "D")
    dates = {"birth_date": born.strftime("%d/%m/%Y"), "scan_date": scan.strftime("%d/%m/%Y")}
    site = random.choice(["North", "South", "East"], rows)
    return table.assign(MRN=7_000_000 + np.arange(rows), name="Synthetic, " + table.id, site=site, **dates)


def long_table(title: str, table: pd.DataFrame, folder: Path) -> str:
    source, results = folder / "long.csv", folder / "results.csv"
    table.to_csv(source, index=False)
    ours = command("decide", "alzheimer-mtl", source, "--measured-with", "FreeSurfer", "-o", results)
    copy = f"import pandas; pandas.read_csv({str(source)!r}).to_csv({str(results)!r}, index=False)"
    times = cpu_race(partial(run, ours), partial(run, [sys.executable, "-c", copy]), rounds=4)
    ratio = Ratio(f"decide on {title}", "pandas, only reading and writing it", *times, target=2)
    return f"{ratio}; peak memory {usage_of(ours)[1]:.0f} MB"


def loading() -> str:
    def text(count: int) -> str:
        rules = (f"rule r{n}\n when a is below {n}\n and b is above {n / 7}\n then o{n % 5}" for n in range(count))
        return "\n".join(["format 1\nruleset many version 1.0.0\ninput a\ninput b\ndecide d", *rules])

    counts = (500, 5000, 20_000)
    times = cpu_race(*(partial(plainrule.RuleSet.parse, text(count)) for count in counts), rounds=2)
    each = (
        f"{count} rules {time:.2f} s ({1e6 * time / count:.0f} µs each)"
        for count, time in zip(counts, times, strict=True)
    )
    return f"Loading: {'; '.join(each)}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PLAINRULE_HOME"] = scratch
        for name in ("alzheimer-mtl", "dementia-volumetry"):
            print(cold_report(name, Path(scratch)))
        million = synthetic_patients(1_000_000)
        print(long_table("a 1M-row CSV", million, Path(scratch)))
        print(long_table("the same with names and dates", with_details(million), Path(scratch)))
    print(loading())
