"""Runs a written rule set on a table, and holds what it answered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plainrule.arrays import Floats, Integers
from plainrule.cohorts.naming import fresh_name
from plainrule.engine import RuleSet
from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.cautions import OUTSIDE_RANGE
from plainrule.engine.results import TextColumn, evaluate_batch
from plainrule.models.validation.results import ESTIMATE, PREDICTION, PROBABILITY
from plainrule.rules import syntax as s

NO_ANSWER = -1
NO_DECISION = "The rule set decides nothing. Figures that need an answer take a probability of 0.5 or more as positive."

Results = Mapping[str, TextColumn | Floats]


def run(rules: RuleSet, frame: pd.DataFrame) -> Results:
    """The columns of `decide -o`, for a table that was measured with the tools that the rule set names."""
    return run_batch(rules, batch_for(rules, frame))


def batch_for(rules: RuleSet, frame: pd.DataFrame) -> Batch:
    sheets = tuple(
        Sheet(f"column `{header}`", {header: frame[header].to_numpy()}, tool=rules.plan.tools.get(targets[0].name))
        for header in frame.columns
        if (targets := rules.intake.targets(header))
    )
    return Batch(np.asarray(frame.index), sheets)


def with_decision(rules: RuleSet) -> RuleSet:
    """A rule set that gives a probability but decides nothing gets the decision that `NO_DECISION` tells of."""
    if rules.decisions or PROBABILITY not in rules.computed:
        return rules
    name = fresh_name(PREDICTION, [*rules.plan.inputs, *rules.plan.steps])
    likely = s.Comparison(s.Name(PROBABILITY), s.Relation.AT_LEAST, s.Number(0.5))
    sides = (s.Rule(f"{name}_likely", likely, "positive"), s.Rule(f"{name}_unlikely", None, "negative"))
    outcomes = (s.Outcome("positive", tone=s.Tone.ABNORMAL), s.Outcome("negative", tone=s.Tone.NORMAL))
    block = s.Block(s.Kind.DECIDE, name, None, sides, outcomes)
    return RuleSet.written(replace(rules.file, statements=(*rules.file.statements, block)))


def run_batch(rules: RuleSet, batch: Batch) -> Results:
    results = evaluate_batch(rules, batch)
    for clash in results.clashes.values():
        raise clash
    return results.columns


@dataclass(frozen=True, slots=True, eq=False)
class Answers:
    classes: Integers
    """For each row, the position of the class that it was given, or NO_ANSWER."""
    scores: Floats
    """Rows by classes, higher where a class is likelier, and NaN where unknown."""
    reasons: NDArray[np.object_]
    are_probabilities: bool = True

    @classmethod
    def of(cls, rules: RuleSet, results: Results, meanings: Mapping[str, int], decision: str = PREDICTION) -> Self:
        """`meanings` gives the class of each outcome. An outcome that it lacks counts as no answer."""
        outcomes, fired, reasons = (_coded(results[decision + suffix]) for suffix in ("", "_rule", "_reason"))
        classes = np.array([meanings.get(text, NO_ANSWER) for text in outcomes.texts])[outcomes.codes]
        why = np.array(reasons.texts, object)[reasons.codes]
        neither = np.array([f"the outcome is {text}" for text in outcomes.texts], object)[outcomes.codes]
        why = np.where((classes == NO_ANSWER) & (why == ""), neither, why)
        count = max(meanings.values()) + 1
        if count == 2 and PROBABILITY in rules.computed:
            chance = np.asarray(results[PROBABILITY])
            return cls(classes, np.column_stack([1 - chance, chance]), why)
        if count == 2 and len(ratios := rules.checked.logic.likelihoods) == 1:
            ratio = np.asarray(results[ratios[0].name])
            return cls(classes, np.column_stack([-ratio, ratio]), why, are_probabilities=False)
        return cls(classes, _rule_probabilities(rules, decision, meanings, count)[fired.codes], why)

    @classmethod
    def joined(cls, parts: Sequence[Self], rows: Sequence[Integers]) -> Self:
        """The answers of several folds, back in the order of the cohort."""
        whole = cls(
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.reasons for part in parts]),
        )
        return whole.rows(np.argsort(np.concatenate(rows)))

    def ranking(self, priors: Floats) -> Floats:
        """The scores, in which a case with no answer ranks where one with no evidence would: it earns nothing."""
        unknown = np.isnan(self.scores).any(axis=1) | (self.classes == NO_ANSWER)
        return np.where(unknown[:, None], priors, self.scores)

    def rows(self, rows: NDArray[Any]) -> Self:
        return type(self)(self.classes[rows], self.scores[rows], self.reasons[rows], self.are_probabilities)


@dataclass(frozen=True, slots=True, eq=False)
class Estimates:
    """What a rule set computed for each row. Each number is NaN where it gave none."""

    values: Floats
    low: Floats
    high: Floats
    outside: Floats
    """How many of the row's measurements lie outside the training range."""
    reasons: NDArray[np.object_]

    @classmethod
    def of(cls, rules: RuleSet, batch: Batch, name: str = ESTIMATE, factor: float = 1) -> Self:
        """`factor` takes the rule set's unit to the one that is wanted."""
        # The engine says why a decision is undetermined, so one is added that is known only when the value is exact.
        known = fresh_name("known", [*rules.plan.inputs, *rules.plan.steps])
        test = s.Comparison(s.Name(name), s.Relation.EQUAL, s.Name(name))
        asked = (s.Rule(f"{known}_yes", test, "yes"), s.Rule(f"{known}_no", None, "no"))
        statements = (*rules.file.statements, s.Block(s.Kind.DECIDE, known, None, asked))
        results = run_batch(RuleSet.written(replace(rules.file, statements=statements)), batch)
        values, low, high, outside = (
            np.asarray(results[key]) if key in rules.computed else np.full(len(batch), np.nan)
            for key in (name, f"{name}_low", f"{name}_high", OUTSIDE_RANGE)
        )
        reasons = _coded(results[f"{known}_reason"])
        return cls(
            factor * values, factor * low, factor * high, outside, np.array(reasons.texts, object)[reasons.codes]
        )

    @classmethod
    def joined(cls, parts: Sequence[Self], rows: Sequence[Integers]) -> Self:
        """The estimates of several folds, back in the order of the cohort."""
        whole = cls(*(np.concatenate([getattr(part, item.name) for part in parts]) for item in fields(cls)))
        return whole.rows(np.argsort(np.concatenate(rows)))

    def rows(self, rows: NDArray[Any]) -> Self:
        return type(self)(*(getattr(self, item.name)[rows] for item in fields(self)))


def _coded(column: TextColumn | Floats) -> TextColumn:
    assert isinstance(column, TextColumn)
    return column


def _rule_probabilities(rules: RuleSet, decision: str, meanings: Mapping[str, int], count: int) -> Floats:
    """The probabilities that each rule states, after a row of NaN for "no rule"."""
    block = next(block for block in rules.decisions if block.name == decision)
    table = np.full((len(block.rules) + 1, count), np.nan)
    for row, rule in zip(table[1:], block.rules, strict=True):
        stated = [(meanings[outcome], share) for outcome, share in rule.probabilities if outcome in meanings]
        if total := sum(share for _, share in stated):
            classes, shares = zip(*stated, strict=True)
            row[:] = np.bincount(classes, shares, count) / total
    return table
