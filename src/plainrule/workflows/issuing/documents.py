"""One trace as a document, in any of the formats."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from plainrule.audit.provenance import Standing, State, overrides
from plainrule.cases.identity import is_made_up
from plainrule.cases.mixups import mixup
from plainrule.clock import now
from plainrule.engine import Case, Trace
from plainrule.engine.details import details_of
from plainrule.errors import Option, PlainruleError, UsageError
from plainrule.reports.patient import ReportDetails, patient_report
from plainrule.reports.patient.provenance import caution_texts, stamped
from plainrule.reports.render.document import Document
from plainrule.reports.render.letterhead import Letterhead, read_letterhead
from plainrule.words import listed
from plainrule.workflows.images.finding import ImageSources
from plainrule.workflows.images.kept import KeptScans, scan_hash
from plainrule.workflows.images.pictures import image_section, images_left_out, not_measured
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.rulesets import in_force
from plainrule.writer.guards import REPORT_MARK

if TYPE_CHECKING:
    from plainrule.workflows.issuing.dicom_sources import SourceImages

FORMATS = ("html", "pdf", "json", "txt", "fhir", "dicom")
DICOM_FILES = ("dicom", "dicom-sr", "dicom-overlay", "dicom-seg")
"""What the format `dicom` writes. The last two are of a head scan."""
PDF_ENGINES = ("typst", "weasyprint")
_SOURCE_NEEDED = (
    Option("formats")
    + " dicom and "
    + Option("dicom_source")
    + " go together: a report is filed with its scan's images"
)


@dataclass(frozen=True, slots=True)
class Style:
    """Which documents to make, and how a clinic wants them to look."""

    formats: tuple[str, ...] = ("html", "pdf")
    letterhead: Letterhead | None = None
    template: Path | None = None
    pdf_engine: str = "typst"
    dicom_sources: "SourceImages | None" = None
    imaging: ImageSources | None = None

    def __post_init__(self) -> None:
        if not self.formats or not set(self.formats) <= set(FORMATS):
            raise UsageError(f"`{','.join(self.formats)}` is not a list of the formats {listed(FORMATS)}")
        if self.pdf_engine not in PDF_ENGINES:
            raise UsageError(f"the PDF engine is {listed(PDF_ENGINES, 'or')}, not `{self.pdf_engine}`")
        if ("dicom" in self.formats) != bool(self.dicom_sources):
            raise UsageError(_SOURCE_NEEDED)
        if self.template and {"pdf", "fhir", "dicom"} & set(self.formats) and self.pdf_engine == "typst":
            raise UsageError(
                "a template is HTML: add "
                + Option("pdf_engine")
                + " weasyprint to print it, or ask for "
                + Option("formats")
                + " html"
            )

    @classmethod
    def chosen(
        cls,
        formats: Sequence[str],
        letterhead: str | Path | None,
        template: str | Path | None,
        pdf_engine: str,
        dicom_source: str | Path | None = None,
        progress: Progress = SILENT,
    ) -> "Style":
        """The style that a user's options ask for."""
        images = None
        if dicom_source or "dicom" in formats:
            from plainrule.workflows.issuing.dicom_sources import SourceImages

            images = SourceImages(Path(dicom_source) if dicom_source else None, progress)
        return cls(
            tuple(dict.fromkeys([formats] if isinstance(formats, str) else formats)),
            read_letterhead(Path(letterhead)) if letterhead else None,
            Path(template) if template else None,
            pdf_engine,
            images,
        )

    @property
    def kept(self) -> KeptScans:
        return self.imaging.kept if self.imaging else KeptScans()

    def require_sources(self, cases: Iterable[Case]) -> None:
        """Only a report on a head scan can do without a named source, since the scan is its own."""
        if self.dicom_sources and not self.dicom_sources.path and not any(scan_hash(case.records) for case in cases):
            raise UsageError(_SOURCE_NEEDED)


def report_details_of(case: Case, created: datetime, standing: Standing) -> ReportDetails:
    details = details_of(case)
    given = {name: text for name, text in asdict(details).items() if text and name != "segmentation_checked"}
    return ReportDetails(
        created,
        standing=standing,
        segmentation_checked=bool(details.is_checked),
        segmentation_note=details.segmentation_note,
        anonymous=is_made_up(case.id),
        **given,
    )


def documents(trace: Trace, particulars: ReportDetails, style: Style) -> dict[str, bytes]:
    """The report in each of the style's formats. Only the libraries that those need are imported."""
    mark = REPORT_MARK.format(trace.rules.name)

    @cache
    def report(brief: bool = False) -> Document:
        gaps = not_measured(trace, style.imaging or ImageSources())
        if brief:
            return replace(patient_report(trace, particulars, brief=True, gaps=gaps), mark=mark)
        images = image_section(trace, style.imaging) if style.imaging else images_left_out(trace)
        return replace(patient_report(trace, particulars, images=[images], gaps=gaps), mark=mark)

    @cache
    def page() -> str:
        from plainrule.reports.render.html import render_html

        if not style.template:
            return render_html(report(), style.letterhead)
        context = {"trace": trace.to_dict(), "patient": particulars}
        return stamped(render_html(report(), style.letterhead, style.template, context), trace, particulars)

    @cache
    def pdf() -> bytes:
        if style.pdf_engine == "weasyprint":
            from plainrule.reports.render.html import print_html

            return print_html(page())
        from plainrule.reports.render.pdf import render_pdf

        return render_pdf(report(), style.letterhead)

    makers: dict[str, Callable[[], bytes]] = {
        "html": lambda: f"{page()}\n<!-- {mark} -->\n".encode(),
        "pdf": pdf,
        "json": lambda: _json(trace, particulars),
        "txt": lambda: _text(report(brief=True)),
        "fhir": lambda: _fhir(trace, particulars, pdf()),
    }
    made = {name: makers[name]() for name in style.formats if name != "dicom"}
    if style.dicom_sources:
        from plainrule.reports.records.dicom import dicom_report

        source = style.dicom_sources.of(trace, particulars, style.kept)
        made["dicom"], made["dicom-sr"] = dicom_report(trace, particulars, pdf(), source)
        if scan_hash(trace.case.records) and particulars.state not in (State.REPLACED, State.WITHDRAWN):
            from plainrule.workflows.issuing.dicom_outlines import outline_objects

            made |= outline_objects(trace, particulars, source, style.kept)
    return made


def _fhir(trace: Trace, particulars: ReportDetails, pdf: bytes) -> bytes:
    from plainrule.reports.records.fhir import fhir_bundle

    return fhir_bundle(trace, particulars, pdf)


def _json(trace: Trace, particulars: ReportDetails) -> bytes:
    """`report.outcomes` is what stands, which after an override is not what the rules decided."""
    outcomes = {name: one.outcome for name, one in (trace.decisions | overrides(particulars.notes)).items()}
    report = {"state": particulars.state} | asdict(particulars)
    del report["filing"]
    report["notes"] = [asdict(note) | {"signed_with": note.signed_with} for note in particulars.notes]
    report |= {"created": particulars.created.isoformat(), "outcomes": outcomes}
    report |= {"first_receipt": particulars.first_receipt, "latest_receipt": particulars.latest_receipt}
    data = trace.to_dict() | {"cautions": caution_texts(trace, particulars), "report": report}
    return json.dumps(data, indent=2).encode() + b"\n"


def _text(document: Document) -> bytes:
    from plainrule.reports.render.text import render_text

    return render_text(document).encode()


def render(trace: Trace, format: str = "pdf", *, created: datetime | None = None) -> bytes:
    """The report on one trace, which is not logged. The same trace and time give the same bytes."""
    if not isinstance(trace, Trace):
        raise PlainruleError(f"render takes the trace that `evaluate` gives, not a {type(trace).__name__}")
    if created is not None and not (isinstance(created, datetime) and created.utcoffset() is not None):
        raise PlainruleError("`created` is a datetime with a time zone, such as `datetime.now().astimezone()`")
    if reason := mixup(trace.case):
        raise PlainruleError(reason, place=f"case {trace.case.id}")
    particulars = report_details_of(trace.case, created or now(), in_force(trace.rules))
    return documents(trace, particulars, Style((format,)))[format]
