"""Takes a fitted estimator apart, and refuses whatever has no exact form as rules."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import RFE, RFECV
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor

from plainrule.arrays import Floats
from plainrule.errors import PlainruleError
from plainrule.models.compiling.features import Feature
from plainrule.models.compiling.preprocessing import check_fitted, check_transformer, check_width, steps_in, transformed


class ModelKind(Enum):
    TREE = auto()
    LINEAR = auto()
    BAYES = auto()
    PROGRAM = auto()


_LINEAR = (
    *("LogisticRegression", "LogisticRegressionCV", "LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV"),
    *("ElasticNet", "ElasticNetCV", "Lars", "LarsCV", "LassoLars", "LassoLarsCV", "LassoLarsIC", "BayesianRidge"),
    *("ARDRegression", "HuberRegressor", "QuantileRegressor", "TheilSenRegressor", "SGDRegressor"),
    *("OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV"),
)
_MARGINS = (LinearSVC, linear_model.SGDClassifier, linear_model.RidgeClassifier, linear_model.RidgeClassifierCV)
"""Linear classifiers whose scores become probabilities by calibration."""
_TREES = (DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor)
# Exact types, since a subclass may predict in a way of its own.
_FAMILIES = {
    **dict.fromkeys(_TREES, ModelKind.TREE),
    **{getattr(linear_model, name): ModelKind.LINEAR for name in _LINEAR},
    **dict.fromkeys((*_MARGINS, LinearDiscriminantAnalysis), ModelKind.LINEAR),
    GaussianNB: ModelKind.BAYES,
}
_PROGRAMS = {("gplearn.genetic", "SymbolicRegressor"), ("gplearn.genetic", "SymbolicClassifier")}


@dataclass(frozen=True, slots=True)
class Member:
    """A model with its own preprocessing. Calibration by folds has one for each fold, and takes their mean."""

    transformers: tuple[Any, ...]
    final: Any
    calibrators: tuple[Any, ...] = ()
    """One for each class, or with two classes one for the second."""
    features: tuple[Feature, ...] = ()

    @property
    def family(self) -> ModelKind:
        return _FAMILIES.get(type(self.final), ModelKind.PROGRAM)

    def calibrated(self, shares: Floats) -> Floats:
        """Rows of the model's own probabilities, after calibration."""
        if len(self.calibrators) == 1:
            second = self.calibrators[0].predict(shares[:, 1])
            return np.column_stack([1 - second, second])
        if self.calibrators:
            weights = np.column_stack([one.predict(shares[:, at]) for at, one in enumerate(self.calibrators)])
            weights[~weights.any(axis=1)] = 1
            return np.asarray(weights / weights.sum(axis=1, keepdims=True))
        return shares


@dataclass(frozen=True, slots=True)
class FittedModel:
    whole: Any
    members: tuple[Member, ...]
    thresholder: Any
    """The `FixedThresholdClassifier` or `TunedThresholdClassifierCV` that chooses the class, if there is one."""
    description: str
    width: int
    columns: tuple[str, ...] | None
    """The names of the columns that it was fitted on, if it was told them."""

    @property
    def final(self) -> Any:
        return self.members[0].final


def take_apart(estimator: object) -> FittedModel:
    if isinstance(estimator, type):
        raise PlainruleError(f"`{estimator.__name__}` is a class", "compile a fitted instance of it")
    transformers, last = _unwrapped(estimator)
    thresholder = last if type(last) in (FixedThresholdClassifier, TunedThresholdClassifierCV) else None
    if thresholder:
        # A fixed threshold needs no fitting around a model that is fitted.
        check_fitted(
            last.estimator if type(last) is FixedThresholdClassifier and not hasattr(last, "estimator_") else last
        )
        inner, last = _unwrapped(getattr(last, "estimator_", last.estimator))
        transformers += inner
    members = list(_members(transformers, last))
    for member in members:
        _check(member)
    parts = [*members[0].transformers, members[0].final]
    first = next(part for part in parts if hasattr(part, "n_features_in_"))
    width, names = first.n_features_in_, getattr(first, "feature_names_in_", None)
    wrappers = [*([last] if members[0].calibrators else []), *([thresholder] if thresholder else [])]
    description = " then ".join(type(part).__name__ for part in [*parts, *wrappers])
    traced = tuple(_traced(member, width) for member in members)
    return FittedModel(estimator, traced, thresholder, description, width, None if names is None else tuple(names))


def _unwrapped(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers and the last step, looking inside a search or an elimination of features."""
    *transformers, last = list(steps_in(estimator)) or [estimator]
    kind = type(last)
    if kind in (RFE, RFECV):
        check_fitted(last)
        transformers, inside = [*transformers, last], last.estimator_
    elif kind.__module__.startswith("sklearn.model_selection") and kind.__name__.endswith("SearchCV"):
        check_fitted(last)
        if not last.refit:
            raise PlainruleError(f"the `{kind.__name__}` kept no best estimator", "fit it with `refit=True`")
        inside = last.best_estimator_
    else:
        return transformers, last
    inner, last = _unwrapped(inside)
    return transformers + inner, last


def _members(transformers: list[Any], last: Any) -> Iterator[Member]:
    if type(last) is not CalibratedClassifierCV:
        yield Member(tuple(transformers), last)
        return
    check_fitted(last)
    if last.method not in ("sigmoid", "isotonic"):
        raise PlainruleError(f"calibration by `{last.method}` cannot be compiled", "use `sigmoid` or `isotonic`")
    for fold in last.calibrated_classifiers_:
        if not np.array_equal(fold.estimator.classes_, last.classes_):
            raise PlainruleError("a fold of the calibration lacks a class", "calibrate with stratified folds")
        inner, final = _unwrapped(fold.estimator)
        yield Member((*transformers, *inner), final, tuple(fold.calibrators))


def _check(member: Member) -> None:
    final, kind = member.final, type(member.final)
    if kind not in _FAMILIES and (kind.__module__, kind.__name__) not in _PROGRAMS:
        raise PlainruleError(
            f"a `{kind.__name__}` cannot be compiled",
            "give a single decision tree, a logistic or linear regression, a linear discriminant, a GaussianNB, or "
            "gplearn's SymbolicRegressor or SymbolicClassifier",
        )
    if kind in _MARGINS and not member.calibrators:
        raise PlainruleError(f"a bare `{kind.__name__}` cannot be compiled", "fit it in a `CalibratedClassifierCV`")
    for step in member.transformers:
        check_transformer(step)
    check_fitted(final, "_program" if member.family is ModelKind.PROGRAM else None)
    outputs = getattr(final, "n_outputs_", 1)
    if not hasattr(final, "classes_") and hasattr(final, "coef_") and final.coef_.ndim == 2:
        outputs = final.coef_.shape[0]
    if outputs > 1:
        raise PlainruleError(
            f"the `{kind.__name__}` is multi-output, with {outputs} targets", "fit and compile one for each"
        )


def _traced(member: Member, width: int) -> Member:
    features = transformed(member.transformers, [Feature(column) for column in range(width)])
    check_width(member.final, features)
    return replace(member, features=tuple(features))
