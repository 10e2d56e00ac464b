"""A rule set and a case give a trace. Nothing here reads a file, the clock or a random number."""

from plainrule.engine.case import Case, Record
from plainrule.engine.ruleset import RuleSet
from plainrule.engine.trace import Decision, Trace

__all__ = ["Case", "Decision", "Record", "RuleSet", "Trace"]
