"""A form as it was sent: what was typed, which is shown again, and what is wrong with it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from typing import NamedTuple

from flask import request
from werkzeug.datastructures import FileStorage

from plainrule.engine.cells import Status, read_number
from plainrule.errors import PlainruleError
from plainrule.rules.names import spelling_key
from plainrule.web.fields import Field, ImplausibleError
from plainrule.web.wording import plainly
from plainrule.workflows.uploads import Upload

_MOST_CHARACTERS = {"lines": 4000}
_MOST_IN_A_LINE = 200
_DAYS_IN_A_YEAR = 365.25


class Group(NamedTuple):
    legend: str
    fields: Sequence[Field]
    hint: str = ""
    folded: bool = False
    """Seldom needed, so closed until it is opened or holds something."""


class Form:
    """`given` is what the fields hold at first. A value that is left as it was given is not checked."""

    def __init__(self, *groups: Group, given: Mapping[str, str] = {}) -> None:
        self.groups = [group for group in groups if group.fields]
        self.fields = {field.key: field for group in groups for field in group.fields}
        self.sent = request.method == "POST"
        self._given = {key: given.get(key, "") for key in self.fields}
        self.typed = {key: request.form.get(key, "").strip() for key in self.fields} if self.sent else self._given
        self.errors: dict[str, str] = {}
        """By the field's key, or under "" for the form as a whole."""
        self.as_typed = "as_typed" in request.form
        self.doubts = False
        """Whether a number is implausible, so that the form offers to take it as typed."""
        for field in self.fields.values() if self.sent else ():
            self._check(field)

    @property
    def is_ready(self) -> bool:
        return self.sent and not self.errors

    @property
    def status(self) -> int:
        return 422 if self.errors else 200

    def changed(self) -> dict[str, str]:
        """The values for a case that are not as they were given, by header."""
        fields = (field for key, field in self.fields.items() if self.typed[key] != self._given[key])
        return {field.header: self.typed[field.key] for field in fields if field.header}

    def files(self, key: str) -> list[FileStorage]:
        """A browser sends a field in which nothing was chosen as a file with no name."""
        return [file for file in request.files.getlist(key) if file and key in self.fields]

    def uploads(self, key: str) -> list[Upload]:
        return [Upload(file.filename or "", file.read()) for file in self.files(key)]

    def holds(self, fields: Iterable[Field]) -> bool:
        return any(self.typed[field.key] or field.key in self.errors for field in fields)

    @contextmanager
    def blaming(self, key: str = "") -> Iterator[None]:
        """Puts a workflow's refusal beside a field."""
        try:
            yield
        except PlainruleError as error:
            self.errors[key] = plainly(error)

    def check_age(self) -> None:
        """An age that the dates contradict is a slip in one of them, and the rules would go by the age."""
        ages = [own for own in self.fields.values() if spelling_key(own.header) == "age" and own.unit == "years"]
        with suppress(ValueError):
            born, scanned = (date.fromisoformat(self.typed.get(key, "")) for key in ("birth_date", "scan_date"))
            years = (scanned - born).days / _DAYS_IN_A_YEAR
            if years < 0:
                self.errors.setdefault("scan_date", "The scan date is before the date of birth.")
            for field in ages if years >= 0 else ():
                age, unit = read_number(self.typed[field.key])
                if age.status is Status.GIVEN and not unit and abs(age.value - years) > 1.01:
                    self.errors.setdefault(field.key, f"By the two dates, the age at the scan was {int(years)}.")

    def _check(self, field: Field) -> None:
        text, most = self.typed[field.key], _MOST_CHARACTERS.get(field.kind, _MOST_IN_A_LINE)
        if field.kind in ("file", "files"):
            if field.required and not self.files(field.key):
                self.errors[field.key] = "No file is chosen."
        elif text == self._given[field.key]:
            if field.required and not text:
                self.errors[field.key] = "This is needed."
        elif len(text) > most:
            self.errors[field.key] = f"This is too long: the most is {most:,} characters."
        elif field.kind == "choice" and text not in dict(field.choices):
            self.errors[field.key] = "Choose from the list."
        elif text:
            self._check_value(field, text)

    def _check_value(self, field: Field, text: str) -> None:
        try:
            field.check(text)
        except PlainruleError as error:
            implausible = isinstance(error, ImplausibleError)
            self.doubts |= implausible
            if not (implausible and self.as_typed):
                self.errors[field.key] = str(error)
