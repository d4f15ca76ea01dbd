"""Run this process as an agent's hook: read one event, print the answer, and exit.

Agents let a write through if their hook fails or is late. So every failure here has to end in a
denial, before the agent's timeout.
"""

import gc
import json
import os
import sys
import threading
import time
from typing import NoReturn

from proxy.agents.client_config import Json
from proxy.agents.registry import AGENTS
from proxy.agents.spec import DEFAULT_HOLD, GRACE_SECONDS, INSTALLED_HOLD, AgentSpec
from proxy.hooks import events, handle
from proxy.system.signals import on_ending_signals
from proxy.util.bounded_read import read_stream
from proxy.util.errors import EXPECTED, explain
from proxy.util.units import MB

# An edit contains both the old and the new text, each of up to 100 MB by default.
LARGEST_INPUT = 256 * MB
_INSTALLED_OPTIONS = {(): DEFAULT_HOLD, ("--hold", str(INSTALLED_HOLD)): INSTALLED_HOLD}


def answer_if_as_installed(name: str, *options: str) -> None:
    """Answer and exit if an agent gave exactly the arguments that `install` writes by default.

    Up to three hooks run for each of an agent's commands, and this spares them importing click.
    """
    if name in AGENTS and options in _INSTALLED_OPTIONS and sys.stdin and not sys.stdin.isatty():
        answer_and_exit(AGENTS[name], _INSTALLED_OPTIONS[options])


def answer_and_exit(agent: AgentSpec, hold: float) -> NoReturn:
    # This short process mostly imports modules, which garbage collection would slow down.
    gc.disable()
    call = _HookCall(agent, hold)
    on_ending_signals(call.stop)
    try:
        print(json.dumps(call.answer()), flush=True)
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
