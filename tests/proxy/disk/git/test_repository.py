"""What git says of the user's repository."""

import pytest

from proxy.disk.git.command import git
from proxy.disk.git.repository import Head, Repository

pytestmark = pytest.mark.usefixtures("git")

DIVERGED = """echo 0 > a; git add a; git commit -qm 0; git branch side
    for n in 1 2; do echo $n > a; git commit -qam $n; done
    git switch -q side; echo side > a; git commit -qam side"""
OPERATIONS = [
    ("rebase", "git rebase main", "git rebase --abort"),
    ("rebase", "git rebase --apply main", "git rebase --abort"),
    ("merge", "git merge main", "git merge --abort"),
    ("cherry-pick", "git cherry-pick main", "git cherry-pick --abort"),
    ("cherry-pick", "git cherry-pick ..main || git commit -am x", "git cherry-pick --quit"),
    ("revert", "git revert main", "git revert --abort"),
    ("am", "git format-patch -1 --stdout main | git am", "git am --abort"),
    ("bisect", "git bisect start", "git bisect reset"),
]


@pytest.mark.parametrize("ref_format", ["files", "reftable"])
def test_head_and_each_operation_are_known(request, project, ref_format):
    if ref_format == "reftable":
        request.getfixturevalue("new_git")
    project.sh(f"GIT_DEFAULT_REF_FORMAT={ref_format} git init -qb main")
    real = Repository.at(str(project.root))
    stamp = real.head_stamp()
    assert real.head() == Head("refs/heads/main", "")
    project.sh(DIVERGED)
    assert real.head() == Head("refs/heads/side", project.sh("git rev-parse HEAD").strip())
    assert real.head_stamp() != stamp and real.operation() == ""
    for operation, start, end in OPERATIONS:
        project.sh(f"({start}) >/dev/null 2>&1 || true")
        assert real.operation() == operation, start
        project.sh(end)
        assert real.operation() == "", end
    project.sh("git switch -qd")
    assert real.head().branch == ""


def test_a_folder_is_part_of_the_repository_unless_it_is_ignored_or_merely_in_home(project):
    project.commit({"app/a": "a\n", ".gitignore": "scratch\n"})
    project.sh("mkdir new scratch; cd; git init -q; mkdir code vim; touch vim/rc; git add vim")
    root, home = project.root, project.world.outside
    folders = root, root / "app", root / "new", root / "scratch", home / "code", home / "vim"
    found = [Repository.around(str(folder)) for folder in folders]
    assert [real and real.top for real in found] == [*[str(root)] * 3, None, None, str(home)]


def test_a_linked_worktree_is_found_whatever_its_path(project):
    project.commit({"a": "a\n"})
    project.sh("mv .git 'odd\nname'; git --git-dir='odd\nname' worktree add -q linked")
    real = Repository.at(str(project.root / "linked"))
    assert real.objects == str(project.root / "odd\nname/objects") and real.own != real.common


def test_no_hook_runs_whether_it_is_a_file_or_a_setting(new_git, project):
    project.commit({"a": "a\n"})
    project.sh("""for event in reference-transaction post-index-change; do
        printf '#!/bin/sh\\ntouch ran' > .git/hooks/$event; chmod +x .git/hooks/$event
        git config hook.on-$event.event $event; git config hook.on-$event.command 'touch ran; :'
        done""")
    git(str(project.root), "update-ref", "refs/heads/other", "HEAD")
    git(str(project.root), "read-tree", "HEAD")
    assert not (project.root / "ran").exists()
    project.sh("git read-tree HEAD; test -e ran")
