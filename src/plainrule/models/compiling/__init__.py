"""Turns a fitted scikit-learn or gplearn model into a rule set that is checked against it."""

from plainrule.models.compiling.compiler import compile

__all__ = ["compile"]
