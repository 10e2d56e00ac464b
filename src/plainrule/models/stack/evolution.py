"""Layer two by grammatical evolution: NSGA-II breeds one formula for each class, for macro-F1 against size."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

from plainrule import metrics
from plainrule.arrays import Flags, Floats, Integers
from plainrule.models.stack.grammar import Derivation, FormulaTooLargeError, Grammar, read_formula, values_of
from plainrule.models.validation.answers import NO_ANSWER
from plainrule.rules.building import count_nodes

_CROSSOVER = 0.9
_FIRST_DEPTH, _MOST_DEPTH = 10, 15
_LARGEST_CODON = 100_000
_CODONS = 100
_MOST_CHARACTERS = 1000
_PLAIN_ENDINGS = 4
# The best of a dozen rivals leads by one standard error through luck alone.
_STANDARD_ERRORS = 2


@dataclass(frozen=True, slots=True)
class EvolutionBudget:
    population: int
    generations: int
    seed: int


@dataclass(frozen=True, slots=True, eq=False)
class PairEvidence:
    """What layer two learns from."""

    inputs: Floats
    """Classes by the grammar's inputs by rows."""
    labels: Integers
    breeding: Flags
    """The rows that formulas are bred on. The others choose among them."""
    balance: bool


@dataclass(frozen=True, slots=True, eq=False)
class _Gene:
    derivation: Derivation
    values: Floats
    nodes: int


@dataclass(frozen=True, slots=True, eq=False)
class _Individual:
    genes: tuple[_Gene, ...]
    called: Integers
    f1: float
    """On the rows that it was bred on."""

    @property
    def nodes(self) -> int:
        return sum(gene.nodes for gene in self.genes)

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(gene.derivation.text for gene in self.genes)


def highest(standings: Floats) -> Integers:
    """From classes by rows, each row's class. A tie, or a standing that is unknown, gives no answer.

    >>> highest(np.array([[1, 2, np.nan], [3, 2, 1]])).tolist()
    [1, -1, -1]
    """
    is_top = standings == standings.max(axis=0)
    return np.where(is_top.sum(axis=0) == 1, is_top.argmax(axis=0), NO_ANSWER)


def evolve(grammar: Grammar, cases: PairEvidence, budget: EvolutionBudget) -> tuple[str, ...]:
    """A formula for each class: the grammar's plainest, unless bred ones clearly beat it on the other rows."""
    breeder = _Breeder(grammar, cases, budget.seed)
    plain = [breeder.plain(ending) for ending in range(_PLAIN_ENDINGS)]
    population = _ranked([*plain, *(breeder.founder() for _ in range(budget.population - len(plain)))])
    for _ in range(budget.generations):
        children = [breeder.child(population) for _ in range(budget.population)]
        population = _ranked([*population, *children])[: budget.population]
    plainest = max(plain, key=lambda individual: _macro_f1(individual.called, cases, np.ones_like(cases.breeding)))
    front = [population[at] for at in NonDominatedSorting().do(_costs(population), only_non_dominated_front=True)]
    best = max(front, key=lambda candidate: (_macro_f1(candidate.called, cases, ~cases.breeding), -candidate.nodes))
    return (best if _is_clearly_better(best, plainest, cases) else plainest).texts


class _Breeder:
    def __init__(self, grammar: Grammar, cases: PairEvidence, seed: int) -> None:
        self._grammar, self._cases, self._random = grammar, cases, random.Random(seed)
        self._columns = [dict(zip(grammar.inputs, row, strict=True)) for row in cases.inputs]
        self._read = lru_cache(4096)(partial(read_formula, names={name: name for name in grammar.inputs}))

    def plain(self, ending: int) -> _Individual:
        """One of the smallest derivations, for every class alike. In the paper's grammar, a sum or a product."""
        return self._alike(self._grammar.derive(self._grammar.start, iter(()), 0, ending))

    def founder(self) -> _Individual:
        try:
            return self._alike(self._grown(self._grammar.start, _FIRST_DEPTH))
        except FormulaTooLargeError:
            return self.plain(0)

    def child(self, ranked: Sequence[_Individual]) -> _Individual:
        """Breeds two tournament winners: subtree crossover in one class's formula, and then mutation."""
        draw = self._random
        mother, father = (ranked[min(draw.randrange(len(ranked)), draw.randrange(len(ranked)))] for _ in range(2))
        code = draw.randrange(len(mother.genes))
        tree = before = mother.genes[code].derivation
        if draw.random() < _CROSSOVER:
            donors = [derivation for _, derivation in father.genes[code].derivation.subtrees()]
            symbols = {donor.symbol for donor in donors}
            path, old = draw.choice([found for found in tree.subtrees() if found[1].symbol in symbols])
            tree = tree.grafted(path, draw.choice([donor for donor in donors if donor.symbol == old.symbol]))
        path, old = draw.choice(list(tree.subtrees()))
        tree = tree.grafted(path, self._grown(old.symbol, _FIRST_DEPTH - len(path)))
        if tree.depth > max(_MOST_DEPTH, before.depth) or len(tree.text) > _MOST_CHARACTERS:
            return mother
        try:
            return self._individual([*mother.genes[:code], self._gene(code, tree), *mother.genes[code + 1 :]])
        except FormulaTooLargeError:
            return mother

    def _grown(self, symbol: str, depth: int) -> Derivation:
        codons = (self._random.randrange(_LARGEST_CODON) for _ in range(_CODONS))
        return self._grammar.derive(symbol, codons, depth, self._random.randrange(_LARGEST_CODON))

    def _alike(self, derivation: Derivation) -> _Individual:
        return self._individual([self._gene(code, derivation) for code in range(len(self._columns))])

    def _gene(self, code: int, derivation: Derivation) -> _Gene:
        formula = self._read(derivation.text)
        return _Gene(derivation, values_of(formula, self._columns[code]), count_nodes(formula))

    def _individual(self, genes: Sequence[_Gene]) -> _Individual:
        called = highest(np.array([gene.values for gene in genes]))
        return _Individual(tuple(genes), called, _macro_f1(called, self._cases, self._cases.breeding))


def _macro_f1(called: Integers, cases: PairEvidence, rows: Flags) -> float:
    table = metrics.confusion(called[rows], cases.labels[rows], len(cases.inputs))
    if cases.balance:
        table *= rows.sum() / np.maximum(table.sum(axis=1, keepdims=True), 1)
    return float(metrics.f1(table).mean())


def _costs(population: Sequence[_Individual]) -> Floats:
    return np.array([(-individual.f1, individual.nodes) for individual in population])


def _ranked(population: Sequence[_Individual]) -> list[_Individual]:
    """By front, and within a front the least crowded first. Of those with equal costs, only the newest stays."""
    distinct = list({(individual.f1, individual.nodes): individual for individual in population}.values())
    costs = _costs(distinct)
    fronts = (np.sort(front) for front in NonDominatedSorting().do(costs))
    return [
        distinct[at]
        for front in fronts
        for at in front[np.argsort(-calc_crowding_distance(costs[front]), kind="stable")]
    ]


def _is_clearly_better(rival: _Individual, plain: _Individual, cases: PairEvidence) -> bool:
    """By a sign test on the rows that took no part in breeding. A guess is no gain on an honest tie."""
    rows = ~cases.breeding
    labels = cases.labels[rows]
    ours, theirs = (individual.called[rows] for individual in (rival, plain))
    gains = (ours == labels) - np.where(theirs == NO_ANSWER, 1 / len(cases.inputs), theirs == labels)
    if cases.balance:
        gains /= np.bincount(labels)[labels]
    return bool(gains.sum() > _STANDARD_ERRORS * np.linalg.norm(gains))
