"""Builds an example from its `given` and `expect` clauses."""

from dataclasses import replace
from typing import Any

from plainrule.rules import syntax as s
from plainrule.rules.clauses import Clause, Passage, category_of, text_of
from plainrule.rules.problems import MistakeError


def read_example(group: Passage) -> s.Example:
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
