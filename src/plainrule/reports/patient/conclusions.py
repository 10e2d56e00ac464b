"""The top of page one: impressions, cautions and findings."""

from collections.abc import Iterator

from plainrule.audit.provenance import overrides
from plainrule.engine import Trace
from plainrule.engine.explanation import RuleEntry, State
from plainrule.engine.wording import spoken
from plainrule.reports.document import Bullets, Notice, Paragraph, Section, Verdict
from plainrule.reports.patient import provenance
from plainrule.reports.patient.particulars import Particulars
from plainrule.reports.patient.prose import outcome_label, outcome_tone, sentence, why_unknown
from plainrule.rules import syntax as s
from plainrule.rules.problems import listed
from plainrule.rules.units import unit_named

_SEGMENTERS = ("freesurfer", "fastsurfer", "synthseg", "plainrule")


def verdicts(trace: Trace, particulars: Particulars) -> Iterator[Verdict | Paragraph]:
    """One for each decision that is a conclusion, rather than a step towards another decision."""
    rules = trace.rules
    steps = {name for block in rules.decisions for name in s.names_in(*s.terms_of(block))}
    finals = [block for block in rules.decisions if block.name not in steps]
    # A decision that only sorts a value into bands for a table or a score concludes nothing either.
    read = {name for step in rules.plan.steps.values() for name in s.names_in(*s.terms_of(step))}
    for block in [block for block in finals if block.name not in read] or finals:
        verdict = _verdict(trace, block)
        overridden = block.name in overrides(particulars.notes)
        yield (
            Paragraph(f"{verdict.headline}. {verdict.text}", lead="Overridden: the rules gave")
            if overridden
            else verdict
        )
    if "estimate" in rules.computed:
        label, text = rules.labels.name("estimate"), trace.explanation.text("estimate")
        yield _undetermined(trace, "estimate") if trace.causes("estimate") else Verdict(text, label=label)


def _verdict(trace: Trace, block: s.Block) -> Verdict:
    fired = [
        entry for entry in trace.explanation.rules if entry.block.name == block.name and entry.state is State.FIRED
    ]
    if not fired:
        return _undetermined(trace, block.name)
    outcome = fired[0].rule.outcome or ""
    text = " ".join(filter(None, [_said(trace, fired[0]), _prevalence(trace)]))
    return Verdict(
        outcome_label(block, outcome), text, outcome_tone(block, outcome), trace.rules.labels.name(block.name)
    )


def _undetermined(trace: Trace, name: str) -> Verdict:
    labels = trace.rules.labels
    needs = [labels.mention(need) for need in trace.needs(name)]
    settle = f" Needed to settle it: {listed(needs)}." if needs else ""
    text = f"{why_unknown(trace, name)}{settle} This is not a normal result."
    return Verdict("Undetermined", text, "undetermined", labels.name(name))


def _said(trace: Trace, entry: RuleEntry) -> str:
    if entry.says or not entry.rule.when:
        return entry.says or "No earlier rule holds."
    return sentence(trace.rules.labels.condition(entry.rule.when))


def _prevalence(trace: Trace) -> str:
    prevalence = trace.rules.file.header.prevalence
    if not prevalence:
        return ""
    return f"Probabilities assume a prevalence of {trace.rules.labels.leaf(prevalence)} among those tested."


def cautions(trace: Trace, particulars: Particulars) -> Iterator[Notice | Paragraph]:
    items = [*trace.cautions, *provenance.cautions(particulars), *trace.rules.file.header.cautions]
    count = particulars.surface_holes.removesuffix(".0")
    holes = f" FreeSurfer mended {count} surface defects." if count else ""
    if _is_segmented(trace) and not particulars.segmentation_checked:
        items.append(f"Nobody is recorded as having looked at the segmentation: check it first.{holes}")
    checked = trace.case.screening.checked if trace.case.screening else ""
    if not checked and trace.rules.checked.knows_controls:
        items.append("The rule set has not been checked on this site's healthy controls, where its cutoffs may differ.")
    if items:
        yield Notice("Cautions", items)
    if checked:
        yield Paragraph(checked, small=True, lead="Local controls.")
    if particulars.segmentation_checked:
        by = f" by {particulars.checked_by}" if particulars.checked_by else ""
        yield Paragraph(f"The segmentation was looked at{by}.{holes}", small=True)


def _is_segmented(trace: Trace) -> bool:
    volume = unit_named("mm3").dimension
    tools = [*trace.rules.plan.tools.values(), *(reading.record.tool for reading in trace.readings.values())]
    return any(tool and tool.name.casefold().startswith(_SEGMENTERS) for tool in tools) or any(
        unit_named(declared.unit).dimension == volume for declared in trace.rules.plan.inputs.values()
    )


def findings(trace: Trace) -> Iterator[Section]:
    for block in trace.rules.file.all(s.Block):
        if block.kind is s.Kind.FINDINGS:
            yield Section(trace.rules.labels.name(block.name), [Bullets(_findings(trace, block))])


def _findings(trace: Trace, block: s.Block) -> list[str]:
    if trace.is_withheld(block.name):
        return [f"Withheld. {why_unknown(trace, block.name)}" if not trace.rules.decisions else "Withheld."]
    entries = [entry for entry in trace.explanation.rules if entry.block.name == block.name]
    items = [_said(trace, entry) for entry in entries if entry.state is State.FIRED]
    if unknown := [spoken(entry.rule.name) for entry in entries if entry.state is State.UNKNOWN]:
        items.append(f"Could not be judged: {listed(unknown)}.")
    return items or [
        f"None of those looked for: {listed(spoken(entry.rule.name) for entry in entries[:8])}"
        f"{f' and {len(entries) - 8} more' if len(entries) > 8 else ''}."
    ]
