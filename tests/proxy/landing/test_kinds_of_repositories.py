"""In each kind of repository an agent reads history, stashes and commits, and the work lands."""

from typing import NamedTuple

import pytest

from tests.support.project import IDENTITY, Project

pytestmark = [pytest.mark.proof, pytest.mark.usefixtures("git")]

# This makes `origin`, with three commits on main.
SEED = """git config --global user.name test; git config --global user.email home@example.invalid
    git init -qb main seed; cd seed; mkdir app far
    for n in first second third; do
        for f in app/a app/b far/f; do echo $n $f >> $f; done; git add .; git commit -qm $n
    done"""
PUBLISH = """git clone -q --bare seed origin; git -C origin config uploadpack.allowFilter true
    git -C seed remote add origin $URL"""
CLONE = "git clone -q $URL root"
# The remote gets commits that the person does not have.
UPSTREAM = """cd seed; for n in 1 2; do echo up $n >> far/f; git commit -qam up$n; done
    git push -q origin main; cd .."""
CLEAN = 'test -z "$(git status --porcelain | tee /dev/stderr)"'
WORK = f"""test "$(git log -1 --format=%s)" = third; git show HEAD:./a | grep -q third; {CLEAN}
    echo one >> a; git stash -q; {CLEAN}; git stash pop -q; git commit -qam one
    echo two > new; git add -A; git commit -qm two; {CLEAN}; git fsck --no-dangling"""
WORK_ADDRESS = """printf '[user]\\nemail = work@example.invalid\\n' > ~/work
    git config --global includeIf.gitdir:$PWD/{}/.path work"""
HAS_ADDRESS = 'test "$(git log -2 --first-parent --format="%ae %ce" | uniq)" = "{0} {0}"'
LFS = """git lfs install --skip-repo; cd seed; git lfs track '*.bin'; seq 500 > app/big.bin
    git add .; git commit -q --amend -m third; cd .."""
LFS_WORK = """seq 9 >> big.bin; git stash -q; test $(wc -l < big.bin) = 500; git stash pop -q
    git commit -qam big; seq 700 > big.bin; seq 3 > new.bin; git add .; git commit -qm bigger"""
LFS_CHECK = """git show HEAD:app/new.bin | grep -q oid; cd ../whole; git lfs fetch --all
    git checkout -q HEAD~; test $(wc -l < app/big.bin) = 509"""


class Kind(NamedTuple):
    make: str = CLONE  # This makes `root`, in the folder that holds `seed` and `origin`.
    more_work: str = ":"  # The agent does this last, in `app`.
    check: str = ":"  # The person runs this in `root`, once `whole` is a clone of what landed.
    before: str = ":"  # This changes `seed` before it is published.
    subfolder: str = ""


WORKTREE = "git clone -q {1} $URL {0}; git -C {0} worktree add -q $PWD/root"
LFS_PUSH = "git -C seed lfs push --all origin"
# Kinds that do not exclude each other share a repository, and its name lists them.
KINDS = {
    "lfs+worktree+include": Kind(
        f"{LFS_PUSH}; {WORKTREE.format('work/main', '')}; {WORK_ADDRESS.format('work')}",
        LFS_WORK,
        f"{HAS_ADDRESS.format('work@example.invalid')}; {LFS_CHECK}",
        LFS,
    ),
    "lfs-own-store+partial": Kind(
        f"""{LFS_PUSH}; {CLONE} --filter=blob:none; {UPSTREAM}
        mv root/.git/lfs store; git -C root config lfs.storage $PWD/store""",
        f"git show HEAD~4:./a >/dev/null; git pull -q --rebase; {LFS_WORK}",
        f"grep -q 'up 2' ../whole/far/f; {LFS_CHECK}",
        LFS,
    ),
    "monorepo+alternates+sha256": Kind(
        """git clone -q $URL base; git clone -qs base middle; git clone -qs middle root
        echo ../../../base/.git/objects > middle/.git/objects/info/alternates
        echo ../../../middle/.git/objects > root/.git/objects/info/alternates
        git -C root remote set-url origin $URL
        echo untracked > root/far/mine; echo mine >> root/.git/info/exclude""",
        """git switch -qc old HEAD~3; git switch -q main; git log -1 --format=%s -- ../far | grep .
        git maintenance run --task=loose-objects; git prune-packed""",
        "test -f ../whole/far/f; test ! -e ../whole/far/mine",
        subfolder="app",
    ),
    "shallow+worktree+include-elsewhere": Kind(
        f"""{WORKTREE.format("main", "--depth 1")}; {UPSTREAM}
        {WORK_ADDRESS.format("root")}; {WORK_ADDRESS.format("state")}""",
        "git fetch -q --deepen 1; git merge -q --no-edit origin/main",
        f"grep -q 'up 2' ../whole/far/f; {HAS_ADDRESS.format('home@example.invalid')}",
    ),
    "partial+sparse-index": Kind(
        f"""{CLONE} --sparse --filter=blob:none
        git -C root sparse-checkout set --sparse-index app; {UPSTREAM}""",
        "git show HEAD~4:./a >/dev/null; git pull -q --rebase",
        # No review showed what the remote changed outside the checkout, so that does not land.
        "test ! -e far; test $(wc -l < ../whole/far/f) = 3",
    ),
    "partial+sparse-widened": Kind(
        f"{CLONE} --sparse --filter=blob:none; git -C root sparse-checkout set app",
        "git -C .. sparse-checkout add far; echo more >> ../far/f; git commit -qam far",
        "test $(wc -l < ../whole/far/f) = 4",
    ),
}
# The new git keeps the refs of these in a reftable, which the system's git cannot.
REFTABLE = "lfs+worktree+include", "partial+sparse-index"
# Without a sandbox, the private repository is at another path, and borrows by other paths.
UNCONFINED = [*KINDS][:4]
CASES = [
    *((kind, version, "sandbox") for kind in KINDS for version in ("new", "system")),
    *((kind, "system", "no-sandbox") for kind in UNCONFINED),
]


@pytest.mark.parametrize(("name", "version", "confinement"), CASES)
def test_the_work_lands_and_can_be_pushed_and_cloned(request, world, name, version, confinement):
    kind, base = KINDS[name], world.base
    if version == "new":
        request.getfixturevalue("new_git")
    if "lfs" in name:
        request.getfixturevalue("git_lfs")
    flags = ["--no-sandbox"]
    if confinement == "sandbox":
        request.getfixturevalue("bubblewrap")
        flags = ["--read", base / "origin"]
    project = Project(world, *flags, "--root", world.root / kind.subfolder)
    for variable in IDENTITY:
        del world.env[variable]
    world.env["URL"] = f"file://{base}/origin"
    world.env["GIT_DEFAULT_HASH"] = "sha256" if "sha256" in name else "sha1"
    refs = "reftable" if version == "new" and name in REFTABLE else "files"
    world.env["GIT_DEFAULT_REF_FORMAT"] = refs
    project.sh(f"({SEED}); {kind.before}; {PUBLISH}; {kind.make}", base)
    del world.env["GIT_DEFAULT_REF_FORMAT"], world.env["GIT_DEFAULT_HASH"]
    assert version != "new" or project.sh("git rev-parse --show-ref-format") == f"{refs}\n"

    done = project.run(f"{WORK}; {kind.more_work}", cwd=world.root / "app")
    assert "error" not in done.stderr and "warning" not in done.stderr
    world.cli("land", "--task", 1)

    project.sh(f"""{CLEAN}; git fsck --no-dangling; git push -q origin HEAD:refs/heads/landed
        git clone -qb landed $URL ../whole; git -C ../whole fsck; diff -r app ../whole/app
        grep -q one app/a; test -f app/new; {kind.check}""")
    assert "two\none\n" in project.sh("git log --format=%s --first-parent")


def test_staging_a_file_is_not_taken_for_a_commit(new_git, project):
    """The root is a subfolder of a linked worktree, whose refs are in a reftable."""
    world = project.world
    world.env |= {"URL": f"file://{world.base}/origin", "GIT_DEFAULT_REF_FORMAT": "reftable"}
    project.sh(f"({SEED}); {PUBLISH}; {WORKTREE.format('main', '')}", world.base)
    root = world.root / "app"
    done = project.run("echo new > new; git add new; git status -s", "--root", root, cwd=root)
    assert done.stdout == "A  new\n" and "made commits" not in done.stderr
