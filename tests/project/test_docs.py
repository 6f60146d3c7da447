"""The docs' code runs, their links lead somewhere, and their generated parts match the code."""

import re
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from tests.project import generated_docs
from tests.project.support import ROOT

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]


def tokens_of(page):
    return MarkdownIt("js-default").parse((ROOT / page).read_text(encoding="utf-8"))


def python_blocks(page):
    """Each is padded, so that a traceback gives the page's line numbers."""
    fences = [token for token in tokens_of(page) if token.type == "fence" and token.info in ("python", "py")]
    return ["\n" * (fence.map[0] + 1) + fence.content for fence in fences]


def links(page):
    """Each local link, as a file and the heading in it, if any."""
    inline = [child for token in tokens_of(page) for child in token.children or ()]
    targets = [token.attrGet("href") or token.attrGet("src") for token in inline]
    local = [target.partition("#") for target in targets if target and "://" not in target]
    return {(((ROOT / page).parent / name).resolve() if name else ROOT / page, anchor) for name, _, anchor in local}


def linked_files(page):
    return {path for path, _ in links(page)}


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = [text.content for opening, text in pairwise(tokens_of(page)) if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if python_blocks(page)])
def test_a_pages_python_blocks_run_in_order_in_an_empty_folder(page, ws, monkeypatch):
    monkeypatch.chdir(ws)
    namespace = {"__name__": "__main__"}
    for block in python_blocks(page):
        exec(compile(block, ROOT / page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    assert [path for path in linked_files(page) if not path.exists()] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_headings(page):
    assert [(path.name, anchor) for path, anchor in links(page) if anchor and anchor not in anchors(path)] == []


def test_the_readme_lists_every_page():
    assert {ROOT / page for page in PAGES[1:]} - linked_files("README.md") == set()


def test_every_example_is_in_the_manual():
    assert set((ROOT / "examples").glob("*.py")) - set().union(*map(linked_files, PAGES)) == set()


@pytest.mark.parametrize("page", generated_docs.PARTS)
def test_generated_parts_have_not_drifted(page):
    written = (ROOT / page).read_text(encoding="utf-8")
    assert written == generated_docs.up_to_date(page), "run: python -m tests.project.generated_docs"
