"""Finds a follow-up time among the predictors. It is not known at a prediction, and gives the event away."""

import numpy as np
from scipy.stats import spearmanr

from plainrule.arrays import Flags, Floats
from plainrule.cohorts.columns import Column
from plainrule.cohorts.concordance import concordance
from plainrule.cohorts.leaks import STRONG_AUC
from plainrule.cohorts.roles import is_age, words_of
from plainrule.cohorts.study import LEAST_PEOPLE, Study
from plainrule.cohorts.target import ClassTarget, TargetClass, TimeTarget
from plainrule.cohorts.times import CENSORING_WORDS, EVENT_WORDS, UNITS
from plainrule.metrics import binary_auc
from plainrule.words import some

_SPANS = {word for word in UNITS if len(word) > 1} | {"time", "duration", "length", "period", "t"}
_HEART_RATE = {"hr"}
_FOLLOWING = {
    "followup",
    "follow",
    "followed",
    "fu",
    "fup",
    "survival",
    "surv",
    "os",
    "pfs",
    "dfs",
    "rfs",
    "efs",
    "dss",
}
_WHOLE_NAMES = {"futime", "lenfol", "tte", "survtime", "stime", "rfstime", "ostime", "followuptime", "survivaltime"}
_FILLERS = {"up", "of", "in", "to", "until", "or", "the", "last", "total", "overall", "free", "disease", "observed"}
_ENDINGS = EVENT_WORDS | CENSORING_WORDS
_LEAST_TIMES = 30
_MOST_STAGES = 5
_ALIKE = 0.9


def follow_up_columns(study: Study) -> list[str]:
    """The predictors that are the time until the class became known, by their header or by their values.

    Two of three signs will do: a bare name such as `days`, a target that names an event, and values that look censored.
    """
    target = study.target
    is_event = _names_an_event(target)
    is_oriented = target.illness_known and not set(words_of(target.header)) & CENSORING_WORDS
    found = []
    for column in filter(_could_be_a_time, study.columns):
        known = ~np.isnan(column.values)
        first, second = (column.values[known & rows] for rows in (target.codes == 0, target.codes > 0))
        shorter, longer = sorted((first, second), key=lambda times: times.mean() if len(times) else 0)
        censored = _look_censored(shorter, longer) and (shorter is second or not is_oriented)
        words = set(words_of(column.header)) | set(words_of(column.declared.label or ""))
        is_span = bool(words & _SPANS - _HEART_RATE) and words <= _SPANS | _FILLERS - {"disease", "total"}
        # A calendar year or a tumour's T stage has such a name too, but no values near zero, or few values.
        values = column.values[known]
        is_span = is_span and len(np.unique(values)) > _MOST_STAGES and bool(values.min() <= np.median(values) / 3)
        # As `t.tdm` is beside `e.tdm`.
        shared = words & set(words_of(target.header))
        is_paired = bool(shared and words & _SPANS) and words <= _SPANS | _FILLERS | shared and shorter is second
        if (
            _names_follow_up(column.header, target.header)
            or is_paired
            or sum([is_span, is_event, censored]) > 1
            or (censored and _end_together(shorter, longer))
        ):
            found.append(column.header)
    return found


def other_times(study: Study[TimeTarget]) -> list[str]:
    """The predictors that repeat the follow-up, or time another outcome, which is the same for most of the censored.

    An age at the end of follow-up repeats it too, once the age at its start is taken away.
    """
    target = study.target
    starts = [np.zeros(len(study)), *(column.values for column in study.columns if is_age(column.header))]

    def repeats(values: Floats, rows: Flags) -> bool:
        rows = rows & ~np.isnan(values)
        values, times = values[rows], target.times[rows]
        varies = len(values) >= LEAST_PEOPLE and np.ptp(values) > 0 and np.ptp(times) > 0
        return bool(varies and spearmanr(values, times).statistic >= _ALIKE)

    return [
        column.header
        for column in filter(_could_be_a_time, study.columns)
        if _names_follow_up(column.header, target.header)
        or any(repeats(column.values - start, rows) for start in starts for rows in target.members.values())
    ]


def strong_for_times(study: Study[TimeTarget]) -> list[str]:
    """A sentence, if some numbers alone order the events suspiciously well."""
    target, strong = study.target, []
    for column in (column for column in study.columns if not column.declared.categories):
        known = ~np.isnan(column.values)
        found = concordance(column.values[known], target.times[known], target.events[known])
        if found and (strength := max(found[0], 1 - found[0])) >= STRONG_AUC:
            strong.append(f"`{column.header}` ({strength:.2f})")
    said = f"Alone, these columns reach a C-index of {STRONG_AUC} or more: {some(strong, 8)}."
    return [f"{said} If one was measured after the follow-up began, exclude it."] if strong else []


def by_ending(study: Study[TimeTarget]) -> Study:
    """With only how each follow-up ended as its class, for the checks that look for a column that gives this away."""
    target = study.target
    classes = TargetClass("censored", "censored", target.censoring_labels), TargetClass("event", "event", target.labels)
    endings = ClassTarget(target.header, classes, target.strata)
    return Study(study.frame, endings, study.people, study.descriptions, study.headers, study.sha256)


def _could_be_a_time(column: Column) -> bool:
    return not column.declared.categories and (column.declared.unit or "days") in UNITS


def _names_an_event(target: ClassTarget) -> bool:
    texts = [target.header, *(category.phrase for category in target.classes)]
    words = {word for text in texts for word in words_of(text)}
    return bool(words & (_ENDINGS - {"failure"})) or words_of(target.header) in (["status"], ["fstat"])


def _names_follow_up(header: str, target_header: str) -> bool:
    """`OS_months` and `days to death` do, but not `prothrombin time`, `time to peak` or `follow-up MMSE`."""
    words, outcomes = set(words_of(header)), _ENDINGS | set(words_of(target_header))
    if "".join(words_of(header)) in _WHOLE_NAMES or ({"age", "at"} <= words and words & (_ENDINGS | _FOLLOWING)):
        return True
    if not words <= _SPANS | _FOLLOWING | _FILLERS | outcomes:
        return False
    if not words & _SPANS:
        return bool(words & {"followup", "follow", "survival"}) and words <= _FOLLOWING | _FILLERS
    return bool(words & _FOLLOWING or (words & outcomes and (words & {"to", "until"} or words & _ENDINGS)))


def _look_censored(events: Floats, others: Floats) -> bool:
    """Events come from the very start and sooner, while the others' times stop short where the study ended.

    A measurement that comes as near to zero, such as a cell count, has a long tail of high values instead.
    """
    both = np.concatenate([events, others])
    if min(len(events), len(others)) < LEAST_PEOPLE or len(np.unique(events)) < min(_LEAST_TIMES, 0.6 * len(events)):
        return False
    low, middle, high, top = np.quantile(others, [0.1, 0.5, 0.9, 0.99])
    # A share from 0 to 1 stops short too.
    if both.min() < 0 or top <= 1 or events.max() > 1.1 * others.max():
        return False
    sooner = binary_auc(-both, np.arange(len(both)) < len(events)) >= 0.6
    early = events.min() <= 0.1 * middle and np.quantile(events, 0.05) <= 0.2 * middle
    return bool(sooner and early and top - high <= 0.3 * (high - low) and others.max() - high <= 0.5 * (high - low))


def _end_together(events: Floats, others: Floats) -> bool:
    """Many were followed for the whole study, but next to no event came at its very end, as one would at a ceiling."""
    return bool((others == others.max()).mean() >= 0.25 and (events >= others.max()).mean() <= 0.02)
