"""The end of a report: the arithmetic, where the inputs came from, what the rules are for, and their sources."""

from collections import defaultdict
from collections.abc import Iterator

from plainrule.engine import Trace
from plainrule.reports.document import Block, Bullets, Column, Paragraph, Row, Section, Table
from plainrule.reports.patient.equations import equations, needs_typesetting
from plainrule.reports.patient.prose import amount, citations, why_unknown
from plainrule.rules import syntax as s
from plainrule.rules.phrases import number_text
from plainrule.rules.problems import listed


def workings(trace: Trace) -> Section:
    explanation = trace.explanation
    rows, formulas, results = [], {}, {}
    for name, entry in explanation.formulas.items():
        if entry.worked or (entry.value is None and not trace.is_withheld(name)):
            # The error of a ratio or a probability is lopsided, so it is shown only as it bears on a cutoff.
            error = f" ± {amount(entry.error, entry.unit)}" if entry.error and entry.unit not in (None, "%") else ""
            results[name] = explanation.text(name) + error
            if entry.formula and needs_typesetting(entry.formula):
                formulas[name] = entry.formula
            else:
                rows.append(
                    Row([trace.rules.labels.name(name), entry.worked or why_unknown(trace, name), results[name]])
                )
    columns = [Column("Value", width=1.9), Column("Worked out as", width=3), Column("Result", "right", 1.5)]
    table: list[Block] = [Table(columns, rows)] if rows else []
    return Section("Calculations and inputs", [*table, *equations(trace, formulas, results), *_origins(trace)])


def _origins(trace: Trace) -> list[Block]:
    origins = defaultdict(list)
    for reading in trace.explanation.inputs.values():
        if reading.origin:
            origin = reading.origin + (f" ({reading.tool})" if reading.tool else "")
            origins[origin].append(trace.rules.labels.mention(reading.name))
    text = " ".join(f"{origin}: {listed(names)}." for origin, names in origins.items())
    return [Paragraph(text, True, "Read from")] if text else []


def use_and_limits(trace: Trace) -> Section:
    header = trace.rules.file.header
    blocks: list[Block] = [Paragraph(header.use or "The rule file states no intended use.")]
    if header.limits:
        blocks.append(Bullets(header.limits, small=True))
    return Section("Intended use and limits", [*blocks, *_validations(trace)])


def _validations(trace: Trace) -> Iterator[Paragraph]:
    validations = trace.rules.file.all(s.Validation)
    for validation in validations:
        figures = "; ".join(_figure(trace, figure) for figure in validation.figures)
        lead = f"{validation.method.rstrip('.')}{citations(trace, validation.cites)}."
        yield Paragraph(figures and f"{figures}.", small=True, lead=lead)
    if not validations:
        yield Paragraph("The rule file states no figures for its accuracy.", small=True)


def _figure(trace: Trace, figure: s.Figure) -> str:
    interval = " (95 % interval {} to {})".format(*map(number_text, figure.interval)) if figure.interval else ""
    return f"{figure.label} {trace.rules.labels.leaf(figure.value)}{interval}"


def references(trace: Trace) -> Section:
    sources = [source.citation for source in trace.rules.file.all(s.Source)]
    return Section("References", [Bullets(sources, numbered=True, small=True)] if sources else [])
