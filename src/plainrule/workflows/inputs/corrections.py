"""A correction: a logged case's records with some values put right, admitted afresh."""

import math
from collections.abc import Iterator, Mapping

from plainrule.cases.identity import Sameness, compare, id_key, identity_of, is_made_up
from plainrule.engine import Case, Record, RuleSet
from plainrule.engine.cells import cell_text
from plainrule.engine.details import (
    AMENDMENT,
    check_passed,
    detail_named,
    detail_text,
    details_of,
    is_detail,
    says_failed,
    stated_in,
)
from plainrule.engine.explained import Explained
from plainrule.engine.readers import chosen
from plainrule.engine.screening import as_given
from plainrule.engine.tools import is_measured
from plainrule.engine.wording import quantity, spoken, with_unit
from plainrule.errors import UsageError
from plainrule.neuro.pipelines import tool_named
from plainrule.reports.patient.subject import with_items
from plainrule.rules.names import spelling_key
from plainrule.rules.phrases import number_text
from plainrule.rules.syntax import DATE, Tool
from plainrule.words import listed, suggest
from plainrule.workflows.inputs.admission import readmitted

_DETAIL_LABELS = {
    "patient_id": "Patient id",
    "name": "Name",
    "birth_date": "Date of birth",
    "scan_date": "Scan date",
    "accession": "Accession number",
    "sex": "Sex",
    "age": "Age",
    "segmentation_checked": "Segmentation looked at",
    "checked_by": "Looked at by",
    "surface_holes": "Surface holes",
}
_ALSO_REPLACES = {"name": ("first_name", "last_name")}


def corrected(
    case: Case, rules: RuleSet, values: Mapping[str, object], measured_with: str | None, *, replaces: str = ""
) -> tuple[Case, list[str]]:
    """The new case, and each change in words.

    `measured_with` is the tool behind the measurements among `values` or, if there are none, behind all. Without it a
    value keeps the tool of the one it replaces. Empty text says that no tool is known.
    """
    edited = case._replace(records=as_given(case.records))
    tool = tool_named(measured_with) if measured_with else None
    for header, value in values.items():
        edited = _with_value(edited, rules, header, value, tool)
    if measured_with == "" or (tool and not any(_measures(rules, header) for header in values)):
        records = (
            record._replace(tool=tool) if any(_measures(rules, header) for header in record.cells) else record
            for record in edited.records
        )
        edited = edited._replace(records=tuple(records))
    if not (changes := list(_changes(rules, case._replace(records=as_given(case.records)), edited))):
        raise UsageError("these are the values that the report already has, so there is nothing to correct")
    if edited.previous and compare(identity_of(case), identity_of(edited)).sameness is Sameness.DIFFERENT:
        # Whoever vouched for the earlier scan did so for another patient.
        edited = edited._replace(previous=edited.previous._replace(sameness="unknown"))
    return readmitted(edited, rules, replaces=replaces), changes


def _with_value(case: Case, rules: RuleSet, header: str, value: object, tool: Tool | None) -> Case:
    if spelling_key(header) in ("id", "case"):
        header = "patient_id" if _patient_id(case) == case.id else header
        case = case if header == "patient_id" else case._replace(id=cell_text(value) or case.id)
        if header != "patient_id":
            return case
    if not rules.reads(header) and not is_detail(header):
        remedy = suggest(header, rules.plan.inputs, "name an input of the rule set, or a detail of the patient")
        raise UsageError(f"`{header}` is nothing that this report reads", remedy)
    if (level := rules.level_of(header)) and (level.role(header) != "list" or level.parent):
        whole = level.parent or level.declared.name
        raise UsageError(f"`{header}` belongs to each {rules.lists[whole].item}", f"give the whole list `{whole}`")
    if detail_named(header) == "patient_id" and id_key(_patient_id(case)) == id_key(case.id):
        case = case._replace(id=cell_text(value) or "case")
    gone = {old for record in case.records for old in record.cells if _replaces(rules, header, old)}
    if detail_named(header) == "segmentation_checked":
        gone |= {old for record in case.records for old in record.cells if _is_lifted(rules, old, record, value)}
    source = next((record for record in case.records if gone & record.cells.keys()), None)
    if source is None and _measures(rules, header):
        tools = {record.tool for record in case.records if any(_measures(rules, old) for old in record.cells)}
        source = Record({}, tool=tools.pop() if len(tools) == 1 else None)
    kept = (
        record._replace(cells={old: cell for old, cell in record.cells.items() if old not in gone})
        for record in case.records
    )
    return case._replace(records=(*kept, Record({header: value}, AMENDMENT, tool or (source and source.tool) or None)))


def _is_lifted(rules: RuleSet, old: str, record: Record, look: object) -> bool:
    """A look at the outlines overrules a recorded failure, but not a remark on the scan such as motion."""
    if detail_named(old) == "quality" and not rules.reads(old):
        return bool(check_passed(cell_text(look))) and says_failed(detail_text(record.cells[old], old))
    return detail_named(old) == "checked_by" and not cell_text(look)


def _patient_id(case: Case) -> str:
    """As a report's header shows it."""
    return details_of(case).patient_id or ("" if is_made_up(case.id) else case.id)


def _measures(rules: RuleSet, header: str) -> bool:
    return any(is_measured(target.reader.declared) for target in rules.intake.targets(header))


def _replaces(rules: RuleSet, header: str, old: str) -> bool:
    """Whether two headers give the same input or the same detail."""
    if level := rules.level_of(header):
        return rules.level_of(old) in (level, *level.lists.values())
    inputs = [{target.name for target in rules.intake.targets(one)} for one in (header, old)]
    detail = detail_named(header)
    is_same_detail = detail and detail_named(old) in (detail, *_ALSO_REPLACES.get(detail, ())) and not inputs[1]
    return bool(spelling_key(header) == spelling_key(old) or inputs[0] & inputs[1] or is_same_detail)


def _changes(rules: RuleSet, before: Case, after: Case) -> Iterator[str]:
    old, new = _facts(rules, before), _facts(rules, after)
    for label in dict.fromkeys([*old, *new]):
        if old.get(label) != new.get(label):
            yield f"{label} was {old.get(label, 'not given')} and is {new.get(label, 'not given')}"


def _facts(rules: RuleSet, case: Case) -> dict[str, str]:
    """All that a correction can change, by its label and as a report would put it."""
    details = details_of(case)
    facts = {label: getattr(details, name) for name, label in _DETAIL_LABELS.items() if not rules.reads(name)}
    facts |= {"Patient id": _patient_id(case), "Case": case.id if case.id != _patient_id(case) else ""}
    if not rules.reads("quality"):
        facts["Quality"] = listed(stated.text for stated in stated_in(case.records).get("quality", ()))
    tools = set[str]()
    trace = rules.evaluate(case)
    for title, one in with_items(trace):
        whose = f" of {title}" if title else ""
        facts |= {one.rules.labels.name(name) + whose: _as_read(one, name) for name in reversed(list(one.readings))}
        for name, items in one.items.items():
            titles = "" if items is None else listed(item.id for item in items) or "none"
            facts[f"The list of {spoken(name)}{whose}"] = titles
    for name, (*_, record) in trace.readings.items():
        declared = rules.plan.inputs[name]
        tools |= {str(record.tool or "no stated tool")} if is_measured(declared) else set()
    facts["Measuring tool"] = "" if tools <= {"no stated tool"} else listed(sorted(tools))
    return {label: text for label, text in facts.items() if text}


def _as_read(trace: Explained, name: str) -> str:
    declared, (_, (_, value), header, record) = trace.rules.plan.inputs[name], trace.readings[name]
    if math.isnan(value):
        return f"“{cell_text(record.cells[header])}”"
    if declared.several:
        return listed(map(spoken, chosen(declared, value))) or "none"
    if declared.categories:
        return spoken(declared.categories[int(value)])
    return quantity(value, DATE) if declared.unit == DATE else with_unit(number_text(value), declared.unit)
