"""Installs plainrule for this user from the wheels beside this file, with the standard library alone.

Each installation gets an environment of its own. Once that has passed `plainrule doctor`, one small file, the
`plainrule` command, is replaced to point at it. Until then nothing in use is touched, and the user's data never is.
"""

import hashlib
import json
import os
import platform
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
WINDOWS = sys.platform == "win32"
COMMAND = "plainrule.cmd" if WINDOWS else "plainrule"
PYTHON = r"Scripts\python.exe" if WINDOWS else "bin/python"
LAUNCHERS = {"Start plainrule": "serve", "Check plainrule": "doctor"}

_RUN_PIP = "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); runpy.run_module('pip', run_name='__main__')"
# Desktops move (OneDrive) and are translated, and the new environment has the library that knows where to.
_ASK_DESKTOP = "import json, platformdirs; print(json.dumps(platformdirs.user_desktop_dir()))"


class InstallError(Exception):
    """Why it stopped and what to do, for someone who is not a programmer."""


def program_folder() -> Path:
    if WINDOWS:
        return Path(os.environ["LOCALAPPDATA"], "Programs", "plainrule")
    return Path.home() / ".local" / "opt" / "plainrule"


def checked_contents() -> dict[str, Any]:
    remedy = "Copy the whole folder again from the computer that made it."
    try:
        contents: dict[str, Any] = json.loads((HERE / "contents.json").read_bytes())
    except (OSError, ValueError):
        raise InstallError(f"The file contents.json is missing or damaged. {remedy}") from None
    # On Windows, `platform.machine` names the processor even to a 32-bit Python.
    machine = sysconfig.get_platform().removeprefix("win-").upper() if WINDOWS else platform.machine()
    found = sys.platform, machine, "{}.{}".format(*sys.version_info)
    if found != (contents["sys_platform"], contents["machine"], contents["python"]):
        raise InstallError(
            f"This folder is for Python {contents['python']} and {contents['title']}, but this computer has "
            f"Python {found[2]} for {sysconfig.get_platform()}. Ask for a folder made for that."
        )
    if "WindowsApps" in sys.base_prefix:
        raise InstallError(
            "This Python is from the Microsoft Store, which would hide the log of reports and delete it with Python. "
            f"Install Python {contents['python']} from python.org."
        )
    for name, sha256 in contents["wheels"].items():
        wheel = HERE / "wheels" / name
        if not wheel.is_file() or hashlib.sha256(wheel.read_bytes()).hexdigest() != sha256:
            raise InstallError(f"The file {name} is missing or damaged. {remedy}")
    return contents


@contextmanager
def alone(home: Path) -> Iterator[None]:
    """SQLite's is the one lock in the standard library that works everywhere and dies with its process."""
    with closing(sqlite3.connect(home / "installing.lock", timeout=0)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise InstallError(f"Another window seems to be installing plainrule ({error}). Wait for it.") from None
        yield


def fill(environment: Path, contents: dict[str, Any]) -> None:
    print("Installing. This can take a few minutes.", flush=True)
    venv.create(environment, symlinks=not WINDOWS)
    pip = next(HERE / "wheels" / name for name in contents["wheels"] if name.startswith("pip-"))
    options = ["--isolated", "--quiet", "--no-cache-dir", "--disable-pip-version-check", "install", "--no-compile"]
    sources = ["--no-index", "--find-links", "wheels", "--require-hashes", "-r", "requirements.txt"]
    if subprocess.call([environment / PYTHON, "-I", "-c", _RUN_PIP, pip, *options, *sources], cwd=HERE):
        raise InstallError(
            "The files could not be installed; the reason is above. "
            f"They need {contents['title']}, and 2 GB of free disk."
        )
    print("Checking the new installation.", flush=True)
    if subprocess.call([environment / PYTHON, "-I", "-m", "plainrule", "doctor"]):
        raise InstallError("A check failed. Do what it says above, then install again.")


def write_script(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.chmod(0o755)
    partial.replace(path)


def command_text(environment: Path) -> str:
    if WINDOWS:
        # cmd reads a script in the console's code page, so no user's name may stand in it.
        return f'@"%~dp0versions\\{environment.name}\\{PYTHON}" -I -m plainrule %*\n'
    return f'#!/bin/sh\nexec {shlex.quote(str(environment / PYTHON))} -I -m plainrule "$@"\n'


def launcher(title: str, action: str, home: Path) -> tuple[str, str]:
    """The name and text of a file to double-click. Its window stays open, so that a message can be read."""
    if WINDOWS:
        return f"{title}.cmd", f'@call "%LOCALAPPDATA%\\Programs\\plainrule\\{COMMAND}" {action}\n@pause\n'
    wait = "printf 'Press Enter to close. '; read -r _"
    return f"{title}.command", f"#!/bin/sh\n{shlex.quote(str(home / COMMAND))} {action}\n{wait}\n"


def menu_entry(title: str, script: Path) -> str:
    """The desktop entry format escapes twice: once inside quotes, and once as a string."""
    quoted = re.sub(r'(["`$\\])', r"\\\1", str(script)).replace("\\", "\\\\").replace("%", "%%")
    return f'[Desktop Entry]\nType=Application\nName={title}\nExec=sh "{quoted}"\nTerminal=true\nCategories=Office;\n'


def leave_launchers(home: Path, environment: Path) -> str:
    """Says where they are. Their text is the same for every version."""
    launchers = {title: launcher(title, action, home) for title, action in LAUNCHERS.items()}
    for name, text in launchers.values():
        write_script(home / name, text)
    try:
        if sys.platform == "linux":
            menu = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share", "applications")
            for title, (name, _) in launchers.items():
                write_script(menu / f"plainrule-{LAUNCHERS[title]}.desktop", menu_entry(title, home / name))
            return "in the applications menu"
        desktop = Path(json.loads(subprocess.check_output([environment / PYTHON, "-I", "-c", _ASK_DESKTOP])))
        for name, text in launchers.values():
            write_script(desktop / name, text)
    except (OSError, subprocess.CalledProcessError):
        return f"in the folder {home}"
    return "on the desktop"


def in_use(home: Path) -> set[Path]:
    """The environment that the command points at, if any."""
    text = (home / COMMAND).read_text(encoding="utf-8") if (home / COMMAND).exists() else ""
    return {folder for folder in (home / "versions").iterdir() if folder.name in text}


def install() -> str:
    contents, home = checked_contents(), program_folder()
    versions, command = home / "versions", home / COMMAND
    versions.mkdir(parents=True, exist_ok=True)
    with alone(home):
        previous = in_use(home)
        environment = Path(tempfile.mkdtemp(dir=versions, prefix=f"{contents['version']}-"))
        try:
            fill(environment, contents)
            place = leave_launchers(home, environment)
            write_script(command, command_text(environment))
        finally:
            print("Tidying up.", flush=True)
            # The version just replaced stays until next time, since it may be running.
            for folder in set(versions.iterdir()) - previous - in_use(home):
                shutil.rmtree(folder, ignore_errors=True)
    restart = " If it is open now, close it first." if previous else ""
    return (
        f'plainrule {contents["version"]} is installed. Open "Start plainrule" {place}.{restart}\n'
        f"The command line is {command}"
    )


def main() -> int:
    try:
        print(f"\n{install()}")
    except (InstallError, OSError, KeyboardInterrupt) as error:
        print(f"\nNOT INSTALLED. {str(error) or 'You stopped it.'}")
        print("Any earlier plainrule, its log and its rule sets are as they were.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
