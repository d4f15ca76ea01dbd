"""Show the commits that landing a task would make, and let the user edit the message first."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from console.diff.change_view import Notice
from console.look.keys import Key
from console.look.theme import palette_of
from console.text.escape import visible
from console.widgets.bars import KeyBar
from console.widgets.dialogs import Dialog, show_problem
from console.widgets.key_guard import KeyGuard
from console.widgets.text_prompt import NEW_LINE, TextBox, editable
from proxy.landing.draft import CommitOptions
from proxy.landing.land import LandingPreview
from proxy.util.errors import EXPECTED
from proxy.util.units import count

_SQUASH = Key("ctrl+s", "toggle_squash", "squash", "", 1)


class LandingOffer(NamedTuple):
    preview: LandingPreview
    notices: Sequence[Notice]  # These say what the approval would write.


class LandDialog(Dialog[CommitOptions]):
    """The dialog opens at once, so that no key meant for it runs as a command."""

    DEFAULT_CSS = """
    LandDialog { align-vertical: bottom; background: $background 25%; }
    LandDialog VerticalScroll { max-height: 45vh; }
    LandDialog #subjects { padding-left: 2; text-wrap: nowrap; text-overflow: ellipsis; }
    LandDialog #caption { padding: 0 1; }
    LandDialog TextArea, LandDialog TextArea:focus {
        height: auto; max-height: 25vh; margin: 0 1 1 1; padding: 0 1;
        background: $background; border: none; scrollbar-size-vertical: 1;
    }
    """
    BINDINGS = [Binding("enter", "send", show=False), Binding(_SQUASH.keys, _SQUASH.action)]

    def __init__(self, task: int, load: Callable[[], Awaitable[LandingOffer]]) -> None:
        super().__init__(f"Land task {task}", "land")
        self._load, self.guard = load, KeyGuard()
        self.offer: LandingOffer | None = None
        self._squash = False
        self._messages = {False: "", True: ""}  # These are the texts without and with squashing.
        self._about = Static(Text("Working out the commits…"))
        self._subjects, self._caption = Static(id="subjects"), Static(id="caption")
        self._box = TextBox(highlight_cursor_line=False)
        self._box.cursor_blink, self._box.display = False, False

    def body(self) -> ComposeResult:
        yield VerticalScroll(self._about, self._subjects, can_focus=False)
        yield self._caption
        yield self._box

    @work
    async def on_mount(self) -> None:
        try:
            self.offer = await self._load()
        except EXPECTED as error:
            show_problem(self.app, error)
            self.action_answer(None)
            return
        preview = self.offer.preview
        self._messages = {False: preview.message, True: preview.squashed_message}
        self._show(self.offer)
        self.call_after_refresh(self.guard.show)

    def action_toggle_squash(self) -> None:
        if self.offer and self.offer.preview.subjects:
            self._messages[self._squash] = self._box.text
            self._squash = not self._squash
            self._show(self.offer)

    def action_send(self) -> None:
        if self.guard.is_open:
            try:
                message = self._box.text if self._box.display else None
                self.action_answer(CommitOptions(self._squash, message))
            except EXPECTED as error:
                show_problem(self.app, error)
        else:
            self.guard.explain_refusal(self.app)

    def _show(self, offer: LandingOffer) -> None:
        preview, palette = offer.preview, palette_of(self.app)
        has_message = bool(preview.squashed_message if self._squash else preview.message)
        subjects = [] if self._squash else preview.subjects
        lines = [*offer.notices, *((f"! {visible(note)}", "amber") for note in preview.notes)]
        if total := len(subjects) + has_message:
            lines.append((f"{count(total, 'commit')} on {visible(preview.branch)}:", "accent"))
        else:
            lines.append(("It changes nothing that git tracks, so no commit is made.", "accent"))
        room = max(self.app.size.height // 8, 1)
        listed = [Text(visible(subject), palette.text) for subject in subjects[:room]]
        if len(subjects) > room:
            listed.append(Text(f"and {len(subjects) - room:,} more", palette.muted))
        self._subjects.display = bool(listed)
        self._subjects.update(Text("\n").join(listed))
        self._caption.display = has_message
        which = "the last one, which holds the uncommitted work" if subjects else "the commit"
        self._caption.update(Text(f"The message of {which}:", palette.muted))
        self._about.update(Text("\n").join(Text(t, getattr(palette, c)) for t, c in lines))
        self._box.display, self._box.text = has_message, editable(self._messages[self._squash])
        self._box.move_cursor(self._box.document.end)
        self.set_focus(self._box if has_message else None)
        squash = replace(_SQUASH, label="keep its commits") if self._squash else _SQUASH
        offered = [Key("enter", "", "land", "", 1), *([squash] if preview.subjects else [])]
        offered += [*([NEW_LINE] if has_message else []), Key("escape", "", "cancel", "", 1)]
        self.query_one(KeyBar).show(offered)
