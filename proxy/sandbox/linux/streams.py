"""Give a sandboxed command standard streams through which it cannot reach the user's files.

An open file leads past the sandbox's mounts. Through `/proc/self/fd` the command could open the
file again for writing, truncate it or change its mode. So only a terminal, a pipe, a socket or
`/dev/null` is passed on directly. Anything else is replaced by a pipe or a copy, and this process
does the reading or writing.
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
    """Provides descriptors that are safe for a sandboxed command to inherit.

    Exit this context after the command has ended. All output is then written, and an input file is
    positioned where the command stopped reading.
    """

    def __init__(self) -> None:
        super().__init__()
        self.problems: list[str] = []
        self._outputs: dict[tuple[int, int], int] = {}

    def input(self, source: int) -> int:
        """Return a safe descriptor from which the command can read `source`."""
        if is_safe(source):
            return source
        with suppress(OSError):  # A pipe needs no memory, and no limit on file size applies to it.
            if (copy := self._copy_of(source)) is not None:
                return copy
        theirs, ours = os.pipe()
        self.callback(os.close, theirs)
        os.set_blocking(ours, False)
        relay = _Relay(source, ours, ours, "read its input", self.problems)
        self.callback(_rewind_unread, source, theirs, relay)
        self.callback(relay.finish, drain=False)
        return theirs

    def output(self, target: int) -> int:
        """Return a safe descriptor through which the command can write to `target`.

        Two streams to one file share a pipe, which keeps their lines in order.
        """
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
        """Return this process's standard stream `number`, or `/dev/null` if there is none.

        If the process started without the stream, the number may belong to one of Writegate's own
        files.
        """
        with suppress(OSError):
            if os.get_inheritable(number):
                return number
        return self.nothing()

    def nothing(self) -> int:
        """Return a descriptor of `/dev/null`."""
        self.callback(os.close, descriptor := os.open(os.devnull, os.O_RDWR))
        return descriptor

    def _copy_of(self, source: int) -> int | None:
        """Return a read-only copy in memory of a small regular file, or None for anything else."""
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
    """Return True if a command can reach no file and no folder through the descriptor."""
    return (
        is_unnamed(descriptor, "pipe")
        or is_unnamed(descriptor, "socket")
        or os.isatty(descriptor)
        or os.path.samestat(os.fstat(descriptor), os.stat(os.devnull))
    )


def is_unnamed(descriptor: int, kind: str) -> bool:
    """Return True if the descriptor is a `kind`, "pipe" or "socket", that has no path on disk."""
    return os.readlink(f"/proc/self/fd/{descriptor}").startswith(f"{kind}:[")


class _Relay:
    """A thread that copies from one descriptor to another, and then closes its end of the pipe.

    After a failure, the command therefore sees the end of its input, or a broken pipe.
    """

    def __init__(self, source: int, target: int, own: int, work: str, problems: list[str]) -> None:
        self._source, self._target, self._own = source, target, own
        self._work, self._problems = work, problems
        self._ended, self._drains = os.eventfd(0), False
        self.unwritten = b""
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def finish(self, *, drain: bool) -> None:
        """Stop the thread. With `drain`, first copy the data that the source already holds."""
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
        """Wait for the descriptor. Return True if it is ready, or False if the relay must stop."""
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


def _rewind_unread(source: int, pipe: int, relay: _Relay) -> None:
    """Leave what the command did not read for the next reader, if the source can seek."""
    unread = int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
    with suppress(OSError):
        os.lseek(source, -(unread + len(relay.unwritten)), os.SEEK_CUR)
