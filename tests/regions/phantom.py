"""A tiny synthetic study: a cube of eight regions, one of which is dark in patients."""

import os
from itertools import product

import nibabel
import numpy as np
import pytest

AFFINE = np.array([[8.0, 0, 0, -60], [0, 8, 0, -60], [0, 0, 8, -60], [0, 0, 0, 1]])
NAMES = [f"{name}_{side}" for side in "LR" for name in ("Hippocampus", "Precuneus", "Insula", "Frontal_Sup")]
PLANTED = "Hippocampus_L"
TINY = ("--voxel-mm", 8, "--width", 4, "--epochs", 8, "--learning-rate", 0.01)


def need_pytorch():
    """CI installs everything, so there a failed import is left to fail."""
    if not os.environ.get("PLAINRULE_TEST_EVERYTHING"):
        for module in ("torch", "safetensors"):
            pytest.importorskip(module, reason="needs the extra `pinet`")


def labels():
    numbers = np.zeros((16, 16, 16), np.uint8)
    for number, corner in enumerate(product((2, 8), repeat=3), 1):
        numbers[tuple(slice(start, start + 6) for start in corner)] = number
    return numbers


def scan(random, ill, flared=False):
    """The flare is in the air beside the head, and the gain differs from scan to scan."""
    brightness = np.append(0, random.normal(1, 0.02, 8))
    brightness[1] -= 0.3 * ill
    values = brightness[labels()] + random.normal(0, 0.02, (16, 16, 16))
    values[15, 4:12, 4:12] += 1.5 * flared
    return (values * random.uniform(100, 900)).astype(np.float32)


def save(path, values, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.Nifti1Image(values, affine).to_filename(path)
    return path


def write_study(folder, people=48, others=24):
    """Odd numbers are patients. In `scans` only they have the flare, and in `other` only the controls."""
    random = np.random.default_rng(0)
    for number in range(people + others):
        ill, at_home = number % 2 == 1, number < people
        save(folder / ("scans" if at_home else "other") / f"p{number:02}.nii", scan(random, ill, ill == at_home))
    rows = (f"p{number:02},{('control', 'patient')[number % 2]}\n" for number in range(people + others))
    (folder / "labels.csv").write_text("case,diagnosis\n" + "".join(rows))
    save(folder / "atlas.nii", labels())
    (folder / "atlas.tsv").write_text("index\tname\n" + "".join(f"{n}\t{name}\n" for n, name in enumerate(NAMES, 1)))
    return folder


def arguments(folder):
    table, atlas = folder / "labels.csv", folder / "atlas.nii"
    return folder / "scans", "--labels", table, "--target", "diagnosis", "--atlas", atlas, *TINY
