"""Times `check` and `diff` on generated rule sets, from the start of the process to its end."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

INPUTS = 20
HEADER = "format 1\nruleset generated version 1.0.0\n" + "".join(
    f"input x{at} in mm3, plausible 0 to 10000\n" for at in range(INPUTS)
)
Rules = list[tuple[str, str]]


def leaves(count: int, chance: Random) -> Rules:
    """The leaves of a random tree: no two overlap, and together they cover every case."""
    boxes = [([], dict.fromkeys(range(INPUTS), (0, 10_000)))]
    while len(boxes) < count:
        tests, ranges = boxes.pop(chance.randrange(min(len(boxes), 20)))
        at = chance.choice([at for at, (low, high) in ranges.items() if high - low > 500])
        low, high = ranges[at]
        cutoff = chance.randrange(low + 100, high - 100, 10)
        boxes.append(([*tests, f"x{at} is below {cutoff}"], ranges | {at: (low, cutoff)}))
        boxes.append(([*tests, f"x{at} is at least {cutoff}"], ranges | {at: (cutoff, high)}))
    return [(" and ".join(tests), f"then {chance.choice('abc')}") for tests, _ in boxes]


def overlapping(count: int, chance: Random) -> Rules:
    """A list whose rules overlap freely. Some compare a sum."""

    def test(at: int) -> str:
        if chance.random() < 0.1:
            return f"x{at} + x{(at + 1) % INPUTS} is below {chance.randrange(4000, 9000, 100)}"
        if chance.random() < 0.5:
            return f"x{at} is below {chance.randrange(1000, 4000, 10)}"
        return f"x{at} is at least {chance.randrange(6000, 9000, 10)}"

    conditions = (" and ".join(map(test, chance.sample(range(INPUTS), 4))) for _ in range(count))
    return [(condition, f"then {chance.choice('abc')}") for condition in conditions]


def points(count: int, chance: Random) -> Rules:
    return [(condition, f"adds {chance.randint(-90, 90) / 100}") for condition, _ in overlapping(count, chance)]


def text(rules: Rules) -> str:
    body = "".join(f"  rule r{at}\n    when {when}\n    {then}\n" for at, (when, then) in enumerate(rules))
    if rules[0][1].startswith("then"):
        return f"{HEADER}decide result\n{body}"
    decision = "decide result\n  rule high\n    when risk is at least 0.5\n    then a\n  otherwise\n    then b\n"
    return f"{HEADER}score total\n{body}define risk as logistic(total)\n{decision}"


def versions(rules: Rules) -> Iterator[tuple[str, Rules]]:
    at = next(at for at in range(len(rules)) if "is below" in rules[at][0])
    when, then = rules[at]
    yield (
        "one `below` made `at most`",
        [*rules[:at], (when.replace("is below", "is at most", 1), then), *rules[at + 1 :]],
    )
    # "A, or A and B" is A, also where either is unknown, but the solver has to show it.
    idle = [(f"({when}) or (({when}) and x{at % INPUTS} is below 5000)", then) for at, (when, then) in enumerate(rules)]
    yield "every rule rewritten to the same effect", idle


def run(job: str, *arguments: object) -> None:
    start, used = time.perf_counter(), os.times()
    done = subprocess.run([sys.executable, "-m", "plainrule", *map(str, arguments), "--json"], capture_output=True)
    seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - sum(used[2:4])
    found = json.loads(done.stdout)
    if "verdict" in found:
        result = f"{found['verdict']}, {len(found['ways'])} ways, {len(found['not_proved'])} not proved"
    else:
        faults = sum(remark["level"] == "fault" for remark in found["remarks"])
        result = f"{faults} faults, {sum(remark['kind'] == 'not proved' for remark in found['remarks'])} not proved"
    print(f"{job}: {seconds:.2f} s ({cpu:.2f} s of CPU); {result}", flush=True)


def measure(count: int, make: Callable[[int, Random], Rules], folder: Path) -> None:
    rules, name = make(count, Random(0)), f"{count:,} rules, {make.__name__}"
    old, new = folder / "old.rules", folder / "new.rules"
    old.write_text(text(rules))
    run(f"check, {name}", "check", old)
    for edit, edited in versions(rules):
        new.write_text(text(edited))
        run(f"diff, {name}, {edit}", "diff", old, new)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for size in map(int, sys.argv[1:] or ["200", "5000"]):
            for kind in (leaves, overlapping, points):
                measure(size, kind, Path(scratch))
