"""What validation finds, as plain values. Reports import these, so nothing here needs a numerical library."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from plainrule.models.validation.reporting import CohortTable, Rival, SampleSize, Spread, Weight
from plainrule.models.validation.reporting import Estimate as Estimate
from plainrule.models.validation.survival_results import RiskAssessment
from plainrule.words import listed

PREDICTION = "prediction"
PROBABILITY = "probability"
ESTIMATE, ESTIMATE_LOW, ESTIMATE_HIGH = "estimate", "estimate_low", "estimate_high"

Curve = tuple[tuple[float, float], ...]

UNDETERMINED_IS_WRONG = "An undetermined case counts as wrong, except in a figure that is marked “when answered”."
"""The one convention of every card and comparison, as of `plainrule.metrics`."""


@dataclass(frozen=True, slots=True)
class Calibration:
    """Of the cases that got a probability. A figure is None where it cannot be estimated."""

    cases: int
    observed: int
    expected: float
    slope: Estimate | None
    intercept: Estimate | None
    """With the slope held at 1."""
    observed_to_expected: Estimate | None
    brier: Estimate
    brier_of_prevalence: float


@dataclass(frozen=True, slots=True)
class Figures:
    """Accuracy is out of all cases. What follows it is of those that got an answer, and None where not defined."""

    cases: int
    undetermined: Estimate
    accuracy: Estimate
    accuracy_when_answered: Estimate | None
    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    positive_predictive_value: Estimate | None = None
    negative_predictive_value: Estimate | None = None
    positive_likelihood_ratio: Estimate | None = None
    negative_likelihood_ratio: Estimate | None = None
    auc: Estimate | None = None
    class_only: int = 0
    """How many answers have no probability, since a gap left only the class settled. The AUC leaves them out."""
    calibration: Calibration | None = None

    def when_answered(self, measure: str) -> str:
        """The label of a figure that leaves undetermined cases out."""
        return f"{measure} when answered" if self.undetermined.value else measure

    @property
    def auc_label(self) -> str:
        answered = round(self.cases * (1 - self.undetermined.value))
        return (
            f"AUC, on the {answered - self.class_only:,} with a probability"
            if self.class_only
            else self.when_answered("AUC")
        )


@dataclass(frozen=True, slots=True)
class ClassResult:
    """One row of the confusion matrix, and the class's figures against all the others."""

    name: str
    answers: tuple[int, ...]
    """How many of its cases were given each class, and last how many were undetermined."""
    figures: Figures
    calibration: tuple[CalibrationBin, ...] = ()


@dataclass(frozen=True, slots=True)
class Subgroup:
    factor: str
    name: str
    figures: Figures


def verdicts(rivals: Iterable[Rival]) -> list[str]:
    """One sentence for the rivals that fared alike."""
    alike = defaultdict(list)
    for rival in rivals:
        verb = "beats" if rival.beaten else "does not clearly beat" if rival.lead.value > 0 else "does not beat"
        alike[verb, rival.measure].append(rival.title)
    return [
        f"The model {verb} {listed(names, 'and' if verb == 'beats' else 'or')} in {measure}."
        for (verb, measure), names in alike.items()
    ]


@dataclass(frozen=True, slots=True)
class Baseline(Rival):
    accuracy: Estimate | None
    auc: Estimate | None


@dataclass(frozen=True, slots=True)
class CalibrationBin:
    predicted: float
    observed: Estimate
    cases: int


@dataclass(frozen=True, slots=True)
class Assessment:
    """How a model's answers compare with the labels. Of two classes, the second is the positive one."""

    method: str
    people: int
    figures: Figures
    classes: tuple[ClassResult, ...]
    baselines: tuple[Baseline, ...]
    subgroups: tuple[Subgroup, ...]
    reasons: tuple[tuple[str, int], ...]
    """Why cases were undetermined, and how many for each reason."""
    roc: Curve = ()
    calibration: tuple[CalibrationBin, ...] = ()
    net_benefit: Curve = ()
    calibration_curve: tuple[tuple[float, Estimate], ...] = ()
    """The smoothed share with the outcome at each stated probability."""
    distribution: tuple[tuple[int, int], ...] = ()
    """The cases without and with the outcome, in equal steps of probability."""

    @property
    def measures(self) -> dict[str, Estimate | None]:
        """The figures whose spread over repeats is shown."""
        found = self.figures
        measures = {found.when_answered("AUC"): found.auc, "Accuracy": found.accuracy}
        measures |= {
            found.when_answered(name.capitalize()): getattr(found, name) for name in ("sensitivity", "specificity")
        }
        if agreement := found.calibration:
            measures |= {"Calibration slope": agreement.slope, "Brier score": agreement.brier}
        return measures

    @property
    def outdone(self) -> list[str]:
        """A sentence for each learned baseline that is right more often. A lead in AUC would hide that."""
        ours, majority = self.figures.accuracy_when_answered, self.baselines[0].accuracy if self.baselines else None
        return [
            f"It is right less often ({ours.value:.1%}) than {baseline.title}, which has {baseline.accuracy.value:.1%}."
            for baseline in self.baselines[1:]
            if ours and majority and baseline.accuracy and baseline.accuracy.value > max(ours.value, majority.value)
        ]

    @property
    def is_no_better_than_chance(self) -> bool:
        """With a rare illness, a useful test can be less accurate than the majority class, so the AUC counts too."""
        ranks = self.figures.auc is not None and self.figures.auc.low > 0.5
        return bool(self.baselines) and not (ranks or self.baselines[0].beaten)


@dataclass(frozen=True, slots=True)
class Errors:
    """How far estimates are from what was observed, on the cases that got one. None where a figure is not defined."""

    cases: int
    undetermined: Estimate
    mae: Estimate | None = None
    rmse: Estimate | None = None
    r2: Estimate | None = None
    bias: Estimate | None = None
    """The mean of the estimate less the observed value."""
    coverage: Estimate | None = None
    """The share that lies within its prediction interval."""
    outside_range: Estimate | None = None
    calibration_slope: Estimate | None = None
    """Of the observed values on the estimates."""


@dataclass(frozen=True, slots=True)
class RegressionBaseline(Rival):
    figures: Errors


@dataclass(frozen=True, slots=True)
class RegressionSubgroup:
    factor: str
    name: str
    figures: Errors


@dataclass(frozen=True, slots=True)
class Regression:
    """How a model's estimates compare with what was observed. The first baseline is the mean."""

    method: str
    people: int
    label: str
    unit: str | None
    figures: Errors
    baselines: tuple[RegressionBaseline, ...]
    subgroups: tuple[RegressionSubgroup, ...]
    reasons: tuple[tuple[str, int], ...]
    points: Curve
    """Observed and estimated values, of a thousand cases at most."""

    @property
    def measures(self) -> dict[str, Estimate | None]:
        found = self.figures
        return {"Mean absolute error": found.mae, "R²": found.r2, "Calibration slope": found.calibration_slope}

    @property
    def is_no_better_than_chance(self) -> bool:
        return bool(self.baselines) and not self.baselines[0].beaten


Validation = Assessment | Regression | RiskAssessment


@dataclass(frozen=True, slots=True)
class FrontPoint:
    """The best formula found of its size. The chosen one's errors flatter it."""

    nodes: int
    measure: str
    training_error: float
    held_out_error: float
    formula: str
    chosen: bool


@dataclass(frozen=True, slots=True)
class ModelSketch:
    """A tree, to be drawn. `answer` labels the branch that leads here, and a leaf has the position of its class."""

    text: str
    answer: str = ""
    branches: tuple[ModelSketch, ...] = ()
    outcome: int | None = None


@dataclass(frozen=True, slots=True)
class Contender:
    """A family of learners on the folds that chose among them. The chosen one's figure flatters it."""

    family: str
    size: float
    measure: str
    merit: float
    standard_error: float
    chosen: bool = False


@dataclass(frozen=True, slots=True)
class Feature:
    header: str
    label: str
    in_model: bool
    share_of_folds: float | None
    share_of_samples: float | None
    """Its share of the bootstrap samples that a tree's selection drew from the whole cohort."""


@dataclass(frozen=True, slots=True)
class CohortSummary:
    """What became of a table's rows and columns on the way in."""

    cases: int
    classes: tuple[tuple[str, int], ...]
    notes: tuple[str, ...]
    cautions: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Recalibration:
    """The new log odds are `intercept + slope *` the parent's. With no slope, it stayed 1 for the reason given."""

    intercept: Estimate
    slope: Estimate | None
    slope_kept: str
    cutoff: str
    """What became of the decision's cutoff."""
    changed_answers: int
    before: Assessment


@dataclass(frozen=True, slots=True)
class ModelFindings:
    """All that a model card says beyond what is in the rule file."""

    review: CohortSummary
    assessment: Assessment | None
    features: tuple[Feature, ...] = ()
    sketch: ModelSketch | None = None
    contenders: tuple[Contender, ...] = ()
    front: tuple[FrontPoint, ...] = ()
    regression: Regression | None = None
    """For a number, this takes the place of `assessment`."""
    survival: RiskAssessment | None = None
    """And for the time to an event, this does."""
    cohort: CohortTable | None = None
    sample_size: SampleSize | None = None
    weights: tuple[Weight, ...] = ()
    repeats: tuple[Spread, ...] = ()
    recalibration: Recalibration | None = None
    is_development: bool = True
    """Whether the model was learned from this cohort, and not merely evaluated on it."""

    @property
    def validation(self) -> Validation | None:
        return self.assessment or self.regression or self.survival

    @property
    def is_update(self) -> bool:
        return bool(self.recalibration or (self.survival and self.survival.before))
