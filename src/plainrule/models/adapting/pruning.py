"""Simplifies a rule file to what it does when some optional inputs are not given."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from plainrule.engine import RuleSet
from plainrule.rules import syntax as s
from plainrule.rules.operators import RELATIONS


def without_inputs(rules: RuleSet, inputs: Collection[str]) -> RuleSet:
    """Rules that need these inputs are dropped, and in turn those that need an outcome which only they gave."""
    file = rules.file
    while True:
        known = _Known(inputs, {block.name: block for block in file.all(s.Block)}, _constants(file))
        pruned = _without_idle_findings(replace(file, statements=tuple(known.statements(file))), known)
        if pruned == file:
            return RuleSet.written(file)
        file = pruned


def _without_idle_findings(file: s.RuleFile, known: "_Known") -> s.RuleFile:
    """A list of findings of which none can hold goes, with what the examples expect of it, once nothing counts them."""
    read = {name for item in file.all(s.Block) + file.all(s.Define) for name in s.names_in(*s.terms_of(item))}
    idle = {name for name in known.blocks if known.is_idle(name) and name not in read}

    def kept(item: s.Statement) -> Iterator[s.Statement]:
        if not isinstance(item, s.Example):
            yield from [] if isinstance(item, s.Block) and item.name in idle else [item]
        elif expectations := tuple(one for one in item.expectations if one.name not in idle):
            yield replace(item, expectations=expectations)

    return replace(file, statements=tuple(one for item in file.statements for one in kept(item)))


def _constants(file: s.RuleFile) -> dict[str, float]:
    """The definitions that are a plain number, or a sum of such."""
    found: dict[str, float] = {}
    for item in file.all(s.Define):
        match item.branches:
            case [s.Branch(None, s.Number(value, None))] if not item.unit:
                found[item.name] = value
            case [s.Branch(None, s.Chain(first, steps))] if all(symbol == "+" for symbol, _ in steps):
                names = [term.name if isinstance(term, s.Name) else "" for term in (first, *(one for _, one in steps))]
                if found.keys() >= set(names):
                    found[item.name] = sum(found[name] for name in names)
    return found


@dataclass(frozen=True, slots=True)
class _Known:
    missing: Collection[str]
    blocks: Mapping[str, s.Block]
    constants: Mapping[str, float]

    def statements(self, file: s.RuleFile) -> Iterator[s.Statement]:
        for item in file.statements:
            if isinstance(item, s.Block):
                rules = tuple(self._rules(item)) or item.rules
                given = {rule.outcome for rule in rules}
                yield replace(item, rules=rules, outcomes=tuple(one for one in item.outcomes if one.name in given))
            elif isinstance(item, s.Define) and all(isinstance(one.value, s.Number) for one in item.branches):
                possible = (one for one in item.branches if not one.when or self._folded(one.when) is not False)
                yield replace(item, branches=tuple(possible) or item.branches)
            elif isinstance(item, s.Example):
                yield from [item] if all(map(self._can_be_met, item.expectations)) else []
            elif not isinstance(item, s.Promise):
                yield item
            elif not isinstance(when := self._folded(item.when), bool):
                yield replace(item, when=when)

    def is_idle(self, name: str) -> bool:
        block = self.blocks.get(name)
        return bool(block and block.kind is s.Kind.FINDINGS and not any(self._rules(block)))

    def _can_be_met(self, expected: s.Expectation) -> bool:
        named = [expected.rule] if expected.rule else expected.value if isinstance(expected.value, tuple) else []
        rules = self.blocks[expected.name].rules if expected.name in self.blocks else ()
        is_outcome = bool(rules) and isinstance(expected.value, str) and expected.value != s.UNDETERMINED
        if is_outcome and expected.value not in {rule.outcome for rule in rules}:
            return False
        return not rules or {rule.name for rule in rules}.issuperset(named)

    def _rules(self, block: s.Block) -> Iterator[s.Rule]:
        for rule in block.rules:
            when = self._folded(rule.when) if rule.when else True
            if when is True and block.kind is s.Kind.DECIDE:
                yield replace(rule, when=None)
                return
            if when is not False:
                yield rule if when is True else replace(rule, when=when)

    def _folded(self, test: s.Condition) -> s.Condition | bool:
        match test:
            case s.Missing(s.Name(name)) if name in self.missing:
                return True
            case s.Comparison(s.Name(name), relation, s.Number(cutoff, None)) if name in self.constants:
                return bool(RELATIONS[relation](self.constants[name], cutoff))
            case s.Comparison(s.Name(name), relation, s.Number(cutoff, None)) if self.is_idle(name):
                return bool(RELATIONS[relation](0, cutoff))
            case s.Not(term):
                inner = self._folded(term)
                return not inner if isinstance(inner, bool) else replace(test, term=inner)
            case s.And(terms) | s.Or(terms):
                settling, parts = isinstance(test, s.Or), [self._folded(term) for term in terms]
                open_parts = tuple(part for part in parts if not isinstance(part, bool))
                if any(part is settling for part in parts):
                    return settling
                if not open_parts:
                    return not settling
                return replace(test, terms=open_parts) if open_parts[1:] else open_parts[0]
            case s.Membership(s.Name(name), categories) if name in self.blocks:
                outcomes = {rule.outcome for rule in self.blocks[name].rules}
                possible = tuple(category for category in categories if category in outcomes)
                is_open = 0 < len(possible) < len(outcomes)
                return replace(test, categories=possible) if is_open else bool(possible)
        return test
