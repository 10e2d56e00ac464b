"""Who stands behind a report, and what to mind: the standing of its rules, its cautions, sign-off and receipt."""

from collections.abc import Iterator

from plainrule.audit.provenance import Act, Origin, State, last_act
from plainrule.engine import Trace
from plainrule.reports.patient.history import by_whom, history, status, warnings
from plainrule.reports.patient.particulars import ReportDetails
from plainrule.reports.render.document import Notice, Paragraph, Section

_ORIGINS = {
    Origin.DRAFT: "is a draft: no signed release of it is installed here.",
    Origin.BUILT_IN: "is built in to plainrule.",
    Origin.ADAPTED: "was adapted here and put in use by {0.author}; it is not a signed release.",
    Origin.RELEASED: "was released on {0.released} by {0.author} and approved by {0.approver}; "
    "review is due by {0.review_by}.",
}


def standing_cautions(particulars: ReportDetails) -> list[str]:
    days = particulars.created.date().isoformat(), *(note.time[:10] for note in particulars.notes)
    return [*filter(None, [particulars.later_stop]), *particulars.standing.cautions(max(days))]


def attestation(trace: Trace, particulars: ReportDetails) -> Iterator[Paragraph]:
    notes, standing = particulars.notes, particulars.standing
    if (last := last_act(notes)) and particulars.state is State.SIGNED:
        yield Paragraph(f"by {by_whom(last)}.", lead="Signed off")
    elif particulars.state is State.UNSIGNED and any(note.act is Act.SIGN_OFF for note in notes):
        yield Paragraph("since it was last changed.", lead="Not signed off")
    receipt = (
        f"Receipt {particulars.receipt}" if particulars.receipt else "This report was not logged, so it has no receipt."
    )
    latest = f"\nReceipt of the last {notes[-1].act} {notes[-1].receipt}" if notes else ""
    gap = " " if standing.origin is Origin.BUILT_IN else "\n"
    is_draft = standing.origin is Origin.DRAFT
    yield Paragraph(
        f"{_origin(trace, particulars)}{gap}{receipt}{latest}",
        small=True,
        lead="Draft rule set" if is_draft else "Rule set",
    )


def stamped(page: str, trace: Trace, particulars: ReportDetails) -> str:
    """A page from a clinic's own template, with whatever it leaves out of the state, standing and history added."""
    from plainrule.reports.render.html import with_additions

    overdue = Notice("Caution", standing_cautions(particulars))
    below = Section("", [overdue, *attestation(trace, particulars)]), history(trace, particulars)
    return with_additions(page, status(particulars), [Section("", list(warnings(trace, particulars)))], below)


def _origin(trace: Trace, particulars: ReportDetails) -> str:
    standing = particulars.standing
    imports = (
        f" It imports {one.file.header.name} {one.file.header.version} (SHA-256 {one.sha256})."
        for one in trace.rules.checked.imports
        if standing.origin is not Origin.BUILT_IN or not trace.rules.plan.norms
    )
    return f"{trace.rules.name} {trace.rules.version} {_ORIGINS[standing.origin].format(standing)}{''.join(imports)}"


def caution_texts(trace: Trace, particulars: ReportDetails) -> list[str]:
    """The case's cautions, and those from the standing of its rules. A later stop on its source comes first."""
    found = [particulars.later_stop, *trace.cautions, *standing_cautions(particulars)]
    return list(dict.fromkeys(filter(None, found)))


def cautions(trace: Trace, particulars: ReportDetails) -> Iterator[Notice | Paragraph]:
    if items := caution_texts(trace, particulars):
        yield Notice("Cautions", items)
    if checked := trace.case.screening and trace.case.screening.checked:
        yield Paragraph(checked, small=True, lead="Local controls.")
    if particulars.segmentation_checked:
        by, said = f" by {particulars.checked_by}" if particulars.checked_by else "", particulars.segmentation_note
        yield Paragraph(f"The segmentation was looked at{by}{f' (“{said}”)' if said else ''}.", small=True)
