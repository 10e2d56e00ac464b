"""Cross-validation in which every choice is made again without the rows that it is tested on."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from plainrule.arrays import Integers
from plainrule.cohorts.folds import without
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import ClassTarget, Kind, Target
from plainrule.engine import RuleSet
from plainrule.errors import PlainruleError
from plainrule.models.base import Learner
from plainrule.models.validation.answers import Answers, Estimates, Results, batch_for, run
from plainrule.models.validation.survival import Risks, horizons_of
from plainrule.parallel import on_cluster, run_all

# About what it costs to start processes and load the libraries in them.
_START_UP_SECONDS = 4


@dataclass(frozen=True, slots=True, eq=False)
class Fold:
    """The rule set learned without `rows`, and what it gave for them."""

    rows: Integers
    rules: RuleSet
    results: Results
    headers: tuple[str, ...]
    size: int


def run_fold(learner: Learner[Kind], study: Study[Kind], rows: Integers) -> Fold:
    try:
        learned = learner.learn(without(study, rows))
    except PlainruleError as error:
        raise PlainruleError("with one fold held out, " + error.message) from error
    headers = tuple(column.header for column in learned.draft.inputs.columns)
    return Fold(rows, learned.rules, run(learned.rules, study.frame.iloc[rows]), headers, learned.draft.size)


def cross_validate(
    learner: Learner[Kind], study: Study[Kind], held_out: Sequence[Integers], jobs: int | None
) -> Iterator[Fold]:
    """The folds in order. Unless `jobs` is given, the first shows whether the rest are worth starting processes for."""
    rest = list(held_out)
    if jobs is None and not on_cluster():
        start = time.process_time()
        yield run_fold(learner, study, rest.pop(0))
        jobs = None if (time.process_time() - start) * len(rest) > 2 * _START_UP_SECONDS else 1
    # A copy leaves the columns already read behind, which would otherwise travel to every process.
    bare = study.only(study.frame.columns)
    yield from run_all([partial(run_fold, learner, bare, rows) for rows in rest], jobs)


def held_out_answers(folds: Sequence[Fold], target: ClassTarget) -> Answers:
    parts = [Answers.of(fold.rules, fold.results, target.meanings) for fold in folds]
    return Answers.joined(parts, [fold.rows for fold in folds])


def held_out_risks(folds: Sequence[Fold], study: Study[Target]) -> Risks:
    batches = (batch_for(fold.rules, study.frame.iloc[fold.rows]) for fold in folds)
    parts = [Risks.of(fold.rules, batch, horizons_of(fold.rules)) for fold, batch in zip(folds, batches, strict=True)]
    return Risks.joined(parts, [fold.rows for fold in folds])


def held_out_estimates(folds: Sequence[Fold], study: Study[Target]) -> Estimates:
    parts = [Estimates.of(fold.rules, batch_for(fold.rules, study.frame.iloc[fold.rows])) for fold in folds]
    return Estimates.joined(parts, [fold.rows for fold in folds])
