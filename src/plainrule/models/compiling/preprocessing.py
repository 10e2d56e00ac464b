"""Follows each column of a table through a pipeline's fitted transformers, to the features of its model."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import feature_selection
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from plainrule.arrays import Floats
from plainrule.errors import PlainruleError
from plainrule.models.compiling.features import Encoding, Feature, Imputation, Indicator, Scaling

Features = list[Feature]

_SELECTORS = (
    *("SelectKBest", "SelectPercentile", "SelectFpr", "SelectFdr", "SelectFwe", "GenericUnivariateSelect"),
    *("SelectFromModel", "VarianceThreshold", "RFE", "RFECV", "SequentialFeatureSelector"),
)


def steps_in(estimator: Any) -> Iterator[Any]:
    """The estimator's steps in order, without the pipelines and wrappers that only hold them."""
    if type(estimator) is Pipeline:
        for _, step in estimator.steps:
            yield from steps_in(step)
    elif type(estimator) is FrozenEstimator:
        yield from steps_in(estimator.estimator)
    elif estimator is not None and not (isinstance(estimator, str) and estimator == "passthrough"):
        yield estimator


def check_fitted(step: Any, attribute: str | None = None) -> None:
    try:
        check_is_fitted(step, attribute)
    except NotFittedError:
        raise PlainruleError(f"the `{type(step).__name__}` is not fitted", "call `fit` before compiling") from None


def check_transformer(step: Any) -> None:
    # Exact types, since a subclass may transform in a way of its own.
    if type(step) not in _TRANSFORMERS or (type(step) is FunctionTransformer and step.func is not None):
        raise PlainruleError(
            f"the pipeline's `{type(step).__name__}` cannot be compiled",
            "use scalers, `SimpleImputer`, one-hot and ordinal encoders and feature selectors, or compute its "
            "columns beforehand",
        )
    check_fitted(step)


def check_width(step: Any, features: Features) -> None:
    if getattr(step, "n_features_in_", len(features)) != len(features):
        raise PlainruleError("the pipeline's steps were fitted on different columns", "fit the pipeline as a whole")


def transformed(transformers: Sequence[Any], features: Features) -> Features:
    for step in transformers:
        check_transformer(step)
        check_width(step, features)
        features = _TRANSFORMERS[type(step)](step, features)
    return features


def _by_column(transformer: Any, features: Features) -> Features:
    positions = pd.DataFrame([range(len(features))], columns=getattr(transformer, "feature_names_in_", None))
    found = []
    for name, step, columns in transformer.transformers_:
        chosen = np.ravel(_safe_indexing(positions, columns, axis=1)).astype(int)
        found += _branch(transformer, name, step, [features[at] for at in chosen])
    return found


def _side_by_side(union: Any, features: Features) -> Features:
    return [feature for name, step in union.transformer_list for feature in _branch(union, name, step, features)]


def _branch(parent: Any, name: str, step: Any, features: Features) -> Features:
    if not features or (isinstance(step, str) and step == "drop"):
        return []
    weight = (parent.transformer_weights or {}).get(name)
    weighting = [] if weight is None else [Scaling("*", float(weight))]
    return [feature.then(*weighting) for feature in transformed(list(steps_in(step)), features)]


def _selected(selector: Any, features: Features) -> Features:
    return [features[at] for at in selector.get_support(indices=True)]


def _scaled(scaler: Any, features: Features) -> Features:
    steps = [(symbol, np.broadcast_to(constants, len(features))) for symbol, constants in _arithmetic(scaler)]
    return [
        feature.then(*(Scaling(symbol, float(constants[at])) for symbol, constants in steps))
        for at, feature in enumerate(features)
    ]


def _arithmetic(scaler: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(scaler, MinMaxScaler):
        yield from [("*", scaler.scale_), ("+", scaler.min_)]
    elif isinstance(scaler, StandardScaler) and scaler.with_mean:
        yield "-", scaler.mean_
    elif isinstance(scaler, RobustScaler) and scaler.with_centering:
        yield "-", scaler.center_
    if not isinstance(scaler, MinMaxScaler) and scaler.scale_ is not None:
        yield "/", scaler.scale_
    if getattr(scaler, "clip", False):
        yield from zip(("max", "min"), getattr(scaler, "feature_range", (-1, 1)), strict=True)


def _imputed(imputer: Any, features: Features) -> Features:
    marker = _marker(imputer, features)
    kept = np.flatnonzero(imputer.keep_empty_features | ~pd.isna(imputer.statistics_))
    # The imputer casts its statistics to the type that it was fitted in, so it is asked for them.
    values = _transform_row(imputer, [marker] * len(features), object if imputer.statistics_.dtype == object else float)
    strategy = imputer.strategy if isinstance(imputer.strategy, str) else "custom"
    filled = [features[at].then(Imputation(marker, value, strategy)) for at, value in zip(kept, values, strict=False)]
    return filled + (_indicated(imputer.indicator_, features) if imputer.add_indicator else [])


def _indicated(indicator: Any, features: Features) -> Features:
    marker = _marker(indicator, features)
    return [features[at].then(Indicator(marker)) for at in indicator.features_]


def _marker(step: Any, features: Features) -> Any:
    if not pd.isna(step.missing_values) and any(feature.scalings for feature in features):
        raise PlainruleError(
            f"the `{type(step).__name__}` looks for {step.missing_values} among scaled values",
            "put it before the scaler",
        )
    return np.nan if step.missing_values is pd.NA else step.missing_values


def _encoded(encoder: Any, features: Features) -> Features:
    if any(feature.scalings for feature in features):
        raise PlainruleError(f"the `{type(encoder).__name__}` encodes scaled values", "put it before the scaler")
    ends = np.cumsum([0, *(_output_count(encoder, at) for at in range(len(features)))]).tolist()
    found = []
    for at, feature in enumerate(features):
        categories, encode = tuple(encoder.categories_[at].tolist()), cache(partial(_encode, encoder, at))
        found += [feature.then(Encoding(categories, encode, output)) for output in range(ends[at], ends[at + 1])]
    return found


def _output_count(encoder: Any, at: int) -> int:
    if isinstance(encoder, OrdinalEncoder):
        return 1
    infrequent = getattr(encoder, "infrequent_categories_", None)
    merged = 0 if infrequent is None or infrequent[at] is None else len(infrequent[at]) - 1
    is_dropped = encoder.drop_idx_ is not None and encoder.drop_idx_[at] is not None
    return len(encoder.categories_[at]) - merged - (1 if is_dropped else 0)


def _encode(encoder: Any, at: int, cell: Any) -> Floats | None:
    """An encoder may take a gap for a category that it has never seen. That is no answer."""
    if pd.isna(cell) and not pd.isna(encoder.categories_[at]).any():
        return None
    if encoder.handle_unknown == "error" and not pd.isna(cell) and cell not in encoder.categories_[at].tolist():
        return None
    row = [cell if column == at else categories[0] for column, categories in enumerate(encoder.categories_)]
    return np.asarray(_transform_row(encoder, row, object), np.float64)


def _transform_row(step: Any, row: list[Any], dtype: type) -> Any:
    result = step.transform(pd.DataFrame([row], columns=getattr(step, "feature_names_in_", None), dtype=dtype))
    return np.asarray(result.toarray() if hasattr(result, "toarray") else result)[0]


_TRANSFORMERS: dict[type, Callable[[Any, Features], Features]] = {
    ColumnTransformer: _by_column,
    FeatureUnion: _side_by_side,
    FunctionTransformer: lambda _, features: features,  # what "passthrough" becomes once it is fitted
    SimpleImputer: _imputed,
    MissingIndicator: _indicated,
    **dict.fromkeys((OneHotEncoder, OrdinalEncoder), _encoded),
    **dict.fromkeys((StandardScaler, MinMaxScaler, RobustScaler, MaxAbsScaler), _scaled),
    **{getattr(feature_selection, name): _selected for name in _SELECTORS},
}
