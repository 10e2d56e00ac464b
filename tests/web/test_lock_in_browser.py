"""The idle lock in real Chromium. The server is in this process, so that its clock can be moved."""

from threading import Thread

import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from plainrule import log
from plainrule.web import AppState
from plainrule.web.gate import LOOPBACK, AccessGate
from plainrule.web.server import create_app
from tests.web.clinic import TYPED
from tests.web.signing import give_key, make_key, sign, unlock
from tests.web.test_browser import chromium as chromium

KEY = "Duty radiologist", "synthetic words"
FORM = "/new/alzheimer-mtl/typed"


@pytest.fixture
def served(quick_keys):
    """The app's gate and lock."""
    server = make_server(LOOPBACK, 0, None, threaded=True)
    server.app = create_app(AppState(), gate := AccessGate(server.port))
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield gate, server.app.extensions["lock"]
    server.shutdown()
    server.server_close()


def opened(chromium, gate, **options):
    page = chromium.new_page(base_url=gate.origin, **options)
    page.goto(f"/?token={gate.token}")
    return page


def poll(page):
    """Has the page ask now, as it does when its tab is shown."""
    with page.expect_response("**/lock"):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def test_an_open_page_hides_its_patient_and_keeps_what_was_typed(chromium, served):
    gate, lock = served
    page = opened(chromium, gate)
    make_key(page, *KEY)
    page.goto(FORM)
    for key, text in TYPED.items():
        page.fill(f"#{key}", text)
    page.get_by_role("button", name="Make the report").click()
    page.get_by_role("link", name="Override").click()
    page.select_option("#outcome", "impression volume_not_low")
    page.fill("#reason", "Read by eye")
    page.keyboard.press("End")
    lock.last_used -= 14 * 60
    poll(page)
    assert lock.seconds_left > 14 * 60
    lock.last_used -= 14 * 60
    poll(page)
    assert lock.seconds_left <= 60
    lock.last_used -= 60
    poll(page)
    give_key(page, KEY[0], "wrong words")
    page.get_by_role("button", name="Unlock").click()
    expect(page.get_by_role("alert")).to_contain_text("not the passphrase")
    assert not any(text in page.content() for text in (TYPED["name"], TYPED["patient_id"]))
    unlock(page, *KEY)
    expect(page.locator("#reason")).to_have_value("Read by eye")
    give_key(page, *KEY)
    page.get_by_role("button", name="Override").click()
    sign(page, *KEY)
    assert (log.verify().problems, log.verify().signatures) == ((), 2)
    page.get_by_role("button", name="Lock").click()
    expect(page.get_by_role("heading", name="Locked")).to_be_visible()
    assert "Synthetic" not in page.content()
    page.close()


def test_with_scripts_off_the_page_goes_blank_and_a_form_is_kept(chromium, served):
    gate, lock = served
    log.enrol(*KEY)
    page = opened(chromium, gate, java_script_enabled=False)
    page.goto(FORM)
    for key, text in TYPED.items():
        page.fill(f"#{key}", text)
    lock.last_used = 0
    page.get_by_role("button", name="Make the report").click()
    unlock(page, *KEY)
    expect(page.locator("#name")).to_have_value(TYPED["name"])
    assert not list(log.search())
    lock.seconds = 3
    page.get_by_role("link", name="Past reports").click()
    expect(page.locator("h1")).to_be_hidden()
    page.close()
