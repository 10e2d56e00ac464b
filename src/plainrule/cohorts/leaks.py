"""Looks for columns that give the label away. Not every leak can be seen, and a strong column may be honest."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import fisher_exact, spearmanr

from plainrule.arrays import Flags
from plainrule.cohorts.columns import Column
from plainrule.cohorts.strength import strength
from plainrule.cohorts.study import LEAST_PEOPLE, Study
from plainrule.cohorts.target import Target

STRONG_AUC = 0.85
STRONG_CORRELATION = 0.95
_CHANCE = 0.001
_MOST_VALUES_OF_A_CODE = 10
_UNEVEN_SHARE = 0.1
_LEAST_ROWS_OF_A_COUNTER = 20


@dataclass(frozen=True, slots=True)
class SuspectColumn:
    header: str
    auc: float
    """Alone, for the class that it tells best."""
    separates: bool
    """Whether it tells every class perfectly, in a cohort too large for that to be chance."""


def strong_columns(study: Study) -> list[SuspectColumn]:
    """The columns that tell a class suspiciously well, strongest first."""
    found = []
    classes = [study.target.codes == code for code in range(len(study.target.classes))]
    for column in study.columns:
        strengths = [strength(column, members) for members in classes[study.target.binary :]]
        separates = _separates(column, study, min(strengths) == 1)
        if separates or max(strengths) >= STRONG_AUC:
            found.append(SuspectColumn(column.header, 1.0 if separates else max(strengths), separates))
    return sorted(found, key=lambda suspicion: -suspicion.auc)


def close_columns(study: Study[Target], quantity: Column) -> dict[str, float]:
    """The columns that rank the cases nearly as the quantity does, with Spearman's correlation. The closest first."""
    found = {}
    for column in study.columns:
        known = ~np.isnan(column.values)
        if not column.declared.categories and known.sum() >= LEAST_PEOPLE and np.ptp(quantity.values[known]):
            found[column.header] = float(spearmanr(column.values[known], quantity.values[known]).statistic)
    closest = sorted(found.items(), key=lambda item: -abs(item[1]))
    return {header: correlation for header, correlation in closest if abs(correlation) >= STRONG_CORRELATION}


def _separates(column: Column, study: Study, in_order: bool) -> bool:
    known = ~np.isnan(column.values)
    values, codes, people = column.values[known], study.target.codes[known], study.people[known]
    distinct, value_codes = np.unique(values, return_inverse=True)
    classes = len(study.target.classes)
    if len(np.unique(value_codes * classes + codes)) > len(distinct):
        return False
    runs = 1 + np.count_nonzero(np.diff(codes[np.argsort(value_codes)]))
    if in_order or runs == classes:
        log_patterns = math.lgamma(classes + 1)
    elif column.declared.categories or len(distinct) <= _MOST_VALUES_OF_A_CODE:
        log_patterns = len(distinct) * math.log(classes)
    else:
        return False
    # Of all the ways to hand the labels out among these people, so few would show such a pattern.
    counts = [len(np.unique(people[codes == code])) for code in range(classes)]
    log_ways = math.lgamma(sum(counts) + 1) - sum(math.lgamma(count + 1) for count in counts)
    return log_patterns - log_ways + math.log(len(study.columns)) < math.log(_CHANCE)


def uneven_gaps(study: Study) -> list[str]:
    """A sentence for each column that is missing much more often in one class."""
    sentences = []
    for column in study.columns:
        gaps = np.isnan(column.values)
        shares = np.bincount(study.target.codes, gaps) / np.maximum(study.target.counts, 1)
        largest = study.target.codes == shares.argmax()
        if shares.max() - gaps[~largest].mean() >= _UNEVEN_SHARE and _beyond_chance(gaps, largest):
            sentences.append(
                f"`{column.header}` is missing in {shares.max():.0%} of the cases labelled "
                f"{study.target.classes[shares.argmax()].phrase}, but in {gaps[~largest].mean():.0%} of the others."
            )
    return sentences


def _beyond_chance(gaps: Flags, members: Flags) -> bool:
    return bool(fisher_exact(np.bincount(2 * members + gaps, minlength=4).reshape(2, 2)).pvalue < _CHANCE)


def counts_rows(column: Column) -> bool:
    """Whether a column is a serial number under another name: whole numbers that never repeat, in order or in a run."""
    values = column.values
    if len(values) < _LEAST_ROWS_OF_A_COUNTER or np.isnan(values).any() or (values % 1).any():
        return False
    return bool((np.diff(values) > 0).all() or (np.diff(np.sort(values)) == 1).all())
