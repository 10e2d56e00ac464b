"""Puts the app together, and runs it on this machine's loopback address."""

import io
import os
import secrets
import socket
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from flask import Flask, Request, render_template, request
from flask.typing import ResponseReturnValue
from jinja2 import StrictUndefined
from waitress.server import create_server
from werkzeug.exceptions import HTTPException, NotFound, RequestEntityTooLarge

from plainrule.clock import now
from plainrule.errors import PlainruleError
from plainrule.home import data_folder
from plainrule.reports.render.theme import LOOKS, data_url
from plainrule.web import api, lock
from plainrule.web.gate import API, LOOPBACK, MOST_SCAN_MEGABYTES, MOST_UPLOAD_MEGABYTES, AccessGate, guarded
from plainrule.web.pages import (
    amending,
    assets,
    backups,
    clinicians,
    controls,
    finding,
    making,
    recalling,
    receiving,
    reviewing,
    rulesets,
    scanning,
    settings,
    today,
)
from plainrule.web.state import AppState, is_damaged_log, label_of, log_fault
from plainrule.web.wording import in_app_words, title_of
from plainrule.workflows.issuing.batches import is_running
from plainrule.writer import write_whole

_HEADINGS = {403: "This page is closed", 404: "Not found", 413: "Too large", 500: "Something went wrong"}
_THREADS = 8
_PARTS = (
    *(api, assets, lock, today, making, scanning, finding, reviewing, amending, rulesets, recalling),
    *(settings, backups, clinicians, controls, receiving),
)


class _Request(Request):
    """Holds uploads in memory: a CD has more files than a process may keep open."""

    def _get_file_stream(self, *described: Any, **named: Any) -> IO[bytes]:
        return io.BytesIO()


def _allow_scans() -> None:
    if _is_scan():
        request.max_content_length = MOST_SCAN_MEGABYTES * 10**6


def _is_scan() -> bool:
    is_new = request.endpoint == "making.new" and (request.view_args or {}).get("way") == "scan"
    return is_new or request.blueprint == controls.routes.name


def create_app(desk: AppState, gate: AccessGate) -> Flask:
    app = Flask("plainrule.web", static_folder=None)
    app.request_class = _Request
    app.extensions["plainrule"] = desk
    app.extensions["receiver"] = receiving.Receiver(desk)
    app.extensions["lock"] = lock.IdleLock(desk.lock_minutes * 60)
    # A rule set can have thousands of inputs, and each is a part of its form.
    app.config.update(MAX_CONTENT_LENGTH=MOST_UPLOAD_MEGABYTES * 10**6, MAX_FORM_PARTS=20_000)
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters.update(in_app_words=in_app_words, title_of=title_of, label_of=label_of, minute=_minute)
    app.jinja_env.globals.update(
        form_secret=gate.form_secret,
        fresh=secrets.token_hex,
        is_running=is_running,
        data_folder=data_folder,
        today=lambda: now().date().isoformat(),
        marks={tone: data_url(look.mark) for tone, look in LOOKS.items()},
    )
    app.before_request(_allow_scans)
    app.before_request(gate.check)
    app.before_request(lock.check)
    app.after_request(guarded)
    app.register_error_handler(Exception, _explained)
    for part in _PARTS:
        app.register_blueprint(part.routes)
    return app


def _minute(time: str | datetime) -> str:
    return str(time)[:16].replace("T", " ")


def _explained(error: Exception) -> ResponseReturnValue:
    match error:
        case RequestEntityTooLarge():
            most = MOST_SCAN_MEGABYTES if _is_scan() else MOST_UPLOAD_MEGABYTES
            status, message = 413, f"The most that can be sent at once is {most} MB. Nothing was read."
        case NotFound(description=NotFound.description):
            status, message = 404, "There is nothing at this address."
        case HTTPException():
            status, message = error.code or 500, error.description or ""
        case PlainruleError():
            status, message = 422, in_app_words(error)
        case _:
            status, message = 500, log_fault(error)
    if request.path.startswith(API):
        return {"error": message}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    heading = _HEADINGS.get(status, "That could not be done")
    shown = {"closed": status == 403, "is_damaged": is_damaged_log(error)}
    return render_template("error.html", heading=heading, message=message, **shown), status


class Server:
    """It has its port once it is made, and answers once it runs."""

    def __init__(self, desk: AppState, port: int | None = None) -> None:
        try:
            listener = socket.create_server((LOOPBACK, port or 0))
        except OSError as error:
            remedy = "close the program that has it, or let plainrule choose the port"
            raise PlainruleError(f"port {port} cannot be used ({os.strerror(error.errno or 0)})", remedy) from error
        self._gate = AccessGate(listener.getsockname()[1])
        self._app = create_app(desk, self._gate)
        self._waitress = create_server(
            self._app,
            sockets=[listener],
            threads=_THREADS,
            ident="plainrule",
            # Up to here an upload is taken in and refused with a page. Beyond, the connection is cut.
            max_request_body_size=2 * MOST_SCAN_MEGABYTES * 10**6,
        )

    @property
    def address(self) -> str:
        return f"{self._gate.origin}/?token={self._gate.token}"

    @property
    def address_for_one_use(self) -> str:
        """For a browser's command line, which this machine's other users can read."""
        return f"{self._gate.origin}/?token={self._gate.ticket()}"

    def write_token(self, path: Path) -> None:
        """A file that only its owner can read. Another kind of file of that name is not replaced."""
        if path.exists() and not (path.is_file() and path.stat().st_size in (0, len(self._gate.token))):
            raise PlainruleError(f"{path} exists and holds no token, and would be lost", "name another file")
        write_whole(path, self._gate.token)

    def run(self) -> None:
        """Until the process is interrupted."""
        with self._app.extensions["receiver"].running():
            self._waitress.run()
