"""Explainable decision support: readable rule files, a deterministic engine, and reports that cite every rule.

Each name is imported when it is first used, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plainrule.display import Displayed as _Displayed

if TYPE_CHECKING:
    from plainrule import log as log
    from plainrule import models as models
    from plainrule import releases as releases
    from plainrule.engine import RuleSet as RuleSet
    from plainrule.engine import Trace as Trace
    from plainrule.errors import PlainruleError as PlainruleError
    from plainrule.parallel import cluster as cluster
    from plainrule.workflows.clinic.decide import decide as decide
    from plainrule.workflows.clinic.receiving.service import receive as receive
    from plainrule.workflows.clinic.report import report as report
    from plainrule.workflows.clinic.report import resume as resume
    from plainrule.workflows.governance.diff import diff as diff
    from plainrule.workflows.governance.rulefiles import check as check
    from plainrule.workflows.governance.rulefiles import export as export
    from plainrule.workflows.images.measure import measure as measure
    from plainrule.workflows.images.measure import pet_reference as pet_reference
    from plainrule.workflows.issuing.documents import render as render
    from plainrule.workflows.progress import Progress as Progress
    from plainrule.workflows.research.adapt import adapt as adapt
    from plainrule.workflows.research.adapt import check_on_controls as check_on_controls
    from plainrule.workflows.research.compare import compare as compare
    from plainrule.workflows.research.learn import learn as learn
    from plainrule.workflows.research.recalibrate import recalibrate as recalibrate
    from plainrule.workflows.research.review import review as review
    from plainrule.workflows.research.select import select as select
    from plainrule.workflows.research.validate import validate as validate
    from plainrule.workflows.rulesets import load as load
    from plainrule.workflows.rulesets import save as save

_MODULES = ("log", "models", "releases")
_HOMES = {
    "PlainruleError": "errors",
    "Progress": "workflows.progress",
    "RuleSet": "engine",
    "Trace": "engine",
    "adapt": "workflows.research.adapt",
    "check": "workflows.governance.rulefiles",
    "check_on_controls": "workflows.research.adapt",
    "cluster": "parallel",
    "compare": "workflows.research.compare",
    "decide": "workflows.clinic.decide",
    "diff": "workflows.governance.diff",
    "export": "workflows.governance.rulefiles",
    "learn": "workflows.research.learn",
    "load": "workflows.rulesets",
    "measure": "workflows.images.measure",
    "pet_reference": "workflows.images.measure",
    "receive": "workflows.clinic.receiving.service",
    "recalibrate": "workflows.research.recalibrate",
    "render": "workflows.issuing.documents",
    "report": "workflows.clinic.report",
    "resume": "workflows.clinic.report",
    "review": "workflows.research.review",
    "save": "workflows.rulesets",
    "select": "workflows.research.select",
    "validate": "workflows.research.validate",
}
__all__ = [*_HOMES, *_MODULES]

_Displayed.drawn_by = lambda shown: import_module("plainrule.workflows.notebook").view(shown)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"plainrule.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'plainrule' has no attribute {name!r}")
    return getattr(import_module(f"plainrule.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
