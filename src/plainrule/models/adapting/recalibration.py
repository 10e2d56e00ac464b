"""Logistic recalibration: a new intercept, and perhaps slope, for a rule file's `probability`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from plainrule.arrays import Flags, Floats, Integers
from plainrule.cohorts.naming import fresh_name
from plainrule.engine import RuleSet
from plainrule.engine.plan import reached
from plainrule.errors import Command, Option, PlainruleError, UsageError
from plainrule.models.drafting.draft import literal
from plainrule.models.drafting.operating import OperatingPoint
from plainrule.models.logistic import intercept_for
from plainrule.models.rounding import significant, to_decimals
from plainrule.models.validation.calibration import fit_line, log_odds_of
from plainrule.models.validation.results import PREDICTION, PROBABILITY
from plainrule.rules import syntax as s
from plainrule.rules.building import defined
from plainrule.rules.phrases import number_text

EVENTS_FOR_INTERCEPT, EVENTS_FOR_SLOPE = 10, 50
"""The fewest people with the outcome, and without it."""
_SUREST = 0.9999
"""A stated probability counts as no surer than this, since 0 and 1 have no log odds."""
_FLATTEST = 0.01
_MISS_COST, _SAME_ANSWERS = "miss cost", "same answers"


@dataclass(frozen=True, slots=True)
class Line:
    """The new log odds are `intercept + slope * old`."""

    intercept: float
    slope: float

    @staticmethod
    def fitted(log_odds: Floats, ill: Flags, people: Integers, *, with_slope: bool) -> "Line":
        """The slope is rounded first, so that the intercept makes up for that."""
        found = fit_line(log_odds, ill, people) if with_slope else None
        slope = max(_FLATTEST, significant(found[1].value, 3)) if found else 1.0
        return Line(to_decimals(intercept_for(slope * log_odds, float(ill.mean())), 3), slope)

    def of_number(self, chance: float, digits: int = 2) -> float:
        log_odds = logit(min(max(chance, 1 - _SUREST), _SUREST))
        return _short(float(expit(self.intercept + self.slope * log_odds)), digits)

    def of_formula(self, log_odds: s.Expression) -> s.Expression:
        """An earlier update is folded into this one, so that they never pile up."""
        intercept, slope = self.intercept, self.slope
        match log_odds:
            case s.Chain(inner, ((("+" | "-") as sign, s.Number(shift, None)),)):
                intercept, log_odds = intercept + slope * (shift if sign == "+" else -shift), inner
        match log_odds:
            case s.Chain(s.Number(factor, None), (("*", s.Name() as name),)):
                slope, log_odds = slope * factor, name
        intercept, slope = to_decimals(intercept, 4), significant(slope, 5)
        scaled = log_odds if slope == 1 else s.Chain(s.Number(slope), (("*", log_odds),))
        shifted = s.Chain(scaled, (("+" if intercept > 0 else "-", s.Number(abs(intercept))),)) if intercept else scaled
        return s.Call("logistic", (shifted,))


@dataclass(frozen=True, eq=False)
class Recalibrator:
    """Rewrites a parent for any line. `point` asks for a new cutoff, and `positive` is the outcome that it gives."""

    parent: RuleSet
    decision: s.Block
    positive: str
    point: OperatingPoint

    def __post_init__(self) -> None:
        if self.point.is_stated and not self.can_move:
            raise UsageError(
                f"the decision of {self.parent.name} is not one cutoff on its probability, so it cannot be moved",
                "leave out " + Option("sensitivity") + ", " + Option("specificity") + " and " + Option("miss_cost"),
            )

    def log_odds(self, chances: Floats) -> Floats:
        """The parent's, as the child will read them."""
        is_exact = all(_is_logistic(branch.value) for branch in self._probability.branches)
        return log_odds_of(chances if is_exact else np.clip(chances, 1 - _SUREST, _SUREST))

    def child(self, line: Line, log_odds: Floats, ill: Flags) -> tuple[s.RuleFile, float | None]:
        """The file, still under the parent's header, and its cutoff if that was set anew on these rows."""
        cutoff = self._cutoff(line, log_odds, ill)
        statements = list[s.Statement]()
        for item in self.parent.file.statements:
            if item is self._probability and not self._is_tree:
                statements += self._definitions(line)
            elif isinstance(item, s.Block) and item.name == self.decision.name:
                statements.append(self._decision(item, line, cutoff))
            else:
                statements.append(item)
        return replace(self.parent.file, statements=tuple(statements)), cutoff

    def cutoff_sentence(self, cutoff: float | None) -> str:
        """What became of the decision's cutoff."""
        if cutoff is None:
            if self._reads_probability:
                return "The cutoff on the probability is unchanged, and now means that risk at this site."
            return "The decision is unchanged: it does not read the probability, and may favour the less likely class."
        stated = number_text(cutoff)
        if self.point.sensitivity or self.point.specificity:
            return f"The cutoff, {stated}, was set for a {self.setting} at this site."
        if self.point.miss_cost:
            return f"The cutoff, {stated}, takes a miss to cost {self.point.miss_cost:g} false alarms."
        if self.setting == _SAME_ANSWERS:
            return f"The cutoff moves with the probability, to {stated}, so that the answers stay the same."
        if self._keeps_answers:
            return f"The cutoff had been set for a {self.setting}, so it moves with the probability, to {stated}."
        return f"The cutoff stays at {stated}, and now means that risk at this site."

    @property
    def setting(self) -> str:
        """What the cutoff aims at, as the file's settings record it. Empty for a risk that the author wrote."""
        point = self.point
        aims = {"sensitivity": point.sensitivity, "specificity": point.specificity, _MISS_COST: point.miss_cost}
        asked = [f"{name} {value:g}" for name, value in aims.items() if value]
        settings = (*asked, *self._origin.get("settings", "").split(", "))
        # Nobody chose the default of one half as a risk to act on. Where the outcome is rare, it would find no one.
        default = _SAME_ANSWERS if self._parent_cutoff == OperatingPoint().probability else ""
        return next((text for text in settings if text.startswith((*aims, _SAME_ANSWERS))), default)

    @property
    def _keeps_answers(self) -> bool:
        return bool(self.setting) and not self.setting.startswith(_MISS_COST)

    @cached_property
    def _parent_cutoff(self) -> float | None:
        """None where the decision is not one cutoff on the probability."""
        if not self.can_move:
            return None
        if self._reads_probability:
            cutoffs = {_cutoff_in(rule.when) for rule in self.decision.rules if rule.when}
            return cutoffs.pop() if len(cutoffs) == 1 else None
        # A compiled model decides on its own log odds, which would no longer agree with the probability.
        return float(self._origin["cutoff"]) if "cutoff" in self._origin else None

    @cached_property
    def _origin(self) -> dict[str, str]:
        return dict(self.parent.file.header.origin)

    @cached_property
    def _probability(self) -> s.Define:
        return probability_of(self.parent)

    @property
    def _reads_probability(self) -> bool:
        return PROBABILITY in reached([self.decision.name], self.parent.plan.reads)

    @property
    def _is_table(self) -> bool:
        return all(isinstance(branch.value, s.Number) for branch in self._probability.branches)

    @property
    def _is_tree(self) -> bool:
        only, *others = self._probability.branches
        reads_leaves = isinstance(only.value, s.Probability) and only.value.decision.name == self.decision.name
        return reads_leaves and not others and len(self.decision.categories) == 2

    @property
    def can_move(self) -> bool:
        """Whether the decision is a learner's or the compiler's cutoff, which says nothing that a new one loses."""
        is_learned = self.decision.name == PREDICTION and "positive" in self._origin
        return is_learned and len(self.decision.categories) == 2 and not self._is_tree

    def _cutoff(self, line: Line, log_odds: Floats, ill: Flags) -> float | None:
        """None where the decision stays as it is written."""
        if self.point.is_stated:
            chances = expit(line.intercept + line.slope * log_odds)
            if self._is_table:
                # A table of risks is rounded, and the cutoff must fall between its rounded rows.
                chances = np.array([_short(chance) for chance in chances.tolist()])
            return self.point.probability_cutoff(chances, ill)
        if self._parent_cutoff is not None and self._keeps_answers:
            return line.of_number(self._parent_cutoff, 2 if self._is_table else 4)
        return None if self._reads_probability else self._parent_cutoff

    def _definitions(self, line: Line) -> Iterator[s.Define]:
        define = self._probability
        if all(isinstance(branch.value, s.Number) or _is_logistic(branch.value) for branch in define.branches):
            yield replace(define, branches=tuple(_updated(branch, line) for branch in define.branches))
            return
        plan = self.parent.plan
        old, odds = (fresh_name(f"parent_{name}", [*plan.inputs, *plan.steps]) for name in (PROBABILITY, "log_odds"))
        yield replace(define, name=old, label="Probability before recalibration", concepts=())
        held = s.Call("min", (s.Call("max", (s.Name(old), s.Number(_short(1 - _SUREST)))), s.Number(_SUREST)))
        ratio = s.Chain(held, (("/", s.Chain(s.Number(1), (("-", held),))),))
        yield defined(odds, "Log odds before recalibration", s.Call("log", (ratio,)))
        yield replace(define, branches=(s.Branch(None, line.of_formula(s.Name(odds))),), bands=None, comments=())

    def _decision(self, block: s.Block, line: Line, cutoff: float | None) -> s.Block:
        if self._is_tree:
            return replace(block, rules=tuple(self._leaf(rule, line) for rule in block.rules))
        if cutoff is None:
            return block
        negative = next(outcome for outcome in block.categories if outcome != self.positive)
        sides = (("reaches_cutoff", s.Relation.AT_LEAST, self.positive), ("below_cutoff", s.Relation.BELOW, negative))
        rules = (
            s.Rule(
                name,
                s.Comparison(s.Name(PROBABILITY), relation, s.Number(cutoff)),
                outcome,
                say=f"{self._stated}, which {relation} the cutoff of {number_text(cutoff)}.",
            )
            for name, relation, outcome in sides
        )
        return replace(block, rules=tuple(rules), comments=())

    def _leaf(self, rule: s.Rule, line: Line) -> s.Rule:
        chance = line.of_number(dict(rule.probabilities).get(self.positive, 0.0))
        shares = tuple(
            (outcome, chance if outcome == self.positive else to_decimals(1 - chance, 12))
            for outcome in self.decision.categories
        )
        # A compiled tree's sentences set the probability against a cutoff that the leaves no longer follow.
        return replace(rule, probabilities=shares, say=f"{self._stated}." if "cutoff" in self._origin else rule.say)

    @property
    def _stated(self) -> str:
        return f"The recalibrated {literal(self.parent.labels.mention(PROBABILITY))} is {{{PROBABILITY}}}"


def probability_of(rules: RuleSet) -> s.Define:
    """The statement that is recalibrated. Raises if the file has none."""
    for item in rules.file.statements:
        if isinstance(item, s.Define) and item.name == PROBABILITY and not (item.unit or item.each):
            return item
    raise PlainruleError(
        f"{rules.name} does not itself define a `{PROBABILITY}` from 0 to 1, so there is nothing to recalibrate",
        "measure it here with " + Command("validate") + ", or fit it to your controls with " + Command("adapt"),
    )


def _cutoff_in(condition: s.Node) -> float | None:
    match condition:
        case s.Comparison(s.Name(name), _, s.Number(cutoff, None)) if name == PROBABILITY:
            return cutoff
    return None


def _is_logistic(value: s.Expression) -> bool:
    return isinstance(value, s.Call) and value.function == "logistic"


def _updated(branch: s.Branch, line: Line) -> s.Branch:
    if isinstance(branch.value, s.Number):
        return replace(branch, value=s.Number(line.of_number(branch.value.value)))
    assert isinstance(branch.value, s.Call)
    return replace(branch, value=line.of_formula(branch.value.arguments[0]))


def _short(chance: float, digits: int = 2) -> float:
    """To this many digits of its distance from 0 or 1, whichever is nearer."""
    nearest = significant(max(min(chance, 1 - chance), 1e-9), digits)
    return nearest if chance < 0.5 else to_decimals(1 - nearest, 13)
