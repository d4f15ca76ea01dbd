"""A task's workspace keeps its work, and hands nothing on to the next task."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from proxy.change.nodes import File
from proxy.gate import decisions, startup
from proxy.run import recovery
from proxy.store import run_directory
from proxy.store.prune import saved_content
from proxy.store.prune.priority import DAY
from proxy.util.errors import Refusal
from proxy.util.units import KB
from tests.faults import tripwire
from tests.proxy.store.test_migration import run_old, second_release  # noqa: F401
from tests.support.project import IDENTITY, without_git
from tests.support.stepped_run import Stepped, stepped
from tests.support.wire import until
from tests.support.world import snapshot

FILES = {
    ".gitignore": "node_modules\nout\n",
    "src/a": "a\n",
    "src/b": "b\n",
    **{f"node_modules/{name}/index.js": f"{name}\n" for name in ("one", "two", "six", "ten")},
}
COMMITTED = "git init -qb main; git add -A; git commit -qm start; sleep .03"
WORK = (
    "echo more >> src/a; mkdir node_modules/new out; echo new > node_modules/new/index.js; "
    "mv node_modules/one node_modules/renamed; echo result > out/result; echo plan > ~/plan; "
    "git commit -qam inside; git tag v1; echo later >> src/b; git stash -q"
)
LOOK = "ls node_modules; cat out/result ~/plan; git log -1 --format=%s v1; git stash list | wc -l"
SEEN = ["new", "renamed", "six", "ten", "two", "result", "plan", "inside", "1"]


def next_task(run):
    following = Stepped(run.world, run.root)
    run.held.close()
    following.start()
    run.held.enter_context(following.held)
    return following


def age(folder, days):
    then = time.time() - days * DAY
    os.utime(Path(folder, run_directory.FINISHED), (then, then))


def test_resume_and_try_see_all_that_was_left(sandboxed, each_bubblewrap):
    world = sandboxed.world
    sandboxed.commit(FILES)
    sandboxed.run(WORK)
    spoil = "rm -r node_modules out ~/plan; git tag -d v1 >&2; git stash clear"
    tried = world.cli("try", "--task", 1, "--", "sh", "-ec", f"{LOOK}; {spoil}", cwd=world.root)
    assert tried.stdout.split() == SEEN
    assert sandboxed.run(LOOK, "--resume", 1).stdout.split() == SEEN

    sandboxed.approve_all()  # Only the generated folder goes with the end of the task.
    after = sandboxed.run(LOOK, "--resume", 1).stdout.split()
    assert after == ["one", "six", "ten", "two", *SEEN[5:]]


def test_a_task_keeps_one_path_and_its_work_even_if_it_queued_nothing(world):
    with stepped(world, FILES) as run:
        run.command("mkdir out; echo result > out/result; touch node_modules/new")
        first = run.workspace
        run.end()
        assert set(snapshot(first)) == {"out", "out/result"}
        run.start()
        assert run.workspace == first and (first / "out/result").read_text() == "result\n"
        assert (first / "src/a").exists() and not (first / "node_modules/new").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no change time, and no sandbox.")
def test_a_reused_workspace_holds_the_project_and_nothing_of_the_last_task(world):
    world.env |= IDENTITY
    with stepped(world, FILES, COMMITTED) as run:
        untouched = (run.workspace / "node_modules/ten/index.js").stat()
        run.command(
            f"""git commit -qm inside --allow-empty; cd node_modules
            echo TWO > two/index.js; touch -r {run.root}/node_modules/two/index.js two/index.js
            mv one x; mv six one; ln -s {world.outside} six; echo x > ten/extra; chmod 500 ten
            cd ..; echo A > src/a; touch -r {run.root}/src/a src/a; echo x > new"""
        )
        if sys.platform == "linux":
            os.setxattr(run.workspace / "src", "user.note", b"for the next task")
        run.end()
        world.cli("reject", "--all")
        run.person("echo B > src/b; rm -r node_modules/one; echo mine > node_modules/mine")
        second = next_task(run)
        assert without_git(snapshot(second.workspace)) == without_git(snapshot(run.root))
        assert sys.platform != "linux" or not os.listxattr(second.workspace / "src")
        second.command('test "$(git log --all --format=%s)" = start')
        reused = (second.workspace / "node_modules/ten/index.js").stat()
        assert (reused.st_ino, reused.st_ctime_ns) == (untouched.st_ino, untouched.st_ctime_ns)
        assert not snapshot(world.outside) and not second.end().waiting


def test_what_a_tried_task_installed_does_not_reach_the_next_task(sandboxed):
    sandboxed.commit(FILES)
    sandboxed.run("echo x > new; echo TWO > node_modules/two/index.js; touch node_modules/new")
    sandboxed.world.cli("try", "--task", 1, "--", "test", "-e", "node_modules/new")
    assert sandboxed.world.gate.runs.idle_folders()
    done = sandboxed.run("cat node_modules/two/index.js; ls . node_modules")
    assert "new" not in done.stdout and done.stdout.startswith("two\n")


def test_a_rule_hides_what_an_earlier_run_has_copied(world):
    deny = '[[rule]]\naction = "deny"\npaths = ["**/two", "**/b"]\n'
    with stepped(world, FILES, "sleep .03") as run:
        run.command("echo more >> src/a")
        run.end()
        for config, is_there in ((deny, False), ("", True)):
            world.configure(config)
            run.start()
            for path in ("src/b", "node_modules/two/index.js"):
                assert (run.workspace / path).exists() == is_there
            run.end()
            assert run.pending() == [("src/a",)]
        world.cli("reject", "--all")
        world.configure(deny)
        copied = snapshot(next_task(run).workspace)
        assert "src/a" in copied and not {"src/b", "node_modules/two"} & copied.keys()


def test_prune_counts_workspaces_and_takes_nothing_from_an_unfinished_task(world, monkeypatch):
    monkeypatch.setattr(saved_content, "_UNCLAIMED_SECONDS", -10)
    world.configure("checkpoints = false")
    with stepped(world, FILES) as unfinished:
        unfinished.command("echo more >> src/a")
        unfinished.end()
        finished = next_task(unfinished)
        finished.command("mkdir out; seq 100000 > out/result")
        folder = finished.end().record.folder
        finished.held.close()
        age(folder, 2)
        assert startup.prune(world.gate).kept > 500 * KB and world.gate.runs.idle_folders()

        world.configure("checkpoints = false\nkeep_size = 1")
        pruned = startup.prune(world.gate)
        assert pruned.workspaces == 2 and pruned.freed > 500 * KB
        assert world.gate.runs.folders() == [world.gate.runs.of_task(unfinished.task)]
        assert not world.gate.runs.idle_folders()

        # Only the saved content has the base for this merge.
        unfinished.person("echo mine > src/b")
        monkeypatch.setattr("proxy.workspace.sync.WorkspaceSync.step", lambda *_: None)
        unfinished.start()
        unfinished.command("rm src/b")
        assert not unfinished.end().unreviewed.unqueued
        assert [path for path, *_ in unfinished.pending()] == ["src/a", "src/b"]


def test_a_task_that_an_undo_put_back_does_not_expire(world):
    with stepped(world, FILES) as run:
        run.command("echo more >> src/a; mkdir out; echo result > out/result")
        folder = run.end().record.folder
        run.held.close()
        world.cli("reject", 1)
        world.cli("undo", 1)
        age(folder, 100)
        world.cli("prune")
        assert (run.workspace / "out/result").exists()
        world.cli("reject", "--all")
        recovery.recover(world.gate, print)
        assert not os.path.exists(folder)


def test_work_that_no_longer_fits_the_project_is_moved_aside_and_named(world, capsys):
    with stepped(world, FILES) as run:
        run.command("mkdir out; echo result > out/result")
        run.end()
        run.person("echo node_modules > .gitignore; mkdir out; echo mine > out/result")
        run.start()
        place = capsys.readouterr().out.partition("It is now at ")[2].partition(".\n")[0]
        assert Path(place, "result").read_text() == "result\n"
        assert (run.workspace / "out/result").read_text() == "mine\n" and not run.end().waiting


@pytest.mark.skipif(sys.platform == "win32", reason="Its launchers are programs, not scripts.")
def test_a_virtual_environment_leads_to_the_workspace_wherever_that_is(sandboxed):
    world, venv = sandboxed.world, sandboxed.root / ".venv"
    sandboxed.commit({".gitignore": ".venv\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (venv / "bin/tool").write_text(f"#!{venv}/bin/python\nimport sys; print(sys.prefix)\n")
    (venv / "bin/tool").chmod(0o755)
    done = sandboxed.run("echo x > new; .venv/bin/tool", "--no-sandbox")
    assert done.stdout == f"{world.gate.runs.of_task(1)}/tree/root/.venv\n"
    assert sandboxed.pending() == ["new"] and ".venv" not in done.stderr
    assert world.cli("try", "--task", 1, "--", "head", "-1", venv / "bin/tool").stdout == (
        f"#!{venv}/bin/python\n"
    )


@pytest.mark.skipif(sys.platform == "win32", reason="A file is sparse there only on request.")
def test_a_sparse_file_stays_sparse(world):
    sparse = "echo start > node_modules/disk; truncate -s 20G node_modules/disk"
    with stepped(world, FILES, f"{sparse}; echo end >> node_modules/disk") as run:
        with open(run.workspace / "node_modules/disk", "rb") as copy:
            assert copy.read(7) == b"start\n\0" and copy.seek(-5, os.SEEK_END)
            assert copy.read() == b"\0end\n" and os.fstat(copy.fileno()).st_blocks < 1000
        run.end()


def test_a_project_that_will_not_fit_is_refused_before_anything_is_copied(world, monkeypatch):
    def nearly_full(_):
        return type("Usage", (), {"total": 0, "free": 300 * KB})

    world.write({**FILES, "node_modules/large": "x" * 400 * KB})
    monkeypatch.setattr("shutil.disk_usage", nearly_full)
    monkeypatch.setattr("proxy.system.cloning.FileCopier.clone", lambda *_: False)
    monkeypatch.setattr("proxy.system.cloning.FileCopier.copy", pytest.fail)
    run = Stepped(world, world.root)
    with pytest.raises(Refusal, match=r"needs 4\d\d.* has 300.* to spare"), run.held:
        run.start()
    assert not world.gate.runs.folders()


@pytest.mark.skipif(sys.platform == "win32", reason="Writegate 0.2 could not run there.")
def test_what_0_2_left_under_runs_is_recovered_and_resumed(project, second_release):  # noqa: F811
    world = project.world
    project.commit({"a": "a\n", "b": "b\n", ".gitignore": "big\n"})

    def old_run(script):
        where = "--no-sandbox", "--root", project.root
        return run_old(world, second_release, "-m", "console", "run", *where, "sh", "-ec", script)

    assert not old_run("echo one >> a; git commit -qam inside; seq 300000 > big").returncode
    assert old_run("echo two >> b; kill -9 $PPID").returncode == -signal.SIGKILL
    until(lambda: len(world.json("pending")) == 2, "recovery")
    assert world.cli("include", "--task", 1).stdout.startswith("big ")
    assert project.run("git log --format=%s", "--resume", 1).stdout == "inside\nstart\n"
    project.approve_all()
    assert (world.read("a"), world.read("b")) == (b"a\none\n", b"b\ntwo\n")


def kill_at_folder_step(number, note, call=""):
    steps = count()

    def step(_, what):
        if call in what and ("/runs/" in what or "/idle/" in what) and next(steps) == number:
            note.write_text(what)
            tripwire.kill(what)

    tripwire.at_every_step(step)


@pytest.mark.proof
@pytest.mark.parametrize("state", ["finished", "unfinished"])
def test_a_kill_while_resuming_or_retiring_loses_nothing_and_passes_nothing_on(project, state):
    world, note = project.world, project.world.base / "step"
    world.write({".gitignore": "node_modules\nout\n", "node_modules/a": "a\n"})
    queued = "echo new > new" if state == "unfinished" else ":"
    project.run(f"mkdir out; echo result > out/result; {queued}")
    for number in count():
        kill = partial(kill_at_folder_step, number, note)
        done = project.run("echo theirs > node_modules/a", "--resume", 1, prepare=kill, status=None)
        until(lambda: not recovery.recover(world.gate, print) and not project.unrecovered(), "it")
        kept = Path(world.gate.runs.of_task(1), "tree/root/out/result")
        assert kept.read_text() == "result\n", note.read_text()
        assert project.pending() == ["new"] * (state == "unfinished"), note.read_text()
        following = Stepped(world, project.root)
        with following.held:
            following.start()
            assert snapshot(following.workspace) == snapshot(project.root), note.read_text()
            following.end()
        if done.returncode == 0:
            break
    assert number > 20


@pytest.mark.proof
@pytest.mark.parametrize("state", ["committed", "away"])
def test_a_kill_lets_none_of_the_persons_files_into_a_task_that_does_not_follow(project, state):
    """Each round goes on from what the last kill left, so a later round checks that too."""
    world, note, ran = project.world, project.world.base / "step", project.world.base / "ran"
    project.commit({"a": "a\n", "b": "b\n"})
    if state == "committed":
        project.run("echo own >> a; git commit -qam inside")
        project.approve_all()
        project.sh("echo saved >> b")
    else:
        project.sh("git switch -qc other; echo saved >> b; git commit -qam b; git switch -q main")
        project.run("echo own >> a")
        project.sh("git switch -q other")
    waiting = project.pending()
    for number in count():
        recovery.recover(world.gate, print)
        ran.unlink(missing_ok=True)
        kill = partial(kill_at_folder_step, number, note, "os.rename")  # Each saves a record.
        done = project.run(f"cat a b > new; : > {ran}", "--resume", 1, prepare=kill, status=None)
        until(lambda: not recovery.recover(world.gate, print) and not project.unrecovered(), "it")
        assert project.pending() == waiting + ["new"] * ran.exists(), note.read_text()
        if ran.exists():
            new = world.gate.changes.get(project.change("new").id)
            assert new.whole_file[1] == File.of(b"a\nown\nb\n"), note.read_text()
            decisions.reject(world.gate, [new.id], "test")
        if done.returncode == 0:
            break
    assert number > 8
    if state == "committed":
        assert (
            project.run("git status -s; git log -1 --format=%s", "--resume", 1).stdout == "inside\n"
        )
    else:
        project.sh("git switch -q main")
        project.approve_all()
    assert world.read("a") == b"a\nown\n"
