"""One running app: how it was set up, what it remembers, and the calls that its pages and its endpoint share."""

import logging
import traceback
from dataclasses import dataclass, field

from flask import abort, current_app

from plainrule.audit.log.search import LoggedReport, Query
from plainrule.audit.provenance import Standing
from plainrule.audit.store import DamagedStoreError
from plainrule.engine import Case, RuleSet
from plainrule.errors import PlainruleError, joined
from plainrule.home import log_path
from plainrule.reports.render.letterhead import Letterhead
from plainrule.web.memory import RecentItems
from plainrule.workflows import log
from plainrule.workflows.clinic import signing
from plainrule.workflows.drift.stops import stop_caution
from plainrule.workflows.inputs.admission import AdmittedCases
from plainrule.workflows.issuing.documents import Style
from plainrule.workflows.issuing.issue import IssuedReport, Unreported, issue_all
from plainrule.workflows.issuing.recording import recording
from plainrule.workflows.rulesets import available, standing_of


def is_damaged_log(error: Exception) -> bool:
    """Only then is the whole folder to be restored. For a lesser store, that would lose reports."""
    return isinstance(error, DamagedStoreError) and error.message.place == str(log_path())


def log_fault(error: Exception) -> str:
    """Logs where it happened, but not its message, which may quote a case. Returns what to tell the user."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("plainrule").error("%s in plainrule, at:\n%s", type(error).__name__, frames)
    return "There is a fault in plainrule. Its window shows where, and holds nothing about a patient."


@dataclass(slots=True)
class AppState:
    letterhead: Letterhead | None = None
    site: str | None = None
    operator: str | None = None
    lock_minutes: float = 15
    clinician: str = field(default="", init=False)
    """Whoever last gave their passphrase. It only spares them choosing their name."""
    searches: RecentItems[tuple[dict[str, str], Query]] = field(default_factory=lambda: RecentItems(200), init=False)
    """What was typed and what it asks for, kept here so that no name stands in an address."""
    notes: RecentItems[list[str]] = field(default_factory=lambda: RecentItems(200), init=False)
    """By receipt, what was noticed while a report's files were read."""
    _pages: RecentItems[bytes] = field(default_factory=lambda: RecentItems(20), init=False)

    def report_on_one(self, rules: RuleSet, cases: AdmittedCases, format: str = "html") -> IssuedReport:
        case = only_case(cases)
        with recording(operator=self.operator) as recorder:
            (made,) = issue_all(rules, [case], Style((format,), self.letterhead), recorder)
        if isinstance(made, Unreported):
            raise PlainruleError(made.reason)
        if format == "html":
            self._pages.put(made.documents[format], _page_key(log.find(made.receipt)))
        return made

    def set_letterhead(self, letterhead: Letterhead | None) -> None:
        self.letterhead, self._pages = letterhead, RecentItems(20)

    def issue(self, receipt: str, format: str) -> signing.IssuedDocuments:
        return signing.issue(receipt, Style((format,), self.letterhead), operator=self.operator)

    def page(self, logged: LoggedReport) -> tuple[LoggedReport, str]:
        """The report as it stands, and its HTML. Looking again at an unchanged one adds nothing to the log."""
        if not (page := self._pages.get(_page_key(logged))):
            issued = self.issue(logged.receipt, "html")
            logged, page = issued.report, issued.documents["html"]
            self._pages.put(page, _page_key(logged))
        return logged, page.decode()


def _page_key(logged: LoggedReport) -> str:
    """A replaced report's page names the report in force, which can change. So can a stop on its source."""
    withdrawn = standing_of(logged.edition.rules).withdrawn
    return f"{logged.version} {logged.state} {logged.latest} {withdrawn} {stop_caution(logged)}"


def app_state() -> AppState:
    """The state of the app which is answering the request."""
    state: AppState = current_app.extensions["plainrule"]
    return state


def only_case(cases: AdmittedCases) -> Case:
    found = list(cases)
    if cases.failures:
        raise PlainruleError(joined(cases.failures))
    (case,) = found
    return case


def installed(label: str) -> tuple[RuleSet, Standing]:
    """NAME@VERSION, or NAME for its newest version. Unlike `load`, this never takes a request's text for a path."""
    found = [(rules, standing) for rules, standing in available() if label in (rules.name, label_of(rules))]
    return found[-1] if found else abort(404, "No such rule set is installed on this computer.")


def label_of(rules: RuleSet) -> str:
    return f"{rules.name}@{rules.version}"
