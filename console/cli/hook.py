"""`writegate hook`. The agents let a write through if their hook fails or is late, so whatever
goes wrong in here has to end in a denial, and in time."""

import gc
import json
import os
import sys
import threading
import time

import click

from console.cli.common import on_ending_signals
from console.cli.values import HoldSeconds, Name
from proxy.agents.client_config import Json
from proxy.agents.registry import AGENTS
from proxy.agents.spec import DEFAULT_HOLD, GRACE_SECONDS, AgentSpec
from proxy.hooks import events, handle
from proxy.util.bounded_read import read_stream
from proxy.util.errors import EXPECTED, explain
from proxy.util.units import MB

LARGEST_INPUT = 256 * MB  # an edit holds the old and the new text, of up to 100 MB by default


@click.command()
@click.argument("agent_name", metavar="|".join(AGENTS), type=Name(AGENTS))
@click.option(
    "--hold",
    metavar="SECONDS",
    type=HoldSeconds(),
    default=DEFAULT_HOLD,
    help=f"When to deny. Keep it 10 under the hook's timeout.  [default: {DEFAULT_HOLD}]",
)
def hook(agent_name: str, hold: float) -> None:
    """Hold an agent's own edits, and record its commands.

    The agent runs this, with a tool call on standard input. `writegate install CLIENT --hooks`
    sets that up.
    """
    if sys.stdin.isatty():
        raise click.UsageError(
            f"The agent runs this. Try `writegate install {agent_name} --hooks`."
        )
    gc.disable()  # most of its short life is imports, which the collector would keep visiting
    run = _Run(AGENTS[agent_name], hold)
    on_ending_signals(run.stop)
    try:
        click.echo(json.dumps(run.answer()))
    except OSError:
        os._exit(2)
    # A worker that is stuck may hold a lock that an orderly exit waits for. Its change is
    # withdrawn by whoever next finds that this process has ended.
    os._exit(0)


class _Run:
    def __init__(self, agent: AgentSpec, hold: float) -> None:
        self._agent, self._event, self._parent = agent, agent.before_event, os.getppid()
        self._holds = True  # until the call is known
        self._deadline = time.monotonic() + hold
        self._reason = f"Nobody decided within {hold:g} s. Ask the person before you try again."

    def stop(self) -> None:
        self._reason = "The agent was stopped."
        self._deadline = min(self._deadline, time.monotonic())

    def answer(self) -> Json:
        """The work is in a thread, so that a lock or a disk that hangs cannot hold this up."""
        said: list[Json] = []

        def work() -> None:
            try:
                said.append(self._work())
            except BaseException as error:
                said.append(self._failure(error))

        worker = threading.Thread(target=work, daemon=True)
        worker.start()
        while worker.is_alive() and time.monotonic() < self._deadline + GRACE_SECONDS:
            worker.join(0.1)
        return said[0] if said else self._failure(TimeoutError("Writegate is stuck."))

    def _work(self) -> Json:
        payload = read_stream(sys.stdin.buffer, LARGEST_INPUT, "The hook's input")
        self._event, calls = events.read(self._agent, payload)
        self._holds = (
            self._event == self._agent.before_event and calls[0].tool in self._agent.write_tools
        )
        return handle.answer(self._agent, self._event, calls, self._give_up)

    def _give_up(self) -> str:
        if os.getppid() != self._parent:
            self.stop()
        return "" if time.monotonic() < self._deadline else self._reason

    def _failure(self, error: BaseException) -> Json:
        cause = explain(error) if isinstance(error, EXPECTED) else f"Writegate failed: {error!r}."
        if self._holds:
            return self._agent.verdict(False, f"Nothing was written. {cause}")
        return handle.remark(self._agent, self._event, f"Writegate could not record this. {cause}")
