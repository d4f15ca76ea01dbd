"""List the keys in the help dialog and in the command palette."""

from collections.abc import Callable, Iterator
from functools import partial

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from console.look import keys
from console.look.theme import palette_of
from console.widgets.dialogs import Dialog


class Help(Dialog[None]):
    BINDINGS = [
        Binding("enter,q", "answer(None)", show=False),
        keys.bind_same_keys("help", "answer(None)"),
    ]

    def __init__(self) -> None:
        super().__init__("Keys", "close")

    def body(self) -> ComposeResult:
        palette, table = palette_of(self.app), Table.grid(padding=(0, 2))
        for title, group in keys.GROUPS.items():
            if table.rows:
                table.add_row()
            table.add_row("", Text(title, "bold"))
            for key in group:
                names = Text(" ".join(key.names), f"bold {palette.accent}", justify="right")
                table.add_row(names, Text(key.help, palette.muted))
        yield VerticalScroll(Static(table))


class KeyCommands(Provider):
    """Offers the current screen's keys as commands in the command palette."""

    async def discover(self) -> Hits:
        for key, press in self._commands():
            yield DiscoveryHit(self._row(key, Content(key.help)), press, key.help)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for key, press in self._commands():
            if score := matcher.match(key.help):
                yield Hit(score, self._row(key, matcher.highlight(key.help)), press, key.help)

    def _row(self, key: keys.Key, help: Content) -> Content:
        return Content.assemble((f"{''.join(key.names[:1]):>6}  ", "bold $accent"), help)

    def _commands(self) -> Iterator[tuple[keys.Key, Callable[[], None]]]:
        for key in (*getattr(self.screen, "KEYS", ()), *keys.ANYWHERE):
            if key.action != "command_palette":
                yield key, partial(self.app.simulate_key, key.press)
