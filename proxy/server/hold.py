"""Keep a tool call open while its change waits for the user's review."""

import asyncio
import hashlib
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import anyio
import pydantic_core

from proxy.agents.registry import agent_of_mcp_client
from proxy.change.intents import Intent
from proxy.change.questions import Reveal
from proxy.change.records import OPEN, Change, State
from proxy.gate import decisions, startup
from proxy.gate.session import Session
from proxy.queue.feed import ChangeFeed
from proxy.review import agent_messages
from proxy.rules.rules import MustAsk
from proxy.server.retry_index import RetryIndex
from proxy.util.errors import EXPECTED, Refusal

Progress = Callable[[float, float | None, str | None], Awaitable[None]]
Forward = Callable[[Change], None]
T = TypeVar("T")

PROGRESS_SECONDS = 2.0
_FASTEST_POLL, _HOLDING_POLL, _SLOWEST_POLL = 0.001, 0.05, 0.5


@dataclass
class HeldCall:
    """One request from the client."""

    tool: str
    arguments: dict[str, Any]
    progress: Progress | None = None
    started: float = field(default_factory=time.monotonic)

    def fingerprint(self) -> bytes:
        """Return a hash of the tool and its arguments, by which a retry is recognised."""
        return hashlib.sha256(
            pydantic_core.to_json([self.tool, _sort_keys(self.arguments)])
        ).digest()


def _sort_keys(data: object) -> object:
    """Sort the keys at every depth, because a model that repeats a call may reorder them."""
    if isinstance(data, dict):
        return {key: _sort_keys(data[key]) for key in sorted(data)}
    return list(map(_sort_keys, data)) if isinstance(data, list) else data


class Holder:
    """The open calls of one agent, each waiting for the decision on its change."""

    def __init__(self, session: Session, input_ended: asyncio.Event) -> None:
        self._session, self._gate, self.input_ended = session, session.gate, input_ended
        self._retries = RetryIndex()
        self._in_order, self._catching_up = asyncio.Lock(), asyncio.Lock()
        self._waiting: dict[int, list[tuple[tuple[State, ...], asyncio.Event]]] = {}
        self._watcher: asyncio.Task[None] | None = None
        self._newest_wait = 0.0

    async def catch_up(self) -> None:
        """Update the session so that `session.scope` will not block. Calls keep their order."""
        async with self._catching_up:
            if not self._session.is_current():
                await asyncio.to_thread(self._session.scope)

    async def hold(self, call: HeldCall, intent: Intent, forward: Forward | None = None) -> Change:
        """Propose a change, or join the one that an identical call left waiting, and wait for it.

        The returned change is still open if it is staged or the hold time ran out. If `forward` is
        given, another program will write the change, and `forward` is called as soon as the change
        is queued.
        """
        queuing = asyncio.ensure_future(self._queue_change(call, intent, forward))
        try:
            # A cancelled call must still learn which change it queued.
            change = await asyncio.shield(queuing)
            if not (change.staged and change.state == "pending"):
                change = await self.wait(call, change)
        except anyio.get_cancelled_exc_class():
            with anyio.CancelScope(shield=True), suppress(*EXPECTED):
                if (change := await queuing).id:
                    await self._withdraw_cancelled(call, change)
            raise
        if change.state in OPEN and not change.staged:
            self._retries.add(change, call.fingerprint())
        else:
            self.mark_outcome_known(change)
        return change

    async def wait(self, call: HeldCall, change: Change) -> Change:
        """Wait until the change is no longer open, the hold time runs out, or the client leaves."""
        hold, self._newest_wait = self._session.settings.hold, time.monotonic()
        agent = agent_of_mcp_client(self._session.agent.name)
        was_stopped = agent.mcp_cancellation(call.tool, call.arguments) if agent else None
        while change.state in OPEN and not self.input_ended.is_set():
            if (waited := time.monotonic() - call.started) >= hold:
                break
            if call.progress and change.state != "running":
                await call.progress(waited, hold, f"Change {change.id} waits for review")
            await self._until_decided(change.id, OPEN, min(hold - waited, PROGRESS_SECONDS))
            if was_stopped is not None and await asyncio.to_thread(was_stopped):
                await self._withdraw_cancelled(call, change)
            if self._gate.changes.entry(change.id).state != change.state:
                change = self._gate.changes.get(change.id)
        return change

    async def until_reviewed(self, number: int) -> None:
        """Wait, with no time limit, until the change is no longer pending.

        The wait ends early if the client leaves or the store fails.
        """
        with suppress(Refusal):
            if not self.input_ended.is_set():
                await self._until_decided(number, ("pending",), math.inf)

    async def wait_for(self, call: HeldCall, number: int) -> Change:
        """Serve `wait_for_change`.

        After a reconnect, an agent may ask about its earlier changes.
        """
        change, agent = self._gate.changes.get(number), self._session.agent
        in_reach = all(map(self._session.scope().root_of, change.paths))
        if change.task != agent.task and not (change.agent == agent.name and in_reach):
            raise Refusal(f"Change {number} is not one of yours.")
        change = await self.wait(call, change)
        if change.state not in OPEN:
            self.mark_outcome_known(change)
        return change

    async def with_read_approval(self, call: HeldCall, attempt: Callable[[], Awaitable[T]]) -> T:
        """Run `attempt`. If a rule holds one of its reads, ask the user, and retry once allowed."""
        while True:
            try:
                return await attempt()
            except MustAsk as question:
                asking = HeldCall("read", {"path": question.path}, call.progress, call.started)
                self.require_applied(await self.hold(asking, Reveal(question.path)), can_wait=False)

    def require_applied(self, change: Change, *, can_wait: bool) -> None:
        """Raise `Refusal` unless the change was applied.

        `can_wait` says whether the caller has the `wait_for_change` tool.
        """
        if change.state in OPEN:
            advice = agent_messages.WAIT if can_wait else agent_messages.REPEAT
            advice = agent_messages.SEE_LOG if self.input_ended.is_set() else advice
            raise Refusal(agent_messages.not_yet_message(change, self.console_is_open(), advice))
        if change.state != "applied":
            raise Refusal(agent_messages.outcome_message(change))

    def console_is_open(self) -> bool:
        return self._gate.presence.console_is_open()

    def mark_outcome_known(self, change: Change) -> None:
        """Record that the agent has been told the outcome of the change."""
        self._retries.forget(change.id)
        self._session.mark_outcome_known(change)

    async def _queue_change(
        self, call: HeldCall, intent: Intent, forward: Forward | None
    ) -> Change:
        change = await self._join_or_propose(call, intent, forwarded=bool(forward))
        if forward:
            forward(change)
        return change

    async def _join_or_propose(self, call: HeldCall, intent: Intent, forwarded: bool) -> Change:
        async with self._in_order:
            if self._retries and (number := self._retries.change_for_call(call.fingerprint())):
                return self._gate.changes.get(number)
            change = await asyncio.to_thread(
                self._session.propose, call.tool, intent, forwarded=forwarded
            )
            if change.id:
                self._retries.supersede(change.paths)
            return change

    async def _withdraw_cancelled(self, call: HeldCall, change: Change) -> None:
        reason = "The client cancelled the call."
        if await asyncio.to_thread(decisions.withdraw, self._gate, change.id, reason):
            self._retries.forget(change.id)
        else:  # The change was decided first, and the agent will never get this reply.
            self._retries.add(change, call.fingerprint())

    async def _until_decided(self, number: int, states: tuple[State, ...], seconds: float) -> None:
        waiter = states, asyncio.Event()
        self._waiting.setdefault(number, []).append(waiter)
        try:
            if not self._watcher or self._watcher.done():
                self._watcher = asyncio.create_task(self._watch(ChangeFeed(self._gate)))
            if self._gate.changes.entry(number).state in states:
                with anyio.move_on_after(seconds):
                    await waiter[1].wait()
        finally:
            self._waiting[number].remove(waiter)
            if not self._waiting[number]:
                del self._waiting[number]

    async def _watch(self, feed: ChangeFeed) -> None:
        """Poll the queue on behalf of all held calls, and wake each call whose change is decided.

        Polling is fast at first, when a script may be deciding. It is slow once only forwarded
        changes are waiting and no call is open.
        """
        last_tidied = time.monotonic()
        with suppress(Refusal):  # Each held call will hit the store's error itself.
            while self._waiting and not self.input_ended.is_set():
                idle = time.monotonic() - self._newest_wait
                held = idle < self._session.settings.hold + PROGRESS_SECONDS
                pause = min(max(idle / 20, _FASTEST_POLL), _HOLDING_POLL)
                await asyncio.sleep(pause if held else _SLOWEST_POLL)
                for entry in feed.poll():
                    for states, decided in self._waiting.get(entry.id, ()):
                        if entry.state not in states:
                            decided.set()
                # A deciding process may have crashed.
                if time.monotonic() - last_tidied > PROGRESS_SECONDS:
                    await asyncio.to_thread(startup.tidy, self._gate)
                    last_tidied = time.monotonic()
        for waiters in self._waiting.values():
            for _, decided in waiters:
                decided.set()
