"""The functions that a PMML file of ours defines for itself.

PMML engines disagree on what a missing argument does: one takes `missing < 5` for false, and `min` passes over a gap.
So nothing here leaves that to the engine. An unknown number is a missing value, which is tested for before any use.
A truth is never missing: it is 0, 0.5 or 1, which makes `min`, `max` and `1 - x` the three-valued `and`, `or`, `not`.
"""

import sys
from typing import NamedTuple

from plainrule.engine.rounding import DIGITS
from plainrule.rules.operators import OPERATORS, Form
from plainrule.rules.syntax import Relation

FALSE, UNKNOWN, TRUE = 0.0, 0.5, 1.0

_SYMBOLS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "^": "power"}
_RELATIONS: dict[Relation, Form] = {
    Relation.ABOVE: ("greaterThan", "a", "b"),
    Relation.AT_LEAST: ("greaterOrEqual", "a", "b"),
    Relation.BELOW: ("lessThan", "a", "b"),
    Relation.AT_MOST: ("lessOrEqual", "a", "b"),
    # PMML's own `equal` may tell 0 from -0.
    Relation.EQUAL: ("and", ("lessOrEqual", "a", "b"), ("greaterOrEqual", "a", "b")),
}
_TOO_SMALL_TO_SCALE = 1e-290


class Function(NamedTuple):
    parameters: str
    """One letter for each."""
    body: Form


def function_name(operator: str) -> str:
    """A name that none of PMML's own functions has.

    >>> function_name("/"), function_name(Relation.AT_LEAST)
    ('plainrule_divide', 'plainrule_is_at_least')
    """
    return "plainrule_" + _SYMBOLS.get(operator, operator).replace(" ", "_")


def call(operator: str, *arguments: Form) -> Form:
    return (function_name(operator), *arguments)


def is_true(truth: Form) -> Form:
    return ("greaterThan", truth, UNKNOWN)


def may_be_true(truth: Form) -> Form:
    return ("greaterThan", truth, FALSE)


def truth_of(test: Form) -> Form:
    return ("if", test, TRUE, FALSE)


def _known(parameters: str) -> Form:
    tests = [("isNotMissing", parameter) for parameter in parameters]
    return ("and", *tests) if len(tests) > 1 else tests[0]


def _on_known(parameters: str, body: Form) -> Function:
    return Function(parameters, ("if", _known(parameters), body))


# A power of ten is exact only when it is whole, so a large number is divided by one and a small one multiplied.
_UP, _DOWN = ("pow", 10, "b"), ("pow", 10, ("abs", "b"))
_TO_PLACES = (
    "if",
    ("greaterOrEqual", "b", 0),
    ("/", ("rint", ("*", "a", _UP)), _UP),
    ("*", ("rint", ("/", "a", _DOWN)), _DOWN),
)
_PLACES = ("-", DIGITS - 1, ("floor", ("log10", ("abs", "a"))))

_FUNCTIONS = {
    "finite": _on_known("a", ("if", ("lessOrEqual", ("abs", "a"), sys.float_info.max), "a")),
    "to_places": _on_known("ab", _TO_PLACES),
    "rounded": _on_known(
        "a", ("if", ("lessThan", ("abs", "a"), _TOO_SMALL_TO_SCALE), "a", call("to_places", "a", _PLACES))
    ),
    "points": Function("ab", ("if", is_true("a"), "b", ("if", ("lessThan", "a", UNKNOWN), 0))),
    **{
        relation: Function("ab", ("if", _known("ab"), truth_of(test), UNKNOWN)) for relation, test in _RELATIONS.items()
    },
    **{
        name: _on_known("ab"[: operator.arity], call("finite", operator.pmml))
        for name, operator in OPERATORS.items()
        if operator.pmml
    },
}
FUNCTIONS = {function_name(name): function for name, function in _FUNCTIONS.items()}
"""Each comes after those that it calls."""
