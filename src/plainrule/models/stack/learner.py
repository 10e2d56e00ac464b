"""Several diagnoses at once: a small model for each pair of classes, and a second layer that weighs them together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.utils.metaestimators import available_if

from plainrule.arrays import Floats
from plainrule.cohorts.columns import Column
from plainrule.cohorts.folds import held_out_rows
from plainrule.cohorts.naming import fresh_name
from plainrule.cohorts.roles import name_and_unit
from plainrule.cohorts.study import Study
from plainrule.errors import Option, PlainruleError, UsageError
from plainrule.models.base import Classifier
from plainrule.models.drafting.draft import Draft, Inputs
from plainrule.models.families import COMBINERS, LAYERS
from plainrule.models.formula.variables import Variable, variables_of
from plainrule.models.score.learner import from_points
from plainrule.models.score.terms import AdditiveScore
from plainrule.models.stack.combiners import (
    Combined,
    Combiner,
    as_written,
    cautions,
    explained,
    highest_wins,
    points_block,
    stems_of,
)
from plainrule.models.stack.evolution import EvolutionBudget, highest
from plainrule.models.stack.grammar import Grammar, in_one_line, paper_grammar
from plainrule.models.stack.layer_one import FOLDS, LayerOne, Pair, PairModels
from plainrule.models.stack.names import STANDING
from plainrule.models.stack.networks import MOST_NODES
from plainrule.rules import syntax as s
from plainrule.rules.names import identifier
from plainrule.words import listed

_EVIDENCE = "evidence"
_METHOD = (
    "A {} for each pair of classes, combined by {} on their out-of-fold outputs (after García-Gutiérrez et al. 2022)."
)


@dataclass(repr=False, eq=False)
class Stack(Classifier):
    """García-Gutiérrez and others (2022). With two classes there is one pair, and nothing to combine.

    `layer` is `svm` or `score`, each on at most `max_measurements` columns, which `evolve_features` has NSGA-II narrow
    first. `combine` is `grammar`, `bayes` or `vote`. Only the first reads `grammar` (its text, by default the
    paper's), `population`, `generations` and `covariates`, which are columns such as age and sex that layer one then
    leaves alone. With `balance`, a rare class counts as much as a common one.
    """

    several_classes = True

    combine: str = "grammar"
    layer: str = "svm"
    max_measurements: int = 5
    evolve_features: bool = False
    balance: bool = True
    covariates: Sequence[str] = ()
    grammar: str | None = None
    population: int = 100
    generations: int = 30

    @available_if(lambda self: len(getattr(self, "classes_", ())) > 2)  # type: ignore[untyped-decorator]
    def decision_function(self, X: pd.DataFrame | ArrayLike) -> Floats:
        """The standing of each of `classes_`. Unlike `predict_proba`, it ranks the cases that got one answer."""
        standings = self._computed(X, *(stem + STANDING for stem in stems_of(self._classes.classes)))
        return standings[:, np.argsort(self._classes.positions)]

    def draft(self, study: Study) -> Draft:
        self._check(study)
        # Layer one makes hundreds of small fits, each cheaper than scikit-learn's checks on it.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return self._of_two(study) if study.target.binary else self._of_several(study)

    def _check(self, study: Study) -> None:
        for name, choices in (("combine", COMBINERS), ("layer", LAYERS)):
            if getattr(self, name) not in choices:
                raise UsageError(f"{name} is {listed(choices, 'or')}, not `{getattr(self, name)}`")
        if min(self.max_measurements, self.population, self.generations) < 1:
            raise UsageError("the most measurements, the population and the generations are each at least 1")
        classes = len(study.target.classes)
        if (self.covariates or self.grammar is not None) and (self.combine != "grammar" or classes == 2):
            raise UsageError(
                Option("grammar")
                + " and "
                + Option("covariates")
                + " need three or more classes, and "
                + Option("combine")
                + " grammar"
            )
        if self.combine == "bayes" and classes * (classes - 1) // 2 > MOST_NODES:
            raise UsageError(
                f"`{study.target.header}` has {classes} classes, and an exact network is within reach for at most 7",
                "use " + Option("combine") + " grammar",
            )
        if not study.target.counts.all():
            absent = study.target.classes[int(study.target.counts.argmin())]
            raise PlainruleError(
                f"no case is left of {absent.phrase}", "add cases, or leave that class out with " + Option("where")
            )

    def _layer_one(self, study: Study) -> LayerOne[AdditiveScore]:
        if not study.columns:
            raise PlainruleError("no column is left for the pairs' models", "add one that is no covariate")
        seed = self.random_state
        judges = PairModels(study, self.layer, self.max_measurements, self.evolve_features, self.allow_gaps, seed)
        return LayerOne(
            judges.fit, judges.price, study.arrays()[0], study.target.codes, held_out_rows(study, FOLDS, seed)
        )

    def _of_two(self, study: Study) -> Draft:
        layer, target = self._layer_one(study), study.target
        pair = as_written(layer.pair(1, 0, balance=False), layer.X)
        inputs = Inputs.of(_columns([pair], study), study, [_EVIDENCE])
        logic = (
            explained(points_block(_EVIDENCE, pair, study, inputs, self.allow_gaps), *self._on_points),
            *from_points(_EVIDENCE, pair.judge, layer.X, target, self.operating_point, self.allow_gaps),
        )
        method = f"A {LAYERS[self.layer]}, sized and calibrated on held-out cases. Two classes need no second layer."
        return Draft("stack", method, inputs, logic, size=len(pair.judge.terms))

    def _of_several(self, whole: Study) -> Draft:
        covariates, rivals = self._covariates(whole), len(whole.target.classes) - 1
        text = paper_grammar(rivals, len(covariates)) if self.grammar is None else self.grammar
        grammar = Grammar(text, rivals, len(covariates))
        study = whole.only(column for column in whole.frame.columns if column not in self._covariate_headers)
        layer = self._layer_one(study)
        combiner = Combiner(
            study.target, [as_written(pair, layer.X) for pair in layer.pairs(self.balance)], self.balance
        )
        return self._written(study, combiner, self._combined(combiner, study, grammar, covariates), covariates)

    def _written(self, study: Study, combiner: Combiner, combined: Combined, covariates: dict[str, Variable]) -> Draft:
        """Only the pairs and the covariates that layer two reads."""
        read = s.names_in(*(term for statement in combined.statements for term in s.terms_of(statement)))
        pairs = {name: pair for pair in combiner.pairs if (name := combiner.name_of(pair)) in read}
        covariates = {name: variable for name, variable in covariates.items() if name in read}
        columns = [*_columns(list(pairs.values()), study), *(covariate.column for covariate in covariates.values())]
        inputs = Inputs.of(
            columns, study, [*pairs, *covariates, *(statement.name for statement in combined.statements)]
        )
        scores = [points_block(name, pair, study, inputs, self.allow_gaps) for name, pair in pairs.items()]
        logic = (
            *(block if at else explained(block, *self._on_points) for at, block in enumerate(scores)),
            *(
                variable.definition(name, inputs[variable.column], self.allow_gaps, True)
                for name, variable in covariates.items()
            ),
            explained(combined.statements[0], combined.explanation),
            *combined.statements[1:],
            highest_wins(study.target, combiner.stems, combined.standings, combiner.pairs),
        )
        return Draft(
            "stack",
            _METHOD.format(LAYERS[self.layer], COMBINERS[self.combine]),
            inputs,
            logic,
            size=sum(len(pair.judge.terms) for pair in pairs.values()) + combined.size,
            settings={} if self.grammar is None else {"grammar": in_one_line(self.grammar)},
            cautions=tuple(cautions(study.target, combiner.pairs)),
        )

    def _combined(
        self, combiner: Combiner, study: Study, grammar: Grammar, covariates: dict[str, Variable]
    ) -> Combined:
        if self.combine == "vote":
            return combiner.by_vote()
        if self.combine == "bayes":
            return combiner.by_networks(held_out_rows(study, FOLDS, self.random_state))
        values = {
            name: np.nan_to_num(variable.values, nan=float(np.nanmean(variable.values)))
            for name, variable in covariates.items()
        }
        breeding = np.isin(np.arange(len(study)), held_out_rows(study, 2, self.random_state)[0])
        budget = EvolutionBudget(self.population, self.generations, self.random_state)
        combined = combiner.by_grammar(grammar, values, breeding, budget)
        if (
            all(pair.judge.terms for pair in combiner.pairs)
            and not np.isin(highest(combined.standings), study.target.codes).any()
        ):
            raise PlainruleError(
                "the grammar gives no case of the cohort an answer, since its formulas tie or have no finite value",
                "add an alternative such as `x0 * x1`",
            )
        return combined

    def _covariates(self, study: Study) -> dict[str, Variable]:
        found: dict[str, Variable] = {}
        for header in self._covariate_headers:
            column = study.read(header) if header in study.frame.columns else None
            if not isinstance(column, Column):
                raise UsageError(
                    f"the covariate `{header}` is {column.reason if column else 'no column'}", "leave it out"
                )
            for variable in variables_of(column):
                found[fresh_name(variable.name_from(identifier(name_and_unit(header).stem)), found)] = variable
        return found

    @property
    def _covariate_headers(self) -> Sequence[str]:
        return [self.covariates] if isinstance(self.covariates, str) else self.covariates

    @property
    def _on_points(self) -> list[str]:
        return [
            "Points are natural log-odds for the first class of a pair, were the case one of those two.",
            "A value beyond the range that is counted counts as its nearer end.",
            *(["A missing measurement adds nothing."] if self.allow_gaps else []),
        ]


def _columns(pairs: Sequence[Pair[AdditiveScore]], study: Study) -> list[Column]:
    return [study.columns[at] for at in sorted({term.column for pair in pairs for term in pair.judge.terms})]
