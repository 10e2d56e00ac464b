"""Comparing two versions of a rule set, and writing the audit report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from plainrule.audit.diff import Labels, compare, impact
from plainrule.audit.results import SECONDS, Difference, Impact
from plainrule.engine import RuleSet
from plainrule.errors import UsageError
from plainrule.rules import syntax as s
from plainrule.rules.names import spelling_key
from plainrule.rules.problems import listed, suggest
from plainrule.workflows.output import now, write_whole
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.rulesets import load
from plainrule.workflows.selection import AS_GIVEN, Selection

REPORT_SUFFIXES = (".html", ".pdf")


@dataclass(frozen=True, slots=True)
class Truth:
    """The column of a cohort that holds the diagnosis."""

    column: str
    positive: Sequence[str] = ()
    outcomes: Sequence[str] = ()
    """The outcomes that call a case positive, each as `outcome` or `decision.outcome`."""


def diff(old: str | Path | RuleSet, new: str | Path | RuleSet, seconds: float = SECONDS) -> Difference:
    """What changed, and a proof that it changes no result or a case for each way in which it does."""
    return compare(load(old), load(new), seconds)


def on_cohort(
    difference: Difference,
    inputs: Sequence[str | Path],
    selection: Selection = AS_GIVEN,
    truth: Truth | None = None,
    progress: Progress = SILENT,
) -> Difference:
    """The same difference, with its impact on the cases in these inputs."""
    from plainrule.workflows.inputs import gather, read_cohort

    old, new, labels = difference.old, difference.new, None
    if truth:
        cohort = read_cohort(inputs, selection, progress)
        headers = {spelling_key(str(header)): str(header) for header in cohort.frame.columns}
        if spelling_key(truth.column) not in headers:
            remedy = suggest(truth.column, headers.values(), "name the column of diagnoses")
            raise UsageError(f"--target: there is no column `{truth.column}`; {remedy}")
        cells = cohort.frame[headers[spelling_key(truth.column)]].tolist()
        batch, failures, labels = cohort.batch, cohort.failures, _labels(truth, cells, old, new)
    else:
        gathered = gather(inputs, selection, lambda header: old.reads(header) or new.reads(header), progress)
        batch, failures = gathered.batch, gathered.failures
    found = impact(old, new, progress.over(batch, len(batch), "cases"), labels)
    _warn_if_blind(found, progress)
    return replace(difference, impact=replace(found, unreadable=(*failures, *found.unreadable)))


def write_report(difference: Difference, path: Path) -> None:
    """Write the audit report, as a PDF if the name says so and else as HTML."""
    from plainrule.reports.audit import audit_report
    from plainrule.reports.html import render_html

    document = audit_report(difference, now())
    if path.suffix.lower() == ".pdf":
        from plainrule.reports.pdf import render_pdf

        write_whole(path, render_pdf(document))
    else:
        write_whole(path, render_html(document))


def _warn_if_blind(found: Impact, progress: Progress) -> None:
    for decision, table in found.outcomes.items():
        if set(table) == {(s.UNDETERMINED, s.UNDETERMINED)}:
            progress.note(
                f"`{decision}` is undetermined for every case under both versions, so this cohort shows nothing; "
                "`plainrule decide` gives the reasons, and a table may need --measured-with"
            )


def _labels(truth: Truth, cells: list[object], old: RuleSet, new: RuleSet) -> Labels:
    import numpy as np

    from plainrule.models.cohort.description import Description
    from plainrule.models.cohort.target import NO_LABEL, read_target

    target = read_target(truth.column, np.array(cells, object), truth.positive, Description())
    if not target.illness_known:
        raise UsageError(f"say with --positive which label of `{truth.column}` stands for the illness")
    positive = target.classes[-1]
    decision, outcomes = _positive_call(truth.outcomes, {positive.outcome, *positive.labels}, old, new)
    return Labels(decision, outcomes, [None if code == NO_LABEL else code == 1 for code in target.codes.tolist()])


def _positive_call(asked: Sequence[str], labels: set[str], old: RuleSet, new: RuleSet) -> tuple[str, tuple[str, ...]]:
    """The outcomes asked for, else those named as the positive label is, else those declared abnormal."""
    shared = {block.name for block in old.decisions} & {block.name for block in new.decisions}
    blocks = [block for block in (*old.decisions, *new.decisions) if block.name in shared]
    every = dict.fromkeys((block.name, outcome) for block in blocks for outcome in block.categories)
    if asked:
        chosen = [call for call in every if call[1] in asked or ".".join(call) in asked]
    else:
        abnormal = {(block.name, one.name) for block in blocks for one in block.outcomes if one.tone is s.Tone.ABNORMAL}
        named = [call for call in every if spelling_key(call[1]) in map(spelling_key, labels)]
        chosen = named or [call for call in every if call in abnormal]
    if len({decision for decision, _ in chosen}) != 1 or len(chosen) < len(set(asked)):
        choices = listed(map(".".join, every), "or") or "but the two versions share no decision"
        raise UsageError(f"say with --outcome which outcome of one decision calls a case positive: {choices}")
    return chosen[0][0], tuple(outcome for _, outcome in chosen)
