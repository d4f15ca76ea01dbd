"""Show a background task's output as it comes."""

import asyncio
from collections.abc import Callable

from rich.cells import cell_len
from rich.text import Text
from textual import work

from console.look import keys
from console.text import story as wording
from console.text.escape import visible
from console.widgets.output_view import OutputScreen, OutputView, Row
from proxy.frontend import tasks
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED, explain

_POLL_SECONDS = 0.25


class TranscriptView(OutputView):
    """Breaks lines between words, and keeps the indentation that sets a tool's result apart."""

    def rows_of(self, line: str, width: int) -> list[Row]:
        start, colour = wording.output_style(line)
        if cell_len(line) <= width:
            return [(line, colour)]
        indent = min(len(start), width // 2)
        first, *rest = Text(line[indent:]).wrap(self.app.console, width - indent)
        return [
            (line[:indent] + first.plain, colour),
            *((" " * indent + row.plain, colour) for row in rest),
        ]


class TaskOutputScreen(OutputScreen):
    KEYS = keys.FOLLOWING
    BINDINGS = [*keys.bindings(keys.FOLLOWING), keys.bind_same_keys("stop_task", "stop_task")]

    def __init__(self, gate: Gate, task: int, stop: Callable[[int], object]) -> None:
        super().__init__(TranscriptView())
        self._gate, self._task_id, self._stop = gate, task, stop
        self._stamp: object = ()
        self._output, self._frame = b"", ("", "")

    @work
    async def on_mount(self) -> None:
        while True:
            try:
                await self._show()
            except EXPECTED as error:
                self.top.show((visible(explain(error)), "red"))
            await asyncio.sleep(_POLL_SECONDS)

    def action_stop_task(self) -> None:
        self._stop(self._task_id)

    def action_leave_output(self) -> None:
        self.dismiss()

    async def _show(self) -> None:
        gate, number = self._gate, self._task_id
        now = await asyncio.to_thread(tasks.status_of, gate, number)
        if (stamp := tasks.output_stamp(gate, number)) != self._stamp:
            output = await asyncio.to_thread(tasks.output, gate, number)
            self._stamp, self._output = stamp, output.encode()
        self.view.show(self._output, "Nothing yet." if now.connected else "No output is kept.")
        sign, colour = wording.STATUS_SIGNS[now.status]
        self.top.show(("output", "text"), (f"{sign} {now.status}", colour))
        title, subtitle = visible(now.task.title), " · ".join(wording.facts(now.task))
        if (title, subtitle) != self._frame:
            self._frame = title, subtitle
            self.view.border_title, self.view.border_subtitle = Text(title), Text(subtitle)
        stop = [keys.NAMED["stop_task"]] if now.connected else []
        self.key_bar.show((*self.KEYS, *stop, *keys.ANYWHERE))
