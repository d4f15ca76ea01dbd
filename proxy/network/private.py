"""The network of one sandboxed command, as the code that starts the command sees it."""

from collections.abc import Callable, Iterable

from proxy.network.destination import Destination
from proxy.network.traffic import Traffic, TrafficLog
from proxy.util.errors import Refusal

PROXY_PORT = 61080
_FIRST_UNPRIVILEGED_PORT = 1024

Judge = Callable[[Destination], str | None]
"""Returns None to allow a request, or else one sentence that tells the agent why it is refused.

It is called for every request, in that connection's own thread, and may wait for a person.
"""


class PrivateNetwork:
    """A network whose only ways out are the proxy and the opened ports of the person's localhost.

    One object serves one command, and any thread may use it. With `same_ports`, a port that the
    command listens on keeps its number on the person's loopback if that number is free.
    """

    def __init__(
        self, judge: Judge, local_ports: Iterable[int] = (), *, same_ports: bool = True
    ) -> None:
        self._judge, self._same_ports = judge, same_ports
        self._log = TrafficLog()
        self._local_ports: set[int] = set()
        for port in local_ports:
            self.open_local_port(port)

    def open_local_port(self, port: int) -> None:
        """Make the person's `localhost:PORT` work inside, before or while the command runs.

        The judge is not asked about its connections. Raise `Refusal` if it cannot be bridged.
        """
        check_local_port(port)
        self._local_ports.add(port)

    def close_local_port(self, port: int) -> None:
        """Take back an opened port. Connections that are already made go on."""
        self._local_ports.discard(port)

    def traffic(self) -> dict[Destination, Traffic]:
        """Return the totals so far for each destination that was reached or refused."""
        return self._log.totals()

    def ports(self) -> dict[int, int]:
        """Return the port on the person's loopback for each port that the command listens on."""
        return {}


def check_local_port(port: int) -> None:
    """Raise `Refusal` if the person's `localhost:PORT` cannot be opened in any sandbox."""
    if port < _FIRST_UNPRIVILEGED_PORT:
        raise Refusal(
            f"localhost:{port} cannot be opened: a port below {_FIRST_UNPRIVILEGED_PORT} is "
            "privileged. Move the service to a higher port, or use --open-network."
        )
    if port == PROXY_PORT:
        raise Refusal(f"localhost:{port} cannot be opened: the sandbox's proxy has that port.")
