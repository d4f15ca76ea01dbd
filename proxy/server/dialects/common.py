"""Define the argument types, helpers and tools that the dialects share."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated

from proxy.change import intents
from proxy.change.kinds import Kind
from proxy.change.nodes import File
from proxy.change.records import OPEN
from proxy.gate.session import Session
from proxy.review import agent_messages
from proxy.server import replies
from proxy.server.tools import Dialect, Wait, about, unlisted
from proxy.util.errors import Refusal

Path = Annotated[str, about("Absolute, or relative to the first allowed directory")]
Content = Annotated[str, about("The text, written exactly as given")]
SavedAs = Annotated[str, unlisted()]  # This is `encoding`, where "" means the file's own.
Count = Annotated[int, unlisted(ge=0)]  # This is `offset` or `limit`, where 0 means not given.
_MAX_LISTED_CHANGES = 10_000


def content_of(text: str) -> File:
    return File.of(text.encode())


def text_write(path: str, text: str, encoding: str, **options: bool) -> intents.Write:
    return intents.Write(path, content_of(text), **options, encoding=encoding)


def line_range(
    start: int | None, end: int | None, offset: int, limit: int
) -> tuple[int | None, int | None]:
    """Return the first and last line to read.

    `offset` is the first line's number, as in the agents' own tools.
    """
    if offset and (start or offset) != offset:
        raise Refusal("Give only one of startLine and offset.")
    start = start or offset or None
    last = (start or 1) + limit - 1
    return start, min(end or last, last) if limit else end


def cut_note(kept: str, first: int) -> str:
    """Return the note for a read that starts at line `first` and is cut after the text `kept`."""
    if not (lines := kept.count("\n")):
        return f"[Cut within line {first}, which is too long for a reply. The next is {first + 1}.]"
    return (
        f"[Cut after line {first + lines - 1}: the file goes on, but does not fit in a reply. "
        f"Read on with startLine={first + lines}.]"
    )


def paged(lines: Iterable[str], offset: int, limit: int) -> Iterator[str]:
    """Skip the first `offset` lines, and yield a note in place of any lines past `limit`."""
    number = 0
    for number, line in enumerate(lines, 1):
        if limit and number > offset + limit:
            yield f"[Cut after {limit:,}, as `limit` asks. Go on with offset={offset + limit}.]"
            return
        if number > offset:
            yield line
    if 0 < number <= offset:
        raise Refusal(f"offset {offset} is past the end: there are {number:,}.")


def fenced(text: str, language: str = "") -> str:
    """Return a Markdown code block that nothing in `text` can close."""
    fence = max(["``", *re.findall("`+", text)], key=len) + "`"
    body = text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def add_common_tools(dialect: Dialect) -> None:
    dialect.tool("wait")(wait_for_change)
    dialect.tool("stage")(list_changes)


def wait_for_change(_: Session, id: Annotated[int, about("The change's number")]) -> Wait:
    """Go on waiting for the person's decision on a change. Returns what its call would have."""
    return Wait(id)


def list_changes(session: Session) -> str:
    """List your changes: those that are staged, and how the others ended."""
    session.scope()  # Getting the scope also gives the agent a task.
    mine = session.gate.changes.of_task(session.agent.task)[-_MAX_LISTED_CHANGES:]
    shown = [entry for entry in mine if entry.kind != Kind.SET or entry.note]
    lines = [
        *agent_messages.outcome_lines(entry for entry in shown if entry.state not in OPEN),
        *(
            f"Change {entry.id} ({agent_messages.subject(entry)}) is staged, and not yet on disk."
            for entry in shown
            if entry.state in OPEN
        ),
    ]
    advice, most = "Ask wait_for_change about one.", session.settings.max_reply
    return replies.join_lines_that_fit(lines, advice, most=most) or "You have made no changes."
