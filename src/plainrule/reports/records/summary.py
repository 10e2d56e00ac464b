"""What a report says, as coded results. DICOM and FHIR are both drawn from this, so they cannot disagree."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, StrEnum, auto
from typing import NamedTuple
from urllib.parse import quote

from plainrule.audit.provenance import Act, Note, overrides
from plainrule.engine import Trace
from plainrule.engine.cells import Status
from plainrule.engine.explanation import State
from plainrule.engine.wording import spoken
from plainrule.reports.characters import printable
from plainrule.reports.document import Facts, Tone
from plainrule.reports.patient import Particulars, patient_report
from plainrule.reports.patient.particulars import plain_sex
from plainrule.reports.patient.prose import NO_CONCLUSION, outcome_label, outcome_tone, sentence, why_unknown
from plainrule.reports.text import blocks_text
from plainrule.rules import syntax as s
from plainrule.rules.phrases import capitalised

NAMESPACE = uuid.UUID("8d3f6c1e-5b7a-4c29-9e41-6f0a2b7d93c5")
"""Names plainrule's private coding scheme, and seeds every id that it derives."""


class Stage(StrEnum):
    """These are FHIR's own words."""

    PRELIMINARY = "preliminary"
    FINAL = "final"
    AMENDED = "amended"
    REPLACED = "entered-in-error"


class Gap(Enum):
    """Why a result has no value."""

    MISSING = auto()
    UNUSABLE = auto()
    WITHHELD = auto()
    UNDETERMINED = auto()
    """For a decision or a finding, this is itself the answer."""


class Concept(NamedTuple):
    """A code of the private scheme, such as `alzheimer-mtl/impression/low_volume`."""

    code: str
    meaning: str


class Amount(NamedTuple):
    value: float
    unit: str | None
    comparator: str = ""
    """`>` or `<` where a report caps what it prints."""


@dataclass(frozen=True, slots=True)
class Result:
    concept: Concept
    value: Amount | Concept | Gap
    tone: Tone = "neutral"
    note: str = ""
    tool: str = ""


@dataclass(frozen=True, slots=True)
class Summary:
    id: uuid.UUID
    """The same for every version of one report, signed or not."""
    title: Concept
    patient_id: str
    """Empty if none was given."""
    stage: Stage
    signature: Note | None
    issued: datetime
    conclusion: str
    """The top of page one, with its warnings and cautions."""
    results: tuple[Result, ...]


def summarise(trace: Trace, particulars: Particulars) -> Summary:
    report, notes, created = patient_report(trace, particulars, brief=True), particulars.notes, particulars.created
    stage = _stage(notes)
    return Summary(
        uuid.uuid5(NAMESPACE, particulars.receipt or ascii((trace.to_json(), replace(particulars, notes=())))),
        _concept(trace, report.title),
        particulars.patient_id or ("" if particulars.anonymous else trace.case.id),
        stage,
        notes[-1] if stage in (Stage.FINAL, Stage.AMENDED) else None,
        datetime.fromisoformat(notes[-1].time) if notes else created,
        printable(blocks_text(block for block in report.sections[0].blocks if not isinstance(block, Facts))),
        (*_decisions(trace, notes), *_findings(trace), *_values(trace)),
    )


def sex_of(trace: Trace, particulars: Particulars) -> str | None:
    """`female` or `male`, if that is what the rules read or else what was given."""
    read = trace.category("sex") if "sex" in trace.rules.plan.categories else None
    return plain_sex(read or particulars.sex)


def _stage(notes: tuple[Note, ...]) -> Stage:
    acts = [note.act for note in notes]
    if Act.REPLACEMENT in acts:
        return Stage.REPLACED
    if acts[-1:] != [Act.SIGN_OFF]:
        return Stage.PRELIMINARY
    changed_since_signed = set(acts[acts.index(Act.SIGN_OFF) :]) != {Act.SIGN_OFF}
    return Stage.AMENDED if changed_since_signed or Act.AMENDMENT in acts else Stage.FINAL


def _concept(trace: Trace, meaning: str, *path: str) -> Concept:
    return Concept("/".join(quote(part, safe="") for part in (trace.rules.name, *path)), printable(meaning))


def _named(trace: Trace, name: str) -> Concept:
    return _concept(trace, trace.rules.labels.name(name), name)


def _decisions(trace: Trace, notes: tuple[Note, ...]) -> Iterator[Result]:
    overridden = overrides(notes)
    for block, decision in zip(trace.rules.decisions, trace.decisions.values(), strict=True):
        name, outcome = block.name, decision.outcome
        note = f"By the rule {decision.rule}." if decision.rule else why_unknown(trace, name)
        if override := overridden.get(name):
            given = outcome_label(block, outcome)
            note = f"Overridden by {override.by}: {sentence(override.text)} The rules gave: {given}. {note}"
            outcome = override.outcome
        if outcome == s.UNDETERMINED:
            yield Result(_named(trace, name), Gap.UNDETERMINED, "undetermined", f"{note} {NO_CONCLUSION}")
        else:
            value = _concept(trace, outcome_label(block, outcome), name, outcome)
            yield Result(_named(trace, name), value, outcome_tone(block, outcome), note)


def _findings(trace: Trace) -> Iterator[Result]:
    for entry in trace.explanation.rules:
        if entry.block.kind is s.Kind.FINDINGS:
            path = entry.block.name, entry.rule.name
            concept = _concept(trace, capitalised(spoken(entry.rule.name)), *path)
            answer = "present" if entry.state is State.FIRED else "absent"
            if entry.state is State.UNKNOWN:
                yield Result(concept, Gap.UNDETERMINED, "undetermined", why_unknown(trace, entry.block.name))
            else:
                yield Result(concept, _concept(trace, answer.capitalize(), *path, answer), note=entry.says or "")


def _values(trace: Trace) -> Iterator[Result]:
    for name, entry in trace.explanation.inputs.items():
        if entry.status is Status.GIVEN:
            tool = str(entry.tool) if entry.tool and name in trace.rules.plan.tools else ""
            yield Result(_named(trace, name), _value(trace, name), tool=tool)
        else:
            gap = Gap.MISSING if entry.status is Status.MISSING else Gap.UNUSABLE
            yield Result(_named(trace, name), gap, note=why_unknown(trace, name))
    counts = {block.name for block in trace.rules.file.all(s.Block) if block.kind is s.Kind.FINDINGS}
    for name in (name for name in trace.rules.computed if name not in counts):
        if trace.number(name) is not None:
            yield Result(_named(trace, name), _value(trace, name))
        else:
            gap = Gap.WITHHELD if trace.is_withheld(name) else Gap.MISSING
            yield Result(_named(trace, name), gap, note=why_unknown(trace, name))


def _value(trace: Trace, name: str) -> Amount | Concept:
    text, number = trace.explanation.text(name), trace.number(name)
    assert number is not None
    if name in trace.rules.plan.categories:
        return _concept(trace, capitalised(text), name, trace.category(name) or "")
    side, _, cap = text.partition(" ")
    if comparator := {"over": ">", "under": "<"}.get(side):
        return Amount(float(cap), None, comparator)
    return Amount(number, trace.explanation.unit(name))
