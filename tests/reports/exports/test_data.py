"""The JSON must be enough to run the rules. The reader here follows docs/exporting.md."""

import json
import math
import random

from plainrule import RuleSet, load
from plainrule.reports.exports import rules_as_json
from plainrule.rules.operators import OPERATORS, RELATIONS
from tests.generated import Author, some_cases
from tests.support import rules


class Reader:
    """An unknown value is None, and a truth is 0, 0.5 or 1."""

    def __init__(self, plan, case):
        self.case, self.values = case, {one["name"]: case[one["name"]] for one in plan["inputs"]}
        for step in plan["steps"]:
            value = getattr(self, step["kind"])(step.get("rules") or step["branches"])
            self.values[step["name"]] = float(f"{value:.12g}") if isinstance(value, float) else value
        unmet = [one for one in plan["requirements"] if self.truth(one["when"]) < 1]
        self.values |= {name: None for one in unmet for name in one["withholds"]}

    def define(self, branches):
        reached = next((branch for branch in branches if self.truth(branch["when"])), None)
        return self.number(reached["gives"]) if reached and self.truth(reached["when"]) == 1 else None

    def score(self, rules):
        amounts = [rule.get("adds", 1) for rule in rules if self.truth(rule["when"])]
        judged = all(self.truth(rule["when"]) != 0.5 for rule in rules)
        return self.number(["chain", 0.0, *(["+", amount] for amount in amounts)]) if judged else None

    findings = score

    def decide(self, rules):
        possible = set()
        for rule in rules:
            possible |= {rule["then"]} if self.truth(rule["when"]) else set()
            if self.truth(rule["when"]) == 1:
                return rule["then"] if len(possible) == 1 else None
        return None

    def truth(self, condition):
        match condition:
            case True:
                return 1
            case ["and" | "or" as word, *terms]:
                return (min if word == "and" else max)(map(self.truth, terms))
            case ["not", term]:
                return 1 - self.truth(term)
            case ["is missing", name]:
                return int(self.case[name] is None)
            case ["is one of", name, categories]:
                return 0.5 if self.values[name] is None else int(self.values[name] in categories)
        sides = list(map(self.number, condition[1:]))
        return 0.5 if None in sides else int(RELATIONS[condition[0]](*sides))

    def number(self, formula):
        match formula:
            case ["chain", first, *steps]:
                return self.number(["chain", [steps[0][0], first, steps[0][1]], *steps[1:]] if steps else first)
            case [function, *arguments]:
                try:
                    result = OPERATORS[function].one(*map(self.number, arguments))
                except (TypeError, ArithmeticError, ValueError):
                    return None
                return result if math.isfinite(result) else None
        return self.values[formula] if isinstance(formula, str) else formula


def test_another_program_can_run_generated_rule_sets_from_the_json_alone():
    for chance in map(random.Random, range(30)):
        rule_set = RuleSet.written(Author(chance).file())
        plan = json.loads(rules_as_json(rule_set))
        for whole in some_cases(chance, 15, clean=True):
            case = {name: value if chance.random() < 0.85 else None for name, value in whole.items()}
            trace = rule_set.evaluate(case)
            expected = trace.values | {name: trace.category(name) for name in trace.decisions}
            assert expected.items() <= Reader(plan, case).values.items()


def test_the_json_carries_ranges_tools_and_the_text_that_was_hashed():
    plan = json.loads(rules_as_json(load("alzheimer-mtl")))
    stated = {"name": "left_hippocampus", "unit": "mm3", "plausible": [500, 8000], "measured_with": "FreeSurfer"}
    assert stated.items() <= plan["inputs"][1].items()
    assert RuleSet.parse(plan["text"]).sha256 == plan["ruleset"]["sha256"]


def test_the_json_names_the_gap_codes_of_an_input_with_no_range():
    plan = json.loads(rules_as_json(rules("input a\ninput b, plausible 0 to 9\ndefine c as a + b")))
    assert [one["implausible"] for one in plan["inputs"]] == [[-9999, -999], []]
