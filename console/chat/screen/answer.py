"""Show a model's reply as Markdown while it streams in."""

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
        self._redraw_scheduled = False

    def write(self, text: str) -> None:
        """Add text to the reply. Pieces that arrive in quick succession are drawn together."""
        self._unshown += prose(text)
        if not self._redraw_scheduled:
            self._redraw_scheduled = True
            self.call_later(self.set_timer, _REDRAW_SECONDS, self._show)

    async def _show(self) -> None:
        text, self._unshown, self._redraw_scheduled = self._unshown, "", False
        await self.append(text)

    def on_markdown_link_clicked(self, event: Markdown.LinkClicked) -> None:
        """Copy and show a clicked link. Opening the link could leak what the model has read."""
        self.app.copy_to_clipboard(visible(event.href))
        self.notify(f"Copied {visible(event.href)}", markup=False)


def _parser() -> MarkdownIt:
    # With the default options, a <tag> would vanish and main.py would become a web link.
    parser = MarkdownIt("gfm-like", {"html": False, "linkify": False})
    parser.core.ruler.push("visible", _make_visible)
    parser.core.ruler.push("breaks", _keep_line_breaks)
    return parser


def _keep_line_breaks(state: StateCore) -> None:
    """Keep the model's single line breaks, which matter in text such as a list of paths."""
    for block in state.tokens:
        for token in block.children or ():
            if token.type == "softbreak":
                token.type = "hardbreak"


def _make_visible(state: StateCore) -> None:
    """Escape control characters again, since decoded entities and percent codes may add some."""
    for block in state.tokens:
        for token in block.children or ():
            for part in (token, *(token.children or ())):
                part.content = prose(part.content)
