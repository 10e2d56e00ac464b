"""`plainrule serve` as its own process, in real Chromium."""

import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.clinic import COMMAND_LINE, LOW, NOT_LOW, SPREADSHEET, TYPED, stats_files

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    home = tmp_path_factory.mktemp("served")
    (home / "letterhead.toml").write_text('name = "Example Centre"')
    command = [sys.executable, "-m", "plainrule", "serve", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | {"PLAINRULE_HOME": str(home)}, **pipes) as process:
        try:
            address = process.stdout.readline().split()[-1]
            yield SimpleNamespace(address=address, origin=address.partition("/?")[0], home=home)
        finally:
            process.terminate()
        said = process.stdout.read()
    assert "Synthetic" not in said
    assert "fault" not in said


@pytest.fixture(scope="module")
def chromium(system):
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE_MS)
        yield playwright.chromium.launch(executable_path=system("chromium"), args=[*OFFLINE.split(), "--disable-sync"])


@pytest.fixture
def visit(chromium, served, monkeypatch):
    """Opens the app. Whatever is then done, no request leaves its origin or has a patient in its address."""
    monkeypatch.setenv("PLAINRULE_HOME", str(served.home))
    requests, complaints, contexts = [], [], []

    def open_app(**options):
        contexts.append(context := chromium.new_context(**options))
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", lambda request: requests.append(request.url))
        # A request that the page's own policy blocks is never made, and shows only here.
        context.on("console", lambda message: "422" in message.text or complaints.append(message.text))
        context.on("weberror", lambda error: complaints.append(str(error.error)))
        page = context.new_page()
        page.goto(served.address)
        page.get_by_role("link", name="New report", exact=True).click()
        return page

    yield open_app
    for context in contexts:
        context.close()
    assert len(requests) > 5
    assert [url for url in requests if not url.startswith(f"{served.origin}/") or re.search("Synth|/S-0", url)] == []
    assert complaints == []


def fill(page, **changes):
    page.get_by_role("link", name="Type the values for alzheimer-mtl").click()
    for key, text in (TYPED | changes).items():
        page.fill(f"#{key}", text)


def tab_to(page, selector):
    target = page.locator(selector)
    target.wait_for()
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.and_(page.locator(":focus")).count():
            return
    pytest.fail(f"the keyboard does not reach {selector}")


def test_from_form_to_signed_pdf_by_keyboard_with_scripts_off(visit, system, plainrule):
    page = visit(java_script_enabled=False, viewport={"width": 390, "height": 800})
    tab_to(page, "a[href*='alzheimer-mtl'][href$='typed']")
    page.keyboard.press("Enter")
    for key in sorted(TYPED, key="tool".__eq__):
        tab_to(page, f"#{key}")
        page.keyboard.type(TYPED[key])
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text(LOW)
    tab_to(page, "#clinician")
    page.keyboard.type("Duty radiologist")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Signed by Duty radiologist")
    tab_to(page, "a[href$='.pdf']")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    download.value.save_as(Path.cwd() / "signed.pdf")
    text = " ".join(subprocess.check_output([system("pdftotext"), "signed.pdf", "-"], text=True).split())
    assert all(part in text for part in ("Example Centre", "Synthetic Zoë", LOW, "13200", "Duty radiologist"))
    plainrule("log", "verify", "signed.pdf")


def test_dropped_stats_files_give_a_report(visit, data):
    page = visit()
    page.get_by_role("link", name="FreeSurfer files for alzheimer-mtl").click()
    page.wait_for_load_state()
    dragged = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const [name, text] of files) transfer.items.add(new File([text], name));
            return transfer;
        }""",
        [[path.name, path.read_text()] for path in stats_files(data)],
    )
    page.dispatch_event(".drop:has(#files)", "drop", {"dataTransfer": dragged})
    page.get_by_label("Patient id").fill("S-0100")
    page.get_by_label("Age").fill("72")
    page.get_by_role("button", name="Make the report").click()
    expect(page.locator(".verdict")).to_contain_text(NOT_LOW)
    expect(page.locator(".sheet")).to_contain_text(re.compile(r"19181\.7|19182"))


def test_a_batch_with_a_bad_row_ends_in_a_worklist(visit, tmp_path):
    (table := tmp_path / "list.csv").write_text(SPREADSHEET)
    page = visit(java_script_enabled=False)
    page.get_by_role("link", name="Many patients for alzheimer-mtl").click()
    page.set_input_files("#files", table)
    page.get_by_label("Measuring tool").fill("FreeSurfer 7.4")
    page.get_by_role("button", name="Make the reports").click()
    expect(page.locator("tbody a")).to_have_text(["gap", "low", "normal"])
    expect(page.locator("tbody tr").first).to_contain_text("Needed to settle it: right hippocampus")
    expect(page.locator("#unread")).to_contain_text("list.csv, row 4")


def test_a_double_click_and_a_reload_make_one_report_which_is_overridden(visit, plainrule):
    page = visit()
    fill(page, patient_id="S-0200")
    page.get_by_role("button", name="Make the report").dblclick()
    expect(page.locator(".verdict")).to_contain_text(LOW)
    page.reload()
    page.get_by_role("link", name="Override").click()
    page.get_by_label("Your result").select_option(label="Undetermined")
    page.get_by_label("Reason").fill("The patient moved")
    page.get_by_label("Clinician").fill("Duty radiologist")
    page.get_by_role("button", name="Override").click()
    expect(page.locator(".verdict")).to_contain_text("The patient moved")
    (line,) = plainrule("log", "list", "S-0200", "--json").stdout.splitlines()
    assert "impression is undetermined" in line


def test_every_page_fits_a_narrow_window_and_labels_its_fields(visit, served):
    page = visit(viewport={"width": 390, "height": 800})
    fill(page, patient_id="S-0300", name="Synthetic " + "Long" * 30)
    page.get_by_role("button", name="Make the report").click()
    page.wait_for_selector(".verdict")
    forms = [f"/new/dementia-volumetry/{way}" for way in ("typed", "freesurfer", "spreadsheet")]
    paths = ["/", "/new", *forms, "/reports", "/rules", "/rules/dementia-volumetry", "/rules/alzheimer-mtl/patients"]
    for address in [page.url, f"{page.url}/override", f"{page.url}/amend", *(served.origin + path for path in paths)]:
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") == 390, address
        fields = page.locator("input:not([type=hidden]), select, textarea")
        assert fields.evaluate_all("fields => fields.every(field => field.labels.length === 1)"), address
        # A rule file is shown in its author's words.
        assert not COMMAND_LINE.search(page.inner_text("body").partition("The rules in full")[0]), address
        assert "Synthetic" not in page.title()


def test_nodules_are_added_and_removed_by_keyboard_with_scripts_off(visit):
    page = visit(java_script_enabled=False, viewport={"width": 390, "height": 800})
    page.get_by_role("link", name="Type the values for ti-rads").click()
    page.fill("#patient_id", "S-0008")
    page.fill("#input-age", "50")
    tab_to(page, "button[value='add list-nodules']")
    page.keyboard.press("Enter")
    expect(page.locator("#list-nodules-2-id")).to_be_focused()
    for typed in ("left", "1.2", "Solid", "Hypo", "Wider", "Smooth"):
        page.keyboard.press("Control+A")
        page.keyboard.type(typed)
        page.keyboard.press("Tab")
    for focus in ("rim", "punctate"):
        tab_to(page, f"[name='list-nodules-2-input-foci'][value={focus}]")
        page.keyboard.press("Space")
    page.get_by_role("button", name="Remove nodule 1").press("Enter")
    expect(page.get_by_role("button", name="Add another nodule")).to_be_focused()
    assert page.locator("html").bounding_box()["width"] <= 390
    page.locator("#input-age").press("Enter")
    expect(page.get_by_role("row", name=re.compile("^left"))).to_contain_text("TR5")
    page.get_by_role("link", name="Amend").click()
    expect(page.get_by_role("checkbox", name="Punctate")).to_be_checked()
    page.get_by_role("checkbox", name="Punctate").uncheck()
    page.fill("#remark", "Comet tails")
    page.fill("#clinician", "Duty radiologist")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name=re.compile("^left"))).to_contain_text("TR4")


def test_back_and_a_change_of_tab_keep_what_was_typed(visit):
    page = visit()
    fill(page, patient_id="S-0400")
    page.get_by_role("link", name="FreeSurfer files").click()
    page.wait_for_selector("#files")
    expect(page.locator("#patient_id")).to_have_value("S-0400")
    page.get_by_role("link", name="Type the values").click()
    page.wait_for_url("**/typed*")
    with page.expect_response("**/drafts/*"):
        page.fill("#name", "Synthetic Later")
    page.get_by_role("link", name="Past reports").click()
    page.wait_for_url("**/reports")
    page.go_back()
    expect(page.locator("#name")).to_have_value("Synthetic Later")
    expect(page.locator("#input-left_amygdala")).to_have_value("1000")
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_the_first_page_shows_what_arrives_without_being_reloaded(visit, plainrule):
    page = visit()
    page.clock.install()
    page.get_by_role("link", name="Today").click()
    page.wait_for_selector("#work")
    plainrule("report", "egfr", "--set=id=S-0500", "--set=creatinine=1", "--format", "txt", "-o", "out")
    page.clock.run_for(3000)
    expect(page.locator("#unsigned")).to_contain_text("S-0500")
