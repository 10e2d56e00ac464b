"""Checks that what is installed is still what was signed."""

from collections.abc import Iterator
from pathlib import Path

from plainrule.audit.releases.lineage import Edition
from plainrule.audit.releases.shelf import _SCHEMA
from plainrule.audit.releases.signed import Release, Signed
from plainrule.audit.store import opened
from plainrule.errors import PlainruleError


def faults(path: Path) -> Iterator[str]:
    """Each row is held against the signed file that it came from. A key may since have lost its trust."""
    query = """SELECT name, version, text, sha256, released, review_by, file FROM releases
        UNION ALL SELECT name, version, text, sha256, day, reason, file FROM withdrawals"""
    with opened(path, _SCHEMA, write=False) as store:
        damage = [fault for (fault,) in store.execute("PRAGMA integrity_check(5)") if fault != "ok"]
        rows = store.execute(query).fetchall()
    yield from (f"the file is damaged: {fault}" for fault in damage)
    for *stored, file in rows:
        label = Edition(*stored[:4]).label
        try:
            signed = Signed.verified(file if isinstance(file, bytes) else b"", label)
        except PlainruleError:
            yield f"the signed file of {label} has been changed"
            continue
        terms = signed.content.review_by if isinstance(signed.content, Release) else signed.content.reason
        if stored != [*signed.edition, signed.signatures[-1].day, terms]:
            yield f"{label} is not what was signed"
