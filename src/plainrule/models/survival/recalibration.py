"""Updates a survival file for another site: its baseline at each horizon, and perhaps a factor on its points."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plainrule.arrays import Floats
from plainrule.cohorts.target import TimeTarget
from plainrule.cohorts.times import Horizon
from plainrule.engine import RuleSet
from plainrule.errors import Command, PlainruleError
from plainrule.models.rounding import significant
from plainrule.models.survival.statements import HAZARD_RATIO, LOG_HAZARD, baselines, hazard_ratio, risk_formula
from plainrule.models.validation.survival import horizons_of
from plainrule.models.validation.survival_results import RISK
from plainrule.rules import syntax as s


@dataclass(frozen=True, slots=True, eq=False)
class CoxFile:
    """A rule set whose risks are written as the survival learner writes them."""

    rules: RuleSet
    slope: float
    """The factor that an earlier update put on the points."""
    risks: dict[str, str]
    """The name of each value that holds a baseline, and of the risk that it gives."""

    @classmethod
    def of(cls, rules: RuleSet) -> Self:
        defines = (item for item in rules.file.statements if isinstance(item, s.Define) and len(item.branches) == 1)
        formulas = {define.name: define.branches[0].value for define in defines}
        risks = {RISK if formulas.get(name) == s.Name(RISK) else name: name for name in horizons_of(rules)}
        slope = _slope_of(formulas.get(HAZARD_RATIO))
        if not (slope and RISK in risks and all(_has_baseline(formulas.get(name)) for name in risks)):
            raise PlainruleError(
                f"{rules.name} does not give each risk as `1 - BASELINE ^ {HAZARD_RATIO}` of a `{LOG_HAZARD}`, so it "
                "has no baseline to update",
                "measure it here with " + Command("validate"),
            )
        return cls(rules, slope, risks)

    def updated(self, target: TimeTarget, points: Floats, factor: float, horizons: dict[str, Horizon]) -> s.RuleFile:
        """The file, still under its header, with `factor` on its log hazards and the baselines of these rows."""
        slope = significant(self.slope * factor, 3)
        survivals = baselines(target, slope * np.asarray(points), list(horizons.values()))
        formulas = {name: risk_formula(survivals[horizons[risk]]) for name, risk in self.risks.items()}
        formulas[HAZARD_RATIO] = hazard_ratio(slope).branches[0].value
        statements = (
            replace(item, branches=(s.Branch(None, formulas[item.name]),))
            if isinstance(item, s.Define) and item.name in formulas
            else item
            for item in self.rules.file.statements
        )
        return replace(self.rules.file, statements=tuple(statements))


def _slope_of(formula: s.Expression | None) -> float | None:
    match formula:
        case s.Call("exp", (s.Chain(s.Number(slope), _),)) if formula == hazard_ratio(slope).branches[0].value:
            return slope
    return 1 if formula == hazard_ratio().branches[0].value else None


def _has_baseline(formula: s.Expression | None) -> bool:
    numbers = (part.value for part in s.walk(formula) if isinstance(part, s.Number)) if formula else ()
    return any(formula == risk_formula(number) for number in numbers)
