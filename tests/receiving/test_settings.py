"""The app's page for receiving, and the service that starts and stops with it."""

import socket

from plainrule.workflows.clinic.doctor import _receiving
from plainrule.workflows.clinic.receiving import status
from plainrule.workflows.clinic.receiving.settings import ReceivingSettings, saved
from tests.web.clinic import COMMAND_LINE, Visitor, beside, words

PAGE = "/settings/receiving"


def test_settings_that_cannot_work_are_not_saved_and_leave_the_service_as_it_was(tmp_path, archive):
    nurse = Visitor().enter()
    on = {"is_on": "yes", "watch": f'"{tmp_path}"'}
    with nurse.app.extensions["receiver"].running(), socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Receiving is off" in words(nurse.get(PAGE))
        wrong = nurse.send(PAGE, on | {"senders": "MR1@127.0.0.1\nMR2", "keep_days": "nan"})
        assert "AE@ADDRESS" in beside(wrong, "senders")
        assert beside(wrong, "keep_days") == "Write a number from 0 to 3650."
        assert "takes the PDF" in words(nurse.send(PAGE, {"pacs": archive.address, "edit": "test"}))
        assert saved() == ReceivingSettings()

        assert f"Receiving is on: watching {tmp_path}" in words(nurse.send(PAGE, on))
        busy = words(nurse.send(PAGE, {"senders": "MR1@127.0.0.1", "port": taken.getsockname()[1]}))
        assert "cannot be used" in busy
        assert not COMMAND_LINE.search(busy)
        assert "its full path" in words(nurse.send(PAGE, {"watch": "scans"}))
        assert (saved().senders, status.is_running()) == ([], True)
    assert _receiving().startswith("receiving is switched on, but is not running")


def test_the_app_opens_though_its_service_cannot_start_and_says_why():
    nurse = Visitor().enter()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ReceivingSettings(["MR1@127.0.0.1"], port=taken.getsockname()[1], is_on=True).save()
        with nurse.app.extensions["receiver"].running():
            assert "Receiving could not start" in words(nurse.get("/"))
