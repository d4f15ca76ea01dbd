"""Seeded properties of a run, on a real disk. The test says when the workspace is synced."""

import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.change.nodes import files_in
from proxy.disk.files import read
from proxy.gate import decisions, edit_proposal
from proxy.history import undo_applied
from proxy.queue import dependencies
from proxy.queue.pending import refresh_queue
from proxy.util.errors import Refusal
from proxy.workspace import free_space
from proxy.workspace.to_queue import earlier_states
from tests.faults.size import FULL
from tests.support.stepped_run import stepped
from tests.support.world import Symlink, numbered, snapshot

pytestmark = [pytest.mark.proof, pytest.mark.usefixtures("most_states")]
examples = settings(max_examples=3000 if FULL else 50)

START = {
    "a": numbered(6),
    "b": "b\n",
    "d/a": "da\n",
    "d/d/b": b"\0\1",
    "e": None,
    "l": Symlink("a"),
}
PATHS = st.lists(st.sampled_from("abdel"), min_size=1, max_size=3).map("/".join)
LIKELY = st.sampled_from([*START, "d", "d", "d/d", "n", "n", "e/n", "n/a", "n/d"])
KNOWN = st.integers(0, 4).flatmap(lambda chance: LIKELY if chance else PATHS)
CONTENTS = st.sampled_from([b"", b"b\n", b"one\r\ntwo", b"\0\xff", numbered(6, l2="x").encode()])
OPERATIONS = st.one_of(
    st.tuples(st.sampled_from(["write", "append", "replace"]), KNOWN, CONTENTS),
    st.tuples(st.sampled_from(["move", "move", "copy", "link", "hard-link"]), KNOWN, KNOWN),
    st.tuples(st.sampled_from(["remove", "folder", "touch"]), KNOWN, st.none()),
    st.tuples(st.just("mode"), KNOWN, st.sampled_from([0o700, 0o755, 0o750, 0o775])),
)


@pytest.fixture(params=[earlier_states.MOST_STATES, 1], ids=["piling-up", "replacing"])
def most_states(request, monkeypatch):
    """With 1, every later state replaces the one before it, whose record is deleted at once."""
    monkeypatch.setattr(earlier_states, "MOST_STATES", request.param)
    if request.param == 1:
        monkeypatch.setattr(free_space, "KEPT_CHANGES", 0)
        monkeypatch.setattr(free_space, "_GRACE_SECONDS", 0)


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


def test_a_run_and_then_approval_equals_the_bare_run(world):
    decided = []
    thens = st.sampled_from(["", "", "", "look", "look", "settle", "settle", "approve", "crash"])
    # Many operations cannot be done, so a short script would mostly change nothing.
    scripts = st.lists(st.tuples(OPERATIONS, thens), min_size=10, max_size=20)

    @examples
    @given(scripts, st.sampled_from([1000, 1000, 1]))
    def check(operations, max_pending):
        world.configure(f"max_pending = {max_pending}")
        with stepped(world, START) as run:
            bare = shutil.copytree(run.root, f"{run.root}-bare", symlinks=True)
            before = snapshot(run.root)
            for operation, then in operations:
                perform(bare, *operation)
                perform(run.workspace, *operation)
                if then == "approve" and (queue := world.queue()):
                    world.approve(queue[len(queue) // 2].id)
                    before = snapshot(run.root)
                elif then == "crash" and all(what != "hard-link" for (what, *_), _ in operations):
                    run.start()
                elif then in ("look", "settle"):
                    getattr(run, then)()
                assert snapshot(run.workspace) == snapshot(bare)
            assert not run.end().unreviewed.unqueued and snapshot(run.root) == before
            decided.append(len(world.queue()))
            run.approve_all()
            assert snapshot(run.root) == snapshot(bare)

    check()
    assert max(decided) >= 4


NUMBERS = st.integers(0, 11)
WORK = st.tuples(
    st.sampled_from(["command", "command", "person"]),
    st.sampled_from(["add_line", "add_line", "add_line", "add_file", "move"]),
    NUMBERS,
    NUMBERS,
)
DECISIONS = st.tuples(st.sampled_from(["approve", "reject", "edit", "undo", "hunk"]), NUMBERS)
LOOKS = st.tuples(st.sampled_from(["look", "settle", "settle", "settle", "crash"]))


def test_saves_and_decisions_meanwhile_lose_nothing_of_either_side(world):
    seen = set()
    files = {name: "".join(f"{name} {n}\n" for n in range(12)) for name in ("a", "d/b")}

    @examples
    @given(st.lists(WORK | WORK | DECISIONS | LOOKS, min_size=8, max_size=24))
    def check(turns):
        with stepped(world, files) as run:
            sides = Sides(run, seen)
            for what, *details in turns:
                getattr(sides, what)(*details)
            for _ in range(3):
                run.settle()
            live = snapshot(run.workspace)
            assert not run.end().unreviewed.unqueued
            assert not refresh_queue(world.gate)
            sides.apply(world.queue())
            assert sides.owed <= lines_of(run.root) and snapshot(run.root) == live

    check()
    assert seen >= {"approved", "rejected"}


class Sides:
    """Both only ever add lines, each unlike any other, and move files. So a line may go only by a
    decision against it, or by the approval of a conflict, which `approve --all` would refuse."""

    def __init__(self, run, seen):
        self._run, self._world, self._seen = run, run.world, seen
        self._names, self._applied = (f"{n}" for n in itertools.count()), []
        self.owed = lines_of(run.root)
        self.look, self.settle, self.crash = run.look, run.settle, run.start

    def command(self, *work):
        before = snapshot(self._run.root)
        self._work("command", self._run.workspace, *work)
        assert snapshot(self._run.root) == before

    def person(self, *work):
        self._work("person", self._run.root, *work)

    def _work(self, side, top, what, one, other):
        paths, name = sorted(top.rglob("*")), f"{side}-{next(self._names)}"
        files, folders = ([p for p in paths if p.is_dir() == kind] for kind in (False, True))
        folder = pick([top, *folders], other)
        if what == "add_file" or not files:
            (folder / name).write_text(f"{name}\n")
        elif what == "add_line":
            lines = (file := pick(files, one)).read_text().splitlines(keepends=True)
            file.write_text("".join([*lines[:other], f"{name}\n", *lines[other:]]))
        else:
            with suppress(OSError):  # not into itself
                pick(paths, one).rename(folder / name)
            return
        self.owed.add(name)

    def approve(self, which):
        if change := self._pending(which):
            group = dependencies.group_of(self._world.gate, [change.id])
            self.apply([self._world.gate.changes.entry(number) for number in group])

    def apply(self, entries, hunks=None):
        if not entries:
            return
        before = lines_of(self._run.root)
        self._applied.append(self._world.approve(*(e.id for e in entries), hunks=hunks).id)
        self._seen.add("approved")
        after = lines_of(self._run.root)
        if conflicts := [entry for entry in entries if entry.conflict]:
            assert all(entry.revision > 1 for entry in conflicts)
            self.owed -= before - after
            self.owed -= {line for line in self.owed - after if line.startswith("edit")}
        else:
            assert before <= after

    def hunk(self, which):
        change = self._pending(which)
        alone = change and dependencies.group_of(self._world.gate, [change.id]) == [change.id]
        if alone and change.plan.rewrite and all(change.plan.rewrite) and len(change.paths) == 1:
            self.apply([change], hunks=[1])
            self.owed -= added_by(change) - lines_of(self._run.root)

    def reject(self, which):
        if change := self._pending(which):
            decisions.reject(self._world.gate, [change.id], "test")
            self.owed -= added_by(change)
            self._seen.add("rejected")

    def edit(self, which):
        if (change := self._pending(which)) and change.plan.rewrite and not change.conflict:
            line = f"edit-{next(self._names)}"
            with suppress(Refusal):
                edited = edit_proposal.text_to_edit(change) + f"{line}\n".encode()
                edit_proposal.revise(self._world.gate, change, edited)
                self.owed.add(line)

    def undo(self, which):
        before = lines_of(self._run.root)
        with suppress(Refusal):
            if self._applied:
                undo_applied.undo(self._world.gate, [pick(self._applied, which)], "test")
        lost = before - lines_of(self._run.root)
        self.owed -= {line for line in lost if not line.startswith("person")}

    def _pending(self, which):
        refresh_queue(self._world.gate)
        queue = self._world.queue()
        return queue and self._world.gate.changes.get(pick(queue, which).id)


def pick(things, number):
    return things[number % len(things)]


def lines_of(top):
    files = (content for _, content in snapshot(top).values() if content)
    return {line for content in files for line in content.decode().splitlines()}


def added_by(change):
    def lines(nodes):
        files = (file for node in nodes for file in files_in(node))
        return {line for file in files for line in read(file).decode().splitlines()}

    each = change.intent.transitions
    return lines(t.now for t in each) - lines(t.was for t in each)
