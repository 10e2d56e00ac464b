from pathlib import Path

from plainrule import RuleSet, load

FILES = Path(__file__).parent / "files"
HEAD = "format 1\nruleset test version 1.0.0\n"


def rules(body):
    return RuleSet.parse(HEAD + body, "test.rules")


def sample(name):
    return load(FILES / f"{name}.rules")
