"""From a user's files to cases that are ready for the engine: read, screened for drift, and given their history."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from plainrule.cases.details import is_detail
from plainrule.engine import Case, RuleSet
from plainrule.engine.batch import Batch
from plainrule.errors import PlainruleError
from plainrule.models.cohort.description import is_site
from plainrule.models.reference.observing import is_covariate
from plainrule.workflows.codes import decoded
from plainrule.workflows.imaging import Imaging
from plainrule.workflows.patients import gather_patients
from plainrule.workflows.previous import counts_days, follower
from plainrule.workflows.progress import Progress
from plainrule.workflows.screening import screened
from plainrule.workflows.selection import Selection


@dataclass(frozen=True, slots=True)
class Admitted:
    """Iterating gives the cases. `failures` grows as any are found to be at odds with their earlier visit."""

    batch: Batch
    failures: list[str]
    imaging: Imaging | None
    followed: Callable[[Case], Case]

    def __len__(self) -> int:
        return len(self.batch)

    def __iter__(self) -> Iterator[Case]:
        for case in self.batch:
            try:
                yield self.followed(case)
            except PlainruleError as error:
                self.failures.append(str(error))


def admit(
    rules: RuleSet,
    inputs: Sequence[str | Path],
    selection: Selection,
    progress: Progress,
    *,
    site: str | None = None,
    previous: Sequence[str | Path] = (),
    interval: str | float | None = None,
    codes: Sequence[str] = (),
    details: bool = True,
    jobs: int | None = None,
) -> Admitted:
    """Every front that decides on patients comes through here. `details` keeps what a report's header shows."""

    def also(header: str) -> bool:
        allowed_for = rules.file.reference and is_covariate(header)
        return bool(allowed_for or is_site(header) or (details and (is_detail(header) or counts_days(header))))

    gathered = gather_patients(rules, inputs, selection, progress, also, jobs)
    batch = decoded(gathered.batch, codes)
    followed = follower(rules, batch, previous, interval, selection, codes)
    return Admitted(screened(rules, batch, site, progress), list(gathered.failures), gathered.imaging, followed)
