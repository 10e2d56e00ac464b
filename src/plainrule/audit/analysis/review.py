"""Checks a rule set for hazards, each with a case that shows it, and for what reading alone reveals."""

from collections import ChainMap
from collections.abc import Container, Iterator, Sequence
from functools import partial

from plainrule.audit.analysis.ladders import is_higher_rung
from plainrule.audit.analysis.promises import broken_promises
from plainrule.audit.analysis.reach import LONGER, Reachability, holds, unreachable
from plainrule.audit.proof.points import InputValues
from plainrule.audit.proof.prover import Prover
from plainrule.audit.proof.space import Confirm, Traces
from plainrule.audit.proof.theory import FALSE, Claim, Undecided, negation, shortened
from plainrule.audit.results import SECONDS, CheckResult, Concern, Remark, Witness
from plainrule.engine import RuleSet
from plainrule.engine.causes import Cause, CauseKind
from plainrule.engine.evaluation import Decision
from plainrule.engine.examples import failed_examples
from plainrule.errors import Command
from plainrule.rules import syntax as s
from plainrule.rules.checker import Step
from plainrule.rules.names import PLACEHOLDER
from plainrule.rules.operators import OPERATORS
from plainrule.rules.phrases import leaf_text
from plainrule.rules.problems import Problem
from plainrule.rules.syntax import Example

_GUESSES = 150
MAX_OVERLAPS = 10
"""For one decision. More would only say again that it is a list of rules in order."""


def overlaps(reach: Reachability) -> Iterator[Remark]:
    """Rules that hold for a case which an earlier rule gives another outcome, other than as rungs of a ladder."""
    prover, theory, encoding = reach.prover, reach.prover.theory, reach.encoding
    decisions = (block for block in reach.blocks if block.kind is s.Kind.DECIDE)
    for block in (block for block in decisions if not (block.bands or block.first_rule_wins)):
        outcomes, shown = encoding.categories[block.name], encoding.shown(block.name)
        other = {
            outcome: theory.any(claim for name, claim in outcomes.items() if name != outcome) for outcome in outcomes
        }
        told, unproved = 0, 0
        for position, rule in enumerate(block.rules):
            if rule.when is None or told == MAX_OVERLAPS:
                break
            goal = theory.both(shown, encoding.truth(rule.when).true, other[rule.outcome or ""])
            if not prover.space.is_large and prover.impossible(goal):
                continue
            rivals = [
                at
                for at, earlier in enumerate(block.rules[:position])
                if earlier.outcome != rule.outcome and not is_higher_rung(earlier.when, rule.when)
            ]
            goal = theory.both(goal, theory.any(encoding.fired[block.name][at] for at in rivals))
            confirm = partial(_overruled, block, position, rivals)
            found = _search(reach, block.name, goal, confirm, rule)
            unproved += found is Undecided.NOT_PROVED
            if isinstance(found, InputValues):
                told += 1
                point = prover.tidy(found, confirm)
                winner = prover.space.confirming(point, confirm)[0].decisions[block.name]
                yield _overlap(block, rule, winner, prover.space.witness(point), last=told == MAX_OVERLAPS)
        if unproved:
            doubt = f"order matters for {unproved} of the rules of `{block.name}`"
            yield _left_open(reach, block.name, block.span, doubt)


def _search(
    reach: Reachability, name: str, goal: Claim, confirm: Confirm, rule: s.Rule | None = None
) -> InputValues | Undecided:
    """A case that shows a hazard in the step `name`, by the cheapest means first."""
    prover = reach.prover
    if goal != FALSE and prover.space.is_large:
        return prover.generated(confirm) or prover.find(goal, confirm, thorough=False)
    if prover.impossible(goal):
        return Undecided.IMPOSSIBLE
    guessed = reach.guess(rule, confirm, _GUESSES) if rule and not prover.space.lists else None
    return guessed or prover.find(goal, confirm, thorough=not prover.rests_on_lists(name))


def _left_open(reach: Reachability, subject: str, span: s.Span, doubt: str) -> Remark:
    if not reach.rules.plan.bounded:
        return Remark(Concern.NOT_PROVED, subject, Problem(span, f"not proved whether {doubt}", LONGER))
    message = f"not proved whether {doubt}; the search found no such case"
    return Remark(Concern.SEARCHED, subject, Problem(span, message, "with lists or bounds, this may stay open"))


def _overruled(block: s.Block, position: int, rivals: Container[int], traces: Traces) -> bool:
    return holds(traces[0], block, position) and traces[0].evidence.fired.get(block.name) in rivals


def _overlap(block: s.Block, rule: s.Rule, winner: Decision, witness: Witness, last: bool) -> Remark:
    message = (
        f"rule `{rule.name}` ({rule.outcome}) overlaps `{winner.rule}` ({winner.outcome}), which wins by coming first"
        + ("; later rules were not searched for overlaps" if last else "")
    )
    problem = Problem(rule.span, message, "make sure that this order is the one you mean")
    return Remark(Concern.OVERLAP, f"{block.name}.{rule.name}", problem, witness)


def gaps(reach: Reachability) -> Iterator[Remark]:
    """Cases for which every rule of a decision, or every branch of a definition, is false."""
    prover, encoding = reach.prover, reach.encoding
    asked = set[Claim]()
    for name, step in _written_steps(reach):
        if name in encoding.plan.unnamed or (isinstance(step, s.Block) and step.kind is not s.Kind.DECIDE):
            continue
        parts = step.branches if isinstance(step, s.Define) else step.rules
        goal = prover.theory.both(encoding.shown(name), *(encoding.truth(part.when).false for part in parts))
        norm = encoding.plan.norms.get(name) if encoding.plan.bounded else None
        if norm and (goal in asked or name != norm.names.expected):  # whom the norms leave out is said once
            continue
        asked.add(goal)
        confirm = partial(_is_caused, Cause(CauseKind.NO_RULE, name), [name])
        problem = Problem(step.span, f"`{name}` has cases that no rule covers", "add a rule, or `otherwise`")
        yield from _hazard(reach, name, goal, confirm, Remark(Concern.GAP, name, problem))


def _written_steps(reach: Reachability) -> Iterator[tuple[str, Step]]:
    plan = reach.rules.plan
    return ((name, step) for name, step in plan.steps.items() if not (name in plan.linked or name in reach.imported))


def divisions_by_zero(reach: Reachability) -> Iterator[Remark]:
    prover, theory, encoding, rules = reach.prover, reach.prover.theory, reach.encoding, reach.rules
    for name, step in _written_steps(reach):
        zeros = list(_zero_divisors(prover, step))
        if not zeros:
            continue
        affected, harmful = [name], encoding.shown(name)
        if name in rules.plan.unnamed:
            # A formula inside a condition does no harm where the rest of the condition settles it.
            affected = [*rules.computed, *(block.name for block in rules.decisions)]
            lost = (negation(theory.both(encoding.known(one), encoding.shown(one))) for one in affected)
            harmful = theory.both(prover.complete, theory.any(lost))
        confirm = partial(_is_caused, Cause(CauseKind.NOT_FINITE, name, OPERATORS["/"].failure), affected)
        label = rules.wording.name(name)
        remedy = "the result is then unknown; narrow a plausible range if no patient could have these values"
        problem = Problem(rules.plan.unnamed.get(name, step).span, f"`{label}` can divide by zero", remedy)
        goal = theory.both(theory.any(zeros), harmful)
        yield from _hazard(reach, name, goal, confirm, Remark(Concern.DIVISION_BY_ZERO, label, problem))


def _zero_divisors(prover: Prover, step: Step) -> Iterator[Claim]:
    encoding = prover.encodings[0]
    formulas = [one.value for one in step.branches] if isinstance(step, s.Define) else [one.adds for one in step.rules]
    for taken, formula in zip(encoding.fired[step.name], formulas, strict=True):
        chains = (term for term in (s.walk(formula) if formula else ()) if isinstance(term, s.Chain))
        for divisor in (encoding.quantity(by) for chain in chains for symbol, by in chain.steps if symbol == "/"):
            if (zero := prover.arithmetic.is_zero(divisor)) != FALSE:
                yield prover.theory.both(taken, divisor.known, zero)


def _is_caused(cause: Cause, names: list[str], traces: Traces) -> bool:
    return any(cause in traces[0].causes(name) and not traces[0].is_withheld(name) for name in names)


def _hazard(reach: Reachability, name: str, goal: Claim, confirm: Confirm, remark: Remark) -> Iterator[Remark]:
    prover, found, problem = reach.prover, _search(reach, name, goal, confirm), remark.problem
    if isinstance(found, InputValues):
        yield Remark(remark.concern, remark.subject, problem, prover.space.witness(prover.tidy(found, confirm)))
    elif found is Undecided.NOT_PROVED:
        yield _left_open(reach, remark.subject, problem.span, problem.message)


def cutoffs_out_of_range(rules: RuleSet, levels: Sequence[Reachability]) -> Iterator[Remark]:
    logic, numbers = rules.checked.logic, ChainMap(*(reach.encoding.numbers for reach in levels))
    required = {item.name for item in rules.file.statements if isinstance(item, s.Require)}
    written: list[Step | s.Require] = [step for step in logic.steps if step.name not in levels[0].imported]
    written += [item for item in logic.requirements if item.name in required]
    for test in s.walk(*(term for item in written for term in s.terms_of(item))):
        match test:
            case s.Comparison(s.Name(name), _, s.Number() as cut) | s.Comparison(s.Number() as cut, _, s.Name(name)):
                value = numbers[name]
                if value.low <= cut.value <= value.high:
                    continue
                side, end = ("below", value.low) if cut.value < value.low else ("above", value.high)
                limit = leaf_text(s.Number(shortened(end, 12), test.unit))
                message = (
                    f"the cutoff {leaf_text(cut)} is outside the plausible range: `{name}` is never {side} {limit}"
                )
                remedy = "check the number and its unit, or widen the plausible range"
                yield Remark(Concern.CUTOFF_OUT_OF_RANGE, name, Problem(cut.span, message, remedy))


def doubtful_inputs(rules: RuleSet) -> Iterator[Remark]:
    said = [item.say for item in rules.file.all(s.Require)]
    every_rule = [rule for block in rules.file.all(s.Block) for rule in block.rules]
    said += [rule.say for rule in every_rule]
    readers: list[s.Require | s.Computed] = [*rules.file.all(s.Require), *rules.checked.logic.steps]
    used = {*s.names_in(*(term for reader in readers for term in s.terms_of(reader)))}
    used |= {match[1] for say in said for match in PLACEHOLDER.finditer(say or "")}
    mentions = [advice.after for rule in every_rule for advice in rule.recommendations]
    mentions += [one.order for one in rules.file.all(s.ItemList)] + [one.subject for one in rules.file.all(s.Chart)]
    mentions += [declared.margin for declared in rules.file.all(s.Input)]
    used |= {mention.name for mention in mentions if mention}
    for declared in (item for item in rules.file.statements if isinstance(item, s.Input)):
        if (name := declared.name) not in used:
            problem = Problem(declared.span, f"nothing uses the input `{name}`", "use it or remove it")
            yield Remark(Concern.UNUSED_INPUT, name, problem)
        elif not (declared.categories or declared.plausible or declared.unit == s.DATE):
            message = f"`{name}` has no plausible range, so a code such as 999 would be taken for a measurement"
            yield Remark(Concern.NO_RANGE, name, Problem(declared.span, message, "add `plausible LOW to HIGH`"))


def unsupported_rules(rules: RuleSet, reach: Reachability) -> Iterator[Remark]:
    """The validation of a learned file is evidence for all its rules. A rule with no condition claims nothing."""
    validated = bool(rules.file.header.origin) and bool(rules.file.all(s.Validation))
    for block in reach.blocks:
        for position, rule in enumerate(block.rules):
            subject = f"{block.name}.{rule.name}"
            if rule.when and not (rule.cites or rule.support or validated):
                problem = Problem(rule.span, f"rule `{rule.name}` has no evidence", "add a `cite` or `support` line")
                yield Remark(Concern.NO_EVIDENCE, subject, problem)
            if (block.name, position) not in reach.by_examples:
                remedy = "add one, or have them written with " + Command("check --write-examples FILE")
                yield Remark(Concern.NO_EXAMPLE, subject, Problem(rule.span, f"no example fires `{rule.name}`", remedy))


def review(rules: RuleSet, seconds: float = SECONDS) -> CheckResult:
    doubted = {remark.subject: remark for remark in broken_promises(rules, seconds)}
    levels = Reachability.levels(rules, seconds)
    searches = (unreachable, divisions_by_zero, gaps, overlaps)
    remarks = [
        *(Remark(Concern.FAILING_EXAMPLE, "examples", problem) for problem in failed_examples(rules)),
        *doubted.values(),
        *cutoffs_out_of_range(rules, levels),
        *(remark for search in searches for reach in levels for remark in search(reach)),
        *doubtful_inputs(rules),
        *(remark for reach in levels for remark in unsupported_rules(rules, reach)),
    ]
    order = list(Concern)
    remarks.sort(key=lambda remark: (order.index(remark.concern), remark.problem.span))
    proved = tuple(promise.name for promise in rules.file.all(s.Promise) if promise.name not in doubted)
    return CheckResult(rules, len(rules.file.all(Example)), tuple(remarks), proved)
