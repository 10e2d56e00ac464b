"""Backing up, verifying the log or a backup, and accounting for what a restored log has lost."""

from dataclasses import replace
from pathlib import Path

from flask import Blueprint, abort, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from plainrule.audit.log.verify import Verified, losses
from plainrule.web.fields import Field
from plainrule.web.forms import FieldGroup, Form
from plainrule.web.jobs import Job, folder_named
from plainrule.web.memory import RecentItems, once
from plainrule.web.signatory import proven_name, signing_fields
from plainrule.workflows import log

routes = Blueprint("backups", __name__, url_prefix="/settings")

_JOBS = RecentItems[Job[Verified]](20)


@routes.route("/backup", methods=["GET", "POST"])
@once
def back_up() -> ResponseReturnValue:
    last, hint = log.last_backup(), "Its whole path, on an encrypted disk. Each backup is a new folder in it"
    folder = Field("folder", "Folder for backups", hint=hint, required=True, check=folder_named)
    form = Form(FieldGroup("", [replace(folder, default=str(last[1].parent) if last else "")]))
    if form.is_ready:
        destination = folder_named(form.typed["folder"])
        return _started(Job("Backup", lambda progress: log.backup(destination, progress)))
    return render_template("backup.html", form=form, last=last), form.status


@routes.route("/verify", methods=["GET", "POST"])
@once
def verify() -> ResponseReturnValue:
    others = [
        Field("backup", "A backup", hint="Its whole path. If empty, this computer’s log is verified"),
        Field("receipt", "A receipt", hint="From a report on paper, or the first key. The log must hold it"),
        Field("documents", "Reports", "files", hint="Each must be exactly as it was issued"),
    ]
    form = Form(FieldGroup("", others))
    if not form.is_ready:
        return render_template("verify.html", form=form), form.status
    store = Path(form.typed["backup"].strip('"')).absolute() if form.typed["backup"] else None

    def work(job: Job[Verified]) -> Verified:
        receipts = [form.typed["receipt"]] if form.typed["receipt"] else []
        with job.on_disk(form.uploads("documents")) as documents:
            verified = log.verify(receipts, documents, store, job)
        job.notes += [f"The log holds {given}" for given in (*receipts, *(path.name for path in documents))]
        return replace(verified, problems=tuple(map(job.unplaced, verified.problems)))

    return _started(Job("Verification", work))


def _started(job: Job[Verified]) -> ResponseReturnValue:
    return redirect(url_for(".result", key=_JOBS.put(job)), 303)


@routes.get("/verified/<key>")
def result(key: str) -> ResponseReturnValue:
    job = _JOBS.get(key) or abort(404, "That result is no longer kept. Verify again.")
    if job.is_running:
        return render_template("job.html", job=job)
    has_losses = job.result and job.result.problems and _losses()
    return render_template("verified.html", job=job, verified=job.result, has_losses=has_losses)


@routes.route("/restored", methods=["GET", "POST"])
@once
def restored() -> ResponseReturnValue:
    reason = Field("reason", "What happened", "lines", hint="It stays in the log", required=True)
    form = Form(FieldGroup("", [reason, *signing_fields()]))
    with form.blaming():
        if by := proven_name(form):
            log.restored(form.typed["reason"], by)
            return _started(Job("Verification", lambda _: log.verify()))
    return render_template("restored.html", form=form, losses=_losses()), form.status


def _losses() -> list[str]:
    with log.reading(None) as opened:
        return losses(opened)
