"""Points for each step of a measurement, and the formula that those words stand for."""

from dataclasses import replace

from plainrule.rules import syntax as s
from plainrule.rules.problems import MistakeError


def points_for_steps(
    weight: s.Number,
    subject: s.Name,
    step: s.Number | None,
    origin: s.Number,
    ends: tuple[s.Number | None, s.Number | None],
    *,
    falling: bool = False,
    whole: bool = False,
) -> s.Steps:
    """The subject is held between its `ends`. With no `step`, doublings count. One number's unit holds for all."""
    span = s.Span(weight.span.start, max(number.span.end for number in (origin, *ends) if number))
    units = {number.unit for number in (step, origin, *ends) if number and number.unit}
    if len(units) > 1:
        raise MistakeError(span, "these steps mix units", "give the step, its start and its ends in one unit")
    unit = next(iter(units), None)
    origin = replace(origin, unit=unit)
    step, low, high = (number and replace(number, unit=unit) for number in (step, *ends))
    _check(step, origin, low, high, span)
    held: s.Expression = subject
    for function, end in (("max", low), ("min", high)):
        held = s.Call(function, (held, end), span=span) if end else held
    larger, smaller = (origin, held) if falling else (held, origin)
    count: s.Expression
    if step:
        count = s.Chain(s.Chain(larger, (("-", smaller),), span=span), (("/", step),), span=span)
    else:
        ratio = s.Chain(larger, (("/", smaller),), span=span)
        count = s.Chain(s.Call("log", (ratio,), span=span), (("/", s.Call("log", (s.Number(2.0),))),), span=span)
    count = s.Call("floor", (count,), span=span) if whole else count
    parts = {"subject": subject, "step": step, "origin": origin, "low": low, "high": high}
    return s.Steps(weight, (("*", count),), falling=falling, whole=whole, span=span, **parts)  # type: ignore[arg-type]


def _check(step: s.Number | None, origin: s.Number, low: s.Number | None, high: s.Number | None, span: s.Span) -> None:
    if step and step.value <= 0:
        raise MistakeError(step.span, "a step must be above zero", "write it like `for each 5 mmHg`")
    if not step and min(origin.value, (low or origin).value) <= 0:
        raise MistakeError(span, "only a number above zero can double or halve", "count steps, as in `for each 5`")
    if low and high and low.value >= high.value:
        remedy = "write it like `above 120, up to 180`, `below 35, down to 30` or `counting from 70 to 190`"
        raise MistakeError(span, "no value lies between these ends", remedy)
    if not (low or origin).value <= origin.value <= (high or origin).value:
        raise MistakeError(origin.span, "the steps start outside the range that counts", "start between its ends")
