"""Proves each `never` statement of a file, or finds a case that breaks it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from plainrule.audit.analysis.reach import LONGER
from plainrule.audit.proof.encoding import Encoding
from plainrule.audit.proof.points import InputValues
from plainrule.audit.proof.prover import Prover
from plainrule.audit.proof.space import Traces
from plainrule.audit.proof.theory import Claim, Theory, Undecided
from plainrule.audit.results import Concern, Remark
from plainrule.engine import RuleSet
from plainrule.rules import syntax as s
from plainrule.rules.problems import Problem


def broken_promises(rules: RuleSet, seconds: float) -> Iterator[Remark]:
    """Each promise becomes a finding in a copy of the rules, so that the engine can confirm a case against it."""
    promises = {f"{promise.name}__never": promise for promise in rules.file.all(s.Promise)}
    if not promises:
        return
    blocks = (s.Block(s.Kind.FINDINGS, name, None, (s.Rule("broken", one.when),)) for name, one in promises.items())
    prover = Prover([RuleSet.written(replace(rules.file, statements=(*rules.file.statements, *blocks)))], seconds)
    encoding = prover.encodings[0]
    exactly = _Exactly(encoding, prover.theory)
    for name, promise in promises.items():
        (when,) = s.terms_of(encoding.plan.steps[name])
        assert isinstance(when, s.Condition)
        confirm = partial(_is_broken, name, when)
        found = prover.find(prover.theory.both(encoding.shown(name), exactly.holds(when)), confirm)
        if isinstance(found, InputValues):
            problem = Problem(promise.span, f"a case breaks the promise `{promise.name}`", "mend the rules")
            witness = prover.space.witness(prover.tidy(found, confirm))
            yield Remark(Concern.BROKEN_PROMISE, promise.name, problem, witness)
        elif found is Undecided.NOT_PROVED:
            problem = Problem(promise.span, f"not proved whether the promise `{promise.name}` is kept", LONGER)
            yield Remark(Concern.NOT_PROVED, promise.name, problem)


class _Exactly:
    """When a condition holds on values that are worked out from what the case gives, as against bounds."""

    def __init__(self, encoding: Encoding, theory: Theory) -> None:
        self._encoding, self._theory = encoding, theory
        self._is_exact = cache(self._worked_out)

    def holds(self, condition: s.Condition) -> Claim:
        if isinstance(condition, s.And | s.Or):
            return (self._theory.all if isinstance(condition, s.And) else self._theory.any)(
                [self.holds(term) for term in condition.terms]
            )
        return self._theory.both(self._encoding.truth(condition).true, *map(self._is_exact, _compared(condition)))

    def _worked_out(self, name: str) -> Claim:
        step, theory = self._encoding.plan.steps.get(name), self._theory
        if not isinstance(step, s.Define) or not step.branches:
            return self._encoding.known(name)
        taken = zip(self._encoding.fired[name], step.branches, strict=True)
        return theory.any([theory.both(way, *map(self._is_exact, s.names_in(branch.value))) for way, branch in taken])


def _compared(test: s.Condition) -> tuple[str, ...]:
    return s.names_in(*(term for term in s.walk(test) if isinstance(term, s.Comparison)))


def _is_broken(name: str, condition: s.Condition, traces: Traces) -> bool:
    if isinstance(condition, s.And | s.Or):
        return (all if isinstance(condition, s.And) else any)(_is_broken(name, one, traces) for one in condition.terms)
    trace = traces[0]
    is_known = all(trace.number(compared) is not None for compared in _compared(condition))
    return is_known and trace.evidence.holds(condition) is True and not trace.is_withheld(name)
