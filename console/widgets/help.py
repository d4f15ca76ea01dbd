"""List the keys and symbols in the help dialog, and the keys in the command palette."""

from collections.abc import Callable, Iterator
from functools import partial

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from console.look import keys, symbols
from console.look.palette import Palette
from console.look.theme import palette_of
from console.widgets.bars import KeyBar
from console.widgets.dialogs import Dialog


class Help(Dialog[None]):
    """Shows one of two pages: the keys, or the symbols."""

    BINDINGS = [
        Binding("enter,q", "answer(None)", show=False),
        Binding("tab,shift+tab,left,right", "turn_page", show=False),
        keys.bind_same_keys("help", "answer(None)"),
    ]

    def __init__(self) -> None:
        super().__init__("Keys", "close")
        self._page, self._shows_symbols = Static(), False

    def body(self) -> ComposeResult:
        yield VerticalScroll(self._page)

    def on_mount(self) -> None:
        self._show_page()

    def action_turn_page(self) -> None:
        self._shows_symbols = not self._shows_symbols
        self._show_page()
        self.query_one(VerticalScroll).scroll_home(animate=False)

    def _show_page(self) -> None:
        title, other, page = "Keys", "what the symbols mean", _keys_page
        if self._shows_symbols:
            title, other, page = "Symbols", "keys", _symbols_page
        self._page.update(page(palette_of(self.app)))
        self.query_one(Vertical).border_title = title
        hints = {"tab": other, "down": "scroll", "up": "scroll", "enter": "close"}
        self.query_one(KeyBar).show(keys.Key(key, "", label, "", 1) for key, label in hints.items())


def _keys_page(palette: Palette) -> Group:
    table = Table.grid(padding=(0, 2))
    for title, group in keys.GROUPS.items():
        if table.rows:
            table.add_row()
        table.add_row("", Text(title, "bold"))
        for key in group:
            names = Text(" ".join(key.names), f"bold {palette.accent}", justify="right")
            table.add_row(names, Text(key.help, palette.muted))
    return Group(table)


def _symbols_page(palette: Palette) -> Group:
    width = max(len(symbol.text) for group in symbols.GROUPS.values() for symbol in group)
    lines = []
    for title, group in symbols.GROUPS.items():
        lines += [Text(), Text(title, "bold")]
        for text, colour, meaning in group:
            symbol = f"{text:>{width}}  ", getattr(palette, colour)
            lines.append(Text.assemble(symbol, (meaning, palette.muted)))
    return Group(*lines[1:])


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
