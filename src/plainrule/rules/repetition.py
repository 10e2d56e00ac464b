"""A statement or rule that is written once, with `for each SIDE in left, right`, and stands for one for each word."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby, product
from typing import Any, NamedTuple, TypeVar

from plainrule.rules import syntax as s
from plainrule.rules.clauses import Passage, text_of
from plainrule.rules.names import PLACEHOLDER
from plainrule.rules.phrases import capitalised
from plainrule.rules.problems import MistakeError

MAX_COPIES = 100

_Item = TypeVar("_Item", bound=s.Commented)
_NAMES, _TEXTS = ("name", "outcome", "categories"), ("label", "title", "say", "text", "column")


class Word(NamedTuple):
    name: str
    label: str | None


class WordList(NamedTuple):
    """One `for each` line."""

    variable: str
    words: tuple[Word, ...]


@dataclass(frozen=True, slots=True, eq=False)
class _Repetition:
    written: Any
    lists: tuple[WordList, ...]

    def copies(self) -> Iterator[Any]:
        variables = [one.variable for one in self.lists]
        for position, words in enumerate(product(*(one.words for one in self.lists))):
            copy = _with_words(self.written, "", dict(zip(variables, words, strict=True)))
            yield replace(copy, copy_of=self, comments=() if position else copy.comments)


def expanded(item: _Item, passage: Passage) -> list[_Item]:
    """All that the passage stands for: the item itself, or a copy for each combination of its `for each` lines."""
    lists = list[WordList]()
    for variable, *words in (clause.values for clause in passage.each("repeat")):
        if variable.name not in set(getattr(item, "name", "").split("_")) - {one.variable for one in lists}:
            remedy = f"use it once in `for each`, and between underscores in the name, as in `{variable.name}_volume`"
            raise MistakeError(variable.span, f"`{variable.name}` does not tell the copies apart", remedy)
        pairs = (word.children for word in words)
        lists.append(WordList(variable.name, tuple(Word(name.name, text_of(label)) for name, label in pairs)))
    if math.prod(len(one.words) for one in lists) > MAX_COPIES:
        raise MistakeError(item.span, f"this stands for over {MAX_COPIES} copies", "split it in two")
    return list(_Repetition(item, tuple(lists)).copies()) if lists else [item]


def folded(items: Sequence[_Item]) -> Iterator[tuple[_Item, tuple[WordList, ...]]]:
    """The items as they were written. Copies of which a program has changed any are given one by one."""
    for source, group in groupby(items, lambda item: item.copy_of):
        copies = list(group)
        if isinstance(source, _Repetition) and copies == list(source.copies()):
            yield source.written, source.lists
        else:
            yield from ((copy, ()) for copy in copies)


def _with_words(value: Any, field: str, words: Mapping[str, Word]) -> Any:
    if isinstance(value, s.Node):
        return replace(value, **{f.name: _with_words(getattr(value, f.name), f.name, words) for f in fields(value)})
    if type(value) is tuple:
        return tuple(_with_words(part, field, words) for part in value)
    if isinstance(value, str) and field in _NAMES:
        return _name(value, words)
    return _text(value, words) if isinstance(value, str) and field in _TEXTS else value


def _name(name: str, words: Mapping[str, Word]) -> str:
    return "_".join(words[part].name if part in words else part for part in name.split("_"))


def _text(text: str, words: Mapping[str, Word]) -> str:
    """
    >>> _text("{SIDE} lobe: {SIDE_centile}", {"SIDE": Word("left", None)})
    'Left lobe: {left_centile}'
    """

    def put_in(match: Any) -> str:
        if word := words.get(match[1]):
            label = word.label or word.name.replace("_", " ")
            return label if match.start() else capitalised(label)
        return f"{{{_name(match[1], words)}}}" if match[1] else str(match[0])

    return PLACEHOLDER.sub(put_in, text)
