"""Gathers the clauses of a rule file into its statements."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from plainrule.rules import syntax as s
from plainrule.rules.clauses import Clause, Passage, category_of, read_clauses, text_of
from plainrule.rules.lines import Line, needs_format_2, split_lines
from plainrule.rules.names import STATEMENT_WORDS_2, identifier
from plainrule.rules.phrases import number_text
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
        return _attempt(lambda ladder: _bands(ladder, problems), group, problems)
    if build := _BUILDERS.get(group.head.keyword):
        return _attempt((lambda one: expanded(build(one), one)) if group.each("repeat") else build, group, problems)
    whole = Passage(group.head, group.body, damaged=group.head.span == s.NOWHERE)
    return _attempt(lambda block: _block(block, problems), whole, problems)


def _attempt(build: Callable[[Passage], Any], group: Passage, problems: list[Problem]) -> Any:
    try:
        return None if group.damaged else build(group)
    except MistakeError as mistake:
        problems.append(mistake.problem)
        return None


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


def _unit(in_unit: Any) -> str | None:
    return text_of(in_unit.children[0]) if in_unit else None


def _define(group: Passage) -> s.Define:
    name, label, unit, formula = group.head.values
    clauses = [clause for clause in group.body if clause.keyword not in ("cite", "code", "repeat")]
    shape = " ".join(clause.keyword for clause in clauses) + " "
    if bool(formula) == bool(clauses) or not re.fullmatch(r"(when gives )*(otherwise gives )? ?", shape):
        remedy = "write `as FORMULA`, or lines of `when CONDITION gives FORMULA` and a last `otherwise gives FORMULA`"
        raise MistakeError(name.span, f"`{name.name}` needs one formula, or one for each condition", remedy)
    branches = [s.Branch(None, formula)] if formula else []
    for test, result in zip(clauses[::2], clauses[1::2], strict=True):
        branches.append(s.Branch(test.values[0] if test.keyword == "when" else None, result.values[0], span=test.span))
    return s.Define(name.name, text_of(label), _unit(unit), tuple(branches), group.cites, **group.valued_place)


def _bands(group: Passage, problems: list[Problem]) -> s.Define | s.Block:
    """A ladder is a definition if its bands give numbers, and a decision if they give outcomes."""
    name, label, unit, subject = group.head.values
    decides, body = bool(group.each("then")), []
    if group.each("gives") if decides else not group.each("band"):
        remedy = "write lines such as `at most 40 gives 3`, or such as `below 30 then low`, and a last `otherwise`"
        raise MistakeError(name.span, f"the bands of `{name.name}` must all give numbers, or all outcomes", remedy)
    for clause in group.body:
        if clause.keyword == "band":
            relation, cutoff = clause.values
            when = Clause("when", [s.Comparison(subject, relation, cutoff, span=cutoff.span)], clause.span)
            rule = s.Name(
                identifier(f"{relation[3:]} {number_text(cutoff.value)}".replace("-", "minus ")), span=clause.span
            )
            body += (
                [replace(clause, keyword="rule", values=[rule]), when]
                if decides
                else [replace(clause, keyword="when", values=when.values)]
            )
        else:
            body.append(clause)
    if decides:
        return replace(
            _block(Passage(replace(group.head, keyword="decide", values=[name, label]), body), problems), bands=subject
        )
    return replace(_define(Passage(replace(group.head, values=[name, label, unit, None]), body)), bands=subject)


def _table(group: Passage) -> s.Table:
    name, label, unit, keys = group.head.values
    rows = tuple(s.Row(tuple(map(str, row.values[0])), row.values[1], span=row.span) for row in group.each("row"))
    return s.Table(name.name, text_of(label), _unit(unit), keys, rows, group.cites, **group.valued_place)


def _likelihood(group: Passage) -> s.Likelihood:
    name, label, subject = group.head.values
    densities = [s.Density(str(line.values[0]), *line.values[1:], span=line.span) for line in group.each("density")]
    if len(densities) != 2:
        remedy = "give two lines such as `dementia has mean 6000 mm3, sd 1000 mm3`, patients first"
        raise MistakeError(name.span, "a likelihood ratio compares two groups", remedy)
    pair = (densities[0], densities[1])
    return s.Likelihood(name.name, text_of(label), subject, pair, group.cites, **group.place)


def _block(group: Passage, problems: list[Problem]) -> s.Block:
    """The rules that can be read are kept even when others cannot, so that they are checked too."""
    kind = s.Kind(group.head.keyword)
    passage, parts = Passage(group.head), list[Passage]()
    whole, declared = Passage(group.head), list[Passage]()
    for clause in group.body:
        if clause.keyword in ("rule", "otherwise"):
            parts.append(Passage(clause, damaged=clause.span == s.NOWHERE))
        elif clause.span == s.NOWHERE:
            (parts[-1] if parts else passage).damaged = True
        elif clause.keyword == "precedence":
            passage.body.append(clause)
        elif clause.keyword == "outcome":
            passage.body.append(clause)
            declared.append(Passage(clause))
        elif clause.keyword == "code":
            if parts:
                raise MistakeError(clause.span, "a rule has no code", "put it under the `outcome`, or above the rules")
            (declared[-1] if declared else whole).body.append(clause)
            passage.body.append(clause)
        elif parts:
            parts[-1].body.append(clause)
        elif not passage.damaged:
            raise MistakeError(clause.span, f"`{clause.keyword}` needs a rule", "put a line `rule NAME` above it")
    name, label, *unit = group.head.values
    rules = [_attempt(lambda part: expanded(_rule(part, kind), part), part, problems) for part in parts]
    if not parts and not passage.damaged:
        raise MistakeError(name.span, f"`{name.name}` has no rules", "add `rule NAME` with its `when` line")
    outcomes = list(map(_outcome, declared))
    if not all(rules) and not outcomes:
        concluded = [clause.values[0] for clause in group.each("then")]
        outcomes = [s.Outcome(outcome) for outcome in dict.fromkeys(map(category_of, concluded))]
    kept = tuple(rule for copies in rules for rule in copies or ())
    place = whole.valued_place | passage.place
    place["first_rule_wins"] = bool(passage.each("precedence"))
    return s.Block(kind, name.name, text_of(label), kept, tuple(outcomes), _unit(unit and unit[0]), **place)


def _outcome(group: Passage) -> s.Outcome:
    name, label, tone = group.head.values
    return s.Outcome(str(name), text_of(label), tone and s.Tone(str(tone.children[0])), group.concepts, span=name.span)


def _recommendation(clause: Clause) -> s.Recommendation:
    text, within, after = clause.values
    if not within:
        if after:
            raise MistakeError(after.span, "`after` needs a time", f"write it like `in 6 months after {after.name}`")
        return s.Recommendation(text, span=clause.span)
    low, high = within.children
    return s.Recommendation(
        text, (replace(low, unit=low.unit or (high or low).unit), high or low), after, span=clause.span
    )


def _rule(group: Passage, kind: s.Kind) -> s.Rule:
    fallback = group.head.keyword == "otherwise"
    if fallback and group.each("when"):
        raise MistakeError(group.head.span, "`otherwise` takes no condition", "make it a `rule`")
    unconditional = fallback or kind is s.Kind.SCORE
    group.optional("support")
    weighed = [value for clause in group.each("probabilities") for value in clause.values]
    counts = [number.value for clause in group.each("support") for number in clause.values]
    if counts and (counts[0] > counts[1] or not all(count.is_integer() for count in counts)):
        message = "support counts the cases that the rule got right, out of all that it covered"
        raise MistakeError(group.each("support")[0].span, message, "write it like `support 41 of 46`")
    return s.Rule(
        text_of(group.head.values[0]) or "otherwise",
        group.optional("when") if unconditional else group.needed("when", "age is above 60"),
        outcome=str(group.needed("then", "OUTCOME")) if kind is s.Kind.DECIDE else None,
        adds=group.needed("adds", "1") if kind is s.Kind.SCORE else None,
        say=group.optional("say"),
        probabilities=tuple(zip(map(str, weighed[::2]), map(_share, weighed[1::2]), strict=True)),
        support=(int(counts[0]), int(counts[1])) if counts else None,
        cites=group.cites,
        recommendations=tuple(map(_recommendation, group.each("recommend"))),
        title=group.optional("title"),
        **group.worded_place,
    )


def _share(number: s.Number) -> float:
    if number.unit or not 0 <= number.value <= 1:
        raise MistakeError(number.span, "a probability is a number from 0 to 1", "write it like `0.85`")
    return number.value


def _example(group: Passage) -> s.Example:
    given, items = list[s.Given](), list[s.GivenItem]()
    for clause in group.body:
        if clause.keyword == "given_item":
            item, id, *values = clause.values
            items.append(s.GivenItem(item.name, id.text, _given(values), span=item.span))
        elif clause.keyword == "given":
            first, *rest = pairs = _given(clause.values)
            if first.name == "no" and isinstance(first.value, str) and not rest:
                items.append(s.GivenItem(first.value, None, span=first.span))
            else:
                given += pairs
    expectations = tuple(_expectation(clause) for clause in group.each("expect"))
    if not expectations:
        group.needed("expect", "impression is atrophy")
    return s.Example(str(group.head.values[0]), tuple(given), expectations, tuple(items), **group.place)


def _given(values: list[Any]) -> tuple[s.Given, ...]:
    pairs = zip(values[::2], values[1::2], strict=True)
    return tuple(s.Given(name.name, _value(value), span=name.span) for name, value in pairs)


def _value(value: Any) -> s.Number | str:
    return value if isinstance(value, s.Number) else category_of(value)


def _expectation(clause: Clause) -> s.Expectation:
    name, *whose, claim = clause.values
    words = [category_of(word) for part in whose for word in part.children]
    return replace(_claim(name, claim, clause), of=tuple(zip(words[::2], words[1::2], strict=True)))


def _claim(name: s.Name, claim: Any, clause: Clause) -> s.Expectation:
    if claim.data == "bounded":
        relation, number = claim.children
        if relation not in (s.Relation.AT_LEAST, s.Relation.AT_MOST):
            raise MistakeError(
                clause.span, "an example gives the very end of the bounds", "write `is at least` or `is at most`"
            )
        return s.Expectation(name.name, number, bound=relation, span=clause.span)
    if claim.data == "reports":
        findings = tuple(rule.name for rule in claim.children[0] if rule.name != "nothing")
        return s.Expectation(name.name, findings, span=clause.span)
    if claim.data == "about":
        return s.Expectation(name.name, claim.children[0], about=True, span=clause.span)
    value, rule, needs = claim.children
    needed = tuple(need.name for need in needs or ())
    return s.Expectation(name.name, _value(value), rule=text_of(rule), needs=needed, span=clause.span)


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
    "define": _define,
    "table": _table,
    "likelihood": _likelihood,
    "norm": read_norm,
    "reference": read_reference,
    "example": _example,
}
