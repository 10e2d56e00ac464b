"""Finds sentences that still quote a cutoff which the new version has moved, and so would be false in a report."""

import re
from collections.abc import Iterator

from plainrule.audit.diff.pairing import paired_rules
from plainrule.rules import syntax as s
from plainrule.rules.phrases import number_text

_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")


def stale_texts(old: s.RuleFile, new: s.RuleFile) -> Iterator[str]:
    """A sentence that was edited at all is taken to have been read."""
    for subject, before, after in _pairs(old, new):
        if after.say and after.say == before.say:
            quoted = set(map(float, _NUMBER.findall(after.say)))
            for number in sorted(quoted & _numbers(before) - _numbers(after)):
                yield f"{subject} still says {number_text(number)}, which its condition no longer has"


def _pairs(old: s.RuleFile, new: s.RuleFile) -> Iterator[tuple[str, s.Rule | s.Require, s.Rule | s.Require]]:
    requirements = {one.name: one for one in old.all(s.Require)}
    for requirement in new.all(s.Require):
        if requirement.name in requirements:
            yield f"require {requirement.name}", requirements[requirement.name], requirement
    blocks = {one.name: one for one in old.all(s.Block)}
    for block in (one for one in new.all(s.Block) if one.name in blocks):
        for before, after in paired_rules(blocks[block.name], block):
            if before and after:
                yield f"rule {block.name}.{after.name}", before, after


def _numbers(tested: s.Rule | s.Require) -> set[float]:
    terms = s.walk(tested.when) if tested.when else ()
    return {abs(term.value) for term in terms if isinstance(term, s.Number)}
