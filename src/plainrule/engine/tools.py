"""Holds the tool that made a measurement against the tool that a rule set was made for."""

import re
from collections.abc import Iterable

from plainrule.rules.names import spelling_key
from plainrule.rules.syntax import ANY_TOOL, Header, Input, Tool
from plainrule.rules.units import unit_named

_AGE_UNITS = (unit_named("years"), unit_named("months"))


def tool_needed(declared: Input, header: Header) -> Tool | None:
    """The file's tool holds for every input but ages and categories, such as sex, which no tool measures."""
    if declared.tool:
        return None if declared.tool == ANY_TOOL else declared.tool
    return header.tool if is_measured(declared) and header.tool != ANY_TOOL else None


def is_measured(declared: Input) -> bool:
    """Whether an input is a number that some tool measures, as against an age or a category."""
    is_age = unit_named(declared.unit) in _AGE_UNITS
    return not (declared.categories or is_age or spelling_key(declared.name) in ("age", "sex", "gender"))


def mismatch(needed: Tool, used: Tool | None) -> str | None:
    """Why cutoffs made for one tool say nothing of another's measurements, if that is so."""
    if used is None:
        return (
            f"the measuring tool is not stated, and the rules hold only for {needed}: "
            f'if that is what was used, say so with --measured-with "{needed}"'
        )
    settings = dict(used.settings)
    same_settings = all(settings.get(key, value).casefold() == value.casefold() for key, value in needed.settings)
    if spelling_key(used.name) == spelling_key(needed.name) and same_settings:
        return None
    return (
        f"the measurements are from {used}, and the rules hold only for {needed} "
        "(--measured-with states a table's tool; it cannot make one tool stand for another)"
    )


def cautions(pairs: Iterable[tuple[Tool, Tool | None]]) -> list[str]:
    """What a reader should know where the tool used is the one needed, but perhaps not in every respect."""
    notes = (_caution(needed, used) for needed, used in pairs if used and not mismatch(needed, used))
    return list(dict.fromkeys(filter(None, notes)))


def _caution(needed: Tool, used: Tool) -> str | None:
    if needed.version and not used.version:
        return f"The version of {used.name} is not stated. The rules were made for version {needed.version}."
    if needed.version and used.version and not _same_version(needed.version, used.version):
        return f"Measured with {used.name} {used.version}. The rules were made for version {needed.version}."
    if unstated := [f"{key} {value}" for key, value in needed.settings if key not in dict(used.settings)]:
        return f"The settings of {used.name} are not stated. The rules were made for {', '.join(unstated)}."
    return None


def _same_version(needed: str, used: str) -> bool:
    """Version 7 covers 7.2.0, but 7.2 does not cover 7.20."""
    wanted, found = (re.split(r"[.-]", version.casefold()) for version in (needed, used))
    return [*found, "0", "0"][: len(wanted)] == wanted
