"""One line for each real change, and whether it went through the gate."""

import errno
import json
import os
import shutil
import subprocess
from contextlib import closing
from itertools import count, takewhile

import pytest
from watchdog.observers.api import BaseObserver

from proxy.disk.watch import file_events
from proxy.gate import access
from proxy.history.activity import Activity
from tests.support.wire import until
from tests.support.world import WRITEGATE, edit

ALLOW_DOCS = '[[rule]]\naction = "allow"\npaths = ["*.md"]\n'


class Watch:
    def __init__(self, world, activity):
        self._root, self.activity, self._marks = world.root, activity, count()

    def lines(self):
        """All that has happened: a last write marks the end, since events keep their order."""
        mark, lines = self._root / f"mark-{next(self._marks)}", []
        mark.touch()
        until(lambda: lines.extend(self.activity.poll()) or any(n.path == str(mark) for n in lines))
        return [line for line in lines if line.path != str(mark)]

    def seen(self):
        return [
            f"{line.what} {os.path.relpath(line.path, self._root)}, {line.origin}"
            for line in self.lines()
        ]


@pytest.fixture
def watch(world):
    world.write({"a.txt": "a\n", "dir/b.txt": "b\n", ".git/HEAD": "", "build": None})
    world.write({".gitignore": "build/\n*.log\n"})
    with closing(Activity(world.gate)) as activity:
        activity.watch([str(world.root)])
        yield Watch(world, activity)


def test_an_approved_change_is_one_line_that_names_it(world, agent, watch):
    world.approved(agent, "edit_file", path="a.txt", edits=edit("a", "b"))
    world.approved(agent, "write_file", path="new/deep/c.txt", content="c")
    world.approved(agent, "move_file", source="dir", destination="lib")
    world.approved(agent, "delete_path", path="lib", recursive=True)
    world.cli("undo", 4)
    assert watch.seen() == [
        "modified a.txt, approved #1",
        "created new/deep/c.txt, approved #2",
        "moved lib, approved #3",
        "deleted lib, approved #4",
        "created lib, approved #5",
    ]


def test_what_nobody_looked_at_names_its_rule_or_grant(world, agent, watch):
    world.configure('[[rule]]\naction = "deny"\npaths = ["key"]\n' + ALLOW_DOCS)
    access.grant(world.gate, world.gate.agents.connected()[0].id, str(world.root / "dir"))
    for path in ("a.md", "dir/c.txt", "a.txt"):
        world.approved(agent, "write_file", path=path, content="new\n")
    assert [(line.route, line.origin) for line in watch.lines()] == [
        ("#1 by rule 2", "approved #1"),
        ("#2 by grant", "approved #2"),
        ("approved #3", "approved #3"),
    ]


def test_a_shells_changes_are_outside_the_gate(world, watch):
    script = "echo x >> a.txt; echo y >> a.txt; echo new > c.txt; mv dir lib; rm .gitignore"
    subprocess.run(script, shell=True, cwd=world.root, check=True)
    assert sorted(watch.seen()) == [
        "created c.txt, outside the gate",
        "deleted .gitignore, outside the gate",
        "modified a.txt, outside the gate",
        "moved lib, outside the gate",
    ]


def test_a_write_right_after_an_approved_one_is_not_taken_for_it(world, agent, watch):
    world.approved(agent, "write_file", path="a.txt", content="approved\n")
    world.write({"a.txt": "sneaked!\n"})
    assert set(watch.seen()) == {"modified a.txt, approved #1", "modified a.txt, outside the gate"}


def test_reads_temporary_files_and_what_git_ignores_are_hidden(world, agent, watch):
    agent.call("search_text", path=".", pattern="a")
    world.write({".git/ORIG_HEAD": "x", "build/out": "x", "dir/run.log": "x", ".a.txt.swp": "x"})
    world.write({"a.txt.tmp123": "saved by an editor\n"})
    (world.root / "a.txt.tmp123").replace(world.root / "a.txt")
    assert watch.seen() == ["modified a.txt, outside the gate"]


@pytest.mark.proof
def test_a_burst_is_reported_whole_or_as_lost(world, watch):
    for number in range(20_000):
        os.close(os.open(world.root / f"dir/{number}", os.O_CREAT))
    lines = []

    def accounted_for():
        lines.extend(watch.activity.poll())
        return len(lines) >= 20_000 or any("were lost" in line.problem for line in lines)

    until(accounted_for)
    paths = [line.path for line in lines if line.path]
    assert len(paths) == len(set(paths))


def test_past_its_buffer_the_watcher_says_that_events_were_lost(world, watch, monkeypatch):
    monkeypatch.setattr(file_events, "MAX_BUFFERED", 5)
    world.write({f"dir/{number}": "" for number in range(500)})
    until(lambda: any("Events were lost" in line.problem for line in watch.activity.poll()))


def test_the_systems_watch_limit_is_named(world, monkeypatch):
    # The limit is the whole machine's, so a test may not really use it up.
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(BaseObserver, "schedule", refuse)
    with closing(Activity(world.gate)) as activity:
        activity.watch([str(world.root)])
        (line,) = activity.poll()
    assert "fs.inotify.max_user_watches" in line.problem


def test_the_watch_command_follows_agents_roots(world):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*WRITEGATE, "watch", "--json"]
    with subprocess.Popen(command, env=world.env, cwd=world.base, **pipes) as process:
        try:
            assert "nothing until an agent connects" in process.stderr.readline()
            agent = world.serve()
            assert str(world.root) in process.stderr.readline()
            world.approved(agent, "write_file", path="a.txt", content="x")
            line = json.loads(process.stdout.readline())
        finally:
            process.kill()
    assert (line["what"], line["path"], line["change"]) == ("created", f"{world.root}/a.txt", 1)


def swapped(root):
    root.rename(root.with_name("old"))
    root.mkdir()


def made_anew(root):
    shutil.rmtree(root)
    root.mkdir()


def made_anew_under_a_shell(root):
    """The system says nothing of a deleted folder while some process is still in it."""
    inside = os.open(root, os.O_RDONLY)
    made_anew(root)
    return inside


def parent_swapped(root):
    root.parent.rename(root.parent.with_name("old"))
    root.mkdir(parents=True)


@pytest.mark.parametrize("replace", [swapped, made_anew, made_anew_under_a_shell, parent_swapped])
def test_a_root_that_is_replaced_is_said_to_be_and_is_watched_again(world, replace):
    root, lines = world.root / "parent/project", []
    world.write({"parent/project/.gitignore": "*.txt\n", "parent/project/a.txt": ""})
    with closing(Activity(world.gate)) as activity:
        activity.watch([str(root)])
        (root / "a.txt").write_text("ignored, by rules that will be gone")
        descriptor = replace(root)
        until(lambda: any(f"{root} was replaced" in line.problem for line in activity.poll()))
        (root / "b.txt").touch()
        until(lambda: lines.extend(activity.poll()) or f"{root}/b.txt" in [n.path for n in lines])
    if descriptor:
        os.close(descriptor)


def test_a_root_that_goes_and_comes_back_is_said_to(world, watch):
    def heard():
        lines.extend(watch.activity.poll())
        return [line.problem or f"{line.what} {line.path}" for line in lines]

    lines, away = [], world.base / "away"
    world.root.rename(away)
    until(lambda: f"deleted {world.root}" in heard())
    (away / "a.txt").write_text("this is not in the root")
    away.rename(world.root)
    until(lambda: f"created {world.root}" in heard())
    gone, _, back, _ = heard()
    assert f"{world.root} is gone" in gone
    assert f"{world.root} was replaced" in back
    world.write({"dir/b.txt": "new"})
    assert watch.seen() == ["modified dir/b.txt, outside the gate"]


def test_a_watch_limit_that_is_reached_later_is_named_once(world):
    # A user namespace has a limit of its own, so the machine's is neither changed nor used up.
    script = 'echo 5 > /proc/sys/user/max_inotify_watches && exec "$@"'
    limited = ["unshare", "--user", "--map-root-user", "sh", "-c", script, "sh"]
    if not shutil.which("unshare") or subprocess.run([*limited, "true"]).returncode:
        pytest.skip("needs a user namespace")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = [*limited, *WRITEGATE, "watch", world.root]
    with subprocess.Popen(command, env=world.env, **pipes) as process:
        try:
            assert "Watching" in process.stdout.readline()
            world.write({f"{number}/deep": None for number in range(20)} | {"last": ""})
            lines = list(takewhile(lambda line: f"{world.root}/last" not in line, process.stdout))
        finally:
            process.kill()
    (problem,) = [line for line in lines if "outside the gate" not in line]
    assert f"New folders under {world.root} are not watched" in problem
    assert "fs.inotify.max_user_watches" in problem
