"""Finishes a learned rule file: its validation figures, its population, its name and its parent."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from plainrule.cohorts.columns import Column
from plainrule.cohorts.people import recorded_condition
from plainrule.cohorts.roles import is_age
from plainrule.cohorts.study import Study, has_classes, has_number, has_times
from plainrule.cohorts.target import Target
from plainrule.engine import RuleSet
from plainrule.engine.headers import HeaderMatcher
from plainrule.engine.tools import tool_needed
from plainrule.errors import Option
from plainrule.models.cross_validation import Fold
from plainrule.models.drafting.draft import Draft, Inputs, all_of, literal
from plainrule.models.rounding import significant
from plainrule.models.validation import sample_size
from plainrule.models.validation.cohort_table import described
from plainrule.models.validation.reporting import SampleSize, Weight
from plainrule.models.validation.resampling import people_by_class
from plainrule.models.validation.results import (
    Assessment,
    CohortSummary,
    Estimate,
    Feature,
    ModelFindings,
    Regression,
    Validation,
    verdicts,
)
from plainrule.models.validation.survival import horizons_in
from plainrule.models.validation.survival_results import RiskAssessment
from plainrule.models.validation.survival_statistics import hazard_weights
from plainrule.models.validation.weights import weights_of
from plainrule.rules import syntax as s
from plainrule.rules.parser import parse_condition
from plainrule.rules.phrases import condition_text

NOT_VALIDATED = "Its accuracy has not been measured, not even on the cohort it was learned from."


def findings_of(
    draft: Draft,
    study: Study[Target],
    review: CohortSummary,
    folds: Sequence[Fold],
    validation: Validation | None,
    *,
    allow_gaps: bool,
) -> ModelFindings:
    """All that a model card tells of a learned model."""
    assessment = validation if isinstance(validation, Assessment) else None
    findings = ModelFindings(
        review, assessment, _features(study, draft, folds), draft.sketch, draft.contenders, draft.front
    )
    if isinstance(validation, Regression):
        findings = replace(findings, regression=validation)
    if isinstance(validation, RiskAssessment):
        findings = replace(findings, survival=validation)
    cautions = (*review.cautions, *(() if allow_gaps else _hidden_gaps(draft, findings)))
    return with_development(replace(findings, review=replace(review, cautions=cautions)), draft, study)


def with_development(findings: ModelFindings, draft: Draft, study: Study[Target]) -> ModelFindings:
    """With the cohort, whether it was large enough for all of the study's columns, and the weights' intervals."""
    return replace(
        findings,
        cohort=described(study, [column.header for column in draft.inputs.columns]),
        sample_size=_sample_size(study, findings, draft),
        weights=_weights(draft, study),
    )


def _weights(draft: Draft, study: Study[Target]) -> tuple[Weight, ...]:
    if has_times(study):
        return hazard_weights(draft.terms, study)
    return weights_of(draft.terms, study.target.codes == 1, study.people) if has_classes(study) else ()


def _sample_size(study: Study[Target], findings: ModelFindings, draft: Draft) -> SampleSize | None:
    parameters = sum(max(1, len(column.declared.categories) - 1) for column in study.columns)
    if has_classes(study):
        people = people_by_class(study)
        area = findings.assessment and findings.assessment.classes[people.index(min(people))].figures.auc
        # A person whose label changes is in both classes.
        events = min(*people, study.head_count // 2)
        return sample_size.for_classes(study.head_count, events, parameters, area.value if area else None)
    if has_number(study):
        r2 = findings.regression and findings.regression.figures.r2
        return sample_size.for_numbers(
            study.head_count, parameters, r2.value if r2 else None, study.target.quantity.values
        )
    assert has_times(study)
    target, found = study.target, findings.survival and findings.survival.figures.c_index
    events, horizon = len(np.unique(study.people[target.events])), next(iter(horizons_in(draft.logic).values()))
    return sample_size.for_times(
        study.head_count,
        events,
        parameters,
        found.value if found else None,
        target.times.mean(),
        horizon.time_in(target),
    )


def next_version(version: str) -> str:
    major, minor, *_ = version.split(".")
    return f"{major}.{int(minor) + 1}.0"


def revised(
    file: s.RuleFile, name: str | None, parent: RuleSet | None, note: str | None, *, is_validated: bool
) -> s.RuleFile:
    """The file under its own name, or as the next minor version of its parent."""
    header = file.header
    if parent:
        parents = (s.Parent(parent.name, parent.version, parent.sha256),)
        header = replace(header, name=parent.name, version=next_version(parent.version), parents=parents)
    if parent and is_validated:
        limit = "Choices made after seeing an earlier version's results on this cohort are outside the validation."
        header = replace(header, limits=(*header.limits, limit))
    return replace(file, header=replace(header, name=name or header.name, note=note))


def finished(
    file: s.RuleFile,
    findings: ModelFindings,
    study: Study[Target],
    where: str | None,
    origin: Sequence[tuple[str, str]] = (),
    limits: Sequence[str] = (),
) -> RuleSet:
    """The rule set as it is saved. `where` chose the cohort, whose every column `study` must still hold."""
    header = file.header
    if where:
        recorded = recorded_condition(where, study.frame)
        limit = f"Learned only on cases where {recorded}."
        header = replace(header, limits=(limit, *header.limits), origin=(*header.origin, ("where", recorded)))
    file = replace(file, header=replace(header, origin=(*header.origin, *origin), limits=(*header.limits, *limits)))
    if where:
        file = with_studied_ages(file, study, parse_condition(where, (), "the condition"))
    return RuleSet.written(with_validation(file, findings.validation))


def with_studied_ages(file: s.RuleFile, study: Study[Target], where: s.Condition) -> s.RuleFile:
    """A case known to lie outside the bounds that `where` sets on age gets no answer. `study` holds every column."""
    terms = where.terms if isinstance(where, s.And) else (where,)
    bounds = [
        term
        for term in terms
        if isinstance(term, s.Comparison) and isinstance(term.right, s.Number)
        if isinstance(term.left, s.Name) and is_age(term.left.name)
    ]
    ages = [study.read(header) for header in study.headers if is_age(header)]
    if not bounds or len(ages) != 1 or not isinstance(column := ages[0], Column) or column.declared.categories:
        return file
    inputs, declared = file.all(s.Input), list[s.Statement]()
    if known := HeaderMatcher(inputs).match(column.header):
        age = known[0][0]
    else:
        age = replace(Inputs.of([column], study, (declared.name for declared in inputs))[column], tool=None)
        declared.append(replace(age, tool=s.ANY_TOOL if tool_needed(age, file.header) else None))
    name = s.Name(age.name)
    inside = all_of([replace(bound, left=name) for bound in bounds])
    assert inside
    say = f"The rules were learned only on cases where {literal(condition_text(inside))}."
    required = s.Require("studied_ages", s.Or((inside, s.Missing(name))), say=say)
    at = len(inputs)
    return replace(file, statements=(*file.statements[:at], *declared, required, *file.statements[at:]))


def with_validation(file: s.RuleFile, assessment: Validation | None) -> s.RuleFile:
    header = file.header
    if assessment is None:
        return replace(file, header=replace(header, cautions=(*header.cautions, NOT_VALIDATED)))
    unbeaten = [baseline for baseline in assessment.baselines if not baseline.beaten]
    outdone = assessment.outdone if isinstance(assessment, Assessment) else []
    header = replace(header, limits=(*header.limits, *verdicts(unbeaten), *outdone))
    if assessment.is_no_better_than_chance:
        header = replace(header, cautions=(*header.cautions, "Validation did not show it to be better than chance."))
    match assessment:
        case Assessment():
            figures = list(_figures(assessment))
        case Regression():
            figures = list(_errors(assessment))
        case RiskAssessment():
            figures = list(_risk_figures(assessment))
    if assessment.figures.undetermined.value:
        figures.append(_percentage("Undetermined", assessment.figures.undetermined))
    return replace(file, header=header, statements=(s.Validation(assessment.method, tuple(figures)), *file.statements))


def _figures(assessment: Assessment) -> Iterator[s.Figure]:
    found = assessment.figures
    shares = {"Sensitivity": found.sensitivity, "Specificity": found.specificity}
    shares = {found.when_answered(label): share for label, share in shares.items()} | {"Accuracy": found.accuracy}
    yield from (_percentage(label, share) for label, share in shares.items() if share)
    if area := found.auc:
        yield _decimal(found.auc_label, area, 2)


def _errors(regression: Regression) -> Iterator[s.Figure]:
    found = regression.figures
    if mae := found.mae:
        value, low, high = (significant(value, 3) for value in (mae.value, mae.low, mae.high))
        yield s.Figure("Mean absolute error", s.Number(value, regression.unit), (low, high))
    if found.r2:
        yield _decimal("R²", found.r2, 3)
    if found.coverage:
        yield _percentage("Within the prediction interval", found.coverage)


def _risk_figures(assessment: RiskAssessment) -> Iterator[s.Figure]:
    found = {"C-index": assessment.figures.c_index}
    for horizon in assessment.horizons:
        found[f"Observed to expected {horizon.phrase}"] = horizon.figures.observed_to_expected
        found[f"Calibration slope {horizon.phrase}"] = horizon.figures.slope
    return (_decimal(label, figure, 2) for label, figure in found.items() if figure)


def _decimal(label: str, figure: Estimate, decimals: int) -> s.Figure:
    value, low, high = (round(value, decimals) + 0.0 for value in (figure.value, figure.low, figure.high))
    return s.Figure(label, s.Number(value), (low, high))


def _percentage(label: str, share: Estimate) -> s.Figure:
    value, low, high = (round(100 * value, 1) for value in (share.value, share.low, share.high))
    return s.Figure(label, s.Number(value, "%"), (low, high))


def _hidden_gaps(draft: Draft, findings: ModelFindings) -> Iterator[str]:
    """The final model may read a column with gaps that the folds' models did without."""
    for column in draft.inputs.columns:
        share = np.isnan(column.values).mean()
        if findings.validation and share > findings.validation.figures.undetermined.high:
            yield (
                f"It reads `{column.header}`, which {share:.0%} of the cohort lacks, so it may leave more "
                "cases undetermined than the folds did. Exclude that column, or use " + Option("allow_gaps") + "."
            )


def _features(study: Study[Target], draft: Draft, folds: Sequence[Fold]) -> tuple[Feature, ...]:
    used = {column.header for column in draft.inputs.columns}
    counts = Counter(header for fold in folds for header in fold.headers)
    features = (
        Feature(
            column.header,
            column.declared.label or column.header,
            column.header in used,
            counts[column.header] / len(folds) if folds else None,
            draft.selection.get(column.header),
        )
        for column in study.columns
        if column.header in used or counts[column.header] or draft.selection.get(column.header)
    )
    return tuple(
        sorted(
            features, key=lambda feature: (-feature.in_model, -counts[feature.header], -(feature.share_of_samples or 0))
        )
    )
