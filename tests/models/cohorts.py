"""Synthetic cohorts for the learners' tests."""

import numpy as np
import pandas as pd


def memory_clinic(rows=160, seed=0, gaps=0.0):
    """The hippocampi shrink with dementia and with age. `noise` tells nothing."""
    random = np.random.default_rng(seed)
    ill, age = random.random(rows) < 0.45, random.integers(60, 90, rows)
    size = 3600 - 550 * ill - 15 * (age - 75) + random.normal(0, 300, rows)
    frame = pd.DataFrame(
        {
            "ID": [f"p{row:04}" for row in range(rows)],
            "sex": random.choice(["F", "M"], rows),
            "age": age,
            "Left-Hippocampus (mm3)": (size + random.normal(0, 150, rows)).round(1),
            "Right-Hippocampus (mm3)": (size + random.normal(0, 150, rows)).round(1),
            "memory": np.where(random.random(rows) < 0.25 + 0.4 * ill, "poor", "good"),
            "noise": random.normal(size=rows),
        }
    )
    for header in frame.columns[3:]:
        frame.loc[random.random(rows) < gaps, header] = None
    return frame, pd.Series(ill.astype(int), name="dementia")


def children(rows=200, seed=0):
    """The liver lies 2 mm deeper for each kg, 0.3 mm for each cm and 6 mm in a boy, give or take 2 mm."""
    random = np.random.default_rng(seed)
    weight, height, boy = random.integers(10, 27, rows), random.integers(85, 125, rows), random.random(rows) < 0.5
    frame = pd.DataFrame(
        {"Weight (kg)": weight, "Height (cm)": height, "sex": np.where(boy, "M", "F"), "noise": random.random(rows)}
    )
    depth = 2 * weight + 0.3 * height + 6 * boy + random.normal(0, 2, rows)
    return frame, pd.Series(depth.round(1), name="Liver depth (mm)")
