"""Define the console's Textual app, which passes queue and disk updates to the main screen."""

import time
from collections.abc import Hashable, Sequence

from textual import events

from console.app.main_screen import MainScreen
from console.look import keys, theme
from console.queue.feed import ActivitySeen, Feed, QueueSnapshot, ThreadFailed, WriteDiffered
from console.queue.progress import Progress
from console.tasks.start_dialog import StartDialog
from console.widgets.base_app import News, TerminalApp
from console.widgets.dialogs import Prompt, show_problem
from console.widgets.help import Help, KeyCommands
from proxy.change.records import ChangeSummary
from proxy.frontend import screens
from proxy.queue.state import Gate
from proxy.review.net_diffs import NetDiffCache

_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"


class ConsoleApp(TerminalApp[None]):
    TITLE = "writegate"
    CSS_PATH = "app.tcss"
    COMMANDS = {KeyCommands}
    BINDINGS = keys.bindings(keys.ANYWHERE)

    def __init__(
        self, gate: Gate, folders: Sequence[str] = (), watch: bool = True, here: str = ""
    ) -> None:
        """`here` is the working folder, which is the current project if `folders` is empty."""
        super().__init__(gate)
        self._watching = watch and not gate.config.current().no_watch
        diffs = NetDiffCache(gate)
        self.main = MainScreen(gate, diffs, folders, self._watching, here)
        self.feed = Feed(gate, diffs, folders, self.post_message, self.seconds_since_input)
        self._listed: set[Hashable] | None = None
        self._progress = Progress()
        self._opened = time.time()
        self._live_tasks: set[int] = set()
        self._announced_runs: set[tuple[int, float]] = set()

    async def on_mount(self) -> None:
        await self.push_screen(self.main)
        self.tell_terminal(_SAVE_TITLE)
        screens.console_opened(self.gate)
        screens.report_recoveries_to(self.gate, lambda text: show_problem(self, text))
        self.feed.start(self._watching)

    def on_unmount(self) -> None:
        self.feed.stop()
        self.tell_terminal(_RESTORE_TITLE)

    def on_queue_snapshot(self, snapshot: QueueSnapshot) -> None:
        if not self.is_running:  # The feed stops only after the screens have been removed.
            return
        news: list[News] = [*self._arrivals(snapshot), *self._endings(snapshot)]
        if news:
            self.call_attention(news)
        title = f"({waiting}) writegate" if (waiting := snapshot.to_decide) else "writegate"
        # No widget shows the title, and assigning it would repaint the whole screen.
        self.set_reactive(ConsoleApp.title, title)
        self.tell_terminal(f"\x1b]2;{title}\x1b\\")
        self.main.show(snapshot)

    def _arrivals(self, snapshot: QueueSnapshot) -> list[ChangeSummary]:
        """Return the newly arrived changes to announce.

        A staged set is announced once for each round of review, however many changes join it. The
        set of an agent in the background is not, since `_endings` announces its task.
        """
        rows = [row for row in snapshot.items if row.entries and not row.depth]
        listed, before = self._listed, self._progress
        self._listed, self._progress = {row.key for row in rows}, snapshot.progress
        return [
            entry
            for row in rows
            if not (row.listed and row.listed.in_background)
            for entry in row.entries
            if listed is not None
            and (
                row.key not in listed
                or (entry.task in before.sent_back and entry.id > before.newest)
            )
        ]

    def _endings(self, snapshot: QueueSnapshot) -> list[str]:
        """Return a line for each run that has ended since this console opened, once."""
        lines = []
        for task in snapshot.tasks.values():
            run = task.id, task.run_started
            if task.is_live:
                self._live_tasks.add(task.id)
            elif task.announcement and run not in self._announced_runs:
                self._announced_runs.add(run)
                if task.id in self._live_tasks or task.run_started > self._opened:
                    lines.append(task.announcement)
        return lines

    def on_activity_seen(self, event: ActivitySeen) -> None:
        if not self.is_running:
            return
        self.main.activity.add(event.lines, event.entries)
        self.main.panels.share_rows()
        for problem in {line.problem for line in event.lines if line.problem}:
            show_problem(self, problem)

    def on_key(self, event: events.Key) -> None:
        """Pass an open prompt any text that was typed before the prompt could take the focus."""
        if isinstance(self.screen, Prompt | StartDialog) and event.is_printable and event.character:
            self.screen.take(event.character)
            event.prevent_default()

    def on_thread_failed(self, event: ThreadFailed) -> None:
        raise event.error

    def on_write_differed(self, event: WriteDiffered) -> None:
        first_line = event.entry.note.partition("\n")[0]
        show_problem(self, f"#{event.entry.id}: {first_line} The history has the difference.")

    def on_review_panel_decided(self) -> None:
        self.feed.nudge()

    def action_switch_theme(self) -> None:
        theme.switch_theme(self)

    def action_help(self) -> None:
        self.push_screen(Help())
