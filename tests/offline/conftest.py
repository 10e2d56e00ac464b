import zipfile
from importlib import import_module
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts" / "offline"


@pytest.fixture
def script(monkeypatch):
    """Imports a module of the bundler, which finds the others beside it."""
    monkeypatch.syspath_prepend(SCRIPTS)
    return import_module


@pytest.fixture
def wheel():
    def write(folder, name, version, *headers, files=()):
        folder.mkdir(parents=True, exist_ok=True)
        path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
        metadata = "\n".join(["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *headers, ""])
        layout = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        with zipfile.ZipFile(path, "w") as archive:
            for member, text in {f"{info}/METADATA": metadata, f"{info}/WHEEL": layout, **dict(files)}.items():
                archive.writestr(member, text)
            archive.writestr(f"{info}/RECORD", "")
        return path

    return write
