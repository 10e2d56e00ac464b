"""Says in the file, and so in each patient's report, what the pipeline puts in place of a missing value."""

from collections.abc import Sequence
from itertools import takewhile

from plainrule.engine.cells import cell_text
from plainrule.engine.explanation import FILLED_IN
from plainrule.models.compiling.columns import ModelColumn
from plainrule.models.compiling.features import Encoding, Feature, Scaling, unscaled
from plainrule.models.compiling.inputs import ModelInputs
from plainrule.models.drafting.draft import literal, spoken_number
from plainrule.models.rounding import significant
from plainrule.rules import syntax as s
from plainrule.rules.building import commented
from plainrule.words import listed

_STATISTICS = {"mean": "mean", "median": "median", "most_frequent": "commonest value"}
_ONLY_GAPS = "Only a value that was not recorded is filled in. An implausible or unreadable one gives no result."


def filled_in(inputs: ModelInputs, used: Sequence[int]) -> list[s.Block]:
    rules = tuple(
        s.Rule(inputs.inputs[at].name, inputs.is_missing(at), say=_sentence(inputs.columns[at], inputs.features[at]))
        for at in used
        if inputs.takes_gaps[at]
    )
    comments = commented("findings", _ONLY_GAPS)
    return [s.Block(s.Kind.FINDINGS, FILLED_IN, "Values filled in", rules, comments=comments)] if rules else []


def _sentence(column: ModelColumn, features: Sequence[Feature]) -> str:
    opening = f"{literal(column.declared.label or column.header)} is missing"
    imputed = [feature for feature in features if feature.imputation and not feature.is_indicator]
    values = list(dict.fromkeys(filter(None, (_stand_in(column, feature) for feature in imputed))))
    if not values:
        return f"{opening}, and the model takes that as a finding of its own."
    imputation = imputed[0].imputation
    statistic = _STATISTICS.get(imputation.strategy) if imputation else None
    whose = "each fold's" if len(values) > 1 else "the"
    source = f"{statistic} in training" if statistic else "value that the model sets for a gap"
    counted = " That it is missing also counts." if any(feature.is_indicator for feature in features) else ""
    return f"{opening}, and was filled in with {listed(values, 'or')}, {whose} {source}.{counted}"


def _stand_in(column: ModelColumn, feature: Feature) -> str | None:
    """The imputed value in the column's own terms, or None if it is a category that only a gap has."""
    assert feature.imputation
    value = feature.imputation.value
    earlier = tuple(takewhile(lambda step: step is not feature.imputation, feature.steps))
    if not column.levels:
        number = unscaled(value, [step for step in earlier if isinstance(step, Scaling)])
        return spoken_number(significant(number, 4), column.declared.unit)
    before = Feature(feature.column, earlier)
    for level, category in zip(column.levels, column.declared.categories, strict=True):
        if (before.of(level) if earlier else level) == value:
            return f"“{literal(category)}”"
    is_blend = feature.imputation.strategy != "constant" and (not feature.encoding or Encoding in map(type, earlier))
    return f"{cell_text(significant(value, 4))} as a code" if is_blend else None
