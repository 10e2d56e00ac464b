"""Which rule of the new version is which of the old."""

from collections import defaultdict

from plainrule.rules import syntax as s

Pair = tuple[s.Rule | None, s.Rule | None]


def paired_rules(old: s.Block, new: s.Block) -> list[Pair]:
    """Rules pair by name, and then by having the same logic under another name. The new order comes first."""
    by_name, new_names = {rule.name: rule for rule in old.rules}, {rule.name for rule in new.rules}
    left_over: defaultdict[object, list[s.Rule]] = defaultdict(list)
    for rule in old.rules:
        if rule.name not in new_names:
            left_over[_logic(rule)].append(rule)
    pairs: list[Pair] = []
    for rule in new.rules:
        same = [by_name[rule.name]] if rule.name in by_name else left_over[_logic(rule)]
        pairs.append((same.pop(0) if same else None, rule))
    return pairs + [(rule, None) for rules in left_over.values() for rule in rules]


def _logic(rule: s.Rule) -> object:
    return rule.when, rule.outcome, rule.adds
