"""What a report says besides its trace."""

from dataclasses import dataclass
from datetime import datetime

from plainrule.audit.provenance import DRAFT, Note, Standing


@dataclass(frozen=True, slots=True)
class Particulars:
    """With the trace, these fix every byte of a report. Each is text as it was given, or empty."""

    created: datetime
    name: str = ""
    patient_id: str = ""
    birth_date: str = ""
    sex: str = ""
    age: str = ""
    scan_date: str = ""
    accession: str = ""
    segmentation_checked: bool = False
    checked_by: str = ""
    surface_holes: str = ""
    standing: Standing = DRAFT
    receipt: str = ""
    notes: tuple[Note, ...] = ()
