"""Checks one rule set: what can never happen in it, what can go wrong in it, and what it leaves unsupported."""

from plainrule.audit.analysis.examples import with_examples
from plainrule.audit.analysis.review import review

__all__ = ["review", "with_examples"]
