"""Puts each image that arrives on disk, in the folder of its patient's series, and deletes it in its time."""

import hashlib
import io
import re
import shutil
import time
import zlib
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from threading import RLock

from pydicom import Dataset, dcmread
from pydicom.dataelem import RawDataElement
from pydicom.uid import UID

from plainrule.audit.store import transaction
from plainrule.clock import now
from plainrule.errors import PlainruleError
from plainrule.home import received_folder
from plainrule.imaging.dicom.files import reading_dicom
from plainrule.workflows.clinic.receiving.settings import ReceivingSettings
from plainrule.workflows.clinic.receiving.status import is_listed
from plainrule.workflows.clinic.receiving.store import (
    IN_PROGRESS,
    ReceivingStore,
    SeriesRow,
    SeriesState,
    open_store,
)
from plainrule.writer import discard_received, make_folder, write_durably

_STUDY = ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex", "StudyInstanceUID")
_UNDEFINED_LENGTH = 0xFFFFFFFF
_SPARE_BYTES = 200 * 10**6
"""Left free on the disk, so that the log can still be written."""
_UNRELEASED = 8
"""How many more quiet times a study is waited for until its sender has taken leave. It may be pausing, or may retry."""
_SECONDS_A_DAY = 86_400


class DamagedError(PlainruleError):
    """The file cannot be read. After any other error it may be offered again."""


class Inbox:
    """Shared by the service's threads. Whoever holds `lock` knows that no image is being added."""

    def __init__(self, settings: ReceivingSettings) -> None:
        self._settings, self.lock = settings, RLock()
        self._arriving: set[str] = set()
        """The series that are known to be marked so in the store."""
        self._last: dict[str, float] = {}
        """By study, when its last image came."""
        self._connected: dict[Hashable, str] = {}
        with open_store() as store:
            self._unreleased = {study for (study,) in store.sql.execute("SELECT * FROM unreleased")}
        self._started = time.monotonic()
        make_folder(received_folder())
        for cut_short in received_folder().glob("*/.*.partial"):
            discard_received(cut_short)
        self._used_bytes = sum(file.stat().st_size for file in received_folder().glob("*/*.dcm"))

    def keep(self, content: bytes, source: str, connection: Hashable = None) -> None:
        """Once this returns, the file is on disk or is not needed: a copy of one that was, or a result of ours.

        With no `connection`, it is from the watched folder.
        """
        try:
            with reading_dicom(source):
                image = dcmread(io.BytesIO(content), force=True)
                if image.get("Manufacturer") == "plainrule" or "DirectoryRecordSequence" in image:
                    return
                _require_whole(image)
                row, name = _series_row(image, source, is_watched=connection is None), _file_name(image)
        except (PlainruleError, zlib.error) as error:
            raise DamagedError("is damaged or cut short, or does not say which study and series it is of") from error
        path = received_folder() / row.key / name
        with self.lock:
            self._last[row.study] = time.monotonic()
            if connection is not None and self._connected.get(connection) != row.study:
                self.released(connection)
                self._set_released(row.study, is_released=False)
                self._connected[connection] = row.study
            before = path.read_bytes() if path.exists() else b""
            if content != before and self._is_news(row.key, name, image, before):
                self._require_room(len(content) - len(before))
                self._mark_arriving(row, name)
                write_durably(path.parent, {name: content})
                self._used_bytes += len(content) - len(before)

    def released(self, connection: Hashable) -> None:
        """The sender has ended in order, or has gone on to another study. A crash of either side is not that."""
        with self.lock:
            if (study := self._connected.pop(connection, None)) and study not in self._connected.values():
                self._set_released(study, is_released=True)

    def disconnected(self, connection: Hashable) -> None:
        with self.lock:
            self._connected.pop(connection, None)

    def quiet_seconds(self, study: str) -> float:
        """How long nothing of it has come, less the allowance for a sender that has not finished."""
        with self.lock:
            pause = _UNRELEASED * self._settings.quiet_seconds if study in self._unreleased else 0
            return time.monotonic() - self._last.get(study, self._started) - pause

    def _set_released(self, study: str, *, is_released: bool) -> None:
        query = (
            "DELETE FROM unreleased WHERE study = ?" if is_released else "INSERT OR IGNORE INTO unreleased VALUES (?)"
        )
        with open_store(write=True) as store:
            store.sql.execute(query, [study])
        (self._unreleased.discard if is_released else self._unreleased.add)(study)

    def begin(self, store: ReceivingStore, row: SeriesRow, **changes: object) -> SeriesRow:
        """Mark a series as being measured. The next image of it marks it as arriving again."""
        with self.lock:
            self._arriving.discard(row.key)
            return store.update(row, state=SeriesState.MEASURING, **changes)

    def erase_expired(self, store: ReceivingStore) -> None:
        """A series that still needs somebody's attention stays listed, and one that was reported stays known."""
        before = time.time() - self._settings.keep_days * _SECONDS_A_DAY
        for folder in list(received_folder().iterdir()):
            with self.lock:
                row = store.get(SeriesRow, folder.name)
                if row and row.state not in IN_PROGRESS and row.touched < before:
                    freed = sum(file.stat().st_size for file in folder.iterdir())
                    discard_received(folder)
                    self._used_bytes -= freed
        ended = (SeriesState.PASSED, SeriesState.DISMISSED, SeriesState.UNSUITABLE, SeriesState.FAILED)
        with self.lock:
            for row in [row for row in store.rows(SeriesRow, state=ended) if not _is_needed(store, row)]:
                store.remove(SeriesRow, key=row.key)

    def _is_news(self, key: str, name: str, image: Dataset, before: bytes) -> bool:
        """An image that was reported on is, only if it has come again with other pixels."""
        if not before and key in self._arriving:
            return True
        with open_store() as store:
            row = store.get(SeriesRow, key)
        if not (row and name in row.reported_from):
            return True
        if not before:
            return row.state != SeriesState.REPORTED
        with reading_dicom(name):
            old = dcmread(io.BytesIO(before), force=True)
            syntaxes = {one.file_meta.get("TransferSyntaxUID") for one in (old, image)}
            return len(syntaxes) == 1 and old.get("PixelData") != image.get("PixelData")

    def _require_room(self, size: int) -> None:
        if self._used_bytes + size > (most := self._settings.most_gigabytes) * 10**9:
            remedy = "raise the limit, or keep images for fewer days, and send them again"
            raise PlainruleError(
                f"images were refused, since those received had reached the limit of {most:g} GB", remedy
            )
        if shutil.disk_usage(received_folder()).free < size + _SPARE_BYTES:
            raise PlainruleError(
                "images were refused, since the disk was nearly full", "free some space, and send them again"
            )

    def _mark_arriving(self, row: SeriesRow, name: str) -> None:
        """Before the file is written, so that no image lies on disk that the store knows nothing of."""
        is_altered = (received_folder() / row.key / name).exists()
        if is_altered or row.key not in self._arriving:
            with open_store(write=True) as store, transaction(store.sql):
                store.add(row)
                (known,) = store.rows(SeriesRow, key=row.key)
                unaltered = [one for one in known.reported_from if not (is_altered and one == name)]
                store.update(row, state=SeriesState.ARRIVING, reason="", doubt="", waived=(), reported_from=unaltered)
            self._arriving.add(row.key)


def _is_needed(store: ReceivingStore, row: SeriesRow) -> bool:
    """A study's rows go together, since each bears on whether the others are listed."""
    study = store.rows(SeriesRow, study=row.study)
    is_open = row.state in (SeriesState.FAILED, SeriesState.UNSUITABLE) and is_listed(row, study)
    return bool(row.receipt) or is_open or any((received_folder() / one.key).exists() for one in study)


def _require_whole(image: Dataset) -> None:
    """pydicom reads a file that was cut short without complaint."""
    if not all(image.get(keyword) for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")):
        raise PlainruleError("lacks a UID")
    last = image.get_item(max(image.keys()))
    is_short = isinstance(last, RawDataElement) and last.length not in (len(last.value or b""), _UNDEFINED_LENGTH)
    is_image = "Image Storage" in UID(str(image.get("SOPClassUID", ""))).name
    if is_short or (is_image and not any(element.group == 0x7FE0 for element in image.keys())):  # noqa: SIM118
        raise PlainruleError("is cut short")


def _series_row(image: Dataset, source: str, *, is_watched: bool) -> SeriesRow:
    """Two patients' images never share a key, even if their UIDs collide."""
    study = _digest(image, *_STUDY)
    family, *given = next(filter(None, _text(image, "PatientName").split("=")), "").split("^")[:3]
    description = _text(image, "SeriesDescription") or _text(image, "ProtocolName")
    label = " ".join(filter(None, ["series", _text(image, "SeriesNumber"), description and f"“{description}”"]))
    who = _text(image, "PatientID"), " ".join(" ".join([*given, family]).split())
    key = _digest(image, *_STUDY, "SeriesInstanceUID")
    return SeriesRow(key, study, now().isoformat(), source, is_watched, *who, label)


def _file_name(image: Dataset) -> str:
    """Nothing that a sender wrote becomes a path, but for the digits of the image's number."""
    number = re.fullmatch(r"\d{1,12}", _text(image, "InstanceNumber"), re.ASCII)
    return f"{int(number[0]) if number else ''}-{_digest(image, 'SOPInstanceUID', 'ImagePositionPatient')[:16]}.dcm"


def instance_number(file: Path) -> int | None:
    with suppress(ValueError):
        return int(file.name.partition("-")[0])
    return None


def _digest(image: Dataset, *keywords: str) -> str:
    return hashlib.sha256(ascii([_text(image, keyword) for keyword in keywords]).encode()).hexdigest()[:32]


def _text(image: Dataset, keyword: str) -> str:
    """Archives drop the empty ends of a name."""
    return "" if (value := image.get(keyword)) is None else str(value).strip().rstrip("^")
