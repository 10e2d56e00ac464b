"""Interleaved multistart: ever larger populations take turns, so that nobody has to choose a population size."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import count
from time import monotonic
from typing import Self

import numpy as np

from plainrule.models.gomea.compiling import Floats, Integers
from plainrule.models.gomea.linkage import entropies, linked_subsets, similarities
from plainrule.models.gomea.mixing import improve
from plainrule.models.gomea.template import Genes, Template, random_leaves
from plainrule.models.gomea.workspace import EVALUATIONS, NODES_COMPUTED, Elites, Workspace

_FIRST_POPULATION, _LARGEST_POPULATION = 128, 16384
_GENERATIONS_PER_TURN = 4
# Mutation keeps a population from ever converging, so it ends when a generation lowers its cost by less than this.
_LEAST_PROGRESS = 0.01
# After each generation the best replace the worst. The published method has no selection; on small budgets it pays.
_REPLACED_SHARE = 1 / 3
# The budget is looked at after this many formulas, and a thread is not worth waking for fewer than the second.
_BATCH, _LEAST_SHARE = 256, 8
_FRESH_LEAVES = 256


@dataclass(frozen=True, slots=True)
class Budget:
    evaluations: float
    deadline: float

    @classmethod
    def of_seconds(cls, seconds: float) -> Self:
        return cls(np.inf, monotonic() + seconds)

    def is_spent(self, evaluations: int) -> bool:
        return evaluations >= self.evaluations or monotonic() >= self.deadline


class _Population:
    def __init__(self, genes: Genes) -> None:
        self.genes = genes
        self.first_entropies = entropies(genes.symbols)
        self.costs = np.full(len(genes.symbols), np.inf)
        self.typical_cost = np.inf
        self.generations = 0
        self.stalled = False

    def close_generation(self, random: np.random.Generator) -> None:
        before, self.typical_cost = self.typical_cost, float(np.mean(np.log(self.costs)))
        self.stalled = before - self.typical_cost < _LEAST_PROGRESS
        self.generations += 1
        ranked = np.argsort(self.costs, kind="stable")
        replaced = int(_REPLACED_SHARE * len(ranked))
        for array in self.genes:
            array[ranked[len(ranked) - replaced :]] = array[ranked[:replaced]]


@dataclass(frozen=True, slots=True)
class Evolution:
    """One search. It has a workspace for each thread, and its course does not depend on how many there are."""

    template: Template
    column_chances: Floats
    workspaces: tuple[Workspace, ...]
    threads: Executor
    random: np.random.Generator

    @property
    def evaluations(self) -> int:
        return sum(int(work.tally[EVALUATIONS]) for work in self.workspaces)

    @property
    def nodes_computed(self) -> int:
        return sum(int(work.tally[NODES_COMPUTED]) for work in self.workspaces)

    def run(self, budget: Budget) -> Elites:
        for population in self._turns():
            for _ in self._generation(population):
                if budget.is_spent(self.evaluations):
                    return self.workspaces[0].elites
        raise AssertionError("the turns never end")

    def _turns(self) -> Iterator[_Population]:
        """Each population has one generation for every few of the next smaller one, until it stalls or is overtaken."""
        living: list[_Population] = []
        sizes = (min(_FIRST_POPULATION << doublings, _LARGEST_POPULATION) for doublings in count())
        while True:
            for rank in count():
                if rank == len(living):
                    living.append(_Population(self._random_genes(next(sizes))))
                yield living[rank]
                if living[rank].generations % _GENERATIONS_PER_TURN:
                    break
            living = [
                each
                for rank, each in enumerate(living)
                if not each.stalled and all(each.typical_cost <= larger.typical_cost for larger in living[rank:])
            ]

    def _random_genes(self, members: int) -> Genes:
        return self.template.random_genes(members, self.column_chances, self.random)

    def _generation(self, population: _Population) -> Iterator[None]:
        """Improve every member, pausing after each batch."""
        parents = Genes(population.genes.symbols.copy(), population.genes.constants.copy())
        subsets = linked_subsets(similarities(entropies(parents.symbols), population.first_entropies), self.random)
        fresh = random_leaves((_FRESH_LEAVES,), self.column_chances, self.random)
        members = len(population.costs)
        for start in range(0, members, _BATCH):
            self._improve(population, range(start, min(start + _BATCH, members)), parents, subsets, fresh)
            yield
        population.close_generation(self.random)

    def _improve(self, population: _Population, batch: range, parents: Genes, subsets: Integers, fresh: Genes) -> None:
        seeds = self.random.integers(2**63, size=len(batch), dtype=np.uint64)
        first, *others = busy = self.workspaces[: max(1, len(batch) // _LEAST_SHARE)]

        def take_share(thread: int) -> None:
            share = slice(len(batch) * thread // len(busy), len(batch) * (thread + 1) // len(busy))
            members = slice(batch[share].start, batch[share].stop)
            offspring = Genes(population.genes.symbols[members], population.genes.constants[members])
            improve(busy[thread], offspring, population.costs[members], seeds[share], parents, subsets, fresh)

        shares = [self.threads.submit(take_share, thread) for thread in range(1, len(busy))]
        take_share(0)
        # Merging in the members' order settles ties as one thread would.
        for work, share in zip(others, shares, strict=True):
            share.result()
            first.elites.absorb(work.elites)
