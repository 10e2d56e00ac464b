"""Turns the parse tree of a line into clauses with typed values, and gathers those of one statement or rule."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from lark import Token, Transformer_NonRecursive, Tree, v_args
from lark.exceptions import VisitError

from plainrule.rules import syntax as s
from plainrule.rules.calendar import day_number
from plainrule.rules.lines import MAX_NESTING, Line, parse_line, too_deep
from plainrule.rules.names import PLACEHOLDER
from plainrule.rules.phrases import number_text
from plainrule.rules.problems import MistakeError
from plainrule.rules.steps import points_for_steps
from plainrule.words import listed

_TERMINOLOGIES = ("LOINC", "SNOMED", "RadLex")


@dataclass(frozen=True, slots=True)
class Clause:
    """A keyword with what followed it, in the order of its rule in `grammar.lark`."""

    keyword: str
    values: list[Any]
    span: s.Span
    comments: tuple[str, ...] = ()
    placeholders: tuple[s.Name, ...] = ()
    each: str | None = None
    """The item of its `for each`."""


def read_clauses(line: Line, categorical: frozenset[str]) -> list[Clause]:
    """`categorical` holds the names whose values are categories, which tells `sex is male` from `left is right`."""
    clauses = []
    for position, tree in enumerate(parse_line(line)):
        try:
            built: Tree[Any] = _Builder(line, categorical).transform(tree)
        except VisitError as error:
            raise error.orig_exc from None
        if len(line.code) > MAX_NESTING:
            _check_depth([value for value in built.children if isinstance(value, s.Term)], line.span)
        comments, placeholders = () if position else line.comments, _placeholders(line) if built.data == "say" else ()
        values = [value for value in built.children if not isinstance(value, _Each)]
        each = next((value.item for value in built.children if isinstance(value, _Each)), None)
        clauses.append(Clause(str(built.data), values, line.span, comments, placeholders, each))
    return clauses


def _placeholders(line: Line) -> tuple[s.Name, ...]:
    found = (match for match in PLACEHOLDER.finditer(line.code) if match[1] is not None)
    return tuple(
        s.Name(match[1], span=s.Span(line.offset + match.start(), line.offset + match.end())) for match in found
    )


def _check_depth(level: list[s.Term], span: s.Span) -> None:
    for _ in range(MAX_NESTING + 2):
        level = [child for term in level for child in s.children(term)]
        if not level:
            return
    raise too_deep(span)


def _between(first: s.Node, last: s.Node) -> s.Span:
    return s.Span(first.span.start, last.span.end)


@dataclass(frozen=True, slots=True)
class _Text(s.Node):
    """A quoted string or a version."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class _Each:
    item: str


def text_of(value: s.Name | _Text | None) -> str | None:
    return None if value is None else category_of(value)


def category_of(value: s.Name | s.Number | _Text) -> str:
    if isinstance(value, s.Number):
        return number_text(value.value)
    return value.name if isinstance(value, s.Name) else value.text


@v_args(inline=True)
class _Builder(Transformer_NonRecursive[Token, Any]):
    def __init__(self, line: Line, categorical: frozenset[str]) -> None:
        super().__init__()
        self._offset, self._categorical = line.offset, categorical

    def _span(self, first: Token) -> s.Span:
        start = self._offset + (first.start_pos or 0)
        return s.Span(start, start + len(first))

    def __default_token__(self, token: Token) -> Any:
        span = self._span(token)
        match token.type:
            case "NAME":
                return s.Name(str(token), span=span)
            case "NUMBER":
                if not math.isfinite(float(token)):
                    raise MistakeError(span, "this number is too large", "numbers go up to about 1e308")
                return s.Number(float(token), span=span)
            case "STRING":
                return _Text(re.sub(r"\\(.)", r"\1", token[1:-1]), span=span)
        return _Text(str(token), span=span)

    def __default__(self, data: str, children: list[Any], meta: Any) -> Any:
        if data in ("and", "or"):
            return (s.And if data == "and" else s.Or)(tuple(children), span=_between(children[0], children[-1]))
        if data == "not":
            return s.Not(children[0], span=children[0].span)
        return Tree(data, children)

    def text(self, *parts: _Text) -> str:
        return " ".join(part.text for part in parts)

    def names(self, *names: s.Name) -> tuple[s.Name, ...]:
        return names

    def category(self, *parts: Any) -> _Text:
        value = self.quantity(*parts) if len(parts) == 2 else parts[0]
        return _Text(category_of(value), span=value.span)

    def categories(self, *categories: _Text) -> tuple[_Text, ...]:
        return categories

    def series(self, *parts: Any) -> s.Series:
        *numbers, category = parts
        return s.Series(tuple(numbers), text_of(category), span=_between(numbers[0], numbers[-1]))

    def tool(self, name: _Text, version: _Text | None, *settings: Any) -> s.Tool:
        texts = [category_of(part) for part in settings]
        return s.Tool(name.text, text_of(version), tuple(zip(texts[::2], texts[1::2], strict=True)))

    def any_tool(self) -> s.Tool:
        return s.ANY_TOOL

    def number(self, number: s.Number, unit: _Text | None) -> s.Number:
        return s.Number(number.value, unit.text, span=_between(number, unit)) if unit else number

    def quantity(self, minus: _Text | None, number: s.Number) -> s.Number:
        return s.Number(0.0 - number.value, number.unit, span=_between(minus, number)) if minus else number

    def negative(self, minus: _Text, operand: s.Expression) -> s.Expression:
        if isinstance(operand, s.Number):
            return self.quantity(minus, operand)
        return s.Call("negative", (operand,), span=_between(minus, operand))

    def power(self, base: s.Expression, exponent: s.Expression) -> s.Call:
        return s.Call("^", (base, exponent), span=_between(base, exponent))

    def sum(self, first: s.Expression, *rest: Any) -> s.Chain:
        steps = tuple(zip(map(str, rest[::2]), rest[1::2], strict=True))
        return s.Chain(first, steps, span=_between(first, rest[-1]))

    product = sum

    def call(self, function: s.Name, *rest: Any) -> s.Call:
        return s.Call(function.name, rest[:-1], span=_between(function, rest[-1]))

    def probability(self, outcome: _Text, decision: s.Name) -> s.Probability:
        return s.Probability(outcome.text, decision, span=_between(outcome, decision))

    def relation(self, *words: _Text) -> s.Relation:
        return s.Relation(" ".join(["is", *map(str, words)]))

    def test(self, left: s.Expression, negated: _Text | None, relation: s.Relation | None, right: Any) -> s.Condition:
        if isinstance(right, _Text) and relation:
            raise MistakeError(right.span, f"`{relation}` needs a number", "take away the quotes")
        names_category = isinstance(left, s.Name) and left.name in self._categorical
        if not relation and (isinstance(right, _Text) or (names_category and isinstance(right, s.Name | s.Number))):
            return self.among(left, negated, (_Text(category_of(right), span=right.span),))
        return _negated(s.Comparison(left, relation or s.Relation.EQUAL, right, span=_between(left, right)), negated)

    def among(self, left: s.Expression, negated: _Text | None, categories: tuple[_Text, ...]) -> s.Condition:
        span = _between(categories[0], categories[-1])
        return _negated(s.Membership(_subject(left), tuple(map(str, categories)), span=span), negated)

    def missing(self, left: s.Expression, negated: _Text | None) -> s.Condition:
        return _negated(s.Missing(_subject(left), span=left.span), negated)

    def each(self, item: s.Name) -> _Each:
        return _Each(item.name)

    def date(self, written: _Text) -> s.Number:
        try:
            return s.Number(day_number(date.fromisoformat(written.text)), s.DATE, span=written.span)
        except ValueError:
            raise MistakeError(written.span, "there is no such date", "write year-month-day") from None

    def between(self, left: s.Expression, negated: _Text | None, low: s.Expression, high: s.Expression) -> s.Condition:
        if isinstance(low, s.Number) and isinstance(high, s.Number):
            low = replace(low, unit=low.unit or high.unit)
            if low.unit == high.unit and low.value > high.value:
                raise MistakeError(low.span, "this range is empty", "put the lower end first")
        span = _between(left, high)
        ends = ((s.Relation.AT_LEAST, low), (s.Relation.AT_MOST, high))
        return _negated(s.Between(tuple(s.Comparison(left, *end, span=span) for end in ends), span=span), negated)

    def dated(self, left: s.Expression, negated: _Text | None, word: _Text, right: s.Expression) -> s.Condition:
        relation = s.Relation.BELOW if word.text == "before" else s.Relation.ABOVE
        return _negated(s.Comparison(left, relation, right, unit=s.DATE, span=_between(left, right)), negated)

    def includes(self, left: s.Expression, category: _Text) -> s.Includes:
        return s.Includes(_subject(left), (category.text,), span=category.span)

    def quantified(self, word: _Text, earlier: _Text | None, item: s.Name, test: s.Condition) -> s.Quantified:
        count = self.count(earlier, item, s.Not(test, span=test.span) if word.text == "every" else test)
        relation, number = (s.Relation.AT_LEAST, 1.0) if word.text == "any" else (s.Relation.AT_MOST, 0.0)
        return s.Quantified(count, relation, s.Number(number), word=word.text, span=_between(word, test))

    def steps(
        self, weight: s.Number, full: _Text | None, step: s.Number | _Text, subject: s.Name, *rest: Any
    ) -> s.Steps:
        direction, origin, bounds = rest
        falling = direction.children[0].text == "below"
        size = step if isinstance(step, s.Number) else None
        if isinstance(step, _Text) and (step.text == "halving") != falling:
            remedy = "write `doubling` with `above`, and `halving` with `below`"
            raise MistakeError(step.span, "these words point in opposite directions", remedy)
        first, last = bounds.children if bounds else (None, None)
        if isinstance(first, s.Number) and full:
            remedy = "end them with `up to` or `down to`, or take away `full`"
            raise MistakeError(full.span, "full steps count on one side only", remedy)
        if isinstance(first, _Text) and ("down" in first.text) != falling:
            remedy = "write `up to` with `above`, and `down to` with `below`"
            raise MistakeError(first.span, "these words point in opposite directions", remedy)
        ends = (first, last) if isinstance(first, s.Number) else (last, origin) if falling else (origin, last)
        return points_for_steps(weight, subject, size, origin, ends, falling=falling, whole=bool(full))

    def where(self, test: s.Condition) -> s.Condition:
        return test

    keys = names

    def count(self, earlier: _Text | None, items: s.Name, where: s.Condition | None) -> s.Aggregate:
        return s.Aggregate(s.Fold.COUNT, items=items.name, where=where, earlier=bool(earlier), span=items.span)

    def total(self, value: s.Expression, over: Any, where: s.Condition | None) -> s.Aggregate:
        earlier, items = over.children if over else (None, None)
        return s.Aggregate(s.Fold.SUM, value, text_of(items), where=where, earlier=bool(earlier), span=value.span)

    def extreme(self, word: _Text, value: s.Expression, over: Any, where: s.Condition | None) -> s.Aggregate:
        return replace(self.total(value, over, where), fold=s.Fold(word.text))

    def rank(self, keys: tuple[s.Name, ...], where: s.Condition | None) -> s.Aggregate:
        return s.Aggregate(s.Fold.RANK, keys=keys, where=where, span=keys[0].span)

    def picked(
        self, value: s.Name, item: s.Name, word: _Text, keys: tuple[s.Name, ...], where: s.Condition | None
    ) -> s.Aggregate:
        return s.Aggregate(s.Fold(word.text), value, item.name, keys, where, span=_between(value, keys[-1]))

    def placed(self, value: s.Name, word: _Text, item: s.Name) -> s.Aggregate:
        return s.Aggregate(s.Fold(word.text), value, item.name, span=_between(value, item))


def _subject(left: s.Expression) -> s.Name:
    if not isinstance(left, s.Name):
        raise MistakeError(left.span, "only a name can be tested in this way", "put the name of an input here")
    return left


def _negated(condition: s.Condition, negated: _Text | None) -> s.Condition:
    return s.Not(condition, span=condition.span) if negated else condition


@dataclass(slots=True)
class Passage:
    """A statement's or a rule's first clause, with those that follow it."""

    head: Clause
    body: list[Clause] = field(default_factory=list)
    damaged: bool = False

    def each(self, keyword: str) -> list[Clause]:
        return [clause for clause in self.body if clause.keyword == keyword]

    def optional(self, keyword: str) -> Any:
        """The value of a clause that may be given once."""
        found = self.each(keyword)
        if len(found) > 1:
            remedy = "join the conditions with `and` or `or`" if keyword == "when" else "keep one of them"
            raise MistakeError(found[1].span, f"`{keyword}` is given twice", remedy)
        return found[0].values[0] if found else None

    def needed(self, keyword: str, sample: str) -> Any:
        if not self.each(keyword):
            message = f"this `{self.head.keyword}` has no `{keyword}`"
            raise MistakeError(self.head.span, message, f"add a line such as `{keyword} {sample}`")
        return self.optional(keyword)

    @property
    def cites(self) -> tuple[s.Name, ...]:
        return tuple(name for clause in self.each("cite") for name in clause.values[0])

    @property
    def place(self) -> dict[str, Any]:
        """The span and comments, as keyword arguments of a statement."""
        seen: Counter[str] = Counter()
        comments = []
        for clause in (self.head, *self.body):
            comments += [s.Comment(text, clause.keyword, seen[clause.keyword]) for text in clause.comments]
            seen[clause.keyword] += 1
        first = self.head.values[0]
        return {"span": first.span if isinstance(first, s.Node) else self.head.span, "comments": tuple(comments)}

    @property
    def concepts(self) -> tuple[s.Concept, ...]:
        for system, _ in (clause.values for clause in self.each("code")):
            if system.name not in _TERMINOLOGIES:
                remedy = f"codes are from {listed(_TERMINOLOGIES, 'or')}"
                raise MistakeError(system.span, f"`{system.name}` is not a known terminology", remedy)
        return tuple(s.Concept(clause.values[0].name, clause.values[1].text) for clause in self.each("code"))

    @property
    def valued_place(self) -> dict[str, Any]:
        """The same, for what has a value: it may be for each item, and have codes."""
        return self.place | {"each": self.head.each, "concepts": self.concepts}

    @property
    def worded_place(self) -> dict[str, Any]:
        """The same, for what has a `say` line."""
        return self.place | {"placeholders": tuple(name for clause in self.body for name in clause.placeholders)}
