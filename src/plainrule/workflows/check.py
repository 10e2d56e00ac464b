"""Checking a rule file."""

from pathlib import Path

from plainrule.audit.analysis import review, with_examples
from plainrule.audit.results import SECONDS, Review
from plainrule.engine import RuleSet
from plainrule.workflows.rulesets import load, save


def check(rules: str | Path | RuleSet, seconds: float = SECONDS) -> Review:
    """Run a file's examples and analyse its logic. Raises RuleError only if the file cannot be run at all."""
    return review(load(rules), seconds)


def write_examples(rules: str | Path | RuleSet, output: Path, seconds: float = SECONDS) -> list[str]:
    """Save the rule set with examples for its rules and cutoffs. Returns those for which no case was found."""
    extended, lacking = with_examples(load(rules), seconds)
    save(extended, output)
    return lacking
