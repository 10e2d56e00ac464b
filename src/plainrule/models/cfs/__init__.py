"""Correlation-based feature selection on plain arrays."""

from plainrule.models.cfs.search import Selection, select_features, selection_frequencies
from plainrule.models.cfs.table import CodedTable

__all__ = ["CodedTable", "Selection", "select_features", "selection_frequencies"]
