"""Repeated cross-validation, with intervals and a test that allow for the training rows that its folds share."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from statistics import fmean
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import t
from sklearn import config_context
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped,unused-ignore]

from plainrule.arrays import Integers
from plainrule.cohorts.folds import held_out_rows
from plainrule.cohorts.study import Study
from plainrule.errors import Option, PlainruleError, UsageError
from plainrule.models.validation.intervals import proportion
from plainrule.models.validation.reporting import Estimate, Spread
from plainrule.parallel import run_all

MOST_ROWS = 20_000
MOST_CELLS = 10_000_000

_T = TypeVar("_T")
_thread_pools = cache(ThreadpoolController)


class ProgressCounter(Protocol):
    """Passes on the items of a long job, given how many there are and what they are called."""

    def __call__(self, items: Iterable[_T], total: int, unit: str) -> Iterable[_T]: ...


def unwatched(items: Iterable[_T], total: int, unit: str) -> Iterable[_T]:
    return items


@dataclass(frozen=True, slots=True)
class Resampling:
    folds: int = 5
    repeats: int = 2
    seed: int = 0
    jobs: int | None = None
    """All cores by default. No result depends on it."""

    @property
    def description(self) -> str:
        return f"nested {self.folds}-fold cross-validation" + (f", {self.repeats} repeats" if self.repeats > 1 else "")

    def held_out(self, study: Study) -> list[Integers]:
        """The held-out rows of every fold, repeat after repeat. The first repeat's are those of `learn`."""
        study.check_learnable()
        if len(study) > MOST_ROWS or len(study) * len(study.columns) > MOST_CELLS:
            raise PlainruleError(
                f"{len(study):,} rows of {len(study.columns):,} columns are over the limit of "
                f"{MOST_ROWS:,} rows and {MOST_CELLS:,} cells",
                "narrow the cohort with " + Option("where") + " or " + Option("use"),
            )
        most = min(people_by_class(study))
        if not 2 <= self.folds <= most:
            raise UsageError(
                Option("folds") + f" is from 2 to {most} here, since every fold needs a case of the rarest class"
            )
        return [rows for repeat in range(self.repeats) for rows in held_out_rows(study, self.folds, self.seed + repeat)]

    def run(self, tasks: Sequence[Callable[[], _T]]) -> Iterator[_T]:
        """The tasks' results, in order."""
        return run_all([partial(on_one_thread, task) for task in tasks], self.jobs)

    def estimate(self, by_fold: ArrayLike, people: int) -> Estimate:
        """The mean of a measure from 0 to 1. Folds may agree by luck, so it is never surer than a share of `people`."""
        mean, error = float(np.asarray(by_fold).mean()), self._error(by_fold)
        reach = error * float(t.ppf(0.975, np.size(by_fold) - 1))
        least = proportion(np.arange(people) < round(mean * people), np.arange(people))
        assert least
        return Estimate(mean, max(0.0, min(mean - reach, least.low)), min(1.0, max(mean + reach, least.high)))

    def difference(self, by_fold: ArrayLike, people: int) -> tuple[Estimate, float]:
        """The mean of two models' differences, and its two-sided p. The error is at least one person's worth."""
        mean, error, freedom = (
            float(np.asarray(by_fold).mean()),
            max(self._error(by_fold), 1 / people),
            np.size(by_fold) - 1,
        )
        reach = error * float(t.ppf(0.975, freedom))
        return Estimate(mean, mean - reach, mean + reach), float(2 * t.sf(abs(mean) / error, freedom))

    def _error(self, by_fold: ArrayLike) -> float:
        """Nadeau and Bengio's (2003) corrected standard error, which no number of repeats brings to zero."""
        return math.sqrt((1 / np.size(by_fold) + 1 / (self.folds - 1)) * float(np.var(np.asarray(by_fold), ddof=1)))


def spreads(repeats: Sequence[Mapping[str, Estimate | None]]) -> tuple[Spread, ...]:
    """Of each measure that every repeat has. There is no interval: a repeat adds no people, so it adds no certainty."""
    found = {name: tuple(figure.value for one in repeats if (figure := one.get(name))) for name in repeats[0]}
    return tuple(
        Spread(name, values, fmean(values)) for name, values in found.items() if len(values) == len(repeats) > 1
    )


def on_one_thread(task: Callable[[], _T]) -> _T:
    """The order of a threaded sum depends on the number of threads, and a result must not."""
    with _thread_pools().limit(limits=1), config_context(assume_finite=True, skip_parameter_validation=True):
        return task()


def people_by_class(study: Study) -> list[int]:
    return [len(np.unique(study.people[study.target.codes == code])) for code in range(len(study.target.classes))]


def people_behind(study: Study, measure: str) -> int:
    """How many people a measure rests on. One that weighs the classes alike is as weak as the rarest of them."""
    people = people_by_class(study)
    measures = {"accuracy": study.head_count}
    if study.target.binary:
        measures |= {"specificity": people[0]} | dict.fromkeys(["recall", "precision", "f1"], people[1])
    return measures.get(measure, min(people) * len(people))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them is held.

    >>> [round(p, 2) for p in holm([0.01, 0.04, 0.03])]
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    rising = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, value) for value in rising[np.argsort(order)].tolist()]
