"""C4.5 decision trees on plain arrays, and Itani's procedure for learning one from many columns."""

from plainrule.models.c45.leaf_size import LeafSizeSearch, search_leaf_sizes
from plainrule.models.c45.procedure import LearnedTree, learn_tree
from plainrule.models.c45.tree import Leaf, NominalSplit, NumericSplit, Tree, fit_tree
from plainrule.models.cfs import CodedTable

__all__ = [
    "CodedTable",
    "Leaf",
    "LeafSizeSearch",
    "LearnedTree",
    "NominalSplit",
    "NumericSplit",
    "Tree",
    "fit_tree",
    "learn_tree",
    "search_leaf_sizes",
]
