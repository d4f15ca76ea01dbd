"""Run Writegate's own tools: answer a read at once, and hold a change until it is reviewed."""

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
    """Runs one client's calls to our own tools, from the arguments to the reply."""

    def __init__(self, session: Session, holder: Holder) -> None:
        self._session, self._holder = session, holder
        # These build the success replies of changes that are still open, by change number.
        self._successes: dict[int, Success] = {}

    async def result(self, dialect: Dialect, call: HeldCall) -> Json:
        """Run the call, and return its reply or its error as an MCP tool result."""
        try:
            result = self._success(dialect, await self.reply(dialect, call))
        except EXPECTED as error:
            message = dialect.error_prefix + explain(error)
            result = replies.failure(replies.shortened(message, self._session.settings.max_reply))
        notice = self.notice(dialect, call)
        return replies.with_notice(result, notice) if notice else result

    def quick_result(self, dialect: Dialect, name: str, path: str) -> Json | None:
        """Return the result of a small read, or None if the call needs the ordinary route."""
        tool, session, arguments = dialect.tools.get(name), self._session, {"path": path}
        if not (tool and tool.is_quick) or session.has_messages:
            return None
        with suppress(Exception):  # The ordinary route will hit the same error and report it.
            if session.is_current() and tool.is_quick(session, arguments):
                session.record_call()
                reply = tool.run(session, arguments)
                assert not isinstance(reply, Proposal | Wait)
                return self._success(dialect, reply)
        return None

    def take_messages(self) -> str:
        """Return the messages that the agent has not read yet."""
        return self._session.take_messages()

    def notice(self, dialect: Dialect, call: HeldCall) -> str:
        """Return the text that is sent with a reply: ignored arguments and unread messages."""
        tool = dialect.tools.get(call.tool)
        ignored = tool.ignored(call.arguments) if tool else ""
        return "\n".join(filter(None, [ignored, self.take_messages()]))

    async def reply(self, dialect: Dialect, call: HeldCall) -> Reply:
        """Run the call and return its reply. Raise an error unless the tool succeeded."""
        await self._holder.catch_up()
        self._session.record_call()
        if not (tool := dialect.tools.get(call.tool)):
            raise Refusal(f"Unknown tool: {call.tool[:200]}. See tools/list.")
        tool.check_allowed(self._session.settings)
        return await self._holder.with_read_approval(
            call, partial(self._reply, dialect, tool, call)
        )

    async def _reply(self, dialect: Dialect, tool: Tool, call: HeldCall) -> Reply:
        match await self._run(tool, call):
            case Proposal(intent, success):
                change = await self._holder.hold(call, intent)
                if change.staged and change.state == "pending":
                    note = agent_messages.staged(change, self._holder.console_is_open())
                    return _reply_with_note(dialect, change, success, note, staged=True)
                return self._conclude(dialect, change, success)
            case Wait(number):
                change = await self._holder.wait_for(call, number)
                return self._conclude(dialect, change, self._successes.get(number))
            case reply:
                return reply

    async def _run(self, tool: Tool, call: HeldCall) -> Outcome:
        # A tool that changes files only builds an intent. Building the intent here, and not on a
        # thread, keeps the changes in the order in which they were sent.
        if tool.is_quick(self._session, call.arguments) if tool.is_quick else tool.changes:
            return tool.run(self._session, call.arguments)
        return await asyncio.to_thread(tool.run, self._session, call.arguments)

    def _conclude(self, dialect: Dialect, change: Change, success: Success | None) -> Reply:
        """Return the reply for an applied change.

        Raise `Refusal` for a change in any other state.
        """
        if change.state not in OPEN:
            self._successes.pop(change.id, None)
        elif success:
            self._successes[change.id] = success
        self._holder.require_applied(change, can_wait="wait_for_change" in dialect.tools)
        if change.note or not success:
            return _reply_with_note(
                dialect, change, success, agent_messages.outcome_message(change)
            )
        reply = success(change)
        return replies.shortened(reply) if isinstance(reply, str) else reply

    def _success(self, dialect: Dialect, reply: Reply) -> Json:
        """Turn a reply into a tool result that fits --max-reply.

        Reads and listings have already shortened their own output, because they can say how to
        continue.
        """
        max_length = self._session.settings.max_reply
        if isinstance(reply, dict):
            reply = _data_as_text(reply, max_length)
        elif isinstance(reply, str) and 0 < max_length < len(reply):
            reply = replies.shortened(reply, max_length)
        return replies.success(reply, dialect.structured)


def _data_as_text(data: Json, max_length: int) -> str:
    """Return the data as JSON text. Only its `note` is shortened to fit `max_length` characters."""

    def with_note_cut_to(length: int) -> str:
        return as_text(data | {"note": replies.shortened(data["note"], length + 1)})

    text = as_text(data)
    if 0 < max_length < len(text) and "note" in data:
        return with_note_cut_to(
            replies.fitting_count(len(data["note"]), with_note_cut_to, max_length)
        )
    return text


def _reply_with_note(
    dialect: Dialect, change: Change, success: Success | None, note: str, **more: bool
) -> Reply:
    """Return `note` in place of a text reply, or add `note` to the data that a program expects."""
    if not dialect.data:
        return note
    data = success(change) if success else None
    return (
        (data if isinstance(data, dict) else {"ok": True}) | more | {"note": replies.sendable(note)}
    )
