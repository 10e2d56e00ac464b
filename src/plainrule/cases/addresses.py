"""A database's address as a user writes it, `URL#TABLES` or `URL#QUERY`, and how it is shown without its password."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from plainrule.errors import UsageError

# One slash is enough, since `Path` folds two into one. A drive's letter is too short to match.
_SCHEME = re.compile(r"\s*[a-z][\w+:]+:/", re.IGNORECASE)
_KINDS = {
    "sqlite": "sqlite",
    "mysql": "mysql",
    "mariadb": "mysql",
    "postgresql": "postgresql",
    "postgres": "postgresql",
}
_FILE = re.compile(r"/(?P<name>[^?#]+)(?:#(?P<part>.*))?", re.DOTALL)
_SERVER = re.compile(
    r"(?:[^@/?#]+@)?(?P<name>(?:[\w.-]*|\[[\da-fA-F:]+\])(?::\d{1,5})?/[^@/?#]+)(?:\?[^@#]*)?(?:#(?P<part>.*))?",
    re.DOTALL,
)
_REST_OF_A_PASSWORD = re.compile(r"@[^\s'\"]*/")
_QUERY = re.compile(r"(?:\s|\(|--[^\n]*\n|/\*.*?\*/)*+(?:select|with)\b(?!\s*(?:,|$))", re.IGNORECASE | re.DOTALL)
_PASSWORDS = re.compile(r"(\b(?!https?:)[a-z][\w+]+:/+[^\s:/@]*:).*(?=@)|([?&]\w*(?:password|passwd|pwd)=)\S*", re.I)


@dataclass(frozen=True, slots=True)
class Address:
    kind: str
    """`sqlite`, `mysql` or `postgresql`."""
    name: str
    """The file, or the server and its database. It holds no user, password or URL parameter, so it may be shown."""
    location: str = field(repr=False)
    """All that follows `://` in the URL."""
    tables: tuple[str, ...] = ()
    query: str | None = None

    def place(self, table: str | None) -> str:
        """A query is known by its digest, since its text may name other patients."""
        digest = hashlib.sha256((self.query or "").encode(errors="replace")).hexdigest()[:8]
        return f"{self.name}, table {table}" if table else f"{self.name}, query {digest}"


def is_address(given: str | Path) -> bool:
    return bool(_SCHEME.match(str(given)))


def parse_address(given: str | Path) -> Address:
    """No error quotes the address: in one that is malformed, any part may be the password.

    >>> parse_address("mariadb://me:secret@db.example/clinic?connect_timeout=5#people, tests")
    Address(kind='mysql', name='mysql://db.example/clinic', tables=('people', 'tests'), query=None)
    """
    scheme, _, rest = str(given).strip().partition("://")
    kind = _KINDS.get(scheme.partition("+")[0].casefold())
    if not kind:
        raise UsageError(
            "a database's address is text that opens with sqlite://, mysql://, mariadb:// or postgresql://"
        )
    found = (_FILE if kind == "sqlite" else _SERVER).fullmatch(rest)
    if not found and kind == "sqlite":
        raise UsageError("write a SQLite address as sqlite:///FILE#TABLE, with a fourth slash for an absolute path")
    if not found or _REST_OF_A_PASSWORD.search(found["part"] or ""):
        raise UsageError(
            f"write a database's address as {kind}://USER:PASSWORD@HOST/DATABASE#TABLE; "
            "in a password, write @ as %40, / as %2F, # as %23, ? as %3F and % as %25"
        )
    name = found["name"] if kind == "sqlite" else f"{kind}://{found['name']}"
    location, part = rest.partition("#")[0], (found["part"] or "").strip()
    if _QUERY.match(part):
        return Address(kind, name, location, query=part)
    return Address(kind, name, location, tuple(dict.fromkeys(filter(None, map(str.strip, part.split(","))))))


def short_name(given: str | Path) -> str:
    """What a card calls an input.

    >>> short_name("data/people.csv"), short_name("postgresql://me@host/clinic?password=secret#people,tests")
    ('people.csv', 'clinic#people,tests')
    """
    if not is_address(given):
        return PurePath(given).name
    address = parse_address(given)
    name = PurePath(address.name).name
    return f"{name}#{','.join(address.tables)}" if address.tables else name


def file_behind(given: str | Path) -> str | Path:
    """The input itself, or the name of its database, which for SQLite is a file."""
    return parse_address(given).name if is_address(given) else given


def without_passwords(message: str) -> str:
    """For a message that may quote an address which was typed in the wrong place.

    >>> without_passwords("no `mysql://me:s@cret@host/db`, no `mysql://host/db?password=secret")
    'no `mysql://me:***@host/db`, no `mysql://host/db?password=***'
    """
    return _PASSWORDS.sub(lambda found: f"{found[1] or found[2]}***", message)
