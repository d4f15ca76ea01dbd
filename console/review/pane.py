"""Show a pending change in the review panel, and handle the keys that act on the change."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from textual import work
from textual.message import Message

from console.diff.change_view import ChangeView
from console.diff.readable_diff import DerivedDiff
from console.diff.sections import DiffLine
from console.look import keys
from console.review.commenter import Commenter
from console.review.commit_counter import CommitCounter
from console.review.decider import ReviewDecider
from console.review.lander import Lander
from console.review.loader import ReviewLoader
from console.text import describe
from console.text.escape import visible
from console.widgets.dialogs import show_problem
from console.widgets.key_guard import KeyGuard
from proxy.change.hosts import AnswerScope
from proxy.disk.git import dirs
from proxy.queue.state import Gate
from proxy.review.net_diffs import NetDiffCache
from proxy.review.pending_change import Review
from proxy.util.units import count

_CHECK_SECONDS = 0.5

# These footer ranks replace the usual ones while the line cursor is shown.
_AT_CURSOR = {
    **dict.fromkeys(("comment", "remove_comment", "toggle_hunk", "drop_cursor"), 1),
    **dict.fromkeys(("next_line", "previous_line", "toggle_range"), 2),
    **dict.fromkeys(("request_changes", "approve_all"), 3),
}


class ReviewPanel(ChangeView):
    """Passes each key to the panel's loader, commenter or decider."""

    DEFAULT_CSS = "ReviewPanel.-outdated > * { text-opacity: 30%; }"
    BINDINGS = keys.bindings(keys.LINES, keys.COMMENTS, keys.DECIDE, keys.HOSTS)

    @dataclass
    class Decided(Message):
        summary: str
        project: str = ""  # The change was approved or rejected in this project.

    def __init__(self, gate: Gate, diffs: NetDiffCache, guard: KeyGuard) -> None:
        super().__init__()
        self.guard, self._gate = guard, gate
        self._commits = CommitCounter(gate)
        self.loader = ReviewLoader(gate, diffs, self, guard)
        self.commenter = Commenter(gate, self, self.loader, self._report)
        self.decider = ReviewDecider(gate, self, guard, self.loader, self.commenter, self._report)

    def on_mount(self) -> None:
        self.set_interval(_CHECK_SECONDS, self._keep_current)

    def _keep_current(self) -> None:
        if self.loader.ids and self.screen.is_current:
            self.loader.reload_if_changed()
            self._count_commits()
            if self.loader.review_document and self.subtitle() != self._shown_subtitle:
                self.redraw_frame()

    def on_change_view_presented(self) -> None:
        self._count_commits()

    @work(group="commits")
    async def _count_commits(self) -> None:
        if self.change and self.change.staged and await self._commits.update(self.change.task):
            self.redraw_frame()
            self.post_message(self.Presented())

    async def ask_to_land(self, task: int) -> None:
        await Lander(self._gate, self, self.loader, self._report, task).ask()

    def _report(self, summary: str, project: str = "") -> None:
        self.post_message(self.Decided(summary, project))

    def subtitle(self) -> str:
        if not (change := self.change):
            return ""
        document = self.loader.review_document
        files, viewed = (len(document.pages), document.viewed) if document else (0, 0)
        agent_gone = self.loader.has_gone(change.task) and (
            not document or document.warns_if_agent_gone
        )
        parts = [
            self.loader.chosen,
            ("viewed" if files == 1 else f"{viewed:,} of {files:,} viewed") if viewed else "",
            count(len(change.covers), "change") if change.covers and len(change.paths) < 2 else "",
            visible(change.agent) + (" (agent gone)" if agent_gone else ""),
            f"task {change.task}" if change.staged or (change.host and change.task) else "",
            f"on {visible(document.branch)}" if document and document.branch else "",
            count(commits, "commit") if (commits := self._commits.of(change.task)) else "",
            "written by another program" if change.forwarded else "",
            describe.short_path(change.root),
            describe.age(document.review.members[0].created if document else change.created),
        ]
        return " · ".join(filter(None, parts))

    def offered(self, every: Iterable[keys.Key]) -> tuple[keys.Key, ...]:
        """Return the keys that would do something now, for the footer."""
        change, diff, cursor = self.change, self.diff, self.diff.cursor
        if change and change.host:
            return _keys_for_host(every)
        review = self.loader.review
        is_several = review and review.groups
        usable = {
            "allow_host": False,
            "refuse_host": False,
            "edit": change and not (change.forwarded or is_several) and change.plan.rewrite,
            "grant": change and not self.loader.has_gone(change.task),
            "toggle_hunk": diff.choosable and (cursor or diff.laid_out.hunks > 1),
            "step_hunk": diff.matches or (diff.laid_out.hunks > 1 and not cursor),
            "toggle_whole": self.loader.hides_generated,
            "toggle_exact": diff.has_two_forms,
            "toggle_whitespace": diff.laid_out.hunks,
            "toggle_split": diff.laid_out.hunks,
            "step_line": diff.laid_out.hunks,
            "toggle_range": cursor,
            "drop_cursor": cursor or diff.search,
            "remove_comment": self.commenter.comment_at_cursor,
            "comment": change and not change.question,
            "request_changes": change and not change.question,
            "land": change and change.staged and not cursor and dirs.top_of(change.root),
            "commits": change and not cursor and self._commits.of(change.task),
            "mark_viewed": change and change.staged and not cursor,
        }
        keys_now = (key for key in every if usable.get(key.action.partition("(")[0], True))
        return tuple(map(self._adjust_for_footer, keys_now))

    def _adjust_for_footer(self, key: keys.Key) -> keys.Key:
        """Give a key a better footer rank if it applies to what the user is doing."""
        if self.diff.matches and key.action.startswith("step_hunk"):
            return replace(key, label="matches", footer=1)
        if key.action == "toggle_whole":
            return replace(key, footer=3)
        if key.action == "toggle_exact":
            return replace(key, footer=2)
        return (
            replace(key, footer=_AT_CURSOR.get(key.name, key.footer)) if self.diff.cursor else key
        )

    def action_approve(self) -> None:
        self.decider.approve()

    def action_reject(self) -> None:
        self.decider.reject()

    def action_allow_host(self, scope: AnswerScope) -> None:
        self.decider.allow_host(scope)

    def action_refuse_host(self) -> None:
        self.decider.refuse_host()

    def action_edit(self) -> None:
        self.decider.edit()

    def action_grant(self) -> None:
        self.decider.grant()

    async def action_comment(self) -> None:
        await self.commenter.ask_for_comment()

    async def action_request_changes(self) -> None:
        await self.commenter.ask_for_changes()

    @work(group="talk")
    async def action_remove_comment(self) -> None:
        await self.commenter.remove_at_cursor()

    @work(group="talk")
    async def action_copy_comments(self) -> None:
        await self.commenter.copy_as_prompt()

    def action_toggle_whole(self) -> None:
        self.loader.toggle_whole()

    def _find(self, text: str, start: int) -> None:
        """Start a search, and unfold the viewed files so that they are searched too."""
        super()._find(text, start)
        if text:
            self.loader.show_whole()

    def action_toggle_hunk(self) -> None:
        if not (self.change and (review := self.loader.review)):
            return
        if problem := self._why_not_choose(review):
            show_problem(self.app, problem)
        elif self.diff.cursor:
            self.diff.toggle_at_cursor()
        else:
            self.diff.toggle_current_hunk()

    def _why_not_choose(self, review: Review) -> str:
        diff, layout = self.diff, self.diff.laid_out
        row = layout.row(diff.cursor.row) if diff.cursor else None
        file = row.file if isinstance(row, DiffLine) else None
        file = layout.hunk(diff.current)[0] if layout.hunks and not diff.cursor else file
        if review.change.forwarded:
            return "Another program writes this, so it is approved whole or not at all."
        if not diff.choosable:
            return f"A {review.change.kind} is approved whole or not at all."
        if file and not file.is_exact:
            action = "toggle_whitespace" if layout.hidden else "toggle_exact"
            action = action if isinstance(file, DerivedDiff) else "toggle_whole"
            advice = f" Press {keys.named(action)} to show it." if file.texts else ""
            return f"Lines can be left out only in the exact and whole diff.{advice}"
        if diff.cursor or layout.hunks > 1 or (layout.hunks and len(review.steps) > 1):
            return ""
        return f"There are no hunks to choose among. Press {keys.named('next_line')} for lines."


def _keys_for_host(every: Iterable[keys.Key]) -> tuple[keys.Key, ...]:
    """Return the footer's keys for a question about a host, which has no diff to work on."""
    allow = replace(keys.NAMED["approve"], label="allow for task")
    return allow, *(key for key in every if key in keys.HOSTS + keys.MOVE)
