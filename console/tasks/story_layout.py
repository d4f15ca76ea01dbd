"""Lay a story out as the rows of a panel: labels in the margin, and wrapped text beside them."""

import re
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from console.look import keys
from console.look.palette import Palette
from console.text import story as wording
from console.text.escape import visible
from console.text.story import Line, StorySection
from proxy.frontend.story import TaskStory

_WIDEST_TEXT = 100  # Longer rows of prose are hard to read.
_ROOMY = 20
_MARGIN = wording.LABEL_CELLS + len(" ▎ ")
# Wrapping happens between two keys, so only this many characters of one section are laid out.
_LONGEST_SECTION = 12_000
# A wrapped line goes on under its own first word, as the items of a list do.
_HANGING = re.compile(r" *(?:(?:[-*•]|\d{1,2}[.)]) +)?")


def resumes_once_allowed(story: TaskStory) -> bool:
    """Return True if allowing the refused hosts also resumes the agent."""
    run = story.task.last_run
    return bool(run and run.prompt) and (story.is_being_checked or not story.is_live)


class KeyAdvice:
    """Names the key for each next step."""

    def allow(self, story: TaskStory) -> str:
        hosts = "it" if len(story.unanswered) == 1 else "them"
        resume = f" and resume {visible(story.task.agent)}" if resumes_once_allowed(story) else ""
        return f"Press {keys.named('allow_refused')} to allow {hosts}{resume}."

    def answer(self, story: TaskStory) -> str:
        return f"Press {keys.named('next_change')} to go there and answer."

    def check(self, story: TaskStory) -> str:
        return f"Press {keys.named('check')} to {'see why' if story.check else 'run it'}."

    def include(self, story: TaskStory) -> str:
        return f"Press {keys.named('include')} to add some of it to the review."


def story_rows(
    story: TaskStory, width: int, height: int, palette: Palette, console: Console
) -> list[Text]:
    """Return the rows. Blank rows separate the sections if the panel has room for them."""
    sections = wording.sections(story, KeyAdvice())
    headline = _as_text(wording.headline(story), palette)
    headline.stylize("bold", 0, len(wording.headline(story)[0][0]))
    blocks = [list(headline.wrap(console, width))]
    room = max(min(width - _MARGIN, _WIDEST_TEXT), 10)
    for section in sections:
        label, block = section.label, []
        bar = "▎" if section.is_quoted else " "
        bar_colour = palette.red if section.colour == "red" else palette.border
        for row in _section_rows(section, story.task.id, room, palette, console):
            margin = label.ljust(wording.LABEL_CELLS), f"bold {getattr(palette, section.colour)}"
            block.append(Text.assemble(margin, " ", (bar, bar_colour), " ", row))
            label = ""
        blocks.append(block)
    spaced = [row for block in blocks for row in (Text(), *block)]
    if len(spaced) <= height:
        return spaced
    if len(spaced) - 1 <= height:
        return spaced[1:]
    head, *rest = blocks
    gap = [Text()] if height >= _ROOMY else []  # In a low panel, only the headline is set apart.
    body = [row for block in rest for row in (*gap, *block)]
    # A long reply must not hide a failed check, or that work is outside the review.
    is_cut = len(head) + 1 + len(body) - len(rest[-1] if story.changes else ()) > height
    digest = wording.digest(story) if is_cut else ()
    if not digest:
        return [*head, *([] if gap else [Text()]), *body]
    return [*head, *(Text("  ") + _as_text(digest, palette)).wrap(console, width), *body]


def _section_rows(
    section: StorySection, task: int, width: int, palette: Palette, console: Console
) -> Iterator[Text]:
    left = _LONGEST_SECTION
    for line in section.lines:
        text = _as_text(line, palette)
        yield from _wrapped(text[:left], width, console)
        left -= len(text) + 1
        if left < 0:
            rest = Text(f"For the rest: writegate show --task {task}", palette.accent)
            yield from _wrapped(rest, width, console)
            return


def _wrapped(text: Text, width: int, console: Console) -> Sequence[Text]:
    if text.cell_len <= width:
        return [text]
    lead = _HANGING.match(text.plain)
    indent = min(lead.end() if lead else 0, width // 2)
    first, *rest = text[indent:].wrap(console, width - indent)
    return [text[:indent] + first, *(Text(" " * indent) + row for row in rest)]


def _as_text(line: Line, palette: Palette) -> Text:
    return Text.assemble(*((text, getattr(palette, colour)) for text, colour in line))
