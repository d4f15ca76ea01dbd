"""A model's reply, as Markdown that grows."""

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from textual.widgets import Markdown

from console.chat.wording import prose
from console.text.escape import visible

_REDRAW_SECONDS = 0.05


class Answer(Markdown):
    def __init__(self) -> None:
        super().__init__(parser_factory=_parser, open_links=False)
        self._unshown = ""
        self._due = False

    def write(self, text: str) -> None:
        """Pieces that come faster than the eye are drawn together."""
        self._unshown += prose(text)
        if not self._due:
            self._due = True
            self.call_later(self.set_timer, _REDRAW_SECONDS, self._show)

    async def _show(self) -> None:
        text, self._unshown, self._due = self._unshown, "", False
        await self.append(text)

    def on_markdown_link_clicked(self, event: Markdown.LinkClicked) -> None:
        """A model's link can carry what it has read, so a click only shows where it leads."""
        self.app.copy_to_clipboard(visible(event.href))
        self.notify(f"Copied {visible(event.href)}", markup=False)


def _parser() -> MarkdownIt:
    # Or a <tag> would vanish, and main.py would be a web address.
    parser = MarkdownIt("gfm-like", {"html": False, "linkify": False})
    parser.core.ruler.push("visible", _make_visible)
    parser.core.ruler.push("breaks", _keep_line_breaks)
    return parser


def _keep_line_breaks(state: StateCore) -> None:
    """A model that starts a new line means it, as in a list of paths."""
    for block in state.tokens:
        for token in block.children or ():
            if token.type == "softbreak":
                token.type = "hardbreak"


def _make_visible(state: StateCore) -> None:
    """Entities and percent signs are decoded by now, and may have spelled an escape."""
    for block in state.tokens:
        for token in block.children or ():
            for part in (token, *(token.children or ())):
                part.content = prose(part.content)
