"""One series as a NIfTI volume. dcm2niix stacks the slices, and its result is checked against every slice's header."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby, product
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import dcm2niix
import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmread
from pydicom.encaps import encapsulate, generate_frames
from pydicom.uid import UID, ExplicitVRLittleEndian, MRImageStorage

from plainrule.errors import Option, PlainruleError
from plainrule.imaging.dicom.files import closing_archives, reading_dicom
from plainrule.imaging.dicom.series import Series, frame_value, is_one_stack
from plainrule.imaging.grid import Grid
from plainrule.imaging.image import open_image
from plainrule.imaging.segmentation.gate import MOST_VOXELS

_SLACK = 0.2
"""Of a voxel. Headers round positions to as few as two decimals."""
_MOST_SECONDS = 300
# None of the user's defaults, no sidecar, no cropping or turning, and one volume.
_OPTIONS = ["-g", "i", "-b", "n", "-z", "n", "-x", "i", "-m", "y", "-f", "scan"]
_PIXEL_FORMAT = (
    *("Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation"),
)
_PER_SLICE = (
    "ImagePositionPatient",
    "ImageOrientationPatient",
    "PixelSpacing",
    "SliceThickness",
    "RescaleSlope",
    "RescaleIntercept",
)
_AGAIN = "export the whole series again, or choose another with " + Option("series")


@contextmanager
def as_nifti(series: Series) -> Iterator[Path]:
    """The file lasts as long as the block, in a folder that only this user can read."""
    require_whole(series)
    with TemporaryDirectory(prefix="plainrule-") as scratch:
        slices, path = Path(scratch, "slices"), Path(scratch, "scan.nii")
        slices.mkdir()
        with closing_archives():
            for number, plain in enumerate(_plain_slices(series), 1):
                plain.InstanceNumber, plain.SOPInstanceUID = number, f"2.25.{number}"
                plain.save_as(slices / f"{number}.dcm", enforce_file_format=True)
        said = _convert(slices, Path(scratch))
        made = list(Path(scratch).glob("*.nii"))
        if len(made) != 1:
            raise PlainruleError(f"its slices do not make one volume{said}", _AGAIN)
        image = open_image(made[0].rename(path))
        if image.volumes > 1 or not _is_placed(series, image.grid):
            raise PlainruleError(f"its slices do not make one volume that lies where their headers say{said}", _AGAIN)
        yield path


def require_whole(series: Series) -> None:
    if np.prod(series.shape) * len(series.frames) > MOST_VOXELS:
        raise PlainruleError(f"has more than {MOST_VOXELS:,} voxels", "export it at the resolution of its acquisition")
    if series.texts["SamplesPerPixel"] not in ("", "1"):
        raise PlainruleError("is in colour", "export the original images, not screen captures")
    if not is_one_stack(series):
        raise PlainruleError("its slices are not parallel", _AGAIN)
    steps = series.steps_mm
    if steps.min() < _SLACK * np.median(steps):
        raise PlainruleError("two of its slices lie in the same place", _AGAIN)
    # Where every other slice is lost the rest are evenly spaced, and only the stated spacing shows it.
    stated = series.number("SpacingBetweenSlices") and max(
        map(series.number, ("SpacingBetweenSlices", "SliceThickness"))
    )
    missing = int((np.rint(steps / min(steps.min(), stated or np.inf)) - 1).sum())
    if missing:
        raise PlainruleError(f"{missing} of its {len(series.frames) + missing} slices are missing", _AGAIN)
    if np.ptp(steps) > _SLACK * steps.min():
        raise PlainruleError(f"its slices are unevenly spaced, by {steps.min():.2f} to {steps.max():.2f} mm", _AGAIN)


def _plain_slices(series: Series) -> Iterator[Dataset]:
    """Each frame with its pixels and their place alone, still compressed.

    dcm2niix stacks such files by position. In an enhanced file it would trust the order of the frames instead.
    """
    for file, held in groupby(zip(series.files, series.frames, strict=True), key=itemgetter(0)):
        with reading_dicom(str(file)), file.open() as stream:
            image = dcmread(stream, force=True)
            syntax, pixels = _frames_of(image)
            for _, frame in held:
                plain = Dataset({image[keyword].tag: image[keyword] for keyword in _PIXEL_FORMAT if keyword in image})
                plain.SOPClassUID, plain.Modality, plain.SeriesInstanceUID = MRImageStorage, "MR", "2.25.0"
                for keyword in _PER_SLICE:
                    if (value := frame_value(image, frame.number, keyword)) is not None:
                        setattr(plain, keyword, value)
                if not (content := pixels.get(max(frame.number, 1))):
                    raise PlainruleError(f"{file} is cut short", _AGAIN)
                plain.add_new(
                    "PixelData", *(("OB", encapsulate([content])) if syntax.is_encapsulated else ("OW", content))
                )
                plain.file_meta = FileMetaDataset()
                plain.file_meta.TransferSyntaxUID = syntax
                yield plain


def _frames_of(image: Dataset) -> tuple[UID, dict[int, bytes]]:
    """How the pixels are encoded, and those of each whole frame by its number."""
    syntax = UID(image.file_meta.get("TransferSyntaxUID") or ExplicitVRLittleEndian)
    pixels, count = image.get("PixelData") or b"", int(image.get("NumberOfFrames") or 1)
    if syntax.is_encapsulated:
        return syntax, dict(enumerate(generate_frames(pixels, number_of_frames=count), 1)) if pixels else {}
    size = image.Rows * image.Columns * int(image.get("BitsAllocated") or 16) // 8
    frames = {number + 1: pixels[number * size : (number + 1) * size] for number in range(len(pixels) // size)}
    return ExplicitVRLittleEndian if syntax.is_little_endian else syntax, frames


def _convert(slices: Path, output: Path) -> str:
    """What dcm2niix complains of, in brackets. After an error nothing that it wrote is kept."""
    command = [dcm2niix.bin, *_OPTIONS, "-o", str(output), str(slices)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_MOST_SECONDS)
    except subprocess.TimeoutExpired:
        raise PlainruleError(f"could not be read in {_MOST_SECONDS} seconds", _AGAIN) from None
    lines = (done.stderr + done.stdout).replace(str(slices), "").splitlines()
    said = next((f" (dcm2niix: {line.strip()})" for line in lines if line.startswith(("Error", "Unsupported"))), "")
    if done.returncode:
        raise PlainruleError(f"a slice is damaged, or is compressed in a way that cannot be read{said}", _AGAIN)
    return said


def _is_placed(series: Series, grid: Grid) -> bool:
    """Whether the corners of every slice fall on voxels of the grid, and there are as many voxels as pixels."""
    rows, columns = series.shape
    corners = np.array(list(product((0, rows - 1), (0, columns - 1), (0,))))
    points_mm = np.concatenate([Grid((rows, columns, 1), frame.affine).to_mm(corners) for frame in series.frames])
    voxels, inside = grid.locate(points_mm)
    is_on_voxels = inside.all() and np.abs(grid.to_voxels(points_mm) - voxels).max() < 2 * _SLACK
    return bool(is_on_voxels and np.prod(grid.shape) == rows * columns * len(series.frames))
