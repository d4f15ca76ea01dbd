"""A checkpoint saves git's history, and a restore only ever adds to a repository."""

import os
import shutil

import pytest

from proxy.checkpoints import capture, outside_changes
from proxy.disk.scan import file_saver, git_history
from proxy.history import undo_applied
from proxy.history.restore import Restoration
from tests.support.world import snapshot

WORK = """echo 1 > a; git add a; git commit -qm one; git tag -am tagged v1; git branch packed
    git gc -q; echo 2 > a; git commit -qam two; git checkout -qb side; echo 3 > a
    git commit -qam three; git checkout -q main; echo 4 > a; git stash -q"""
STATE = "git fsck --no-dangling; git for-each-ref; git stash list; git status --porcelain --branch"


@pytest.fixture(params=["", "--object-format=sha256", "--ref-format=reftable"])
def any_repository(request, world, sh, git):
    if "reftable" in request.param:
        request.getfixturevalue("new_git")
    sh(f"git init -qb main {request.param}; {WORK}")
    return request.param


@pytest.fixture
def repository(sh, git):
    sh(f"git init -qb main; {WORK}")


def take(world):
    return capture.take(world.gate, str(world.root)).id


def restore(world, *paths):
    """Returns what it says of each repository."""
    restoration = Restoration.of_checkpoint(world.gate, 1, paths)
    if (shown := restoration.preview()).plan.steps:
        restoration.restore("test", shown)
    return restoration.comparisons[0].history.reports


def git_dir(world):
    return snapshot(world.root / ".git")


@pytest.mark.slow_cases
def test_a_deleted_repository_comes_back_whole(world, sh, save, any_repository):
    before, number = sh(STATE), save()
    shutil.rmtree(world.root)
    assert ".git is gone" in (diff := world.cli("diff", number)).stderr
    result = world.cli("restore", number, "--yes")
    assert ".git/" not in diff.stdout + result.stdout and "brings it back" in result.stderr
    assert sh(STATE) == before
    assert "Nothing has changed" in world.cli("restore", number).stdout


@pytest.mark.parametrize(
    "damage", ["rm -rf .git/*", "cd .git; rm -rf objects refs packed-refs reftable index"]
)
@pytest.mark.slow_cases
def test_a_gutted_repository_is_completed(world, sh, any_repository, damage):
    before = sh(STATE)
    take(world)
    sh(damage)
    restore(world)
    assert sh(STATE) == before


@pytest.mark.slow_cases
def test_deleted_refs_come_back_and_nothing_else_in_it_changes(world, sh, save, any_repository):
    main, side = sh("git rev-parse main side").split()
    number = save()
    sh("""git branch -qD side packed; git stash clear; git reset -q --hard v1; git branch mine
        echo staged > s; git add s; git reflog expire --expire=now --all; git gc -q --prune=now""")
    before = git_dir(world)
    said = world.cli("restore", number, ".git", "--yes").stderr
    assert git_dir(world).items() >= before.items()
    assert f"main was at {main[:12]}" in said
    assert sh(f"git fsck --no-dangling; git show {main}:a {side}:a") == "2\n3\n"
    if "reftable" in any_repository:
        assert f"refs/heads/side {side}" in said
    else:
        assert sh("git show side:a packed:a stash:a; git stash list | wc -l") == "3\n1\n4\n1\n"


def test_after_gc_there_is_nothing_to_restore(world, sh, any_repository):
    take(world)
    sh("git gc -q")
    assert not Restoration.of_checkpoint(world.gate, 1).preview().plan.steps


def test_a_missing_index_is_rebuilt_from_head_as_it_is_now(world, sh, repository):
    take(world)
    sh("echo b > b; git add b; git commit -qm later; rm .git/index")
    restore(world, ".git")
    assert sh("git status --porcelain; git ls-files") == "a\nb\n"


def test_a_new_repository_in_its_place_gets_the_old_history(world, sh, repository):
    before = sh(STATE)
    take(world)
    sh("rm -rf .git; git init -qb main")
    restore(world)
    assert sh(STATE) == before


@pytest.mark.parametrize("damage", ["rm -rf .git", "rm -rf .git/[A-Zc-z]*; mkdir .git/hooks"])
def test_undoing_a_restore_never_removes_history(world, sh, repository, damage):
    take(world)
    sh(f"{damage}; echo mine > a")
    restore(world)
    sh("git branch builds-on-it side; git status")
    before = git_dir(world)
    undo_applied.undo(world.gate, [1], "test")
    assert (world.read("a"), git_dir(world)) == (b"mine\n", before)


def test_a_ref_is_not_added_where_another_is_in_the_way(world, sh, repository):
    sh("git branch one/two")
    take(world)
    sh("git branch -qD side one/two; git branch side/x; git branch one; git pack-refs --all")
    before = git_dir(world)
    (report,) = restore(world)
    assert sorted(report.refused) == ["refs/heads/one/two", "refs/heads/side"]
    assert git_dir(world) == before


def test_a_repository_of_another_kind_is_left_and_the_files_come_back(world, sh, repository):
    take(world)
    sh("rm -rf .git a; git init -q --object-format=sha256")
    before = git_dir(world)
    assert "another hash" in world.cli("restore", 1, "--yes").stderr
    assert (git_dir(world), world.read("a")) == (before, b"2\n")


def test_nothing_is_written_through_a_link_in_the_git_dir(world, sh, repository):
    take(world)
    sh("mkdir ../outside/heads; rm -r .git/refs/heads a; ln -s ../../../outside/heads .git/refs")
    restore(world)
    assert not os.listdir(world.outside / "heads") and world.read("a") == b"2\n"


NESTED = """echo 'vendor/' > .gitignore; git clone -q . ../outside/up
    git -c protocol.file.allow=always submodule add -q "$PWD/../outside/up" libs/sub
    git add .; git commit -qm nested; git worktree add -q vendor/tree side
    git clone -q . vendor/clone; git clone -q --bare . vendor/bare
    git clone -q --depth 1 "file://$PWD" vendor/shallow
    git -C libs/sub branch only-here; git -C vendor/clone branch only-here"""
NESTED_STATE = f"""git -C vendor/bare for-each-ref
    for r in . libs/sub vendor/tree vendor/clone vendor/shallow; do (cd $r; {STATE}); done"""


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf ../root",
        "rm -rf .git",
        "git worktree remove vendor/tree; rm -rf vendor libs .git/modules",
        "rm -rf vendor/*/.git libs/sub/.git vendor/bare/objects",
    ],
)
@pytest.mark.slow_cases
def test_submodules_worktrees_and_repositories_in_ignored_folders(world, sh, repository, damage):
    sh(NESTED)
    before = sh(NESTED_STATE)
    take(world)
    sh(damage)
    restore(world)
    assert sh(NESTED_STATE) == before


def test_an_old_loose_ref_does_not_hide_a_newer_packed_one_in_a_bare_repository(
    world, sh, repository
):
    sh("echo vendor > .gitignore; git init -q --bare vendor/bare; git push -q vendor/bare main")
    take(world)
    sh("git push -q vendor/bare side:main; git -C vendor/bare gc -q")
    restore(world)
    assert sh("git -C vendor/bare show main:a") == "3\n"


def test_a_history_past_the_budget_is_not_copied_and_is_named(world, sh, repository, monkeypatch):
    monkeypatch.setattr(git_history, "MOST_FILES", 5)
    take(world)
    assert not any(b.read_bytes().startswith(b"PACK") for b in (world.state / "blobs").iterdir())
    assert "was not saved (past the budget), so it is left" in world.cli("diff", 1).stderr
    sh("rm -rf .git a")
    said = world.cli("restore", 1, "--yes").stderr
    assert ".git is gone, and its history was not saved (past the budget)" in said
    assert os.listdir(world.root) == ["a"]


def test_a_pack_too_large_to_hold_in_memory_is_saved(world, sh, repository, monkeypatch):
    monkeypatch.setattr(file_saver, "LARGEST_FILE", 100)
    before = sh(STATE)
    take(world)
    sh("rm -rf .git")
    restore(world)
    assert sh(STATE) == before


def test_a_command_that_deletes_the_repository_can_be_undone(world, sh, repository):
    root = str(world.root)
    outside_changes.before_command(world.gate, root, 0)
    sh("git commit -q --allow-empty -m 'changes no file'")
    before, since = sh(STATE), outside_changes.before_command(world.gate, root, 0)
    assert len(world.gate.checkpoints.newest_first()) == 2
    sh("rm -rf .git")
    (entry,) = outside_changes.after_command(world.gate, root, since, "rm -rf .git", 0, "a")
    assert not entry.reason
    undo_applied.undo(world.gate, [entry.id], "test")
    assert sh(STATE) == before
    assert outside_changes.record_burst(world.gate, root) == []


@pytest.mark.parametrize(
    "command",
    [
        "mv vendor/sub lib",
        "mv vendor third",
        "mkdir -p x/y; mv vendor/sub x/y/lib; rmdir vendor",
        "mv vendor/sub lib; cd lib; echo 5 > a; echo new > b; git config user.name Other",
    ],
)
def test_the_undo_of_a_move_takes_a_nested_repository_back_whole(world, sh, git, command):
    root = str(world.root)
    sh(f"mkdir -p vendor/sub; cd vendor/sub; git init -qb main; {WORK}")
    before, since = snapshot(world.root), outside_changes.before_command(world.gate, root, 0)
    sh(command)
    (entry,) = outside_changes.after_command(world.gate, root, since, command, 0, "a")
    undo_applied.undo(world.gate, [entry.id], "test")
    assert snapshot(world.root) == before
    assert outside_changes.record_burst(world.gate, root) == []


def test_a_new_repository_is_not_taken_for_the_one_that_was_deleted(world, sh, git):
    root = str(world.root)
    sh(f"mkdir sub; cd sub; git init -qb main; {WORK}")
    before, since = sh(f"cd sub; {STATE}"), outside_changes.before_command(world.gate, root, 0)
    sh(command := "rm -rf sub; git init -qb main lib")
    (entry,) = outside_changes.after_command(world.gate, root, since, command, 0, "a")
    undo_applied.undo(world.gate, [entry.id], "test")
    assert sh(f"cd sub; {STATE}") == before


@pytest.mark.parametrize(
    "command",
    [
        "git init -qb main lib; echo new > b",
        "git clone -q sub lib",
        "git clone -q --no-local sub lib; rm -rf sub",
        "mv sub lib; cd lib; git reflog expire --expire=now HEAD; git gc -q",
    ],
)
@pytest.mark.slow_cases
def test_an_undo_leaves_a_new_repository_whole(world, sh, git, command):
    root = str(world.root)
    sh(f"mkdir sub; cd sub; git init -qb main; {WORK}")
    before, since = sh(f"cd sub; {STATE}"), outside_changes.before_command(world.gate, root, 0)
    sh(command)
    made = snapshot(world.root / "lib/.git")
    (entry,) = outside_changes.after_command(world.gate, root, since, command, 0, "a")
    undo_applied.undo(world.gate, [entry.id], "test")
    assert snapshot(world.root / "lib/.git") == made and "lib/.git" in entry.reason
    assert sh(f"test ! -e b; test -f sub/.git/config; cd sub; {STATE}") == before


def test_the_undo_of_git_init_alone_says_why_it_does_nothing(world, sh, git):
    since = outside_changes.before_command(world.gate, str(world.root), 0)
    sh("git init -q")
    (entry,) = outside_changes.after_command(world.gate, str(world.root), since, "init", 0, "a")
    assert "never deletes a repository" in world.cli("undo", entry.id, status=1).stderr


def test_a_repository_that_was_moved_and_repacked_is_moved_back(world, sh, git):
    root = str(world.root)
    sh(f"mkdir sub; cd sub; git init -qb main; {WORK}")
    before, since = sh(f"cd sub; {STATE}"), outside_changes.before_command(world.gate, root, 0)
    sh(command := "mv sub lib; git -C lib gc -q")
    (entry,) = outside_changes.after_command(world.gate, root, since, command, 0, "a")
    undo_applied.undo(world.gate, [entry.id], "test")
    assert sh(f"test ! -e lib; cd sub; {STATE}") == before
