"""A report on the screen, its downloads, and a clinician's sign-off, override, repeat or withdrawal."""

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from plainrule.audit.log.search import LoggedReport
from plainrule.audit.provenance import State, last_act, overrides
from plainrule.engine import RuleSet
from plainrule.errors import PlainruleError
from plainrule.reports.patient.prose import outcome_label
from plainrule.rules.syntax import UNDETERMINED
from plainrule.web.downloads import download, logged_report, report_in_force
from plainrule.web.fields import Field
from plainrule.web.forms import FieldGroup, Form
from plainrule.web.memory import once
from plainrule.web.sheet import EmbeddedPage
from plainrule.web.signatory import proven_name, signatory, signing_fields
from plainrule.web.state import app_state, label_of
from plainrule.web.summary import shared_texts, summaries
from plainrule.web.wording import title_of
from plainrule.web.worklist import next_unsigned, onward_from
from plainrule.workflows.clinic import signing
from plainrule.workflows.clinic.adoption import adapted_from
from plainrule.workflows.clinic.receiving.status import notes_on
from plainrule.workflows.images.kept import scan_hash
from plainrule.workflows.issuing.documents import Style

routes = Blueprint("reviewing", __name__, url_prefix="/reports/<receipt>")
routes.add_app_template_global(shared_texts)

_REASON = Field("reason", "Reason", "lines", hint="Printed at the top of the report", required=True)


@routes.route("", methods=["GET", "POST"])
@once
def report(receipt: str) -> ResponseReturnValue:
    """Signing is on this page, so that what is signed is in view."""
    logged, form = logged_report(receipt), Form(FieldGroup("", signing_fields()))
    with form.blaming():
        if clinician := signatory(form):
            refuse_unseen_change(logged)
            return back_to(signing.sign_off(logged.receipt, clinician, operator=app_state().operator))
    logged, html = app_state().page(logged)
    worklist, onward = onward_from(logged)
    page = render_template(
        "report.html",
        logged=logged,
        seen=logged.version,
        sheet=EmbeddedPage.of(html),
        form=form,
        has_scan=bool(scan_hash(logged.case.records)),
        can_repeat=bool(_rules_to_repeat_under(logged)),
        awaits_a_look=signing.awaits_a_look(logged),
        notes=app_state().notes.get(logged.receipt),
        sign_off=last_act(logged.notes) if logged.signed_by else None,
        delivery=notes_on(logged),
        unsigned=next_unsigned(logged) if logged.state is not State.UNSIGNED else "",
        worklist=worklist,
        following=onward[1:] and report_in_force(onward[1]).receipt,
    )
    return page, form.status


@routes.get("/report.<format>")
def document(receipt: str, format: str) -> Response:
    return download(receipt, format)


@routes.route("/override", methods=["GET", "POST"])
@once
def override(receipt: str) -> ResponseReturnValue:
    logged = logged_report(receipt)
    outcome = Field("outcome", "Your result", "choice", choices=_outcomes(logged.edition.rules), required=True)
    standing = next(reversed(overrides(logged.notes).values()), None)
    given = {"outcome": f"{standing.decision} {standing.outcome}", "reason": standing.text} if standing else {}
    form = Form(FieldGroup("", [outcome, _REASON, *signing_fields()]), given=given)
    if form.sent and form.typed["reason"] == given.get("reason") and form.typed["outcome"] != given["outcome"]:
        form.errors["reason"] = "This was the reason for the earlier result: give the reason for yours."
    with form.blaming():
        if by := signatory(form):
            refuse_unseen_change(logged)
            decision, _, chosen = form.typed["outcome"].partition(" ")
            why = form.typed["reason"]
            return back_to(signing.override(receipt, by, chosen, why, decision=decision, operator=app_state().operator))
    return act_page("override.html", logged, form)


@routes.route("/again", methods=["GET", "POST"])
@once
def again(receipt: str) -> ResponseReturnValue:
    """A received scan cannot be sent a second time, and a typed case should not have to be."""
    logged, state = logged_report(receipt), app_state()
    offered = {label_of(rules): rules for rules in _rules_to_repeat_under(logged)}
    choices = [(label, title_of(rules)) for label, rules in offered.items()]
    rules = Field("rules", "Rule set", "choice", choices=choices, required=True)
    form = Form(FieldGroup("", [rules, _REASON, *signing_fields()]))
    with form.blaming():
        if by := proven_name(form):
            refuse_unseen_change(logged)
            trace = signing.decided_again(logged, offered[form.typed["rules"]])
            style, why = Style(("html",), state.letterhead), form.typed["reason"]
            return back_to(signing.report_again(receipt, trace, style, by, why, operator=state.operator).report)
    return act_page("again.html", logged, form)


def _rules_to_repeat_under(logged: LoggedReport) -> list[RuleSet]:
    """Those adapted from its rules and, if it was stopped as drift, its own."""
    is_stopped = logged.case.screening and logged.case.screening.stopped
    return [*adapted_from(logged.edition.name), *([logged.edition.rules] if is_stopped else [])]


@routes.route("/withdraw", methods=["GET", "POST"])
@once
def withdraw(receipt: str) -> ResponseReturnValue:
    logged, form = logged_report(receipt), Form(FieldGroup("", [_REASON, *signing_fields()]))
    with form.blaming():
        if by := signatory(form):
            refuse_unseen_change(logged)
            return back_to(signing.withdraw(receipt, by, form.typed["reason"], operator=app_state().operator))
    return act_page("withdraw.html", logged, form)


def _outcomes(rules: RuleSet) -> list[tuple[str, str]]:
    leads = {block.name: f"{rules.labels.name(block.name)}: " for block in rules.decisions if rules.decisions[1:]}
    return [("", "Choose…")] + [
        (f"{block.name} {outcome}", leads.get(block.name, "") + outcome_label(block, outcome))
        for block in rules.decisions
        for outcome in (*block.categories, UNDETERMINED)
    ]


def refuse_unseen_change(logged: LoggedReport) -> None:
    """Nobody signs for, or changes, a version that they were not shown."""
    if request.form.get("seen") != logged.version:
        raise PlainruleError("the report has changed since this page was opened", "read it again, then repeat this")


def back_to(logged: LoggedReport) -> ResponseReturnValue:
    return redirect(url_for("reviewing.report", receipt=logged.receipt), 303)


def act_page(template: str, logged: LoggedReport, form: Form) -> ResponseReturnValue:
    """The form, unless nothing can be added to the report any more. What was typed is never thrown away."""
    if request.method == "GET" and not logged.is_open:
        return back_to(logged)
    return render_template(template, rows=summaries([logged]), seen=logged.version, form=form), form.status
