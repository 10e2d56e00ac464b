"""A classifier's classes as outcomes, and the decisions that choose among them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from plainrule.arrays import Floats, Integers
from plainrule.engine.cells import cell_text
from plainrule.engine.rounding import rounded
from plainrule.errors import PlainruleError
from plainrule.models.compiling.features import combined, sum_of
from plainrule.models.compiling.fitted import FittedModel
from plainrule.models.compiling.inputs import ModelInputs
from plainrule.models.drafting.draft import literal
from plainrule.models.validation.results import PREDICTION, PROBABILITY
from plainrule.rules import syntax as s
from plainrule.rules.building import commented, defined
from plainrule.rules.phrases import number_text

_STAND_INS = {"": "blank", s.UNDETERMINED: f"class {s.UNDETERMINED}"}
_DRAWN_ROWS = 200


class Threshold(NamedTuple):
    """The class at `position` is chosen when its probability is at least `probability`."""

    position: int
    probability: float

    def chosen(self, shares: Floats) -> Integers:
        return np.where(shares[:, self.position] >= self.probability, self.position, 1 - self.position)


@dataclass(frozen=True, slots=True)
class Classes:
    outcomes: tuple[str, ...]
    """In the model's order. Without a threshold, a tie goes to the earlier one."""
    positive: int | None
    """With two classes, the position of the one that `probability` is of."""
    probabilities: dict[int, str]
    """The name of each probability that the file computes, by the position of its class."""
    threshold: Threshold | None = None

    @property
    def cutoff(self) -> float:
        """On `probability`, to the digits that it keeps."""
        position, probability = self.threshold or (0, 0.5)
        return rounded(probability if position == self.positive else 1 - probability)

    @property
    def cutoff_is_positive(self) -> bool:
        """Whether a probability that equals the cutoff gives the positive class."""
        return self.positive == (self.threshold.position if self.threshold else 0)

    def probability(self, position: int, formula: s.Expression) -> s.Define:
        return defined(self.probabilities[position], f"Probability of {self.spoken(position)}", formula)

    def spoken(self, position: int) -> str:
        outcome = self.outcomes[position]
        return outcome if outcome[0].isalpha() and outcome not in ("True", "False") else f"class {outcome}"

    def said(self, position: int) -> str:
        """The class inside a `say` line."""
        return literal(self.spoken(position))

    def verdict(self, position: int) -> str:
        """The sentence of a rule that concludes this class."""
        if self.positive is None:
            return f"The most probable is {self.said(position)}, at {{{self.probabilities[position]}}}."
        below, above = ("below", "at least") if self.cutoff_is_positive else ("not above", "above")
        side = f"{above if position == self.positive else below} the cutoff of {number_text(self.cutoff)}"
        return f"The probability of {self.said(self.positive)} is {{{PROBABILITY}}}, {side}."

    def rule(self, position: int, when: s.Condition) -> s.Rule:
        """With two classes, the rule that concludes this one."""
        name = "positive" if position == self.positive else "negative"
        return s.Rule(name, when, self.outcomes[position], say=self.verdict(position))

    def decision(self, rules: Sequence[s.Rule], comment: str | None = None) -> s.Block:
        outcomes = tuple(map(s.Outcome, self.outcomes))
        return s.Block(
            s.Kind.DECIDE, PREDICTION, "Prediction", tuple(rules), outcomes, comments=commented("decide", comment)
        )


def classes_of(fitted: FittedModel, positive: object, inputs: ModelInputs) -> Classes:
    labels = fitted.final.classes_.tolist()
    texts = [unicodedata.normalize("NFC", cell_text(label)) for label in labels]
    outcomes = tuple(_STAND_INS.get(text, text) for text in texts)
    if repeated := [label for label, outcome in zip(labels, outcomes, strict=True) if outcomes.count(outcome) > 1]:
        raise PlainruleError(f"the classes {repeated} read the same", "merge or rename them, and fit again")
    if len(outcomes) != 2:
        if positive is not None:
            raise PlainruleError(f"`positive` is for two classes, and the model has {len(outcomes)}", "leave it out")
        names = {at: inputs.new_name(f"probability {outcome}") for at, outcome in enumerate(outcomes)}
        return Classes(outcomes, None, names)
    threshold = _threshold(fitted, inputs) if fitted.thresholder else None
    usual = texts[threshold.position if threshold else 1]
    wanted = usual if positive is None else unicodedata.normalize("NFC", cell_text(positive))
    if wanted not in texts:
        raise PlainruleError(f"the model has no class `{positive}`; `positive` is `{texts[0]}` or `{texts[1]}`")
    return Classes(outcomes, texts.index(wanted), {texts.index(wanted): PROBABILITY}, threshold)


def _threshold(fitted: FittedModel, inputs: ModelInputs) -> Threshold:
    model, labels = fitted.thresholder, fitted.final.classes_
    stated = model.best_threshold_ if hasattr(model, "best_threshold_") else model.threshold
    on_log_odds = model.response_method == "decision_function"
    probability = 0.5 if stated == "auto" else float(expit(stated) if on_log_odds else stated)
    if hasattr(model, "pos_label"):
        return Threshold(1 if model.pos_label is None else labels.tolist().index(model.pos_label), probability)
    # A tuned threshold keeps to itself which class it is for, so its answers have to tell.
    rows = np.concatenate([inputs.filled, inputs.drawn(_DRAWN_ROWS)])
    shares, answers = inputs.ask("predict_proba", rows), inputs.ask("predict", rows)
    either = (Threshold(position, probability) for position in (1, 0))
    return max(either, key=lambda threshold: int((labels[threshold.chosen(shares)] == answers).sum()))


def by_log_odds(classes: Classes, log_odds: s.Expression, tie: float) -> tuple[s.Computed, ...]:
    """Probability and decision, given the log odds of the second class. Up to `tie`, the first class wins."""
    assert classes.positive is not None
    towards = log_odds if classes.positive else s.Call("negative", (log_odds,))
    probability = classes.probability(classes.positive, s.Call("logistic", (towards,)))
    if classes.threshold:
        return probability, by_probability(classes)
    sides = ((1, s.Relation.ABOVE), (0, s.Relation.AT_MOST))
    rules = [classes.rule(position, s.Comparison(log_odds, relation, s.Number(tie))) for position, relation in sides]
    comment = "Log odds of 0 are a probability of 0.5."
    if tie:
        comment += " The model cannot tell log odds as small as this cutoff from 0."
    return probability, classes.decision(rules, comment)


def by_probability(classes: Classes) -> s.Block:
    if classes.positive is None:
        return by_highest(classes, [s.Name(name) for name in classes.probabilities.values()])
    relations = (
        (s.Relation.AT_LEAST, s.Relation.BELOW)
        if classes.cutoff_is_positive
        else (s.Relation.ABOVE, s.Relation.AT_MOST)
    )
    tests = (s.Comparison(s.Name(PROBABILITY), relation, s.Number(classes.cutoff)) for relation in relations)
    return classes.decision(list(map(classes.rule, (classes.positive, 1 - classes.positive), tests)))


def by_highest(classes: Classes, scores: Sequence[s.Expression]) -> s.Block:
    rules = []
    for position, score in enumerate(scores):
        beats = (
            s.Comparison(score, s.Relation.ABOVE if other < position else s.Relation.AT_LEAST, rival)
            for other, rival in enumerate(scores)
            if other != position
        )
        name, outcome = f"highest_{s.names_in(score)[0]}", classes.outcomes[position]
        rules.append(s.Rule(name, s.And(tuple(beats)), outcome, say=classes.verdict(position)))
    return classes.decision(rules, "The most probable class. A tie goes to the one listed first.")


def softmax(scores: Sequence[s.Expression], inputs: ModelInputs) -> tuple[list[s.Define], list[s.Expression]]:
    """Working values, and each class's probability, given its log probability up to a shared constant."""
    highest, total = s.Name(inputs.new_name("highest score")), s.Name(inputs.new_name("total weight"))
    weights: list[s.Expression] = [s.Call("exp", (combined(score, "-", highest),)) for score in scores]
    steps = [defined(highest.name, None, s.Call("max", tuple(scores))), defined(total.name, None, sum_of(weights))]
    return steps, [combined(weight, "/", total) for weight in weights]
