"""Choosing a few of a cohort's columns, and learning a rule file from them whose validation includes that choice."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Literal, Unpack

from plainrule.cases.readers.frames import as_inputs
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import ClassTarget
from plainrule.errors import Option, UsageError
from plainrule.models.base import LabelLearner
from plainrule.models.comparison import readable_learners
from plainrule.models.cross_validation import held_out_answers, run_fold
from plainrule.models.finishing import (
    findings_of,
    finished,
)
from plainrule.models.research import selection as nested
from plainrule.models.research.blackboxes import BLACK_BOXES, BlackBox
from plainrule.models.research.results import SelectionResult
from plainrule.models.research.search import EvolutionSettings, SubsetSearch
from plainrule.models.research.selection import FoldSelection
from plainrule.models.validation.assessment import assess, strata_of
from plainrule.models.validation.predictions import answer_columns, fold_column, predictions_table
from plainrule.models.validation.resampling import Resampling
from plainrule.models.validation.results import CohortSummary
from plainrule.reports.cards.selection import selection_document, summary
from plainrule.words import listed
from plainrule.workflows.inputs.options import (
    InputOptions,
    Names,
    Table,
    among,
    as_list,
    refuse_outside,
    selection_of,
)
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.research.cohort import LabelledCohort, StudyOptions, question_of, read_study
from plainrule.workflows.research.outputs import Analysis, ModelCard

_WORD = re.compile(r"[^\W\d_]+|\d+")
# Population, generations and inner repeats. Naive Bayes scores a subset a hundred times as fast as an SVM does.
_EFFORT = dict.fromkeys(["bayes", "bernoulli"], (100, 60, 3))
_EFFORT |= dict.fromkeys(["forest", "adaboost", "boosting"], (20, 5, 1))
_USUAL_EFFORT = 50, 20, 1


class SelectOptions(StudyOptions, total=False):
    measure: str | None
    algorithm: Literal["nsga2", "ga"]
    max_measurements: int
    population: int | None
    generations: int | None
    block: Names
    """Each holds the names, patterns or groups of columns that stay together."""
    blocks_by: Literal["prefix", "suffix"] | None
    """Columns whose first or last word is the same stay together."""
    repeats: int


def select(
    *tables: Table,
    target: str,
    wrapper: str | BlackBox = "bayes",
    learner: str | bool = False,
    progress: Progress = SILENT,
    **options: Unpack[SelectOptions],
) -> Analysis:
    """Search for a few columns that classify well, as `record["columns"]`.

    With `learner`, a family's name or True for the usual one, the result's `card` has rules learned from them.
    """
    selection, question = selection_of(options, SelectOptions.__annotations__), question_of(target, options)
    refuse_outside(options, algorithm=["nsga2", "ga"], blocks_by=["prefix", "suffix"], max_measurements=(1, 200))
    refuse_outside(options, population=(4, 2000), generations=(1, 2000))
    if isinstance(wrapper, str) and wrapper not in BLACK_BOXES:
        raise UsageError(f"there is no `{wrapper}`", f"choose from {listed(BLACK_BOXES)}", Option("wrapper"))
    allow_gaps = options.get("allow_gaps", False)
    resampling = Resampling(**among(options, ("folds", "repeats", "seed", "jobs")))
    cohort, study, review = read_study(as_inputs(tables), question, selection, allow_gaps, progress)
    estimator = _learner(study, learner, allow_gaps, resampling.seed) if learner else None
    search = _search(BLACK_BOXES[wrapper] if isinstance(wrapper, str) else wrapper, options, cohort, study)
    selected, choices = nested.select(study, search, resampling, progress.over)
    record = {"cohort": asdict(review), "columns": selected.columns} | asdict(selected)
    card = estimator and _card(estimator, cohort, study, review, selected, choices[: resampling.folds], selection)
    return Analysis(record, list(summary(selected, review)), partial(selection_document, selected, review), card)


def _search(wrapper: BlackBox, options: SelectOptions, cohort: LabelledCohort, study: Study) -> SubsetSearch:
    population, generations, repeats = _EFFORT.get(wrapper.name, _USUAL_EFFORT)
    evolution = EvolutionSettings(
        options.get("algorithm", "nsga2"),
        options.get("max_measurements", 20),
        options.get("population") or population,
        options.get("generations") or generations,
    )
    blocks = {text: cohort.finder.many([text], Option("block")) for text in as_list(options.get("block", ()))}
    if blocks_by := options.get("blocks_by"):
        free = [header for header in study.frame.columns if not any(header in block for block in blocks.values())]
        blocks |= _blocks_by(free, blocks_by == "prefix")
    return SubsetSearch(wrapper, options.get("measure") or "auc", evolution, blocks, repeats)


def _blocks_by(headers: Sequence[str], prefix: bool) -> dict[str, list[str]]:
    """
    >>> _blocks_by(["rey_copy", "Rey recall", "age"], True), _blocks_by(["time1", "speed1", "time11"], False)
    ({'rey…': ['rey_copy', 'Rey recall']}, {'…1': ['time1', 'speed1']})
    """
    blocks = defaultdict(list)
    for header in headers:
        words = _WORD.findall(header.casefold()) or [header]
        blocks[f"{words[0]}…" if prefix else f"…{words[-1]}"].append(header)
    return {name: members for name, members in blocks.items() if len(members) > 1}


def _learner(study: Study, family: str | bool, allow_gaps: bool, seed: int) -> LabelLearner[ClassTarget]:
    learners = {model.name: model.learner for model in readable_learners(study, seed, allow_gaps)}
    name = family if isinstance(family, str) else "score" if study.target.binary else "tree"
    if name not in learners:
        raise UsageError(
            f"`{name}` is no learner for these classes", f"choose from {listed(learners)}", Option("learner")
        )
    return learners[name]


def _card(
    learner: LabelLearner[ClassTarget],
    cohort: LabelledCohort,
    study: Study,
    review: CohortSummary,
    selected: SelectionResult,
    choices: Sequence[FoldSelection],
    selection: InputOptions,
) -> ModelCard:
    """Each fold learns from the columns that were chosen without its rows."""
    learned = learner.fit_study(study.only(selected.columns))
    folds = [run_fold(learner, study.only(choice.columns), choice.rows) for choice in choices]
    how = f"Nested {len(folds)}-fold cross-validation that repeats the selection of columns, {len(study):,} cases"
    answers, held_out = held_out_answers(folds, study.target), [fold.rows for fold in folds]
    assessment = assess(how, study, answers, held_out, strata_of(cohort.study))
    findings = findings_of(learned.draft, study, review, folds, assessment, allow_gaps=learner.allow_gaps)
    origin = "selection", f"{selected.method} chose {len(selected.features)} of {selected.features_offered} features."
    predictions = predictions_table(study, {**fold_column(held_out), **answer_columns(answers, study.target)})
    rules = finished(learned.rules.file, findings, cohort.study, selection.where, [origin])
    return ModelCard(rules, findings, predictions=predictions)
