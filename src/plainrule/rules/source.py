"""From the text of a rule file to a checked rule file with its content hash."""

import hashlib
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from plainrule.errors import PlainruleError
from plainrule.files import decode
from plainrule.rules import syntax as s
from plainrule.rules.checker import Checker, Logic
from plainrule.rules.parser import MAX_FILE_CHARACTERS, parse
from plainrule.rules.problems import MistakeError, RuleError
from plainrule.rules.references import check_references
from plainrule.rules.syntax import RuleFile
from plainrule.rules.writer import IMPORTED, write
from plainrule.writer import note_input

LIBRARY = Path(__file__).parent / "library"
MAX_IMPORT_DEPTH = 8
MAX_IMPORTS = 50

Finder = Callable[[str, str], str | None]
"""Gives the text of a rule set by its name and version, if it has it."""


@dataclass(frozen=True, slots=True)
class Checked:
    """A rule file with nothing wrong in it."""

    file: RuleFile
    logic: Logic
    written: str
    """The text as it was read, which the spans point into."""
    location: str
    text: str
    """The canonical text, which ends with that of every file that it imports."""
    imports: tuple["Checked", ...] = ()
    """Every rule set that it imports, directly or not."""

    @property
    def knows_controls(self) -> bool:
        """Whether the file says how healthy people's measurements lie, so that a site's can be compared."""
        reference = self.file.reference
        return bool((reference and reference.controls) or self.logic.likelihoods or self.logic.norms)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


def check_text(text: str, location: str = "<rules>", find: Finder | None = None) -> Checked:
    """Parse and check a rule file, or raise RuleError with all that is wrong with it.

    An import is looked for in the text itself, then among the built-in files, and then with `find`.
    """
    return _Importer(find).check(text, location, ())


def check_file(path: Path, find: Finder | None = None) -> Checked:
    """Imports that `find` does not have may lie beside the file, as `NAME@VERSION.rules` or `NAME.rules`."""
    return check_text(_read(path), str(path), lambda *named: (find and find(*named)) or _in_folder(path.parent, *named))


def _read(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_CHARACTERS:
        raise PlainruleError(f"{path}: a rule file may hold at most {MAX_FILE_CHARACTERS // 10**6} MB")
    note_input(path)
    return decode(path.read_bytes(), path)


def _named(text: str) -> tuple[str, ...]:
    found = re.search(r"^[ \t]*ruleset\s+(\S+)\s+version\s+([\d.]+)", text, re.MULTILINE)
    return found.groups() if found else ()


def _in_folder(folder: Path, name: str, version: str) -> str | None:
    paths = (folder / f"{stem}.rules" for stem in (f"{name}@{version}", name))
    return next((text for path in paths if path.is_file() and _named(text := _read(path)) == (name, version)), None)


class _Importer:
    """Checks a file and each of its imports once."""

    def __init__(self, find: Finder | None) -> None:
        self._find = find
        self._carried: dict[tuple[str, ...], str] = {}
        self._checked: dict[str, Checked] = {}

    def check(self, text: str, location: str, importers: tuple[str, ...]) -> Checked:
        text = unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
        text, *carried = text.split(IMPORTED, MAX_IMPORTS)
        self._carried = {_named(part): part for part in carried} | self._carried
        parsed = parse(text, location)
        file = parsed.file
        try:
            chain = (*importers, file.header.name)
            statements = [
                self._resolved(item, file, chain) if isinstance(item, s.Import) else item for item in file.statements
            ]
        except MistakeError as mistake:
            raise RuleError([*parsed.problems, mistake.problem], text, location) from None
        file = replace(file, statements=tuple(statements))
        checker = Checker(file, parsed.damaged)
        logic = checker.logic()
        check_references(file, checker, parsed.damaged)
        if problems := parsed.problems + checker.problems:
            raise RuleError(problems, text, location)
        imports = tuple(self._checked[other.header.name] for other in file.imported)
        return Checked(file, logic, text, location, write(file), imports)

    def _resolved(self, wanted: s.Import, file: RuleFile, chain: tuple[str, ...]) -> s.Import:
        name, label = wanted.name, f"{wanted.name}@{wanted.version}"
        if name in chain:
            message = f"the imports go in a circle: {' -> '.join([*chain, name])}"
            raise MistakeError(wanted.span, message, "move what they share to a file of its own")
        if len(chain) > MAX_IMPORT_DEPTH or len(self._checked) >= MAX_IMPORTS:
            message = f"a rule set may import {MAX_IMPORTS} others, to a depth of {MAX_IMPORT_DEPTH}"
            raise MistakeError(wanted.span, message, "merge some of the files")
        if name not in self._checked:
            self._checked[name] = self.check(self._text_of(wanted), label, chain)
        found = self._checked[name]
        header = found.file.header
        if header.version != wanted.version:
            raise MistakeError(
                wanted.span, f"{name} is also imported as version {header.version}", "import one version"
            )
        if wanted.sha256 not in (None, found.sha256):
            remedy = "find the file that was meant or, if you accept the change, delete the `sha256`"
            raise MistakeError(wanted.span, f"the content of {label} is not what this line names", remedy)
        if found.file.format == 1:
            raise MistakeError(wanted.span, f"{label} is in format 1", "upgrade it to format 2, as a new version")
        if header.tool not in (None, file.header.tool):
            remedy = "give this file the same `measured with` line"
            raise MistakeError(wanted.span, f"{label} holds only for {header.tool}", remedy)
        return replace(wanted, sha256=found.sha256, file=found.file)

    def _text_of(self, wanted: s.Import) -> str:
        named = wanted.name, wanted.version
        shipped = (_in_folder(LIBRARY / folder, *named) for folder in ("", "parts", "superseded"))
        text = self._carried.get(named) or next(filter(None, shipped), None)
        if text := text or (self._find and self._find(*named)):
            return text
        remedy = f"install it, or put `{wanted.name}.rules` beside this file"
        raise MistakeError(wanted.span, f"there is no rule set {wanted.name} of version {wanted.version}", remedy)


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(LIBRARY.glob("*.rules"))}
