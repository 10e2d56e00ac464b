"""Batches that outlast their process: every row is reported, refused or waiting, and what waits can be resumed."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from plainrule.audit.batches import BatchRow, RowState, Worklist, open_batches
from plainrule.audit.log.chain import open_log
from plainrule.audit.log.search import LogReader, State, UnknownReceiptError
from plainrule.audit.provenance import Act
from plainrule.audit.store import is_locked, locked
from plainrule.clock import now
from plainrule.errors import Command, Message, PlainruleError
from plainrule.home import batches_path, log_path
from plainrule.workflows.rulesets import standing_of


def unfinished() -> list[Worklist]:
    """The batches with rows that wait, newest first. Some may be running."""
    with open_batches(batches_path()) as store:
        return store.unfinished()


def with_unreported() -> list[Worklist]:
    """The batches with rows that wait, or with refused rows that nobody has dismissed."""
    with open_batches(batches_path()) as store:
        return store.with_unreported()


def dismiss(key: str) -> None:
    """Take note of a batch's refused rows. They stay on its worklist."""
    with claim(find(key).key), open_batches(batches_path(), write=True) as store:
        store.amend(replace(find(key), is_dismissed=True), now().isoformat())


def newest(limit: int = -1) -> list[Worklist]:
    with open_batches(batches_path()) as store:
        return store.newest(limit)


class UnknownBatchError(PlainruleError):
    """No batch has this key, or it was finished so long ago that it is forgotten."""


def find(key: str) -> Worklist:
    with open_batches(batches_path()) as store:
        if worklist := store.get(key):
            return worklist
    raise UnknownBatchError(f"there is no batch `{key}`", Command("batch list") + " shows them")


def rows_of(key: str) -> list[BatchRow]:
    with open_batches(batches_path()) as store:
        return list(store.rows(key).values())


def key_of(receipts: Iterable[str]) -> str:
    with open_batches(batches_path()) as store:
        return store.key_of(receipts)


def changed_since_made() -> set[str]:
    """The receipts of the reports that were overridden or replaced."""
    query = "SELECT hash FROM entries WHERE number IN (SELECT about FROM entries WHERE kind IN (?, ?))"
    with open_log(log_path()) as log:
        return {receipt for (receipt,) in log.execute(query, [Act.OVERRIDE, Act.REPLACEMENT])}


def is_running(key: str) -> bool:
    return is_locked(_lock_path(key))


def claim(key: str) -> ExitStack:
    """The sole right to work on a batch, until this is closed or the process ends."""
    with ExitStack() as held:
        held.callback(_remove_lock_if_finished, key)
        held.callback(locked(_lock_path(key), Message(f"batch {key} is running", "wait for it to end")).close)
        return held.pop_all()


def close(key: str, by: str) -> Worklist:
    """Give up the rows that wait. They stay on the worklist as refused, and their cases are erased."""
    reason = f"the batch was closed by {by} before this report was made"
    with claim(find(key).key), open_batches(batches_path(), write=True) as store, open_log(log_path()) as log:
        store.amend(replace(find(key), is_dismissed=True), now().isoformat())
        waiting = {number: row for number, row in store.rows(key).items() if row.state is RowState.WAITING}
        # A report can be issued from the log while its row waits.
        issued = {number for number, row in waiting.items() if _is_issued(LogReader(log), row.receipt)}
        store.update(
            {
                number: BatchRow(row.case_id, state=RowState.REPORTED, receipt=row.receipt)
                if number in issued
                else BatchRow(row.case_id, row.name, RowState.REFUSED, reason=f"case {row.case_id}: {reason}")
                for number, row in waiting.items()
            }
        )
    return find(key)


def counts_in_words(worklist: Worklist) -> str:
    return f"{worklist.reported:,} reported, {worklist.refused:,} refused, {worklist.waiting:,} waiting"


def next_step(worklist: Worklist) -> str:
    """Where an unfinished batch stands, and how to go on."""
    key = worklist.key
    if standing_of(worklist.edition.rules).withdrawn:
        remedy = "its rules are withdrawn, so report the rest under others, then run " + Command(f"batch close {key}")
    elif worklist.settings["has_images"]:
        remedy = "run the " + Command("report") + " command that started it again"
    else:
        remedy = "go on with " + Command(f"batch resume {key}")
    return Message(f"batch {key} is unfinished ({counts_in_words(worklist)})", remedy)


def _is_issued(reader: LogReader, receipt: str) -> bool:
    with suppress(UnknownReceiptError):
        return bool(receipt) and reader.find(receipt).state is not State.NOT_ISSUED
    return False


def _lock_path(key: str) -> Path:
    return batches_path().with_name(f"batch-{key}.lock")


def _remove_lock_if_finished(key: str) -> None:
    """While rows wait the file stays, or two processes could each lock a file of this name."""
    with suppress(OSError, PlainruleError), open_batches(batches_path()) as store:
        if not ((worklist := store.get(key)) and worklist.waiting):
            _lock_path(key).unlink(missing_ok=True)
