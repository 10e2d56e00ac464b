"""The workflows' messages, for someone who has no command line."""

import re

from plainrule.engine import RuleSet
from plainrule.reports.patient.prose import sentence
from plainrule.rules.phrases import capitalised

_ADMINISTRATOR = "whoever looks after plainrule here"
_IN_OTHER_WORDS = {
    r"--set adds values to a single case, but not all was read \((.*)\); join a table.*": r"\1",
    r"--set adds values to a single case, but the inputs hold ([\d,]+).*": (
        r"the files are of \1 patients; choose one patient's files, or use “Many patients” for a spreadsheet"
    ),
    r"map a column with --rename.*": "results that need it are undetermined",
    r"--measured-with(?= \")": "the measuring tool",
    r"fit the rules (.*?) with `plainrule adapt`": rf"ask {_ADMINISTRATOR} to fit the rules \1",
    r"name (?:one|a unique column) with --id|name a unique --id": "give each patient an id of their own",
    r"name the patient's column with --id": "give both spreadsheets the same column of ids",
    r"then run `plainrule trust FILE.pub`": f"and ask {_ADMINISTRATOR} to trust it",
    r"run `plainrule log verify`": f"tell {_ADMINISTRATOR}",
    r"^the file: (?=is|has)": "the file ",
    r"--previous:": "the earlier visit:",
    r"--set\b(?!:)": "the form",
    r"^--[\w-]+: ": "",
    r"\s*\n\s+help:": ";",
    # Any other advice that needs a command line is left out.
    r"[;,] [^;,\n]*(?:`plainrule |(?<!\S)--[a-z])[^;\n]*": "",
    r"`([^`\n]*)`": r"“\1”",
}


def plainly(message: str | Exception) -> str:
    """The message with no option or command in it.

    >>> plainly("x.release: has no approver's signature yet; that is `plainrule release --approve`")
    "x.release: has no approver's signature yet."
    """
    text = str(message)
    for pattern, words in _IN_OTHER_WORDS.items():
        text = re.sub(pattern, words, text)
    return "\n".join(map(_as_sentence, text.splitlines()))


def _as_sentence(line: str) -> str:
    """A file's name keeps its letter case."""
    line = line.strip()
    return line[:1] + sentence(line)[1:] if re.match(r"\S+\.\w", line) else sentence(line)


def title_of(rules: RuleSet) -> str:
    """An adapted rule set has its parent's title, and must not be taken for it."""
    title, made = rules.file.header.title or capitalised(rules.name.replace("-", " ")), dict(rules.file.header.origin)
    return f"{title}, adapted to {made['site']}" if made.get("method") == "adapt" and "site" in made else title
