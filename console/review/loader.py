"""Loading a pending change into a view, and keeping it up to date with the queue and the disk."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial

from textual.timer import Timer

from console.diff import choices
from console.diff.change_view import ChangeView, Notice
from console.diff.choices import Choices
from console.diff.document import Note, Part
from console.diff.layout import Layout
from console.queue import progress
from console.queue.rows import QueueRow
from console.review.notices import round_notices, state_notices
from console.review.review_document import Reader, ReviewDocument, is_alike
from console.widgets.key_guard import KeyGuard
from proxy.change.records import ChangeSummary
from proxy.disk.files import DISK, stamp
from proxy.frontend import changes
from proxy.frontend.changes import Bookmark
from proxy.frontend.reviews import ReviewNotes, notes_on
from proxy.queue.state import Gate
from proxy.review.net_diffs import NetDiffCache
from proxy.review.partial_approval import is_divisible
from proxy.review.pending_change import Review
from proxy.util.errors import EXPECTED, Deleted, explain

_CHECKED_PATHS = 50
_PATIENCE = 0.2  # seconds; after that, what is still on show from before is faded


class ReviewLoader:
    """Shows what was last asked for, and again whenever that or its files or comments change.

    The loader opens the guard only once the view shows all that was asked for.
    """

    def __init__(self, gate: Gate, diffs: NetDiffCache, view: ChangeView, guard: KeyGuard) -> None:
        self._gate, self._view, self._guard = gate, view, guard
        self.reader, self.choices = Reader(gate, diffs), Choices()
        self.ids: tuple[int, ...] = ()  # the changes that were asked for
        self.first_path = ""  # the file that was asked to come first
        self.reading: ReviewDocument | None = None  # None until those changes are on show
        self.chosen = ""  # how much of the diff the person has chosen, in words
        self.latest_task = 0  # that of the last change on show, even after the change has gone
        self.at_work: Collection[int] | None = None  # tasks with an agent, where that is known
        self._whole = False  # even what the person has viewed
        self._notices: list[Notice] = []
        self._stored: tuple[Bookmark, tuple[int, ...], list[ChangeSummary], ReviewNotes] | None = (
            None
        )
        self._subject: object = None
        self._state: object = None
        self._loading = self._load_again = False
        self._fading: Timer | None = None
        view.diff.after_choice = self._note_choice

    @property
    def review(self) -> Review | None:
        return self.reading.review if self.reading else None

    def has_gone(self, task: int) -> bool:
        return self.at_work is not None and task not in self.at_work

    def show(self, ids: Collection[int], *, first: str = "", subject: object = None) -> None:
        """These changes of one agent, with those that they need.

        `subject` names what is being looked at, so that a growing set keeps its place.
        """
        ids, subject = tuple(sorted(ids)), subject or tuple(ids)
        if subject != self._subject:
            self._drop_review()
            self._whole = bool(self._view.diff.search)
            if not self._view.change:  # what it says instead is no longer true
                self._view.diff.show(Layout([], self._view.diff.laid_out.options))
        elif ids != self.ids:
            self._guard.hide()
        self.ids, self.first_path, self._subject = ids, first, subject
        self.reload()

    def rest(self, parts: Sequence[Part]) -> None:
        self._drop_review()
        self.ids, self._subject = (), None
        self._set_outdated(False)
        self._start(partial(self._view.say, parts))

    def reload(self) -> None:
        """A load under way is left to finish, or a set that keeps growing would never be shown."""
        if self._loading:
            self._load_again = True
        elif self.ids:
            self._loading, self._load_again = True, False
            if not (self.review or self._fading):
                self._fading = self._view.set_timer(_PATIENCE, self._lose_patience)
            self._start(self._load)

    def toggle_whole(self) -> None:
        if self.reading and (self.reading.folded or self.reading.revisited):
            self._whole = not self._whole
            self.reload()

    def show_whole(self) -> None:
        """Show the files that the person has viewed too."""
        if not self._whole:
            self._whole = True
            self.reload()

    async def mark_viewed(self, item: QueueRow, viewed: bool) -> bool:
        """False unless what the row stands for is on the screen."""
        shown = self.review.revisions if self.review and self._guard.is_shown else {}
        if any(shown.get(entry.id) != entry.revision for entry in item.entries):
            return False
        await asyncio.to_thread(progress.mark, self._gate, item, viewed)
        return True

    def _note_choice(self) -> None:
        if self.review:
            self.choices.keep(self.review, self._view.diff.choice)
        self.chosen = choices.chosen(self._view.diff.choice, self._view.diff.laid_out)
        self._view.frame()

    def _drop_review(self) -> None:
        self._guard.hide()
        self._view.workers.cancel_group(self._view, "load")
        self.reading, self._loading = None, False

    def _lose_patience(self) -> None:
        if self._view.change:
            self._set_outdated(True)
        else:
            self._view.diff.show(
                Layout([Note("Working out the diff…")], self._view.diff.laid_out.options)
            )

    def _set_outdated(self, outdated: bool) -> None:
        if self._fading:
            self._fading.stop()
        self._fading = None
        self._view.set_class(outdated, "-outdated")

    def _start(self, job: Callable[[], Awaitable[None]]) -> None:
        self._view.run_worker(job, group="load", exclusive=True)

    async def _load(self) -> None:
        before, ids, is_outdated = self.reading, self.ids, False
        try:
            state = self._current_state()
            reading = await asyncio.to_thread(
                self.reader.read, ids, self.first_path, self._whole, before
            )
            review = reading.review
            if review.problem:  # The cause may be that a run has just deleted one of the changes.
                await asyncio.to_thread(self._refuse_deleted, review.revisions)
            same = before and is_alike(review, before.review) and reading.parts == before.parts
            notices = state_notices(review, set(ids)) + round_notices(reading, self._whole)
            if not (
                before and same and reading.comments == before.comments and notices == self._notices
            ):
                if not same:
                    self._guard.hide()
                await self._present(reading, notices, keep_place=before is not None)
            self.reading, self._state = reading, state
            if review.change.state == "pending" and not self._guard.is_shown:
                self._view.call_after_refresh(self._on_screen, review)
        except EXPECTED as error:
            self._guard.hide()
            self.reading = None
            is_outdated = await asyncio.to_thread(self._is_any_deleted, ids)
            if not is_outdated:
                await self._view.say([Note(explain(error), "red")])
        self._loading = False
        self._set_outdated(is_outdated)
        if self._load_again:
            self.reload()

    def _refuse_deleted(self, ids: Iterable[int]) -> None:
        for number in ids:
            changes.summary(self._gate, number)

    def _is_any_deleted(self, ids: Iterable[int]) -> bool:
        """A run deletes changes that it has withdrawn. That is no error: the queue's next listing
        says what to show instead, and until then the diff is faded and cannot be approved."""
        try:
            self._refuse_deleted(ids)
        except EXPECTED as error:
            return isinstance(error, Deleted)
        return False

    async def _present(
        self, reading: ReviewDocument, notices: list[Notice], keep_place: bool
    ) -> None:
        review = reading.review
        layout = await self._view.diff.prepare(lambda: reading.parts, reading.comments, keep_place)
        # Asked only now, since the person may have chosen while it was being laid out.
        choice = self.choices.of(review) if is_divisible(review.change) else None
        self.reading, self.chosen = reading, choices.chosen(choice or {}, layout)
        self._notices, self.latest_task = notices, review.change.task
        self._view.put_on_show(review.change, notices, layout, choice, keep_place)

    def _on_screen(self, review: Review) -> None:
        if self.review is review and set(self.ids) <= set(review.revisions):
            self._guard.show()

    def reload_if_changed(self) -> None:
        if self.ids and not self._loading:
            with suppress(*EXPECTED):
                if self._current_state() != self._state:
                    self.reload()

    def _current_state(self) -> object:
        """Whatever a reload could depend on, as cheaply as can be."""
        gate, ids = self._gate, self.ids[-_CHECKED_PATHS:]
        if not self._stored or self._stored[1] != ids or self._stored[0].is_outdated():
            now, entries = Bookmark(gate), [changes.summary(gate, number) for number in ids]
            self._stored = now, ids, entries, notes_on(gate, entries[0].task)
        _, _, entries, notes = self._stored
        statuses = map(DISK.stat, (path for entry in entries for path in entry.paths[:2]))
        return entries, [status and (stamp(status), status.st_ino) for status in statuses], notes
