"""Checking a rule set on the site's healthy controls, adapting it to them, and putting the result in use."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from flask import Blueprint, abort, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from plainrule.engine import RuleSet
from plainrule.errors import MessageWording, Option, PlainruleError
from plainrule.rules import syntax as s
from plainrule.web.fields import Field, tool_field
from plainrule.web.forms import FieldGroup, Form
from plainrule.web.gate import MOST_SCAN_MEGABYTES
from plainrule.web.jobs import Job, folder_named
from plainrule.web.memory import RecentItems, once
from plainrule.web.pages.rulesets import offered
from plainrule.web.signatory import signatory, signing_fields
from plainrule.web.state import app_state, installed, label_of
from plainrule.web.wording import in_app_words
from plainrule.workflows.clinic import adoption
from plainrule.workflows.clinic.receiving.settings import saved
from plainrule.workflows.images.finding import takes_heads
from plainrule.workflows.rulesets import installed_rules

if TYPE_CHECKING:
    from plainrule.models.adapting.adaptation import Adaptation

routes = Blueprint("controls", __name__, url_prefix="/settings/controls")

_READING = [
    Field("where", "Keep only the rows where", hint="Such as: diagnosis is control"),
    Field("codes", "Codes", hint="Such as: sex: 1=male, 0=female"),
    Field("id_column", "Column of ids", hint="Its heading, if that is unusual"),
    Field("encoding", "Letters", hint="Of a CSV file not saved as UTF-8, such as windows-1250"),
    Field("series", "Series", hint="Of DICOM, by number or name. If empty, the best is chosen"),
    Field("healthy", "Healthy class", hint="Only if the rule set does not show which it is"),
]


class _Wording(MessageWording):
    def option(self, option: Option) -> str:
        labels = {one.key: one.label for one in _READING} | {"measured_with": "Measuring tool", "site": "Site"}
        return f"the field “{labels.get(option.name, option.name)}”"


@dataclass(slots=True)
class _Findings:
    """Rules that hold for another tool cannot be checked, but can be adapted."""

    checked: Adaptation | None = None
    adapted: Adaptation | None = None
    refusal: str = ""

    @property
    def unmeasured(self) -> list[str]:
        return list(map(self.adapted.rules.labels.name, self.adapted.unmeasured)) if self.adapted else []


_JOBS = RecentItems[tuple[RuleSet, Form, Job[_Findings]]](4)


@routes.get("")
def choose() -> str:
    with installed_rules() as shelf:
        adopted = shelf.adopted()
    rulesets = [rules for rules, standing in offered() if not standing.withdrawn and _knows_health(rules)]
    return render_template("controls_choice.html", rulesets=rulesets, adopted=adopted)


def _knows_health(rules: RuleSet) -> bool:
    return bool(rules.file.reference or rules.file.all(s.Norm) or rules.checked.logic.likelihoods)


@routes.route("/<label>", methods=["GET", "POST"])
@once
def check(label: str) -> ResponseReturnValue:
    rules, _ = installed(label)
    form = _form(rules)
    if form.is_ready and not (form.uploads("files") or form.typed["folder"]):
        form.errors["files"] = "Choose files, or name a folder."
    if not form.is_ready:
        return render_template("controls.html", rules=rules, form=form), form.status
    job = Job("Checking on the controls", partial(_examine, rules, form, app_state().site))
    return redirect(url_for(".result", key=_JOBS.put((rules, form, job))), 303)


def _refused(rules: RuleSet, sent: Form, job: Job[_Findings]) -> ResponseReturnValue:
    """The form as it was sent, with its files, at the address of the result."""
    if request.method == "POST":
        return redirect(url_for(".check", label=label_of(rules)), 307)
    sent.groups = [group._replace(folded=False) for group in sent.groups]
    sent.errors[""] = in_app_words(_Wording()(job.failure))
    return render_template("controls.html", rules=rules, form=sent), sent.status


def _form(rules: RuleSet) -> Form:
    hint = f"A spreadsheet with a row for each person, NIfTI files or zips of DICOM. At most {MOST_SCAN_MEGABYTES} MB"
    site = app_state().site or (head.name if (head := app_state().letterhead) else "")
    fields = [
        Field("files", "Controls", "files", hint=hint),
        Field(
            "folder",
            "Or a folder on this computer",
            hint="Its whole path: scans or FreeSurfer subjects",
            check=folder_named,
        ),
        replace(tool_field(rules), hint="With its version. Not needed for scans"),
        Field("site", "Site", hint="An adapted rule set is named after it", required=True, default=site),
    ]
    return Form(
        FieldGroup("", fields), FieldGroup("If the files are not read as they should be", _READING, folded=True)
    )


def _examine(rules: RuleSet, form: Form, site: str | None, progress: Job[_Findings]) -> _Findings:
    """The check is kept under the site that the app's reports will name, whatever the adapted set is called."""
    from plainrule.workflows.research.adapt import read_controls

    typed, found = {key: text or None for key, text in form.typed.items()}, _Findings()
    with progress.on_disk(form.uploads("files")) as files:
        controls = read_controls(
            rules,
            *files,
            *([folder_named(typed["folder"])] if typed["folder"] else []),
            healthy=typed["healthy"],
            codes=[*filter(None, [typed["codes"]])],
            progress=progress,
            measured_with=typed["tool"],
            where=typed["where"],
            id_column=typed["id_column"],
            encoding=typed["encoding"],
            series=typed["series"],
        )
    try:
        found.checked = controls.check(site)
    except PlainruleError as error:
        found.refusal = in_app_words(_Wording()(error))
    if not found.checked or found.checked.differences:
        found.adapted = controls.adapt(typed["site"])
    return found


@routes.route("/results/<key>", methods=["GET", "POST"])
@once
def result(key: str) -> ResponseReturnValue:
    from plainrule.models.adapting.adaptation import in_words

    rules, sent, job = _JOBS.get(key) or abort(404, "That result is no longer kept. Check the controls again.")
    if job.is_running:
        return render_template("job.html", job=job)
    if not job.result:
        return _refused(rules, sent, job)
    sent.forget_uploads()
    _JOBS.put((rules, Form(), job), key)
    form = Form(FieldGroup("", [*_received_scans_field(rules, job.result.adapted), *signing_fields()]))
    with form.blaming():
        if job.result.adapted and (clinician := signatory(form)):
            used = adoption.put_in_use(job.result.adapted.rules, clinician, operator=app_state().operator)
            if form.typed.get("received") == "adapted":
                _receive_under(used.name)
            return redirect(url_for("rulesets.one", label=label_of(used)), 303)
    shown = {"rules": rules, "found": job.result, "notes": job.notes, "in_words": in_words}
    return render_template("controls_result.html", form=form, **shown), form.status


def _received_scans_field(rules: RuleSet, adaptation: Adaptation | None) -> list[Field]:
    """Scans would else go on being reported under the rules that were just found not to fit them."""
    if not (adaptation and takes_heads(adaptation.rules) and saved().rules == rules.name):
        return []
    choices = [("adapted", "The adapted rule set"), ("same", f"{rules.name}, as now")]
    return [Field("received", "Report received scans under", "choice", choices=choices, default="adapted")]


def _receive_under(name: str) -> None:
    current_app.extensions["receiver"].change(replace(saved(), rules=name))


@routes.route("/<label>/stop", methods=["GET", "POST"])
@once
def give_up(label: str) -> ResponseReturnValue:
    rules, form = installed(label)[0], Form()
    with form.blaming():
        if form.is_ready:
            with installed_rules() as shelf:
                is_last = [one.label for one in shelf.adopted() if one.name == rules.name] == [label_of(rules)]
            if is_last and saved().rules == rules.name:
                _receive_under(rules.file.header.parents[0].name)
            adoption.take_out_of_use(label_of(rules))
            return redirect(url_for(".choose"), 303)
    return render_template("give_up.html", rules=rules, form=form), form.status
