"""Count what a command has sent to each destination, and how often it was refused."""

import threading
from dataclasses import dataclass, replace

from proxy.network.destination import Destination


@dataclass(frozen=True)
class Traffic:
    """The totals for one destination."""

    connections: int = 0
    """How many connections reached the destination."""
    sent: int = 0
    """How many bytes the command sent."""
    refusals: int = 0
    """How many requests were refused, by the judge or because of the address."""
    reason: str = ""
    """Why the last of those requests was refused."""


class TrafficLog:
    """The totals of one command. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._totals: dict[Destination, Traffic] = {}

    def totals(self) -> dict[Destination, Traffic]:
        with self._lock:
            return dict(self._totals)

    def add_connection(self, destination: Destination) -> None:
        with self._lock:
            old = self._totals.get(destination, Traffic())
            self._totals[destination] = replace(old, connections=old.connections + 1)

    def add_sent(self, destination: Destination, count: int) -> None:
        with self._lock:
            old = self._totals.get(destination, Traffic())
            self._totals[destination] = replace(old, sent=old.sent + count)

    def add_refusal(self, destination: Destination, reason: str) -> None:
        with self._lock:
            old = self._totals.get(destination, Traffic())
            self._totals[destination] = replace(old, refusals=old.refusals + 1, reason=reason)
