"""Which rule sets are, for a patient, the same as another or built on it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from plainrule.engine import RuleSet
from plainrule.rules import syntax as s


class Edition(NamedTuple):
    """One content under a name and version. The text is kept as it was hashed."""

    name: str
    version: str
    text: str
    sha256: str

    @classmethod
    def of(cls, rules: RuleSet) -> "Edition":
        return cls(rules.name, rules.version, rules.text, rules.sha256)

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def rules(self) -> RuleSet:
        return parsed(self.text, self.name)

    def holds(self, rules: RuleSet) -> bool:
        """Whether this is that content, even if a later formatter lays the text out in another way."""
        return self.name == rules.name and (self.text == rules.text or self.rules == rules)


def ordinal(version: str) -> tuple[int, ...]:
    """A version's place among others.

    >>> ordinal("1.10.0") > ordinal("1.9.2")
    True
    """
    return tuple(map(int, version.split(".")))


def is_copy(rules: RuleSet, original: Edition) -> bool:
    """Whether the two differ only in layout, comments, examples, name, version and lineage."""
    if original.sha256 == rules.sha256:
        return True
    # Looking for the names first spares each report the parsing of every withdrawn text.
    named = all(name in original.text for name in rules.plan.inputs)
    return named and _substance(rules.file) == _substance(original.rules.file)


def stems_from(rules: RuleSet, original: Edition, known: Callable[[], Iterable[Edition]] = tuple) -> bool:
    """Whether it is a copy of `original`, or its `parent` lines or imports lead there. A withdrawal stops all such.

    A later version under the same name is what replaces a withdrawn one, so the line ends at it. `known` gives the
    texts in which a parent's own parents are looked up.
    """
    return any(descends_from(part, original, known) for part in (rules, *imports_of(rules)))


def imports_of(rules: RuleSet) -> list[RuleSet]:
    """All that it imports, directly or not."""
    return [parsed(checked.text, checked.file.header.name) for checked in rules.checked.imports]


def descends_from(rules: RuleSet, original: Edition, known: Callable[[], Iterable[Edition]]) -> bool:
    """A parent's imports are not followed: a child has only the imports that it states."""
    if is_copy(rules, original):
        return True
    texts = {edition.sha256: edition for edition in known()} if rules.file.header.parents else {}
    pending = [rules]
    while pending:
        child = pending.pop()
        if is_copy(child, original):
            return True
        parents = child.file.header.parents
        if _succeeds(child.file.header, original) or any(_succeeds(one, original) for one in parents):
            continue
        if any(one.sha256 == original.sha256 or f"{one.name}@{one.version}" == original.label for one in parents):
            return True
        pending += [texts.pop(one.sha256).rules for one in parents if one.sha256 in texts]
    return False


def _succeeds(other: s.Header | s.Parent, original: Edition) -> bool:
    adapted = isinstance(other, s.Header) and dict(other.origin).get("method") == "adapt"
    return other.name == original.name and _is_later(other.version, original.version) and not adapted


def _is_later(stated: str, version: str) -> bool:
    """A `parent` line may state any word as a version."""
    return all(part.isdecimal() for part in stated.split(".")) and ordinal(stated) > ordinal(version)


def _substance(file: s.RuleFile) -> list[s.Header | s.Statement]:
    parts: list[s.Header | s.Statement] = [
        replace(file.header, name="", version="", origin=(), parents=(), comments=())
    ]
    for statement in file.statements:
        if isinstance(statement, s.Import) and statement.file:
            parts += _substance(statement.file)
        elif isinstance(statement, s.Block):
            rules = tuple(replace(rule, comments=()) for rule in statement.rules)
            parts.append(replace(statement, comments=(), rules=rules))
        elif not isinstance(statement, s.Example):
            parts.append(replace(statement, comments=()))
    return parts


def parsed(text: str, name: str) -> RuleSet:
    """Kept under its canonical text too, which differs from a file's own where that has imports."""
    kept = _kept(text, name)
    if not kept:
        kept.append(RuleSet.parse(text, name))
        _kept(kept[0].text, name)[:] = kept
    return kept[0]


@lru_cache(maxsize=32)
def _kept(text: str, name: str) -> list[RuleSet]:
    return []
