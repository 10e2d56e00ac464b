"""A gplearn program, as a formula that gives the same bits."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from plainrule.arrays import Flags, Floats
from plainrule.engine.rounding import rounded
from plainrule.errors import PlainruleError
from plainrule.models.compiling.agreement import closed_in
from plainrule.models.compiling.features import Feature, combined, scaled_formula
from plainrule.models.compiling.fitted import Member
from plainrule.models.compiling.inputs import ModelInputs, Translation
from plainrule.rules import syntax as s
from plainrule.rules.building import commented, defined
from plainrule.rules.lines import MAX_LINE_CHARACTERS, MAX_NESTING
from plainrule.rules.operators import GUARD
from plainrule.rules.phrases import expression_text

_T = TypeVar("_T")

_EDGES = {"div": (-GUARD, GUARD), "inv": (-GUARD, GUARD), "log": (-GUARD, GUARD), "sqrt": (0.0,)}
"""Where the last argument of each guarded function changes how it is treated."""
_INEXACT = frozenset({"log", "sin", "cos", "tan", "sig"})
"""numpy's last bit of these depends on the processor."""
_TOLERANCE = 1e-6
_HALVINGS = (24, 80)
"""Rows near an edge, which stay on their side whatever a last bit does, and rows as near as doubles get."""
_SAMPLE = 300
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
TIE = rounded(3 * 2.0**-54)
"""Up to here 1 + exp(-x) rounds to 2, so gplearn sees two probabilities of 0.5 and takes the first class."""
_DEEPEST, _LONGEST = MAX_NESTING - 5, MAX_LINE_CHARACTERS // 4
_REST = "A value keeps 12 digits. These are the others."


def folded(nodes: Sequence[Any], leaf: Callable[[Any], _T], call: Callable[[int, Any, list[_T]], _T]) -> _T:
    """The value of a program in prefix order. It takes no recursion, as a program may be thousands deep."""
    stack: list[_T] = []
    for position in reversed(range(len(nodes))):
        node = nodes[position]
        stack.append(call(position, node, [stack.pop() for _ in range(node.arity)]) if callable(node) else leaf(node))
    return stack[0]


class GplearnProgram:
    def __init__(self, member: Member, inputs: ModelInputs) -> None:
        self._nodes, self._features, self._inputs = member.final._program.program, member.features, inputs
        self._names = {position: node.name for position, node in enumerate(self._nodes) if callable(node)}

    def rounding(self, rows: Floats) -> Floats:
        """Nothing for plain arithmetic. Otherwise what last bits can do, up to one part in a million."""
        return np.minimum(*self._wobble(rows))

    def probes(self) -> Floats:
        """Rows on both sides of each guard's edges, wherever plausible values were found to reach them."""
        pool = self._pool()
        pairs, guards, edges = [], [], []
        for position, argument in self._guarded_arguments(pool).items():
            for edge in _EDGES[self._names[position]]:
                beyond = _beyond(argument, edge)
                if beyond.any() and not beyond.all():
                    pairs.append((beyond.argmax(), beyond.argmin()))
                    guards.append(position)
                    edges.append(edge)

        def holds(rows: Floats) -> Flags:
            arguments = self._guarded_arguments(self._inputs.snapped(rows))
            return _beyond(np.array([arguments[position][at] for at, position in enumerate(guards)]), np.array(edges))

        inside, outside = pool[np.array(pairs, np.intp).reshape(-1, 2).T]
        rows = self._inputs.snapped(np.concatenate([closed_in(holds, inside, outside, n) for n in _HALVINGS]))
        wobble, allowed = self._wobble(rows)
        return np.asarray(rows[wobble <= allowed])

    def _pool(self) -> Floats:
        """Rows of the data, then rows that mix plausible values with zeros, near which guards act."""
        inputs, random = self._inputs, np.random.default_rng(0)
        drawn = random.uniform(inputs.low, inputs.high, (_SAMPLE, len(inputs.low)))
        zeroed = np.where(random.random(drawn.shape) < 0.5, np.clip(0, inputs.low, inputs.high), drawn)
        return inputs.snapped(np.concatenate([inputs.filled[:_SAMPLE], drawn, zeroed]))

    def _guarded_arguments(self, rows: Floats) -> dict[int, Floats]:
        found = {}

        def call(position: int, function: Any, arguments: list[Floats]) -> Floats:
            if function.name in _EDGES:
                found[position] = arguments[-1]
            return np.asarray(function(*arguments))

        self._run(rows, call)
        return found

    def _wobble(self, rows: Floats) -> tuple[Floats, Floats]:
        """A generous bound on how far last bits move each result, and the most that is tolerated."""
        random = np.random.default_rng(0)

        def shaken(_: int, function: Any, arguments: list[Floats]) -> Floats:
            result = np.asarray(function(*arguments))
            return result * (1 + random.uniform(-2e-14, 2e-14, len(rows))) if function.name in _INEXACT else result

        plain = self._run(rows, lambda _, function, arguments: function(*arguments))
        trials = 12 if _INEXACT & set(self._names.values()) else 1
        with np.errstate(invalid="ignore"):
            wobble = np.max([np.abs(self._run(rows, shaken) - plain) for _ in range(trials)], axis=0)
        return wobble, _TOLERANCE * np.maximum(np.abs(plain), 1)

    def _run(self, rows: Floats, call: Callable[[int, Any, list[Floats]], Floats]) -> Floats:
        values = self._inputs.transformed(self._features, rows)
        with np.errstate(all="ignore"):
            return folded(
                self._nodes, lambda node: values[:, node] if isinstance(node, int) else np.full(len(rows), node), call
            )


def _beyond(argument: Floats, edge: Floats | float) -> Flags:
    """Whether the argument is past the edge, on the side away from zero."""
    return np.where(np.greater(edge, 0), argument > edge, argument < edge)


class _Piece(NamedTuple):
    formula: s.Expression
    depth: int
    characters: int


def translate_program(member: Member, inputs: ModelInputs, scores: Sequence[s.Block]) -> Translation:
    nodes = member.final._program.program
    _check_functions(member.final, nodes)
    writer = _Writer(member.features, inputs)
    result = defined(scores[0].name, scores[0].label, folded(nodes, writer.leaf, writer.call).formula)
    program = GplearnProgram(member, inputs)
    return Translation((*writer.parts, result), program.rounding, program.probes())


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
    known = (_function_map | {"sig": sig1}).get(function.name)
    return known is not None and known.function is function.function and function.name in _OPERATORS


class _Writer:
    """Builds the formula from its leaves up, and names whatever would grow past the language's limits."""

    def __init__(self, features: Sequence[Feature], inputs: ModelInputs) -> None:
        self._features, self._inputs = features, inputs
        self._leaves: dict[int, s.Expression] = {}
        self._count = 0
        self.parts: list[s.Define] = []

    def leaf(self, node: int | float) -> _Piece:
        if isinstance(node, int) and node not in self._leaves:
            self._leaves[node] = self._feature(self._features[node])
        return _measured(self._leaves[node] if isinstance(node, int) else s.Number(float(node)))

    def _feature(self, feature: Feature) -> s.Expression:
        inputs, column = self._inputs, feature.column
        declared, gap = inputs.inputs[column], s.Number(inputs.for_gap(feature))
        branches = [s.Branch(inputs.is_missing(column), gap)] if inputs.takes_gaps[column] else []
        if declared.categories:
            numbers = enumerate(inputs.by_category(feature).tolist())
            branches += [s.Branch(inputs.is_one_of(column, [at]), s.Number(number)) for at, number in numbers]
        elif feature.is_indicator:
            branches.append(s.Branch(None, s.Number(feature.of(inputs.typical[column]))))
        else:
            branches.append(s.Branch(None, scaled_formula(declared, feature.scalings)))
        return self._kept(f"{declared.name} number", branches) if branches[0].when else branches[0].value

    def call(self, _: int, function: Any, arguments: list[_Piece]) -> _Piece:
        symbol = _OPERATORS[function.name]
        arguments = [
            self._named(argument) if argument.depth >= _DEEPEST or argument.characters > _LONGEST else argument
            for argument in arguments
        ]
        formulas = [argument.formula for argument in arguments]
        formula = combined(formulas[0], symbol, formulas[1]) if symbol in "+-*" else s.Call(symbol, tuple(formulas))
        depths = [argument.depth + 1 for argument in arguments]
        if isinstance(formula, s.Chain) and len(formula.steps) > 1:
            depths[0] -= 1
        return _Piece(formula, max(depths), sum(argument.characters for argument in arguments) + len(symbol) + 10)

    def _named(self, piece: _Piece) -> _Piece:
        self._count += 1
        return _measured(self._kept(f"part {self._count}", [s.Branch(None, piece.formula)]))

    def _kept(self, text: str, branches: Sequence[s.Branch]) -> s.Expression:
        """A named value with all its digits."""
        part = s.Name(self._inputs.new_name(text))
        self.parts.append(s.Define(part.name, None, None, tuple(branches)))
        if all(isinstance(one.value, s.Number) and rounded(one.value.value) == one.value.value for one in branches):
            return part
        rest = s.Name(self._inputs.new_name(f"{text} rest"))
        others = tuple(s.Branch(one.when, combined(one.value, "-", part)) for one in branches)
        self.parts.append(s.Define(rest.name, None, None, others, comments=commented("define", _REST)))
        return combined(part, "+", rest)


def _measured(formula: s.Expression) -> _Piece:
    return _Piece(formula, _depth(formula) + 1, len(expression_text(formula)))


def _depth(term: s.Term) -> int:
    return max((_depth(child) + 1 for child in s.children(term)), default=0)
