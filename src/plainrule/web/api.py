"""The JSON endpoint, through which a radiology system asks for a trace or a report."""

import json
from typing import Any, Literal, TypeVar

from flask import Blueprint, Response, abort, request, url_for
from pydantic import BaseModel, ConfigDict, Field, JsonValue, StrictBool, ValidationError

from plainrule.engine import RuleSet
from plainrule.engine.cells import BLANKS, cell_text
from plainrule.engine.details import detail_named
from plainrule.engine.program import Program
from plainrule.rules import syntax as s
from plainrule.web.downloads import MEDIA_TYPES, download
from plainrule.web.fields import input_fields
from plainrule.web.gate import API
from plainrule.web.state import app_state, installed, only_case
from plainrule.workflows.clinic.decide import Decisions
from plainrule.workflows.inputs.admission import AdmittedCases
from plainrule.workflows.inputs.options import InputOptions
from plainrule.workflows.inputs.uploads import receive
from plainrule.workflows.progress import SILENT
from plainrule.workflows.rulesets import available, in_force

routes = Blueprint("api", __name__, url_prefix=API)

_A = TypeVar("_A", bound="TraceRequest")


class TraceRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    rules: str
    values: dict[str, StrictBool | int | float | str | list[str] | list[dict[str, JsonValue]] | None] = Field(
        min_length=1
    )
    measured_with: str | None = None
    site: str | None = None


class ReportRequest(TraceRequest):
    format: Literal["json", "pdf", "html", "txt", "fhir"] = "json"


@routes.get("rules")
def rules() -> list[dict[str, Any]]:
    return [
        {
            "name": rules.name,
            "version": rules.version,
            "sha256": rules.sha256,
            "withdrawn": standing.withdrawn or None,
            **_reads(rules, rules),
        }
        for rules, standing in available()
    ]


def _reads(rules: RuleSet, level: Program, name: str | None = None) -> dict[str, Any]:
    """The inputs and the lists of the patient, or of each item of the list with this name."""
    lists = [
        {"name": inner, "item": other.declared.item, **_reads(rules, other, inner)}
        for inner, other in rules.lists.items()
        if other.parent == name
    ]
    return {"inputs": [_described(level, level.plan.inputs[name]) for name in input_fields(level)], "lists": lists}


def _described(rules: Program, declared: s.Input) -> dict[str, Any]:
    tool, is_date = rules.plan.tools.get(declared.name), declared.unit == s.DATE
    return {
        "name": declared.name,
        "label": rules.labels.name(declared.name),
        "kind": "date" if is_date else "choices" if declared.several else "choice" if declared.categories else "number",
        "unit": None if is_date else declared.unit,
        "plausible": declared.plausible and [end.value for end in declared.plausible],
        "categories": declared.categories or None,
        "measured_with": tool and str(tool),
    }


@routes.post("trace")
def trace() -> Response:
    """As `decide`, it logs nothing."""
    chosen, cases = _admitted(_body(TraceRequest), remember=False)
    deciding = Decisions(chosen, cases.batch, cases.failures, SILENT, in_force(chosen))
    return Response(deciding.json(chosen.evaluate(only_case(cases))), mimetype=MEDIA_TYPES["json"])


@routes.post("reports")
def report() -> Response:
    asked = _body(ReportRequest)
    if not any(_is_id(name) and cell_text(value).casefold() not in BLANKS for name, value in asked.values.items()):
        abort(400, "values.id: a report must say whose it is, so give the patient's id")
    made = app_state().report_on_one(*_admitted(asked), asked.format)
    headers = {
        "Plainrule-Receipt": made.receipt,
        "Location": url_for(".again", receipt=made.receipt, format=asked.format),
    }
    return Response(made.documents[asked.format], 201, headers, MEDIA_TYPES[asked.format])


@routes.get("reports/<receipt>.<format>")
def again(receipt: str, format: str) -> Response:
    return download(receipt, format)


def _is_id(name: str) -> bool:
    return name.casefold() in ("id", "case") or detail_named(name) == "patient_id"


def _body(model: type[_A]) -> _A:
    """Programs on Windows often write a byte order mark, or UTF-16."""
    try:
        return model.model_validate_json((body := request.get_data()).decode(json.detect_encoding(body)))
    except UnicodeDecodeError:
        abort(400, "the body: it is not in UTF-8")
    except ValidationError as error:
        found = {".".join(map(str, problem["loc"][:2])) or "the body": problem["msg"] for problem in error.errors()}
        abort(400, "; ".join(f"{place}: {message}" for place, message in found.items()))


def _admitted(asked: TraceRequest, *, remember: bool = True) -> tuple[RuleSet, AdmittedCases]:
    chosen, _ = installed(asked.rules)
    in_force(chosen)
    selection = InputOptions(asked.values, asked.measured_with)
    site = asked.site or app_state().site
    return chosen, receive(chosen, selection, site=site, remember=remember, values_from="the request").cases
