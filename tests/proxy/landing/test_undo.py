"""`undo --task` of a landed task."""

import pytest

from proxy.gate import edit_proposal
from tests.support.world import numbered

pytestmark = pytest.mark.usefixtures("git")
STATE = "git log --format=%s; git status -s; git diff --cached; git diff"


def undo(project, *flags, status=0):
    return project.world.cli("undo", "--task", 1, *flags, status=status)


def test_the_commits_come_off_and_the_task_can_be_reviewed_and_landed_again(project):
    project.commit({"a": numbered(30), "d/m": "m\n" * 20, "gone": "g\n"})
    project.sh("sed -i '1s/^/staged/' a; git add a; sed -i '10s/^/unstaged/' a")
    before = project.sh(STATE)
    project.run(
        "echo 1 >> a; mkdir n; git mv d n/e; git commit -qam one; rm gone; echo b > b; "
        "mkdir -p new/empty; mkdir -m 700 new/own; echo 1 > new/one; echo 2 > new/own/two"
    )
    reviewed = sorted(project.pending())
    project.world.cli("land", "--task", 1)
    landed = project.sh(STATE), project.tree()
    assert "takes 2 commits off main" in undo(project, "--dry-run").stderr
    said = undo(project).stdout
    assert "Took 2 commits off main" in said and "undo --task 1 --to-review" in said
    assert project.sh(STATE) == before and not project.pending()
    assert "back in review" in undo(project, "--to-review").stdout
    assert sorted(project.pending()) == reviewed
    assert "already" in undo(project, "--to-review", status=1).stderr
    project.world.cli("land", "--task", 1)
    assert (project.sh(STATE), project.tree()) == landed


@pytest.mark.parametrize("noticed", ["in the approval", "in a look at the queue", "in the run"])
@pytest.mark.slow_cases
def test_what_another_task_made_too_returns_to_it_when_the_first_is_undone(project, noticed):
    project.commit({"a": "a\n", "gone": "g\n"})
    same = "echo 1 >> a; echo same > same; rm gone"
    project.run(same)
    own, cli = "echo own > own; git add own; git commit -qm own", project.world.cli
    project.run(own if noticed == "in the run" else f"{own}; {same}")
    cli("land", "--task", 1)
    if noticed == "in the run":  # The task has committed, so the landed files do not reach it.
        project.run(same, "--resume", 2)
    elif noticed == "in a look at the queue":
        cli("pending")
    cli("approve", "--task", 2)
    cli("land", "--task", 2)
    assert not project.pending()
    assert undo(project).stdout.count("Task 2 made the same change, which waits again") == 3
    assert sorted(project.pending()) == ["a", "gone", "same"]
    project.sh("git commit -qam 'Take it back'")
    project.world.approve(*(entry.id for entry in project.world.queue()))
    cli("land", "--task", 2)
    assert project.sh("git status -s; git ls-files; cat a") == "a\nown\nsame\na\n1\n"


def test_what_another_task_made_too_returns_to_it_when_the_first_is_restored(project):
    project.commit({"a": "a\n"})
    for _ in range(2):
        project.run("echo same > same")
    project.world.cli("approve", "--task", 1)
    assert not project.world.json("pending")
    project.world.cli("restore", "--task", 1, "--yes")
    assert [entry["task"] for entry in project.world.json("pending")] == [2]
    assert not (project.root / "same").exists()


def test_two_landings_come_off_together_down_to_an_empty_repository(project):
    project.sh("git init -qb main")
    client = project.world.serve("--stage")
    for name in ("a", "b"):
        client.call("write_file", path=name, content="agent\n")
        project.world.cli("land", "--task", 1)
    assert "Took 2 commits off main" in undo(project, "--to-review").stdout
    assert project.sh("git for-each-ref; git status -sb") == "## No commits yet on main\n"
    assert project.pending() == ["a", "b"]


def test_a_conflict_in_one_returned_file_can_be_edited(project):
    project.commit({"a": "a\n", "old/gone": "g\n"})
    project.run("mkdir new; echo agent | tee a new/b; rm -r old")
    world = project.world
    world.cli("land", "--task", 1)
    undo(project)
    project.sh("echo mine > a")
    undo(project, "--to-review")
    assert sorted(project.pending()) == ["a", "new/b", "old"]
    (a,) = (entry for entry in world.queue() if entry.conflict)
    edit_proposal.revise(world.gate, world.gate.changes.get(a.id), b"both\n")
    world.approve(*(entry.id for entry in world.queue()))
    assert project.sh("cat a new/b; ls") == "both\nagent\na\nnew\n"


def test_a_task_that_moved_files_returns_once_its_files_are_as_the_undo_left_them(project):
    project.commit({"a": "a\n", "m": "m\n" * 20})
    project.run("echo agent > a; mv m n")
    project.world.cli("land", "--task", 1)
    undo(project)
    project.sh("echo mine > a")
    said = undo(project, "--to-review", status=1).stderr
    assert "Task 1 moved files" in said and f"{project.world.root}/a" in said
    project.sh("git checkout a")
    undo(project, "--to-review")
    assert "a" in project.pending()


@pytest.mark.parametrize(
    ("since", "why"),
    [
        ("git commit -q --allow-empty -m later", "no longer the tip of main"),
        ("git init -q --bare ../r; git remote add r ../r; git push -q r main", "been pushed"),
    ],
)
def test_only_the_files_are_undone_when_the_commits_must_stay(project, since, why):
    project.commit({"a": "a\n"})
    project.world.serve("--stage").call("write_file", path="a", content="agent\n")
    project.world.cli("land", "--task", 1)
    tip = project.sh(f"{since}; git rev-parse HEAD; echo mine > a")
    assert "writegate restore --task 1" in undo(project, status=1).stderr
    project.sh("git restore a")
    assert why in undo(project).stdout
    assert project.sh("git rev-parse HEAD; git status -s; cat a") == f"{tip} M a\na\n"


def test_on_another_branch_the_refusal_names_the_branch_of_the_landing(project):
    project.commit({"a": "a\n"})
    project.world.serve("--stage").call("write_file", path="a", content="agent\n")
    project.world.cli("land", "--task", 1)
    for step in ("git switch -qc other HEAD~1", "echo mine > a"):
        project.sh(step)
        said = undo(project, status=1).stderr
        assert "landed on main, and you are on other" in said and "restore" not in said
    project.sh("git restore a; git switch -q main")
    assert "Took 1 commit off main" in undo(project).stdout
