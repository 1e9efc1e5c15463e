"""Links between the pages resolve, and so do the pages that the source and its messages name."""
import re

import pytest

from harness import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
SOURCE_FOLDERS = ("analyze arch cmake examples include packaging record schema scripts tests/e2e "
                  "util").split()


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    """As GitHub spells them."""
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def links(page):
    return re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page))


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_readme_lists_every_page():
    readme = ROOT / "README.md"
    listed = {ROOT / link.partition("#")[0] for link in links(readme)}
    assert set(PAGES) - listed == {readme}


def test_pages_named_in_the_source_exist():
    files = PAGES + [path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*")
                     if path.is_file() and path.suffix != ".pyc"]
    named = {(str(path.relative_to(ROOT)), link) for path in files for link in
             re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", path.read_text(errors="replace"))}
    assert any(name.endswith(".c") for name, _ in named)
    assert {(name, link) for name, link in named if not resolves(ROOT / "README.md", link)} == set()
