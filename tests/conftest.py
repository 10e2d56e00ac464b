import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from plainrule.cli.app import app

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def _unavailable(reason):
    # CI installs everything, so a test that would skip there is a broken set-up.
    (pytest.fail if os.environ.get("PLAINRULE_TEST_EVERYTHING") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    """The real cohorts and images, which are not ours to ship."""
    if not SHARED_DATA.is_dir():
        _unavailable("needs the research data in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def system():
    """Finds a system program by name, or a system file by absolute path."""

    def find(name):
        found = name if Path(name).is_absolute() and Path(name).exists() else shutil.which(name)
        if not found:
            _unavailable(f"needs {name}")
        return Path(found)

    return find


@pytest.fixture(autouse=True)
def _own_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PLAINRULE_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def plainrule(tmp_path, monkeypatch):
    """Runs the command line in an empty folder, and insists on its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0, **options):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def quick_keys(monkeypatch):
    """Keys that take no time to unlock. Only this process can open them."""
    monkeypatch.setattr("plainrule.audit.releases.signed._SCRYPT_COST", 2**4)
