"""The log of reports on this machine: search it, act on a report as a clinician, and check it as an auditor."""

from plainrule.audit.log.search import LoggedReport, Query
from plainrule.audit.provenance import State
from plainrule.workflows.clinic.clinicians import change_passphrase, enrol, keys, recover, retire, unlock
from plainrule.workflows.clinic.signing import amend, issue, override, record_look, sign_off, withdraw
from plainrule.workflows.governance.recall import Recall
from plainrule.workflows.issuing.documents import Style
from plainrule.workflows.log import backup, find, receipt_of, replay, restored, search, verify

__all__ = [
    "LoggedReport",
    "Query",
    "Recall",
    "State",
    "Style",
    "amend",
    "backup",
    "change_passphrase",
    "enrol",
    "find",
    "issue",
    "keys",
    "override",
    "receipt_of",
    "record_look",
    "recover",
    "replay",
    "restored",
    "retire",
    "search",
    "sign_off",
    "unlock",
    "verify",
    "withdraw",
]
