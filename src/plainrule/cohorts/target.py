"""What is to be predicted for each row of a cohort: its class, a number, or the time to an event."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from plainrule.arrays import Flags, Floats, Integers
from plainrule.cases.descriptions import Description
from plainrule.cohorts.columns import Column, is_extreme, natural_order, plain_text, typed_column
from plainrule.cohorts.labels import in_sentence, label_for, with_capitals
from plainrule.cohorts.missing import SURE_CODES
from plainrule.engine.cells import BLANKS
from plainrule.errors import PlainruleError
from plainrule.rules.syntax import UNDETERMINED
from plainrule.words import listed

MOST_CLASSES = 20
NO_LABEL = -1

_NO_LABELS = BLANKS | {UNDETERMINED, "unknown", "999", "9999", *map(str, SURE_CODES)}
_YES, _NO = {"1", "yes", "y", "true", "t", "positive", "pos", "present"}, {"0", "no", "n", "false", "f", "absent"}
_HEALTHY = {"control", "controls", "healthy", "normal", "benign", "negative", "neg", "nondemented", "well", "none"}
_HEALTHY |= {"hc", "cn", "nc", "td", "tdc", "ctl", "ctrl"}
_ILL = {"patient", "patients", "case", "disease", "diseased", "ill", "sick", "abnormal", "malignant"}
_VAGUE = {"class", "label", "target", "y", "status", "outcome", "group", "dx", "diagnosis", "severity", "result"}


@dataclass(frozen=True, slots=True)
class TargetClass:
    outcome: str
    """Its name in the rule file."""
    phrase: str
    """Its name inside a sentence."""
    labels: tuple[str, ...]
    """The labels of the table that belong to it."""


@dataclass(frozen=True, slots=True, eq=False)
class ClassTarget:
    """With two classes, the second is the positive one."""

    header: str
    classes: tuple[TargetClass, ...]
    codes: Integers
    """Each row's position in `classes`, or NO_LABEL."""
    illness_known: bool = False
    """Whether the positive class is known to be the ill one, and was not merely the last."""

    @property
    def headers(self) -> tuple[str, ...]:
        return (self.header,)

    @property
    def strata(self) -> Integers:
        return self.codes

    @property
    def content(self) -> bytes:
        return self.codes.astype("<i8").tobytes()

    @property
    def binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def meanings(self) -> dict[str, int]:
        """The position of the class that each outcome stands for."""
        return {category.outcome: code for code, category in enumerate(self.classes)}

    @property
    def counts(self) -> Integers:
        return np.bincount(self.codes, minlength=len(self.classes))

    @property
    def members(self) -> dict[str, Flags]:
        """The rows of each class, under its phrase."""
        return {category.phrase: self.codes == code for code, category in enumerate(self.classes)}

    @property
    def prevalence(self) -> float:
        """The share of the positive class, to the digits that a rule file states."""
        share = float(self.counts[-1] / len(self.codes))
        return round(share, 2 - int(np.ceil(np.log10(min(share, 1 - share)))))

    def rows(self, rows: NDArray[Any]) -> Self:
        return replace(self, codes=self.codes[rows])


@dataclass(frozen=True, slots=True, eq=False)
class NumberTarget:
    quantity: Column
    strata: Integers
    """0 for a row in the lower half of the whole cohort, 1 for one in the upper half, or NO_LABEL."""

    @property
    def header(self) -> str:
        return self.quantity.header

    @property
    def headers(self) -> tuple[str, ...]:
        return (self.header,)

    @property
    def content(self) -> bytes:
        return self.quantity.values.astype("<f8").tobytes()

    @property
    def members(self) -> dict[str, Flags]:
        subject = in_sentence(self.quantity.declared.label or self.header)
        return {f"low {subject}": self.strata == 0, f"high {subject}": self.strata == 1}

    def rows(self, rows: NDArray[Any]) -> Self:
        return replace(self, quantity=self.quantity.rows(rows), strata=self.strata[rows])


@dataclass(frozen=True, slots=True, eq=False)
class TimeTarget:
    """Right-censored follow-up: how long each row was followed, and whether it ended in the event."""

    header: str
    """The column of events."""
    time_header: str
    times: Floats
    unit: str | None
    strata: Integers
    """1 for the event, 0 for censoring, or NO_LABEL if either column leaves the row unknown."""
    phrase: str
    """The event's name inside a sentence."""
    labels: tuple[str, ...]
    """The labels of the table that stand for the event."""
    censoring_labels: tuple[str, ...]

    @property
    def headers(self) -> tuple[str, ...]:
        return self.header, self.time_header

    @property
    def events(self) -> Flags:
        return np.asarray(self.strata == 1)

    @property
    def content(self) -> bytes:
        return self.times.astype("<f8").tobytes() + self.strata.astype("<i8").tobytes()

    @property
    def members(self) -> dict[str, Flags]:
        return {"censored cases": ~self.events, "events": self.events}

    def rows(self, rows: NDArray[Any]) -> Self:
        return replace(self, times=self.times[rows], strata=self.strata[rows])


Target = ClassTarget | NumberTarget | TimeTarget
"""Each kind has `headers`, `strata` to balance folds by, named groups of rows in `members`, and `content` to hash."""

Kind = TypeVar("Kind", bound=Target)
TargetReader = Callable[[str, ArrayLike, Sequence[object], Description], Kind]
"""Reads a target from a column's header, its cells, the labels named as positive, and its description."""


def read_number_or_classes(
    header: str, cells: ArrayLike, positive: Sequence[object], description: Description
) -> NumberTarget | ClassTarget:
    """A number if the column holds one and no label is named as positive, and otherwise classes."""
    if not positive and (number := _read_number(header, cells, description)):
        return number
    if not positive and len(labels := labels_in(cells)[1]) == 1:
        raise PlainruleError(f"`{header}` is always `{labels[0]}`", "name a number or a diagnosis that varies")
    return read_target(header, cells, positive, description)


def _read_number(header: str, cells: ArrayLike, description: Description) -> NumberTarget | None:
    """The column as a number to estimate, unless it holds words, codes or only two values."""
    column = typed_column(header, np.asarray(cells), description, limits=False)
    if not isinstance(column, Column) or column.declared.categories:
        return None
    known = ~np.isnan(column.values)
    if len(np.unique(column.values[known])) <= 2:
        return None
    if is_extreme(column.values[known]):
        raise PlainruleError(f"`{header}` is too large or too small to compute with", "give it in another unit")
    halves = np.full(len(known), NO_LABEL)
    halves[known] = 2 * np.argsort(np.argsort(column.values[known], kind="stable")) // known.sum()
    return NumberTarget(column, halves)


def read_target(header: str, cells: ArrayLike, positive: Sequence[object], description: Description) -> ClassTarget:
    """The classes in a column. With `positive`, there are two: those labels, and all the others."""
    codes, labels = labels_in(cells)
    _check_labels(header, labels)
    ill = named_labels(positive, labels, header) or _ill_label(labels)
    if len(ill) == len(labels):
        raise PlainruleError(f"every label of `{header}` is named as positive", "leave out that of the controls")
    sets = [[label for label in labels if label not in ill], ill] if ill else [[label] for label in labels]
    position = [next(at for at, labels_set in enumerate(sets) if label in labels_set) for label in labels]
    classes = _classes(sets, label_for(description, header), description)
    return ClassTarget(header, classes, np.array([*position, NO_LABEL])[codes], illness_known=bool(ill))


def named_labels(names: Sequence[object], labels: list[str], header: str) -> list[str]:
    """The labels that a user named, one by one or with commas between."""
    known = {label.casefold() for label in labels}
    named = ([text] if text.casefold() in known else text.split(",") for text in map(plain_text, names))
    return list(dict.fromkeys(_find(plain_text(part), labels, header) for parts in named for part in parts))


def labels_in(cells: ArrayLike) -> tuple[Integers, list[str]]:
    """Each row's position among the distinct labels, or NO_LABEL, and those labels. Letter case does not count."""
    codes, distinct = pd.factorize(np.asarray(cells))
    texts = [plain_text(cell) for cell in distinct.tolist()]
    spelt = {text.casefold(): text for text in reversed(texts) if text.casefold() not in _NO_LABELS}
    labels = sorted(spelt.values(), key=natural_order)
    position = {label.casefold(): at for at, label in enumerate(labels)}
    return np.array([*(position.get(text.casefold(), NO_LABEL) for text in texts), NO_LABEL])[codes], labels


def _check_labels(header: str, labels: list[str]) -> None:
    if len(labels) < 2:
        found = f"only one class, `{labels[0]}`" if labels else "no labels"
        raise PlainruleError(f"`{header}` holds {found}; a cohort needs cases of at least two classes")
    if len(labels) > MOST_CLASSES:
        raise PlainruleError(
            f"`{header}` holds {len(labels)} different values, and the limit is {MOST_CLASSES} classes",
            "name a column of diagnoses as the target, or estimate a number with `learn formula`",
        )


def _find(value: str, labels: list[str], header: str) -> str:
    found = next((label for label in labels if label.casefold() == value.casefold()), None)
    if found is None:
        raise PlainruleError(f"`{header}` is never `{value}`; it is {listed(labels, 'or')}")
    return found


def healthy_label(labels: Sequence[str]) -> str | None:
    """The one label that plainly stands for health, if there is just one.

    >>> healthy_label(["AD", "CN", "MCI"]), healthy_label(["1", "2", "3"])
    ('CN', None)
    """
    healthy = [label for label in labels if label.casefold() in _HEALTHY]
    return healthy[0] if len(healthy) == 1 else None


def _ill_label(labels: list[str]) -> list[str]:
    """Among two labels, the one that plainly stands for the illness."""
    if len(labels) == 2:
        for ill, well in (labels, labels[::-1]):
            flags = ill.casefold() in _YES and well.casefold() in _NO | {"-1"}
            if flags or ill.casefold() in _ILL or well.casefold() in _HEALTHY:
                return [ill]
    return []


def _classes(sets: list[list[str]], subject: str, description: Description) -> tuple[TargetClass, ...]:
    levels = {plain_text(code).casefold(): meaning for code, meaning in description.levels.items()}
    subject = in_sentence(subject)

    def phrase(labels: list[str]) -> str:
        meanings = list(dict.fromkeys(levels.get(label.casefold(), label) for label in labels))
        in_words = all(len(meaning) > 1 and meaning[0].isalpha() for meaning in meanings)
        text = listed((in_sentence(meaning).replace("_", " ") if in_words else meaning for meaning in meanings), "or")
        return with_capitals(text) if in_words else f"{subject} {text}"

    phrases, outcomes = list(map(phrase, sets)), [labels[0] for labels in sets]
    flags = len(sets) == 2 and outcomes[0].casefold() in _NO and outcomes[1].casefold() in _YES
    if any(len(labels) > 1 for labels in sets):
        outcomes = ["negative", "positive"]
    elif flags and not levels and subject.casefold() not in _VAGUE:
        phrases = [f"no {subject}", subject]
    return tuple(map(TargetClass, outcomes, phrases, map(tuple, sets)))
