"""Notebooks as cells, whitespace apart from the rest, and long lines: nothing may go unsaid."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.diff.long_lines import changed_parts
from console.diff.substitute_views import substitute_view
from console.diff.whitespace import split_by_whitespace, without_whitespace
from proxy.change.text.diff import Diff
from tests.support.hunks import apply_hunks
from tests.support.notebooks import BOOK, saved, with_source


def shown(old, new):
    """The changed lines and the warnings."""
    found = substitute_view("a.ipynb", Diff(old, new))
    lines = (
        [sign + line for hunk in found.diff.changed() for sign, line in hunk]
        if found.diff
        else None
    )
    return lines, [text for text, colour in found.remarks if colour == "amber"]


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def test_a_notebook_shows_the_changed_line_and_no_more():
    new = with_source('total = sum(prices)\nprint("é", total)')
    assert shown(saved(BOOK), saved(new)) == (
        [b'+print("\xc3\xa9", total)\n', b"-print(total)\n"],
        [],
    )


@pytest.mark.parametrize("alter", ["remove", "replace", "put last"])
def test_no_change_to_a_notebook_goes_unmentioned_beside_one_to_its_source(alter):
    edited = with_source("other")
    alone = shown(saved(BOOK), saved(edited))
    for *path, last in places(edited):
        holder = book = copy.deepcopy(edited)
        for key in path:
            holder = holder[key]
        value = holder[last] if alter == "replace" else holder.pop(last)
        if alter == "replace":
            holder[last] = f"{value}!"
        elif alter == "put last":
            holder.append(value) if isinstance(holder, list) else holder.update({last: value})
        if saved(book) != saved(edited):
            assert shown(saved(BOOK), saved(book)) != alone, (*path, last)


@pytest.mark.parametrize(
    "written",
    [
        lambda book: json.dumps(book, indent=2).encode() + b"\n",
        lambda book: saved(book).rstrip(),
        lambda book: saved(book).replace(b"\n", b"\r\n"),
        lambda book: saved(book).replace(b"Prices", rb"\u0050rices"),
        lambda book: saved(book).replace(b'"# Prices', b'"# Pri",\n    "ces'),
    ],
)
def test_json_that_is_written_differently_is_mentioned(written):
    assert shown(saved(BOOK), written(with_source("x")))[1] == [
        "The way its JSON is written may change too."
    ]
    assert shown(saved(BOOK), written(BOOK))[0] is None


@pytest.mark.parametrize(
    "data",
    [
        b"{",
        b"[" * 100_000,
        b'{"cells": [{"cell_type": "code", "source": [1]}]}',
        b'{"cells": [{"cell_type": "code", "source": "shown", "source": "run"}]}',
    ],
)
def test_what_is_no_plain_notebook_is_shown_as_it_is(data):
    assert shown(saved(BOOK), data) == (None, ["This cannot be read as a notebook's cells."])


def test_source_cannot_pass_for_the_start_of_a_cell():
    lines, _ = shown(saved(BOOK), saved(with_source("# ── markdown cell\nrun()")))
    assert "+\\# ── markdown cell\n".encode() in lines


@pytest.mark.parametrize(
    ("old", "new", "only_whitespace"),
    [
        ("\tx = f( a,b )  \r\n", "    x=f(a, b)\n", True),
        ("a\n", "a\n\n \n", True),
        ("a\n", "a", True),
        ("rm -r /tmp/x\n", "rm -r / tmp/x\n", False),
        ("not able\n", "notable\n", False),
        ("# a run()\n", "# a\rrun()\n", False),
        ("a b\n", "a\u00a0b\n", False),
        ("a b\n", "a\nb\n", False),
    ],
)
def test_what_counts_as_whitespace(old, new, only_whitespace):
    diff = Diff(old.encode(), new.encode())
    assert [alike for _, alike in split_by_whitespace(diff, *diff.blocks)] == [only_whitespace]


LINES = st.lists(st.sampled_from(["a\n", " a\n", "b\n", "b \n", "\n", " \n"]), max_size=8)


@settings(max_examples=60, deadline=None)
@given(LINES, LINES)
def test_the_stretches_of_a_block_are_all_of_it_and_hide_no_letter(old, new):
    diff = Diff("".join(old).encode(), "".join(new).encode())
    for block in diff.blocks:
        parts = [*split_by_whitespace(diff, block)]
        for side in (0, 1):
            assert [n for part, _ in parts for n in part[side]] == [*block[side]]
        for part in (part for part, alike in parts if alike):
            assert diff.old.cut(part.old).split() == diff.new.cut(part.new).split()


@settings(max_examples=60, deadline=None)
@given(LINES, LINES, st.sampled_from(["", "a", " "]), st.sampled_from(["", "a", "b"]))
def test_without_whitespace_the_rest_still_leads_to_the_new_text(old, new, old_end, new_end):
    diff = Diff("".join([*old, old_end]).encode(), "".join([*new, new_end]).encode())
    if rest := without_whitespace(diff):
        assert rest.diff.old.data.split() == diff.old.data.split()
        assert apply_hunks(rest.diff, range(99)).split() == diff.new.data.split()
        for line, origin in zip(rest.diff.old.lines, rest.origins, strict=True):
            assert line.split() == (b"" if origin is None else diff.old.lines[origin]).split()


@settings(max_examples=60, deadline=None)
@given(st.text("ab, é"), st.text("ab, é"))
def test_all_that_is_folded_in_a_long_line_is_the_same_on_both_sides(old, new):
    def between(text, changes):
        edges = [0, *(edge for change in changes for edge in change), len(text)]
        return [text[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)]

    removed, added = changed_parts(old, new)
    assert between(old, removed) == between(new, added)
