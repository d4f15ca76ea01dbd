"""Accept connections on many sockets in one thread, and serve each in a thread of its own."""

import errno
import resource
import selectors
import socket
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass

assert sys.platform == "linux"

from proxy.network.relay import prepare

MAX_CONNECTIONS = 2048

# A connection takes two descriptors. The spare ones are for the rest of the process and for the
# listening sockets, so that a command cannot stop its own files from being reviewed.
_SPARE_DESCRIPTORS = 512
_RETRY_SECONDS = 0.05
_NO_IPV6 = errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL


@dataclass(frozen=True)
class ConnectionHandler:
    """What to do with the connections of a listening socket."""

    serve: Callable[[socket.socket], None]
    when_full: bytes = b""
    """What to send to a connection that is refused because too many are open."""


class Listeners:
    """Listening sockets, with a limit on their open connections. Any thread may add one."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self._selector, self._lock = selectors.EpollSelector(), threading.Lock()
        self._open_connections = 0
        self._wake, self._woken = socket.socketpair()
        self._selector.register(self._woken, selectors.EVENT_READ)

    def add(self, sockets: Iterable[socket.socket], service: ConnectionHandler) -> None:
        for listener in sockets:
            listener.setblocking(False)
            self._selector.register(listener, selectors.EVENT_READ, service)

    def remove(self, sockets: Iterable[socket.socket]) -> None:
        for listener in sockets:
            self._selector.unregister(listener)
            listener.close()

    def accept(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for connections, and start to serve those that came."""
        for key, _ in self._selector.select(timeout):
            if key.data and isinstance(key.fileobj, socket.socket):
                self._accept_one(key.fileobj, key.data)

    def stop(self) -> None:
        """End the wait in `accept`. Open connections end once they are idle."""
        self.stopped.set()
        self._wake.close()

    def close(self) -> None:
        keys = list(self._selector.get_map().values())
        self.remove(key.fileobj for key in keys if isinstance(key.fileobj, socket.socket))
        self._selector.close()
        self._wake.close()

    def _accept_one(self, listener: socket.socket, service: ConnectionHandler) -> None:
        try:
            connection, _ = listener.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError:  # Descriptors or memory are short, and the connection is still waiting.
            self.stopped.wait(_RETRY_SECONDS)
            return
        with self._lock, suppress(RuntimeError):  # The system may have no thread to spare.
            if _has_room_for(self._open_connections + 1):
                arguments = connection, service
                threading.Thread(target=self._serve, args=arguments, daemon=True).start()
                self._open_connections += 1
                return
        with connection, suppress(OSError):
            connection.send(service.when_full, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)

    def _serve(self, connection: socket.socket, service: ConnectionHandler) -> None:
        try:
            with connection, suppress(OSError):
                service.serve(prepare(connection))
        finally:
            with self._lock:
                self._open_connections -= 1


def listen_on_loopback(
    port: int, new_socket: Callable[[socket.AddressFamily], socket.socket] = socket.socket
) -> list[socket.socket]:
    """Listen on 127.0.0.1, and under the same port on ::1 if there is IPv6.

    Port 0 stands for any free port. Raise `OSError` if the port is taken on either address.
    """
    listeners = []
    with ExitStack() as made:
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            try:
                listener = made.enter_context(new_socket(family))
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                listener.bind((address, port))
                listener.listen(MAX_CONNECTIONS)
            except OSError as error:
                if family == socket.AF_INET or error.errno not in _NO_IPV6:
                    raise
            else:
                port = listener.getsockname()[1]
                listeners.append(listener)
        made.pop_all()
    return listeners


def _has_room_for(connections: int) -> bool:
    """Return True if so many connections may be open, after raising the limit on descriptors.

    The limit is raised only as far as needed, because later commands of this process inherit it.
    """
    needed = 2 * connections + _SPARE_DESCRIPTORS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if connections > MAX_CONNECTIONS or needed > hard:
        return False
    if needed > soft:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    return True
