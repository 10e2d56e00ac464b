"""Checking a rule set on a clinic's own healthy controls, and fitting it to them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from plainrule.arrays import Flags
from plainrule.cases.codes import decoded
from plainrule.cases.readers.frames import as_inputs
from plainrule.clock import now
from plainrule.cohorts.people import people_of
from plainrule.cohorts.target import labels_in
from plainrule.cohorts.where import Where
from plainrule.engine import RuleSet
from plainrule.engine.batch import Batch
from plainrule.engine.screening import screen_records
from plainrule.engine.tools import is_measured, mismatch
from plainrule.errors import Option, PlainruleError, UsageError
from plainrule.models.adapting import adaptation
from plainrule.models.adapting.adaptation import Adaptation, Site
from plainrule.rules import syntax as s
from plainrule.rules.names import identifier, spelling_key
from plainrule.words import listed
from plainrule.workflows.drift.screening import UNNAMED_SITE
from plainrule.workflows.drift.sources import ScanSource, SourceFinding, origins, store_finding
from plainrule.workflows.images.finding import heads_among, is_segmenter
from plainrule.workflows.inputs.options import (
    InputOptions,
    ReadOptions,
    Table,
    selection_of,
)
from plainrule.workflows.inputs.reading import Cohort, Inputs
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.research.cohort import read_whole
from plainrule.workflows.rulesets import in_force, load

_DIAGNOSIS = re.compile(r"dementia|diagnosis|dx|group|class|label|status|disease", re.IGNORECASE)


def adapt(
    rules: str | Path | RuleSet,
    *controls: Table,
    site: str | None = None,
    healthy: str | None = None,
    codes: Sequence[str] = (),
    progress: Progress = SILENT,
    **options: Unpack[ReadOptions],
) -> Adaptation:
    """The rule set for this site, as `.rules`, with what was found as `.offsets`.

    `healthy` names the class of healthy people, where the rule set does not show which it is.
    """
    in_force(parent := load(rules))
    return read_controls(parent, *controls, healthy=healthy, codes=codes, progress=progress, **options).adapt(site)


def check_on_controls(
    rules: str | Path | RuleSet,
    *controls: Table,
    site: str | None = None,
    healthy: str | None = None,
    codes: Sequence[str] = (),
    progress: Progress = SILENT,
    **options: Unpack[ReadOptions],
) -> tuple[Adaptation, list[str]]:
    """What was found, and each difference that matters. Reports on this machine then say so."""
    found = read_controls(rules, *controls, healthy=healthy, codes=codes, progress=progress, **options).check(site)
    return found, found.differences


@dataclass(frozen=True, slots=True)
class Controls:
    """Healthy controls, read and measured once for both a check and an adaptation."""

    rules: RuleSet
    batch: Batch
    healthy: str | None

    def check(self, site: str | None) -> Adaptation:
        rules = self.rules
        for name, tool in _tools(rules, self.batch).items():
            if name in rules.plan.tools and (objection := mismatch(rules.plan.tools[name], tool)):
                raise PlainruleError(objection)
        found = adaptation.corrected(adaptation.with_controls(rules, self.healthy), self.batch)
        if found.unmeasured:
            raise PlainruleError(
                f"too few controls have {listed(f'`{name}`' for name in found.unmeasured)} to check it"
            )
        differences = "; ".join(found.differences[:3])
        content = {"date": f"{now():%Y-%m-%d}", "controls": found.controls, "differences": differences}
        store_finding(SourceFinding(rules.sha256, "controls", _origin(rules, self.batch, site), content))
        return found

    def adapt(self, site: str | None) -> Adaptation:
        name = _origin(self.rules, self.batch, site).site
        slug = identifier(site or name).encode("ascii", "ignore").decode().strip("_").replace("_", "-") if name else ""
        place = Site(name or UNNAMED_SITE, slug or "local", _tools(self.rules, self.batch))
        return adaptation.adapt(self.rules, self.batch, place, self.healthy)


def read_controls(
    rules: str | Path | RuleSet,
    *controls: Table,
    healthy: str | None = None,
    codes: Sequence[str] = (),
    progress: Progress = SILENT,
    **options: Unpack[ReadOptions],
) -> Controls:
    loaded = load(rules)
    batch = _controls(adaptation.with_controls(loaded, healthy), as_inputs(controls), selection_of(options), progress)
    return Controls(loaded, decoded(batch, codes), healthy)


def one_row_each(cohort: Cohort, progress: Progress) -> Flags:
    """Each person's first row, since a second visit is not a second control."""
    frame = cohort.frame
    people, _, _ = people_of(frame, [])
    first = np.isin(np.arange(len(frame)), np.unique(people, return_index=True)[1])
    if not first.all():
        progress.note(f"the {len(frame):,} rows are of {first.sum():,} people, and only the first of each is used")
    return first


def refuse_patients(table: pd.DataFrame, selection: InputOptions, otherwise: str) -> None:
    """A column that looks like a diagnosis may vary among controls only if a condition chose them by it."""
    varying = (column for column in table.columns if _DIAGNOSIS.fullmatch(column) and table[column].nunique() > 1)
    if mixed := [f"`{name}`" for name in varying if not (selection.where and Where(selection.where).reads(name))]:
        raise UsageError(
            f"{listed(mixed)} varies, so some of these may be patients",
            "name the controls by it with " + Option("where") + ", or " + otherwise + " if all are healthy",
        )


def _read(rules: RuleSet, inputs: Inputs, selection: InputOptions, progress: Progress) -> Cohort:
    if not (heads := heads_among(inputs)):
        return read_whole(inputs, selection, progress, [rules])
    from plainrule.workflows.images.head_cases import measure_heads

    scans = measure_heads(rules, heads, selection.series, None, None, progress)
    # One blurred scan must not cost the work on all the others, and it says nothing of the site's healthy range.
    for failure in scans.failures if len(scans.batch) else ():
        progress.note("left out " + failure)
    scans = replace(scans, failures=()) if len(scans.batch) else scans
    cohort = read_whole([given for given in inputs if Path(given) not in heads], selection, progress, [rules], [scans])
    return replace(cohort, batch=screen_records(rules, cohort.batch))


def _controls(rules: RuleSet, inputs: Inputs, selection: InputOptions, progress: Progress) -> Batch:
    cohort, learned = _read(rules, inputs, selection, progress), dict(rules.file.header.origin)
    reference, ill = rules.file.reference, learned.get("positive", "").split(", ")
    if reference and reference.controls and (len(reference.groups) > 2 or not any(ill)):
        ill = [group.name for group in reference.groups if group is not reference.controls]
    for header in cohort.frame.columns:
        is_target = spelling_key(header) == spelling_key(learned.get("target", ""))
        labels = labels_in(cohort.frame[header])[1] if is_target else []
        if found := [label for label in labels if spelling_key(label) in map(spelling_key, ill)]:
            raise UsageError(
                f"`{header}` shows that some of these are patients, and adapting to them would hide the disease",
                "keep the healthy controls with "
                + Option("where")
                + f', such as "{identifier(header)} is not {found[0]}"',
            )
    refuse_patients(cohort.frame, selection, "remove that column")
    return cohort.batch.only(one_row_each(cohort, progress))


def _origin(rules: RuleSet, batch: Batch, site: str | None) -> ScanSource:
    if site is not None and not re.search(r"\w", site):
        raise UsageError(Option("site") + " takes the site's name")
    found = [origin for origin, _ in origins(rules, batch, None)]
    sites = {origin.site for origin in found}
    only = sites.pop() if len(sites) == 1 else ""
    # Reports on DICOM go by the scanner, whatever the site is called.
    is_scanner = any(is_segmenter(sheet.tool) and "scanner" in sheet.columns for sheet in batch.sheets)
    return ScanSource(found[0].tool, only if only and is_scanner else site or only)


def _tools(rules: RuleSet, batch: Batch) -> dict[str, s.Tool | None]:
    """The one tool behind each measurement."""
    tools: dict[str, s.Tool | None] = {}
    for sheet in batch.sheets:
        for name, _, _, reader, _ in (target for header in sheet.columns for target in rules.intake.targets(header)):
            if not (is_measured(reader.declared) or name in rules.plan.tools):
                continue
            if name in rules.plan.tools and not sheet.tool:
                raise UsageError(
                    "say which tool measured the controls with "
                    + Option("measured_with")
                    + "; the result holds for it alone"
                )
            if tools.setdefault(name, sheet.tool) != sheet.tool:
                both = listed(str(tool or "an unstated tool") for tool in (tools[name], sheet.tool))
                raise PlainruleError(f"the controls' `{name}` comes from both {both}; adapt to one at a time")
    return tools
