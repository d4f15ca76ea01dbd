import os

import pytest

from proxy.disk.git import dirs
from tests.support.repositories import new_repository, run_git

pytestmark = pytest.mark.usefixtures("git")


def test_each_kind_of_checkout_is_found_where_git_finds_it(world):
    main = new_repository(world.root / "main")
    apart = new_repository(world.root / "apart", "--separate-git-dir", world.root / "apart.git")
    linked = world.root / "linked tree"
    run_git(main, "worktree", "add", "--detach", linked)
    run_git(main, "submodule", "add", apart, "module")
    for top in (main, apart, linked, main / "module"):
        (top / "inner").mkdir()
        asked = "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"
        said = run_git(top / "inner", "rev-parse", *asked).decode().splitlines()
        found = dirs.top_of(str(top / "inner" / "missing"))
        ours = [found, dirs.git_dir(found), dirs.common_dir(found)]
        assert ours == [os.path.normpath(path) for path in said]
        assert dirs.worktree_owner(found) == (str(main / ".git") if top == linked else None)


def test_an_empty_git_folder_is_no_repository(world):
    top = new_repository(world.root / "top")
    world.write({"top/stray/.git": None, "top/stray/inner": None})
    inner = top / "stray/inner"
    said = run_git(inner, "rev-parse", "--show-toplevel").decode().strip()
    assert dirs.top_of(str(inner)) == os.path.normpath(said) == str(top)


@pytest.mark.parametrize("stray", [".git", "project/.git"])
def test_a_run_takes_no_notice_of_an_empty_git_folder(world, stray):
    world.write({stray: None, "project/a": "a\n", "beside": "not of the project\n"})
    script = "echo b >> a; test ! -e ../beside"
    done = world.cli("run", "--no-sandbox", "--", "sh", "-c", script, cwd=world.root / "project")
    assert ".git" not in done.stderr
    assert [entry.root for entry in world.queue()] == [str(world.root / "project")]


def test_rules_answers_for_a_linked_worktree_from_outside_it(world):
    main, linked = new_repository(world.root / "main"), world.root / "linked"
    run_git(main, "worktree", "add", linked)
    world.configure('[[rule]]\naction = "deny"\npaths = ["secrets/**"]\n')
    for folder in (world.outside, main, linked):
        (answer,) = world.cli("rules", linked / "secrets/k", cwd=folder).stdout.split("read")[2:3]
        assert answer.split()[0] == "denied"
