"""A file that the command takes out of its sparse checkout is not a deletion."""

import pytest

from tests.support.project import Project

pytestmark = pytest.mark.usefixtures("git")
FILES = {"app/a": "a\n", "app/in/b": "b\n", "far/deep/f": "f\n", "far/gone": "g\n", "old/o": "o\n"}


@pytest.mark.parametrize("flag", ["--no-sparse-index", "--sparse-index"])
def test_only_real_deletions_are_reviewed_and_the_next_task_has_every_file(world, flag):
    project = Project(world, "--no-sandbox")
    project.commit(FILES)
    project.run(f"""git rm -qr far/gone old; git commit -qm remove
        git sparse-checkout set --cone {flag} app; test ! -e far; rm app/a""")
    assert sorted(project.pending()) == ["app/a", "far/gone", "old"]
    world.cli("land", "--task", 1)
    assert project.sh("git ls-files; git status -s; cat far/deep/f") == "app/in/b\nfar/deep/f\nf\n"
    assert project.run("cat far/deep/f; git status -s").stdout == "f\n"


def test_nothing_is_queued_while_git_has_removed_the_files_and_not_yet_marked_them(request, world):
    project = Project(world, "--no-sandbox")
    project.commit(FILES)
    project.root = world.root / "app"
    request.addfinalizer(project.close)
    shell = project.shell("--root", project.root)
    shell.do("touch .git/index.lock; rm -r in; touch new")
    project.change("new")
    assert project.pending() == ["new"]
    shell.do("rm .git/index.lock; git update-index --skip-worktree in/b")
    shell.end()
    assert project.pending() == ["new"]
