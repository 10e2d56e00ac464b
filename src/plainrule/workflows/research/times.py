"""What `learn`, `validate` and `recalibrate` share when the target is the time to an event."""

from collections.abc import Mapping
from typing import Any, TypedDict

from plainrule.cohorts.target import TargetReader, TimeTarget
from plainrule.cohorts.times import Horizon, Horizons, TimeColumn, read_horizons
from plainrule.engine import RuleSet
from plainrule.errors import Command, Option, UsageError
from plainrule.models.validation.survival import horizons_of
from plainrule.models.validation.survival_results import RISK
from plainrule.words import listed
from plainrule.workflows.inputs.reading import Cohort
from plainrule.workflows.research.cohort import CohortOptions, descriptions_of, finder_for


class TimeOptions(TypedDict, total=False):
    time: str | None
    event: str | None
    time_unit: str | None
    horizon: Horizons | None


def target_header(target: str | None, options: Mapping[str, Any], *, is_time: bool) -> str:
    """The column of labels or, for a time, of events, which `target` may name too."""
    stated = [name for name in TimeOptions.__annotations__ if options.get(name) not in (None, ())]
    if not is_time and stated:
        raise UsageError(Option(stated[0]) + " is for a risk over time, as " + Command("learn survival") + " gives")
    event = options.get("event") or target
    if is_time and not (event and options.get("time") and target in (None, event)):
        raise UsageError(
            "a risk over time needs two columns",
            "name that of the follow-up with " + Option("time") + ", and that of the event with " + Option("event"),
        )
    if event is None:
        raise UsageError("nothing is named to predict", "name the column of diagnoses with " + Option("target"))
    return event


def time_reader(cohort: Cohort, question: CohortOptions, options: Mapping[str, Any]) -> TargetReader[TimeTarget]:
    finder = finder_for(cohort, question)
    header = finder.one(options["time"], Option("time"))
    finder.one(question.target, Option("event"))
    description = descriptions_of(cohort, question, finder)[header]
    return TimeColumn.read(header, cohort.frame[header], description, options.get("time_unit")).with_events


def gives_risks(rules: RuleSet, outcome: str | None, options: Mapping[str, Any]) -> bool:
    """Whether it is to be held against follow-up: a survival file is, and any other value if a horizon is given."""
    is_survival = bool(horizons_of(rules)) and RISK in rules.computed and outcome is None
    return is_survival or bool(options.get("time") and (options.get("horizon") or horizons_of(rules)))


def judged_horizons(
    rules: RuleSet, target: TimeTarget, outcome: str | None, given: Horizons | None
) -> dict[str, Horizon]:
    """The values to judge, each with its horizon, which the cohort's follow-up must reach."""
    horizons = {name: horizon for name, horizon in horizons_of(rules).items() if outcome in (None, RISK, name)}
    wanted = read_horizons(given, target.unit) if given else []
    if wanted and not any(horizon.unit for horizon in horizons.values()):
        names = list(horizons) or [outcome or RISK]
        if names[0] not in rules.computed or len(wanted) != len(names):
            raise UsageError(
                f"each horizon needs a risk, and {rules.name} computes {listed(rules.computed) or 'nothing'}",
                "name one with " + Option("outcome") + ", and its time with " + Option("horizon"),
            )
        horizons = dict(zip(names, wanted, strict=True))
    elif wanted:
        horizons = dict(_among(horizons, horizon, target) for horizon in wanted)
    is_alike = not target.unit and dict(rules.file.header.origin).get("time") == target.time_header
    if not horizons or not (wanted or is_alike or all(horizon.unit for horizon in horizons.values())):
        raise UsageError(
            f"{rules.name} does not say in a unit of time when its risk is for", "give that with " + Option("horizon")
        )
    for horizon in horizons.values():
        horizon.check_reached(
            target, "give a cohort with more follow-up, or another of its risks as " + Option("horizon")
        )
    return horizons


def _among(horizons: Mapping[str, Horizon], wanted: Horizon, target: TimeTarget) -> tuple[str, Horizon]:
    for name, horizon in horizons.items():
        if abs(horizon.time_in(target) / wanted.time_in(target) - 1) < 0.005:
            return name, horizon
    stated = listed(map(str, horizons.values()))
    raise UsageError(f"the rule set gives no risk at {wanted}, only at {stated}", place=Option("horizon"))
