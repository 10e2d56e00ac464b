"""From a user's files to a report on each case."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from plainrule.cases.details import is_detail
from plainrule.engine import Case, Decision, RuleSet
from plainrule.errors import PlainruleError
from plainrule.reports.letterhead import read_letterhead
from plainrule.workflows.documents import Style, documents, particulars_of
from plainrule.workflows.filenames import Stems
from plainrule.workflows.output import now, refuse_to_overwrite, write_whole
from plainrule.workflows.patients import gather_patients
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.rulesets import load
from plainrule.workflows.selection import Selection

_CASES_IN_A_TASK = 16
# Starting a worker takes about as long as making this many reports.
_CASES_WORTH_WORKERS = 64


@dataclass(frozen=True, slots=True)
class Reported:
    case: str
    decisions: Mapping[str, Decision]
    files: tuple[Path, ...]


@dataclass(slots=True)
class Reports:
    written: list[Reported] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """A message for each row or subject that could not be read. The rest are done."""


class _Made(NamedTuple):
    case: str
    decisions: Mapping[str, Decision]
    documents: Mapping[str, bytes]


def report(
    rules: str | Path | RuleSet,
    *inputs: str | Path,
    output: str | Path,
    formats: Sequence[str] = ("html", "pdf"),
    values: Mapping[str, object] | None = None,
    measured_with: str | None = None,
    id_column: str | None = None,
    rename: Mapping[str, str] | None = None,
    where: str | None = None,
    letterhead: str | Path | None = None,
    template: str | Path | None = None,
    pdf_engine: str = "typst",
    jobs: int | None = None,
    progress: Progress = SILENT,
) -> Reports:
    """Write `output/<case>.<format>` for each case. The options are those of `plainrule report`; `values` is --set."""
    style = Style(
        tuple(dict.fromkeys([formats] if isinstance(formats, str) else formats)),
        read_letterhead(Path(letterhead)) if letterhead else None,
        Path(template) if template else None,
        pdf_engine,
    )
    loaded, folder = load(rules), Path(output)
    if folder.exists() and not folder.is_dir():
        raise PlainruleError(f"{folder} is a file; name a folder for the reports")
    selection = Selection(values or {}, measured_with, id_column, rename or {}, where)
    gathered = gather_patients(loaded, inputs, selection, progress, also=is_detail)
    reports = Reports(failures=list(gathered.failures))
    stems = Stems(path.stem for path in folder.glob("*"))
    size = len(gathered.batch)
    made = _make_all(loaded, gathered.batch, style, jobs if size >= _CASES_WORTH_WORKERS else 1)
    for result in progress.over(made, size, "reports"):
        if isinstance(result, str):
            reports.failures.append(result)
            continue
        stem = stems.of(result.case)
        files = {folder / f"{stem}.{name}": content for name, content in result.documents.items()}
        for path in files:
            refuse_to_overwrite(path, *inputs, *([template] if template else []))
        for path, content in files.items():
            write_whole(path, content)
        reports.written.append(Reported(result.case, result.decisions, tuple(files)))
    return reports


def _make_all(rules: RuleSet, cases: Iterable[Case], style: Style, jobs: int | None) -> Iterator[_Made | str]:
    created, remaining = now(), iter(cases)
    tasks = iter(lambda: list(islice(remaining, 1 if jobs == 1 else _CASES_IN_A_TASK)), [])
    if jobs == 1:
        done = (_make(rules, task, created, style) for task in tasks)
    else:
        from joblib import Parallel, delayed

        parallel = Parallel(n_jobs=jobs or -1, return_as="generator", batch_size=1)
        done = parallel(delayed(_make)(rules, task, created, style) for task in tasks)
    for results in done:
        yield from results


def _make(rules: RuleSet, cases: list[Case], created: datetime, style: Style) -> list[_Made | str]:
    """The documents of each case, or the reason why its sources cannot be used."""
    results: list[_Made | str] = []
    for case in cases:
        try:
            trace, particulars = rules.evaluate(case), particulars_of(case, created)
        except PlainruleError as error:
            results.append(str(error))
        else:
            results.append(_Made(case.id, trace.decisions, documents(trace, particulars, style)))
    return results
