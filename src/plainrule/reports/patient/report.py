"""Puts a patient's report together."""

from collections.abc import Sequence

from plainrule.engine import Trace
from plainrule.engine.wording import spoken
from plainrule.reports.document import Block, Document, Fact, Facts, Section
from plainrule.reports.patient import background, centiles, conclusions, followup, provenance, reasoning
from plainrule.reports.patient.measurements import flagged_names, measurement_table
from plainrule.reports.patient.particulars import Particulars
from plainrule.reports.patient.pictures import pictures

_ROWS_ABOVE_A_PICTURE = 12


def patient_report(
    trace: Trace, particulars: Particulars, *, brief: bool = False, images: Sequence[Section] = ()
) -> Document:
    """The whole report or, if `brief`, the part that is pasted into a radiology system."""
    rules = trace.rules
    table = measurement_table(trace)
    measured = [Section("Measurements", [table] if table.rows else [])]
    curves = [] if brief else list(centiles.charts(trace, flagged_names(trace)))
    measured += [*curves, *followup.details(trace)]
    pictured = [] if brief else [*pictures(trace), *images]
    sections = [
        Section("", _opening(trace, particulars)),
        *conclusions.findings(trace),
        Section("", list(followup.summary(trace))),
        *(measured + pictured if curves or len(table.rows) <= _ROWS_ABOVE_A_PICTURE else pictured + measured),
        *([reasoning.rules_in_brief(trace), background.references(trace)] if brief else _behind(trace)),
    ]
    return Document(
        rules.file.header.title or spoken(rules.name.replace("-", " ")).capitalize(),
        particulars.created,
        [section for section in sections if section.blocks],
        subtitle="Decision support, to be read with the images and the clinical picture",
        header=" · ".join(filter(None, dict.fromkeys([particulars.patient_id, trace.case.id, particulars.name]))),
        footer=f"{rules.name} {rules.version} · SHA-256 {rules.sha256}",
    )


def _opening(trace: Trace, particulars: Particulars) -> list[Block]:
    return [
        _patient(trace, particulars),
        *provenance.warnings(trace, particulars),
        *conclusions.verdicts(trace, particulars),
        *conclusions.cautions(trace, particulars),
        *provenance.attestation(trace, particulars),
    ]


def _behind(trace: Trace) -> list[Section]:
    return [
        reasoning.fired(trace),
        reasoning.not_fired(trace),
        background.workings(trace),
        background.use_and_limits(trace),
        background.references(trace),
    ]


def _patient(trace: Trace, particulars: Particulars) -> Facts:
    def known(name: str, given: str) -> str:
        """What the rules read, where they did, so that the header cannot disagree with them."""
        return trace.explanation.text(name) if name in trace.readings and trace.number(name) is not None else given

    age = known("age", f"{particulars.age} years" if particulars.age.replace(".", "").isdigit() else particulars.age)
    tools = (str(reading.record.tool) for reading in trace.readings.values() if reading.record.tool)
    patient_id = particulars.patient_id or trace.case.id
    facts = {
        "Patient": particulars.name,
        "Patient id": patient_id,
        "Date of birth": particulars.birth_date,
        "Age and sex": ", ".join(filter(None, [age, known("sex", particulars.sex)])),
        "Scan date": particulars.scan_date,
        "Accession number": particulars.accession,
        "Measured with": "; ".join(sorted(set(tools))),
        "Report made": provenance.moment(particulars.created),
    }
    if patient_id != trace.case.id:
        facts["Case"] = trace.case.id
    return Facts(
        [Fact(label, value or "–", label.startswith("Patient") and bool(value)) for label, value in facts.items()]
    )
