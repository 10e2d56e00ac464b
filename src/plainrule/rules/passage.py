"""The clauses that belong to one statement or rule."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from plainrule.rules import syntax as s
from plainrule.rules.clauses import Clause
from plainrule.rules.problems import MistakeError


@dataclass(slots=True)
class Passage:
    """A statement's or a rule's first clause, with those that follow it."""

    head: Clause
    body: list[Clause] = field(default_factory=list)
    damaged: bool = False

    def each(self, keyword: str) -> list[Clause]:
        return [clause for clause in self.body if clause.keyword == keyword]

    def optional(self, keyword: str) -> Any:
        """The value of a clause that may be given once."""
        found = self.each(keyword)
        if len(found) > 1:
            remedy = "join the conditions with `and` or `or`" if keyword == "when" else "keep one of them"
            raise MistakeError(found[1].span, f"`{keyword}` is given twice", remedy)
        return found[0].values[0] if found else None

    def needed(self, keyword: str, sample: str) -> Any:
        if not self.each(keyword):
            message = f"this `{self.head.keyword}` has no `{keyword}`"
            raise MistakeError(self.head.span, message, f"add a line such as `{keyword} {sample}`")
        return self.optional(keyword)

    @property
    def cites(self) -> tuple[s.Name, ...]:
        return tuple(name for clause in self.each("cite") for name in clause.values[0])

    @property
    def place(self) -> dict[str, Any]:
        """The span and comments, as keyword arguments of a statement."""
        seen: Counter[str] = Counter()
        comments = []
        for clause in (self.head, *self.body):
            comments += [s.Comment(text, clause.keyword, seen[clause.keyword]) for text in clause.comments]
            seen[clause.keyword] += 1
        first = self.head.values[0]
        return {"span": first.span if isinstance(first, s.Node) else self.head.span, "comments": tuple(comments)}

    @property
    def worded_place(self) -> dict[str, Any]:
        """The same, for what has a `say` line."""
        return self.place | {"placeholders": tuple(name for clause in self.body for name in clause.placeholders)}
