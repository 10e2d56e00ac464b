"""Prints a syntax tree as canonical text, which is what the content hash covers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import assert_never

from plainrule.rules import syntax as s
from plainrule.rules.phrases import (
    category_text,
    condition_parts,
    condition_text,
    expression_parts,
    leaf_text,
    number_text,
    quoted,
    unit_text,
)
from plainrule.rules.repetition import WordList, folded

_WIDTH = 110

_Clause = tuple[str, str]
"""A keyword of the grammar, and the text of its line or lines."""


IMPORTED = "\nimported file\n\n"
"""Stands between a file's own text and that of each file which it imports."""


def write(file: s.RuleFile) -> str:
    """The file, and then all that it imports, so that the text needs nothing else."""
    return IMPORTED.join(map(write_alone, (file, *file.imported)))


def write_alone(file: s.RuleFile) -> str:
    parts = [
        "\n".join([*file.opening_comments, f"format {file.format}"]),
        "\n\n",
        _layout(_header(file.header), file.header.comments),
    ]
    texts = [(type(statement), statement_text(statement, lists)) for statement, lists in folded(file.statements)]
    for (kind_before, before), (kind, text) in pairwise([(s.Header, ""), *texts]):
        together = kind is kind_before and "\n" not in before + text
        parts += ["\n" if together else "\n\n", text]
    if file.closing_comments:
        parts += ["\n\n", "\n".join(file.closing_comments)]
    return "".join(parts) + "\n"


def statement_text(statement: s.Statement, lists: Iterable[WordList] = ()) -> str:
    head, *clauses = _clauses(statement)
    text = _layout([head, *map(_for_each, lists), *clauses], statement.comments)
    if isinstance(statement, s.Block):
        rules = (
            rule_text(rule, statement.kind, bool(statement.bands), words) for rule, words in folded(statement.rules)
        )
        return "\n".join([text, *(_indented(rule) for rule in rules)])
    return text


def rule_text(rule: s.Rule, kind: s.Kind, is_band: bool = False, lists: Iterable[WordList] = ()) -> str:
    head, *clauses = _rule(rule, kind)
    if is_band and rule.when:
        (_, then), *rest = clauses[1:]
        head, clauses = ("rule", f"{_band(rule.when)} {then}"), rest
    return _layout([head, *map(_for_each, lists), *clauses], rule.comments)


def _for_each(words: WordList) -> _Clause:
    written = (f"{name} {quoted(label)}" if label else name for name, label in words.words)
    return "repeat", _wrapped(f"for each {words.variable} in", _commas(written))


def _band(test: s.Condition) -> str:
    assert isinstance(test, s.Comparison)
    return f"{test.relation.removeprefix('is ')} {' '.join(expression_parts(test.right))}"


def _layout(clauses: Iterable[_Clause], comments: tuple[s.Comment, ...]) -> str:
    """The first clause with the others indented under it, and each comment above its clause."""
    clauses = list(clauses)
    counts = Counter(keyword for keyword, _ in clauses)
    above: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
    for text, keyword, nth in comments:
        # The clause may have been merged into another, as when two `cite` lines become one.
        above[(keyword, min(nth, counts[keyword] - 1)) if counts[keyword] else (clauses[0][0], 0)].append(text)
    seen: Counter[str] = Counter()
    lines: list[str] = []
    for keyword, text in clauses:
        commented = "\n".join([*above[keyword, seen[keyword]], text])
        lines.append(_indented(commented) if lines else commented)
        seen[keyword] += 1
    return "\n".join(lines)


def _indented(text: str) -> str:
    return "  " + text.replace("\n", "\n  ")


def _filled(parts: Iterable[str], width: int = _WIDTH) -> list[str]:
    lines: list[str] = []
    for part in parts:
        if lines and len(lines[-1]) + len(part) < width:
            lines[-1] += f" {part}"
        else:
            lines.append(part)
    return lines


def _wrapped(start: str, parts: list[str]) -> str:
    return "\n    ".join(_filled([f"{start} {parts[0]}", *parts[1:]]))


def _prose(keyword: str, text: str | None, name: str = "") -> list[_Clause]:
    if text is None:
        return []
    start = f"{keyword} {name}".rstrip()
    # Only single spaces between words can become line breaks, since reading joins the lines with one space.
    pieces = _filled(re.split(r"(?<=\S) (?=\S)", text), _WIDTH - len(keyword))
    return [(keyword, f"{start} " + f"\n{' ' * (len(keyword) + 1)}".join(map(quoted, pieces)))]


def _commas(items: Iterable[str]) -> list[str]:
    *most, last = items
    return [*(f"{item}," for item in most), last]


def _names(names: Iterable[s.Name]) -> str:
    return ", ".join(name.name for name in names)


def _cite(cites: tuple[s.Name, ...]) -> list[_Clause]:
    return [("cite", f"cite {_names(cites)}")] if cites else []


def _when(condition: s.Condition | None) -> list[_Clause]:
    return [("when", "when " + "\n".join(condition_parts(condition)))] if condition else []


def _head(keyword: str, name: str, label: str | None, unit: str | None = None, each: str | None = None) -> str:
    kind = "is a date" if unit == s.DATE else unit and f"in {unit_text(unit)}"
    return " ".join(filter(None, [keyword, name, label and quoted(label), each and f"for each {each}", kind]))


def _codes(concepts: tuple[s.Concept, ...], indent: str = "") -> list[_Clause]:
    return [("code", f"{indent}code {system} {quoted(code)}") for system, code in concepts]


def _tool(tool: s.Tool) -> str:
    if tool == s.ANY_TOOL:
        return "measured with any tool"
    version = [f"version {quoted(tool.version)}"] if tool.version else []
    settings = [f"setting {key} {quoted(value)}" for key, value in tool.settings]
    return " ".join([f"measured with {quoted(tool.name)}", *version, *settings])


def _header(header: s.Header) -> Iterator[_Clause]:
    yield "ruleset", f"ruleset {header.name} version {header.version}"
    yield from _prose("title", header.title) + _prose("use", header.use)
    if header.based_on_images:
        yield "based", "based on images"
    for keyword, texts in (("caution", header.cautions), ("limit", header.limits)):
        for text in texts:
            yield from _prose(keyword, text)
    if header.tool:
        yield "measured", _tool(header.tool)
    if header.prevalence:
        yield "prevalence", f"prevalence {leaf_text(header.prevalence)}"
    for key, value in header.origin:
        yield from _prose("origin", value, key)
    for parent in header.parents:
        yield "parent", f"parent {parent.name} version {parent.version} sha256 {quoted(parent.sha256)}"
    yield from _prose("note", header.note)


def _clauses(statement: s.Statement) -> list[_Clause]:
    match statement:
        case s.Import() | s.ItemList() | s.Chart() | s.Promise():
            return _short(statement)
        case s.Source():
            return _prose("source", statement.citation, statement.name)
        case s.Validation():
            return (
                _prose("validation", statement.method) + list(map(_figure, statement.figures)) + _cite(statement.cites)
            )
        case s.Input():
            return [("input", _input(statement)), *_codes(statement.concepts)]
        case s.Require():
            head = _head("require", statement.name, None, each=statement.each)
            head += f" for {_names(statement.targets)}" if statement.targets else ""
            return [("require", head), *_when(statement.when), *_prose("say", statement.say), *_cite(statement.cites)]
        case s.Define() | s.Table():
            lines = _define(statement) if isinstance(statement, s.Define) else _table(statement)
            return [*lines, *_codes(statement.concepts), *_cite(statement.cites)]
        case s.Likelihood():
            return [*_likelihood(statement), *_cite(statement.cites)]
        case s.Norm():
            return list(_norm(statement))
        case s.Reference():
            return [*_reference(statement), *_cite(statement.cites)]
        case s.Block():
            keyword = "bands" if statement.bands else statement.kind
            head = _head(keyword, statement.name, statement.label, statement.unit, statement.each)
            head += f" of {statement.bands.name}" if statement.bands else ""
            outcomes = (line for item in statement.outcomes for line in (_outcome(item), *_codes(item.concepts, "  ")))
            order = [("precedence", "first rule wins")] if statement.first_rule_wins else []
            return [(statement.kind, head), *_codes(statement.concepts), *outcomes, *order]
        case s.Example():
            return list(_example(statement))
        case _:
            assert_never(statement)


def _short(statement: s.Import | s.ItemList | s.Chart | s.Promise) -> list[_Clause]:
    match statement:
        case s.Import():
            pin = f" sha256 {quoted(statement.sha256)}" if statement.sha256 else ""
            return [("import", f"import {statement.name} version {statement.version}{pin}")]
        case s.ItemList():
            each = f" for each {statement.each}" if statement.each else ""
            order = f", in order of {statement.order.name}" if statement.order else ""
            return [("list", f"{_head('list', statement.name, statement.label)} of {statement.item}{each}{order}")]
        case s.Chart():
            return [("chart", f"chart {statement.subject.name}")]
        case s.Promise():
            return [("never", f"never {statement.name}"), *_when(statement.when)]


def _figure(figure: s.Figure) -> _Clause:
    interval = ", interval {} to {}".format(*map(number_text, figure.interval)) if figure.interval else ""
    return "figure", f"figure {quoted(figure.label)} {leaf_text(figure.value)}{interval}"


def _input(declared: s.Input) -> str:
    head = _head("input", declared.name, declared.label, declared.unit, declared.each)
    options = []
    if declared.yes_or_no:
        head += " is yes or no"
    elif declared.categories:
        first, *options = map(category_text, declared.categories)
        head += f" is {'any' if declared.several else 'one'} of {first}"
    if declared.plausible:
        options.append("plausible {} to {}".format(*map(leaf_text, declared.plausible)))
    if declared.error:
        options.append(f"error {leaf_text(declared.error)}")
    if declared.margin:
        options.append(f"widened by {declared.margin.name}")
    if declared.equivalence:
        options.append("where {} is {}".format(*map(leaf_text, declared.equivalence)))
    if declared.optional:
        options.append("if available")
    codes = [f"{category_text(code)} as {category_text(to) if to else 'missing'}" for code, to in declared.codes]
    options += [f"coded {codes[0]}", *codes[1:]] if codes else []
    if declared.column:
        options.append(f"from {quoted(declared.column)}")
    if declared.tool:
        options.append(_tool(declared.tool))
    return "\n    ".join(_filled(_commas([head, *options])))


def _define(define: s.Define) -> Iterator[_Clause]:
    head = _head("bands" if define.bands else "define", define.name, define.label, define.unit, define.each)
    head += f" of {define.bands.name}" if define.bands else ""
    if define.branches[0].when is None:
        first, *rest = expression_parts(define.branches[0].value)
        yield "define", "\n    ".join(_filled([head, f"as {first}", *rest]))
        return
    yield "define", head
    for branch in define.branches:
        start = f"when {condition_text(branch.when)}" if branch.when else "otherwise"
        keyword = start.split()[0]
        start = _band(branch.when) if define.bands and branch.when else start
        yield keyword, _wrapped(f"{start} gives", expression_parts(branch.value))


def _table(table: s.Table) -> Iterator[_Clause]:
    yield "table", f"{_head('table', table.name, table.label, table.unit, table.each)} by {_names(table.keys)}"
    for row in table.rows:
        yield "row", _wrapped(f"row {', '.join(map(category_text, row.categories))} gives", expression_parts(row.value))


def _likelihood(ratio: s.Likelihood) -> Iterator[_Clause]:
    yield "likelihood", f"{_head('likelihood', ratio.name, ratio.label)} of {ratio.subject.name}"
    for density in ratio.densities:
        yield (
            "density",
            f"{category_text(density.group)} has mean {leaf_text(density.mean)}, sd {leaf_text(density.sd)}",
        )


def _norm(norm: s.Norm) -> Iterator[_Clause]:
    yield "norm", f"norm {norm.subject.name} by {_names(filter(None, [norm.age, norm.sex]))}"
    for variant in norm.variants:
        yield from _when(variant.when)
        for keyword, text in (*_curves(variant), *_cite(variant.cites)):
            yield keyword, _indented(text) if variant.when else text


def _curves(norm: s.Norm) -> Iterator[_Clause]:
    def lines(start: str, *each: s.Series | None) -> Iterator[_Clause]:
        for series in filter(None, each):
            whose = f" for {category_text(series.category)}" if series.category else ""
            yield start.split()[0], _wrapped(start, _commas(map(leaf_text, series.numbers))) + whose

    yield from [*lines("ages", norm.ages), *lines("median", *norm.medians), *lines("spread", *norm.spreads)]
    if norm.skew is not None:
        yield "skew", f"skew {number_text(norm.skew)}"
    if scaling := norm.scaling:
        usual, slope = leaf_text(scaling.usual), number_text(scaling.slope)
        yield "scaled", f"scaled by {scaling.size.name} from {usual}, slope {slope}"
    yield from [*lines("corrected by", norm.corrected), *lines("widened by", norm.widened)]
    yield from lines("uncertainty", norm.uncertainty)


def _reference(reference: s.Reference) -> Iterator[_Clause]:
    yield from _prose("reference", reference.description)
    for group in reference.groups:
        yield "group", f"group {category_text(group.name)} has {group.cases} cases" + _tone(group.tone)
    for summary in reference.summaries:
        start = f"summary {summary.name} in {category_text(summary.group)}"
        if summary.counts:
            counts = (f"{category_text(category)} {count}" for category, count in summary.counts)
            yield "summary", _wrapped(f"{start} counts", _commas(counts))
        else:
            yield "summary", start + " is {1}, from {0} to {2}".format(*map(number_text, summary.centiles))
    for trend in reference.trends:
        step = f"for {category_text(trend.step)}" if isinstance(trend.step, str) else f"per {leaf_text(trend.step)}"
        yield "trend", f"trend {trend.name} with {trend.covariate} is {leaf_text(trend.change)} {step}"


def _tone(tone: s.Tone | None) -> str:
    return f", {tone}" if tone else ""


def _outcome(outcome: s.Outcome) -> _Clause:
    return "outcome", _head("outcome", category_text(outcome.name), outcome.label) + _tone(outcome.tone)


def _rule(rule: s.Rule, kind: s.Kind) -> Iterator[_Clause]:
    keyword = "otherwise" if rule.when is None and kind is s.Kind.DECIDE else "rule"
    yield keyword, keyword if rule.name == keyword == "otherwise" else f"{keyword} {rule.name}"
    yield from _when(rule.when)
    if rule.outcome is not None:
        yield "then", f"then {category_text(rule.outcome)}"
    if rule.adds:
        yield "adds", _wrapped("adds", expression_parts(rule.adds))
    yield from _prose("title", rule.title) + _prose("say", rule.say)
    yield from map(_recommendation, rule.recommendations)
    if rule.probabilities:
        shares = (f"{category_text(outcome)} {number_text(share)}" for outcome, share in rule.probabilities)
        yield "probabilities", _wrapped("probabilities", _commas(shares))
    if rule.support:
        yield "support", "support {} of {}".format(*rule.support)
    yield from _cite(rule.cites)


def _recommendation(advice: s.Recommendation) -> _Clause:
    text = f"recommend {quoted(advice.text)}"
    if advice.within:
        low, high = advice.within
        start = number_text(low.value) if low.unit == high.unit else leaf_text(low)
        text += f" in {leaf_text(high)}" if low == high else f" in {start} to {leaf_text(high)}"
    return "recommend", text + (f" after {advice.after.name}" if advice.after else "")


def _given(start: str, given: tuple[s.Given, ...]) -> str:
    return _wrapped(start, _commas([f"{item.name} {_value(item.value)}" for item in given] or ["nothing"]))


def _value(value: s.Number | str) -> str:
    if isinstance(value, s.Number):
        return leaf_text(value)
    return value if value in (s.UNDETERMINED, "missing") else category_text(value)


def _example(example: s.Example) -> Iterator[_Clause]:
    yield "example", f"example {quoted(example.title)}"
    if example.given:
        yield "given", _given("given", example.given)
    for item in example.items:
        if item.id is None:
            yield "given", f"given no {item.name}"
        else:
            yield "given_item", _given(f"given {item.name} {quoted(item.id)} with", item.given)
    for expected in example.expectations:
        name = expected.name + "".join(f" of {item} {quoted(id)}" for item, id in expected.of)
        if isinstance(expected.value, tuple):
            yield "expect", f"expect {name} reports {', '.join(expected.value) or 'nothing'}"
            continue
        about = "about " if expected.about else ""
        by = f" by {expected.rule}" if expected.rule else ""
        needing = f", needing {', '.join(expected.needs)}" if expected.needs else ""
        yield "expect", f"expect {name} {expected.bound or 'is'} {about}{_value(expected.value)}{by}{needing}"
