"""The survival learner: a Cox score, written with the risks and the risk group that follow from it."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainrule.arrays import Floats
from plainrule.cases.descriptions import Description
from plainrule.cohorts.concordance import concordance
from plainrule.cohorts.follow_up import other_times
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import NO_LABEL, TimeTarget
from plainrule.cohorts.times import Horizon, Horizons, TimeColumn, read_horizons
from plainrule.errors import Option, PlainruleError, UsageError
from plainrule.models.base import Learned, Learner
from plainrule.models.cox import RiskSets
from plainrule.models.drafting.draft import Draft, Inputs
from plainrule.models.score.items import Directions, directions_of
from plainrule.models.score.terms import evidence_table
from plainrule.models.score.writing import opposite_effects, term_rules, weighted_terms
from plainrule.models.survival import statements
from plainrule.models.survival.fitting import fit_terms
from plainrule.models.survival.statements import HAZARD_RATIO, LOG_HAZARD
from plainrule.models.validation.survival import horizons_of
from plainrule.models.validation.survival_results import RISK, RISK_GROUP
from plainrule.rules import syntax as s
from plainrule.words import listed

_METHOD = "Cox score in log hazard, with Efron's ties. Its size and shrinkage were chosen on held-out cases."
_GROUPS = "The risk groups part the cohort it was learned from about evenly. They are no thresholds for treatment."
_RESERVED = (LOG_HAZARD, HAZARD_RATIO, RISK, *(RISK_GROUP + end for end in ("", "_rule", "_needs", "_reason")))


@dataclass(repr=False, eq=False)
class Survival(Learner[TimeTarget]):
    """A Cox score of at most `max_measurements` columns, which computes `risk` and decides `risk_group`.

    `horizon` is one time or several, such as `"5 years"`, and `risk` is that at the first. `time_unit` is needed if
    the times do not say theirs. `positive` is the event's label, and `direction` fixes the signs of columns.
    """

    horizon: Horizons = ()
    time_unit: str | None = None
    positive: object = None
    max_measurements: int = 12
    direction: Directions = ()
    allow_gaps: bool = False
    random_state: int = 0

    def draft(self, study: Study[TimeTarget]) -> Draft:
        target, horizons = study.target, self._horizons(study.target)
        directions = directions_of(self.direction, study)
        terms = fit_terms(study, directions, self.max_measurements, self.allow_gaps, self.random_state)
        columns, X = [study.columns[term.column] for term in terms], study.arrays()[0]
        inputs = Inputs.of(columns, study, [*_RESERVED, *(horizon.name for horizon in horizons)])
        declared, added = [inputs[column] for column in columns], evidence_table(terms, X)
        # The baseline is that of the people who will be given a risk.
        rows = self.allow_gaps | ~np.isnan(X[:, [term.column for term in terms]].sum(axis=1))
        if not target.events[rows].any():
            raise PlainruleError("no case with an event has all the measurements", "use " + Option("allow_gaps"))
        scores = added[rows].sum(axis=1)
        survivals = statements.baselines(target.rows(rows), scores, horizons)
        alone = (RiskSets.of(target.times, target.events).martingale_residuals() @ added).tolist()
        rules = term_rules(terms, declared, self.allow_gaps) or [s.Rule("nothing_helped", None, adds=s.Number(0))]
        comments = self._explanation()
        logic: tuple[s.Statement, ...] = (
            s.Block(s.Kind.SCORE, LOG_HAZARD, f"Points for {target.phrase}", tuple(rules), comments=comments),
            statements.hazard_ratio(),
            *statements.risks(target.phrase, survivals),
            statements.risk_groups(target.phrase, survivals, scores),
        )
        return Draft(
            "survival",
            _METHOD,
            inputs,
            logic,
            size=len(terms),
            settings={"horizon": list(map(str, horizons))},
            limits=(_GROUPS, *opposite_effects(terms, declared, alone, target.phrase)),
            cautions=_competing(target),
            terms=tuple(weighted_terms(terms, declared, alone, X, self.allow_gaps)),
        )

    def fit_study(self, study: Study[TimeTarget]) -> Learned:
        study.check_learnable()
        for horizon in self._horizons(study.target):
            horizon.check_reached(study.target, "choose another " + Option("horizon"))
        return super().fit_study(study)

    def fit(
        self,
        X: pd.DataFrame | ArrayLike,
        y: pd.DataFrame | ArrayLike,
        groups: ArrayLike | None = None,
        descriptions: Mapping[str, Description] | None = None,
    ) -> Self:
        """`y` has a column of events and one of times: a data frame, or scikit-survival's array of records."""
        study = self._fit_table(X, self._target(y, len(X), descriptions or {}), groups, descriptions or {})  # type: ignore[arg-type]
        if leaks := [f"`{header}`" for header in other_times(study)]:
            warnings.warn(f"{listed(leaks)} may be a follow-up time, which gives the outcome away", stacklevel=2)
        return self

    def predict(self, X: pd.DataFrame | ArrayLike) -> Floats:
        """Each row's risk at the first horizon, from 0 to 1, and NaN where the rules give none."""
        return self._computed(X, RISK)[:, 0]

    def predict_risks(self, X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
        """The same, with a column for each horizon."""
        table, horizons = self._table(X), horizons_of(self.rule_set_)
        return pd.DataFrame(self._computed(table, *horizons) / 100, table.index, list(map(str, horizons.values())))

    def score(self, X: pd.DataFrame | ArrayLike, y: pd.DataFrame | ArrayLike) -> float:
        """Harrell's C-index. A row with no risk is given the mean one, and so earns nothing."""
        risks = self.predict(X)
        target, unknown = self._target(y, len(risks), {}), np.isnan(risks)
        risks[unknown], rows = 0 if unknown.all() else risks[~unknown].mean(), target.strata != NO_LABEL
        found = concordance(risks[rows], target.times[rows], target.events[rows])
        return found[0] if found else np.nan

    def _horizons(self, target: TimeTarget) -> list[Horizon]:
        if not np.size(self.horizon):
            raise UsageError("a risk needs a time", "give one, such as 5y, as " + Option("horizon"))
        horizons = read_horizons(self.horizon, target.unit)
        return list({round(horizon.time_in(target), 9): horizon for horizon in horizons}.values())

    def _target(self, y: Any, size: int, descriptions: Mapping[str, Description]) -> TimeTarget:
        table = pd.DataFrame(y)
        if table.shape != (size, 2):
            raise PlainruleError(f"`y` of shape {table.shape} came with {size} rows", "give each an event and a time")
        table = table.set_axis([header if isinstance(header, str) else "" for header in table], axis="columns")
        events, times = sorted((table.iloc[:, at] for at in (0, 1)), key=pd.Series.nunique)
        event, time = str(events.name or "event"), str(times.name or "time")
        positive = [] if self.positive is None else np.ravel(np.asarray(self.positive, object)).tolist()
        column = TimeColumn.read(time, times, descriptions.get(time, Description()), self.time_unit)
        return column.with_events(event, events, positive, descriptions.get(event, Description()))

    def _explanation(self) -> tuple[s.Comment, ...]:
        lines = ["# Points are natural log hazard ratios: 0.7 doubles the hazard, and -0.7 halves it."]
        lines += ["# A missing measurement adds nothing."] if self.allow_gaps else []
        return tuple(s.Comment(line, "score") for line in lines)


def _competing(target: TimeTarget) -> tuple[str, ...]:
    if len(target.censoring_labels) < 2:
        return ()
    return (
        f"Follow-up that ended with {target.header} {listed(target.censoring_labels, 'or')} counts as censored. If one "
        f"of these rules out {target.phrase}, as a death from another cause does, the risks are too high.",
    )
