"""The pages that the tests run, each with stand-ins for the files that its reader would bring.

A stand-in is a file or folder of the shared data, named by text; one of this repository, named by a `Path`; or a
function that is given the shared data's folder and returns the file's text.
"""

from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[2]


def _cohort(data):
    table = pd.read_csv(data / "oasis" / "oasis1.csv").dropna(subset="dementia").head(70)
    return table[["ID", "sex", "age", "dementia", "Left-Hippocampus", "Right-Hippocampus"]].to_csv(index=False)


def _children(_):
    random = np.random.default_rng(0)
    weight, height = random.normal(19, 4, 40), random.normal(105, 10, 40)
    depth = 10 + 2 * weight + 0.3 * height + random.normal(0, 3, 40)
    table = pd.DataFrame({"Weight (kg)": weight, "Height (cm)": height, "Liver depth (mm)": depth})
    return table.round(1).assign(sex=["female", "male"] * 20).to_csv(index=False)


def _three_classes(_):
    random, stage = np.random.default_rng(0), np.arange(60) % 3
    table = {"age": random.integers(60, 90, 60), "memory": random.normal(10 - 3 * (stage == 1), 1)}
    table |= {
        "conduct": random.normal(10 - 3 * (stage == 2), 1),
        "diagnosis": np.array(["control", "AD", "FTD"])[stage],
    }
    return pd.DataFrame(table).round(1).to_csv(index=False)


def _others(data):
    table = pd.read_csv(data / "oasis" / "oasis1.csv").query("age >= 60")
    return table.assign(ID=[f"other-{at}" for at in range(len(table))]).to_csv(index=False)


def _follow_up(data):
    table = pd.read_csv(data / "survival" / "gbsg2.csv", nrows=150)
    return table[["age", "pnodes"]].assign(months=table["time"] // 30, status=table["event"]).to_csv(index=False)


COHORT = {"cohort.csv": _cohort}
BERT = {"subjects/bert": "freesurfer/bert"}
OASIS = {"oasis1.csv": "oasis/oasis1.csv"}

PAGES = {
    "README.md": BERT | OASIS,
    "docs/methods.md": {"adhd200/NYU": "adhd200/NYU", "adhd200/phenotypes": "adhd200/phenotypes"},
    "docs/comparing-models.md": COHORT,
    "docs/compiling.md": {},
    "docs/exporting.md": {},
    "docs/formulas.md": {"children.csv": _children},
    "docs/guidelines.md": {},
    "docs/inputs.md": {},
    "docs/language.md": {},
    "docs/learning.md": COHORT | {"follow-up.csv": _follow_up},
    "docs/scores.md": COHORT,
    "docs/norms.md": OASIS,
    "docs/cohorts.md": COHORT | OASIS,
    "docs/python.md": {},
    "docs/radiologist.md": BERT,
    "docs/reports.md": {},
    "docs/researcher.md": OASIS | {"other.csv": _others},
    "docs/feature-selection.md": COHORT,
    "docs/differential-diagnosis.md": {
        "clinic.csv": _three_classes,
        "patient.csv": lambda _: "id,memory,conduct\nsynthetic,7,10\n",
    },
    "docs/drift.md": {"fcon1000.csv": "tables/fcon1000.csv"},
    "docs/tutorial.md": BERT,
    "docs/validation.md": COHORT | {"north.csv": _others},
}
