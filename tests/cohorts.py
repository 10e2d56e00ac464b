"""Synthetic people whose true centiles are known."""

import numpy as np
import pandas as pd


def people(size, seed=0, ages=(55, 90), ill=0.0):
    """`hippocampus` is Gaussian about `true_median`, with an SD of 8 %. Patients' are 12 % smaller."""
    random = np.random.default_rng(seed)
    age, male, patient = random.uniform(*ages, size).round(1), random.integers(0, 2, size), random.random(size) < ill
    table = pd.DataFrame(
        {
            "id": [f"p{seed}-{at}" for at in range(size)],
            "age": age,
            "sex": np.where(male, "male", "female"),
            "intracranial (mm3)": np.round(1.45e6 * np.exp(random.normal(0.12 * (male - 0.5), 0.07))),
            "dementia": patient.astype(int),
        }
    )
    hippocampus = true_median(table) * random.normal(1, 0.08, size) * np.where(patient, 0.88, 1)
    ventricle = random.lognormal(8.6 + 0.0003 * (age - 20) ** 2 + 0.4 * patient, 0.4)
    return table.assign(**{"hippocampus (mm3)": hippocampus.round(1), "ventricle (mm3)": ventricle.round(1)})


def true_median(table):
    return (4200 - 0.45 * np.maximum(table.age - 45, 0) ** 2) * (table["intracranial (mm3)"] / 1.45e6) ** 0.5


def scaled(table, factor):
    return table.assign(**{"hippocampus (mm3)": (table["hippocampus (mm3)"] * factor).round(1)})


def saved(table, name):
    table.to_csv(name, index=False)
    return name
