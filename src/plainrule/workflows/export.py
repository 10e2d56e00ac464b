"""A rule set in a form that another program can run."""

from pathlib import Path

from plainrule.engine import RuleSet
from plainrule.errors import UsageError
from plainrule.reports.exports import limits_of_pmml, rules_as_json, rules_as_pmml
from plainrule.workflows.progress import SILENT, Progress
from plainrule.workflows.rulesets import in_force, load


def export(rules: str | Path | RuleSet, to: str, progress: Progress = SILENT) -> bytes:
    """`to` is "pmml" or "json". A withdrawn rule set is refused, since no other engine would know of that."""
    if to not in ("pmml", "json"):
        raise UsageError(f"a rule set is exported to pmml or json, not `{to}`")
    loaded = load(rules)
    in_force(loaded)
    if to == "json":
        return rules_as_json(loaded)
    document = rules_as_pmml(loaded)
    for limit in limits_of_pmml(loaded):
        progress.note(limit)
    return document
