"""Questions put to the log. Each takes `store`, to read a backup in place of this machine's own."""

import getpass
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path

from plainrule.audit.backups import LAST_BACKUP, Backup, digest_of
from plainrule.audit.log import replay as replaying
from plainrule.audit.log import verify as verifying
from plainrule.audit.log.chain import Stamp, open_log
from plainrule.audit.log.search import EVERYTHING, LoggedReport, LogReader, Query
from plainrule.audit.provenance import last_act
from plainrule.audit.releases.lineage import Edition
from plainrule.clock import now
from plainrule.errors import (
    PlainruleError,
    UsageError,
    joined,
)
from plainrule.home import data_folder, log_path
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.rulesets import installed_rules, logged_editions
from plainrule.writer import refuse_to_overwrite, replacing, write_whole

COLUMNS = (
    *("time", "case", "patient_id", "name", "birth_date", "scan_date", "accession", "ruleset", "sha256"),
    *("outcomes", "outcomes_by_rules", "state", "signed_by", "operator", "receipt", "signed_with"),
)
_MOST_CHARACTERS = 4000


def reading(store: Path | None) -> AbstractContextManager[sqlite3.Connection]:
    path = Backup.at(store).log if store else log_path()
    if store and not path.is_file():
        raise PlainruleError("there is no such log file", place=path)
    return open_log(path)


def reader_of(log: sqlite3.Connection, known: Iterable[Edition] = ()) -> LogReader:
    """A reader that knows which rule sets are withdrawn on this machine."""
    return LogReader(log, known, _is_withdrawn)


def _is_withdrawn(edition: Edition) -> bool:
    with installed_rules() as shelf:
        # Most machines have no notice, and are spared the parsing of the rules.
        return bool(shelf.notices() and shelf.standing(edition.rules, logged_editions).withdrawn)


def search(query: Query = EVERYTHING, limit: int | None = None, store: Path | None = None) -> Iterator[LoggedReport]:
    """Newest first. If it met altered entries, it raises once all the intact ones have been given."""
    with reading(store) as log:
        reader = reader_of(log)
        yield from islice(reader.search(query), limit)
    if reader.failures:
        raise PlainruleError(joined([*reader.failures[:10], f"{len(reader.failures):,} left out"]))


def find(receipt: str, store: Path | None = None) -> LoggedReport:
    with reading(store) as log:
        return reader_of(log).find(receipt)


def hashes_named(label: str, store: Path | None = None) -> list[str]:
    """For `Query.rules`: every content that was logged as NAME or NAME@VERSION."""
    with reading(store) as log:
        return [edition.sha256 for edition in LogReader(log).editions() if label in (edition.name, edition.label)]


def verify(
    receipts: Sequence[str] = (), documents: Sequence[Path] = (), store: Path | None = None, progress: Progress = SILENT
) -> verifying.Verified:
    """Check the chain and the clinicians' signatures and, in a backup, every other file too."""
    digests, copy = {str(path): digest_of(path) for path in documents}, store and Backup.at(store)
    # Earlier versions copied the log alone.
    folder = data_folder() if not copy else copy.folder if copy.folder.is_dir() else None
    with reading(store) as log:
        verified = verifying.verify(log, receipts, digests, folder)
    if not (store and copy):
        return verified
    last, files = copy.contents() if folder else (verified.last, {})
    faults = [] if last == verified.last else ["the log does not end where it did when the backup was made"]
    faults += copy.faults(progress.over(files.items(), len(files), "files checked"))
    return replace(verified, problems=(*verified.problems, *faults), backup=str(store.absolute()), files=len(files))


def receipt_of(document: Path) -> str:
    """The receipt of the report that this very file was issued for."""
    digest = digest_of(document)
    with reading(None) as log:
        receipts = verifying.receipts_of(log, digest)
    if not receipts:
        raise PlainruleError(
            f"{document} was changed, or is not from this log", "give the receipt that is printed on it"
        )
    if len(receipts) > 1:
        raise PlainruleError(f"{document} was issued for several reports", "give the receipt of one")
    return receipts[0]


def replay(store: Path | None = None, progress: Progress = SILENT) -> replaying.Replayed:
    with reading(store) as log:
        reader = LogReader(log)
        replayed = replaying.replay(progress.over(reader.search(history=False), reader.count(), "decisions"))
    return replaying.Replayed(replayed.decisions + len(reader.failures), (*reader.failures, *replayed.problems))


def backup(destination: Path, progress: Progress = SILENT) -> verifying.Verified:
    """Copy all that is needed to restore this machine, while others go on working, and verify the copy.

    In a folder that exists, it makes a new one that can take the data folder's place. Any other `destination` gets
    the log, with the rest beside it in NAME.files. A copy that does not verify is kept even so.
    """
    if not log_path().exists():
        lost = "\n".join(verify().problems)
        raise PlainruleError(lost or f"nothing has been logged yet, so there is no {log_path()} to copy")
    place = destination.absolute()
    if place.resolve().is_relative_to(data_folder().resolve()):
        raise PlainruleError("a backup in the data folder would be lost with it", "name a place on another disk", place)
    if place.is_dir():
        place /= f"plainrule-backup-{now():%Y-%m-%d-%H%M%S}"
        copy = Backup(place / log_path().name, place)
    else:
        copy = Backup.at(place)
    copy.write(lambda files: progress.over(files, len(files), "files copied"))
    verified = verify(store=place, progress=progress)
    with reading(None) as log:
        verified = replace(verified, problems=(*verifying.against_head(log), *verified.problems))
    if not verified.problems:
        # A full disk here is a reason to back up, and takes nothing from the copy.
        with suppress(OSError):
            write_whole(data_folder() / LAST_BACKUP, json.dumps([now().isoformat(), str(place)]))
    return verified


def last_backup() -> tuple[str, Path] | None:
    """The time and place of the last backup that verified."""
    with suppress(OSError, ValueError):
        time, place = json.loads((data_folder() / LAST_BACKUP).read_bytes())
        return time, Path(place)
    return None


def restored(reason: str, operator: str | None = None) -> list[str]:
    """Accept, for this reason, that the log has lost its end. Returns the losses in words."""

    why = stated(reason, "the reason")
    with local_log() as log:
        return verifying.record_restore(log, why, stamp(operator))


def summary(logged: LoggedReport) -> dict[str, str]:
    """One report as a row of text, under `COLUMNS`."""
    by_rules = {name: decision["outcome"] for name, decision in logged.trace["decisions"].items()}
    return dict.fromkeys(COLUMNS, "") | {
        "time": logged.time,
        "case": logged.case_id,
        **logged.patient,
        "ruleset": logged.edition.label,
        "sha256": logged.edition.sha256,
        "outcomes": "; ".join(f"{name} is {outcome}" for name, outcome in logged.outcomes.items()),
        "outcomes_by_rules": "; ".join(f"{name} is {outcome}" for name, outcome in by_rules.items()),
        "state": logged.state,
        "signed_by": logged.signed_by,
        "operator": logged.operator,
        "receipt": logged.receipt,
        "signed_with": last.signed_with if logged.signed_by and (last := last_act(logged.notes)) else "",
    }


def export(rows: Iterable[dict[str, str]], columns: Sequence[str], path: Path, store: Path | None = None) -> int:
    """Write a table, row by row, and return how many rows it has."""
    from plainrule.workflows.spreadsheet import separator_for

    lines, count = table_lines(rows, columns, separator_for(path)), 0
    refuse_to_overwrite(path, store or log_path())
    with replacing(path) as file:
        file.write(next(lines))
        for line in lines:
            file.write(line)
            count += 1
    return count


def table_lines(rows: Iterable[dict[str, str]], columns: Sequence[str], separator: str = ",") -> Iterator[bytes]:
    """The header and then each row, with no cell that a spreadsheet would run."""
    from plainrule.workflows.spreadsheet import text_cell

    yield f"{separator.join(columns)}\n".encode()
    for row in rows:
        yield f"{separator.join(text_cell(row[column]) for column in columns)}\n".encode(errors="backslashreplace")


def local_log() -> AbstractContextManager[sqlite3.Connection]:
    return open_log(log_path(), write=True)


def stamp(operator: str | None = None, time: datetime | None = None) -> Stamp:
    return Stamp((time or now()).isoformat(), operator or os.environ.get("PLAINRULE_OPERATOR") or _account())


def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError, ImportError):
        return "an account with no name"


def stated(text: str, what: str) -> str:
    line = " ".join(text.split())
    if not 0 < len(line) <= _MOST_CHARACTERS:
        raise UsageError(f"{what} must have 1 to {_MOST_CHARACTERS:,} characters")
    return line
