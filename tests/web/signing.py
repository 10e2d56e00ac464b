"""What a clinician does with their key, on a Playwright page."""

from playwright.sync_api import expect


def make_key(page, name, passphrase, vouched_by=None):
    """`vouched_by` is a name and its passphrase, for any key but the first."""
    page.get_by_role("link", name="Settings").first.click()
    page.get_by_role("link", name="Clinicians’ keys").click()
    page.get_by_role("link", name="Make a key").click()
    page.fill("#name", name)
    page.fill("#new_passphrase", passphrase)
    page.fill("#passphrase_again", passphrase)
    if vouched_by:
        give_key(page, *vouched_by)
    page.get_by_role("button", name="Make the key").click()
    expect(page.get_by_role("heading", name="The key is made")).to_be_visible()


def give_key(page, name, passphrase):
    page.select_option("#clinician", name)
    page.fill("#passphrase", passphrase)


def sign(page, name, passphrase):
    """On a report's page."""
    give_key(page, name, passphrase)
    page.get_by_role("button", name="Sign off").click()
    expect(page.get_by_role("status").filter(has_text=f"Signed by {name} (key ")).to_be_visible()


def unlock(page, name, passphrase):
    """An app that has keys starts locked."""
    expect(page.get_by_role("heading", name="Locked")).to_be_visible()
    give_key(page, name, passphrase)
    page.get_by_role("button", name="Unlock").click()
    expect(page.get_by_role("heading", name="Locked")).to_have_count(0)
