"""A learner's logic, and the whole rule file that is built around it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import assert_never

import numpy as np

from plainrule.cohorts.columns import Column
from plainrule.cohorts.labels import in_sentence
from plainrule.cohorts.missing import possible_codes
from plainrule.cohorts.naming import named_inputs
from plainrule.cohorts.roles import is_age, is_never_zero, is_sex
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import ClassTarget, NumberTarget, Target, TimeTarget
from plainrule.engine.cells import read_number
from plainrule.engine.tools import tool_needed
from plainrule.engine.wording import with_unit
from plainrule.models.rounding import plausible_range, significant
from plainrule.models.validation.results import PREDICTION, PROBABILITY, Contender, FrontPoint, ModelSketch
from plainrule.models.validation.weights import WeightedTerm
from plainrule.neuro.anatomy import needs_segmenting
from plainrule.rules import syntax as s
from plainrule.rules.phrases import number_text
from plainrule.words import listed

_VERSION = version("plainrule")
_ADULT_YEARS = 18
_RESULTS = (PROBABILITY, PREDICTION, *(f"{PREDICTION}_{suffix}" for suffix in ("rule", "needs", "reason")))


@dataclass(frozen=True, slots=True, eq=False)
class Inputs:
    """The columns that a rule file reads, declared."""

    columns: tuple[Column, ...]
    statements: tuple[s.Input, ...]
    """One for each column, and then any that only keep a similar header from being misread."""

    @staticmethod
    def of(columns: Iterable[Column], study: Study[Target], reserved: Iterable[str] = ()) -> "Inputs":
        """`reserved` holds the names that the logic will define."""
        ranged = tuple(replace(column, declared=with_range(column)) for column in dict.fromkeys(columns))
        return Inputs(ranged, tuple(named_inputs(ranged, study.headers, [*_RESULTS, *reserved])))

    @property
    def any_missing(self) -> s.Condition:
        return any_of([s.Missing(s.Name(self[column].name)) for column in self.columns])

    def __getitem__(self, column: Column) -> s.Input:
        return self.statements[[column.header for column in self.columns].index(column.header)]


@dataclass(frozen=True, slots=True, eq=False)
class Draft:
    family: str
    method: str
    """One sentence on how the logic was learned."""
    inputs: Inputs
    logic: tuple[s.Statement, ...]
    size: int
    """How many conditions and weights a reader has to follow."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """What the learner chose for itself."""
    selection: Mapping[str, float] = field(default_factory=dict)
    """For a learner that resamples, the share of samples on which each header was selected."""
    sketch: ModelSketch | None = None
    contenders: tuple[Contender, ...] = ()
    front: tuple[FrontPoint, ...] = ()
    limits: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    terms: tuple[WeightedTerm, ...] = ()
    """The weights of an additive model, to which the card gives intervals."""


def rule_file(draft: Draft, study: Study[Target], settings: Mapping[str, object]) -> s.RuleFile:
    """The draft with its header and inputs. It has no examples and no validation figures yet."""
    target = study.target
    stated = ", ".join(f"{key.replace('_', ' ')} {_setting(value)}" for key, value in settings.items())
    purpose = _purpose(target)
    header = replace(
        purpose,
        cautions=("For research use only. This rule set has not been clinically validated.", *_cautions(draft)),
        limits=(*_ages(study), *draft.limits),
        origin=(
            *{"method": draft.method, "settings": stated, "target": target.header}.items(),
            *purpose.origin,
            *{"data": f"sha256 {study.sha256}", "software": f"plainrule {_VERSION}"}.items(),
        ),
    )
    header, inputs = with_tools(header, draft.inputs.statements)
    is_imaged = header.tool is not None or needs_segmenting(inputs, ())
    return s.RuleFile(replace(header, based_on_images=is_imaged), (*inputs, *draft.logic), format=2)


def _purpose(target: Target) -> s.Header:
    match target:
        case ClassTarget():
            return _classifying(target)
        case NumberTarget():
            return _estimating(target.quantity)
        case TimeTarget():
            return _forecasting(target)
        case _:
            assert_never(target)


def _classifying(target: ClassTarget) -> s.Header:
    subject = (
        target.classes[1].phrase if target.binary else listed((category.phrase for category in target.classes), "or")
    )
    counts = listed(f"{count} {category.phrase}" for category, count in zip(target.classes, target.counts, strict=True))
    positive = [("positive", ", ".join(target.classes[1].labels))] if target.binary else []
    return s.Header(
        "learned",
        "1.0.0",
        title=f"Prediction of {subject}" if len(target.classes) < 5 else f"Choice among {len(target.classes)} classes",
        use=f"Estimates whether a case would be labelled {subject}, in people like those of the cohort it was "
        "learned from. It does not make a diagnosis.",
        prevalence=s.Number(significant(100 * target.prevalence, 10), "%") if target.binary else None,
        origin=(*positive, ("cohort", f"{len(target.codes)} cases: {counts}")),
    )


def _estimating(quantity: Column) -> s.Header:
    subject = in_sentence(quantity.declared.label or quantity.header)
    return s.Header(
        "learned",
        "1.0.0",
        title=f"Estimate of {subject}",
        use=f"Estimates {subject} in cases like those of the cohort it was learned from. It is no measurement.",
        origin=(("cohort", f"{len(quantity.values)} cases"),),
    )


def _forecasting(target: TimeTarget) -> s.Header:
    return s.Header(
        "learned",
        "1.0.0",
        title=f"Risk of {target.phrase}",
        use=f"Estimates the risk of {target.phrase} over time, from the point at which follow-up began, in people like "
        "those of the cohort it was learned from.",
        origin=(
            ("positive", ", ".join(target.labels)),
            ("time", target.time_header),
            *([("time_unit", target.unit)] if target.unit else []),
            ("cohort", f"{len(target.times)} cases: {target.events.sum()} with {target.phrase}, the rest censored"),
        ),
    )


def decision(target: ClassTarget, rules: Iterable[s.Rule]) -> s.Block:
    tones = (s.Tone.NORMAL, s.Tone.ABNORMAL) if target.illness_known else (None,) * len(target.classes)
    outcomes = [
        s.Outcome(category.outcome, f"Favours {category.phrase}", tone)
        for category, tone in zip(target.classes, tones, strict=True)
    ]
    ordered = outcomes[::-1] if target.binary else outcomes
    return s.Block(s.Kind.DECIDE, PREDICTION, "Prediction", tuple(rules), tuple(ordered))


def cutoff_decision(target: ClassTarget, cutoff: float, opening: str, only: float | None = None) -> s.Block:
    """The decision on `probability`. `opening` starts its sentences, as in "The points give".

    `only` is the probability of a model that reads nothing, for which one of the two rules could never fire.
    """
    negative, positive = target.classes

    def rule(name: str, relation: s.Relation, outcome: str) -> s.Rule:
        say = (
            f"{opening} a probability of {{{PROBABILITY}}} for {literal(positive.phrase)}, which "
            f"{relation} the cutoff of {number_text(cutoff)}."
        )
        return s.Rule(name, s.Comparison(s.Name(PROBABILITY), relation, s.Number(cutoff)), outcome, say=say)

    reached = rule("reaches_cutoff", s.Relation.AT_LEAST, positive.outcome)
    below = rule("below_cutoff", s.Relation.BELOW, negative.outcome)
    if only is None:
        return decision(target, [reached, below])
    return decision(target, [replace(reached if only >= cutoff else below, when=None)])


def probability(target: ClassTarget, *branches: s.Branch) -> s.Define:
    return s.Define(PROBABILITY, f"Probability of {target.classes[1].phrase}", None, branches)


def any_of(conditions: Sequence[s.Condition]) -> s.Condition:
    return s.Or(tuple(conditions)) if len(conditions) > 1 else conditions[0]


def all_of(conditions: Sequence[s.Condition]) -> s.Condition | None:
    return s.And(tuple(conditions)) if len(conditions) > 1 else next(iter(conditions), None)


def literal(text: str) -> str:
    """Text for a `say` line, in which braces would otherwise ask for a value."""
    return text.replace("{", "{{").replace("}", "}}")


def spoken_name(declared: s.Input) -> str:
    return literal(in_sentence(declared.label or declared.name))


def spoken_number(value: float, unit: str | None) -> str:
    return literal(with_unit(number_text(value), unit))


def with_range(column: Column) -> s.Input:
    if column.declared.categories:
        return column.declared
    known = column.values[~np.isnan(column.values)]
    if is_age(column.header) and column.declared.unit == "years" and known.min() >= 0:
        # Among adults, an age of 0 is one that was not entered.
        low, high = 1.0 if known.min() >= _ADULT_YEARS else 0.0, max(120, known.max())
    else:
        found = [read_number(code)[0].value for code, _ in column.declared.codes]
        zero = [0] if is_never_zero(column.header) else []
        low, high = plausible_range(known, [*found, *zero, *possible_codes(known)])
    return replace(column.declared, plausible=(s.Number(float(low)), s.Number(float(high))))


def with_tools(header: s.Header, inputs: Sequence[s.Input]) -> tuple[s.Header, list[s.Input]]:
    """The commonest tool moves to the header, and each input names its own only where that differs."""
    needs = [_tool_of(declared, header) for declared in inputs]
    header = replace(header, tool=next((tool for tool, _ in Counter(filter(None, needs)).most_common()), None))
    bare = [replace(declared, tool=None) for declared in inputs]
    return header, [
        declared if tool_needed(declared, header) == need else replace(declared, tool=need or s.ANY_TOOL)
        for declared, need in zip(bare, needs, strict=True)
    ]


def _tool_of(declared: s.Input, header: s.Header) -> s.Tool | None:
    """A table's tool did not measure its sex column, but the yes or no of `measure pet` is a measurement."""
    is_flag = declared.categories and declared.tool and declared.tool.name.startswith("plainrule ")
    if is_flag and not is_sex(declared.name):
        return declared.tool
    return tool_needed(replace(declared, tool=None), replace(header, tool=declared.tool))


def _cautions(draft: Draft) -> Sequence[str]:
    empty = ["No measurement helped, so this rule set gives everyone the same answer."]
    return draft.cautions if draft.inputs.columns else empty


def _ages(study: Study[Target]) -> Iterable[str]:
    for column in study.columns:
        if is_age(column.header) and column.declared.unit == "years":
            low, high = np.floor(np.nanmin(column.values)), np.ceil(np.nanmax(column.values))
            yield f"Learned on people aged {low:g} to {high:g}. Nothing is known of how it does at other ages."


def _setting(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return " + ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
