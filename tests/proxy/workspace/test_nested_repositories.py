"""Nested repositories, submodules and linked worktrees that a command moves or removes."""

import pytest

from proxy.change.marks.concerns import Concern, Mark
from proxy.gate import decisions
from proxy.history import undo_applied
from proxy.run import summary
from tests.support.project import IDENTITY, without_git
from tests.support.stepped_run import stepped
from tests.support.world import snapshot

pytestmark = pytest.mark.usefixtures("git")

NEW = "git init -q {0}; cd {0}; seq 9 > a; echo cache > .gitignore; git add .; git commit -qm sub"
TOP = "git init -q; git commit -q --allow-empty -m top"
KINDS = {
    "nested": f"{TOP}; {NEW.format('sub')}",
    "submodule": f"""{TOP}; origin=$PWD.origin; ({NEW.format("$origin")})
        git -c protocol.file.allow=always submodule -q add $origin sub""",
    "worktree": f"{NEW.format('.')}; git worktree add -q sub",
}
WORKS = """cd {0}; test "$(git log --format=%s)" = sub
    test "$(git rev-parse --show-toplevel)" = "$(pwd -P)"
    ! git worktree list | grep prunable"""


@pytest.fixture(autouse=True)
def identity(world):
    world.env |= IDENTITY


def approve_and_undo(run, check):
    """`check` is a script that has to pass in between."""
    before = snapshot(run.root)
    applied = run.world.approve(*(entry.id for entry in run.world.queue()))
    run.person(check)
    undo_applied.undo(run.world.gate, [applied.id], "test")
    assert snapshot(run.root) == before


@pytest.mark.parametrize("target", ["lib", "third/party/lib"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow_cases
def test_it_moves_whole_and_the_move_can_be_undone(world, kind, target):
    with stepped(world, {}, f"({KINDS[kind]}); mkdir sub/cache; echo x > sub/cache/x") as run:
        run.command(f"mkdir -p $(dirname {target}); mv sub {target}; echo more >> {target}/a")
        live = without_git(snapshot(run.workspace))
        assert not [*summary.notes(run.end())]
        check = f"test ! -e sub; test -e {target}/cache/x; tail -1 {target}/a | grep -q more"
        assert f"{target}/a" in live and len(run.pending()) == 2
        approve_and_undo(run, f"{check}; {WORKS.format(target)}")


def test_its_move_is_marked_for_its_history_and_not_for_its_hooks(world):
    with stepped(world, {}, KINDS["nested"]) as run:
        run.command("mv sub lib")
        run.end()
        assert [entry.warnings for entry in world.queue()] == [(Mark(Concern.GIT_DATA),)]


@pytest.mark.parametrize(
    ("scripts", "place"),
    [
        (["mv sub x", "mv x lib"], "lib"),
        (["echo b > sub/b", "mv sub lib; rm lib/a"], "lib"),
        (["rm -r plain; mv sub plain"], "plain"),
        (["mkdir all; mv sub plain all", "mv all more"], "more/sub"),
        (["cp -r sub lib; rm -rf sub"], "lib"),
        (["mv sub ../away", "mv ../away lib"], "lib"),
        (["mv sub lib; mkdir sub; echo new > sub/a"], "lib"),
        (["mv sub lib", "mv lib sub"], "sub"),
    ],
)
@pytest.mark.parametrize("kind", ["nested", "submodule"])
@pytest.mark.slow_cases
def test_it_is_followed_by_any_route(world, kind, scripts, place):
    with stepped(world, {"plain/f": "f\n"}, KINDS[kind]) as run:
        for script in scripts:
            run.command(script)
            run.settle()
        live = without_git(snapshot(run.workspace))
        assert not run.end().unreviewed.unqueued
        run.approve_all()
        assert without_git(snapshot(run.root)) == live
        assert set(run.root.rglob(".git")) == {run.root / ".git", run.root / place / ".git"}
        run.person(WORKS.format(place))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow_cases
def test_the_copy_follows_a_rejection_an_approval_and_an_undo(world, kind):
    with stepped(world, {}, KINDS[kind]) as run:
        run.command("mv sub lib")
        run.settle()
        decisions.reject(world.gate, [entry.id for entry in world.queue()], "test")
        run.settle()
        run.command(f"test ! -e lib; ({WORKS.format('sub')}); mv sub one")
        run.settle()
        run.approve_all()
        run.command("mv one two")
        run.settle()
        undo_applied.undo(world.gate, [world.approve(world.queue()[0].id).id], "test")
        run.settle()
        run.command("test ! -e two; test -f one/a; test -f one/.git/HEAD")
        assert not run.end().waiting
        run.person(WORKS.format("one"))


def test_a_resumed_run_finds_it_in_its_new_place(world):
    with stepped(world, {}, KINDS["submodule"]) as run:
        run.command("mkdir x; git mv sub x/lib")
        run.start()
        run.command(f"({WORKS.format('x/lib')}); mv x/lib end; rmdir x")
        run.end()
        run.approve_all()
        run.person(WORKS.format("end"))


def test_another_repository_with_the_same_files_is_not_taken_for_it(world):
    with stepped(world, {}, KINDS["nested"]) as run:
        run.command("git init -q lib; mv sub/a sub/.gitignore lib; rm -rf sub")
        run.end()
        run.approve_all()
        assert (run.root / "sub/.git").is_dir() and not (run.root / "lib/.git").exists()


@pytest.mark.parametrize(
    ("config", "script"),
    [
        ('[[rule]]\naction = "deny"\npaths = ["sub/secret"]', "mv sub lib"),
        ("", "mv sub x; mv other sub; mv x other"),
        ("", "mv sub x; mkdir sub; mv x sub/inner"),
    ],
    ids=["hidden-file", "swap", "into-itself"],
)
def test_what_cannot_move_whole_is_not_torn_apart(world, config, script):
    world.configure(config)
    before = f"({KINDS['nested']}); echo s > sub/secret; {NEW.format('other')}; echo b > b"
    with stepped(world, {}, before) as run:
        run.command(script)
        result = run.end()
        assert not result.waiting and result.record.unqueued
        assert all("repository" in cause for cause in result.unreviewed.unqueued.values())


@pytest.mark.parametrize("kind", KINDS)
def test_removing_it_never_deletes_history(world, kind):
    with stepped(world, {}, KINDS[kind]) as run:
        run.command("rm -rf sub")
        told = " ".join(summary.notes(run.end()))
        if kind == "nested":
            assert "sub/.git is gone from the copy, and stays in the project" in told
            approve_and_undo(run, f'test "$(ls -A sub)" = .git; {WORKS.format("sub")}')
        else:
            assert not told
            approve_and_undo(run, "test ! -e sub")
        run.person(WORKS.format("sub"))


def test_git_mv_of_a_submodule_in_the_sandbox(sandboxed):
    sandboxed.sh(f"{KINDS['submodule']}; git commit -qm add")
    sandboxed.run("mkdir vendor; git mv sub vendor/lib")
    sandboxed.world.cli("approve", "--all")
    sandboxed.sh(f"test ! -e sub; {WORKS.format('vendor/lib')}")


@pytest.mark.parametrize(
    ("script", "is_named"),
    [("cp -a sub lib", False), ("cp -r sub lib", False), ("cp -a sub lib; git -C lib tag v", True)],
)
@pytest.mark.parametrize("kind", ["nested", "submodule"])
@pytest.mark.slow_cases
def test_a_git_dir_that_was_moved_by_copying_is_named_only_if_changed(
    world, kind, script, is_named
):
    with stepped(world, {}, KINDS[kind]) as run:
        run.command(f"{script}; rm -rf sub")
        assert ("lib/.git/" in " ".join(summary.notes(run.end()))) == is_named
