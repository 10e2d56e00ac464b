"""Clinicians' keys, and what `verify` finds in a log whose editor has computed the chain and the head anew."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from plainrule import PlainruleError, log
from plainrule.audit.releases.signed import Signer
from plainrule.home import data_folder, key_path, log_path
from tests.audit.clinic import lines, page, reported, rules, sql

FIRST, SECOND = "First radiologist", "Second radiologist"
PHRASE, OTHER = "synthetic words one", "synthetic words two"
COLUMNS = ("number", "previous", "kind", "time", "operator", "about", "rules", "patient", "content")

pytestmark = pytest.mark.usefixtures("plainrule", "quick_keys")


def compact(data, **options):
    return json.dumps(data, separators=(",", ":"), **options)


def message(row, rows):
    """As docs/log.md defines it."""
    said = {name: value for name, value in row["content"].items() if name != "signature"}
    report = [one["hash"] for one in rows if row["about"] and row["about"] in (one["number"], one["about"])]
    return compact(["plainrule log", *(row[name] for name in COLUMNS[:-1]), said, report], sort_keys=True).encode()


def read_rows():
    rows = [dict(zip((*COLUMNS, "hash"), row, strict=True)) for row in sql("SELECT * FROM entries")]
    return [row | {"content": json.loads(row["content"])} for row in rows]


def rewrite(rows, forger=None):
    """Store these as the whole log, with a sound chain and head. `forger` signs whatever names their key."""
    sql("DELETE FROM entries")
    previous = "0" * 64
    for number, row in enumerate(rows, 1):
        row |= {"number": number, "previous": previous}
        if forger and row["content"].get("key") == forger.public.key:
            row["content"]["signature"] = forger.secret.sign(message(row, rows[: number - 1])).hex()
        columns = [*(row[name] for name in COLUMNS[:-1]), compact(row["content"])]
        previous = row["hash"] = hashlib.sha256(compact(columns).encode()).hexdigest()
        sql("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *columns, previous)
    log_path().with_suffix(".head").write_text(f"plainrule log head {len(rows):012} {previous}\n")


def of(rows, kind):
    return next(row for row in reversed(rows) if row["kind"] == kind)


@pytest.fixture
def signed():
    """Two reports, a key, and the first report overridden and signed. The sign-off is the last entry."""
    receipts = reported(rules(), {"a": 5900, "b": 7000})
    log.enrol(FIRST, PHRASE)
    key = log.unlock(FIRST, PHRASE)
    log.override(receipts["a"], key, "no_atrophy", "By eye")
    log.sign_off(receipts["a"], key)
    return receipts


def test_a_signature_is_ed25519_over_what_the_manual_says(signed):
    *before, row = read_rows()
    public = Ed25519PublicKey.from_public_bytes(bytes.fromhex(log.keys()[0].key))
    public.verify(bytes.fromhex(row["content"]["signature"]), message(row, before))
    rewrite(read_rows())
    verified = log.verify()
    assert (verified.problems, verified.signatures, verified.typed) == ((), 2, 0)


def stripped(row):
    del row["content"]["key"], row["content"]["signature"]
    return row


def other_report(rows):
    return of(rows, "decision")["number"]


def without_keys(rows):
    rows.remove(of(rows, "key"))
    stripped(of(rows, "override")), stripped(of(rows, "sign-off"))


def under_a_second_key(rows, voucher, **more):
    said = {"name": FIRST, "subject": FORGER.public.key, "replaces": log.keys()[0].key, "key": voucher, **more}
    rows.insert(-1, of(rows, "key") | {"content": said})
    rows[-1]["content"]["key"] = FORGER.public.key


def swap_key(rows):
    of(rows, "key")["content"]["subject"] = FORGER.public.key
    for kind in ("key", "override", "sign-off"):
        of(rows, kind)["content"]["key"] = FORGER.public.key


FORGER = Signer.generate(FIRST)
CHANGED, TYPED, NOT_THEIRS = "does not match its signature", "is a typed name", "not theirs at the time"
FORGERIES = {
    "another name": (lambda rows: rows[-1]["content"].update(by=SECOND), CHANGED),
    "another time": (lambda rows: rows[-1].update(time="2020-01-01T00:00:00+00:00"), CHANGED),
    "another outcome": (lambda rows: of(rows, "override")["content"].update(outcome="undetermined"), CHANGED),
    "another reason": (lambda rows: of(rows, "override")["content"].update(text="Motion"), CHANGED),
    "another patient": (lambda rows: rows[1]["content"]["patient"].update(name="Synthetic Other"), CHANGED),
    "another document": (lambda rows: rows[3]["content"].update(txt="0" * 64), CHANGED),
    "override taken out": (lambda rows: rows.remove(of(rows, "override")), CHANGED),
    "moved": (lambda rows: rows[-1].update(about=other_report(rows)), CHANGED),
    "replayed": (lambda rows: rows.append(dict(rows[-1])), CHANGED),
    "stripped": (lambda rows: stripped(rows[-1]), TYPED),
    "stripped and renamed": (lambda rows: stripped(rows[-1])["content"].update(by="Locum"), TYPED),
    "stripped and put before the key": (lambda rows: rows.insert(5, stripped(rows.pop())), "change of keys"),
    "stripped with the key's entry": (without_keys, "is not in the log"),
    "half stripped": (lambda rows: rows[-1]["content"].pop("signature"), "malformed"),
    "not hexadecimal": (lambda rows: rows[-1]["content"].update(signature=7), "malformed"),
    "signed by a stranger": (lambda rows: rows[-1]["content"].update(key=FORGER.public.key), NOT_THEIRS),
    "the key swapped": (swap_key, "it was swapped"),
    "a second key that vouches for itself": (
        lambda rows: under_a_second_key(rows, FORGER.public.key),
        "nobody vouched",
    ),
    "a second key in the first's name": (
        lambda rows: under_a_second_key(rows, log.keys()[0].key, signature="00" * 64),
        NOT_THEIRS,
    ),
}


@pytest.mark.parametrize(("forge", "found"), FORGERIES.values(), ids=FORGERIES)
def test_a_forgery_is_found_though_the_chain_and_the_head_are_sound(plainrule, signed, forge, found):
    forge(rows := read_rows())
    rewrite(rows, FORGER)
    assert found in plainrule("log", "verify", code=1).stderr


def test_a_swap_of_the_private_key_too_is_found_by_the_keys_receipt_and_by_its_holder(signed):
    (key,) = log.keys()
    swap_key(rows := read_rows())
    rewrite(rows, FORGER)
    key_path(key.key).rename(key_path(FORGER.public.key))
    assert log.verify().problems == ()
    assert "no entry has the receipt" in log.verify([key.receipt]).problems[0]
    with pytest.raises(PlainruleError, match="not the key that the log has"):
        log.unlock(FIRST, PHRASE)


def test_a_forged_sign_off_gives_no_document_until_it_is_truly_signed(signed):
    stripped((rows := read_rows())[-1])
    rewrite(rows)
    with pytest.raises(PlainruleError, match=TYPED):
        log.issue(signed["a"], log.Style(("txt",)))
    log.sign_off(signed["a"], log.unlock(FIRST, PHRASE))
    assert log.issue(signed["a"], log.Style(("txt",))).report.state == "signed"
    assert len(log.verify().problems) == 1


CHANGES = {
    "remark": lambda receipt, by: log.amend(receipt, by, "Refer"),
    "correction": lambda receipt, by: log.amend(receipt, by, "Mistyped", values={"volume": 7000}),
    "withdrawal": lambda receipt, by: log.withdraw(receipt, by, "The wrong person"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_signed_report_is_changed_only_with_a_key_which_signs_the_change(signed, change):
    with pytest.raises(PlainruleError, match="typed name is not enough"):
        change(signed["a"], FIRST)
    assert log.find(signed["a"]).state == "signed"
    changed = change(signed["a"], log.unlock(FIRST, PHRASE))
    assert (changed.notes[-1].signed_with, log.verify().problems) == (f"key {log.keys()[0].fingerprint}", ())
    of(rows := read_rows(), changed.notes[-1].act)["content"]["text"] = "Other words"
    rewrite(rows)
    assert CHANGED in log.verify().problems[0]


def test_a_typed_withdrawal_is_a_forgery_and_an_altered_remark_cannot_be_signed_for(signed):
    log.amend(signed["b"], key := log.unlock(FIRST, PHRASE), "Refer")
    log.withdraw(signed["a"], key, "The wrong person")
    stripped((rows := read_rows())[-1])
    of(rows, "amendment")["content"]["text"] = "Do not refer"
    rewrite(rows)
    assert TYPED in log.verify().problems[1]
    with pytest.raises(PlainruleError, match=CHANGED):
        log.sign_off(signed["b"], key)


def test_typed_names_work_until_the_first_key_and_stay_typed(plainrule, monkeypatch):
    receipts = reported(rules(), {"a": 5900, "b": 7000})
    plainrule("log", "sign", receipts["a"], "--by", FIRST, "--format", "txt")
    monkeypatch.setenv("PLAINRULE_NEW_PASSPHRASE", PHRASE)
    assert "recovery code" in plainrule("clinician", "add", FIRST).stdout
    sign = "log", "sign", receipts["b"], "--format", "txt,json,fhir", "-o", "signed", "--by"
    assert "set PLAINRULE_PASSPHRASE" in plainrule(*sign, FIRST, code=1).stderr
    assert "clinician add" in plainrule(*sign, SECOND, code=1).stderr
    with pytest.raises(PlainruleError, match="typed name is not enough"):
        log.sign_off(receipts["b"], FIRST)
    monkeypatch.setenv("PLAINRULE_PASSPHRASE", OTHER)
    assert "not the passphrase" in plainrule(*sign, FIRST, code=1).stderr
    monkeypatch.setenv("PLAINRULE_PASSPHRASE", PHRASE)
    plainrule(*sign, "first  RADIOLOGIST")
    plainrule("log", "show", receipts["a"], "--format", "txt,json,fhir", "-o", "signed")
    marks = {"a": "typed name", "b": f"key {log.keys()[0].fingerprint}"}
    assert {row["case"]: row["signed_with"] for row in lines(plainrule("log", "list", "--json"))} == marks
    for case, mark in marks.items():
        assert json.loads(page(f"signed/{case}~*.json"))["report"]["notes"][0]["signed_with"] == mark
        assert f"({mark})" in " ".join(page(f"signed/{case}~*.txt").split())
        report = json.loads(page(f"signed/{case}~*.fhir"))["entry"]
        (report,) = (one["resource"] for one in report if one["resource"]["resourceType"] == "DiagnosticReport")
        assert f"({mark})" in " ".join(report["conclusion"].split())
        assert report["resultsInterpreter"][0]["display"] == FIRST
    assert "1 signed with a key, 1 typed" in plainrule("log", "verify").stdout
    assert not any(PHRASE.encode() in path.read_bytes() for path in data_folder().rglob("*") if path.is_file())


def test_the_life_of_keys_is_in_the_log():
    receipts = reported(rules())
    code = log.enrol(FIRST, PHRASE).recovery_code
    first = log.unlock(FIRST, PHRASE)
    for arguments, why in [
        ((SECOND, OTHER), "must vouch"),
        (("first-radiologist.", OTHER, first), "has a key already"),
    ]:
        with pytest.raises(PlainruleError, match=why):
            log.enrol(*arguments)
    assert log.enrol(SECOND, OTHER, first).recovery_code == ""
    log.sign_off(receipts["a"], first)
    log.change_passphrase(first, "changed words")
    with pytest.raises(PlainruleError, match="holds now"):
        log.sign_off(receipts["b"], first)
    with pytest.raises(PlainruleError, match="cannot vouch"):
        log.enrol("Third", OTHER, first)
    log.enrol(FIRST, "after forgetting", second := log.unlock(SECOND, OTHER), replace=True)
    log.sign_off(receipts["b"], second)
    log.retire(SECOND, "Has left", second)
    with pytest.raises(PlainruleError, match="has no key"):
        log.sign_off(receipts["c"], second)
    recovery = log.recover(code.upper().replace("-", " "))
    with pytest.raises(PlainruleError, match="has no key"):
        log.sign_off(receipts["c"], recovery)
    with pytest.raises(PlainruleError, match="only key"):
        log.retire(FIRST, "Has left", recovery)
    assert log.enrol(FIRST, PHRASE, recovery, replace=True).recovery_code not in ("", code)
    with pytest.raises(PlainruleError, match="not the recovery code"):
        log.recover(code)
    keys = log.keys()
    assert [(key.origin, key.ending[:7]) for key in keys] == [
        ("the first of this log", "replace"),
        (f"vouched for by {FIRST}", "retired"),
        ("for a new passphrase", "replace"),
        (f"in place of a lost one, vouched for by {SECOND}", "replace"),
        ("in place of a lost one, vouched for by the recovery code", ""),
    ]
    assert (log.verify().problems, len(log.verify().keys)) == ((), 5)
    assert len(list((data_folder() / "clinicians").iterdir())) == 1


def test_a_retired_key_that_was_kept_signs_nothing(signed):
    kept = log.unlock(FIRST, PHRASE)
    log.change_passphrase(kept, OTHER)
    rows = read_rows()
    rewrite([*rows, json.loads(json.dumps(of(rows, "sign-off"))) | {"about": other_report(rows)}], kept)
    (problem,) = log.verify().problems
    assert NOT_THEIRS in problem


def test_a_clinic_that_has_lost_everything_can_sign_again_and_verify_by_the_receipt(signed):
    key = log.enrol(FIRST, OTHER, replace=True, unvouched=True).key
    log.sign_off(signed["b"], log.unlock(FIRST, OTHER))
    assert "nobody vouched" in log.verify().problems[0]
    assert log.verify([key.receipt]).problems == ()


def test_a_backup_restores_a_working_machine(plainrule, signed, monkeypatch):
    for name in ("scans/one.gz", "letterhead.toml", "received/image.dcm", "receiving.lock"):
        (data_folder() / name).parent.mkdir(exist_ok=True)
        (data_folder() / name).write_text(name)
    Path("disk").mkdir()
    said = plainrule("log", "backup", "disk").stdout
    (copy,) = Path.cwd().glob("disk/*")
    assert f"wrote {copy}\n" in said
    assert {"clinicians", "scans", "letterhead.toml"} <= {path.name for path in copy.iterdir()}
    assert not {"received", "receiving.lock", "log.head"} & {path.name for path in copy.iterdir()}
    assert {path.stat().st_mode & 0o077 for path in [copy, *copy.rglob("*")]} == {0}
    assert "lost with it" in plainrule("log", "backup", data_folder(), code=1).stderr
    monkeypatch.setenv("PLAINRULE_HOME", str(shutil.copytree(copy, "restored")))
    log.sign_off(signed["b"], log.unlock(FIRST, PHRASE))
    assert log.verify().problems == ()
    (copy / "scans/one.gz").write_text("damaged")
    (copy / "letterhead.toml").unlink()
    assert log.verify(store=copy).problems == (
        "letterhead.toml is missing from the backup",
        "scans/one.gz has changed since the backup was made",
    )


def test_a_backup_named_as_a_file_is_the_log_with_the_rest_beside_it(signed):
    assert log.backup(Path("copy.sqlite3")).problems == ()
    assert key_path(log.keys()[0].key, Path("copy.sqlite3.files")).is_file()
    assert log.verify(store=Path(shutil.copy("copy.sqlite3", "alone.sqlite3"))).signatures == 2
    # A nightly job that takes its file away uses the name again.
    Path("copy.sqlite3").unlink()
    log.change_passphrase(log.unlock(FIRST, PHRASE), OTHER)
    assert log.backup(Path("copy.sqlite3")).problems == ()
    Path("other.files").mkdir()
    with pytest.raises(PlainruleError, match=r"other\.files exists"):
        log.backup(Path("other"))


def test_a_backup_that_fails_leaves_nothing(signed):
    (data_folder() / "sources.sqlite3").write_text("not a database " * 100)
    with pytest.raises(PlainruleError, match=r"sources\.sqlite3 could not be copied"):
        log.backup(Path("disk", "copy"))
    assert list(Path("disk").iterdir()) == []
