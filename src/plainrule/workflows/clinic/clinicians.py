"""Each clinician's own key: making, unlocking, replacing and retiring it.

The log holds the public keys. A private key is a file in the data folder, sealed under its holder's passphrase.
"""

from __future__ import annotations

import hashlib
import secrets
import sqlite3
import textwrap
from typing import TYPE_CHECKING, NamedTuple

from plainrule.audit.log.chain import NewEntry
from plainrule.audit.log.keys import KEY, RECOVERY_CODE, RETIREMENT, ClinicianKey, Keyring, append_signed, name_key
from plainrule.audit.store import transaction
from plainrule.errors import Command, Option, PlainruleError
from plainrule.home import key_path
from plainrule.workflows.log import local_log, reading, stamp, stated
from plainrule.writer import discard_key, staged

if TYPE_CHECKING:
    from plainrule.audit.releases.signed import Signer

_LONGEST_NAME = 200


class Enrolment(NamedTuple):
    key: ClinicianKey
    recovery_code: str
    """Empty unless a new one was made. It is stored nowhere, and replaces any earlier one."""


def keys() -> list[ClinicianKey]:
    """Every key that was ever enrolled here, oldest first."""
    return list(keyring().keys.values())


def keyring() -> Keyring:
    with reading(None) as log:
        return Keyring(log)


def anyone_can_unlock() -> bool:
    """Whether a passphrase can be asked for. It cannot before the first key, or if the private keys are lost."""
    return any(key_path("").parent.glob("*.key"))


def unlock(name: str, passphrase: str) -> Signer:
    """A clinician's key, to sign with."""
    from plainrule.audit.releases.signed import LockedKey

    key = held_by(keyring(), name)
    if not (path := key_path(key.key)).is_file():
        raise PlainruleError(f"the key of {key.name} is missing", "put it back from a backup, or replace it", path)
    locked = LockedKey.decoded(path.read_bytes(), str(path), "a private key")
    try:
        signer = locked.unlock(passphrase, "")
    except PlainruleError:
        raise PlainruleError(f"that is not the passphrase of {key.name}") from None
    if (signer.name, signer.public.key) != (key.name, key.key):
        raise PlainruleError(
            f"this is not the key that the log has for {key.name}", "run " + Command("log verify"), path
        )
    return signer


def recover(code: str) -> Signer:
    """The recovery code's key. It vouches for a change of keys as a colleague would, and signs no report."""
    signer = _recovery_signer(code)
    if signer.public.key != keyring().recovery:
        raise PlainruleError("that is not the recovery code")
    return signer


def enrol(
    name: str,
    passphrase: str,
    vouched_by: Signer | None = None,
    *,
    replace: bool = False,
    unvouched: bool = False,
    operator: str | None = None,
) -> Enrolment:
    """Make a key. After the first, somebody who has one must vouch for it.

    With `replace` it takes the place of the name's key, as after a forgotten passphrase. `unvouched` is for a clinic
    that has lost every passphrase and the recovery code: `verify` cannot tell such a key from a forger's.
    """
    from plainrule.audit.releases.signed import Signer

    if not name_key(name) or len(name) > _LONGEST_NAME or name_key(name) == name_key(RECOVERY_CODE):
        raise PlainruleError(f"a key needs its holder's name, of at most {_LONGEST_NAME} characters")
    signer = Signer.generate(held_by(keyring(), name).name if replace else name)
    subject, locked = signer.public.key, signer.locked(passphrase).encoded()
    with local_log() as log, staged({key_path(subject): locked}) as keep_key:
        with transaction(log):
            ring = Keyring(log)
            if (old := ring.named(name)) and not replace:
                raise PlainruleError(f"{old.name} has a key already", "replace it, or tell the two names apart")
            by = _voucher(ring, vouched_by) if vouched_by or not (unvouched or ring.since is None) else ""
            code = "-".join(textwrap.wrap(secrets.token_hex(16), 4)) if by in ("", RECOVERY_CODE) else ""
            said = {"name": signer.name, "subject": subject} | ({"replaces": old.key} if old else {})
            said |= {"recovery": _recovery_signer(code).public.key} if code else {}
            append_signed(log, NewEntry(KEY, said), stamp(operator), vouched_by or signer)
        keep_key()
        if old:
            discard_key(key_path(old.key))
        return Enrolment(Keyring(log).keys[subject], code)


def change_passphrase(signer: Signer, passphrase: str, *, operator: str | None = None) -> ClinicianKey:
    """The key is replaced too, so that the old passphrase and an old backup together sign nothing."""
    return enrol(signer.name, passphrase, signer, replace=True, operator=operator).key


def retire(name: str, reason: str, vouched_by: Signer, *, operator: str | None = None) -> ClinicianKey:
    """End a key, as when its holder leaves. What it has signed stays signed."""
    why = stated(reason, "the reason")
    with local_log() as log:
        with transaction(log):
            key = held_by(ring := Keyring(log), name)
            _voucher(ring, vouched_by)
            if len(ring.in_force) == 1:
                raise PlainruleError("this is the only key, and nobody could sign without it", "make another first")
            append_signed(log, NewEntry(RETIREMENT, {"subject": key.key, "reason": why}), stamp(operator), vouched_by)
        discard_key(key_path(key.key))
        return Keyring(log).keys[key.key]


def held_by(ring: Keyring, name: str) -> ClinicianKey:
    if not (key := ring.named(name)):
        raise PlainruleError(f"{name} has no key here", "make one in the app, or with " + Command("clinician add"))
    return key


def signatory(log: sqlite3.Connection, clinician: str | Signer) -> tuple[str, Signer | None]:
    """The name to print, and the key to sign with. Ask in the transaction that is to hold the signature."""
    ring = Keyring(log)
    if not isinstance(clinician, str):
        if (key := held_by(ring, clinician.name)).key != clinician.public.key:
            raise PlainruleError(f"this is not the key that {key.name} holds now", "unlock that one")
        return key.name, clinician
    name = stated(clinician, "the clinician's name")
    if ring.since is not None:
        raise PlainruleError(
            "clinicians here sign with their keys, so a typed name is not enough",
            f"give the key of {held_by(ring, name).name}, from `log.unlock`",
        )
    return name, None


def _voucher(ring: Keyring, signer: Signer | None) -> str:
    if not signer:
        raise PlainruleError(
            "somebody who has a key must vouch for a new one", "name them with " + Option("vouched_by")
        )
    if not (name := ring.voucher(signer.public.key)):
        raise PlainruleError(f"this key of {signer.name} is not in force here, so it cannot vouch")
    return name


def _recovery_signer(code: str) -> Signer:
    """The code has 128 random bits, so unlike a passphrase it needs no slow derivation."""
    from plainrule.audit.releases.signed import Signer

    return Signer.from_seed(RECOVERY_CODE, hashlib.sha256(name_key(code).encode()).digest())
