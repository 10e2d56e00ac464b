"""Ed25519 keys. A private key is kept only under a passphrase."""

import secrets
import unicodedata
from dataclasses import dataclass
from typing import Literal

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from plainrule.audit.releases.files import File, Hex, Hex32, Line, canonical, one_line
from plainrule.errors import PlainruleError

_SHORTEST_PASSPHRASE = 8
# Each salt is fresh, so each derived key encrypts one message and the nonce need not vary.
_NONCE = bytes(12)


class PublicKey(File):
    kind: Literal["public key"]
    name: Line
    key: Hex32


class LockedKey(File):
    """PKCS #8 is not used because the library derives its key with so few rounds that guessing is cheap."""

    kind: Literal["private key"]
    name: Line
    salt: Hex32
    sealed: Hex

    def unlock(self, passphrase: str, place: str) -> "Signer":
        try:
            seed = _cipher(passphrase, self.salt).decrypt(_NONCE, bytes.fromhex(self.sealed), canonical(self.name))
        except InvalidTag:
            raise PlainruleError(f"{place}: the passphrase is wrong, or the key is damaged") from None
        return Signer(self.name, Ed25519PrivateKey.from_private_bytes(seed))


@dataclass(frozen=True, slots=True)
class Signer:
    name: str
    secret: Ed25519PrivateKey

    @classmethod
    def generate(cls, name: str) -> "Signer":
        return cls(one_line(name, "a key's name"), Ed25519PrivateKey.generate())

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
    return AESGCM(Scrypt(bytes.fromhex(salt), length=32, n=2**17, r=8, p=1).derive(typed))
