"""Puts every model through the same folds, and compares each with the black box that the inner folds prefer."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from sklearn.metrics import roc_curve
from sklearn.model_selection import ParameterGrid

from plainrule import metrics
from plainrule.arrays import Floats, Integers
from plainrule.cohorts.folds import held_out_rows
from plainrule.cohorts.preparation.matrices import TrainTestSplit, one_hot, with_gaps_filled
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import ClassTarget
from plainrule.errors import PlainruleError
from plainrule.metrics import MEASURES
from plainrule.models.base import LabelLearner
from plainrule.models.families import FAMILIES
from plainrule.models.research.blackboxes import BLACK_BOXES, BlackBox, configured, refit
from plainrule.models.research.results import ModelComparison, ModelResult, ScoreDifference
from plainrule.models.stack.rbf import RBF_STACK
from plainrule.models.validation.answers import Answers, run
from plainrule.models.validation.resampling import (
    ProgressCounter,
    Resampling,
    holm,
    people_behind,
    people_by_class,
    unwatched,
)
from plainrule.models.validation.results import Curve

_INNER_FOLDS = 3
_BEST = BlackBox("best_black_box", "Best black box", None)
_PARTS = 4
_FEWEST_TO_LEARN_FROM = 3
_FALSE_RATES = np.linspace(0, 1, 51)


@dataclass(frozen=True, slots=True, eq=False)
class ReadableModel:
    """A learner of rule files. With `impute` its training rows are filled; held-out rows always keep their gaps."""

    name: str
    title: str
    learner: LabelLearner[ClassTarget]
    impute: bool = False


Model = BlackBox | ReadableModel


@dataclass(frozen=True, slots=True, eq=False)
class FoldResult:
    """A model's answers for the held-out rows."""

    called: Integers
    scores: Floats
    settings: Mapping[str, Any]
    merit: float = -np.inf
    """In the inner folds, for a black box."""


@dataclass(frozen=True, eq=False)
class ComparisonFold:
    """`values` is the study's coded matrix, and `training` and `held_out` are positions of rows."""

    study: Study
    values: Floats
    training: Integers
    held_out: Integers
    seed: int

    def trial(self, model: Model, earlier: FoldResult | None = None) -> FoldResult:
        """With `earlier`, a black box keeps those settings and is not tuned again."""
        if isinstance(model, ReadableModel):
            return self._written(model)
        merit, settings = (earlier.merit, earlier.settings) if earlier else self._tuned(model)
        scores = self._scores(model, settings, self._split)
        return FoldResult(scores.argmax(axis=1), scores, settings, merit)

    def trials(self, models: Sequence[Model], earlier: Mapping[str, FoldResult | str]) -> dict[str, FoldResult | str]:
        """Each model's trial, or why it could not be learned."""
        found: dict[str, FoldResult | str] = {}
        for model in models:
            before = earlier.get(model.name)
            try:
                found[model.name] = before if isinstance(before, str) else self.trial(model, before)
            except PlainruleError as error:
                found[model.name] = str(error)
        return found

    def shrunk(self, parts: int, of: int) -> Self:
        """With only this share of the training people, class by class."""
        kept = np.sort(np.concatenate(held_out_rows(self._training, of, self.seed)[:parts]))
        return type(self)(self.study, self.values, self.training[kept], self.held_out, self.seed)

    @cached_property
    def _training(self) -> Study:
        return self.study.rows(self.training)

    @cached_property
    def _filled(self) -> Study:
        return with_gaps_filled(self._training, self.seed)

    @cached_property
    def _split(self) -> TrainTestSplit:
        values, target, training, held_out = self.values, self.study.target, self.training, self.held_out
        raw = TrainTestSplit(
            values[training], target.codes[training], values[held_out], target.codes[held_out], len(target.classes)
        )
        return raw.prepared(self.seed, impute_held_out=True)

    def _written(self, model: ReadableModel) -> FoldResult:
        learned = model.learner.learn(self._filled if model.impute else self._training)
        results = run(learned.rules, self.study.frame.iloc[self.held_out])
        answers = Answers.of(learned.rules, results, self.study.target.meanings)
        scores = answers.ranking(self._training.target.counts / len(self.training))
        return FoldResult(answers.classes, scores, {"columns": len(learned.draft.inputs.columns)})

    def _tuned(self, box: BlackBox) -> tuple[float, Mapping[str, Any]]:
        """By AUC and macro-F1 together, since a model is judged on both its ranking and its answers."""
        split = self._split
        folds = held_out_rows(self._training, _INNER_FOLDS, self.seed)
        inner = [TrainTestSplit.of(split.training, split.labels, rows, split.classes) for rows in folds]

        def merit(settings: Mapping[str, Any]) -> float:
            tried = [(self._scores(box, settings, split), split.truth) for split in inner]
            return float(
                np.mean([MEASURES[name](*predictions) for predictions in tried for name in ("auc", "macro_f1")])
            )

        return max(((merit(settings), settings) for settings in ParameterGrid(box.grid)), key=lambda pair: pair[0])

    def _scores(self, box: BlackBox, settings: Mapping[str, Any], split: TrainTestSplit) -> Floats:
        return refit(configured(box.estimator, len(split.labels), self.seed, **settings), split)


@dataclass(frozen=True, slots=True, eq=False)
class _Round:
    """All the models' trials on one set of training rows."""

    trained_on: int
    truth: Integers
    trials: Mapping[str, FoldResult | str]


def readable_learners(
    study: Study, seed: int = 0, allow_gaps: bool = False, impute: bool = False
) -> list[ReadableModel]:
    """Every family of learners that can classify this study, on the budget that `auto` gives it."""
    return [
        ReadableModel(
            name, f"learn {name}", family.load()(**family.in_auto, random_state=seed, allow_gaps=allow_gaps), impute
        )
        for name, family in FAMILIES.items()
        if family.suits(len(study.target.classes))
    ]


def black_boxes(study: Study) -> list[BlackBox]:
    """The usual classifiers and, where there are pairs of classes to stack, the paper's stack."""
    return [*BLACK_BOXES.values(), *([RBF_STACK] if not study.target.binary else [])]


def compare(
    study: Study,
    models: Sequence[Model],
    resampling: Resampling,
    measure: str | None = None,
    learning_curves: bool = True,
    watch: ProgressCounter = unwatched,
) -> ModelComparison:
    """`measure` is `auc`, `macro_f1` or `accuracy`: by default the AUC of two classes, and the macro-F1 of more."""
    if twice := [name for name, count in Counter(model.name for model in models).items() if count > 1]:
        raise PlainruleError(f"two models are named `{twice[0]}`", "give each a name of its own")
    measure = measure or ("auc" if study.target.binary else "macro_f1")
    held_out, coded, bare = resampling.held_out(study), one_hot(study), study.only(study.frame.columns)
    per_part = min(people_by_class(study)) * (1 - 1 / resampling.folds) / _PARTS
    parts = [part for part in range(1, _PARTS) if learning_curves and part * per_part >= _FEWEST_TO_LEARN_FROM]
    tasks = [
        partial(_fold, bare, coded.values, rows, models, parts if at < resampling.folds else [], resampling.seed)
        for at, rows in enumerate(held_out)
    ]
    folds = list(watch(resampling.run(tasks), len(tasks), "folds"))
    failures = {name: trial for fold in folds for name, trial in fold[-1].trials.items() if isinstance(trial, str)}
    entrants = [model for model in models if model.name not in failures]
    if not entrants:
        raise PlainruleError("\n".join(f"{name}: {reason}" for name, reason in failures.items()))
    standings = [
        _standing(model, study, folds, resampling, measure, coded.has_gaps)
        for model in [*([_BEST] if _BEST.name in folds[0][-1].trials else []), *entrants]
    ]
    classes, chance = tuple(category.phrase for category in study.target.classes), metrics.chance(study.target.counts)
    tested = _tested(sorted(standings, key=lambda result: result.readable), resampling, people_behind(study, measure))
    return ModelComparison(resampling.description, measure, classes, chance, tested, failures)


def _fold(
    study: Study, values: Floats, rows: Integers, models: Sequence[Model], parts: Sequence[int], seed: int
) -> list[_Round]:
    """A round for each share of the training rows, and last the one with all of them."""
    whole = ComparisonFold(study, values, np.delete(np.arange(len(study)), rows), rows, seed)
    tuned = whole.trials(models, {})
    arenas = [whole.shrunk(part, _PARTS) for part in parts]
    rounds = [*((arena, arena.trials(models, tuned)) for arena in arenas), (whole, tuned)]
    return [
        _Round(len(arena.training), study.target.codes[rows], result | _best(models, result))
        for arena, result in rounds
    ]


def _best(models: Sequence[Model], trials: Mapping[str, FoldResult | str]) -> dict[str, FoldResult]:
    """The highest of several held-out scores is partly luck, so the inner folds pick the black box to beat."""
    boxes = {
        model.title: trial
        for model in models
        if isinstance(model, BlackBox) and isinstance(trial := trials[model.name], FoldResult)
    }
    if len(boxes) < 2:
        return {}
    title = max(boxes, key=lambda key: boxes[key].merit)
    return {_BEST.name: replace(boxes[title], settings={"": title})}


def _standing(
    model: Model, study: Study, folds: Sequence[Sequence[_Round]], resampling: Resampling, measure: str, gaps: bool
) -> ModelResult:
    tried = _tried(model, [fold[-1] for fold in folds])
    by_fold = [_figures(*predictions) for predictions in tried]
    table = np.sum(
        [metrics.confusion(trial.called, truth, len(study.target.classes)) for trial, truth in tried], axis=0
    )
    choices = Counter(
        ", ".join(f"{key.rpartition('__')[2]} {value}".strip() for key, value in trial.settings.items())
        for trial, _ in tried
    )
    return ModelResult(
        name=model.name,
        title=model.title,
        readable=isinstance(model, ReadableModel),
        imputes=gaps and isinstance(model, BlackBox),
        figures={
            key: resampling.estimate([fold[key] for fold in by_fold], people_behind(study, key)) for key in by_fold[0]
        },
        undetermined=float(table[:, -1].sum() / table.sum()),
        by_fold=tuple(fold[measure] for fold in by_fold),
        difference=None,
        confusion=tuple(map(tuple, table.astype(int).tolist())),
        roc=_mean_roc(tried),
        learning_curve=tuple(_learning_curve(model, folds[: resampling.folds], measure)) if folds[0][1:] else (),
        choices=tuple(choices.most_common()),
    )


def _tried(model: Model, rounds: Sequence[_Round]) -> list[tuple[FoldResult, Integers]]:
    return [(trial, round_.truth) for round_ in rounds if isinstance(trial := round_.trials[model.name], FoldResult)]


def _figures(trial: FoldResult, truth: Integers) -> dict[str, float]:
    classes = trial.scores.shape[1]
    table = metrics.confusion(trial.called, truth, classes)
    found = {"auc": metrics.auc(trial.scores, truth), "accuracy": metrics.accuracy(table)}
    found["macro_f1"] = metrics.macro(metrics.f1(table), table)
    for by_class in (*([metrics.f1] if classes == 2 else []), metrics.precision, metrics.recall, metrics.specificity):
        found[by_class.__name__] = by_class(table)[1] if classes == 2 else metrics.macro(by_class(table), table)
    return {name: float(value) for name, value in found.items()}


def _mean_roc(tried: Sequence[tuple[FoldResult, Integers]]) -> Curve:
    """Averaged vertically, since the scores of different folds are not on one scale."""
    curves = [
        roc_curve(ill, scores)[:2] for trial, truth in tried for scores, ill in metrics.contrasts(trial.scores, truth)
    ]
    true_rates = np.mean([np.interp(_FALSE_RATES, *curve) for curve in curves], axis=0)
    return ((0.0, 0.0), *zip(_FALSE_RATES.round(2).tolist(), true_rates.tolist(), strict=True))


def _learning_curve(model: Model, folds: Sequence[Sequence[_Round]], measure: str) -> Iterator[tuple[float, float]]:
    for rounds in zip(*folds, strict=True):
        scores = [_figures(*predictions)[measure] for predictions in _tried(model, rounds)]
        if len(scores) == len(rounds):
            yield float(np.mean([round_.trained_on for round_ in rounds])), float(np.mean(scores))


def _tested(standings: Sequence[ModelResult], resampling: Resampling, people: int) -> tuple[ModelResult, ...]:
    reference, *others = standings
    tests = [resampling.difference(np.subtract(result.by_fold, reference.by_fold), people) for result in others]
    differences = map(ScoreDifference, (estimate for estimate, _ in tests), holm([p for _, p in tests]))
    return (reference, *(replace(result, difference=found) for result, found in zip(others, differences, strict=True)))
