"""Running one of our own tools: a read answers at once, and a change goes through the gate."""

import asyncio
from contextlib import suppress
from functools import partial

from proxy.change.records import OPEN, Change
from proxy.gate.session import Session
from proxy.review import agent_messages
from proxy.server import replies
from proxy.server.arguments import Json
from proxy.server.hold import HeldCall, Holder
from proxy.server.tools import Dialect, Outcome, Proposal, Reply, Success, Tool, Wait, as_text
from proxy.util.errors import EXPECTED, Refusal, explain


class Calls:
    """One client's calls to our own tools, each from its arguments to its reply."""

    def __init__(self, session: Session, holder: Holder) -> None:
        self._session, self._holder = session, holder
        self._successes: dict[int, Success] = {}  # of calls that were not answered

    async def result(self, dialect: Dialect, call: HeldCall) -> Json:
        """An MCP tool result."""
        try:
            result = self._success(dialect, await self.reply(dialect, call))
        except EXPECTED as error:
            message = dialect.error_prefix + explain(error)
            result = replies.failure(replies.shortened(message, self._session.settings.max_reply))
        notice = self.notice(dialect, call)
        return replies.with_notice(result, notice) if notice else result

    def quick_result(self, dialect: Dialect, name: str, path: str) -> Json | None:
        """`result` for a read of a small file. None if there is more to do or to say."""
        tool, session, arguments = dialect.tools.get(name), self._session, {"path": path}
        if not (tool and tool.is_quick) or session.has_news:
            return None
        with suppress(Exception):  # `result` will meet it too, and tell the client
            if session.is_current() and tool.is_quick(session, arguments):
                session.called()
                reply = tool.run(session, arguments)
                assert not isinstance(reply, Proposal | Wait)
                return self._success(dialect, reply)
        return None

    def news(self) -> str:
        """What the agent has yet to be told."""
        return self._session.news()

    def notice(self, dialect: Dialect, call: HeldCall) -> str:
        """What goes with a call's reply."""
        tool = dialect.tools.get(call.tool)
        ignored = tool.ignored(call.arguments) if tool else ""
        return "\n".join(filter(None, [ignored, self.news()]))

    async def reply(self, dialect: Dialect, call: HeldCall) -> Reply:
        """Raises unless the tool succeeded."""
        await self._holder.catch_up()
        self._session.called()
        if not (tool := dialect.tools.get(call.tool)):
            raise Refusal(f"Unknown tool: {call.tool[:200]}. See tools/list.")
        tool.check_allowed(self._session.settings)
        return await self._holder.revealing(call, partial(self._reply, dialect, tool, call))

    async def _reply(self, dialect: Dialect, tool: Tool, call: HeldCall) -> Reply:
        match await self._run(tool, call):
            case Proposal(intent, success):
                change = await self._holder.hold(call, intent)
                if change.staged and change.state == "pending":
                    note = agent_messages.staged(change, self._holder.console_is_open())
                    return _noted(dialect, change, success, note, staged=True)
                return self._conclude(dialect, change, success)
            case Wait(number):
                change = await self._holder.wait_for(call, number)
                return self._conclude(dialect, change, self._successes.get(number))
            case reply:
                return reply

    async def _run(self, tool: Tool, call: HeldCall) -> Outcome:
        # A changing tool only words its intent. Doing that here keeps changes in the order sent.
        if tool.is_quick(self._session, call.arguments) if tool.is_quick else tool.changes:
            return tool.run(self._session, call.arguments)
        return await asyncio.to_thread(tool.run, self._session, call.arguments)

    def _conclude(self, dialect: Dialect, change: Change, success: Success | None) -> Reply:
        if change.state not in OPEN:
            self._successes.pop(change.id, None)
        elif success:
            self._successes[change.id] = success
        self._holder.require_applied(change, can_wait="wait_for_change" in dialect.tools)
        if change.note or not success:
            return _noted(dialect, change, success, agent_messages.ending(change))
        reply = success(change)
        return replies.shortened(reply) if isinstance(reply, str) else reply

    def _success(self, dialect: Dialect, reply: Reply) -> Json:
        """Reads and listings have cut themselves, where they can say how to go on."""
        most = self._session.settings.max_reply
        if isinstance(reply, dict):
            reply = _data_as_text(reply, most)
        elif isinstance(reply, str) and 0 < most < len(reply):
            reply = replies.shortened(reply, most)
        return replies.success(reply, dialect.structured)


def _data_as_text(data: Json, most: int) -> str:
    """Only its note can be cut."""

    def noting(length: int) -> str:
        return as_text(data | {"note": replies.shortened(data["note"], length + 1)})

    text = as_text(data)
    if 0 < most < len(text) and "note" in data:
        return noting(replies.fitting_count(len(data["note"]), noting, most))
    return text


def _noted(
    dialect: Dialect, change: Change, success: Success | None, note: str, **more: bool
) -> Reply:
    """A note takes the place of a reply in words. A program still gets the data that it expects."""
    if not dialect.data:
        return note
    data = success(change) if success else None
    return (
        (data if isinstance(data, dict) else {"ok": True}) | more | {"note": replies.sendable(note)}
    )
