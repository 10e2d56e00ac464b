"""Frames and arrays give a rule set. Each name is imported when first used, since scikit-learn is slow to load."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plainrule.cases.descriptions import Description
    from plainrule.models.auto import Auto
    from plainrule.models.compiling import compile
    from plainrule.models.formula.learner import Formula, nearest
    from plainrule.models.likelihood import LikelihoodRatio
    from plainrule.models.norms.learner import Norms
    from plainrule.models.research.blackboxes import BlackBox
    from plainrule.models.score.learner import Points, Score
    from plainrule.models.stack.learner import Stack
    from plainrule.models.survival.learner import Survival
    from plainrule.models.tree.learner import DecisionChain

__all__ = [
    "Auto",
    "BlackBox",
    "DecisionChain",
    "Description",
    "Formula",
    "LikelihoodRatio",
    "Norms",
    "Points",
    "Score",
    "Stack",
    "Survival",
    "compile",
    "nearest",
]

_HOMES = {
    "Auto": "models.auto",
    "BlackBox": "models.research.blackboxes",
    "DecisionChain": "models.tree.learner",
    "Description": "cases.descriptions",
    "Formula": "models.formula.learner",
    "LikelihoodRatio": "models.likelihood",
    "Norms": "models.norms.learner",
    "Points": "models.score.learner",
    "Score": "models.score.learner",
    "Stack": "models.stack.learner",
    "Survival": "models.survival.learner",
    "compile": "models.compiling",
    "nearest": "models.formula.learner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'plainrule.models' has no attribute {name!r}")
    return getattr(import_module(f"plainrule.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
