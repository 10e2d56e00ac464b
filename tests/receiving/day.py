"""A clinic's day with real programs: Orthanc, DCMTK's storescu, Chromium, and plainrule as a process of its own.

Orthanc listens on every interface, so each scenario is run by `apart`, in a network that has loopback alone.
"""

import http.client
import io
import json
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

import psutil
from pydicom import dcmread

from plainrule.home import received_folder
from plainrule.imaging.segmentation import brain
from plainrule.workflows import log
from plainrule.workflows.clinic.receiving import status
from plainrule.workflows.clinic.receiving.service import receive
from tests.receiving.clinic import SENDER, SLICES, reports, send, sign, small_series, stand_in, until

PORT, PACS = 11112, "ORTHANC@127.0.0.1:4242"
CLINICIAN = "Duty radiologist", "a passphrase for this test"
ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
_LAZY = ["workflows.issuing.dicom_outlines", "workflows.images.head_cases", "reports.render.pdf", "reports.render.html"]
_OFFLINE = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]


def apart(folder, scenario, **arguments):
    """What the scenario of this name found."""
    command = [
        sys.executable,
        "-c",
        f"import {__name__} as day; day.main()",
        str(folder),
        scenario,
        json.dumps(arguments),
    ]
    environment = os.environ | {"PLAINRULE_HOME": str(folder / "home")}
    return json.loads(subprocess.check_output([*ISOLATED, *command], cwd=Path(__file__).parents[2], env=environment))


def storescu(folder, port=PORT, title="MR1"):
    """pynetdicom installs one of its own, so DCMTK's is found beside another of DCMTK's programs."""
    program = Path(shutil.which("dsrdump")).with_name("storescu")
    titles = ["-aet", title, "-aec", "PLAINRULE" if port != 4242 else "ORTHANC"]
    command = [program, "-R", *titles, "127.0.0.1", str(port), "+sd", folder]
    return subprocess.run(command, capture_output=True, env=os.environ | {"TCP_NODELAY": "1"}).returncode == 0


@contextmanager
def orthanc(folder):
    settings = {"StorageDirectory": str(folder / "orthanc"), "DicomAet": "ORTHANC", "DicomPort": 4242, "HttpPort": 8042}
    (folder / "orthanc.json").write_text(json.dumps(settings))
    with subprocess.Popen(["Orthanc", folder / "orthanc.json"], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("Orthanc has started" in line for line in server.stderr)
            Thread(target=server.stderr.read, daemon=True).start()
            yield
        finally:
            server.kill()
            server.wait()


def _get(path):
    connection = http.client.HTTPConnection("127.0.0.1", 8042)
    connection.request("GET", path)
    return connection.getresponse().read()


def studies():
    """For each study in Orthanc, its patient and how many objects it has of each modality."""
    found = {study["ID"]: (study, Counter()) for study in json.loads(_get("/studies?expand"))}
    for series in json.loads(_get("/series?expand")):
        found[series["ParentStudy"]][1][series["MainDicomTags"]["Modality"]] += len(series["Instances"])
    return sorted(([study["PatientMainDicomTags"]["PatientID"], kinds] for study, kinds in found.values()), key=str)


def _structured_reports():
    query = (series for series in json.loads(_get("/series?expand")) if series["MainDicomTags"]["Modality"] == "SR")
    return [dcmread(io.BytesIO(_get(f"/instances/{one}/file"))) for series in query for one in series["Instances"]]


def scanner_to_pacs(folder, scan=None, pictures=None):
    """Everything is set up and done in the browser. A `scan` is really segmented; a small one has the stand-in."""
    from playwright.sync_api import expect, sync_playwright

    from tests.web import signing

    images = scan or small_series(folder / "scan")[0].parent
    command = [sys.executable, "-m", "plainrule" if scan else "tests.receiving.clinic", "serve", "--no-browser"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app,
        orthanc(folder),
        sync_playwright() as playwright,
    ):
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_OFFLINE).new_page()
            page.set_default_timeout(120_000)
            expect.set_options(timeout=120_000)
            page.goto(app.stdout.readline().split()[-1])
            found = {"was_off": not storescu(images), "filed": storescu(images, 4242)}
            signing.make_key(page, *CLINICIAN)
            _set_up(page, expect, pictures)
            found["stranger_refused"] = not storescu(images, title="OTHER")
            page.get_by_role("link", name="Today").click()
            started = time.monotonic()
            assert storescu(images)
            (row := page.locator("#unsigned tbody a").first).wait_for()
            found["seconds"] = time.monotonic() - started
            _picture(page, pictures, "today")
            row.click()
            page.locator("a[href$='/scan']").first.click()
            page.select_option("#verdict", "sound")
            page.fill("#clinician", CLINICIAN[0])
            page.get_by_role("button", name="Record that I looked").click()
            signing.sign(page, *CLINICIAN)
            until(lambda: not status.deliveries())
            page.reload()
            expect(page.get_by_text("stored by ORTHANC")).to_be_visible()
            _picture(page, pictures, "report")
            signers = [str(one.VerifyingObserverSequence[0].VerifyingObserverName) for one in _structured_reports()]
            return found | {"studies": studies(), "signers": signers}
        finally:
            app.kill()


def _set_up(page, expect, pictures):
    page.get_by_role("link", name="Settings").first.click()
    page.get_by_role("link", name="Scanners and PACS").click()
    page.select_option("#is_on", "yes")
    page.fill("#senders", SENDER)
    page.fill("#pacs", PACS)
    page.get_by_role("button", name="Test the PACS").click()
    expect(page.get_by_text("takes the PDF, the SR and the overlays")).to_be_visible()
    _picture(page, pictures, "tested")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Receiving is on")).to_be_visible()
    _picture(page, pictures, "settings")


def _picture(page, folder, name):
    if folder:
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def _serve():
    brain.segment_brain = stand_in
    receive(senders=[SENDER], pacs=PACS, quiet_seconds=0.3).wait()


class _Killer(Thread):
    """Starts the service again and again, and kills it after a random amount of work, however busy the machine is."""

    def __init__(self, seed, longest_seconds):
        super().__init__(daemon=True)
        self.kills, self.done = 0, Event()
        self._random, self._longest = random.Random(seed), longest_seconds

    def run(self):
        # Each life is forked from a process that has done the imports, so that the kills fall into the work.
        processes = multiprocessing.get_context("forkserver")
        processes.set_forkserver_preload(["tests.receiving.day", *(f"plainrule.{name}" for name in _LAZY)])
        while not self.done.is_set():
            (service := processes.Process(target=_serve)).start()
            life = self._random.uniform(0, self._longest * (1 + self.kills / 20))
            while sum(psutil.Process(service.pid).cpu_times()[:2]) < life and not self.done.wait(0.02):
                life -= 0.001  # So that an idle service is killed too.
            assert service.is_alive()
            service.kill()
            service.join()
            self.kills += 1


def kills(folder, count, longest_seconds, seed=0, uncounted=0):
    """An image is sent again only if it was not acknowledged. The PACS is down until half have been signed.

    The first `uncounted` series do not state how many images they have.
    """
    volumes = {f"P-{number:02}": 3800 + number for number in range(count)}
    tags = [{} if number < uncounted else {"ImagesInAcquisition": SLICES} for number in range(count)]
    series = [
        small_series(folder / who, who, volumes[who], **stated) for who, stated in zip(volumes, tags, strict=True)
    ]
    (killer := _Killer(seed, longest_seconds)).start()

    def send_all():
        for unsent in map(list, series):
            while unsent and killer.is_alive():
                del unsent[: len(acknowledged := send(PORT, unsent, patience=3) or [])]
                assert not any(acknowledged)
                time.sleep(0.1)
            time.sleep(longest_seconds / 4)

    def signed():
        assert killer.is_alive()
        time.sleep(0.4)
        return len([sign(report) if not report.signed_by else report for report in reports()])

    Thread(target=send_all, daemon=True).start()
    try:
        until(lambda: signed() >= count / 2 and any(item.retry_label for item in status.deliveries()), 60 * count)
        with orthanc(folder):
            until(lambda: signed() == count and not status.deliveries(), 60 * count)
            filed = studies()
    finally:
        killer.done.set()
        killer.join()
    kept = {
        path.read_bytes()[-2000:] + dcmread(path).SOPInstanceUID.encode() for path in received_folder().glob("*/*.dcm")
    }
    sent = {path.read_bytes()[-2000:] + dcmread(path).SOPInstanceUID.encode() for files in series for path in files}
    return {
        "kills": killer.kills,
        "lost": len(sent - kept),
        "decisions": Counter(one.case_id for one in log.search() if not any(note.is_look for note in one.notes)),
        "mixed": sum(one.trace["inputs"]["left_hippocampus"] != volumes[one.case_id] for one in reports()),
        "studies": filed,
        "problems": [*log.verify().problems, *map(str, status.failed())],
    }


def main():
    print(json.dumps(globals()[sys.argv[2]](Path(sys.argv[1]), **json.loads(sys.argv[3]))))  # noqa: T201
