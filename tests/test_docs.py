import re
from typing import get_args

import pytest

from greenroom.core.errors import ErrorKind
from tests.generated import DOCS, refreshed

ROOT = DOCS.parent
PAGES = [*ROOT.glob("*.md"), *DOCS.rglob("*.md"), *(ROOT / "examples").rglob("README.md")]


def links_of(page):
    """Each as a file and a heading's anchor, which may be empty."""
    found = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8"))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors_of(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose, re.M)}


@pytest.mark.parametrize("name", ["cli", "limits", "protocols"])
def test_generated_tables_are_current(name):
    page = DOCS / f"{name}.md"

    assert page.read_text("utf-8") == refreshed(page), "Run: python -m tests.generated"


def test_every_link_leads_to_a_file_and_its_heading():
    links = [(page, target, anchor) for page in PAGES for target, anchor in links_of(page)]

    dead = [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert (any(anchor for _, _, anchor in links), dead) == (True, [])


def test_every_page_is_in_the_index():
    listed = {target for index in (ROOT / "README.md", DOCS / "protocols.md") for target, _ in links_of(index)}

    assert [page.name for page in DOCS.rglob("*.md") if page.resolve() not in listed] == []


def test_every_kind_of_error_is_listed():
    page = (DOCS / "api.md").read_text("utf-8")

    assert [kind for kind in get_args(ErrorKind) if f"`{kind}`" not in page] == []


def test_the_architecture_names_only_files_that_exist():
    named = re.findall(r"`([\w/]+/(?:\w+\.\w+)?)`", (DOCS / "architecture.md").read_text())

    missing = [
        path
        for path in named
        if not any((base / path).exists() for base in (ROOT, ROOT / "src", ROOT / "src/greenroom"))
    ]
    assert (len(named) > 24, missing) == (True, [])


@pytest.mark.parametrize("path", ["A message", "A test", "A model call"])
def test_the_architecture_follows_each_path_in_at_most_eight_files(path):
    section = (DOCS / "architecture.md").read_text().partition(f"\n## {path}\n")[2].partition("\n## ")[0]

    assert 0 < len(re.findall(r"`[\w/]+\.py`", section)) <= 8
