"""Locks the app's pages when nobody has used them for a while. The endpoint and background work go on."""

import time
from io import BytesIO

from flask import Blueprint, current_app, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import FileStorage, ImmutableMultiDict

from plainrule.web.drafts import EDIT
from plainrule.web.forms import FieldGroup, Form
from plainrule.web.gate import API
from plainrule.web.memory import RecentItems
from plainrule.web.signatory import PASSPHRASE, key_fields, unlocked
from plainrule.workflows.clinic.clinicians import anyone_can_unlock, keyring

routes = Blueprint("lock", __name__, url_prefix="/lock")

_LOCKED = 423
_UNLOCKING, _HELD = "unlocking", "held"
_Sent = tuple[ImmutableMultiDict[str, str], ImmutableMultiDict[str, FileStorage]]


class IdleLock:
    """It starts locked if it can be unlocked, or restarting the app would open it."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.held = seconds, RecentItems[_Sent | None](4)
        # The time of day, since a monotonic clock stands still while the computer sleeps.
        self.last_used = 0.0 if anyone_can_unlock() else time.time()

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.seconds - abs(time.time() - self.last_used))


@routes.app_template_global()
def idle_lock() -> IdleLock:
    lock: IdleLock = current_app.extensions["lock"]
    return lock


routes.add_app_template_global(anyone_can_unlock)


def check() -> ResponseReturnValue | None:
    """Runs before every request that the gate has let in. The lock's page stands in for the one that was asked for."""
    if request.path.startswith(API) or request.blueprint == "assets":
        return None
    lock = idle_lock()
    if lock.seconds_left and _UNLOCKING not in request.form:
        lock.last_used = time.time() if _is_by_a_person() else lock.last_used
        return None
    if request.method == "POST" and _UNLOCKING not in request.form and request.blueprint != routes.name:
        return _lock_page(lock.held.put(_as_sent()))
    return _lock_page(request.form.get(_HELD, ""))


def _is_by_a_person() -> bool:
    """A browser says whether a click or a key led to a page. Polling, reloading and pictures do not count."""
    headers = request.headers
    is_followed = request.blueprint != routes.name and ("Sec-Fetch-User" in headers or "Sec-Fetch-Mode" not in headers)
    return (request.method == "POST" or is_followed) and "Plainrule-Background" not in headers


def _as_sent() -> _Sent:
    """The form without its passphrases, and marked to be shown again rather than acted on."""
    typed = [(key, text) for key, text in request.form.items(multi=True) if PASSPHRASE.key not in key]
    files = [(key, FileStorage(BytesIO(file.read()), file.filename)) for key, file in request.files.items(multi=True)]
    return ImmutableMultiDict([*typed, (EDIT, _UNLOCKING)]), ImmutableMultiDict(files)


def _lock_page(held: str) -> ResponseReturnValue | None:
    """None if it has just been unlocked, and the request has become the one that was held."""
    lock, has_keys = idle_lock(), anyone_can_unlock() and keyring().in_force
    fields = key_fields(or_recovery_code=True) if has_keys else []
    if _UNLOCKING not in request.form:
        request.form = ImmutableMultiDict({EDIT: _UNLOCKING})
    form = Form(FieldGroup("", fields))
    if not (unlocked(form) if fields else form.is_ready):
        return render_template("locked.html", form=form, held=held, closed=True), _LOCKED
    lock.last_used = time.time()
    if not (sent := lock.held.get(held)):
        return redirect(request.url, 303)
    lock.held.put(None, held)
    request.form, request.files = sent
    return None


@routes.route("", methods=["GET", "POST"])
def state() -> ResponseReturnValue:
    """For the page's script, which posts if a key was pressed or the pointer moved since it last asked."""
    return {"seconds": idle_lock().seconds_left}


@routes.route("/now", methods=["GET", "POST"])
def now() -> ResponseReturnValue:
    if request.method == "POST":
        idle_lock().last_used = 0.0
    return redirect("/", 303)
