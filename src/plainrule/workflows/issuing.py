"""From cases to documents that may be handed over, in the order that the log needs.

A decision is logged first, since its receipt is printed. Its documents are given out only once their hashes are
logged too. So whenever a run is cut off, no one holds a report that the log lacks.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from plainrule.cases.scans import is_image, segmentation_of
from plainrule.engine import Case, Decision, RuleSet, Trace
from plainrule.errors import PlainruleError
from plainrule.parallel import run_all, with_files
from plainrule.reports.outcomes import extrapolation, without_verdicts
from plainrule.reports.patient import Particulars, followup
from plainrule.reports.patient.conclusions import headline_values
from plainrule.workflows.decide import stated_value
from plainrule.workflows.documents import Style, documents, particulars_of
from plainrule.workflows.output import now
from plainrule.workflows.recording import Recorder
from plainrule.workflows.rulesets import in_force

# A commit waits for the disk, so cases share one.
_CASES_IN_A_ROUND = 256
_CASES_IN_A_TASK = 8

_T = TypeVar("_T")
_Task = list[tuple[Case, Particulars]]
_Drawn = list[dict[str, bytes]]


class Made(NamedTuple):
    case: str
    decisions: Mapping[str, Decision]
    receipt: str
    """Empty if nothing is logged."""
    documents: Mapping[str, bytes]
    remarks: tuple[str, ...] = ()
    """What page one concludes besides the decisions: a score or an estimate, and the change since a visit."""


def issue_all(
    rules: RuleSet, cases: Iterable[Case], style: Style, recorder: Recorder, jobs: int | None = 1
) -> Iterator[Made | str]:
    """The documents of each case, or the reason why its sources cannot be used. None for `jobs` is all cores."""
    for some in _chunks(cases, _CASES_IN_A_ROUND):
        decided, failures = _decide(rules, some, style)
        yield from failures
        logged = zip((trace for trace, _ in decided), recorder.decisions(decided), strict=True)
        tasks = list(_chunks(logged, _CASES_IN_A_TASK))
        drawings = [_drawing(rules, [(trace.case, given) for trace, given in task], style) for task in tasks]
        for task, files in zip(tasks, run_all(drawings, jobs), strict=True):
            made = [
                Made(trace.case.id, without_verdicts(trace), given.receipt, own, _remarks(trace))
                for (trace, given), own in zip(task, files, strict=True)
            ]
            recorder.documents((one.receipt, one.documents) for one in made)
            yield from made


def _remarks(trace: Trace) -> tuple[str, ...]:
    changes = [f"{own.lead} {own.text}" for own in followup.summary(trace)]
    refusals = trace.follow_up.cautions if trace.follow_up else ()
    values = (stated_value(trace, name) for name in headline_values(trace.rules))
    return (*values, *filter(None, [extrapolation(trace)]), *changes, *refusals)


def _decide(rules: RuleSet, cases: list[Case], style: Style) -> tuple[list[tuple[Trace, Particulars]], list[str]]:
    """The standing is asked for each time, so that a withdrawal also stops a batch that is running."""
    created, standing = now(), in_force(rules)
    decided, failures = [], []
    for case in cases:
        try:
            trace, particulars = rules.evaluate(case), particulars_of(case, created, standing)
            if style.dicom_sources:
                # Another patient's image is refused before anything is logged.
                style.dicom_sources.of(trace, particulars)
            decided.append((trace, particulars))
        except PlainruleError as error:
            failures.append(str(error))
    return decided, failures


def _drawing(rules: RuleSet, task: _Task, style: Style) -> Callable[[], _Drawn]:
    """Cases travel whole, so a worker opens only their images and the clinic's template."""
    return with_files(partial(_draw, rules, task, style), _files(task, style))


def _files(task: _Task, style: Style) -> Iterator[Path]:
    for place in (Path(record.place) for case, _ in task for record in case.records):
        if image := segmentation_of(place) if place.suffix == ".stats" else is_image(place) and place:
            yield image
    yield from filter(None, [style.template, style.imaging and style.imaging.anatomy])


def _draw(rules: RuleSet, task: _Task, style: Style) -> _Drawn:
    """A case is quicker to decide again than its trace is to send to a worker."""
    return [documents(rules.evaluate(case), particulars, style) for case, particulars in task]


def _chunks(items: Iterable[_T], size: int) -> Iterator[list[_T]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])
