"""The formula learner, and the choice of the stored anatomy that is nearest to its predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if

from plainrule.arrays import Floats
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import ClassTarget, NumberTarget, read_number_or_classes
from plainrule.errors import Option, PlainruleError, UsageError
from plainrule.models.base import LabelLearner
from plainrule.models.drafting.draft import Draft
from plainrule.models.formula.finding import FormulaSearch
from plainrule.models.formula.gomea.search import DEFAULT_EVALUATIONS, DEFAULT_MAX_NODES
from plainrule.models.formula.logic import FormulaLogic
from plainrule.models.validation.results import ESTIMATE, ESTIMATE_HIGH, ESTIMATE_LOW

_METHOD = "Formula found by GP-GOMEA (Virgolin et al. 2021). Its size and {} were chosen on held-out cases."
_ONE_MARGIN = "The interval is made to hold 95% of cases like the cohort's. It is as wide for a hard case as for any."
# A weight on one measurement is four nodes, and counts as one in a score.
_NODES_PER_WEIGHT = 4


@dataclass(repr=False, eq=False)
class Formula(LabelLearner[NumberTarget | ClassTarget]):
    """A regressor if the target holds more than two numbers and `positive` is not given, and otherwise a classifier.

    The search stops after `evaluations` (by default two million) or, instead, after `seconds`. Only the first gives
    the same file each time, whatever `n_jobs`. `max_nodes` counts the numbers, names and operations of the formula.
    """

    target_of = staticmethod(read_number_or_classes)

    evaluations: int | None = None
    seconds: float | None = None
    max_nodes: int = DEFAULT_MAX_NODES
    n_jobs: int = -1

    def draft(self, study: Study[NumberTarget | ClassTarget]) -> Draft:
        target = study.target
        is_number = isinstance(target, NumberTarget)
        if is_number and self.operating_point.is_stated:
            raise UsageError(
                f"`{target.header}` is a number, whose estimate has no cutoff",
                "leave the sensitivity, specificity or cost out, or make a diagnosis of it with " + Option("positive"),
            )
        found = FormulaSearch(self.evaluations, self.seconds, self.max_nodes, self.random_state, self.n_jobs).on(study)
        logic, nodes = FormulaLogic(study, found, self.allow_gaps), found.result.chosen.nodes
        return Draft(
            "formula",
            _METHOD.format("prediction interval" if is_number else "calibration"),
            logic.inputs,
            logic.estimating(target.quantity)
            if isinstance(target, NumberTarget)
            else logic.diagnosing(target, self.operating_point),
            size=round(nodes / _NODES_PER_WEIGHT),
            settings={} if self.evaluations or self.seconds else {"evaluations": DEFAULT_EVALUATIONS},
            front=found.front(binary=not is_number),
            limits=(_ONE_MARGIN,) if is_number else (),
        )

    @property
    def classes_(self) -> NDArray[Any]:
        if not self._is_classifier():
            raise AttributeError("a formula for a number has no `classes_`")
        return self._classes.labels

    def predict(self, X: pd.DataFrame | ArrayLike) -> NDArray[Any]:
        """Each row's label or, for a number, its estimate, which is NaN where the rules give none."""
        table = self._table(X)
        if self._is_classifier():
            return self._classes.predicted(table, self.rule_set_)
        return self._computed(table, ESTIMATE)[:, 0]

    @available_if(lambda self: self._is_classifier() or not hasattr(self, "rule_set_"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: pd.DataFrame | ArrayLike) -> Floats:
        table = self._table(X)
        return self._classes.probabilities(table, self.rule_set_)

    @available_if(lambda self: not self._is_classifier())  # type: ignore[untyped-decorator]
    def predict_interval(self, X: pd.DataFrame | ArrayLike) -> Floats:
        """The lower and the upper end of each row's 95% prediction interval."""
        return self._computed(X, ESTIMATE_LOW, ESTIMATE_HIGH)

    def score(self, X: pd.DataFrame | ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy or, for a number, R², in which a row without an estimate earns what the mean would."""
        if self._is_classifier():
            table = self._table(X)
            return self._classes.accuracy(table, self.rule_set_, y, sample_weight)
        observed, estimates = np.asarray(y, np.float64), self.predict(X)
        known = ~np.isnan(observed)
        filled = np.where(np.isnan(estimates), observed[known].mean(), estimates)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(observed[known], filled[known], sample_weight=weights))

    def _is_classifier(self) -> bool:
        if hasattr(self, "rule_set_"):
            return ESTIMATE not in self.rule_set_.computed
        return any(option is not None for option in (self.positive, self.sensitivity, self.specificity, self.miss_cost))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self._is_classifier():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_class=False)
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


def nearest(predicted: Mapping[str, float | None], stored: pd.DataFrame) -> "pd.Series[float]":
    """The distance of each row of `stored` from the predicted values, nearest first, with ties in the table's order.

    Each name in `predicted` is a column of `stored`, in the same unit. A distance is the root mean square of the
    differences, each in standard deviations of its column. A row with a gap is left out.

    >>> stored = pd.DataFrame({"size": [10, 20, 30]}, index=["a", "b", "c"])
    >>> nearest({"size": 28}, stored).to_dict()
    {'c': 0.2, 'b': 0.8, 'a': 1.8}
    """
    for name, value in predicted.items():
        if value is None or not np.isfinite(value):
            raise PlainruleError(f"`{name}` is undetermined, so nothing is nearest; supply the measurements it needs")
        if name not in stored.columns or not pd.api.types.is_numeric_dtype(stored[name]):
            raise PlainruleError(f"the stored cases have no column of numbers named `{name}`", "add one")
    table = stored[list(predicted)].dropna()
    if table.empty:
        raise PlainruleError("no stored case has the predicted values", "give at least one of each")
    spread = table.std()
    differences = (table - pd.Series(predicted, dtype=float)) / spread.where(spread > 0, 1)
    return differences.pow(2).mean(axis="columns").pow(0.5).sort_values(kind="stable").rename("distance")
