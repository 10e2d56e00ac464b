"""A report as a FHIR R4 bundle."""

import base64
import json
import uuid
from datetime import date
from html import escape
from importlib.metadata import version
from typing import Any, assert_never

from plainrule.audit.provenance import Act, Note
from plainrule.engine import Trace
from plainrule.engine.dates import read_dates
from plainrule.engine.wording import with_unit
from plainrule.reports.patient import ReportDetails
from plainrule.reports.records.summary import (
    NAMESPACE,
    Amount,
    CodedItem,
    CodedReport,
    CodedResult,
    Concept,
    Gap,
    Range,
    ReportStatus,
    Value,
    advice_concept,
    concepts_of,
    sex_of,
    since_signed,
    summarise,
    ucum_code,
)
from plainrule.reports.render.characters import printable

Data = dict[str, Any]

_HL7 = "http://terminology.hl7.org/CodeSystem/"
_SYSTEMS = {"LOINC": "http://loinc.org", "SNOMED": "http://snomed.info/sct", "RadLex": "http://radlex.org"}
_INTERPRETATIONS = {"normal": ("N", "Normal"), "abnormal": ("A", "Abnormal"), "undetermined": ("IND", "Indeterminate")}
_ABSENCES = {
    Gap.MISSING: ("unknown", "Unknown"),
    Gap.UNUSABLE: ("error", "Error"),
    Gap.WITHHELD: ("not-performed", "Not Performed"),
}


def fhir_bundle(trace: Trace, particulars: ReportDetails, pdf: bytes) -> bytes:
    """A collection. Each later version of a report gives its resources the same ids, so that it updates them."""
    summary = summarise(trace, particulars)
    # Under the ids that its successor has taken over, a replaced report would put the one in force out of use.
    seed = uuid.uuid5(summary.id, particulars.receipt) if particulars.filing.is_continued else summary.id

    def identified(part: str, resource: Data) -> Data:
        return {"resourceType": resource["resourceType"], "id": str(uuid.uuid5(seed, part))} | resource

    patient = identified("/patient", _patient(trace, particulars, summary))
    device = identified("/device", _device())
    shared = {
        "subject": _reference(patient),
        "effectiveDateTime": _day(particulars.scan_date),
        "issued": summary.issued.isoformat(),
    }
    observed = shared | {"status": _observation_status(summary)}
    results = [identified(result.concept.code, _observation(result) | observed) for result in summary.results]
    for item in summary.items:
        members = [{"reference": f"urn:uuid:{uuid.uuid5(seed, code)}"} for code in item.members]
        results.append(identified(item.key.code, _item(item) | {"hasMember": members} | observed))
    if advice := advice_concept(trace):
        results.append(identified(advice.code, _recommendations(advice, summary) | observed))
    dropped = [identified(code, resource | shared) for code, resource in _dropped(trace, summary, particulars).items()]
    report = identified("/report", _report(summary, particulars, pdf) | shared)
    report["identifier"].append({"system": "urn:ietf:rfc:3986", "value": _url(report)})
    report["result"] = list(map(_reference, results))
    provenance = identified(f"/provenance/{summary.version - 1}", _provenance(trace, summary, device))
    provenance["target"] = list(map(_reference, [report, *results, *dropped]))
    resources = (report, patient, *results, *dropped, device, provenance)
    entries = [{"fullUrl": _url(resource), "resource": resource} for resource in resources]
    content = _tidied({"type": "collection", "timestamp": shared["issued"], "entry": entries})
    bundle = {"resourceType": "Bundle", "id": str(uuid.uuid5(NAMESPACE, json.dumps(content)))} | content
    return json.dumps(bundle, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def _patient(trace: Trace, particulars: ReportDetails, summary: CodedReport) -> Data:
    return {
        "resourceType": "Patient",
        "identifier": [{"value": summary.patient_id}],
        "name": [{"text": particulars.name}],
        "gender": sex_of(trace, particulars),
        "birthDate": _day(particulars.birth_date),
    }


def _device() -> Data:
    return {
        "resourceType": "Device",
        "deviceName": [{"name": "plainrule", "type": "model-name"}],
        "version": [{"value": version("plainrule")}],
    }


def _report(summary: CodedReport, particulars: ReportDetails, pdf: bytes) -> Data:
    lines = "".join(
        f"<p>{escape(line)}</p>" for line in [summary.title.meaning, *summary.conclusion.split("\n")] if line
    )
    accession = {"type": _coded(f"{_HL7}v2-0203", "ACSN", "Accession ID"), "value": particulars.accession}
    return {
        "resourceType": "DiagnosticReport",
        "text": {"status": "generated", "div": f'<div xmlns="http://www.w3.org/1999/xhtml">{lines}</div>'},
        "identifier": [particulars.receipt and {"type": {"text": "plainrule receipt"}, "value": particulars.receipt}],
        "basedOn": [particulars.accession and {"type": "ServiceRequest", "identifier": accession}],
        "status": summary.stage,
        "code": _concept(summary.title),
        "resultsInterpreter": [summary.signature and _signatory(summary.signature)],
        "conclusion": summary.conclusion,
        "presentedForm": [{"contentType": "application/pdf", "data": base64.b64encode(pdf).decode(), "size": len(pdf)}],
    }


def _signatory(note: Note) -> Data:
    """A typed name has no identifier."""
    key = {"identifier": {"type": {"text": "Ed25519 public key"}, "value": note.key}} if note.key else {}
    return {"display": note.by, **key}


def _observation_status(summary: CodedReport) -> str:
    """Observations have no `partial`, and a remark on the report changes none of them."""
    if summary.stage is ReportStatus.PARTIAL:
        return "preliminary"
    only_remarks = all(note.is_remark or note.act is Act.SIGN_OFF for note in since_signed(summary.notes))
    return ReportStatus.FINAL if summary.stage is ReportStatus.AMENDED and only_remarks else summary.stage


def _dropped(trace: Trace, summary: CodedReport, particulars: ReportDetails) -> dict[str, Data]:
    """By code, the observations of earlier versions that this one lacks, which would otherwise stay as they were."""
    filing = particulars.filing
    earlier = [edition.rules.evaluate({}) for edition in filing.other_rules]
    earlier += [edition.rules.evaluate(case) for edition, case in filing.earlier_cases]
    kept = {concept.code for concept in concepts_of(trace)} if earlier else set()
    status = ReportStatus.ENTERED_IN_ERROR if since_signed(summary.notes) else ReportStatus.CANCELLED
    return {
        concept.code: {"resourceType": "Observation", "status": status, "code": _concept(concept)}
        for other in earlier
        for concept in concepts_of(other)
        if concept.code not in kept
    }


def _observation(result: CodedResult) -> Data:
    notes = {"note": [{"text": result.note}], "method": {"text": result.tool}}
    return {"resourceType": "Observation"} | _component(result) | notes


def _component(result: CodedResult) -> Data:
    interpretation = _INTERPRETATIONS.get(result.tone)
    return {
        "code": _concept(result.concept),
        **_value(result.value),
        "interpretation": [interpretation and _coded(f"{_HL7}v3-ObservationInterpretation", *interpretation)],
    }


def _item(item: CodedItem) -> Data:
    return {
        "resourceType": "Observation",
        "identifier": [{"value": item.id}],
        "code": _concept(item.kind) | {"text": item.key.meaning},
        "note": [{"text": f"{result.concept.meaning}: {result.note}"} for result in item.results if result.note],
        "component": list(map(_component, item.results)),
    }


def _recommendations(concept: Concept, summary: CodedReport) -> Data:
    due = [
        {"code": {"text": text}, "valuePeriod": {"start": earliest.isoformat(), "end": latest.isoformat()}}
        for text, earliest, latest in summary.recommendations
        if earliest and latest
    ]
    said = "\n".join(advice.text for advice in summary.recommendations)
    value = _value(said or Gap.WITHHELD)
    return {"resourceType": "Observation", "code": _concept(concept), **value, "component": due}


def _value(value: Value) -> Data:
    match value:
        case Amount(number, unit, comparator):
            return {"valueQuantity": _quantity(number, unit, comparator)}
        case Range(low, high, unit):
            return {"valueRange": {"low": _quantity(low, unit), "high": _quantity(high, unit)}}
        case Concept():
            return {"valueCodeableConcept": _concept(value)}
        case Gap.UNDETERMINED:
            return {"valueCodeableConcept": _coded(_SYSTEMS["SNOMED"], "373068000", "Undetermined")}
        case Gap():
            return {"dataAbsentReason": _coded(f"{_HL7}data-absent-reason", *_ABSENCES[value])}
        case date():
            return {"valueDateTime": value.isoformat()}
        case str():
            return {"valueString": value}
        case _:
            assert_never(value)


def _quantity(number: float, unit: str | None, comparator: str = "") -> Data:
    code = ucum_code(unit)
    # In FHIR, 3000.0 claims one more digit than 3000.
    value = int(number) if float(number).is_integer() and abs(number) < 1e15 else number
    named = {"unit": with_unit("", unit).strip(), "system": code and "http://unitsofmeasure.org", "code": code}
    return {"value": value, "comparator": comparator} | named


def _provenance(trace: Trace, summary: CodedReport, device: Data) -> Data:
    def agent(role: str, who: Data) -> Data:
        return {"type": _coded(f"{_HL7}provenance-participant-type", role, role.capitalize()), "who": who}

    rules = trace.rules
    authors = dict.fromkeys(note.by for note in summary.notes if note.act is not Act.SIGN_OFF)
    content_hash = {"type": {"text": "SHA-256 of the rule set"}, "value": rules.sha256}
    return {
        "resourceType": "Provenance",
        "recorded": summary.issued.isoformat(),
        "agent": [
            agent("assembler", _reference(device)),
            *(agent("author", {"display": name}) for name in authors),
            summary.signature and agent("verifier", _signatory(summary.signature)),
        ],
        "entity": [
            {"role": "source", "what": {"identifier": content_hash, "display": f"{rules.name} {rules.version}"}}
        ],
    }


def _coded(system: str, code: str, display: str) -> Data:
    return {"coding": [{"system": system, "code": code, "display": display}], "text": display}


def _concept(concept: Concept) -> Data:
    """A standard code has no display, since the rule file's label is not the terminology's."""
    coded = _coded(NAMESPACE.urn, concept.code, concept.meaning)
    standard = [{"system": _SYSTEMS[system], "code": code} for system, code in concept.standard]
    return coded | {"coding": [*standard, *coded["coding"]]}


def _url(resource: Data) -> str:
    return f"urn:uuid:{resource['id']}"


def _reference(resource: Data) -> Data:
    return {"reference": _url(resource)}


def _day(text: str) -> str | None:
    days = read_dates(text)
    return days[0].isoformat() if len(days) == 1 else None


def _tidied(data: Any) -> Any:
    """FHIR allows no null, no empty text, list or object, and no control characters. Its patterns know one space."""
    match data:
        case dict():
            return {key: kept for key, value in data.items() if (kept := _tidied(value)) is not None} or None
        case list():
            return [kept for value in data if (kept := _tidied(value)) is not None] or None
        case str():
            return "\n".join(" ".join(line.split()) for line in printable(data).split("\n")).strip() or None
        case _:
            return data
