"""Start the command as the first process in a sandbox, and report its status to the outside.

When this process ends, the kernel ends every other process in the sandbox. A bare interpreter runs
this file, so the file imports nothing of Writegate and little else.
"""

import ctypes
import errno
import fcntl
import marshal
import os
import select
import signal
import struct
import sys
import time

assert sys.platform == "linux"

# This process sends reports, each of which is READY or a wait status of the command. It receives
# the numbers of signals to pass on.
REPORT = struct.Struct("i")
READY = -1

PASSED_ON = (
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGTSTP),
)

_SAME_SIGNAL_SECONDS = 1
_CREATE_RULESET, _RESTRICT_SELF, _SCOPE_ABSTRACT_SOCKETS = 444, 446, 1
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_RECEIVE, _RESPOND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_HELD_CALL, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")

_syscall = ctypes.CDLL(None).syscall


def start() -> None:
    control, plan, errors = map(int, sys.argv[1:])
    os.set_inheritable(control, False)
    os.dup2(errors, 2)
    os.close(errors)
    with open(plan, "rb") as file:
        command, environment, ignored, watch = marshal.load(file)
    _close_abstract_sockets()
    removals = _Removals(*watch) if watch else None
    arrivals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup)
    for number in (*PASSED_ON, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    while signal.sigtimedwait(PASSED_ON, 0):  # These signals came too early to reach the command.
        pass
    if not (child := os.fork()):
        _exec_command(command, environment, ignored)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    os.write(control, REPORT.pack(READY))
    _supervise(child, control, arrivals, removals)
    _wait_for_inspection(control)
    os._exit(0)


def _wait_for_inspection(control: int) -> None:
    """Wait until Writegate has opened `/dev` and inspected the processes that are left."""
    try:
        while os.read(control, 256):
            pass
    except OSError:  # The outside has gone.
        pass


class _Removals:
    """Lets the command remove an ignored folder that is a mount point.

    `rm -rf node_modules` would fail with "busy", because the kernel lets only a process outside the
    sandbox remove a mount point. So a seccomp filter pauses each removal of a folder, and the
    removal of an emptied mount is passed to Writegate outside.
    """

    def __init__(
        self, names: list[bytes], socket: str, install: int, unlinkat: int, program: bytes
    ) -> None:
        self._names, self._socket, self._unlinkat = names, socket, unlinkat
        code = ctypes.create_string_buffer(program)
        described = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
        # _WAIT_KILLABLE needs Linux 5.19.
        for flags in (_NEW_LISTENER | _WAIT_KILLABLE, _NEW_LISTENER):
            self.listener: int = _syscall(install, _SET_FILTER, flags, described)
            if self.listener >= 0:
                break

    def answer(self) -> None:
        """Receive one paused system call, and either complete the call or let the kernel run it."""
        try:
            held = fcntl.ioctl(self.listener, _RECEIVE, bytes(_HELD_CALL.size))
            key, process, _, call, _, _, first, second, *_ = _HELD_CALL.unpack(held)
            folder, address = (first, second) if call == self._unlinkat else (-1, first)
            done = self._remove(process, ctypes.c_int(folder).value, address)
            fcntl.ioctl(
                self.listener, _RESPOND, _RESPONSE.pack(key, 0, 0, 0 if done else _CONTINUE)
            )
        except OSError:  # The caller has been killed.
            pass

    def _remove(self, process: int, folder: int, address: int) -> bool:
        try:
            with open(f"/proc/{process}/mem", "rb", 0) as memory:
                path = os.pread(memory.fileno(), 4096, address).partition(b"\0")[0].rstrip(b"/")
            if os.path.basename(path) not in self._names:
                return False
            start = f"/proc/{process}/" + ("cwd" if folder < 0 else f"fd/{folder}")
            path = os.path.join(os.fsencode(start), path)
            if not os.path.ismount(path) or os.listdir(path):
                return False
            return _request_removal(self._socket, os.path.realpath(path))
        except (OSError, EOFError, OverflowError):
            return False


def _request_removal(address: str, path: bytes) -> bool:
    """Send the `RemoveFolder` of `proxy/system/run_requests.py`, which cannot be imported here."""
    from base64 import b64encode
    from multiprocessing.connection import Client

    with Client(address) as connection:
        connection.send_bytes(b'{"type": "remove_folder", "path": "%s"}' % b64encode(path))
        return bool(connection.recv_bytes())


def _close_abstract_sockets() -> None:
    """Block abstract sockets, which have no path for a mount to hide. This needs Linux 6.12."""
    scope = struct.pack("QQQ", 0, 0, _SCOPE_ABSTRACT_SOCKETS)
    if (rules := _syscall(_CREATE_RULESET, scope, ctypes.c_size_t(len(scope)), 0)) >= 0:
        _syscall(_RESTRICT_SELF, rules, 0)
        os.close(rules)


def _exec_command(
    command: list[bytes], environment: dict[bytes, bytes], ignored: list[int]
) -> None:
    """Replace this process with the command, or exit as a shell would if that fails."""
    for number in (*PASSED_ON, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # A shell would run a script that has no #! line.
            os.execve("/bin/sh", [b"sh", b"-c", b'"$@"', b"sh", *command], environment)
        name = os.fsdecode(command[0])
        print(f"writegate: Cannot run {name!r}: {error.strerror}.", file=sys.stderr, flush=True)
        os._exit(127 if error.errno == errno.ENOENT else 126)


def _supervise(child: int, control: int, arrivals: int, removals: _Removals | None) -> None:
    """Pass signals to the command, and report the command's status until it ends.

    A signal to the whole job, such as Ctrl-C, reaches both the command and this process. Only a
    signal that was sent to Writegate alone is passed on, so that the command gets no signal twice.
    """
    arrived: dict[int, float] = {}
    listeners = [removals.listener] if removals and removals.listener >= 0 else []
    while True:
        ready, _, _ = select.select([control, arrivals, *listeners], [], [])
        if removals and removals.listener in ready:
            removals.answer()
        requests = os.read(control, 256) if control in ready else None
        if requests == b"":
            return
        # Arrivals are read after the requests, so that a request's own signal has arrived by now.
        if select.select([arrivals], [], [], 0)[0]:
            arrived |= dict.fromkeys(os.read(arrivals, 256), time.monotonic())
        for number in requests or ():
            if time.monotonic() - arrived.pop(number, -1e9) > _SAME_SIGNAL_SECONDS:
                os.kill(child, number)
        while (ended := os.waitpid(-1, os.WNOHANG | os.WUNTRACED | os.WCONTINUED))[0]:
            if ended[0] == child:
                os.write(control, REPORT.pack(ended[1]))
                if os.WIFEXITED(ended[1]) or os.WIFSIGNALED(ended[1]):
                    return


if __name__ == "__main__":
    start()
