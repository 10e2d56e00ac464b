"""The part of a form that holds a list, such as of nodules. Buttons add and remove items, with no script."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from plainrule.engine import RuleSet, Trace
from plainrule.engine.explained import Explained, Item
from plainrule.engine.items import MAX_ITEMS
from plainrule.rules.phrases import capitalised
from plainrule.web.drafts import EDIT, entered
from plainrule.web.fields import Field, as_typed, input_fields
from plainrule.web.forms import Button, FieldGroup, Form

Cells = dict[str, object]
_NONE = "none"


@dataclass(frozen=True, slots=True)
class _Row:
    key: str
    id: Field
    fields: dict[str, Field]
    """By the input's name."""
    lists: list["ListFields"]
    item: Item | None
    """What the report that is being corrected has in this row."""


class ListFields:
    """Rows are numbered for good, so that what was typed stays with its item when another is removed."""

    def __init__(
        self, rules: RuleSet, name: str, prefix: str, holder: Explained | None, first_ids: Sequence[str] = ("1",)
    ) -> None:
        self._rules, self._level, self._key = rules, rules.lists[name], f"{prefix}-{name}"
        self._sent = entered()
        self._word = self._level.declared.item.replace("_", " ")
        self._before = holder.items[name] if holder else None
        self._first_ids = [item.id for item in self._before or ()] if holder else first_ids
        self._rows: list[_Row] = []
        for number in self._numbers():
            self._rows.append(self._row(number))
        choices = [("", "Not known"), (_NONE, "There are none")]
        self._empty = Field(f"{self._key}-empty", f"No {self._word} is entered", "choice", choices=choices)

    def _numbers(self) -> list[int]:
        sent, edit = self._sent.get(f"{self._key}-rows"), self._sent.get(EDIT)
        first = range(1, len(self._first_ids) + 1)
        numbers = list(first if sent is None else dict.fromkeys(map(int, re.findall(r"[1-9][0-9]{0,5}", sent))))
        if edit == f"add {self._key}":
            numbers.append(max([len(self._before or ()), *numbers]) + 1)
        return [number for number in numbers if edit != f"remove {self._key}-{number}"][:MAX_ITEMS]

    def _row(self, number: int) -> _Row:
        key, before = f"{self._key}-{number}", self._before or ()
        item = before[number - 1] if number <= len(before) else None
        first_id = self._first_ids[number - 1] if number <= len(self._first_ids) else str(number)
        id = Field(f"{key}-id", "Name or number", required=True, default=first_id)
        fields = {name: replace(field, key=f"{key}-{field.key}") for name, field in input_fields(self._level).items()}
        inner = [name for name, level in self._rules.lists.items() if level.parent == self._level.declared.name]
        # A new visit starts with the lesions of the one above it, but with none of their values.
        ids = [above.ids() for above in self._rows[-1].lists] if self._rows else [["1"] for _ in inner]
        lists = [ListFields(self._rules, name, key, item, first) for name, first in zip(inner, ids, strict=True)]
        return _Row(key, id, fields, lists, item)

    def ids(self) -> list[str]:
        return [self._sent.get(row.id.key, row.id.default).strip() for row in self._rows]

    def group(self) -> FieldGroup:
        declared, edit = self._level.declared, self._sent.get(EDIT, "")
        rows = [
            FieldGroup(
                capitalised(f"{self._word} {id}"),
                [row.id, *row.fields.values()],
                groups=[inner.group() for inner in row.lists],
                button=Button(f"Remove {self._word} {id}", f"remove {row.key}"),
                focus=edit == f"add {self._key}" and row is self._rows[-1],
            )
            for row, id in zip(self._rows, self.ids(), strict=True)
        ]
        return FieldGroup(
            declared.label or capitalised(declared.name.replace("_", " ")),
            [] if rows else [self._empty],
            groups=rows,
            button=Button(f"Add {'another' if rows else 'one'} {self._word}", f"add {self._key}"),
            hidden={f"{self._key}-rows": " ".join(row.key.rpartition("-")[2] for row in self._rows)},
            focus=edit.rpartition("-")[0] == f"remove {self._key}",
        )

    def given(self) -> Iterator[tuple[str, str]]:
        """What the fields hold at first, where a report is being corrected."""
        yield self._empty.key, _NONE if self._before == () else ""
        for row in self._rows:
            if row.item:
                yield row.id.key, row.item.id
                yield from ((row.fields[name].key, as_typed(row.item, name)) for name in row.item.readings)
            for inner in row.lists:
                yield from inner.given()

    def is_changed(self, form: Form) -> bool:
        if [row.item for row in self._rows] != list(self._before or ()):
            return True
        keys = [field.key for row in self._rows for field in (row.id, *row.fields.values())] or [self._empty.key]
        inner = (inner for row in self._rows for inner in row.lists)
        return any(map(form.is_changed, keys)) or any(fields.is_changed(form) for fields in inner)

    def cells(self, form: Form) -> list[Cells] | None:
        """The list as a case holds it. What is wrong with an item as a whole goes beside its name."""
        if not self._rows:
            return [] if form.typed[self._empty.key] == _NONE else None
        ids = [id.casefold() for id in self.ids()]
        for at, row in enumerate(self._rows):
            if ids[at] in ids[:at]:
                form.errors[row.id.key] = f"Another {self._word} has this name."
            elif not (row.item or row.lists or form.holds(row.fields.values())):
                form.errors[row.id.key] = f"Nothing is entered for this {self._word}. Fill it in, or remove it."
        return [self._item_cells(row, form) for row in self._rows]

    def _item_cells(self, row: _Row, form: Form) -> Cells:
        cells: Cells = {self._level.declared.item: form.typed[row.id.key]}
        for name, field in row.fields.items():
            reading = row.item.readings.get(name) if row.item and not form.is_changed(field.key) else None
            # A cell that gave no number stays under its own header, which may state another unit.
            header = reading.header if reading and row.item and row.item.number(name) is None else field.header
            cells |= {header: form.typed[field.key]} if form.typed[field.key] else {}
        return cells | list_values(row.lists, form)

    @property
    def name(self) -> str:
        return self._level.declared.name


def list_fields(rules: RuleSet, trace: Trace | None = None) -> list[ListFields]:
    """For each of the patient's lists. With a trace, they start as it has them."""
    return [ListFields(rules, name, "list", trace) for name, level in rules.lists.items() if not level.parent]


def list_values(lists: Sequence[ListFields], form: Form) -> Cells:
    return {fields.name: fields.cells(form) for fields in lists}
