"""A backup of the data folder: the log at one moment, then every other file, and a list of their hashes."""

import hashlib
import json
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from plainrule.audit.log.chain import START, open_log
from plainrule.errors import PlainruleError
from plainrule.home import data_folder, log_path
from plainrule.writer import replacing, replacing_folder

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

    def write(self, counted: Callable[[list[Path]], Iterable[Path]] = iter) -> None:
        """Whole or not at all. The log goes first, so that every scan that it names is there to copy."""
        # Whoever has removed a copy of the log to use its name again has no use for the rest of that backup.
        if self.log.exists() or (self.folder.exists() and not (self.folder / _CONTENTS).exists()):
            taken = self.log if self.log.exists() else self.folder
            raise PlainruleError(f"{taken} exists, and an older backup is evidence", "name a new file")
        with ExitStack() as undo:
            with replacing_folder(self.folder) as folder:
                log = folder / self.log.name if self.log.parent == self.folder else self.log
                _copy_file(log_path(), log)
                undo.callback(log.unlink, missing_ok=True)
                with open_log(log) as copy:
                    last = copy.execute("SELECT hash FROM entries ORDER BY number DESC LIMIT 1").fetchone()
                digests = {}
                for source in counted(_files_to_copy()):
                    name = source.relative_to(data_folder()).as_posix()
                    _copy_file(source, folder / name)
                    digests[name] = digest_of(folder / name)
                with _durable(folder / _CONTENTS) as file:
                    file.write(json.dumps({"last": last[0] if last else START, "files": digests}).encode())
            undo.pop_all()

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


def _files_to_copy() -> list[Path]:
    tops = (path for path in data_folder().iterdir() if path.name not in _LEFT_OUT)
    found = (path for top in tops for path in (top, *top.rglob("*")))
    return sorted(path for path in found if path.is_file() and not path.name.endswith(_PASSING))


def _copy_file(source: Path, destination: Path) -> None:
    """A store is copied by SQLite, as of one moment, while others go on writing."""
    with _durable(destination) as file:
        if source.suffix == ".sqlite3":
            try:
                with closing(sqlite3.connect(source, timeout=60)) as store, closing(sqlite3.connect(file.name)) as copy:
                    store.backup(copy)
            except sqlite3.DatabaseError as error:
                raise PlainruleError(f"{source} could not be copied ({error})", place=destination) from error
        else:
            with source.open("rb") as original:
                shutil.copyfileobj(original, file)


@contextmanager
def _durable(path: Path) -> Iterator[BinaryIO]:
    """A backup's disk is likely to be pulled out next."""
    with replacing(path) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
