"""Sum a command's traffic by host, and add it to its task's totals."""

from collections.abc import Mapping

from proxy.change.hosts import HostPattern, HostTraffic, RefusalCause
from proxy.network.destination import Destination
from proxy.network.traffic import Traffic
from proxy.queue.state import Gate


class TrafficTally:
    """One command's totals for each host, as they were last stored."""

    def __init__(self, gate: Gate, task: int) -> None:
        self._gate, self._task = gate, task
        self._totals: dict[str, HostTraffic] = {}

    @property
    def totals(self) -> list[HostTraffic]:
        return sorted(self._totals.values(), key=lambda total: (-total.sent, total.host))

    def update(
        self,
        traffic: Mapping[Destination, Traffic],
        causes: Mapping[HostPattern, RefusalCause],
        *,
        is_final: bool = False,
    ) -> None:
        """Store what is new. `causes` says why the rules or the person last refused each host."""
        totals = _by_host(traffic, causes)
        additions = [
            _minus(total, self._totals.get(host, HostTraffic(host)))
            for host, total in totals.items()
            if total != self._totals.get(host)
        ]
        if self._task and (additions or (totals and is_final)):
            # A streamed reply changes the counts all the time, which is no reason to redraw.
            quiet = totals.keys() == self._totals.keys() and not is_final
            self._gate.hosts.add_traffic(self._task, additions, quiet=quiet)
        self._totals = totals


def _by_host(
    traffic: Mapping[Destination, Traffic], causes: Mapping[HostPattern, RefusalCause]
) -> dict[str, HostTraffic]:
    parts: dict[HostPattern, list[Traffic]] = {pattern: [] for pattern in causes}
    for destination, part in traffic.items():
        parts.setdefault(HostPattern.of(destination), []).append(part)
    totals = {}
    for pattern, of_host in parts.items():
        # The proxy does not count the refusal of a request whose command has already ended.
        refusals = max(sum(part.refusals for part in of_host), int(pattern in causes))
        totals[str(pattern)] = HostTraffic(
            str(pattern),
            sum(part.connections for part in of_host),
            sum(part.sent for part in of_host),
            refusals,
            causes.get(pattern, RefusalCause.OTHER) if refusals else None,
        )
    return totals


def _minus(now: HostTraffic, before: HostTraffic) -> HostTraffic:
    return now._replace(
        connections=now.connections - before.connections,
        sent=now.sent - before.sent,
        refusals=now.refusals - before.refusals,
    )
