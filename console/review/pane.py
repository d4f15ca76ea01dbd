"""Show a pending change in the review panel, and handle the keys that act on the change."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from rich.text import Text
from textual import work
from textual.message import Message

from console.diff.change_view import ChangeView, Notice
from console.diff.readable_diff import DerivedDiff
from console.diff.sections import DiffLine
from console.look import keys, list_rows, task_tabs
from console.look.palette import Palette
from console.review.commenter import Commenter
from console.review.decider import ReviewDecider
from console.review.lander import Lander
from console.review.loader import ReviewLoader
from console.text import describe
from console.text.escape import visible
from console.text.story import beyond_the_diff
from console.widgets.dialogs import show_problem
from console.widgets.key_guard import KeyGuard
from proxy.change.hosts import AnswerScope
from proxy.change.records import Change
from proxy.disk.git import dirs
from proxy.frontend.story import TaskStory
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
        self.has_story = False  # The panel shows a whole set, whose task has a story too.
        self._story: TaskStory | None = None
        self.loader = ReviewLoader(gate, diffs, self, guard)
        self.commenter = Commenter(gate, self, self.loader, self._report)
        self.decider = ReviewDecider(gate, self, guard, self.loader, self.commenter, self._report)

    def on_mount(self) -> None:
        self.set_interval(_CHECK_SECONDS, self._keep_current)

    def _keep_current(self) -> None:
        if self.loader.ids and self.screen.is_current:
            self.loader.reload_if_changed()
            if self.loader.review_document and self.subtitle() != self._shown_subtitle:
                self.redraw_frame()

    def quote(self, story: TaskStory | None) -> None:
        """Take from the task's story what the diff alone would not tell the user."""
        self._story = story
        self.redraw_frame()

    @property
    def _commits(self) -> int:
        story, change = self._story, self.change
        return len(story.commits) if story and change and story.task.id == change.task else 0

    def notices(self) -> list[Notice]:
        story, change = self._story, self.change
        is_about_set = story and change and self.has_story and story.task.id == change.task
        if not (story and is_about_set and (line := beyond_the_diff(story))):
            return super().notices()
        advice = f"Press {keys.named('toggle_story')} for more."
        return [*super().notices(), (f"{line} {advice}", "amber" if story.unanswered else "text")]

    def title_lead(self, change: Change, palette: Palette) -> Text:
        lead = super().title_lead(change, palette)
        if not self.has_story:
            return lead
        is_plain = lead.plain.strip() == list_rows.REVIEW  # The tab says as much.
        return Text.assemble(task_tabs.tabs(palette, on_story=False), " ", "" if is_plain else lead)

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
            count(self._commits, "commit") if self._commits else "",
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
            "commits": self._commits and not cursor,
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
