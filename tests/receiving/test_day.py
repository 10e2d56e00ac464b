"""The whole way, with real programs. `benchmarks/receiving.py` runs the same at full size."""

import pytest

from tests.receiving.clinic import RESULTS, SLICES
from tests.receiving.day import apart

ONE_OF_EACH = dict.fromkeys(RESULTS, 1)


@pytest.fixture(autouse=True)
def _programs(system):
    for name in ("Orthanc", "dsrdump", "chromium", "unshare", "ip"):
        system(name)


def test_a_series_is_sent_looked_at_and_signed_in_a_browser_and_its_results_join_its_study(tmp_path):
    found = apart(tmp_path, "scanner_to_pacs")
    assert found["was_off"]
    assert found["stranger_refused"]
    assert found["studies"] == [["P-1", {"MR": SLICES} | ONE_OF_EACH]]
    assert found["signers"] == ["Duty radiologist^"]


def test_kills_and_a_pacs_that_is_down_lose_nothing_and_repeat_nothing(tmp_path):
    found, patients = apart(tmp_path, "kills", count=2, longest_seconds=3), ["P-00", "P-01"]
    assert found.pop("kills") > 1
    assert found == {
        "lost": 0,
        "decisions": dict.fromkeys(patients, 1),
        "mixed": 0,
        "studies": [[patient, ONE_OF_EACH] for patient in patients],
        "problems": [],
    }
