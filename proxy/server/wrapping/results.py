"""What the client is told of a held request: the server's reply, and what it left unsaid."""

from mcp.shared.exceptions import MCPError

from proxy.change.records import Change
from proxy.review import agent_messages
from proxy.server import replies
from proxy.server.arguments import Json
from proxy.server.tools import as_text
from proxy.server.wrapping.screening import Route
from proxy.util.errors import Refusal, explain

_ERROR_LENGTH = 2000


def ours(route: Route, change: Change) -> Json:
    """For a change with nothing to do, in the shape that the server would give it."""
    assert route.success
    reply = route.success(change)
    if isinstance(reply, dict) and route.method != "tools/call":
        return reply
    text = as_text(reply) if isinstance(reply, dict) else reply
    return replies.success(text, route.offer.structured)


def servers(route: Route, reply: Json | Exception, change: Change) -> Json:
    if isinstance(reply, MCPError) and change.state != "applied":
        raise reply
    if isinstance(reply, Exception):
        written = change.state == "applied" and f"Even so: {agent_messages.ending(change)}"
        raise Refusal(f"{explain(reply)} {written}" if written else explain(reply))
    if change.state == "failed" and not error_of(reply):
        raise Refusal(f"The server reported success, but change {change.id} is not on disk.")
    return noted(route.method, reply, change.note)


def noted(method: str, reply: Json, words: str) -> Json:
    """A server's reply, with our own words after it."""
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
    match result:
        case {"isError": True, "content": [{"text": str(text)}, *_]} if text:
            return text[:_ERROR_LENGTH]
        case {"isError": True}:
            return "The server reported an error."
    return ""
