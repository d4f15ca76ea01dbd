"""Suggest completions for the message box: commands, and paths from the file server."""

import re
from dataclasses import dataclass

from textual.content import Content
from textual.widgets import OptionList

from console.chat import mentions, user_message
from console.chat.screen.keys import COMMANDS
from console.chat.server import ChatServer
from console.text.escape import visible
from proxy.util.errors import Refusal


@dataclass(frozen=True)
class Suggestion:
    start: int  # The suggestion replaces the text from here to the cursor.
    text: str
    label: str
    about: str = ""
    final: bool = False  # If True, the message is complete with this suggestion.


def commands(server: ChatServer) -> dict[str, tuple[str, str]]:
    """Return each command's usage and description, by name."""
    prompts = {
        name: (visible(user_message.usage(prompt)), visible(prompt.description or "").rstrip("."))
        for name, prompt in server.prompts.items()
    }
    return prompts | {name: (f"/{name}", about) for name, about in COMMANDS.items()}


async def suggest(before_cursor: str, server: ChatServer) -> list[Suggestion]:
    try:
        if re.fullmatch(r"/[\w-]*", before_cursor):
            await server.ensure()
            return [
                _command_suggestion(name, usage, about)
                for name, (usage, about) in commands(server).items()
                if name.startswith(before_cursor[1:])
            ]
        if not (typed := mentions.path_being_typed(before_cursor, [*server.prompts])):
            return []
        start, path = typed
        return [
            _path_suggestion(start, found)
            for found in sorted(await server.complete(path), key=lambda found: found != path)
        ]
    except Refusal:  # Sending the message will report the cause.
        return []


def _command_suggestion(name: str, usage: str, about: str) -> Suggestion:
    takes_argument = " " in usage
    text = f"/{name} " if takes_argument else f"/{name}"
    return Suggestion(0, text, usage, about, final=not takes_argument)


def _path_suggestion(start: int, path: str) -> Suggestion:
    separator = "" if path.endswith("/") else " "
    return Suggestion(start, mentions.quote_path(path) + separator, visible(path))


class Suggestions(OptionList, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self._offered: list[Suggestion] = []
        self.display = False

    @property
    def chosen(self) -> Suggestion | None:
        return self._offered[self.highlighted or 0] if self._offered else None

    def offer(self, suggestions: list[Suggestion]) -> None:
        if suggestions == self._offered:
            return
        self._offered, self.display = suggestions, bool(suggestions)
        width = max((len(s.label) for s in suggestions if s.about), default=0)
        self.set_options(
            Content.assemble(s.label.ljust(width), (f"  {s.about}", "$text-muted"))
            for s in suggestions
        )
        self.highlighted = 0 if suggestions else None
