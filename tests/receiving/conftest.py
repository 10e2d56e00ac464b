from contextlib import ExitStack

import pytest

from plainrule.imaging.segmentation import brain
from plainrule.workflows.clinic.receiving.service import receive
from tests.receiving.clinic import SENDER, Archive, stand_in


@pytest.fixture
def start(monkeypatch):
    """Starts a service that measures with the stand-in, and is stopped before the data folder is given up."""
    monkeypatch.setattr(brain, "segment_brain", stand_in)
    with ExitStack() as running:
        defaults = {"senders": [SENDER], "port": 0, "quiet_seconds": 0.2}
        yield lambda **options: running.enter_context(receive(**defaults | options))


@pytest.fixture
def archive():
    yield (archive := Archive())
    archive.stop()
