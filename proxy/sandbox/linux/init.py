"""Start the command as the first process in a sandbox, and report its status to the outside.

When this process ends, the kernel ends every other process in the sandbox. A bare interpreter runs
this file, so the file imports nothing of Writegate and little else.
"""

import _socket
import ctypes
import errno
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
# On a second channel it receives address families, for each of which it sends back a socket of the
# sandbox's network. START comes on that channel too, once the network is set up.
START = b"\0"

PASSED_ON = (
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGTSTP),
)

_SAME_SIGNAL_SECONDS = 1
_NETLINK_SOCK_DIAG = 4
_CREATE_RULESET, _RESTRICT_SELF, _SCOPE_ABSTRACT_SOCKETS = 444, 446, 1

_syscall = ctypes.CDLL(None).syscall


def start() -> None:
    control, network, plan, errors = map(int, sys.argv[1:])
    os.set_inheritable(control, False)
    os.set_inheritable(network, False)
    os.dup2(errors, 2)
    os.close(errors)
    with open(plan, "rb") as file:
        command, environment, ignored = marshal.load(file)
    _close_abstract_sockets()
    arrivals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup)
    for number in (*PASSED_ON, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    os.write(control, REPORT.pack(READY))
    channel = _socket.socket(fileno=network)
    while (request := channel.recv(1)) != START:
        if not request:
            os._exit(1)
        _send_socket(channel, request[0])
    while signal.sigtimedwait(PASSED_ON, 0):  # These signals came too early to reach the command.
        pass
    if not (child := os.fork()):
        _exec_command(command, environment, ignored)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    _supervise(child, control, arrivals, channel)
    channel.close()
    _wait_for_inspection(control)
    os._exit(0)


def _send_socket(channel: _socket.socket, family: int) -> None:
    """Send a zero byte with a new TCP or sock_diag socket, or else the number of the error."""
    is_netlink = family == _socket.AF_NETLINK
    kind = (_socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) if is_netlink else (_socket.SOCK_STREAM, 0)
    try:
        made = _socket.socket(family, *kind)
    except OSError as error:
        channel.send(bytes([error.errno or errno.EIO]))
        return
    descriptors = _socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", made.fileno())
    try:
        channel.sendmsg([b"\0"], [descriptors])
    except OSError as error:  # Too many descriptors are on their way, or the outside has gone.
        channel.send(bytes([error.errno or errno.EIO]))
    finally:
        made.close()


def _wait_for_inspection(control: int) -> None:
    """Wait until Writegate has opened `/dev` and inspected the processes that are left."""
    try:
        while os.read(control, 256):
            pass
    except OSError:  # The outside has gone.
        pass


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


def _supervise(child: int, control: int, arrivals: int, channel: _socket.socket) -> None:
    """Pass signals to the command, make sockets, and report the command's status until it ends.

    A signal to the whole job, such as Ctrl-C, reaches both the command and this process. Only a
    signal that was sent to Writegate alone is passed on, so that the command gets no signal twice.
    """
    arrived: dict[int, float] = {}
    while True:
        ready, _, _ = select.select([control, arrivals, channel.fileno()], [], [])
        if channel.fileno() in ready:
            if not (family := channel.recv(1)):
                return
            _send_socket(channel, family[0])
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
