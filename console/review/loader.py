"""Load a pending change into a view, and reload it when the queue or the disk changes."""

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
from console.review.notices import shared_notices, state_notices, viewed_notices
from console.review.review_document import ReviewDocument, ReviewDocumentBuilder, looks_the_same
from console.widgets.key_guard import KeyGuard
from proxy.change.records import ChangeSummary
from proxy.disk.files import DISK, stat_digest
from proxy.frontend import agents, changes
from proxy.frontend.changes import Bookmark
from proxy.frontend.reviews import is_sent_back, notes_on
from proxy.queue.shared_paths import SharedPaths
from proxy.queue.state import Gate
from proxy.review.net_diffs import NetDiffCache
from proxy.review.partial_approval import is_divisible
from proxy.review.pending_change import Review
from proxy.util.errors import EXPECTED, Deleted, explain

_CHECKED_PATHS = 50
_FADE_AFTER_SECONDS = 0.2  # If loading takes longer than this, the previous diff is faded.


class ReviewLoader:
    """Shows the requested changes, and reloads when they, their files or their comments change.

    The loader opens the key guard only once the view shows all the requested changes.
    """

    def __init__(self, gate: Gate, diffs: NetDiffCache, view: ChangeView, guard: KeyGuard) -> None:
        self._gate, self._view, self._guard = gate, view, guard
        self.reader, self.choices = ReviewDocumentBuilder(gate, diffs), Choices()
        self.ids: tuple[int, ...] = ()  # These are the requested changes.
        self.first_path = ""  # This file is listed first.
        # This is None until the requested changes are shown.
        self.review_document: ReviewDocument | None = None
        self.chosen = ""  # This says in words how much of the diff the user has chosen.
        # This is the task of the last displayed change, even after the change has left the queue.
        self.latest_task = 0
        # These tasks have a connected agent. None means that this is not known.
        self.connected_tasks: Collection[int] | None = None
        self.unfinished_tasks: set[int] = set()  # Their agents still work in the background.
        self._whole = False  # If this is True, files that the user has viewed are shown too.
        self._notices: list[Notice] = []
        self._shared: SharedPaths = {}
        self._stored: tuple[Bookmark, tuple[int, ...], list[ChangeSummary], object] | None = None
        self._subject: object = None
        self._state: object = None
        self._loading = self._load_again = False
        self._fade_timer: Timer | None = None
        view.diff.after_choice = self._save_choice

    @property
    def review(self) -> Review | None:
        return self.review_document.review if self.review_document else None

    @property
    def is_loading(self) -> bool:
        return self._loading

    @property
    def hides_generated(self) -> int:
        """Return the number of generated files that are shown as a heading alone."""
        return self.review_document.generated if self.review_document and not self._whole else 0

    def share(self, shared: SharedPaths) -> None:
        """Note which paths several tasks change, and say so above a diff that has one."""
        if shared != self._shared:
            self._shared = shared
            self.reload()

    def is_sent_back(self, task: int) -> bool:
        return is_sent_back(self._gate, task)

    def has_gone(self, task: int) -> bool:
        return self.connected_tasks is not None and task not in self.connected_tasks

    def show(self, ids: Collection[int], *, first: str = "", subject: object = None) -> None:
        """Show these changes of one agent, together with the changes that they depend on.

        `subject` identifies the selected row, so that a growing set keeps its scroll position.
        """
        ids, subject = tuple(sorted(ids)), subject or tuple(ids)
        if subject != self._subject:
            self._drop_review()
            self._whole = bool(self._view.diff.search)
            # The message that the view shows instead of a change is out of date.
            if not self._view.change:
                self._view.diff.show(Layout([], self._view.diff.laid_out.options))
        elif ids != self.ids:
            self._guard.hide()
        self.ids, self.first_path, self._subject = ids, first, subject
        self.reload()

    def rest(self, parts: Sequence[Part]) -> None:
        """Stop showing a change, and show the message `parts` instead."""
        self._drop_review()
        self.ids, self._subject = (), None
        self._set_outdated(False)
        self._start(partial(self._view.say, parts))

    def reload(self) -> None:
        """Load again after any running load.

        Cancelling the running load could keep a growing set from ever being shown.
        """
        if self._loading:
            self._load_again = True
        elif self.ids:
            self._loading, self._load_again = True, False
            if not (self.review or self._fade_timer):
                self._fade_timer = self._view.set_timer(_FADE_AFTER_SECONDS, self._show_loading)
            self._start(self._load)

    def toggle_whole(self) -> None:
        document = self.review_document
        if document and (document.folded or document.revisited or document.generated):
            self._whole = not self._whole
            self.reload()

    def show_whole(self) -> None:
        """Show the files that the user has viewed too."""
        if not self._whole:
            self._whole = True
            self.reload()

    async def mark_viewed(self, item: QueueRow, viewed: bool) -> bool:
        """Mark a row as viewed or not. Return False if the row's changes are not on the screen."""
        shown = self.review.revisions if self.review and self._guard.is_shown else {}
        if any(shown.get(entry.id) != entry.revision for entry in item.entries):
            return False
        await asyncio.to_thread(progress.mark, self._gate, item, viewed)
        return True

    def _save_choice(self) -> None:
        if self.review:
            self.choices.keep(self.review, self._view.diff.choice)
        self.chosen = choices.summarize_choice(self._view.diff.choice, self._view.diff.laid_out)
        self._view.redraw_frame()

    def _drop_review(self) -> None:
        self._guard.hide()
        self._view.workers.cancel_group(self._view, "load")
        self.review_document, self._loading = None, False

    def _show_loading(self) -> None:
        if self._view.change:
            self._set_outdated(True)
        else:
            self._view.diff.show(
                Layout([Note("Working out the diff…")], self._view.diff.laid_out.options)
            )

    def _set_outdated(self, outdated: bool) -> None:
        if self._fade_timer:
            self._fade_timer.stop()
        self._fade_timer = None
        self._view.set_class(outdated, "-outdated")

    def _start(self, job: Callable[[], Awaitable[None]]) -> None:
        self._view.run_worker(job, group="load", exclusive=True)

    async def _load(self) -> None:
        before, ids, is_outdated = self.review_document, self.ids, False
        try:
            state = self._current_state()
            document = await asyncio.to_thread(
                self.reader.read, ids, self.first_path, self._whole, before
            )
            review = document.review
            if review.problem:  # The cause may be that a run has just deleted one of the changes.
                await asyncio.to_thread(self._refuse_deleted, review.revisions)
            same = (
                before and looks_the_same(review, before.review) and document.parts == before.parts
            )
            notices = state_notices(review, set(ids)) + viewed_notices(document, self._whole)
            notices += shared_notices(review, self._shared)
            if not (
                before
                and same
                and document.comments == before.comments
                and notices == self._notices
            ):
                if not same:
                    self._guard.hide()
                await self._present(document, notices, keep_place=before is not None)
            self.review_document, self._state = document, state
            if before and before.branch != document.branch:
                self._view.redraw_frame()
            if review.change.state == "pending" and not self._guard.is_shown:
                self._view.call_after_refresh(self._open_guard_if_current, review)
        except EXPECTED as error:
            self._guard.hide()
            self.review_document = None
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
        """Return True if one of the changes has been deleted.

        A run deletes changes that it has withdrawn, which is not an error. The queue's next listing
        says what to show instead. Until then the diff is faded and cannot be approved.
        """
        try:
            self._refuse_deleted(ids)
        except EXPECTED as error:
            return isinstance(error, Deleted)
        return False

    async def _present(
        self, document: ReviewDocument, notices: list[Notice], keep_place: bool
    ) -> None:
        review = document.review
        layout = await self._view.diff.prepare(
            lambda: document.parts, document.comments, keep_place
        )
        # Read the choice only now, because the user may have changed it during the layout.
        choice = self.choices.of(review) if is_divisible(review.change) else None
        self.review_document, self.chosen = document, choices.summarize_choice(choice or {}, layout)
        self._notices, self.latest_task = notices, review.change.task
        self._view.show_change(review.change, notices, layout, choice, keep_place)

    def _open_guard_if_current(self, review: Review) -> None:
        if self.review is review and set(self.ids) <= set(review.revisions):
            self._guard.show()

    def reload_if_changed(self) -> None:
        if self.ids and not self._loading:
            with suppress(*EXPECTED):
                if self._current_state() != self._state:
                    self.reload()

    def _current_state(self) -> object:
        """Return a cheap value that changes whenever a reload could show something different."""
        gate, ids = self._gate, self.ids[-_CHECKED_PATHS:]
        if not self._stored or self._stored[1] != ids or self._stored[0].is_outdated():
            now, entries = Bookmark(gate), [changes.summary(gate, number) for number in ids]
            notes, writes = notes_on(gate, entries[0].task), changes.being_written(gate)
            self._stored = now, ids, entries, (notes, writes)
        _, _, entries, notes_and_writes = self._stored
        statuses = map(DISK.stat, (path for entry in entries for path in entry.paths[:2]))
        return (
            entries,
            [status and (stat_digest(status), status.st_ino) for status in statuses],
            notes_and_writes,
            agents.branch_stamp(gate, entries[0].task),
        )
