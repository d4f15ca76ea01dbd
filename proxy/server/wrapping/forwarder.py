"""Send each held request to the wrapped server once it is approved, even if no call still waits."""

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

_PROGRESS_TOKEN_PREFIX = "writegate-change-"
_RUNNING_SECONDS = 5  # An approved change may run this long past the hold time.
_RETRY_SECONDS = 0.05


@dataclass
class _Job:
    """A held request, from its proposal until the agent has been told its outcome."""

    route: Route
    listener: HeldCall  # This is the call that waits for the job, or the last that did.
    task: asyncio.Task[None] = field(init=False)
    abandoned: asyncio.Event = field(default_factory=asyncio.Event)
    sent: float = 0.0
    reply: Json | Exception | None = None


class Forwarder:
    """Keeps held requests, and sends the approved ones to the server once each, one at a time."""

    def __init__(self, session: Session, holder: Holder, upstream: Upstream) -> None:
        self._session, self._gate = session, session.gate
        self._holder, self._upstream = holder, upstream
        self._jobs: dict[int, _Job] = {}  # A job stays until the agent is told its outcome.
        self._one_at_a_time = asyncio.Lock()

    async def hold(self, call: HeldCall, route: Route) -> Json:
        assert route.intent
        job = None

        def on_queued(change: Change) -> None:
            nonlocal job
            if job := self._jobs.get(change.id):
                job.listener = call
            elif change.state in OPEN:
                job = self._jobs[change.id] = _Job(route, call)
                job.task = asyncio.create_task(self._forward_when_approved(job, change))

        try:
            change = await self._holder.hold(call, route.intent, forward=on_queued)
            # There is nothing to do. The request is not sent, as the server might still write.
            if not change.id:
                return results.no_change_reply(route, change)
            return await self._conclude(call, change, job, can_wait=route.method == "tools/call")
        except asyncio.CancelledError:
            if job and not route.success:  # A file change is brief, so it is left to finish.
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
        """Forward a progress report of a held request, and return False for any other report.

        The count continues from the progress reported during the hold, because progress must only
        grow.
        """
        if not (token := str(report.get("progressToken"))).startswith(_PROGRESS_TOKEN_PREFIX):
            return False
        job = next(
            (job for n, job in self._jobs.items() if token == f"{_PROGRESS_TOKEN_PREFIX}{n}"), None
        )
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
        call.progress = None  # A progress token is not valid after its call ends.
        if change.state not in OPEN:
            self._holder.mark_outcome_known(change)
            self._jobs.pop(change.id, None)
            if job and job.reply is not None:
                return results.server_reply(job.route, job.reply, change)
        self._holder.require_applied(change, can_wait=can_wait)
        return replies.success(agent_messages.outcome_message(change), structured=False)

    async def _forward_when_approved(self, job: _Job, change: Change) -> None:
        number, settings = change.id, self._session.settings
        if change.tool in settings.pass_tool and change.tool not in settings.hold_tool:
            with suppress(Refusal):  # The change is stale or decided by now.
                shown = {number: change.revision}
                by = Decider("--pass-tool", Authority.FLAG)
                await asyncio.to_thread(decisions.approve, self._gate, shown, by)
        while change.state in OPEN and not change.put_back:
            await self._holder.until_reviewed(number)
            async with self._one_at_a_time:
                change = await self._retry_on_store_error(partial(self._begin, number))
                if change.state == "running":
                    error = await self._send(job, change)
                    await self._retry_on_store_error(
                        partial(forwarded.finish, self._gate, number, error)
                    )
                    return
            if change.state == "approved":  # Another agent's change to the same paths is running.
                await asyncio.sleep(_RETRY_SECONDS)

    def _begin(self, number: int) -> Change:
        undecided = self._gate.changes.entry(number).state == "pending"
        if self._upstream.problem or (undecided and self._holder.input_ended.is_set()):
            reason = self._upstream.problem or "The client has gone, and with it the server."
            decisions.withdraw(self._gate, number, reason)
        return forwarded.begin(self._gate, number)

    async def _send(self, job: _Job, change: Change) -> str:
        """Send the request and keep the reply in the job. Return the error text, or ""."""
        route = job.route
        try:
            if route.success and not change.plan.steps:  # The disk already matches the change.
                job.reply = results.no_change_reply(route, change)
                return ""
            if route.linked not in ((), change.paths):
                raise Refusal("A link in the path now leads elsewhere. Repeat the call.")
            check_no_link(self._gate.scope_of(self._session.agent), route.intent)
            job.reply = await self._request(job, change.id)
        except (MCPError, *EXPECTED) as error:
            job.reply = error
            return explain(error)
        return results.error_of(job.reply)

    async def _request(self, job: _Job, number: int) -> Json:
        params, job.sent = job.route.params, time.monotonic()
        if job.listener.progress or "progressToken" in params.get("_meta", {}):
            token = {"progressToken": f"{_PROGRESS_TOKEN_PREFIX}{number}"}
            params = params | {"_meta": params.get("_meta", {}) | token}
        request = asyncio.create_task(self._upstream.request(job.route.method, params))
        abandoned = asyncio.create_task(job.abandoned.wait())
        await asyncio.wait([request, abandoned], return_when=asyncio.FIRST_COMPLETED)
        abandoned.cancel()
        if request.cancel():
            raise Refusal("The client cancelled the call while it ran. It may be partly done.")
        return request.result()

    async def _retry_on_store_error(self, step: Callable[[], T]) -> T:
        """Retry `step` until the store works, so that a busy or full store loses no change."""
        while True:
            try:
                return await asyncio.to_thread(step)
            except StoreError:
                if self._holder.input_ended.is_set():
                    raise
                await asyncio.sleep(1)
