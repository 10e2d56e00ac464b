"""The CPU time of each command and Python call, on a usual input and on one ten times as large, all synthetic.

paths.py [WORD...] runs the paths whose name has one of the words. A path should take at most about ten times as long.
Other scripts time images, the large log, the app and the DICOM service.
"""

import os
import shlex
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from commands import command, cpu_race, usage_of

import plainrule

USUAL = {"patients": 50, "people": 300, "rules": 30}
PATIENTS = "dementia-volumetry patients.csv --measured-with 'FreeSurfer 6'"
COHORT = "cohort.csv --target dementia"
LEARNERS = ("likelihood", "tree", "score", "points", "formula", "auto")
# Each with what grows. A command may read what an earlier one wrote.
COMMANDS = [
    ("--help", None),
    ("list", None),
    ("demo", None),
    (f"decide {PATIENTS} -o results.csv", "patients"),
    (f"decide {PATIENTS} --json", "patients"),
    (f"report {PATIENTS} -o out --jobs 1", "patients"),
    ("log list", "patients"),
    ("log verify", "patients"),
    ("log replay", "patients"),
    ("log recall dementia-volumetry@2.0.0", "patients"),
    ("log backup backup", "patients"),
    ("doctor", "patients"),
    (f"adapt {PATIENTS} --site Example -o local.rules", "patients"),
    (f"review {COHORT}", "people"),
    *((f"learn {item} {COHORT} -o {item}.rules --jobs 1", "people") for item in LEARNERS),
    ("learn survival times.csv --time years --event dementia --horizon 5y -o survival.rules --jobs 1", "people"),
    ("recalibrate score.rules site.csv --target dementia -o recalibrated.rules", "people"),
    ("learn stack three.csv --target diagnosis -o stack.rules --jobs 1", "people"),
    ("learn norms cohort.csv --where 'dementia is 0' --use '*hippocampus' -o norms.rules", "people"),
    (f"validate dementia-volumetry {COHORT} --measured-with 'FreeSurfer 6' -o card.html", "people"),
    (f"select {COHORT} --jobs 1", "people"),
    (f"compare {COHORT} --jobs 1", "people"),
    ("show chain.rules", "rules"),
    ("format chain.rules", "rules"),
    ("check chain.rules", "rules"),
    ("diff chain.rules chain.rules", "rules"),
    ("export chain.rules --to pmml", "rules"),
]
MEDIANS_MM3 = {"hippocampus": 3450, "amygdala": 1400, "lateral_ventricle": 16_000, "inferior_lateral_ventricle": 720}


def people(count: int, ill: np.ndarray | int = 0) -> pd.DataFrame:
    random = np.random.default_rng(count)
    table = {"id": [f"synthetic-{at}" for at in range(count)], "age": random.integers(62, 88, count)}
    table |= {"sex": random.choice(["female", "male"], count), "intracranial": random.normal(1.5e6, 1e5, count)}
    for name, median in MEDIANS_MM3.items():
        effect, spread = (0.3, 0.35) if "ventricle" in name else (-0.1, 0.09)
        for side in ("left", "right"):
            table[f"{side}_{name}"] = median * np.exp(random.normal(effect * ill, spread, count))
    return pd.DataFrame(table).round(1)


def write_inputs(scale: int) -> None:
    people(scale * USUAL["patients"]).to_csv("patients.csv", index=False)
    rows = np.arange(scale * USUAL["people"])
    people(len(rows), rows % 2).assign(dementia=rows % 2).to_csv("cohort.csv", index=False)
    people(len(rows) + 1, np.append(rows, 0) % 2).assign(dementia=np.append(rows, 0) % 2).to_csv(
        "site.csv", index=False
    )
    years = np.random.default_rng(0).exponential(8 - 2 * (rows % 2)).round(2) + 0.01
    followed = people(len(rows), rows % 2).assign(years=years.clip(max=10), dementia=(years < 10).astype(int))
    followed.to_csv("times.csv", index=False)
    stages = np.array(["control", "mild", "severe"])[rows % 3]
    people(len(rows), rows % 3).assign(diagnosis=stages).to_csv("three.csv", index=False)
    rules = (f"rule r{at}\n when a is below {at + 1}\n then o{at % 3}" for at in range(scale * USUAL["rules"]))
    opening = "format 1\nruleset chain version 1.0.0\ninput a, plausible 0 to 1000\ndecide d"
    Path("chain.rules").write_text("\n".join([opening, *rules, "otherwise rest\n then o0\n"]))


def calls() -> list[tuple[str, str, object]]:
    rules, tool = plainrule.load("dementia-volumetry"), {"measured_with": "FreeSurfer 6"}
    patients, cohort = pd.read_csv("patients.csv"), pd.read_csv("cohort.csv")
    rows, predictors = patients.to_dict("records"), cohort.drop(columns=["id", "dementia"])
    return [
        ("RuleSet.parse", "rules", partial(plainrule.RuleSet.parse, Path("chain.rules").read_text())),
        ("evaluate", "patients", lambda: [rules.evaluate(row, **tool) for row in rows]),
        ("evaluate_table", "patients", partial(rules.evaluate_table, patients, **tool)),
        ("render", "patients", lambda: [plainrule.render(rules.evaluate(row, **tool), "html") for row in rows]),
        *(
            (f"{name}.fit", "people", partial(getattr(plainrule.models, name)().fit, predictors, cohort.dementia))
            for name in ("LikelihoodRatio", "DecisionChain", "Score", "Points")
        ),
    ]


def timed(scale: int, words: list[str]) -> dict[tuple[str, str | None], float]:
    def asked(name: str) -> bool:
        return not words or any(word in name for word in words)

    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["PLAINRULE_HOME"] = f"{scratch}/home"
        write_inputs(scale)
        lines = [(line, grows) for line, grows in COMMANDS if asked(line)]
        seconds = {(name_of(line), grows): usage_of(command(*shlex.split(line)))[0] for line, grows in lines}
        return seconds | {(name, grows): cpu_race(call, rounds=2)[0] for name, grows, call in calls() if asked(name)}


def name_of(line: str) -> str:
    words = line.split()
    return " ".join(["plainrule", *words[: 1 + (words[0] in ("learn", "log"))], *({"--json"} & set(words))])


if __name__ == "__main__":
    usual, large = timed(1, sys.argv[1:]), timed(10, sys.argv[1:])
    print("| Path | Usual input | CPU s | With ten times that | Growth |\n|---|---|--:|--:|--:|")
    for (name, grows), seconds in usual.items():
        later = large[name, grows]
        rest = (
            f"{USUAL[grows]} {grows} | {seconds:.3g} | {later:.3g} | {later / seconds:.1f}"
            if grows
            else f"| {seconds:.3g} | |"
        )
        print(f"| `{name}` | {rest} |")
