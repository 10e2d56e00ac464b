"""The reasoning of a volumetry, whose many rules would fill pages if each had a card or a row of its own."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from plainrule.engine import Trace
from plainrule.engine.explanation import Check, RuleEntry, RuleState
from plainrule.engine.tools import choice_in
from plainrule.reports.patient import reasoning
from plainrule.reports.patient.prose import citations, outcome_label, sentence, statement
from plainrule.reports.render.document import Block, Column, Paragraph, Row, Section, Table
from plainrule.rules import syntax as s
from plainrule.words import listed

_MOST_NAMES = 4
_COLUMNS = [Column("Rule", width=3.1), Column("Why", width=5.1)]


def fired(trace: Trace) -> Section:
    """A card for the impression, and a row for each rule that leads to it or stands beside it."""
    toned = [block for block in trace.rules.decisions if any(outcome.tone for outcome in block.outcomes)]
    carded = {block.name for block in trace.rules.blocks if block in toned or block.kind is s.Kind.SCORE}
    rows = [_row(trace, entry) for entry in _entries(trace, RuleState.FIRED) if entry.block.name not in carded]
    if not rows:
        return reasoning.fired(trace)
    return Section("Rules that fired", [*reasoning.cards(trace, carded), Table(_COLUMNS, rows)])


def not_fired(trace: Trace) -> Section:
    """A paragraph for each block. A rule that could not be judged keeps a row of its own, so that it stands out."""
    rows = list(reasoning.other_rules(trace, _entries(trace, RuleState.UNKNOWN)))
    blocks: list[Block] = [Table(_COLUMNS, rows)] if rows else []
    for name, entries in groupby(_entries(trace, RuleState.NOT_FIRED), lambda entry: entry.block.name):
        by_reason = defaultdict(list)
        for entry in entries:
            by_reason[entry.note or _why_not(trace, entry)].append(entry.rule.name)
        said = (f"{_named(names)}: {reason}." for reason, names in by_reason.items())
        blocks.append(Paragraph(" ".join(said), small=True, lead=f"{trace.rules.labels.name(name)}."))
    return Section(reasoning.NOT_FIRED, blocks)


def _entries(trace: Trace, state: RuleState) -> list[RuleEntry]:
    return [entry for entry in trace.explanation.rules if entry.state is state]


def _row(trace: Trace, entry: RuleEntry) -> Row:
    """Beside a cutoff, it goes without saying that the volume was given and has a norm."""
    rule, idle, choice = entry.rule, set(_idle(trace, entry.rule.when)), choice_in(trace.rules.plan.tools)
    held = [check for check in entry.checks if check.holds and id(check.test) not in idle]
    telling = [check for check in held if not (_asks_if_given(check) or (choice and check.name == choice.input))]
    why = sentence(_reasons(trace, telling or held) or "no earlier rule holds")
    result = (
        rule.outcome
        and f" {trace.rules.labels.name(entry.block.name)}: {outcome_label(entry.block, rule.outcome).lower()}."
    )
    return Row([rule.name + citations(trace, rule.cites), why + (result or "")])


def _idle(trace: Trace, condition: s.Condition | None) -> Iterator[int]:
    """The ids of the tests in each alternative that failed. One of them may be true, and yet it is no reason."""
    for term in condition.terms if isinstance(condition, s.And | s.Or) else ():
        yield from _idle(trace, term) if trace.evidence.holds(term) else map(id, s.walk(term))


def _asks_if_given(check: Check) -> bool:
    return isinstance(getattr(check.test, "term", check.test), s.Missing)


def _why_not(trace: Trace, entry: RuleEntry) -> str:
    """One false test is enough to fail a rule that needs them all. Each centile is in the table of volumes."""
    failed = [check for check in entry.checks if check.holds is False]
    needed = entry.rule.when.terms if isinstance(entry.rule.when, s.And) else (entry.rule.when,)
    match [check for check in failed if check.test in needed]:
        case [Check(s.Comparison(s.Name(name), relation, s.Number(cutoff))) as check, *_] if (
            entry.block.kind is s.Kind.FINDINGS and name.endswith("_centile") and not check.within_error
        ):
            return f"the centile is not {relation.removeprefix('is ')} {cutoff:g}"
        case [check, *_]:
            failed = [check]
    # Under `not (...)`, tests that all hold are what fails a rule.
    return _reasons(trace, failed or list(entry.checks))


def _reasons(trace: Trace, checks: list[Check]) -> str:
    def reason(check: Check) -> str:
        is_negated = isinstance(check.test, s.Not)
        if _asks_if_given(check) and check.holds is not is_negated:
            return "what it asks about was not given"
        return statement(trace, check) + (" (within error)" if check.within_error else "")

    return "; ".join(dict.fromkeys(map(reason, checks)))


def _named(names: list[str]) -> str:
    return listed(names) if len(names) <= _MOST_NAMES else f"{names[0]} and {len(names) - 1} more"
