"""`kill -9` at every step of a landing or of its undo: files, index and branch move together."""

import itertools
import os
import shutil
import signal
import sys
from functools import partial

import pytest

from tests.faults import tripwire
from tests.support.project import Project

pytestmark = [pytest.mark.proof, pytest.mark.usefixtures("git")]
STATE = (
    "git log --format='%s %T'; git ls-files -s; git status -s; ls -A .git | grep -e lock -e index"
)
LAND, APPROVE, UNDO = (("land", "--task", 1), ("approve", "--task", 1), ("undo", "--task", 1))


def changes_nothing(step):
    """A kill before such a step leaves the same state as a kill before the next one."""
    call, _, path = step.partition(" ")
    # What is written under runs/ is scratch, and is removed by names within its folder.
    is_scratch = "/runs" in path or (call.startswith("os.r") and "/" not in path)
    opens_a_pipe = step == "open w"
    return is_scratch or opens_a_pipe or (call == "os.mkdir" and os.path.isdir(path))


def kill_at(number):
    """Starting a git that writes, and removing the index's lock, are steps too."""
    counter = itertools.count()

    def step(_, what):
        if not changes_nothing(what) and next(counter) == number:
            tripwire.kill(what)

    def audit(event, arguments):
        if event == "subprocess.Popen":
            if {"fast-import", "index-pack", "update-index", "update-ref"} & {*arguments[1]}:
                step(0, "git")
        elif event == "os.remove" and str(arguments[0]).endswith("index.lock"):
            step(0, "unlock")

    tripwire.at_every_step(step)
    sys.addaudithook(audit)


@pytest.mark.parametrize(
    ("earlier", "command"),
    [((), LAND), (APPROVE, LAND), (LAND, UNDO)],
    ids=["land", "later", "undo"],
)
def test_a_kill_at_every_step(world, earlier, command, figure):
    project = Project(world, "--no-sandbox")
    world.env["GIT_TEMPLATE_DIR"] = ""  # Each round copies the repository, so it gets no samples.
    project.commit({"a": "a\n", "gone": "g\n", "own": "o\n"})
    project.sh("echo staged >> own; git add own")
    project.run("echo 1 >> a; git commit -qm one a; rm gone")
    if earlier:
        world.cli(*earlier)
    saved = {top: world.base / f"saved-{top.name}" for top in (world.root, world.state)}
    for top, copy in saved.items():
        shutil.copytree(top, copy, symlinks=True)

    def outcome():
        waiting = len(world.json("pending"))  # This command is the one that recovers.
        return waiting, project.tree(), project.sh(STATE)

    before, outcomes = outcome(), []
    for number in itertools.count():
        for top, copy in saved.items():
            shutil.rmtree(top)
            shutil.copytree(copy, top, symlinks=True)
        status = world.cli(*command, status=None, prepare=partial(kill_at, number)).returncode
        outcomes.append(outcome())
        if not status:
            break
        assert status == -signal.SIGKILL
        # The task's record agrees with the repository, so the next command does the right thing.
        if len(outcomes) > 1 and outcomes[-1] != outcomes[-2]:
            world.cli(*(UNDO if command == LAND else ("undo", "--task", 1, "--to-review")))
            assert project.sh("git log --format=%s") == "start\n"
    after, absent = outcomes[-1], outcomes.count(before)
    assert outcomes == [before] * absent + [after] * (len(outcomes) - absent)
    assert 1 < absent < len(outcomes) - 1
    figure("kills in landings", len(outcomes) - 1)
