"""`writegate land` with the histories that agents really make, and with a person at work."""

import os

import pytest

from tests.support.credentials import github_token
from tests.support.project import Project
from tests.support.world import numbered

pytestmark = pytest.mark.usefixtures("git")
LOG = "git log --reverse --format=%s | tail -n +2 | xargs"


@pytest.fixture
def project(world):
    made = Project(world, "--no-sandbox")
    made.commit({"a": numbered(30), "b": "b\n"})
    return made


def land(project, *flags, task=1, status=0):
    return project.world.cli("land", "--task", task, *flags, status=status)


def test_a_merge_of_the_persons_other_branch_lands_as_that_merge(project):
    project.sh("""git switch -qc topic; echo f > f; sed -i '1s/^/topic/' a; git add .
        git commit -qm topic; git switch -q main; sed -i '1s/^/main/' a; git commit -qam main""")
    done = project.run("""git merge topic >&2 || sed -i '/^[<=>]/d' a; git commit -qam merged
        echo more >> b; git commit -qam after; git rev-parse HEAD""")
    assert ".git/" not in done.stderr
    story = project.world.cli("show", "--task", 1).stdout.partition("Its set")[0]
    assert " merged\n" in story and " topic\n" not in story.partition("Commits")[2]
    assert not land(project).stderr
    assert project.sh("git rev-parse HEAD; git status -s; git merge -q topic") == done.stdout


def test_a_commit_that_the_person_has_amended_since_does_not_come_back(project):
    project.run("echo 1 >> a; git commit -qam one")
    project.sh("echo first > own; git add own; git commit -qm draft")
    project.run("git rebase -q project/main", "--resume", 1)
    project.sh("git commit -q --amend -m amended")
    land(project)
    assert project.sh(f"{LOG}; git status -s") == "amended one\n"


def test_a_reset_behind_the_start_and_an_amend_leave_the_persons_history(project):
    project.sh("echo c > c; git add c; git commit -qm second")
    project.run("""git reset -q --hard HEAD~; echo 1 >> a; git commit -qam one
        chmod +x b; git commit -qa --amend -m amended""")
    project.sh("echo new > intended; git add -N intended")
    land(project)
    assert project.sh(f"{LOG}; git status -s") == "second amended Remove c\n A intended\n"
    assert project.sh("git ls-tree --name-only HEAD; git ls-files -s b | cut -c-6") == (
        "a\nb\n100755\n"
    )


def test_a_second_round_swaps_a_file_and_a_folder_that_no_commit_of_the_agents_held(project):
    project.run("echo 1 >> a; git commit -qam one; echo x > x; mkdir d; echo e > d/e")
    land(project, "-m", "rest")
    swap = "rm -r x d; mkdir x; echo y > x/y; echo d > d; git add -A; git commit -qm two"
    project.run(swap, "--resume", 1)
    land(project)
    assert project.sh(f"{LOG}; git status -s; git show HEAD:x/y HEAD:d") == "one rest two\ny\nd\n"


@pytest.mark.parametrize("flags", [(), ("--squash",)])
def test_a_credential_in_a_message_is_masked_and_its_encoding_is_kept(project, flags):
    token = github_token()
    project.run(f"""echo 1 >> a; printf 'caf\\351\\n\\nTried with {token} today\\n' |
        git -c i18n.commitEncoding=latin1 commit -qaF -""")
    assert "credential, which is masked" in land(project, *flags).stderr
    assert project.sh("git log -1 --format=%B") == "café\n\nTried with ******** today\n\n"
    assert token not in project.sh("git cat-file --batch-all-objects --batch | cat -v")


def test_approved_work_lands_in_a_file_that_git_status_passes_over(project):
    project.sh("git update-index --assume-unchanged a; git update-index --skip-worktree b")
    client = project.world.serve()
    for name in "ab":
        project.world.approved(client, "write_file", path=name, content="agent\n")
    land(project)
    assert project.sh("git show HEAD:a HEAD:b; git ls-files -v") == "agent\nagent\nh a\nS b\n"


def test_a_rejection_never_brings_an_earlier_revision_back(project):
    project.sh("cp a c; git add c; git commit -qm c")
    project.run("echo agent >> a; echo agent >> c")
    project.sh("sed -i '1s/^/mine/' a")
    assert "--revision 2" in land(project, status=1).stderr
    project.world.cli("reject", project.change("a").id)
    project.sh("sed -i '1s/^/mine/' c")
    assert "--revision 3" in project.world.cli("show", "--task", 1).stdout
    assert "--revision 3" in land(project, "--revision", 2, status=1).stderr
    land(project, "--revision", 3)


def test_an_old_git_is_named_before_anything_is_written(project):
    project.run("echo 1 >> a")
    (old := project.world.base / "old" / "git").parent.mkdir()
    old.write_text('#!/bin/sh\ncase "$*" in *version) echo git version 2.25.1;; *) exit 129; esac')
    old.chmod(0o755)
    env = {"PATH": f"{old.parent}{os.pathsep}{project.world.env['PATH']}"}
    said = project.world.cli("land", "--task", 1, status=1, env=env).stderr
    assert "needs git 2.31 or later, and this is git 2.25" in said and project.pending() == ["a"]
