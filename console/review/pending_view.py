"""A pending change on show, kept up to date with the queue and the disk."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from textual import work
from textual.timer import Timer

from console.diff import choices
from console.diff.change_view import ChangeView, Notice, cautions
from console.diff.choices import Choices
from console.diff.document import Note, Part
from console.diff.layout import Layout
from console.look import keys
from console.review.review_document import Reader, Reading, is_alike
from console.text import describe
from console.text.escape import visible
from console.widgets.key_guard import Guard
from proxy.change.records import Entry
from proxy.disk.files import DISK, stamp
from proxy.frontend import changes
from proxy.frontend.changes import Bookmark
from proxy.frontend.reviews import ReviewNotes, notes_on
from proxy.queue.state import Gate
from proxy.review.partial_approval import is_divisible
from proxy.review.pending_change import Review
from proxy.util.errors import EXPECTED, Deleted, explain
from proxy.util.units import count

_CHECK_SECONDS = 0.5
_CHECKED_PATHS = 50
_PATIENCE = 0.2  # seconds; after that, what is still on show from before is faded


class PendingView(ChangeView):
    """Shows what was last asked for, and again whenever that or its files or comments change."""

    DEFAULT_CSS = "PendingView.-outdated > * { text-opacity: 30%; }"

    def __init__(self, gate: Gate) -> None:
        super().__init__()
        self.gate, self.guard, self.choices = gate, Guard(), Choices()
        self.reader = Reader(gate)
        self.reading: Reading | None = None
        self._whole = False  # even what the person has viewed
        self._stored: tuple[Bookmark, tuple[int, ...], list[Entry], ReviewNotes] | None = None
        self._chosen = ""
        self.at_work: Collection[int] | None = None  # tasks with an agent, where that is known
        self._ids: tuple[int, ...] = ()
        self._first = ""
        self._subject: object = None
        self._state: object = None
        self._loading = self._load_again = False
        self._fading: Timer | None = None
        self.diff.after_choice = self._note_choice

    @property
    def review(self) -> Review | None:
        return self.reading.review if self.reading else None

    def has_gone(self, task: int) -> bool:
        return self.at_work is not None and task not in self.at_work

    def on_mount(self) -> None:
        self.set_interval(_CHECK_SECONDS, self._check)

    def show(self, ids: Collection[int], *, first: str = "", subject: object = None) -> None:
        """These changes of one agent, with those that they need.

        `subject` names what is being looked at, so that a growing set keeps its place.
        """
        ids, subject = tuple(sorted(ids)), subject or tuple(ids)
        if subject != self._subject:
            self._drop_review()
            self._whole = bool(self.diff.search)
            if not self.change:  # what it says instead is no longer true
                self.diff.show(Layout([], self.diff.laid_out.options))
        elif ids != self._ids:
            self.guard.hide()
        self._ids, self._first, self._subject = ids, first, subject
        self.reload()

    def rest(self, parts: Sequence[Part]) -> None:
        self._drop_review()
        self._ids, self._subject = (), None
        self._set_outdated(False)
        self._say_instead(parts)

    def reload(self) -> None:
        """A load under way is left to finish, or a set that keeps growing would never be shown."""
        if self._loading:
            self._load_again = True
        elif self._ids:
            self._loading, self._load_again = True, False
            if not (self.review or self._fading):
                self._fading = self.set_timer(_PATIENCE, self._lose_patience)
            self._load()

    def action_toggle_whole(self) -> None:
        if self.reading and (self.reading.folded or self.reading.revisited):
            self._whole = not self._whole
            self.reload()

    def _find(self, text: str, start: int) -> None:
        """What has been viewed is searched too."""
        super()._find(text, start)
        if text and not self._whole:
            self._whole = True
            self.reload()

    def _note_choice(self) -> None:
        if self.review:
            self.choices.keep(self.review, self.diff.choice)
        self._chosen = choices.chosen(self.diff.choice, self.diff.laid_out)
        self.frame()

    def _drop_review(self) -> None:
        self.guard.hide()
        self.workers.cancel_group(self, "load")
        self.reading, self._loading = None, False

    def _lose_patience(self) -> None:
        if self.change:
            self._set_outdated(True)
        else:
            self.diff.show(Layout([Note("Working out the diff…")], self.diff.laid_out.options))

    def _set_outdated(self, outdated: bool) -> None:
        if self._fading:
            self._fading.stop()
        self._fading = None
        self.set_class(outdated, "-outdated")

    def subtitle(self) -> str:
        if not (change := self.change):
            return ""
        reading = self.reading
        files, viewed = (len(reading.pages), reading.viewed) if reading else (0, 0)
        is_missed = self.has_gone(change.task) and (not reading or reading.misses_agent)
        parts = [
            self._chosen,
            ("viewed" if files == 1 else f"{viewed:,} of {files:,} viewed") if viewed else "",
            count(len(change.covers), "change") if change.covers and len(change.paths) < 2 else "",
            visible(change.agent) + " (agent gone)" * is_missed,
            f"task {change.task}" * change.staged,
            "written by another program" * change.forwarded,
            describe.short_path(change.root),
            describe.age(self.review.members[0].created if self.review else change.created),
        ]
        return " · ".join(filter(None, parts))

    @work(group="load", exclusive=True)
    async def _say_instead(self, parts: Sequence[Part]) -> None:
        await self.say(parts)

    @work(group="load", exclusive=True)
    async def _load(self) -> None:
        before, ids, is_outdated = self.reading, self._ids, False
        try:
            state = self._current_state()
            reading = await asyncio.to_thread(
                self.reader.read, ids, self._first, self._whole, before
            )
            review = reading.review
            if review.problem:  # The cause may be that a run has just deleted one of the changes.
                await asyncio.to_thread(self._refuse_deleted, review.revisions)
            same = before and is_alike(review, before.review) and reading.parts == before.parts
            notices = _notices(review, set(ids)) + _round(reading, self._whole)
            if not (before and same and (reading.comments, notices) == self._extras(before)):
                if not same:
                    self.guard.hide()
                await self._present(reading, notices, keep_place=before is not None)
            self.reading, self._state = reading, state
            if review.change.state == "pending" and not self.guard.is_shown:
                self.call_after_refresh(self._on_screen, review)
        except EXPECTED as error:
            self.guard.hide()
            self.reading = None
            is_outdated = await asyncio.to_thread(self._is_any_deleted, ids)
            if not is_outdated:
                await self.say([Note(explain(error), "red")])
        self._loading = False
        self._set_outdated(is_outdated)
        if self._load_again:
            self.reload()

    def _refuse_deleted(self, ids: Iterable[int]) -> None:
        for number in ids:
            changes.summary(self.gate, number)

    def _is_any_deleted(self, ids: Iterable[int]) -> bool:
        """A run deletes changes that it has withdrawn. That is no error: the queue's next listing
        says what to show instead, and until then the diff is faded and cannot be approved."""
        try:
            self._refuse_deleted(ids)
        except EXPECTED as error:
            return isinstance(error, Deleted)
        return False

    def _extras(self, reading: Reading) -> object:
        return reading.comments, self._notices

    async def _present(self, reading: Reading, notices: list[Notice], keep_place: bool) -> None:
        review = reading.review
        layout = await self.diff.prepare(lambda: reading.parts, reading.comments, keep_place)
        # Asked only now, since the person may have chosen while it was being laid out.
        choice = self.choices.of(review) if is_divisible(review.change) else None
        self.reading, self._chosen = reading, choices.chosen(choice or {}, layout)
        self.put_on_show(review.change, notices, layout, choice, keep_place)

    def _on_screen(self, review: Review) -> None:
        if self.review is review and set(self._ids) <= set(review.revisions):
            self.guard.show()

    def _check(self) -> None:
        if self._ids and not self._loading and self.screen.is_current:
            with suppress(*EXPECTED):
                if self._current_state() != self._state:
                    self.reload()
            if self.subtitle() != self._shown_subtitle:
                self.frame()

    def _current_state(self) -> object:
        """Whatever a reload could depend on, as cheaply as can be."""
        gate, ids = self.gate, self._ids[-_CHECKED_PATHS:]
        if not self._stored or self._stored[1] != ids or self._stored[0].is_outdated():
            now, entries = Bookmark(gate), [changes.summary(gate, number) for number in ids]
            self._stored = now, ids, entries, notes_on(gate, entries[0].task)
        _, _, entries, notes = self._stored
        statuses = map(DISK.stat, (path for entry in entries for path in entry.paths[:2]))
        return entries, [status and (stamp(status), status.st_ino) for status in statuses], notes


def _round(reading: Reading, whole: bool) -> list[Notice]:
    """What a later round leaves out, or could."""
    key, folded, revisited = keys.named("toggle_whole"), reading.folded, reading.revisited
    if not (folded or revisited):
        return []
    if whole:
        return [(f"This is the whole diff. Press {key} for only what is new to you.", "accent")]
    if not revisited:
        return [(f"Viewed files are folded. Press {key} for the whole diff.", "accent")]
    since = "it" if len(reading.pages) == 1 else "each file"
    return [(f"Only what changed since you viewed {since}. Press {key} for all of it.", "accent")]


def _notices(review: Review, asked: Collection[int]) -> list[Notice]:
    change, notices = review.change, list[Notice]()
    if change.state != "pending":
        return [(f"Already {describe.decision(change)}", "muted")]
    if review.problem:
        notices.append((f"✗ It cannot be applied now. {visible(review.problem)}", "red"))
    if change.conflict:
        settle = f"Press {keys.named('edit')} to settle it."
        notices += [
            (f"! Conflict: these lines have changed on disk too. {settle}", "amber"),
            ("  − is what is on disk now, and + is the agent's version.", "text"),
        ]
    elif change.stale and any(m.merged for m in review.members):
        notices.append(
            ("! The file changed on disk. This is the proposal merged with it.", "amber")
        )
    elif change.stale:
        notices.append(
            ("! Stale: its files changed after it was proposed. This diff is new.", "amber")
        )
    elif change.edited:
        notices.append(("This is your edited version. The agent will be told of it.", "accent"))
    if put_back := [member.id for member in review.members if member.put_back]:
        notices.append((f"You put {describe.numbers(put_back)} back after a rejection.", "accent"))
    if needed := [f"#{number}" for number in review.revisions if number not in asked]:
        listed = ", ".join(needed[:8]) + " and more" * (len(needed) > 8)
        notices.append((f"It builds on {listed}. All that they do is shown here too.", "accent"))
    return notices + cautions_by_file(review)


def cautions_by_file(review: Review) -> list[Notice]:
    """Of a set's many files, it names those that each is about."""
    if not (review.strands and cautions(review.change)):
        return cautions(review.change)
    about: dict[str, list[str]] = {}
    for strand in review.strands:
        for caution in describe.cautions(strand.change):
            about.setdefault(caution, []).extend(strand.steps or strand.change.paths)
    notices = []
    for caution, paths in about.items():
        more = f" and {len(paths) - 1:,} more" * (len(paths) > 1)
        name = describe.short_path(min(paths, default=""), review.change.root)
        notices.append((f"! The change to {name}{more} {caution}.", "amber"))
    return notices
