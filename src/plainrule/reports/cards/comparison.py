"""A comparison of models, as a document and as a few lines."""

from collections.abc import Iterator
from datetime import datetime

from plainrule.models.research.results import ModelComparison, ModelResult
from plainrule.models.validation.results import UNDETERMINED_IS_WRONG, CohortSummary, Estimate
from plainrule.reports.cards import summary as parts
from plainrule.reports.cards.summary import NOT_DEFINED, decimal, figure_cell, with_interval
from plainrule.reports.charts.research import MEASURES
from plainrule.reports.render import document as d

_LINES_IN_A_CHART = 5


def summary(comparison: ModelComparison, review: CohortSummary) -> Iterator[str]:
    others = [name for name in ("auc", "accuracy", "macro_f1") if name != comparison.measure]
    yield parts.cohort_line(review)
    yield f"On held-out rows, by {comparison.validation} (95% intervals):"
    line = "  {:<32} {:<20} {:>8} {:>8}  {:<23} {}".format
    yield line("", *(MEASURES[name] for name in (comparison.measure, *others)), "Difference", "p")
    for standing in comparison.standings:
        first = with_interval(decimal(standing.figures[comparison.measure]))
        lead = with_interval(decimal(standing.difference.estimate)) if standing.difference else "reference"
        title = f"{standing.title} (imputes)" if standing.imputes else standing.title
        yield line(title, first, *(decimal(standing.figures[name])[0] for name in others), lead, _p(standing))
    yield from _costs(comparison)
    yield from _weaknesses(comparison)


def comparison_document(comparison: ModelComparison, review: CohortSummary, created: datetime) -> d.Document:
    from plainrule.reports.charts import research

    measure = MEASURES[comparison.measure]
    caption = f"Held-out {measure} with 95% intervals. Diamonds are readable learners, and the dotted line is chance."
    opening: list[d.Block] = [
        d.Facts(
            [d.Fact("Cohort", parts.cohort_line(review)), d.Fact("Validation", comparison.validation.capitalize())], 2
        ),
        _verdict(comparison),
        *parts.cautions([*_weaknesses(comparison), *review.cautions]),
        d.Figure(research.standings_chart(comparison), f"{measure} of each model", caption),
    ]
    sections = [
        d.Section("", opening),
        d.Section("Held-out performance", list(_performance(comparison))),
        d.Section(f"Differences in {measure}", list(_differences(comparison))),
        d.Section("ROC and learning curves", list(_curves(comparison))),
        d.Section("Confusion matrices", list(_confusions(comparison)), starts_page=True),
        parts.method_section([*review.notes, *_method()]),
    ]
    return d.Document("Comparison of models", created, sections, "What readability costs", footer=parts.FOR_RESEARCH)


def _p(standing: ModelResult) -> str:
    if standing.difference is None:
        return NOT_DEFINED
    return "<0.001" if standing.difference.p < 0.001 else f"{standing.difference.p:.3f}"


def _costs(comparison: ModelComparison) -> Iterator[str]:
    if comparison.reference.readable or not comparison.beats_chance:
        return
    for standing in comparison.standings:
        if standing.readable and standing.difference:
            lead = standing.difference.estimate
            verb, size = ("gains", lead) if lead.value > 0 else ("costs", Estimate(-lead.value, -lead.high, -lead.low))
            amount = f"{with_interval(decimal(size))} in {MEASURES[comparison.measure]}"
            yield f"`{standing.title}` {verb} {amount}, adjusted p {_p(standing)}."


def _weaknesses(comparison: ModelComparison) -> Iterator[str]:
    if not comparison.beats_chance:
        yield f"{comparison.reference.title} is not shown to be better than chance."
    if open_ended := [
        f"`{standing.title}` {standing.undetermined:.0%}"
        for standing in comparison.standings
        if standing.undetermined >= 0.005
    ]:
        yield f"Cases left undetermined count as wrong: {', '.join(open_ended)}. Allowing gaps would answer more."
    if any(standing.imputes for standing in comparison.standings):
        yield "The black boxes impute: MissForest fills the gaps of their held-out rows. No rule file does that."
    yield from (f"`{name}` could not be learned: {reason}" for name, reason in comparison.failures.items())


def _verdict(comparison: ModelComparison) -> d.Verdict:
    reference, costs = comparison.reference, "\n".join(_costs(comparison)).replace("`", "")
    figure = f"{MEASURES[comparison.measure]} {with_interval(decimal(reference.figures[comparison.measure]))}"
    if not comparison.beats_chance:
        return d.Verdict("Not shown to be better than chance", f"{reference.title}: {figure}.", "abnormal", "Result")
    return d.Verdict(f"{reference.title}: {figure}", costs and f"Against that:\n{costs}", "neutral", "Result")


def _name(standing: ModelResult) -> d.Cell:
    return d.Cell(standing.title, "readable" if standing.readable else "imputes" if standing.imputes else "")


def _performance(comparison: ModelComparison) -> Iterator[d.Block]:
    names = list(comparison.reference.figures)
    rows = [
        d.Row(
            [_name(standing), *(figure_cell(standing.figures[name]) for name in names)],
            "plain" if standing.difference else "strong",
        )
        for standing in comparison.standings
    ]
    yield d.Table([d.Column("Model", width=1.8), *(d.Column(MEASURES[name], "right") for name in names)], rows)
    binary = len(comparison.classes) == 2
    whose = f"F1, precision, recall and specificity are those of {comparison.classes[1]}."
    means = "All but accuracy are means over the classes, each against the rest."
    yield d.Paragraph(
        f"Means over the folds, with 95% intervals. {whose if binary else means} {UNDETERMINED_IS_WRONG}", small=True
    )


def _differences(comparison: ModelComparison) -> Iterator[d.Block]:
    rows = [
        d.Row(
            [
                standing.title,
                with_interval(decimal(standing.difference.estimate)) if standing.difference else "reference",
                _p(standing),
                f"{standing.choices[0][0]} ({standing.choices[0][1]} of {len(standing.by_fold)} folds)",
            ],
            "strong" if standing.difference and standing.difference.is_shown else "plain",
        )
        for standing in comparison.standings
    ]
    columns = [d.Column("Model", width=1.7), d.Column("Difference", width=1.8), d.Column("p", width=0.7)]
    yield d.Table([*columns, d.Column("Most often chosen", width=3.4)], rows)
    yield d.Paragraph(
        "By the corrected resampled t-test (Nadeau and Bengio 2003). Each p is adjusted for the number of models by "
        "Holm's method, and the intervals are not. A large p does not show that two models are equal.",
        small=True,
    )


def _curves(comparison: ModelComparison) -> Iterator[d.Block]:
    from plainrule.reports.charts import research

    boxes, readable = (
        [standing for standing in comparison.standings[1:] if standing.readable is kind] for kind in (False, True)
    )
    groups = [
        kind[at : at + _LINES_IN_A_CHART] for kind in (readable, boxes) for at in range(0, len(kind), _LINES_IN_A_CHART)
    ]
    figures = []
    for group in groups or [[]]:
        figures.append(d.Figure(research.roc_chart(group, comparison.reference), "ROC curves"))
        if comparison.reference.learning_curve:
            figures.append(d.Figure(research.learning_chart(group, comparison), "Learning curves"))
    yield from parts.side_by_side(figures, 2)
    yield d.Paragraph(
        "ROC curves are means over the folds, and over the classes if there are more than two. Learning curves are "
        "from the first repeat, with each black box's settings as tuned on the fold's whole training rows.",
        small=True,
    )


def _confusions(comparison: ModelComparison) -> Iterator[d.Block]:
    numbers = [str(at + 1) for at in range(len(comparison.classes))]
    labels = [f"{number}: {name}" for number, name in zip(numbers, comparison.classes, strict=True)]
    yield d.Paragraph(
        "Rows are labels and columns are answers, with ? for none. Each case counts once in every repeat.",
        small=True,
    )
    answers = [d.Column(title, "right") for title in (*numbers, "?")]
    tables = [
        d.Table(
            [d.Column(standing.title, width=3), *answers],
            [d.Row([label, *map(str, row)]) for label, row in zip(labels, standing.confusion, strict=True)],
        )
        for standing in comparison.standings
    ]
    yield from parts.side_by_side(tables, 2 if len(numbers) <= 3 else 1)


def _method() -> Iterator[str]:
    yield "Every model had the same folds, and rows of one person were never parted."
    yield "Each black box was tuned in inner folds, and reads one-hot codes and normal scores."
    yield (
        "The best black box is, in each fold, the one that did best in the inner folds. It is fair to compare with; "
        "the highest row of a table is partly luck."
    )
    yield "Each readable learner wrote a rule file in every fold, and is measured on that file."
