"""The sections of a card on the cohort: who is in it, and whether there are enough of them."""

from collections.abc import Iterator

from plainrule.engine.wording import with_unit
from plainrule.models.validation.reporting import FEWEST_PEOPLE, Characteristic, CohortTable, SampleSize
from plainrule.reports.render import document as d
from plainrule.rules.phrases import capitalised, counted, number_text

_WITHHELD = "*"


def cohort_section(table: CohortTable) -> d.Section:
    sizes = [cases for _, cases in table.groups]
    rows = [d.Row(["Cases", *(f"{cases:,}" for cases in sizes)], "strong")]
    rows += [row for item in table.characteristics for row in _rows(item, sizes)]
    columns = [d.Column("", width=1.7), *(d.Column(capitalised(name), "right") for name, _ in table.groups)]
    note = (
        "Numbers are the median (quartiles), rounded, and categories are cases (share). A column with gaps has a line "
        f"for them. So that nobody can be read from the table, counts of fewer than {FEWEST_PEOPLE} people are merged "
        f"with others or withheld ({_WITHHELD})."
    )
    more = f" Not shown: {counted(table.not_shown, 'more column')}." if table.not_shown else ""
    return d.Section("The cohort", [d.Table(columns, rows), d.Paragraph(note + more, small=True)])


def in_unit(label: str, unit: str | None) -> str:
    return f"{label} ({with_unit('', unit).strip()})" if unit else label


def _rows(item: Characteristic, sizes: list[int]) -> Iterator[d.Row]:
    label = in_unit(item.label, item.unit)
    if item.quartiles or not item.counts:
        yield d.Row([label, *map(_quartiles, item.quartiles or [None] * len(sizes))])
    for level, counts in item.counts:
        cells = [_cases(count, size) for count, size in zip(counts, sizes, strict=True)]
        yield d.Row([f"{item.label}: {level.replace('_', ' ')}", *cells], "muted" if item.quartiles else "plain")


def _cases(count: int | None, size: int) -> str:
    if count is None:
        return _WITHHELD
    return f"{count:,} ({count / size:.{1 if 0 < min(count, size - count) < size / 100 else 0}%})"


def _quartiles(values: tuple[float, float, float] | None) -> str:
    if values is None:
        return _WITHHELD
    low, median, high = (number_text(value).replace("-", "−") for value in values)
    return f"{median} ({low} to {high})"


def events_text(size: SampleSize) -> str:
    """Such as "7.6 events for each of 18 candidate parameters"."""
    if size.parameters is None or size.per_parameter is None:
        return counted(size.events or 0, "event")
    each = "each of " if size.parameters > 1 else ""
    what = "people" if size.events is None else "events"
    return f"{size.per_parameter:,.1f} {what} for {each}{counted(size.parameters, 'candidate parameter')}"


def size_sentence(size: SampleSize) -> str:
    if size.parameters is None:
        verdict = "enough" if size.is_enough else "too few"
        return (
            f"{size.people:,} people with {events_text(size)} are {verdict} for a precise evaluation, which takes "
            f"about {size.needed:,}."
        )
    return (
        f"The cohort is {'large enough' if size.is_enough else 'too small'} by Riley's criteria, which ask for "
        f"{size.needed:,} people. It has {size.people:,}, and {events_text(size)}."
    )


def sample_size_section(size: SampleSize) -> d.Section:
    titles = ["People needed", *(["If the model were weak"] if size.r2_is_held_out else []), "Met"]
    rows = [
        d.Row(
            [
                criterion.aim,
                f"{criterion.people:,}",
                *([f"{criterion.people_if_weak:,}"] if size.r2_is_held_out else []),
                "yes" if size.people >= criterion.people else "no",
            ]
        )
        for criterion in size.criteria
    ]
    table = d.Table([d.Column("Criterion", width=2.6), *(d.Column(title, "right") for title in titles)], rows)
    return d.Section("Sample size", [d.Paragraph(size_sentence(size)), table, d.Paragraph(_basis(size), small=True)])


def _basis(size: SampleSize) -> str:
    if size.parameters is None:
        return "The people needed for a width follow from the width found here, which falls with their square root."
    r2 = f"{'an' if size.events is None else 'a Cox-Snell'} R² of {size.r2:.2f}"
    weak = "15% of the most that R² can be, as is advised when nothing is known"
    assumed = (
        f"The criteria assume {r2}, from the held-out figures, so they are applied after the fact. A weak model has "
        f"{weak}."
        if size.r2_is_held_out
        else f"The criteria assume {r2}: {weak}."
    )
    events = "" if size.events is None else " Events are counted by person and, among classes, are those of the rarest."
    return (
        f"{assumed}{events} A number counts as one parameter and a column of k categories as k − 1, whether chosen or "
        "not. The criteria are for regression: a learner that also seeks shapes or splits needs more."
    )
