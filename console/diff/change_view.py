"""Show one change in a panel: its path and totals, its warnings, and its diff."""

from collections.abc import Sequence
from functools import partial

from rich.text import Text
from textual import work
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message
from textual.widgets import Static

from console.diff.document import Part, document
from console.diff.layout import Layout
from console.diff.search_prompt import SearchPrompt
from console.diff.search_view import SearchView
from console.look import keys, list_rows
from console.look.palette import Palette
from console.look.theme import palette_of
from console.text import describe
from console.text.escape import visible
from console.widgets.titled_frame import TitledFrame
from proxy.change.kinds import Kind
from proxy.change.plans import Put
from proxy.change.records import CREATION, Change
from proxy.review.partial_approval import Choice
from proxy.util.units import count

Notice = tuple[str, str]  # A notice is escaped text, and the name of a palette colour.


class ChangeView(TitledFrame, can_focus=True, can_focus_children=False):
    DEFAULT_CSS = """
    ChangeView {
        border: round $border-blurred; background: $background;
        border-title-color: $foreground; border-subtitle-color: $text-muted;
        &:focus-within, &:focus { border: round $border; }
        & > #notices { background: $accent 12%; padding: 0 1; max-height: 50%; }
        & > #notices.-amber { background: $warning 13%; }
        & > #notices.-red { background: $error 13%; }
    }
    """
    BINDINGS = [
        *keys.bindings(keys.READ, keys.SEARCH),
        keys.bind_same_keys("drop_cursor", "drop_cursor"),
        *(
            Binding(key, f"scroll_diff('{key}')", show=False)
            for key in ("up", "down", "home", "end")
        ),
    ]

    class Presented(Message):
        pass

    class NotFound(Message):
        """The text that the user has just searched for is not in the diff."""

    def __init__(self) -> None:
        super().__init__()
        self.diff = SearchView()
        self.change: Change | None = None
        self._banner = Static(id="notices")
        self._notices: Sequence[Notice] = ()
        self._shown_banner, self._shown_subtitle = Text(), ""

    def compose(self) -> ComposeResult:
        self._banner.display = False
        yield self._banner
        yield self.diff

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.redraw_frame())
        for attribute in ("heading", "lens", "tally"):
            self.watch(self.diff, attribute, self.redraw_frame, init=False)

    def on_resize(self) -> None:
        self.redraw_frame()

    def on_click(self) -> None:
        self.focus()

    async def present(
        self,
        change: Change,
        notices: Sequence[Notice],
        *,
        first: str = "",
        left_out: Choice | None = None,
        keep_place: bool = False,
    ) -> None:
        """Lay out the change on a thread, and show it. The path `first` is listed first."""
        layout = await self.diff.prepare(lambda: document(change, first))
        self.show_change(change, notices, layout, left_out, keep_place)

    def show_change(
        self,
        change: Change,
        notices: Sequence[Notice],
        layout: Layout,
        left_out: Choice | None,
        keep_place: bool,
    ) -> None:
        self.change, self._notices = change, notices
        self.diff.show(layout, left_out, keep_place)
        self.redraw_frame()
        self.post_message(self.Presented())

    async def say(self, parts: Sequence[Part]) -> None:
        """Show a message instead of a change."""
        layout = await self.diff.prepare(lambda: parts)
        self.change, self._notices = None, ()
        self.diff.show(layout)
        self.redraw_frame()

    def redraw_frame(self) -> None:
        """Redraw the title, the subtitle and the notices, which do not scroll with the diff."""
        palette, notices = palette_of(self.app), self.notices()
        title = self._title(self.change, palette) if self.change else Text("Diff", "bold")
        if self.change and (subject := _subject(self.change)) not in title.plain:
            notices = [*notices, (subject, "text")]  # The title must not hide any part of a path.
        lines = (Text(text, getattr(palette, colour)) for text, colour in notices)
        # Updating the banner forces a new layout, so the banner is updated only if it differs.
        if (banner := Text("\n").join(lines)) != self._shown_banner:
            self._shown_banner = banner
            self._banner.update(banner)
            self._banner.display = bool(banner)
            self._banner.set_classes(f"-{colour}" for _, colour in notices)
        self._shown_subtitle = self.subtitle()
        tally = Text(self.diff.tally if self.change else "", f"bold {palette.accent}")
        subtitle = Text(" · ").join(filter(None, [tally, Text(self._shown_subtitle)]))
        self.set_titles(title, subtitle)

    def notices(self) -> list[Notice]:
        return [*self._whitespace_notices(), *self._notices]

    def title_lead(self, change: Change, palette: Palette) -> Text:
        """Return the start of the title, which says what kind of change this is."""
        number = Text(f"#{change.id} " if change.id else "", palette.muted)
        kind = list_rows.kind_label(_label(change), palette)
        kind.rstrip()
        return Text.assemble(number, kind, " ")

    def _whitespace_notices(self) -> list[Notice]:
        lens, hidden = self.diff.lens
        if not (self.change and lens.hides_whitespace):
            return []
        sentence = f"Whitespace-only changes are hidden: {count(hidden, 'line')}."
        return [(f"{sentence} Press {keys.named('toggle_whitespace')} to show them.", "accent")]

    def _title(self, change: Change, palette: Palette) -> Text:
        subject = list_rows.path_label(_subject(change), palette)
        subject.stylize("bold")
        left, totals = self.title_lead(change, palette), list_rows.totals(change, palette)
        width = min(left.cell_len + subject.cell_len + totals.cell_len + 2, self.size.width - 4)
        title = list_rows.fit(left, subject, totals, width)
        title.rstrip()
        if visible(self.diff.heading) not in ("", subject.plain):
            title.append("  ·  ", palette.faint)
            visible_file = list_rows.path_label(visible(self.diff.heading), palette)
            title = list_rows.fit(title, visible_file, Text(), self.size.width - 4)
            title.rstrip()
        return title

    def subtitle(self) -> str:
        change = self.change
        return f"{visible(change.agent)} · {describe.short_path(change.root)}" if change else ""

    def action_step_hunk(self, by: int) -> None:
        (self.diff.step_match if self.diff.matches else self.diff.step_hunk)(by)

    async def action_search(self) -> None:
        on_typed = partial(self._find, start=self.diff.scroll_offset.y)
        await SearchPrompt(on_typed).ask(self.app, lambda _: self._tell_if_not_found())

    @work(group="not found", exclusive=True)
    async def _tell_if_not_found(self) -> None:
        if await self.diff.finds_nothing():
            self.post_message(self.NotFound())

    def _find(self, text: str, start: int) -> None:
        self.diff.find(text, start)

    def action_page(self, by: int) -> None:
        self.diff.scroll_relative(y=by * max(self.diff.size.height - 1, 1), animate=False)

    def action_scroll_diff(self, where: str) -> None:
        if self.diff.cursor and where in ("up", "down"):
            self.diff.step_line(1 if where == "down" else -1)
        else:
            getattr(self.diff, f"scroll_{where}")(animate=False)

    def action_step_line(self, by: int) -> None:
        self.diff.step_line(by)

    def action_extend(self, by: int) -> None:
        self.diff.step_line(by, extend=True)

    def action_toggle_range(self) -> None:
        self.diff.toggle_range()

    def action_drop_cursor(self) -> None:
        if not (self.diff.cursor or self.diff.search):
            raise SkipAction  # Other bindings of the key get their turn.
        self.diff.find("")
        self.diff.cursor = None

    def action_toggle_split(self) -> None:
        self.diff.toggle_split()

    def action_toggle_folds(self) -> None:
        self.diff.toggle_folds()

    def action_toggle_whitespace(self) -> None:
        self.diff.toggle_lens("hides_whitespace")

    def action_toggle_exact(self) -> None:
        if self.diff.has_two_forms:
            self.diff.toggle_lens("exact")


def _label(change: Change) -> str:
    """Return the first word of the title. A set that waits and makes one path is called new."""
    if change.kind != Kind.SET or change.id:
        return change.caption
    steps = change.plan.main_steps if len(change.paths) == 1 else ()
    is_new = steps and all(isinstance(step, Put) and not step.old for step in steps)
    return CREATION if is_new else list_rows.REVIEW


def _subject(change: Change) -> str:
    if change.kind == Kind.SET and len(change.paths) > 1:  # Each file of a set has its own heading.
        return count(len(change.covers), "change")
    return describe.subject(change)


def cautions(change: Change) -> list[Notice]:
    return [(f"! This change {caution}.", "amber") for caution in describe.cautions(change)]
