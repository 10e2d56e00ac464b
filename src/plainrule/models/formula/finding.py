"""Runs the search on a cohort, which may have gaps and categories."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from plainrule.arrays import Flags, Floats
from plainrule.cohorts.naming import fresh_name
from plainrule.cohorts.study import LEAST_PEOPLE, LEAST_PEOPLE_PER_CLASS, Study
from plainrule.cohorts.target import ClassTarget, NumberTarget
from plainrule.errors import PlainruleError
from plainrule.models.formula.gomea.search import SearchResult, search
from plainrule.models.formula.variables import Indicator, Variable, variables_of
from plainrule.models.validation.results import FrontPoint
from plainrule.rules import syntax as s
from plainrule.rules.names import identifier
from plainrule.rules.phrases import expression_text

_NEARLY_ALL = 0.9


@dataclass(frozen=True, slots=True, eq=False)
class FoundFormula:
    result: SearchResult
    variables: Mapping[str, Variable]
    """The variables that the search was offered, by their names in its formulas."""
    held_out_targets: Floats

    @property
    def used(self) -> dict[str, Variable]:
        """In the order of the table, numbers first."""
        names = s.names_in(self.result.chosen.expression)
        ordered = sorted(self.variables.items(), key=lambda item: isinstance(item[1], Indicator))
        return {name: variable for name, variable in ordered if name in names}

    def front(self, binary: bool) -> tuple[FrontPoint, ...]:
        power = 1 if binary else 0.5
        return tuple(
            FrontPoint(
                candidate.nodes,
                "Log loss" if binary else "Root mean squared error",
                candidate.training_error**power,
                candidate.held_out_error**power,
                expression_text(candidate.expression),
                chosen=candidate == self.result.chosen,
            )
            for candidate in self.result.front
        )


@dataclass(frozen=True, slots=True)
class FormulaSearch:
    evaluations: int | None
    seconds: float | None
    max_nodes: int
    seed: int
    jobs: int

    def on(self, study: Study[NumberTarget | ClassTarget]) -> FoundFormula:
        """Gaps are never filled with one value, since a formula could learn to pick that value out.

        Where many rows have gaps, half the budget finds the columns that matter, with each gap drawn at random from
        its column. The rest goes to the rows that have those columns.
        """
        variables = _named_variables(study)
        complete = _complete(variables)
        if complete.all() or (complete.mean() >= _NEARLY_ALL and _are_enough(study, complete)):
            return self._run(study, variables, complete, 1)
        first = self._run(study, variables, np.ones(len(study), bool), 0.5)
        needed = {variable.column for variable in first.used.values()}
        kept = {
            name: variable
            for name, variable in variables.items()
            if variable.column in needed or not np.isnan(variable.values).any()
        }
        return self._run(study, kept, rows, 0.5) if kept and _are_enough(study, rows := _complete(kept)) else first

    def _run(
        self, study: Study[NumberTarget | ClassTarget], variables: Mapping[str, Variable], rows: Flags, share: float
    ) -> FoundFormula:
        target, random = study.target, np.random.default_rng(self.seed)
        y = (target.quantity.values if isinstance(target, NumberTarget) else target.codes.astype(np.float64))[rows]
        result = search(
            np.column_stack([_filled(variable.values[rows], random) for variable in variables.values()]),
            y,
            list(variables),
            evaluations=self.evaluations and max(1, round(share * self.evaluations)),
            seconds=self.seconds and share * self.seconds,
            max_nodes=self.max_nodes,
            seed=self.seed,
            jobs=self.jobs,
            groups=study.people[rows],
            binary=isinstance(target, ClassTarget),
        )
        return FoundFormula(result, variables, y[result.held_out_rows])


def _named_variables(study: Study[NumberTarget | ClassTarget]) -> dict[str, Variable]:
    named: dict[str, Variable] = {}
    for column in study.columns:
        for variable in variables_of(column):
            wanted = variable.name_from(identifier(column.header))
            named[fresh_name(wanted, named) if wanted in named else wanted] = variable
    if not named:
        raise PlainruleError("a formula needs a number that varies, or a category with 3 cases or more on each side")
    return named


def _complete(variables: Mapping[str, Variable]) -> Flags:
    return np.asarray(~np.any([np.isnan(variable.column.values) for variable in variables.values()], axis=0))


def _are_enough(study: Study[NumberTarget | ClassTarget], rows: Flags) -> bool:
    if isinstance(study.target, NumberTarget):
        return len(np.unique(study.people[rows])) >= LEAST_PEOPLE
    counts = (len(np.unique(study.people[rows & member])) for member in study.target.members.values())
    return min(counts) >= LEAST_PEOPLE_PER_CLASS


def _filled(values: Floats, random: np.random.Generator) -> Floats:
    gaps = np.isnan(values)
    values[gaps] = random.choice(values[~gaps], gaps.sum())
    return values
