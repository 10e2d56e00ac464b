import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from plainrule.home import data_folder, log_path, releases_path
from plainrule.workflows.clinic import doctor
from tests.audit import clinic


@pytest.fixture
def used(plainrule):
    """A store with two releases, a withdrawal and some reports."""
    old, new = clinic.rules(), clinic.rules("2.0.0", 6000)
    clinic.install(old, new)
    clinic.withdraw(old)
    clinic.reported(new)


@pytest.fixture
def no_trial_pdf(monkeypatch):
    """It segments a scan, which is slow."""
    monkeypatch.setattr(doctor, "_pdf", lambda: "not tried")


@pytest.fixture
def failures(plainrule, no_trial_pdf):
    """What each failed check found."""

    def run():
        told = json.loads(plainrule("doctor", "--json", code=1).stdout)
        assert not told["passed"]
        assert all(bool(check["remedy"]) != check["passed"] for check in told["checks"])
        return {check["name"]: check["found"] for check in told["checks"] if not check["passed"]}

    return run


def test_a_sound_store_passes_and_is_left_byte_for_byte(used, plainrule, no_trial_pdf):
    before = {path: path.read_bytes() for path in data_folder().iterdir()}
    told = plainrule("doctor").stdout
    assert "2 installed and 1 withdrawn, all as signed" in told
    assert "2 examples pass, in small@2.0.0\nall checks passed" in told
    assert {path: path.read_bytes() for path in data_folder().iterdir()} == before


def test_a_new_installation_passes_and_nothing_is_made(plainrule, monkeypatch, no_trial_pdf):
    monkeypatch.setenv("PLAINRULE_HOME", "not/yet")
    assert json.loads(plainrule("doctor", "--json").stdout)["passed"]
    assert list(Path().iterdir()) == []


def test_a_removed_entry_fails_the_log(used, failures):
    clinic.sql("DELETE FROM entries WHERE number = 2")
    assert failures() == {"log": "entry 2 has been removed"}


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ("UPDATE releases SET review_by = '3000-01-01' WHERE version = '2.0.0'", "small@2.0.0 is not what was signed"),
        ("UPDATE withdrawals SET reason = 'None'", "small@1.0.0 is not what was signed"),
        ("UPDATE withdrawals SET file = substr(file, 2)", "the signed file of small@1.0.0 has been changed"),
        (
            "UPDATE releases SET (text, sha256) = (SELECT text, sha256 FROM withdrawals) WHERE version = '2.0.0'",
            "small@2.0.0 is not what was signed",
        ),
    ],
)
def test_a_release_is_held_against_its_signatures(used, failures, change, found):
    with closing(sqlite3.connect(releases_path())) as store, store:
        store.execute(change)
    assert failures() == {"releases": found}


def test_a_damaged_log_is_explained_and_does_not_fail_the_pdf(plainrule):
    log_path().write_bytes(b"not a database" * 100)
    told = plainrule("doctor", code=1).stdout
    assert "FAILED  log" in told
    assert "help: tell whoever" in told
    assert "1 of 12 checks failed" in told


def test_a_damaged_record_of_sources_is_found(failures):
    (data_folder() / "sources.sqlite3").write_bytes(b"not a database" * 100)
    assert list(failures()) == ["sources", "drift"]


def test_a_data_folder_that_cannot_be_made(failures, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("PLAINRULE_HOME", "file/home")
    assert "cannot be written" in failures()["folder"]


def test_a_library_that_does_not_load(failures, monkeypatch):
    monkeypatch.setitem(sys.modules, "z3", None)
    assert failures()["libraries"].startswith("z3 does not load")


def test_a_library_that_only_learning_needs_is_named_and_stops_no_installation(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    check = next(doctor.examine())
    assert check.passed
    assert "numba does not load" in check.found


def test_a_built_in_example_that_fails(failures, monkeypatch):
    Path("small.rules").write_text(clinic.text(cutoff=2000))
    monkeypatch.setattr("plainrule.rules.source.LIBRARY", Path.cwd())
    assert 'small: example "Synthetic: low" fails' in failures()["examples"]


def test_a_pdf_engine_that_does_not_work(plainrule, monkeypatch):
    (broken := Path("broken").absolute()).mkdir()
    (broken / "typst.py").write_text("raise ImportError('quarantined')")
    monkeypatch.setenv("PYTHONPATH", str(broken))
    assert "no whole PDF was written: ImportError: quarantined" in plainrule("doctor", code=1).stdout
