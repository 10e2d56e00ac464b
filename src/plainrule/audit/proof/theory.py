"""Formulas of linear arithmetic, and the solver that decides them.

They are SMT-LIB text, which z3 reads far faster than its Python objects can be built. Each distinct formula gets one
name, so whatever two rule sets have in common is the same term and needs no proof. No text of a user's reaches z3.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum, auto
from fractions import Fraction
from typing import Any, Literal

Claim = str
"""The name of a Boolean term, or its negation."""
TRUE, FALSE = "true", "false"
_NOT = "(not "


class Undecided(Enum):
    """Why there is no case to show."""

    IMPOSSIBLE = auto()
    NOT_PROVED = auto()


def negation(claim: Claim) -> Claim:
    if claim in (TRUE, FALSE):
        return FALSE if claim == TRUE else TRUE
    return claim[len(_NOT) : -1] if claim.startswith(_NOT) else f"{_NOT}{claim})"


class Solution:
    def __init__(self, model: Any, constant: Callable[[str, str], Any]) -> None:
        self._model, self._constant = model, constant

    def holds(self, name: Claim) -> bool:
        return bool(self._model.eval(self._constant(name, "Bool"), model_completion=True).sexpr() == TRUE)

    def number(self, name: str) -> Fraction:
        return Fraction(self._model.eval(self._constant(name, "Real"), model_completion=True).as_string())


class Theory:
    def __init__(self) -> None:
        self._names: dict[Hashable, str] = {}
        self._facts: set[str] = set()
        self._unsent: list[str] = []
        self._constants: dict[str, Any] = {}
        self._solver: Any = None

    def variable(self, sort: Literal["Bool", "Real"], *key: Hashable) -> str:
        """The same variable for the same key."""
        if key not in self._names:
            self._names[key] = f"v{len(self._names)}"
            self._unsent.append(f"(declare-const {self._names[key]} {sort})")
        return self._names[key]

    def term(self, sort: Literal["Bool", "Real"], text: str) -> str:
        if text not in self._names:
            name = self._names[text] = f"t{len(self._names)}"
            self._unsent.append(f"(declare-const {name} {sort})(assert (= {name} {text}))")
        return self._names[text]

    def atom(self, relation: str, left: str, right: str) -> Claim:
        if left == right:
            return TRUE if "=" in relation else FALSE
        return self.term("Bool", f"({relation} {left} {right})")

    def all(self, claims: Iterable[Claim]) -> Claim:
        distinct = set(claims) - {TRUE}
        if FALSE in distinct or any(negation(claim) in distinct for claim in distinct):
            return FALSE
        if len(distinct) < 2:
            return distinct.pop() if distinct else TRUE
        return self.term("Bool", f"(and {' '.join(sorted(distinct))})")

    def any(self, claims: Iterable[Claim]) -> Claim:
        return negation(self.all(map(negation, claims)))

    def both(self, *claims: Claim) -> Claim:
        return self.all(claims)

    def either(self, *claims: Claim) -> Claim:
        return self.any(claims)

    def differ(self, one: Claim, other: Claim) -> Claim:
        return self.either(self.both(one, negation(other)), self.both(other, negation(one)))

    def state(self, condition: Claim, *facts: str) -> None:
        """Tell the solver what is so in every real case that meets the condition."""
        for fact in facts if condition != FALSE else ():
            if (text := f"(assert (=> {condition} {fact}))") not in self._facts:
                self._facts.add(text)
                self._unsent.append(text)

    def solve(self, claims: Iterable[Claim], seconds: float, passing: Sequence[str] = ()) -> Solution | Undecided:
        """`passing` formulas are assumed too, and then forgotten, so that they slow no later question."""
        import z3

        assumed = [claim for claim in claims if claim != TRUE]
        if FALSE in assumed:
            return Undecided.IMPOSSIBLE
        if seconds <= 0:
            return Undecided.NOT_PROVED
        if self._solver is None:
            self._solver = z3.SimpleSolver(ctx=z3.Context())
            self._solver.set("arith.solver", 2, "relevancy", 0)
        if self._unsent:
            self._solver.from_string("\n".join(self._unsent))
            self._unsent.clear()
        self._solver.set("timeout", int(seconds * 1000) + 1)
        if passing:
            self._solver.push()
            self._solver.from_string("".join(f"(assert {formula})" for formula in passing))
        answer = self._solver.check(*(self._constant(claim, "Bool") for claim in assumed))
        model = self._solver.model() if answer == z3.sat else None
        if passing:
            self._solver.pop()
        if model is not None:
            return Solution(model, self._constant)
        return Undecided.IMPOSSIBLE if answer == z3.unsat else Undecided.NOT_PROVED

    def _constant(self, name: str, sort: str) -> Any:
        import z3

        if name.startswith(_NOT):
            return z3.Not(self._constant(negation(name), sort))
        if name not in self._constants:
            self._constants[name] = (z3.Bool if sort == "Bool" else z3.Real)(name, self._solver.ctx)
        return self._constants[name]
