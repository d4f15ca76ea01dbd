"""Show the console's main screen, with the queue, the diff, the roots and the activity."""

from collections.abc import Sequence

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Static

from console.app import footer_keys, root_actions
from console.app.check_keys import CheckKeys
from console.app.current_projects import CurrentProjects
from console.app.history_keys import HistoryKeys
from console.app.panels import TALL, WIDE, Panels
from console.app.roots_list import RootsList
from console.app.selection import Selection
from console.app.status_line import status_line
from console.app.task_keys import TaskKeys
from console.app.welcome import welcome
from console.history.activity_list import ActivityList
from console.history.activity_view import ActivityView
from console.history.history_screen import HistoryScreen
from console.look import keys
from console.queue.feed import QueueSnapshot
from console.queue.grouping import project_at
from console.queue.queue_list import QueueList
from console.queue.rows import Role
from console.review.approve_all import approve_all
from console.review.include_dialog import choose_and_include
from console.review.pane import ReviewPanel
from console.review.running_checks import CheckEnded
from console.tasks.actions import TaskActions
from console.tasks.story_panel import StoryPanel
from console.text.escape import visible
from console.widgets.bars import KeyBar, TopBar
from console.widgets.dialogs import show_problem
from console.widgets.key_guard import KeyGuard
from console.widgets.row_list import RowList
from proxy.queue.state import Gate
from proxy.review.net_diffs import NetDiffCache
from proxy.util.errors import EXPECTED

_READING_ACTIONS = {key.action for key in keys.READ + keys.SEARCH}


class MainScreen(Screen[None]):
    suggests_demo = True  # The demo itself turns this off.

    KEYS = (
        *keys.DECIDE,
        *keys.HOSTS,
        *keys.LAND,
        *keys.TASKS,
        *keys.VIEW,
        *keys.COMMENTS,
        *keys.CHECK,
        *keys.READ,
        *keys.SEARCH,
        *keys.LINES,
        *keys.MOVE,
        *keys.FOLDERS,
        *keys.QUEUE,
        *keys.OPEN,
    )
    BINDINGS = [
        *keys.bindings(
            keys.DECIDE, keys.HOSTS, keys.COMMENTS, keys.READ, keys.SEARCH, keys.LINES, via="review"
        ),
        *keys.bindings(keys.LAND, keys.VIEW, keys.CHECK, keys.MOVE, keys.QUEUE, keys.OPEN),
        *keys.bindings(keys.FOLDERS, via="queue"),
        *keys.bindings(keys.TASKS, via="tasks"),
    ]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide"), (200, "-vast")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (TALL, "-tall")]

    def __init__(
        self, gate: Gate, diffs: NetDiffCache, folders: Sequence[str], watching: bool, here: str
    ) -> None:
        super().__init__()
        self._gate, self._folders = gate, folders
        self._projects = CurrentProjects(gate, folders or [here])
        self.snapshot = QueueSnapshot([], [], [])
        self.top, self.problem, self.key_bar = TopBar(), Static(id="problem"), KeyBar()
        self.queue, self.review = QueueList(), ReviewPanel(gate, diffs, KeyGuard())
        self.roots, self.activity = RootsList(folders), ActivityList(watching)
        self.past = ActivityView(gate, self.activity)
        self.story = story = StoryPanel(gate)
        self.panels = Panels(self.queue, self.review, story, self.past, self.roots, self.activity)
        self.selection = selection = Selection(self.queue, self.review, story)
        actions = TaskActions(gate, self, self._report, selection.select_once_listed)
        self._task_keys = TaskKeys(gate, self.queue, story, selection, actions, self._start_places)
        self._check_keys = CheckKeys(gate, self.queue, self.post_message, self.top.flash)
        self._history_keys = HistoryKeys(
            gate, self.queue, self.activity, self.past, self._projects, self.top.flash
        )

    def compose(self) -> ComposeResult:
        self.problem.display = False
        yield from (self.top, self.problem, self.panels, self.key_bar)

    def on_mount(self) -> None:
        for attribute in ("cursor", "lens", "tally"):
            self.watch(self.review.diff, attribute, self._update_footer, init=False)

    def on_unmount(self) -> None:
        self._check_keys.close()

    def show(self, snapshot: QueueSnapshot) -> None:
        problem_before, self.snapshot = self.snapshot.problem, snapshot
        agents, was_read = snapshot.agents, snapshot.was_read
        self.top.show(*status_line(snapshot) if was_read else [("the queue cannot be read", "red")])
        self.queue.empty = "Nothing is waiting." if was_read else ""
        self.roots.empty = "No agent is here." if was_read else ""
        if snapshot.problem != problem_before:
            self.problem.update(Text(visible(snapshot.problem)))
            self.problem.display = bool(snapshot.problem)
        self.roots.show(agents, snapshot.host_answers)
        self.activity.add_roots({*self._folders, *(root for each in agents for root in each.roots)})
        self.review.loader.connected_tasks = {agent.task for agent in agents}
        self.review.loader.unfinished_tasks = snapshot.unfinished_tasks
        self.review.loader.share(snapshot.progress.shared)
        self.queue.progress = snapshot.progress
        self.selection.take(snapshot)
        if not snapshot.items:
            self.review.loader.rest(welcome(agents, self.suggests_demo) if was_read else [])
        self._update_footer()
        self.panels.share_rows()

    def on_resize(self) -> None:
        self.panels.share_rows()

    @on(RowList.Selected, "QueueList")
    def _show_selected(self) -> None:
        was_on_story = self.selection.is_on_story
        self.selection.update()
        if was_on_story or self.selection.is_on_story:
            self._update_footer()

    def on_story_panel_changed(self) -> None:
        self.review.quote(self.story.story)
        self._update_footer()

    def on_queue_list_folded(self) -> None:
        self._update_footer()
        self.panels.share_rows()

    def on_descendant_focus(self) -> None:
        """Follow the focus, using the screen's `focused`, since a widget's `has_focus` may lag."""
        self._set_activity_mode(self.focused in (self.activity, self.past))
        self.panels.share_rows()
        self._update_footer()

    def _set_activity_mode(self, active: bool) -> None:
        """Show the selected activity's diff instead of the pending diff, or switch back."""
        if active == self.has_class("-looking-back"):
            return
        self.set_class(active, "-looking-back")
        self.activity.use(active)
        if active:
            self.past.show_selected()
        else:
            # The user has to see the pending diff again before deciding on it.
            self.review.guard.hide()
            self.review.loader.reload()

    def _leave_activity_mode(self) -> bool:
        """Bring the pending diff back, and return True if Activity was hiding it."""
        if was_hidden := self.activity.in_use:
            self.remove_class("-zoomed")
            self.set_focus(self.queue)
            self._set_activity_mode(False)
        return was_hidden

    @on(RowList.Selected, "RootsList")
    def _offer_root_keys(self) -> None:
        self._update_footer()

    @on(RowList.Selected, "ActivityList")
    def _show_line(self) -> None:
        self.past.show_selected()

    def on_change_view_presented(self) -> None:
        self._update_footer()

    def on_review_panel_decided(self, event: ReviewPanel.Decided) -> None:
        self.top.flash(event.summary)
        self._projects.add([event.project])

    def _report(self, summary: str) -> None:
        self.review.post_message(ReviewPanel.Decided(summary))

    def _start_places(self) -> list[str]:
        return self._projects.to_start_in(self.snapshot)

    async def action_tasks(self, action: str) -> None:
        self._show_selected()
        if not self._leave_activity_mode() or action == "start_task":
            await self._task_keys.run(action)
            self._update_footer()

    async def action_review(self, action: str) -> None:
        # A key can arrive before the list's message that the selection has moved.
        self._show_selected()
        if self.activity.in_use and action in _READING_ACTIONS:
            await self.past.run_action(action)
            return
        if self._leave_activity_mode() and action not in ("reject", "comment", "request_changes"):
            return
        if self.selection.is_on_story and not await self._task_keys.run_on_story(action):
            self._update_footer()
        elif action == "reject":
            # If this key were ignored, the reason typed after it would run as commands.
            await self.review.decider.ask_to_reject()
        else:
            await self.review.run_action(action)

    async def action_queue(self, action: str) -> None:
        if not (self.activity.in_use or self.focused is self.roots):
            await self.queue.run_action(action)
            self._show_selected()

    def action_move(self, by: int) -> None:
        others = self.activity if self.activity.in_use else self.queue
        (self.roots if self.focused is self.roots else others).action_move(by)
        self._show_selected()

    async def action_mark_viewed(self) -> None:
        """Toggle the viewed mark. On a set or a folder, only go to the first unviewed file."""
        self._show_selected()
        if self._leave_activity_mode() or not (item := self.queue.selected):
            return
        if not item.entries:
            show_problem(self.app, f"Task {item.task} has no change to review.")
            return
        viewed = self.queue.progress.viewed
        if item.role not in (Role.SET, Role.FOLDER):
            unread = item.key not in viewed
            try:
                if not await self.review.loader.mark_viewed(item, unread):
                    self.review.guard.explain_refusal(self.app)
                    return
            except EXPECTED as error:
                show_problem(self.app, error)
                return
            (viewed.add if unread else viewed.discard)(item.key)
            self.queue.refresh()
            if not unread:
                self.review.loader.reload()
                return
        if not self.queue.select_unread():
            skipped = " but the generated files" if self.queue.has_unread() else ""
            self.top.flash(f"✓ All viewed{skipped}")
        self._show_selected()

    def on_change_view_not_found(self) -> None:
        """Search the whole set if the text is not in the selected file or folder."""
        if (item := self.queue.selected) and item.depth > 0 and not self.activity.in_use:
            self.selection.open_tab(story=False)
            self.top.flash(f"Not in {visible(item.label)}, so the whole set is searched")

    async def action_land(self) -> None:
        """Show the task's whole set, if one waits, and offer to land the task."""
        if task := await self._history_keys.task_to_act_on("There is no task to land"):
            if self.queue.select_task(task):
                self._leave_activity_mode()
                self.selection.open_tab(story=False)
                self._update_footer()
            await self.review.ask_to_land(task)

    async def action_commits(self) -> None:
        await self._history_keys.show_commits()

    def action_check(self) -> None:
        self._check_keys.show_check()

    def on_check_ended(self, event: CheckEnded) -> None:
        self._check_keys.note_end(event.run)

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")
        shown = self.story if self.selection.is_on_story else self.review
        diff, rows = (self.past, self.activity) if self.activity.in_use else (shown, self.queue)
        (diff if self.has_class("-zoomed") else rows).focus()

    def action_history(self) -> None:
        self.app.push_screen(HistoryScreen(self._gate))

    @work(group="act")
    async def action_approve_all(self) -> None:
        project = project_at(self.queue.rows, self.queue.cursor)
        choices = self.review.loader.choices
        queue, name = (project.entries, project.path) if project else (self.snapshot.queue, "")
        commented = self.queue.progress.to_send & {entry.task for entry in queue}
        gone = [*filter(self.review.loader.has_gone, commented)]
        unfinished = self.snapshot.unfinished_tasks - self.queue.progress.sent_back
        summary = await approve_all(self.app, self._gate, queue, choices, name, unfinished)
        self.top.flash(summary or "")
        self._projects.add(entry.root for entry in queue if summary)
        self.review.commenter.warn_if_undelivered(gone if summary else ())

    @work(group="act")
    async def action_include(self) -> None:
        task = row.task if (row := self.queue.selected) else 0
        self.top.flash(await choose_and_include(self.app, self._gate, task, self._projects.folders))

    @work(group="act")
    async def action_undo_last(self) -> None:
        await self._history_keys.undo_last()

    @work(group="act")
    async def action_open_since(self) -> None:
        await self._history_keys.show_changes_since()

    async def action_add_root(self) -> None:
        await root_actions.ask_to_add(self.app, self._gate, self.roots.selected, self.top.flash)

    @work(group="act")
    async def action_revoke(self) -> None:
        row = self.roots.selected
        await root_actions.confirm_and_revoke(self.app, self._gate, row, self.top.flash)

    def _update_footer(self) -> None:
        """Show in the footer only the keys that would do something now."""
        if self.focused is self.roots:
            offered = footer_keys.for_roots(self.roots.selected)
        elif self.activity.in_use:
            offered = footer_keys.for_activity()
        elif not self.snapshot.items:
            offered = footer_keys.for_empty_queue()
        elif self.selection.is_on_story:
            offered = footer_keys.for_story(self.queue, self.story.story)
        else:
            usable = self.review.offered(self.KEYS)
            has_a_check = self._gate.config.current().has_a_check
            offered = footer_keys.for_review(usable, self.queue, has_a_check, self.selection.task)
        self.key_bar.show(offered + keys.ANYWHERE)
