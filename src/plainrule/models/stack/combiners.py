"""Layer two as statements: the pairs' points, each way to combine them into standings, and the decision."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import expit

from plainrule.arrays import Flags, Floats, Integers
from plainrule.cohorts.naming import fresh_name
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import ClassTarget, TargetClass
from plainrule.models.drafting import draft as parts
from plainrule.models.drafting.draft import Inputs, literal
from plainrule.models.rounding import significant, smoothed_shares
from plainrule.models.score.terms import POINT_DECIMALS, AdditiveScore, evidence_table
from plainrule.models.score.writing import score_rules
from plainrule.models.stack.evolution import EvolutionBudget, PairEvidence, evolve, highest
from plainrule.models.stack.grammar import Grammar, read_formula, values_of
from plainrule.models.stack.layer_one import Pair, points_by_class
from plainrule.models.stack.names import STANDING, points_name
from plainrule.models.stack.networks import BayesianNetwork, held_out_likelihoods
from plainrule.rules import syntax as s
from plainrule.rules.building import commented, count_nodes, defined
from plainrule.rules.names import identifier
from plainrule.rules.phrases import capitalised
from plainrule.words import listed

_LEAST_RANGE_OF_POINTS = 0.05
_MOST_PAIRS_NAMED = 3


@dataclass(frozen=True, slots=True, eq=False)
class Combined:
    statements: Sequence[s.Computed]
    standings: Floats
    """Classes by rows, from the pairs' held-out points."""
    size: int
    explanation: str


@dataclass(frozen=True, eq=False)
class Combiner:
    """It reads only the pairs' held-out points, and never those of the judges that are written."""

    target: ClassTarget
    pairs: Sequence[Pair[AdditiveScore]]
    balance: bool

    @cached_property
    def stems(self) -> list[str]:
        return stems_of(self.target.classes)

    def name_of(self, pair: Pair[AdditiveScore]) -> str:
        return self._points(pair.first, pair.second).name

    def by_vote(self) -> Combined:
        def votes(code: int) -> s.Block:
            wins = (
                s.Rule(f"beats_{self.stems[rival]}", self._beats(code, rival), adds=s.Number(1))
                for rival in self._rivals(code)
                if {code, rival} in telling
            )
            rules = tuple(wins) or (s.Rule("no_votes", None, adds=s.Number(0)),)
            return s.Block(s.Kind.SCORE, *self._standing(code), rules)

        telling = [{pair.first, pair.second} for pair in self.pairs if pair.judge.terms]
        points = np.array([pair.held_out * bool(pair.judge.terms) for pair in self.pairs])
        standings = (points_by_class(self.pairs, points) > 0).sum(axis=1).astype(np.float64)
        explanation = "A class's standing is the number of pairs that it wins."
        return Combined([votes(code) for code in self._codes], standings, 0, explanation)

    def by_grammar(
        self, grammar: Grammar, covariates: Mapping[str, Floats], breeding: Flags, budget: EvolutionBudget
    ) -> Combined:
        points = points_by_class(self.pairs, np.array([pair.held_out for pair in self.pairs]))
        inputs = np.array([[*expit(point), *covariates.values()] for point in points])
        texts = evolve(grammar, PairEvidence(inputs, self.target.codes, breeding, self.balance), budget)
        statements, standings, size = list[s.Computed](), [], 0
        for code, text in enumerate(texts):
            chances = [self._chance(code, rival) for rival in self._rivals(code)]
            names = [*(chance.name for chance in chances), *covariates]
            formula = read_formula(text, dict(zip(grammar.inputs, names, strict=True)))
            statements += [chance for chance in chances if chance.name in s.names_in(formula)]
            statements.append(defined(*self._standing(code), formula))
            standings.append(values_of(formula, dict(zip(names, inputs[code], strict=True))))
            size += count_nodes(formula) // 2
        explanation = "A class's standing is a formula of its chances against each other class. It is no probability."
        return Combined(statements, np.array(standings), size, explanation)

    def by_networks(self, folds: Sequence[Integers]) -> Combined:
        pairs = [pair for pair in self.pairs if pair.judge.terms]
        verdicts = np.array([pair.held_out >= 0 for pair in pairs], bool).reshape(len(pairs), len(self.target.codes))
        counts = np.ones(len(self._codes)) if self.balance else self.target.counts
        priors = [significant(share, 3) for share in counts / counts.sum()]
        networks = [BayesianNetwork.fit(verdicts[:, self.target.codes == code]) for code in self._codes]
        statements: list[s.Computed] = list(map(self._verdict, pairs))
        weights = [s.Name(f"{stem}_weight") for stem in self.stems]
        for code, network in enumerate(networks):
            tables = list(self._tables(code, network, pairs))
            factors = _chain("*", [s.Number(priors[code]), *(s.Name(table.name) for table in tables)])
            statements += [*tables, defined(weights[code].name, f"Weight of {self._phrase(code)}", factors)]
        statements.append(defined("all_weights", "Weight of all classes", _chain("+", weights)))
        shares = (_chain("/", [weight, s.Name("all_weights")]) for weight in weights)
        statements += [defined(*self._standing(code), share) for code, share in enumerate(shares)]
        standings = np.array(priors)[:, None] * held_out_likelihoods(verdicts, self.target.codes, folds)
        size = sum(len(table) for network in networks for table in network.tables)
        explanation = "A class's weight is its share of people, times the chance of each pair's verdict in that class."
        return Combined(statements, standings, size, explanation)

    def _verdict(self, pair: Pair[AdditiveScore]) -> s.Block:
        name, points = self._verdict_name(pair), s.Name(self.name_of(pair))
        first, second = (self.target.classes[code] for code in (pair.first, pair.second))
        rules = (
            s.Rule("favours_first", s.Comparison(points, s.Relation.AT_LEAST, s.Number(0)), self.stems[pair.first]),
            s.Rule("favours_second", None, self.stems[pair.second]),
        )
        outcomes = tuple(
            s.Outcome(self.stems[code], capitalised(self._phrase(code))) for code in (pair.first, pair.second)
        )
        return s.Block(s.Kind.DECIDE, name, f"Verdict between {first.phrase} and {second.phrase}", rules, outcomes)

    def _tables(self, code: int, network: BayesianNetwork, pairs: Sequence[Pair[AdditiveScore]]) -> Iterator[s.Table]:
        for pair, parents, chances in zip(pairs, network.parents, network.tables, strict=True):
            keys = [*(pairs[parent] for parent in parents), pair]
            states = product(*((self.stems[key.second], self.stems[key.first]) for key in keys))
            rows = (
                s.Row(state, s.Number(chance)) for state, chance in zip(states, chances.ravel().tolist(), strict=True)
            )
            between = f"{self._phrase(pair.first)} and {self._phrase(pair.second)}"
            yield s.Table(
                f"{self._verdict_name(pair)}_in_{self.stems[code]}",
                f"Chance in {self._phrase(code)} of this verdict between {between}",
                None,
                tuple(s.Name(self._verdict_name(key)) for key in keys),
                tuple(rows),
            )

    def _verdict_name(self, pair: Pair[AdditiveScore]) -> str:
        return f"{self.stems[pair.first]}_or_{self.stems[pair.second]}"

    def _chance(self, code: int, rival: int) -> s.Define:
        points = self._points(code, rival)
        formula = s.Call("logistic", (points if code < rival else s.Call("negative", (points,)),))
        label = f"Chance of {self._phrase(code)} rather than {self._phrase(rival)}"
        return defined(f"{self.stems[code]}_over_{self.stems[rival]}", label, formula)

    def _beats(self, code: int, rival: int) -> s.Condition:
        side = s.Relation.ABOVE if code < rival else s.Relation.BELOW
        return s.Comparison(self._points(code, rival), side, s.Number(0))

    def _points(self, code: int, rival: int) -> s.Name:
        return s.Name(points_name(self.stems[min(code, rival)], self.stems[max(code, rival)]))

    def _standing(self, code: int) -> tuple[str, str]:
        return self.stems[code] + STANDING, f"Standing of {self._phrase(code)}"

    def _phrase(self, code: int) -> str:
        return self.target.classes[code].phrase

    def _rivals(self, code: int) -> list[int]:
        return [item for item in self._codes if item != code]

    @property
    def _codes(self) -> range:
        return range(len(self.target.classes))


def stems_of(classes: Sequence[TargetClass]) -> list[str]:
    """What each class is called within a name."""
    stems: list[str] = []
    for category in classes:
        stems.append(fresh_name(identifier(category.phrase).rstrip("_"), stems))
    return stems


def _chain(symbol: str, terms: Sequence[s.Expression]) -> s.Expression:
    return s.Chain(terms[0], tuple((symbol, term) for term in terms[1:])) if terms[1:] else terms[0]


def as_written(pair: Pair[AdditiveScore], X: Floats) -> Pair[AdditiveScore]:
    """The pair with its slope and shift worked into short numbers, and without the terms that count for nothing."""
    terms = [term.scaled(pair.slope).rounded() for term in pair.judge.terms]
    ranges = np.ptp(evidence_table(terms, X), axis=0)
    kept = tuple(term for term, bounds in zip(terms, ranges, strict=True) if bounds >= _LEAST_RANGE_OF_POINTS)
    intercept = round(bool(kept) * pair.slope * pair.judge.intercept + pair.shift, POINT_DECIMALS) + 0.0
    held_out = pair.held_out if kept else np.full(len(X), intercept)
    return Pair(pair.first, pair.second, AdditiveScore(intercept, kept), 1.0, 0.0, held_out)


def points_block(name: str, pair: Pair[AdditiveScore], study: Study, inputs: Inputs, allow_gaps: bool) -> s.Block:
    first, second = (study.target.classes[code] for code in (pair.first, pair.second))
    declared = [inputs[study.columns[term.column]] for term in pair.judge.terms]
    rules = score_rules(pair.judge, declared, allow_gaps)
    return s.Block(s.Kind.SCORE, name, f"Points for {first.phrase} against {second.phrase}", tuple(rules))


def highest_wins(
    target: ClassTarget, stems: Sequence[str], standings: Floats, pairs: Sequence[Pair[AdditiveScore]]
) -> s.Block:
    """`standings` are the cohort's held-out ones, which say how often each answer is right. A tie meets no rule.

    A class that no measurement tells from any other, and that never stood highest, gets no rule.
    """
    called, names, rules = highest(standings), [s.Name(stem + STANDING) for stem in stems], []
    told = {code for pair in pairs if pair.judge.terms for code in (pair.first, pair.second)}
    for code, category in enumerate(target.classes):
        if told and code not in told and code not in called:
            continue
        counts = np.bincount(target.codes[called == code], minlength=len(stems))
        right, covered = int(counts[code]), int(counts.sum())
        record = (
            f"In the cohort, this answer was right for {right} of the {covered} cases that got it."
            if covered
            else "No case of the cohort got this answer, so nothing is known of how often it is right."
        )
        rules.append(
            s.Rule(
                f"{stems[code]}_highest",
                parts.all_of([s.Comparison(names[code], s.Relation.ABOVE, it) for it in names if it != names[code]]),
                category.outcome,
                say=f"{literal(capitalised(category.phrase))} stands highest of the {len(stems)} classes. {record}",
                probabilities=tuple(zip(target.meanings, smoothed_shares(counts.tolist()), strict=True)),
                support=(right, covered) if covered else None,
            )
        )
    return parts.decision(target, rules)


def cautions(target: ClassTarget, pairs: Sequence[Pair[AdditiveScore]]) -> Iterator[str]:
    phrases = [category.phrase for category in target.classes]
    yield f"It chooses among these {len(phrases)} classes only. A case of any other still gets one of them."
    if silent := [f"{phrases[pair.first]} from {phrases[pair.second]}" for pair in pairs if not pair.judge.terms]:
        more = len(silent) - _MOST_PAIRS_NAMED
        named = listed([*silent[:_MOST_PAIRS_NAMED], *([f"{more} more such pairs"] if more > 0 else [])], "or")
        yield f"No measurement was found that tells {named}. Do not rely on a choice between them."


def explained(statement: s.Computed, *lines: str) -> s.Computed:
    keyword = statement.kind.value if isinstance(statement, s.Block) else "define"
    return replace(statement, comments=commented(keyword, "\n".join(lines)))
