"""A change of the history on show."""

import asyncio

from textual import work

from console.render import words
from console.render.document import Note
from console.widgets.change_view import ChangeView, cautions
from proxy.errors import EXPECTED, explain
from proxy.gate.gate import Gate

_DIFFERS = "It differs from the proposal. The difference is below the diff."


class StoredView(ChangeView):
    """Shows whichever was asked for last."""

    def __init__(self, gate: Gate) -> None:
        super().__init__()
        self._gate = gate

    @work(group="show", exclusive=True)
    async def show(self, number: int, first: str = "") -> None:
        try:
            change = await asyncio.to_thread(self._gate.changes.get, number)
            decision = words.decision(change)
            notices = [(decision[0].upper() + decision[1:], "text"), *cautions(change)]
            notices += [(_DIFFERS, "amber")] * bool(change.note)
            await self.present(change, notices, first=first)
        except EXPECTED as error:
            await self.say([Note(explain(error), "red")])

    @work(group="show", exclusive=True)
    async def tell(self, *notes: Note) -> None:
        await self.say(notes)
