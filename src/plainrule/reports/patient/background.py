"""The end of a report: the arithmetic, where the inputs came from, what the rules are for, and their sources."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PureWindowsPath

from plainrule.engine import Trace
from plainrule.engine.details import NOT_FILES
from plainrule.engine.explanation import RuleState
from plainrule.engine.wording import short_number, spoken
from plainrule.reports.outcomes import standings_in
from plainrule.reports.patient.particulars import ReportDetails
from plainrule.reports.patient.prose import amount, citations, why_unknown
from plainrule.reports.patient.subject import with_items
from plainrule.reports.patient.volumes import is_volumetry
from plainrule.reports.render.document import Block, Bullets, Cell, Column, Equation, Paragraph, Row, Section, Table
from plainrule.reports.render.notation import (
    MEANINGS,
    Bracketed,
    Fraction,
    Notation,
    Power,
    Word,
    is_sum,
    notation,
    run,
    sign,
    with_minus,
)
from plainrule.rules import syntax as s
from plainrule.rules.phrases import capitalised, expression_text, number_text
from plainrule.words import listed

# A longer label would swamp a formula, and one with a hyphen or a bracket would read as part of it.
_FIT_FOR_A_FORMULA = re.compile(r"[^\W\d][\w ]{0,23}")
_WIDTHS = {"Value x": 1.2, "Median M": 1.2, "Spread S": 1, "Skew L": 0.8, "z score": 0.8, "Centile": 0.8}
_COLUMNS = (Column("Norm", width=2.8), *(Column(title, "right", width) for title, width in _WIDTHS.items()))
_CONDENSED_COLUMNS = [Column("Value", width=2.7), Column("Worked out as", width=4.6), Column("Result", "right", 1.1)]
_X, _M, _S, _L = (Word(letter, "name") for letter in "xMSL")
_LMS = Fraction(run(Power(Bracketed(Fraction(_X, _M)), _L), sign("−"), Word("1")), run(_L, sign("×"), _S))
_LOG = Fraction(run(Word("ln"), Bracketed(Fraction(_X, _M))), _S)
_PLAIN = Fraction(run(_X, sign("−"), _M), _S)
_IN_WORDS: dict[Notation, str] = {
    _LOG: "Where L is 0, z = ln(x / M) / S.",
    _PLAIN: "With no skew, z = (x − M) / S.",
}


def needs_typesetting(formula: s.Expression) -> bool:
    """A single value or a plain sum reads best as one line of a table."""
    return any(isinstance(part, s.Call) or (isinstance(part, s.Chain) and not is_sum(part)) for part in s.walk(formula))


def equations(trace: Trace, formulas: Mapping[str, s.Expression], results: Mapping[str, str]) -> list[Block]:
    """An equation for each formula, then a key to the names and functions in them."""
    explanation, labels = trace.explanation, trace.rules.labels
    shown = {name: _shown(name, labels.mention(name)) for name in s.names_in(*formulas.values())}

    def named(leaf: s.Name | s.Number | s.Probability) -> Word:
        if isinstance(leaf, s.Probability):
            return Word(f"probability of {spoken(leaf.outcome)} in {shown[leaf.decision.name]}", "name")
        return Word(shown[leaf.name], "name") if isinstance(leaf, s.Name) else Word(labels.leaf(leaf))

    def put_in(leaf: s.Name | s.Number | s.Probability) -> Word:
        is_probability = isinstance(leaf, s.Probability)
        return Word(short_number(trace.evidence.compute(leaf)) if is_probability else explanation.worked(leaf))

    blocks: list[Block] = []
    for name, formula in formulas.items():
        is_known = trace.number(name) is not None
        spellers = [named, put_in] if is_known and s.names_in(formula) else [named]
        forms = [notation(formula, spell) for spell in spellers]
        note = "" if is_known else why_unknown(trace, name)
        blocks.append(Equation(labels.name(name), forms, with_minus(results[name]), note))
    called = {part.function for part in s.walk(*formulas.values()) if isinstance(part, s.Call)}
    key = [f"{name} is {labels.mention(name)}" for name, text in shown.items() if text != labels.mention(name)]
    key += [meaning for function, meaning in MEANINGS.items() if function in called]
    return blocks + ([Paragraph("; ".join(key) + ".", True, "Key.")] if key else [])


def _shown(name: str, label: str) -> str:
    return label if _FIT_FOR_A_FORMULA.fullmatch(label) or label == spoken(name) else name


def norm_workings(trace: Trace) -> Iterator[Block]:
    norms = [centile.norm for centile in trace.centiles.values()]
    if not norms:
        return
    yield Table(_COLUMNS, [_row(trace, norm) for norm in norms])
    example = next((norm for norm in norms if norm.skew), norms[0])
    yield _equation(trace, example)
    others = dict.fromkeys(_IN_WORDS[form] for form in map(_form, norms) if form != _form(example))
    read = dict.fromkeys(name for norm in norms for name in s.names_in(*s.terms_of(norm)[1:]))
    labels, text = trace.rules.labels, trace.explanation.text
    at = listed(f"{labels.mention(name)} {text(name)}" for name in read if trace.number(name) is not None)
    cited = citations(trace, {cite.name: cite for norm in norms for cite in norm.cites}.values())
    centile = "The centile is the percentage of a standard normal distribution that lies below z."
    yield Paragraph(" ".join([f"M and S are read from each norm{cited} at {at}.", *others, centile]), small=True)


def _row(trace: Trace, norm: s.Norm) -> Row:
    value, median, spread, z, centile = map(trace.explanation.text, (norm.subject.name, *norm.names))
    skew = "none" if norm.skew is None else short_number(norm.skew)
    return Row(
        [trace.rules.labels.name(norm.subject.name), *map(with_minus, (value, median, spread, skew, z, centile))]
    )


def _form(norm: s.Norm) -> Notation:
    return _PLAIN if norm.skew is None else _LMS if norm.skew else _LOG


def _equation(trace: Trace, norm: s.Norm) -> Equation:
    explanation = trace.explanation
    formula = explanation.formulas[norm.names.z].formula
    worked = [notation(formula, lambda leaf: Word(explanation.worked(leaf)))] if formula else []
    title = f"The z score, worked for {trace.rules.labels.mention(norm.subject.name)}"
    return Equation(title, [_form(norm), *worked], with_minus(explanation.text(norm.names.z)))


def workings(trace: Trace, particulars: ReportDetails) -> Section:
    explanation, is_differential = trace.explanation, bool(standings_in(trace.rules))
    rows, formulas, results, unknown = [], {}, {}, list[str]()
    is_condensed = is_volumetry(trace.rules)
    for name, entry in explanation.formulas.items():
        # Norms have a table of their own, and a score is added up among the rules that fired.
        if name in trace.rules.plan.norms or (isinstance(trace.rules.plan.steps[name], s.Block) and entry.worked):
            continue
        if name in trace.rules.plan.linked:
            continue
        # A differential looks up dozens of chances, and each is printed again in the product that it enters.
        # A volumetry's constants only mark what was given.
        if (is_differential or is_condensed) and isinstance(entry.formula, s.Number):
            continue
        if is_condensed and entry.value is None:
            unknown += [] if trace.is_withheld(name) else [trace.rules.labels.mention(name)]
        elif entry.worked or (entry.value is None and not trace.is_withheld(name)):
            # The error of a ratio or a probability is lopsided, so it is shown only as it bears on a cutoff.
            error = f" ± {amount(entry.error, entry.unit)}" if entry.error and entry.unit not in (None, "%") else ""
            results[name] = explanation.text(name) + ("" if is_condensed else error)
            formula = entry.formula if entry.formula and needs_typesetting(entry.formula) else None
            if formula and not is_condensed:
                formulas[name] = formula
            else:
                worked = entry.worked or why_unknown(trace, name)
                worked = worked.replace(" mm³", "") if is_condensed else worked
                cell = Cell(worked, expression_text(formula)) if formula else worked
                rows.append(Row([trace.rules.labels.name(name), cell, results[name]]))
    rows += _over_lists(trace)
    columns = [Column("Value", width=1.9), Column("Worked out as", width=3), Column("Result", "right", 1.5)]
    columns = _CONDENSED_COLUMNS if is_condensed else columns
    table: list[Block] = [Table(columns, rows)] if rows else []
    table += (
        [Paragraph(f"{'; '.join(unknown)}.", True, "Not worked out, for want of a volume or a norm:")]
        if unknown
        else []
    )
    blocks = [*norm_workings(trace), *table, *equations(trace, formulas, results), *_origins(trace, particulars)]
    return Section("Calculations and inputs", blocks)


def _over_lists(trace: Trace) -> Iterator[Row]:
    """What each count, sum or other value that is taken from a list stands for."""
    labels = trace.rules.labels
    for define in trace.rules.file.all(s.Define):
        if define.aggregate:
            result = f"for each {spoken(define.each)}" if define.each else trace.explanation.text(define.name)
            meaning = capitalised(expression_text(define.aggregate, labels.leaf))
            yield Row([labels.name(define.name) + citations(trace, define.cites), meaning, result])


def _origins(trace: Trace, particulars: ReportDetails) -> list[Block]:
    """Files go by their names alone. The trace and the log have the folders, which say nothing to a reader."""
    origins = defaultdict(list)
    for reading in trace.explanation.inputs.values():
        if reading.origin:
            place = "Entered directly" if reading.origin in NOT_FILES else PureWindowsPath(reading.origin).name
            origins[place + (f" ({reading.tool})" if reading.tool else "")].append(
                trace.rules.labels.mention(reading.name)
            )
    is_one = len(origins) == 1
    parts = [f"{origin}." if is_one else f"{origin}: {listed(names)}." for origin, names in origins.items()]
    if holes := particulars.surface_holes.removesuffix(".0"):
        parts.append(
            f"FreeSurfer mended {holes} surface defects; far more than is usual for a scanner suggests a poor scan."
        )
    return [Paragraph(" ".join(parts), True, "Sources.")] if parts else []


def use_and_limits(trace: Trace) -> Section:
    header = trace.rules.file.header
    blocks: list[Block] = [Paragraph(header.use or "The rule file states no intended use.", small=True)]
    imported = (f"{file.header.name}: {limit}" for file in trace.rules.file.imported for limit in file.header.limits)
    if limits := [*header.limits, *imported]:
        blocks.append(Bullets(limits, small=True))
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


def references_in_brief(trace: Trace) -> Section:
    """Only those that a fired rule cites, under the numbers that the full report gives them."""
    entries = (entry for _, one in with_items(trace) for entry in one.explanation.rules)
    cited = {cite.name for entry in entries if entry.state is RuleState.FIRED for cite in entry.rule.cites}
    sources = enumerate(trace.rules.file.all(s.Source), 1)
    lines = [f"[{at}] {source.citation}" for at, source in sources if source.name in cited]
    return Section("References", [Paragraph("\n".join(lines))] if lines else [])
