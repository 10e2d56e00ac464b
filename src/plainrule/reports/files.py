"""Reads the small files with which a clinic makes reports its own: letterheads, logos and templates."""

from pathlib import Path

from plainrule.errors import PlainruleError
from plainrule.rules.source import decode

_MAX_MEGABYTES = 10


def read_bytes(path: Path) -> bytes:
    limit = _MAX_MEGABYTES * 1_000_000
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise PlainruleError(f"{path}: cannot be read: {error.strerror}") from error
    if len(content) > limit:
        raise PlainruleError(f"{path}: is over the limit of {_MAX_MEGABYTES} MB; save a smaller copy")
    return content


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)
