"""The log at the size of a hospital: verify, replay, search, and a batch of PDF reports. Needs Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path
from random import Random

from commands import command, usage_of
from measuring import race
from paths import people

from plainrule import load
from plainrule.audit.log.search import Query, State
from plainrule.clock import now
from plainrule.engine import Case, Record
from plainrule.home import log_path
from plainrule.neuro.pipelines import tool_named
from plainrule.workflows import log
from plainrule.workflows.issuing.documents import report_details_of
from plainrule.workflows.issuing.recording import recording
from plainrule.workflows.rulesets import in_force

RULES = "alzheimer-mtl"
TOOL = "FreeSurfer 7.4"
MEANS = {"hippocampus": 3400, "amygdala": 1400, "entorhinal": 1800, "parahippocampal": 1800}
SEARCHES = {
    "the newest 50": Query(),
    "a word that every report has": Query("synthetic"),
    "a date of birth": Query("1954-01-02"),
    "the oldest patient, by name": Query("synthetic p0000000"),
    "a name that is not there": Query("nobody"),
    "a state that no report has": Query(states=[State.SIGNED]),
    "an outcome that no report has": Query(outcome="none"),
    "a day with no reports": Query(until=date(2000, 1, 1)),
}


def patients() -> Iterator[dict[str, object]]:
    """Synthetic, of whom a tenth are too young for the rules."""
    chance = Random(0)
    for number in range(10**7):
        sides = ((f"{side}_{part}", mean) for part, mean in MEANS.items() for side in ("left", "right"))
        volumes = {name: round(chance.gauss(mean, mean / 7), 1) for name, mean in sides}
        yield {"id": f"P{number:07}", "name": f"Synthetic {number}", "age": chance.randrange(55, 96), **volumes}


def fill(count: int, rows: Iterator[dict[str, object]]) -> None:
    """Log this many more reports, each a decision and an entry for its documents, without drawing them."""
    rules, tool = load(RULES), tool_named(TOOL)
    standing = in_force(rules)
    with recording() as recorder:
        for _ in range(count // 1000):
            cases = [Case(str(row.pop("id")), (Record(row, "cohort.csv", tool),)) for row in islice(rows, 1000)]
            made = recorder.decisions(
                [(rules.evaluate(case), report_details_of(case, now(), standing)) for case in cases]
            )
            recorder.documents((given.receipt, {"html": b"", "pdf": b""}) for given in made)


def measure(job: str, *arguments: object) -> None:
    start = time.perf_counter()
    cpu, peak = usage_of(command(*arguments))
    print(f"{job}: {time.perf_counter() - start:.1f} s ({cpu:.1f} s of CPU), peak memory {peak:.0f} MB", flush=True)


def store(reports: int) -> None:
    rows, filled = patients(), 0
    for size in (reports // 10, reports):
        fill(size - filled, rows)
        filled = size
        for job in ("verify", "replay"):
            measure(f"{job}, {size:,} reports in {2 * size + 1:,} entries", "log", job)
    print(f"The store takes {log_path().stat().st_size / reports:.0f} bytes a report")
    for job, query in SEARCHES.items():
        (seconds,) = race(partial(lambda asked: list(log.search(asked, limit=50)), query), rounds=3)
        print(f"search for {job}: {1000 * seconds:.0f} ms", flush=True)


def batch(folder: Path, reports: int = 1000) -> None:
    rows = list(islice(patients(), reports))
    table = folder / "cohort.csv"
    table.write_text("\n".join(",".join(map(str, line)) for line in [rows[0], *(row.values() for row in rows)]))
    arguments = "report", RULES, table, "--measured-with", TOOL, "--format", "pdf", "--jobs", 2, "-o", folder / "out"
    measure(f"{reports:,} logged PDF reports on two cores", *arguments)
    measure("the same, not logged", *arguments, "--no-log")
    subprocess.run(command("log", "verify"), check=True)
    people(reports).to_csv(table, index=False)
    measure("the same, logged, for dementia-volumetry", "report", "dementia-volumetry", *arguments[2:])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for job in sys.argv[1:] or ["store", "batch"]:
            os.environ["PLAINRULE_HOME"] = f"{scratch}/{job}"
            store(100_000) if job == "store" else batch(Path(scratch))
