"""Telling a person who is not looking that something waits: the words, and their own command."""

import hashlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence

from proxy.change.records import ChangeSummary
from proxy.queue.state import Gate
from proxy.system import programs
from proxy.util.errors import EXPECTED, explain
from proxy.util.paths import relative, within
from proxy.util.units import count

_LONGEST_NAME, _LONGEST_PATH = 40, 120
_COMMAND_SECONDS = 30
_BURST_SECONDS, _ROUND_SECONDS = 3, 300


class Notifier:
    """Runs the person's command for one agent's changes, while no screen is open to do it."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._announced_at = self._queued_at = float("-inf")
        self._answered = 0.0  # when the latest request for changes that it has answered was sent

    def queued(self, entries: Sequence[ChangeSummary]) -> None:
        """Of a burst of calls only the first is told, and a set once a round or until a pause."""
        config = self._gate.config.current()
        if entries and config.notify_command and config.notify != "off":
            try:
                self._announce(entries)
            except EXPECTED as error:  # they are queued all the same, and the agent must hear so
                _warn(f"notify_command was not run. {explain(error)}")

    def _announce(self, entries: Sequence[ChangeSummary]) -> None:
        presence = self._gate.presence
        now, first = time.monotonic(), entries[0]
        at_work, self._queued_at = now - self._queued_at < _ROUND_SECONDS, now
        comments = self._gate.reviews.comments(first.task)
        request = max((c.sent or 0 for c in comments if c.requested), default=0)
        at_work, self._answered = at_work and request <= self._answered, request
        if self._gate.changes.count_pending(first.agent_id) > len(entries) and (
            at_work if first.staged else now - self._announced_at < _BURST_SECONDS
        ):
            return
        if not (presence.console_is_open() or presence.is_running(presence_key(first.agent))):
            self._announced_at = now
            run_command(self._gate, announcement(entries), _warn)


def presence_key(agent: str) -> str:
    """The name under which a screen is present that shows this agent's changes, as a chat does."""
    return f"attending-{hashlib.sha256(ascii(agent).encode()).hexdigest()[:16]}"


def announcement(entries: Sequence[ChangeSummary]) -> str:
    """One line of printable text. Its start is ours, so it is never an option or a subcommand."""
    first, agents = entries[0], dict.fromkeys(entry.agent for entry in entries)
    who = first.agent[:_LONGEST_NAME] if len(agents) == 1 else count(len(agents), "agent")
    path = first.paths[0] if first.paths else first.tool
    if first.root and path != first.root and within(path, first.root):
        path = relative(path, first.root)
    path = "…" * (len(path) > _LONGEST_PATH) + path[-_LONGEST_PATH:]
    more = f" and {len(entries) - 1:,} more" * (len(entries) > 1)
    line = f"Waiting for you: {first.kind} {path}{more}, from {who}"
    return "".join(char if char.isprintable() else "\ufffd" for char in line)


def run_command(gate: Gate, text: str, report: Callable[[str], object]) -> None:
    """The config's `notify_command`, with `text` as its last argument. It is not waited for."""
    command = gate.config.current().notify_command
    roots = (root for agent in gate.agents.connected() for root in agent.roots)
    if gate.config.is_linked_into(roots):
        report("notify_command is not run, since the config is a link into an agent's root.")
        return
    try:
        process = subprocess.Popen(
            [os.path.expanduser(command[0]), *command[1:], text],
            cwd=gate.home,  # never a project, where an agent could have left a program
            env=programs.desktop_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        report(f"notify_command cannot be run. {explain(error)}")
    else:
        threading.Thread(target=_see_out, args=(process, report), daemon=True).start()


def _warn(problem: str) -> None:
    printable = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in problem)
    print(f"writegate: {printable}", file=sys.stderr, flush=True)


def _see_out(process: subprocess.Popen[bytes], report: Callable[[str], object]) -> None:
    try:
        if status := process.wait(_COMMAND_SECONDS):
            report(f"notify_command ended with status {status}.")
    except subprocess.TimeoutExpired:  # or one that waits for a click would pile up
        process.kill()
        process.wait()
