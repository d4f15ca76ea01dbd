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


def test_rules_answers_for_a_linked_worktree_from_outside_it(world):
    main, linked = new_repository(world.root / "main"), world.root / "linked"
    run_git(main, "worktree", "add", linked)
    world.configure('[[rule]]\naction = "deny"\npaths = ["secrets/**"]\n')
    for folder in (world.outside, main, linked):
        (answer,) = world.cli("rules", linked / "secrets/k", cwd=folder).stdout.split("read")[2:3]
        assert answer.split()[0] == "denied"
