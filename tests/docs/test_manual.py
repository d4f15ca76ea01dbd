"""The manual matches the source, and its links lead somewhere."""

import re
from collections import Counter
from dataclasses import fields
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from proxy.change.records import ChangeSummary
from proxy.history.activity import ActivityLine
from tests.docs import pages
from tests.support.checkout import TOP


@pytest.mark.parametrize("page", pages.GENERATED, ids=lambda page: page.name)
def test_a_generated_page_is_up_to_date(page):
    assert page.read_text("utf-8") == pages.up_to_date(page), "Run `make docs`."


def test_the_json_page_has_every_field_that_is_printed_without_being_chosen():
    """`pending`, `log` and `watch` print all of a record, so a new field appears there unasked."""
    page = (TOP / "docs/reference/json.md").read_text("utf-8")
    names = [field.name for record in (ChangeSummary, ActivityLine) for field in fields(record)]
    assert [name for name in names if f"`{name}`" not in page] == []


def anchors_and_links(page):
    """Return the anchors that GitHub gives the page's headings, and the targets of its links."""
    tokens = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    anchors, links, seen = {""}, [], Counter()
    for before, token in pairwise(tokens):
        inline = token.children or ()
        links += [link for part in inline if (link := part.attrGet("href") or part.attrGet("src"))]
        if before.type == "heading_open":
            title = "".join(part.content for part in inline).lower()
            anchor = re.sub(r"[^\w -]", "", title).replace(" ", "-")
            anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return anchors, links


def broken_links(files):
    parsed = {page: anchors_and_links(page) for page in files}
    for page, (_, links) in parsed.items():
        for link in links:
            if (url := urlsplit(link)).scheme:
                continue
            target = (page.parent / unquote(url.path)).resolve() if url.path else page
            has_anchor = target not in parsed or unquote(url.fragment) in parsed[target][0]
            if not (target.exists() and has_anchor):
                yield f"{page.name}: {link}"


def test_no_link_is_broken():
    files = [path.resolve() for path in (*TOP.glob("*.md"), *TOP.glob("docs/**/*.md"))]
    assert files and list(broken_links(files)) == []


def test_a_missing_file_and_a_missing_anchor_are_found(tmp_path):
    page = tmp_path.resolve() / "a.md"
    page.write_text("# The `x` key\n\n[1](#the-x-key) [2](a.md#y) ![3](b.svg) `[4](c.md)`\n")
    assert list(broken_links([page])) == ["a.md: a.md#y", "a.md: b.svg"]
