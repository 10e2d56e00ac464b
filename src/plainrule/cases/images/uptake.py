"""Bringing a PET scan to the grid, smoothness and intensity scale of the controls, and comparing it with them."""

import math
from pathlib import Path

import numpy as np

from plainrule.cases.images.atlas import Atlas
from plainrule.cases.images.grid import Array, Grid, resample_linear
from plainrule.cases.images.image import open_image
from plainrule.cases.images.space import require_atlas_space

_FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
_WHOLE_KERNEL = 0.98
_SCALE_ROUNDS = 6


def read_uptake(path: Path, atlas: Atlas, grid: Grid) -> Array:
    """A static scan on the given grid. What was not scanned or was masked (zero or NaN) is NaN."""
    image = open_image(path)
    values = image.read()
    require_atlas_space(image, values, atlas)
    values[image.is_blank(values)] = np.nan
    return resample_linear(values, image.grid, grid)


def smoothed(uptake: Array, brain: Array, grid: Grid, fwhm_mm: float) -> Array:
    """The brain's voxels after a Gaussian blur within the brain, so that it matters not whether the scalp was masked.

    A voxel is NaN if it draws on one that is.
    """
    if not fwhm_mm:
        return np.asarray(uptake[brain])
    from scipy import ndimage

    known = brain & np.isfinite(uptake)
    signal, seen, whole = (
        ndimage.gaussian_filter(
            layer.astype(np.float32), fwhm_mm / _FWHM_PER_SIGMA / grid.voxel_sizes_mm, mode="constant"
        )[brain]
        for layer in (np.where(known, uptake, 0), known, brain)
    )
    is_whole = known[brain] & (seen > _WHOLE_KERNEL * whole)
    return np.asarray(signal / np.where(is_whole, seen, np.nan))


def intensity_scale(uptake: Array, expected: Array) -> float:
    """The factor between a scan and the expected uptake, judged on the tissue that is not hypometabolic.

    Dividing by a plain mean would let a large lesion lower the divisor and hide part of itself. Disease only lowers
    uptake, so the spread is read from the upper half of the ratios, and ratios far below the middle are left out.
    """
    ratios = np.sort((uptake / expected)[np.isfinite(uptake)])
    kept = ratios
    for _ in range(_SCALE_ROUNDS):
        middle, upper_quartile = kept[len(kept) // 2], kept[3 * len(kept) // 4]
        kept = ratios[np.searchsorted(ratios, middle - 3 * (upper_quartile - middle)) :]
    return float(kept[len(kept) // 2])


def single_case_t(uptake: Array, mean: Array, sd: Array, controls: int) -> Array:
    """One person against a sample, with `controls - 1` degrees of freedom (Crawford and Howell 1998)."""
    return np.asarray((uptake - mean) / (sd * math.sqrt(1 + 1 / controls)))


def cluster_sizes(t: Array, brain: Array, controls: int, p: float) -> Array:
    """For each brain voxel, the size of its cluster of voxels that are low at the one-sided level `p`, or 0.

    Voxels join across faces and edges, as in SPM.
    """
    from scipy import ndimage, special

    low = np.zeros(brain.shape, bool)
    low[brain] = t < special.stdtrit(controls - 1, p)
    clusters = ndimage.label(low, ndimage.generate_binary_structure(3, 2))[0][brain]
    return np.asarray(np.where(clusters, np.bincount(clusters)[clusters], 0))
