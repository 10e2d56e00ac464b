"""Gathers the clauses of a rule file into its statements."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from plainrule.rules import syntax as s
from plainrule.rules.clauses import Clause, Passage, read_clauses, text_of
from plainrule.rules.computed import attempt, read_bands, read_block, read_define, read_likelihood, read_table
from plainrule.rules.examples import read_example
from plainrule.rules.lines import Line, needs_format_2, split_lines
from plainrule.rules.names import STATEMENT_WORDS_2
from plainrule.rules.populations import read_norm, read_reference
from plainrule.rules.problems import MAX_PROBLEMS, MistakeError, Problem, RuleError
from plainrule.rules.repetition import expanded
from plainrule.words import listed

MAX_FILE_CHARACTERS = 5_000_000

_CATEGORICAL = re.compile(
    r'^[ \t]*(?:decide\s+(\w+)|input\s+(\w+)\s*(?:"(?:[^"\\\n]|\\.)*"\s*)?(?:for\s+each\s+\w+\s+)?is\b(?!\s+a\s+date))',
    re.MULTILINE,
)
_RULE_WORDS = {"when", "say", "support", "cite", "repeat"}
_ALLOWED = {
    "ruleset": {"title", "use", "caution", "limit", "measured", "prevalence", "origin", "parent", "note", "based"},
    "validation": {"figure", "cite"},
    "input": {"measured", "code", "repeat"},
    "require": {"when", "say", "cite"},
    "define": {"when", "otherwise", "gives", "cite", "code", "repeat"},
    "never": {"when", "repeat"},
    "bands": {"band", "otherwise", "gives", "then", "outcome", "say", "recommend", "cite", "code"},
    "table": {"row", "cite", "code"},
    "likelihood": {"density", "cite"},
    "norm": {"ages", "median", "spread", "skew", "scaled", "corrected", "widened", "uncertainty", "cite", "when"},
    "reference": {"group", "summary", "trend", "cite"},
    "decide": {"outcome", "rule", "otherwise", "then", "probabilities", "recommend", "code", *_RULE_WORDS}
    | {"title", "precedence"},
    "findings": {"rule", "recommend", "code", *_RULE_WORDS},
    "score": {"rule", "adds", "code", *_RULE_WORDS},
    "example": {"given", "given_item", "expect"},
}
_INSTEAD = {
    ("findings", "then"): 'word the finding with `say "..."`',
    ("score", "then"): "give the points with `adds`",
    ("define", "then"): "give the value with `gives`",
}


@dataclass(frozen=True, slots=True)
class Parsed:
    """As much of a file as could be read. `damaged` names the statements that could not."""

    file: s.RuleFile
    problems: list[Problem]
    damaged: frozenset[str]


def parse(text: str, file: str) -> Parsed:
    """Read `text`, whose line ends must be newlines."""
    if len(text) > MAX_FILE_CHARACTERS:
        message = f"the file is larger than the limit of {MAX_FILE_CHARACTERS:,} characters"
        raise RuleError([Problem(s.NOWHERE, message, "split it into several rule sets")], text[:200], file)
    problems: list[Problem] = []
    *lines, end = split_lines(text)
    format = _format_of(lines[0] if lines else end, text, file)
    lines = lines if format == 1 else [replace(line, format=format) for line in lines]
    categorical = frozenset(decision or name for decision, name in _CATEGORICAL.findall(text))
    statements: list[s.Header | s.Statement] = []
    damaged: set[str] = set()
    for group in _groups(lines[1:], categorical, problems):
        built = _statement(group, problems)
        if format == 1:
            problems += _beyond_format_1(built)
        if built:
            statements += built if isinstance(built, list) else [built]
        else:
            name = str(getattr(group.head.values[0], "name", group.head.keyword))
            damaged.update(s.NormNames.of(name) if group.head.keyword == "norm" else [name])
    if len(problems) >= MAX_PROBLEMS:
        raise RuleError(problems, text, file)
    headers = [statement for statement in statements if isinstance(statement, s.Header)]
    if len(headers) != 1 and "ruleset" not in damaged:
        span = headers[1].span if headers else lines[0].span
        problems.append(Problem(span, "a file needs exactly one `ruleset` line", "write `ruleset NAME version 1.0.0`"))
    body = tuple(statement for statement in statements if not isinstance(statement, s.Header))
    header = headers[0] if headers else s.Header("unnamed", "0.0.0")
    return Parsed(s.RuleFile(header, body, lines[0].comments, end.comments, format), problems, frozenset(damaged))


def _beyond_format_1(built: object) -> Iterator[Problem]:
    if isinstance(built, s.Norm) and built.when:
        yield needs_format_2(built.span, "a norm with `when`").problem
    for rule in built.rules if isinstance(built, s.Block) else ():
        yield from [needs_format_2(rule.span, "a rule with a `title`").problem] if rule.title else []


def _format_of(first: Line, text: str, file: str) -> int:
    words = first.code.split()
    if words in (["format", "1"], ["format", "2"]):
        return int(words[1])
    if len(words) == 2 and words[0] == "format" and words[1].isdigit() and words[1].strip("0"):
        problem = Problem(
            first.span, f"this file is in format {words[1][:9]}", "upgrade plainrule, which reads formats 1 and 2"
        )
    else:
        problem = Problem(first.span, "a rule file starts with its format", "make `format 2` the first line")
    raise RuleError([problem], text, file)


def _statement(group: Passage, problems: list[Problem]) -> Any:
    if group.head.keyword == "bands":
        return attempt(lambda ladder: read_bands(ladder, problems), group, problems)
    if build := _BUILDERS.get(group.head.keyword):
        return attempt((lambda one: expanded(build(one), one)) if group.each("repeat") else build, group, problems)
    whole = Passage(group.head, group.body, damaged=group.head.span == s.NOWHERE)
    return attempt(lambda block: read_block(block, problems), whole, problems)


def _groups(lines: Iterable[Line], categorical: frozenset[str], problems: list[Problem]) -> list[Passage]:
    groups: list[Passage] = []
    for clause in _clauses(lines, categorical, problems):
        if clause.keyword in STATEMENT_WORDS_2:
            groups.append(Passage(clause, damaged=clause.span == s.NOWHERE))
        elif groups and (clause.span == s.NOWHERE or clause.keyword in _ALLOWED.get(groups[-1].head.keyword, ())):
            groups[-1].body.append(clause)
            groups[-1].damaged |= clause.span == s.NOWHERE
        elif clause.span != s.NOWHERE and not (groups and groups[-1].damaged):
            homes = (
                listed(
                    (f"`{head}`" for head, words in _ALLOWED.items() if clause.keyword in words and head != "bands"),
                    "or",
                )
                or "`bands`"
            )
            instead = _INSTEAD.get((groups[-1].head.keyword if groups else "", clause.keyword))
            remedy = f"{instead}, or move it under {homes}" if instead else f"move it under {homes}"
            problems.append(Problem(clause.span, "this line does not belong here", remedy))
            if groups:
                groups[-1].body.append(Clause("", [], s.NOWHERE))
                groups[-1].damaged = True
    return groups


def _clauses(lines: Iterable[Line], categorical: frozenset[str], problems: list[Problem]) -> Iterator[Clause]:
    """A line that cannot be read gives a clause with no place, so that what depends on it is not blamed too."""
    for line in lines:
        if len(problems) >= MAX_PROBLEMS:
            return
        try:
            yield from read_clauses(line, categorical)
        except MistakeError as mistake:
            problems.append(mistake.problem)
            keyword, name, *_ = [*re.findall(r"\w+", line.code[:200]), "", ""]
            meant = re.fullmatch(r"did you mean `(\w+)`\?", mistake.problem.help)
            if meant and mistake.problem.span.start == line.span.start:
                keyword = meant[1]
            yield Clause(keyword, [s.Name(keyword if keyword == "ruleset" else name)], s.NOWHERE)


def _format(group: Passage) -> None:
    raise MistakeError(group.head.span, "`format` is given twice", "keep one rule set in each file")


def _header(group: Passage) -> s.Header:
    name, version = group.head.values
    return s.Header(
        name.text,
        _version(version),
        title=group.optional("title"),
        use=group.optional("use"),
        cautions=tuple(clause.values[0] for clause in group.each("caution")),
        limits=tuple(clause.values[0] for clause in group.each("limit")),
        tool=group.optional("measured"),
        prevalence=group.optional("prevalence"),
        origin=tuple((clause.values[0].name, clause.values[1]) for clause in group.each("origin")),
        parents=tuple(s.Parent(*map(str, clause.values)) for clause in group.each("parent")),
        note=group.optional("note"),
        based_on_images=bool(group.each("based")),
        **group.place,
    )


def _version(version: Any) -> str:
    if not re.fullmatch(r"\d+\.\d+\.\d+", version.text):
        raise MistakeError(version.span, "a version is three numbers", "write it like `1.0.0`")
    return str(version)


def _import(group: Passage) -> s.Import:
    name, version, sha256 = group.head.values
    return s.Import(name.text, _version(version), text_of(sha256), **group.place)


def _list(group: Passage) -> s.ItemList:
    name, label, item, order = group.head.values
    return s.ItemList(name.name, text_of(label), item.name, group.head.each, order, **group.place)


def _source(group: Passage) -> s.Source:
    name, citation = group.head.values
    return s.Source(name.name, citation, **group.place)


def _validation(group: Passage) -> s.Validation:
    figures = tuple(
        s.Figure(label.text, value, (low.value, high.value) if low else None)
        for label, value, low, high in (clause.values for clause in group.each("figure"))
    )
    return s.Validation(group.head.values[0], figures, group.cites, **group.place)


def _input(group: Passage) -> s.Input:
    name, label, *parts = group.head.values
    options = {str(part.data): part.children for part in parts}
    if len(options) < len(parts):
        raise MistakeError(group.head.span, f"`{name.name}` is given the same option twice", "keep one of them")
    codes = [str(code) for code in options.get("coded", [])]
    choices = options.get("one_of") or options.get("any_of", [()])
    return s.Input(
        name.name,
        text_of(label),
        unit=s.DATE if "a_date" in options else text_of(options.get("in_unit", [None])[0]),
        categories=s.YES_OR_NO if "yes_or_no" in options else tuple(map(str, choices[0])),
        yes_or_no="yes_or_no" in options,
        several="any_of" in options,
        equivalence=tuple(options.get("equivalence", ())) or None,
        optional="optional" in options,
        margin=options.get("margin", [None])[0],
        plausible=tuple(options.get("plausible", ())) or None,
        error=options.get("error", [None])[0],
        codes=tuple((code, None if to == "missing" else to) for code, to in zip(codes[::2], codes[1::2], strict=True)),
        column=text_of(options.get("column", [None])[0]),
        tool=options.get("measured_by", [group.optional("measured")])[0],
        **group.valued_place,
    )


def _require(group: Passage) -> s.Require:
    name, targets = group.head.values
    when = group.needed("when", "age is at least 55 years")
    return s.Require(
        name.name, when, targets or (), group.optional("say"), group.cites, group.head.each, **group.worded_place
    )


def parse_condition(text: str, categorical: Iterable[str], file: str) -> s.Condition:
    """Read one condition, such as one that chooses rows."""
    try:
        first, *others = read_clauses(Line(f"when {text}", -len("when "), ()), frozenset(categorical))
        if others:
            raise MistakeError(s.Span(0, len(text)), "this is more than a condition", "write it like `age is above 60`")
    except MistakeError as mistake:
        raise RuleError([mistake.problem], text, file) from None
    condition: s.Condition = first.values[0]
    return condition


_BUILDERS: dict[str, Callable[[Passage], Any]] = {
    "format": _format,
    "ruleset": _header,
    "import": _import,
    "list": _list,
    "chart": lambda group: s.Chart(group.head.values[0], **group.place),
    "never": lambda group: s.Promise(group.head.values[0].name, group.needed("when", "a is above b"), **group.place),
    "source": _source,
    "validation": _validation,
    "input": _input,
    "require": _require,
    "define": read_define,
    "table": read_table,
    "likelihood": read_likelihood,
    "norm": read_norm,
    "reference": read_reference,
    "example": read_example,
}
