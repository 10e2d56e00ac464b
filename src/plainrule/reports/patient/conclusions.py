"""The top of page one: impressions and findings."""

from collections.abc import Iterator
from datetime import date
from itertools import groupby
from typing import NamedTuple

from plainrule.audit.provenance import overrides
from plainrule.engine import RuleSet, Trace
from plainrule.engine.causes import CauseKind
from plainrule.engine.cautions import extrapolation
from plainrule.engine.explained import Explained, Item
from plainrule.engine.explanation import RuleEntry, RuleState
from plainrule.engine.wording import filled, spoken
from plainrule.reports.outcomes import is_working
from plainrule.reports.patient.particulars import ReportDetails
from plainrule.reports.patient.prose import (
    NO_CONCLUSION,
    WHATEVER_THE_GAPS,
    outcome_label,
    outcome_tone,
    reads_measurements,
    sentence,
    statement,
    why_unknown,
)
from plainrule.reports.patient.subject import bounds_in, deciding_rules, deciding_value, with_items
from plainrule.reports.patient.volumes import is_volumetry, lacks_a_norm, sides_joined
from plainrule.reports.render.document import Bullets, Paragraph, Section, Verdict
from plainrule.rules import syntax as s
from plainrule.rules.phrases import capitalised
from plainrule.words import listed

_MOST_SENTENCES = 4
_MOST_NAMES_REPEATED = 3
_UPWARDS = (s.Relation.ABOVE, s.Relation.AT_LEAST)
_OPPOSITES = {
    s.Relation.ABOVE: "at most",
    s.Relation.AT_LEAST: "below",
    s.Relation.BELOW: "at least",
    s.Relation.AT_MOST: "above",
}


class Advice(NamedTuple):
    text: str
    earliest: date | None = None
    latest: date | None = None


def verdicts(trace: Trace, particulars: ReportDetails) -> Iterator[Verdict | Paragraph]:
    blocks = concluding(trace.rules)
    toned = [block for block in blocks if any(outcome.tone for outcome in block.outcomes)]
    for block in blocks:
        verdict = _verdict(trace, block, particulars)
        if block.name in overrides(particulars.notes):
            yield Paragraph(f"{verdict.headline}. {verdict.text}", lead="Overridden: the rules gave")
        elif trace.rules.file.format == 1 or not toned or block in toned:
            yield verdict
        elif trace.category(block.name) or all(trace.category(main.name) for main in toned):
            # Beside a decision that has tones, one that has none is a remark.
            said = _authors_sentence(trace, block) or f"{sentence(verdict.headline)} {verdict.text}"
            yield Paragraph(said, lead=f"{verdict.label}.")
    for name in headline_values(trace.rules):
        label, text = trace.rules.labels.name(name), trace.explanation.text(name)
        if bounds_in(trace, name) and trace.number(name) is None:
            yield Verdict(capitalised(text), why_unknown(trace, name), "undetermined", label)
        elif trace.causes(name):
            yield _undetermined(trace, name)
        elif warning := extrapolation(trace):
            yield Verdict(f"{text}, extrapolated", f"{warning} {_derived(trace, name)}", "undetermined", label)
        else:
            yield Verdict(text, _derived(trace, name), label=label)


def _authors_sentence(trace: Trace, block: s.Block) -> str:
    return next((entry.says or "" for entry in trace.explanation.rules if entry.block is block and entry.says), "")


def recommendations(trace: Trace, particulars: ReportDetails) -> list[Advice]:
    """What to do, for the patient and then for each item. A clinician's override takes the rules' advice with it."""
    advised = [
        Advice(sentence(f"{title}: {advice}" if title else str(advice)), advice.earliest, advice.latest)
        for title, one in with_items(trace)
        for advice in one.recommendations
    ]
    if advised and overrides(particulars.notes):
        return [Advice("The rules’ recommendations are left out, since a clinician overrode their outcome.")]
    return advised


def concluding(rules: RuleSet) -> list[s.Block]:
    """A step towards another result is left out, unless it has something of its own to say."""
    steps = {name for block in rules.decisions for name in s.names_in(*s.terms_of(block))}
    finals = {block.name for block in rules.decisions} - steps
    # A decision that only sorts a value into bands for a table or a score concludes nothing either.
    read = {name for names in rules.plan.reads.values() for name in names}
    last = finals - read or finals
    return [
        block
        for block in rules.decisions
        if block.name in last
        or any(rule.say for rule in block.rules)
        or any(outcome.tone for outcome in block.outcomes)
    ]


def headline_values(rules: RuleSet) -> list[str]:
    """The numbers that are themselves conclusions: an estimate, or where nothing is decided, the scores."""
    if rules.decisions:
        return [name for name in rules.computed if name == "estimate"]
    scores = [block.name for block in rules.blocks if block.kind is s.Kind.SCORE]
    return [name for name in rules.computed if name in s.HEADLINE_VALUES] or scores


def _derived(trace: Trace, name: str) -> str:
    """What is worked out straight from a headline value, such as the ends of its interval."""
    defines = (define for define in trace.rules.file.all(s.Define) if not define.each)
    known = (define for define in defines if trace.number(define.name) is not None)
    names = [define.name for define in known if name in s.names_in(*s.terms_of(define))][:_MOST_SENTENCES]
    return " ".join(f"{trace.rules.labels.name(name)}: {trace.explanation.text(name)}." for name in names)


def _verdict(trace: Trace, block: s.Block, particulars: ReportDetails) -> Verdict:
    fired = [entry for entry in trace.explanation.rules if entry.state is RuleState.FIRED]
    if not (candidates := deciding_rules(trace, block)):
        return _centiles_only(trace, block.name) or _undetermined(trace, block.name)
    deciding = candidates[0]
    said = _said(trace, deciding) if deciding.state is RuleState.FIRED else WHATEVER_THE_GAPS
    tone, parts = outcome_tone(block, deciding.rule.outcome), [said, *_items_at_fault(trace), _prevalence(trace)]
    # A green tick would invite the reader to stop here.
    if tone == "normal" and any(entry.block.kind is s.Kind.FINDINGS for entry in fired):
        tone, parts = "neutral", [*parts, "Note the findings below."]
    elif tone == "normal" and particulars.segmentation_note and not particulars.segmentation_checked:
        tone, parts = "neutral", [*parts, "Note the caution on the segmentation."]
    elif tone == "normal" and lacks_a_norm(trace):
        tone = "neutral"
    return Verdict(_headline(trace, deciding), " ".join(filter(None, parts)), tone, trace.rules.labels.name(block.name))


def _items_at_fault(trace: Trace) -> list[str]:
    """So that an impression says which nodule, and does not pass over one that could not be judged."""
    found: list[str] = []
    for name, items in trace.items.items():
        current = (items or ())[-1 if trace.rules.lists[name].declared.order else 0 :]
        found += filter(None, map(_fault_of, current))
    return found if len(found) <= _MOST_SENTENCES else [f"{len(found)} of the items below need attention."]


def _fault_of(item: Item) -> str:
    """Its first outcome that is abnormal or undetermined."""
    for block in (block for block in item.rules.decisions if not is_working(item.rules, block.name)):
        outcome, label = item.category(block.name), item.rules.labels.mention(block.name)
        if outcome is None or outcome_tone(block, outcome) == "abnormal":
            return sentence(f"{item.title}, {label}: {outcome_label(block, outcome) if outcome else s.UNDETERMINED}")
    return ""


def _headline(trace: Trace, deciding: RuleEntry) -> str:
    """The outcome with the number that decided it. A volumetry has its table of centiles for that."""
    if deciding.rule.title and deciding.state is RuleState.FIRED:
        return deciding.rule.title
    outcome = outcome_label(deciding.block, deciding.rule.outcome or "")
    name = deciding_value(trace, deciding)
    if not name or trace.centiles or (deciding.says and trace.rules.plan.tools):
        return outcome
    return f"{outcome} ({trace.rules.labels.mention(name)} {trace.explanation.text(name)})"


def _centiles_only(trace: Trace, name: str) -> Verdict | None:
    """Nothing has gone wrong if the norms cover this patient and only the decision is meant for other people."""
    causes, labels = trace.causes(name), trace.rules.labels
    unmet = {cause.name for cause in causes if cause.why is CauseKind.NOT_MET}
    required = [gate.requirement for gate in trace.rules.plan.gates if gate.requirement.name in unmet]
    if (
        not trace.centiles
        or len(required) < len(causes)
        or any(reads_measurements(trace, requirement) for requirement in required)
    ):
        return None
    names = s.names_in(*(requirement.when for requirement in required))
    facts = listed(f"{labels.mention(name)} is {trace.explanation.text(name)}" for name in names)
    said = [filled(requirement.say, trace.explanation.text) for requirement in required if requirement.say]
    text = " ".join([sentence(facts), *said]) if len(said) == len(required) else why_unknown(trace, name)
    headline = f"Centiles only: no {labels.mention(name)} is given"
    return Verdict(headline, f"{text} Read the findings and centiles below.", label=labels.name(name))


def _undetermined(trace: Trace, name: str) -> Verdict:
    labels = trace.rules.labels
    needs = [labels.mention(need) for need in trace.needs(name)]
    why = why_unknown(trace, name)
    settle = f" Needed to settle it: {listed(needs)}." if needs else ""
    if len(needs) > _MOST_NAMES_REPEATED and why == sentence(f"{listed(needs)} are missing"):
        settle = " They are needed to settle it."
    is_drift = trace.case.screening and trace.case.screening.stopped
    drift = (
        "Stopped as drift: measurements from this source are unlike those the rules were made on. " if is_drift else ""
    )
    text = f"{drift}{why}{settle}{_ways_to_settle(trace, name)} {NO_CONCLUSION}"
    return Verdict("Undetermined", text, "undetermined", labels.name(name))


def _ways_to_settle(trace: Trace, name: str) -> str:
    """What the outcome would be for each value of a missing input, if that takes few words."""
    explanation, block = trace.explanation, trace.rules.plan.steps[name]
    ways = explanation.settling.get(name, ())
    if not isinstance(block, s.Block) or len(ways) > _MOST_SENTENCES:
        return ""
    return "".join(
        f" If {trace.rules.labels.mention(way.name)} is {explanation.given_text(way)}: "
        f"{sentence(outcome_label(block, way.outcome))}"
        for way in ways
    )


def _said(trace: Explained, entry: RuleEntry) -> str:
    if entry.says:
        return entry.says
    if entry.rule.when:
        return sentence(trace.rules.labels.condition(entry.rule.when) + _other_end(trace, entry))
    others = (rule for rule in trace.explanation.rules if rule.block is entry.block)
    failed = (check for entry in others for check in entry.checks if check.holds is False)
    reasons = list(dict.fromkeys(sentence(statement(trace, check)) for check in failed))
    return " ".join(reasons) if 0 < len(reasons) <= _MOST_SENTENCES else "The conditions of no other outcome are met."


def _other_end(trace: Explained, entry: RuleEntry) -> str:
    """In a ladder of cutoffs, the rung before says where this one ends."""
    at = entry.block.rules.index(entry.rule)
    rung, before = entry.rule.when, entry.block.rules[at - 1].when if at and entry.rule.outcome else None
    if not (isinstance(rung, s.Comparison) and isinstance(before, s.Comparison) and isinstance(before.right, s.Number)):
        return ""
    if rung.left != before.left or (rung.relation in _UPWARDS) != (before.relation in _UPWARDS):
        return ""
    opposite = _OPPOSITES.get(before.relation)
    return f" and {opposite} {trace.rules.labels.leaf(before.right)}" if opposite else ""


def _prevalence(trace: Trace) -> str:
    prevalence = trace.rules.file.header.prevalence
    if not prevalence:
        return ""
    return f"Probabilities assume a prevalence of {trace.rules.labels.leaf(prevalence)} among those tested."


def findings(trace: Trace) -> Iterator[Section]:
    """In format 2, blocks with one label share a section, and those that found nothing are left out."""
    blocks = [block for block in trace.rules.blocks if block.kind is s.Kind.FINDINGS]
    found = [(trace.rules.labels.name(block.name), found_in(trace, block)) for block in blocks]
    if trace.rules.file.format > 1 and len(found) > 1:
        telling = [(title, items) for title, items in found if items]
        grouped = groupby(telling, lambda pair: pair[0])
        found = [(title, [item for _, items in pairs for item in items]) for title, pairs in grouped]
        found = found or [("Findings", [])]
        found = [("Findings", found[0][1])] if all(trace.is_withheld(block.name) for block in blocks) else found
    if is_volumetry(trace.rules):
        found = [(title, sides_joined(items)) for title, items in found]
    yield from (Section(title, [Bullets(list(dict.fromkeys(items)) or ["None found."])]) for title, items in found)


def found_in(trace: Explained, block: s.Block) -> list[str]:
    if trace.is_withheld(block.name):
        return [f"Withheld. {why_unknown(trace, block.name)}" if not trace.rules.decisions else "Withheld."]
    entries = [entry for entry in trace.explanation.rules if entry.block.name == block.name]
    items = [_said(trace, entry) + _borderline(entry) for entry in entries if entry.state is RuleState.FIRED]
    if unknown := [spoken(entry.rule.name) for entry in entries if entry.state is RuleState.UNKNOWN]:
        others = " None of the others is present." if not items and len(unknown) < len(entries) else ""
        items.append(f"Could not be judged: {listed(unknown)}.{others}")
    return items


def _borderline(entry: RuleEntry) -> str:
    close = any(check.holds and check.within_error for check in entry.checks)
    return " Borderline: within measurement error." if close else ""
