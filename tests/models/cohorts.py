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
