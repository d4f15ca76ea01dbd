"""Print a task's story and its set, for `writegate show --task`."""

import sys
from collections.abc import Iterator

import click

from console.cli import printing
from console.text import describe
from console.text import story as wording
from console.text.escape import visible
from console.text.story import Line
from proxy.frontend import changes
from proxy.frontend.story import StoryReader, TaskStory
from proxy.landing.land import revision_of
from proxy.queue.state import Gate
from proxy.review.pending_change import Review, load_review
from proxy.util.units import count
from proxy.workspace import run_folders

_COLOURS = {
    "accent": "blue",
    "amber": "yellow",
    "green": "green",
    "red": "red",
    "teal": "cyan",
    "violet": "magenta",
}


class CommandAdvice:
    """Names the command for each next step."""

    def allow(self, story: TaskStory) -> str:
        return f"To allow: writegate hosts --allow {story.unanswered[0]} --task {story.task.id}"

    def answer(self, story: TaskStory) -> str:
        return f"To see what it asks: writegate show {story.questions[0].id}"

    def check(self, story: TaskStory) -> str:
        return f"To run it: writegate try --task {story.task.id}"

    def include(self, story: TaskStory) -> str:
        return f"To add a path: writegate include --task {story.task.id} PATH"


def print_task(gate: Gate, task: int, *, exact: bool) -> None:
    """Print the story, and then the set as one patch.

    Every line of the story starts with words or spaces of ours, so `git apply` passes over it.
    """
    selection = changes.select(gate, task)
    ids = [entry.id for entry in changes.waiting(gate, selection) if entry.staged]
    review = load_review(gate, ids) if ids else None
    story = StoryReader(gate).read(task, changes.waiting(gate, selection))
    for line in _story_lines(story):
        click.echo(line)
    if review and review.change.state == "pending":
        for member in review.members:
            run_folders.note_shown(gate, member)
        click.echo("\n".join(["", *_set_heading(review, revision_of(gate, task)), ""]))
        printing.print_patch(review.change, readable=not exact)
        for line in printing.whole_file_hunk_lines(review.change):
            click.secho(line, fg="cyan", err=not sys.stdout.isatty())


def _story_lines(story: TaskStory) -> Iterator[str]:
    yield click.style(f"Task {story.task.id}: {visible(story.task.title)}", bold=True)
    yield _styled([("By " + " · ".join(wording.facts(story.task)), "muted")])
    yield _styled(wording.headline(story))
    for section in wording.sections(story, CommandAdvice()):
        yield ""
        label, bar = section.label, " │ " if section.is_quoted else "   "
        for line in section.lines:
            margin = label.ljust(wording.LABEL_CELLS)
            margin = click.style(margin, _COLOURS.get(section.colour), bold=True)
            yield margin + _styled([(bar, "muted"), *line])
            label = ""


def _set_heading(review: Review, revision: int) -> Iterator[str]:
    change = review.change
    totals = f"{count(len(review.steps), 'file')}  {describe.totals(change)}"
    yield click.style(f"Its set: {totals.rstrip()}", bold=True)
    if revision > 1:
        yield f"at revision {revision}: writegate land --task {change.task} --revision {revision}"
    yield from printing.remarks(change, review.problem)


def _styled(line: Line) -> str:
    return "".join(
        click.style(text, _COLOURS.get(colour), dim=colour == "muted") for text, colour in line
    )
