"""A command that is running in a sandbox, as seen from outside."""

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
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryFile
from typing import IO

from proxy.disk.nofollow import NoFollowDir
from proxy.sandbox import leftovers, signals
from proxy.sandbox.linux import seccomp
from proxy.sandbox.signals import Pause
from proxy.util.errors import Refusal
from proxy.util.paths import NOTICES

assert sys.platform == "linux"

from proxy.sandbox.linux import init  # noqa: E402
from proxy.sandbox.linux.init import PASSED_ON, READY, REPORT  # noqa: E402
from proxy.sandbox.linux.streams import SandboxStreams, is_unnamed  # noqa: E402


class SandboxProcess:
    """With no `output`, the command takes this process's place in its job: it has the streams and
    the terminal, and gets the signals. With one, it has none of those, and writes only there.

    `removable` are the mounts that it may remove. It dies with the thread that started it."""

    def __init__(
        self,
        command: Sequence[str],
        cwd: str,
        variables: Mapping[str, str],
        output: IO[bytes] | None,
        removable: Collection[str],
    ) -> None:
        self._command, self._cwd, self._output = command, cwd, output
        self._control, self._their_control = socket.socketpair()
        self.inside: NoFollowDir | None = None  # the machine as the command sees it, while it runs
        self.leftovers: leftovers.Leftovers | None = None
        self._in_job = output is None
        self._had_terminal = self._in_job and signals.foreground() == os.getpgrp()
        self._ignored = [int(n) for n in PASSED_ON if n not in signals.heeded(PASSED_ON)]
        environment = {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}
        environment[b"PWD"] = os.fsencode(cwd)
        words = list(map(os.fsencode, command))
        self._plan = marshal.dumps((words, environment, self._ignored, _watch(removable)))

    def run(self, bubblewrap: Sequence[str], pause: Pause) -> int:
        """The exit status, or minus the signal that ended it, once nothing inside is left. A
        command in the job is run from the main thread, which holds `pause` while it is stopped."""
        numbers = signals.heeded(PASSED_ON) if self._in_job else []
        passing_on = signals.handling(dict.fromkeys(numbers, self._send))
        with passing_on, TemporaryFile() as complaints, _holding(b"") as facts:
            streams = SandboxStreams()
            with streams, self._start(bubblewrap, streams, complaints, facts), self._control:
                if started := self._report() == READY:
                    first = json.loads(os.pread(facts, 4096, 0))["child-pid"]
                    self.inside = NoFollowDir(f"/proc/{first}/root/.", "/")
                status, self.inside = self._last_report(pause), None
                if started and status is not None:
                    self.leftovers = leftovers.watch(lambda: leftovers.descendants(first))
            self._take_terminal_back()
            if not started:
                complaints.seek(0)
                cause = complaints.read().decode(errors="replace").strip()
                raise Refusal(f"The sandbox did not start. {cause}")
        for problem in streams.problems:
            with suppress(OSError):  # Standard error may be the very stream that has failed.
                print(f"writegate: {problem}", file=sys.stderr, flush=True)
        code = -signal.SIGKILL if status is None else os.waitstatus_to_exitcode(status)
        return 1 if streams.problems and code == 0 else code

    def _start(
        self, bubblewrap: Sequence[str], streams: SandboxStreams, complaints: IO[bytes], facts: int
    ) -> subprocess.Popen[bytes]:
        starter, variables = _starter()
        if self._output:
            stdin, stdout = streams.nothing(), streams.output(self._output.fileno())
            stderr = stdout
        else:
            stdin = streams.input(streams.inherited(0))
            stdout, stderr = (streams.output(streams.inherited(number)) for number in (1, 2))
        with self._their_control as control, ExitStack() as opened:
            guard = opened.enter_context(_holding(seccomp.terminal_guard()))
            opened.callback(os.close, errors := os.dup(stderr))
            ends = [control.fileno(), opened.enter_context(_holding(self._plan)), errors]
            options = ["--die-with-parent", "--as-pid-1", "--seccomp", str(guard)]
            options += ["--info-fd", str(facts)]
            with _blocked(PASSED_ON):  # or bubblewrap would die of Ctrl-C, and the command with it
                return subprocess.Popen(
                    [*bubblewrap, *options, "--chdir", self._cwd, "--", *starter, *map(str, ends)],
                    env=variables,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=complaints,
                    pass_fds=[guard, facts, *ends, *_pipes_named_in(self._command)],
                    start_new_session=not self._in_job,
                )

    def _last_report(self, pause: Pause) -> int | None:
        while (status := self._report()) is not None:
            if os.WIFEXITED(status) or os.WIFSIGNALED(status):
                break
            if os.WIFSTOPPED(status) and self._in_job and signals.foreground() is not None:
                self._stop_too(pause)
        return status

    def kill(self) -> None:
        """End all that is inside. Any thread may call this."""
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    def _report(self) -> int | None:
        with suppress(ConnectionResetError):
            if len(data := self._control.recv(REPORT.size, socket.MSG_WAITALL)) == REPORT.size:
                return int(REPORT.unpack(data)[0])
        return None

    def _send(self, number: int, _frame: object = None) -> None:
        with suppress(OSError):
            self._control.send(bytes([number]), socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)

    def _stop_too(self, pause: Pause) -> None:
        """The shell watches only this process, and gives its prompt back when that stops."""
        with pause():
            if self._has_more_to_report():  # it has been continued meanwhile
                return
            signals.stop()
        if not self._has_more_to_report():
            self._send(signal.SIGCONT)

    def _has_more_to_report(self) -> bool:
        return bool(select.select([self._control], [], [], 0.05)[0])

    def _take_terminal_back(self) -> None:
        """A shell inside hands the terminal to its own jobs, and cannot name ours to return it."""
        if not self._had_terminal or (group := signals.foreground()) is None:
            return
        try:
            os.killpg(group, 0)
        except ProcessLookupError:
            with _blocked([signal.SIGTTOU]), open("/dev/tty", "rb", 0) as terminal:
                os.tcsetpgrp(terminal.fileno(), os.getpgrp())
                termios.tcflush(terminal, termios.TCIFLUSH)
        except PermissionError:
            pass


def post_init(notices: str) -> None:
    """Its own file may lie in the very project, where the copy has another version of it."""
    if not getattr(sys, "frozen", False):
        shutil.copy(init.__file__, notices)


def _starter() -> tuple[list[str], dict[str, str]]:
    """The command line and the environment of `init.py`."""
    if unpacked := getattr(sys, "_MEIPASS", None):  # the built executable, which is not to unpack
        ours = {name: value for name, value in os.environ.items() if name.startswith("_PYI_")}
        return [sys.executable], ours | {"LD_LIBRARY_PATH": unpacked, "WRITEGATE_INIT": "1"}
    libraries = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
    return [os.path.realpath(sys.executable), "-I", "-S", f"{NOTICES}/init.py"], libraries


def _watch(removable: Collection[str]) -> tuple[list[bytes], str, int, int, bytes] | None:
    if removable and (watch := seccomp.removal_watch()):
        names = [os.fsencode(os.path.basename(path)) for path in removable]
        return names, f"{NOTICES}/socket", *watch
    return None


def _pipes_named_in(command: Sequence[str]) -> Iterator[int]:
    """Those of `<(command)`. Any other open file could be a way past the mounts."""
    for number in map(int, re.findall(r"/(?:dev|proc/self)/fd/(\d{1,4})", " ".join(command))):
        with suppress(OSError):
            if number > 2 and os.get_inheritable(number) and is_unnamed(number, "pipe"):
                yield number


@contextmanager
def _holding(data: bytes) -> Iterator[int]:
    with open(os.memfd_create("writegate"), "w+b") as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()


@contextmanager
def _blocked(numbers: Sequence[int]) -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
