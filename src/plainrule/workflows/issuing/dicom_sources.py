"""Finds each case's own source image in the file or folder that a user names."""

import re
import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydicom import charset, dcmread
from pydicom.uid import ComprehensiveSRStorage, EncapsulatedPDFStorage

from plainrule.audit.provenance import State
from plainrule.cases.identity import Identity, Sameness, compare, id_key
from plainrule.engine import Trace
from plainrule.engine.dates import read_dates
from plainrule.engine.details import Stated
from plainrule.errors import Option, PlainruleError
from plainrule.imaging.dicom.files import reading_dicom
from plainrule.reports.filing import Instance
from plainrule.reports.patient import ReportDetails
from plainrule.reports.records.source import KEYWORDS, SourceImage, instance_of
from plainrule.reports.records.summary import sex_of
from plainrule.workflows.images.kept import KeptScans, scan_hash
from plainrule.workflows.progress import SILENT, Progress

_REPORTS = (ComprehensiveSRStorage, EncapsulatedPDFStorage)


class ScanMismatchError(PlainruleError):
    """A report cannot be filed with the scan that it was measured from, as after a correction of its patient."""


class SourceImages:
    """One image of each study. Files in a folder that are not DICOM images are passed over.

    With no path, each report is filed with the head scan that it was made from.
    """

    def __init__(self, path: Path | None, progress: Progress = SILENT) -> None:
        self.path = path
        self._studies: defaultdict[str, dict[str, SourceImage]] = defaultdict(dict)
        self._unreadable: dict[str, str] = {}
        """By study, why the text of its image cannot be trusted."""
        self._reports: defaultdict[str, list[Instance]] = defaultdict(list)
        if not path:
            return
        if path.is_dir():
            files = sorted(file for file in path.rglob("*") if file.is_file())
            for file in progress.over(files, len(files), "images"):
                with suppress(PlainruleError):
                    self._add(file, among_others=True)
        else:
            self._add(path, among_others=False)
        if not self._studies:
            raise PlainruleError(f"{path} holds no DICOM image with a patient id")

    def of(self, trace: Trace, particulars: ReportDetails, kept: KeptScans | None = None) -> SourceImage:
        """Raises PlainruleError unless exactly one study agrees with the case."""
        filed = particulars.filing.source
        if particulars.state in (State.REPLACED, State.WITHDRAWN):
            # A retraction goes where the report went, though that be another patient's study, or the name be wrong.
            if filed:
                return SourceImage("the log", dict(filed))
            particulars = replace(particulars, name="")
        if not self.path:
            return _scan_itself(trace, particulars, kept or KeptScans())
        case, studies = f"case {trace.case.id}", self._studies_of(trace, particulars)
        if filed and not (studies := [one for one in studies if _study(one) == filed["StudyInstanceUID"]]):
            raise PlainruleError(
                f"this report was filed under the study {filed['StudyInstanceUID']}, which is not in {self.path}",
                "give an image of that study, or correct the report's `accession` or `scan_date`",
                case,
            )
        faults = [_disagreement(image, trace, particulars, self._unreadable.get(_study(image))) for image in studies]
        fitting = [image for image, fault in zip(studies, faults, strict=True) if not fault]
        if not fitting:
            raise PlainruleError(faults[0], "check that it is this scan", case)
        if len(fitting) > 1:
            raise PlainruleError(
                f"{fitting[0].place} and {fitting[1].place} are two studies of this patient",
                "give the case's `accession` or `scan_date`, or name one image",
                case,
            )
        if fault := self._unreadable.get(_study(fitting[0])):
            raise PlainruleError(fault, place=case)
        return replace(fitting[0], reports=tuple(self._reports.get(_study(fitting[0]), ())))

    def _studies_of(self, trace: Trace, particulars: ReportDetails) -> list[SourceImage]:
        """Where an archive has both 7 and 007, it keeps them as two patients."""
        patient_id = particulars.patient_id or trace.case.id
        studies = list(self._studies.get(id_key(patient_id), {}).values())
        if not studies:
            ids = {image.texts["PatientID"] for found in self._studies.values() for image in found.values()}
            only = f' but "{ids.pop()}"' if len(ids) == 1 else ""
            raise PlainruleError(
                f'the patient id in {self.path} is never "{patient_id}"{only}',
                "give this patient's own image, or the id that the scanner used as the case's `patient_id`",
                f"case {trace.case.id}",
            )
        return [image for image in studies if image.texts["PatientID"] == patient_id] or studies

    def _add(self, file: Path, *, among_others: bool) -> None:
        with reading_dicom(file) as warned:
            dataset = dcmread(file, stop_before_pixels=True, specific_tags=[*KEYWORDS, "InstanceNumber"])
            if among_others and dataset.get("SOPClassUID") in _REPORTS:
                self._reports[str(dataset.get("StudyInstanceUID"))].append(instance_of(dataset))
                return
            image = SourceImage.of(dataset, str(file))
        if self._studies[id_key(image.texts["PatientID"])].setdefault(_study(image), image) is image:
            self._unreadable[_study(image)] = _character_fault(image, warned)


def _scan_itself(trace: Trace, particulars: ReportDetails, kept: KeptScans) -> SourceImage:
    digest, case = scan_hash(trace.case.records), f"case {trace.case.id}"
    if not (series := digest and kept.read(digest).series):
        raise PlainruleError("was not measured from DICOM", "name its study with " + Option("dicom_source"), case)
    image = SourceImage.stated({keyword: series.texts[keyword] for keyword in KEYWORDS}, f"the scan of {case}")
    fault = _character_fault(image, []) or _disagreement(image, trace, particulars, None)
    if not fault and id_key(stated := particulars.patient_id) != id_key(its := image.texts["PatientID"]):
        fault = f'the patient id is "{stated}", but "{its}" in the scan'
    if fault:
        raise ScanMismatchError(fault, "name the study to file it in with " + Option("dicom_source"), case)
    return image


def _study(image: SourceImage) -> str:
    return image.texts["StudyInstanceUID"]


def _character_fault(image: SourceImage, warned: list[warnings.WarningMessage]) -> str:
    """Where pydicom cannot decode a text it warns, and guesses. Plain ASCII is the same in every character set."""
    stated = image.texts["SpecificCharacterSet"]
    said = [str(warning.message) for warning in warned if warning.filename == charset.__file__]
    for keyword, text in image.texts.items():
        if text.isascii() and "\x1b" not in text:
            continue
        if stated in ("", "ISO_IR 6"):
            cause = "it is not ASCII, and the file states no other character set"
        elif said or re.search("[\x1b\x80-\x9f\ufffd]", text):
            cause = f"it cannot be decoded in the character set that the file states, `{stated}`"
            cause += f" (pydicom: {said[0]})" if said else ""
        else:
            continue
        return f"the {keyword} in {image.place} is unreadable: {cause}; mend the file's SpecificCharacterSet"
    return ""


def _disagreement(image: SourceImage, trace: Trace, particulars: ReportDetails, unreadable: str | None) -> str:
    """The first sign that this image is of another patient or another scan than the case."""
    texts, sex = image.texts, sex_of(trace, particulars) or ""
    ours = _identity("the case", particulars.name, particulars.birth_date, sex)
    # A name may be given in up to three scripts, of which the case has one.
    names = [""] if unreadable else [name for name in texts["PatientName"].split("=") if name.strip("^ ")] or [""]
    found = [
        compare(ours, _identity(image.place, name, texts["PatientBirthDate"], texts["PatientSex"])) for name in names
    ]
    if all(comparison.sameness is Sameness.DIFFERENT for comparison in found):
        return found[0].reason
    accession, scan_date = particulars.accession, particulars.scan_date
    if accession and (its := texts["AccessionNumber"]) and id_key(accession) != id_key(its):
        return f'the accession number is "{accession}", but "{its}" in {image.place}'
    if scan_date and (its := texts["StudyDate"]) and not set(read_dates(scan_date)) & set(read_dates(its)):
        unread = "" if read_dates(scan_date) else ", which is no whole date"
        return f'the scan date is "{scan_date}"{unread}, but "{its}" in {image.place}'
    return ""


def _identity(place: str, name: str, birth_date: str, sex: str) -> Identity:
    names, birth_dates, sexes = ([Stated(text, place, "")] if text else [] for text in (name, birth_date, sex))
    return Identity(names=names, birth_dates=birth_dates, sexes=sexes)
