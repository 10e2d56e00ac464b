"""Builds the statements that compute something: blocks of rules, bands, definitions, tables and likelihoods."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from plainrule.rules import syntax as s
from plainrule.rules.clauses import Clause, Passage, category_of, text_of
from plainrule.rules.names import identifier
from plainrule.rules.phrases import number_text
from plainrule.rules.problems import MistakeError, Problem
from plainrule.rules.repetition import expanded


def read_block(group: Passage, problems: list[Problem]) -> s.Block:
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
    rules = [attempt(lambda part: expanded(_rule(part, kind), part), part, problems) for part in parts]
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


def read_bands(group: Passage, problems: list[Problem]) -> s.Define | s.Block:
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
            read_block(Passage(replace(group.head, keyword="decide", values=[name, label]), body), problems),
            bands=subject,
        )
    return replace(read_define(Passage(replace(group.head, values=[name, label, unit, None]), body)), bands=subject)


def read_define(group: Passage) -> s.Define:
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


def read_table(group: Passage) -> s.Table:
    name, label, unit, keys = group.head.values
    rows = tuple(s.Row(tuple(map(str, row.values[0])), row.values[1], span=row.span) for row in group.each("row"))
    return s.Table(name.name, text_of(label), _unit(unit), keys, rows, group.cites, **group.valued_place)


def read_likelihood(group: Passage) -> s.Likelihood:
    name, label, subject = group.head.values
    densities = [s.Density(str(line.values[0]), *line.values[1:], span=line.span) for line in group.each("density")]
    if len(densities) != 2:
        remedy = "give two lines such as `dementia has mean 6000 mm3, sd 1000 mm3`, patients first"
        raise MistakeError(name.span, "a likelihood ratio compares two groups", remedy)
    pair = (densities[0], densities[1])
    return s.Likelihood(name.name, text_of(label), subject, pair, group.cites, **group.place)


def _unit(in_unit: Any) -> str | None:
    return text_of(in_unit.children[0]) if in_unit else None


def attempt(build: Callable[[Passage], Any], group: Passage, problems: list[Problem]) -> Any:
    try:
        return None if group.damaged else build(group)
    except MistakeError as mistake:
        problems.append(mistake.problem)
        return None
