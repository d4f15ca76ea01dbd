"""Describe in a line or two the hosts that a command reached or was refused."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from proxy.change.hosts import HostTraffic, RefusalCause
from proxy.util.units import format_size

_MOST_NAMED = 10
_CAUSES = {
    RefusalCause.UNANSWERED: "no answer",
    RefusalCause.PERSON: "by you",
    RefusalCause.TELEMETRY: "telemetry",
}


def traffic_lines(traffic: Sequence[HostTraffic], most: int = _MOST_NAMED) -> Iterator[str]:
    """Yield a line for the hosts that were reached, and one for those that were refused."""
    reached = [f"{t.host} ({format_size(t.sent)} sent)" for t in traffic if t.connections]
    refused = [_with_cause(total) for total in traffic if total.refusals]
    for verb, hosts in (("Reached", reached), ("Refused", refused)):
        if hosts:
            rest = len(hosts) - most
            more = f" and {rest:,} more (see `writegate hosts --task N`)" if rest > 0 else ""
            yield f"{verb} {', '.join(hosts[:most])}{more}."


def advice(unanswered: Iterable[str], task: int) -> Iterator[str]:
    """Yield the command that allows the first of the hosts that got no answer, if there is one."""
    if host := next(iter(unanswered), ""):
        command = f"writegate hosts --allow {shlex.quote(host)}"
        if task:
            scope = "this task (without --task, for the project)"
            yield f"To allow a host for {scope}: {command} --task {task}"
        else:
            yield f"To allow a host for the project: {command}"


def _with_cause(total: HostTraffic) -> str:
    words = _CAUSES.get(total.cause) if total.cause else None
    return f"{total.host} ({words})" if words else total.host
