"""Telling the other processes that a screen is open, so that they do not ask for one."""

from collections.abc import Callable

from proxy.gate import notify
from proxy.queue.state import Gate


def report_recoveries_to(gate: Gate, report: Callable[[str], object]) -> None:
    """Have `report` told whenever this process finishes or takes back an interrupted write."""
    gate.committer.report = report


def console_opened(gate: Gate) -> None:
    """Count this process as an open console, until the process ends."""
    gate.presence.enter_as_console()


def is_console_open(gate: Gate) -> bool:
    return gate.presence.console_is_open()


def chat_opened(gate: Gate, agent: str) -> None:
    """Say that this process shows that agent's changes, which then need no notification."""
    gate.presence.enter(notify.attendant(agent))


def chat_closed(gate: Gate, agent: str) -> None:
    gate.presence.leave(notify.attendant(agent))
