"""Provide the base class for screens that show a list above the selected row's diff."""

from typing import Any, ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.screen import Screen

from console.diff.change_view import ChangeView
from console.look import keys
from console.widgets.bars import KeyBar, TopBar
from console.widgets.row_list import RowList

L = TypeVar("L", bound=RowList[Any])
V = TypeVar("V", bound=ChangeView)


class ListAndDiffScreen(Screen[None], Generic[L, V]):
    """A subclass says how to fill the list, when the list is outdated, and what a row shows."""

    KEYS: ClassVar[tuple[keys.Key, ...]]  # The footer and the help list these keys.
    POLL_SECONDS: ClassVar[float]

    def __init__(self, rows: L, view: V) -> None:
        super().__init__()
        self.top, self.list, self.view = TopBar(), rows, view

    def load(self) -> object:
        """Start a worker that fills the list."""
        raise NotImplementedError

    def is_outdated(self) -> bool:
        """Return True if the list has to be loaded again. This runs on the screen's thread."""
        raise NotImplementedError

    def show_selected(self) -> object:
        """Start a worker that shows the selected row in the view."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield from (self.top, self.list, self.view, KeyBar(self.KEYS + keys.ANYWHERE))

    def on_mount(self) -> None:
        self.set_interval(self.POLL_SECONDS, self._load_if_outdated)
        self.load()

    def _load_if_outdated(self) -> None:
        if self.is_outdated():
            self.load()

    def on_row_list_selected(self) -> None:
        self.show_selected()

    async def action_view(self, action: str) -> None:
        """Pass a key's action on to the diff, which need not have the focus."""
        await self.view.run_action(action)

    def action_move(self, by: int) -> None:
        self.list.action_move(by)

    def action_back(self) -> None:
        self.dismiss()
