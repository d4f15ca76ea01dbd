"""What goes around the gate becomes an entry of the history, with its diff and its undo."""

import signal
import subprocess
from contextlib import closing

import pytest

from proxy.history.activity import Activity
from tests.support.forking import Forked
from tests.support.wire import DEADLINE, until
from tests.support.world import numbered, snapshot

PROJECT = {".gitignore": ".env\n*.log\n", ".env": "KEY=1\n", "src/a.py": numbered(20), "b": "b\n"}


@pytest.fixture
def watch(world):
    """Starts watching, as a console does. What it returns waits for the next entry."""
    world.write(PROJECT)
    with closing(Activity(world.gate)) as activity:

        def next_entry():
            def polled():
                activity.poll()
                return activity.take_entries()

            (entry,) = until(polled)
            return entry

        yield lambda: activity.watch([str(world.root)]) or next_entry


def test_the_watch_command_keeps_a_burst_that_undo_takes_back(world, sh):
    world.write(PROJECT)
    before, streams = snapshot(world.root), ("stdin", "stdout", "stderr")
    pipes = dict.fromkeys(streams, subprocess.PIPE)
    process = Forked(["watch", "."], env=world.env, cwd=world.root, **pipes)
    with process.stdin, process.stdout, process.stderr:
        try:
            assert b"Watching" in process.stderr.readline()
            sh("rm -r src .env b")
            assert b"Kept as #1" in process.stderr.readline()
        finally:
            process.kill()
    assert process.wait(DEADLINE) == -signal.SIGKILL
    assert [checkpoint["occasion"] for checkpoint in world.json("checkpoints")] == ["watch"]
    assert world.json("log") == []
    assert "-line 20" in world.cli("log", "--outside", "--diff").stdout
    world.cli("undo", *(entry["id"] for entry in world.json("log", "--outside")))
    assert snapshot(world.root) == before


def test_a_rename_shows_as_one_even_if_the_file_changed_too(world, sh, watch):
    sh("mv b c; mv src/a.py src/z.py; echo more >> src/z.py", cwd=_saved(world))
    watch()
    (entry,) = world.json("log", "--outside")
    assert "rename from b\nrename to c\n" in entry["diff"]
    assert "rename from src/a.py\nrename to src/z.py\n" in entry["diff"]
    assert (entry["added"], entry["removed"]) == (1, 0)


def test_what_changed_while_nothing_watched_is_one_entry_without_the_gates_own(
    world, sh, agent, watch
):
    _saved(world)
    world.approved(agent, "write_file", path="gated", content="g\n")
    sh("echo 1 >> b; rm -r src")
    watch()
    (entry,) = world.json("log", "--outside")
    assert sorted(entry["paths"]) == [str(world.root / name) for name in ("b", "src")]
    assert entry["reason"] == "It changed while nothing watched."


def test_two_watchers_make_one_entry(world, sh, watch):
    next_entry = watch()
    with closing(Activity(world.gate)) as other:
        other.watch([str(world.root)])
        sh("echo 1 >> b")
        until(other.poll)
        assert next_entry().id == 1
        other.finish()
    assert len(world.json("log", "--outside")) == 1


@pytest.mark.parametrize(
    ("script", "path", "mark"),
    [
        ("echo x > .git/hooks/pre-commit", ".git/hooks/pre-commit", "git"),
        ("git config core.pager less", ".git/config", "git"),
        ("echo KEY=2 > .env", ".env", "secrets"),
    ],
)
@pytest.mark.slow_cases
def test_what_git_passes_over_is_shown_and_marked(world, sh, watch, git, script, path, mark):
    sh("git init -q")
    before, next_entry = snapshot(world.root), watch()
    sh(f"{script}; echo noise > run.log")
    entry = next_entry()
    assert entry.paths == (str(world.root / path),)
    assert mark in " ".join(map(str, entry.warnings)).lower()
    world.cli("undo", entry.id)
    sh("rm run.log")
    assert snapshot(world.root) == before


def test_an_undo_keeps_later_work_and_is_no_outside_change(world, sh, watch):
    next_entry = watch()
    sh("sed -i 's/^line 2$/two/' src/a.py")
    first = next_entry()
    sh("sed -i 's/^line 19$/mine/' src/a.py")
    next_entry()
    world.cli("undo", first.id)
    assert world.read("src/a.py").decode() == numbered(20, l19="mine")
    sh("echo 1 >> b")
    assert next_entry().paths == (str(world.root / "b"),)


def test_with_checkpoints_off_nothing_is_saved(world, sh):
    world.configure("checkpoints = false")
    world.write(PROJECT)
    with closing(Activity(world.gate)) as activity:
        activity.watch([str(world.root)])
        sh("echo 1 >> b")
        until(activity.poll)
        activity.finish()
    assert world.json("log", "--outside") == world.json("checkpoints") == []
    assert not list((world.state / "blobs").iterdir())


def _saved(world):
    world.cli("checkpoint", world.root)
    return world.root


def test_with_no_folder_the_watch_command_watches_the_git_project_that_it_is_in(world, sh, git):
    sh("git init -q; mkdir src")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = Forked(["watch"], env=world.env, cwd=world.root / "src", **pipes)
    with process.stdin, process.stdout, process.stderr:
        try:
            assert process.stderr.readline().decode() == f"writegate: Watching {world.root}.\n"
        finally:
            process.kill()
    process.wait(DEADLINE)
