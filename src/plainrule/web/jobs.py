"""Long work in the background, with its progress, for a page to wait for."""

from collections.abc import Callable, Iterable, Iterator
from threading import Thread
from typing import Generic, TypeVar

from plainrule.errors import PlainruleError
from plainrule.web.state import log_fault
from plainrule.workflows.progress import Progress

_Result, _Item = TypeVar("_Result"), TypeVar("_Item")
_PATIENCE_SECONDS = 2
"""How long a request waits for its work, so that quick work shows no progress page."""


class Job(Progress, Generic[_Result]):
    """It ends with a `result` or a `failure`."""

    def __init__(self, title: str, work: Callable[[Progress], _Result]) -> None:
        self.title, self.done, self.total, self.unit, self.notes = title, 0, 0, "", list[str]()
        self.result: _Result | None = None
        self.failure = ""
        self._thread = Thread(target=self._run, args=[work], daemon=True)
        self._thread.start()
        self._thread.join(_PATIENCE_SECONDS)

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def over(self, items: Iterable[_Item], total: int, unit: str) -> Iterator[_Item]:
        self.done, self.total, self.unit = 0, total, unit
        for item in items:
            yield item
            self.done += 1

    def note(self, message: str) -> None:
        self.notes.append(message)

    def _run(self, work: Callable[[Progress], _Result]) -> None:
        try:
            self.result = work(self)
        except PlainruleError as error:
            self.failure = error.message
        except OSError as error:
            self.failure = f"{error.filename or 'the disk'}: {error.strerror}"
        except Exception as error:  # No request is there to answer.
            self.failure = log_fault(error)
