"""Sends what the log shows to be owed to the PACS or the out folder, until it has been stored there.

A delivery's files are drawn once and kept until then. So whatever is sent again after a crash has the same UIDs,
which a PACS stores once.
"""

import time
from dataclasses import dataclass
from pathlib import Path

from plainrule.audit.log.search import State
from plainrule.audit.provenance import last_act
from plainrule.clock import now
from plainrule.errors import Message, PlainruleError
from plainrule.home import received_folder
from plainrule.workflows import log
from plainrule.workflows.clinic import pacs, signing
from plainrule.workflows.clinic.peers import Pacs
from plainrule.workflows.clinic.receiving.owed import queue_owed
from plainrule.workflows.clinic.receiving.reporting import Clinic, fault_in
from plainrule.workflows.clinic.receiving.settings import ReceivingSettings
from plainrule.workflows.clinic.receiving.store import (
    OWED,
    DeliveryRow,
    DeliveryState,
    ReceivingStore,
    SeriesRow,
)
from plainrule.workflows.filenames import FileNames
from plainrule.workflows.issuing.dicom_sources import ScanMismatchError, SourceImages
from plainrule.workflows.issuing.documents import Style
from plainrule.workflows.issuing.filing import filing_of
from plainrule.workflows.issuing.issue import message_of
from plainrule.writer import discard_received, write_durably

_MOST_SECONDS = {DeliveryState.WAITING: 30, DeliveryState.FAILED: 900}
"""The pause between two attempts doubles, up to this."""
_BY_HAND = (
    "it cannot be filed with that scan, so file its PDF under the right patient by hand, have the study corrected "
    "in the PACS, and dismiss this; or amend the report, if that is what is wrong"
)


@dataclass(frozen=True, slots=True)
class Courier:
    settings: ReceivingSettings
    clinic: Clinic
    store: ReceivingStore

    def due(self) -> list[DeliveryRow]:
        queue_owed(self.store)
        longest = max(_MOST_SECONDS.values())  # The clock may have been set back.
        return [row for row in self.store.rows(DeliveryRow, state=OWED) if not 0 < row.due - time.time() <= longest]

    def attempt(self, row: DeliveryRow) -> None:
        try:
            if not self._is_owed(row):
                self.store.update(row, state=DeliveryState.SUPERSEDED)
                return
            done = f"{self._deliver(row)} on {now():%Y-%m-%d at %H:%M}"
            self.store.update(row, state=DeliveryState.DELIVERED, reason=done)
            self.clinic.progress.note(Message(done, place=f"report {row.receipt[:12]}"))
        except pacs.UnreachableError as error:
            self._put_off(row, DeliveryState.WAITING, error.message)
        except ScanMismatchError as error:
            self._put_off(row, DeliveryState.FAILED, Message(error.message.parts[0], _BY_HAND))
        except (PlainruleError, OSError) as error:
            self._put_off(row, DeliveryState.FAILED, message_of(error))
        except Exception as error:  # No report may hold up other patients'.
            self._put_off(row, DeliveryState.FAILED, fault_in(error))

    def sweep(self) -> None:
        """Delete the files of the deliveries that have ended."""
        for folder in list(received_folder().glob("out-*")):
            if not self.store.rows(DeliveryRow, key=folder.name.removeprefix("out-"), state=OWED):
                discard_received(folder)

    def _is_owed(self, row: DeliveryRow) -> bool:
        """A version that was changed before it left never goes, and only what has left is taken back."""
        with log.reading(None) as entries:
            report = log.reader_of(entries).find(row.receipt)
            if not row.is_retraction:
                last = last_act(report.notes)
                return report.state is State.SIGNED and last is not None and last.receipt == row.key
            # A correction under the same patient id supersedes it once that is signed.
            if report.state is State.REPLACED and filing_of(entries, report).is_continued:
                return False
        receipts = (report.receipt, *(link.receipt for link in report.earlier))
        return bool(self.store.rows(DeliveryRow, receipt=receipts, has_left=True))

    def _deliver(self, row: DeliveryRow) -> str:
        (series,) = self.store.rows(SeriesRow, key=row.series)
        archive, output = self.settings.destination_pacs(), self.settings.output
        if output and (series.is_watched or not archive):
            return self._to_folder(row, Path(output))
        if not archive:
            raise pacs.UnreachableError("neither a PACS nor a folder for signed reports is set")
        return self._to_pacs(row, archive)

    def _files(self, row: DeliveryRow) -> list[Path]:
        """Those that have not yet been stored."""
        folder = received_folder() / f"out-{row.key}"
        if not (row.is_prepared and folder.exists()):
            style = Style(("pdf", "dicom"), self.clinic.letterhead(), dicom_sources=SourceImages(None))
            issued = signing.issue(row.receipt, style, operator=self.clinic.operator)
            if not self._is_owed(row):
                raise pacs.UnreachableError("the report changed while it was being drawn")
            self.store.update(row, is_prepared=False)
            discard_received(folder)
            stem = f"{FileNames().of(issued.report.case_id)}~{row.key[:12]}"
            write_durably(folder, {f"{stem}.{format}": content for format, content in issued.documents.items()})
            self.store.update(row, is_prepared=True)
        return sorted(folder.glob("[!.]*"))

    def _to_folder(self, row: DeliveryRow, output: Path) -> str:
        if not output.is_dir():
            raise pacs.UnreachableError("the folder for signed reports is not there", "connect its drive", output)
        files = self._files(row)
        self.store.update(row, has_left=True)
        write_durably(output, {file.name: file.read_bytes() for file in files})
        return f"it was written to {output}"

    def _to_pacs(self, row: DeliveryRow, archive: Pacs) -> str:
        files, troubles = [file for file in self._files(row) if file.suffix != ".pdf"], []
        with pacs.connected(archive) as association:
            self.store.update(row, has_left=True)
            for file in files:
                if (sent := pacs.store(association, file)).stored:
                    discard_received(file)
                elif not association.is_established:
                    raise pacs.UnreachableError(f"the connection to {archive} was lost")
                else:
                    troubles.append(f"{file.suffix[1:]} was {sent.trouble}")
        if troubles:
            raise PlainruleError(f"{archive} has not stored all of it: {'; '.join(troubles)}")
        return f"it was stored by {archive}"

    def _put_off(self, row: DeliveryRow, state: DeliveryState, reason: str) -> None:
        if reason != row.reason:
            self.clinic.progress.note(Message(reason, place=f"report {row.receipt[:12]}"))
        due = time.time() + min(2 ** min(row.attempts, 10), _MOST_SECONDS[state])
        if self.store.rows(DeliveryRow, key=row.key, state=OWED):
            self.store.update(row, state=state, reason=reason, attempts=row.attempts + 1, due=due)
