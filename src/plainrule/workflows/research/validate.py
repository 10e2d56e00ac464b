"""Measuring a rule set on a labelled cohort, as `decide` would run it there."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np

from plainrule.cases.addresses import short_name
from plainrule.cases.codes import decoded, stated_codes
from plainrule.cases.readers.frames import as_inputs
from plainrule.cohorts.folds import held_out_rows
from plainrule.cohorts.study import LEAST_PEOPLE_PER_CLASS, Study, has_classes, has_number, has_times
from plainrule.cohorts.target import ClassTarget, NumberTarget, Target, labels_in, read_number_or_classes, read_target
from plainrule.engine import RuleSet
from plainrule.engine.batch import Batch
from plainrule.errors import Command, Option, PlainruleError, UsageError
from plainrule.models.adapting.adaptation import corrected
from plainrule.models.drift.shifts import stopping
from plainrule.models.validation.answers import NO_DECISION, Answers, Estimates, run_batch, with_decision
from plainrule.models.validation.assessment import Strata, assess, strata_of
from plainrule.models.validation.cohort_table import described
from plainrule.models.validation.predictions import answer_columns, estimate_columns, predictions_table
from plainrule.models.validation.regression import assess_estimates
from plainrule.models.validation.resampling import people_by_class
from plainrule.models.validation.results import ESTIMATE, PREDICTION, Assessment, CohortSummary, ModelFindings
from plainrule.models.validation.sample_size import for_evaluation, for_risks
from plainrule.models.validation.survival import Risks, assess_risks
from plainrule.models.validation.survival_results import RiskAssessment
from plainrule.rules import syntax as s
from plainrule.rules.units import unit_named
from plainrule.words import listed
from plainrule.workflows.drift.screening import comparison, judged
from plainrule.workflows.inputs.options import (
    Table,
    selection_of,
)
from plainrule.workflows.inputs.reading import Cohort
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.research.cohort import (
    CohortOptions,
    LabelledCohort,
    LabelOptions,
    finder_for,
    labelled,
    question_of,
    read_whole,
    review_of,
)
from plainrule.workflows.research.outputs import ModelCard
from plainrule.workflows.research.times import TimeOptions, gives_risks, judged_horizons, target_header, time_reader
from plainrule.workflows.rulesets import load

_BASELINE_FOLDS = 5
_NO_DRIFT = "`decide` would find no drift here. Its check uses no labels, so it misses a shift that looks like disease."


class ValidateOptions(LabelOptions, TimeOptions, total=False):
    """What every job that measures a written rule set takes."""


def validate(
    rules: str | Path | RuleSet,
    *tables: Table,
    target: str | None = None,
    outcome: str | None = None,
    progress: Progress = SILENT,
    **options: Unpack[ValidateOptions],
) -> ModelCard:
    """Measure a rule set on a labelled cohort.

    `outcome` is the answer for a positive case or the name of a computed value, if the file does not show which.
    A risk over time takes `time` and `event` in place of `target`.
    """
    loaded = load(rules)
    decided = loaded if outcome or ESTIMATE in loaded.computed else with_decision(loaded)
    evaluation = evaluation_of(decided, tables, target, outcome, options, ValidateOptions.__annotations__, progress)
    study, how = evaluation.study, evaluation.method
    enough = np.bincount(study.target.strata, minlength=2).min() >= LEAST_PEOPLE_PER_CLASS
    held_out, strata = held_out_rows(study, _BASELINE_FOLDS, seed=0) if enough else [], evaluation.strata
    if has_times(study):
        horizons = judged_horizons(loaded, study.target, outcome, options.get("horizon"))
        risks = Risks.of(loaded, evaluation.batch, horizons).rows(evaluation.cohort.kept)
        findings = evaluation.risk_findings(assess_risks(how, study, risks, held_out, strata))
        return ModelCard(loaded, findings, predictions=predictions_table(study, risks.columns))
    if value := _value(decided, outcome):
        if not has_number(study):
            raise UsageError(
                f"`{value}` is a number, but `{study.target.header}` holds classes",
                "name a column of measured values as the target, and leave out " + Option("positive"),
            )
        factor = _factor(loaded, value, study.target)
        estimates = Estimates.of(loaded, evaluation.batch, value, factor).rows(evaluation.cohort.kept)
        findings = replace(
            evaluation.findings(None), regression=assess_estimates(how, study, estimates, held_out, strata)
        )
        return ModelCard(loaded, findings, predictions=predictions_table(study, estimate_columns(estimates)))
    assert has_classes(study)
    answers = evaluation.answers(*evaluation.decision(study.target, outcome))
    findings = evaluation.findings(assess(how, study, answers, held_out, strata))
    if decided is not loaded:
        progress.note(NO_DECISION)
        findings = replace(findings, review=replace(findings.review, cautions=(NO_DECISION, *findings.review.cautions)))
    return ModelCard(loaded, findings, predictions=predictions_table(study, answer_columns(answers, study.target)))


@dataclass(frozen=True, slots=True, eq=False)
class Evaluation:
    """A rule set with a labelled cohort that it can be run on. `study` holds the columns that it reads."""

    rules: RuleSet
    cohort: LabelledCohort[Target]
    study: Study[Target]
    batch: Batch
    review: CohortSummary
    method: str
    where: str | None

    @property
    def strata(self) -> Strata:
        return strata_of(self.cohort.study)

    def decision(self, target: ClassTarget, outcome: str | None) -> tuple[s.Block, dict[str, int]]:
        """The decision that is held against the labels, and the class that each of its outcomes stands for."""
        block = _decision(self.rules, outcome)
        return block, _meanings(block, target, outcome, dict(self.rules.file.header.origin).get("positive"))

    def answers(self, block: s.Block, meanings: Mapping[str, int]) -> Answers:
        return Answers.of(self.rules, run_batch(self.rules, self.batch), meanings, block.name).rows(self.cohort.kept)

    def findings(self, assessment: Assessment | None) -> ModelFindings:
        study, size = self.study, None
        if assessment and has_classes(study):
            size = for_evaluation(study.head_count, min(people_by_class(study)), assessment.figures)
        return ModelFindings(self.review, assessment, cohort=described(study), sample_size=size, is_development=False)

    def risk_findings(self, assessment: RiskAssessment) -> ModelFindings:
        return replace(self.findings(None), survival=assessment, sample_size=for_risks(assessment))


def evaluation_of(
    rules: RuleSet,
    tables: Sequence[Table],
    target: str | None,
    outcome: str | None,
    options: ValidateOptions,
    known: Collection[str],
    progress: Progress,
) -> Evaluation:
    """`known` names the options that the job takes."""
    selection, inputs, is_time = selection_of(options, known), as_inputs(tables), gives_risks(rules, outcome, options)
    question = question_of(target_header(target, options, is_time=is_time), options)
    whole = read_whole(inputs, selection, progress, [rules])
    cohort: LabelledCohort[Target]
    if is_time:
        cohort = labelled(whole, question, time_reader(whole, question, options))
    elif _value(rules, outcome):
        cohort = labelled(whole, question, read_number_or_classes)
    else:
        cohort = labelled(whole, _with_positive(question, rules, whole), read_target)
    study = cohort.study.only(
        header for header in cohort.finder.headers if rules.reads(header) and header not in cohort.set_aside
    )
    batch = _decoded(rules, whole, question)
    notes, drifts = _against_reference(rules, batch)
    drifts += _among_controls(rules, batch, cohort)
    review = review_of(study, (*cohort.notes, *notes), [*drifts, *_cautions(rules, cohort.study)])
    for note in (*review.notes, *review.cautions):
        progress.note(note)
    how = f"The rule set as written, on {len(study):,} cases of {listed(map(short_name, inputs[:3]))}"
    return Evaluation(rules, cohort, study, batch, review, how, selection.where)


def _decoded(rules: RuleSet, cohort: Cohort, question: CohortOptions) -> Batch:
    """The target's codes are no business of the rules, and a file that states its own codes has no need of more."""
    wanted = [
        text
        for text in question.codes
        for column, _ in stated_codes([text])
        if any(not target.reader.declared.codes for target in rules.intake.targets(column))
    ]
    return decoded(cohort.batch, wanted)


def _against_reference(rules: RuleSet, batch: Batch) -> tuple[list[str], list[str]]:
    """Notes and cautions. The comparison is that of `decide`, but here it stops nothing and is not remembered."""
    if not rules.file.reference:
        return [], []
    cautions = [
        (f"Drift: {said}. `decide` and `report` would stop it; see " + Command("adapt") + ".")
        if stopping(source.shifts)
        else said
        for source in judged(rules, batch)
        if (said := comparison(rules, source))
    ]
    return [] if cautions else [_NO_DRIFT], cautions


def _among_controls(rules: RuleSet, batch: Batch, cohort: LabelledCohort[Target]) -> list[str]:
    """What a check on controls would say of the people labelled healthy, each counted once."""
    target, controls = cohort.study.target, np.zeros(len(batch), np.bool_)
    if not (isinstance(target, ClassTarget) and target.binary and target.illness_known):
        return []
    healthy = np.flatnonzero(target.codes == 0)
    firsts = healthy[np.unique(cohort.study.people[healthy], return_index=True)[1]]
    controls[np.flatnonzero(cohort.kept)[firsts]] = True
    try:
        differences = corrected(rules, batch.only(controls)).differences
    except PlainruleError:  # Too few controls, or a rule set that does not say how healthy people lie.
        return []
    said = f"The controls here differ from the rule set's: {'; '.join(differences[:3])}. See " + Command("adapt") + "."
    return [said] if differences else []


def _value(rules: RuleSet, outcome: str | None) -> str | None:
    """The computed value to compare with the target, or None if a decision is compared instead."""
    if outcome in rules.computed and not any(outcome in block.categories for block in rules.decisions):
        return outcome
    if outcome is None and ESTIMATE in rules.computed and PREDICTION not in rules.plan.steps:
        return ESTIMATE
    if not rules.decisions:
        values = listed(rules.computed, "or")
        raise UsageError(
            f"{rules.name} decides nothing", values and "name a value with " + Option("outcome") + f": {values}"
        )
    return None


def _factor(rules: RuleSet, value: str, target: NumberTarget) -> float:
    """What takes the computed value to the target's unit. A target with no unit is in the value's."""
    stated = target.quantity.declared.unit, rules.evaluate({}).explanation.unit(value)
    wanted, computed = map(unit_named, stated if all(stated) else (None, None))
    if wanted.dimension != computed.dimension:
        raise UsageError(f"`{value}` is {computed.kind}, but `{target.header}` is {wanted.kind}", "name another target")
    return float(computed.factor / wanted.factor)


def _decision(rules: RuleSet, outcome: str | None) -> s.Block:
    blocks = [block for block in rules.decisions if outcome in (None, *block.categories)]
    if not blocks:
        known = listed((category for block in rules.decisions for category in block.categories), "or")
        raise UsageError(f"{rules.name} never concludes `{outcome}`; it gives {known}")
    return max(
        reversed(blocks), key=lambda block: (block.name == PREDICTION, any(outcome.tone for outcome in block.outcomes))
    )


def _with_positive(question: CohortOptions, rules: RuleSet, cohort: Cohort) -> CohortOptions:
    """Unless told otherwise, the labels that were positive when the rules were learned are positive here."""
    header = finder_for(cohort, question).one(question.target, (Option("target")))
    labels = {label.casefold() for label in labels_in(cohort.frame[header])[1]}
    learned = dict(rules.file.header.origin).get("positive", "")
    found = [label for label in dict.fromkeys([learned, *learned.split(", ")]) if label.casefold() in labels]
    return replace(question, positive=question.positive or found)


def _meanings(block: s.Block, target: ClassTarget, outcome: str | None, learned_positive: str | None) -> dict[str, int]:
    """The class that each outcome stands for."""
    if outcome and target.binary:
        return {category: int(category == outcome) for category in block.categories}
    class_of = {label.casefold(): code for code, category in enumerate(target.classes) for label in category.labels}
    by_name = {
        category: class_of[category.casefold()] for category in block.categories if category.casefold() in class_of
    }
    by_tone = {outcome.name: int(outcome.tone is s.Tone.ABNORMAL) for outcome in block.outcomes if outcome.tone}
    if not by_tone and learned_positive in block.categories:
        by_tone = {category: int(category == learned_positive) for category in block.categories}
    if target.binary and target.illness_known and len(set(by_tone.values())) == 2:
        if len(by_name) == len(block.categories) and by_name != by_tone:
            raise UsageError(
                Option("positive") + f" names the class that `{block.name}` takes as negative", "leave it out"
            )
        return by_tone
    if len(set(by_name.values())) == len(target.classes):
        return by_name
    raise UsageError(
        f"`{target.header}` is {listed((label for category in target.classes for label in category.labels), 'or')}, "
        f"but `{block.name}` is {listed(block.categories, 'or')}",
        "name the patients' label with "
        + Option("positive")
        + ("" if by_tone else ", and the outcome that stands for it with " + Option("outcome")),
    )


def _cautions(rules: RuleSet, study: Study[Target]) -> Iterator[str]:
    origin = dict(rules.file.header.origin)
    if study.sha256 in origin.get("data", ""):
        yield "The rule set was learned from this very cohort, so these figures flatter it and are no validation."
    if study.sha256 in origin.get("recalibrated_on", ""):
        yield f"{rules.name} {rules.version} was recalibrated on this very cohort, which flatters its calibration here."
    read = {target.name for header in study.headers for target in rules.intake.targets(header)}
    if absent := [f"`{name}`" for name in rules.plan.inputs if name not in read]:
        yield (
            f"No column gives {listed(absent)}. If one does under another name, use "
            + Option("rename")
            + " COLUMN=NAME."
        )
