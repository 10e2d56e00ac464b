"""The sections of a card that say how well risks over time held against censored follow-up."""

from collections.abc import Iterator, Sequence

from plainrule.models.validation.survival_results import HorizonResult, RiskAssessment, RiskFigures
from plainrule.reports.cards.performance import ON_THE_ANSWERED, SMALL_GROUPS, reasons
from plainrule.reports.cards.summary import NOT_DEFINED, decimal, percent, risk_figures, side_by_side, with_interval
from plainrule.reports.render import document as d
from plainrule.rules.phrases import capitalised

_CHARTS_ACROSS = 3
_MEANING = (
    "A chart shows groups of like cases, with 95% intervals; right risks lie on its diagonal. "
    "Observed is the Kaplan-Meier risk, and expected the mean stated one: a ratio under 1 means that the risks are too "
    "high. A slope under 1 means that they are too extreme; it comes from a Cox model that ends at the horizon. The "
    "Brier score weighs each known outcome by its chance of not being censored. All of them assume that censoring says "
    "nothing of the risk."
)
_PROPORTIONAL = (
    "The model takes each hazard ratio to be the same at all times. A p value under 0.05 is evidence that it is not "
    "(Grambsch and Therneau's test, against the rank of time). A large cohort shows even a small change, and a small "
    "one misses a large change: the calibration at each horizon shows whether it matters."
)


def survival_sections(assessment: RiskAssessment) -> Iterator[d.Section]:
    if assessment.before:
        yield _recalibration(assessment.before, assessment)
    yield d.Section("Performance", [d.Paragraph(f"{assessment.method}."), *_ranking(assessment), *reasons(assessment)])
    if assessment.groups:
        yield d.Section("Kaplan-Meier curves by risk group", list(_groups(assessment)))
    yield d.Section("Calibration", list(_calibration(assessment.horizons)))
    if assessment.proportionality:
        rows = [d.Row([label, "under 0.001" if p < 0.001 else f"{p:.3f}"]) for label, p in assessment.proportionality]
        table = d.Table([d.Column("Does it change with time?", width=3), d.Column("p", "right")], rows)
        panes = [d.Pane([table], 3), d.Pane([d.Paragraph(_PROPORTIONAL, small=True)], 2)]
        yield d.Section("Proportional hazards", [d.Columns(panes)])
    if assessment.subgroups:
        yield d.Section("By subgroup", list(_subgroups(assessment)))


def _ranking(assessment: RiskAssessment) -> Iterator[d.Block]:
    rows = [d.Row(["C-index", *decimal(assessment.figures.c_index)], "strong")]
    rows += [d.Row([f"Its lead over {rival.title}", *decimal(rival.lead)]) for rival in assessment.baselines[1:]]
    yield d.Table([d.Column("Measure", width=4), d.Column("Value", "right"), d.Column("95% interval", "right")], rows)
    note = (
        "Harrell's C-index is the share of pairs in which the one with the higher risk had the earlier event, among "
        f"those whose order is known; 0.5 is chance. The single column is chosen anew in each fold. {ON_THE_ANSWERED}"
    )
    yield d.Paragraph(note, small=True)


def _groups(assessment: RiskAssessment) -> Iterator[d.Block]:
    from plainrule.reports.charts.survival import survival_chart

    caption = "The groups are those given in validation. Bands are 95% intervals; the upright line is the horizon."
    yield d.Figure(survival_chart(assessment), "Kaplan-Meier curves by risk group", caption)
    phrase = assessment.horizons[0].phrase
    titles = ("Cases", f"Events {phrase}", "Mean stated risk", "Observed risk")
    rows = [
        d.Row([group.name, f"{group.figures.cases:,}", f"{group.figures.events:,}", *_risks(group.figures)])
        for group in assessment.groups
    ]
    yield d.Table([d.Column("Group"), *(d.Column(title, "right") for title in titles)], rows)


def _risks(found: RiskFigures) -> tuple[str, str]:
    return NOT_DEFINED if found.expected is None else f"{found.expected:.1%}", with_interval(percent(found.observed))


def _calibration(horizons: Sequence[HorizonResult]) -> Iterator[d.Block]:
    from plainrule.reports.charts.survival import risk_calibration_chart

    horizons, blocks = sorted(horizons, key=lambda horizon: horizon.time), list[d.Block]()
    for shown in (horizons[at : at + _CHARTS_ACROSS] for at in range(0, len(horizons), _CHARTS_ACROSS)):
        columns = [_at_horizon(horizon) for horizon in shown]
        titles = [d.Column(capitalised(horizon.phrase), "right") for horizon in shown]
        rows = [d.Row([label, *(column[label] for column in columns)]) for label in columns[0]]
        blocks.append(d.Table([d.Column("", width=1.3), *titles], rows))
    charts = [
        d.Figure(risk_calibration_chart(horizon), f"Calibration {horizon.phrase}")
        for horizon in horizons
        if horizon.calibration
    ]
    if len(horizons) == 1:
        yield d.Columns([d.Pane(charts), d.Pane(blocks, 2)])
    else:
        yield from (*blocks, *side_by_side(charts, _CHARTS_ACROSS))
    yield d.Paragraph(_MEANING, small=True)


def _at_horizon(horizon: HorizonResult) -> dict[str, str]:
    (expected, observed), average = _risks(horizon.figures), horizon.brier_of_average
    return {
        "Events; still followed": f"{horizon.figures.events:,}; {horizon.at_risk:,}",
        "Observed risk": observed,
        "Expected risk": expected,
        **{label: with_interval(figure) for label, figure in risk_figures(horizon.figures).items()},
        "Brier score of one risk for all": NOT_DEFINED if average is None else f"{average:.3f}",
    }


def _subgroups(assessment: RiskAssessment) -> Iterator[d.Block]:
    rows = []
    for subgroup in assessment.subgroups:
        found = subgroup.figures
        cells = (d.Cell(*figure) for figure in (decimal(found.c_index), *risk_figures(found).values()))
        counts = (f"{found.cases:,}", percent(found.undetermined)[0], f"{found.events:,}")
        rows.append(d.Row([f"{subgroup.factor}: {subgroup.name}", *counts, *cells]))
    widths = {"Cases": 0.6, "No answer": 0.7, "Events": 0.7, "C-index": 1} | dict.fromkeys(risk_figures(found), 1.1)
    yield d.Table([d.Column("Subgroup", width=1.8), *(d.Column(t, "right", w) for t, w in widths.items())], rows)
    yield d.Paragraph(f"Events and calibration are {assessment.horizons[0].phrase}. {SMALL_GROUPS}", small=True)


def _recalibration(before: RiskAssessment, after: RiskAssessment) -> d.Section:
    rows = [
        d.Row([f"{label} {new.phrase}", with_interval(was), with_interval(risk_figures(new.figures)[label])])
        for old, new in zip(before.horizons, after.horizons, strict=True)
        for label, was in risk_figures(old.figures).items()
    ]
    table = d.Table([d.Column("Measure", width=1.8), d.Column("Before", "right"), d.Column("After", "right")], rows)
    note = (
        "Before is the parent as written, and after is cross-validated. Both are from one cohort, so observed to "
        "expected is bound to come near 1; only later patients can show that it stays there. An update cannot improve "
        "the ranking of cases."
    )
    return d.Section("Recalibration", [d.Paragraph(after.update), table, d.Paragraph(note, small=True)])
