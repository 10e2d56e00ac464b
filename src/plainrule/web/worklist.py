"""A batch that is reported on in the background, and what has come of it so far."""

from collections.abc import Iterable
from datetime import datetime
from itertools import dropwhile
from threading import Thread

from plainrule.audit.log.search import Logged
from plainrule.engine import RuleSet
from plainrule.errors import PlainruleError
from plainrule.web.faults import log_fault
from plainrule.web.summary import urgency
from plainrule.workflows import log
from plainrule.workflows.issuing import Made
from plainrule.workflows.output import now
from plainrule.workflows.uploads import Received


class Worklist:
    def __init__(self, rules: RuleSet, source: str, received: Received) -> None:
        self.rules, self.source, self.notes = rules, source, received.notes
        self.started: datetime = now()
        self.size, self.failures = len(received.cases), received.cases.failures
        self.reports: list[tuple[int, str]] = []
        """The urgency and the receipt of each, in the order of the file."""
        self.stopped = ""
        """Why not every case was reported on, if so."""
        self.is_running = True

    def start(self, made: Iterable[Made | str]) -> None:
        # The log is whole wherever a batch is cut off, so closing the app need not wait for one.
        Thread(target=self._run, args=[made], daemon=True).start()

    def receipts(self) -> list[str]:
        """Undetermined cases first, then abnormal ones."""
        return [receipt for _, receipt in sorted(self.reports, key=lambda report: report[0])]

    def onward_from(self, logged: Logged) -> list[str]:
        """The receipts from that of this report, or of the one that it corrects. Empty if it is not listed here."""
        own = {logged.receipt, *(note.other for note in logged.notes)}
        return list(dropwhile(lambda receipt: receipt not in own, self.receipts()))

    @property
    def undetermined(self) -> int:
        return sum(rank == 0 for rank, _ in self.reports)

    def _run(self, made: Iterable[Made | str]) -> None:
        try:
            for result in made:
                if isinstance(result, str):
                    self.failures.append(result)
                else:
                    self.reports.append((urgency(log.find(result.receipt)), result.receipt))
        except PlainruleError as error:
            self.stopped = str(error)
        except Exception as error:  # No request is there to answer, so the worklist itself has to say it.
            self.stopped = log_fault(error)
        finally:
            self.is_running = False
