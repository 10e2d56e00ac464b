"""The app, as its own process over loopback: from form to report, and its pages over a large log. Needs Linux."""

import io
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from commands import command
from log import RULES, TOOL, fill, patients
from paths import people
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

TARGET_MS = 200
SEARCHES = {
    "the newest": {},
    "a word that every report has": {"words": "synthetic"},
    "a date of birth": {"words": "2 Jan 1954"},
    "the oldest patient, by name": {"words": "synthetic p0000000"},
    "a name that is not there": {"words": "nobody"},
    "a state that no report has": {"state": "signed"},
    "a day with no reports": {"until": "2000-01-01"},
}
PAGES = {
    "today's work": "/",
    "its last page": "/?start=1000000",
    "the choice of rule sets": "/new",
    "the list of rule sets": "/rules",
    "the longest form": "/new/dementia-volumetry/typed",
}
BATCH_ROWS = 100
CENTILES = {"sex": "female", "intracranial": 1500000} | {
    f"{side}_{part}": volume
    for part, volume in {"lateral_ventricle": 15000, "inferior_lateral_ventricle": 700}.items()
    for side in ("left", "right")
}


class Visitor:
    def __init__(self, address: str, server: int) -> None:
        self._usage = Path(f"/proc/{server}/stat")
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        self._origin, self.path = address.partition("/?")[0], ""
        self._opener.open(address).close()
        self._secret = re.findall(r'name="secret" value="([^"]+)"', self.open("/reports").decode())[0]

    def open(self, path: str, form: Mapping[str, object] | None = None) -> bytes:
        """All of the page that it leads to."""
        data = None if form is None else urlencode({**form, "secret": self._secret}).encode()
        return self._read(Request(self._origin + path, data))

    def upload(self, path: str, form: Mapping[str, object], table: str) -> bytes:
        file = FileStorage(io.BytesIO(table.encode()), "list.csv")
        boundary, data = encode_multipart({**form, "secret": self._secret, "files": file})
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        return self._read(Request(self._origin + path, data, headers))

    def _read(self, request: Request) -> bytes:
        with self._opener.open(request) as response:
            self.path = response.url.removeprefix(self._origin)
            return response.read()

    def cpu_ms(self) -> float:
        """What the app has used so far, which a busy machine hardly changes."""
        user, system = self._usage.read_text().rpartition(")")[2].split()[11:13]
        return 1000 * (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def serving() -> Iterator[Visitor]:
    with subprocess.Popen(command("serve", "--no-browser"), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Visitor(process.stdout.readline().split()[-1], process.pid)
        finally:
            process.terminate()


def measure(
    visitor: Visitor, job: str, action: Callable[[], object], rounds: int, target_ms: int | None = None
) -> None:
    times, used = [], visitor.cpu_ms()
    for _ in range(rounds):
        start = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - start))
    median = statistics.median(times)
    verdict = f" (target {target_ms} ms, {'met' if median < target_ms else 'MISSED'})" if target_ms else ""
    spread = f"first {times[0]:.0f}, slowest {max(times):.0f}, mean CPU {(visitor.cpu_ms() - used) / rounds:.0f}"
    print(f"{job}: median {median:.0f} ms, {spread}{verdict}", flush=True)


def reports(visitor: Visitor, rows: Iterator[dict[str, object]]) -> None:
    def report(rules: str) -> None:
        row = next(rows) | CENTILES
        form = {f"input-{name}": value for name, value in row.items()}
        page = visitor.open(f"/new/{rules}/typed", form | {"patient_id": row["id"], "tool": TOOL})
        assert b'class="verdict' in page

    for rules in (RULES, "dementia-volumetry"):
        measure(visitor, f"form to logged report, {rules}", lambda rules=rules: report(rules), 20, TARGET_MS)
        measure(visitor, "its PDF", lambda path=visitor.path: visitor.open(f"{path}/report.pdf"), 10)


def pages(visitor: Visitor) -> None:
    for job, path in PAGES.items():
        measure(visitor, job, lambda path=path: visitor.open(path), 5, TARGET_MS)
    (shown,) = re.findall(r'data-digest="(\w+)"', visitor.open("/").decode())
    measure(visitor, "asking whether today's work has changed", lambda: visitor.open(f"/?shown={shown}"), 20)


def batch(visitor: Visitor) -> None:
    def reported() -> None:
        visitor.upload("/new/dementia-volumetry/spreadsheet", {"tool": TOOL}, people(BATCH_ROWS).to_csv(index=False))
        while b"<progress" in visitor.open(visitor.path):
            time.sleep(0.2)

    measure(visitor, f"a spreadsheet of {BATCH_ROWS} to its worklist, dementia-volumetry", reported, 1)
    second_page = f"{visitor.path}?start=50"
    measure(visitor, "that worklist's next 50 rows", lambda: visitor.open(second_page), 5, TARGET_MS)


def main(logged: int) -> None:
    rows = patients()
    print("With an empty log:")
    with serving() as visitor:
        pages(visitor)
    fill(logged, rows)
    print(f"With {logged:,} reports in the log:")
    with serving() as visitor:
        reports(visitor, rows)
        batch(visitor)
        pages(visitor)
        for job, form in SEARCHES.items():
            measure(visitor, f"search for {job}", lambda form=form: visitor.open("/reports", form), 5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PLAINRULE_HOME"] = scratch
        main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
