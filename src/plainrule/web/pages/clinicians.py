"""Clinicians' keys: the list, and making, replacing and retiring one."""

import time

from flask import Blueprint, abort, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from plainrule.audit.log.keys import ClinicianKey
from plainrule.web.fields import Field
from plainrule.web.forms import FieldGroup, Form
from plainrule.web.memory import RecentItems, once
from plainrule.web.signatory import key_fields, unlocked
from plainrule.web.state import app_state
from plainrule.workflows.clinic import clinicians

routes = Blueprint("clinicians", __name__, url_prefix="/settings/clinicians")

_SHOWN_SECONDS = 300
_MADE = RecentItems[tuple[clinicians.Enrolment, float] | None](4)
_NEW = [
    Field(
        "new_passphrase",
        "New passphrase",
        "password",
        hint="At least 8 characters. Several words are best",
        required=True,
    ),
    Field("passphrase_again", "The same again", "password", required=True),
]


@routes.get("")
def listing() -> str:
    ring = clinicians.keyring()
    ended = [key for key in reversed(ring.keys.values()) if key.ending]
    return render_template("clinicians.html", keys=ring.in_force, ended=ended, problems=ring.problems)


@routes.route("/new", methods=["GET", "POST"])
@once
def add() -> ResponseReturnValue:
    name = Field("name", "Name", hint="As it is to be printed on reports", required=True)
    vouching = [] if clinicians.keyring().since is None else key_fields("Vouched for by", or_recovery_code=True)
    hint = "Somebody who has a key confirms that it is this person who chose the passphrase."
    return _enrolling(Form(FieldGroup("", [name, *_NEW]), FieldGroup("A colleague", vouching, hint)), None)


@routes.route("/<key>/replace", methods=["GET", "POST"])
@once
def replace(key: str) -> ResponseReturnValue:
    hint = "The holder, with the present passphrase. If that is forgotten, a colleague or the recovery code."
    vouching = FieldGroup("Who allows it", key_fields("Vouched for by", or_recovery_code=True), hint)
    return _enrolling(Form(FieldGroup("", _NEW), vouching), _in_force(key))


def _enrolling(form: Form, old: ClinicianKey | None) -> ResponseReturnValue:
    if form.is_ready and form.typed["new_passphrase"] != form.typed["passphrase_again"]:
        form.errors["passphrase_again"] = "The two passphrases differ."
    voucher = unlocked(form) if "passphrase" in form.fields else None
    with form.blaming():
        if form.is_ready:
            name, passphrase = old.name if old else form.typed["name"], form.typed["new_passphrase"]
            made = clinicians.enrol(name, passphrase, voucher, replace=bool(old), operator=app_state().operator)
            app_state().clinician = made.key.name
            return redirect(url_for(".enrolled", key=_MADE.put((made, time.time() + _SHOWN_SECONDS))), 303)
    return render_template("clinician.html", form=form, old=old, retiring=False), form.status


@routes.route("/made/<key>", methods=["GET", "POST"])
def enrolled(key: str) -> ResponseReturnValue:
    """A recovery code outlasts a double click or a reload, but is not there for whoever finds the address later."""
    (made, until), form = _MADE.get(key) or (None, 0), Form()
    if made and time.time() < until and not form.sent:
        return render_template("clinician_made.html", made=made, form=form)
    _MADE.put(None, key)
    return redirect(url_for(".listing"), 303)


@routes.route("/<key>/retire", methods=["GET", "POST"])
@once
def retire(key: str) -> ResponseReturnValue:
    old, reason = _in_force(key), Field("reason", "Reason", "lines", hint="It stays in the log", required=True)
    form = Form(FieldGroup("", [reason, *key_fields("Retired by", or_recovery_code=True)]))
    with form.blaming():
        if voucher := unlocked(form):
            clinicians.retire(old.name, form.typed["reason"], voucher, operator=app_state().operator)
            return redirect(url_for(".listing"), 303)
    return render_template("clinician.html", form=form, old=old, retiring=True), form.status


def _in_force(key: str) -> ClinicianKey:
    found = clinicians.keyring().keys.get(key)
    return found if found and not found.ending else abort(404, "That key has been replaced or retired.")
