"""Sends DICOM reports to a PACS. This is the only place where plainrule opens a connection to another machine."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset, dcmread
from pydicom.dataelem import RawDataElement
from pydicom.uid import (
    UID,
    ComprehensiveSRStorage,
    EncapsulatedPDFStorage,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
    MultiFrameTrueColorSecondaryCaptureImageStorage,
    SegmentationStorage,
)
from pynetdicom import AE
from pynetdicom.association import Association
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from plainrule.audit.log.chain import DOCUMENTS, Entry
from plainrule.audit.log.search import State
from plainrule.errors import Command, Message, PlainruleError
from plainrule.imaging.dicom.files import reading_dicom
from plainrule.reports.records.dicom import is_marked_out_of_force
from plainrule.workflows.clinic.peers import Pacs as Pacs
from plainrule.workflows.issuing.documents import DICOM_FILES
from plainrule.workflows.log import reader_of, reading
from plainrule.workflows.progress import SILENT, Progress

_TIMEOUT_S = 30
_SYNTAXES = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]
_SUFFIXES = tuple(f".{format}" for format in DICOM_FILES)
_LAST_ELEMENTS = {
    EncapsulatedPDFStorage: "EncapsulatedDocumentLength",
    ComprehensiveSRStorage: "ContentSequence",
    MultiFrameTrueColorSecondaryCaptureImageStorage: "PixelData",
    SegmentationStorage: "PixelData",
}


class Delivery(NamedTuple):
    file: Path
    stored: bool
    """Whether the PACS said so."""
    trouble: str = ""
    """A refusal or, with `stored`, a warning."""

    def __str__(self) -> str:
        return f"{self.file}: {self.trouble or 'stored'}"


def send(paths: Sequence[Path], pacs: Pacs, progress: Progress = SILENT) -> Iterator[Delivery]:
    """Send reports, or folders of them. Every file is checked first, so a wrong one stops all before any has left."""
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    superseded, current = set(), {}
    for file in files:
        report = _report(file)
        if report.get("VerificationFlag") == "VERIFIED":
            superseded |= _predecessors(report)
        if not is_marked_out_of_force(report):
            current[file] = report.SOPInstanceUID
    # An outdated version may go together with a verified one that supersedes it.
    held_back = dict(_out_of_force([file for file, uid in current.items() if uid not in superseded]))
    yield from (Delivery(file, False, why) for file, why in held_back.items())
    if files := [file for file in files if file not in held_back]:
        with connected(pacs) as association:
            yield from (store(association, file) for file in progress.over(files, len(files), "files"))


def echo(pacs: Pacs) -> list[str]:
    """Raises PlainruleError unless the PACS answers. Returns the kinds of result that it would not take."""
    with connected(pacs) as association:
        taken = {context.abstract_syntax for context in association.accepted_contexts}
        if Verification in taken and association.send_c_echo().get("Status") != 0:
            raise PlainruleError(f"{pacs} took the connection, but did not answer an echo")
        return [kind.name for kind in _LAST_ELEMENTS if kind not in taken]


def _files(path: Path) -> list[Path]:
    files = sorted(file for file in path.iterdir() if file.suffix in _SUFFIXES) if path.is_dir() else [path]
    if not files:
        raise PlainruleError(f"{path} holds no DICOM report", Command("report --format dicom") + " writes them")
    return files


def _report(file: Path) -> Dataset:
    with reading_dicom(file):
        report = dcmread(file)
        last = _LAST_ELEMENTS.get(report.get("SOPClassUID"))
        named = last and UID(str(report.get("SOPInstanceUID", ""))).is_valid
        if not (last and named and report.file_meta.get("TransferSyntaxUID") in _SYNTAXES):
            raise PlainruleError(f"{file} is neither an encapsulated PDF nor a structured report, or is damaged")
        # pydicom reads a file that was cut short without complaint.
        element = report.get_item(last)
        if element is None or (isinstance(element, RawDataElement) and len(element.value or b"") != element.length):
            raise PlainruleError(f"{file} is cut short", "write the report again")
    return report


def _predecessors(report: Dataset) -> set[str]:
    return {
        reference.ReferencedSOPInstanceUID
        for study in report.get("PredecessorDocumentsSequence", ())
        for series in study.ReferencedSeriesSequence
        for reference in series.ReferencedSOPSequence
    }


def _out_of_force(files: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """The files whose report has been replaced or withdrawn since they were written, by this machine's log."""
    digests = {file: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
    with reading(None) as log:
        query = """SELECT * FROM entries WHERE kind = ? AND instr(content, '"dicom-sr"') ORDER BY number"""
        rows = log.execute(query, [DOCUMENTS])
        entries, reader = map(Entry._make, rows), reader_of(log)
        issued = {entry.read().get(name): entry.about for entry in entries if entry.is_intact for name in DICOM_FILES}
        for file, digest in digests.items():
            logged = (number := issued.get(digest)) and reader.numbered(number)
            if logged and logged.state in (State.REPLACED, State.WITHDRAWN):
                remedy = "send what " + Command(f"log show {logged.latest_receipt[:12]} --format dicom") + " writes now"
                yield file, Message(f"not sent: its report has since been {logged.state}", remedy)


class UnreachableError(PlainruleError):
    """Nothing could be sent, and nothing is wrong with what was to be."""


@contextmanager
def connected(pacs: Pacs) -> Iterator[Association]:
    association = _associate(pacs)
    try:
        yield association
    finally:
        association.release()


def _associate(pacs: Pacs) -> Association:
    entity = AE(pacs.calling_title)
    entity.connection_timeout = entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = _TIMEOUT_S
    for kind in (*_LAST_ELEMENTS, Verification):
        entity.add_requested_context(kind, _SYNTAXES)
    tls = (pacs.tls.context(listening=False), pacs.host) if pacs.tls else None
    try:
        association = entity.associate(pacs.host, pacs.port, ae_title=pacs.title, tls_args=tls)
    except (OSError, UnicodeError):
        raise UnreachableError(f"nothing was sent: the host of {pacs} was not found", "check the address") from None
    if association.is_established:
        return keeping_answers(association)
    if association.is_rejected and (answer := association.acceptor.primitive):
        fault = f"refused the connection ({answer.reason_str}); it may need to be told of {pacs.calling_title}"
    elif association.rejected_contexts:
        fault = "does not take reports of this kind"
    else:
        fault = "did not answer as a PACS does; check the address, and that it is running"
        fault += (
            ". Over TLS, each end must trust the other's certificate, and its own must name that address" if tls else ""
        )
    raise UnreachableError(f"nothing was sent: {pacs} {fault}")


def keeping_answers(association: Association) -> Association:
    """On a busy computer, pynetdicom's polling thread can take an answer for a request, and drop it.

    The sender then waits in vain for an object that was stored. Nothing is asked of a sender, so the poll gets nothing.
    """
    take = association.dimse.get_msg
    association.dimse.get_msg = lambda block=False: take(block) if block else (None, None)  # type: ignore[method-assign]
    return association


def store(association: Association, file: Path) -> Delivery:
    report = _report(file)
    if not association.is_established:
        return Delivery(file, False, "not sent: the connection was lost")
    if report.SOPClassUID not in {context.abstract_syntax for context in association.accepted_contexts}:
        return Delivery(file, False, f"refused: the PACS does not take {report.SOPClassUID.name}")
    answer = association.send_c_store(report)
    if "Status" not in answer:
        return Delivery(file, False, "no answer came, so it may not have been stored; it is safe to send it again")
    if answer.Status == 0:
        return Delivery(file, True)
    meaning = STORAGE_SERVICE_CLASS_STATUS.get(answer.Status, ("", ""))[1]
    status = ", ".join(filter(None, [f"status 0x{answer.Status:04X}", meaning, str(answer.get("ErrorComment", ""))]))
    stored = code_to_category(answer.Status) == "Warning"
    return Delivery(file, stored, f"{'stored with a warning' if stored else 'refused'}: {status}")
