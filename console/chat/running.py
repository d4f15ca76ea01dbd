"""Run the model's tool calls, each at most once, and record what really came of each."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from console.chat.listener import Listener
from console.chat.messages import LONGEST_TEXT, CallResult, CallResults, ModelCall
from console.chat.own_changes import Lookup, OwnChanges
from console.chat.server import ChatServer, ServerDied
from proxy.change.records import ChangeSummary
from proxy.review import agent_messages
from proxy.server.replies import sendable
from proxy.util.errors import EXPECTED

_STOPPED = "The person stopped the turn."
_FINISH_SECONDS = 10
_QUOTED_LENGTH = 200  # An error quotes this many characters of the model's mistake.


class Runner:
    def __init__(self, server: ChatServer, changes: OwnChanges) -> None:
        self._server, self._changes = server, changes
        self._starts_reported = 1

    async def ensure_server(self, listener: Listener) -> None:
        """Start the file server if it is not running, and tell the listener about a restart."""
        await self._server.ensure()
        if self._server.starts > self._starts_reported:
            self._starts_reported = self._server.starts
            listener.noticed("The file server had stopped, and was started again.")

    async def run_all(
        self, calls: Sequence[ModelCall], listener: Listener, record: Callable[[CallResults], None]
    ) -> None:
        """Run the calls one after another, because a call may depend on the one before it.

        `record` gets a result for every call, even if the turn is stopped halfway.
        """
        results = {call: CallResult(call, "Not run: the turn ended first.", True) for call in calls}
        try:
            for call in calls:
                await self.ensure_server(listener)
                proposed = self._changes.next_change()
                listener.calling(call)
                running = asyncio.create_task(self._run(call, proposed, listener))
                try:
                    results[call] = cut(await asyncio.shield(running))
                except asyncio.CancelledError:
                    results[call] = cut(await self._stop(call, running, proposed()))
                    raise
                finally:
                    running.cancel()
                    listener.called(results[call], proposed())
        finally:
            record(CallResults(tuple(results.values())))

    async def _run(self, call: ModelCall, proposed: Lookup, listener: Listener) -> CallResult:
        if call.tool not in self._server.tools:
            known = ", ".join(self._server.tools)
            return CallResult(
                call, f"Unknown tool: {call.tool[:_QUOTED_LENGTH]}.\nThere are {known}.", True
            )
        if call.malformed:
            sent = sendable(call.malformed[:_QUOTED_LENGTH])
            return CallResult(
                call, f"Malformed arguments.\nThis is not a JSON object: {sent}", True
            )
        try:
            return await self._server.call(call)
        except ServerDied:
            # A new server first recovers what the old one left half done.
            with suppress(ServerDied):
                await self.ensure_server(listener)
            return await self._result_after_crash(call, proposed())

    async def _result_after_crash(
        self, call: ModelCall, change: ChangeSummary | None
    ) -> CallResult:
        """Return the result of a call whose server died, without making the call again.

        The call's change outlives the server, and can still be decided.
        """
        if change and self._server.tools[call.tool].changes:
            if change.staged and change.state == "pending":
                return CallResult(call, sendable(agent_messages.staged(change, console_open=True)))
            ended = await self._changes.decided(change.id)
            return CallResult(
                call,
                sendable(agent_messages.outcome_message(ended)),
                failed=ended.state != "applied",
            )
        if change:  # The change asks about a read, and only the dead server could use the answer.
            await self._changes.withdraw(change.id, "The file server stopped.")
        return CallResult(
            call, "The file server stopped during this call. Nothing was changed.", True
        )

    async def _stop(
        self, call: ModelCall, running: Awaitable[CallResult], change: ChangeSummary | None
    ) -> CallResult:
        """Withdraw a stopped call's change, and return the call's result.

        The result comes from the server, because the user's decision may have come first.
        """
        if change:
            with suppress(*EXPECTED):
                if not change.staged:
                    await self._changes.withdraw(change.id, _STOPPED)
                return await asyncio.wait_for(running, _FINISH_SECONDS)
        return CallResult(call, f"{_STOPPED}\nCheck what this call did before you repeat it.", True)


def cut(result: CallResult, length: int = LONGEST_TEXT) -> CallResult:
    """Return the result with its text cut to `length` characters, plus a note if it was cut."""
    if len(result.text) <= length:
        return result
    note = f"[Cut after {length:,} of {len(result.text):,} characters. Ask for a smaller part.]"
    return replace(result, text=f"{result.text[:length]}\n{note}")
