"""The letterhead that this machine keeps in its data folder, for the app."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from plainrule.errors import PlainruleError
from plainrule.home import data_folder
from plainrule.reports.render.letterhead import Letterhead, read_letterhead
from plainrule.workflows.inputs.uploads import Upload
from plainrule.writer import Content, write_together

_SETTINGS, _SVG, _PNG = "letterhead.toml", "letterhead-logo.svg", "letterhead-logo.png"


def site_letterhead() -> Letterhead | None:
    path = data_folder() / _SETTINGS
    return read_letterhead(path) if path.exists() else None


def compose_letterhead(name: str, lines: Sequence[str], logo: Upload | str | bytes | None) -> Letterhead | None:
    """As it would be read back once saved, or None if it is empty. `logo` is a file, or that of another letterhead."""
    if isinstance(logo, Upload):
        logo = logo.content.decode(errors="replace") if logo.name.lower().endswith(".svg") else logo.content
    if not (name or lines or logo):
        return None
    with TemporaryDirectory(prefix="plainrule-") as scratch:
        write_together(_files(Letterhead(name, tuple(lines), logo), Path(scratch)))
        try:
            return read_letterhead(Path(scratch, _SETTINGS))
        except PlainruleError as error:
            is_of_logo = Path(error.message.place).name != _SETTINGS
            problem, remedy = error.message.problem, "give a PNG, JPEG or SVG picture that stands alone"
            raise (PlainruleError(f"the logo {problem}", remedy) if is_of_logo else PlainruleError(problem)) from None


def set_letterhead(letterhead: Letterhead | None) -> None:
    """None removes it."""
    write_together(_files(letterhead, data_folder()))


def _files(letterhead: Letterhead | None, folder: Path) -> dict[Path, Content]:
    files: dict[str, Content] = dict.fromkeys([_SETTINGS, _SVG, _PNG])
    if letterhead:
        settings: dict[str, object] = {"name": letterhead.name, "lines": letterhead.lines}
        if letterhead.logo:
            settings["logo"] = logo = _SVG if isinstance(letterhead.logo, str) else _PNG
            files[logo] = letterhead.logo
        # JSON's strings and arrays are TOML's too.
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items())
        files[_SETTINGS] = "".join(lines)
    return {folder / name: content for name, content in files.items()}
