"""A logged report in a line, in the words of the report itself."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from plainrule.audit.log.replay import retrace
from plainrule.audit.log.search import LoggedReport
from plainrule.audit.provenance import overrides
from plainrule.engine import Trace
from plainrule.errors import PlainruleError
from plainrule.reports.patient import ReportDetails
from plainrule.reports.patient.conclusions import verdicts
from plainrule.reports.patient.prose import NO_CONCLUSION, outcome_label, outcome_tone
from plainrule.reports.patient.provenance import caution_texts
from plainrule.reports.render.document import Verdict
from plainrule.rules.syntax import UNDETERMINED
from plainrule.web.memory import RecentItems
from plainrule.web.wording import in_app_words
from plainrule.workflows.drift.stops import stop_caution, stops_under
from plainrule.workflows.issuing.documents import report_details_of
from plainrule.workflows.issuing.recording import with_history
from plainrule.workflows.rulesets import standing_of

_LONG = 160
# By the receipt of the last thing that was done to a report, which is a hash of all that came before.
_VERDICTS, _CAUTIONS = RecentItems[list[Verdict]](10_000), RecentItems[Sequence[str]](10_000)


class ReportRow(NamedTuple):
    logged: LoggedReport
    verdicts: list[Verdict]
    """As they stand after overrides. Only an undetermined one has a text, which says what is needed next."""
    withdrawn: bool
    """Whether its rules are."""
    cautions: list[str]
    """The cautions of the report itself."""


def summaries(reports: Iterable[LoggedReport], *, brief: bool = False) -> list[ReportRow]:
    """A `brief` row has no caution but that of a later stop: finding the close calls takes most of the time."""
    found = list(reports)
    editions = {logged.edition.sha256: logged.edition for logged in found}
    withdrawn = {sha256 for sha256, edition in editions.items() if standing_of(edition.rules).withdrawn}
    stops = {sha256: stops_under(edition.rules) for sha256, edition in editions.items()}
    return [
        _summary(one, one.edition.sha256 in withdrawn, stop_caution(one, stops[one.edition.sha256]), brief)
        for one in found
    ]


def shared_texts(rows: Sequence[ReportRow]) -> tuple[list[str], list[str]]:
    """What a list says once: the cautions of every row, then the other long texts that several rows have."""
    cautions = Counter(text for row in rows for text in row.cautions)
    reasons = Counter(text for row in rows for text in {verdict.text for verdict in row.verdicts})
    common = [text for text, count in cautions.items() if count == len(rows) > 1]
    repeated = [text for text, count in reasons.items() if count > 1 and len(text) > _LONG]
    return common, repeated + [text for text, count in cautions.items() if 1 < count < len(rows)]


def keep_cautions(receipt: str, cautions: Sequence[str]) -> None:
    """Those of a report that has just been made, which its worklist is about to show."""
    _CAUTIONS.put(cautions, receipt)


def _summary(logged: LoggedReport, withdrawn: bool, later_stop: str, brief: bool) -> ReportRow:
    key = logged.version + later_stop
    found, cautions = _VERDICTS.get(key), list(filter(None, [later_stop])) if brief else _CAUTIONS.get(key)
    if found is None or cautions is None:
        try:
            trace = retrace(logged)
        except PlainruleError as error:
            return ReportRow(logged, [Verdict("Cannot be shown", in_app_words(error), "undetermined")], withdrawn, [])
        given = report_details_of(trace.case, datetime.fromisoformat(logged.time), logged.standing)
        given = replace(with_history(given, logged), later_stop=later_stop)
        _VERDICTS.put(found := _verdicts(trace, given), key)
        if cautions is None:
            _CAUTIONS.put(cautions := caution_texts(trace, given), key)
    return ReportRow(logged, found, withdrawn, list(map(in_app_words, cautions)))


def _verdicts(trace: Trace, particulars: ReportDetails) -> list[Verdict]:
    found = [
        replace(verdict, text=in_app_words(verdict.text.removesuffix(NO_CONCLUSION)))
        for verdict in verdicts(trace, particulars)
        if isinstance(verdict, Verdict)
    ]
    blocks = {block.name: block for block in trace.rules.decisions}
    for name, note in overrides(particulars.notes).items():
        tone = "undetermined" if note.outcome == UNDETERMINED else outcome_tone(blocks[name], note.outcome)
        headline = f"{outcome_label(blocks[name], note.outcome)} (overridden)"
        found.append(Verdict(headline, note.text, tone, trace.rules.labels.name(name)))
    return [verdict if verdict.tone == "undetermined" else replace(verdict, text="") for verdict in found]
