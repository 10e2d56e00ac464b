"""What a card reports beside a model's performance, as plain values: cohort, sample size, weights and repeats."""

from dataclasses import dataclass, field

FEWEST_PEOPLE = 5
"""No count of fewer people than this is shown, nor can one be worked out from the others."""


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Rival:
    """A simple model, on the cases that ours answered. `lead` is how much better ours does in `measure`."""

    name: str
    detail: str
    measure: str
    lead: Estimate

    @property
    def beaten(self) -> bool:
        return self.lead.low > 0

    @property
    def title(self) -> str:
        return f"{self.name} ({self.detail})" if self.detail else self.name


@dataclass(frozen=True, slots=True)
class Characteristic:
    """A column of the cohort. Each tuple has an entry for each group, which is None where it is withheld."""

    label: str
    unit: str | None
    quartiles: tuple[tuple[float, float, float] | None, ...]
    """Empty for categories."""
    counts: tuple[tuple[str, tuple[int | None, ...]], ...]
    """The cases in each category, and those with a gap. Rare ones are merged."""


@dataclass(frozen=True, slots=True)
class CohortTable:
    groups: tuple[tuple[str, int], ...]
    """The whole cohort and then each outcome, with their cases."""
    characteristics: tuple[Characteristic, ...]
    not_shown: int
    """How many more columns could have been described."""


@dataclass(frozen=True, slots=True)
class Criterion:
    aim: str
    people: int
    """How many people it takes."""
    people_if_weak: int | None = None
    """How many it takes for a model that explains 15% of what can be explained."""


@dataclass(frozen=True, slots=True)
class SampleSize:
    """Whether a cohort is large enough to develop a model or, with no `parameters`, to evaluate one."""

    people: int
    events: int | None
    """The people with the rarest outcome. None for a number."""
    criteria: tuple[Criterion, ...]
    parameters: int | None = None
    """Of all the candidate predictors: one for a number, and one for each category but the first."""
    per_parameter: float | None = None
    """Events for each parameter or, for a number, people."""
    r2: float | None = None
    """The R² that the criteria assume, which is Cox and Snell's for events."""
    r2_is_held_out: bool = False
    needed: int = field(init=False)
    is_enough: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "needed", max(criterion.people for criterion in self.criteria))
        object.__setattr__(self, "is_enough", self.people >= self.needed)


@dataclass(frozen=True, slots=True)
class Weight:
    """In log odds or, for a time to an event, log hazard."""

    label: str
    written: float
    refitted: Estimate | None
    """Without shrinkage. None where the cohort cannot bound it."""
    opposite: bool = False
    """Whether the column alone points the other way."""


@dataclass(frozen=True, slots=True)
class Spread:
    """A figure in each repeat of the cross-validation. The first is the one that the card reports."""

    measure: str
    values: tuple[float, ...]
    mean: float
