"""Answer requests from the processes inside a run, such as for unread messages, on a socket."""

import os
import socket
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Client, Listener

from proxy.system import run_requests
from proxy.system.run_requests import TakeMessages
from proxy.util.errors import EXPECTED

_CALLER_SECONDS = 1
_BACKLOG = 128


class RunChannel:
    """Answers requests in a thread, one at a time, until the channel is closed.

    Anything in the sandbox can connect, so no request decides about a change, and a caller that
    stalls or sends nonsense is dropped. With no `address`, the system chooses a private one.
    """

    def __init__(self, take_messages: Callable[[], str], address: str | None = None) -> None:
        self._take_messages = take_messages
        self._undelivered = ""  # These messages were taken for a caller that did not wait.
        self._closing = False
        self._listener = Listener(address, backlog=_BACKLOG)
        self.address = str(self._listener.address)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        # Only a connection wakes the thread. Both steps fail if a command with no sandbox has
        # emptied the temporary folder.
        with suppress(OSError), Client(self.address):
            self._thread.join()
        with suppress(OSError):
            self._listener.close()

    def _serve(self) -> None:
        closing = False
        while not closing:
            with suppress(*EXPECTED, EOFError, ValueError):
                try:
                    connection = self._listener.accept()
                finally:  # Stopping only after an accept leaves room for `close` to connect.
                    closing = self._closing
                with connection:
                    if not closing and connection.poll(_CALLER_SECONDS):
                        _limit_waits(connection.fileno())
                        frame = connection.recv_bytes(run_requests.MAX_REQUEST_BYTES)
                        self._answer(run_requests.decode(frame), connection.send_bytes)

    def _answer(self, request: run_requests.Request, reply: Callable[[bytes], None]) -> None:
        match request:
            case TakeMessages():
                self._undelivered = f"{self._undelivered}\n{self._take_messages()}".strip("\n")
                reply(os.fsencode(self._undelivered))
                self._undelivered = ""


def _limit_waits(descriptor: int) -> None:
    """Make a read or write fail if the caller stops in mid-frame. Windows has no sandbox."""
    if sys.platform != "win32":
        timeout = struct.pack("ll", _CALLER_SECONDS, 0)
        with socket.socket(fileno=os.dup(descriptor)) as duplicate:
            duplicate.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeout)
            duplicate.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeout)
