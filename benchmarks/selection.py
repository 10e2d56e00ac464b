"""Subsets scored a second by NSGA-II on 330 × 200, against pymoo with `cross_val_score`, in CPU time on one thread.

Both sides use the same classifier, folds and measure, on subsets of at most 20 columns.
Name wrappers as arguments to run only those.
"""

import sys
import time
from dataclasses import replace

import numpy as np
from measuring import Ratio
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import ElementwiseProblem
from pymoo.operators.crossover.ux import UniformCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.optimize import minimize
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from plainrule.cohorts.preparation.matrices import TrainTestSplit
from plainrule.metrics import MEASURES
from plainrule.models.research.blackboxes import BLACK_BOXES, configured
from plainrule.models.research.search import EvolutionSettings, SubsetMating, evolve, fitness
from plainrule.models.validation.resampling import on_one_thread

ROWS, COLUMNS, MOST = 330, 200, 20
SLOW = ("forest", "adaboost", "boosting")

random = np.random.default_rng(0)
y = np.arange(ROWS) % 2
X = random.normal(size=(ROWS, COLUMNS)) + 0.7 * y[:, None] * (np.arange(COLUMNS) < 8)
FOLDS = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))


class Peer(ElementwiseProblem):
    def __init__(self, classifier):
        super().__init__(n_var=COLUMNS, n_obj=2, xl=0, xu=1, vtype=bool)
        self.classifier, self.subsets, self.scores = classifier, [], []

    def _evaluate(self, subset, out, *args, **kwargs):
        score = 0
        if subset.any():
            score = cross_val_score(self.classifier, X[:, subset], y, cv=FOLDS, scoring="accuracy").mean()
            self.subsets.append(subset.copy())
            self.scores.append(score)
        out["F"] = [1 - score, subset.sum()]


def peer(classifier, population, generations):
    problem = Peer(classifier)
    founders = SubsetMating(np.ones(COLUMNS), MOST, 0).founders(population)
    algorithm = NSGA2(population, sampling=founders, crossover=UniformCrossover(), mutation=BitflipMutation())
    minimize(problem, algorithm, ("n_gen", generations), seed=0)
    return problem


def scorer(wrapper):
    return fitness(wrapper, [TrainTestSplit.of(X, y, rows, 2) for _, rows in FOLDS], MEASURES["accuracy"], 0)


def ours(wrapper, population, generations):
    return evolve(scorer(wrapper), np.ones(COLUMNS), ROWS, EvolutionSettings("nsga2", MOST, population, generations), 0)


def timed(side, *arguments):
    start = time.process_time()
    return on_one_thread(lambda: side(*arguments)), time.process_time() - start


def race(name):
    wrapper = replace(BLACK_BOXES[name], estimator=GaussianNB()) if name == "bayes" else BLACK_BOXES[name]
    usual = SVC(gamma="auto") if name == "svm" else configured(wrapper.estimator, ROWS, 0)
    naive = name in ("bayes", "bernoulli")
    size = (100, 3) if naive else (8, 1) if name in SLOW else (40, 3)
    problem, peer_seconds = timed(peer, usual, *size)
    fronts, our_seconds = timed(ours, wrapper, *((100, 60) if naive else size))
    gap = np.abs(on_one_thread(lambda: scorer(wrapper)(np.array(problem.subsets))) - problem.scores).max()
    each = our_seconds / fronts[-1].tried, peer_seconds / len(problem.scores)
    print(Ratio(f"select with {name}, one subset", "pymoo with cross_val_score", *each, target=100 if naive else 2))
    print(f"  on the peer's {len(problem.scores)} subsets, the scores differ by at most {gap:.1g}")


if __name__ == "__main__":
    for wrapper in sys.argv[1:] or BLACK_BOXES:
        race(wrapper)
