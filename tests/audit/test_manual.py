"""The pages on audit, and where each ends."""

from plainrule.workflows import log
from plainrule.workflows.governance.recall import recall
from tests.docs.pages import ROOT
from tests.docs.runner import Reader


def manual(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_page_on_releases_ends_in_a_withdrawal(plainrule, system, monkeypatch):
    monkeypatch.setenv("PLAINRULE_PASSPHRASE", "only for a trial")
    Reader(plainrule, system).follow(manual("releases.md"), "releases.md")
    assert "was withdrawn" in plainrule("list", "mine").stdout


def test_the_page_on_the_log_ends_in_a_signed_correction(plainrule, system):
    Reader(plainrule, system).follow(manual("log.md"), "log.md")
    assert [one.state for one in log.search()] == ["signed", "unsigned", "replaced"]


def test_the_page_on_checking_writes_an_audit_report(plainrule, system, tmp_path):
    Reader(plainrule, system).follow(manual("check-and-diff.md"), "check-and-diff.md")
    assert (tmp_path / "audit.pdf").read_bytes().startswith(b"%PDF")


def test_the_auditors_guide_ends_in_a_recall_of_the_one_patient_who_changes(plainrule, system, monkeypatch):
    monkeypatch.setenv("PLAINRULE_PASSPHRASE", "only for a trial")
    Reader(plainrule, system).follow(manual("auditor.md"), "auditor.md")
    assert {one.report.case_id for one in recall("screen@1.0.0") if one.changes} == {"0002"}
