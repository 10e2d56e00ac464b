"""A short formula found by GP-GOMEA, on plain arrays."""

from plainrule.models.gomea.front import Candidate
from plainrule.models.gomea.searching import DEFAULT_EVALUATIONS, DEFAULT_MAX_NODES, SearchResult, search

__all__ = ["DEFAULT_EVALUATIONS", "DEFAULT_MAX_NODES", "Candidate", "SearchResult", "search"]
