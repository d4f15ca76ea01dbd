"""Real `writegate` processes, forked from one that has done the imports.

Importing `mcp` takes seconds, and the suite starts hundreds of proxies. Each still has its own
process id, pipes, environment and locks, and can be killed. Where nothing can be forked, or with
`WRITEGATE_NO_FORK` set, each is started afresh.
"""

import ctypes
import multiprocessing
import os
import pickle
import runpy
import subprocess
import sys
from multiprocessing.connection import Connection
from pathlib import Path

# On macOS, the system's own libraries may crash in a child that was forked after they were loaded.
FORKS = sys.platform == "linux" and not os.environ.get("WRITEGATE_NO_FORK")
# In a new process's variables, this names a process whose network it joins: see `networks.py`.
NETWORK_VARIABLE = "TEST_NETWORK_OF"
_AFRESH = f"""
import os, pickle, runpy, sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
sys.argv[0] = "writegate"
if {NETWORK_VARIABLE!r} in os.environ:
    from tests.support.forking import join_network
    join_network()
if prepare := pickle.loads(bytes.fromhex(sys.argv.pop(1))):
    prepare()
runpy.run_module("console", run_name="__main__")
"""

if FORKS:
    from multiprocessing import forkserver

    _CONTEXT = multiprocessing.get_context("forkserver")
    _CONTEXT.set_forkserver_preload(["tests.support.preloaded"])


def get_ready():
    """The fork server cannot start once a Textual app has replaced stderr."""
    if FORKS:
        forkserver.ensure_running()


class _Forked:
    """As much of `subprocess.Popen` as the tests use. Each stream is a file or `PIPE`.

    `prepare`, a module-level function or a partial of one, runs first in the new process.
    """

    def __init__(self, arguments, *, stdin, stdout, stderr, env, cwd, prepare=None):
        ends = []
        for name, stream in (("stdin", stdin), ("stdout", stdout), ("stderr", stderr)):
            if stream == subprocess.PIPE:
                theirs, ours = os.pipe()[:: 1 if name == "stdin" else -1]
                setattr(self, name, open(ours, "wb" if name == "stdin" else "rb"))  # noqa: SIM115
            else:
                theirs = os.dup(stream.fileno())
            ends.append(Connection(theirs))
        self._process = _CONTEXT.Process(target=_run, args=(arguments, ends, env, cwd, prepare))
        self._process.start()
        self.pid = self._process.pid
        for end in ends:
            end.close()

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self._process.exitcode is None:
            raise subprocess.TimeoutExpired("writegate", timeout)
        return self._process.exitcode

    def kill(self):
        if self._process.is_alive():
            self._process.kill()


def _afresh(arguments, *, prepare=None, **options):
    command = [sys.executable, "-P", "-c", _AFRESH, pickle.dumps(prepare).hex(), *arguments]
    return subprocess.Popen(command, **options)


Forked = _Forked if FORKS else _afresh


def join_network():
    """Enter the test's network, and the mounts that hold its list of names."""
    holder, folder = os.environ.pop(NETWORK_VARIABLE), os.getcwd()
    for kind in ["user"] * bool(os.getuid()) + ["net", "mnt"]:
        with open(f"/proc/{holder}/ns/{kind}") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0, f"cannot join {kind}"
    os.chdir(folder)


def _run(arguments, ends, env, cwd, prepare):
    for number, end in enumerate(ends):
        os.dup2(end.fileno(), number)
        end.close()
    sys.stdin, sys.stdout, sys.stderr = (
        open(number, mode, encoding="utf-8", closefd=False)  # noqa: SIM115
        for number, mode in enumerate("rww")
    )
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    if NETWORK_VARIABLE in env:
        join_network()
    sys.argv = ["writegate", *arguments]
    if prepare:
        prepare()
    runpy.run_module("console", run_name="__main__")
