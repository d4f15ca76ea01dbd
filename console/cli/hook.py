"""`writegate hook`. The hosts let a write through if their hook fails or is late, so whatever
goes wrong in here has to end in a denial, and in time."""

import json
import os
import sys
import threading
import time

import click

from console.cli.common import lasting_imports, on_ending_signals
from proxy.errors import EXPECTED, explain
from proxy.hooks.clients import HOSTS
from proxy.hooks.hosts import DEFAULT_HOLD, GRACE_SECONDS, Host, Json


@click.command()
@click.argument("host_name", metavar="|".join(HOSTS), type=click.Choice(list(HOSTS)))
@click.option(
    "--hold",
    metavar="SECONDS",
    type=click.FloatRange(min=0),
    default=DEFAULT_HOLD,
    help=f"When to deny. Keep it 10 under the hook's timeout.  [default: {DEFAULT_HOLD}]",
)
def hook(host_name: str, hold: float) -> None:
    """Hold an agent's own write and edit tools.

    The agent runs this, with a tool call on standard input. `writegate install CLIENT --hooks`
    sets that up.
    """
    if sys.stdin.isatty():
        raise click.UsageError(f"The agent runs this. Try `writegate install {host_name} --hooks`.")
    run = _Run(HOSTS[host_name], hold)
    on_ending_signals(run.stop)
    try:
        click.echo(json.dumps(run.answer()))
    except OSError:
        os._exit(2)
    # A worker that is stuck may hold a lock that an orderly exit waits for. Its change is
    # withdrawn by whoever next finds that this process has ended.
    os._exit(0)


class _Run:
    def __init__(self, host: Host, hold: float) -> None:
        self._host, self._event, self._parent = host, host.before, os.getppid()
        self._deadline = time.monotonic() + hold
        self._reason = f"Nobody decided within {hold:g} s. Ask the person before you try again."

    def stop(self) -> None:
        self._reason = "The agent was stopped."
        self._deadline = min(self._deadline, time.monotonic())

    def answer(self) -> Json:
        """The work is in a thread, so that a lock or a disk that hangs cannot hold this up."""
        answers: list[Json] = []

        def work() -> None:
            try:
                answers.append(self._work())
            except BaseException as error:
                answers.append(self._failure(error))

        worker = threading.Thread(target=work, daemon=True)
        worker.start()
        while worker.is_alive() and time.monotonic() < self._deadline + GRACE_SECONDS:
            worker.join(0.1)
        return answers[0] if answers else self._failure(TimeoutError("Writegate is stuck."))

    def _work(self) -> Json:
        with lasting_imports():
            from proxy.hooks import hooking

        self._event, call, message = hooking.parse(self._host, sys.stdin.buffer.read())
        if call.tool not in self._host.tools:
            return {}  # no opinion: "allow" would skip the host's own prompt
        if self._event == self._host.before:
            return hooking.before(self._host, call, self._give_up)
        return self._remark(hooking.after(self._host, call, message))

    def _give_up(self) -> str:
        if os.getppid() != self._parent:
            self.stop()
        return "" if time.monotonic() < self._deadline else self._reason

    def _failure(self, error: BaseException) -> Json:
        cause = explain(error) if isinstance(error, EXPECTED) else f"Writegate failed: {error!r}."
        if self._event == self._host.before:
            return self._host.verdict(False, f"Nothing was written. {cause}")
        return self._remark(f"Writegate could not record this change. {cause}")

    def _remark(self, text: str) -> Json:
        context = {"hookEventName": self._event, "additionalContext": text}
        return {"hookSpecificOutput": context} if text else {}
