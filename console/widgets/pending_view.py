"""A pending change on show, kept up to date with the queue and the disk."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress

from textual import work
from textual.timer import Timer

from console import keys
from console.choices import Choices
from console.guard import Guard
from console.render import words
from console.render.document import Note, Part
from console.render.visible import visible
from console.widgets.change_view import ChangeView, Notice, cautions
from proxy.disk.files import DISK, stamp
from proxy.errors import EXPECTED, explain
from proxy.gate.gate import Gate
from proxy.gate.review import Review, look
from proxy.units import count

_CHECK_SECONDS = 0.5
_CHECKED_PATHS = 50
_PATIENCE = 0.2  # seconds; after that, what is still on show from before is faded


class PendingView(ChangeView):
    DEFAULT_CSS = "PendingView.-outdated > * { text-opacity: 30%; }"

    def __init__(self, gate: Gate) -> None:
        super().__init__()
        self.gate, self.guard, self.choices = gate, Guard(), Choices()
        self.review: Review | None = None
        self.connected: Collection[int] | None = None  # the agents that are, where that is known
        self._ids: tuple[int, ...] = ()
        self._first = ""
        self._subject: object = None
        self._state: object = None
        self._loading = self._load_again = False
        self._fading: Timer | None = None
        self.diff.after_choice = self._note_choice

    def on_mount(self) -> None:
        self.set_interval(_CHECK_SECONDS, self._check)

    def show(self, ids: Collection[int], *, first: str = "", subject: object = None) -> None:
        """These changes of one agent, with those that they need.

        `subject` names what is being looked at, so that a growing set keeps its place.
        """
        ids, subject = tuple(sorted(ids)), subject or tuple(ids)
        if subject != self._subject:
            self._drop_review()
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
                self._fading = self.set_timer(_PATIENCE, lambda: self._set_outdated(True))
            self._load()

    def _note_choice(self) -> None:
        if self.review:
            self.choices.keep(self.review, self.diff.left_out)
        self.frame()

    def _drop_review(self) -> None:
        self.guard.hide()
        self.workers.cancel_group(self, "load")
        self.review, self._loading = None, False

    def _set_outdated(self, outdated: bool) -> None:
        if self._fading:
            self._fading.stop()
        self._fading = None
        self.set_class(outdated, "-outdated")

    def subtitle(self) -> str:
        if not (change := self.change):
            return ""
        gone = self.connected is not None and change.agent_id not in self.connected
        chosen = self.diff.laid_out.hunks - len(self.diff.left_out)
        parts = [
            f"{chosen} of {self.diff.laid_out.hunks} hunks chosen" if self.diff.left_out else "",
            count(len(change.covers), "change") if change.covers and len(change.paths) < 2 else "",
            visible(change.agent) + " (agent gone)" * gone,
            "written by another program" * change.forwarded,
            words.short_path(change.root),
            words.age(self.review.members[0].created if self.review else change.created),
        ]
        return " · ".join(filter(None, parts))

    @work(group="load", exclusive=True)
    async def _say_instead(self, parts: Sequence[Part]) -> None:
        await self.say(parts)

    @work(group="load", exclusive=True)
    async def _load(self) -> None:
        before, ids = self.review, self._ids
        try:
            state = self._current_state()
            review = await asyncio.to_thread(look, self.gate, ids)
            if before is None or not _alike(review, before):
                choosable = review.change.plan.rewrite and not review.change.forwarded
                self.guard.hide()
                await self.present(
                    review.change,
                    _notices(review, ids),
                    first=self._first,
                    left_out=self.choices.of(review) if choosable else None,
                    keep_place=before is not None,
                )
            self.review, self._state = review, state
            if review.change.state == "pending" and not self.guard.is_shown:
                self.call_after_refresh(self._on_screen, review)
        except EXPECTED as error:
            self.guard.hide()
            self.review = None
            await self.say([Note(explain(error), "red")])
        self._loading = False
        self._set_outdated(False)
        if self._load_again:
            self.reload()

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
        entries = [self.gate.changes.entry(number) for number in self._ids[-_CHECKED_PATHS:]]
        statuses = map(DISK.stat, (path for entry in entries for path in entry.paths[:2]))
        return entries, [status and (stamp(status), status.st_ino) for status in statuses]


def _alike(new: Review, old: Review) -> bool:
    def looks(review: Review) -> object:
        change = review.change
        return review.revisions, review.problem, change.plan, change.state, change.warnings

    return looks(new) == looks(old)


def _notices(review: Review, asked: Collection[int]) -> list[Notice]:
    change, notices = review.change, list[Notice]()
    if change.state != "pending":
        return [(f"Already {words.decision(change)}", "muted")]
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
    if needed := [f"#{number}" for number in review.revisions if number not in asked]:
        listed = ", ".join(needed[:8]) + " and more" * (len(needed) > 8)
        notices.append((f"It builds on {listed}. All that they do is shown here too.", "accent"))
    return notices + cautions(change)
