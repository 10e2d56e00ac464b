"""Hands over a document whose hash is in the log."""

import zipfile
from io import BytesIO

from flask import Response, abort, send_file

from plainrule.audit.log.search import LoggedReport, UnknownReceiptError
from plainrule.web.state import app_state
from plainrule.workflows import log
from plainrule.workflows.clinic import signing
from plainrule.workflows.filenames import FileNames
from plainrule.workflows.issuing.documents import Style

MEDIA_TYPES = {
    "pdf": "application/pdf",
    "html": "text/html",
    "txt": "text/plain",
    "json": "application/json",
    "fhir": "application/fhir+json",
}


def logged_report(receipt: str) -> LoggedReport:
    try:
        return log.find(receipt)
    except UnknownReceiptError:
        abort(404, "No report on this computer has that receipt.")


def download(receipt: str, format: str) -> Response:
    """The report as it stands now."""
    if format == "dicom":
        return _as_dicom(logged_report(receipt))
    if format not in MEDIA_TYPES:
        abort(404, "A report does not come in that format.")
    issued = app_state().issue(logged_report(receipt).receipt, format)
    name = f"{_stem(issued.report)}.{format}"
    return send_file(BytesIO(issued.documents[format]), MEDIA_TYPES[format], as_attachment=True, download_name=name)


def _as_dicom(logged: LoggedReport) -> Response:
    """A zip of the objects for its scan's study, and of those that take back what it replaced in another."""
    from plainrule.workflows.issuing.dicom_sources import SourceImages

    state = app_state()
    style = Style(("dicom",), state.letterhead, dicom_sources=SourceImages(None))
    issued = signing.issue(logged.receipt, style, operator=state.operator)
    with zipfile.ZipFile(packed := BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for one in (issued, *signing.retractions(issued, style, operator=state.operator)):
            for format, content in one.documents.items():
                archive.writestr(f"{_stem(one.report)}.{format}.dcm", content)
    packed.seek(0)
    return send_file(packed, "application/zip", as_attachment=True, download_name=f"{_stem(issued.report)}.zip")


def _stem(report: LoggedReport) -> str:
    return f"{FileNames().of(report.patient.get('patient_id', report.case_id))}~{report.version[:12]}"


def report_in_force(receipt: str) -> LoggedReport:
    """A corrected report takes the place of the one that it replaced."""
    logged = logged_report(receipt)
    return logged_report(logged.latest.receipt) if logged.latest else logged
