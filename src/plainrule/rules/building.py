"""Small pieces of a rule file, for the learners that write one."""

from plainrule.rules import syntax as s


def defined(
    name: str, label: str | None, formula: s.Expression, unit: str | None = None, *, comment: str | None = None
) -> s.Define:
    return s.Define(name, label, unit, (s.Branch(None, formula),), comments=commented("define", comment))


def commented(keyword: str, text: str | None) -> tuple[s.Comment, ...]:
    return tuple(s.Comment(f"# {line}", keyword) for line in (text or "").splitlines())


def count_nodes(expression: s.Expression) -> int:
    """One for every number, name, operation and function that is written.

    >>> count_nodes(s.Chain(s.Number(2), (("+", s.Name("age")), ("-", s.Call("exp", (s.Name("height"),))))))
    6
    """
    return sum(len(part.steps) if isinstance(part, s.Chain) else 1 for part in s.walk(expression))
