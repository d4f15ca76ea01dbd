"""Held requests. Each goes to the server once, after approval, even if no call waits for it."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from mcp.shared.exceptions import MCPError

from proxy.change.deciders import Authority, Decider
from proxy.change.records import OPEN, Change
from proxy.gate import decisions, forwarded
from proxy.gate.session import Session
from proxy.review import agent_messages
from proxy.server import replies
from proxy.server.arguments import Json
from proxy.server.hold import HeldCall, Holder
from proxy.server.tools import as_text
from proxy.server.wrapping import results
from proxy.server.wrapping.screening import Route, check_no_link
from proxy.server.wrapping.upstream import Upstream
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, Refusal, explain

T = TypeVar("T")

_TOKEN = "writegate-change-"
_RUNNING_SECONDS = 5  # past the hold, for a change that is approved already
_RETRY_SECONDS = 0.05


@dataclass
class _Job:
    """A held request, from its proposal until the agent has heard how it ended."""

    route: Route
    listener: HeldCall  # the call that waits for it, or the last that did
    task: asyncio.Task[None] = field(init=False)
    abandoned: asyncio.Event = field(default_factory=asyncio.Event)
    sent: float = 0.0
    reply: Json | Exception | None = None


class Forwarder:
    """The carrier of held requests, which sends approved ones on, one at a time."""

    def __init__(self, session: Session, holder: Holder, upstream: Upstream) -> None:
        self._session, self._gate = session, session.gate
        self._holder, self._upstream = holder, upstream
        self._jobs: dict[int, _Job] = {}  # until the agent has heard how they ended
        self._one_at_a_time = asyncio.Lock()

    async def hold(self, call: HeldCall, route: Route) -> Json:
        assert route.intent
        job = None

        def entered(change: Change) -> None:
            nonlocal job
            if job := self._jobs.get(change.id):
                job.listener = call
            elif change.state in OPEN:
                job = self._jobs[change.id] = _Job(route, call)
                job.task = asyncio.create_task(self._carry_out(job, change))

        try:
            change = await self._holder.hold(call, route.intent, forward=entered)
            if not change.id:  # not sent: the server might write all the same
                return results.ours(route, change)
            return await self._conclude(call, change, job, can_wait=route.method == "tools/call")
        except asyncio.CancelledError:
            if job and not route.success:  # a change to a file is brief, and better whole
                job.abandoned.set()
            raise

    async def wait_for(self, call: HeldCall, number: int) -> Json:
        if job := self._jobs.get(number):
            job.listener = call
        change = await self._holder.wait_for(call, number)
        reply = await self._conclude(call, change, job, can_wait=True)
        if job and job.route.method != "tools/call":
            return replies.success(as_text(reply), structured=False)
        return reply

    async def progress(self, report: Json) -> bool:
        """Whether it is a held request's. That goes on from our own, since it must only grow."""
        if not (token := str(report.get("progressToken"))).startswith(_TOKEN):
            return False
        job = next((job for n, job in self._jobs.items() if token == f"{_TOKEN}{n}"), None)
        match report:
            case {"progress": int() | float() as done} if job and job.listener.progress:
                before, total = max(job.sent - job.listener.started, 0), report.get("total")
                total = before + total if isinstance(total, int | float) else None
                await job.listener.progress(before + done, total, report.get("message"))
        return True

    def tasks(self) -> list[asyncio.Task[None]]:
        return [job.task for job in self._jobs.values()]

    async def _conclude(
        self, call: HeldCall, change: Change, job: _Job | None, can_wait: bool
    ) -> Json:
        reviewed = change.state != "pending" or self._holder.input_ended.is_set()
        if job and reviewed and change.state not in ("rejected", "withdrawn"):
            await asyncio.wait([job.task], timeout=_RUNNING_SECONDS)
            change = self._gate.changes.get(change.id)
        call.progress = None  # its token ends with it
        if change.state not in OPEN:
            self._holder.heard(change)
            self._jobs.pop(change.id, None)
            if job and job.reply is not None:
                return results.servers(job.route, job.reply, change)
        self._holder.require_applied(change, can_wait=can_wait)
        return replies.success(agent_messages.ending(change), structured=False)

    async def _carry_out(self, job: _Job, change: Change) -> None:
        number, settings = change.id, self._session.settings
        if change.tool in settings.pass_tool and change.tool not in settings.hold_tool:
            with suppress(Refusal):  # stale or decided by now
                shown = {number: change.revision}
                by = Decider("--pass-tool", Authority.FLAG)
                await asyncio.to_thread(decisions.approve, self._gate, shown, by)
        while change.state in OPEN and not change.put_back:
            await self._holder.until_reviewed(number)
            async with self._one_at_a_time:
                change = await self._insisting(partial(self._begin, number))
                if change.state == "running":
                    error = await self._send(job, change)
                    await self._insisting(partial(forwarded.finish, self._gate, number, error))
                    return
            if change.state == "approved":  # another agent's change to its paths is running
                await asyncio.sleep(_RETRY_SECONDS)

    def _begin(self, number: int) -> Change:
        undecided = self._gate.changes.entry(number).state == "pending"
        if self._upstream.problem or (undecided and self._holder.input_ended.is_set()):
            reason = self._upstream.problem or "The client has gone, and with it the server."
            decisions.withdraw(self._gate, number, reason)
        return forwarded.begin(self._gate, number)

    async def _send(self, job: _Job, change: Change) -> str:
        """Returns the error, if there was one."""
        route = job.route
        try:
            if route.success and not change.plan.steps:  # it came about meanwhile
                job.reply = results.ours(route, change)
                return ""
            if route.linked not in ((), change.paths):
                raise Refusal("A link on its way leads elsewhere by now. Repeat the call.")
            check_no_link(self._gate.scope_of(self._session.agent), route.intent)
            job.reply = await self._request(job, change.id)
        except (MCPError, *EXPECTED) as error:
            job.reply = error
            return explain(error)
        return results.error_of(job.reply)

    async def _request(self, job: _Job, number: int) -> Json:
        params, job.sent = job.route.params, time.monotonic()
        if job.listener.progress or "progressToken" in params.get("_meta", {}):
            token = {"progressToken": f"{_TOKEN}{number}"}
            params = params | {"_meta": params.get("_meta", {}) | token}
        request = asyncio.create_task(self._upstream.request(job.route.method, params))
        abandoned = asyncio.create_task(job.abandoned.wait())
        await asyncio.wait([request, abandoned], return_when=asyncio.FIRST_COMPLETED)
        abandoned.cancel()
        if request.cancel():
            raise Refusal("The client cancelled the call while it ran. It may be partly done.")
        return request.result()

    async def _insisting(self, step: Callable[[], T]) -> T:
        """A store that is busy or full for a while must not lose track of a change."""
        while True:
            try:
                return await asyncio.to_thread(step)
            except StoreError:
                if self._holder.input_ended.is_set():
                    raise
                await asyncio.sleep(1)
