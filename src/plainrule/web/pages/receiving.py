"""The settings for scanners, the PACS and the watched folder, and the service that the app runs under them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from flask import Blueprint, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from plainrule.errors import PlainruleError
from plainrule.home import received_folder
from plainrule.web.drafts import EDIT
from plainrule.web.fields import Field
from plainrule.web.forms import Button, FieldGroup, Form
from plainrule.web.pages.rulesets import offered
from plainrule.web.state import AppState
from plainrule.web.wording import in_app_words, title_of
from plainrule.words import listed
from plainrule.workflows.clinic.peers import Pacs, Sender, address_in, ae_title
from plainrule.workflows.clinic.receiving import status
from plainrule.workflows.clinic.receiving.settings import LIMITS, ReceivingSettings, saved, status_line
from plainrule.workflows.clinic.receiving.store import open_store
from plainrule.workflows.images.finding import takes_heads
from plainrule.workflows.issuing.issue import message_of

if TYPE_CHECKING:
    from plainrule.workflows.clinic.receiving.service import ReceivingService

routes = Blueprint("receiving", __name__)

_TEST = "test"
_TLS_USES = [("both", "Both ways"), ("incoming", "From senders only"), ("outgoing", "To the PACS only")]


class Receiver:
    """The app's own service, if it is switched on."""

    def __init__(self, state: AppState) -> None:
        self._state, self._lock = state, Lock()
        self._service: ReceivingService | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        """The app opens even if the service cannot start, and then says why."""
        try:
            if (settings := saved()).is_on:
                self._start(settings)
            elif any(received_folder().glob("*")):
                from plainrule.workflows.clinic.receiving.service import erase_expired

                erase_expired(settings)
        except (PlainruleError, OSError) as error:
            if not status.is_running():
                with suppress(PlainruleError), open_store(write=True) as store:
                    store.set_trouble("starting", "receiving could not start: " + message_of(error))
        try:
            yield
        finally:
            self._stop()

    def change(self, settings: ReceivingSettings) -> None:
        """Settings that do not work are not saved, and the service goes on as it was."""
        if settings.is_on:
            settings.check()
            settings.check_folders()
        with self._lock:
            before = self._service
            self._stop()
            try:
                if settings.is_on:
                    self._start(settings)
            except PlainruleError:
                if before:
                    self._start(before.settings)
                raise
            settings.save()

    def _start(self, settings: ReceivingSettings) -> None:
        from plainrule.workflows.clinic.receiving.reporting import Clinic
        from plainrule.workflows.clinic.receiving.service import ReceivingService

        state = self._state
        self._service = ReceivingService(settings, Clinic(lambda: state.letterhead, state.site, state.operator))

    def _stop(self) -> None:
        if self._service:
            self._service.stop()
        self._service = None


@routes.route("/settings/receiving", methods=["GET", "POST"])
def settings() -> ResponseReturnValue:
    try:
        before = saved()
    except PlainruleError:
        before = ReceivingSettings()
    form, answer = _form(before), ""
    if request.form.get(EDIT) == _TEST:
        with form.blaming("pacs"):
            answer = _tested(form)
    with form.blaming():
        if form.is_ready:
            current_app.extensions["receiver"].change(_chosen(form, before))
            return redirect(url_for("receiving.settings"), 303)
    shown = {"answer": answer, "state": status_line(), "is_on": status.is_running(), "troubles": status.troubles()}
    return render_template("receiving.html", form=form, **shown), form.status


def _form(now: ReceivingSettings) -> Form:
    usable = [(rules.name, title_of(rules)) for rules, _ in offered() if takes_heads(rules)]
    service = [
        Field("is_on", "Receiving", "choice", choices=[("no", "Off"), ("yes", "On while the app is open")]),
        Field("rules", "Rule set", "choice", choices=list(dict(usable).items())),
        _number("keep_days", "Delete images after", "days"),
        _number("most_gigabytes", "Refuse images beyond", "GB"),
    ]
    scanners = [
        Field(
            "senders",
            "Senders",
            "lines",
            hint="One a line, as AE title and address: MR1@10.0.0.5",
            check=_checked(_senders),
        ),
        Field("ae_title", "Our AE title", required=True, check=_checked(ae_title)),
        Field(
            "address",
            "Our address",
            hint="127.0.0.1 hears this computer alone",
            required=True,
            check=_checked(address_in),
        ),
        _number("port", "Our port"),
    ]
    pacs = [Field("pacs", "PACS", hint="Such as ARCHIVE@10.0.0.9:104", check=_checked(Pacs.at))]
    folders = [
        _path("watch", "Watched folder", hint="Its full path. DICOM copied here is reported on, and left as it is"),
        _path("output", "Folder for signed reports", hint="For the watched folder’s scans and, with no PACS, for all"),
    ]
    tls = [
        _path("tls_authority", "Trusted certificates", hint="The full path of a PEM file. Empty for no TLS"),
        _path("tls_certificate", "Our certificate"),
        _path("tls_key", "Our private key"),
        Field("tls_for", "With these files, use TLS", "choice", choices=_TLS_USES),
    ]
    given = {key: f"{value:g}" if isinstance(value, float) else str(value) for key, value in asdict(now).items()}
    return Form(
        FieldGroup("Service", service),
        FieldGroup("From scanners", scanners, "Only these may send. With none, no port is opened."),
        FieldGroup("To the PACS", pacs, "Gets each report once it is signed.", button=Button("Test the PACS", _TEST)),
        FieldGroup("Without a network", folders),
        FieldGroup("Encryption", tls, "Without TLS, DICOM is fit only for the clinic’s own network."),
        given=given | {"senders": "\n".join(now.senders), "is_on": "yes" if now.is_on else "no"},
    )


def _number(key: str, label: str, unit: str = "") -> Field:
    return Field(key, label, "number", unit=unit, required=True, check=partial(_number_in, key))


def _number_in(key: str, text: str) -> float:
    least, most = (1, 65535) if key == "port" else LIMITS[key]
    with suppress(ValueError):
        if least <= (number := int(text) if key == "port" else float(text)) <= most:
            return number
    raise PlainruleError(f"Write a number from {least:g} to {most:g}.")


def _path(key: str, label: str, hint: str = "") -> Field:
    def check(text: str) -> None:
        if not Path(text.strip('"')).is_absolute():
            raise PlainruleError("Write its full path, since the app may be started from anywhere.")

    return Field(key, label, hint=hint, check=check)


def _senders(text: str) -> list[str]:
    return [str(Sender.at(line)) for line in text.splitlines() if line.strip()]


def _checked(read: Callable[[str], object]) -> Callable[[str], None]:
    def check(text: str) -> None:
        try:
            read(text)
        except PlainruleError as error:
            raise PlainruleError(in_app_words(error)) from None

    return check


def _texts(form: Form) -> dict[str, Any]:
    """Windows puts quotes around a path that is copied."""
    return {key: form.typed[key].strip('"') for key, field in form.fields.items() if field.kind in ("text", "choice")}


def _chosen(form: Form, before: ReceivingSettings) -> ReceivingSettings:
    numbers = {key: _number_in(key, form.typed[key]) for key, field in form.fields.items() if field.kind == "number"}
    others: dict[str, Any] = {"senders": _senders(form.typed["senders"]), "is_on": form.typed["is_on"] == "yes"}
    return replace(before, **{**_texts(form), **numbers, **others})


def _tested(form: Form) -> str:
    """As typed, before anything is saved."""
    from plainrule.workflows.clinic.pacs import echo

    if not (archive := ReceivingSettings(**_texts(form)).destination_pacs()):
        raise PlainruleError("write the PACS's address first")
    refused = echo(archive)
    kinds = f"but does not take {listed(refused, 'or')}" if refused else "and takes the PDF, the SR and the overlays"
    return f"{archive} answers, {kinds}. Nothing has been saved yet."
