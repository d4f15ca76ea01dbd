"""Seeded properties of the whole gate, on a real disk."""

import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.change.intents import Append, Copy, Delete, Edit, Mkdir, Move, Write
from proxy.change.nodes import File
from proxy.change.records import Agent
from proxy.change.text.replacement import Replacement
from proxy.disk.read import file_contents, listing
from proxy.gate.session import Session
from proxy.history import undo_applied
from proxy.util.errors import EXPECTED
from tests.faults.size import FULL
from tests.support.world import Symlink, snapshot, write_tree

pytestmark = pytest.mark.proof
examples = settings(max_examples=5000 if FULL else 100)

PIECES = st.sampled_from([*"ab \t\n\n\r\f\0é\ufeff\u2028😀", "\r\n", "    ", "word"])
TEXTS = st.lists(PIECES, max_size=25).map("".join)
ENCODINGS = {"utf-8": b"", "utf-8-sig": b"", "utf-16": b"", "cp1252": b"", "UTF8": b"\xff\xc3"}


def session_for(world, **flags):
    return Session(world.gate, Agent(name="tester", roots=(str(world.root),)), flags)


def applied(world, session, intent):
    """None where the gate refuses it, or finds nothing to do."""
    try:
        change = session.propose("test", intent)
    except EXPECTED:
        return None
    return world.approve(change.id) if change.id else None


@st.composite
def files_and_edits(draw):
    text, encoding = draw(TEXTS), draw(st.sampled_from(list(ENCODINGS)))
    data = text.encode(encoding, errors="replace") + ENCODINGS[encoding]
    start = draw(st.integers(0, len(text)))
    quoted = text[start : start + draw(st.integers(1, 25))]
    replacement = st.builds(Replacement, st.just(quoted), TEXTS, st.booleans())
    content = TEXTS.map(lambda text: File.of(text.encode()))
    named = "cp1252" if encoding == "cp1252" else "utf-8"
    edit = st.builds(Edit, st.just("f"), st.tuples(replacement), st.just(named))
    others = st.builds(Append, st.just("f"), content) | st.builds(Write, st.just("f"), content)
    return data, [draw(edit), *draw(st.lists(others, max_size=1))]


def test_any_edit_then_undo_restores_the_bytes(world):
    session, file, undone = session_for(world), world.root / "f", []

    @examples
    @given(files_and_edits(), st.booleans())
    def check(case, at_once):
        data, intents = case
        file.write_bytes(data)
        history = []
        for intent in intents:
            before = file.read_bytes()
            if change := applied(world, session, intent):
                history.append((change.id, before))
            assert (file.read_bytes() != before) == bool(change)
        if at_once and file.read_bytes() != data:
            undo_applied.undo(world.gate, [number for number, _ in history], "test")
        for number, before in [] if at_once else reversed(history):
            undo_applied.undo(world.gate, [number], "test")
            assert file.read_bytes() == before
        assert file.read_bytes() == data
        undone.append(bool(history))

    check()
    assert sum(undone) > len(undone) / 3


SECRET = "nobody may read this"


def maze(world):
    """Links that lead in, out, out and in again, nowhere and in a circle."""
    return {
        "file": "inside",
        "dir/file": "inside",
        "dir/up": Symlink(".."),
        "dir/above": Symlink("../.."),
        "out": Symlink(str(world.outside)),
        "secret": Symlink("../outside/secret"),
        "dangling": Symlink("../outside/new"),
        "loop": Symlink("loop"),
        "sibling": Symlink("../root-sibling"),
    }


NAMES = [
    *("..", "..", ".", "", "file", "dir", "up", "above", "out", "secret", "dangling", "loop"),
    *("sibling", "root-sibling", "root", "outside", "state", "back", "new", "%2e%2e", "..\\"),
]


def paths(world):
    starts = st.sampled_from(["", "", "", "~/", f"{world.root}/", f"file://{world.root}/"])
    names = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3).map("/".join)
    return st.builds(str.__add__, starts, names)


def intents(world):
    path, content, yes = paths(world), st.just(File.of(b"written")), st.just(True)
    return st.one_of(
        st.builds(Write, path, content),
        st.builds(Append, path, content),
        st.builds(Edit, path, st.just((Replacement("read", "change"),))),
        st.builds(Mkdir, path),
        st.builds(Delete, path, yes),
        st.builds(Move, path, path, yes),
        st.builds(Copy, path, path, yes),
    )


def test_no_path_leaves_the_roots(world):
    """Links are moved and copied, too, between a proposal and its approval."""
    for folder in (world.outside, world.base / "root-sibling", world.state):
        write_tree(folder, {"secret": SECRET, "only-outside": "", "back": Symlink(str(world.root))})
    written = itertools.count()

    def beyond():
        found = snapshot(world.outside), snapshot(world.base / "root-sibling")
        return found, os.listdir(world.base), (world.state / "secret").read_text()

    before = beyond()

    @examples
    @given(st.lists(intents(world), min_size=4, max_size=8), paths(world), st.booleans(), st.data())
    def check(wishes, path, stage, data):
        shutil.rmtree(world.root)
        write_tree(world.root, maze(world))
        session, numbers = session_for(world, stage=stage), []
        for intent in wishes:
            with suppress(*EXPECTED):
                numbers += filter(None, [session.propose("test", intent).id])
        check_reads(session.scope(), path)
        for number in data.draw(st.permutations(numbers)):
            with suppress(*EXPECTED):
                world.approve(number)
                next(written)
        check_reads(session.scope(), path)
        session.close()
        assert beyond() == before
        assert SECRET.encode() not in {content for _, content in snapshot(world.root).values()}

    def check_reads(scope, path):
        with (
            suppress(*EXPECTED),
            scope.files.open(file_contents.regular_file(scope, path)[0]) as file,
        ):
            assert SECRET.encode() not in file.read()
        with suppress(*EXPECTED):
            folder = listing.folder(scope, path)
            assert Path(folder).is_relative_to(world.root)
            assert "only-outside" not in scope.files.entries(folder)

    check()
    assert next(written) > 50
