"""Show the history screen, where the user browses, filters and undoes past changes."""

import asyncio
from itertools import islice

from textual import work

from console.diff.document import GAP, Note
from console.history.history_list import HistoryList
from console.history.list_and_diff import ListAndDiffScreen
from console.history.since_screen import SinceScreen
from console.history.stored_view import StoredView
from console.history.undo_dialog import undo_after_preview
from console.look import keys
from console.text import checkpoint_coverage, describe
from console.text.escape import visible
from console.widgets.dialogs import Prompt
from proxy.change.checkpoints import Checkpoint
from proxy.change.records import ChangeSummary
from proxy.checkpoints.capture import not_covered_message
from proxy.frontend.changes import Bookmark
from proxy.history import timeline
from proxy.history.lookup import Filter
from proxy.history.timeline import TimelineItem
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED, explain
from proxy.util.units import count

_PAGE = 1000


class HistoryScreen(ListAndDiffScreen[HistoryList, StoredView]):
    POLL_SECONDS = 0.5
    KEYS = keys.HISTORY + keys.OPEN + keys.MOVE + keys.READ
    BINDINGS = [
        *keys.bindings(keys.HISTORY, keys.OPEN, keys.MOVE),
        *keys.bindings(keys.READ, via="view"),
    ]

    def __init__(self, gate: Gate) -> None:
        super().__init__(HistoryList(), StoredView(gate))
        self._gate = gate
        self._filter_text, self._limit = "", _PAGE
        self._listed_at: Bookmark | None = None

    def is_outdated(self) -> bool:
        try:
            return not self._listed_at or self._listed_at.is_outdated()
        except EXPECTED:  # Loading meets the same error, and shows it.
            return True

    def on_row_list_selected(self) -> None:
        """Make room for more rows near the end. Textual also calls the base class's handler."""
        if self.list.cursor >= self._limit - _PAGE // 10:
            self._limit, self._listed_at = 2 * self._limit, None

    def action_mark(self) -> None:
        if isinstance(entry := self.list.selected, ChangeSummary):
            self.list.marked ^= {entry.id}
            self.list.refresh()
        self.list.action_move(1)

    def action_open_since(self) -> None:
        if self.list.selected:
            self.app.push_screen(SinceScreen(self._gate, self.list.selected))

    async def action_filter(self) -> None:
        hint = "src/*.py  agent:cursor  state:rejected"
        await Prompt("Filter", hint, "filter", self._filter_text).ask(self.app, self._filter)

    def _filter(self, filter_text: str) -> None:
        self._filter_text, self._listed_at = filter_text, None
        self.list.marked.clear()
        self.load()

    @work(group="act")
    async def action_undo(self) -> None:
        selected = self.list.selected
        ids = self.list.marked or ([selected.id] if isinstance(selected, ChangeSummary) else [])
        if not ids:
            self.action_open_since()
        elif summary := await undo_after_preview(self.app, self._gate, ids):
            self.list.marked.clear()
            self.top.flash(summary)
            self.load()

    @work(group="list")
    async def load(self) -> None:
        try:
            listed_at = self._listed_at = Bookmark(self._gate)
            filter_text = self._filter_text
            moments = await asyncio.to_thread(self._moments, filter_text)
        except EXPECTED as error:
            self.top.show((describe.first_line(explain(error)), "red"))
            return
        if listed_at is self._listed_at:
            entries = [moment for moment in moments if isinstance(moment, ChangeSummary)]
            is_first = not self.list.rows
            self.list.digits = len(str(entries[0].id if entries else 0))
            self.list.empty = "No changes."
            self.list.set_rows(moments)
            # Select the newest change, because the newest row is often the console's own
            # checkpoint.
            if is_first and entries:
                self.list.select(moments.index(entries[0]))
            total = count(len(entries), "change")
            if len(entries) == self._limit:
                total += " so far"
            status = [(total, "text")]
            if filter_text:
                status.append((f"filter: {visible(filter_text)}", "accent"))
            self.top.show(*status)

    def _moments(self, filter_text: str) -> list[TimelineItem]:
        wanted = Filter.parse(filter_text)
        entries = list(islice(wanted.entries(self._gate), self._limit))
        oldest = entries[-1].created if len(entries) == self._limit else 0
        saved = [each for each in wanted.checkpoints(self._gate) if each.created > oldest]
        return timeline.merge_timeline(entries, saved)

    def show_selected(self) -> None:
        match self.list.selected:
            case ChangeSummary(id=number):
                self.view.show(number)
            case Checkpoint() as checkpoint:
                self.view.tell(*_describe_checkpoint(checkpoint))
            case None:
                self.view.tell(Note("Nothing matches." if self._filter_text else ""))


def _describe_checkpoint(checkpoint: Checkpoint) -> list[Note]:
    if checkpoint.problem:
        return [Note(not_covered_message(checkpoint), "amber")]
    argument = f"--task {checkpoint.task}" if checkpoint.task else checkpoint.id
    where, when = describe.short_path(checkpoint.root), describe.local_datetime(checkpoint.created)
    details = (
        checkpoint_coverage.describe_size(checkpoint),
        checkpoint_coverage.describe_reason(checkpoint),
    )
    return [
        Note(f"Checkpoint {checkpoint.id} of {where}, {when}", "text"),
        Note(", ".join(filter(None, details))),
        GAP,
        Note(f"Press {keys.named('open_since')} to see what has changed since, and take any back."),
        Note(f"In a shell: writegate diff {argument}, or writegate restore {argument}"),
    ]
