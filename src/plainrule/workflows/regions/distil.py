"""Closes the loop: PINet chooses regions, a learner writes rules on their means, and one card scores them all."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from plainrule.arrays import Integers
from plainrule.cohorts.folds import held_out_rows
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import ClassTarget
from plainrule.engine import RuleSet
from plainrule.errors import Option, UsageError
from plainrule.models.base import LabelLearner, Learned
from plainrule.models.cross_validation import held_out_answers, run_fold
from plainrule.models.families import FAMILIES
from plainrule.models.finishing import finished, with_development
from plainrule.models.pinet.results import CNN, PINET, RULES, NetworkRival, NetworkTrial, RankedRegion, has_learned
from plainrule.models.pinet.scoring import lead_in_auc, scores_of
from plainrule.models.validation.answers import Answers, run
from plainrule.models.validation.assessment import assess, strata_of
from plainrule.models.validation.results import ModelFindings
from plainrule.reports.cards.regions import joint_card, leads, summary
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.regions.choice import ALL
from plainrule.workflows.regions.explain import TOP_REGIONS, AttentionMap, ranking_files
from plainrule.workflows.regions.networks import NetworkTrainer, TrainedNetwork, require_pytorch
from plainrule.workflows.regions.scans import ScanInputs, column_of
from plainrule.workflows.regions.train import circumstances, prepare, trial_record
from plainrule.workflows.research.cohort import review_of
from plainrule.workflows.research.outputs import Analysis, ModelCard
from plainrule.workflows.spreadsheet import table_content
from plainrule.writer import refuse_to_overwrite, write_together

RULES_FILE = "distilled.rules"

_CARDS = ("card.html", "card.pdf", "card.json")
_LIMIT = (
    "Its inputs are regional means as plainrule measures them for regions, of T1 scans registered as the cohort's were."
)


@dataclass(frozen=True, slots=True)
class DistilPlan:
    regions: str = ALL
    top: int = TOP_REGIONS
    learner: str = "score"
    folds: int = 5
    force: bool = False
    """Whether a rule file that was edited may be replaced."""


@dataclass(frozen=True, slots=True, eq=False)
class _Choice:
    """A PINet, and the regions that it chose on the scans that it was trained on."""

    pinet: TrainedNetwork
    heat: AttentionMap
    ranking: list[RankedRegion]

    def narrowed(self, study: Study) -> Study:
        return study.only(column_of(ranked.region) for ranked in self.ranking if ranked.chosen)


def distil(
    material: ScanInputs, output: Path, plan: DistilPlan, settings: Mapping[str, Any] = {}, progress: Progress = SILENT
) -> Analysis:
    require_pytorch()
    if plan.folds < 2 or plan.learner not in FAMILIES:
        raise UsageError(
            Option("folds") + " is 2 or more, and " + Option("learner") + f" is one of {', '.join(FAMILIES)}"
        )
    for name in ("means.csv", "regions.csv", "top.txt", RULES_FILE, *_CARDS):
        refuse_to_overwrite(output / name, *material.labels, *material.question.region_groups, force=plan.force)
    bench, (regions,) = prepare(material, output, [plan.regions], settings, progress)
    cohort, study = bench.cohort, bench.cohort.study.rows(bench.cohort.home)
    loop = _Loop(bench, regions, plan, output / "networks")
    held_out = held_out_rows(study, plan.folds, bench.settings.seed)
    answers, choices = loop.cross_validate(held_out)
    choice = loop.choose("pinet", cohort.home)
    learned = loop.learner().fit_study(choice.narrowed(study))
    how = (
        f"Nested {len(held_out)}-fold cross-validation on the cohort it was learned from, {len(study):,} cases, "
        "with the regions chosen anew in each fold"
    )
    assessment = assess(how, study, answers[RULES], held_out, strata_of(cohort.details.rows(cohort.home)))
    review = review_of(study, circumstances(bench, {}).notes, _unlearned([*choices, choice]))
    findings = ModelFindings(review, assessment, sketch=learned.draft.sketch)
    card = _card(learned, with_development(findings, learned.draft, study), loop, material.selection.where)
    ours, rivals = loop.trials(answers, choice, card.rules)
    return _written(card, ours, rivals, choice, _with_folds(choice, choices), output, plan.force)


@dataclass(frozen=True, slots=True, eq=False)
class _Loop:
    bench: NetworkTrainer
    regions: tuple[str, ...]
    plan: DistilPlan
    folder: Path

    def choose(self, name: str, rows: Integers) -> _Choice:
        from plainrule.models.pinet.training import Pyramid

        cohort = self.bench.cohort
        pinet = self.bench.train(self.folder / f"{name}.safetensors", self.regions, rows)
        heat = AttentionMap(
            cohort.canvas, Pyramid(pinet.trainer, cohort.volumes, cohort.ill, rows).patients_map, cohort.seen
        )
        return _Choice(pinet, heat, heat.ranking(self.plan.top))

    def learner(self) -> LabelLearner[ClassTarget]:
        return FAMILIES[self.plan.learner].load()(random_state=self.bench.settings.seed)

    def cross_validate(self, held_out: Sequence[Integers]) -> tuple[dict[str, Answers], list[_Choice]]:
        """Each model's answers for the first scanner's rows, each from the fold that did not see it."""
        home = self.bench.cohort.home
        study, choices, folds, pinet, cnn = self.bench.cohort.study.rows(home), [], [], [], []
        for number, rows in enumerate(self.bench.progress.over(held_out, len(held_out), "folds"), 1):
            training = np.delete(home, rows)
            choices.append(choice := self.choose(f"pinet-fold{number}", training))
            folds.append(run_fold(self.learner(), choice.narrowed(study), rows))
            pinet.append(choice.pinet.answers(home[rows]))
            cnn.append(
                self.bench.train(self.folder / f"cnn-fold{number}.safetensors", (), training).answers(home[rows])
            )
        networks = {PINET: Answers.joined(pinet, held_out), CNN: Answers.joined(cnn, held_out)}
        return {RULES: held_out_answers(folds, study.target), **networks}, choices

    def trials(
        self, answers: Mapping[str, Answers], choice: _Choice, rules: RuleSet
    ) -> tuple[NetworkTrial, list[NetworkRival]]:
        """The other scanner is given to the models that learned from all of the first."""
        cohort, tests = self.bench.cohort, {}
        study, other = cohort.study.rows(cohort.home), cohort.study.rows(cohort.test)
        if len(other):
            tests = {
                RULES: scores_of(Answers.of(rules, run(rules, other.frame), other.target.meanings), other),
                PINET: choice.pinet.scores(cohort.test),
                CNN: self.bench.train(self.folder / "cnn.safetensors", (), cohort.home).scores(cohort.test),
            }
        read = tuple(name for name in cohort.seen if rules.intake.targets(column_of(name)))
        used = {RULES: read, PINET: self.regions, CNN: ()}
        ours, *networks = (
            NetworkTrial(name, scores_of(answers[name], study), tests.get(name), used[name]) for name in used
        )
        return ours, [
            NetworkRival(network, lead_in_auc(answers[RULES], answers[network.name], study)) for network in networks
        ]


def _unlearned(choices: Sequence[_Choice]) -> list[str]:
    count = sum(not has_learned(choice.pinet.note.losses) for choice in choices)
    text = f"PINet learned next to nothing in {count} of its {len(choices)} trainings, so it chose blindly there."
    return [text] if count else []


def _card(learned: Learned, findings: ModelFindings, loop: _Loop, where: str | None) -> ModelCard:
    file, settings = learned.rules.file, asdict(loop.bench.settings)
    chosen = f"the top {loop.plan.top} by PINet on {loop.plan.regions}"
    origin = ("regions", chosen), ("network", ", ".join(f"{name} {value}" for name, value in settings.items()))
    return ModelCard(finished(file, findings, loop.bench.cohort.details, where, origin, [_LIMIT]), findings)


def _with_folds(choice: _Choice, folds: Sequence[_Choice]) -> list[RankedRegion]:
    counts = Counter(ranked.region for fold in folds for ranked in fold.ranking if ranked.chosen)
    return [replace(ranked, share_of_folds=counts[ranked.region] / len(folds)) for ranked in choice.ranking]


def _written(
    card: ModelCard,
    ours: NetworkTrial,
    rivals: list[NetworkRival],
    choice: _Choice,
    ranking: list[RankedRegion],
    output: Path,
    force: bool,
) -> Analysis:
    cohort = choice.pinet.cohort
    trials, scans = [ours, *(rival.trial for rival in rivals)], cohort.scans
    maps = choice.heat.files(output / "map", [scans[row].path for row in cohort.home])
    wrote = f"Wrote {output / RULES_FILE} and {output / 'card.html'}"
    outcome = Analysis(
        json.loads(card.to_json()) | {"trials": list(map(trial_record, trials)), "regions": list(map(asdict, ranking))},
        [*summary(trials), *leads(rivals), *card.findings.review.cautions, wrote],
        partial(joint_card, card.rules, card.findings, ours, rivals, ranking, maps[output / "map.png"]),
    )
    shareable = {output / RULES_FILE: card.rules.text, **outcome.rendered([output / name for name in _CARDS])}
    tables = {output / "means.csv": table_content(cohort.measured.columns), **ranking_files(ranking, output)}
    write_together({**maps, **tables, **shareable}, shareable=shareable, force=force)
    return outcome
