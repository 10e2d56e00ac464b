"""The part of a form that asks which of a workbook's sheets to read. It is there only once that is in doubt."""

import hashlib

from plainrule.engine import RuleSet
from plainrule.web.fields import SEPARATOR, Field
from plainrule.web.forms import Form, uploads_of
from plainrule.workflows.inputs.uploads import Upload, sheets_to_read

_LABELS = {"files": "Sheets", "earlier": "Sheets of the earlier scans"}


def sheet_fields(rules: RuleSet, key: str) -> list[Field]:
    """For the files in the field with this key."""
    files = uploads_of(key)
    choices = [
        (_value(file, sheet), f"{sheet}, in {file.name}" if files[1:] else sheet)
        for file in files
        if len(sheets := sheets_to_read(rules, file)) > 1
        for sheet in sheets
    ]
    hint = "Several are joined by the patients’ ids"
    return [Field(f"{key}-sheets", _LABELS[key], "choices", hint=hint, choices=choices)] if choices else []


def with_sheets(rules: RuleSet, form: Form, key: str) -> list[Upload]:
    """The files of a field, each with its sheets. The form gets an error while those are still to be chosen."""
    ticked, files = form.typed.get(f"{key}-sheets", "").split(SEPARATOR), []
    for file in form.uploads(key):
        sheets = sheets_to_read(rules, file)
        if sheets[1:] and not (sheets := [sheet for sheet in sheets if _value(file, sheet) in ticked]):
            asked = f"{key}-sheets" if f"{key}-sheets" in form.fields else key
            form.errors[asked] = f"{file.name} has several sheets of patients. Tick what is to be read."
        files.append(file._replace(sheets=sheets))
    return files


def _value(file: Upload, sheet: str) -> str:
    """A tick does not hold for a sheet of the same name in another file."""
    return hashlib.sha256(file.content + sheet.encode()).hexdigest()[:12]
