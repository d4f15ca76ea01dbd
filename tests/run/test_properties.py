"""Seeded properties of a run, on a real disk. The test says when the supervisor looks."""

import itertools
import os
import shutil
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.gate import deciding
from proxy.gate.queue import refresh_queue
from proxy.run.run import Run
from tests.faults.size import FULL, unhurried
from tests.support.world import Symlink, numbered, snapshot, write_tree

pytestmark = [unhurried, pytest.mark.slow]
examples = settings(max_examples=3000 if FULL else 80)
_ROOTS = itertools.count()

START = {
    "a": numbered(6),
    "b": "b\n",
    "d/a": "da\n",
    "d/d/b": b"\0\1",
    "e": None,
    "l": Symlink("a"),
}
PATHS = st.lists(st.sampled_from("abdel"), min_size=1, max_size=3).map("/".join)
KNOWN = st.sampled_from([*START, "d", "d/d", "n", "e/n"]) | PATHS
CONTENTS = st.sampled_from([b"", b"b\n", b"one\r\ntwo", b"\0\xff", numbered(6, l2="x").encode()])
OPERATIONS = st.one_of(
    st.tuples(st.sampled_from(["write", "append", "replace"]), KNOWN, CONTENTS),
    st.tuples(st.sampled_from(["move", "move", "copy", "link", "hard-link"]), KNOWN, KNOWN),
    st.tuples(st.sampled_from(["remove", "folder", "touch"]), KNOWN, st.none()),
    st.tuples(st.just("mode"), KNOWN, st.sampled_from([0o700, 0o755, 0o750, 0o775])),
)


def perform(top, what, name, other):
    """What cannot be done fails alike in every tree."""
    path = Path(top, name)
    with suppress(OSError, RuntimeError):
        match what:
            case "write" | "append":
                with path.open("wb" if what == "write" else "ab") as file:
                    file.write(other)
            case "replace":
                path.with_name("temporary").write_bytes(other)
                path.with_name("temporary").replace(path)
            case "move":
                path.replace(Path(top, other))
            case "copy" if path.is_dir() and not other.startswith(name):
                shutil.copytree(path, Path(top, other), symlinks=True)
            case "copy":
                shutil.copy(path, Path(top, other))
            case "link":
                path.symlink_to(other)
            case "hard-link":
                os.link(path, Path(top, other), follow_symlinks=False)
            case "remove":
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            case "folder":
                path.mkdir(parents=True)
            case "touch":
                os.utime(path)
            case "mode":
                path.chmod(other)


@contextmanager
def running(world, files):
    """A run on a fresh project, with no command: the test writes in its copy."""
    write_tree(root := world.base / f"project{next(_ROOTS)}", files)
    run = Run(world.gate, str(root), ["test"], None, None, print, lambda _: nullcontext(print))
    try:
        with run.opened():
            yield run, root
    finally:
        if left := [entry.id for entry in world.queue()]:
            deciding.reject(world.gate, left, "test")


def approve_all(world):
    assert not refresh_queue(world.gate)
    if queue := world.queue():
        world.approve(*(entry.id for entry in queue))


def test_a_run_and_then_approval_equals_the_bare_run(world):
    decided = []

    @examples
    @given(
        st.lists(st.tuples(OPERATIONS, st.sampled_from(["", "", "look", "settle"])), max_size=14)
    )
    def check(operations):
        with running(world, START) as (run, root):
            bare = shutil.copytree(root, f"{root}-bare", symlinks=True)
            before = snapshot(root)
            for operation, then in operations:
                perform(bare, *operation)
                perform(run.copy.path, *operation)
                if then:
                    run.supervisor.step({""}, {""}, at_once=then == "settle")
                assert snapshot(run.copy.path) == snapshot(bare)
            assert not run.end(0).remains.unqueued and snapshot(root) == before
            assert world.queue() or snapshot(bare) == before
            decided.append(len(world.queue()))
            approve_all(world)
            assert snapshot(root) == snapshot(bare)

    check()
    assert max(decided) >= 5


FILES = ("a", "b", "d/c")
SLOTS = 6  # lines of each file that a side may change, far enough apart to merge
WRITES = st.tuples(
    st.sampled_from(["command", "command", "person"]),
    st.sampled_from([*FILES, "new"]),
    st.integers(0, SLOTS // 2 - 1),
)
TURNS = st.tuples(
    st.sampled_from(["approve", "reject", "look", "settle", "settle"]), st.integers(0, 9), st.none()
)


def lines_of(top):
    files = (content for _, content in snapshot(top).values() if content)
    return {line for content in files for line in content.decode().splitlines()}


def test_saves_and_decisions_meanwhile_lose_nothing_of_either_side(world):
    """Each side adds lines that are its own. All must reach the project, but for rejected ones."""
    seen = set()

    @examples
    @given(st.lists(WRITES | TURNS, min_size=4, max_size=20))
    def check(turns):
        with running(world, dict.fromkeys(FILES, numbered(SLOTS * 4))) as (run, root):
            owed, rejected = lines_of(root), set()
            for number, (what, which, slot) in enumerate(turns):
                if what in ("command", "person"):
                    top = root if what == "person" else run.copy.path
                    owed.add(
                        add_line(top, which, slot * 2 + (what == "person"), f"{what} {number}")
                    )
                    assert what == "person" or f"{what} {number}" not in lines_of(root)
                elif what in ("look", "settle"):
                    run.supervisor.step({""}, {""}, at_once=what == "settle")
                elif queue := world.queue():
                    refresh_queue(world.gate)
                    rejected |= decide(world, what, queue[which % len(queue)].id)
                    seen.add(what)
                assert {line for line in owed if line.startswith("person")} <= lines_of(root)
            for _ in range(2):
                run.supervisor.step({""}, {""}, at_once=True)
            live = snapshot(run.copy.path)
            assert not run.end(0).remains.unqueued
            approve_all(world)
            assert owed - rejected <= lines_of(root) and snapshot(root) == live

    check()
    assert seen == {"approve", "reject"}


def add_line(top, name, slot, line):
    if name == "new":
        write_tree(top, {f"new/{line}": f"{line}\n"})
        return line
    path, anchor = Path(top, name), f"line {slot * 4 + 2}\n"
    path.write_text(path.read_text().replace(anchor, f"{anchor}{line}\n"))
    return line


def decide(world, what, number):
    """Returns the lines that the person has turned down."""
    change = world.gate.changes.get(number)
    if change.state != "pending":
        return set()
    if what == "approve":
        world.approve(number)
        return set()
    deciding.reject(world.gate, [number], "test")
    ((was, now),) = [(each.was, each.now) for each in change.intent.transitions]
    before, after = ({*Path(f.source).read_text().splitlines()} if f else set() for f in (was, now))
    return after - before
