"""Writes files whole or not at all, and says what time it is."""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from plainrule.cases.addresses import file_behind
from plainrule.errors import PlainruleError, UsageError
from plainrule.parallel import uninterrupted


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    if path.is_dir():
        raise PlainruleError(f"{path} is a folder; name a file")
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    # A link stays one, and the file that it names is replaced.
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            yield file
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_together(contents: Mapping[Path, str | bytes]) -> None:
    """Ctrl-C cannot leave a new rule file beside an old card, or a report's new page beside its old PDF."""
    with uninterrupted():
        for path, content in contents.items():
            write_whole(path, content)


def refuse_to_overwrite(output: Path, *inputs: str | Path) -> None:
    if output.exists() and any(
        Path(source).exists() and output.samefile(source) for source in map(file_behind, inputs)
    ):
        raise UsageError(f"{output} is also an input, and would be lost; write to another file")


def is_clock_fixed() -> bool:
    return bool(os.environ.get("SOURCE_DATE_EPOCH"))


def now() -> datetime:
    """The local time, or that of `SOURCE_DATE_EPOCH`, which makes a document reproducible."""
    if not is_clock_fixed():
        return datetime.now(UTC).astimezone().replace(microsecond=0)
    epoch = os.environ["SOURCE_DATE_EPOCH"]
    try:
        return datetime.fromtimestamp(int(epoch), UTC)
    except (ValueError, OverflowError, OSError):
        raise PlainruleError(f"SOURCE_DATE_EPOCH is `{epoch}`, which is not a time in seconds since 1970") from None
