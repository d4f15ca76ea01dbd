"""Showing an undo's diff before anything is written."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Any

from textual.app import App, ComposeResult
from textual.binding import Binding

from console.guard import Guard
from console.screens.dialogs import Dialog, complain
from console.widgets.change_view import ChangeView, Notice, cautions
from proxy.change.records import Change
from proxy.errors import EXPECTED
from proxy.gate import deciding, undoing
from proxy.gate.gate import Gate


class UndoPreview(Dialog[bool]):
    DEFAULT_CSS = """
    UndoPreview > Vertical { width: 120; height: 85%; padding: 0; }
    UndoPreview ChangeView, UndoPreview ChangeView:focus { height: 1fr; border: none; }
    """
    BINDINGS = [Binding("enter,y", "confirm", show=False)]

    def __init__(
        self, change: Change, question: str = "", verb: str = "undo", notices: Sequence[Notice] = ()
    ) -> None:
        question = question or f"Undo {_numbers(change)}?"
        super().__init__(f"{question} This is what it would do", verb)
        self._change, self._view, self.guard = change, ChangeView(), Guard()
        self._notices = [*notices, *cautions(change)]

    def body(self) -> ComposeResult:
        yield self._view

    async def on_mount(self) -> None:
        await self._view.present(self._change, self._notices)
        self.call_after_refresh(self.guard.show)

    def action_confirm(self) -> None:
        if self.guard.is_open:
            self.action_answer(True)


async def undo_after_preview(app: App[Any], gate: Gate, ids: Collection[int]) -> str | None:
    """Run it in a worker. Returns a summary if something was undone."""
    try:
        shown = await asyncio.to_thread(undoing.preview, gate, ids)
        if not await app.push_screen_wait(UndoPreview(shown)):
            return None
        await asyncio.to_thread(undoing.undo, gate, ids, deciding.person("console"), shown)
    except EXPECTED as error:
        complain(app, error)
        return None
    return f"✓ Undid {_numbers(shown)}"


def _numbers(undo: Change) -> str:
    return ", ".join(f"#{number}" for number in undo.covers)
