"""The figures on page one."""

from plainrule.engine import Trace
from plainrule.engine.explanation import State
from plainrule.engine.wording import short_number, spoken, with_unit
from plainrule.reports.document import Figure, Section
from plainrule.reports.figures import Contribution, Density, Marker, contributions, densities
from plainrule.reports.patient.prose import amount, citations
from plainrule.rules import syntax as s
from plainrule.rules.likelihood import value_at_ratio
from plainrule.rules.phrases import capitalised

_MOST_BARS = 12


def ratios(trace: Trace) -> list[Section]:
    """Nothing withheld is drawn: a patient placed among groups that do not apply would read as a result."""
    known = [ratio for ratio in trace.rules.checked.logic.likelihoods if trace.number(ratio.name) is not None]
    return [Section("Where this patient lies", [_densities(trace, ratio) for ratio in known])]


def scores(trace: Trace) -> list[Section]:
    return [
        Section(trace.rules.labels.name(block.name), _bars(trace, block))
        for block in trace.rules.file.all(s.Block)
        if block.kind is s.Kind.SCORE and trace.number(block.name) is not None
    ]


def _densities(trace: Trace, ratio: s.Likelihood) -> Figure:
    name, explanation = ratio.subject.name, trace.explanation
    first, second = (
        Density(capitalised(spoken(group.group)), group.mean.value, group.sd.value) for group in ratio.densities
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
    changes = [change for own in trace.explanation.changes.values() for change in own]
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
        if entry.block.name == block.name and entry.state is State.FIRED and entry.points is not None:
            names = [name for name in s.names_in(*s.terms_of(entry.rule)) if trace.number(name) is not None]
            about = (
                f"{trace.rules.labels.name(names[0])}: {trace.explanation.text(names[0])}" if len(names) == 1 else ""
            )
            label = about or spoken(entry.rule.name).capitalize()
            bars.append(Contribution(label, entry.points, amount(entry.points, None, signed=True)))
    bars.sort(key=lambda bar: -abs(bar.points or 0))
    largest = f" The {_MOST_BARS} largest of {len(bars)} are drawn." if len(bars) > _MOST_BARS else ""
    caption = f"What each rule adds. The total is {trace.explanation.text(block.name)}.{largest}"
    return [contributions(bars[:_MOST_BARS], caption=caption)] if bars else []
