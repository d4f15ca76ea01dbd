"""Copy bytes between two sockets in both directions, in one thread and with bounded memory."""

import select
import socket
import struct
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

assert sys.platform == "linux"

# From 128 KB, glibc gives memory back after each chunk, which makes a download three times slower.
_CHUNK_SIZE = 120 * 1024
_STOP_CHECK_MILLISECONDS = 10_000


class Flow:
    """One direction of a connection. It reads no more until the sink has taken the last chunk."""

    def __init__(
        self,
        source: socket.socket,
        sink: socket.socket,
        first: bytes = b"",
        on_sent: Callable[[int], None] = lambda _count: None,
    ) -> None:
        self.source, self.sink, self._on_sent = source, sink, on_sent
        self.pending = memoryview(first)
        self.reading = True

    @property
    def is_finished(self) -> bool:
        return not (self.reading or self.pending)

    def translate(self, data: bytes) -> bytes:
        """Return what to send for the received `data`, which is empty at the source's end."""
        return data

    def read(self) -> None:
        try:
            data = self.source.recv(_CHUNK_SIZE, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        self.reading = bool(data)
        self.pending = memoryview(self.translate(data))
        if self.pending:
            self.write()
        elif not data:
            with suppress(OSError):
                self.sink.shutdown(socket.SHUT_WR)

    def write(self) -> None:
        try:
            count = self.sink.send(self.pending, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
        except BlockingIOError:
            return
        except ConnectionError:
            # The sink may have answered before it closed, so the other direction goes on.
            self.reading, self.pending = False, memoryview(b"")
            return
        # Even an empty slice would keep the whole chunk in memory.
        self.pending = self.pending[count:] or memoryview(b"")
        self._on_sent(count)


def relay(
    outward: Flow, back: Flow, stopped: threading.Event, is_done: Callable[[], bool] | None = None
) -> None:
    """Run two flows until both have finished, or until `is_done` returns True.

    Raise `OSError` if a side breaks, or if the flows are idle after `stopped` was set.
    """
    flows = outward, back
    is_done = is_done or (lambda: outward.is_finished and back.is_finished)
    while not is_done():
        wanted: dict[int, int] = defaultdict(int)
        for flow in flows:
            if flow.pending:
                wanted[flow.sink.fileno()] |= select.POLLOUT
            elif flow.reading:
                wanted[flow.source.fileno()] |= select.POLLIN
        poller = select.poll()
        for descriptor, events in wanted.items():
            poller.register(descriptor, events)
        ready = dict(poller.poll(_STOP_CHECK_MILLISECONDS))
        if not ready and stopped.is_set():
            raise ConnectionAbortedError
        for flow in flows:
            if flow.pending:
                if flow.sink.fileno() in ready:
                    flow.write()
            elif flow.reading and flow.source.fileno() in ready:
                flow.read()


def tunnel(outward: Flow, back: Flow, stopped: threading.Event) -> None:
    """Run two flows to their ends. If one side breaks, the other sees a reset too."""
    try:
        relay(outward, back, stopped)
    except OSError:
        reset_on_close(outward.source)
        reset_on_close(back.source)


def reset_on_close(connection: socket.socket) -> None:
    """Make closing send a reset, so that the peer cannot take a cut-off stream for a whole one."""
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def prepare(connection: socket.socket) -> socket.socket:
    """Make a connected socket blocking, and have it send each piece of a stream at once."""
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
