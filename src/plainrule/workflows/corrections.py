"""A case with some of its values put right."""

from collections.abc import Mapping

from plainrule.cases.details import details_of, is_detail
from plainrule.engine import Case, Record, RuleSet
from plainrule.engine.case import tool_named
from plainrule.engine.cells import cell_text
from plainrule.errors import UsageError
from plainrule.rules.names import spelling_key
from plainrule.rules.problems import suggest


def corrected(
    case: Case, rules: RuleSet, values: Mapping[str, object], measured_with: str | None
) -> tuple[Case, list[str]]:
    """The new case, and each change in words. A value keeps the tool of the one it replaces, unless one is named."""
    changes = []
    for name, value in values.items():
        if not rules.reads(name) and not is_detail(name):
            remedy = suggest(name, rules.plan.inputs, "name an input of the rule set, or a detail of the patient")
            raise UsageError(f"`{name}` is nothing that this report reads; {remedy}")
        old = [(record, header) for record in case.records for header in record.cells if _same(header, name, rules)]
        was = next((text for record, header in old if (text := cell_text(record.cells[header]))), "not given")
        changes.append(f"{name} was {was} and is {cell_text(value) or 'not given'}")
        gone = {header for _, header in old}
        records = [
            record._replace(cells={header: cell for header, cell in record.cells.items() if header not in gone})
            for record in case.records
        ]
        source = old[0][0] if old else Record({})
        tool = tool_named(measured_with) if measured_with else source.tool
        # Whatever else is known of the source still holds of the corrected value.
        records.append(source._replace(cells={name: value}, place="amendment", tool=tool, decimal_mark=None))
        case = case._replace(records=tuple(records))
    return case, changes


def _same(header: str, name: str, rules: RuleSet) -> bool:
    """Whether two headers give the same input or the same detail."""
    inputs = [{target.name for target in rules.intake.targets(one)} for one in (header, name)]
    details = [details_of(Case("", (Record({one: "x"}),))) for one in (header, name, "")]
    return (
        spelling_key(header) == spelling_key(name)
        or bool(inputs[0] & inputs[1])
        or details[0] == details[1] != details[2]
    )
