"""Opens an installation's two menu entries as a desktop would, with a stand-in for the browser. Needs no network."""

import configparser
import os
import shlex
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path


def menu_command(action):
    entry = configparser.ConfigParser(interpolation=None)
    entry.read_string((Path.home() / f".local/share/applications/plainrule-{action}.desktop").read_text("utf-8"))
    return shlex.split(entry["Desktop Entry"]["Exec"].replace("\\\\", "\\").replace("%%", "%"))


def first_page():
    """The page at the address that the app hands to the browser."""
    browser, opened = Path("browser").absolute(), Path("opened.txt")
    browser.write_text('#!/bin/sh\nprintf %s "$1" >opened.partial && mv opened.partial opened.txt\n')
    browser.chmod(0o755)
    app = subprocess.Popen(menu_command("serve"), env=os.environ | {"BROWSER": "./browser"}, start_new_session=True)
    try:
        deadline = time.monotonic() + 120
        while not opened.exists() and time.monotonic() < deadline:
            time.sleep(0.2)
        opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
        return opener.open(opened.read_text(), timeout=60).read().decode()
    finally:
        os.killpg(app.pid, signal.SIGTERM)


checked = subprocess.run(menu_command("doctor"), input="\n", capture_output=True, text=True).stdout
if "examples pass" not in checked or "FAILED" in checked or "Press Enter to close" not in checked:
    sys.exit(f"Check plainrule said:\n{checked}")
if "synthetic" not in (page := first_page()):
    sys.exit(f"Start plainrule does not show the report that waits to be signed:\n{page}")
