"""Adding a remark to a report, or correcting what it was made from."""

from dataclasses import asdict, replace

from flask import Blueprint
from flask.typing import ResponseReturnValue

from plainrule.audit.provenance import overrides
from plainrule.cases.identity import is_made_up
from plainrule.engine import Trace
from plainrule.engine.dates import read_dates
from plainrule.engine.details import details_of
from plainrule.engine.screening import as_given
from plainrule.engine.tools import is_measured
from plainrule.web.downloads import logged_report
from plainrule.web.fields import (
    SEPARATOR,
    Field,
    as_typed,
    input_fields,
    measurement_fields,
    patient_fields,
    segmentation_fields,
    tool_field,
    units_hint,
)
from plainrule.web.forms import FieldGroup, Form
from plainrule.web.items import list_fields, list_values
from plainrule.web.memory import once
from plainrule.web.pages.reviewing import act_page, back_to, refuse_unseen_change
from plainrule.web.signatory import signatory, signing_fields
from plainrule.web.state import app_state
from plainrule.workflows.clinic import signing

routes = Blueprint("amending", __name__)

_CORRECTING = "If anything here is changed, the rules are applied again, and a new report replaces this one."
_OVERRIDE = "The override stands unless a value that the rules read changes, and stays in the history either way."


@routes.route("/reports/<receipt>/amend", methods=["GET", "POST"])
@once
def amend(receipt: str) -> ResponseReturnValue:
    logged = logged_report(receipt)
    trace = logged.edition.rules.evaluate(logged.case._replace(records=as_given(logged.case.records)))
    rules, given = trace.rules, _as_it_stands(trace)
    fields = [*patient_fields(rules), *measurement_fields(rules), tool_field(rules), *segmentation_fields(rules)]
    remark = Field("remark", "Remark or reason", "lines", hint="Printed at the top of the report", required=True)
    hint = " ".join(filter(None, [_CORRECTING, _OVERRIDE if overrides(logged.notes) else "", units_hint(fields)]))
    lists = list_fields(rules, trace)
    given |= dict(pair for fields in lists for pair in fields.given())
    groups = [
        FieldGroup("Correct the details or values", [field for field in fields if not field.optional], hint),
        *(fields.group() for fields in lists),
        FieldGroup("Further measurements", [field for field in fields if field.optional], folded=True),
    ]
    form = Form(
        FieldGroup("", [remark, *signing_fields()]),
        *(_holding(group, given) for group in groups),
        given=given,
    )
    values, tool = _corrections(trace, form, given) if form.is_ready else ({}, None)
    changed_lists = list_values([fields for fields in lists if fields.is_changed(form)], form) if form.sent else {}
    with form.blaming():
        if by := signatory(form):
            refuse_unseen_change(logged)
            text, operator = form.typed["remark"], app_state().operator
            corrected = {**values, **changed_lists}
            return back_to(signing.amend(receipt, by, text, values=corrected, measured_with=tool, operator=operator))
    return act_page("amend.html", logged, form)


def _as_it_stands(trace: Trace) -> dict[str, str]:
    """By the fields' keys. A number is in its input's unit, whatever the file's was."""
    given = {name: text for name, text in asdict(details_of(trace.case)).items() if text}
    given.setdefault("patient_id", "" if is_made_up(trace.case.id) else trace.case.id)
    fields = input_fields(trace.rules)
    given |= {fields[name].key: as_typed(trace, name) for name in trace.readings if name in fields}
    tools = {str(reading.record.tool or "") for name, reading in trace.readings.items() if name in _measured(trace)}
    return given | {"tool": tools.pop() if len(tools) == 1 else ""}


def _measured(trace: Trace) -> list[str]:
    rules = trace.rules
    return list(rules.plan.tools) or [name for name, declared in rules.plan.inputs.items() if is_measured(declared)]


def _holding(group: FieldGroup, given: dict[str, str]) -> FieldGroup:
    fields = [_able_to_hold(field, given) for field in group.fields]
    return group._replace(fields=fields, groups=[_holding(inner, given) for inner in group.groups])


def _able_to_hold(field: Field, given: dict[str, str]) -> Field:
    """A browser empties a field that cannot hold what a file gave, which would then read as a correction."""
    text = given.get(field.key, "")
    if field.kind == "choice" and text not in dict(field.choices):
        return replace(field, choices=[*field.choices, (text, text)])
    if field.kind == "choices" and text and not set(text.split(SEPARATOR)) <= dict(field.choices).keys():
        return replace(field, kind="text", hint="")
    is_unfit = field.kind == "date" and text and [day.isoformat() for day in read_dates(text)] != [text]
    return replace(field, kind="text" if is_unfit else field.kind, required=field.required and bool(field.default))


def _corrections(trace: Trace, form: Form, given: dict[str, str]) -> tuple[dict[str, str], str | None]:
    """The changed values and their tool. A changed tool is that of every measurement."""
    fields, tool, values = input_fields(trace.rules), form.typed["tool"], form.changed()
    measured = {fields[name].header: form.typed[fields[name].key] for name in _measured(trace)}
    remeasured = any(values.get(header) for header in measured)
    if remeasured and trace.rules.plan.tools and not tool:
        form.errors["tool"] = "Say which tool made the corrected measurements."
    if values:
        form.check_age(trace.rules)
    if tool == given["tool"]:
        return values, None
    return {header: text for header, text in measured.items() if text and remeasured} | values, tool
