"""Resuming a task, finding the work of a run that was killed, and what is kept."""

import signal
from functools import partial

import pytest

from proxy.workspace.sync_state import SyncState
from tests.faults import tripwire
from tests.proxy.run.test_rules import ALLOW
from tests.support.terminal import Terminal
from tests.support.wire import until
from tests.support.world import numbered


def test_resume_goes_on_from_the_set_and_the_commits(sandboxed):
    sandboxed.commit({"a": "a\n", "old": "old\n"})
    sandboxed.run("echo one >> a; git mv old new; git commit -qam one; echo x > refused")
    sandboxed.world.cli("reject", sandboxed.change("refused").id)
    sandboxed.world.write({"mine": "mine\n"})
    script = "ls; cat a; git log --format=%s; echo two >> a"
    done = sandboxed.run(script, "--resume", 1, cwd=sandboxed.world.outside)
    assert done.stdout.split() == ["a", "new", "a", "one", "one", "start"]
    assert {entry.task for entry in sandboxed.world.queue()} == {1}
    sandboxed.approve_all()
    assert sandboxed.world.read("a") == b"a\none\ntwo\n"
    sandboxed.world.cli("branch", "--task", 1, "theirs")
    assert sandboxed.run("git log --format=%s", "--resume", 1).stdout.split() == ["one", "start"]


def test_only_a_run_that_has_ended_can_be_resumed(project):
    project.shell()
    assert "still running" in project.run("true", "--resume", 1, status=1).stderr
    project.world.serve("--stage").call("write_file", path="f", content="x")
    assert "not made by `writegate run`" in project.run("true", "--resume", 2, status=1).stderr


def test_after_kill_9_the_work_is_found_and_no_rule_applies_it(sandboxed):
    world = sandboxed.world
    world.configure(ALLOW)
    sandboxed.commit({"a": numbered(20)})
    shell = sandboxed.shell()
    shell.do("echo early > early")
    # A change that is queued but not yet recorded would be queued anew, and so come later.
    early, (folder,) = sandboxed.change("early"), world.gate.runs.folders()
    until(lambda: SyncState.load(folder).last_id == early.id)
    shell.signal(signal.SIGSTOP)
    shell.do("sed -i s/line.2$/theirs/ a; echo late > late; git commit -qam inside")
    shell.kill()
    world.write({"a": numbered(20, l18="mine")})
    assert "Task 1 was cut short" in world.cli("pending").stderr
    assert sandboxed.pending() == ["early", "a", "late"] and not world.cli("pending").stderr
    sandboxed.approve_all()
    assert world.read("a").decode() == numbered(20, l2="theirs", l18="mine")
    world.cli("branch", "--task", 1, "theirs")


def test_after_kill_9_all_that_the_review_lacks_is_named(sandboxed, overlays):
    many = {f"node_modules/p{n}": "" for n in range(600)}
    sandboxed.commit({".gitignore": "node_modules\n", **many})
    shell = sandboxed.shell()
    shell.do("touch node_modules/new ~/plan.md; mkfifo pipe; git commit -qm x --allow-empty")
    shell.kill()
    told = sandboxed.world.cli("pending").stderr
    for words in ("node_modules/", "plan.md", "pipe was not queued", "land --task 1"):
        assert words in told


@pytest.mark.new_interpreter
def test_an_open_console_finds_the_work_of_a_killed_run(sandboxed):
    with Terminal(env=sandboxed.world.env) as console:
        until(sandboxed.world.gate.presence.console_is_open)
        shell = sandboxed.shell()
        shell.do("echo early > early")
        sandboxed.change("early")
        shell.signal(signal.SIGSTOP)
        shell.do("echo late > late")
        shell.kill()
        sandboxed.change("late")
        console.shows("cut short")


def test_with_no_sandbox_a_command_that_outlives_the_kill_keeps_its_copy(project):
    shell = project.shell()
    shell.signal(signal.SIGKILL)
    shell.process.wait()  # Until it has ended, it holds its workspace.
    shell.do("echo one > one")
    project.world.cli("pending")
    assert project.pending() == ["one"]
    shell.do("echo two > two")
    shell.kill()
    until(lambda: len(project.world.json("pending")) == 2, "the later work")
    project.approve_all()
    assert not project.kept()


def test_work_waits_for_a_project_or_a_config_that_is_not_there_yet(project):
    world, away = project.world, project.world.base / "away"
    done = project.run(f"echo x > f; mv {project.root} {away}", status=1)
    assert "is gone. It is kept in" in done.stderr
    assert "is gone" in world.cli("pending").stderr and not world.cli("pending").stderr
    away.rename(project.root)
    world.configure("[[rule")
    assert "The config is broken. It is kept in" in world.cli("pending").stderr
    world.configure("")
    assert "Its work is queued: 1 change" in world.cli("pending").stderr
    assert project.pending() == ["f"]
    project.approve_all()
    assert not project.kept()


@pytest.mark.proof
def test_a_kill_at_any_step_loses_nothing_and_doubles_nothing(project):
    world, note = project.world, project.world.base / "step"
    for number in range(1000):
        world.write({"a": "a\n"})
        (ran := world.base / "ran").unlink(missing_ok=True)
        kill = partial(tripwire.at_step, number, tripwire.kill, note)
        done = project.run(f"echo b >> a; echo new > new; : > {ran}", prepare=kill, status=None)
        until(lambda: world.cli("pending") and not project.unrecovered(), "recovery")
        assert project.pending() == ["a", "new"] * ran.exists(), note.read_text()
        world.cli("reject", "--all")
        assert not project.kept(), note.read_text()
        if done.returncode == 0:
            break
    assert number > 20


@pytest.mark.parametrize("damage", ["", '{"task": "one"}'])
def test_a_run_whose_state_file_is_damaged_keeps_its_files(project, damage):
    world, away = project.world, project.world.base / "away"
    project.run(f"echo work > f; mv {project.root} {away}", status=1)
    away.rename(project.root)
    (folder,) = (world.state / "runs").iterdir()
    (folder / "run.json").write_text(damage)
    assert f"kept in {folder / 'tree'}" in world.cli("pending").stderr
    assert not world.cli("pending").stderr
    assert [file.read_text() for file in (folder / "tree").rglob("f")] == ["work\n"]
    world.configure("keep_days = 0")
    world.cli("pending")
    assert not folder.exists()


def test_what_is_kept_goes_after_keep_days(project):
    project.run("mkfifo pipe")
    project.world.cli("prune")
    assert project.kept()
    project.world.configure("keep_days = 0")
    project.world.cli("prune")
    assert not project.kept()
