"""Register an open console or chat, and let it clean up after processes that have died."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from proxy.gate import notify, startup
from proxy.queue.state import Gate
from proxy.run import recovery


def report_recoveries_to(gate: Gate, report: Callable[[str], object]) -> None:
    """Call `report` whenever this process finishes or rolls back an interrupted write."""
    gate.committer.report = report


def finish_abandoned_work(gate: Gate) -> None:
    """Finish the writes and the runs of processes that died. This is cheap enough to poll."""
    startup.tidy(gate)
    recovery.recover(gate, gate.committer.report)


def console_opened(gate: Gate) -> None:
    """Count this process as an open console, until the process ends."""
    gate.presence.enter_as_console()


def console_hidden(gate: Gate) -> AbstractContextManager[None]:
    """Have other processes notify the person, while another program has the console's terminal."""
    return gate.presence.console_hidden()


def is_console_open(gate: Gate) -> bool:
    """Return True if a console runs, even one whose terminal another program has for now."""
    return gate.presence.console_is_open() or gate.presence.console_is_hidden()


def is_console_in_view(gate: Gate) -> bool:
    return gate.presence.console_is_open()


def chat_opened(gate: Gate, agent: str) -> None:
    """Register this process as showing the agent's changes, which then need no notification."""
    gate.presence.enter(notify.presence_key(agent))


def chat_closed(gate: Gate, agent: str) -> None:
    gate.presence.leave(notify.presence_key(agent))
