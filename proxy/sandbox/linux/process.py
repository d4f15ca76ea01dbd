"""Start a sandboxed command, pass signals to it, and wait for it from outside the sandbox."""

import json
import marshal
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import termios
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryFile
from typing import IO

from proxy.disk.nofollow import NoFollowDir
from proxy.network.private import PrivateNetwork
from proxy.sandbox import leftovers, signals
from proxy.sandbox.linux import seccomp
from proxy.sandbox.signals import Pause
from proxy.util.errors import Refusal
from proxy.util.paths import NOTICES

assert sys.platform == "linux"

from proxy.sandbox.linux import init  # noqa: E402
from proxy.sandbox.linux.init import PASSED_ON, READY, REPORT, START  # noqa: E402
from proxy.sandbox.linux.streams import SandboxStreams, is_unnamed  # noqa: E402


class SandboxProcess:
    """One command in a sandbox. The command dies with the thread that started it.

    Without `output`, the command takes this process's place in the shell's job: the command has the
    standard streams and the terminal, and gets the signals. With `output`, the command has none of
    those, and writes only to `output`. With `network`, the command has no other way out.
    """

    def __init__(
        self,
        command: Sequence[str],
        cwd: str,
        variables: Mapping[str, str],
        output: IO[bytes] | None,
        network: PrivateNetwork | None,
    ) -> None:
        self._command, self._cwd, self._output = command, cwd, output
        self._control, self._their_control = socket.socketpair()
        self._network = network
        self._sockets, self._their_sockets = socket.socketpair()
        # This is the file system as the command sees it. It is set only while the command runs.
        self.inside: NoFollowDir | None = None
        self.leftovers: leftovers.Leftovers | None = None
        self._in_job = output is None
        self._had_terminal = self._in_job and signals.foreground() == os.getpgrp()
        self._ignored = [int(n) for n in PASSED_ON if n not in signals.not_ignored(PASSED_ON)]
        environment = {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}
        environment[b"PWD"] = os.fsencode(cwd)
        words = list(map(os.fsencode, command))
        self._plan = marshal.dumps((words, environment, self._ignored))

    def run(self, bubblewrap: Sequence[str], pause: Pause, on_start: Callable[[str], None]) -> int:
        """Run the command until no process is left in the sandbox.

        Return the exit status, or minus the signal that ended the command. A command without
        `output` must be run from the main thread, which holds `pause` while it is stopped.
        `on_start` is called with the path of the sandbox's root, while the sandbox still exists.
        """
        numbers = signals.not_ignored(PASSED_ON) if self._in_job else []
        passing_on = signals.use_handlers(dict.fromkeys(numbers, self._send))
        with passing_on, TemporaryFile() as error_output, _memory_file(b"") as info_fd:
            streams = SandboxStreams()
            with ExitStack() as running:
                running.enter_context(streams)
                running.enter_context(self._start(bubblewrap, streams, error_output, info_fd))
                running.enter_context(self._sockets)
                running.enter_context(self._control)
                if started := self._read_report() == READY:
                    first = json.loads(os.pread(info_fd, 4096, 0))["child-pid"]
                    self.inside = NoFollowDir(f"/proc/{first}/root/.", "/")
                    on_start(self.inside.top)
                    if self._network:
                        from proxy.network.serving import serving

                        running.enter_context(serving(self._network, self._sockets, first))
                    self._sockets.send(START, socket.MSG_NOSIGNAL)
                status, self.inside = self._wait_for_exit(pause), None
                if started and status is not None:
                    self.leftovers = leftovers.inspect_leftovers(
                        lambda: leftovers.descendants(first)
                    )
            self._take_terminal_back()
            if not started:
                error_output.seek(0)
                cause = error_output.read().decode(errors="replace").strip()
                raise Refusal(f"The sandbox did not start. {cause}")
        for problem in streams.problems:
            with suppress(OSError):  # Standard error may be the very stream that has failed.
                print(f"writegate: {problem}", file=sys.stderr, flush=True)
        code = -signal.SIGKILL if status is None else os.waitstatus_to_exitcode(status)
        return 1 if streams.problems and code == 0 else code

    def _start(
        self,
        bubblewrap: Sequence[str],
        streams: SandboxStreams,
        error_output: IO[bytes],
        info_fd: int,
    ) -> subprocess.Popen[bytes]:
        init_command, variables = _init_command()
        if self._output:
            stdin, stdout = streams.nothing(), streams.output(self._output.fileno())
            stderr = stdout
        else:
            stdin = streams.input(streams.inherited(0))
            stdout, stderr = (streams.output(streams.inherited(number)) for number in (1, 2))
        with self._their_control, self._their_sockets, ExitStack() as opened:
            guard = opened.enter_context(_memory_file(seccomp.build_filter()))
            opened.callback(os.close, errors := os.dup(stderr))
            plan = opened.enter_context(_memory_file(self._plan))
            ends = [self._their_control.fileno(), self._their_sockets.fileno(), plan, errors]
            options = ["--die-with-parent", "--as-pid-1", "--seccomp", str(guard)]
            options += ["--info-fd", str(info_fd)]
            # Otherwise Ctrl-C would kill bubblewrap, and the command with it.
            with _block_signals(PASSED_ON):
                return subprocess.Popen(
                    [
                        *bubblewrap,
                        *options,
                        "--chdir",
                        self._cwd,
                        "--",
                        *init_command,
                        *map(str, ends),
                    ],
                    env=variables,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=error_output,
                    pass_fds=[guard, info_fd, *ends, *_pipes_named_in(self._command)],
                    start_new_session=not self._in_job,
                )

    def _wait_for_exit(self, pause: Pause) -> int | None:
        while (status := self._read_report()) is not None:
            if os.WIFEXITED(status) or os.WIFSIGNALED(status):
                break
            if os.WIFSTOPPED(status) and self._in_job and signals.foreground() is not None:
                self._stop_too(pause)
        return status

    def terminate(self) -> None:
        """Ask the command to end. Any thread may call this method."""
        self._send(signal.SIGTERM)

    def kill(self) -> None:
        """End every process in the sandbox. Any thread may call this method."""
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    def _read_report(self) -> int | None:
        with suppress(ConnectionResetError):
            if len(data := self._control.recv(REPORT.size, socket.MSG_WAITALL)) == REPORT.size:
                return int(REPORT.unpack(data)[0])
        return None

    def _send(self, number: int, _frame: object = None) -> None:
        with suppress(OSError):
            self._control.send(bytes([number]), socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)

    def _stop_too(self, pause: Pause) -> None:
        """Stop this process because the command has stopped, and continue the command afterwards.

        The shell watches only this process, and shows its prompt again when this process stops.
        """
        with pause():
            if self._has_more_to_report():  # The command has been continued meanwhile.
                return
            signals.stop()
        if not self._has_more_to_report():
            self._send(signal.SIGCONT)

    def _has_more_to_report(self) -> bool:
        return bool(select.select([self._control], [], [], 0.05)[0])

    def _take_terminal_back(self) -> None:
        """Make this job the terminal's foreground job again, if the current one is gone.

        A shell in the sandbox gives the terminal to its own jobs, and cannot give the terminal
        back, because it cannot name a process group outside the sandbox.
        """
        if not self._had_terminal or (group := signals.foreground()) is None:
            return
        try:
            os.killpg(group, 0)
        except ProcessLookupError:
            with _block_signals([signal.SIGTTOU]), open("/dev/tty", "rb", 0) as terminal:
                os.tcsetpgrp(terminal.fileno(), os.getpgrp())
                termios.tcflush(terminal, termios.TCIFLUSH)
        except PermissionError:
            pass


def copy_init_script(notices: str) -> None:
    """Copy `init.py` into the folder of notices, from which the sandbox runs it.

    The original may be inside the project, where the workspace may have another version.
    """
    if not getattr(sys, "frozen", False):
        shutil.copy(init.__file__, notices)


def _init_command() -> tuple[list[str], dict[str, str]]:
    """Return the command line and the environment that start `init.py`."""
    # The built executable must not unpack itself again.
    if unpacked := getattr(sys, "_MEIPASS", None):
        ours = {name: value for name, value in os.environ.items() if name.startswith("_PYI_")}
        return [sys.executable], ours | {"LD_LIBRARY_PATH": unpacked, "WRITEGATE_INIT": "1"}
    libraries = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
    return [os.path.realpath(sys.executable), "-I", "-S", f"{NOTICES}/init.py"], libraries


def _pipes_named_in(command: Sequence[str]) -> Iterator[int]:
    """Yield the pipes that the command line names, as a shell's `<(command)` does.

    No other descriptor is passed on, because an open file could lead past the mounts.
    """
    for number in map(int, re.findall(r"/(?:dev|proc/self)/fd/(\d{1,4})", " ".join(command))):
        with suppress(OSError):
            if number > 2 and os.get_inheritable(number) and is_unnamed(number, "pipe"):
                yield number


@contextmanager
def _memory_file(data: bytes) -> Iterator[int]:
    """Yield the descriptor of an in-memory file that holds `data`."""
    with open(os.memfd_create("writegate"), "w+b") as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()


@contextmanager
def _block_signals(numbers: Sequence[int]) -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
