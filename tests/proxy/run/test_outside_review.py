"""Work that the review does not show is listed, and can be included."""

import pytest

from proxy.frontend import outside_review
from proxy.gate import decisions
from proxy.run import recovery
from proxy.run.include import include
from tests.support.project import IDENTITY
from tests.support.stepped_run import stepped

pytestmark = pytest.mark.usefixtures("git")
FILES = {".gitignore": "out/\nnode_modules/\n.claude/\ndist/\n", "a": "a\n", "out/old": "old\n"}
COMMITTED = "git init -qb main; git add -A; git commit -qm start"


def listed(run):
    found = outside_review.of_task(run.world.gate, run.task)
    return [
        path[len(str(run.root)) + 1 :]
        for path in (*(f.path for f in found.files), *found.generated)
    ]


def test_a_finished_task_lists_its_work_and_a_path_can_be_included(sandboxed):
    sandboxed.commit(FILES)
    cli, home = sandboxed.world.cli, sandboxed.world.env["HOME"]
    said = sandboxed.run(
        """echo 1,2 > out/result.csv; mkdir out/many node_modules; echo x > node_modules/x
        for n in $(seq 12); do echo $n > out/many/$n; done; echo done > ~/report.md"""
    ).stderr
    assert (
        "days: out/many/ (12 files), out/result.csv. To add one: writegate include --task 1" in said
    )
    assert "finished: node_modules/." in said and f"{home}/report.md" in said
    assert (
        "nothing to review" in said and "out/result.csv  4 B" in cli("include", "--task", 1).stdout
    )
    place = cli("include", "--task", 1, "~/report.md", status=1).stderr.split()[-1].rstrip(".")
    assert sandboxed.sh(f"cat {place}; echo mine > out/old") == "done\n"
    assert "kept nothing at out/old" in cli("include", "--task", 1, "out/old", status=1).stderr
    cli("include", "--task", 1, "result.csv", cwd=sandboxed.root / "out")
    assert "out/result.csv" not in cli("include", "--task", 1).stdout
    assert sandboxed.run("cat out/result.csv out/many/1", "--resume", 1).stdout == "1,2\n1\n"
    assert sandboxed.pending() == ["out/result.csv"]
    cli("include", "--task", 1, "out")
    cli("approve", "--task", 1)
    assert sandboxed.sh("cat out/result.csv out/many/12 out/old") == "1,2\n12\nmine\n"


def test_an_environment_that_ignores_itself_is_one_generated_folder(world):
    world.env |= IDENTITY
    venv = {"env/.gitignore": "*\n", "env/pyvenv.cfg": "", "env/lib/a.py": "", "env/bin/a": ""}
    with stepped(world, FILES | venv, COMMITTED) as run:
        run.command("echo b > env/lib/b.py; echo b > env/bin/b; mkdir env/lib/__pycache__")
        outside = run.end().unreviewed.outside
        assert (outside.files, outside.generated) == ([], [str(run.root / "env")])


def test_a_path_of_a_live_task_is_included_as_the_command_leaves_it(world):
    world.env |= IDENTITY
    world.configure('max_file_size = "1KB"\n')
    with stepped(world, FILES, COMMITTED) as run:
        run.command(
            """mkdir dist; echo 1 > dist/app.js; echo 1 > dist/other.js; seq 1000 > large
            echo half > out/old; ln -s /etc/hostname out/link"""
        )
        run.settle()
        assert listed(run) == ["large", "out/link", "out/old", "dist"] and not run.pending()
        names = "dist/app.js", "large", "out/link", "out/old"
        assert not include(world.gate, run.task, [str(run.root / name) for name in names]).problems
        run.command("echo whole > out/old; echo b > a")
        run.settle()
        result = run.end()
        assert len(result.waiting) == 6 and not result.unreviewed.unqueued
        assert listed(run) == ["dist"]
        run.approve_all()
        run.person("grep -q whole out/old; test -L out/link; test $(ls dist) = app.js")
        assert (run.root / "large").stat().st_size > 1024


def test_a_worktree_in_an_ignored_folder_is_reviewed_and_can_commit(sandboxed):
    sandboxed.commit(FILES)
    sandboxed.sh("git worktree add -q .claude/worktrees/x; echo note > .claude/note")
    done = sandboxed.run(
        """cd .claude/worktrees/x; echo b > a; git commit -qam inside; git log --format=%s
        mkdir out; echo 1 > out/result; echo more >> ../../note"""
    )
    assert done.stdout == "inside\nstart\n" and sandboxed.pending() == [".claude/worktrees/x/a"]
    assert "days: .claude/note, .claude/worktrees/x/out/result." in done.stderr
    sandboxed.approve_all()
    assert sandboxed.sh("cd .claude/worktrees/x; cat a; git log --format=%s") == "b\nstart\n"


@pytest.mark.parametrize("there", [{}, {".claude/note": "note\n"}], ids=["new", "there"])
def test_a_worktree_that_the_command_makes_is_reviewed_by_its_own_rules(world, there):
    world.env |= IDENTITY
    with stepped(world, FILES | there, COMMITTED) as run:
        run.command("git worktree add -q .claude/worktrees/x")
        run.settle()
        run.command("cd .claude/worktrees/x; echo b > a; mkdir out; echo 1 > out/r; touch gone")
        run.settle()
        run.command("rm .claude/worktrees/x/gone")
        run.start()
        result = run.end()
        assert listed(run) == [".claude/worktrees/x/out/r"] and not result.unreviewed.unqueued
        run.approve_all()
        run.person('cd .claude/worktrees/x; test "$(cat a) $(ls -A | xargs)" = "b .gitignore a"')
        assert (run.root / ".claude/note").exists() == bool(there)


def test_a_worktree_reaches_the_queue_while_the_command_runs(project):
    project.commit(FILES | {".claude/note": "note\n"})
    shell = project.shell()
    shell.do("echo b > a")
    project.change("a")
    shell.do("git worktree add -q .claude/worktrees/x")
    project.change(".claude/worktrees/x/a")
    shell.do("git worktree remove .claude/worktrees/x; rmdir .claude/worktrees")
    shell.end()
    assert project.pending() == ["a"]


def test_an_approval_names_the_install_that_the_set_calls_for(world):
    files = {"pnpm-lock.yaml": "", "web/package.json": "{}", "api/uv.lock": "", "notes.txt": ""}
    with stepped(world, files) as run:
        run.command("echo 1 | tee -a web/package.json api/uv.lock requirements-dev.txt notes.txt")
        run.end()
        advice = world.cli("approve", "--task", run.task).stdout.splitlines()[1:]
    assert [line.partition("run ")[2] for line in advice] == [
        f"`pip install -r requirements-dev.txt` in {run.root}",
        f"`pnpm install` in {run.root}",
        f"`uv sync` in {run.root}/api",
    ]


@pytest.mark.parametrize("is_finished", [True, False])
def test_a_rejected_worktree_queues_nothing_on_resume(world, is_finished):
    world.env |= IDENTITY
    with stepped(world, FILES, COMMITTED) as run:
        run.command("echo b > a; git commit -qam b; git worktree add -q .claude/worktrees/x")
        run.command("cd .claude/worktrees/x; mkdir out; echo 1 > out/r")
        run.end()
        run.held.close()
        made = [entry.id for entry in world.queue() if ".claude" in entry.paths[0]]
        decisions.reject(world.gate, made, "test")
        if is_finished:
            run.approve_all()
            recovery.recover(world.gate, print)
        run.start()
        run.settle()
        assert not run.end().unreviewed.unqueued
        assert made and run.pending() == ([] if is_finished else [("a",)])
        run.command("cat .claude/worktrees/x/out/r")
