"""What a selection finds, as plain values. A score is from rows that the search never saw; a fitness is not."""

from dataclasses import dataclass

from plainrule.models.validation.results import Estimate


@dataclass(frozen=True, slots=True)
class Point:
    """A subset of the front that was found on the whole cohort."""

    size: int
    features: tuple[str, ...]
    columns: tuple[str, ...]
    score: Estimate
    """Of the subsets that each fold's own search found within this size."""


@dataclass(frozen=True, slots=True)
class Step:
    """A size or a generation, as a mean over the folds."""

    at: int
    score: Estimate
    search_fitness: float


@dataclass(frozen=True, slots=True)
class Stability:
    feature: str
    share_of_folds: float
    chosen: bool


@dataclass(frozen=True, slots=True)
class Selected:
    method: str
    validation: str
    measure: str
    features_offered: int
    subsets_tried: int
    features: tuple[str, ...]
    columns: tuple[str, ...]
    """The chosen subset, for --use."""
    scores: dict[str, Estimate]
    """Of choosing a subset in this way, by each measure."""
    scores_with_all: dict[str, Estimate]
    chance: dict[str, float]
    """The most that guessing is expected to reach."""
    sizes_in_folds: tuple[int, ...]
    front: tuple[Point, ...]
    by_size: tuple[Step, ...]
    hypervolume: Estimate
    convergence: tuple[Step, ...]
    """The hypervolume after each generation."""
    stability: tuple[Stability, ...]
    stability_index: float | None
    """Nogueira's: 1 if all folds choose alike, and 0 if they agree no more than random subsets would."""

    @property
    def beats_chance(self) -> bool:
        return self.scores[self.measure].low > self.chance[self.measure]
