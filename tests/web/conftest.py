import pytest

from tests.web.clinic import Visitor


@pytest.fixture
def nurse(tmp_path, monkeypatch):
    """Someone who has opened the app, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return Visitor().enter()
