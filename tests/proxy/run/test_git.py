"""Git inside a run, and what comes out of it."""

import pytest

from proxy.landing.branch import create_branch
from proxy.workspace import git_head
from tests.support.project import IDENTITY
from tests.support.stepped_run import stepped
from tests.support.wire import until

pytestmark = pytest.mark.usefixtures("git")
COMMIT = "echo $0 >> a; git commit -qam inside"


def test_commits_stay_private_until_they_are_taken_as_a_branch(sandboxed):
    sandboxed.commit({"a": "a\n"})
    start, flag = sandboxed.sh("git rev-parse HEAD"), sandboxed.world.base / "ran"
    trap = f"git config core.fsmonitor 'touch {flag}'; git config uploadpack.packObjectsHook false"
    done = sandboxed.run(f"{COMMIT}; git gc -q; {COMMIT}; git rev-parse HEAD; {trap}")
    assert done.stderr.count("writegate land --task 1") == 1 and "made commits" in done.stderr
    assert sandboxed.sh("git rev-list --all") == start and sandboxed.pending()[0] == "a"
    for name, cause in {
        "main": "already",
        "a..b": "does not take",
        "HEAD": "does not take",
    }.items():
        assert cause in sandboxed.world.cli("branch", "--task", 1, name, status=1).stderr
    assert "2 commits ahead" in sandboxed.world.cli("branch", "--task", 1, "theirs").stdout
    assert sandboxed.sh("git rev-parse theirs HEAD; git status -s") == done.stdout + start
    sandboxed.sh("git fsck --no-dangling")
    assert not flag.exists()


def test_another_branch_is_taken_by_name_even_while_it_runs(project):
    project.commit({"a": "a\n"})
    shell = project.shell()
    for name in ("one", "two"):
        shell.do(
            f"git switch -qc {name}; echo {name} > a; git commit -qam {name}; git switch -q main"
        )
    assert "one, two" in project.world.cli("branch", "--task", 1, "x", status=1).stderr
    assert "branch one" in project.world.cli("branch", "--task", 1, "x", "--from", "two").stderr
    assert project.sh("git show x:a") == "two\n"


def test_a_linked_worktree_and_a_submodule_can_commit(sandboxed):
    sandboxed.sh(
        """git init -q lib; git -C lib commit -q --allow-empty -m lib
        git init -qb main main; cd main; echo a > a; git add a
        git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm start
        git worktree add -qb side ../root; cd ../root
        git -c protocol.file.allow=always submodule -q update --init""",
        sandboxed.world.base,
    )
    done = sandboxed.run(
        f"git status -sb; {COMMIT}; cd lib; git commit -q --allow-empty -m more; "
        "git log --format=%s"
    )
    assert done.stdout == "## side\nmore\nlib\n"
    assert "The command's commits in lib are kept" in done.stderr
    assert sandboxed.sh("git log --format=%s; git -C lib log --format=%s") == "start\nlib\n"
    sandboxed.world.cli("branch", "--task", 1, "theirs")
    assert sandboxed.sh("git log --format=%s theirs") == "inside\nstart\n"


def test_head_follows_the_person_until_the_command_commits(sandboxed):
    sandboxed.commit({"a": "a\n", "b": "b\n"})
    shell = sandboxed.shell()
    shell.do("echo theirs >> a; git add a")
    sandboxed.sh("git checkout -qb side; echo mine >> b; git commit -qam mine")
    state = "git status -sb; git log -1 --format=%s"
    until(lambda: shell.do(state) == "## side\nM  a\nmine\n", "HEAD to follow")
    shell.do("git commit -qm inside")
    sandboxed.sh("echo again >> b; git commit -qam again")
    until(lambda: "no longer follows yours" in shell.stderr, "the warning")
    until(lambda: shell.do("git log -1 --format=%s project/side || true") == "again\n", "the ref")
    assert shell.do("cat b; git log --format=%s") == "b\nmine\ninside\nmine\nstart\n"
    assert shell.end().count("no longer follows yours") == 1


@pytest.mark.parametrize(
    ("meanwhile", "afterwards"),
    [
        ("git add a", "true"),
        # This is how git writes the index that it read earlier.
        ("cp .git/index .git/index.lock", "mv .git/index.lock .git/index; git add a"),
    ],
)
def test_the_commands_git_can_write_the_index_while_head_follows(
    world, monkeypatch, meanwhile, afterwards
):
    world.env |= IDENTITY
    with stepped(
        world, {"a": "a\n", "b": "b\n"}, "git init -q; git add .; git commit -qm 1"
    ) as run:
        run.command("echo theirs >> a")
        run.person("echo mine >> b; git commit -qam mine")
        with monkeypatch.context() as patch:
            patch.setattr(git_head, "mark_skip_worktree", lambda *_: run.command(meanwhile))
            run.settle()
        run.command(afterwards)
        run.settle()
        run.command('test "$(git status -s; git log -1 --format=%s)" = "M  a\nmine"')


@pytest.mark.parametrize("is_finished", [False, True])
def test_a_resumed_task_can_commit_after_its_git_was_killed(project, is_finished):
    project.commit({"a": "a\n", "Cargo.lock": "kept\n"})
    locks = ".git/index.lock .git/HEAD.lock .git/refs/heads/main.lock"
    project.run(f"{COMMIT}; mkdir .git/a.lock; touch {locks}")
    if is_finished:
        project.approve_all()
    done = project.run(f"{COMMIT}; git log --format=%s; cat Cargo.lock", "--resume", 1)
    assert done.stdout == "inside\ninside\nstart\nkept\n"


def test_no_file_of_the_project_is_taken_for_a_lock_of_git(project):
    project.commit({"a": "a\n", "Cargo.lock": "kept\n", "refs/a.lock": "kept\n"})
    project.run("mkdir sub; echo 'gitdir: ..' > sub/.git; echo x > sub/x; echo more >> a")
    assert project.run("cat Cargo.lock refs/a.lock", "--resume", 1).stdout == "kept\nkept\n"


def test_a_branch_never_moves_a_head_that_has_no_commit_yet(project):
    project.run("git init -q; echo a > a; git add a; git commit -qm first")
    project.approve_all()
    project.sh("git init -qb main")
    assert "writegate land" in project.world.cli("branch", "--task", 1, "main", status=1).stderr
    assert "1 commit ahead" in project.world.cli("branch", "--task", 1, "theirs").stdout
    assert project.sh("git reset -q theirs; git status -sb") == "## main\n"


@pytest.mark.parametrize(
    "script",
    [
        f"git switch -qd; {COMMIT}; git tag v1; git switch -q main",
        f"git worktree add -qd ../tree; cd ../tree; {COMMIT}",
        f"{COMMIT}; echo b > a; git commit -qa --amend -m inside; git reset -q --hard @~",
    ],
    ids=["tagged", "linked", "reset"],
)
def test_a_commit_that_no_branch_holds_is_kept_too(world, script):
    world.env |= IDENTITY
    with stepped(world, {"a": "a\n"}, "git init -qb main; git add a; git commit -qm start") as run:
        run.command(script)
        assert run.end().record.repositories and not run.pending()
    assert create_branch(world.gate, run.task, "theirs").ahead == 1
    run.person('test "$(git log -1 --format=%s theirs)" = inside')
