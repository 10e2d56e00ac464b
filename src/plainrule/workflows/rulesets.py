"""Finding, saving and formatting rule files."""

from pathlib import Path

from plainrule.engine import RuleSet
from plainrule.rules.source import built_in, check_file, locate
from plainrule.workflows.output import write_whole


def load(rules: str | Path | RuleSet) -> RuleSet:
    """The rule set in a file, or the built-in one of that name."""
    return rules if isinstance(rules, RuleSet) else RuleSet(check_file(locate(rules)))


def save(rules: RuleSet, path: str | Path) -> None:
    """Write the canonical text, whose SHA-256 is the rule set's content hash."""
    write_whole(Path(path), rules.text)


def available() -> list[RuleSet]:
    return [load(path) for path in built_in().values()]


def reformat(path: Path, *, dry_run: bool = False) -> bool:
    """Rewrite a file as canonical text, and say whether that differs from what was there."""
    text = check_file(path).text
    differs = path.read_bytes() != text.encode()
    if differs and not dry_run:
        write_whole(path.resolve(), text)
    return differs
