"""A report as two DICOM objects, filed with the source image's patient and study."""

import hashlib
import io
import re
import warnings
from datetime import datetime
from importlib.metadata import version
from typing import Any, NamedTuple

from highdicom import SOPClass, sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset
from pydicom.uid import UID, EncapsulatedPDFStorage, ExplicitVRLittleEndian

from plainrule.engine import Trace
from plainrule.errors import PlainruleError
from plainrule.reports.patient import Particulars
from plainrule.reports.records.content import SCHEME, long_string, measurement_report, private, uid
from plainrule.reports.records.source import SourceImage
from plainrule.reports.records.summary import NAMESPACE, Stage, Summary, summarise

# High numbers, so that a viewer lists the reports after the images.
_SERIES_NUMBERS = {"PDF": 9001, "SR": 9002}
_TITLE_MARKS = {
    Stage.PRELIMINARY: "PRELIMINARY",
    Stage.FINAL: "Signed",
    Stage.AMENDED: "Amended and signed",
    Stage.REPLACED: "REPLACED, DO NOT USE",
}


class DicomReport(NamedTuple):
    encapsulated_pdf: bytes
    structured_report: bytes


def dicom_report(trace: Trace, particulars: Particulars, pdf: bytes, source: SourceImage) -> DicomReport:
    """Raises PlainruleError if the image seems to be of another patient or scan.

    Each later version of a report is the next instance in the same two series.
    """
    if disagreement := source.disagreement(trace, particulars):
        raise PlainruleError(f"case {trace.case.id}: {disagreement}; give this case's own image as --dicom-source")
    summary, image = summarise(trace, particulars), source.dataset()
    wrapped = _encapsulated(pdf, summary, image, _series("PDF", summary, image, particulars))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*intended person name")  # The scanner's spelling is kept, whatever it is.
        structured = _structured(trace, summary, image, _series("SR", summary, image, particulars))
    # DICOM times have no zone, and a reader takes them for the clinic's own.
    issued = summary.issued.astimezone(particulars.created.tzinfo)
    return DicomReport(_finished(wrapped, summary, issued), _finished(structured, summary, issued))


def _series(kind: str, summary: Summary, image: Dataset, particulars: Particulars) -> dict[str, Any]:
    return {
        "series_instance_uid": uid(summary.id, f"{kind} in {image.StudyInstanceUID}"),
        "series_number": _SERIES_NUMBERS[kind],
        "series_description": long_string(f"plainrule {kind}: {summary.title.meaning}"),
        "sop_instance_uid": uid(NAMESPACE, "not yet known"),
        "instance_number": len(particulars.notes) + 1,
        "manufacturer": "plainrule",
        "software_versions": version("plainrule"),
        "specific_character_set": image.SpecificCharacterSet,
        "transfer_syntax_uid": ExplicitVRLittleEndian,
        "coding_schemes": [CodingSchemeIdentificationItem(SCHEME, "The names in plainrule's rule sets")],
    }


def _encapsulated(pdf: bytes, summary: Summary, image: Dataset, series: dict[str, Any]) -> Dataset:
    dataset = SOPClass(image.StudyInstanceUID, sop_class_uid=EncapsulatedPDFStorage, modality="DOC", **series)
    dataset.copy_patient_and_study_information(image)
    dataset.ConversionType = "WSD"
    dataset.AcquisitionDateTime = ""
    dataset.BurnedInAnnotation = "YES"
    dataset.DocumentTitle = long_string(f"{_TITLE_MARKS[summary.stage]}: {summary.title.meaning}")
    dataset.ConceptNameCodeSequence = [private(summary.title)]
    dataset.VerificationFlag = "VERIFIED" if summary.signature else "UNVERIFIED"
    dataset.MIMETypeOfEncapsulatedDocument = "application/pdf"
    dataset.EncapsulatedDocument = pdf + b"\0" * (len(pdf) % 2)
    dataset.EncapsulatedDocumentLength = len(pdf)
    return dataset


def _structured(trace: Trace, summary: Summary, image: Dataset, series: dict[str, Any]) -> Dataset:
    signature = summary.signature
    dataset = sr.ComprehensiveSR(
        [image],
        measurement_report(summary, trace.rules),
        is_complete=True,
        is_final=bool(signature),
        is_verified=bool(signature),
        verifying_observer_name=_person_name(signature.by) if signature else None,
        verifying_organization="Not stated",
        **series,
    )
    dataset.CompletionFlagDescription = _TITLE_MARKS[summary.stage]
    del dataset.ContributingEquipmentSequence  # which names highdicom, and holds the time of day
    if signature:
        dataset.VerifyingObserverSequence[0].VerificationDateTime = f"{summary.issued:%Y%m%d%H%M%S%z}"
    return dataset


def _person_name(text: str) -> str:
    """Nobody can tell the family name in free text, so all of it goes in the first component."""
    return long_string(re.sub("[=^]", " ", text), spare_bytes=1) + "^"


def _finished(dataset: Dataset, summary: Summary, issued: datetime) -> bytes:
    """The file, free of the clock, under a UID that comes from its content: a PACS takes one UID for one object."""
    dataset.ContentDate = dataset.InstanceCreationDate = f"{issued:%Y%m%d}"
    dataset.ContentTime = dataset.InstanceCreationTime = f"{issued:%H%M%S}"
    content_uid = UID(uid(summary.id, hashlib.sha256(_encoded(dataset)).hexdigest()))
    dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = content_uid
    return _encoded(dataset)


def _encoded(dataset: Dataset) -> bytes:
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()
