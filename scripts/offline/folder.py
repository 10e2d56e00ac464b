"""Turns a folder of wheels into one that installs itself."""

import hashlib
import json
import shutil
from pathlib import Path

from packaging.utils import parse_wheel_filename
from targets import Target

_HERE = Path(__file__).parent


def complete(folder: Path, target: Target, python: str) -> None:
    """Write the pins, the scripts and the instructions beside `folder/wheels`."""
    hashes = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(folder.glob("wheels/*.whl"))}
    pins = {wheel: parse_wheel_filename(wheel)[:2] for wheel in hashes}
    # pip runs straight from its wheel, because Debian's Python comes without it.
    lines = [f"{name}=={pin} --hash=sha256:{hashes[wheel]}\n" for wheel, (name, pin) in pins.items() if name != "pip"]
    (folder / "requirements.txt").write_bytes("".join(lines).encode())
    facts = {
        "version": next(str(pin) for name, pin in pins.values() if name == "plainrule"),
        "python": python,
        "title": target.title,
        "sys_platform": target.sys_platform,
        "machine": target.machine,
        "script": target.script,
    }
    (folder / "contents.json").write_bytes(json.dumps({**facts, "wheels": hashes}, indent=2).encode())
    shutil.copyfile(_HERE / "installer.py", folder / "installer.py")
    windows = target.sys_platform == "win32"
    for template, name in {
        "install.cmd" if windows else "install.sh": target.script,
        "README.txt": "README.txt",
    }.items():
        text = (_HERE / "templates" / template).read_text(encoding="ascii")
        for key, value in facts.items():
            text = text.replace(f"{{{{{key}}}}}", value)
        (folder / name).write_text(text, encoding="ascii", newline="\r\n" if windows else "\n")
    (folder / target.script).chmod(0o755)
