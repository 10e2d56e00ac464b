"""The one table of learner families, which the command line and `auto` both read. It imports no learner."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from plainrule.models.base import LabelLearner

COMBINERS = {"grammar": "grammatical evolution", "bayes": "a Bayesian network for each class", "vote": "plain voting"}
LAYERS = {"svm": "linear SVM", "score": "score"}


@dataclass(frozen=True, slots=True)
class Setting:
    """A parameter of an estimator, offered as an option of its command."""

    name: str
    kind: Literal["count", "seconds", "switch", "columns", "texts", "choice", "text file"]
    help: str
    choices: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Family:
    name: str
    estimator: str
    """Its name in `plainrule.models`."""
    summary: str
    settings: tuple[Setting, ...] = ()
    takes_use_as: str | None = None
    """The parameter that is given the columns that the user names."""
    competes: bool = True
    """Whether `auto` tries it."""
    in_auto: Mapping[str, Any] = field(default_factory=dict)
    """The parameters that `auto` gives it, since it is fitted there six times over."""
    is_slow: bool = False
    """Whether its folds take so long that they are not repeated unless that is asked for."""
    fewest_classes: int = 2
    """With fewer, it adds nothing to the other families, and `auto` and `compare` leave it out."""

    def load(self) -> "type[LabelLearner[Any]]":
        estimator: type[LabelLearner[Any]] = getattr(import_module("plainrule.models"), self.estimator)
        return estimator

    def suits(self, classes: int) -> bool:
        return classes >= self.fewest_classes and (classes == 2 or self.load().several_classes)


DIRECTION = Setting("direction", "texts", 'Whether higher or lower values may add points: "age=+,*hippocampus=-".')
_SIZE = Setting("max_measurements", "count", "The most columns that the score may read. [default: 12 items]")
_FAMILIES = (
    Family(
        "likelihood",
        "LikelihoodRatio",
        "One cutoff on a measurement, or on the sum of those that are named.",
        (Setting("adjust_for", "columns", "Take out the effect of these, such as head size and age."),),
        takes_use_as="of",
    ),
    Family(
        "tree",
        "DecisionChain",
        "A C4.5 decision tree, written as a chain of named rules. It takes any number of classes.",
        (
            Setting("leaf_size", "count", "The fewest cases in a leaf. [default: the best from 5 to 20]"),
            Setting("select", "switch", "Narrow the columns by CFS on bootstrap samples first. [default: select]"),
        ),
    ),
    Family(
        "score",
        "Score",
        "A few weights of evidence, summed to a calibrated probability. Start here.",
        (_SIZE, DIRECTION),
    ),
    Family(
        "points",
        "Points",
        "Whole points to add up on paper, with a table from points to risk.",
        (_SIZE, DIRECTION),
    ),
    Family(
        "formula",
        "Formula",
        "A short formula for a number, with a prediction interval, or for the probability of a diagnosis.",
        (
            Setting("evaluations", "count", "The budget of each search. [default: 2000000]"),
            Setting("seconds", "seconds", "A budget in time instead. The file may then differ from run to run."),
            Setting("max_nodes", "count", "The most numbers, names and operations in the formula. [default: 31]"),
        ),
        in_auto={"evaluations": 100_000, "n_jobs": 1},
        is_slow=True,
    ),
    Family(
        "stack",
        "Stack",
        "A differential diagnosis of three or more classes, from a small model for each pair.",
        (
            Setting("combine", "choice", "How the pairs give one answer. [default: grammar]", tuple(COMBINERS)),
            Setting("layer", "choice", "Each pair's model. [default: svm]", tuple(LAYERS)),
            Setting("max_measurements", "count", "The most columns that each pair may use. [default: 5]"),
            Setting("evolve_features", "switch", "Choose each pair's columns by NSGA-II. [default: by elimination]"),
            Setting("balance", "switch", "Let a rare class count as much as a common one. [default: balance]"),
            Setting("covariates", "columns", "Give these, such as age and sex, to the grammar and not to the pairs."),
            Setting("grammar", "text file", "Your own grammar, in BNF. [default: the paper's]"),
            Setting("population", "count", "Of the grammar's formulas. [default: 100]"),
            Setting("generations", "count", "Of the grammar's formulas. [default: 30]"),
        ),
        in_auto={"population": 30, "generations": 10},
        is_slow=True,
        fewest_classes=3,
    ),
    Family(
        "auto",
        "Auto",
        "Try every family, and keep the simplest that is as good as the best.",
        competes=False,
        is_slow=True,
    ),
)
FAMILIES = {family.name: family for family in _FAMILIES}
