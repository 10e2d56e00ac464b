"""The learners of scores: `Score` adds log-odds, and `Points` adds whole points and looks the risk up in a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plainrule.arrays import Floats
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import ClassTarget
from plainrule.models.base import Classifier
from plainrule.models.drafting import draft as parts
from plainrule.models.drafting.draft import Draft
from plainrule.models.drafting.operating import OperatingPoint
from plainrule.models.score.fitting import fit_score
from plainrule.models.score.items import Directions, Items, directions_of
from plainrule.models.score.terms import AdditiveScore, AnyTerm
from plainrule.models.score.whole import PointScore, whole_points
from plainrule.models.score.writing import Measurement, opposite_effects, points_rules, score_rules, weighted_terms
from plainrule.models.validation.results import PROBABILITY
from plainrule.rules import syntax as s
from plainrule.rules.building import commented

_EVIDENCE, _POINTS = "evidence", "points"
_CHOSEN = "Its size and calibration were chosen on held-out cases."


def from_points(
    name: str,
    score: AdditiveScore | PointScore,
    X: Floats,
    target: ClassTarget,
    point: OperatingPoint,
    allow_gaps: bool,
) -> tuple[s.Define, s.Block]:
    """The probability and the decision that follow from the score of this name. `X` sets the cutoff."""
    chances = score.probability(X)
    if not allow_gaps:
        chances[np.isnan(X[:, [term.column for term in score.terms]]).any(axis=1)] = np.nan
    cutoff = point.probability_cutoff(chances, target.codes == 1)
    logistic = s.Branch(None, s.Call("logistic", (s.Name(name),)))
    return (
        _risk_table(name, score, target) if isinstance(score, PointScore) else parts.probability(target, logistic),
        parts.cutoff_decision(target, cutoff, "The points give", None if score.terms else float(chances[0])),
    )


def _risk_table(name: str, score: PointScore, target: ClassTarget) -> s.Define:
    tests = [s.Comparison(s.Name(name), s.Relation.AT_MOST, s.Number(float(total))) for total in score.totals]
    lines = tuple(map(s.Branch, [*tests, None], map(s.Number, score.risks)))
    return s.Define(PROBABILITY, parts.probability(target).label, None, lines, bands=s.Name(name) if tests else None)


@dataclass(repr=False, eq=False)
class Score(Classifier):
    """At most 12 items, each weighed by a slope or by category. A sum of left and right is one item.

    `max_measurements` limits the columns that are read instead. `direction`, as in `{"age": "+"}`, says that higher
    values (`+`) or lower ones (`-`) can only add points.
    """

    max_measurements: int | None = None
    direction: Directions = ()

    def draft(self, study: Study) -> Draft:
        items, score = self._fitted(study)
        inputs, sums, read = items.declared([term.column for term in score.terms], study, [_EVIDENCE])
        rules = score_rules(score, read, self.allow_gaps)
        notes = ["Points are natural log-odds: 0.7 doubles the odds, and -0.7 halves them."]
        notes += ["A value beyond the range that is counted counts as its nearer end."]
        notes += ["A missing measurement adds nothing."] if self.allow_gaps else []
        logic = (*sums, *self._logic(_EVIDENCE, rules, notes, score, items, study))
        draft = Draft("score", f"Additive score in natural log-odds. {_CHOSEN}", inputs, logic, size=len(rules) - 1)
        return self._with_effects(draft, score.terms, read, items, study, None)

    def _fitted(self, study: Study) -> tuple[Items, AdditiveScore]:
        items = Items.of(study, directions_of(self.direction, study), with_sums=self.max_measurements != 1)
        return items, fit_score(
            items.X,
            items.levels,
            study.target.codes,
            groups=study.people,
            directions=items.directions,
            widths=list(map(len, items.parts)),
            max_measurements=self.max_measurements,
            allow_gaps=self.allow_gaps,
            seed=self.random_state,
        )

    def _logic(
        self,
        name: str,
        rules: Sequence[s.Rule],
        notes: Sequence[str],
        score: AdditiveScore | PointScore,
        items: Items,
        study: Study,
    ) -> tuple[s.Statement, ...]:
        label, comments = f"Points for {study.target.classes[1].phrase}", commented("score", "\n".join(notes))
        return (
            s.Block(s.Kind.SCORE, name, label, tuple(rules), comments=comments),
            *from_points(name, score, items.X, study.target, self.operating_point, self.allow_gaps),
        )

    def _with_effects(
        self,
        draft: Draft,
        terms: Sequence[AnyTerm],
        read: Sequence[Measurement],
        items: Items,
        study: Study,
        log_odds_per_point: float | None,
    ) -> Draft:
        alone = [_association(term, items.X, study.target) for term in terms]
        return replace(
            draft,
            limits=tuple(opposite_effects(terms, read, alone, study.target.classes[1].phrase)),
            terms=tuple(weighted_terms(terms, read, alone, items.X, self.allow_gaps, log_odds_per_point)),
        )


class Points(Score):
    """A score in whole points, to be added up on paper, with a table from their total to the probability."""

    def draft(self, study: Study) -> Draft:
        items, exact = self._fitted(study)
        score = whole_points(exact, items.X)
        inputs, sums, read = items.declared([term.column for term in score.terms], study, [_POINTS])
        rules = points_rules(score.terms, read, score.for_gaps if self.allow_gaps else None)
        notes = ["A missing measurement gets the points of a value that speaks for neither class."]
        logic = (*sums, *self._logic(_POINTS, rules, notes if self.allow_gaps else [], score, items, study))
        method = f"Whole points, rounded from an additive score in log-odds. {_CHOSEN}"
        draft = Draft("points", method, inputs, logic, size=len(rules) + 1)
        return self._with_effects(draft, score.terms, read, items, study, score.log_odds_per_point)


def _association(term: AnyTerm, X: Floats, target: ClassTarget) -> float:
    """The covariance of a term's points with the class, where its measurement is known."""
    known = ~np.isnan(X[:, term.column])
    return float(np.cov(term.evidence(X[known, term.column]), target.codes[known])[0, 1])
