"""The ways to write a file: beside its place first, after asking the guards, and a set all or nothing."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from plainrule.home import received_folder
from plainrule.parallel import uninterrupted
from plainrule.writer.guards import (
    FileKind,
    ProtectedError,
    digest_of,
    digest_path,
    kind_in,
    kind_of,
    refuse_to_overwrite,
)

OWNER_ONLY = 0o600

_HIDDEN_SUFFIX = ".partial"
# File systems allow a name 255 bytes, of which the hidden name adds 26.
_LONGEST_NAME_BYTES = 220
_REMEDIES = {
    errno.ENOSPC: "free some space on its disk",
    errno.EACCES: "close it if it is open in another program, and check that its folder is yours to write",
}
Content = str | bytes | Iterable[bytes] | None
"""Text is written as UTF-8, and an iterable a block at a time. None removes the file."""


class StagedFiles:
    """Hidden files, named `.NAME.RANDOM.partial`, that wait to take their places."""

    def __init__(self, *, durable: bool = False) -> None:
        self._durable = durable
        self._moves: dict[Path, Path | None] = {}
        self._hidden: list[Path] = []

    @contextmanager
    def open(self, path: Path, *, private: bool) -> Iterator[BinaryIO]:
        if path.exists() and not path.is_file():
            with path.open("wb") as device:
                yield device
            return
        # A link stays one, and the file that it names is replaced.
        place = Path(os.path.realpath(path)) if path.is_symlink() else path
        make_folder(place.parent, private=private)
        with _blaming(place), self._hidden_beside(place, OWNER_ONLY if private else 0o666) as file:
            yield file
            # A power cut must not leave an empty file where there was a whole one.
            if self._durable or place.exists():
                file.flush()
                os.fsync(file.fileno())
            if place.exists():
                _check_not_held(place)
                if not private:
                    shutil.copymode(place, file.name)
        self._moves[place] = Path(file.name)

    def remove(self, path: Path) -> None:
        if path.is_file():
            with _blaming(path):
                _check_not_held(path)
            self._moves[path] = None

    def commit(self) -> None:
        """If one move fails, those before it are undone."""
        # Nothing can fail after the last move, so that file needs no copy to go back to.
        copies = {place: self._copy(place) for place in list(self._moves)[:-1] if place.exists()}
        with uninterrupted(), ExitStack() as undo:
            for place, hidden in self._moves.items():
                _move(hidden, place)
                undo.callback(self._put_back, copies.get(place), place)
            undo.pop_all()

    def close(self) -> None:
        for hidden in self._hidden:
            with suppress(OSError):
                hidden.unlink()

    def _hidden_beside(self, place: Path, mode: int) -> BinaryIO:
        name = os.fsencode(place.name)[:_LONGEST_NAME_BYTES].decode(errors="ignore")
        hidden = place.with_name(f".{name}.{secrets.token_hex(8)}{_HIDDEN_SUFFIX}")
        self._hidden.append(hidden)
        return open(str(hidden), "xb", opener=lambda name, flags: os.open(name, flags, mode))

    def _copy(self, place: Path) -> Path:
        with _blaming(place):
            with self._hidden_beside(place, OWNER_ONLY) as empty:
                copy = Path(empty.name)
            shutil.copy2(place, copy)
        return copy

    def _put_back(self, copy: Path | None, place: Path) -> None:
        # Should even this fail, the copy is all that is left of the old file, and must stay.
        self._hidden = [hidden for hidden in self._hidden if hidden != copy]
        _move(copy, place)


def make_folder(folder: Path, *, private: bool = True) -> None:
    """With its missing parents. A folder that exists keeps its permissions."""
    if not folder.is_dir():
        if folder.parent != folder:
            make_folder(folder.parent, private=private)
        folder.mkdir(mode=0o700 if private else 0o777, exist_ok=True)


def _check_not_held(path: Path) -> None:
    """Windows refuses this for a file that is open in a viewer. Elsewhere it does nothing."""
    path.replace(path)


def _move(hidden: Path | None, place: Path) -> None:
    with _blaming(place):
        if hidden:
            hidden.replace(place)
        else:
            place.unlink(missing_ok=True)


@contextmanager
def _blaming(place: Path) -> Iterator[None]:
    """An error in writing names the user's file, and not the hidden one."""
    try:
        yield
    except OSError as error:
        if error.filename and Path(error.filename) != place and Path(error.filename).suffix != _HIDDEN_SUFFIX:
            raise
        remedy = _REMEDIES.get(error.errno or 0, "write to another place")
        reason = f"cannot be written ({error.strerror or error}), so nothing was replaced; {remedy}"
        raise OSError(error.errno, reason, str(place)) from error


@contextmanager
def staged(
    contents: Mapping[Path, Content],
    *,
    shareable: Collection[Path] = (),
    force: bool = False,
    same_patient: bool = False,
) -> Iterator[Callable[[], None]]:
    """Write files under hidden names, and give the function that moves all of them into place, or none.

    Only their owner can read them, but for rule files and those that are `shareable`. `force` and `same_patient`
    are as for `refuse_to_overwrite`.
    """
    texts = {path: content.encode() for path, content in contents.items() if isinstance(content, str)}
    rule_files = {path: text for path, text in texts.items() if kind_in(text) is FileKind.RULES}
    # Rules that are there already are left untouched, and so stay their author's.
    there = {path for path, text in rule_files.items() if kind_of(path) is FileKind.RULES and path.read_bytes() == text}
    changing = {path: content for path, content in contents.items() if path not in there}

    def guard() -> None:
        for path in changing:
            refuse_to_overwrite(path, force=force, same_patient=same_patient)

    def commit() -> None:
        # Meanwhile another process may have taken a name, or a file may have been read to fill these.
        guard()
        stage.commit()
        for path in rule_files.keys() - there:
            # Without its digest a file merely counts as edited, so a data folder that cannot be written stops nothing.
            with suppress(OSError):
                write_whole(digest_path(path), digest_of(rule_files[path]))

    guard()
    with closing(StagedFiles()) as stage:
        _fill(stage, changing, {*shareable, *rule_files})
        yield commit


def write_together(
    contents: Mapping[Path, Content],
    *,
    shareable: Collection[Path] = (),
    force: bool = False,
    same_patient: bool = False,
) -> None:
    """Replace all of these files, or none. The options are those of `staged`."""
    with staged(contents, shareable=shareable, force=force, same_patient=same_patient) as commit:
        commit()


def write_whole(path: Path, content: Content, *, shareable: bool = False, force: bool = False) -> None:
    write_together({path: content}, shareable=[path] if shareable else [], force=force)


def write_durably(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Private files, by name, that outlast a power cut once this returns. They may replace a report or an image."""
    files = {folder / name: content for name, content in contents.items()}
    for path in files:
        refuse_to_overwrite(path, same_patient=True)
    new = [one for one in (folder, *folder.parents) if not one.exists()]
    with closing(StagedFiles(durable=True)) as stage:
        _fill(stage, files, ())
        stage.commit()
    for changed in (folder, *(one.parent for one in new)):
        _sync_folder(changed)


def _sync_folder(folder: Path) -> None:
    """A file's name is kept in its folder. Windows cannot open one, and journals names by itself."""
    if os.name != "nt":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def rewrite(path: Path, content: str | bytes) -> None:
    """Edit a rule file or a release in place, keeping all that it says. It stays its author's, with its permissions."""
    if (kind := kind_of(path)) in (FileKind.STORE, FileKind.KEY, FileKind.REPORT):
        raise ProtectedError(f"{path} is {kind}, and would be lost", "write to another file")
    with closing(StagedFiles()) as stage:
        _fill(stage, {path: content}, shareable=[path])
        stage.commit()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A private file that takes the place of `path` only once it is complete."""
    refuse_to_overwrite(path)
    with closing(StagedFiles()) as stage:
        with stage.open(path, private=True) as file:
            yield file
        refuse_to_overwrite(path)
        stage.commit()


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """A private folder that takes the place of `folder`, and of all in it, only once it is complete."""
    hidden = folder.with_name(f".{secrets.token_hex(8)}{_HIDDEN_SUFFIX}")
    try:
        with _blaming(folder):
            make_folder(hidden)
        yield hidden
        if folder.exists():
            shutil.rmtree(folder)
        _move(hidden, folder)
    finally:
        shutil.rmtree(hidden, ignore_errors=True)


def make_private(path: Path) -> None:
    """Make an empty file for SQLite to fill, or close an existing one to others. A journal gets its permissions."""
    make_folder(path.parent)
    # Closing any descriptor of a file drops all of this process's locks on it, so an existing one is never opened.
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, OWNER_ONLY))
    except FileExistsError:
        if path.is_file() and path.stat().st_mode & 0o077:
            path.chmod(OWNER_ONLY)


def discard_key(path: Path) -> None:
    """Delete a clinician's private key, once the log says that it is no longer in force."""
    path.unlink(missing_ok=True)


def discard_received(path: Path) -> None:
    """Delete a file or a folder of the receiving service's, if it is there. Nothing elsewhere can be deleted so."""
    if received_folder() not in path.parents:
        raise ProtectedError(f"{path} is not among what was received")
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def overwrite_head(path: Path, line: bytes) -> None:
    """Write the log's head in place: a short line needs no free space, and reaches the disk whole or not at all."""
    make_private(path)
    with path.open("r+b", buffering=0) as file:
        is_new = path.stat().st_size != len(line)
        file.write(line)
        if is_new:
            file.truncate()
            os.fsync(file.fileno())


def _fill(stage: StagedFiles, contents: Mapping[Path, Content], shareable: Collection[Path]) -> None:
    # Private files go first, so that a folder which is made for both kinds is private.
    for path in sorted(contents, key=lambda path: path in shareable):
        content = contents[path]
        if content is None:
            stage.remove(path)
            continue
        with stage.open(path, private=path not in shareable) as file:
            content = content.encode() if isinstance(content, str) else content
            file.writelines([content] if isinstance(content, bytes) else content)
