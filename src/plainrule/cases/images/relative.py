"""T1 intensities as a share of the scan's typical tissue, since their own unit changes from scan to scan."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from plainrule.cases.images.grid import Array
from plainrule.cases.images.image import open_image
from plainrule.cases.images.means import measure_means
from plainrule.cases.images.measurement import Measurement
from plainrule.errors import PlainruleError

TOOL = "plainrule relative means"


def typical_intensity(values: Array, path: Path) -> float:
    """The median of the voxels that are brighter than the mean. Air and a small bright artefact hardly move it.

    >>> typical_intensity(np.array([0, 0, 0, 0, 0, 80, 90, 100, 110, 300]), Path("t1.nii"))
    100.0
    """
    known = values[np.isfinite(values)]
    tissue = known[known > max(known.mean(), 0)] if known.size else known
    if not tissue.size:
        raise PlainruleError(f"{path}: shows no tissue brighter than its background\n  help: give a T1-weighted scan")
    return float(np.median(tissue))


def measure_relative_means(path: Path, atlas: str | Path, names: Path | None = None) -> Measurement:
    """Each region's mean as `mean_<region>`, in per cent of the typical intensity."""
    means, typical = measure_means(path, atlas, names), typical_intensity(open_image(path).read(), path)
    values = {name: 100 * mean / typical for name, mean in means.values.items()}
    return replace(means, tool=TOOL, unit="%", values=values)
