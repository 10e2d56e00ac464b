"""The workflows' messages, for someone who has no command line."""

import re

from plainrule.engine import RuleSet
from plainrule.errors import Command, Message, MessageWording, Option, parts_of
from plainrule.reports.patient.prose import sentence
from plainrule.rules.phrases import capitalised
from plainrule.words import listed

FIELDS = {
    "measured_with": ("tool", "the field Measuring tool"),
    "id_column": ("id_column", "the field Column of patient ids"),
    "encoding": ("encoding", "the field Letters"),
    "series": ("series", "the field Series"),
    "previous": ("earlier", "the earlier visit"),
    "interval": ("interval", "the time between the scans"),
    "values": ("", "the values given"),
}
"""For each option that the app has: the key of its field, and what it is called."""
_SETTINGS = {
    "adapt": "“Local controls”",
    "drift": "“Drift stops”",
    "trust": "“Trusted keys”",
    "clinician": "“Clinicians’ keys”",
    "receive": "“Scanners and PACS”",
    **dict.fromkeys(("log verify", "log restored"), "“Back up and verify”"),
}
"""The page for each command that has one."""


class _App(MessageWording):
    """A remedy that names a command points to the page that does the same, or is left to whoever has one."""

    def option(self, option: Option) -> str:
        return FIELDS[option.name][1] if option.name in FIELDS else option.name.replace("_", " ")

    def message(self, message: Message) -> str:
        problem, remedy, place = message.parts
        if commands := [part.parts[0] for part in parts_of(remedy) if isinstance(part, Command)]:
            pages = dict.fromkeys(
                page for words, page in _SETTINGS.items() for one in commands if one.startswith(words)
            )
            remedy = f"see {listed(pages)} under Settings" if pages else "ask whoever looks after plainrule here"
        elif any(isinstance(part, Option) and part.name not in FIELDS for part in parts_of(remedy)):
            remedy = ""
        return self.layout(self(problem), self(remedy), self(place))


def in_app_words(message: str | Exception) -> str:
    """A message in the app's words, as sentences.

    >>> in_app_words(Message("has no column `MRN`", "map one with " + Option("rename"), "x.csv"))
    'x.csv: has no column “MRN”.'
    """
    quoted = re.sub(r"`([^`\n]*)`", r"“\1”", _App()(message))
    return "\n".join(map(_as_sentence, quoted.splitlines()))


def _as_sentence(line: str) -> str:
    """A file's name keeps its letter case."""
    line = line.strip()
    return line[:1] + sentence(line)[1:] if re.match(r"\S+\.\w", line) else sentence(line)


def first_sentence(text: str) -> str:
    """For a line of a list.

    >>> first_sentence("It is 2.5 mL. That is low.")
    'It is 2.5 mL.'
    """
    return re.split(r"(?<=\.)\s+(?=[A-Z])", text, maxsplit=1)[0]


def title_of(rules: RuleSet) -> str:
    """An adapted rule set has its parent's title, and must not be taken for it."""
    title, made = rules.file.header.title or capitalised(rules.name.replace("-", " ")), dict(rules.file.header.origin)
    return f"{title}, adapted to {made['site']}" if made.get("method") == "adapt" and "site" in made else title
