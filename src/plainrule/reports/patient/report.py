"""Puts a patient's report together."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from plainrule.engine import RuleSet, Trace
from plainrule.engine.details import is_detail, sources_of
from plainrule.engine.explanation import RuleState
from plainrule.engine.wording import short_number, spoken, with_unit
from plainrule.reports.figures import Contribution, DensityCurve, Marker, contributions, densities
from plainrule.reports.outcomes import standings_in
from plainrule.reports.patient import (
    background,
    conclusions,
    condensed,
    differential,
    followup,
    items,
    measurements,
    provenance,
    reasoning,
    risks,
    volumes,
)
from plainrule.reports.patient.history import history, moment, status, warnings
from plainrule.reports.patient.measurements import flagged_names, measurement_list, measurement_table
from plainrule.reports.patient.particulars import ReportDetails, plain_age, plain_sex
from plainrule.reports.patient.prose import amount, citations
from plainrule.reports.patient.provenance import cautions
from plainrule.reports.patient.subject import is_about_images
from plainrule.reports.patient.volumes import interval_notes
from plainrule.reports.render.document import (
    Block,
    Bullets,
    Columns,
    Document,
    Fact,
    Facts,
    Figure,
    Heading,
    Notice,
    Pane,
    Paragraph,
    Section,
    Verdict,
)
from plainrule.reports.render.text import blocks_text
from plainrule.rules import syntax as s
from plainrule.rules.likelihood import value_at_ratio
from plainrule.rules.phrases import capitalised
from plainrule.words import listed

_MOST_BARS = 12
_ROWS_ABOVE_A_PICTURE = 12
_CHARACTERS_IN_A_FACT = 40
_FINDINGS, _IMPRESSION = "Findings", "Impression"


def ratios(trace: Trace) -> list[Section]:
    """Nothing withheld is drawn: a patient placed among groups that do not apply would read as a result."""
    known = [ratio for ratio in trace.rules.checked.logic.likelihoods if trace.number(ratio.name) is not None]
    return [Section("Where this patient lies", [_densities(trace, ratio) for ratio in known])]


def scores(trace: Trace) -> list[Section]:
    return [
        Section(trace.rules.labels.name(block.name), _bars(trace, block))
        for block in trace.rules.blocks
        if block.kind is s.Kind.SCORE and trace.number(block.name) is not None
    ]


def _densities(trace: Trace, ratio: s.Likelihood) -> Figure:
    name, explanation = ratio.subject.name, trace.explanation
    first, second = (
        DensityCurve(capitalised(spoken(group.group)), group.mean.value, group.sd.value) for group in ratio.densities
    )
    cutoff = _cutoff(trace, ratio)
    return densities(
        first,
        second,
        quantity=trace.rules.labels.name(name),
        unit=with_unit("", explanation.unit(name)).strip(),
        patient=Marker(trace.evidence.values[name], explanation.text(name)),
        cutoff=None if cutoff is None else Marker(cutoff, with_unit(short_number(cutoff), explanation.unit(name))),
        caption=f"How the measurement is spread in each reference group{citations(trace, ratio.cites)}.",
    )


def _cutoff(trace: Trace, ratio: s.Likelihood) -> float | None:
    """The cutoff that matters to this patient, whether the rules put it on the measurement or on the ratio."""
    subject = ratio.subject.name
    changes = [change for difference in trace.explanation.changes.values() for change in difference]
    checks = [check for entry in trace.explanation.rules if entry.rule.outcome for check in entry.checks]
    for candidates in ([(c.name, c.to) for c in changes], [(c.name, c.cutoff) for c in checks]):
        found = [
            cutoff if name == subject else value_at_ratio(*ratio.densities, cutoff)
            for name, cutoff in candidates
            if name in (subject, ratio.name) and isinstance(cutoff, float)
        ]
        if cutoffs := [cutoff for cutoff in found if cutoff is not None]:
            return min(cutoffs, key=lambda cutoff: abs(cutoff - trace.evidence.values[subject]))
    return None


def _bars(trace: Trace, block: s.Block) -> list[Figure]:
    bars = []
    for entry in trace.explanation.rules:
        if entry.block.name == block.name and entry.state is RuleState.FIRED and entry.points is not None:
            read = [entry.rule.adds] if isinstance(entry.rule.adds, s.Steps) else s.terms_of(entry.rule)
            names = [name for name in s.names_in(*read) if trace.number(name) is not None]
            about = (
                f"{trace.rules.labels.name(names[0])}: {trace.explanation.text(names[0])}" if len(names) == 1 else ""
            )
            label = about or spoken(entry.rule.name).capitalize()
            bars.append(Contribution(label, entry.points, amount(entry.points, None, signed=True)))
    bars.sort(key=lambda bar: -abs(bar.points or 0))
    largest = f" The {_MOST_BARS} largest of {len(bars)} are drawn." if len(bars) > _MOST_BARS else ""
    caption = f"What each rule adds. The total is {trace.explanation.text(block.name)}.{largest}"
    return [contributions(bars[:_MOST_BARS], caption=caption)] if bars else []


def patient_report(
    trace: Trace,
    particulars: ReportDetails,
    *,
    brief: bool = False,
    images: Sequence[Section] = (),
    gaps: Sequence[Notice] = (),
) -> Document:
    """The whole report or, if `brief`, the part that is pasted into a radiology system.

    `gaps` say what could not be measured in the images, and why.
    """
    rules = trace.rules
    sections = _to_paste(trace, particulars, gaps) if brief else _in_full(trace, particulars, images, gaps)
    images_too = "the images and " if is_about_images(rules) else ""
    return Document(
        report_title(rules),
        particulars.created,
        [section for section in sections if section.blocks],
        subtitle=f"Decision support, to be read with {images_too}the clinical picture",
        header=" · ".join(filter(None, dict.fromkeys([particulars.patient_id, trace.case.id, particulars.name]))),
        footer=f"{rules.name} {rules.version} · SHA-256 {rules.sha256}",
        status=status(particulars),
    )


def report_title(rules: RuleSet) -> str:
    return rules.file.header.title or spoken(rules.name.replace("-", " ")).capitalize()


def _to_paste(trace: Trace, particulars: ReportDetails, gaps: Sequence[Notice]) -> list[Section]:
    """In the order of a radiology report: findings, impression, recommendation."""
    measured, notes = measurement_list(trace), interval_notes(trace)
    parts = [*conclusions.findings(trace), *items.sections(trace, brief=True)]
    parts += [Section("Measurements", [measured, *notes] if measured.items else [])]
    parts = [part for part in (*parts, *followup.details(trace, brief=True)) if part.blocks]
    top = _top(trace, particulars)
    notices = [block for block in (*top, *gaps) if isinstance(block, Notice)]
    return [
        Section("", [Facts([fact for fact in _patient(trace, particulars) if fact.value]), *notices]),
        Section(_FINDINGS, [block for part in parts for block in _subsection(part, is_alone=len(parts) == 1)]),
        Section(_IMPRESSION, [_as_text(block) for block in top if block not in notices]),
        _recommendation(trace, particulars),
        *differential.in_brief(trace),
        *risks.sections(trace, brief=True),
        Section("", _small_print(trace, particulars)),
        reasoning.rules_in_brief(trace),
        background.references_in_brief(trace),
        history(trace, particulars),
    ]


def _recommendation(trace: Trace, particulars: ReportDetails) -> Section:
    advice = [one.text for one in conclusions.recommendations(trace, particulars)]
    return Section("Recommendation", [Bullets(advice)] if advice else [])


def _subsection(part: Section, *, is_alone: bool) -> list[Block]:
    is_plain = part.title in (_FINDINGS, "") or (is_alone and part.title == "Measurements")
    return [*([] if is_plain else [Heading(f"{part.title}:")]), *part.blocks]


def _as_text(block: Block) -> Block:
    """Under the heading of the impression, a verdict needs no heading of its own."""
    if not isinstance(block, Verdict):
        return block
    headline = block.headline if block.label == _IMPRESSION else f"{block.label}: {block.headline}"
    return Paragraph("\n".join(filter(None, [headline, block.text])))


def conclusion(trace: Trace, particulars: ReportDetails) -> list[Block]:
    """The top of page one, less the patient's details."""
    return [*_top(trace, particulars), *_advised(trace, particulars), *_small_print(trace, particulars)]


def _advised(trace: Trace, particulars: ReportDetails) -> list[Block]:
    advice = _recommendation(trace, particulars)
    return [Heading(advice.title), *advice.blocks] if advice.blocks else []


def _top(trace: Trace, particulars: ReportDetails) -> list[Block]:
    return [*warnings(trace, particulars), *conclusions.verdicts(trace, particulars), *followup.summary(trace)]


def _small_print(trace: Trace, particulars: ReportDetails) -> list[Block]:
    return [*cautions(trace, particulars), *_sources(trace), *provenance.attestation(trace, particulars)]


def _in_full(
    trace: Trace, particulars: ReportDetails, images: Sequence[Section], gaps: Sequence[Notice]
) -> list[Section]:
    table = measurement_table(trace)
    curves = list(measurements.charts(trace, flagged_names(trace)))
    measured = [Section("" if curves else "Measurements", [table, *interval_notes(trace)] if table.rows else [])]
    ranked, tables = differential.sections(trace), list(risks.sections(trace))
    if curves and volumes.is_volumetry(trace.rules):
        # Slices leave room on page one for only a row or two of the table.
        sizes = [*curves, *measured] if images else [*measured, *curves]
        body = [*images, *volumes.lobes(trace), *sizes, *followup.details(trace), *ratios(trace)]
    elif curves:
        body = [*measured, *curves, *followup.details(trace), *ratios(trace), *images]
    else:
        measured += followup.details(trace)
        pictured = [*ratios(trace), *([] if standings_in(trace.rules) else scores(trace)), *images]
        body = measured + pictured if len(table.rows) <= _ROWS_ABOVE_A_PICTURE else pictured + measured
    asked = (fact for fact in _patient(trace, particulars) if fact.value or _is_expected(trace, fact))
    facts = Facts([replace(fact, value=fact.value or "–") for fact in asked])
    # Curves, slices and notes fill page one or run over it, and a break after them would leave a page all but empty.
    is_full = (
        bool(curves or ranked or tables or trace.items)
        or any(section.blocks for section in images)
        or any(warnings(trace, particulars))
    )
    explaining = condensed if volumes.is_volumetry(trace.rules) else reasoning
    return [
        *_opening(trace, particulars, facts, gaps, side_by_side=bool(curves)),
        *ranked,
        *tables,
        *items.sections(trace),
        *body,
        replace(explaining.fired(trace), starts_page=not is_full),
        reasoning.for_each_item(trace),
        reasoning.requirements(trace),
        explaining.not_fired(trace),
        background.workings(trace, particulars),
        background.use_and_limits(trace),
        background.references(trace),
        history(trace, particulars),
    ]


def _opening(
    trace: Trace, particulars: ReportDetails, facts: Facts, gaps: Sequence[Notice], *, side_by_side: bool
) -> list[Section]:
    """Findings stand beside the cautions where page one must also hold centile curves."""
    top = [facts, *_top(trace, particulars), *gaps, *_advised(trace, particulars)]
    warned: list[Block] = list(cautions(trace, particulars))
    found = list(conclusions.findings(trace))
    if side_by_side and warned and found:
        left, *below = ([Heading(section.title), *section.blocks] for section in found)
        share = min(max(len(blocks_text(left)) / len(blocks_text(warned)), 0.8), 1.3)
        warned, found = [Columns([Pane(left, share), Pane(warned)], compact=True), *chain(*below)], []
    return [Section("", [*top, *warned, *_sources(trace), *provenance.attestation(trace, particulars)]), *found]


def _is_expected(trace: Trace, fact: Fact) -> bool:
    """Whether a reader should see that a detail was not given."""
    if fact.label == "Measured with":
        return bool(trace.rules.plan.tools)
    return fact.label not in ("Date", "Accession number") or is_about_images(trace.rules)


def _sources(trace: Trace) -> list[Paragraph]:
    sources = sources_of(trace.case.records)
    return [Paragraph(f"{listed(sources)}.", small=True, lead="Read from")] if sources else []


def _patient(trace: Trace, particulars: ReportDetails) -> list[Fact]:
    def known(name: str, given: str) -> str:
        """What the rules read, where they did, so that the header cannot disagree with them."""
        return trace.explanation.text(name) if name in trace.readings and trace.number(name) is not None else given

    age = known("age", plain_age(particulars.age) or particulars.age)
    sex = known("sex", plain_sex(particulars.sex) or particulars.sex)
    used = [(name, reading.record.tool) for name, reading in trace.readings.items() if not is_detail(name)]
    tools = (str(tool) for _, tool in used if tool)
    patient_id = particulars.patient_id or ("" if particulars.anonymous else trace.case.id)
    facts = {
        "Patient": particulars.name,
        "Patient id": patient_id,
        "Date of birth": particulars.birth_date,
        "Age and sex": ", ".join(filter(None, [age, sex])),
        "Scan date" if is_about_images(trace.rules) else "Date": particulars.scan_date,
        "Accession number": particulars.accession,
        "Measured with": "; ".join(sorted(set(tools))),
        "Report made": moment(particulars.created),
    }
    if trace.case.id not in (patient_id, "case"):
        facts["Case"] = trace.case.id
    shown = [Fact(label, value, label.startswith("Patient") and bool(value)) for label, value in facts.items()]
    wide = [fact for fact in shown if fact.label == "Measured with" and len(fact.value) > _CHARACTERS_IN_A_FACT]
    return [*(fact for fact in shown if fact not in wide), *(replace(fact, span=4) for fact in wide)]
