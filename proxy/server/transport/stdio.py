"""Exchange JSON-RPC lines with the client over standard input and output.

The SDK's own transport has no line limit, leaves junk unanswered, runs a call whose text it had to
repair, and drops the replies that are in flight when input ends.
"""

import asyncio
import os
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

from proxy import system
from proxy.server.arguments import Json
from proxy.server.transport.file_reads import FileRead, recognise
from proxy.server.transport.framing import BadLine, Decoder, encode
from proxy.util.errors import Refusal
from proxy.util.units import KB

_CHUNK = 64 * KB


def _read_chunk(descriptor: int) -> bytes:
    """Return the next bytes, or no bytes at the end of the input."""
    try:
        return os.read(descriptor, _CHUNK)
    except OSError:
        return b""


def read_chunks(descriptor: int, on_chunk: Callable[[bytes], None]) -> None:
    """Call `on_chunk` on the running event loop with each chunk read. The last chunk is empty.

    The event loop watches a pipe directly, because waking a thread for each message slows a small
    read by a fifth. Only files, terminals and Windows need a thread.
    """
    loop, handled = asyncio.get_running_loop(), threading.Semaphore()

    def on_readable() -> None:
        chunk = _read_chunk(descriptor)
        if not chunk:
            loop.remove_reader(descriptor)
        on_chunk(chunk)

    def on_thread() -> None:
        with suppress(RuntimeError):  # The event loop has closed.
            while handled.acquire() and (chunk := _read_chunk(descriptor)):
                loop.call_soon_threadsafe(on_chunk, chunk)
                loop.call_soon_threadsafe(handled.release)
            loop.call_soon_threadsafe(on_chunk, b"")

    kind = stat.S_IFMT(os.fstat(descriptor).st_mode)
    if kind in (stat.S_IFIFO, stat.S_IFSOCK) and not system.WINDOWS:
        loop.add_reader(descriptor, on_readable)
    else:
        threading.Thread(target=on_thread, daemon=True).start()


class Stdio:
    """The one connection to the client. Nothing else in the process can write to it."""

    def __init__(self, line_limit: int) -> None:
        if not (sys.stdin and sys.stdout):
            raise Refusal("Standard input or output is closed, so there is no client to serve.")
        self.input_ended = asyncio.Event()
        self._decoder = Decoder(line_limit)
        self._input = _duplicate_descriptor(sys.stdin)
        self._output = open(_duplicate_descriptor(sys.stdout), "wb", _CHUNK)  # noqa: SIM115
        # Stray prints, ours or a library's, must never reach the client.
        elsewhere = sys.stderr.fileno() if sys.stderr else os.open(os.devnull, os.O_WRONLY)
        os.dup2(elsewhere, sys.stdout.fileno())

    def listen(
        self,
        on_message: Callable[[Json], None],
        shortcut: Callable[[FileRead], bool] = lambda _: False,
    ) -> None:
        """Pass each message to `on_message`, except a read that `shortcut` answers.

        A bad line is answered with an error here.
        """

        def on_chunk(chunk: bytes) -> None:
            if not self._decoder.begun and (read := recognise(chunk)) and shortcut(read):
                return
            for message in self._decoder.feed(chunk):
                if isinstance(message, BadLine):
                    self.write(message.reply)
                else:
                    on_message(message)
            if not chunk:
                self.input_ended.set()

        read_chunks(self._input, on_chunk)

    def write(self, message: Json) -> None:
        try:
            self._output.writelines((encode(message), b"\n"))
            self._output.flush()
        except OSError:
            pass  # The client has gone, and the end of input will follow.


def _duplicate_descriptor(stream: TextIO) -> int:
    descriptor = os.dup(stream.fileno())
    if sys.platform != "win32":  # A non-blocking pipe from the parent would cut long lines short.
        os.set_blocking(descriptor, True)
    return descriptor
