"""Takes copies of the DICOM files that appear in a folder. Nothing in that folder is changed."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple

from plainrule.audit.store import transaction
from plainrule.errors import Message, PlainruleError
from plainrule.imaging.dicom.files import closing_archives, dicom_files
from plainrule.imaging.scans import is_image
from plainrule.workflows.clinic.receiving.inbox import DamagedError, Inbox
from plainrule.workflows.clinic.receiving.store import Complain, open_store

_SOURCE = "the watched folder"
_STALLED_SECONDS = 20
"""A file that cannot be used is tried again this often, and is complained of from its second failure."""
_IDLE_SHARE = 4
"""After each look, the watcher rests this many times as long as listing the folder took."""


class _Unusable(NamedTuple):
    signature: str
    tried: float
    complaint: str


class Watcher:
    """A file is taken once it is whole and has not changed between two looks, and again only if it changes."""

    def __init__(self, folder: Path, inbox: Inbox, complain: Complain, stopping: Event) -> None:
        self._folder, self._inbox, self._complain, self._stopping = folder, inbox, complain, stopping
        self._before: dict[Path, str] = {}
        self._unusable: dict[Path, _Unusable] = {}
        with open_store() as store:
            self._taken: dict[str, str] = dict(store.sql.execute("SELECT * FROM watched").fetchall())

    def look(self) -> None:
        if not self._folder.is_dir():
            raise PlainruleError("the watched folder is not there", "connect its drive", self._folder)
        started, found, taken = time.monotonic(), dict(_signatures(self._folder)), dict[str, str]()
        steady = [path for path in found if self._before.get(path) == found[path] != self._taken.get(_key(path))]
        self._unusable = {path: why for path, why in self._unusable.items() if found.get(path) == why.signature}
        self._before, listing_seconds = found, time.monotonic() - started
        try:
            for path in steady:
                if not self._stopping.is_set() and self._take(path, found[path]):
                    taken[_key(path)] = found[path]
        finally:
            self._remember(taken)
        stalled = [why.complaint for why in self._unusable.values() if why.complaint]
        others = f"\n{len(stalled) - 1:,} more files cannot be used" if stalled[1:] else ""
        self._complain("files", stalled[0] + others if stalled else "")
        self._stopping.wait(_IDLE_SHARE * listing_seconds)

    def _take(self, path: Path, signature: str) -> bool:
        if (before := self._unusable.get(path)) and time.monotonic() - before.tried < _STALLED_SECONDS:
            return False
        try:
            for content in _contents(path):
                self._inbox.keep(content, _SOURCE)
        except DamagedError as error:
            complaint = Message(error.message.problem, error.message.remedy or "copy it again, or remove it", path)
            self._unusable[path] = _Unusable(signature, time.monotonic(), complaint if before else "")
            return False
        self._unusable.pop(path, None)
        return True

    def _remember(self, taken: dict[str, str]) -> None:
        """Otherwise each would be taken again once its copy has been deleted."""
        if taken:
            with open_store(write=True) as store, transaction(store.sql):
                store.sql.executemany("INSERT OR REPLACE INTO watched VALUES (?, ?)", taken.items())
            self._taken |= taken


def _contents(path: Path) -> Iterator[bytes]:
    """The file, or those in a zip, if they are DICOM."""
    if is_image(path):
        raise DamagedError("is not DICOM, so it does not say whose scan it is", "report on it by hand")
    try:
        with closing_archives(), path.open("rb"):
            for file in dicom_files(path) if path.name.upper() != "DICOMDIR" else ():
                with file.open() as stream:
                    yield stream.read()
    except PlainruleError as error:
        raise DamagedError(*error.message.parts[:2]) from error
    except OSError as error:
        raise DamagedError(f"cannot be read ({error.strerror})", "let this account read it") from error


def _signatures(folder: Path) -> Iterator[tuple[Path, str]]:
    """Programs that copy files hide those that they have not finished."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            with suppress(OSError):
                if path.is_file():
                    status = path.stat()
                    yield path, f"{status.st_size} {status.st_mtime_ns} {status.st_mode}"


def _key(path: Path) -> str:
    """A file's name may hold a patient's."""
    return hashlib.sha256(os.fsencode(path.absolute())).hexdigest()[:32]
