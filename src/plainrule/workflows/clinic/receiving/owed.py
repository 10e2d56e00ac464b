"""What is owed to the PACS is read from the log, so no crash between signing and queueing can lose a report."""

from plainrule.audit.log.chain import AlteredError, Entry, with_receipt
from plainrule.audit.log.search import LoggedReport, LogReader
from plainrule.audit.provenance import Act
from plainrule.audit.store import transaction
from plainrule.errors import Message
from plainrule.workflows.clinic.receiving.store import DeliveryRow, ReceivingStore, SeriesRow, SeriesState
from plainrule.workflows.log import reading

# A log that was restored from a backup lacks the last entry that was read, and is read again from its start.
_SINCE = """SELECT * FROM entries WHERE kind IN (?, ?, ?)
    AND number > coalesce((SELECT number FROM entries WHERE hash = ?), 0) ORDER BY number"""


def series_behind(store: ReceivingStore, logged: LoggedReport) -> SeriesRow | None:
    """The received series of this report, or of one that it replaced."""
    receipts = [logged.receipt, *(link.receipt for link in reversed(logged.earlier))]
    return next((row for receipt in receipts for row in store.rows(SeriesRow, receipt=receipt)), None)


def unqueued(store: ReceivingStore) -> tuple[list[DeliveryRow], str]:
    """A delivery for each act on a received series' report since the log was last read; and the last act's hash."""
    ((last,),) = store.sql.execute("SELECT last FROM log_read").fetchall()
    with reading(None) as log:
        acts = log.execute(_SINCE, [Act.SIGN_OFF, Act.WITHDRAWAL, Act.REPLACEMENT, last])
        entries, reader, found = list(map(Entry._make, acts.fetchall())), LogReader(log), []
        for entry in entries:
            try:
                logged = reader.numbered(entry.about or 0)
            except AlteredError:  # That is for `verify` to tell of, and must not hold up other patients' reports.
                continue
            if logged and (series := series_behind(store, logged)) and not store.get(DeliveryRow, entry.hash):
                found.append(
                    DeliveryRow(entry.hash, series.key, logged.receipt, entry.time, entry.kind != Act.SIGN_OFF)
                )
    return found, entries[-1].hash if entries else ""


def queue_owed(store: ReceivingStore) -> None:
    found, last = unqueued(store)
    if last:
        with transaction(store.sql):
            for delivery in found:
                store.add(delivery)
            store.sql.execute("UPDATE log_read SET last = ?", [last])


def list_lost_reports(store: ReceivingStore) -> None:
    """A log that was restored from a backup lacks the latest reports, and their series would be on no list."""
    reason = Message(
        "its report is no longer in the log, as after a restore", "the PACS may have it; if not, try again"
    )
    with reading(None) as log:
        reported = store.rows(SeriesRow, state=SeriesState.REPORTED)
        lost = [row for row in reported if not with_receipt(log, row.receipt)]
    with transaction(store.sql):
        for row in lost:
            store.update(row, state=SeriesState.FAILED, reason=reason, receipt="", reported_from=())
