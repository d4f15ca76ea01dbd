"""Build the chat's top bar, its welcome text, and the /help and /tools pages."""

from collections.abc import Iterator

from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from console.chat import wording
from console.chat.conversation import Conversation
from console.chat.screen import keys, suggestions
from console.chat.server import ChatServer
from console.look import keys as console_keys
from console.text import describe
from console.text.escape import visible
from proxy.frontend.changes import waiting
from proxy.util.units import count

Page = dict[str, list[tuple[str, str]]]  # A page maps titles to tables of escaped text.

_PART_LENGTH = 28


def heading(conversation: Conversation) -> list[tuple[str, str]]:
    """Return the parts of the top bar, each with its colour."""
    changes = conversation.changes
    agent = changes.agent()
    roots = conversation.roots
    others = sum(not changes.owns(entry) for entry in waiting(changes.gate))
    parts = [
        (visible(conversation.asker.model_name) or "chat", "text"),
        (agent.mode if agent and agent.mode != "read-write" else "", "violet"),
        (f"{others:,} more in the console" if others else "", "amber"),
        (
            describe.short_path(roots[0]) if len(roots) == 1 else count(len(roots), "folder"),
            "muted",
        ),
    ]
    return [(wording.end_of(text, _PART_LENGTH), colour) for text, colour in parts if text]


def welcome(conversation: Conversation) -> Static:
    folders = ", ".join(map(describe.short_path, conversation.roots))
    service = visible(conversation.asker.service.name)
    text = Content.assemble(
        (f"Ask about the files in {folders}\n", "bold"),
        (f"What the model reads is sent to {service}.\n", "$text-muted"),
        ("What it changes waits for you.\n", "$text-muted"),
        ("@", "$primary bold"),
        (" attaches a file, and ", "$text-muted"),
        ("/help", "$primary bold"),
        (" lists the keys and commands.", "$text-muted"),
    )
    return Static(text, classes="welcome")


def tables(page: Page) -> Iterator[Widget]:
    for title, rows in page.items():
        yield Static(Content(title), classes="title")
        cells = (
            Static(Content(text), classes=kind)
            for row in rows
            for text, kind in zip(row, ("name", "about"), strict=True)
        )
        yield Widget(*cells, classes="table")


def _help(server: ChatServer) -> Page:
    def rows(*group: console_keys.Key) -> list[tuple[str, str]]:
        return [(" ".join(key.names), key.help) for key in group if key.bound]

    return {
        "Commands": [*suggestions.commands(server).values()],
        "Keys": rows(*keys.IN_HELP),
        "In the diff": rows(*console_keys.DECIDE, *console_keys.READ),
    }


def _tools(server: ChatServer) -> Page:
    page: Page = {}
    for tool in sorted(server.tools.values(), key=lambda tool: tool.changes):
        title = "Tools that wait for you" if tool.changes else "Tools that only read"
        about = tool.description.partition(". ")[0].rstrip(".")
        page.setdefault(title, []).append((visible(tool.name), visible(about)))
    return page


PAGES = {"help": _help, "tools": _tools}
