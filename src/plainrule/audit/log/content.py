"""What an entry holds of a trace."""

from plainrule.engine import Trace
from plainrule.engine.serial import Data
from plainrule.rules import syntax as s


def trace_data(trace: Trace) -> Data:
    """All that was concluded. Margins and sentences follow from it, and their wording may change between versions."""
    rules = trace.rules
    fired, unknown = [], []
    for block in rules.plan.steps.values():
        if isinstance(block, s.Block) and block.kind is not s.Kind.DECIDE and not trace.is_withheld(block.name):
            truths = {f"{block.name}.{rule.name}": trace.evidence.holds(rule.when) for rule in block.rules}
            fired += [name for name, truth in truths.items() if truth]
            unknown += [name for name, truth in truths.items() if truth is None]
    decisions = trace.decisions.items()
    categories = rules.plan.categories
    return {
        "inputs": {name: (trace.category if name in categories else trace.number)(name) for name in rules.plan.inputs},
        "values": trace.values,
        "decisions": {
            name: {"outcome": decision.outcome, "rule": decision.rule, "needs": list(decision.needs)}
            for name, decision in decisions
        },
        "fired": sorted(fired + [f"{name}.{decision.rule}" for name, decision in decisions if decision.rule]),
        "unknown": sorted(unknown),
        "courses": {one.name: str(one.course) for one in trace.follow_up.developments} if trace.follow_up else {},
    }


def differences(logged: Data, now: Data) -> list[str]:
    """How two results of `trace_data` differ.

    >>> differences({"values": {"sum": 3.0, "half": 1.5}}, {"values": {"sum": 3.1, "half": 1.5}})
    ['sum was 3.0 and is now 3.1']
    """
    found = []
    for part, before in logged.items():
        old, new = (before, now[part]) if isinstance(before, dict) else ({part: before}, {part: now[part]})
        changed = (name for name in old | new if old.get(name) != new.get(name))
        found += [f"{name} was {old.get(name)} and is now {new.get(name)}" for name in changed]
    return found
