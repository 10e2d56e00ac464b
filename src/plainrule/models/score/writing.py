"""Fitted terms as rules that read aloud, and as weights for the model card."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from plainrule.arrays import Floats
from plainrule.cohorts.labels import in_sentence
from plainrule.cohorts.naming import fresh_name
from plainrule.engine.wording import with_unit
from plainrule.models.drafting.draft import all_of, any_of
from plainrule.models.score.terms import (
    AdditiveScore,
    AnyTerm,
    Bands,
    Categories,
    Doubling,
    FullSteps,
    Slope,
    WholeTerm,
)
from plainrule.models.validation.weights import WeightedTerm
from plainrule.rules import syntax as s
from plainrule.rules.names import identifier
from plainrule.rules.phrases import condition_text, counted, expression_text, number_text
from plainrule.rules.steps import points_for_steps

Measurement = s.Input | s.Define
"""What a term reads: an input, or a sum of inputs."""


def score_rules(score: AdditiveScore, declared: Sequence[Measurement], allow_gaps: bool) -> list[s.Rule]:
    """The intercept, and then the terms. `declared` holds what each term reads."""
    start = f"Every case starts from {number_text(score.intercept)} points."
    first = s.Rule("starting_point", None, adds=s.Number(score.intercept), say=start)
    return _named([first, *term_rules(score.terms, declared, allow_gaps)])


def term_rules(terms: Sequence[AnyTerm], declared: Sequence[Measurement], allow_gaps: bool) -> list[s.Rule]:
    """With `allow_gaps`, a missing measurement adds nothing."""
    rules = []
    for term, read in zip(terms, declared, strict=True):
        known = [s.Not(gap) for gap in _gaps_in(read)] if allow_gaps else []
        for rule in _rules(term, read, is_one_of_two=declared.count(read) > 1):
            tests = rule.when.terms if isinstance(rule.when, s.And) else filter(None, [rule.when])
            rules.append(replace(rule, when=all_of([*known, *tests])))
    return _named(rules)


def points_rules(
    terms: Sequence[WholeTerm], declared: Sequence[Measurement], for_gaps: Sequence[int] | None
) -> list[s.Rule]:
    """`for_gaps` holds what each term adds without its measurement. Otherwise a gap leaves only bounds."""
    rules = []
    for read in dict.fromkeys(declared):
        places = [at for at, other in enumerate(declared) if other == read]
        rules += term_rules([terms[at] for at in places], [read] * len(places), allow_gaps=for_gaps is not None)
        if for_gaps and (points := sum(for_gaps[at] for at in places)):
            rules.append(s.Rule(f"{read.name}_missing", any_of(_gaps_in(read)), adds=s.Number(float(points))))
    return _named(rules) or [s.Rule("no_items", None, adds=s.Number(0.0))]


def _gaps_in(read: Measurement) -> list[s.Missing]:
    names = [read.name] if isinstance(read, s.Input) else s.names_in(*s.terms_of(read))
    return [s.Missing(s.Name(name)) for name in names]


def _named(rules: Sequence[s.Rule]) -> list[s.Rule]:
    named: list[s.Rule] = []
    for rule in rules:
        named.append(replace(rule, name=fresh_name(rule.name, (other.name for other in named))))
    return named


def _rules(term: AnyTerm, read: Measurement, is_one_of_two: bool) -> Iterator[s.Rule]:
    if isinstance(term, Categories | Bands):
        for points, name, tests in _groups(term, read):
            if points:
                yield s.Rule(identifier(f"{read.name} {name}"), all_of(tests), adds=s.Number(points))
    else:
        side = "low" if term.weight < 0 else "high"
        yield s.Rule(f"{side}_{read.name}" if is_one_of_two else read.name, None, adds=_steps(term, read))


def _groups(term: Categories | Bands, read: Measurement) -> list[tuple[float, str, list[s.Condition]]]:
    """The points, a name and the tests of each band or group of categories, from the fewest points to the most."""
    subject, groups = s.Name(read.name), list[tuple[float, str, list[s.Condition]]]()
    if isinstance(term, Bands):
        for points, ends in zip(term.points, pairwise([None, *term.cutoffs, None]), strict=True):
            sides = zip((s.Relation.AT_LEAST, s.Relation.BELOW), ends, strict=True)
            tests = [s.Comparison(subject, how, s.Number(end, read.unit)) for how, end in sides if end is not None]
            test = tests[0] if term.points[0] < term.points[-1] else tests[-1]
            groups.append((points, f"{test.relation[3:]} {expression_text(test.right).split()[0]}", [*tests]))
    elif isinstance(read, s.Input):
        for points in set(term.points):
            names = tuple(name for name, same in zip(read.categories, term.points, strict=True) if same == points)
            groups.append((points, names[0], [s.Membership(subject, names)]))
    return sorted(groups, key=lambda group: group[0])


def _steps(term: Slope | Doubling | FullSteps, read: Measurement) -> s.Steps:
    def number(value: float) -> s.Number:
        return s.Number(value, read.unit)

    return points_for_steps(
        s.Number(abs(term.weight)),
        s.Name(read.name),
        None if isinstance(term, Doubling) else number(term.step),
        number(term.origin if isinstance(term, FullSteps) else term.centre),
        (number(term.low), number(term.high)),
        falling=term.weight < 0,
        whole=isinstance(term, FullSteps),
    )


def opposite_effects(
    terms: Sequence[AnyTerm], declared: Sequence[Measurement], alone: Sequence[float], subject: str
) -> Iterator[str]:
    """A sentence for each term whose points, taken `alone`, have a negative association with the `subject`."""
    for term, read, association in zip(terms, declared, alone, strict=True):
        if association < 0:
            name = in_sentence(read.label or read.name)
            if isinstance(term, Categories):
                adding = f"{name} “{_groups(term, read)[-1][1]}”"
            else:
                rise = term.points[-1] - term.points[0] if isinstance(term, Bands) else term.weight
                adding = f"{'lower' if rise < 0 else 'higher'} {name}"
            yield (
                f"Opposite effect: {adding} adds points for {subject}, but taken alone it speaks against {subject} in "
                "the cohort. It corrects for other items, and is not to be read as a risk factor."
            )


def weighted_terms(
    terms: Sequence[AnyTerm],
    declared: Sequence[Measurement],
    alone: Sequence[float],
    X: Floats,
    allow_gaps: bool,
    log_odds_per_point: float | None = None,
) -> Iterator[WeightedTerm]:
    """Each weight with its column of the design. A gap that is allowed counts as the column's mean."""
    for term, read, association in zip(terms, declared, alone, strict=True):
        known = ~np.isnan(X[:, term.column])
        for words, weight, values in _weights(term, read, term.evidence(X[known, term.column])):
            column = np.full(len(X), values.mean() if allow_gaps else np.nan)
            column[known] = values
            points = f" ({counted(round(weight), 'point')})" if log_odds_per_point else ""
            label = f"{read.label or read.name}{words}{points}"
            yield WeightedTerm(label, weight * (log_odds_per_point or 1), column, opposite=association < 0)


def _weights(term: AnyTerm, read: Measurement, added: Floats) -> Iterator[tuple[str, float, Floats]]:
    def worded(tests: list[s.Condition]) -> str:
        return " and ".join(condition_text(test).removeprefix(f"{read.name} is ") for test in tests)

    if isinstance(term, Categories | Bands):
        (least, _, reference), *others = (group for group in _groups(term, read) if (added == group[0]).any())
        for points, _, tests in others:
            yield f": {worded(tests)}, against {worded(reference)}", points - least, (added == points).astype(float)
    else:
        step = "doubling" if isinstance(term, Doubling) else with_unit(number_text(term.step), read.unit)
        if term.weight < 0:
            step = "halving" if isinstance(term, Doubling) else f"{step} less"
        yield f", for each {step}", abs(term.weight), added / abs(term.weight)
