"""Synthetic patients, and a stand-in for a browser that fills in the app's own forms."""

import html
import io
import re
import time

from plainrule.web import AppState
from plainrule.web.gate import AccessGate
from plainrule.web.server import create_app

PORT = 8123
ORIGIN = f"http://127.0.0.1:{PORT}"
PARTS = {"hippocampus": 2800, "amygdala": 1000, "entorhinal": 1300, "parahippocampal": 1500}
# They add up to 13200 mm³, under the cutoff of 16169.7.
VOLUMES = {f"{side}_{part}": volume for part, volume in PARTS.items() for side in ("left", "right")}
TYPED = {"patient_id": "S-0007", "name": "Synthetic Zoë", "input-age": "72", "tool": "FreeSurfer 7.4"} | {
    f"input-{name}": str(volume) for name, volume in VOLUMES.items()
}
LOW, NOT_LOW = "Low medial temporal lobe volume", "Medial temporal lobe volume is not low"
SPREADSHEET = f"""id,name,age,{",".join(VOLUMES)}
normal,Synthetic One,70,4000,4000,1500,1500,1900,1900,2000,2000
low,Synthetic Two,70,2800,2800,1000,1000,1300,1300,1500,1500
short,Synthetic Three,70
gap,Synthetic Four,70,2800,,1000,1000,1300,1300,1500,1500
"""
COMMAND_LINE = re.compile(r"(?<![\w-])--[a-z]|`|plainrule (?:log|list|adapt|trust|release|measure)")


def stats_files(data, subject="bert"):
    return [data / "freesurfer" / subject / "stats" / f"{name}.stats" for name in ("aseg", "lh.aparc", "rh.aparc")]


def upload(name, content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content), name


def uploads(paths):
    return [upload(path.name, path.read_bytes()) for path in paths]


def words(response):
    """What a page shows."""
    visible = re.sub(r"<(head|style)>.*?</\1>", "", response.text, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", visible)).split())


def beside(response, key):
    """The error at a field."""
    found = re.search(rf'id="{key}-about">\s*<p class="error">(.*?)</p>', response.text, re.DOTALL)
    return found and html.unescape(found[1])


def filled_in(response):
    """What a browser would send for a page's form as it stands."""
    inputs = re.findall(r'<input type="(?:hidden|text|date)"[^>]*? name="([^"]+)"[^>]*? value="([^"]*)"', response.text)
    selected = re.findall(
        r'<select[^>]* name="([^"]+)"(?:(?!</select>).)*?value="([^"]*)" selected', response.text, re.S
    )
    return {key: html.unescape(value) for key, value in inputs + selected}


class Visitor:
    def __init__(self, **settings):
        self.gate = AccessGate(PORT)
        self.app = create_app(AppState(**settings), self.gate)
        self.client = self.app.test_client()

    def enter(self):
        self.get(f"/?token={self.gate.token}")
        return self

    def get(self, path, **options):
        return self.client.get(path, base_url=ORIGIN, follow_redirects=True, **options)

    def post(self, path, data, **options):
        return self.client.post(path, data=data, base_url=ORIGIN, follow_redirects=True, **options)

    def send(self, path, typed):
        return self.post(path, filled_in(self.get(path)) | typed)

    def report(self, **changes):
        """The address of a new report."""
        return self.send("/new/alzheimer-mtl/typed", TYPED | changes).request.path

    def batch(self, rules, files, **typed):
        return self.finished(self.send(f"/new/{rules}/spreadsheet", {"files": files, **typed}))

    def finished(self, page):
        deadline = time.monotonic() + 60
        while "<progress" in page.text and time.monotonic() < deadline:
            time.sleep(0.05)
            page = self.get(page.request.path)
        return page

    def ask(self, path, body=None):
        headers = {"Authorization": f"Bearer {self.gate.token}"}
        return self.client.open(path, method="POST" if body else "GET", json=body, headers=headers, base_url=ORIGIN)
