"""Clinicians' keys as the log records them, and the entries that they sign.

The first key signs itself into the log. Each later change is signed by a key that is in force, or by the recovery
code. From the first key on, a sign-off, override or withdrawal without a signature is a fault, so none can be stripped.
An amendment may lack one, as a look at a scan's outlines does: it is shown as typed, and leaves its report unsigned.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plainrule.audit.log.chain import AlteredError, Entry, NewEntry, Stamp, append, next_entry, with_receipt
from plainrule.audit.log.words import folded
from plainrule.audit.provenance import PERSONAL_ACTS, Act, Note, fingerprint
from plainrule.errors import Command, Message
from plainrule.home import key_path

if TYPE_CHECKING:
    from plainrule.audit.releases.signed import Signer

KEY, RETIREMENT, ADOPTION = "key", "key retirement", "adoption"
"""Kinds of entry. An adoption puts a rule set that was adapted here into use."""
RECOVERY_CODE = "the recovery code"

_SIGNED = (*PERSONAL_ACTS, ADOPTION)
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError)


@dataclass(frozen=True, slots=True)
class ClinicianKey:
    name: str
    key: str
    """The public key, in hexadecimal."""
    time: str
    receipt: str
    """That of the entry which enrolled it."""
    entry: int
    origin: str
    """How it came to be, in words."""
    is_vouched: bool
    ending: str = ""
    """How it was retired or replaced, in words. What it signed before stays signed."""
    last_entry: int | None = None

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.key)

    def __str__(self) -> str:
        ending = f"; {self.ending}" if self.ending else ""
        return f"key {self.fingerprint} of {self.name}, made on {self.time[:10]}, {self.origin}{ending}"


def name_key(name: str) -> str:
    """Names that a reader would take for one are one.

    >>> name_key("Dr. Zoë  O’Brien") == name_key("dr zoe obrien")
    True
    """
    return "".join(filter(str.isalnum, folded(name)))


class Keyring:
    """The keys of one log. An entry that is not properly signed changes nothing, and is named in `problems`."""

    def __init__(self, log: sqlite3.Connection) -> None:
        self._log, self.recovery = log, ""
        self.keys: dict[str, ClinicianKey] = {}
        self.problems: list[str] = []
        rows = log.execute("SELECT * FROM entries WHERE kind IN (?, ?) ORDER BY number", [KEY, RETIREMENT]).fetchall()
        self.since: int | None = rows[0][0] if rows else None
        """The number of the first key's entry, after which nothing may be merely typed."""
        for entry in map(Entry._make, rows):
            try:
                self._take(entry, entry.read())
            except _MALFORMED:
                self.problems.append(f"entry {entry.number}, a change of keys, was forged, altered or moved")

    @property
    def in_force(self) -> list[ClinicianKey]:
        return sorted((key for key in self.keys.values() if not key.ending), key=lambda key: name_key(key.name))

    def named(self, name: str) -> ClinicianKey | None:
        return next((key for key in self.in_force if name_key(key.name) == name_key(name)), None)

    def voucher(self, key: str) -> str:
        """Whose key this is, if it may vouch for a change now."""
        return (
            RECOVERY_CODE if key == self.recovery else next((one.name for one in self.in_force if one.key == key), "")
        )

    def fault(self, entry: Entry) -> str:
        """What is wrong with an entry's signature, or with its having none."""
        if entry.kind not in _SIGNED or not entry.is_intact:
            return ""
        try:
            said = entry.read()
            what = f"the {entry.kind} by {said['by']} in entry {entry.number}"
            if not said.keys() & {"key", "signature"}:
                is_due = entry.kind != Act.AMENDMENT and self.since is not None and entry.number > self.since
                return f"{what} is a typed name, though keys were in use: it was forged or stripped" if is_due else ""
            if not _is_genuine(self._log, entry, said):
                return f"{what} does not match its signature: it, its report or an earlier entry was changed"
            key = self.keys.get(said["key"])
            is_theirs = key and key.name == said["by"] and key.entry < entry.number <= (key.last_entry or entry.number)
        except _MALFORMED:
            return f"the {entry.kind} in entry {entry.number} is malformed: it was forged or altered"
        return "" if is_theirs else f"{what} is signed with a key that was not theirs at the time: it was forged"

    def fault_in(self, note: Note) -> str:
        entry = with_receipt(self._log, note.receipt)
        return self.fault(entry) if entry else ""

    def insist_on(self, notes: Iterable[Note]) -> None:
        """Raises AlteredError unless each of these is as its clinician made it."""
        for fault in filter(None, map(self.fault_in, notes)):
            raise AlteredError(fault, "run " + Command("log verify"))

    def doubts(self, receipts: Iterable[str], folder: Path | None) -> Iterator[str]:
        """What is wrong with the keys. `folder` holds the private ones, which a forger of the log must match too."""
        yield from self.problems
        known = {entry.hash for receipt in receipts if (entry := with_receipt(self._log, receipt))}
        for key in self.keys.values():
            if not key.is_vouched and key.receipt not in known:
                yield Message(
                    f"nobody vouched for the key of {key.name} in entry {key.entry}, so it may be a forger's",
                    "if it is theirs, verify with the receipt that they were given for it",
                )
        if folder:
            held = {path.stem for path in key_path("", folder).parent.glob("*.key")}
            for key in (key for key in self.in_force if key.key not in held):
                yield Message(
                    f"the key that the log has for {key.name} is not among the private keys: it was swapped, or lost",
                    "if the log was restored from before it was retired or replaced, do that again",
                )
            for stray in sorted(held - self.keys.keys()):
                yield Message(
                    f"{key_path(stray, folder)} is not in the log: its entry was removed, swapped or lost",
                    "if the log was restored from before this key was made, move the file away",
                )

    def _take(self, entry: Entry, said: dict[str, Any]) -> None:
        """Raises one of `_MALFORMED`, and changes nothing, unless the entry is sound."""
        by, subject = self.voucher(said["key"]), said["subject"]
        is_self_signed = entry.kind == KEY and subject == said["key"]
        if not (_is_genuine(self._log, entry, said) and (by or is_self_signed)):
            raise ValueError
        if entry.kind == RETIREMENT:
            self._end(self.keys[subject], entry, f"retired on {entry.time[:10]} by {by}: {said['reason']}")
            return
        old, is_first = self.named(said["name"]), entry.number == self.since
        if subject in self.keys or (old and old.key) != said.get("replaces"):
            raise ValueError
        origin = "the first of this log" if is_first else f"vouched for by {by or 'nobody'}"
        if old:
            self._end(old, entry, f"replaced on {entry.time[:10]}")
            origin = "for a new passphrase" if said["key"] == old.key else f"in place of a lost one, {origin}"
        made = entry.time, entry.hash, entry.number, origin, is_first or bool(by)
        self.keys[subject] = ClinicianKey(said["name"], subject, *made)
        self.recovery = said.get("recovery", self.recovery)

    def _end(self, key: ClinicianKey, entry: Entry, ending: str) -> None:
        if not key.ending:
            self.keys[key.key] = replace(key, ending=ending, last_entry=entry.number)


def append_signed(log: sqlite3.Connection, draft: NewEntry, stamp: Stamp, signer: Signer | None) -> Entry:
    """As `append`, with the signer's public key and signature added to the content."""
    if signer:
        said = draft.content | {"key": signer.public.key}
        signature = signer.secret.sign(_message(log, next_entry(log, draft, stamp), said))
        draft = draft._replace(content=said | {"signature": signature.hex()})
    return append(log, draft, stamp)


def _is_genuine(log: sqlite3.Connection, entry: Entry, said: dict[str, Any]) -> bool:
    from plainrule.audit.releases.signed import has_signed

    signed = {name: value for name, value in said.items() if name != "signature"}
    return has_signed(said["key"], said["signature"], _message(log, entry, signed))


def _message(log: sqlite3.Connection, entry: Entry, said: dict[str, Any]) -> bytes:
    """Every column but the hash, so the entry's place and, through `previous`, all that came before it.

    The report's own entries are named as well, so that one report can be checked without reading the whole chain.
    """
    query = "SELECT hash FROM entries WHERE (number = ?1 OR about = ?1) AND number < ?2 ORDER BY number"
    report = [digest for (digest,) in log.execute(query, [entry.about, entry.number])]
    return json.dumps(["plainrule log", *entry[:-2], said, report], sort_keys=True, separators=(",", ":")).encode()
