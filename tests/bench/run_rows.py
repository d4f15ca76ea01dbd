"""What `writegate run` costs, with the real bubblewrap."""

import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil

from proxy.util.units import MB
from tests.bench import scratch
from tests.bench.measuring import Rows, for_two_rows, interleaved, megabytes, percent
from tests.bench.rig import source
from tests.support.wire import until
from tests.support.world import WRITEGATE

ROWS, LARGE_ROWS = Rows(), Rows()
_IDLE_SECONDS = 30
_WORKTREE = "`git worktree add`, `cp -a node_modules` and their removal"


def project(rig, files):
    """Source files of 4 KB in git, and four times as many ignored ones of 1 KB."""
    text = source(4000).rpartition("\n\n")[0]
    for number in range(files):
        folder = rig.root / f"src/p{number // 500}/q{number // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"m{number}.py").write_text(f"NUMBER = {number}\n{text}\n")
    for package in range(files * 4 // 10):
        os.makedirs(folder := f"{rig.root}/node_modules/s{package // 100}/p{package}")
        for number in range(10):
            Path(folder, f"{number}.js").write_text(f"// {package} {number}\n".ljust(1000))
    rig.world.write({".gitignore": "node_modules\n__pycache__\n.pytest_cache\n"})
    git = "git -c user.name=bench -c user.email=bench@example.invalid -c gc.auto=0"
    timed(rig, "sh", "-ec", f"git init -q; git add -A; {git} commit -qm start; sync")


def shared_project(rig, files):
    """That project, for the rows that leave it unchanged."""
    scratch.share_tree(("runs", files), rig.root, lambda: project(rig, files))


def timed(rig, *command, cwd=None):
    started = time.perf_counter()
    where = {"cwd": cwd or rig.root, "env": rig.world.env}
    subprocess.run(command, check=True, capture_output=True, **where)
    return time.perf_counter() - started


class Shell:
    def __init__(self, rig, *prefix):
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        where = {"cwd": rig.root, "env": rig.world.env, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen([*prefix, "sh"], text=True, **pipes, **where)
        rig.enter_context(closing(self))
        self.do("true")

    def do(self, script):
        """Returns how long it took."""
        started = time.perf_counter()
        print(f"({script}) >/dev/null; echo $?", file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "0\n"
        return time.perf_counter() - started

    def close(self):
        self.process.communicate()


def in_a_run(rig):
    return Shell(rig, *WRITEGATE, "run", "--")


def _worktree(rig):
    script = (
        "git worktree add -q --detach ../twin; cp -a node_modules ../twin; "
        "git worktree remove --force ../twin"
    )
    os.sync()  # Neither side pays for writing out what the other has left.
    return timed(rig, "sh", "-ec", script)


def _one_line_run(rig, state):
    """The task is rejected afterwards, so the time of the next includes putting this one away."""
    writegate = ["env", f"WRITEGATE_HOME={state}", *WRITEGATE]
    os.sync()
    seconds = timed(rig, *writegate, "run", "--", "sh", "-c", "echo x = 1 >> src/p0/q0/m0.py")
    timed(rig, *writegate, "reject", "--all")
    return seconds


@for_two_rows
def _runs(rig, files, rounds):
    """The times of a first run, of a worktree and of a later run. Both runs border the worktree."""
    shared_project(rig, files)
    _one_line_run(rig, state := scratch.new_path())
    return interleaved(
        lambda: _one_line_run(rig, scratch.new_path()),
        lambda: _worktree(rig),
        lambda: _one_line_run(rig, state),
        rounds=rounds,
        warm_up=0,  # The run above has read every file.
    )


def _first_run(rig, files, rounds):
    first, worktree, _ = _runs(rig, files, rounds)
    return first, worktree


def _later_run(rig, files, rounds):
    _, worktree, later = _runs(rig, files, rounds)
    return later, worktree


@for_two_rows
def _idle_run(rig, files):
    """The memory of a run that has settled, and the share of a core that it then uses."""
    shared_project(rig, files)
    top = psutil.Process(in_a_run(rig).process.pid)
    until(lambda: top.cpu_percent(2) < 10, "the first scans")
    processes = [top, *top.children(recursive=True)]

    def used():
        return sum(sum(process.cpu_times()[:4]) for process in processes)

    memory, before = sum(process.memory_info().rss for process in processes), used()
    time.sleep(_IDLE_SECONDS)
    return memory, (used() - before) / _IDLE_SECONDS


def _idle_cpu(rig, files):
    return _idle_run(rig, files)[1], 1


def _idle_memory(rig, files):
    return _idle_run(rig, files)[0], 150 * MB


def _until_queued(rig, files):
    shared_project(rig, files)
    shell, gate, delays = in_a_run(rig), rig.world.gate, []
    for number in range(10):
        if number >= 7:
            time.sleep(4)  # An idle run looks for changes less often.
        shell.do(f"echo changed = True >> src/p0/q0/m{number}.py")
        started = time.perf_counter()
        until(lambda: len(gate.changes.entries(["pending"])) > len(delays))
        delays.append(time.perf_counter() - started)
    return max(delays), 2


@ROWS.add("The first one-line run on 5,000 files, beside 20,000 ignored", _WORKTREE, 3)
def run_first(rig):
    return _first_run(rig, 5000, rounds=7)


@ROWS.add("A later one", "the same", 0.5)
def run_later(rig):
    return _later_run(rig, 5000, rounds=7)


@ROWS.add("A test suite inside that run", "the same, outside", 1.1)
def run_tests(rig):
    project(rig, 5000)
    for number in range(250):
        modules = ", ".join(f"m{number * 20 + n}" for n in range(20))
        test = (
            f"import pathlib\nfrom src.p{number // 25}.q{number} import {modules}\n\n"
            f"def test(tmp_path):\n    for module in {modules}:\n"
            "        (tmp_path / 'copy').write_text(pathlib.Path(module.__file__).read_text())\n"
            f"        assert module.NUMBER // 20 == {number}\n"
            f"    for file in pathlib.Path('node_modules/s0/p{number % 100}').iterdir():\n"
            "        assert file.read_bytes()\n"
        )
        rig.world.write({f"tests/test_{number}.py": test})
    suite = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q tests"
    inside, outside = in_a_run(rig), Shell(rig)
    return interleaved(lambda: inside.do(suite), lambda: outside.do(suite), rounds=7)


@ROWS.add("From a write in that run to the queue, the slowest of 10", "the promise", 1)
def run_queueing(rig):
    return _until_queued(rig, 5000)


@ROWS.add("CPU of that run when idle", "one core", 0.01, percent)
def run_idle_cpu(rig):
    return _idle_cpu(rig, 5000)


@ROWS.add("Its memory when idle", "the limit", 1, megabytes)
def run_idle_memory(rig):
    return _idle_memory(rig, 5000)


@LARGE_ROWS.add("The first one-line run on ten times that", _WORKTREE, 3)
def run_first_large(rig):
    return _first_run(rig, 50_000, rounds=3)


@LARGE_ROWS.add("A later one", "the same", 0.5)
def run_later_large(rig):
    return _later_run(rig, 50_000, rounds=3)


@LARGE_ROWS.add("From a write in that run to the queue", "the promise", 1)
def run_queueing_large(rig):
    return _until_queued(rig, 50_000)


@LARGE_ROWS.add("CPU of that run when idle", "one core", 0.01, percent)
def run_idle_cpu_large(rig):
    return _idle_cpu(rig, 50_000)


@LARGE_ROWS.add("Its memory when idle", "the same limit", 1, megabytes)
def run_idle_memory_large(rig):
    return _idle_memory(rig, 50_000)
