"""Finds each case's own source image in the file or folder that a user names."""

import struct
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydicom import dcmread
from pydicom.errors import BytesLengthException, InvalidDicomError

from plainrule.engine import Trace
from plainrule.errors import PlainruleError
from plainrule.reports.patient import Particulars
from plainrule.reports.records.source import KEYWORDS, SourceImage
from plainrule.workflows.progress import SILENT, Progress

_DAMAGE = (
    InvalidDicomError,
    BytesLengthException,
    EOFError,
    struct.error,
    NotImplementedError,
    TypeError,
    ValueError,
    OSError,
)


class SourceImages:
    """One image of each study. Files in a folder that are not DICOM images are passed over."""

    def __init__(self, path: Path, progress: Progress = SILENT) -> None:
        self._path = path
        self._studies: defaultdict[str, dict[str, SourceImage]] = defaultdict(dict)
        for image in _images(path, progress):
            self._studies[image.texts["PatientID"]].setdefault(image.texts["StudyInstanceUID"], image)
        if not self._studies:
            raise PlainruleError(f"{path} holds no DICOM image with a patient id")

    def of(self, trace: Trace, particulars: Particulars) -> SourceImage:
        """Raises PlainruleError unless exactly one study agrees with the case."""
        case, patient_id = f"case {trace.case.id}", particulars.patient_id or trace.case.id
        studies = list(self._studies.get(patient_id, {}).values())
        if not studies:
            only = f' but "{next(iter(self._studies))}"' if len(self._studies) == 1 else ""
            raise PlainruleError(
                f'{case}: the patient id in {self._path} is never "{patient_id}"{only}; '
                "give this patient's own image, or the id that the scanner used as the case's `patient_id`"
            )
        fitting = [image for image in studies if not image.disagreement(trace, particulars)]
        if not fitting:
            raise PlainruleError(f"{case}: {studies[0].disagreement(trace, particulars)}; check that it is this scan")
        if len(fitting) > 1:
            raise PlainruleError(
                f"{case}: {fitting[0].place} and {fitting[1].place} are two studies of this patient; "
                "give the case's `accession` or `scan_date`, or name one image"
            )
        return fitting[0]


@contextmanager
def reading_dicom(path: Path) -> Iterator[None]:
    """pydicom decodes a value only when it is used, so damage can show at any time inside."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except PlainruleError:
        raise
    except _DAMAGE as error:
        fault = getattr(error, "strerror", None) or "not a DICOM file, or a damaged one"
        raise PlainruleError(f"{path}: {fault}") from None


def _images(path: Path, progress: Progress) -> Iterator[SourceImage]:
    if not path.is_dir():
        yield _image(path)
        return
    files = sorted(file for file in path.rglob("*") if file.is_file())
    for file in progress.over(files, len(files), "images"):
        try:
            yield _image(file)
        except PlainruleError:
            continue


def _image(path: Path) -> SourceImage:
    with reading_dicom(path):
        return SourceImage.of(dcmread(path, stop_before_pixels=True, specific_tags=list(KEYWORDS)), str(path))
