"""Word the notification that changes are waiting, and run the person's `notify_command`."""

import hashlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence

from proxy.change.records import ChangeSummary
from proxy.queue.state import Gate
from proxy.queue.task_status import TaskStatus
from proxy.system import programs
from proxy.util.errors import EXPECTED, explain
from proxy.util.paths import relative, within
from proxy.util.units import count

_LONGEST_NAME, _LONGEST_PATH = 40, 120
_COMMAND_SECONDS = 30
_BURST_SECONDS, _ROUND_SECONDS = 3, 300


class Notifier:
    """A notifier runs `notify_command` for one agent's changes while no console or chat does."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._announced_at = self._queued_at = float("-inf")
        # This is when the latest request for changes that the agent has answered was sent.
        self._last_request_at = 0.0

    def notify_queued(self, entries: Sequence[ChangeSummary]) -> None:
        """Notify the person that these changes were queued, unless the person was just notified.

        In a burst of calls, only the first is announced. Staged changes are announced once in each
        round of review, and again after the agent has paused.
        """
        config = self._gate.config.current()
        if entries and config.notify_command and config.notify != "off":
            try:
                if entries := to_announce(self._gate, entries):
                    self._announce(entries)
            # The changes are queued regardless, and the agent must be told so.
            except EXPECTED as error:
                _warn(f"notify_command was not run. {explain(error)}")

    def _announce(self, entries: Sequence[ChangeSummary]) -> None:
        presence = self._gate.presence
        now, first = time.monotonic(), entries[0]
        is_same_round = now - self._queued_at < _ROUND_SECONDS
        self._queued_at = now
        comments = self._gate.reviews.comments(first.task)
        request = max((c.sent or 0 for c in comments if c.requested), default=0)
        if request > self._last_request_at:
            is_same_round = False
        self._last_request_at = request
        is_recent = is_same_round if first.staged else now - self._announced_at < _BURST_SECONDS
        if self._gate.changes.count_pending(first.agent_id) > len(entries) and is_recent:
            return
        if not (presence.console_is_open() or presence.is_running(presence_key(first.agent))):
            self._announced_at = now
            run_command(self._gate, announcement(entries), _warn)


def presence_key(agent: str) -> str:
    """Return the key under which a screen, such as the chat, says it shows this agent's changes."""
    return f"attending-{hashlib.sha256(ascii(agent).encode()).hexdigest()[:16]}"


def announcement(entries: Sequence[ChangeSummary]) -> str:
    """Return the notification as one line of printable text.

    The line starts with fixed words, so a command never takes it for an option or a subcommand.
    """
    first, agents = entries[0], dict.fromkeys(entry.agent for entry in entries)
    who = first.agent[:_LONGEST_NAME] if len(agents) == 1 else count(len(agents), "agent")
    path = first.paths[0] if first.paths else first.host or first.tool
    if first.root and path != first.root and within(path, first.root):
        path = relative(path, first.root)
    if len(path) > _LONGEST_PATH:
        path = "…" + path[-_LONGEST_PATH:]
    more = f" and {len(entries) - 1:,} more" if len(entries) > 1 else ""
    line = f"Waiting for you: {first.caption} {path}{more}, from {who}"
    return _printable(line)


def to_announce(gate: Gate, entries: Sequence[ChangeSummary]) -> list[ChangeSummary]:
    """Leave out the work of agents in the background, which is announced when the agent ends."""
    tasks = map(gate.tasks.get, {entry.task for entry in entries if entry.staged and entry.task})
    quiet = {task.id for task in tasks if task.last_run and task.last_run.prompt}
    return [entry for entry in entries if not (entry.staged and entry.task in quiet)]


def end_announcement(now: TaskStatus) -> str:
    """Return the notification that a task's run has ended, or "" if the person ended it."""
    wording = {
        "ready": "is ready",
        "failed": "has failed",
        "done": "is done, with nothing to review",
    }
    run = now.task.last_run
    if now.status not in wording or not run or run.stop_requested:
        return ""
    return _printable(f"Task {now.task.id} {wording[now.status]}: {now.task.title[:_LONGEST_PATH]}")


def task_ended(gate: Gate, now: TaskStatus, report: Callable[[str], object]) -> None:
    """Run `notify_command` for a task whose run has ended, unless a console tells the person."""
    config, text = gate.config.current(), end_announcement(now)
    is_wanted = text and config.notify_command and config.notify != "off"
    if is_wanted and not gate.presence.console_is_open():
        run_command(gate, text, report)


def _printable(line: str) -> str:
    return "".join(char if char.isprintable() else "\ufffd" for char in line)


def run_command(gate: Gate, text: str, report: Callable[[str], object]) -> None:
    """Start the config's `notify_command` with `text` as its last argument, and do not wait."""
    command = gate.config.current().notify_command
    roots = (root for agent in gate.agents.connected() for root in agent.roots)
    if gate.config.is_linked_into(roots):
        report("notify_command is not run, since the config is a link into an agent's root.")
        return
    try:
        process = subprocess.Popen(
            [os.path.expanduser(command[0]), *command[1:], text],
            cwd=gate.home,  # In a project, an agent could have left a program.
            env=programs.desktop_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        report(f"notify_command cannot be run. {explain(error)}")
    else:
        threading.Thread(target=_wait_or_kill, args=(process, report), daemon=True).start()


def _warn(problem: str) -> None:
    printable = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in problem)
    print(f"writegate: {printable}", file=sys.stderr, flush=True)


def _wait_or_kill(process: subprocess.Popen[bytes], report: Callable[[str], object]) -> None:
    try:
        if status := process.wait(_COMMAND_SECONDS):
            report(f"notify_command ended with status {status}.")
    except subprocess.TimeoutExpired:  # Commands that wait for a click would otherwise pile up.
        process.kill()
        process.wait()
