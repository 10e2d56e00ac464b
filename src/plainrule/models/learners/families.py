"""The one table of learner families, which the command line and `auto` both read. It imports no learner."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from plainrule.models.learners.base import Classifier


@dataclass(frozen=True, slots=True)
class Setting:
    """A parameter of an estimator, offered as an option of its command."""

    name: str
    kind: Literal["count", "seconds", "switch", "columns"]
    help: str


@dataclass(frozen=True, slots=True)
class Family:
    name: str
    estimator: str
    """Its name in `plainrule.models`."""
    summary: str
    example: str
    settings: tuple[Setting, ...] = ()
    takes_use_as: str | None = None
    """The parameter that is given the columns named by --use."""
    competes: bool = True
    """Whether `auto` tries it."""
    in_auto: Mapping[str, Any] = field(default_factory=dict)
    """The parameters that `auto` gives it, since it is fitted there six times over."""
    target: str = "dementia"
    """The target in its example."""

    def load(self) -> "type[Classifier]":
        estimator: type[Classifier] = getattr(import_module("plainrule.models"), self.estimator)
        return estimator


_FAMILIES = (
    Family(
        "likelihood",
        "LikelihoodRatio",
        "One cutoff on a measurement, or on the sum of those named by --use.",
        '--use "*hippocampus" --adjust-for intracranial,age',
        (Setting("adjust_for", "columns", "Take out the effect of these, such as head size and age."),),
        takes_use_as="of",
    ),
    Family(
        "tree",
        "DecisionChain",
        "A C4.5 decision tree, written as a chain of named rules. It takes any number of classes.",
        "--use sex,limbic",
        (
            Setting("leaf_size", "count", "The fewest cases in a leaf. [default: the best from 5 to 20]"),
            Setting("select", "switch", "Narrow the columns by CFS on bootstrap samples first. [default: select]"),
        ),
    ),
    Family(
        "score",
        "Score",
        "A few weights of evidence, summed to a calibrated probability. Start here.",
        "--exclude CDR,MMSE",
        (Setting("max_measurements", "count", "The most columns that the score may use. [default: 8]"),),
    ),
    Family(
        "formula",
        "Formula",
        "A short formula for a number, with a prediction interval, or for the probability of a diagnosis.",
        "--max-nodes 15",
        (
            Setting("evaluations", "count", "The budget of each search. [default: 1000000]"),
            Setting("seconds", "seconds", "A budget in time instead. The file may then differ from run to run."),
            Setting("max_nodes", "count", "The most numbers, names and operations in the formula. [default: 31]"),
        ),
        in_auto={"evaluations": 100_000, "n_jobs": 1},
        target="liver_position",
    ),
    Family(
        "auto",
        "Auto",
        "Try every family, and keep the simplest that is as good as the best.",
        "--exclude CDR,MMSE",
        competes=False,
    ),
)
FAMILIES = {family.name: family for family in _FAMILIES}
