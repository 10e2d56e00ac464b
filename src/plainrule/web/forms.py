"""A form as it was sent: what was typed, which is shown again, and what is wrong with it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from flask import current_app, g, request
from werkzeug.datastructures import MultiDict

from plainrule.engine import RuleSet
from plainrule.engine.details import detail_named
from plainrule.engine.screening import DATES, age_by_dates, age_column
from plainrule.errors import Message, Option, PlainruleError
from plainrule.reports.patient.prose import sentence
from plainrule.web.drafts import DRAFT, EDIT, entered
from plainrule.web.fields import SEPARATOR, Field, ImplausibleError
from plainrule.web.memory import RecentItems
from plainrule.web.wording import FIELDS, in_app_words
from plainrule.workflows.inputs.uploads import Upload

AS_TYPED = "as_typed"

_MOST_CHARACTERS = {"lines": 4000, "choices": 4000}
_MOST_IN_A_LINE = 200
_MOST_FORMS_KEPT = 4


class Button(NamedTuple):
    label: str
    edit: str


class FieldGroup(NamedTuple):
    legend: str
    fields: Sequence[Field]
    hint: str = ""
    folded: bool = False
    """Seldom needed, so closed until it is opened or holds something."""
    groups: Sequence["FieldGroup"] = ()
    button: Button | None = None
    hidden: Mapping[str, str] = {}
    focus: bool = False
    """Whether the keyboard starts here: in a row that was just added, or at the button of a list that lost one."""

    def all_fields(self) -> Iterator[tuple[Field, str]]:
        """Each with the item that it belongs to, if any."""
        yield from ((field, self.legend if self.button else "") for field in self.fields)
        for group in self.groups:
            whose = self.legend if self.button and not self.hidden else ""
            yield from ((field, ", ".join(filter(None, [whose, inner]))) for field, inner in group.all_fields())


class Form:
    """`given` is what the fields hold at first. A value that is left as it was given is not checked."""

    def __init__(self, *groups: FieldGroup, given: Mapping[str, str] = {}) -> None:
        self.groups = [group for group in groups if group.fields or group.groups]
        placed = [pair for group in groups for pair in group.all_fields()]
        self.fields = {field.key: field for field, _ in placed}
        self.labels = {field.key: ", ".join(filter(None, [whose, field.label])) for field, whose in placed}
        self.sent = request.method == "POST" and EDIT not in request.form
        self._given = {key: given.get(key, "") for key in self.fields}
        sent = entered()
        self.typed = {key: self._typed(field, sent) for key, field in self.fields.items()}
        self.errors: dict[str, str] = {}
        """By the field's key, or under "" for the form as a whole."""
        self.questions: dict[str, str] = {}
        """What the user may affirm with a tick, by the tick's name."""
        self._kept, self._kept_key = _kept(), _kept_key()
        self._has_new_files = any(map(_sent_files, self.fields))
        self._uploads = {key: files for key in self.fields if (files := uploads_of(key))}
        for field in self.fields.values() if self.sent else ():
            self._check(field)

    def _typed(self, field: Field, sent: MultiDict[str, str]) -> str:
        if request.method != "POST" and field.key not in sent:
            return self._given[field.key] or field.default
        if field.kind == "choices":
            return SEPARATOR.join(sent.getlist(field.key))
        text = sent.get(field.key, field.default)
        return text if field.kind == "password" else text.strip()

    @property
    def is_ready(self) -> bool:
        return self.sent and not self.errors

    @property
    def status(self) -> int:
        return 422 if self.errors else 200

    def changed(self) -> dict[str, str]:
        """The values for a case that are not as they were given, by header."""
        fields = (field for group in self.groups for field in group.fields if self.is_changed(field.key))
        return {field.header: self.typed[field.key] for field in fields if field.header}

    def is_changed(self, key: str) -> bool:
        return self.typed[key] != self._given[key]

    def uploads(self, key: str) -> list[Upload]:
        """The files just chosen, or else those kept from the last sending."""
        return self._uploads.get(key, [])

    def keep_uploads(self) -> str:
        """Holds the files in memory while the form is mended, and gives the key to them."""
        if self._uploads:
            self._kept_key = self._kept.put(self._uploads, self._kept_key)
        return self._kept_key

    def forget_uploads(self) -> None:
        if self._kept.get(self._kept_key):
            self._kept.put({}, self._kept_key)

    def is_affirmed(self, key: str) -> bool:
        """A tick is about the files that were named beside it, so it does not hold for others."""
        return key in request.form and not (self._has_new_files and key != AS_TYPED)

    def holds(self, fields: Iterable[Field]) -> bool:
        return any(self.typed[field.key] or self.uploads(field.key) or field.key in self.errors for field in fields)

    @contextmanager
    def blaming(self, key: str = "") -> Iterator[None]:
        """Puts a workflow's refusal beside the field that it names as its place, or else beside this one."""
        try:
            yield
        except PlainruleError as error:
            self.refuse(error, key)

    def refuse(self, error: PlainruleError, key: str) -> None:
        problem, remedy, place = error.message.parts
        named = FIELDS[place.name][0] if isinstance(place, Option) and place.name in FIELDS else ""
        key = named if named in self.fields else key
        self.errors[key] = in_app_words(Message(problem, remedy) if named and key == named else error)

    def check_age(self, rules: RuleSet) -> None:
        """Says at once, beside the field, what would leave the report without a result."""
        details = {detail_named(field.header): field for group in self.groups for field in group.fields}
        born, scanned = ([self.typed[details[name].key] if name in details else ""] for name in DATES)
        field = details.get("age")
        unit = age_column(rules)[1]
        if fault := age_by_dates(born, scanned, [], unit).fault:
            self.errors.setdefault(details["scan_date"].key if "scan_date" in details else "", sentence(fault))
        elif field and age_by_dates(born, scanned, [self.typed[field.key]], unit).fault:
            age = age_by_dates(born, scanned, [], unit).age
            by_dates = "cannot have been this" if age is None else f"was {age:g}"
            self.errors.setdefault(field.key, f"By the two dates, the age at the scan {by_dates}.")

    def _check(self, field: Field) -> None:
        text, most = self.typed[field.key], _MOST_CHARACTERS.get(field.kind, _MOST_IN_A_LINE)
        if field.kind in ("file", "files"):
            if field.required and not self.uploads(field.key):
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
            if implausible:
                self.questions[AS_TYPED] = "The implausible values are as they were measured. Report them as unusable."
            if not (implausible and self.is_affirmed(AS_TYPED)):
                self.refuse(error, field.key)


def uploads_of(key: str) -> list[Upload]:
    """The files just chosen in a field, or else those kept from the last sending."""
    return _sent_files(key) or (_kept().get(_kept_key()) or {}).get(key, [])


def _sent_files(key: str) -> list[Upload]:
    """A browser sends a field in which nothing was chosen as a file with no name."""
    read: dict[str, list[Upload]] = g.setdefault("uploads", {})
    if key not in read:
        read[key] = [Upload(file.filename or "", file.read()) for file in request.files.getlist(key) if file]
    return read[key]


def _kept_key() -> str:
    """Each tab of a draft keeps its own files."""
    return request.form.get("kept") or (f"{request.args[DRAFT]}{request.path}" if DRAFT in request.args else "")


def _kept() -> RecentItems[dict[str, list[Upload]]]:
    kept: RecentItems[dict[str, list[Upload]]] = current_app.extensions.setdefault(
        "uploads", RecentItems(_MOST_FORMS_KEPT)
    )
    return kept
