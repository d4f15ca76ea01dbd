"""The standard streams of a sandboxed command.

An open file leads past the sandbox's mounts. Through `/proc/self/fd` the command could open it
again for writing, cut it short or change its mode. So the command gets only a terminal, a pipe, a
socket or `/dev/null` as it is. For anything else it gets a stand-in, and this process does the
reading or writing.
"""

import fcntl
import os
import select
import stat
import sys
import termios
import threading
from contextlib import ExitStack, suppress

from proxy.util.errors import explain
from proxy.util.units import KB, MB

assert sys.platform == "linux"

LARGEST_COPIED = 64 * MB  # An input file up to this size stays seekable. A larger one is piped.
_CHUNK = 64 * KB


class SandboxStreams(ExitStack):
    """Gives out descriptors that are safe to inherit. Leave it once the command has ended: all
    output is then written, and an input file stands where the command stopped reading."""

    def __init__(self) -> None:
        super().__init__()
        self.problems: list[str] = []
        self._outputs: dict[tuple[int, int], int] = {}

    def input(self, source: int) -> int:
        if is_safe(source):
            return source
        with suppress(OSError):  # A pipe needs no memory, and no limit on file size applies to it.
            if (copy := self._copy_of(source)) is not None:
                return copy
        theirs, ours = os.pipe()
        self.callback(os.close, theirs)
        os.set_blocking(ours, False)
        relay = _Relay(source, ours, ours, "read its input", self.problems)
        self.callback(_give_back, source, theirs, relay)
        self.callback(relay.finish, drain=False)
        return theirs

    def output(self, target: int) -> int:
        """Two streams to one file share a pipe, which keeps their lines in order."""
        if is_safe(target):
            return target
        status = os.fstat(target)
        if (file := (status.st_dev, status.st_ino)) not in self._outputs:
            ours, self._outputs[file] = os.pipe()
            relay = _Relay(ours, target, ours, "write its output", self.problems)
            self.callback(relay.finish, drain=True)
            self.callback(os.close, self._outputs[file])
        return self._outputs[file]

    def inherited(self, number: int) -> int:
        """This process's standard stream, or `/dev/null` if it was started without one. The number
        may then belong to a file of Writegate's own."""
        with suppress(OSError):
            if os.get_inheritable(number):
                return number
        return self.nothing()

    def nothing(self) -> int:
        self.callback(os.close, descriptor := os.open(os.devnull, os.O_RDWR))
        return descriptor

    def _copy_of(self, source: int) -> int | None:
        """A small file, as a copy in memory that cannot be changed."""
        status = os.fstat(source)
        if not (stat.S_ISREG(status.st_mode) and 0 < status.st_size <= LARGEST_COPIED):
            return None
        self.callback(
            os.close, copy := os.memfd_create("input", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        )
        copied = 0
        while copied < status.st_size and (data := os.pread(source, MB, copied)):
            copied += os.write(copy, data)
        seals = fcntl.F_SEAL_WRITE | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SHRINK
        fcntl.fcntl(copy, fcntl.F_ADD_SEALS, seals)
        os.lseek(copy, os.lseek(source, 0, os.SEEK_CUR), os.SEEK_SET)
        self.callback(_follow_position, source, copy)
        return copy


def is_safe(descriptor: int) -> bool:
    """Whether a command can reach no file and no folder through the descriptor."""
    return (
        is_unnamed(descriptor, "pipe")
        or is_unnamed(descriptor, "socket")
        or os.isatty(descriptor)
        or os.path.samestat(os.fstat(descriptor), os.stat(os.devnull))
    )


def is_unnamed(descriptor: int, kind: str) -> bool:
    """Whether this is a pipe or a socket that is not a name on a disk."""
    return os.readlink(f"/proc/self/fd/{descriptor}").startswith(f"{kind}:[")


class _Relay:
    """A thread that copies from one descriptor to another, and then closes its end of the pipe.
    So after a failure the command sees the end of its input, or a broken pipe."""

    def __init__(self, source: int, target: int, own: int, work: str, problems: list[str]) -> None:
        self._source, self._target, self._own = source, target, own
        self._work, self._problems = work, problems
        self._ended, self._drains = os.eventfd(0), False
        self.unwritten = b""
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def finish(self, *, drain: bool) -> None:
        """With `drain`, what the source holds by now is still copied."""
        self._drains = drain
        os.eventfd_write(self._ended, 1)
        self._thread.join()
        os.close(self._ended)

    def _run(self) -> None:
        try:
            while self._wait(self._source, select.POLLIN):
                self.unwritten = os.read(self._source, _CHUNK)
                if not self.unwritten or not self._write():
                    return
        except OSError as error:
            self._problems.append(f"The command could not {self._work}: {explain(error)}.")
        finally:
            os.close(self._own)

    def _write(self) -> bool:
        while self.unwritten and self._wait(self._target, select.POLLOUT):
            with suppress(BlockingIOError):
                self.unwritten = self.unwritten[os.write(self._target, self.unwritten) :]
        return not self.unwritten

    def _wait(self, descriptor: int, event: int) -> bool:
        """Whether to go on with the descriptor, which is then ready."""
        poll = select.poll()
        poll.register(descriptor, event)
        poll.register(self._ended, select.POLLIN)
        ready = dict(poll.poll())
        if self._ended not in ready:
            return True
        if self._drains and event == select.POLLOUT:  # A slow reader still gets all of the output.
            poll.unregister(self._ended)
            ready = dict(poll.poll())
        return self._drains and descriptor in ready


def _follow_position(source: int, copy: int) -> None:
    with suppress(OSError):
        os.lseek(source, os.lseek(copy, 0, os.SEEK_CUR), os.SEEK_SET)


def _give_back(source: int, pipe: int, relay: _Relay) -> None:
    """Leave what the command did not read for the next reader, if the source can seek."""
    unread = int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
    with suppress(OSError):
        os.lseek(source, -(unread + len(relay.unwritten)), os.SEEK_CUR)
