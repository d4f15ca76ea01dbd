"""Define `writegate hook`, which an agent runs before and after its own tool calls.

Agents let a write through if their hook fails or is late. So every failure here has to end in a
denial, before the agent's timeout.
"""

import gc
import json
import os
import sys
import threading
import time

import click

from console.cli.common import on_ending_signals
from console.cli.values import HoldSeconds, NameChoice
from proxy.agents.client_config import Json
from proxy.agents.registry import AGENTS
from proxy.agents.spec import DEFAULT_HOLD, GRACE_SECONDS, AgentSpec
from proxy.hooks import events, handle
from proxy.util.bounded_read import read_stream
from proxy.util.errors import EXPECTED, explain
from proxy.util.units import MB

# An edit contains both the old and the new text, each of up to 100 MB by default.
LARGEST_INPUT = 256 * MB


@click.command()
@click.argument("agent_name", metavar="|".join(AGENTS), type=NameChoice(AGENTS))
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
    # This short process mostly imports modules, which garbage collection would slow down.
    gc.disable()
    call = _HookCall(AGENTS[agent_name], hold)
    on_ending_signals(call.stop)
    try:
        click.echo(json.dumps(call.answer()))
    except OSError:
        os._exit(2)
    # A stuck worker thread may hold a lock that an orderly exit would wait for. The worker's change
    # is withdrawn by the next process that finds that this process has ended.
    os._exit(0)


class _HookCall:
    """One invocation of the hook, which gives an answer even if the work fails or hangs."""

    def __init__(self, agent: AgentSpec, hold: float) -> None:
        self._agent, self._event, self._parent = agent, agent.before_event, os.getppid()
        # Until the input is parsed, assume that the call is a write, which a failure must deny.
        self._is_write = True
        self._deadline = time.monotonic() + hold
        self._reason = f"Nobody decided within {hold:g} s. Ask the person before you try again."

    def stop(self) -> None:
        """Move the deadline to now, because the agent has been stopped."""
        self._reason = "The agent was stopped."
        self._deadline = min(self._deadline, time.monotonic())

    def answer(self) -> Json:
        """Return the hook's reply.

        A thread does the work, so that a lock or a disk that hangs cannot delay the reply.
        """
        replies: list[Json] = []

        def work() -> None:
            try:
                replies.append(self._work())
            except BaseException as error:
                replies.append(self._error_reply(error))

        worker = threading.Thread(target=work, daemon=True)
        worker.start()
        while worker.is_alive() and time.monotonic() < self._deadline + GRACE_SECONDS:
            worker.join(0.1)
        return replies[0] if replies else self._error_reply(TimeoutError("Writegate is stuck."))

    def _work(self) -> Json:
        payload = read_stream(sys.stdin.buffer, LARGEST_INPUT, "The hook's input")
        self._event, calls = events.read(self._agent, payload)
        self._is_write = (
            self._event == self._agent.before_event and calls[0].tool in self._agent.write_tools
        )
        return handle.answer(self._agent, self._event, calls, self._reason_to_give_up)

    def _reason_to_give_up(self) -> str:
        """Return the reason to stop waiting for a decision, or "" to keep waiting."""
        if os.getppid() != self._parent:
            self.stop()
        return "" if time.monotonic() < self._deadline else self._reason

    def _error_reply(self, error: BaseException) -> Json:
        """Return the reply for an error: a denial before a write, and otherwise a remark."""
        cause = explain(error) if isinstance(error, EXPECTED) else f"Writegate failed: {error!r}."
        if self._is_write:
            return self._agent.verdict(False, f"Nothing was written. {cause}")
        return handle.message_reply(
            self._agent, self._event, f"Writegate could not record this. {cause}"
        )
