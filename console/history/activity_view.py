"""Show the diff of the line that is selected under Activity, in place of the pending diff."""

import asyncio
import time

from console.diff.document import Note
from console.history.activity_list import ActivityList
from console.history.stored_view import StoredView
from proxy.checkpoints import capture
from proxy.queue.state import Gate
from proxy.util.errors import Refusal

_BURST_SECONDS = 4  # A line's burst of changes is usually stored within this time.
_NOT_YET = (
    "There is no diff of this yet. It is stored when its burst of changes is over, unless that "
    "left the path as it was, or no checkpoint can cover the path."
)


class ActivityView(StoredView):
    def __init__(self, gate: Gate, lines: ActivityList) -> None:
        super().__init__(gate)
        self._lines = lines

    def show_selected(self) -> None:
        line = self._lines.selected
        if line and (number := line.change or line.entry):
            self.show(number, line.path)
        elif line:
            marks = (Note(f"! This change {warning}.", "amber") for warning in line.warnings)
            self.tell(Note(line.problem or self._why_not_stored(), "text"), *marks)
        else:
            self.tell(Note(self._lines.empty))

    async def number(self) -> int:
        """Return the id of the selected line's change, waiting briefly for it to be stored."""
        while (line := self._lines.selected) and not line.problem:
            if number := line.change or line.entry:
                return number
            if time.time() > line.time + _BURST_SECONDS:
                raise Refusal(self._why_not_stored())
            await asyncio.sleep(0.05)
        raise Refusal("Select a change under Activity first.")

    def _why_not_stored(self) -> str:
        off = "Changes outside the gate are not saved, since the config has `checkpoints = false`."
        return _NOT_YET if capture.are_automatic(self._gate) else off
