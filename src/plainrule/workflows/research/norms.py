"""Learning norms from a cohort's healthy controls, with their calibration and their card."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from plainrule.cohorts.columns import Column, read_column
from plainrule.cohorts.people import recorded_condition
from plainrule.engine import RuleSet
from plainrule.errors import Option, UsageError
from plainrule.models.norms.checking import (
    NormFindings,
    Tails,
    centile_curves,
    misfits,
    tails_by_group,
    tails_by_measurement,
)
from plainrule.models.norms.learner import Norms, held_out_z, role_of
from plainrule.models.validation.assessment import strata_in
from plainrule.models.validation.cohort_table import cohort_table
from plainrule.rules import syntax as s
from plainrule.workflows.inputs.options import ReadOptions, selection_of
from plainrule.workflows.inputs.reading import Inputs
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.research.adapt import one_row_each, refuse_patients
from plainrule.workflows.research.cohort import CohortOptions, descriptions_of, finder_for, read_whole
from plainrule.workflows.research.learn import check_folds_and_name
from plainrule.workflows.research.outputs import Analysis, identity_of


@dataclass(frozen=True, slots=True)
class LearnedNorms:
    rules: RuleSet
    findings: NormFindings

    @property
    def card(self) -> Analysis:
        from plainrule.reports.cards.norms import norms_card, summary

        lines = list(summary(self.rules, self.findings))
        return Analysis(
            identity_of(self.rules) | asdict(self.findings), lines, partial(norms_card, self.rules, self.findings)
        )


def learn_norms(
    inputs: Inputs,
    *,
    use: Sequence[str] = (),
    exclude: Sequence[str] = (),
    codes: Sequence[str] = (),
    region_groups: Sequence[Path] = (),
    name: str | None = None,
    folds: int = 5,
    seed: int = 0,
    progress: Progress = SILENT,
    **options: Unpack[ReadOptions],
) -> LearnedNorms:
    check_folds_and_name(folds, name)
    selection = selection_of(options)
    cohort, question = (
        read_whole(inputs, selection, progress),
        CohortOptions("", codes=codes, region_groups=region_groups),
    )
    finder = finder_for(cohort, question)
    table = cohort.frame[one_row_each(cohort, progress)].drop(columns=finder.many(exclude, (Option("exclude"))))
    refuse_patients(table, selection, ("leave that column out with " + Option("exclude")))
    chosen = [header for header in finder.many(use, (Option("use"))) if header in table and not role_of(header)]
    if use and not chosen:
        raise UsageError(Option("use") + " names no measurement; age, sex and head size are found without it")
    descriptions = descriptions_of(cohort, question, finder)
    norms = Norms(chosen).fit(table, descriptions=descriptions)
    names = dict(zip(norms.failures_, (norm.subject.name for norm in norms.rule_set_.file.all(s.Norm)), strict=True))
    z = pd.DataFrame(index=range(len(table)))
    if folds:
        held_out = held_out_z(Norms(list(names)), table.reset_index(drop=True), descriptions, folds, seed)
        z = pd.concat(progress.over(held_out, folds, "folds")).sort_index().rename(columns=names)
    calibration, people = tails_by_measurement(z), np.arange(len(table))
    groups = tuple(tails_by_group(z, strata_in(table, descriptions, people))) if folds else ()
    where = selection.where and recorded_condition(selection.where, cohort.frame)
    rules = _finished(norms.rule_set_, name, where, calibration, folds)
    read = (
        read_column(header, table[header], descriptions[header]) for header in (*filter(role_of, table.columns), *names)
    )
    described = cohort_table([column for column in read if isinstance(column, Column)], {}, people)
    failures = {names[header]: count for header, count in norms.failures_.items()}
    misfitting = tuple(misfits(rules, calibration, groups))
    return LearnedNorms(
        rules, NormFindings(described, calibration, failures, groups, misfitting, tuple(centile_curves(rules)))
    )


def _finished(
    rules: RuleSet, name: str | None, where: str | None, calibration: dict[str, Tails], folds: int
) -> RuleSet:
    header = rules.file.header
    header = replace(
        header, name=name or header.name, origin=(*header.origin, *([("where", where or "")] if where else []))
    )
    figures = tuple(
        s.Figure(f"{rules.labels.name(subject)} {side}", s.Number(round(100 * share.value, 1), "%"), interval)
        for subject, found in calibration.items()
        for side, share in (("under the 5th centile", found.share_under), ("over the 95th", found.share_over))
        for interval in [(round(100 * share.low, 1), round(100 * share.high, 1))]
    )
    validation = [s.Validation(f"Held-out controls, in {folds}-fold cross-validation", figures)] if figures else []
    return RuleSet.written(replace(rules.file, header=header, statements=(*validation, *rules.file.statements)))
