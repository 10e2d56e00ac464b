"""From a fitted model to a rule set: translate, write, read back, compare."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plainrule.arrays import Flags
from plainrule.cohorts.roles import is_covariate, is_nominal
from plainrule.engine import RuleSet
from plainrule.errors import UsageError
from plainrule.models.compiling.agreement import check_agreement
from plainrule.models.compiling.calibration import calibrated
from plainrule.models.compiling.classes import Classes, by_highest, by_log_odds, classes_of, softmax
from plainrule.models.compiling.fitted import FittedModel, Member, ModelKind, take_apart
from plainrule.models.compiling.gaps import filled_in
from plainrule.models.compiling.inputs import LOG_ODDS, ModelInputs, Translation
from plainrule.models.compiling.programs import TIE, translate_program
from plainrule.models.compiling.sums import translate_bayes, translate_linear
from plainrule.models.compiling.trees import TreeLeaves
from plainrule.models.drafting.examples import with_examples
from plainrule.models.drift.summaries import with_reference
from plainrule.models.validation.results import ESTIMATE
from plainrule.rules import syntax as s
from plainrule.rules.phrases import number_text
from plainrule.words import listed

_TRANSLATORS = {
    ModelKind.TREE: lambda member, inputs, scores: TreeLeaves(member, inputs).as_scores(scores),
    ModelKind.LINEAR: translate_linear,
    ModelKind.BAYES: translate_bayes,
    ModelKind.PROGRAM: translate_program,
}


def compile(
    fitted_estimator: object,
    frame: Any,
    *,
    name: str = "compiled-model",
    version: str = "1.0.0",
    title: str | None = None,
    positive: object = None,
    codes: str | Sequence[str] = (),
) -> RuleSet:
    """The rule set that answers as the fitted model does, or PlainruleError if there is none.

    `frame` is the DataFrame or array that the model was fitted on. It gives the inputs their names, units, plausible
    ranges and drift reference, and the written file must agree with the model on every row of it. With two classes,
    `probability` is that of `positive`: by default the class that a threshold is for, or else the model's second.
    `codes` names the codes of a column, as in "sex: 0=female, 1=male".
    """
    for option, text in (("name", name), ("version", version)):
        if not re.fullmatch(r"[A-Za-z0-9][\w.+-]*", text):
            raise UsageError(f"`{text}` cannot be a rule set's " + option, "use letters, digits, dots and hyphens")
    with warnings.catch_warnings():
        # Encoders and imputers remark on the rows that are constructed for them.
        warnings.filterwarnings("ignore", category=UserWarning, module="sklearn")
        fitted = take_apart(fitted_estimator)
        inputs = ModelInputs(fitted, frame, codes)
        classes = classes_of(fitted, positive, inputs) if hasattr(fitted.final, "classes_") else None
        translation = _translated(fitted, inputs, classes)
        used = inputs.read_by(translation.statements)
        declared = inputs.only(used)
        statements = (*declared.statements, *filled_in(inputs, used), *translation.statements)
        header = replace(_header(fitted, classes, title), name=name, version=version)
        rules = RuleSet.written(s.RuleFile(_with_cautions(header, inputs, used), statements, format=2))
        groups = _answer_groups(fitted, inputs, classes)
        rules = with_examples(_with_reference(rules, inputs, groups), declared, groups)
        check_agreement(rules, fitted, inputs, classes, translation)
    return rules


def _translated(fitted: FittedModel, inputs: ModelInputs, classes: Classes | None) -> Translation:
    member, *others = fitted.members
    if not classes:
        return _scores(member, inputs, [(ESTIMATE, "Estimate")])
    if member.family is ModelKind.TREE and not others:
        return TreeLeaves(member, inputs).as_decision(classes)
    if member.calibrators:
        folds = [
            (one, _scores(one, inputs, _score_names(inputs, classes, f" in fold {number}" if others else "")))
            for number, one in enumerate(fitted.members, 1)
        ]
        return calibrated(folds, inputs, classes)
    if classes.positive is not None:
        scores = _scores(member, inputs, [(LOG_ODDS, f"Log odds of {classes.spoken(1)}")])
        ending = by_log_odds(classes, scores.results[0], TIE if member.family is ModelKind.PROGRAM else 0.0)
    else:
        scores = _scores(member, inputs, _score_names(inputs, classes, ""))
        steps, shares = softmax(scores.results, inputs)
        ending = (*steps, *map(classes.probability, classes.probabilities, shares), by_highest(classes, scores.results))
    return replace(scores, statements=(*scores.statements, *ending))


def _score_names(inputs: ModelInputs, classes: Classes, fold: str) -> list[tuple[str, str]]:
    return [
        (inputs.new_name(f"score {classes.outcomes[at]}{fold}"), f"Score for {classes.spoken(at)}{fold}")
        for at in (classes.probabilities if classes.positive is None else [1])
    ]


def _scores(member: Member, inputs: ModelInputs, named: Sequence[tuple[str, str]]) -> Translation:
    """The model's own numbers, under these names and labels."""
    blocks = [s.Block(s.Kind.SCORE, name, label, ()) for name, label in named]
    return replace(
        _TRANSLATORS[member.family](member, inputs, blocks), results=tuple(s.Name(name) for name, _ in named)
    )


def _answer_groups(fitted: FittedModel, inputs: ModelInputs, classes: Classes | None) -> dict[str, Flags]:
    """The rows that get each answer from the model."""
    answers = np.ravel(inputs.ask("predict", inputs.filled))
    if classes:
        groups = {classes.spoken(at): answers == label for at, label in enumerate(fitted.final.classes_)}
    else:
        groups = {"a low estimate": answers <= np.median(answers), "a high estimate": answers > np.median(answers)}
    return {phrase: rows for phrase, rows in groups.items() if rows.any()}


def _with_reference(rules: RuleSet, inputs: ModelInputs, answers: dict[str, Flags]) -> RuleSet:
    """The model's answers stand for the true classes, so that no mix of patients looks like drift."""
    table = inputs.frame[[header for header in inputs.frame.columns if rules.reads(header) or is_covariate(header)]]
    groups = {s.Group(phrase, int(rows.sum())): rows for phrase, rows in answers.items()}
    return with_reference(rules, table, groups, "The cases that the model was fitted on, by its answer")


def _header(fitted: FittedModel, classes: Classes | None, title: str | None) -> s.Header:
    origin = [("method", f"compiled from {fitted.description}")]
    if classes and classes.positive is not None:
        origin += [("positive", classes.outcomes[classes.positive]), ("cutoff", number_text(classes.cutoff))]
    cautions = [
        "For research use only. This file gives the answers of a fitted model. Compiling does not measure how often "
        "they are right."
    ]
    if classes:
        cautions.append("Probabilities assume that each class is as common as it was, or was weighted, in fitting.")
    title = title or f"Compiled {type(fitted.final).__name__}"
    return s.Header("", "", title, cautions=tuple(cautions), origin=tuple(origin))


def _with_cautions(header: s.Header, inputs: ModelInputs, used: Sequence[int]) -> s.Header:
    columns = (inputs.columns[at] for at in used)
    nominal = (one for one in columns if is_nominal(one.header) and not one.declared.codes)
    if coded := [one.header for one in nominal if all(text[0].isdigit() for text in one.declared.categories)]:
        caution = f"The codes of {listed(coded)} are not named: check that they mean what they meant in fitting."
        return replace(header, cautions=(*header.cautions, caution))
    return header
