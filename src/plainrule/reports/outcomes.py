"""How to tell the result of a learned estimate or a stack. `decide` needs this too, and draws no document."""

from plainrule.engine import Decision, RuleSet, Trace
from plainrule.engine.plan import reached
from plainrule.models.stack.names import STANDING
from plainrule.models.validation.results import OUTSIDE_RANGE
from plainrule.rules import syntax as s

EXTRAPOLATED = "Outside the training range: the estimate and its interval may not hold."


def extrapolation(trace: Trace) -> str:
    """A warning if a learned estimate is of a case unlike those that it was learned from."""
    return EXTRAPOLATED if can_extrapolate(trace.rules) and trace.number(OUTSIDE_RANGE) else ""


def can_extrapolate(rules: RuleSet) -> bool:
    return not rules.decisions and OUTSIDE_RANGE in rules.computed


def standings_in(rules: RuleSet) -> tuple[str, ...]:
    """The values that a decision ranks, if it reads three or more and each is named as a standing."""
    decided = (s.names_in(*s.terms_of(block)) for block in rules.decisions)
    return next((own for own in decided if own[2:] and all(name.endswith(STANDING) for name in own)), ())


def without_verdicts(trace: Trace) -> dict[str, Decision]:
    """The decisions, less those that only feed the standings of a differential diagnosis."""
    feeding = reached(standings_in(trace.rules), trace.rules.plan.reads)
    return {name: own for name, own in trace.decisions.items() if name not in feeding}
