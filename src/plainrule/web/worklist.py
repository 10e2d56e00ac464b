"""Runs a batch in the background, and orders and counts its rows for the worklist."""

from bisect import bisect
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path
from threading import Thread

from plainrule.audit.batches import BatchRow, RowState, Worklist
from plainrule.audit.log.search import LoggedReport
from plainrule.engine import RuleSet
from plainrule.errors import PlainruleError
from plainrule.web.downloads import report_in_force
from plainrule.web.state import app_state, log_fault
from plainrule.web.summary import keep_cautions, summaries
from plainrule.workflows.clinic.unsigned import reports_numbered, waiting_to_be_signed
from plainrule.workflows.inputs.uploads import UploadedCases
from plainrule.workflows.issuing import batches
from plainrule.workflows.issuing.batch_run import BatchRun, BatchSettings
from plainrule.workflows.issuing.documents import Style
from plainrule.workflows.issuing.issue import URGENCY, IssuedReport, most_urgent

_MOST_TRIED = 10
"""An altered entry cannot be read, and is passed over."""


def start(rules: RuleSet, source: str, received: UploadedCases) -> str:
    """Returns the batch's key."""
    # A page is drawn when it is opened, so the batch issues the format that is quickest to make.
    settings = BatchSettings(formats=("txt",))
    run = BatchRun.start(rules, received.cases, source, settings, received.notes)
    _in_background(run, Style(tuple(settings.formats), app_state().letterhead), None)
    return run.worklist.key


def resume(worklist: Worklist) -> None:
    """A batch of the command line goes on as it began, into its folder."""
    settings = BatchSettings(**worklist.settings)
    style = settings.style() if settings.output else replace(settings.style(), letterhead=app_state().letterhead)
    _in_background(BatchRun.resume(worklist), style, Path(settings.output) if settings.output else None)


def in_order(rows: list[BatchRow]) -> list[BatchRow]:
    """The reported rows: those that were undetermined when they were made, then the abnormal ones, then the rest."""
    reported = (row for row in rows if row.state is RowState.REPORTED)
    return sorted(reported, key=lambda row: URGENCY.index(row.tone or "undetermined"))


def tones(rows: list[BatchRow]) -> Counter[str]:
    """How many reported rows show each tone now, after corrections and overrides."""
    changed = batches.changed_since_made()
    return Counter(
        most_urgent(summaries([report_in_force(row.receipt)], brief=True)[0].verdicts)
        if row.receipt in changed or not row.tone
        else row.tone
        for row in in_order(rows)
    )


def onward_from(logged: LoggedReport) -> tuple[str, list[str]]:
    """The key of a report's batch, and the receipts from that report to the worklist's end. Both may be empty."""
    receipts = {logged.receipt, *(link.receipt for link in logged.earlier)}
    # A damaged store of batches must not keep a report from being read.
    with suppress(PlainruleError):
        if key := batches.key_of(receipts):
            listed = (row.receipt for row in in_order(batches.rows_of(key)))
            return key, list(dropwhile(lambda receipt: receipt not in receipts, listed))
    return "", []


def next_unsigned(logged: LoggedReport) -> str:
    """The receipt of the report after this one on the first page, or else of the first there. It may be empty."""
    numbers = waiting_to_be_signed()
    after = bisect(numbers, logged.number)
    others = (
        number for number in (*numbers[after : after + _MOST_TRIED], *numbers[:_MOST_TRIED]) if number != logged.number
    )
    return next((report.receipt for number in others for report in reports_numbered([number])[0]), "")


def _in_background(run: BatchRun, style: Style, output: Path | None) -> None:
    def work(operator: str | None) -> None:
        try:
            for result in run.results(style, output, operator):
                if isinstance(result, IssuedReport):
                    keep_cautions(result.receipt, result.cautions)
        except (PlainruleError, OSError):
            pass  # The worklist has the reason.
        except Exception as error:  # No request is there to answer.
            log_fault(error)

    # Every row is accounted for wherever a batch is cut off, so closing the app need not wait for one.
    Thread(target=work, args=[app_state().operator], daemon=True).start()
