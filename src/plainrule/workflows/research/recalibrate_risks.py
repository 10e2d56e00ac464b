"""Updating a survival file's risks on a new site's follow-up."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plainrule.arrays import Flags, Floats, Integers
from plainrule.cohorts.folds import held_out_rows
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import TimeTarget
from plainrule.cohorts.times import Horizon
from plainrule.engine import RuleSet
from plainrule.errors import Command, Option, PlainruleError, UsageError
from plainrule.models.adapting.recalibration import EVENTS_FOR_INTERCEPT, EVENTS_FOR_SLOPE
from plainrule.models.survival.recalibration import CoxFile
from plainrule.models.survival.statements import LOG_HAZARD
from plainrule.models.validation.answers import run_batch
from plainrule.models.validation.predictions import Predicted, fold_column
from plainrule.models.validation.survival import Risks, assess_risks
from plainrule.models.validation.survival_results import RiskAssessment
from plainrule.models.validation.survival_statistics import FollowUp
from plainrule.rules import syntax as s
from plainrule.workflows.research.validate import Evaluation


@dataclass(frozen=True, eq=False)
class RiskUpdate:
    evaluation: Evaluation
    study: Study[TimeTarget]
    parent: CoxFile
    horizons: dict[str, Horizon]

    @cached_property
    def points(self) -> Floats:
        results = run_batch(self.parent.rules, self.evaluation.batch)
        return np.where(np.isnan(self.before.values[:, 0]), np.nan, np.asarray(results[LOG_HAZARD])[self._kept])

    @cached_property
    def before(self) -> Risks:
        return Risks.of(self.parent.rules, self.evaluation.batch, self.horizons).rows(self._kept)

    @property
    def known(self) -> Flags:
        return ~np.isnan(self.points)

    @cached_property
    def events(self) -> int:
        return len(np.unique(self.study.people[self.known & self.study.target.events]))

    @property
    def with_slope(self) -> bool:
        return self.events >= EVENTS_FOR_SLOPE

    @cached_property
    def as_written(self) -> RiskAssessment:
        return assess_risks(self.evaluation.method, self.study, self.before, [], {})

    def check_usable(self) -> None:
        if len(self.horizons) < len(self.parent.risks):
            raise UsageError("all of a file's horizons are recalibrated together", "leave out " + Option("horizon"))
        found, reasons = self.as_written.figures.c_index, self.as_written.reasons
        fewest = min(self.as_written.horizons, key=lambda horizon: horizon.figures.events)
        if fewest.figures.events < EVENTS_FOR_INTERCEPT or not found:
            raise PlainruleError(
                f"too few events: {fewest.figures.events} came {fewest.phrase} among those who got a risk, and a "
                f"baseline takes {EVENTS_FOR_INTERCEPT}"
                + (f" ({reasons[0][1]:,} cases got none, as {reasons[0][0]})" if reasons else "")
            )
        for horizon in self.horizons.values():
            horizon.check_reached(self.study.target.rows(self.known), "give a cohort with more follow-up")
        if found.value <= 0.5 or (self.with_slope and found.low <= 0.5):
            raise PlainruleError(
                f"{self.parent.rules.name} is not shown to rank these cases better than chance (C-index "
                f"{found.value:.2f}, interval {found.low:.2f} to {found.high:.2f}), which no recalibration can mend",
                "check the label named by " + Option("positive") + ", or use " + Command("learn survival") + " here",
            )

    def child(self, rows: Flags) -> s.RuleFile:
        return self.parent.updated(self.study.target.rows(rows), self.points[rows], self._factor(rows), self.horizons)

    def validated(self, how: str, folds: int, seed: int) -> tuple[RiskAssessment, Predicted]:
        """Each case is judged by an update that was fitted without that person."""
        held_out = held_out_rows(self.study, folds, seed)
        risks = Risks.joined(list(map(self._risks_without, held_out)), held_out)
        after = assess_risks(how, self.study, risks, held_out, self.evaluation.strata)
        before = {f"{name}_before": values for name, values in self.before.columns.items()}
        return replace(after, before=self.as_written, update=self._sentence), {
            **fold_column(held_out),
            **risks.columns,
            **before,
        }

    @property
    def _kept(self) -> Flags:
        return self.evaluation.cohort.kept

    @property
    def _sentence(self) -> str:
        slope = f"The parent's log hazards were multiplied by {self._factor(self.known):.2f}."
        kept = f"A new slope takes {EVENTS_FOR_SLOPE} people with the event, and there are {self.events}."
        return (
            f"The baseline at each horizon is now this site's. {slope if self.with_slope else kept} The risk groups "
            "keep their cutoffs, which now mean those risks at this site."
        )

    def _factor(self, rows: Flags) -> float:
        scores = self.parent.slope * self.points[rows, None]
        found = FollowUp.of(self.study).rows(rows).coefficients(scores)[0] if self.with_slope else None
        return max(0.01, found.value) if found else 1

    def _risks_without(self, rows: Integers) -> Risks:
        rules = RuleSet.written(self.child(self.known & ~np.isin(np.arange(len(self.study)), rows)))
        batch = self.evaluation.batch
        return Risks.of(rules, batch.only(batch.mask(np.flatnonzero(self._kept)[rows])), self.horizons)
