"""The real scripts and the real pip, installing a stand-in for plainrule. `.ci/offline` installs the real one."""

import ensurepip
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the Linux folder")

PYTHON = "{}.{}".format(*sys.version_info)


@pytest.fixture
def stick(script, wheel, tmp_path):
    def make(version, healthy=True, target="linux", python=PYTHON):
        folder, chosen = tmp_path / f"USB stick {version}", script("targets").TARGETS[target]
        main = f"import sys; print('{version}', *sys.argv[1:]); sys.exit({int(not healthy)})"
        wheel(folder / "wheels", "plainrule", version, files={"plainrule/__main__.py": main})
        shutil.copy(next(Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl")), folder / "wheels")
        script("folder").complete(folder, chosen, python)
        return folder / chosen.script

    return make


@pytest.fixture
def home(tmp_path):
    (folder := tmp_path / "Zoë's 100% $HOME").mkdir()
    return folder


@pytest.fixture
def click(home, tmp_path):
    """Opens a script as a user whose only Python is this one."""
    (programs := tmp_path / "bin").mkdir()
    (programs / "python3").symlink_to(Path(sys.executable).resolve())
    (programs / "dirname").symlink_to(shutil.which("dirname"))

    def run(path, code=0):
        environment = {"HOME": str(home), "PATH": str(programs)}
        done = subprocess.run([path], env=environment, cwd=home, input="\n", capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    return run


def test_an_upgrade_takes_over_only_if_it_passes_and_never_touches_the_data(stick, click, home):
    program, log = home / ".local/opt/plainrule", home / ".local/share/plainrule/log.sqlite3"
    log.parent.mkdir(parents=True)
    log.write_text("decisions")

    def state():
        kept = sorted(path.name[:3] for path in (program / "versions").iterdir())
        return click(program / "Start plainrule.command").splitlines()[0], kept

    assert "1.0 doctor\nTidying up.\n\nplainrule 1.0 is installed" in click(stick("1.0"))
    assert "NOT INSTALLED. A check failed" in click(stick("2.0", healthy=False), code=1)
    assert state() == ("1.0 serve", ["1.0"])
    (program / "versions" / "2.5-cut-off-by-a-power-failure").mkdir()
    click(stick("3.0"))
    assert state() == ("3.0 serve", ["1.0", "3.0"])
    assert log.read_text() == "decisions"
    entry = (home / ".local/share/applications/plainrule-serve.desktop").read_text(encoding="utf-8")
    assert r"""Zoë's 100%% \\$HOME/.local/opt/plainrule/Start plainrule.command""" in entry


def test_a_missing_python_is_named(stick, click, tmp_path):
    (tmp_path / "bin" / "python3").unlink()
    assert f"needs Python {PYTHON}. No Python was found" in click(stick("1.0"), code=1)


def test_another_version_of_python_is_named(stick, click):
    assert f"needs Python 3.99. This computer has Python {PYTHON}." in click(stick("1.0", python="3.99"), code=1)


def test_a_folder_for_another_platform_is_refused(stick, click):
    assert "on Apple silicon, but this computer has" in click(stick("1.0", target="macos"), code=1)


@pytest.mark.parametrize("name", ["wheels/plainrule-1.0-py3-none-any.whl", "contents.json"])
def test_a_half_copied_folder_is_refused_before_anything_is_written(stick, click, home, name):
    script = stick("1.0")
    (script.parent / name).write_bytes((script.parent / name).read_bytes()[:100])
    assert f"{Path(name).name} is missing or damaged" in click(script, code=1)
    assert list(home.iterdir()) == []


def test_a_second_double_click_is_told_to_wait(stick, click, home, script):
    (program := home / ".local/opt/plainrule").mkdir(parents=True)
    with script("installer").alone(program):
        assert "Another window" in click(stick("1.0"), code=1)
