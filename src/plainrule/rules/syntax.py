"""The syntax tree of a rule file. Learners build it, the parser reads it, and the writer prints it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, TypeAlias, TypeVar, assert_never

FORMAT = 1
UNDETERMINED = "undetermined"


class Span(NamedTuple):
    """A stretch of the file's text, by character offsets."""

    start: int
    end: int


NOWHERE = Span(0, 0)


@dataclass(frozen=True, slots=True)
class Node:
    span: Span = field(default=NOWHERE, compare=False, repr=False, kw_only=True)


# Formulas


@dataclass(frozen=True, slots=True)
class Number(Node):
    value: float
    unit: str | None = None


@dataclass(frozen=True, slots=True)
class Name(Node):
    name: str


@dataclass(frozen=True, slots=True)
class Chain(Node):
    """Sums and differences, or products and quotients, taken from left to right. A long sum is not a deep one."""

    first: Expression
    steps: tuple[tuple[str, Expression], ...]


@dataclass(frozen=True, slots=True)
class Call(Node):
    """A function of the operator table. `a ^ b` is a call of `^`, and `-a` one of `negative`."""

    function: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Probability(Node):
    """The probability that the deciding rule of `decision` gives to `outcome`."""

    outcome: str
    decision: Name


@dataclass(frozen=True, slots=True)
class Conversion(Node):
    """A change of unit. Only the checker makes these."""

    operand: Expression
    factor: float


Expression: TypeAlias = Number | Name | Chain | Call | Probability | Conversion


# Conditions


class Relation(StrEnum):
    ABOVE = "is above"
    AT_LEAST = "is at least"
    BELOW = "is below"
    AT_MOST = "is at most"
    EQUAL = "is"


@dataclass(frozen=True, slots=True)
class Comparison(Node):
    left: Expression
    relation: Relation
    right: Expression
    unit: str | None = field(default=None, kw_only=True)
    """The unit that both sides are in, once checked."""


@dataclass(frozen=True, slots=True)
class Membership(Node):
    subject: Name
    categories: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Missing(Node):
    subject: Name


@dataclass(frozen=True, slots=True)
class Not(Node):
    term: Condition


@dataclass(frozen=True, slots=True)
class And(Node):
    terms: tuple[Condition, ...]


@dataclass(frozen=True, slots=True)
class Or(Node):
    terms: tuple[Condition, ...]


Condition: TypeAlias = Comparison | Membership | Missing | Not | And | Or


# Statements


class Comment(NamedTuple):
    """A comment, which stands above the `nth` line of its statement or rule that starts with `keyword`."""

    text: str
    keyword: str
    nth: int = 0


@dataclass(frozen=True, slots=True)
class Commented(Node):
    comments: tuple[Comment, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True, slots=True)
class Tool:
    """What made a measurement."""

    name: str
    version: str | None = None
    settings: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        settings = ", ".join(f"{key} {value}" for key, value in self.settings)
        return " ".join(filter(None, [self.name, self.version, settings and f"({settings})"]))


ANY_TOOL = Tool("any tool")


@dataclass(frozen=True, slots=True)
class Parent:
    name: str
    version: str
    sha256: str


@dataclass(frozen=True, slots=True)
class Header(Commented):
    name: str
    version: str
    title: str | None = None
    use: str | None = None
    cautions: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    tool: Tool | None = None
    prevalence: Number | None = None
    """The share of patients that every probability in the file assumes."""
    origin: tuple[tuple[str, str], ...] = ()
    parents: tuple[Parent, ...] = ()
    note: str | None = None


@dataclass(frozen=True, slots=True)
class Source(Commented):
    name: str
    citation: str


@dataclass(frozen=True, slots=True)
class Figure:
    label: str
    value: Number
    interval: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class Validation(Commented):
    method: str
    figures: tuple[Figure, ...] = ()
    cites: tuple[Name, ...] = ()


@dataclass(frozen=True, slots=True)
class Input(Commented):
    """A number, or one of `categories`. A code maps a cell's text to a category, or to None for "missing"."""

    name: str
    label: str | None = None
    unit: str | None = None
    categories: tuple[str, ...] = ()
    plausible: tuple[Number, Number] | None = None
    error: Number | None = None
    codes: tuple[tuple[str, str | None], ...] = ()
    column: str | None = None
    tool: Tool | None = None


@dataclass(frozen=True, slots=True)
class Require(Commented):
    name: str
    when: Condition
    targets: tuple[Name, ...] = ()
    say: str | None = None
    cites: tuple[Name, ...] = ()


@dataclass(frozen=True, slots=True)
class Branch(Node):
    when: Condition | None
    value: Expression


@dataclass(frozen=True, slots=True)
class Define(Commented):
    """The value of the first branch that holds. A plain formula is one branch with no condition."""

    name: str
    label: str | None
    unit: str | None
    branches: tuple[Branch, ...]
    cites: tuple[Name, ...] = ()


@dataclass(frozen=True, slots=True)
class Row(Node):
    categories: tuple[str, ...]
    value: Expression


@dataclass(frozen=True, slots=True)
class Table(Commented):
    name: str
    label: str | None
    unit: str | None
    keys: tuple[Name, ...]
    rows: tuple[Row, ...]
    cites: tuple[Name, ...] = ()


@dataclass(frozen=True, slots=True)
class Density(Node):
    group: str
    mean: Number
    sd: Number


@dataclass(frozen=True, slots=True)
class Likelihood(Commented):
    name: str
    label: str | None
    subject: Name
    densities: tuple[Density, Density]
    cites: tuple[Name, ...] = ()


@dataclass(frozen=True, slots=True)
class Rule(Commented):
    """With no condition, a rule always holds: in a decision it is written `otherwise`."""

    name: str
    when: Condition | None
    outcome: str | None = None
    adds: Expression | None = None
    say: str | None = None
    probabilities: tuple[tuple[str, float], ...] = ()
    support: tuple[int, int] | None = None
    cites: tuple[Name, ...] = ()


class Tone(StrEnum):
    NORMAL = "normal"
    ABNORMAL = "abnormal"


@dataclass(frozen=True, slots=True)
class Outcome(Node):
    name: str
    label: str | None = None
    tone: Tone | None = None


class Kind(StrEnum):
    DECIDE = "decide"
    FINDINGS = "findings"
    SCORE = "score"


@dataclass(frozen=True, slots=True)
class Block(Commented):
    kind: Kind
    name: str
    label: str | None
    rules: tuple[Rule, ...]
    outcomes: tuple[Outcome, ...] = ()
    unit: str | None = None

    @property
    def categories(self) -> tuple[str, ...]:
        """The outcomes of a decision: those declared, else those that its rules name."""
        declared = [outcome.name for outcome in self.outcomes]
        concluded = [rule.outcome for rule in self.rules if rule.outcome is not None]
        weighed = [outcome for rule in self.rules for outcome, _ in rule.probabilities]
        return tuple(dict.fromkeys(declared or concluded + weighed))


@dataclass(frozen=True, slots=True)
class Given(Node):
    name: str
    value: Number | str


@dataclass(frozen=True, slots=True)
class Expectation(Node):
    """What an example should give: a category, a number, or the names of the findings reported."""

    name: str
    value: Number | str | tuple[str, ...]
    about: bool = False
    rule: str | None = None
    needs: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Example(Commented):
    title: str
    given: tuple[Given, ...]
    expectations: tuple[Expectation, ...]


Computed: TypeAlias = Define | Table | Likelihood | Block
Statement: TypeAlias = Source | Validation | Input | Require | Computed | Example
_S = TypeVar("_S")


@dataclass(frozen=True, slots=True)
class RuleFile:
    header: Header
    statements: tuple[Statement, ...]
    opening_comments: tuple[str, ...] = ()
    closing_comments: tuple[str, ...] = ()

    def all(self, kind: type[_S]) -> tuple[_S, ...]:
        return tuple(statement for statement in self.statements if isinstance(statement, kind))


Term: TypeAlias = Expression | Condition


def children(term: Term) -> tuple[Term, ...]:
    match term:
        case Name() | Number():
            return ()
        case Comparison():
            return (term.left, term.right)
        case And() | Or():
            return term.terms
        case Chain():
            return (term.first, *(operand for _, operand in term.steps))
        case Call():
            return term.arguments
        case Membership(subject=only) | Missing(subject=only) | Probability(decision=only):
            return (only,)
        case Conversion():
            return (term.operand,)
        case Not():
            return (term.term,)
        case _:
            assert_never(term)


def walk(*terms: Term) -> Iterator[Term]:
    """Every part of the terms, in reading order."""
    pending = list(reversed(terms))
    while pending:
        term = pending.pop()
        yield term
        pending.extend(reversed(children(term)))


def terms_of(statement: Computed | Require | Rule) -> tuple[Term, ...]:
    """The conditions and formulas that a statement is made of."""
    parts: list[Term | None]
    match statement:
        case Require():
            parts = [statement.when]
        case Rule():
            parts = [statement.when, statement.adds]
        case Define():
            parts = [part for branch in statement.branches for part in (branch.when, branch.value)]
        case Table():
            parts = [*statement.keys, *(row.value for row in statement.rows)]
        case Likelihood():
            parts = [statement.subject]
        case Block():
            parts = [part for rule in statement.rules for part in (rule.when, rule.adds)]
        case _:
            assert_never(statement)
    return tuple(part for part in parts if part is not None)


def names_in(*terms: Term) -> tuple[str, ...]:
    return tuple(dict.fromkeys(term.name for term in walk(*terms) if isinstance(term, Name)))
