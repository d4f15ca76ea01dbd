"""Arguments and tools that every dialect has."""

import re
from typing import Annotated

from proxy.change.kinds import Kind
from proxy.change.nodes import File
from proxy.change.records import OPEN
from proxy.gate.session import Session
from proxy.gate.tasks import messages
from proxy.server import replies
from proxy.server.tools import Dialect, Wait, about

Path = Annotated[str, about("Absolute, or relative to the first allowed directory")]
Content = Annotated[str, about("The text, written exactly as given, in UTF-8")]
_RECENT = 10_000


def content_of(text: str) -> File:
    return File.of(text.encode())


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in `text` can close."""
    fence = max(["``", *re.findall("`+", text)], key=len) + "`"
    body = text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def add_common_tools(dialect: Dialect) -> None:
    dialect.tool("wait")(wait_for_change)
    dialect.tool("stage")(list_changes)


def wait_for_change(_: Session, id: Annotated[int, about("The change's number")]) -> Wait:
    """Wait for the person's decision on a change that was not decided in time. Returns what the
    original call would have. If it still waits, call this again."""
    return Wait(id)


def list_changes(session: Session) -> str:
    """List your changes: those that are staged, and how the others ended."""
    session.scope()  # by which it has a task
    mine = session.gate.changes.of_task(session.agent.task)[-_RECENT:]
    shown = [entry for entry in mine if entry.kind != Kind.SET or entry.note]
    lines = [
        *messages.endings(entry for entry in shown if entry.state not in OPEN),
        *(
            f"Change {entry.id} ({messages.subject(entry)}) is staged, and not yet on disk."
            for entry in shown
            if entry.state in OPEN
        ),
    ]
    return replies.listed(lines, "Ask wait_for_change about one.") or "You have made no changes."
