"""The sections of a card on whether probabilities can be taken at their word, and on recalibrating them."""

from collections.abc import Iterator, Sequence

from plainrule.models.validation.results import Assessment, Calibration, ClassResult, Figures, Recalibration
from plainrule.reports.cards.summary import before_and_after, calibration_figures, side_by_side
from plainrule.reports.render import document as d

_MEANING = (
    "A slope under 1 means that the probabilities are too extreme, and one over 1 too timid. An intercept under 0, "
    "or observed to expected under 1, means that they are too high; the intercept is fitted with the slope held at 1."
)
_IDEALS = ("1", "0", "1", "0")


def calibration_section(assessment: Assessment, found: Calibration) -> d.Section:
    figures = zip(calibration_figures(found).items(), _IDEALS, strict=True)
    columns = [d.Column("Value", "right"), d.Column("95% interval", "right", 1.8), d.Column("Ideal", "right", 0.8)]
    table = d.Table(
        [d.Column("Measure", width=2.7), *columns],
        [d.Row([label, *figure, ideal]) for (label, figure), ideal in figures],
    )
    note = (
        f"Of {found.cases:,} cases with a probability, {found.observed:,} had the outcome and {found.expected:,.1f} "
        f"were expected to. {_MEANING} Giving everyone the prevalence has a Brier score of "
        f"{found.brier_of_prevalence:.3f}."
    )
    panes = [d.Pane([_plot(assessment, "")]), d.Pane([table, d.Paragraph(note, small=True)])]
    return d.Section("Calibration", [d.Columns(panes)])


def class_calibration_section(classes: Sequence[ClassResult]) -> d.Section:
    from plainrule.reports.charts.validation import class_calibration_chart

    plots = [
        d.Figure(class_calibration_chart(result.calibration), f"Calibration plot of {result.name}", result.name)
        for result in classes
        if result.calibration
    ]
    table = calibration_by_group("Against the rest", [(result.name, result.figures) for result in classes])
    return d.Section("Calibration", [*table, d.Paragraph(_MEANING, small=True), *side_by_side(plots, 3)])


def _plot(assessment: Assessment, lead: str) -> d.Figure:
    from plainrule.reports.charts.validation import calibration_chart

    curve = ", and a smooth curve" if assessment.calibration_curve else ""
    caption = (
        f"{lead}Groups of cases{curve}, with 95% intervals. Right probabilities lie on the diagonal. The bars show "
        "where the cases lie, each on its own scale: up for those with the outcome, down for the others."
    )
    return d.Figure(calibration_chart(assessment), f"{lead}Calibration plot", lead.strip() or caption)


def calibration_by_group(title: str, groups: Sequence[tuple[str, Figures]]) -> Iterator[d.Table]:
    found = [(name, figures.calibration) for name, figures in groups if figures.calibration]
    if found:
        rows = [
            d.Row([name, f"{group.observed:,}", *(d.Cell(*figure) for figure in calibration_figures(group).values())])
            for name, group in found
        ]
        titles = ["Events", *calibration_figures(found[0][1])]
        yield d.Table([d.Column(title, width=1.6), *(d.Column(title, "right") for title in titles)], rows)


def recalibration_section(update: Recalibration, after: Assessment) -> d.Section:
    rows = [d.Row([label, *pair]) for label, pair in before_and_after(update, after).items()]
    table = d.Table([d.Column("Measure", width=1.3), d.Column("Before", "right"), d.Column("After", "right")], rows)
    note = (
        "Before is the parent as written. After is cross-validated: each case is judged by an update that was fitted "
        "without that person. Both are from one cohort, so observed to expected is bound to come near 1; only later "
        "patients can show that it stays there. An update cannot improve the ranking of cases."
    )
    plots = d.Columns([d.Pane([_plot(update.before, "Before. ")]), d.Pane([_plot(after, "After. ")])])
    return d.Section("Recalibration", [table, d.Paragraph(note, small=True), plots])
