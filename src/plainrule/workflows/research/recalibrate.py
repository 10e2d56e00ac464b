"""Updating a rule set's probabilities on a new site's labelled cohort, as a child version."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from importlib.metadata import version
from pathlib import Path
from typing import Unpack

import numpy as np

from plainrule.arrays import Flags, Floats, Integers
from plainrule.cohorts.folds import held_out_rows
from plainrule.cohorts.people import recorded_condition
from plainrule.cohorts.study import Study, has_classes, has_times
from plainrule.cohorts.times import Horizons
from plainrule.engine import RuleSet
from plainrule.errors import Command, Option, PlainruleError, UsageError
from plainrule.models.adapting.recalibration import (
    EVENTS_FOR_INTERCEPT,
    EVENTS_FOR_SLOPE,
    Line,
    Recalibrator,
    probability_of,
)
from plainrule.models.drafting.examples import with_examples_answered
from plainrule.models.drafting.operating import OperatingPoint
from plainrule.models.finishing import NOT_VALIDATED, next_version, with_validation
from plainrule.models.rounding import significant
from plainrule.models.survival.recalibration import CoxFile
from plainrule.models.validation.answers import NO_DECISION, Answers, run_batch, with_decision
from plainrule.models.validation.assessment import assess
from plainrule.models.validation.calibration import fewer_outcomes, fit_intercept, fit_line
from plainrule.models.validation.predictions import answer_columns, fold_column, predictions_table
from plainrule.models.validation.results import Assessment, Recalibration
from plainrule.models.validation.survival_results import RiskAssessment
from plainrule.rules import syntax as s
from plainrule.rules.names import identifier
from plainrule.workflows.inputs.options import Table, among, refuse_outside
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.research.outputs import ModelCard
from plainrule.workflows.research.recalibrate_risks import RiskUpdate
from plainrule.workflows.research.times import gives_risks, judged_horizons
from plainrule.workflows.research.validate import Evaluation, ValidateOptions, evaluation_of
from plainrule.workflows.rulesets import in_force, load

_FOLDS = 5
_LEAD = "Its probabilities were recalibrated"
_FALL = "Recalibration lowered its"
_OUTDATED = (
    _LEAD,
    _FALL,
    NOT_VALIDATED,
    "Validation did not show",
    "The model does not",
    "It is right less often",
    "Probabilities assume that",
)
"""How those cautions and limits of a stored file begin that the figures at this site take the place of."""
_OUTDATED_ENDINGS = (
    " Its accuracy has not been measured there.",
    " This file gives the answers of a fitted model. Compiling does not measure how often they are right.",
)
_NOTABLE_FALL = 0.1


class RecalibrateOptions(ValidateOptions, total=False):
    sensitivity: float | None
    specificity: float | None
    miss_cost: float | None


def recalibrate(
    rules: str | Path | RuleSet,
    *tables: Table,
    target: str | None = None,
    site: str | None = None,
    outcome: str | None = None,
    seed: int = 0,
    progress: Progress = SILENT,
    **options: Unpack[RecalibrateOptions],
) -> ModelCard:
    """Update the intercept and, with enough events, the slope. No file is written until the card's `save` is called.

    One of `sensitivity`, `specificity` and `miss_cost` sets a new cutoff. `outcome` is as for `validate`.
    A survival file takes `time` and `event`, and gets a new baseline at each horizon.
    """
    if site is not None and not re.search(r"\w", site):
        raise UsageError(Option("site") + " takes the site's name")
    refuse_outside({"seed": seed}, seed=(0, 2**32 - 1))
    point, parent = OperatingPoint(**among(options, ("sensitivity", "specificity", "miss_cost"))), load(rules)
    in_force(parent)
    known = RecalibrateOptions.__annotations__
    if gives_risks(parent, None, options):
        cox = CoxFile.of(parent)
        if point.is_stated or outcome:
            raise UsageError("a risk over time has no cutoff or outcome to set", "leave it out")
        evaluation = evaluation_of(parent, tables, target, None, options, known, progress)
        return _with_new_baseline(cox, evaluation, options.get("horizon"), site, seed)
    probability_of(parent)
    evaluation = evaluation_of(with_decision(parent), tables, target, outcome, options, known, progress)
    return _with_new_line(parent, _Update.checked(evaluation, point, outcome), site, seed, progress)


def _with_new_line(parent: RuleSet, update: "_Update", site: str | None, seed: int, progress: Progress) -> ModelCard:
    study, evaluation, point = update.study, update.evaluation, update.recalibrator.point
    held_out = held_out_rows(study, _FOLDS, seed)
    answers = Answers.joined(list(map(update.answers_without, held_out)), held_out)
    how = f"{len(held_out)}-fold cross-validation of the recalibration at {site or 'this site'}, {len(study):,} cases"
    after = assess(how, study, answers, held_out, evaluation.strata)
    file, cutoff = update.child(update.known)
    found = update.summary(RuleSet.written(file), cutoff)
    if not parent.decisions:
        kept = tuple(item for item in file.statements if item != update.recalibrator.decision)
        found, file = replace(found, cutoff=NO_DECISION), replace(file, statements=kept)
    fitted, ill = "intercept and slope" if update.with_slope else "intercept", study.target.codes[update.known] == 1
    header = _header(
        parent, evaluation, site, fitted, ill, found.cutoff if parent.decisions else "", update.recalibrator.setting
    )
    header = replace(header, prevalence=s.Number(significant(100 * ill.mean(), 2 if ill.mean() < 0.9 else 4), "%"))
    for name, fall in _falls(found.before, after) if parent.decisions and not point.is_stated else ():
        header = replace(header, cautions=(fall, *header.cautions))
        remedy = "set a new cutoff with " + Option(name) if update.recalibrator.can_move else "edit the cutoff"
        progress.note(f"{fall} To keep it, " + remedy + ".")
    child = with_examples_answered(RuleSet.written(_with_figures(replace(file, header=header), after)))
    findings = replace(evaluation.findings(after), recalibration=found)
    before = {f"{name}_before": values for name, values in answer_columns(update.before, study.target).items()}
    columns = {**fold_column(held_out), **answer_columns(answers, study.target), **before}
    return ModelCard(child, findings, parent, predictions_table(study, columns))


def _with_new_baseline(
    file: CoxFile, evaluation: Evaluation, horizon: Horizons | None, site: str | None, seed: int
) -> ModelCard:
    parent, study = file.rules, evaluation.study
    assert has_times(study)
    _refuse_own_cohort(evaluation)
    update = RiskUpdate(evaluation, study, file, judged_horizons(parent, study.target, None, horizon))
    update.check_usable()
    how = f"{_FOLDS}-fold cross-validation of the recalibration at {site or 'this site'}, {len(study):,} cases"
    after, columns = update.validated(how, _FOLDS, seed)
    fitted = "baseline and slope" if update.with_slope else "baseline"
    header = _header(parent, evaluation, site, fitted, study.target.events[update.known])
    child = with_examples_answered(
        RuleSet.written(_with_figures(replace(update.child(update.known), header=header), after))
    )
    return ModelCard(child, evaluation.risk_findings(after), parent, predictions_table(study, columns))


def _refuse_own_cohort(evaluation: Evaluation) -> None:
    if evaluation.study.sha256 in dict(evaluation.rules.file.header.origin).get("data", ""):
        raise PlainruleError(
            f"{evaluation.rules.name} was learned from this very cohort, and refitting it there would make it too sure",
            "give a cohort that had no part in it",
        )


@dataclass(frozen=True, eq=False)
class _Update:
    evaluation: Evaluation
    study: Study
    recalibrator: Recalibrator
    meanings: dict[str, int]
    before: Answers

    @staticmethod
    def checked(evaluation: Evaluation, point: OperatingPoint, outcome: str | None) -> "_Update":
        parent, study = evaluation.rules, evaluation.study
        if not (has_classes(study) and study.target.binary):
            raise UsageError(
                f"a probability is of one outcome, but `{study.target.header}` does not hold two classes",
                "name the labels of that outcome with " + Option("positive"),
            )
        _refuse_own_cohort(evaluation)
        block, meanings = evaluation.decision(study.target, outcome)
        positive = next(name for name, code in meanings.items() if code)
        recalibrator = Recalibrator(parent, block, positive, point)
        update = _Update(evaluation, study, recalibrator, meanings, evaluation.answers(block, meanings))
        update.check_usable()
        return update

    @cached_property
    def known(self) -> Flags:
        return ~np.isnan(self.before.scores[:, 1])

    @cached_property
    def events(self) -> int:
        return fewer_outcomes(*self._rows(self.known)[1:])

    @cached_property
    def with_slope(self) -> bool:
        return self.events >= EVENTS_FOR_SLOPE and fit_line(*self._rows(self.known)) is not None

    @cached_property
    def as_written(self) -> Assessment:
        return assess(self.evaluation.method, self.study, self.before, [], {})

    def check_usable(self) -> None:
        name, chances, area = self.evaluation.rules.name, self.before.scores[self.known, 1], self.as_written.figures.auc
        if self.events < EVENTS_FOR_INTERCEPT:
            reasons = self.as_written.reasons
            raise PlainruleError(
                f"too few cases: {self.events} people with the rarer outcome got a probability, and an intercept takes "
                f"{EVENTS_FOR_INTERCEPT}" + (f" ({reasons[0][1]:,} got none, as {reasons[0][0]})" if reasons else "")
            )
        if chances.min() < 0 or chances.max() > 1:
            raise PlainruleError(f"the `probability` of {name} is not always from 0 to 1 here", "mend its formula")
        assert area
        if area.value <= 0.5 or (self.events >= EVENTS_FOR_SLOPE and area.low <= 0.5):
            raise PlainruleError(
                f"{name} is not shown to rank these cases better than chance (AUC {area.value:.2f}, interval "
                f"{area.low:.2f} to {area.high:.2f}), which no recalibration can mend",
                "check the labels named by " + Option("positive") + ", or use " + Command("learn") + " on this cohort",
            )

    def child(self, rows: Flags) -> tuple[s.RuleFile, float | None]:
        log_odds, ill, people = self._rows(rows)
        return self.recalibrator.child(Line.fitted(log_odds, ill, people, with_slope=self.with_slope), log_odds, ill)

    def answers_without(self, rows: Integers) -> Answers:
        """For these rows, from a file that was recalibrated on the others."""
        file, _ = self.child(self.known & ~np.isin(np.arange(len(self.study)), rows))
        return self._answers(RuleSet.written(file), rows)

    def summary(self, child: RuleSet, cutoff: float | None) -> Recalibration:
        rows = self._rows(self.known)
        line = fit_line(*rows) if self.with_slope else None
        intercept, slope = line or (fit_intercept(*rows), None)
        assert intercept
        changed = self._answers(child, np.arange(len(self.study))).classes != self.before.classes
        sentence = self.recalibrator.cutoff_sentence(cutoff)
        return Recalibration(intercept, slope, self._why_no_slope(), sentence, int(changed.sum()), self.as_written)

    def _why_no_slope(self) -> str:
        if self.events < EVENTS_FOR_SLOPE:
            return f"A new slope takes {EVENTS_FOR_SLOPE} people with each outcome, and the rarer has {self.events}."
        return "" if self.with_slope else "No slope can be fitted to these probabilities."

    def _answers(self, rules: RuleSet, rows: Integers) -> Answers:
        batch = self.evaluation.batch
        chosen = batch.only(batch.mask(np.flatnonzero(self.evaluation.cohort.kept)[rows]))
        return Answers.of(rules, run_batch(rules, chosen), self.meanings, self.recalibrator.decision.name)

    def _rows(self, rows: Flags) -> tuple[Floats, Flags, Integers]:
        log_odds = self.recalibrator.log_odds(self.before.scores[rows, 1])
        return log_odds, self.study.target.codes[rows] == 1, self.study.people[rows]


def _falls(before: Assessment, after: Assessment) -> Iterator[tuple[str, str]]:
    """A cutoff that stays at one risk finds fewer patients where they are rarer, and clears fewer where commoner."""
    for name in ("sensitivity", "specificity"):
        old, new = getattr(before.figures, name), getattr(after.figures, name)
        if old and new and old.value - new.value >= _NOTABLE_FALL:
            yield name, f"{_FALL} {name} from {old.value:.0%} to {new.value:.0%}, as the cutoff stayed at one risk."


def _header(
    parent: RuleSet,
    evaluation: Evaluation,
    site: str | None,
    fitted: str,
    events: Flags,
    cutoff: str = "",
    setting: str = "",
) -> s.Header:
    """`events` says of each case that was used whether it had the outcome."""
    study, where = evaluation.study, evaluation.where
    header, origin = parent.file.header, dict(parent.file.header.origin)
    slug = identifier(site or "local").encode("ascii", "ignore").decode().strip("_").replace("_", "-") or "local"
    chosen = f" where {recorded_condition(where, evaluation.cohort.study.frame)}" if where else ""
    cases = f"{len(events):,} cases{chosen}, {events.sum():,} with the outcome"
    limit = f"{_LEAD} ({fitted}) for {site or 'one site'} on {cases}."
    kept = {key: text for key, text in origin.items() if key in ("target", "positive", "time", "time_unit", "data")}
    kept |= {"method": "recalibrate", "settings": setting, "site": site or ""}
    kept |= {"recalibrated_on": f"sha256 {study.sha256}", "software": f"plainrule {version('plainrule')}"}
    return replace(
        header,
        name=header.name if header.name.endswith(f"-{slug}") else f"{header.name}-{slug}",
        version=next_version(parent.version),
        cautions=_still_true(header.cautions),
        limits=(f"{limit} {cutoff}".strip(), *_still_true(header.limits)),
        origin=tuple((key, text) for key, text in kept.items() if text),
        parents=(s.Parent(parent.name, parent.version, parent.sha256), *header.parents),
        note=None,
    )


def _still_true(sentences: Sequence[str]) -> tuple[str, ...]:
    kept = (text for text in sentences if not text.startswith(_OUTDATED))
    return tuple(reduce(str.removesuffix, _OUTDATED_ENDINGS, text) for text in kept)


def _with_figures(file: s.RuleFile, after: Assessment | RiskAssessment) -> s.RuleFile:
    """In place of the parent's, which are for other probabilities and perhaps for other answers."""
    file = replace(file, statements=tuple(item for item in file.statements if not isinstance(item, s.Validation)))
    if isinstance(after, RiskAssessment) or any(block.kind is s.Kind.DECIDE for block in file.all(s.Block)):
        return with_validation(file, after)
    stated = with_validation(file, after).all(s.Validation)[0]
    ranking = tuple(figure for figure in stated.figures if figure.label == after.figures.auc_label)
    return replace(file, statements=(replace(stated, figures=ranking), *file.statements))
