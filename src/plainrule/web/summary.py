"""A logged report in a line, in the words of the report itself."""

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

_URGENCY = ("undetermined", "abnormal", "neutral", "normal")


class Summary(NamedTuple):
    logged: Logged
    verdicts: list[Verdict]
    """As they stand after overrides. Only an undetermined one has a text, which says what is needed next."""

    @property
    def urgency(self) -> int:
        """The lowest comes first in a worklist."""
        return min((_URGENCY.index(verdict.tone) for verdict in self.verdicts), default=_URGENCY.index("neutral"))


def summarised(logged: Logged) -> Summary:
    try:
        trace = retrace(logged)
    except PlainruleError as error:
        return Summary(logged, [Verdict("Cannot be shown", plainly(error), "undetermined")])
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
    return Summary(logged, found)
