"""Finds a case that meets a goal, or proves that there is none, or says that it could do neither."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from random import Random

from plainrule.audit.proof.arithmetic import Arithmetic
from plainrule.audit.proof.doubles import at_or_below, literal, shortened
from plainrule.audit.proof.encoding import Encoding, cell_of, wrong_tool
from plainrule.audit.proof.search import aim
from plainrule.audit.proof.space import UNREADABLE, Confirm, Point, Space, Traces
from plainrule.audit.proof.theory import FALSE, Claim, Solution, Theory, Undecided, negation
from plainrule.engine import RuleSet
from plainrule.rules import syntax as s

_SHARE_FOR_ONE_QUESTION = 0.25
_RANDOM_CASES = 300
_GRACE_SECONDS = 1.0


class Prover:
    """Answers questions about one case under all of the rule sets, until its time is up."""

    def __init__(self, rulesets: Sequence[RuleSet], seconds: float) -> None:
        self._deadline, self._patience = time.monotonic() + seconds, seconds * _SHARE_FOR_ONE_QUESTION
        self.space, self.theory, self.chance = Space(rulesets), Theory(), Random(0)
        self.arithmetic = Arithmetic(self.theory)
        categories = {name: axis.categories for name, axis in self.space.axes.items()}
        self.encodings = [Encoding(rules.plan, self.arithmetic, categories) for rules in rulesets]
        measured = (cell_of(self.theory, name).missing for name, axis in self.space.axes.items() if axis.tool)
        self.theory.state(wrong_tool(self.theory), negation(self.theory.all(measured)))

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    @cached_property
    def complete(self) -> Claim:
        """Every input has a usable value, from the right tool."""
        usable = (
            self.theory.any(encoding.known(name) for encoding in self.encodings if name in encoding.plan.inputs)
            for name in self.space.axes
        )
        return self.theory.both(*usable, negation(wrong_tool(self.theory)))

    def impossible(self, goal: Claim) -> bool:
        return self._solve(goal) is Undecided.IMPOSSIBLE

    def find(self, goal: Claim, confirm: Confirm) -> Point | Undecided:
        """`goal` must hold of every case that `confirm` accepts. A point is returned only once it is accepted."""
        if goal == FALSE:
            return Undecided.IMPOSSIBLE
        roomy, complete, central = self.arithmetic.roomy, self.complete, self._central
        solutions, bare = [], self._solve(goal)
        if bare is Undecided.IMPOSSIBLE:
            return bare
        wishes = [(complete, roomy, central), (complete, roomy), (complete, central), (complete,), (roomy,), ()]
        for wish in wishes if isinstance(bare, Solution) else ():
            solution = self._solve(goal, *wish) if wish else bare
            if isinstance(solution, Solution):
                solutions.append(solution)
                if found := self._first(self._roundings(self._point(solution)), confirm):
                    return found
        return self._first(self._search(solutions), confirm) or Undecided.NOT_PROVED

    def tidy(self, point: Point, confirm: Confirm, *, drop: bool = True) -> Point:
        return self.space.tidy(point, confirm, lambda: self.seconds_left < -_GRACE_SECONDS, drop)

    def samples(self, count: int) -> Iterator[tuple[Point, Traces]]:
        """Complete cases at random. They answer the easy questions far sooner than the solver would."""
        for position in range(count):
            point = self.space.draw(self.chance) if position else self.space.typical
            if self.seconds_left > 0 and (traces := self.space.run(point)):
                yield point, traces

    def _solve(self, *claims: Claim) -> Solution | Undecided:
        return self.theory.solve(claims, min(self.seconds_left, self._patience))

    def _first(self, points: Iterator[Point], confirm: Confirm) -> Point | None:
        stop = min(self._deadline + _GRACE_SECONDS, time.monotonic() + self._patience)
        for point in points if self.seconds_left > 0 else ():
            if self.space.confirms(point, confirm):
                return point
            if time.monotonic() > stop:
                break
        return None

    @cached_property
    def _central(self) -> Claim:
        """The inputs of formulas keep away from the ends of their ranges, where the solver likes to put them."""
        steps = (step for encoding in self.encodings for step in encoding.plan.steps.values())
        formulas = (term for step in steps for term in s.terms_of(step) if isinstance(term, s.Expression))
        claims = []
        for name in s.names_in(*formulas):
            if (axis := self.space.axes.get(name)) and not axis.categories:
                low, high = (shortened(axis.marks[0] * (1 - at) + axis.marks[-1] * at, 2) for at in (0.25, 0.65))
                value = cell_of(self.theory, name).value
                claims += [self.theory.atom(">=", value, literal(low)), self.theory.atom("<=", value, literal(high))]
        return self.theory.all(claims)

    def _point(self, solution: Solution) -> Point:
        cells: dict[str, float | str] = {}
        for name, axis in self.space.axes.items():
            cell = cell_of(self.theory, name)
            if solution.holds(cell.readable):
                value = at_or_below(solution.number(cell.value))
                cells[name] = (
                    dict(enumerate(axis.categories)).get(math.floor(value), UNREADABLE) if axis.categories else value
                )
            elif not solution.holds(cell.missing):
                cells[name] = UNREADABLE
        return Point(cells, solution.holds(wrong_tool(self.theory)))

    def _roundings(self, point: Point) -> Iterator[Point]:
        """The solver stops at the very edge of a cutoff, where rounding puts a sum right on it."""
        numbers = {name: cell for name, cell in point.cells.items() if isinstance(cell, float)}
        for digits in (4, 9):
            yield point.having({name: shortened(value, digits) for name, value in numbers.items()})
        yield point
        marks = {name for name, value in numbers.items() if shortened(value, 9) in self.space.axes[name].marks}
        yield point.having({name: shortened(value, 9) for name, value in numbers.items() if name not in marks})

    def _search(self, solutions: Sequence[Solution]) -> Iterator[Point]:
        """Where the solver's picture of a formula is too loose: steer the engine to its values, then try at random."""
        points = [self._point(solution) for solution in solutions]
        for solution, point in [*zip(solutions, points, strict=True)] * 3:
            for position, name, target in self._targets(solution):
                point = aim(self.space, point, position, name, target, self.chance)
                yield point
        for attempt in range(_RANDOM_CASES):
            drawn = self.space.draw(self.chance, rough=attempt % 2 == 1)
            if points and attempt % 3:
                kept = self.chance.choice(points).cells.items()
                drawn = drawn.having({name: cell for name, cell in kept if self.chance.random() < 0.7})
            yield drawn

    def _targets(self, solution: Solution) -> Iterator[tuple[int, str, float]]:
        """The solver's value for each computed number that is compared with something."""
        for position, encoding in enumerate(self.encodings):
            for name in encoding.plan.comparisons:
                quantity = encoding.numbers[name]
                if name in encoding.plan.steps and quantity.constant is None:
                    yield position, name, shortened(at_or_below(solution.number(quantity.term)), 10)
