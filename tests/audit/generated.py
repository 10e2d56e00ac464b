"""Random rule files, small edits to them, and cases at their boundaries. Nothing here uses the code under test."""

import math
import re

from plainrule.engine import RuleSet
from plainrule.rules import RuleError

NUMBERS = ["0", "1", "2", "3", "5", "0.1", "0.3", "0.5", "2.5", "10"]
RELATIONS = ["is above", "is at least", "is below", "is at most", "is", "is not"]
UNARY = ["abs", "square", "sqrt", "exp", "log", "logistic", "normal_cdf", "sin", "guarded_log", "guarded_inverse"]
BINARY = ["min", "max", "guarded_divide", "analytic_quotient"]


def formula(chance, names, depth=2):
    roll = chance.random()
    if depth == 0 or roll < 0.25:
        return chance.choice(names if chance.random() < 0.75 else NUMBERS)
    a, b = formula(chance, names, depth - 1), formula(chance, names, depth - 1)
    if roll < 0.75:
        return f"({a} {chance.choice('++--**//^')} {b})"
    return f"{chance.choice(UNARY)}({a})" if roll < 0.92 else f"{chance.choice(BINARY)}({a}, {b})"


def condition(chance, names, depth=2):
    roll = chance.random()
    if depth and roll < 0.4:
        a, b = condition(chance, names, depth - 1), condition(chance, names, depth - 1)
        return chance.choice([f"({a} and {b})", f"({a} or {b})", f"not ({a})"])
    if roll > 0.88:
        return chance.choice(["k is red", "k is one of red, green", "k is not blue", "x is missing", "k is missing"])
    left = chance.choice(names) if chance.random() < 0.85 else formula(chance, names, 1)
    return f"{left} {chance.choice(RELATIONS)} {chance.choice(NUMBERS if chance.random() < 0.9 else names)}"


def rule_file(chance):
    names = ["x", "y", "z"]
    lines = ["format 1", "ruleset generated version 1.0.0", *(['  measured with "Tool"'] * (chance.random() < 0.3))]
    lines += ["input x, plausible 0 to 10", "input y, plausible -5 to 5", "input k is one of red, green, blue"]
    lines.append(chance.choice(["input z", "input z, plausible 1 to 3"]))
    if chance.random() < 0.4:
        lines += [f"require needed{chance.choice(['', ' for u'])}", f"  when {condition(chance, names, 0)}"]
    lines.append(f"define u as {formula(chance, names)}")
    lines += ["define v", f"  when {condition(chance, names, 1)} gives {formula(chance, [*names, 'u'], 1)}"]
    lines += [f"  otherwise gives {formula(chance, names, 1)}"] * (chance.random() < 0.8)
    names += ["u", "v"]
    lines.append("score total")
    for at in range(2):
        lines += [f"  rule s{at}", f"    when {condition(chance, names, 0)}", f"    adds {formula(chance, names, 0)}"]
    names.append("total")
    lines += ["findings notes", "  rule f0", f"    when {condition(chance, names)}", '    say "Seen."', "decide result"]
    for at in range(chance.randint(2, 4)):
        lines += [f"  rule r{at}", f"    when {condition(chance, names)}", f"    then {chance.choice('abc')}"]
    lines += ["  otherwise", "    then a"] * (chance.random() < 0.7)
    return "\n".join(lines) + "\n"


EDITS = [
    (r"is below", lambda _: "is at most"),
    (r"is at least", lambda _: "is above"),
    (r"is (above|below|at most|at least) ([\d.]+)", lambda m: f"is {m[1]} {math.nextafter(float(m[2]), 99)!r}"),
    (r"(\w+) is below ([\d.]+)", lambda m: f"not ({m[1]} is at least {m[2]})"),
    (r"(\w+) is above ([\d.]+)", lambda m: f"{m[1]} is at least {math.nextafter(float(m[2]), 99)!r}"),
    (r"(\w+) is above ([\d.]+)", lambda m: f"{m[1]} * 2 is above {float(m[2]) * 2}"),
    (r"\((\w+) ([-+*/]) (\w+)\)", lambda m: f"({m[3]} {m[2]} {m[1]})"),
    (r"(?m)^    when (.*)$", lambda m: f"    when ({m[1]}) and (y is above 1 or y is at most 1)"),
    (r"(?m)^    when (.*)$", lambda m: f"    when ({m[1]}) or (({m[1]}) and u is above 1)"),
    (r"(  rule [rs]\d\n.*\n.*\n)(  rule [rs]\d\n.*\n.*\n)", lambda m: m[2] + m[1]),
    (r"  rule r\d\n.*\n.*\n", lambda _: ""),
    (r" and ", lambda _: " or "),
    (r"k is not blue", lambda _: "k is one of red, green"),
    (r"define u as (.*)", lambda m: f"define u as 1 * {m[1]}"),
    (r"require needed.*\n.*\n", lambda _: ""),
]


def edited(text, chance):
    pattern, replacement = chance.choice([edit for edit in EDITS if re.search(edit[0], text)])
    match = chance.choice(list(re.finditer(pattern, text)))
    return text[: match.start()] + replacement(match) + text[match.end() :]


def pair(chance):
    while True:
        text = rule_file(chance)
        try:
            return RuleSet.parse(text), RuleSet.parse(edited(text, chance))
        except RuleError:
            continue


def cases(chance, count):
    """Cells at, and one step from, every number that a file can hold, with gaps and faults among them."""
    edges = [sign * float(number) for number in NUMBERS for sign in (1, -1)]
    edges += [math.nextafter(edge, way) for edge in edges for way in (-99, 99)]

    def cell(low, high):
        roll = chance.random()
        if roll < 0.12:
            return chance.choice([None, None, "text", 1e308, -1e308, 1e-300])
        return chance.choice([e for e in edges if low <= e <= high]) if roll < 0.7 else chance.uniform(low, high)

    for _ in range(count):
        cells = {"x": cell(0, 10), "y": cell(-5, 5), "z": cell(*chance.choice([(1, 3), (-10, 10)]))}
        cells["k"] = chance.choice(["red", "green", "blue"] * 3 + [None, "mauve"])
        yield cells, "Tool" if chance.random() < 0.95 else "Other"


def results(trace):
    """All that a reader is told, through the engine's public face."""
    found = {name: decision.outcome for name, decision in trace.decisions.items()} | trace.values
    del found["notes"]
    state = next(str(entry.state) for entry in trace.explanation.rules if entry.block.name == "notes")
    return found | {"notes.f0": {"fired": "reported", "not_fired": "not reported", "unknown": "undetermined"}[state]}
