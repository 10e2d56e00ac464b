"""Reads a user's file, up to a stated size."""

from pathlib import Path

from charset_normalizer import from_bytes

from plainrule.errors import PlainruleError


def read_text(path: Path, most_megabytes: int) -> str:
    return decode(read_bytes(path, most_megabytes), path)


def read_bytes(path: Path, most_megabytes: int) -> bytes:
    limit = most_megabytes * 10**6
    try:
        size = path.stat().st_size
        if size <= limit:
            # A pipe has no size.
            with path.open("rb") as file:
                data = file.read(size or limit + 1)
            size = len(data)
    except OSError as error:
        raise PlainruleError(f"{path}: cannot be read: {error.strerror}") from error
    if size > limit:
        raise PlainruleError(f"{path}: is over {most_megabytes} MB, the limit for this kind of file")
    if not size:
        raise PlainruleError(f"{path}: the file is empty")
    return data


def decode(data: bytes, path: Path) -> str:
    """The text of a file, however an editor or a spreadsheet saved it."""
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise PlainruleError(f"{path}: this is not a text file; save it as UTF-8")
    return str(text)
