"""Compares two rule sets: in words, over every possible case, and over real cases."""

from plainrule.audit.diff.behaviour import compare
from plainrule.audit.diff.impact import Labels, impact

__all__ = ["Labels", "compare", "impact"]
