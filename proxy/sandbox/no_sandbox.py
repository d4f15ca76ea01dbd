"""Run a command in its workspace with no sandbox, for `--no-sandbox` and on macOS and Windows."""

import ctypes
import errno
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from proxy.sandbox import leftovers, signals
from proxy.sandbox.backend import Controls, Launch, Outcome
from proxy.sandbox.policy import Policy
from proxy.sandbox.signals import Handlers, Pause, use_handlers
from proxy.system import programs
from proxy.util.errors import Refusal

_SET_CHILD_SUBREAPER, _THIS_THREAD_ONLY = 36, 0x20000000
_LOCK = "command.lock"


class CannotStart(Refusal):
    """The command could not be started. `status` is what a shell would exit with."""

    def __init__(self, name: str, error: OSError) -> None:
        super().__init__(f"Cannot run {name!r}: {error.strerror}.")
        self.status = 127 if isinstance(error, FileNotFoundError) else 126


class UnconfinedBackend:
    """Starts the command in the workspace with the policy's variables, and enforces no limit."""

    confines = False

    def run(self, policy: Policy, launch: Launch) -> Outcome:
        """Run the command. This handles signals, and so must be called in the main thread."""
        cwd = policy.workspace + launch.cwd[len(policy.project) :]
        env = dict(policy.variables, PWD=cwd)
        try:
            return _run(launch, cwd, env, policy.run_folder)
        except OSError as error:
            raise CannotStart(launch.command[0], error) from None


if sys.platform == "win32":

    def _run(launch: Launch, cwd: str, env: dict[str, str], folder: str) -> Outcome:
        command = [*launch.command]
        # Windows would search from this process's folder, and only for an .exe.
        name = os.path.join(cwd, command[0]) if os.path.dirname(command[0]) else command[0]
        kernel, handle = ctypes.WinDLL("kernel32"), ctypes.c_void_p
        kernel.CreateJobObjectW.restype = handle
        job = handle(kernel.CreateJobObjectW(None, None))
        with use_handlers(dict.fromkeys((signal.SIGINT, signal.SIGBREAK), signals.do_nothing)):
            process = subprocess.Popen([programs.find(name), *command[1:]], cwd=cwd, env=env)
            kernel.AssignProcessToJobObject(job, handle(vars(process)["_handle"]))
            launch.started(Controls(process.terminate, process.kill))
            status = process.wait()
            left = leftovers.inspect_leftovers(lambda: leftovers.working_in(folder))
        kernel.TerminateJobObject(job, 1)
        kernel.CloseHandle(job)
        return Outcome(status, leftovers=left)

    def is_still_running(folder: str) -> bool:
        """Return True if a program runs in the workspace, which Windows then cannot rename."""
        tree = os.path.join(folder, "tree")
        try:
            os.rename(tree, tree)
        except PermissionError:
            return True
        except OSError:
            pass
        return False

else:
    import fcntl

    _KEYBOARD_SIGNALS = (
        signal.SIGINT,
        signal.SIGQUIT,
    )  # A terminal sends these to the command as well.
    _PASSED_ON = *_KEYBOARD_SIGNALS, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2

    def _run(launch: Launch, cwd: str, env: dict[str, str], folder: str) -> Outcome:
        command = [*launch.command]
        # Adopt the command's orphans, so that this process can end them.
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        with ExitStack() as held:
            lock = held.enter_context(open(os.path.join(folder, _LOCK), "wb"))
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.set_inheritable(lock.fileno(), True)
            early = held.enter_context(signals.collect_signals(_PASSED_ON))
            process = _start_process(command, cwd, env)
            held.enter_context(use_handlers(_handlers(process.pid, launch.pause)))
            launch.started(_controls(process))
            for number in early:
                signal.raise_signal(number)
            process.returncode = _wait(process.pid)
            left = leftovers.inspect_leftovers(lambda: _left_behind(folder))
            _end_orphans()
        return Outcome(process.returncode, leftovers=left)

    def _controls(process: subprocess.Popen[bytes]) -> Controls:
        def send(number: int) -> None:  # `Popen.send_signal` could take the exit status away.
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.kill(process.pid, number)

        return Controls(lambda: send(signal.SIGTERM), lambda: send(signal.SIGKILL))

    def _start_process(
        command: list[str], cwd: str, env: dict[str, str]
    ) -> subprocess.Popen[bytes]:
        def start(words: list[str]) -> subprocess.Popen[bytes]:
            return subprocess.Popen(words, cwd=cwd, env=env, close_fds=False)

        try:
            return start(command)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
        return start(["/bin/sh", "-c", '"$@"', "sh", *command])  # The script has no #! line.

    def is_still_running(folder: str) -> bool:
        """Return True if a process of the command is left. Each one inherits the lock file."""
        with suppress(FileNotFoundError), open(os.path.join(folder, _LOCK), "rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def _wait(child: int) -> int:
        if sys.platform != "linux":
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        # Orphans become children of the main thread. The sync thread waits for its own children.
        while (ended := os.waitpid(-1, _THIS_THREAD_ONLY))[0] != child:
            pass
        return os.waitstatus_to_exitcode(ended[1])

    def _orphans() -> list[int]:
        """Return the processes that this one has adopted, which happens only on Linux."""
        with suppress(OSError):
            return [*map(int, Path(f"/proc/self/task/{os.getpid()}/children").read_text().split())]
        return []

    def _left_behind(folder: str) -> Iterator[psutil.Process]:
        if sys.platform == "linux":
            for orphan in _orphans():
                yield psutil.Process(orphan)
                yield from leftovers.descendants(orphan)
        else:
            yield from leftovers.working_in(folder)

    def _end_orphans() -> None:
        with suppress(OSError):
            while left := _orphans():
                for orphan in left:
                    os.kill(orphan, signal.SIGKILL)
                    os.waitpid(orphan, 0)

    def _handlers(child: int, pause: Pause) -> Handlers:
        def pass_on(number: int, _frame: object) -> None:
            if not (number in _KEYBOARD_SIGNALS and signals.foreground() == os.getpgrp()):
                with suppress(ProcessLookupError):
                    os.kill(child, number)

        def stop(*_: object) -> None:
            with pause():
                signals.stop()

        return {**dict.fromkeys(_PASSED_ON, pass_on), signal.SIGTSTP: stop}
