"""Count what a command has sent to each destination, and how often it was refused."""

import threading
from typing import NamedTuple

from proxy.network.destination import Destination

# A command can make up any number of names. Past this many destinations, they share one total.
# Refused ones have a lower limit, so that a flood of them cannot hide a host that is reached.
MAX_DESTINATIONS, MAX_REFUSED = 4096, 500
OTHER_HOSTS = Destination("(other hosts)", 0)


class Traffic(NamedTuple):
    """The totals for one destination."""

    connections: int = 0
    """How many connections reached the destination."""
    sent: int = 0
    """How many bytes the command sent."""
    refusals: int = 0
    """How many requests were refused, by the judge or because of the address."""


class TrafficLog:
    """The totals of one command. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._totals: dict[Destination, Traffic] = {}

    def totals(self) -> dict[Destination, Traffic]:
        with self._lock:
            return dict(self._totals)

    def add_connection(self, destination: Destination) -> None:
        self._add(destination, connections=1)

    def add_sent(self, destination: Destination, count: int) -> None:
        self._add(destination, sent=count)

    def add_refusal(self, destination: Destination) -> None:
        self._add(destination, refusals=1)

    def _add(
        self, destination: Destination, connections: int = 0, sent: int = 0, refusals: int = 0
    ) -> None:
        limit = MAX_REFUSED if refusals else MAX_DESTINATIONS
        with self._lock:
            if destination not in self._totals and len(self._totals) >= limit:
                destination = OTHER_HOSTS
            old = self._totals.get(destination, Traffic())
            self._totals[destination] = Traffic(
                old.connections + connections, old.sent + sent, old.refusals + refusals
            )
