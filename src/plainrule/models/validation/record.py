"""Writes the key figures into the rule file, from where each patient's report takes them."""

from collections.abc import Iterator
from dataclasses import replace

from plainrule.models.validation.results import Assessment, Estimate
from plainrule.rules import syntax as s

_NOT_VALIDATED = "Its accuracy has not been measured, not even on the cohort it was learned from."


def with_validation(file: s.RuleFile, assessment: Assessment | None) -> s.RuleFile:
    header = file.header
    if assessment is None:
        return replace(file, header=replace(header, cautions=(*header.cautions, _NOT_VALIDATED)))
    unbeaten = [baseline for baseline in assessment.baselines if not baseline.beaten]
    header = replace(header, limits=(*header.limits, *(baseline.verdict for baseline in unbeaten)))
    if assessment.is_no_better_than_chance:
        header = replace(header, cautions=(*header.cautions, "Validation did not show it to be better than chance."))
    validation = s.Validation(assessment.method, tuple(_figures(assessment)))
    return replace(file, header=header, statements=(validation, *file.statements))


def _figures(assessment: Assessment) -> Iterator[s.Figure]:
    found = assessment.figures
    shares = {"Sensitivity": found.sensitivity, "Specificity": found.specificity, "Accuracy": found.accuracy}
    yield from (_percentage(label, share) for label, share in shares.items() if share)
    if area := found.auc:
        yield s.Figure("AUC", s.Number(round(area.value, 2)), (round(area.low, 2), round(area.high, 2)))
    if found.undetermined.value:
        yield _percentage("Undetermined", found.undetermined)


def _percentage(label: str, share: Estimate) -> s.Figure:
    value, low, high = (round(100 * own, 1) for own in (share.value, share.low, share.high))
    return s.Figure(label, s.Number(value, "%"), (low, high))
