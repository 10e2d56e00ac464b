"""A logged report in a line, in the words of the report itself."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from plainrule.audit.log.replay import retrace
from plainrule.audit.log.search import Logged
from plainrule.audit.provenance import overrides
from plainrule.errors import PlainruleError
from plainrule.reports.document import Verdict
from plainrule.reports.patient.conclusions import verdicts
from plainrule.reports.patient.prose import NO_CONCLUSION, outcome_label, outcome_tone
from plainrule.rules.syntax import UNDETERMINED
from plainrule.web.wording import plainly
from plainrule.workflows.documents import particulars_of
from plainrule.workflows.output import now
from plainrule.workflows.rulesets import standing_of

_URGENCY = ("undetermined", "abnormal", "neutral", "normal")


class Summary(NamedTuple):
    logged: Logged
    verdicts: list[Verdict]
    """As they stand after overrides. Only an undetermined one has a text, which says what is needed next."""
    withdrawn: bool


def summaries(reports: Iterable[Logged]) -> list[Summary]:
    found = list(reports)
    editions = {logged.edition.sha256: logged.edition for logged in found}
    withdrawn = {sha256 for sha256, edition in editions.items() if standing_of(edition.rules).withdrawn}
    return [Summary(logged, _verdicts(logged), logged.edition.sha256 in withdrawn) for logged in found]


def urgency(logged: Logged) -> int:
    """The lowest comes first in a worklist."""
    return min((_URGENCY.index(verdict.tone) for verdict in _verdicts(logged)), default=_URGENCY.index("neutral"))


def _verdicts(logged: Logged) -> list[Verdict]:
    try:
        trace = retrace(logged)
    except PlainruleError as error:
        return [Verdict("Cannot be shown", plainly(error), "undetermined")]
    particulars = replace(particulars_of(trace.case, now(), logged.standing), notes=logged.notes)
    found = [
        replace(own, text=plainly(own.text.removesuffix(NO_CONCLUSION)) if own.tone == "undetermined" else "")
        for own in verdicts(trace, particulars)
        if isinstance(own, Verdict)
    ]
    blocks = {block.name: block for block in trace.rules.decisions}
    for name, note in overrides(logged.notes).items():
        tone = "undetermined" if note.outcome == UNDETERMINED else outcome_tone(blocks[name], note.outcome)
        headline = f"{outcome_label(blocks[name], note.outcome)} (overridden)"
        found.append(Verdict(headline, note.text * (tone == "undetermined"), tone, trace.rules.labels.name(name)))
    return found
