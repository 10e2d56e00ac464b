"""What a reader must know before relying on the impression."""

import re
from collections.abc import Iterator

from plainrule.engine import Trace
from plainrule.engine.wording import short_number
from plainrule.reports.document import Notice, Paragraph
from plainrule.reports.patient import provenance
from plainrule.reports.patient.particulars import Particulars, plain_age, plain_date
from plainrule.rules.names import spelling_key
from plainrule.rules.units import unit_named

_SEGMENTERS = ("freesurfer", "fastsurfer", "synthseg", "samseg", "totalsegmentator", "plainrulevolumes")
_BRAIN_PARTS = re.compile("hippocamp|amygdal|entorhinal|thalam|putamen|caudate|pallid|lateral_?ventricle|cerebr|brain")
_DAYS_IN_A_YEAR = 365.25


def cautions(trace: Trace, particulars: Particulars) -> Iterator[Notice | Paragraph]:
    """Those about this patient come before those that every report of the rule set has."""
    items = [*_dates(trace, particulars), *trace.cautions, *provenance.cautions(particulars)]
    said = particulars.segmentation_note
    if said and not particulars.segmentation_checked:
        items.insert(0, f"The check of the segmentation is recorded as “{said}”: rely on nothing here until it passes.")
    elif _is_segmented(trace) and not particulars.segmentation_checked:
        items.append("Nobody is recorded as having looked at the segmentation: check it first.")
    items += trace.rules.file.header.cautions
    checked = trace.case.screening.checked if trace.case.screening else ""
    if not checked and trace.rules.checked.knows_controls:
        items.append("The rule set has not been checked on this site's healthy controls, where its cutoffs may differ.")
    if items:
        yield Notice("Cautions", items)
    if checked:
        yield Paragraph(checked, small=True, lead="Local controls.")
    if particulars.segmentation_checked:
        by = f" by {particulars.checked_by}" if particulars.checked_by else ""
        yield Paragraph(f"The segmentation was looked at{by}{f' (“{said}”)' if said else ''}.", small=True)


def _dates(trace: Trace, particulars: Particulars) -> Iterator[str]:
    born, scanned = plain_date(particulars.birth_date), plain_date(particulars.scan_date)
    if not (born and scanned):
        return
    years, age = (scanned - born).days / _DAYS_IN_A_YEAR, _age_years(trace, particulars)
    if years < 0:
        yield "The scan date is before the date of birth: check the patient's details."
    # An age may be in completed years, or rounded to the nearest.
    elif age is not None and abs(age - years) > 1.01:
        yield (
            f"The age is given as {short_number(age)} years, but the date of birth and the scan date make it "
            f"{int(years)}: check the patient's details."
        )


def _age_years(trace: Trace, particulars: Particulars) -> float | None:
    declared = trace.rules.plan.inputs.get("age")
    if declared and unit_named(declared.unit) == unit_named("years"):
        return trace.number("age")
    given = plain_age(particulars.age)
    return float(given.removesuffix(" years")) if given else None


def _is_segmented(trace: Trace) -> bool:
    """Other volumes, such as one from three diameters, need no segmentation. Nor do PET and time courses."""
    volume = unit_named("mm3").dimension
    tools = [*trace.rules.plan.tools.values(), *(reading.record.tool for reading in trace.readings.values())]
    return any(tool and spelling_key(tool.name).startswith(_SEGMENTERS) for tool in tools) or any(
        unit_named(declared.unit).dimension == volume and _BRAIN_PARTS.search(name.casefold())
        for name, declared in trace.rules.plan.inputs.items()
    )
