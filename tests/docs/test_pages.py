import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, ROOT
from tests.docs.runner import FENCED, Reader

EVERY_PAGE = [path.relative_to(ROOT).as_posix() for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])]


def bring(stand_in, target, request):
    """Copies, so that no command can change the original."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if callable(stand_in):
        target.write_text(stand_in(request.getfixturevalue("data")), encoding="utf-8")
        return
    source = stand_in if isinstance(stand_in, Path) else request.getfixturevalue("data") / stand_in
    (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)


@pytest.mark.parametrize("page", PAGES)
def test_a_page_works_as_written(page, plainrule, system, request):
    for name, stand_in in PAGES[page].items():
        bring(stand_in, Path(name), request)
    Reader(plainrule, system).follow((ROOT / page).read_text(encoding="utf-8"), page)


def test_the_readme_quotes_the_built_in_rules(plainrule):
    quoted = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    assert set(quoted.splitlines()) - set(plainrule("show", "dementia-volumetry").stdout.splitlines()) == {
        "  ...",
        "    ...",
    }


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        address = urlsplit(link)
        target = page.parent / unquote(address.path) if address.path else page
        if not address.scheme and (
            not target.exists() or (address.fragment and address.fragment not in anchors(target))
        ):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", EVERY_PAGE)
def test_relative_links_resolve(page):
    assert broken_links(ROOT / page) == []


def test_a_link_to_no_file_or_no_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# What is `it`?\n[a](a.md#what-is-it) [b](b.md) [c](#gone) [d](https://example.org) `[e](e.md)`")
    assert broken_links(page) == ["b.md", "#gone"]
