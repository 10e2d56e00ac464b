"""Finds, before anything is reported, the cases whose reports would only repeat those in force."""

from collections.abc import Iterable
from contextlib import suppress

from plainrule.audit.log.search import LoggedReport
from plainrule.audit.log.words import index_ids, with_id
from plainrule.audit.store import transaction
from plainrule.clock import now
from plainrule.engine import Case, RuleSet
from plainrule.engine.details import details_of
from plainrule.errors import PlainruleError
from plainrule.workflows.issuing.documents import report_details_of
from plainrule.workflows.issuing.recording import LogRecorder
from plainrule.workflows.log import local_log
from plainrule.workflows.rulesets import in_force


def already_reported(rules: RuleSet, cases: Iterable[Case]) -> dict[int, LoggedReport]:
    """Each such report, by its case's position."""
    found, created, standing = {}, now(), in_force(rules)
    with local_log() as log:
        recorder = LogRecorder(log, None)
        with transaction(log):
            index_ids(log)
        for position, case in enumerate(cases):
            # A case that cannot be decided is refused when it is reported.
            with suppress(PlainruleError):
                is_known = with_id(log, details_of(case).patient_id or case.id)
                if is_known and (
                    old := recorder.repeated(rules.evaluate(case), report_details_of(case, created, standing))
                ):
                    found[position] = old
    return found
