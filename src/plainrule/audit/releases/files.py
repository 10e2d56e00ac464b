"""The form that keys, releases and notices share: one line of JSON, with only one way to write it."""

import json
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError

from plainrule.errors import PlainruleError

_MOST_MEGABYTES = 40
_FORMAT = 1


def _printable(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("must be one line of text")
    return text


Line = Annotated[str, StringConstraints(max_length=1000), AfterValidator(_printable)]
Day = Annotated[str, AfterValidator(lambda text: date.fromisoformat(text).isoformat())]
Hex = Annotated[str, StringConstraints(pattern="^([0-9a-f]{2})+$", max_length=256)]
Hex32 = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")


class File(Part):
    format: Literal[1] = 1

    def encoded(self) -> bytes:
        """With no line end, there is none for a mail program or git to change."""
        return canonical(self.model_dump())

    @classmethod
    def decoded(cls, data: bytes, place: str, what: str) -> Self:
        try:
            return cls.model_validate_json(data)
        except ValidationError as error:
            stated = {fault["loc"]: fault["input"] for fault in error.errors()}
            if isinstance(number := stated.get(("format",)), int) and number > _FORMAT:
                raise PlainruleError(f"{place}: this is in format {number}; upgrade plainrule to read it") from None
            if (kind := stated.get(("kind",))) in ("public key", "private key"):
                raise PlainruleError(f"{place}: this is a {kind}; give {what} instead") from None
            raise PlainruleError(f"{place}: this is not {what}, or it is damaged; ask for a new copy") from None


def canonical(data: object) -> bytes:
    return json.dumps(data, sort_keys=True, separators=(",", ":")).encode()


def read_limited(path: Path) -> bytes:
    if not path.is_file():
        raise PlainruleError(f"{path}: there is no such file")
    if path.stat().st_size > _MOST_MEGABYTES * 10**6:
        raise PlainruleError(f"{path}: is over the limit of {_MOST_MEGABYTES} MB for a release, a notice or a key")
    return path.read_bytes()


def one_line(text: str, what: str) -> str:
    line = " ".join(text.split())
    if not line or len(line) > 1000 or not line.isprintable():
        raise PlainruleError(f"{what} must be plain text of 1 to 1,000 characters")
    return line
