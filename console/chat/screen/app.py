"""Run the chat's Textual app, which manages keyboard focus and runs one turn at a time."""

import asyncio

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import Tooltip

from console.chat import mentions
from console.chat.conversation import Conversation
from console.chat.screen import keys, pages
from console.chat.screen.call_line import CallLine
from console.chat.screen.composer import Composer
from console.chat.screen.held import HeldChange
from console.chat.screen.status import Status
from console.chat.screen.suggestions import Suggestions
from console.chat.screen.transcript import ChatTranscript
from console.look import keys as console_keys
from console.look import theme
from console.widgets.bars import KeyBar, TopBar
from console.widgets.base_app import TerminalApp
from console.widgets.dialogs import show_problem
from proxy.frontend import screens
from proxy.util.errors import EXPECTED, explain


class ChatApp(TerminalApp[str]):
    """The chat's app. If the chat cannot start, the app exits with the cause as its result."""

    TITLE = "writegate chat"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = "Composer, Input"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]
    BINDINGS = [
        Binding("ctrl+r", "review"),
        Binding("ctrl+o", "open_last"),
        Binding("ctrl+c", "interrupt"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
    ]

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation.changes.gate)
        self.conversation = conversation
        self.top, self.key_bar, self.status = TopBar(), KeyBar(), Status()
        self.transcript = ChatTranscript(conversation, self.status)
        self.panel = HeldChange(self.gate)
        self.suggestions = Suggestions()
        self.composer = Composer(conversation.server, self.suggestions)
        self._turn: asyncio.Task[None] | None = None
        self._started = asyncio.Event()
        self._newest_change = 0

    @property
    def busy(self) -> bool:
        return self._turn is not None

    def compose(self) -> ComposeResult:
        yield self.top
        yield Container(self.transcript, self.panel, id="middle")
        yield from (self.status, self.suggestions, self.composer, self.key_bar)

    def on_mount(self) -> None:
        screens.report_recoveries_to(self.gate, lambda text: show_problem(self, text))
        screens.chat_opened(self.gate, self.conversation.changes.name)
        self.screen.query(Tooltip).remove()  # A tooltip would read a table's cells as markup.
        self.watch(self.screen, "focused", self._show_keys)
        self.run_worker(self._start())
        self.run_worker(self._follow_queue())

    async def on_unmount(self) -> None:
        if turn := self._turn:
            turn.cancel()
            await asyncio.wait([turn])
        await self.conversation.close()
        screens.chat_closed(self.gate, self.conversation.changes.name)

    async def _start(self) -> None:
        self.status.show("Starting")
        self._show_top()
        try:
            await self.conversation.start()
        except EXPECTED as error:
            self.exit(explain(error))
            return
        if (agent := self.conversation.changes.agent()) and agent.mode == "staged":
            # Otherwise the model would be told to ask the user to open a console.
            screens.console_opened(self.gate)
        self.status.show("")
        self._started.set()
        self._show_top()

    async def _follow_queue(self) -> None:
        try:
            async for entries in self.conversation.changes.updates():
                self.transcript.revise(entries)
                self._show_queue()
        except EXPECTED as error:
            self.transcript.failed(explain(error))

    def _show_queue(self) -> None:
        pending = self.conversation.changes.pending()
        newest = max((entry.id for entry in pending), default=0)
        if self.screen_stack[0].focused is self.panel and (
            not pending or newest > self._newest_change
        ):
            self._focus_composer()
        if newest > self._newest_change:
            self._newest_change = newest
            if not pending[-1].staged:
                self.call_attention(pending[-1:])
        self.panel.present_first_of(pending)
        self._show_top()
        self._show_keys()

    def _show_top(self) -> None:
        self.top.show(*pages.heading(self.conversation))

    def _show_keys(self) -> None:
        review = keys.REVIEW if self.composer.text else keys.REVIEW_BY_TAB
        advice = f"Press {review.names[0]} to review."
        if self.focused is self.panel:
            advice = "Nothing happens until you decide."
            shown = [
                *console_keys.DECIDE,
                console_keys.NAMED["comment"],
                *console_keys.READ,
                keys.BACK,
            ]
        elif isinstance(self.focused, CallLine):
            shown, advice = [keys.OPEN, keys.CHOOSE, keys.BACK], "Press ctrl+r to review."
        elif self.suggestions.chosen:
            shown = [keys.COMPLETE, keys.CHOOSE, keys.DISMISS]
        else:
            idle = [keys.SEND, keys.ATTACH, keys.COMMAND, keys.NEW_LINE, keys.RECALL]
            shown = [review] if self.panel.display else []
            shown += [keys.STOP] if self.busy else idle
            if self.transcript.last_call:
                shown.append(keys.OPEN_LAST)
            shown.append(keys.QUIT)
        self.key_bar.show(shown)
        self.status.point_to(self.panel.summary, advice)

    def on_composer_changing(self) -> None:
        self._show_keys()

    def on_option_list_option_selected(self) -> None:
        self.composer.complete()

    def on_review_panel_decided(self, event: HeldChange.Decided) -> None:
        self.top.flash(event.summary)
        if event.summary[:1] in "✓✗":
            self._focus_composer()

    def on_composer_submitted(self, event: Composer.Submitted) -> None:
        name, _ = mentions.command(event.text) or ("", "")
        if self.busy and name not in ("quit", "theme", *pages.PAGES):
            first = "Decide the change" if self.panel.display else "Wait for the answer"
            self.top.flash(f"{first}, or stop with esc")
            return
        self.composer.accept()
        if name == "quit":
            self.exit()
        elif name == "theme":
            theme.switch_theme(self)
        elif name == "clear":
            self.conversation.history.clear()
            self.transcript.start_afresh()
        elif name in pages.PAGES:
            self.run_worker(self._show_page(event.text, name))
        else:
            self.transcript.said(event.text)
            self._turn = asyncio.create_task(self._answer(event.text))
            self._turn.add_done_callback(self._turn_ended)
        self._show_keys()

    async def _show_page(self, typed: str, name: str) -> None:
        """Show a page such as /help. A page is not a turn, so it can be read during a turn."""
        await self._started.wait()
        self.transcript.said(typed)
        await self.transcript.page(pages.PAGES[name](self.conversation.server))

    async def _answer(self, typed: str) -> None:
        await self._started.wait()
        await self.conversation.turn(typed, self.transcript)

    def _turn_ended(self, turn: asyncio.Task[None]) -> None:
        self._turn = None
        if not self.transcript.is_attached:
            return
        if turn.cancelled():
            self.transcript.remark("Stopped.")
        elif error := turn.exception():
            expected = isinstance(error, EXPECTED)
            self.transcript.failed(
                explain(error) if expected else f"A fault in Writegate: {error!r}"
            )
        self.status.show("" if self._started.is_set() else "Starting")
        self._show_top()
        self._show_keys()

    def on_key(self, event: events.Key) -> None:
        """Handle a key that the focused widget did not use."""
        if len(self.screen_stack) > 1:
            return
        typing, reviewing = self.focused is self.composer, self.focused is self.panel
        if event.key == "escape" and typing:
            self._stop()
        elif event.key == "tab" and typing:
            self.action_review()
        elif event.key == "shift+tab" and typing:
            self.screen.set_focus(self.transcript.last_call or self.composer)
        elif event.key in ("escape", "tab") or (event.key == "shift+tab" and reviewing):
            self._focus_composer()
        elif not (event.is_printable and self._starts_message(event)):
            return
        event.prevent_default()

    def _starts_message(self, event: events.Key) -> bool:
        """Return True if the key is message text, and if so type it into the message box."""
        letter, guard = event.character or "", self.panel.guard
        # The key was already queued when an earlier letter moved the focus.
        if self.focused is self.composer:
            self.composer.insert(letter)
            return True
        guard.typed(letter)
        deciding = {
            name for key in console_keys.DECIDE + console_keys.COMMENTS for name in key.names
        }
        if event.key in self.active_bindings and not deciding & set(guard.word[:-1]):
            return False
        self._focus_composer()
        self.composer.insert(guard.word)
        return True

    def on_paste(self, event: events.Paste) -> None:
        if len(self.screen_stack) == 1 and self.focused is not self.composer:
            self._focus_composer()
            self.post_message(events.Paste(event.text))

    def action_review(self) -> None:
        if self.panel.display and len(self.screen_stack) == 1:
            self.panel.take_focus()

    def action_open_last(self) -> None:
        if self.transcript.last_call:
            self.transcript.last_call.action_toggle_open()

    def action_page(self, by: int) -> None:
        self.transcript.turn_page(by)

    def action_interrupt(self) -> None:
        if self.busy:
            self._stop()
        elif self.composer.text:
            self.composer.clear()
        else:
            self.exit()

    def _stop(self) -> None:
        # A turn that is being cancelled may still have to withdraw a change.
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    def _focus_composer(self) -> None:
        self.screen_stack[0].set_focus(self.composer)
