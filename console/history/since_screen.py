"""Show the net diff of a task or since a checkpoint, and let the user restore any part of it."""

import asyncio
from contextlib import suppress

from textual import work

from console.diff import choices
from console.diff.change_view import ChangeView, cautions
from console.diff.document import Note
from console.diff.sections import DiffLine
from console.history.list_and_diff import ListAndDiffScreen
from console.history.net_diff import NetDiff
from console.history.net_diff_list import NetDiffList
from console.history.undo_dialog import UndoPreview
from console.look import keys
from console.text import checkpoint_coverage, provenance
from console.widgets.dialogs import show_problem
from proxy.gate import decisions
from proxy.history import timeline
from proxy.queue.state import Gate
from proxy.review.partial_approval import Choice
from proxy.util.errors import EXPECTED, explain
from proxy.util.units import count


class _NetDiffView(ChangeView):
    def subtitle(self) -> str:
        return f"{choices.in_words(self.diff.choice)} to take back" if self.diff.choice else ""


class SinceScreen(ListAndDiffScreen[NetDiffList, _NetDiffView]):
    POLL_SECONDS = 1.0
    DEFAULT_CSS = "SinceScreen { & NetDiffList { max-height: 35%; } & ChangeView { height: 1fr; } }"
    KEYS = keys.SINCE + keys.MOVE + keys.READ + keys.SEARCH + keys.CURSOR + keys.BACK
    BINDINGS = [
        *keys.bindings(keys.SINCE, keys.MOVE, keys.BACK),
        *keys.bindings(keys.READ, keys.SEARCH, keys.CURSOR, via="view"),
    ]

    def __init__(self, gate: Gate, moment: timeline.TimelineItem) -> None:
        super().__init__(NetDiffList(), _NetDiffView())
        self._gate, self._moment = gate, moment
        self.view.diff.omitted = "not kept"
        self.view.diff.after_choice = lambda: self._pick(self.view.diff.choice)
        self._net: NetDiff | None = None
        self._loading = False

    def action_back(self) -> None:
        if self.view.diff.cursor or self.view.diff.search:
            self.view.action_drop_cursor()
        else:
            self.dismiss()

    def action_pick(self) -> None:
        """Pick the current lines or hunk. A file with no exact lines is picked whole."""
        diff, layout = self.view.diff, self.view.diff.laid_out
        row = layout.row(diff.cursor.row) if diff.cursor else None
        if not self._is_selection_shown:
            return
        if isinstance(row, DiffLine) and row.file.is_exact:
            diff.toggle_at_cursor()
        elif not diff.cursor and layout.hunks and layout.hunk(diff.current)[0].is_exact:
            diff.toggle_current_hunk()
        else:
            self.action_pick_file()

    def action_pick_file(self) -> None:
        page = self.list.selected and self.list.selected.page
        if target := page.target if page else self._is_selection_shown and self.view.diff.target:
            self._pick(choices.with_file(self.list.picked, target))
            self.view.diff.show(self.view.diff.laid_out, self.list.picked, keep_place=True)
            self.view.redraw_frame()

    @work(group="act")
    async def action_take_back(self) -> None:
        if not ((net := self._net) and (row := self.list.selected)):
            return
        choice, restoration = self.list.picked or net.whole(row), net.restoration
        what = choices.in_words(choice) if choice else "all of it"
        try:
            shown = await asyncio.to_thread(restoration.preview, choice)
            attribution = provenance.of_restore(self._gate, restoration)
            notices = [*net.own_work(choice)]
            files = await asyncio.to_thread(restoration.without_history, shown, choice)
            if files is not shown:
                notices += net.history_notices
            question = UndoPreview(files, f"Take back {what}?", "take back", attribution, notices)
            if not await self.app.push_screen_wait(question):
                return
            by = decisions.user_label("console")
            done = await asyncio.to_thread(restoration.restore, by, shown, choice)
            self._pick({})
            self.top.flash(f"✓ Took back {what}, as #{done.id}")
        except EXPECTED as error:
            show_problem(self.app, error)
        self.load()

    @property
    def _is_selection_shown(self) -> bool:
        """Return True if the selected row's diff is shown. A key can arrive before the diff."""
        return bool(self.list.selected and self.list.selected.change is self.view.change)

    def _pick(self, choice: Choice) -> None:
        self.list.picked = choice
        self.list.refresh()
        self.view.redraw_frame()

    def is_outdated(self) -> bool:
        if self._net and self.is_current and not self._loading:
            with suppress(*EXPECTED):
                return self._net.restoration.is_outdated()
        return False

    @work(group="load", exclusive=True)
    async def load(self) -> None:
        self._loading = True
        try:
            net = await asyncio.to_thread(
                lambda: NetDiff(timeline.restoration_for(self._gate, self._moment))
            )
        except EXPECTED as error:
            self._net, self.list.empty = None, ""
            self.list.set_rows([])
            await self.view.say([Note(explain(error), "red")])
            return
        self._net, self._loading = net, False
        self._pick(net.still_shown(self.list.picked))
        name, outside = net.restoration.name, sum(not row.gated for row in net.files)
        self.list.border_title, self.list.empty = f"Changed since {name}", "Nothing."
        self.list.set_rows(net.rows)
        self.list.styles.height = 2 + max(len(net.rows), 1)
        status = [(count(len(net.files), "path"), "text")]
        if outside:
            status.append((f"{outside:,} outside the gate", "amber"))
        self.top.show(*status)
        self.show_selected()

    @work(group="show", exclusive=True)
    async def show_selected(self) -> None:
        if not (net := self._net):
            return
        if not (row := self.list.selected):
            nothing = Note(checkpoint_coverage.unchanged_message(net.restoration), "text")
            await self.view.say([*(Note(*notice) for notice in net.notices), nothing])
            return
        layout = await self.view.diff.prepare(lambda: net.parts(row))
        notices = [*(() if row.page else net.notices), *cautions(row.change)]
        again = bool(self.view.change and self.view.change.paths == row.change.paths)
        self.view.show_change(row.change, notices, layout, self.list.picked, keep_place=again)
