"""A gplearn program, as a formula that gives the same bits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from plainrule.engine.rounding import rounded
from plainrule.errors import PlainruleError
from plainrule.models.compiling.classes import Classes, by_log_odds
from plainrule.models.compiling.features import Features
from plainrule.models.compiling.fitted import Fitted
from plainrule.models.compiling.guards import Program, folded
from plainrule.models.compiling.scaling import combined
from plainrule.models.compiling.translation import LOG_ODDS, Translation
from plainrule.models.validation.results import ESTIMATE
from plainrule.rules import syntax as s
from plainrule.rules.building import defined
from plainrule.rules.lines import MAX_LINE_CHARACTERS, MAX_NESTING
from plainrule.rules.phrases import expression_text

_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "neg": "negative",
    "sig": "logistic",
    "div": "guarded_divide",
    "inv": "guarded_inverse",
    "log": "guarded_log",
    "sqrt": "guarded_sqrt",
    **{name: name for name in ("abs", "max", "min", "sin", "cos", "tan")},
}
_TIE = rounded(3 * 2.0**-54)
"""Up to here 1 + exp(-x) rounds to 2, so gplearn sees two probabilities of 0.5 and takes the first class."""
_DEEPEST, _LONGEST = MAX_NESTING - 5, MAX_LINE_CHARACTERS // 4
_PARTS = "The formula is too large for one line. A value keeps 12 digits, so each part has a rest with the others."


class _Piece(NamedTuple):
    formula: s.Expression
    depth: int
    characters: int


def translate_program(fitted: Fitted, features: Features, classes: Classes | None) -> Translation:
    nodes = fitted.final._program.program
    _check_functions(fitted.final, nodes)
    writer = _Writer(features)
    formula = folded(nodes, writer.leaf, writer.call).formula
    if classes:
        result = (defined(LOG_ODDS, f"Log odds of {classes.spoken(1)}", formula), *by_log_odds(classes, _TIE))
    else:
        result = (defined(ESTIMATE, "Estimate", formula),)
    program = Program(nodes, features)
    return Translation((*writer.parts, *result), program.rounding, program.probes())


def _check_functions(model: Any, nodes: Sequence[Any]) -> None:
    functions = [node for node in nodes if callable(node)]
    transformer = getattr(model, "_transformer", None)
    if transformer and not (transformer.name == "sig" and _is_built_in(transformer)):
        raise PlainruleError(f"the custom transformer `{transformer.name}` cannot be compiled; fit with `sigmoid`")
    for function in functions:
        if not _is_built_in(function):
            raise PlainruleError(
                f"the custom function `{function.name}` cannot be compiled; fit with gplearn's own functions only"
            )


def _is_built_in(function: Any) -> bool:
    from gplearn.functions import _function_map, sig1

    # A custom function may borrow a name, and pickling copies the wrapper, so it is the code inside that tells.
    own = (_function_map | {"sig": sig1}).get(function.name)
    return own is not None and own.function is function.function and function.name in _OPERATORS


class _Writer:
    """Builds the formula from its leaves up, and names whatever would grow past the language's limits."""

    def __init__(self, features: Features) -> None:
        self._features = features
        self.parts: list[s.Define] = []

    def leaf(self, node: int | float) -> _Piece:
        formula = self._features.formula(node, self._features.steps) if isinstance(node, int) else s.Number(float(node))
        return _measured(formula)

    def call(self, _: int, function: Any, arguments: list[_Piece]) -> _Piece:
        symbol = _OPERATORS[function.name]
        arguments = [
            self._named(own) if own.depth >= _DEEPEST or own.characters > _LONGEST else own for own in arguments
        ]
        formulas = [argument.formula for argument in arguments]
        formula = combined(formulas[0], symbol, formulas[1]) if symbol in "+-*" else s.Call(symbol, tuple(formulas))
        depths = [argument.depth + 1 for argument in arguments]
        if isinstance(formula, s.Chain) and len(formula.steps) > 1:
            depths[0] -= 1
        return _Piece(formula, max(depths), sum(argument.characters for argument in arguments) + len(symbol) + 10)

    def _named(self, piece: _Piece) -> _Piece:
        number = len(self.parts) // 2 + 1
        part, rest = (s.Name(self._features.new_name(f"{word} {number}")) for word in ("part", "rest"))
        self.parts += [
            defined(part.name, f"Part {number} of the formula", piece.formula, comment=None if self.parts else _PARTS),
            defined(rest.name, f"Last digits of part {number}", combined(piece.formula, "-", part)),
        ]
        return _measured(combined(part, "+", rest))


def _measured(formula: s.Expression) -> _Piece:
    return _Piece(formula, _depth(formula) + 1, len(expression_text(formula)))


def _depth(term: s.Term) -> int:
    return max((_depth(child) + 1 for child in s.children(term)), default=0)
