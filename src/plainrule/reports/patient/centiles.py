"""Where the patient lies among healthy people: the cells of the table, and the curves."""

import math
from collections.abc import Collection, Iterator

from plainrule.engine import Trace
from plainrule.engine.centiles import USUAL, Centile, curves
from plainrule.engine.wording import centile_text, short_number, with_unit
from plainrule.reports.document import Cell, Column, Section
from plainrule.reports.figures.growth import CENTILES, Chart, growth_charts
from plainrule.reports.patient.prose import citations
from plainrule.rules import syntax as s

COLUMNS = (
    Column(f"Usual, centiles {USUAL[0]} to {USUAL[1]}", "right", 1.4),
    Column("Centile", "right", 0.7),
    Column("95 % interval", "right", 1.1),
)
_MOST_CHARTS = 8
_POINTS = 24
_SHARE_OF_AGES = 0.55


def cells(trace: Trace, name: str, flagged: Collection[str]) -> list[Cell]:
    """The cells under `COLUMNS`."""
    names, found = s.NormNames.of(name), trace.centiles.get(name)
    if not found:
        unknown = (
            Cell(trace.explanation.text(names.centile).capitalize()) if names.z in trace.rules.plan.norms else None
        )
        return [Cell(""), unknown or Cell(""), Cell("")]
    usual = " to ".join(short_number(float(f"{own:.3g}")) for own in found.usual or ())
    interval = " to ".join(dict.fromkeys(map(centile_text, found.interval or ())))
    tone = "abnormal" if _is_flagged(found, flagged) else None
    return [Cell(usual), Cell(trace.explanation.text(names.centile), tone=tone), Cell(interval or "not stated")]


def charts(trace: Trace, flagged: Collection[str]) -> Iterator[Section]:
    """What was measured comes before what is computed from it, and among those, what a finding rests on."""
    inputs = trace.rules.plan.inputs
    ranked = sorted(
        trace.centiles, key=lambda name: (name not in inputs, not _is_flagged(trace.centiles[name], flagged))
    )
    shown = [own for name, own in trace.centiles.items() if name in ranked[:_MOST_CHARTS]]
    if drawn := [chart for own in shown if (chart := _chart(trace, own, _is_flagged(own, flagged)))]:
        norm = shown[0].norm
        alike = " and ".join(["sex"] * bool(norm.sex) + ["head size"] * bool(norm.scaling))
        earlier = " The ring is the earlier visit." * any(chart.earlier for chart in drawn)
        caption = (
            f"By age, the 5th, 25th, 50th, 75th and 95th centiles of healthy people"
            f"{f' of this {alike}' * bool(alike)}{citations(trace, norm.cites)}.{earlier}"
        )
        yield Section("", [growth_charts(drawn, caption)])


def _is_flagged(found: Centile, flagged: Collection[str]) -> bool:
    return any(name in flagged for name in found.norm.names)


def _chart(trace: Trace, found: Centile, abnormal: bool) -> Chart | None:
    norm, name = found.norm, found.norm.subject.name
    (youngest, *_, oldest), age = norm.ages.values, trace.evidence.values[norm.age.name]
    span = (oldest - youngest) * _SHARE_OF_AGES
    first = min(max(age - span / 2, youngest), oldest - span)
    ages = [min(max(first + span * at / _POINTS, youngest), oldest) for at in range(_POINTS + 1)]
    lines = curves(trace, norm, CENTILES, ages)
    if not all(math.isfinite(value) for line in lines for value in line):
        return None
    follow_up, unit = trace.follow_up, with_unit("", trace.explanation.unit(name)).strip()
    before = [own.before for own in follow_up.developments if own.name == name] if follow_up else []
    in_years = norm.ages.numbers[0].unit in (None, "years")
    earlier = (age - follow_up.years, before[0]) if follow_up and follow_up.years and before and in_years else None
    title = trace.rules.labels.name(name) + f", {unit}" * bool(unit)
    return Chart(title, ages, lines, (age, trace.evidence.values[name]), abnormal, earlier)
