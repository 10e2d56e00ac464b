"""The syntax tree of a rule file. Learners build it, the parser reads it, and the writer prints it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, TypeAlias, TypeVar, assert_never

FORMAT = 2
"""The newest format. A file keeps the meaning of the format that it states."""
DATE = "calendar date"
"""The unit of a date, which is held as a number of days since 1970-01-01."""
YES_OR_NO = ("yes", "no")
UNDETERMINED = "undetermined"
HEADLINE_VALUES = frozenset({"estimate", "probability"})
"""The names of what a model concludes, however plain its formula."""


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


@dataclass(frozen=True, slots=True, kw_only=True)
class Steps(Chain):
    """`1 for each full 5 mmHg of systolic above 120 mmHg`: the weight, times the count that `steps.py` spells out."""

    subject: Name
    step: Number | None
    """None for a doubling or, if `falling`, a halving."""
    origin: Number
    low: Number | None
    high: Number | None
    falling: bool
    whole: bool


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


class Fold(StrEnum):
    """How an aggregate takes one value from the items of a list."""

    COUNT = "count"
    SUM = "sum"
    LARGEST = "largest"
    SMALLEST = "smallest"
    RANK = "rank"  # one more than the number of items that are strictly higher by the keys
    HIGHEST = "highest"  # the value of the item that is highest by the keys
    LOWEST = "lowest"
    FIRST = "first"  # the value at that place of an ordered list
    PREVIOUS = "previous"
    LATEST = "latest"


@dataclass(frozen=True, slots=True)
class Aggregate(Node):
    """One value from the items of a list. `value`, `keys` and `where` are read on each item in turn.

    Once checked, it is the whole formula of a step, `value` is a name, and `items` is the list's word for one item.
    """

    fold: Fold
    value: Expression | None = None
    items: str | None = None
    keys: tuple[Name, ...] = ()
    where: Condition | None = None
    earlier: bool = False
    """Whether only the items before this one count."""


Expression: TypeAlias = Number | Name | Chain | Call | Probability | Conversion | Aggregate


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
    """The unit that both sides are in, once checked. `is before` and `is after` have the unit `DATE` from the start."""


@dataclass(frozen=True, slots=True)
class Quantified(Comparison):
    """`any`, `no` or `every` item `has (...)`, as a comparison of the count of those that do, or that do not."""

    word: str = field(kw_only=True)


@dataclass(frozen=True, slots=True)
class Membership(Node):
    subject: Name
    categories: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Includes(Membership):
    """Whether any of the categories is among the choices of an input that takes several."""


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
class Between(And):
    """`x is between a and b`: at least `a`, and at most `b`."""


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
    copy_of: object = field(default=None, compare=False, repr=False, kw_only=True)
    """What was written with `for each WORD in ...`, if this is one of its copies. `repetition.py` reads it."""


class Concept(NamedTuple):
    """A code of a terminology: LOINC, SNOMED or RadLex."""

    system: str
    code: str


@dataclass(frozen=True, slots=True)
class Valued(Commented):
    each: str | None = field(default=None, kw_only=True)
    """The item, such as `nodule`, that has one such value each. None for a value of the patient."""
    concepts: tuple[Concept, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True, slots=True)
class Worded(Commented):
    placeholders: tuple[Name, ...] = field(default=(), compare=False, repr=False, kw_only=True)
    """Where each `{name}` of the `say` line stands in the file."""


@dataclass(frozen=True, slots=True)
class Tool:
    """What made a measurement."""

    name: str
    version: str | None = None
    settings: tuple[tuple[str, str], ...] = ()
    pipeline: str | None = field(default=None, repr=False)
    """Settled when a case is read, and logged with it. Without one, the name and settings alone must match."""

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
    based_on_images: bool = False


@dataclass(frozen=True, slots=True)
class Import(Commented):
    name: str
    version: str
    sha256: str | None = None
    """The content that the author insists on, if any."""
    file: RuleFile | None = None
    """What was imported, once it has been found."""


@dataclass(frozen=True, slots=True)
class ItemList(Commented):
    """A list such as `nodules`, of the `item` `nodule`. With `each`, every such item has a list of its own."""

    name: str
    label: str | None
    item: str
    each: str | None = None
    order: Name | None = None
    """The input that puts the items in order."""


@dataclass(frozen=True, slots=True)
class Chart(Commented):
    """Asks a report to draw a value over its ordered list."""

    subject: Name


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
class Input(Valued):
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
    yes_or_no: bool = False
    several: bool = False
    """Whether a case can have any number of the categories."""
    equivalence: tuple[Number, Number] | None = None
    """One amount of the substance in two kinds of unit, such as 1 mg/dL and 88.4 umol/L."""
    optional: bool = False
    """Whether the file words this input's absence itself, so that nobody is warned of it. It changes no result."""
    margin: Name | None = None
    """An input that gives, as a share, how much further this one may be out in a given case."""


@dataclass(frozen=True, slots=True)
class Require(Worded):
    name: str
    when: Condition
    targets: tuple[Name, ...] = ()
    say: str | None = None
    cites: tuple[Name, ...] = ()
    each: str | None = None


@dataclass(frozen=True, slots=True)
class Promise(Commented):
    """A `never` statement: a condition that no case meets, for `check` to prove. It changes no result."""

    name: str
    when: Condition


@dataclass(frozen=True, slots=True)
class Branch(Node):
    when: Condition | None
    value: Expression


@dataclass(frozen=True, slots=True)
class Define(Valued):
    """The value of the first branch that holds. A plain formula is one branch with no condition."""

    name: str
    label: str | None
    unit: str | None
    branches: tuple[Branch, ...]
    cites: tuple[Name, ...] = ()
    bands: Name | None = None
    """What the branches are a ladder over, if they were written as `bands`."""

    @property
    def aggregate(self) -> Aggregate | None:
        first = self.branches[0]
        return first.value if first.when is None and isinstance(first.value, Aggregate) else None


@dataclass(frozen=True, slots=True)
class Row(Node):
    categories: tuple[str, ...]
    value: Expression


@dataclass(frozen=True, slots=True)
class Table(Valued):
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
class Series(Node):
    """One number for each of a norm's ages, or one for them all. With a `category`, it holds for that alone."""

    numbers: tuple[Number, ...]
    category: str | None = None

    @classmethod
    def of(cls, values: Iterable[float], unit: str | None = None, category: str | None = None) -> Series:
        *most, last = map(float, values)
        return cls((*map(Number, most), Number(last, unit)), category)

    @property
    def values(self) -> tuple[float, ...]:
        return tuple(number.value for number in self.numbers)


@dataclass(frozen=True, slots=True)
class Scaling(Node):
    """How a norm's median follows head size: by `slope` for each unit of log(size / usual)."""

    size: Name
    usual: Number
    slope: float


@dataclass(frozen=True, slots=True)
class Norm(Commented):
    """How a measurement is distributed in healthy people. `norms.py` has the arithmetic."""

    subject: Name
    age: Name
    sex: Name | None
    ages: Series
    medians: tuple[Series, ...]
    spreads: tuple[Series, ...]
    skew: float | None = None
    scaling: Scaling | None = None
    corrected: Series | None = None
    widened: Series | None = None
    uncertainty: Series | None = None
    cites: tuple[Name, ...] = ()
    when: Membership | None = None
    """The category, such as a measuring tool, that these curves are for."""
    others: tuple[Norm, ...] = ()
    """The same measurement's curves for other categories."""

    @property
    def variants(self) -> tuple[Norm, ...]:
        return (replace(self, others=()), *self.others) if self.others else (self,)

    @property
    def name(self) -> str:
        return self.names.z

    @property
    def names(self) -> NormNames:
        return NormNames.of(self.subject.name)


class NormNames(NamedTuple):
    """The values that a norm gives, in the order in which they are computed."""

    expected: str
    spread: str
    z: str
    centile: str

    @classmethod
    def of(cls, subject: str) -> NormNames:
        return cls(*(f"{subject}_{part}" for part in cls._fields))


@dataclass(frozen=True, slots=True)
class Recommendation(Node):
    """What to do, and the earliest and latest time for it, which may be one, counted from the date `after`."""

    text: str
    within: tuple[Number, Number] | None = None
    after: Name | None = None


@dataclass(frozen=True, slots=True)
class Rule(Worded):
    """With no condition, a rule always holds: in a decision it is written `otherwise`."""

    name: str
    when: Condition | None
    outcome: str | None = None
    adds: Expression | None = None
    say: str | None = None
    probabilities: tuple[tuple[str, float], ...] = ()
    support: tuple[int, int] | None = None
    cites: tuple[Name, ...] = ()
    recommendations: tuple[Recommendation, ...] = ()
    title: str | None = None
    """A report's heading, in place of the outcome's wording."""


class Tone(StrEnum):
    NORMAL = "normal"
    ABNORMAL = "abnormal"


@dataclass(frozen=True, slots=True)
class Outcome(Node):
    name: str
    label: str | None = None
    tone: Tone | None = None
    concepts: tuple[Concept, ...] = ()


class Kind(StrEnum):
    DECIDE = "decide"
    FINDINGS = "findings"
    SCORE = "score"


@dataclass(frozen=True, slots=True)
class Block(Valued):
    kind: Kind
    name: str
    label: str | None
    rules: tuple[Rule, ...]
    outcomes: tuple[Outcome, ...] = ()
    unit: str | None = None
    bands: Name | None = None
    """What the rules are a ladder over, if they were written as `bands`."""
    first_rule_wins: bool = False
    """Whether the author says that the rules overlap on purpose. It changes no result."""

    @property
    def categories(self) -> tuple[str, ...]:
        """The outcomes of a decision: those declared, else those that its rules name."""
        declared = [outcome.name for outcome in self.outcomes]
        concluded = [rule.outcome for rule in self.rules if rule.outcome is not None]
        weighed = [outcome for rule in self.rules for outcome, _ in rule.probabilities]
        return tuple(dict.fromkeys(declared or concluded + weighed))


@dataclass(frozen=True, slots=True)
class Group(Node):
    """A class of the reference cohort. The controls are the one whose tone is normal."""

    name: str
    cases: int
    tone: Tone | None = None


@dataclass(frozen=True, slots=True)
class Summary(Node):
    """A number's 10th, 50th and 90th centiles in one group, or how many of the group have each category."""

    name: str
    group: str
    centiles: tuple[float, ...] = ()
    counts: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True, slots=True)
class Trend(Node):
    """Within a group, `name` changes by this much for each `step` of the covariate, or for that category of it."""

    name: str
    covariate: str
    change: Number
    step: Number | str


@dataclass(frozen=True, slots=True)
class Reference(Commented):
    """The cohort that a rule set was made on, as summaries. No rule reads it; new batches are compared with it."""

    description: str
    groups: tuple[Group, ...]
    summaries: tuple[Summary, ...]
    trends: tuple[Trend, ...] = ()
    cites: tuple[Name, ...] = ()

    @property
    def controls(self) -> Group | None:
        return next((group for group in self.groups if group.tone is Tone.NORMAL), None)


@dataclass(frozen=True, slots=True)
class Given(Node):
    name: str
    value: Number | str


@dataclass(frozen=True, slots=True)
class GivenItem(Node):
    """An item of an example, within the nearest one above that can hold it. With no id, `name` is an empty list."""

    name: str
    id: str | None
    given: tuple[Given, ...] = ()


@dataclass(frozen=True, slots=True)
class Expectation(Node):
    """What an example should give: a category, a number, or the names of the findings reported."""

    name: str
    value: Number | str | tuple[str, ...]
    about: bool = False
    rule: str | None = None
    needs: tuple[str, ...] = ()
    of: tuple[tuple[str, str], ...] = ()
    """The item and id that the value belongs to, then those of the item that holds it."""
    bound: Relation | None = None
    """With `is at least` or `is at most`, the value is that end of the bounds."""


@dataclass(frozen=True, slots=True)
class Example(Commented):
    title: str
    given: tuple[Given, ...]
    expectations: tuple[Expectation, ...]
    items: tuple[GivenItem, ...] = ()


Computed: TypeAlias = Define | Table | Likelihood | Block
Statement: TypeAlias = (
    Import | Source | Validation | Reference | ItemList | Input | Require | Computed | Norm | Chart | Promise | Example
)
_S = TypeVar("_S")


@dataclass(frozen=True, slots=True)
class RuleFile:
    header: Header
    statements: tuple[Statement, ...]
    opening_comments: tuple[str, ...] = ()
    closing_comments: tuple[str, ...] = ()
    format: int = 1

    @property
    def imported(self) -> tuple[RuleFile, ...]:
        """Every file that this one imports, directly or not, each once and after those that it imports itself."""
        found: dict[str, RuleFile] = {}

        def visit(file: RuleFile) -> None:
            for item in file.statements:
                if isinstance(item, Import) and item.file and item.name not in found:
                    visit(item.file)
                    found[item.name] = item.file

        if self.format > 1:
            visit(self)
        return tuple(found.values())

    @property
    def in_scope(self) -> tuple[Statement, ...]:
        """The statements that imports bring, and then the file's own. Examples and evidence stay with their file."""
        private = Example | Promise | Validation | Reference | Import
        brought = (item for file in self.imported for item in file.statements if not isinstance(item, private))
        return (*brought, *self.statements)

    def with_imports_inlined(self) -> RuleFile:
        """The same rules in one file, for a program that has to change what is imported."""
        headers = [self.header, *(file.header for file in self.imported)]
        header = replace(
            self.header,
            cautions=tuple(dict.fromkeys(text for one in headers for text in one.cautions)),
            limits=tuple(text for one in headers for text in one.limits),
        )
        return replace(self, header=header, statements=tuple(x for x in self.in_scope if not isinstance(x, Import)))

    def all(self, kind: type[_S]) -> tuple[_S, ...]:
        """The statements of one kind that are in scope."""
        return tuple(statement for statement in self.in_scope if isinstance(statement, kind))

    @property
    def based_on_images(self) -> bool:
        """Whether a report is to be read with images. Format 1 could not say, and its reports all are."""
        return self.format == 1 or self.header.based_on_images

    @property
    def reference(self) -> Reference | None:
        return next(iter(self.all(Reference)), None)

    @property
    def computed(self) -> list[tuple[str, Computed | Norm]]:
        """Every name that the file computes, with the statement that does."""
        return [
            (name, item)
            for item in self.in_scope
            if isinstance(item, Computed | Norm)
            for name in (item.names if isinstance(item, Norm) else [item.name])
        ]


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
        case Aggregate():
            return tuple(part for part in (term.value, *term.keys, term.where) if part is not None)
        case _:
            assert_never(term)


def walk(*terms: Term) -> Iterator[Term]:
    """Every part of the terms, in reading order."""
    pending = list(reversed(terms))
    while pending:
        term = pending.pop()
        yield term
        pending.extend(reversed(children(term)))


def terms_of(statement: Computed | Norm | Require | Rule) -> tuple[Term, ...]:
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
        case Norm():
            size = statement.scaling.size if statement.scaling else None
            parts = [statement.subject, statement.age, statement.sex, size, statement.when]
        case Block():
            parts = [part for rule in statement.rules for part in (rule.when, rule.adds)]
        case _:
            assert_never(statement)
    return tuple(part for part in parts if part is not None)


def names_in(*terms: Term) -> tuple[str, ...]:
    return tuple(dict.fromkeys(term.name for term in walk(*terms) if isinstance(term, Name)))
