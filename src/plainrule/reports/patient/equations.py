"""A case's formulas, typeset with names and then with its numbers."""

import re
from collections.abc import Mapping

from plainrule.engine import Trace
from plainrule.engine.wording import short_number, spoken
from plainrule.reports.document import Block, Equation, Paragraph
from plainrule.reports.notation import Word
from plainrule.reports.patient.prose import why_unknown
from plainrule.reports.typesetting import MEANINGS, is_sum, notation, with_minus
from plainrule.rules import syntax as s

# A longer label would swamp a formula, and one with a hyphen or a bracket would read as part of it.
_FIT_FOR_A_FORMULA = re.compile(r"[^\W\d][\w ]{0,23}")


def needs_typesetting(formula: s.Expression) -> bool:
    """A single value or a plain sum reads best as one line of a table."""
    return any(isinstance(part, s.Call) or (isinstance(part, s.Chain) and not is_sum(part)) for part in s.walk(formula))


def equations(trace: Trace, formulas: Mapping[str, s.Expression], results: Mapping[str, str]) -> list[Block]:
    """An equation for each formula, then a key to the names and functions in them."""
    explanation, labels = trace.explanation, trace.rules.labels
    shown = {name: _shown(name, labels.mention(name)) for name in s.names_in(*formulas.values())}

    def named(leaf: s.Name | s.Number | s.Probability) -> Word:
        if isinstance(leaf, s.Probability):
            return Word(f"probability of {spoken(leaf.outcome)} in {shown[leaf.decision.name]}", "name")
        return Word(shown[leaf.name], "name") if isinstance(leaf, s.Name) else Word(labels.leaf(leaf))

    def put_in(leaf: s.Name | s.Number | s.Probability) -> Word:
        is_probability = isinstance(leaf, s.Probability)
        return Word(short_number(trace.evidence.compute(leaf)) if is_probability else explanation.worked(leaf))

    blocks: list[Block] = []
    for name, formula in formulas.items():
        is_known = trace.number(name) is not None
        spellers = [named, put_in] if is_known and s.names_in(formula) else [named]
        forms = [notation(formula, spell) for spell in spellers]
        note = "" if is_known else why_unknown(trace, name)
        blocks.append(Equation(labels.name(name), forms, with_minus(results[name]), note))
    called = {part.function for part in s.walk(*formulas.values()) if isinstance(part, s.Call)}
    key = [f"{name} is {labels.mention(name)}" for name, text in shown.items() if text != labels.mention(name)]
    key += [meaning for function, meaning in MEANINGS.items() if function in called]
    return blocks + ([Paragraph("; ".join(key) + ".", True, "Key.")] if key else [])


def _shown(name: str, label: str) -> str:
    return label if _FIT_FOR_A_FORMULA.fullmatch(label) or label == spoken(name) else name
