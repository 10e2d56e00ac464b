"""The fields of a form for any rule set, and the check of what was typed in each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Literal

from plainrule.engine import RuleSet
from plainrule.engine.cells import CellReader, CellStatus, cell_text, readings_of, unmistakable_text
from plainrule.engine.dates import read_dates
from plainrule.engine.details import detail_named, is_detail
from plainrule.engine.evaluation import Evaluation
from plainrule.engine.intake import InputTarget
from plainrule.engine.program import Program
from plainrule.engine.readers import chosen
from plainrule.engine.screening import latest_day
from plainrule.engine.tools import alternatives, choice_in
from plainrule.engine.wording import spoken, with_unit
from plainrule.errors import PlainruleError
from plainrule.neuro.pipelines import tool_named
from plainrule.reports.patient.prose import sentence
from plainrule.reports.patient.subject import is_about_images
from plainrule.rules import syntax as s
from plainrule.rules.calendar import date_of
from plainrule.rules.phrases import capitalised, number_text
from plainrule.rules.units import unit_named
from plainrule.words import listed
from plainrule.workflows.inputs.previous import stated_years

SEPARATOR = ", "
"""Between the choices of a field that takes several."""
_NONE = "none"
_OTHER_UNITS = {"mm³": "2.9 mL", "mL": "2900 mm3", "mm": "1.2 cm", "cm": "12 mm"}
_AGE = CellReader(s.Input("age", unit="years", plausible=(s.Number(0), s.Number(120))))


class ImplausibleError(PlainruleError):
    """A number that no patient could have. If it is what was measured, it may be reported on all the same."""


@dataclass(frozen=True, slots=True)
class Field:
    key: str
    label: str
    kind: Literal["text", "number", "date", "choice", "choices", "lines", "files", "file", "password"] = "text"
    header: str = ""
    """The name under which the value goes into a case, if it does."""
    hint: str = ""
    unit: str = ""
    choices: Sequence[tuple[str, str]] = ()
    """Each value with its label. For text they are only suggestions."""
    required: bool = False
    check: Callable[[str], object] = str
    """Raises PlainruleError, with words to put beside the field."""
    default: str = ""
    optional: bool = False
    """Whether the rules do without it, so that it need not be in sight."""


def input_fields(rules: Program) -> dict[str, Field]:
    """By the input's name. The measuring tool has a field of its own."""
    choice = choice_in(rules.plan.tools)
    asked = (declared for declared in rules.plan.inputs.values() if not choice or declared.name != choice.input)
    return {declared.name: _input_field(rules, declared) for declared in asked}


def _input_field(rules: Program, declared: s.Input) -> Field:
    # An input's own name can be another input's column, and its column's name can hold another unit.
    names = list(filter(None, [declared.name, declared.column]))
    header, target = next(
        (header, target)
        for header in [*names, *(f"{name} ({declared.unit})" for name in names)]
        for target in rules.intake.targets(header)
        if target.name == declared.name and target.header_unit in (None, declared.unit)
    )
    key, label = f"input-{declared.name}", rules.labels.name(declared.name)
    check = partial(_check_value, rules, target)
    if declared.several:
        options = declared.categories if _NONE in declared.categories else (_NONE, *declared.categories)
        hint = "Tick all that apply. With no tick, it is not known"
        return Field(key, label, "choices", header, hint, choices=_choices(options)[1:], check=check)
    if declared.unit == s.DATE:
        return Field(key, label, "date", header, check=_check_date if is_detail(header) else check)
    if declared.categories:
        return Field(key, label, "choice", header, choices=_choices(declared.categories))
    low, high = declared.plausible or (None, None)
    hint = f"{number_text(low.value)} to {rules.labels.leaf(high)}" if low and high else ""
    unit = with_unit("", declared.unit).strip()
    if declared.equivalence:
        other = next(amount.unit for amount in declared.equivalence if amount.unit != declared.unit)
        hint = ". ".join(filter(None, [hint, f"For {other}, type that after the number"]))
    return Field(key, label, "number", header, hint, unit, check=check, optional=declared.optional)


def as_typed(evaluation: Evaluation, name: str) -> str:
    """An input as its field would hold it. A number is in the input's unit, whatever the file's was."""
    declared, (_, meaning, header, record) = evaluation.rules.plan.inputs[name], evaluation.readings[name]
    if math.isnan(value := meaning.value):
        return cell_text(record.cells[header])
    if declared.several:
        return SEPARATOR.join(chosen(declared, value)) or _NONE
    if declared.unit == s.DATE:
        return date_of(value).isoformat()
    return declared.categories[int(value)] if declared.categories else unmistakable_text(value)


def _choices(categories: Sequence[str]) -> list[tuple[str, str]]:
    return [("", "Not known"), *((category, capitalised(spoken(category))) for category in categories)]


def _check_value(rules: Program, target: InputTarget, text: str) -> None:
    status = target.reader.read(text, target.header_unit).status
    if target.reader.declared.several and _NONE in text.split(SEPARATOR) and text != _NONE:
        raise PlainruleError("“None” cannot go with another choice.")
    if status not in (CellStatus.GIVEN, CellStatus.MISSING, CellStatus.CENSORED):
        readings = sorted(readings_of(text)[0].values()) if status is CellStatus.AMBIGUOUS else []
        remedy = f" Write {listed(map(unmistakable_text, readings), 'or')}." if readings else ""
        fault = sentence(f"this {rules.labels.fault(target.name, status)}") + remedy
        raise (ImplausibleError if status is CellStatus.IMPLAUSIBLE else PlainruleError)(fault)


def patient_fields(rules: RuleSet) -> list[Field]:
    """Where the rules read a detail, as they often do age and sex, the field is that of their input."""
    details = [
        Field("patient_id", "Patient id", header="patient_id", required=True),
        Field("name", "Name", header="name"),
        Field("birth_date", "Date of birth", "date", "birth_date", check=_check_date),
        Field("age", "Age", "number", "age", "On the day. The two dates give it too", "years", check=_check_age),
        Field("sex", "Sex", "choice", "sex", choices=_choices(["female", "male", "other"])),
        Field("scan_date", "Scan date" if is_about_images(rules) else "Date", "date", "scan_date", check=_check_date),
        Field("accession", "Accession number", header="accession"),
    ]
    inputs = input_fields(rules)
    read = {detail_named(field.header): field for field in inputs.values() if field.kind == "date"}
    targets = ((detail, target) for detail in details for target in rules.intake.targets(detail.header))
    read |= {detail.header: _as_needed(inputs[target.name], detail) for detail, target in targets}
    fields = [read.get(detail.header, detail) for detail in details]
    is_dated = any(declared.unit == s.DATE for declared in rules.plan.inputs.values())
    return [field for field in fields if not (field.key == "scan_date" and is_dated)]


def _as_needed(field: Field, detail: Field) -> Field:
    """It can still be left empty, since the report then says that it is missing."""
    words = "Needed for a result" + (", unless both dates are given" if detail.key == "age" else "")
    return field if field.optional else replace(field, hint=words)


def units_hint(fields: Sequence[Field]) -> str:
    """Says that another unit may be typed, with an example where the fields have a usual other one."""
    example = next((_OTHER_UNITS[field.unit] for field in fields if field.unit in _OTHER_UNITS), "")
    return example and f"Another unit can be typed after the number, such as {example}."


def measurement_fields(rules: RuleSet) -> list[Field]:
    """The inputs that are not among the patient's details."""
    shown = {field.key for field in patient_fields(rules)}
    return [field for field in input_fields(rules).values() if field.key not in shown]


def date_in(text: str) -> date:
    days = read_dates(text)
    if len(days) != 1:
        raise PlainruleError("Write the date as year-month-day, such as 1950-03-24.")
    return days[0]


def _check_date(text: str) -> None:
    if date_in(text) > latest_day():
        raise PlainruleError("This date is in the future.")


def _check_age(text: str) -> None:
    if _AGE.read(text).status is not CellStatus.GIVEN:
        raise PlainruleError("Write the age as a number from 0 to 120.")


def segmentation_fields(rules: RuleSet) -> list[Field]:
    volume = unit_named("mm3").dimension
    if not rules.plan.tools and all(
        unit_named(declared.unit).dimension != volume for declared in rules.plan.inputs.values()
    ):
        return []
    answers = [("", "Not known"), ("yes", "Yes, and it is sound"), ("failed", "Yes, and it is wrong"), ("no", "No")]
    hint = "Whether its outlines were compared with the scan"
    return [
        Field("segmentation_checked", "Segmentation looked at", "choice", "segmentation_checked", hint, "", answers),
        Field("checked_by", "Looked at by", header="checked_by"),
    ]


def tool_field(rules: RuleSet) -> Field:
    """It is never filled in for the user: which tool measured is theirs to state."""
    needed = list(dict.fromkeys(str(one) for tool in rules.plan.tools.values() for one in alternatives(tool)))
    hint = (
        f"With its version. The rules hold only for {listed(needed, 'or' if choice_in(rules.plan.tools) else 'and')}"
        if needed
        else "With its version"
    )
    return Field("tool", "Measuring tool", hint=hint, choices=[(tool, tool) for tool in needed], check=tool_named)


def interval_field(hint: str) -> Field:
    return Field("interval", "Time between the scans", hint=hint, check=stated_years)
