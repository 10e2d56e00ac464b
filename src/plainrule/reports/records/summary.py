"""What a report says, as coded results. DICOM and FHIR are both drawn from this, so they cannot disagree."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from enum import Enum, StrEnum, auto
from itertools import dropwhile
from typing import NamedTuple, TypeAlias
from urllib.parse import quote

from plainrule.audit.provenance import Act, Note, State, last_act, overrides
from plainrule.engine import Trace
from plainrule.engine.cells import CellStatus, split_censored
from plainrule.engine.explained import Explained
from plainrule.engine.explanation import RuleState
from plainrule.engine.wording import spoken
from plainrule.reports.patient import ReportDetails
from plainrule.reports.patient.conclusions import Advice, recommendations
from plainrule.reports.patient.history import status, warnings
from plainrule.reports.patient.particulars import plain_sex
from plainrule.reports.patient.prose import (
    NO_CONCLUSION,
    WHATEVER_THE_GAPS,
    outcome_label,
    outcome_tone,
    sentence,
    why_unknown,
)
from plainrule.reports.patient.report import conclusion, report_title
from plainrule.reports.patient.subject import bounds_in, is_asked_for
from plainrule.reports.render.characters import printable
from plainrule.reports.render.document import Tone
from plainrule.reports.render.text import blocks_text
from plainrule.rules import syntax as s
from plainrule.rules.calendar import date_of
from plainrule.rules.phrases import capitalised
from plainrule.rules.units import unit_named

_AS_WRITTEN = "um mm cm m mm2 cm2 m2 mm3 cm3 m3 uL mL dL L ms s min h ug mg g kg % 1"
_LABELS_AS_WRITTEN = "ng pg mol mmol umol nmol pmol Hz Bq kBq MBq Pa kPa"
_CODES = {
    **{symbol: symbol for symbol in f"{_AS_WRITTEN} {_LABELS_AS_WRITTEN}".split()},
    "days": "d",
    "weeks": "wk",
    "months": "mo",
    "years": "a",
    "mmHg": "mm[Hg]",
    "mEq": "meq",
    "U": "U",
    "IU": "[IU]",
    "HU": "[hnsf'U]",
}
_WHOLE_CODES = {"mL/min/1.73m2": "mL/min/{1.73_m2}", "°C": "Cel", "Cel": "Cel", "/min": "/min"}
_COMPARATORS = {"at_least": ">=", "above": ">", "at_most": "<=", "below": "<"}
NAMESPACE = uuid.UUID("8d3f6c1e-5b7a-4c29-9e41-6f0a2b7d93c5")
"""Names plainrule's private coding scheme, and seeds every id that it derives."""


def ucum_code(unit: str | None) -> str | None:
    """None for a unit that is not known here: a guess, or a UCUM annotation, would state what it may not be.

    >>> [ucum_code(unit) for unit in ("mm³", "cc/yr", None, "points")]
    ['mm3', 'cm3/a', '1', None]
    """
    if whole := _WHOLE_CODES.get((unit or "").replace(" ", "").replace("²", "2")):
        return whole
    codes = [_CODES.get(unit_named(part.strip()).symbol) for part in (unit or "1").split("/")]
    return "/".join(filter(None, codes)) if all(codes) and len(codes) <= 2 else None


class ReportStatus(StrEnum):
    """FHIR R4's diagnostic-report-status. A report that was once final never goes back to partial."""

    PARTIAL = "partial"
    FINAL = "final"
    AMENDED = "amended"
    CORRECTED = "corrected"
    CANCELLED = "cancelled"
    """No longer in force, and never signed."""
    ENTERED_IN_ERROR = "entered-in-error"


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
    standard: tuple[s.Concept, ...] = ()
    """The same in LOINC, SNOMED CT or RadLex, where the rule file says."""


class Amount(NamedTuple):
    value: float
    unit: str | None
    comparator: str = ""
    """Such as `<` or `>=`, where the value is a bound, or a report caps what it prints."""


class Range(NamedTuple):
    low: float
    high: float
    unit: str | None


Value: TypeAlias = Amount | Range | Concept | Gap | date | str


@dataclass(frozen=True, slots=True)
class CodedResult:
    concept: Concept
    value: Value
    tone: Tone = "neutral"
    note: str = ""
    tool: str = ""


@dataclass(frozen=True, slots=True)
class CodedItem:
    """One item of a list, such as a nodule."""

    key: Concept
    """Its place among the lists, and its title."""
    kind: Concept
    id: str
    results: tuple[CodedResult, ...]
    members: tuple[str, ...]
    """The codes of the keys of the items that it holds."""


@dataclass(frozen=True, slots=True)
class CodedReport:
    id: uuid.UUID
    """The same for every version of one report, corrected ones too, while it stays with one patient."""
    version: int
    title: Concept
    patient_id: str
    """Empty if none was given."""
    stage: ReportStatus
    notes: tuple[Note, ...]
    """What was done to the report under this id."""
    signature: Note | None
    issued: datetime
    conclusion: str
    """The top of page one, with its warnings and cautions."""
    results: tuple[CodedResult, ...]
    items: tuple[CodedItem, ...]
    recommendations: tuple[Advice, ...]

    @property
    def is_in_force(self) -> bool:
        return self.stage not in (ReportStatus.CANCELLED, ReportStatus.ENTERED_IN_ERROR)


def summarise(trace: Trace, particulars: ReportDetails) -> CodedReport:
    notes, filing = particulars.notes, particulars.filing
    receipt, state = filing.first_receipt or particulars.first_receipt, particulars.state
    acts = tuple(note for note in notes if note.report not in filing.filed_apart and note.act is not Act.DISMISSAL)
    if is_in_force := state in (State.UNSIGNED, State.SIGNED):
        page_one = f"{status(particulars).text}.\n\n{blocks_text(conclusion(trace, particulars))}"
    else:
        page_one = blocks_text(warnings(trace, particulars))
    return CodedReport(
        uuid.uuid5(NAMESPACE, receipt or ascii((trace.to_json(), replace(particulars, notes=())))),
        # The withdrawal of a rule set makes a new version, though it adds no note.
        len(notes) + (2 if particulars.standing.withdrawn else 1),
        _concept(trace, report_title(trace.rules)),
        particulars.patient_id or ("" if particulars.anonymous else trace.case.id),
        _stage(acts, is_in_force=is_in_force),
        acts,
        last_act(notes) if state is State.SIGNED else None,
        datetime.fromisoformat(notes[-1].time) if notes else particulars.created,
        printable(page_one),
        _results(trace, notes),
        tuple(_items(trace)),
        tuple(recommendations(trace, particulars)),
    )


def concepts_of(trace: Trace) -> list[Concept]:
    """The names of all the results and items of a report."""
    results = (result.concept for result in _results(trace, ()))
    return [*results, *(item.key for item in _items(trace)), *filter(None, [advice_concept(trace)])]


def advice_concept(trace: Trace) -> Concept | None:
    """The name of a report's recommendations, if its rules ever make any."""
    advises = any(rule.recommendations for block in trace.rules.file.all(s.Block) for rule in block.rules)
    return _concept(trace, "Recommendations", "-", "recommendations") if advises else None


def since_signed(notes: Sequence[Note]) -> list[Note]:
    """The first sign-off and all that followed, or nothing if there was none."""
    return list(dropwhile(lambda note: note.act is not Act.SIGN_OFF, notes))


def sex_of(trace: Trace, particulars: ReportDetails) -> str | None:
    """`female` or `male`, if that is what the rules read or else what was given."""
    read = trace.category("sex") if "sex" in trace.rules.plan.categories else None
    return plain_sex(read or particulars.sex)


def _stage(notes: Sequence[Note], *, is_in_force: bool) -> ReportStatus:
    later = since_signed(notes)
    if not is_in_force:
        return ReportStatus.ENTERED_IN_ERROR if later else ReportStatus.CANCELLED
    if not later:
        return ReportStatus.PARTIAL
    if any(note.is_correction for note in later):
        return ReportStatus.CORRECTED
    return ReportStatus.FINAL if all(note.act is Act.SIGN_OFF for note in later) else ReportStatus.AMENDED


def _results(trace: Explained, notes: tuple[Note, ...]) -> tuple[CodedResult, ...]:
    return (*_decisions(trace, notes), *_findings(trace), *_values(trace))


def _items(holder: Explained, *path: str) -> Iterator[CodedItem]:
    for name, items in holder.items.items():
        for item in items or ():
            place = (*path, name, item.id)
            kind = _concept(item, capitalised(spoken(item.rules.declared.item)), name)
            members = (
                _concept(item, "", *place, inner, one.id) for inner, ones in item.items.items() for one in ones or ()
            )
            key = _concept(item, capitalised(item.title), *place)
            yield CodedItem(key, kind, item.id, _results(item, ()), tuple(member.code for member in members))
            yield from _items(item, *place)


def _concept(trace: Explained, meaning: str, *path: str, standard: tuple[s.Concept, ...] = ()) -> Concept:
    return Concept("/".join(quote(part, safe="") for part in (trace.rules.name, *path)), printable(meaning), standard)


def _named(trace: Explained, name: str) -> Concept:
    declared = trace.rules.plan.inputs.get(name) or trace.rules.plan.steps[name]
    return _concept(trace, trace.rules.labels.name(name), name, standard=declared.concepts)


def _decisions(trace: Explained, notes: tuple[Note, ...]) -> Iterator[CodedResult]:
    overridden = overrides(notes)
    for block, decision in zip(trace.rules.decisions, trace.decisions.values(), strict=True):
        name, outcome = block.name, decision.outcome
        note = f"By the rule {decision.rule}." if decision.rule else why_unknown(trace, name) or WHATEVER_THE_GAPS
        if override := overridden.get(name):
            given, by = outcome_label(block, outcome), f"{override.by} ({override.signed_with})"
            note = f"Overridden by {by}: {sentence(override.text)} The rules gave: {given}. {note}"
            outcome = override.outcome
        if outcome == s.UNDETERMINED:
            yield CodedResult(_named(trace, name), Gap.UNDETERMINED, "undetermined", f"{note} {NO_CONCLUSION}")
        else:
            codes = next((declared.concepts for declared in block.outcomes if declared.name == outcome), ())
            value = _concept(trace, outcome_label(block, outcome), name, outcome, standard=codes)
            yield CodedResult(_named(trace, name), value, outcome_tone(block, outcome), note)


def _findings(trace: Explained) -> Iterator[CodedResult]:
    for entry in trace.explanation.rules:
        if entry.block.kind is s.Kind.FINDINGS:
            path = entry.block.name, entry.rule.name
            concept = _concept(trace, capitalised(spoken(entry.rule.name)), *path)
            answer = "present" if entry.state is RuleState.FIRED else "absent"
            if entry.state is RuleState.UNKNOWN:
                yield CodedResult(concept, Gap.UNDETERMINED, "undetermined", why_unknown(trace, entry.block.name))
            else:
                yield CodedResult(concept, _concept(trace, answer.capitalize(), *path, answer), note=entry.says or "")


def _values(trace: Explained) -> Iterator[CodedResult]:
    for name, entry in trace.explanation.inputs.items():
        if not is_asked_for(trace, name):
            continue
        if entry.status in (CellStatus.GIVEN, CellStatus.CENSORED):
            tool = str(entry.tool) if entry.tool and name in trace.rules.plan.tools else ""
            yield CodedResult(_named(trace, name), _value(trace, name), tool=tool)
        else:
            gap = Gap.MISSING if entry.status is CellStatus.MISSING else Gap.UNUSABLE
            yield CodedResult(_named(trace, name), gap, note=why_unknown(trace, name))
    counts = {block.name for block in trace.rules.blocks if block.kind is s.Kind.FINDINGS}
    for name in (name for name in trace.rules.computed if name not in counts):
        if trace.number(name) is not None or bounds_in(trace, name):
            yield CodedResult(_named(trace, name), _value(trace, name), note=why_unknown(trace, name))
        else:
            gap = Gap.WITHHELD if trace.is_withheld(name) else Gap.MISSING
            yield CodedResult(_named(trace, name), gap, note=why_unknown(trace, name))


def _value(trace: Explained, name: str) -> Value:
    text, number, unit = trace.explanation.text(name), trace.number(name), trace.explanation.unit(name)
    declared = trace.rules.plan.inputs.get(name)
    if unit == s.DATE:
        return text if number is None else date_of(number)
    if number is None:
        return _bounded(trace, name)
    if declared and declared.several:
        return text
    if name in trace.rules.plan.categories:
        return _concept(trace, capitalised(text), name, trace.category(name) or "")
    side, _, cap = text.partition(" ")
    if comparator := {"over": ">", "under": "<"}.get(side):
        return Amount(float(cap), None, comparator)
    return Amount(number, unit)


def _bounded(trace: Explained, name: str) -> Amount | Range:
    """A censored cell has only the end that was measured: the other is its plausible range's."""
    bounds, entry = bounds_in(trace, name), trace.explanation.inputs.get(name)
    assert bounds
    ends, unit = list(bounds.as_json().items()), trace.explanation.unit(name)
    if entry:
        ends = ends[-1:] if split_censored(entry.cell)[0] in (s.Relation.BELOW, s.Relation.AT_MOST) else ends[:1]
    (relation, end), *other = ends
    return Range(end, other[0][1], unit) if other else Amount(end, unit, _COMPARATORS[relation])
