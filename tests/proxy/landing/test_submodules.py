"""Whatever an agent does with a submodule, `git submodule update` works after the landing."""

import signal
import sys
from functools import partial
from typing import NamedTuple

import pytest

from tests.faults import tripwire
from tests.support.project import Project
from tests.support.wire import until

pytestmark = pytest.mark.usefixtures("git")

# The library has three commits. The project pins the second, in a submodule that is checked out.
MAKE = """git config --global protocol.file.allow always
    git init -qb main lib; cd lib; echo b > b; git add b
    for n in 1 2 3; do echo $n >> a; git add a; git commit -qm v$n; git tag v$n; done
    git switch -qd; cd ..; git init -q --bare -b main origin; git init -qb main root; cd root
    git remote add origin $URL/origin; echo top > top; git submodule -q add $URL/lib lib
    git -C lib switch -qd v2; git add .; git commit -qm start; git push -qu origin main"""
DEINIT = "git submodule -q deinit lib"
FORGET = f"{DEINIT}; rm -rf .git/modules"
COMMIT = "echo mine >> {0}/a; git -C {0} commit -qam mine"
BUMP = "git commit -qam bump"
PIN = 'test "$(git -C {} log --format=%s | xargs)" = "{}"'
# This works on a copy, so that the landing still counts as not pushed.
WORKS = """cp -a . ../copy; cd ../copy
    test -z "$(git status --porcelain | tee /dev/stderr)"
    git submodule update --init --recursive; test -z "$(git status --porcelain)"
    git submodule foreach -q --recursive \\
        'git fsck --no-dangling; git push -qf origin HEAD:refs/heads/$(git rev-parse @ | cut -c-7)'
    git push -q; git clone -q --recurse-submodules $URL/origin ../whole
    diff -r -x .git . ../whole"""


class Case(NamedTuple):
    work: str
    check: str
    before: str = ":"


CASES = {
    "commit": Case(f"{COMMIT.format('lib')}; {BUMP}", PIN.format("lib", "mine v2 v1")),
    "two-bumps-on-a-branch": Case(
        f"for n in 1 2; do {COMMIT.format('lib')}; {BUMP}; done",
        """test "$(git log --format=%s | xargs)" = "bump bump start"
        test "$(git -C lib log -1 --format=%s topic)" = mine""",
        "git -C lib switch -qc topic",
    ),
    "fetch": Case(
        f"git -C lib fetch -q; git -C lib switch -qd origin/next; {BUMP}",
        PIN.format("lib", "v5 v4 v3 v2 v1"),
        """cd ../lib; git switch -qc next; touch brief; git add .; git commit -qm v4
        git rm -q brief; git commit -qm v5""",
    ),
    "older": Case(f"git -C lib switch -qd v1; {BUMP}", PIN.format("lib", "v1")),
    "newer-and-commit": Case(
        f"git -C lib switch -qd v3; {COMMIT.format('lib')}; {BUMP}",
        PIN.format("lib", "mine v3 v2 v1"),
    ),
    "add": Case(
        "git submodule -q add $URL/lib deps/two; git commit -qm add",
        PIN.format("deps/two", "v3 v2 v1"),
    ),
    "commit-and-shallow-add-without-bump": Case(
        f"{COMMIT.format('lib')}; git submodule -q add --depth 1 $URL/lib two",
        f"{PIN.format('lib', 'mine v2 v1')}; {PIN.format('two', 'v3')}",
    ),
    "add-and-commit": Case(
        f"git submodule -q add $URL/lib two; {COMMIT.format('two')}; {BUMP}",
        PIN.format("two", "mine v3 v2 v1"),
    ),
    "add-inside": Case(
        f"cd lib; git submodule -q add $URL/lib in; git commit -qm in; cd ..; {BUMP}",
        PIN.format("lib/in", "v3 v2 v1"),
    ),
    "add-in-place-of-files-and-of-a-clone": Case(
        """git rm -qr two; for n in two own; do git submodule -q add $URL/lib $n; done
        git commit -qm add""",
        f"{PIN.format('two', 'v3 v2 v1')}; {PIN.format('own', 'v3 v2 v1')}",
        """mkdir two; cp lib/a lib/b two; touch two/old; git add two; git commit -qm copy
        git clone -q $URL/lib own""",
    ),
    "init": Case("git submodule -q update --init", PIN.format("lib", "v2 v1"), FORGET),
    "init-and-commit": Case(
        f"git submodule -q update --init; {COMMIT.format('lib')}; {BUMP}",
        PIN.format("lib", "mine v2 v1"),
        DEINIT,
    ),
    "deinit": Case(f"{DEINIT}; echo more >> top; {BUMP}", PIN.format("lib", "v2 v1")),
    "remove": Case("git rm -q lib; git commit -qm remove", "test ! -e lib"),
    "remove-unused": Case("git rm -q lib; git commit -qm remove", "test ! -e lib", FORGET),
    "move-and-commit": Case(
        f"git mv lib moved; {COMMIT.format('moved')}; {BUMP}", PIN.format("moved", "mine v2 v1")
    ),
    "move-unused": Case(f"git mv lib moved; {BUMP}", PIN.format("moved", "v2 v1"), FORGET),
}


@pytest.fixture
def library(world):
    """A project with the submodule `lib`, whose runs have no sandbox."""
    world.env["URL"] = f"file://{world.base}"
    project = Project(world, "--no-sandbox")
    project.sh(MAKE, world.base)
    return project


def land_and_check(project, case):
    project.sh(case.before)
    project.run(case.work)
    project.world.cli("land", "--task", 1)
    project.sh(f"{WORKS}; {case.check}")


@pytest.mark.proof
@pytest.mark.parametrize("name", [name for name in CASES if name not in ("commit", "add")])
def test_the_work_lands_and_can_be_cloned_whole(library, name):
    """The plain commit and the plain addition land in the tests below."""
    state = "git log --format=%H; git status -s; git submodule status; ls -A"
    is_undone = name in ("add-and-commit", "newer-and-commit", "move-and-commit", "deinit")
    before = is_undone and library.sh(state)
    land_and_check(library, CASES[name])
    if is_undone:
        library.world.cli("undo", "--task", 1)
        assert library.sh(state) == before


@pytest.mark.proof
@pytest.mark.parametrize("name", ["commit", "add-and-commit", "move-and-commit"])
def test_it_does_so_from_a_sandbox_with_a_recent_git(new_git, bubblewrap, library, name):
    world = library.world
    land_and_check(Project(world, "--read", world.base / "lib"), CASES[name])


def test_a_rejected_file_stays_out_of_the_submodule_and_an_undo_takes_all_back(library):
    state = "git log --format=%H; git status -s; git -C lib log --format=%H; git -C lib status -s"
    library.sh("git -C lib switch -qc topic; echo untracked > lib/own")
    before = library.sh(state)
    library.run(f"echo rejected >> lib/b; {COMMIT.format('lib')}; {BUMP}")
    library.world.cli("reject", library.change("lib/b").id)
    assert "Push them" in library.world.cli("land", "--task", 1).stderr
    library.sh(f"git submodule update; {PIN.format('lib', 'mine v2 v1')}")
    assert library.sh("git -C lib diff --name-only v2 HEAD; git -C lib status -s") == "a\n?? own\n"
    library.world.cli("undo", "--task", 1)
    assert library.sh(state) == before


@pytest.mark.proof
@pytest.mark.parametrize("taken", [(), ("--from", "side")], ids=["reviewed", "as-it-is"])
def test_a_branch_pins_a_commit_that_the_submodule_has(library, taken):
    leave = "git switch -q main; git submodule -q update" if taken else ":"
    library.run(f"git switch -qc side; {CASES['commit'].work}; {leave}")
    library.world.cli("branch", "--task", 1, "theirs", *taken)
    library.sh(f"""{PIN.format("lib", "v2 v1")}; git switch -q theirs
        git submodule update; {CASES["commit"].check}""")


@pytest.mark.proof
def test_two_tasks_commits_in_one_submodule_follow_each_other(library):
    for name in "ab":
        library.run(f"echo more >> lib/{name}; git -C lib commit -qam {name}; {BUMP}")
    library.world.cli("land", "--task", 1)
    library.world.cli("land", "--task", 2)
    library.sh(f"{WORKS}; {PIN.format('lib', 'b a v2 v1')}")


@pytest.mark.proof
def test_the_persons_own_move_of_a_submodule_is_never_committed(library):
    library.sh("git -C lib switch -qd v3")
    library.run(CASES["commit"].work)
    assert "In lib, the task's work" in library.world.cli("land", "--task", 1, status=1).stderr
    library.sh(f"{PIN.format('lib', 'v3 v2 v1')}; git -C lib diff --quiet")


@pytest.mark.proof
@pytest.mark.parametrize("name", ["commit", "add-and-commit"])
def test_it_lands_after_its_files_were_approved(request, library, name):
    request.addfinalizer(library.close)
    (shell := library.shell()).do(CASES[name].work)
    # Writegate writes to the workspace's own `.git` after the agent's work in the submodule.
    library.sh("git branch later")
    until(lambda: "later" in shell.do("git branch -a"), "the person's new branch")
    shell.end()
    library.world.cli("approve", "--task", 1)
    library.world.cli("land", "--task", 1)
    library.sh(f"{WORKS}; {CASES[name].check}")


def kill_before(*words):
    """Kill this process when it is about to start a git command that has all these words."""

    def audit(event, arguments):
        if event == "subprocess.Popen" and {*words} <= {*arguments[1]}:
            tripwire.kill("git")

    sys.addaudithook(audit)


@pytest.mark.proof
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("commit", ("read-tree", "-i")),
        ("commit", ("update-ref", "--no-deref")),
        ("add", ("submodule", "init")),
    ],
)
def test_a_submodule_follows_even_after_a_kill(library, name, words):
    library.run(CASES[name].work)
    kill = partial(kill_before, *words)
    library.world.cli("land", "--task", 1, status=-signal.SIGKILL, prepare=kill)
    assert not library.world.json("pending")  # This command is the one that recovers.
    library.sh(f"{WORKS}; {CASES[name].check}")
