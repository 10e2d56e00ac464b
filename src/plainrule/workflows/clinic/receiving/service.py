"""Runs the receiving service: one for a data folder, with a thread for each of its jobs."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread
from typing import Self, Unpack

from plainrule.audit.store import locked
from plainrule.errors import Message, PlainruleError, UsageError
from plainrule.reports.render.letterhead import read_letterhead
from plainrule.words import listed, suggest
from plainrule.workflows.clinic.letterhead import site_letterhead
from plainrule.workflows.clinic.receiving.delivering import Courier
from plainrule.workflows.clinic.receiving.inbox import Inbox
from plainrule.workflows.clinic.receiving.listener import Listener
from plainrule.workflows.clinic.receiving.owed import list_lost_reports
from plainrule.workflows.clinic.receiving.reporting import Clinic, Interrupted, Reporter, fault_in
from plainrule.workflows.clinic.receiving.settings import ReceivingOptions, ReceivingSettings, saved
from plainrule.workflows.clinic.receiving.store import TroubleRow, lock_path, open_store
from plainrule.workflows.clinic.receiving.watching import Watcher
from plainrule.workflows.inputs.options import among
from plainrule.workflows.issuing.issue import message_of
from plainrule.workflows.progress import SILENT, Progress

_PAUSE_SECONDS, _MINUTE_SECONDS = 0.5, 60
_RUNNING = Message("plainrule is receiving already with this data folder", "stop that, or switch it off in the app")


def receive(
    *,
    letterhead: str | Path | None = None,
    site: str | None = None,
    operator: str | None = None,
    progress: Progress = SILENT,
    **options: Unpack[ReceivingOptions],
) -> "ReceivingService":
    """Start receiving in the background, until the result is stopped or its `with` block ends.

    What is not given is as it was last set in the app.
    """
    names = list(ReceivingOptions.__annotations__)
    for name in options.keys() - names:
        raise UsageError(f"there is no option `{name}`", suggest(name, names, f"there are {listed(names)}"))
    given = among(options, names)
    settings = replace(saved(), **given)
    settings.check()
    ReceivingSettings(**given).check_folders()
    head = read_letterhead(Path(letterhead)) if letterhead else None
    return ReceivingService(settings, Clinic(lambda: head or site_letterhead(), site, operator, progress))


def erase_expired(settings: ReceivingSettings) -> None:
    """What the service does by itself, for when it has been switched off."""
    with closing(locked(lock_path(), _RUNNING)), open_store(write=True) as store:
        Inbox(settings).erase_expired(store)


class _UntilStopped(Progress):
    def __init__(self, stopping: Event) -> None:
        self._stopping = stopping

    def part(self, share: float) -> None:
        if self._stopping.is_set():
            raise Interrupted


class ReceivingService:
    """It runs from when it is made. Whatever it has not finished when it stops or dies, the next one takes up."""

    def __init__(self, settings: ReceivingSettings, clinic: Clinic) -> None:
        self.settings, self._clinic, self._stopping = settings, clinic, Event()
        """The port in `settings` is the one that it has."""
        self._troubles: dict[str, tuple[str, float]] = {}
        with ExitStack() as running:
            running.callback(locked(lock_path(), _RUNNING).close)
            with open_store(write=True) as store:
                store.remove(TroubleRow)
                store.sql.execute("UPDATE deliveries SET due = 0 WHERE due")
                with suppress(PlainruleError):  # A damaged log must not keep images from being received.
                    list_lost_reports(store)
            self._inbox = Inbox(settings)
            self._start(running)
            self._running = running.pop_all()

    def stop(self) -> None:
        self._running.close()

    def wait(self) -> None:
        """Until another thread stops it, or the process is interrupted."""
        while not self._stopping.wait(_PAUSE_SECONDS):  # Windows cannot interrupt a wait that has no end.
            pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _start(self, running: ExitStack) -> None:
        settings, pause = self.settings, min(_PAUSE_SECONDS, self.settings.quiet_seconds / 2)
        jobs = {"reporting": (self._report, pause), "delivering": (self._deliver, pause)}
        jobs["erasing"] = self._erase, _MINUTE_SECONDS
        if settings.watch:
            jobs["watching"] = (
                Watcher(Path(settings.watch), self._inbox, self._complain, self._stopping).look,
                2 * pause,
            )
        listener = Listener(settings, self._inbox, self._complain) if settings.senders else None
        for topic, job in jobs.items():
            (thread := Thread(target=self._repeat, args=[topic, *job], name=topic, daemon=True)).start()
            running.callback(thread.join)
        running.callback(self._stopping.set)
        if listener:
            self.settings = replace(settings, port=listener.server_address[1])
            Thread(target=listener.serve_forever, args=[pause], name="listening", daemon=True).start()
            running.callback(listener.shutdown)

    def _repeat(self, topic: str, job: Callable[[], None], pause_seconds: float) -> None:
        while not self._stopping.is_set():
            try:
                job()
                self._complain(topic, "")
            except Interrupted:
                return
            except (PlainruleError, OSError) as error:
                self._complain(topic, message_of(error))
            except Exception as error:  # The thread must live, and the fault must be seen.
                self._complain(topic, fault_in(error))
            self._stopping.wait(pause_seconds)

    def _report(self) -> None:
        with open_store(write=True) as store:
            Reporter(self.settings, self._clinic, self._inbox, store, _UntilStopped(self._stopping)).report_due()

    def _deliver(self) -> None:
        with open_store(write=True) as store:
            courier = Courier(self.settings, self._clinic, store)
            for row in courier.due():
                if not self._stopping.is_set():
                    courier.attempt(row)
            courier.sweep()

    def _erase(self) -> None:
        with open_store(write=True) as store:
            self._inbox.erase_expired(store)

    def _complain(self, topic: str, reason: str) -> None:
        """One that was dismissed comes back if it happens again. The store may be on the very disk that is full."""
        before, since = self._troubles.get(topic, ("", 0.0))
        if reason != before or (reason and time.monotonic() - since > _MINUTE_SECONDS):
            self._troubles[topic] = reason, time.monotonic()
            if reason and reason != before:
                self._clinic.progress.note(reason)
            with suppress(PlainruleError, OSError), open_store(write=True) as store:
                store.set_trouble(topic, reason)
