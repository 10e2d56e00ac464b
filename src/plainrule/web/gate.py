"""Who is let in: the browser that was given the token, on pages of this app, and programs that send the token."""

import hmac
import secrets

from flask import Response, abort, redirect, request
from werkzeug.wrappers import Response as AnyResponse

LOOPBACK = "127.0.0.1"
MOST_UPLOAD_MEGABYTES = 25
MOST_SCAN_MEGABYTES = 700
API = "/api/"

_HEADERS = {
    # Reports set their widths in style attributes and embed their figures.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self'; img-src 'self' data:; font-src 'self' data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no referrer at all, browsers would give our own forms the origin `null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NOT_FROM_HERE = "This request did not come from the app's own pages, so it was refused."
_NO_TOKEN = "Start plainrule from its shortcut, or open the address that its window shows. That changes at each start."


class AccessGate:
    """Its secrets are new at each start, and none can be worked out from another."""

    def __init__(self, port: int) -> None:
        self.origin, self.token = f"http://{LOOPBACK}:{port}", secrets.token_urlsafe(32)
        self.form_secret, self._pass = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._hosts = f"{LOOPBACK}:{port}", f"localhost:{port}"
        # Browsers share cookies between ports.
        self._cookie = f"plainrule-{port}"
        self._tickets: dict[str, bool] = {}

    def ticket(self) -> str:
        """Stands for the token once."""
        self._tickets[ticket := secrets.token_urlsafe(32)] = True
        return ticket

    def check(self) -> AnyResponse | None:
        """Runs before every request, and raises unless it may go on."""
        host = request.headers.get("Host", "")
        if host not in self._hosts or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, _NOT_FROM_HERE)
        if request.path.startswith(API):
            if not _same(request.headers.get("Authorization", ""), f"Bearer {self.token}"):
                abort(401, "send the token in the header `Authorization: Bearer TOKEN`")
        elif request.method == "GET" and request.path == "/" and "token" in request.args:
            return self._enter(request.args["token"])
        elif request.blueprint != "assets":
            self._check_browser()
        return None

    def _enter(self, given: str) -> AnyResponse:
        """The token is swapped for a cookie, and so leaves the address bar."""
        if not (_same(given, self.token) or self._tickets.pop(given, False) or self._has_pass()):
            abort(403, _NO_TOKEN)
        response = redirect("/", 303)
        response.set_cookie(self._cookie, self._pass, httponly=True, samesite="Lax")
        return response

    def _has_pass(self) -> bool:
        return _same(request.cookies.get(self._cookie, ""), self._pass)

    def _check_browser(self) -> None:
        if not self._has_pass():
            abort(403, _NO_TOKEN)
        # A link on another site may lead to the first page, which it cannot read, and to no other.
        if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and request.path != "/":
            abort(403, _NOT_FROM_HERE)
        if request.method not in ("GET", "HEAD") and not _same(request.form.get("secret", ""), self.form_secret):
            abort(403, "This form is not from the app as it is running now, so nothing was done. Open it again.")


def guarded(response: Response) -> Response:
    """No page loads anything from elsewhere, stands in another's frame, or is kept in the browser's cache."""
    response.headers.update(_HEADERS)
    if request.blueprint != "assets":
        response.headers["Cache-Control"] = "no-store"
    return response


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
