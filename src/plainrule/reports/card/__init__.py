"""The model card: how a rule set was learned and how well it did."""

from plainrule.reports.card.document import model_card, rule_sheet

__all__ = ["model_card", "rule_sheet"]
