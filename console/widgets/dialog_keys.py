"""Run a dialog's key bindings in the order in which the keys were typed.

Textual hands each key to the focused widget at once, but runs the key's binding only later. So in a
burst of keys, those after an Escape or an Enter would go to the dialog that is about to close.
"""

import asyncio
from contextlib import suppress
from typing import Any

from textual.app import App
from textual.screen import ModalScreen
from textual.widget import Widget

_TIMEOUT_SECONDS = 1  # A widget that is removed meanwhile never answers.


async def run_binding(app: App[Any], key: str) -> bool:
    """Run the open dialog's binding for the key. Return True if a dialog handled the key."""
    dialog = app.screen
    if not isinstance(dialog, ModalScreen) or not (active := dialog.active_bindings.get(key)):
        return False
    widget = dialog.focused or dialog
    # Text that was typed before this key must reach the widget first.
    await _wait_for_messages(widget)
    if not dialog.is_active or not await app.run_action(active.binding.action, active.node):
        return False
    await _wait_for_messages(widget)  # An input box tells its dialog of an Enter in a message.
    return True


async def _wait_for_messages(widget: Widget) -> None:
    """Wait until the messages that the widget has now have been handled, up to its screen."""
    for node in widget.ancestors_with_self:
        handled = asyncio.Event()
        if isinstance(node, Widget) and node.call_later(handled.set):
            with suppress(TimeoutError):
                await asyncio.wait_for(handled.wait(), _TIMEOUT_SECONDS)
