"""The site's pages, as a clinic's manager uses them. Every person is synthetic."""

import io
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import norm

from plainrule import PlainruleError, RuleSet, load, log, releases, report
from plainrule.home import data_folder, log_path
from plainrule.models import LikelihoodRatio
from plainrule.workflows.clinic.letterhead import site_letterhead
from plainrule.workflows.drift import stops
from tests.audit import clinic
from tests.cohorts import people, saved, scaled
from tests.web.clinic import COMMAND_LINE, beside, filled_in, upload, words

MANAGER = {"clinician": "Clinic manager"}
HOME = people(400, ill=0.5)
CONTROLS = people(40, seed=3, ill=0).drop(columns="dementia")
# Controls at the quantiles of the healthy distribution that the rules state.
VOLUMES = pd.DataFrame({"id": [f"c{n}" for n in range(40)], "volume": norm.ppf((np.arange(40) + 0.5) / 40, 7000, 500)})
RATIO = """likelihood ratio "Ratio" of volume
  dementia has mean 5500 mm3, sd 500 mm3
  control has mean 7000 mm3, sd 500 mm3
  cite local
decide"""
PARENT = RuleSet.parse(clinic.text().replace("decide", RATIO))


def finished(visitor, page):
    deadline = time.monotonic() + 60
    while "<progress" in page.text and time.monotonic() < deadline:
        time.sleep(0.05)
        page = visitor.get(page.request.path)
    assert not COMMAND_LINE.search(words(page))
    return page


@pytest.fixture(scope="module")
def rules():
    learner = LikelihoodRatio(of=["hippocampus (mm3)"])
    return learner.fit(HOME.drop(columns="dementia"), HOME.dementia).rule_set_


def test_a_key_is_trusted_only_once_its_fingerprint_has_been_shown(nurse):
    author, stranger = clinic.AUTHOR.public, clinic.STRANGER.public
    assert "not a public key" in beside(nurse.send("/settings/trust", {"key": upload("a.pub", "text")}), "key")
    shown = nurse.send("/settings/trust", {"key": upload("a.pub", author.encoded())})
    assert author.key in words(shown).replace(" ", "")
    swapped = {"confirmed": author.key, "key": upload("a.pub", stranger.encoded())}
    nurse.send("/settings/trust", swapped)
    assert releases.trusted() == {}
    nurse.post("/settings/trust", filled_in(shown) | {"confirmed": author.key})
    assert releases.trusted() == {author.key: "Test author"}
    nurse.send(f"/settings/trust/{author.key}/remove", {})
    assert releases.trusted() == {}


def test_a_letterhead_is_previewed_saved_and_printed_at_once(nurse):
    made, address, logo = nurse.report(), "/settings/letterhead", io.BytesIO()
    Image.new("RGB", (30, 10), "teal").save(logo, "JPEG")
    typed = {"name": 'Example "Centre" <b>', "lines": "Radiology \\ Zoë\r\n\r\n1 Example Road"}
    assert "The logo cannot be read" in words(nurse.send(address, typed | {"logo": upload("logo.png", "text")}))
    assert "room for 5 lines" in words(nurse.send(address, {"lines": "line\n" * 6}))
    preview = nurse.send(address, typed | {"logo": upload("logo.jpg", logo.getvalue()), "edit": "preview"})
    assert "data:image/png" in preview.text
    assert site_letterhead() is None
    nurse.post(address, filled_in(preview) | typed)
    assert site_letterhead().lines == ("Radiology \\ Zoë", "1 Example Road")
    assert words(nurse.get(made)).count(typed["name"]) == 2
    nurse.send(address, {"name": "Renamed"})
    assert site_letterhead().logo.startswith(b"\x89PNG")
    nurse.send(address, {"name": "", "present_logo": "remove"})
    assert not list(data_folder().glob("letterhead*"))


def test_a_stop_is_listed_and_lifted_and_its_patients_are_reported_again(nurse, rules):
    report(rules, saved(scaled(CONTROLS[:12], 0.4), "in.csv"), output="out", formats=["txt"], site="South")
    assert "1 in force" in words(nurse.get("/settings"))
    stopped, again = next(log.search()), {"rules": f"{rules.name}@{rules.version}", "reason": "Lifted", **MANAGER}
    assert "still stopped" in words(nurse.send(f"/reports/{stopped.receipt}/again", again))
    assert "South" in words(nurse.get("/settings/drift"))
    listed = nurse.send(f"/settings/drift/{stops.stops()[0].id}", {"reason": "The unit was mended", **MANAGER})
    assert "The unit was mended" in words(listed)
    assert stops.stops()[0].lift.by == "Clinic manager"
    nurse.send(f"/reports/{stopped.receipt}/again", again)
    assert log.find(stopped.receipt).latest_receipt == (repeat := next(log.search())).receipt
    assert set(stopped.outcomes.values()) == {"undetermined"} != set(repeat.outcomes.values())


def test_rules_are_checked_adapted_and_then_offered(nurse, quick_keys):
    def examined(table, **typed):
        given = {"files": upload("controls.csv", table.to_csv(index=False)), "site": "North", **typed}
        return finished(nurse, nurse.send("/settings/controls/small@1.0.0", given))

    clinic.install(PARENT)
    assert "Too few controls" in words(refused := examined(VOLUMES[:5]))
    assert "controls.csv" in words(refused)
    assert "It fits these 40 controls" in words(examined(VOLUMES))
    log.enrol("Clinic manager", "synthetic words")
    for version, factor in (("1.0.0", 0.8), ("1.1.0", 0.7)):
        result = examined(VOLUMES.assign(volume=VOLUMES.volume * factor))
        assert "It does not fit" in words(result)
        assert f"runs at {factor} times" in words(result)
        used = nurse.send(result.request.path, {**MANAGER, "passphrase": "synthetic words"})
        assert used.request.path == f"/rules/small-north@{version}"
    assert "adapted to North" in words(nurse.get("/new"))
    # 5000 is 7143 on the parent's scale, and so above its cutoff.
    made = words(nurse.send("/new/small-north/typed", {"patient_id": "S-1", "input-volume": "5000"}))
    assert "put in use by Clinic manager" in made
    assert next(log.search()).outcomes == {"impression": "no_atrophy"}
    assert log.verify().problems == log.replay().problems == ()
    nurse.send("/settings/controls/small-north@1.1.0/stop", {})
    assert load("small-north").version == "1.0.0"
    clinic.withdraw(PARENT)
    with pytest.raises(PlainruleError, match="withdrawn"):
        releases.in_force(load("small-north"))


def test_only_an_adaptation_of_what_is_offered_is_put_in_use(plainrule):
    with pytest.raises(PlainruleError, match="only what was adapted"):
        releases.put_in_use(clinic.rules(), "Clinic manager")
    clinic.install(PARENT)
    plainrule("adapt", "small", saved(VOLUMES, "c.csv"), "--site", "North", "-o", "n.rules", "--use-by", "Manager")
    assert releases.in_force(load("small-north")).author == "Manager"
    assert "adapted here" in plainrule("list").stdout


def test_a_backup_is_made_verified_and_restored(nurse):
    made = nurse.report()
    assert "no such folder" in beside(nurse.send("/settings/backup", {"folder": "disk"}), "folder")
    (disk := Path("disk").absolute()).mkdir()
    done = words(finished(nurse, nurse.send("/settings/backup", {"folder": f'"{disk}"'})))
    (copy,) = disk.iterdir()
    assert f"{copy} Verified." in done
    assert filled_in(nurse.get("/settings/backup"))["folder"] == str(disk)
    assert "Verified." in words(finished(nurse, nurse.send("/settings/verify", {"backup": str(copy)})))
    text = nurse.get(f"{made}/report.txt").data
    for content, said in ((text, "The log holds r.txt"), (text + b".", " r.txt is not among the documents")):
        assert said in words(finished(nurse, nurse.send("/settings/verify", {"documents": upload("r.txt", content)})))
    shutil.copy(copy / "log.sqlite3", log_path())
    assert "Account for the loss" in words(finished(nurse, nurse.send("/settings/verify", {})))
    accepted = finished(nurse, nurse.send("/settings/restored", {"reason": "The disk failed", **MANAGER}))
    assert "accepted by Clinic manager" in words(accepted)


def test_the_folder_to_restore_is_shown_by_its_whole_path(nurse, monkeypatch):
    monkeypatch.setenv("PLAINRULE_HOME", "home")
    assert str(Path.cwd() / "home") in words(nurse.get("/settings/backup"))
