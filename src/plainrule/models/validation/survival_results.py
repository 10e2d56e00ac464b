"""What the validation of a risk over time finds, as plain values."""

from dataclasses import dataclass

from plainrule.models.validation.reporting import Estimate, Rival

RISK, RISK_GROUP = "risk", "risk_group"


@dataclass(frozen=True, slots=True)
class RiskFigures:
    """Of the cases that got a risk, at one horizon. A figure is None where it cannot be estimated."""

    cases: int
    undetermined: Estimate
    events: int = 0
    """Up to the horizon."""
    c_index: Estimate | None = None
    """Harrell's, over the whole follow-up."""
    expected: float | None = None
    """The mean of the stated risks."""
    observed: Estimate | None = None
    """Kaplan and Meier's."""
    observed_to_expected: Estimate | None = None
    slope: Estimate | None = None
    brier: Estimate | None = None


@dataclass(frozen=True, slots=True)
class HorizonResult:
    phrase: str
    """Such as "within 5 years"."""
    time: float
    """In the unit of the curves."""
    at_risk: int
    figures: RiskFigures
    brier_of_average: float | None
    """That of giving everyone the cohort's risk."""
    calibration: tuple[tuple[float, Estimate], ...]
    """The mean stated risk and the observed one, in groups of like cases."""


@dataclass(frozen=True, slots=True)
class RiskGroup:
    name: str
    figures: RiskFigures
    survival: tuple[tuple[float, Estimate], ...]
    """Kaplan and Meier's curve, at evenly spaced times."""
    at_risk: tuple[tuple[float, int], ...]


@dataclass(frozen=True, slots=True)
class RiskSubgroup:
    factor: str
    name: str
    figures: RiskFigures


@dataclass(frozen=True, slots=True)
class RiskAssessment:
    """How stated risks compare with censored follow-up. The main horizon comes first, as does chance as a rival."""

    method: str
    people: int
    event: str
    unit: str | None
    horizons: tuple[HorizonResult, ...]
    groups: tuple[RiskGroup, ...]
    baselines: tuple[Rival, ...]
    subgroups: tuple[RiskSubgroup, ...]
    reasons: tuple[tuple[str, int], ...]
    proportionality: tuple[tuple[str, float], ...]
    """The p value of a hazard ratio that changes with time: for the whole model, and then for each weight."""
    before: "RiskAssessment | None" = None
    """For a recalibrated file, that of its parent."""
    update: str = ""
    """What the recalibration changed."""

    @property
    def figures(self) -> RiskFigures:
        return self.horizons[0].figures

    @property
    def measures(self) -> dict[str, Estimate | None]:
        found = self.figures
        return {
            "C-index": found.c_index,
            "Calibration slope": found.slope,
            "Observed to expected": found.observed_to_expected,
            "Brier score": found.brier,
        }

    @property
    def is_no_better_than_chance(self) -> bool:
        return bool(self.baselines) and not self.baselines[0].beaten
