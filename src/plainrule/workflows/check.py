"""Checking a rule file."""

from dataclasses import dataclass
from pathlib import Path

from plainrule.engine import RuleSet
from plainrule.engine.examples import failed_examples
from plainrule.rules import RuleError
from plainrule.rules.syntax import Example
from plainrule.workflows.rulesets import load


@dataclass(frozen=True, slots=True)
class Passed:
    rules: RuleSet
    examples: int


def check(rules: str | Path | RuleSet) -> Passed:
    """Check syntax, types and units, and run the file's own examples. Raises RuleError with all that fails."""
    loaded = load(rules)
    if failures := list(failed_examples(loaded)):
        raise RuleError(failures, loaded.checked.written, loaded.checked.location)
    return Passed(loaded, len(loaded.file.all(Example)))
