"""Proves from the wheels' own metadata, with no help from the resolver, that a set of them lacks nothing."""

import zipfile
from collections.abc import Iterable, Iterator, Mapping
from email import message_from_bytes
from email.message import Message
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name


def gaps(root: str, wheels: Iterable[Path], markers: Mapping[str, str]) -> Iterator[str]:
    """What an installation of `root` would lack on a machine with these environment markers."""
    held = {canonicalize_name(metadata["Name"]): metadata for metadata in map(_metadata, wheels)}
    pending, followed = [("the installer", Requirement(root))], set[tuple[str, str]]()
    while pending:
        user, wanted = pending.pop()
        name = canonicalize_name(wanted.name)
        if name not in held:
            yield f"{user} needs {wanted.name}{wanted.specifier}, which has no wheel here"
            continue
        version = held[name]["Version"]
        if not wanted.specifier.contains(version, prereleases=True):
            yield f"{user} needs {wanted.name}{wanted.specifier}, but the wheel is of {version}"
        for extra in ("", *wanted.extras):
            if (name, extra) not in followed:
                followed.add((name, extra))
                pending += [(name, need) for need in _needs(held[name], {**markers, "extra": extra})]
    for name, metadata in held.items():
        if markers["python_full_version"] not in SpecifierSet(pythons := metadata.get("Requires-Python", "")):
            yield f"{name} needs Python {pythons}"


def _metadata(wheel: Path) -> Message:
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA") and name.count("/") == 1)
        return message_from_bytes(archive.read(name))


def _needs(metadata: Message, markers: dict[str, str]) -> list[Requirement]:
    needs = map(Requirement, metadata.get_all("Requires-Dist", []))
    return [need for need in needs if not need.marker or need.marker.evaluate(markers)]
