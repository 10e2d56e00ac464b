import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from plainrule.workflows import output
from tests.cohorts import people, saved

# Presses Ctrl-C for the whole group, as a terminal does, when the first report is about to be written.
PRESSING = """
import os, signal
from plainrule.cli import main
from plainrule.workflows.recording import LogRecorder

signal.signal(signal.SIGINT, signal.default_int_handler)
LogRecorder.documents = lambda *_: os.killpg(0, signal.SIGINT)
main()
"""


@pytest.mark.skipif(not hasattr(os, "killpg"), reason="needs process groups")
def test_ctrl_c_among_workers_prints_one_word_and_leaves_a_sound_log(plainrule):
    command = [
        "report",
        "alzheimer-mtl",
        saved(people(64), "clinic.csv"),
        "-o",
        "out",
        "--format",
        "txt",
        "--jobs",
        "2",
    ]
    ended = subprocess.run(
        [sys.executable, "-c", PRESSING, *command], capture_output=True, text=True, start_new_session=True, timeout=120
    )
    assert [line for line in ended.stderr.splitlines() if line and not line.startswith("note:")] == ["Aborted!"]
    assert ended.returncode
    assert not Path("out").exists()
    plainrule("log", "verify")


def test_ctrl_c_waits_for_files_that_belong_together(tmp_path, monkeypatch, request):
    def write_and_press(path, content):
        path.write_text(content)
        signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    monkeypatch.setattr(output, "write_whole", write_and_press)
    with pytest.raises(KeyboardInterrupt):
        output.write_together({tmp_path / "a.rules": "rules", tmp_path / "a.card.html": "card"})
    assert (tmp_path / "a.card.html").read_text() == "card"
