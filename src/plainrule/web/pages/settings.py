"""The index of the site's settings, and its small pages: trusted keys, drift stops and the letterhead."""

from collections.abc import Callable
from typing import NamedTuple

from flask import Blueprint, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from plainrule.audit.provenance import fingerprint
from plainrule.clock import now
from plainrule.errors import PlainruleError
from plainrule.reports.render.document import Document, Paragraph, Section
from plainrule.reports.render.html import render_html
from plainrule.reports.render.letterhead import Letterhead
from plainrule.web.fields import Field
from plainrule.web.forms import Button, FieldGroup, Form
from plainrule.web.memory import once
from plainrule.web.sheet import EmbeddedPage
from plainrule.web.signatory import proven_name, signing_fields
from plainrule.web.state import app_state
from plainrule.web.summary import summaries
from plainrule.web.wording import in_app_words
from plainrule.workflows import log
from plainrule.workflows.clinic import clinicians
from plainrule.workflows.clinic.letterhead import compose_letterhead, set_letterhead
from plainrule.workflows.clinic.receiving import settings as receiving
from plainrule.workflows.drift import stops
from plainrule.workflows.governance import releases
from plainrule.workflows.rulesets import installed_rules

routes = Blueprint("settings", __name__, url_prefix="/settings")
routes.add_app_template_filter(fingerprint)


class _Row(NamedTuple):
    endpoint: str
    title: str
    purpose: str
    state: Callable[[], str]

    def said(self) -> str:
        """A damaged store must not hide the page on which it can be mended."""
        try:
            return self.state()
        except PlainruleError as error:
            return in_app_words(error)


def _counted(count: int, what: str) -> str:
    return f"{count or 'None'} {what}"


def _adapted() -> str:
    with installed_rules() as shelf:
        return _counted(len(shelf.adopted()), "adapted here")


_ROWS = [
    _Row(
        "clinicians.listing",
        "Clinicians’ keys",
        "Who can sign reports and unlock the app",
        lambda: ", ".join(key.name for key in clinicians.keyring().in_force) or "None: sign-offs are typed names",
    ),
    _Row(
        "receiving.settings",
        "Scanners and PACS",
        "Receive scans, and send signed reports back",
        lambda: "On" if receiving.saved().is_on else "Off",
    ),
    _Row(
        "settings.letterhead",
        "Letterhead",
        "The name and logo on reports",
        lambda: "Set" if app_state().letterhead else "None",
    ),
    _Row("controls.choose", "Local controls", "Check a rule set on healthy people, and adapt it", _adapted),
    _Row(
        "settings.drift",
        "Drift stops",
        "Sources whose measurements have shifted",
        lambda: _counted(sum(not stop.lift for stop in stops.stops()), "in force"),
    ),
    _Row(
        "settings.trust",
        "Trusted keys",
        "Whose releases can be installed",
        lambda: _counted(len(releases.trusted()), "trusted"),
    ),
    _Row(
        "backups.back_up",
        "Back up and verify",
        "Copy all that is kept here, and check the log",
        lambda: f"Last backup on {last[0][:10]}" if (last := log.last_backup()) else "No backup is on record",
    ),
]


@routes.app_context_processor
def _clinic() -> dict[str, str]:
    return {"clinic": head.name if (head := app_state().letterhead) else ""}


@routes.get("")
def index() -> str:
    return render_template("settings.html", rows=[row for row in _ROWS if row.endpoint in current_app.view_functions])


@routes.route("/trust", methods=["GET", "POST"])
@once
def trust() -> ResponseReturnValue:
    """The file is sent twice: to show its fingerprint, and then with a tick that names that very key."""
    hint = "Its name ends in .pub. Nothing is trusted until you have seen its fingerprint"
    form, public = Form(FieldGroup("", [Field("key", "Public key", "file", hint=hint, required=True)])), None
    with form.blaming("key"):
        if form.is_ready:
            public = releases.public_key(content := form.uploads("key")[0].content)
            if request.form.get("confirmed") == public.key:
                releases.trust(content)
                return redirect(url_for(".trust"), 303)
    shown = None if form.errors else public
    return render_template("trust.html", form=form, public=shown, trusted=releases.trusted()), form.status


@routes.route("/trust/<key>/remove", methods=["GET", "POST"])
@once
def distrust(key: str) -> ResponseReturnValue:
    form, name = Form(), releases.trusted().get(key)
    if name and not form.is_ready:
        return render_template("distrust.html", form=form, key=key, name=name)
    if name:
        releases.distrust(key)
    return redirect(url_for(".trust"), 303)


@routes.get("/drift")
def drift() -> str:
    return render_template("stops.html", stops=stops.stops()[::-1])


@routes.route("/drift/<name>", methods=["GET", "POST"])
@once
def stop(name: str) -> ResponseReturnValue:
    found, hint = stops.stop_named(name), "Why its measurements can be trusted again. It stays in the log"
    form = Form(FieldGroup("", [Field("reason", "Reason", "lines", hint=hint, required=True), *signing_fields()]))
    with form.blaming():
        if by := proven_name(form):
            stops.lift(found.id, form.typed["reason"], by)
            return redirect(url_for(".drift"), 303)
    return render_template("stop.html", stop=found, rows=summaries(stops.reports_before(found)), form=form), form.status


@routes.route("/letterhead", methods=["GET", "POST"])
def letterhead() -> ResponseReturnValue:
    present, shown = app_state().letterhead or Letterhead(), None
    form = _letterhead_form(present)
    lines = [line.strip() for line in form.typed["lines"].splitlines() if line.strip()]
    logo = next(iter(form.uploads("logo")), None if form.typed.get("present_logo") == "remove" else present.logo)
    with form.blaming():
        shown = compose_letterhead(form.typed["name"], lines, logo)
        if form.is_ready:
            set_letterhead(shown)
            app_state().set_letterhead(shown)
            return redirect(url_for(".letterhead", saved=1), 303)
    sample = Document("The report’s title", now(), [Section("", [Paragraph("The patient’s details follow here.")])])
    preview = EmbeddedPage.of(render_html(sample, letterhead=shown))
    return render_template("letterhead.html", form=form, preview=preview), form.status


def _letterhead_form(present: Letterhead) -> Form:
    keeping = Field("present_logo", "Present logo", "choice", choices=[("", "Keep it"), ("remove", "Remove it")])
    fields = [
        Field("name", "Name of the clinic"),
        *([keeping] if present.logo else []),
        Field("lines", "Further lines", "lines", hint="Such as the department and the address. At most five"),
        Field("logo", "New logo" if present.logo else "Logo", "file", hint="PNG, JPEG or SVG"),
    ]
    given = {"name": present.name, "lines": "\n".join(present.lines)}
    return Form(FieldGroup("", fields, button=Button("Preview", "preview")), given=given)
