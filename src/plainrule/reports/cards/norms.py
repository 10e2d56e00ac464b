"""The card of a set of norms, as a document and as a few lines."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from plainrule.engine import RuleSet
from plainrule.models.norms.checking import GroupTails, NormFindings, Tails
from plainrule.models.validation.reporting import Estimate
from plainrule.reports.cards.cohort import cohort_section, in_unit
from plainrule.reports.cards.model import card_document, provenance
from plainrule.reports.cards.summary import NOT_DEFINED, cautions, percent, side_by_side, with_interval
from plainrule.reports.render import document as d
from plainrule.rules import syntax as s
from plainrule.rules.phrases import counted

_MOST_CHARTS = 24
_MOST_MISFITS = 6
_FEW_CONTROLS = 120
"""The least that is usually asked of a laboratory's reference interval."""
_SIDES = ("Under the 5th centile", "Over the 95th")


def summary(rules: RuleSet, findings: NormFindings) -> Iterator[str]:
    yield f"{rules.file.header.title}, from {dict(rules.file.header.origin)['cohort']}"
    for name, failures in findings.failures.items():
        yield f"  {rules.labels.name(name)}: {failures} set aside as failures"
        if found := findings.calibration.get(name):
            under, over = _share(found.under, found.share_under), _share(found.over, found.share_over)
            yield f"    of {found.controls} held out, {under} under the 5th centile and {over} over the 95th"
    yield from _weaknesses(findings)


def _share(count: int, share: Estimate) -> str:
    return f"{count} ({share.value:.1%}, interval {share.low:.1%} to {share.high:.1%})"


def norms_card(rules: RuleSet, findings: NormFindings, created: datetime) -> d.Document:
    header = rules.file.header
    facts = [
        d.Fact("Rule set", f"{rules.name} {rules.version}", strong=True),
        d.Fact("Cohort", dict(header.origin)["cohort"]),
        d.Fact("Norms for", counted(len(findings.failures), "measurement")),
        d.Fact("Measured with", str(header.tool or "Not stated")),
    ]
    covered = [required.say for required in rules.file.all(s.Require) if required.name != "head_sizes_seen"]
    limits = [*filter(None, covered), "Others get no centile, nor does a head size outside the controls' range."]
    sections = [
        d.Section("", [d.Facts(facts), _verdict(findings), *cautions([*_weaknesses(findings), *header.cautions])]),
        *([_by_group(findings.subgroups)] if findings.subgroups else []),
        d.Section("By measurement", list(_by_measurement(rules, findings))),
        d.Section("The curves", list(_charts(rules, findings))),
        cohort_section(findings.cohort),
        d.Section("Data, method and limits", list(provenance(rules, limits))),
    ]
    return card_document("Card of norms", rules, sections, created)


def _verdict(findings: NormFindings) -> d.Verdict:
    if not findings.calibration:
        return d.Verdict("Not validated", "No control was held out to try the centiles on.", "undetermined", "Result")
    found = findings.calibration.values()
    total = sum(tails.controls for tails in found)
    under, over = sum(tails.under for tails in found) / total, sum(tails.over for tails in found) / total
    text = (
        f"In cross-validation, {under:.1%} of the controls' values lay under the 5th centile and {over:.1%} over the "
        "95th, where 5% should."
    )
    if findings.misfits:
        return d.Verdict("Some centiles do not fit the held-out controls", text, "undetermined", "Result")
    return d.Verdict("No misfit was found among the held-out controls", text, "neutral", "Result")


def _weaknesses(findings: NormFindings) -> Iterator[str]:
    yield from findings.misfits[:_MOST_MISFITS]
    if more := len(findings.misfits[_MOST_MISFITS:]):
        yield f"The JSON card lists {counted(more, 'more misfit')}."
    if (controls := findings.cohort.groups[0][1]) < _FEW_CONTROLS:
        yield f"With {controls} controls the outer centiles are uncertain, and a misfit would be hard to see."


def _by_group(groups: Sequence[GroupTails]) -> d.Section:
    rows = [
        d.Row(
            [
                f"{group.factor}: {group.name}",
                f"{max(found.controls for found in group.calibration.values()):,}",
                *(with_interval(percent(share)) for share in (group.pooled.share_under, group.pooled.share_over)),
            ]
        )
        for group in groups
    ]
    columns = [
        d.Column("Group", width=1.3),
        d.Column("Controls", "right", 0.6),
        *(d.Column(t, "right") for t in _SIDES),
    ]
    note = (
        "All the measurements together, on curves that were fitted without that person. The 95% intervals allow for "
        "one person's measurements going together. Failed measurements are counted, though they do not bend the curves."
    )
    return d.Section("Held-out controls beyond the centiles", [d.Table(columns, rows), d.Paragraph(note, small=True)])


def _by_measurement(rules: RuleSet, findings: NormFindings) -> Iterator[d.Block]:
    rows = []
    for name, failures in findings.failures.items():
        found = findings.calibration.get(name)
        shares = (found.share_under, found.share_over) if found else (None, None)
        counts = (f"{found.controls:,}" if found else NOT_DEFINED, f"{failures:,}")
        rows.append(d.Row([rules.labels.name(name), *counts, *(with_interval(percent(share)) for share in shares)]))
    counted_columns = [d.Column(title, "right", 0.5) for title in ("Held out", "Failures")]
    yield d.Table([d.Column("Measurement", width=1.4), *counted_columns, *(d.Column(t, "right") for t in _SIDES)], rows)
    if groups := [group for group in findings.subgroups if group.factor != "Site"]:
        columns = [d.Column(f"{group.factor}: {group.name}", "right") for group in groups]
        rows = [
            d.Row([rules.labels.name(name), *(_both(group.calibration.get(name)) for group in groups)])
            for name in findings.calibration
        ]
        yield d.Table([d.Column("Under / over, in %", width=1.8), *columns], rows)


def _both(found: Tails | None) -> str:
    return f"{100 * found.share_under.value:.1f} / {100 * found.share_over.value:.1f}" if found else NOT_DEFINED


def _charts(rules: RuleSet, findings: NormFindings) -> Iterator[d.Block]:
    from plainrule.reports.charts.validation import centile_chart

    figures = []
    for name in list(findings.failures)[:_MOST_CHARTS]:
        lines = [(curve.sex, curve.ages, curve.centiles) for curve in findings.curves if curve.measurement == name]
        label = rules.labels.name(name)
        figures.append(
            d.Figure(centile_chart(lines), f"Centiles of {label}", in_unit(label, rules.plan.inputs[name].unit))
        )
    yield from side_by_side(figures, 3)
    more = len(findings.failures) - len(figures)
    note = "The median, and the 5th to 95th centile, at the usual head size. No control is drawn."
    yield d.Paragraph(note + (f" The JSON card has the other {more}." if more else ""), small=True)
