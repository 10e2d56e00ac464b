"""The sections of a card that say how well a model classified, or estimated a number."""

from collections.abc import Iterator, Mapping, Sequence

from plainrule.models.validation.reporting import FEWEST_PEOPLE, Spread
from plainrule.models.validation.results import (
    UNDETERMINED_IS_WRONG,
    Assessment,
    Errors,
    Figures,
    FrontPoint,
    Regression,
    Validation,
    verdicts,
)
from plainrule.reports.cards.calibration import calibration_by_group, calibration_section, class_calibration_section
from plainrule.reports.cards.summary import (
    amount,
    decimal,
    key_figures,
    percent,
    side_by_side,
    spread_figures,
    three_digits,
    with_interval,
)
from plainrule.reports.render import document as d

_BY_PERSON = "Intervals allow for repeated rows of one person."
ON_THE_ANSWERED = f"Figures are for the cases that got an answer. {_BY_PERSON}"
SMALL_GROUPS = (
    f"Groups are merged where a count would be of fewer than {FEWEST_PEOPLE} people. With many small groups, some will "
    "stand out by chance."
)
_SHOWN_REASONS = 6
_SHOWN_SIZES = 8


def verdict(assessment: Validation | None) -> d.Verdict:
    if assessment is None:
        return d.Verdict("Not validated", "Nothing is known of how often it is right.", "undetermined", "Result")
    if assessment.figures.undetermined.value == 1:
        return d.Verdict("No case got an answer", f"Most often, {assessment.reasons[0][0]}.", "undetermined", "Result")
    if not assessment.baselines:
        return d.Verdict("Too few cases to judge", "No baseline can be learned from so few.", "undetermined", "Result")
    text = " ".join(verdicts(assessment.baselines))
    guess = "the mean" if isinstance(assessment, Regression) else "chance"
    if assessment.is_no_better_than_chance:
        return d.Verdict(f"Not shown to be better than {guess}", text, "abnormal", "Result")
    outdone = isinstance(assessment, Assessment) and assessment.outdone
    if all(baseline.beaten for baseline in assessment.baselines) and not outdone:
        return d.Verdict("Better than the simple baselines", text, "neutral", "Result")
    return d.Verdict(f"Better than {guess}, but not clearly better than every baseline", text, "undetermined", "Result")


def performance(assessment: Assessment) -> Iterator[d.Section]:
    yield d.Section("Performance", [d.Paragraph(f"{assessment.method}."), *_tables(assessment), *reasons(assessment)])
    if assessment.roc:
        yield d.Section("Discrimination", list(side_by_side(list(_charts(assessment)), 2)))
    if assessment.calibration and assessment.figures.calibration:
        yield calibration_section(assessment, assessment.figures.calibration)
    if any(result.calibration for result in assessment.classes):
        yield class_calibration_section(assessment.classes)
    if assessment.baselines:
        yield d.Section("Against simple baselines", _baselines(assessment))
    if assessment.subgroups:
        groups = [(f"{subgroup.factor}: {subgroup.name}", subgroup.figures) for subgroup in assessment.subgroups]
        tables = [
            _by_subgroup(groups, assessment.figures, len(assessment.classes) == 2),
            *calibration_by_group("Subgroup", groups),
        ]
        yield d.Section("By subgroup", [*tables, d.Paragraph(SMALL_GROUPS, small=True)])


def repeats_section(spreads: Sequence[Spread]) -> d.Section:
    rows = [
        d.Row(
            [
                spread.measure,
                *spread_figures(spread),
            ]
        )
        for spread in spreads
    ]
    columns = [d.Column(title, "right") for title in ("First repeat", "Mean", "Lowest", "Highest")]
    note = (
        f"The people were dealt into folds {len(spreads[0].values)} times, and everything was learned anew each time. "
        "The rest of this card is of the first repeat. Repeating adds no people, so it narrows no interval: it shows "
        "how much of a figure is the luck of the folds."
    )
    table = d.Table([d.Column("Measure", width=2), *columns], rows)
    return d.Section("Repeated cross-validation", [table, d.Paragraph(note, small=True)])


def figure_table(figures: Mapping[str, tuple[str, str]], value_width: float = 0.8) -> d.Table:
    columns = [d.Column("Value", "right", value_width), d.Column("95% interval", "right", value_width + 0.6)]
    rows = [d.Row([label, *figure]) for label, figure in figures.items()]
    return d.Table([d.Column("Measure", width=2.7), *columns], rows)


def _tables(assessment: Assessment) -> Iterator[d.Block]:
    found, binary = assessment.figures, len(assessment.classes) == 2
    figures = key_figures(assessment) | {found.when_answered("Accuracy"): percent(found.accuracy_when_answered)}
    if binary:
        figures |= {
            "Positive predictive value": percent(found.positive_predictive_value),
            "Negative predictive value": percent(found.negative_predictive_value),
            found.when_answered("Positive likelihood ratio"): decimal(found.positive_likelihood_ratio),
            found.when_answered("Negative likelihood ratio"): decimal(found.negative_likelihood_ratio),
        }
    table, note = figure_table(figures), f"{UNDETERMINED_IS_WRONG} {_BY_PERSON}"
    if found.class_only:
        note += (
            f" For {found.class_only:,} cases a gap left the class settled but not the probability, so the AUC and "
            "the curves leave them out."
        )
    if binary:
        positive = assessment.classes[1]
        note = (
            f"Positive means {positive.name}. Predictive values hold only at this cohort's prevalence, "
            f"{sum(positive.answers) / found.cases:.1%}. {note}"
        )
        yield d.Columns([d.Pane([table]), d.Pane([_confusion(assessment), d.Paragraph(note, small=True)])])
    else:
        yield from (table, _confusion(assessment), _against_the_rest(assessment))
        yield d.Paragraph(note, small=True)


def _confusion(assessment: Assessment) -> d.Table:
    classes = assessment.classes
    order = [1, 0] if len(classes) == 2 else list(range(len(classes)))
    columns = [d.Column(f"Called {classes[at].name}", "right") for at in order]
    rows = [d.Row([classes[at].name, *(f"{classes[at].answers[given]:,}" for given in (*order, -1))]) for at in order]
    return d.Table([d.Column("Labelled", width=1.1), *columns, d.Column("No answer", "right", 0.8)], rows)


def reasons(assessment: Validation) -> Iterator[d.Block]:
    shown, rest = assessment.reasons[:_SHOWN_REASONS], assessment.reasons[_SHOWN_REASONS:]
    rows = [*shown, *([("other reasons", sum(count for _, count in rest))] if rest else [])]
    if rows:
        columns = [d.Column("Why a case was undetermined", width=8), d.Column("Cases", "right")]
        yield d.Table(columns, [d.Row([reason, f"{count:,}"]) for reason, count in rows])


def _charts(assessment: Assessment) -> Iterator[d.Figure]:
    from plainrule.reports.charts import validation

    caption = f"ROC curve, AUC {with_interval(decimal(assessment.figures.auc))}. The dot is the cutoff."
    yield d.Figure(validation.roc_chart(assessment), "ROC curve", caption)
    if assessment.calibration:
        caption = "Decision curve. The model helps where it lies above both broken lines."
        yield d.Figure(validation.decision_chart(assessment), "Decision curve", caption)


def _baselines(assessment: Assessment) -> list[d.Block]:
    found = assessment.figures
    rows = [
        d.Row(["This model", _cell(percent(found.accuracy_when_answered)), _cell(decimal(found.auc)), ""], "strong")
    ]
    for baseline in assessment.baselines:
        lead, interval = decimal(baseline.lead)
        name = d.Cell(baseline.name.removeprefix("the ").capitalize(), baseline.detail)
        rows.append(
            d.Row(
                [
                    name,
                    _cell(percent(baseline.accuracy)),
                    _cell(decimal(baseline.auc)),
                    d.Cell(f"{lead} in {baseline.measure}", interval),
                ]
            )
        )
    columns = [
        d.Column("", width=2.5),
        *(d.Column(title, "right") for title in (found.when_answered("Accuracy"), "AUC", "Model's lead")),
    ]
    note = (
        "Baselines are judged on the cases that the model answered. The single column and its cutoff are chosen anew "
        "in each fold. A baseline is beaten only if the whole interval of the lead is above zero."
    )
    return [d.Table(columns, rows), d.Paragraph(note, small=True)]


def _by_subgroup(groups: Sequence[tuple[str, Figures]], whole: Figures, binary: bool) -> d.Table:
    answered = map(whole.when_answered, ["Sensitivity", "Specificity", "AUC"] if binary else [])
    titles = ["Cases", "Undetermined", "Accuracy", *answered]
    rows = []
    for name, group in groups:
        figures = [percent(group.accuracy), percent(group.sensitivity), percent(group.specificity), decimal(group.auc)]
        rows.append(
            d.Row([name, f"{group.cases:,}", percent(group.undetermined)[0], *map(_cell, figures[: len(titles) - 2])])
        )
    return d.Table([d.Column("Subgroup", width=1.9), *(d.Column(title, "right") for title in titles)], rows)


def _against_the_rest(assessment: Assessment) -> d.Table:
    titles = map(assessment.figures.when_answered, ["Sensitivity", "Specificity", "AUC"])
    rows = []
    for result in assessment.classes:
        figures = percent(result.figures.sensitivity), percent(result.figures.specificity), decimal(result.figures.auc)
        rows.append(d.Row([result.name, f"{sum(result.answers):,}", *map(_cell, figures)]))
    columns = (d.Column(title, "right") for title in ("Cases", *titles))
    return d.Table([d.Column("Against the rest", width=1.9), *columns], rows)


def _cell(figure: tuple[str, str]) -> d.Cell:
    return d.Cell(*figure)


def accuracy_of_estimates(regression: Regression) -> Iterator[d.Section]:
    blocks = [d.Paragraph(f"{regression.method}."), _overview(regression), *reasons(regression)]
    yield d.Section("Performance", blocks)
    if regression.baselines:
        yield d.Section("Against simple baselines", _regression_baselines(regression))
    if regression.subgroups:
        yield d.Section("By subgroup", [_subgroups(regression)])


def front(points: Sequence[FrontPoint]) -> d.Section:
    from plainrule.reports.charts.validation import front_chart

    stride = -(-len(points) // _SHOWN_SIZES)
    rows = [
        d.Row(
            [str(point.nodes), three_digits(point.training_error), three_digits(point.held_out_error)],
            "strong" if point.chosen else "plain",
        )
        for at, point in enumerate(points)
        if point.chosen or not at % stride
    ]
    table = d.Table([d.Column(title, "right") for title in ("Nodes", "Training rows", "Held-out rows")], rows)
    note = (
        "The best formula found of each size; the JSON card has them all. These errors made the choice (the diamond), "
        "so they are no validation. For a shorter formula, limit its nodes."
    )
    chart = d.Figure(front_chart(points), "Error against size")
    panes = [d.Pane([chart]), d.Pane([table, d.Paragraph(note, small=True)])]
    return d.Section(f"{points[0].measure} against size", [d.Columns(panes)])


def _overview(regression: Regression) -> d.Columns:
    from plainrule.reports.charts.validation import estimate_chart

    found, unit = regression.figures, regression.unit
    figures = key_figures(regression) | {
        "Root mean squared error": amount(found.rmse, unit),
        "Mean of estimate less observed": amount(found.bias, unit),
        "Calibration slope": decimal(found.calibration_slope),
        **({"Outside the training range": percent(found.outside_range)} if found.outside_range else {}),
    }
    panes = [d.Pane([figure_table(figures, 1.3), d.Paragraph(ON_THE_ANSWERED, small=True)], 3)]
    if regression.points:
        caption = "Estimated against observed. Right estimates lie on the diagonal."
        panes.append(d.Pane([d.Figure(estimate_chart(regression), "Estimated against observed", caption)], 2))
    return d.Columns(panes)


def _regression_baselines(regression: Regression) -> list[d.Block]:
    rows = [d.Row(["This model", *_cells(regression.figures, regression.unit), ""], "strong")]
    for baseline in regression.baselines:
        name = baseline.name.removeprefix("the ").removeprefix("a ")
        lead = d.Cell(*amount(baseline.lead, regression.unit))
        rows.append(d.Row([name[0].upper() + name[1:], *_cells(baseline.figures, regression.unit), lead]))
    titles = ("Mean absolute error", "R²", "Model's lead in error")
    note = (
        "Baselines are cross-validated on this cohort, with medians for gaps and LASSO tuned in each fold. They are "
        "judged on the cases that the model answered. A baseline is beaten only if the whole interval of the lead "
        "is above zero."
    )
    table = d.Table([d.Column("", width=1.6), *(d.Column(title, "right") for title in titles)], rows)
    return [table, d.Paragraph(note, small=True)]


def _subgroups(regression: Regression) -> d.Table:
    rows = [
        d.Row(
            [
                f"{subgroup.factor}: {subgroup.name}",
                f"{subgroup.figures.cases:,}",
                percent(subgroup.figures.undetermined)[0],
                *_cells(subgroup.figures, regression.unit),
                d.Cell(*amount(subgroup.figures.bias, regression.unit)),
                d.Cell(*decimal(subgroup.figures.calibration_slope)),
                d.Cell(*percent(subgroup.figures.coverage)),
            ]
        )
        for subgroup in regression.subgroups
    ]
    titles = (
        "Cases",
        "No answer",
        "Mean absolute error",
        "R²",
        "Estimate less observed",
        "Calibration slope",
        "Within the interval",
    )
    return d.Table([d.Column("Subgroup", width=1.6), *(d.Column(title, "right") for title in titles)], rows)


def _cells(errors: Errors, unit: str | None) -> list[d.Cell]:
    return [d.Cell(*amount(errors.mae, unit)), d.Cell(*decimal(errors.r2, 3))]
