"""What the app keeps between requests. It is bounded, and gone when the app stops."""

import hashlib
import secrets
from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Generic, TypeVar

from flask import redirect, request
from flask.typing import ResponseReturnValue
from werkzeug.wrappers import Response

_T = TypeVar("_T")
_View = Callable[..., ResponseReturnValue]


class RecentItems(Generic[_T]):
    """The last few things put in it, under keys that can stand in an address because they say nothing."""

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, Lock()
        self._things: dict[str, _T] = {}

    def put(self, thing: _T, key: str = "") -> str:
        with self._lock:
            self._things.pop(key, None)
            self._things[key := key or secrets.token_hex(12)] = thing
            if len(self._things) > self._most:
                del self._things[next(iter(self._things))]
        return key

    def get(self, key: str) -> _T | None:
        with self._lock:
            return self._things.get(key)

    def items(self) -> list[tuple[str, _T]]:
        with self._lock:
            return list(self._things.items())


def once(view: _View) -> _View:
    """A form that is sent again unchanged leads where it led before, and does nothing a second time.

    Each showing of a form has its own random field, so the same values can still be entered twice on purpose.
    """
    led_to, one_at_a_time = RecentItems[str](1000), Lock()

    @wraps(view)
    def guarded(**arguments: str) -> ResponseReturnValue:
        if request.method != "POST":
            return view(**arguments)
        key = _fingerprint()
        with one_at_a_time:
            if address := led_to.get(key):
                return redirect(address, 303)
            response = view(**arguments)
            if isinstance(response, Response) and response.location:
                led_to.put(response.location, key)
            return response

    return guarded


def _fingerprint() -> str:
    parts: list[object] = [request.path, *request.form.items(multi=True)]
    for key, file in request.files.items(multi=True):
        parts.append((key, file.filename, hashlib.sha256(file.read()).hexdigest()))
        file.seek(0)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
