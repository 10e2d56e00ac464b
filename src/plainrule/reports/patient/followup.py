"""The change since an earlier visit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from plainrule.engine import Trace
from plainrule.engine.followup import FASTEST_AGEING, Course, MeasurementChange
from plainrule.engine.wording import short_number, with_unit
from plainrule.reports.patient.prose import amount
from plainrule.reports.patient.volumes import is_volumetry, volume_text
from plainrule.reports.render.document import Bullets, Cell, Column, Paragraph, Row, Section, Table
from plainrule.words import listed

_COLUMNS = (
    Column("Measurement", width=2.3),
    *(Column(title, "right") for title in ("Earlier", "Change", "Error", "A year")),
    Column("Ageing, a year", "right", 1.25),
    Column("Reading", width=1.9),
)
_READINGS = {
    Course.WITHIN: Cell("Within error and ageing"),
    Course.FASTER: Cell("Faster than ageing", tone="abnormal"),
    Course.REVERSED: Cell("Opposite to ageing", tone="undetermined"),
    Course.BEYOND_ERROR: Cell("Beyond error", tone="abnormal"),
    Course.NOT_JUDGED: Cell("No error stated", tone="undetermined"),
}
_MEANINGS = {
    Course.FASTER: "by more than measurement error and normal ageing explain",
    Course.BEYOND_ERROR: "by more than measurement error",
    Course.REVERSED: "against the direction of ageing, so check both segmentations",
    Course.NOT_JUDGED: "by an amount that cannot be judged, as the rule set states no measurement error",
}


def summary(trace: Trace) -> Iterator[Paragraph]:
    """For page one. A comparison that was refused is among the cautions instead."""
    follow_up = trace.follow_up
    if follow_up and follow_up.developments:
        groups = defaultdict(list)
        for development in follow_up.developments:
            if development.course in _MEANINGS:
                verb = (
                    "fell"
                    if development.now < development.before
                    else "rose"
                    if development.now > development.before
                    else "changed"
                )
                groups[development.course, verb].append(development.name)
        clauses = [f"{_named(trace, names)} {verb} {_MEANINGS[course]}" for (course, verb), names in groups.items()]
        text = "; ".join(clauses) or "nothing changed by more than measurement error and normal ageing explain"
        lead = f"In the {follow_up.years:.1f} years since the earlier visit,"
        yield Paragraph(f"{text}. The earlier visit is {follow_up.source}.", lead=lead)


def _named(trace: Trace, names: Sequence[str]) -> str:
    labels = [trace.rules.labels.mention(name) for name in names]
    parts = [label.removeprefix("left ") for label in labels if label.startswith("left ")]
    both = [part for part in parts if f"right {part}" in labels]
    single = [label for label in labels if label.partition(" ")[2] not in both]
    return listed([*single, *([f"{listed(both)} on both sides"] if both else [])])


def details(trace: Trace, *, brief: bool = False) -> Iterator[Section]:
    follow_up = trace.follow_up
    if follow_up and follow_up.developments:
        note = (
            f"The interval is {follow_up.years:.2f} years, {follow_up.basis}. A change counts if it exceeds the error "
            f"of two measurements and {FASTEST_AGEING} times the usual ageing, which is taken from people of different "
            "ages and not from repeated scans."
        )
        table = Table(_COLUMNS, [_row(trace, development) for development in follow_up.developments])
        yield Section(
            "Change since the earlier visit", [_lines(table) if brief else table, Paragraph(note, small=True)]
        )


def _lines(table: Table) -> Bullets:
    line = "{}: was {}, change {} (error {}), {} a year (ageing {}). {}."
    return Bullets([line.format(*(cell.text for cell in row.full_cells)) for row in table.rows])


def _row(trace: Trace, visit_change: MeasurementChange) -> Row:
    unit = trace.explanation.unit(visit_change.name)

    def change(value: float | None, signed: bool = True) -> str:
        if value is None:
            return "not stated"
        if visit_change.before > 0 and visit_change.now > 0 and unit != "%":
            return f"{100 * value / visit_change.before:{'+' if signed else ''}.1f} %".replace("-", "−")
        return amount(value, unit, signed)

    changes = [
        change(visit_change.now - visit_change.before),
        ("±" if visit_change.error else "") + change(visit_change.error, signed=False),
    ]
    yearly = [change(visit_change.yearly), change(visit_change.ageing_yearly)]
    earlier = with_unit(short_number(visit_change.before), unit)
    if is_volumetry(trace.rules):
        earlier = volume_text(trace, visit_change.name, visit_change.before)
    return Row([trace.rules.labels.name(visit_change.name), earlier, *changes, *yearly, _READINGS[visit_change.course]])
