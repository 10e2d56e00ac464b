"""What every learner shares: scikit-learn's conventions on the outside, a written rule set on the inside."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar, Generic, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped,unused-ignore]

from plainrule.arrays import Floats, Integers
from plainrule.cases.descriptions import Description
from plainrule.cohorts.columns import UNNAMED_CODES
from plainrule.cohorts.follow_up import follow_up_columns
from plainrule.cohorts.leaks import strong_columns
from plainrule.cohorts.people import people_of
from plainrule.cohorts.roles import name_and_unit
from plainrule.cohorts.study import Study, has_classes, link_rows
from plainrule.cohorts.target import NO_LABEL, ClassTarget, Kind, TargetClass, labels_in, read_target
from plainrule.engine import RuleSet
from plainrule.errors import Option, PlainruleError, UsageError
from plainrule.models.drafting.draft import Draft, rule_file
from plainrule.models.drafting.examples import with_examples
from plainrule.models.drafting.operating import OperatingPoint
from plainrule.models.drift.summaries import with_study
from plainrule.models.validation.answers import NO_ANSWER, Answers, run
from plainrule.rules.names import identifier
from plainrule.rules.syntax import UNDETERMINED
from plainrule.words import listed

_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True, slots=True, eq=False)
class Learned:
    rules: RuleSet
    draft: Draft


class ShownAsItsRules:
    """In a notebook, an estimator that is fitted shows the rule set that it wrote."""

    rule_set_: RuleSet

    def _repr_html_(self) -> str:
        return self.rule_set_._repr_html_() if hasattr(self, "rule_set_") else str(estimator_html_repr(self))

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}


class Learner(ShownAsItsRules, BaseEstimator, ABC, Generic[Kind]):  # type: ignore[misc]
    """A subclass drafts the logic. It is then written and read back, and only that text is ever run."""

    @abstractmethod
    def draft(self, study: Study[Kind]) -> Draft: ...

    def learn(self, study: Study[Kind]) -> Learned:
        """A rule set without examples, which is all that a fold needs."""
        # The order of a threaded sum depends on the number of threads, and the file must not.
        with _thread_pools().limit(limits=1):
            draft = self.draft(study)
        given = {key: value for key, value in self.get_params().items() if key not in ("positive", "n_jobs")}
        chosen = {key: value for key, value in given.items() if value is not None and value != ()}
        file = rule_file(draft, study, chosen | {**draft.settings})
        stem = identifier(name_and_unit(study.target.header).stem)
        slug = stem.encode("ascii", "ignore").decode().strip("_").replace("_", "-")
        header = replace(file.header, name=f"{slug or 'learned'}-{draft.family}")
        return Learned(RuleSet.written(replace(file, header=header)), draft)

    def fit_study(self, study: Study[Kind]) -> Learned:
        study.check_learnable()
        learned = self.learn(study)
        self.rule_set_ = with_examples(with_study(learned.rules, study), learned.draft.inputs, study.target.members)
        return replace(learned, rules=self.rule_set_)

    def _fit_table(
        self,
        X: pd.DataFrame | ArrayLike,
        target: Kind,
        groups: ArrayLike | None,
        descriptions: Mapping[str, Description],
    ) -> Study[Kind]:
        table = _as_table(X)
        # Groups that were guessed generously would chain the stated ones together.
        keys = [people_of(table, [], target.strata)[0]] if groups is None else [people_of(table, [])[0], groups]
        study = Study.of(table, target, link_rows(len(table), keys), descriptions)
        for header in study.coded:
            warnings.warn(f"`{header}` is {UNNAMED_CODES}, so it is no predictor; write it in words", stacklevel=3)
        self.fit_study(study)
        self.n_features_in_, self._headers = table.shape[1], list(table.columns)
        if _has_names(X):
            self.feature_names_in_ = np.array(self._headers, object)
        return study

    def _table(self, X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
        check_is_fitted(self, "n_features_in_")
        table = _as_table(X)
        if not _has_names(X):
            if table.shape[1] != self.n_features_in_:
                raise PlainruleError(
                    f"X has {table.shape[1]} features, but the model was fitted on {len(self._headers)}"
                )
            table = table.set_axis(self._headers, axis="columns")
        return table

    def _computed(self, X: pd.DataFrame | ArrayLike, *names: str) -> Floats:
        table = self._table(X)
        results = run(self.rule_set_, table)
        return np.column_stack([np.asarray(results[name]) for name in names])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


@dataclass(frozen=True, slots=True, eq=False)
class FittedClasses:
    """Turns a rule set's outcomes back into the labels that an estimator was fitted on."""

    classes: tuple[TargetClass, ...]
    labels: NDArray[Any]
    """Sorted, as scikit-learn's `classes_` are."""
    positions: Integers
    """Each class's place in `labels`."""

    @classmethod
    def of(cls, given: NDArray[Any], target: ClassTarget) -> Self:
        firsts = [given[target.codes == code][0] for code in range(len(target.classes))]
        merged = any(len(category.labels) > 1 for category in target.classes)
        named = np.array([category.outcome for category in target.classes] if merged else firsts)
        return cls(target.classes, *np.unique(named, return_inverse=True))

    def predicted(self, table: pd.DataFrame, rules: RuleSet) -> NDArray[Any]:
        given, labels = self._answers(table, rules).classes, self.labels[self.positions]
        return (
            labels[given] if (given != NO_ANSWER).all() else np.array([*labels.tolist(), UNDETERMINED], object)[given]
        )

    def probabilities(self, table: pd.DataFrame, rules: RuleSet) -> Floats:
        return self._answers(table, rules).scores[:, np.argsort(self.positions)]

    def accuracy(self, table: pd.DataFrame, rules: RuleSet, y: ArrayLike, sample_weight: ArrayLike | None) -> float:
        codes, labels = labels_in(y)
        class_of = {label.casefold(): at for at, category in enumerate(self.classes) for label in category.labels}
        truth = np.array([class_of.get(label.casefold(), len(self.classes)) for label in labels])[codes]
        weights = (codes != NO_LABEL) * (1 if sample_weight is None else np.asarray(sample_weight))
        return float(np.average(self._answers(table, rules).classes == truth, weights=weights))

    def _answers(self, table: pd.DataFrame, rules: RuleSet) -> Answers:
        meanings = {category.outcome: code for code, category in enumerate(self.classes)}
        return Answers.of(rules, run(rules, table), meanings)


@dataclass(repr=False, eq=False, kw_only=True)
class LabelLearner(Learner[Kind]):
    """Learns from one column. For classes, the decision is `prediction`, and two of them also give `probability`.

    `positive` is the label of the illness, or a list of labels to set against all the others. At most one of
    `sensitivity`, `specificity` and `miss_cost` moves the cutoff. With `allow_gaps`, the rules say what to do
    without a measurement; otherwise a gap that matters gives "undetermined".
    """

    several_classes: ClassVar[bool] = False

    positive: object = None
    allow_gaps: bool = False
    sensitivity: float | None = None
    specificity: float | None = None
    miss_cost: float | None = None
    random_state: int = 0

    @property
    def operating_point(self) -> OperatingPoint:
        return OperatingPoint(self.sensitivity, self.specificity, self.miss_cost)

    @staticmethod
    @abstractmethod
    def target_of(header: str, cells: ArrayLike, positive: Sequence[object], description: Description) -> Kind: ...

    def fit(
        self,
        X: pd.DataFrame | ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        descriptions: Mapping[str, Description] | None = None,
    ) -> Self:
        """Rows of one group count as one person, as do rows that the table shows to be one person's."""
        labels, descriptions, rows = np.asarray(y), descriptions or {}, len(_as_table(X))
        if labels.shape != (rows,):
            raise PlainruleError(f"labels of shape {labels.shape} came with {rows} rows", "give one for each row")
        header = str(getattr(y, "name", None) or "class")
        positive = [] if self.positive is None else np.ravel(np.asarray(self.positive, object)).tolist()
        target = self.target_of(header, labels, positive, descriptions.get(header, Description()))
        study = self._fit_table(X, target, groups, descriptions)
        if isinstance(target, ClassTarget) and has_classes(study):
            self._classes = FittedClasses.of(labels, target)
            strong = strong_columns(study)
            if leaks := [f"`{column.header}`" for column in strong if column.separates]:
                warnings.warn(
                    f"{listed(leaks)} alone separates the classes, and may be the label in disguise", stacklevel=2
                )
            if times := [f"`{header}`" for header in follow_up_columns(study)]:
                warnings.warn(f"{listed(times)} looks like a follow-up time; fit `Survival` instead", stacklevel=2)
        return self

    def learn(self, study: Study[Kind]) -> Learned:
        count = len(study.target.classes) if isinstance(study.target, ClassTarget) else 0
        if count > 2 and (self.operating_point.is_stated or not self.several_classes):
            what = "a cutoff" if self.several_classes else "this learner"
            raise UsageError(
                f"`{study.target.header}` has {count} classes, and {what} needs two",
                "name the positive labels with " + Option("positive") + ", or learn a tree with no cutoff",
            )
        return super().learn(study)


@dataclass(repr=False, eq=False, kw_only=True)
class Classifier(ClassifierMixin, LabelLearner[ClassTarget]):  # type: ignore[misc]
    """A learner whose target is always classes."""

    target_of = staticmethod(read_target)

    @property
    def classes_(self) -> NDArray[Any]:
        return self._classes.labels

    def predict(self, X: pd.DataFrame | ArrayLike) -> NDArray[Any]:
        """Each row's label. If the rules leave any row open, the array holds objects, and "undetermined" there."""
        table = self._table(X)
        return self._classes.predicted(table, self.rule_set_)

    def predict_proba(self, X: pd.DataFrame | ArrayLike) -> Floats:
        """The probability of each of `classes_`, and NaN where the rules give none."""
        table = self._table(X)
        return self._classes.probabilities(table, self.rule_set_)

    def score(self, X: pd.DataFrame | ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on the labelled rows. An undetermined row counts as wrong."""
        table = self._table(X)
        return self._classes.accuracy(table, self.rule_set_, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.several_classes
        return tags


def _has_names(X: object) -> bool:
    return isinstance(X, pd.DataFrame) and all(isinstance(header, str) for header in X.columns)


def _as_table(X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame) and np.ndim(X) != 2:
        raise PlainruleError("X must be a table: a data frame, or a dense array of rows by columns")
    table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X))
    if not _has_names(X):
        return table.set_axis([f"x{position}" for position in range(table.shape[1])], axis="columns")
    if table.columns.has_duplicates:
        raise PlainruleError(f"two columns are named `{table.columns[table.columns.duplicated()][0]}`", "rename one")
    return table
