"""Whether all of a series has come. DICOM has no message that says so, and a sender may stop at any image."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from pydicom import dcmread

from plainrule.errors import PlainruleError
from plainrule.imaging.dicom.files import reading_dicom
from plainrule.imaging.dicom.series import TO_RAS, Series
from plainrule.imaging.dicom.volume import require_whole
from plainrule.imaging.outlined import OutlinedScan
from plainrule.workflows.clinic.receiving.inbox import instance_number

_COUNTS = ("ImagesInAcquisition", "NumberOfSeriesRelatedInstances")
_BRAINSTEM = 16  # FreeSurfer's label. It runs out of every scan.
_TOUCHING_MM, _INSIDE_SKULL_MM = 2, 10
_SEND_AGAIN = "send the whole series again"


class DoubtError(PlainruleError):
    """A refusal that a clinician who knows the series may waive. `check` names what is waived."""

    check = ""


def doubt(check: str, waived: Collection[str], problem: str, remedy: str = _SEND_AGAIN) -> None:
    if check not in waived:
        error = DoubtError(problem, remedy)
        error.check = check
        raise error


def check_headers(series: Series, files: Sequence[Path], waived: Collection[str]) -> bool:
    """By the slices' positions, the images' numbers and any stated count. Returns whether these prove it whole."""
    try:
        require_whole(series)
    except PlainruleError as error:
        raise PlainruleError(error.message.problem, _SEND_AGAIN) from None
    if series.frames[0].number:  # Counts and numbers are of files, and an enhanced file holds many slices.
        return len(files) == 1
    numbers, stated = {number for number in map(instance_number, files) if number is not None}, _stated_count(files[0])
    if len(files) < (expected := max(stated, max(numbers, default=0) + (0 in numbers))):
        doubt("count", waived, f"it is incomplete: by its headers it has {expected:,} images, and {len(files):,} came")
    return len(files) == stated


def check_ends(scan: OutlinedScan, waived: Collection[str], *, has_head_size: bool) -> None:
    """Images that are missing after the last one leave no gap. They show only in that the stack ends in the head."""
    assert scan.series
    normal = scan.series.frames[0].normal
    slices_mm = np.array([frame.position for frame in scan.series.frames]) @ normal
    brain = np.argwhere((scan.labels > 0) & (scan.labels != _BRAINSTEM))
    brain_mm = scan.grid.to_mm(brain) @ TO_RAS[:3, :3] @ normal
    margin_mm = min(brain_mm.min() - slices_mm.min(), slices_mm.max() - brain_mm.max())
    if margin_mm < (_TOUCHING_MM if has_head_size else _INSIDE_SKULL_MM):
        doubt("ends", waived, "it may be incomplete: its slices end inside the head")


def _stated_count(file: Path) -> int:
    with reading_dicom(file):
        image = dcmread(file, stop_before_pixels=True, force=True, specific_tags=list(_COUNTS))
        return max(int(image.get(keyword) or 0) for keyword in _COUNTS)
