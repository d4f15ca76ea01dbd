"""The network of one sandboxed command, as the code that starts the command sees it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from proxy.network.destination import Destination
from proxy.network.traffic import Traffic, TrafficLog
from proxy.util.errors import Refusal

PROXY_PORT = 61080
_FIRST_UNPRIVILEGED_PORT = 1024

Judge = Callable[[Destination], str | None]
"""Returns None to allow a request, or else one sentence that tells the agent why it is refused.

It is called for every request, in that connection's own thread, and may wait for a person.
"""


class Bridges(Protocol):
    """The bridged ports of a command that is running."""

    def open_local_port(self, port: int) -> None: ...

    def close_local_port(self, port: int) -> None: ...

    def ports(self) -> dict[int, int]: ...


class PrivateNetwork:
    """A network whose only ways out are the proxy and the opened ports of the person's localhost.

    One object serves one command, and any thread may use it. With `same_ports`, a port that the
    command listens on keeps its number on the person's loopback if that number is free.
    """

    def __init__(self, judge: Judge, *, same_ports: bool = True) -> None:
        self.judge, self.same_ports, self.log = judge, same_ports, TrafficLog()
        self._lock = threading.Lock()
        self._bridges: Bridges | None = None
        self._local_ports: set[int] = set()

    def open_local_port(self, port: int) -> None:
        """Make the person's `localhost:PORT` work inside, before or while the command runs.

        The judge is not asked about its connections. Raise `Refusal` if it cannot be bridged.
        """
        check_local_port(port)
        with self._lock:
            if self._bridges:
                self._bridges.open_local_port(port)
            self._local_ports.add(port)

    def close_local_port(self, port: int) -> None:
        """Take back an opened port. Connections that are already made go on."""
        with self._lock:
            if self._bridges:
                self._bridges.close_local_port(port)
            self._local_ports.discard(port)

    def traffic(self) -> dict[Destination, Traffic]:
        """Return the totals so far for each destination that was reached or refused."""
        return self.log.totals()

    def ports(self) -> dict[int, int]:
        """Return the port on the person's loopback for each port that the command listens on."""
        with self._lock:
            return self._bridges.ports() if self._bridges else {}

    @contextmanager
    def bridged_by(self, bridges: Bridges) -> Iterator[None]:
        """Open the ports that were asked for so far, and any others until the block ends."""
        with self._lock:
            for port in self._local_ports:
                bridges.open_local_port(port)
            self._bridges = bridges
        try:
            yield
        finally:
            with self._lock:
                self._bridges = None


def check_local_port(port: int) -> None:
    """Raise `Refusal` if the person's `localhost:PORT` cannot be opened in any sandbox."""
    if port < _FIRST_UNPRIVILEGED_PORT:
        raise Refusal(
            f"localhost:{port} cannot be opened: a port below {_FIRST_UNPRIVILEGED_PORT} is "
            "privileged. Move the service to a higher port, or use --open-network."
        )
    if port == PROXY_PORT:
        raise Refusal(f"localhost:{port} cannot be opened: the sandbox's proxy has that port.")
