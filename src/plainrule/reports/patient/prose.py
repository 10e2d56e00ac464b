"""The small turns of phrase that the parts of a patient's report share."""

from collections.abc import Iterable

from plainrule.engine import Trace
from plainrule.engine.wording import short_number, spoken, with_unit
from plainrule.reports.document import Tone
from plainrule.rules import syntax as s


def capitalised(text: str) -> str:
    """The text as it starts a line. A word such as `pH` or `eTIV` is left alone."""
    return text[:1].upper() + text[1:] if not text[1:2].isupper() else text


def sentence(text: str) -> str:
    return capitalised(text) + ("" if text.endswith((".", "!", "?", ".)")) else ".")


def outcome_label(block: s.Block, outcome: str) -> str:
    label = next((declared.label for declared in block.outcomes if declared.name == outcome), None)
    return label or capitalised(spoken(outcome))


def outcome_tone(block: s.Block, outcome: str | None) -> Tone:
    tone = next((declared.tone for declared in block.outcomes if declared.name == outcome), None)
    return "neutral" if tone is None else "abnormal" if tone is s.Tone.ABNORMAL else "normal"


def amount(value: float, unit: str | None, signed: bool = False) -> str:
    """A margin or an error, which nobody compares digit by digit."""
    digits = short_number(float(f"{abs(value):.3g}") if abs(value) < 100 else round(abs(value), 1))
    return with_unit(("−" if value < 0 else "+" if signed and value else "") + digits, unit)


def citations(trace: Trace, cites: Iterable[s.Name]) -> str:
    """The numbers under which the references list the sources, such as " [1, 2]"."""
    numbers = {source.name: str(at) for at, source in enumerate(trace.rules.file.all(s.Source), 1)}
    cited = [numbers[source.name] for source in cites]
    return f" [{', '.join(cited)}]" if cited else ""


def why_unknown(trace: Trace, name: str) -> str:
    return " ".join(map(sentence, trace.rules.labels.causes(trace.causes(name), trace.explanation.text)))
