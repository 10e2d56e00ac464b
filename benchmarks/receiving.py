"""From scanner to PACS at full size: how fast images are taken, the time to the worklist, and 20 series under kills.

It needs Orthanc, DCMTK, Chromium, `unshare` and `ip`, and runs in a network that has loopback alone.
"""

import itertools
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
from measuring import SHARED_DATA, Ratio, race

sys.path.insert(0, str(ROOT := Path(__file__).parents[1]))

from tests.imaging.dicom_scans import write_series
from tests.receiving import day
from tests.receiving.clinic import RESULTS, SENDER, until

SCAN = SHARED_DATA / "scans" / "aomic-0001.mgz"
SERIES, ROUNDS = 20, 3


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def receiving(folder: Path) -> None:
    """Each round is another patient's, since a copy is not written again. The peers do not wait for the disk."""
    scans = [write_series(folder / f"P{n}", nib.load(SCAN), PatientID=f"P{n}") for n in range(ROUNDS)]
    ours = ["-m", "plainrule", "receive", "--sender", SENDER, "--quiet-seconds", "3600", "--port", "11201"]
    commands = {
        11201: [sys.executable, *ours],
        11202: [sys.executable, "-m", "pynetdicom", "storescp", "-q", "-od", folder, "11202"],
        11203: [Path(shutil.which("dsrdump")).with_name("storescp"), "-q", "-od", folder, "11203"],
    }
    with ExitStack() as running:
        for port, command in commands.items():
            server = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"TCP_NODELAY": "1"})
            running.enter_context(server)
            running.callback(server.kill)
            until(lambda port=port: is_listening(port))

        def sender(port: int):
            turns = itertools.cycle(scans)
            return lambda: day.storescu(next(turns)[0].parent, port) or sys.exit(f"port {port} refused a series")

        mine, python, dcmtk = race(*map(sender, commands), rounds=ROUNDS)
    job = f"receiving {len(scans[0])} images, each synced to disk"
    print(Ratio(job, "pynetdicom's storescp", mine, python, 0.5))
    print(f"DCMTK's storescp takes {dcmtk:.2f} s, so plainrule is {dcmtk / mine:.2f} times as fast (no target)")


def to_the_pacs(folder: Path) -> None:
    write_series(folder / "scan", nib.load(SCAN))
    found = day.scanner_to_pacs(folder, scan=folder / "scan")
    print(f"a real scan, from storescu's start to the worklist in a browser: {found['seconds']:.1f} s (target 30)")
    print(f"once it is looked at and signed, its study in Orthanc holds: {dict(found['studies'][0][1])}")


def under_kills(folder: Path) -> None:
    found = day.kills(folder, SERIES, longest_seconds=4, uncounted=SERIES // 2)
    once = sum(count == 1 for count in found["decisions"].values())
    whole = sum(kinds == dict.fromkeys(RESULTS, 1) for _, kinds in found["studies"])
    print(f"{SERIES} small series (half with no count; a stand-in segmenter), {found['kills']} kills, the PACS down:")
    print(f"  acknowledged images lost: {found['lost']}; patients mixed: {found['mixed']} (targets 0)")
    print(f"  reported exactly once: {once}; in Orthanc whole and once: {whole} (targets {SERIES})")
    print(f"  failures and faults in the log: {found['problems'] or 'none'}")


def main() -> None:
    if "--apart" not in sys.argv:
        sys.exit(subprocess.call([*day.ISOLATED, sys.executable, __file__, "--apart", *sys.argv[1:]], cwd=ROOT))
    for part in (receiving, to_the_pacs, under_kills):
        if sys.argv[2:] in ([], [part.__name__]):
            with TemporaryDirectory() as scratch:
                os.environ["PLAINRULE_HOME"] = str(Path(scratch, "home"))
                part(Path(scratch))


if __name__ == "__main__":
    main()
