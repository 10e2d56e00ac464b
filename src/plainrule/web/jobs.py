"""Long work in the background, with its progress, for a page to wait for."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Generic, Self, TypeVar

from plainrule.errors import PlainruleError, edited
from plainrule.web.state import log_fault
from plainrule.workflows.inputs.uploads import Upload, saved
from plainrule.workflows.progress import Progress

_Result = TypeVar("_Result")
_Item = TypeVar("_Item")


class Job(Progress, Generic[_Result]):
    """It ends with a `result` or a `failure`."""

    patience_seconds = 2
    """How long a request waits for its work, so that quick work shows no progress page."""

    def __init__(self, title: str, work: Callable[[Self], _Result]) -> None:
        self.title, self.done, self.total, self.unit, self.notes = title, 0, 0, "", list[str]()
        self.result: _Result | None = None
        self.failure, self._scratch = "", ""
        self._thread = Thread(target=self._run, args=[work], daemon=True)
        self._thread.start()
        self._thread.join(self.patience_seconds)

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def over(self, items: Iterable[_Item], total: int, unit: str) -> Iterator[_Item]:
        self.done, self.total, self.unit = 0, total, unit
        for item in items:
            yield item
            self.done += 1

    def note(self, message: str) -> None:
        self.notes.append(self.unplaced(message))

    @contextmanager
    def on_disk(self, files: Sequence[Upload]) -> Iterator[list[Path]]:
        """The files, in a private folder for as long as they are read."""
        with TemporaryDirectory(prefix="plainrule-") as scratch:
            self._scratch = f"{Path(scratch, 'files')}{os.sep}"
            yield saved(files, Path(self._scratch))

    def unplaced(self, message: str) -> str:
        """With such files under their own names."""
        return edited(message, lambda words: words.replace(self._scratch, ""))

    def _run(self, work: Callable[[Self], _Result]) -> None:
        try:
            self.result = work(self)
        except PlainruleError as error:
            self.failure = self.unplaced(error.message)
        except OSError as error:
            self.failure = f"{error.filename or 'the disk'}: {error.strerror}"
        except Exception as error:  # No request is there to answer.
            self.failure = log_fault(error)


def folder_named(text: str) -> Path:
    """A folder of this computer, as typed or as Windows copies it, in quotes."""
    path = Path(text.strip('"'))
    if not (path.is_absolute() and os.path.isdir(path)):  # noqa: PTH112 (pathlib raises on a name that is too long)
        raise PlainruleError("There is no such folder on this computer. Give its whole path.")
    return path
