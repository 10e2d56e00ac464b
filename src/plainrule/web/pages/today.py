"""The first page: what waits to be signed, what failed, what is under way, and the open recalls."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from plainrule.audit.batches import Worklist
from plainrule.audit.log.unsigned import last_entry
from plainrule.audit.log.verify import losses
from plainrule.errors import PlainruleError
from plainrule.rules.phrases import counted
from plainrule.web.pages.scanning import uploaded_scans
from plainrule.web.state import is_damaged_log
from plainrule.web.summary import summaries
from plainrule.web.wording import first_sentence
from plainrule.workflows import log, withdrawals
from plainrule.workflows.clinic.receiving import status
from plainrule.workflows.clinic.receiving.settings import status_line
from plainrule.workflows.clinic.unsigned import reports_numbered, waiting_to_be_signed
from plainrule.workflows.drift.stops import stops
from plainrule.workflows.issuing import batches

routes = Blueprint("today", __name__)
routes.add_app_template_filter(first_sentence)

_T = TypeVar("_T")
_ROWS, _NEWEST = 20, 5
_ACTS: dict[str, Callable[[str], object]] = {"retry": status.retry, "dismiss": status.dismiss, "seen": batches.dismiss}


class Task(NamedTuple):
    """A line of the page, other than a report."""

    title: str
    subject: str = ""
    time: str = ""
    state: str = "failed"
    reason: str = ""
    address: str = ""
    buttons: Mapping[str, str] = {}
    """The address that each posts to, by its label."""


@routes.get("/")
def work() -> ResponseReturnValue:
    """The page's script sends the digest of what it shows, and gets no page while that is so."""
    errors = dict[object, PlainruleError]()

    def read(source: Callable[[], Iterable[_T]]) -> list[_T]:
        """One damaged store must not hide the rest of the work."""
        try:
            return list(source())
        except PlainruleError as error:
            errors[source] = error
            return []

    unsigned, recalls, ends = read(waiting_to_be_signed), read(withdrawals.waiting), read(_end_of_log)
    tasks = [task for source in (_losses, _series, _uploads, _batches, _stops) for task in read(source)]
    failed = [Task("Some work cannot be listed", reason=said) for said in dict.fromkeys(map(str, errors.values()))]
    failed += sorted((task for task, has_failed in tasks if has_failed), key=lambda task: task.time)
    under_way = [task for task, has_failed in tasks if not has_failed]
    receiving = status_line()
    shown = ends, len(unsigned), list(map(str, recalls)), failed, under_way, receiving
    digest = hashlib.sha256(ascii(shown).encode()).hexdigest()
    if request.args.get("shown") == digest:
        return "", 204
    work = {"recalls": recalls, "failed": failed, "under_way": under_way, "receiving": receiving}
    known = {"unsigned": waiting_to_be_signed not in errors, "recalls": withdrawals.waiting not in errors}
    state = {"is_new": not (ends or failed), "known": known, "is_damaged": any(map(is_damaged_log, errors.values()))}
    return render_template("today.html", digest=digest, **state, **work, **_page_of(unsigned))


def _page_of(unsigned: list[int]) -> dict[str, object]:
    start = max(0, min(request.args.get("start", 0, int), (len(unsigned) - 1) // _ROWS * _ROWS))
    oldest, unreadable = reports_numbered(unsigned[start : start + _ROWS])
    # Behind a backlog, what has just arrived would be out of sight.
    newest, also_unreadable = reports_numbered([] if start else unsigned[_ROWS:][-_NEWEST:])
    is_all = len(unsigned) <= start + _ROWS + (0 if start else _NEWEST)
    return {
        "count": len(unsigned),
        "start": start,
        "oldest": summaries(oldest, brief=True),
        "newest": summaries(newest, brief=True),
        "unreadable": unreadable + also_unreadable,
        "previous": start and url_for(".work", start=max(0, start - _ROWS) or None),
        "following": not is_all and url_for(".work", start=start + _ROWS),
    }


@routes.post("/today/<act>/<key>")
def act(act: str, key: str) -> ResponseReturnValue:
    (_ACTS.get(act) or abort(404))(key)
    return redirect(url_for(".work"), 303)


def _end_of_log() -> list[str]:
    """The last hash, or nothing before the first report."""
    with log.reading(None) as opened:
        return [last_entry(opened)[1]] if log.reader_of(opened).editions() else []


def _losses() -> Iterator[tuple[Task, bool]]:
    """Like the other sources, each task with whether it has failed."""
    with log.reading(None) as opened:
        for loss in losses(opened):
            yield Task("The log is not whole", reason=loss, address=url_for("backups.verify")), True


def _series() -> Iterator[tuple[Task, bool]]:
    yield from ((_task_of(item), True) for item in (*status.troubles(), *status.failed()))
    yield from ((_task_of(item), not status.is_running()) for item in status.in_progress())
    yield from ((_task_of(item), bool(item.reason)) for item in status.deliveries())


def _task_of(item: status.WorkItem) -> Task:
    acts = {item.retry_label: "retry", "Dismiss" if item.can_dismiss else "": "dismiss"}
    return Task(
        " · ".join(filter(None, [item.patient_id, item.name])) or "Receiving",
        *(item.subject, item.time, item.state, item.reason),
        address=item.receipt and url_for("reviewing.report", receipt=item.receipt),
        buttons={label: url_for(".act", act=act, key=item.key) for label, act in acts.items() if label},
    )


def _uploads() -> Iterator[tuple[Task, bool]]:
    for key, run in uploaded_scans():
        state, address = "refused" if run.refusal else "measuring", url_for("scanning.progress", key=key)
        yield Task(run.title, "a scan that was chosen here", run.time, state, run.refusal, address), bool(run.refusal)


def _batches() -> Iterator[tuple[Task, bool]]:
    for batch in batches.with_unreported():
        address = url_for("finding.worklist", key=batch.key)
        task = Task(batch.source, batches.counts_in_words(batch), batch.started, "running", address=address)
        yield (task, False) if batches.is_running(batch.key) else (_as_failed(task, batch), True)


def _as_failed(task: Task, batch: Worklist) -> Task:
    if batch.waiting:
        reason = f"the batch stopped early, with {counted(batch.waiting, 'patient')} still to report"
        return task._replace(state="interrupted", reason=reason)
    reason = f"no report was made on {counted(batch.refused, 'row')}; the worklist says whose, and why"
    return task._replace(
        state="refused", reason=reason, buttons={"Dismiss": url_for(".act", act="seen", key=batch.key)}
    )


def _stops() -> Iterator[tuple[Task, bool]]:
    for stop in stops():
        if not stop.lift:
            reason = "its measurements are unlike those that the rules were made on, so its cases get no result"
            address = url_for("settings.drift")
            yield (
                Task(
                    f"Drift at {stop.origin}",
                    stop.ruleset and f"under {stop.ruleset}",
                    stop.date,
                    "stopped",
                    reason,
                    address,
                ),
                True,
            )
