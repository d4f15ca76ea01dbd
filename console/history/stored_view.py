"""Load a past change from the history, and show its diff."""

import asyncio

from textual import work

from console.diff.change_view import ChangeView, cautions
from console.diff.document import Note
from console.text import describe
from proxy.frontend import changes
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED, explain

_DIFFERS = "It differs from the proposal. The difference is below the diff."


class StoredView(ChangeView):
    """Shows a stored change or a message. A new request cancels one that is still loading."""

    def __init__(self, gate: Gate) -> None:
        super().__init__()
        self._gate = gate

    @work(group="show", exclusive=True)
    async def show(self, number: int, first: str = "") -> None:
        try:
            change = await asyncio.to_thread(changes.with_plan, self._gate, number)
            decision = describe.decision(change)
            notices = [(decision[0].upper() + decision[1:], "text"), *cautions(change)]
            if change.note:
                notices.append((_DIFFERS, "amber"))
            await self.present(change, notices, first=first)
        except EXPECTED as error:
            await self.say([Note(explain(error), "red")])

    @work(group="show", exclusive=True)
    async def tell(self, *notes: Note) -> None:
        await self.say(notes)
