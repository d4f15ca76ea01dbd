"""Build the client's reply to a held request, from the wrapped server's reply and the outcome."""

from mcp.shared.exceptions import MCPError

from proxy.change.records import Change
from proxy.review import agent_messages
from proxy.server import replies
from proxy.server.arguments import Json
from proxy.server.tools import as_text
from proxy.server.wrapping.screening import Route
from proxy.util.errors import Refusal, explain

_ERROR_LENGTH = 2000


def no_change_reply(route: Route, change: Change) -> Json:
    """Return our own reply to a change with nothing to do, in the shape that the server uses."""
    assert route.success
    reply = route.success(change)
    if isinstance(reply, dict) and route.method != "tools/call":
        return reply
    text = as_text(reply) if isinstance(reply, dict) else reply
    return replies.success(text, route.offer.structured)


def server_reply(route: Route, reply: Json | Exception, change: Change) -> Json:
    """Return the server's reply with the change's note.

    Raise an error if the request failed, or if the server reported a success that is not on disk.
    """
    if isinstance(reply, MCPError) and change.state != "applied":
        raise reply
    if isinstance(reply, Exception):
        written = change.state == "applied" and f"Even so: {agent_messages.outcome_message(change)}"
        raise Refusal(f"{explain(reply)} {written}" if written else explain(reply))
    if change.state == "failed" and not error_of(reply):
        raise Refusal(f"The server reported success, but change {change.id} is not on disk.")
    return with_writegate_note(route.method, reply, change.note)


def with_writegate_note(method: str, reply: Json, words: str) -> Json:
    """Return a server's reply with Writegate's own message added at the end."""
    if not words:
        return reply
    note = replies.sendable(f"Writegate: {words}")
    if method != "tools/call":
        return reply | {"note": f"{reply['note']}\n{note}" if "note" in reply else note}
    reply = reply | {"content": [*(reply.get("content") or []), {"type": "text", "text": note}]}
    match reply.get("structuredContent"):
        # Some clients show the model nothing else, and the server's schema allows no new key.
        case {"content": str(text), **rest}:
            reply["structuredContent"] = rest | {"content": f"{text}\n{note}"}
    return reply


def error_of(result: Json) -> str:
    """Return the error text of a tool result, or "" if the tool succeeded."""
    match result:
        case {"isError": True, "content": [{"text": str(text)}, *_]} if text:
            return text[:_ERROR_LENGTH]
        case {"isError": True}:
            return "The server reported an error."
    return ""
