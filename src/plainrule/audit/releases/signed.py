"""Signed files: Ed25519 keys, releases and withdrawal notices. Each is one line of JSON, and names no file."""

import hashlib
import json
import secrets
import unicodedata
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, Self

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError

from plainrule.audit.releases.lineage import Edition
from plainrule.engine import RuleSet
from plainrule.errors import PlainruleError

_MOST_MEGABYTES = 40
_FORMAT = 1
_SHORTEST_PASSPHRASE = 8
_SCRYPT_COST = 2**17
# Each salt is fresh, so each derived key encrypts one message and the nonce need not vary.
_NONCE = bytes(12)


def _printable(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("must be one line of text")
    return text


Line = Annotated[str, StringConstraints(max_length=1000), AfterValidator(_printable)]
Day = Annotated[str, AfterValidator(lambda text: date.fromisoformat(text).isoformat())]
Hex = Annotated[str, StringConstraints(pattern="^([0-9a-f]{2})+$", max_length=256)]
Hex32 = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


class SignedPart(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")


class CanonicalFile(SignedPart):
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
                raise PlainruleError(f"this is in format {number}", "upgrade plainrule to read it", place) from None
            if (kind := stated.get(("kind",))) in ("public key", "private key"):
                raise PlainruleError(f"this is a {kind}", f"give {what} instead", place) from None
            raise PlainruleError(f"this is not {what}, or it is damaged", "ask for a new copy", place) from None


def canonical(data: object) -> bytes:
    return json.dumps(data, sort_keys=True, separators=(",", ":")).encode()


def read_limited(path: Path) -> bytes:
    if not path.is_file():
        raise PlainruleError("there is no such file", place=path)
    if path.stat().st_size > _MOST_MEGABYTES * 10**6:
        raise PlainruleError(f"is over the limit of {_MOST_MEGABYTES} MB for a release, a notice or a key", place=path)
    return path.read_bytes()


def one_line(text: str, what: str) -> str:
    line = " ".join(text.split())
    if not line or len(line) > 1000 or not line.isprintable():
        raise PlainruleError(f"{what} must be plain text of 1 to 1,000 characters")
    return line


class PublicKey(CanonicalFile):
    kind: Literal["public key"]
    name: Line
    key: Hex32


class LockedKey(CanonicalFile):
    """PKCS #8 is not used because the library derives its key with so few rounds that guessing is cheap."""

    kind: Literal["private key"]
    name: Line
    salt: Hex32
    sealed: Hex

    def unlock(self, passphrase: str, place: str) -> "Signer":
        try:
            seed = _cipher(passphrase, self.salt).decrypt(_NONCE, bytes.fromhex(self.sealed), canonical(self.name))
        except InvalidTag:
            raise PlainruleError("the passphrase is wrong, or the key is damaged", place=place) from None
        return Signer.from_seed(self.name, seed)


@dataclass(frozen=True, slots=True)
class Signer:
    name: str
    secret: Ed25519PrivateKey

    @classmethod
    def generate(cls, name: str) -> "Signer":
        return cls(one_line(name, "a key's name"), Ed25519PrivateKey.generate())

    @classmethod
    def from_seed(cls, name: str, seed: bytes) -> "Signer":
        return cls(name, Ed25519PrivateKey.from_private_bytes(seed))

    @property
    def public(self) -> PublicKey:
        return PublicKey(kind="public key", name=self.name, key=self.secret.public_key().public_bytes_raw().hex())

    def locked(self, passphrase: str) -> LockedKey:
        if len(passphrase) < _SHORTEST_PASSPHRASE:
            raise PlainruleError(f"a passphrase needs at least {_SHORTEST_PASSPHRASE} characters")
        salt = secrets.token_hex(32)
        sealed = _cipher(passphrase, salt).encrypt(_NONCE, self.secret.private_bytes_raw(), canonical(self.name))
        return LockedKey(kind="private key", name=self.name, salt=salt, sealed=sealed.hex())


def has_signed(key: str, signature: str, message: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(key)).verify(bytes.fromhex(signature), message)
    except InvalidSignature:
        return False
    return True


def _cipher(passphrase: str, salt: str) -> AESGCM:
    # Keyboards differ in how they compose an accented letter.
    typed = unicodedata.normalize("NFKC", passphrase).encode(errors="backslashreplace")
    return AESGCM(Scrypt(bytes.fromhex(salt), length=32, n=_SCRYPT_COST, r=8, p=1).derive(typed))


class Release(SignedPart):
    kind: Literal["release"] = "release"
    text: str
    review_by: Day
    previous: str | None
    """The text of the release that the version number was judged against."""


class Withdrawal(SignedPart):
    kind: Literal["withdrawal"] = "withdrawal"
    text: str
    """The whole rule text, so that a clinic that never installed it still knows a copy."""
    reason: Line


class Signature(SignedPart):
    name: Line
    key: Hex32
    day: Day
    value: Hex


class Signed(CanonicalFile):
    """A release is signed by its author and then by its approver, each over all that comes before."""

    content: Release | Withdrawal
    signatures: tuple[Signature, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.verified(read_limited(path), str(path))

    @classmethod
    def verified(cls, data: bytes, place: str) -> Self:
        """Every byte is as its signers left it. Whether to trust them is another question."""
        signed = cls.decoded(data, place, "a release or a withdrawal notice")
        genuine = (
            has_signed(one.key, one.value, signed._message(position, one.name, one.key, one.day))
            for position, one in enumerate(signed.signatures)
        )
        most = 2 if isinstance(signed.content, Release) else 1
        if signed.encoded() != data or not 1 <= len(signed.signatures) <= most or not all(genuine):
            raise PlainruleError("this has been changed since it was signed", "ask for a new copy", place)
        return signed

    @property
    def edition(self) -> Edition:
        text = self.content.text
        rules = RuleSet.parse(text, "the signed rule text")
        return Edition(rules.name, rules.version, text, hashlib.sha256(text.encode()).hexdigest())

    def signed_by(self, signer: Signer, day: str) -> Self:
        key = signer.public.key
        value = signer.secret.sign(self._message(len(self.signatures), signer.name, key, day))
        signature = Signature(name=signer.name, key=key, day=day, value=value.hex())
        return self.model_copy(update={"signatures": (*self.signatures, signature)})

    def _message(self, position: int, name: str, key: str, day: str) -> bytes:
        earlier = [signature.model_dump() for signature in self.signatures[:position]]
        return canonical(["plainrule", self.format, self.content.model_dump(), earlier, name, key, day])
