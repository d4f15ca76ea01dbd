"""Someone at a Textual app, who acts on what the screen shows."""

import asyncio
import time

from textual._context import visible_screen_stack

from tests.support.wire import DEADLINE


async def until(condition, complaint=lambda: "gave up waiting"):
    """Wait for a state without blocking the event loop, and return it.

    Reading the screen is costly, so a long wait reads it less often.
    """
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < DEADLINE, complaint()
        await asyncio.sleep(min(0.02 + waited / 5, 0.1))
    return value


class Person:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        # Without this, Textual draws and caches a blank where a dialog shows the screen behind it.
        visible_screen_stack.set(self.app._background_screens)
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        return await until(condition, lambda: f"gave up waiting, at this screen:\n{self.screen}")

    async def sees(self, *texts):
        await self.until(lambda: all(map(self.screen.__contains__, texts)))

    async def sees_no(self, text):
        await self.until(lambda: text not in self.screen)

    async def waits_for_rest(self):
        """Nothing is loading, and nothing is still dimmed for it."""
        parts = "ReviewPanel > *"
        await self.until(
            lambda: (
                not self.app.workers
                and all(part.styles.text_opacity == 1 for part in self.app.query(parts))
            )
        )
        await self.pilot.pause()

    async def hears(self, text):
        await self.until(lambda: any(text in toast.message for toast in self.app._notifications))

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def answer(self, question, text=""):
        await self.sees(question)
        await self.press(*text, "enter")

    async def decide(self, key):
        """Press a decision key, once it counts."""
        guard = getattr(self.app.screen, "guard", None) or self.app.main.review.guard
        await self.until(lambda: guard.is_open)
        await self.press(key)

    async def click(self, text):
        await self.sees(text)
        y, line = next(row for row in enumerate(self.screen.split("\n")) if text in row[1])
        await self.pilot.click(offset=(line.index(text), y))

    async def reply(self, sent):
        await self.until(sent.future.done)
        return sent.reply()
