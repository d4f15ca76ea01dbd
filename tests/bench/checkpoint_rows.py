"""Checkpoints, beside what git takes to do the same."""

import os
import subprocess
import sys
import time
from functools import partial

from proxy.util.units import KB, MB
from tests.bench import scratch
from tests.bench.console_rows import presser, queue
from tests.bench.measuring import Rows, for_two_rows, interleaved, megabytes
from tests.bench.rig import memory_in, source_lines

ROWS = Rows()
_NOTICEABLE = 0.25  # seconds
_GIT = "`git add -A && git write-tree`"
# The command itself, timed from when its imports are done.
_TIMED = """
import sys, time
import console.text.checkpoint_coverage, proxy.checkpoints.snapshot, proxy.gate.startup
from console.cli import main
started = time.perf_counter()
main(["checkpoint", sys.argv[1]], standalone_mode=False)
print(time.perf_counter() - started)
"""


def project(root, files):
    """Twenty files to a folder and twenty folders to a folder, all different, 2 KB on average."""
    lines = source_lines(2000)
    for number in range(files):
        folder = root / f"p{number // 400}" / f"m{number // 20 % 20}"
        if not number % 20:
            folder.mkdir(parents=True)
        text = "".join(lines[number % 1800 :][: 10 + number * 7 % 120])
        (folder / f"f{number % 20}.py").write_text(f"# {number}\n{text}")
    (root / ".gitignore").write_text("__pycache__/\n*.pyc\nbuild/\n.venv/\n")
    time.sleep(1)  # git reads again whatever is as new as its index
    os.sync()


def shared_project(root, files):
    """That project, without a repository. Earlier rows may have added lines to one file."""
    scratch.share_tree(("checkpoints", files), root, lambda: project(root, files))
    scratch.set_aside(root / ".git")


def _ours(rig):
    command = [sys.executable, "-P", "-c", _TIMED, rig.root]
    return float(subprocess.check_output(command, env=rig.world.env).split()[-1])


def _git(rig):
    started = time.perf_counter()
    for arguments in (["add", "-A"], ["write-tree"]):
        subprocess.check_output(["git", *arguments], cwd=rig.root, env=rig.world.env)
    return time.perf_counter() - started


def _new_repository(rig):
    scratch.set_aside(rig.root / ".git")
    subprocess.check_call(["git", "init", "-q"], cwd=rig.root, env=rig.world.env)


def _first(rig, files, rounds):
    shared_project(rig.root, files)
    _new_repository(rig)

    def ours():
        scratch.set_aside(rig.world.state)
        os.sync()
        return _ours(rig)

    def git():
        _new_repository(rig)
        os.sync()
        return _git(rig)

    return interleaved(ours, git, rounds=rounds, warm_up=0)


def _edit(rig):
    with open(rig.root / "p0/m0/f0.py", "a") as file:
        file.write("one_more = 1\n")


def _again(rig, files):
    shared_project(rig.root, files)
    _new_repository(rig)
    _ours(rig)
    _git(rig)
    os.sync()
    return _after_edits(rig)


def _after_edits(rig):
    def after_edit(side):
        _edit(rig)
        return side(rig)

    return interleaved(partial(after_edit, _ours), partial(after_edit, _git), rounds=7)


@ROWS.add("A first checkpoint of 10,000 files", _GIT, 3)
def checkpoint_first(rig):
    return _first(rig, 10_000, rounds=3)


@ROWS.add("A first checkpoint of 100,000 files", _GIT, 3)
def checkpoint_first_large(rig):
    return _first(rig, 100_000, rounds=1)


@ROWS.add("A checkpoint after one edit, of 10,000 files", _GIT, 10)
def checkpoint_again(rig):
    return _again(rig, 10_000)


@ROWS.add("A checkpoint after one edit, of 100,000 files", _GIT, 10)
def checkpoint_again_large(rig):
    return _again(rig, 100_000)


@for_two_rows
def _growth_and_memory(rig):
    """What a second checkpoint adds to the state folder, and the larger peak of the two."""

    def size():
        return sum(path.stat().st_size for path in rig.world.state.rglob("*") if path.is_file())

    def peak():
        # Not `ru_maxrss`, which starts at the peak of the process that started it.
        script = _TIMED + "print(open('/proc/self/status').read())"
        command = [sys.executable, "-P", "-c", script, rig.root]
        return memory_in(subprocess.check_output(command, env=rig.world.env, text=True), "VmHWM")

    shared_project(rig.root, 100_000)
    _new_repository(rig)
    first, before = peak(), size()
    _edit(rig)
    second = peak()
    return size() - before, max(first, second)


@ROWS.add("What that one adds to the state folder", "the limit", 1, lambda n: f"{n / KB:,.1f} KB")
def checkpoint_growth(rig):
    return _growth_and_memory(rig)[0], 100 * KB


@ROWS.add("Peak memory of those two checkpoints", "the limit", 1, megabytes)
def checkpoint_memory(rig):
    return _growth_and_memory(rig)[1], 300 * MB


@for_two_rows
def _with_extras(rig):
    """Both sides' first and later times, for 10,000 files whose objects are all loose, beside
    4,000 ignored files that are saved."""
    project(rig.root / "notes", 4000)
    project(rig.root, 10_000)
    with open(rig.root / ".gitignore", "a") as file:
        file.write("notes/\n")
    _new_repository(rig)
    git = _git(rig)
    os.sync()
    return (_ours(rig), git), _after_edits(rig)


@ROWS.add("A first checkpoint of 10,000 files, their history and 4,000 ignored files", _GIT, 3)
def checkpoint_first_history(rig):
    return _with_extras(rig)[0]


@ROWS.add("A checkpoint of those after one edit", _GIT, 10)
def checkpoint_again_history(rig):
    return _with_extras(rig)[1]


def _slowest_meanwhile(rig, sample):
    """Of as many samples as fit into a first checkpoint that is under way."""
    taken = []
    while not rig.world.gate.checkpoints.latest(str(rig.root)):
        taken.append(sample())
    assert len(taken) >= 5, "the checkpoint was over too soon"
    return max(taken), _NOTICEABLE


@ROWS.add("The slowest read during a first checkpoint of 100,000 files", "the limit", 1)
def checkpoint_read(rig):
    def read():
        time.sleep(0.02)
        assert agent.call("read_text_file", path="p0/m0/f1.py").ok
        return agent.took

    shared_project(rig.root, 100_000)
    agent = rig.writegate()
    return _slowest_meanwhile(rig, read)


@ROWS.add("The slowest key press during one", "the limit", 1)
def checkpoint_key(rig):
    shared_project(rig.root, 100_000)
    rig.world.configure("checkpoints = false")
    agent = rig.writegate("--hold", "0")
    for name in ("first", "second"):
        queue(agent, f"{name}.py", f"{name}_word\n")
    rig.world.configure("")
    console = rig.console()
    console.shows("first_word")
    return _slowest_meanwhile(rig, presser(console, ("j", "second_word"), ("k", "first_word")))
