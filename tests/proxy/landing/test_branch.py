"""`writegate branch` makes its commits as `land` does."""

import pytest

from tests.support.credentials import github_token

pytestmark = pytest.mark.usefixtures("git")


def branch(project, *arguments, status=0):
    return project.world.cli("branch", "--task", 1, *arguments, status=status)


def test_a_branch_holds_what_is_pending_or_applied_and_names_what_it_leaves(project):
    project.commit({"a": "a\n", "b": "b\n"})
    project.run(
        f"git switch -qc other; echo {github_token()} > unseen; git add -A; git commit -qm other; "
        "git switch -q main; echo 1 >> a; echo 1 >> b; echo no > bad; git add -A; "
        "git commit -qm one; git tag v1; echo c > c"
    )
    project.world.cli("reject", project.change("bad").id)
    project.world.cli("approve", project.change("b").id)
    before = project.sh("echo m > m; git add m; git commit -qm moved; git status -s")
    made = branch(project, "theirs")
    assert "2 commits ahead of HEAD." in made.stdout
    assert "Its branch other has" in made.stderr and "tags were not taken: v1" in made.stderr
    assert project.sh("git diff --name-only main theirs") == "a\nb\nc\n"
    assert project.sh("git status -s") == before and project.pending() == ["a", "c"]

    taken = branch(project, "as-it-is", "--from", "other")
    assert "1 commit ahead of HEAD and 1 behind" in taken.stdout
    assert "do to: unseen\n" in taken.stderr and "credential, in: unseen" in taken.stderr
    assert "has no branch nope" in branch(project, "x", "--from", "nope", status=1).stderr

    project.sh("echo mine >> a; git commit -qm conflicting a")
    assert "and 2 behind" in branch(project, "forked").stdout
    assert project.sh("git diff --name-only main...forked; git show forked:a") == "a\nb\nc\na\n1\n"


def test_a_task_that_was_rejected_whole_gives_no_branch(project):
    project.commit({"a": "a\n"})
    project.run("echo 1 >> a; git commit -qam one")
    project.world.cli("reject", "--task", 1)
    assert "no pending or approved work" in branch(project, "x", status=1).stderr
    assert "do to: a\n" in branch(project, "x", "--from", "main").stderr


def test_a_branch_holds_a_patch_or_a_held_call_that_is_pending(project):
    world = project.world
    project.commit({"a": "a\n"})
    world.cli("propose", "-", input="--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n", cwd=world.root)
    world.held(world.serve(), "write_file", path="c", content="c\n")
    branch(project, "patch")
    world.cli("branch", "--task", 2, "call")
    assert project.sh("git show patch:a call:c; git status -s") == "b\nc\n"
    assert project.pending() == ["a", "c"]
