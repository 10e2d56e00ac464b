"""A backup of the data folder: the log at one moment, then every other file, and a list of their hashes."""

import hashlib
import json
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from plainrule.errors import PlainruleError
from plainrule.home import data_folder, log_path
from plainrule.writer import replacing, write_whole

LAST_BACKUP = "last-backup.json"
_CONTENTS = "backup-contents.json"
# A head that was restored with its log would hide what has been lost. Received images are to be deleted in time.
_LEFT_OUT = ("log.sqlite3", "log.head", "received", _CONTENTS, LAST_BACKUP)
_PASSING = (".lock", ".partial", "-journal", "-wal", "-shm")


class Backup(NamedTuple):
    log: Path
    folder: Path
    """All but the log, laid out as in the data folder."""

    @classmethod
    def at(cls, path: Path) -> "Backup":
        """A folder that holds the log too, or a copy of the log with NAME.files beside it."""
        return cls(path / log_path().name, path) if path.is_dir() else cls(path, path.with_name(f"{path.name}.files"))

    def fill(self, files: Iterable[Path], last: str) -> None:
        """Copy these files of the data folder. `last` is the hash at which the copy of the log ends."""
        digests = {}
        for source in files:
            name = source.relative_to(data_folder()).as_posix()
            copy_file(source, self.folder / name)
            digests[name] = digest_of(self.folder / name)
        write_whole(self.folder / _CONTENTS, json.dumps({"last": last, "files": digests}, indent=1))

    def contents(self) -> tuple[str, Mapping[str, str]]:
        """The log's last hash and each file's SHA-256, as they were when the backup was made."""
        try:
            listed = json.loads((self.folder / _CONTENTS).read_bytes())
            return str(listed["last"]), dict(listed["files"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise PlainruleError("this backup's list of contents is missing or damaged", place=self.folder) from error

    def faults(self, digests: Iterable[tuple[str, str]]) -> Iterator[str]:
        for name, digest in digests:
            if not (self.folder / name).is_file():
                yield f"{name} is missing from the backup"
            elif digest_of(self.folder / name) != digest:
                yield f"{name} has changed since the backup was made"


def files_to_copy() -> list[Path]:
    tops = (path for path in data_folder().iterdir() if path.name not in _LEFT_OUT)
    found = (path for top in tops for path in (top, *top.rglob("*")))
    return sorted(path for path in found if path.is_file() and not path.name.endswith(_PASSING))


def copy_file(source: Path, destination: Path) -> None:
    """A store is copied by SQLite, as of one moment, while others go on writing."""
    with replacing(destination) as file:
        if source.suffix == ".sqlite3":
            try:
                with closing(sqlite3.connect(source, timeout=60)) as store, closing(sqlite3.connect(file.name)) as copy:
                    store.backup(copy)
            except sqlite3.DatabaseError as error:
                raise PlainruleError(f"{source} could not be copied ({error})", place=destination) from error
        else:
            with source.open("rb") as original:
                shutil.copyfileobj(original, file)
        # The disk is likely to be pulled out next.
        file.flush()
        os.fsync(file.fileno())


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
