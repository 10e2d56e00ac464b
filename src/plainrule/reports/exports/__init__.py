"""A rule set in forms that other programs read."""

from plainrule.reports.exports.data import rules_as_json
from plainrule.reports.exports.pmml import limits_of_pmml, rules_as_pmml

__all__ = ["limits_of_pmml", "rules_as_json", "rules_as_pmml"]
