"""A grammar in Backus-Naur form, the mapping from codons to a derivation, and its reading as a formula."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Self

import numpy as np

from plainrule.arrays import Floats
from plainrule.engine.column_operators import finite, operate
from plainrule.errors import Option, PlainruleError
from plainrule.rules import syntax as s
from plainrule.rules.operators import OPERATORS
from plainrule.rules.parser import parse_condition
from plainrule.rules.phrases import expression_text
from plainrule.rules.problems import RuleError
from plainrule.words import listed, suggest

_SYMBOL = re.compile(r"(<[\w-]+>)")
_RULE_START = re.compile(r"(<[\w-]+>)\s*::=")
_MOST_SYMBOLS = 300
"""In the smallest derivation of any one symbol."""
_MOST_PARTS = 3000

Alternative = tuple[str, ...]
"""Text and symbols by turns, so that the symbols are at the odd positions."""


class FormulaTooLargeError(PlainruleError):
    """A derivation that no rule file could hold."""


@dataclass(frozen=True, slots=True, eq=False)
class Derivation:
    symbol: str
    alternative: Alternative
    children: tuple["Derivation", ...]
    text: str
    depth: int

    @classmethod
    def of(cls, symbol: str, alternative: Alternative, children: Iterable["Derivation"]) -> Self:
        remaining, parts = tuple(children), list(alternative)
        parts[1::2] = [child.text for child in remaining]
        return cls(
            symbol, alternative, remaining, "".join(parts), 1 + max((child.depth for child in remaining), default=0)
        )

    def subtrees(self, path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], "Derivation"]]:
        yield path, self
        for at, child in enumerate(self.children):
            yield from child.subtrees((*path, at))

    def grafted(self, path: Sequence[int], graft: "Derivation") -> "Derivation":
        if not path:
            return graft
        children = (
            derivation.grafted(path[1:], graft) if at == path[0] else derivation
            for at, derivation in enumerate(self.children)
        )
        return Derivation.of(self.symbol, self.alternative, children)


class Grammar:
    """The first rule is the start. `<pair>` and `<covariate>` stand for any such input, unless they have rules."""

    def __init__(self, text: str, pairs: int, covariates: int = 0) -> None:
        self.inputs = tuple(f"x{at}" for at in range(pairs + covariates))
        written = _rules(text)
        given = {"<pair>": self.inputs[:pairs], "<covariate>": self.inputs[pairs:]}
        self.start = next(iter(written))
        self.rules = {name: tuple((name,) for name in names) for name, names in given.items() if names} | written
        self._smallest = _smallest_alternatives(self.rules)

    def derive(self, symbol: str, codons: Iterator[int], depth: int, ending: int = 0) -> Derivation:
        """Each choice is the next codon modulo the number of alternatives, leftmost symbol first.

        Where the codons or the depth run out, `ending` chooses in the same way among those that end soonest.

        >>> Grammar("<e> ::= <e> + <e> | <pair>", 3).derive("<e>", iter([4, 7, 5, 3, 9]), 10).text
        'x2 + x0'
        """
        alternatives, codon = self.rules[symbol], ending
        if len(alternatives) > 1 and depth > 0 and (found := next(codons, None)) is not None:
            codon = found
        else:
            alternatives = self._smallest[symbol]
        chosen = alternatives[codon % len(alternatives)]
        return Derivation.of(
            symbol, chosen, (self.derive(symbol_name, codons, depth - 1, ending) for symbol_name in chosen[1::2])
        )


def paper_grammar(pairs: int, covariates: int = 0) -> str:
    """Figure 5 of García-Gutiérrez and others (2022), for any number of inputs. Its rules keep their printed order."""
    variables = [f"<v{at}>" for at in range(pairs)]
    rules = [
        f"<start> ::= {' <op> '.join(variables)}",
        *(
            f"<v{at}> ::= x{at} | <v{at}> <op> <v> | x{at} | <f>(x{at}) | x{at} | power(x{at}, <e>) | x{at} "
            f"| <g>(x{at}, <list>)"
            for at in range(pairs)
        ),
        "<op> ::= + | - | * | /",
        f"<v> ::= {' | '.join([*variables, *(f'x{pairs + at}' for at in range(covariates))])}",
        "<list> ::= <pair> | <pair>, <list>",
        "<f> ::= log | sqrt | exp | sin | cos | reciprocal",
        "<g> ::= mean | std | min | max",
        "<e> ::= <constant> | <sign>(<v>) | <f>(<v>)",
        '<sign> ::= - | ""',
        "<constant> ::= <sign><digits>.<digits>",
        "<digits> ::= <digits><digit> | <digit>",
        f"<digit> ::= {' | '.join('0123456789')}",
    ]
    return "\n".join(rules)


def in_one_line(text: str) -> str:
    """The grammar without its comments, as a rule file records it. It reads the same."""
    return " ".join(re.sub("#.*", "", text).split())


def _rules(text: str) -> dict[str, tuple[Alternative, ...]]:
    opening, *parts = _RULE_START.split(in_one_line(text))
    if opening or not parts:
        found = f"starts with `{opening.strip()[:40]}`" if opening else "is empty"
        raise PlainruleError(f"the grammar {found}", "start with a rule such as `<e> ::= <pair> | <e> * <e>`")
    rules: dict[str, tuple[Alternative, ...]] = {}
    for symbol, body in zip(parts[::2], parts[1::2], strict=True):
        choices = [alternative.strip() for alternative in body.split("|")]
        if symbol in rules:
            raise PlainruleError(f"the grammar defines {symbol} twice", "join the alternatives with `|`")
        if "" in choices:
            raise PlainruleError(f"the grammar gives {symbol} an empty alternative", 'remove it, or write it as ""')
        rules[symbol] = tuple(tuple(_SYMBOL.split(choice.replace('"', ""))) for choice in choices)
    return rules


def _smallest_alternatives(rules: Mapping[str, Sequence[Alternative]]) -> dict[str, tuple[Alternative, ...]]:
    for symbol, used in ((name, part) for name in rules for alternative in rules[name] for part in alternative[1::2]):
        if used not in rules:
            remedy = (
                ("name some with " + Option("covariates"))
                if used == "<covariate>"
                else suggest(used, rules, "add its rule")
            )
            raise PlainruleError(f"the grammar's {symbol} uses {used}, which is not defined", remedy)
    sizes = dict.fromkeys(rules, _MOST_SYMBOLS)

    def size(alternative: Alternative) -> int:
        return 1 + sum(sizes[symbol] for symbol in alternative[1::2])

    while (smaller := {symbol: min(sizes[symbol], *map(size, rules[symbol])) for symbol in rules}) != sizes:
        sizes = smaller
    if endless := [symbol for symbol in rules if sizes[symbol] == _MOST_SYMBOLS]:
        raise PlainruleError(
            f"the grammar's {endless[-1]} does not end within {_MOST_SYMBOLS} symbols", "give it a plainer alternative"
        )
    return {
        symbol: tuple(alternative for alternative in rules[symbol] if size(alternative) == sizes[symbol])
        for symbol in rules
    }


def _mean(*terms: s.Expression) -> s.Expression:
    return s.Chain(s.Chain(terms[0], tuple(("+", term) for term in terms[1:])), (("/", s.Number(len(terms))),))


def _std(*terms: s.Expression) -> s.Expression:
    squares = (s.Call("square", (s.Chain(term, (("-", _mean(*terms)),)),)) for term in terms)
    return s.Call("sqrt", (_mean(*squares),))


_SHORTHANDS: dict[str, tuple[int | None, Callable[..., s.Expression]]] = {
    "mean": (None, _mean),
    "std": (None, _std),
    "reciprocal": (1, lambda a: s.Chain(s.Number(1), (("/", a),))),
    "power": (2, lambda a, b: s.Call("^", (a, b))),
}
"""The paper's functions that the rule language lacks, with their arities. None stands for two or more."""


def read_formula(text: str, names: Mapping[str, str]) -> s.Expression:
    """The formula with its shorthands written out. `names` gives the name that each input is to have.

    >>> expression_text(read_formula("mean(x0, x1) * reciprocal(x1)", {"x0": "a", "x1": "b"}))
    '((a + b) / 2) * (1 / b)'
    """
    try:
        test = parse_condition(f"0 is below {text}", (), "")
        if not isinstance(test, s.Comparison):
            raise PlainruleError("it is a condition, and no formula")
        formula = _written_out(test.right, names)
    except PlainruleError as error:
        fault = f"{error.problems[0].message}; {error.problems[0].help}" if isinstance(error, RuleError) else error
        raise PlainruleError(f"the grammar derives `{text[:80]}`, which cannot be computed: {fault}") from None
    # Each `std` repeats its arguments, so a few of them nested make a formula of any size.
    if next(islice(s.walk(formula), _MOST_PARTS, None), None):
        problem = f"the grammar derives `{text[:80]}`, which has over {_MOST_PARTS:,} parts when written out"
        raise FormulaTooLargeError(problem, "nest `std` less deeply")
    return formula


def _written_out(part: s.Expression, names: Mapping[str, str]) -> s.Expression:
    match part:
        case s.Number(unit=None):
            return part
        case s.Name(name=name) if name in names:
            return s.Name(names[name])
        case s.Chain():
            steps = tuple((symbol, _written_out(step, names)) for symbol, step in part.steps)
            return s.Chain(_written_out(part.first, names), steps)
        case s.Call():
            return _call(part.function, [_written_out(argument, names) for argument in part.arguments])
        case _:
            raise PlainruleError(f"`{expression_text(part)}` is no plain number or input; those are {listed(names)}")


def _call(function: str, arguments: Sequence[s.Expression]) -> s.Expression:
    if function not in _SHORTHANDS and function not in OPERATORS:
        remedy = suggest(function, [*_SHORTHANDS, *OPERATORS], "use one of the rule language")
        raise PlainruleError(f"there is no function `{function}`", remedy)
    arity, build = _SHORTHANDS.get(function) or (
        OPERATORS[function].arity,
        lambda *arguments: s.Call(function, arguments),
    )
    if len(arguments) != (arity or max(2, len(arguments))):
        raise PlainruleError(f"`{function}` takes {arity or '2 or more'} argument{'s' if arity != 1 else ''}")
    return build(*arguments)


def values_of(formula: s.Expression, columns: Mapping[str, Floats]) -> Floats:
    """The formula on every row, as the written file will give it: NaN where it has no finite value."""
    match formula:
        case s.Number():
            return np.full(len(next(iter(columns.values()))), float(formula.value))
        case s.Name():
            return columns[formula.name]
        case s.Chain():
            steps = ((symbol, values_of(step, columns)) for symbol, step in formula.steps)
            first = values_of(formula.first, columns)
            return finite(reduce(lambda left, step: operate(step[0], [left, step[1]]), steps, first))
        case s.Call():
            return finite(operate(formula.function, [values_of(argument, columns) for argument in formula.arguments]))
        case _:
            raise TypeError(f"no grammar derives {formula}")
