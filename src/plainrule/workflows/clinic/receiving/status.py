"""The receiving service's work as people see it, whether or not it is running. No DICOM library is imported."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from plainrule.audit.log.search import LoggedReport, LogReader
from plainrule.audit.provenance import State
from plainrule.audit.store import is_locked, transaction
from plainrule.errors import Message, PlainruleError
from plainrule.workflows.clinic.receiving.owed import queue_owed, series_behind, unqueued
from plainrule.workflows.clinic.receiving.store import (
    IN_PROGRESS,
    OWED,
    DeliveryRow,
    DeliveryState,
    ReceivingStore,
    SeriesRow,
    SeriesState,
    TroubleRow,
    images_in,
    lock_path,
    open_store,
    store_path,
)
from plainrule.workflows.log import reading

_LISTED = (SeriesState.FAILED, SeriesState.UNSUITABLE)
_STOPPED = Message("receiving is switched off, or is not running", "start it, and this goes on")


@dataclass(frozen=True, slots=True)
class WorkItem:
    """A series, a delivery, or a trouble of the service itself."""

    key: str
    time: str
    state: str
    reason: str = ""
    patient_id: str = ""
    name: str = ""
    subject: str = ""
    receipt: str = ""
    retry_label: str = ""
    """What `retry` would do, or empty if nothing."""
    can_dismiss: bool = False

    def __str__(self) -> str:
        return Message(self.reason or self.state, place=", ".join(filter(None, [self.patient_id, self.subject])))


def is_running() -> bool:
    return is_locked(lock_path())


def in_progress() -> list[WorkItem]:
    """One series of each study that is arriving, waiting for a better series, or being measured."""
    with open_store() as store:
        rows = sorted(store.rows(SeriesRow, state=IN_PROGRESS), key=lambda row: row.state == SeriesState.MEASURING)
    stopped = _STOPPED if rows and not is_running() else ""
    return [
        series_item(row._replace(reason=stopped or row.reason)) for row in {row.study: row for row in rows}.values()
    ]


def failed() -> list[WorkItem]:
    """The series that were incomplete, unsuitable or refused, but for those whose study has something better."""
    with open_store() as store:
        rows = store.rows(SeriesRow, state=_LISTED)
        return [series_item(row) for row in rows if is_listed(row, store.rows(SeriesRow, study=row.study))]


def is_listed(row: SeriesRow, study: list[SeriesRow]) -> bool:
    """Of a study's unsuitable series only the likeliest is, and only while the study has nothing else."""
    if row.state == SeriesState.UNSUITABLE:
        judged = [other for other in study if other.state != SeriesState.WAITING]
        likeliest = max(judged, key=lambda other: list(other.merit))
        return likeliest.key == row.key and all(other.state == SeriesState.UNSUITABLE for other in judged)
    reported = (other for other in study if other.state == SeriesState.REPORTED)
    return bool(row.receipt) or not any(list(other.merit) >= list(row.merit) for other in reported)


def _can_retry(row: SeriesRow) -> bool:
    return row.state == SeriesState.FAILED or (row.state == SeriesState.UNSUITABLE and bool(row.doubt))


def series_item(row: SeriesRow) -> WorkItem:
    count, is_over = len(images_in(row.key)), row.state in _LISTED
    images = {0: "no images kept", 1: "1 image"}.get(count, f"{count:,} images")
    label = "Measure it anyway" if row.doubt else "Try again"
    return WorkItem(
        *(row.key, row.time, row.state, row.reason, row.patient_id, row.name),
        subject=f"{row.label} from {row.source}, {images}",
        receipt=row.receipt if is_over else "",
        retry_label=label if count and _can_retry(row) else "",
        can_dismiss=is_over,
    )


def deliveries() -> list[WorkItem]:
    """The signed reports and retractions that have not yet reached the PACS or the out folder."""
    if not store_path().exists():
        return []
    with open_store() as store:
        return [_delivery_item(store, row) for row in _with_unqueued(store, state=OWED)]


def _with_unqueued(store: ReceivingStore, **where: object) -> list[DeliveryRow]:
    """The service may queue one between the two readings. A retraction is owed only where something has left."""
    rows = {row.key: row for row in (*unqueued(store)[0], *store.rows(DeliveryRow, **where))}.values()
    return [row for row in rows if not row.is_retraction or store.rows(DeliveryRow, series=row.series, has_left=True)]


def _delivery_item(store: ReceivingStore, row: DeliveryRow) -> WorkItem:
    (series,) = store.rows(SeriesRow, key=row.series)
    patient_id, name = _patient_of(row) or (series.patient_id, series.name)
    subject = "the retraction of a report" if row.is_retraction else "the signed report"
    return WorkItem(
        *(row.key, row.time, row.state, row.reason if is_running() else _STOPPED, patient_id, name),
        subject=subject if patient_id == series.patient_id else f"{subject}, on a scan sent as {series.patient_id}",
        receipt=row.receipt,
        retry_label="Try again" if row.attempts else "",
        can_dismiss=row.state == DeliveryState.FAILED,
    )


def _patient_of(row: DeliveryRow) -> tuple[str, str] | None:
    """The id and name on the report, which may have been corrected. None if the log has lost or altered it."""
    with suppress(PlainruleError), reading(None) as log:
        logged = LogReader(log).find(row.receipt)
        return logged.patient.get("patient_id", logged.case_id), logged.patient.get("name", "")
    return None


def troubles() -> list[WorkItem]:
    """What keeps images from being received, such as the disk limit or a sender that is not listed."""
    with open_store() as store:
        return [WorkItem(row.key, row.time, "failed", row.reason, can_dismiss=True) for row in store.rows(TroubleRow)]


def notes_on(logged: LoggedReport) -> list[str]:
    """How far a report has got on its way back. Empty unless it was made from a received series."""
    with open_store() as store:
        series = series_behind(store, logged)
        return list(_notes(store, logged, series)) if series else []


def _notes(store: ReceivingStore, logged: LoggedReport, series: SeriesRow) -> Iterator[str]:
    if series.state == SeriesState.FAILED and logged.is_current:
        yield series.reason
    rows = [row for row in _with_unqueued(store, series=series.key) if row.key == logged.version]
    if logged.state is State.UNSIGNED:
        is_changed = store.rows(DeliveryRow, series=series.key, has_left=True)
        yield "the version that was sent stands until this one is signed" if is_changed else "it is sent once signed"
    for row in rows:
        if row.state in OWED:
            reason = _delivery_item(store, row).reason
            yield "it has not been delivered yet: " + reason if reason else "it is being sent"
        elif row.state != DeliveryState.SUPERSEDED:
            yield row.reason


def retry(key: str) -> None:
    """Try a failed series or a delivery again. A check that a clinician may waive is waived."""
    with open_store(write=True) as store, transaction(store.sql):
        queue_owed(store)
        if (series := store.get(SeriesRow, key)) and _can_retry(series):
            if not images_in(key):
                raise PlainruleError("its images are no longer kept", "send the series again")
            waived = [*series.waived, series.doubt] if series.doubt else series.waived
            store.update(series, state=SeriesState.ARRIVING, reason="", doubt="", waived=waived, attempts=0)
        elif (delivery := store.get(DeliveryRow, key)) and delivery.state in OWED:
            store.update(delivery, due=0)
        else:
            raise PlainruleError("this is no longer listed, so there is nothing to try again")


def dismiss(key: str) -> None:
    """Take a failed series, with its study's unsuitable ones, a failed delivery or a trouble off the list."""
    with open_store(write=True) as store, transaction(store.sql):
        if (series := store.get(SeriesRow, key)) and series.state in _LISTED:
            store.update(series, state=SeriesState.REPORTED if series.receipt else SeriesState.DISMISSED, doubt="")
        elif (delivery := store.get(DeliveryRow, key)) and delivery.state == DeliveryState.FAILED:
            store.update(delivery, state=DeliveryState.DISMISSED, reason="sending it was given up: " + delivery.reason)
        elif store.get(TroubleRow, key):
            store.remove(TroubleRow, key=key)
        else:
            raise PlainruleError("this is no longer listed, so there is nothing to dismiss")
