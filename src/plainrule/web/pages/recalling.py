"""A recall: who was reported under a rule set, who is done, and reporting again or dismissing the others."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from typing import Any

from flask import Blueprint, Response, abort, current_app, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from plainrule.audit.log.search import LoggedReport
from plainrule.audit.releases.lineage import Edition
from plainrule.errors import PlainruleError
from plainrule.reports.patient.told import RecallEffect
from plainrule.web.downloads import logged_report
from plainrule.web.fields import Field
from plainrule.web.forms import FieldGroup, Form
from plainrule.web.jobs import Job
from plainrule.web.memory import once
from plainrule.web.pages.reviewing import back_to
from plainrule.web.signatory import proven_name, signing_fields
from plainrule.web.state import app_state, installed
from plainrule.web.summary import summaries
from plainrule.workflows import log
from plainrule.workflows.clinic.signing import IssuedDocuments
from plainrule.workflows.governance.recall import COLUMNS, Recall, Recalled, RecallStatus
from plainrule.workflows.governance.succession import SuccessorResults
from plainrule.workflows.issuing.documents import Style
from plainrule.workflows.progress import Progress
from plainrule.workflows.rulesets import available, standing_of
from plainrule.workflows.withdrawals import WaitingRecall, editions_named, spared, waiting

routes = Blueprint("recalling", __name__, url_prefix="/rules/<label>")

_ROWS = 50
_WHOM = [("unchanged", "Those who are shown to have no change"), ("all", "Everyone who waits")]


class RecallRun(Job[None]):
    """Work on a whole recall. Each report is logged whole, so closing the app loses none."""

    patience_seconds = 5

    def __init__(self, title: str, work: Callable[[Progress], Iterable[object]]) -> None:
        self.made, self._work = 0, work
        super().__init__(title, RecallRun._tally)

    @property
    def failures(self) -> list[str]:
        return [*self.notes, *filter(None, [self.failure])]

    def _tally(self) -> None:
        for result in self._work(self):
            if isinstance(result, str):
                self.note(result)
            elif isinstance(result, IssuedDocuments):
                self.made += 1


@dataclass(frozen=True, slots=True)
class _Memory:
    runs: dict[str, RecallRun] = field(default_factory=dict)
    outlooks: SuccessorResults = field(default_factory=SuccessorResults)


@routes.app_template_global()
def waiting_recalls() -> list[WaitingRecall]:
    """For the top of every page. A log that cannot be read is complained of by the pages that need it."""
    with suppress(PlainruleError):
        return waiting()
    return []


@routes.get("/patients")
def patients(label: str) -> ResponseReturnValue:
    edition, recall = _recall(label)
    runs = _memory().runs
    run = runs[label] = runs.get(label) or RecallRun("Comparing", _recall(label)[1].patients)
    if run.is_running:
        return render_template("recall.html", edition=edition, run=run, running=True)
    runs.pop(label, None)
    found = sorted(recall.patients(), key=lambda one: one.rank)
    start, withdrawn = max(0, request.args.get("start", 0, int)), standing_of(edition.rules).withdrawn
    if not (found or withdrawn) and (others := [one.edition for one in waiting() if one.edition.name == edition.name]):
        # Whoever has just installed a version is looking for the patients of the one that it replaces.
        return redirect(url_for(".patients", label=others[-1].sha256), 303)
    shown = found[start : start + _ROWS]
    return render_template(
        "recall.html",
        edition=edition,
        withdrawn=withdrawn,
        spared=spared(edition) if withdrawn else [],
        run=run,
        running=False,
        altered=recall.failures,
        statuses=Counter(one.status for one in found),
        effects=Counter(one.effect for one in found if not one.closing),
        successors=_successors(one for one in found if not one.closing),
        choices=[Edition.of(rules).label for rules, standing in available() if not standing.withdrawn],
        rows=list(zip(shown, summaries(one.report for one in shown), strict=True)),
        address=_address,
        previous=start and _address(".patients", start=max(0, start - _ROWS)),
        following=start + _ROWS < len(found) and _address(".patients", start=start + _ROWS),
    )


@routes.get("/patients.csv")
def table(label: str) -> Response:
    edition, recall = _recall(label)
    rows = [one.summary() for one in sorted(recall.patients(), key=lambda one: one.rank)]
    name = f"recall-{edition.name}-{edition.version}{'-INCOMPLETE' if recall.failures else ''}.csv"
    return send_file(BytesIO(b"".join(log.table_lines(rows, COLUMNS))), "text/csv", True, name)


@routes.route("/again", methods=["GET", "POST"])
@once
def again(label: str) -> ResponseReturnValue:
    (edition, recall), report, form = _recall(label), _named_report(), Form(FieldGroup("", signing_fields()))
    with form.blaming():
        if by := proven_name(form):
            style, receipts = Style(("html",), app_state().letterhead), [report.receipt] if report else None
            work = partial(recall.report_again, receipts, by, style, app_state().operator)
            if report:
                if isinstance(result := next(work(), "this patient has just been reported again"), str):
                    raise PlainruleError(result)
                return back_to(result.report)
            if (run := _memory().runs.get(label)) and run.is_running:
                raise PlainruleError("this recall is being worked on", "look at it first")
            _memory().runs[label] = RecallRun("Reporting again", work)
            return redirect(_address(".patients"), 303)
    return _act_page("again", edition, recall, report, form)


@routes.route("/dismiss", methods=["GET", "POST"])
@once
def dismiss(label: str) -> ResponseReturnValue:
    (edition, recall), report = _recall(label), _named_report()
    whom = [] if report else [Field("whom", "Patients", "choice", choices=_WHOM, required=True)]
    reason = Field("reason", "Reason", "lines", hint="Logged, and printed in the report’s history", required=True)
    form = Form(FieldGroup("", [*whom, reason, *signing_fields()]))
    with form.blaming():
        if by := proven_name(form):
            receipts = [report.receipt] if report else None if form.typed["whom"] == "all" else recall.unchanged()
            if not recall.dismiss(receipts, by, form.typed["reason"], app_state().operator):
                raise PlainruleError("there is no such patient among those who wait")
            return redirect(_address(".patients"), 303)
    return _act_page("dismiss", edition, recall, report, form)


def _act_page(
    act: str, edition: Edition, recall: Recall, report: LoggedReport | None, form: Form
) -> ResponseReturnValue:
    found = [one for one in recall.patients(report=report) if one.status is RecallStatus.WAITING]
    page = render_template(
        "recall_act.html",
        act=act,
        edition=edition,
        rows=list(zip(found, summaries([report]), strict=False)) if report else [],
        effects=Counter(sorted((one.effect for one in found), key=list(RecallEffect).index)),
        successors=_successors(found),
        form=form,
        back=_address(".patients"),
    )
    return page, form.status


def _recall(label: str) -> tuple[Edition, Recall]:
    """Unlike `Recall.named`, this never takes a request's text for a path."""
    editions = editions_named(label) or abort(404, "No such rule set is known on this computer.")
    successor = installed(chosen)[0] if (chosen := request.args.get("successor")) else None
    return editions[-1], Recall(editions, successor, outlooks=_memory().outlooks)


def _named_report() -> LoggedReport | None:
    return logged_report(request.args["report"]) if "report" in request.args else None


def _successors(found: Iterable[Recalled]) -> list[str]:
    return list(dict.fromkeys(one.successor.label for one in found if one.successor))


def _address(endpoint: str, **arguments: Any) -> str:
    """The address of another page of this recall, under the same successor."""
    kept: dict[str, Any] = {"successor": request.args.get("successor") or None, **(request.view_args or {})}
    return url_for(endpoint, **kept | arguments)


def _memory() -> _Memory:
    memory: _Memory = current_app.extensions.setdefault("recalls", _Memory())
    return memory
