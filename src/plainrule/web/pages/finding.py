"""Lists of reports: those that a search finds in the log, and a batch's worklist."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from plainrule.audit.batches import Worklist
from plainrule.audit.log.search import EVERYTHING, LoggedReport, Query, State, UnknownReceiptError
from plainrule.errors import PlainruleError
from plainrule.web.downloads import report_in_force
from plainrule.web.fields import Field, date_in
from plainrule.web.forms import FieldGroup, Form
from plainrule.web.memory import once
from plainrule.web.state import app_state, label_of
from plainrule.web.summary import summaries
from plainrule.web.worklist import in_order, resume, tones
from plainrule.workflows import log
from plainrule.workflows.issuing import batches
from plainrule.workflows.rulesets import available, standing_of

routes = Blueprint("finding", __name__)

_ROWS, _WORKLISTS = 25, 10
_ALL: tuple[dict[str, str], Query] = ({}, EVERYTHING)
_LAST_NUMBER = 2**63 - 1


@routes.route("/reports", methods=["GET", "POST"])
def search() -> ResponseReturnValue:
    """The address holds only a random key to the search, and the number of the entry to go on from."""
    key = request.args.get("search", "")
    typed, query = (app_state().searches.get(key) or abort(404, "That search is over. Search again.")) if key else _ALL
    form = Form(FieldGroup("", _search_fields()), given={} if request.method == "POST" else typed)
    if form.is_ready:
        return redirect(_address_of(form.typed), 303)
    found: list[LoggedReport] = []
    before = max(0, min(request.args.get("before", 0, int), _LAST_NUMBER)) or None
    with form.blaming():
        found.extend(() if form.errors else log.search(replace(query, before=before), _ROWS + 1))
    worklists: list[Worklist] = []
    # The first page says so if the store of batches is damaged.
    with suppress(PlainruleError):
        worklists = batches.newest(_WORKLISTS)
    older = url_for(".search", search=key or None, before=found[_ROWS - 1].number) if len(found) > _ROWS else None
    page = render_template(
        "search.html",
        form=form,
        rows=summaries(found[:_ROWS]),
        older=older,
        newest=before and url_for(".search", search=key or None),
        narrowed=query != EVERYTHING,
        worklists=worklists,
    )
    return page, form.status


def _search_fields() -> list[Field]:
    states = [("", "Any"), *((str(state), state.capitalize()) for state in State)]
    labels = [("", "Any"), *((label_of(rules), f"{rules.name} {rules.version}") for rules, _ in available())]
    return [
        Field("words", "Patient or receipt", hint="Name, id, date of birth, accession number or receipt"),
        Field("state", "State", "choice", choices=states),
        Field("rules", "Rule set", "choice", choices=labels),
        Field("since", "Made from", "date", check=date_in),
        Field("until", "Made until", "date", check=date_in),
    ]


def _address_of(typed: Mapping[str, str]) -> str:
    # A patient's id can look like a receipt too.
    with suppress(UnknownReceiptError):
        return url_for("reviewing.report", receipt=log.find(typed["words"]).receipt)
    query = Query(
        typed["words"],
        rules=log.hashes_named(typed["rules"]) if typed["rules"] else None,
        since=date_in(typed["since"]) if typed["since"] else None,
        until=date_in(typed["until"]) if typed["until"] else None,
        states=(State(typed["state"]),) if typed["state"] else (),
    )
    return url_for(".search", search=app_state().searches.put((dict(typed), query)))


@routes.route("/batches/<key>", methods=["GET", "POST"])
@once
def worklist(key: str) -> ResponseReturnValue:
    """Its form resumes the batch."""
    is_running, batch, form = batches.is_running(_batch(key).key), _batch(key), Form()
    if is_running:
        return render_template("progress.html", batch=batch)
    with form.blaming():
        if form.is_ready:
            resume(batch)
            return redirect(url_for(".worklist", key=key), 303)
    rows, start = batches.rows_of(key), max(0, request.args.get("start", 0, int))
    end = start + 2 * _ROWS
    page = render_template(
        "worklist.html",
        batch=batch,
        form=form,
        withdrawn=standing_of(batch.edition.rules).withdrawn,
        all_rows=rows,
        tones=tones(rows),
        rows=summaries(report_in_force(row.receipt) for row in in_order(rows)[start:end]),
        start=start,
        previous=start and url_for(".worklist", key=key, start=max(0, start - 2 * _ROWS)),
        following=end < batch.reported and url_for(".worklist", key=key, start=end),
    )
    return page, form.status


@routes.route("/batches/<key>/close", methods=["GET", "POST"])
@once
def close_batch(key: str) -> ResponseReturnValue:
    batch, form = _batch(key), Form(FieldGroup("", [Field("by", "Your name", required=True)]))
    with form.blaming():
        if form.is_ready:
            batches.close(key, form.typed["by"])
            return redirect(url_for(".worklist", key=key), 303)
    return render_template("close_batch.html", batch=batch, form=form), form.status


def _batch(key: str) -> Worklist:
    try:
        return batches.find(key)
    except batches.UnknownBatchError:
        abort(404, "There is no such worklist. A finished one is kept for 30 days; its reports stay in “Past reports”.")
