"""Learning a rule file from a cohort, with its validation and its model card."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Unpack

from sklearn.base import clone

from plainrule.cases.readers.frames import as_inputs
from plainrule.cohorts.folds import held_out_rows
from plainrule.cohorts.study import Study, has_classes, has_number, has_times
from plainrule.cohorts.target import Target
from plainrule.engine import RuleSet
from plainrule.errors import Option, UsageError
from plainrule.models.base import LabelLearner, Learner
from plainrule.models.cross_validation import Fold, cross_validate, held_out_answers, held_out_estimates, held_out_risks
from plainrule.models.drafting.draft import Draft
from plainrule.models.families import FAMILIES, Family
from plainrule.models.finishing import (
    findings_of,
    finished,
    revised,
)
from plainrule.models.survival import SURVIVAL
from plainrule.models.validation.assessment import Strata, assess, strata_of
from plainrule.models.validation.predictions import (
    Predicted,
    answer_columns,
    estimate_columns,
    fold_column,
    predictions_table,
)
from plainrule.models.validation.resampling import spreads
from plainrule.models.validation.results import Validation
from plainrule.models.validation.survival import assess_risks
from plainrule.parallel import on_cluster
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
from plainrule.workflows.inputs.reading import Inputs
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.research.cohort import (
    CohortOptions,
    LabelledCohort,
    StudyOptions,
    measured,
    question_of,
    read_whole,
    with_predictors,
)
from plainrule.workflows.research.outputs import CARD_FORMATS, ModelCard
from plainrule.workflows.research.times import TimeOptions, target_header, time_reader
from plainrule.workflows.rulesets import load
from plainrule.writer import refuse_to_overwrite

REPEATS = 3
_FAMILIES = FAMILIES | {SURVIVAL.name: SURVIVAL}
_SMALL_ROWS, _SMALL_CELLS = 1000, 25_000


@dataclass(frozen=True, slots=True)
class LearningPlan:
    family: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Parameters of the family's estimator."""
    folds: int = 5
    seed: int = 0
    jobs: int | None = None
    repeats: int | None = None
    """By default, several where the folds are cheap and their luck matters."""


class FitOptions(StudyOptions, TimeOptions, total=False):
    sensitivity: float | None
    specificity: float | None
    miss_cost: float | None
    name: str | None
    parent: str | Path | RuleSet | None
    note: str | None
    repeats: int | None


class LearnOptions(FitOptions, total=False):
    """The settings of all the families. Each takes only its own, which `FAMILIES` lists."""

    adjust_for: Names
    leaf_size: int
    select: bool
    max_measurements: int
    direction: Mapping[str, str] | Names
    evaluations: int
    seconds: float
    max_nodes: int
    combine: Literal["grammar", "bayes", "vote"]
    layer: Literal["svm", "score"]
    evolve_features: bool
    balance: bool
    covariates: Names
    grammar: str
    population: int
    generations: int


def learn(
    family: str, *cohort: Table, target: str | None = None, progress: Progress = SILENT, **options: Unpack[LearnOptions]
) -> ModelCard:
    """Learn and validate a rule set. No file is written until the card's `save` is called.

    `survival` takes `time`, `event` and `horizon` in place of `target`.
    """
    if not isinstance(family, str) or family not in _FAMILIES:
        raise UsageError(f"`learn` first takes the family, {listed(_FAMILIES, 'or')}, and then the cohort")
    settings, is_time = _FAMILIES[family].settings, family == SURVIVAL.name
    target = target_header(target, options, is_time=is_time)
    selection = selection_of(options, [*FitOptions.__annotations__, *(setting.name for setting in settings)])
    refuse_outside(options, **{setting.name: (1, math.inf) for setting in settings if setting.kind == "count"})
    cutoffs = list(among(options, ("sensitivity", "specificity", "miss_cost")))
    if is_time and cutoffs:
        raise UsageError("a risk over time has no cutoff", "leave out " + Option(cutoffs[0]))
    chosen = among(options, ["allow_gaps", *(["horizon"] if is_time else cutoffs), *(one.name for one in settings)])
    chosen |= {one.name: as_list(chosen[one.name]) for one in settings if one.kind == "columns" and one.name in chosen}
    method = LearningPlan(family, chosen, **among(options, ("folds", "seed", "jobs", "repeats")))
    check_folds_and_name(method.folds, options.get("name"))
    return _learned(as_inputs(cohort), question_of(target, options), method, options, selection, progress)


def _learned(
    inputs: Inputs,
    question: CohortOptions,
    method: LearningPlan,
    options: FitOptions,
    selection: InputOptions,
    progress: Progress,
) -> ModelCard:
    parent = load(given) if (given := options.get("parent")) else None
    family = _FAMILIES[method.family]
    whole = read_whole(inputs, selection, progress)
    read = time_reader(whole, question, options) if family is SURVIVAL else family.load().target_of
    cohort: LabelledCohort[Target] = measured(whole, question, read)
    learner, named = _learner(family, method, question, cohort)
    study, review = with_predictors(cohort, question, named, learner.allow_gaps)
    for note in (*review.notes, *review.cautions):
        progress.note(note)
    learned = learner.fit_study(study)
    repeats = _repeats(learner, study, method, progress) if method.folds else []
    folds, strata = [fold for repeat in repeats for fold in repeat], strata_of(cohort.study)
    validated = [_validation(repeat, study, None if at else strata, learned.draft) for at, repeat in enumerate(repeats)]
    validation = validated[0][0] if folds else None
    findings = findings_of(learned.draft, study, review, folds, validation, allow_gaps=learner.allow_gaps)
    for caution in findings.review.cautions[len(review.cautions) :]:
        progress.note(caution)
    file = revised(learned.rules.file, options.get("name"), parent, options.get("note"), is_validated=bool(folds))
    rules = finished(file, findings, cohort.study, selection.where)
    if not folds:
        return ModelCard(rules, findings, parent)
    findings = replace(findings, repeats=spreads([found.measures for found, _ in validated]))
    return ModelCard(rules, findings, parent, predictions_table(study, *(columns for _, columns in validated)))


def card_paths(
    output: Path, formats: Sequence[str], inputs: Inputs, parent: str | Path | RuleSet | None, force: bool = False
) -> dict[str, Path]:
    """Where the cards go, beside the rule file. Raises if anything given would be lost."""
    if unknown := set(formats) - {*CARD_FORMATS, "none"}:
        raise UsageError(
            f"there is no format `{min(unknown)}`", f"choose from {', '.join(CARD_FORMATS)} and none", Option("card")
        )
    if output.is_dir():
        raise UsageError(f"{output} is a folder", f"name a file, such as {output / 'model.rules'}")
    paths = {form: output.with_suffix(f".card.{form}") for form in formats if form != "none"}
    for path in (output, *paths.values()):
        refuse_to_overwrite(path, *inputs, *([parent] if isinstance(parent, str | Path) else []), force=force)
    return paths


def check_folds_and_name(folds: int, name: str | None) -> None:
    if folds == 1 or folds < 0:
        raise UsageError(Option("folds") + " is 2 or more, or 0 to skip validation")
    if name and not re.fullmatch(r"[A-Za-z0-9][\w.+-]*", name):
        raise UsageError(Option("name") + " takes letters, digits and hyphens, such as memory-clinic-score")


def _learner(
    family: Family, method: LearningPlan, question: CohortOptions, cohort: LabelledCohort[Target]
) -> tuple[LabelLearner[Any], list[str]]:
    """The estimator, and the columns that its settings name."""
    settings, named = dict(method.settings), []
    for setting in family.settings:
        if setting.kind == "columns" and setting.name in settings:
            settings[setting.name] = tuple(cohort.finder.many(settings[setting.name], Option(setting.name)))
            named += settings[setting.name]
    if family.takes_use_as and question.use:
        barred = {*cohort.finder.many(question.exclude, (Option("exclude"))), *cohort.set_aside, *named}
        settings[family.takes_use_as] = tuple(
            column for column in cohort.finder.many(question.use, (Option("use"))) if column not in barred
        )
        named += settings[family.takes_use_as]
    learner = family.load()(**settings, random_state=method.seed)
    return learner.set_params(n_jobs=method.jobs or -1) if _is_threaded(learner) else learner, named


def _is_threaded(learner: Learner[Any]) -> bool:
    return "n_jobs" in learner.get_params()


def _repeats(learner: Learner[Any], study: Study[Target], method: LearningPlan, progress: Progress) -> list[list[Fold]]:
    """The folds of each repeat."""
    is_small = len(study) <= _SMALL_ROWS and len(study) * len(study.columns) <= _SMALL_CELLS
    count = method.repeats or (REPEATS if is_small and not _FAMILIES[method.family].is_slow else 1)
    held_out = [rows for at in range(count) for rows in held_out_rows(study, method.folds, method.seed + at)]
    if on_cluster() and _is_threaded(learner):
        learner = clone(learner).set_params(n_jobs=1)
    running = cross_validate(learner, study, held_out, 1 if _is_threaded(learner) else method.jobs)
    folds, each = list(progress.over(running, len(held_out), "folds")), len(held_out) // count
    return [folds[start : start + each] for start in range(0, len(folds), each)]


def _validation(
    folds: Sequence[Fold], study: Study[Target], strata: Strata | None, draft: Draft
) -> tuple[Validation, Predicted]:
    """One repeat's figures and predictions. Only the first has `strata`; the others go without baselines too."""
    how = f"Nested {len(folds)}-fold cross-validation on the cohort it was learned from, {len(study):,} cases"
    numbers = fold_column([fold.rows for fold in folds])
    held_out, strata = ([], {}) if strata is None else ([fold.rows for fold in folds], strata)
    if has_times(study):
        risks = held_out_risks(folds, study)
        return assess_risks(how, study, risks, held_out, strata, draft.terms), {**numbers, **risks.columns}
    if has_number(study):
        # Its baselines load scikit-learn's forests, which nothing else needs.
        from plainrule.models.validation.regression import assess_estimates

        estimates = held_out_estimates(folds, study)
        return assess_estimates(how, study, estimates, held_out, strata), {**numbers, **estimate_columns(estimates)}
    assert has_classes(study)
    answers = held_out_answers(folds, study.target)
    return assess(how, study, answers, held_out, strata), {**numbers, **answer_columns(answers, study.target)}
