"""Judge a destination by all that is known without asking the person."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from proxy.change.hosts import HostAnswer, HostPattern, RefusalCause
from proxy.network.destination import Destination


class HostVerdict(NamedTuple):
    """A destination is allowed if there is no `cause`. The agent is told the `reason`."""

    cause: RefusalCause | None = None
    reason: str = ""


ALLOWED = HostVerdict()
_TELEMETRY = HostVerdict(RefusalCause.TELEMETRY, "Writegate refuses known telemetry.")


class HostRules:
    """The patterns in force for one command. The first that matches decides.

    The flags and the config come first, then the remembered `answers` in their order, then known
    telemetry, and then the agent's own hosts.
    """

    def __init__(
        self,
        allowed: Iterable[str],
        answers: Sequence[HostAnswer],
        telemetry: Iterable[str],
        agents_own: Iterable[str],
    ) -> None:
        verdicts = [
            *((text, ALLOWED) for text in allowed),
            *((answer.pattern, _verdict_of(answer)) for answer in answers),
            *((text, _TELEMETRY) for text in telemetry),
            *((text, ALLOWED) for text in agents_own),
        ]
        self._rules = [(HostPattern.parse(text), verdict) for text, verdict in verdicts]

    def judge(self, destination: Destination) -> HostVerdict | None:
        """Return the verdict, or None if the person has to be asked."""
        return next((v for pattern, v in self._rules if pattern.matches(destination)), None)

    def local_ports(self) -> set[int]:
        """Return the ports of the person's localhost that are allowed."""
        named = (Destination(*pattern) for pattern, _ in self._rules if pattern.is_local)
        return {service.port for service in named if self.judge(service) == ALLOWED}


def _verdict_of(answer: HostAnswer) -> HostVerdict:
    if answer.allowed:
        return ALLOWED
    reason = f": {answer.reason}" if answer.reason else "."
    return HostVerdict(RefusalCause.PERSON, f"Writegate: the person refused this host{reason}")
