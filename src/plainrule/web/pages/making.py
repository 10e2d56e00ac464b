"""Making reports: from typed values, from one subject's stats files, or from a spreadsheet."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from plainrule.engine import RuleSet
from plainrule.engine.followup import sources_named
from plainrule.engine.tools import is_measured
from plainrule.errors import PlainruleError
from plainrule.reports.patient.prose import sentence
from plainrule.rules.phrases import counted
from plainrule.web import worklist
from plainrule.web.drafts import DRAFT, current_draft, keep_draft
from plainrule.web.fields import (
    Field,
    input_fields,
    interval_field,
    measurement_fields,
    patient_fields,
    segmentation_fields,
    tool_field,
    units_hint,
)
from plainrule.web.forms import FieldGroup, Form
from plainrule.web.items import list_fields, list_values
from plainrule.web.memory import once
from plainrule.web.pages import scanning
from plainrule.web.pages.rulesets import offered
from plainrule.web.state import app_state, installed
from plainrule.web.workbooks import sheet_fields, with_sheets
from plainrule.words import listed
from plainrule.workflows.images.finding import takes_heads
from plainrule.workflows.inputs.options import InputOptions
from plainrule.workflows.inputs.uploads import UploadedCases, lacks_tool, receive
from plainrule.workflows.issuing.repeats import already_reported
from plainrule.workflows.rulesets import in_force

routes = Blueprint("making", __name__)

_MOST_CASES = 10_000
_GAPS = "Leave empty what was not measured. The report then says whether it matters."
_SAME_PATIENT = "same_patient"
_ENCODINGS = {
    "": "Unicode",
    "windows-1252": "Western European",
    "windows-1250": "Central European",
    "windows-1257": "Baltic",
    "windows-1251": "Cyrillic",
    "windows-1253": "Greek",
    "windows-1254": "Turkish",
}
_AGAIN, _LEAVE_OUT = "again", "leave out"
_REPEATS = Field(
    "repeats",
    "Those whose report would be the same",
    "choice",
    hint="A patient whose values have changed is reported again either way",
    choices=[("", "Ask me"), (_LEAVE_OUT, "Leave them out"), (_AGAIN, "Replace their reports")],
)
_READING = [
    Field("id_column", "Column of patient ids", hint="Its heading, if that is unusual or the ids look like a count"),
    Field("encoding", "Letters", "choice", hint="Of a CSV file not saved as UTF-8", choices=list(_ENCODINGS.items())),
]


def _typing(rules: RuleSet) -> Form:
    tool = replace(tool_field(rules), required=bool(rules.plan.tools))
    measured = measurement_fields(rules)
    how = [tool, *segmentation_fields(rules)] if rules.plan.tools or rules.file.format == 1 else []
    return Form(
        FieldGroup("Patient", patient_fields(rules)),
        FieldGroup(
            "Clinical details" if rules.lists else "Measurements",
            [one for one in measured if not one.optional],
            f"{_GAPS} {units_hint(measured)}",
        ),
        *(fields.group() for fields in list_fields(rules)),
        FieldGroup("Further measurements", [one for one in measured if one.optional], folded=True),
        FieldGroup("How they were measured", how or segmentation_fields(rules)),
    )


def _subject(rules: RuleSet) -> Form:
    hint = "aseg.stats, lh.aparc.stats and rh.aparc.stats, from the “stats” folder of one subject"
    measured = {field.key for name, field in input_fields(rules).items() if is_measured(rules.plan.inputs[name])}
    others = measurement_fields(rules)
    earlier = [
        Field("earlier", "Stats files of the earlier scan", "files", hint="They must be of this same patient"),
        interval_field("Such as 18 months, or 2 years"),
    ]
    return Form(
        FieldGroup("Files", [Field("files", "FreeSurfer stats files", "files", hint=hint, required=True)]),
        FieldGroup("Patient", [*patient_fields(rules), *(field for field in others if field.key not in measured)]),
        FieldGroup("Segmentation", segmentation_fields(rules)),
        FieldGroup("Compare with an earlier scan", earlier, folded=True),
        FieldGroup(
            "Add values that the files do not give",
            [*(field for field in others if field.key in measured), tool_field(rules)],
            units_hint(others),
            folded=True,
        ),
    )


def _spreadsheet(rules: RuleSet) -> Form:
    hint = "Excel, OpenDocument or CSV, with a row for each patient and a column of ids"
    earlier = Field("earlier", "Spreadsheet of the earlier scans", "file", hint="With the same ids, and dates or ages")
    files = Field("files", "Spreadsheet", "files", hint=hint, required=True)
    return Form(
        FieldGroup("File", [files, *sheet_fields(rules, "files"), tool_field(rules)]),
        FieldGroup("Compare with earlier scans", [earlier, *sheet_fields(rules, "earlier")], folded=True),
        FieldGroup("If patients were reported before", [_REPEATS], folded=True),
        FieldGroup("If the file is not read as it should be", _READING, folded=True),
    )


def _received(rules: RuleSet, form: Form, values: Mapping[str, object]) -> UploadedCases | None:
    """None if the form has been given an error."""
    tool, id_column, encoding = (form.typed.get(key) or None for key in ("tool", "id_column", "encoding"))
    files, earlier = (with_sheets(rules, form, key) for key in ("files", "earlier"))
    if form.errors:
        return None
    received = receive(
        rules,
        InputOptions(values, tool, id_column, encoding=encoding),
        files,
        earlier=earlier,
        interval=form.typed.get("interval") or None,
        site=app_state().site,
        same_patient=form.is_affirmed(_SAME_PATIENT),
    )
    if not any(rules.reads(header) for sheet in received.cases.batch.sheets for header in sheet.columns):
        raise PlainruleError(f"nothing here is read by these rules, which need {listed(list(rules.plan.inputs)[:12])}")
    if lacks_tool(rules, received.cases):
        form.errors["tool"] = "Say which tool made the measurements, since cutoffs do not hold for every tool."
    if form.uploads("earlier"):
        _check_earlier(form, received)
    return None if form.errors else received


def _check_earlier(form: Form, received: UploadedCases) -> None:
    """Asks whether two scans are one patient's, where their records cannot show it."""
    visits = [(case, case.previous) for case in received.cases if case.previous]
    if len(visits) == 1 and (refusal := visits[0][1].refusal):
        form.errors["earlier"] = sentence(f"this cannot be compared with the later scan: {refusal}")
    elif pairs := [(case, visit) for case, visit in visits if visit.sameness == "unknown" and not visit.refusal]:
        now, before = sources_named(*pairs[0])
        others = f" So is each of the {len(pairs) - 1:,} other pairs with one name." if pairs[1:] else ""
        both = f"this scan ({now}) and the earlier one ({before})"
        form.questions[_SAME_PATIENT] = f"I have checked that {both} are one patient's.{others}"
        form.errors["earlier"] = "Nothing in the files shows that both scans are one patient's. Confirm it below."


def _report(rules: RuleSet, form: Form) -> str | None:
    form.check_age(rules)
    if "interval" in form.typed and bool(form.typed["interval"]) != bool(form.uploads("earlier")):
        form.errors["interval"] = "The earlier files and the time between the scans go together."
    # Files name their own case, which the report shows beside the patient id so that a mix-up can be seen.
    case = {} if "files" in form.fields else {"case": form.typed.get("patient_id", "")}
    lists = {} if "files" in form.fields else list_values(list_fields(rules), form)
    received = None if form.errors else _received(rules, form, {**case, **form.changed(), **lists})
    if not received:
        return None
    signed = [old for old in already_reported(rules, received.cases).values() if old.signed_by]
    if signed and not form.is_affirmed(_AGAIN):
        form.errors[""] = f"This visit already has the same report, signed by {signed[0].signed_by}."
        form.questions[_AGAIN] = "Replace that report by a new one, which will need signing."
        return None
    made = app_state().report_on_one(rules, received.cases)
    form.forget_uploads()
    app_state().notes.put(received.notes if "files" in form.fields else [], made.receipt)
    return url_for("reviewing.report", receipt=made.receipt)


def _batch(rules: RuleSet, form: Form) -> str | None:
    if not (received := _received(rules, form, {})):
        return None
    if len(received.cases) > _MOST_CASES:
        raise PlainruleError(
            f"there are {len(received.cases):,} patients, and the most is {_MOST_CASES:,}", "split them"
        )
    if not (received := _without_repeats(rules, form, received)):
        return None
    key = worklist.start(rules, listed(file.name for file in form.uploads("files")), received)
    form.forget_uploads()
    return url_for("finding.worklist", key=key)


def _without_repeats(rules: RuleSet, form: Form, received: UploadedCases) -> UploadedCases | None:
    """A list that grows is sent again and again, and must not undo the signatures on its earlier rows unasked."""
    cases, choice = received.cases, form.typed[_REPEATS.key]
    if choice == _AGAIN or not (old := already_reported(rules, cases)):
        return received
    signed = sum(bool(report.signed_by) for report in old.values())
    said = f"The same report has already been made on {len(old):,} of these {counted(len(cases), 'patient')}"
    if choice == _LEAVE_OUT and len(old) < len(cases):
        others = cases.batch.only(~cases.batch.mask(list(old)))
        return UploadedCases(replace(cases, batch=others), [*received.notes, f"{said}, so those were left out"])
    said += f" ({signed:,} signed)." if signed else "."
    form.errors[_REPEATS.key] = f"{said} {'Nobody is left to report.' if choice else 'Choose what to do with those.'}"
    return None


class EntryForm(NamedTuple):
    """One way of giving measurements."""

    title: str
    button: str
    form: Callable[[RuleSet], Form]
    act: Callable[[RuleSet, Form], str | None]
    """Returns the address of what it made, or gives the form an error."""


_WAYS = {
    "scan": EntryForm("Head scan", "Measure the scan", scanning.scan_form, scanning.start),
    "typed": EntryForm("Type the values", "Make the report", _typing, _report),
    "freesurfer": EntryForm("FreeSurfer files", "Make the report", _subject, _report),
    "spreadsheet": EntryForm("Many patients", "Make the reports", _spreadsheet, _batch),
}


def ways_for(rules: RuleSet) -> dict[str, EntryForm]:
    suits = {"scan": takes_heads(rules), "freesurfer": bool(segmentation_fields(rules))}
    return {name: way for name, way in _WAYS.items() if suits.get(name, True)}


@routes.get("/new")
def choose() -> str:
    return render_template("choose.html", rulesets=offered(), ways_for=ways_for)


@routes.route("/new/<label>/<way>", methods=["GET", "POST"])
@once
def new(label: str, way: str) -> ResponseReturnValue:
    rules, standing = installed(label)
    ways = ways_for(rules)
    entry = ways.get(way) or abort(404, "There is no such form.")
    if request.method == "POST":
        keep_draft(way)
    elif DRAFT not in request.args:
        # Each visit to the form gets its own draft, so that nothing of one patient is offered for the next.
        return redirect(url_for(".new", label=label, way=way, draft=secrets.token_hex(8)), 303)
    form, draft = entry.form(rules), current_draft()
    with form.blaming():
        in_force(rules)
    with form.blaming("files" if "files" in form.fields else ""):
        if form.is_ready and (address := entry.act(rules, form)):
            draft.led_to = address
            return redirect(address, 303)
    shown = {"rules": rules, "standing": standing, "ways": ways, "way": way, "led_to": draft.led_to}
    return render_template("new.html", form=form, **shown), form.status


@routes.post("/drafts/<way>")
def keep(way: str) -> ResponseReturnValue:
    """For the form's script, as it is typed in."""
    keep_draft(way if way in _WAYS else abort(404, "There is no such form."))
    return "", 204
