"""After any sequence of shell operations, a restore gives the saved tree exactly."""

import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.change.tasks import Task
from proxy.checkpoints import capture, outside_changes
from proxy.history import undo_applied
from proxy.history.restore import Restoration
from proxy.queue.state import Gate
from proxy.review.file_list import steps_by_path
from proxy.review.partial_approval import Omission
from proxy.util.errors import Refusal
from tests.faults.size import FULL
from tests.support import systems
from tests.support.world import Symlink, numbered, snapshot, write_tree

pytestmark = pytest.mark.proof
START = {"a": numbered(9), "b": b"\0\1", "d/a": "da\n", "d/e/b": "", "e": None, "l": Symlink("d")}
NAMES = ["a", "b", "d", "e", "l", "n", "d/a", "d/e", "d/e/b", "e/a", "n/d", "é -\n", "\udcff"]
OPERATIONS = [
    "echo {word} > {one}",
    "echo {word} >> {one}",
    ": > {one}",
    "sed -i 1s/./{word}/ {one}",
    "cp -p {one} {one}.t && tr a-z A-Z < {one}.t > {one} && touch -r {one}.t {one}; rm {one}.t",
    "rm -rf {one}",
    "rm -rf {one}; mkdir {one}",
    "rm -rf {one}; echo {word} > {one}",
    "mkdir -p {one}/{other}",
    "mv {one} {other}",
    "rm -rf {other}; mv {one} {other}",
    "mv {one} t; mv {other} {one}; mv t {other}",
    "cp -a {one} {other}",
    "ln -sfn {other} {one}",
    "ln -f {other} {one}",
    "chmod {mode} {one}",
    "chmod -R {mode} {one}",
]
# Root may do anything. Anyone else needs to read and enter what is to be saved.
MODES = ["700", "755", "775", "1777", "u-w", "go-rwx", "g+s", *(["0", "444"] * systems.ROOT)]
names = st.sampled_from(NAMES).map(lambda name: shlex.quote(f"./{name}"))
operations = st.builds(
    str.format,
    st.sampled_from(OPERATIONS),
    one=names,
    other=names,
    word=st.sampled_from("xyz"),
    mode=st.sampled_from(MODES),
)
scripts = st.lists(operations, max_size=8)


def run(root, script):
    subprocess.run(["sh", "-c", "\n".join(script)], cwd=root, capture_output=True)
    return snapshot(root)


def _locks_nothing(operation):
    """A restore does not write in a folder that is read-only both then and now."""
    return {"u-w", "0", "444"}.isdisjoint(operation.split())


def scratch(base):
    base = Path(tempfile.mkdtemp(dir=base)).resolve()
    write_tree(base / "root", START)
    return Gate(str(base / "state")), str(base / "root")


@settings(max_examples=1500 if FULL else 40)
@given(scripts, scripts)
def test_a_restore_gives_the_saved_tree_and_its_undo_the_other(tmp_path, before, after):
    gate, root = scratch(tmp_path)
    capture.take(gate, root)  # so that the next one builds on a cache
    saved, checkpoint = run(root, before), capture.take(gate, root)
    outside_changes.record_burst(gate, root)
    changed = run(root, after)
    restoration = Restoration.of_checkpoint(gate, checkpoint.id)
    shown = restoration.preview()
    assert bool(shown.plan.steps) == (changed != saved)
    if shown.plan.steps:
        done = restoration.restore("test", shown)
        assert snapshot(root) == saved
        assert outside_changes.record_burst(gate, root) == []
        undo_applied.undo(gate, [done.id], "test")
        assert snapshot(root) == changed


@settings(max_examples=1500 if FULL else 40)
@given(*[st.lists(operations.filter(_locks_nothing), max_size=8)] * 2)
def test_in_an_ignored_folder_a_restore_only_adds_until_it_is_named(tmp_path, before, after):
    gate, root = scratch(tmp_path)
    write_tree(root, {".gitignore": "/notes/"})
    write_tree(notes := Path(root, "notes"), START)
    capture.take(gate, root)  # so that the next one builds on a cache
    saved, checkpoint = run(notes, before), capture.take(gate, root)
    changed = run(notes, after)

    def restored(*paths):
        restoration = Restoration.of_checkpoint(gate, checkpoint.id, paths)
        if (shown := restoration.preview()).plan.steps:
            restoration.restore("test", shown)
        return snapshot(notes)

    replaced = [f"{path}/" for path, (_, content) in changed.items() if content is not None]
    missing = {path: held for path, held in saved.items() if not path.startswith(tuple(replaced))}
    assert restored() == missing | changed
    assert restored("notes") == saved


@settings(max_examples=1500 if FULL else 40)
@given(st.lists(scripts, min_size=1, max_size=3))
def test_undoing_each_outside_entry_in_turn_gives_each_earlier_tree(tmp_path, bursts):
    gate, root = scratch(tmp_path)
    outside_changes.start_watching(gate, root)
    past = []
    for script in bursts:
        tree = snapshot(root)
        changed = run(root, script) != tree
        found = outside_changes.record_burst(gate, root)
        assert len(found) == changed
        past += [(entry.id, tree) for entry in found]
    for number, tree in reversed(past):
        undo_applied.undo(gate, [number], "test")
        assert snapshot(root) == tree
        assert outside_changes.record_burst(gate, root) == [], "an undo came through the gate"


@settings(max_examples=1500 if FULL else 40)
@given(scripts, st.randoms(use_true_random=False))
def test_taking_back_one_listed_path_after_another_gives_the_saved_tree(tmp_path, script, chance):
    gate, root = scratch(tmp_path)
    saved, checkpoint = snapshot(root), capture.take(gate, root)
    run(root, script)
    for _ in range(100):
        restoration = Restoration.of_checkpoint(gate, checkpoint.id)
        if not (listed := steps_by_path(restoration.since(by_file=True))):
            break
        for path in chance.sample(sorted(listed), len(listed)):
            only = {path: Omission(listed[path])}
            try:
                shown = restoration.preview(only)
            except Refusal as refusal:  # its folder's mode has to go back first
                assert str(refusal).endswith("is read-only.")
            else:
                assert shown.plan.steps, path
                restoration.restore("test", shown, only)
                break
    assert snapshot(root) == saved


@settings(max_examples=40)
@given(st.lists(st.lists(operations.filter(_locks_nothing), max_size=6), min_size=2, max_size=3))
def test_restoring_tasks_newest_first_gives_each_earlier_tree(tmp_path, commands):
    gate, root = scratch(tmp_path)
    past = []
    for script in commands:
        task = gate.tasks.add(Task(agent="a", roots=(root,), started=0)).id
        past.append((task, snapshot(root)))
        since = outside_changes.before_command(gate, root, task)
        run(root, script)
        outside_changes.after_command(gate, root, since, "sh", task, "a")
    for task, tree in reversed(past):
        restoration = Restoration.of_task(gate, task)
        if (shown := restoration.preview()).plan.steps:
            restoration.restore("test", shown)
        assert snapshot(root) == tree
