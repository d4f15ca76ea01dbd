"""Word a task's story, for the console and for `show --task`."""

from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple, Protocol, TypeVar

from console.text import describe, not_in_review
from console.text.escape import visible, visible_lines
from proxy.change.hosts import HostTraffic, RefusalCause
from proxy.change.kinds import Kind
from proxy.change.records import ChangeSummary
from proxy.change.tasks import Task
from proxy.frontend.commits import TaskCommit
from proxy.frontend.story import TaskStory
from proxy.gate.change_requests import IN_WORKSPACE_MESSAGE
from proxy.util.units import count, format_size

T = TypeVar("T")
Span = tuple[str, str]  # A span is escaped text, and the name of a palette colour.
Line = Sequence[Span]

# Each status has a sign of its own, so that its meaning never rests on colour alone.
STATUS_SIGNS = {
    "asking": ("?", "amber"),
    "failed": ("✗", "red"),
    "ready": ("●", "green"),
    "stopped": ("■", "violet"),
    "working": ("◌", "accent"),
    "done": ("✓", "muted"),
}
_REFUSAL_CAUSES = {
    RefusalCause.UNANSWERED: "refused before you answered",
    RefusalCause.PERSON: "refused by you",
    RefusalCause.TELEMETRY: "refused as telemetry",
}
# A line's start tells the user's prompts, Writegate's notes, warnings, calls and results apart.
_OUTPUT_COLOURS = (
    ("You: ", "violet"),
    ("writegate: ", "muted"),
    ("! ", "amber"),
    ("> ", "teal"),
    ("    ", "muted"),
)
LABEL_CELLS = len("Not in review")
_MOST_LISTED, _LONGEST_SUBJECT = 20, 300
_MOST_IN_BRIEF = 3
# Agents put this selector after many an emoji. In prose it hides nothing, so it is not shown.
_EMOJI_SELECTOR = "\ufe0f"


class StorySection(NamedTuple):
    """One part of a story. Its label stands in the margin."""

    label: str
    lines: Sequence[Line]
    colour: str = "muted"  # This is the label's colour.
    is_quoted: bool = False  # The lines are foreign text, which a bar sets apart from ours.


class StoryAdvice(Protocol):
    """Says how to take each next step: with a key in the console, or else with a command."""

    def allow(self, story: TaskStory) -> str: ...
    def answer(self, story: TaskStory) -> str: ...
    def check(self, story: TaskStory) -> str: ...
    def include(self, story: TaskStory) -> str: ...


def headline(story: TaskStory) -> Line:
    """Return the task's status, with a sentence on what it means for the user."""
    sign, colour = STATUS_SIGNS[story.status]
    return (f"{sign} {story.status.capitalize()}", colour), (f"  {_situation(story)}", "text")


def facts(task: Task) -> list[str]:
    """Return whose task this is, and where it works."""
    branch = f"on {visible(task.branch)}" if task.branch else ""
    roots = ", ".join(map(describe.short_path, task.roots))
    return [*filter(None, (visible(task.agent), f"task {task.id}", branch, roots))]


def sections(story: TaskStory, advice: StoryAdvice) -> list[StorySection]:
    """Return the parts that have something to say. What needs the user comes first."""
    found = (
        StorySection("Asks", [*_questions(story, advice)], "amber"),
        StorySection("Refused", [*_unanswered(story, advice)], "amber"),
        *_conversation(story),
        _output(story),
        StorySection("Commits", [*_commits(story)]),
        StorySection("Check", [*_check(story, advice)]),
        StorySection("Hosts", _listed([*_answered_traffic(story)], _host)),
        StorySection("Ports", [_port(*pair) for pair in story.ports.items()]),
        StorySection("Not in review", [*_outside(story, advice)]),
        StorySection("Changes", _listed(_by_file(story.changes), _file)),
    )
    return [section for section in found if section.lines]


def digest(story: TaskStory) -> Line:
    """Return one line that sums up what follows the conversation, for when that is out of view."""
    hosts, outside = len([*_answered_traffic(story)]), len(not_in_review.as_rows(story.outside))
    parts = [(count(len(story.commits), "commit"), "muted")] if story.commits else []
    if story.check and not story.is_being_checked:
        parts.append(
            ("✓ check passed", "green") if story.check.passed else ("✗ check failed", "red")
        )
    parts += [(count(hosts, "host"), "muted")] if hosts else []
    parts += [(f"{outside:,} not in the review", "muted")] if outside else []
    return [span for part in parts for span in ((" · ", "faint"), part)][1:]


def beyond_the_diff(story: TaskStory) -> str:
    """Return one line on what the task did that its diff does not show, or "" if there is none."""
    reached = [total.host for total in story.traffic if total.connections]
    refused = [total.host for total in story.traffic if total.refusals]
    outside = [
        row.name if row.path else f"{row.name} (generated)"
        for row in not_in_review.as_rows(story.outside)
    ]
    parts = (("Reached", reached), ("Refused", refused), ("Not in the review:", outside))
    return " ".join(f"{words} {_few_of(names)}." for words, names in parts if names)


def output_style(line: str) -> tuple[str, str]:
    """Return the start by which a line of a task's output is recognised, and the line's colour."""
    return next((pair for pair in _OUTPUT_COLOURS if line.startswith(pair[0])), ("", "text"))


def check_verdict(status: int, seconds: float) -> Span:
    """Return how a check ended, given its exit status and how long it took."""
    if not status:
        return f"✓ passed in {describe.duration(seconds)}", "green"
    how = f"status {status}" if status > 0 else f"signal {-status}"
    return f"✗ failed with {how} after {describe.duration(seconds)}", "red"


def _situation(story: TaskStory) -> str:
    changes = count(len(story.changes), "change")
    if story.status == "asking":
        return "It waits for your answer."
    if story.is_being_checked:
        return f"The check is running on its {changes}."
    if story.status == "working":
        return f"{changes} so far." if story.changes else "Nothing to review yet."
    files = len(_by_file(story.changes))
    where = f", in {count(files, 'file')}" if files < len(story.changes) else ""
    work = f"{changes} to review{where}." if story.changes else "Nothing to review."
    return f"{visible(story.failure)} {work}".lstrip()


def _conversation(story: TaskStory) -> Iterator[StorySection]:
    """Yield what the task was asked, first and last, and what its agent said to that."""
    task, run = story.task, story.task.last_run
    if task.prompt:
        yield _quoted("Prompt", task.prompt)
    else:
        yield _quoted("Command", task.title if task.command else "")
    if run and run.resumes and run.prompt.startswith(IN_WORKSPACE_MESSAGE):
        yield _quoted("Comments", run.prompt.partition("\n\n")[2])
    elif run and run.resumes:
        yield _quoted("Then", run.prompt)
    yield _quoted("Reply", _reply(story))


def _reply(story: TaskStory) -> str:
    """Return the agent's closing words, unless its last output has them all."""
    # While the agent works, its closing words are those of the round before.
    is_answered, words = story.is_being_checked or not story.is_live, story.task.closing_words
    return words if is_answered and words.strip() not in story.last_output else ""


def _output(story: TaskStory) -> StorySection:
    said = set(_reply(story).split("\n"))
    rest = "\n".join(dropwhile(said.__contains__, story.last_output.split("\n")))
    section = _quoted("Output", rest, "red" if story.status == "failed" else "muted")
    texts = (line[0][0] for line in section.lines)
    return section._replace(lines=[[(text, output_style(text)[1])] for text in texts])


def _quoted(label: str, text: str, colour: str = "muted") -> StorySection:
    text = text.replace("\r\n", "\n").replace(_EMOJI_SELECTOR, "").strip("\n")
    lines = visible_lines(text).split("\n") if text.strip() else []
    return StorySection(label, [[(line, "text")] for line in lines], colour, is_quoted=True)


def _questions(story: TaskStory, advice: StoryAdvice) -> Iterator[Line]:
    if story.questions:
        yield from _listed(story.questions, lambda entry: [(describe.name(entry), "text")])
        yield [(advice.answer(story), "accent")]


def _unanswered(story: TaskStory, advice: StoryAdvice) -> Iterator[Line]:
    # Every host is listed, however many there are, because one key allows them all.
    for host in story.unanswered:
        yield (visible(host), "text"), ("  nobody answered", "muted")
    if story.unanswered:
        yield [(advice.allow(story), "accent")]


def _commits(story: TaskStory) -> Iterator[Line]:
    yield from _listed(story.commits, _commit)
    if story.commits_problem:
        yield [(f"They cannot be read. {visible(story.commits_problem)}", "amber")]
    for landing in story.task.landings:
        yield [(f"✓ landed on {visible(landing.branch_name)}, up to {landing.new[:10]}", "green")]


def _commit(commit: TaskCommit) -> Line:
    return (f"{commit.id[:7]} ", "violet"), (visible(commit.subject[:_LONGEST_SUBJECT]), "text")


def _by_file(changes: Sequence[ChangeSummary]) -> list[list[ChangeSummary]]:
    """Group the changes that were made, one after another, to the same paths."""
    files: dict[Sequence[str], list[ChangeSummary]] = {}
    for entry in changes:
        files.setdefault(entry.paths, []).append(entry)
    return list(files.values())


def _file(changes: Sequence[ChangeSummary]) -> Line:
    """Return a file's line. The totals of several changes do not add up, so none are given."""
    labels = dict.fromkeys(entry.caption for entry in changes if entry.caption != Kind.UPDATE)
    cautions = dict.fromkeys(caution for entry in changes for caution in describe.cautions(entry))
    first, *later = changes
    counts = (
        (f"+{first.added:,}", "green", first.added),
        (f"−{first.removed:,}", "red", first.removed),
    )
    totals = [(f" {text}", colour) for text, colour, lines in counts if lines]
    return (
        (describe.subject(first), "text"),
        (f"  {', then '.join(labels)} " if labels else " ", "muted"),
        *([(f" in {len(changes)} changes", "muted")] if later else totals),
        *((f"  ! {caution}", "amber") for caution in cautions),
    )


def _check(story: TaskStory, advice: StoryAdvice) -> Iterator[Line]:
    if not story.check_command:
        return
    command = (f"  {describe.first_line(story.check_command)}", "muted")
    if story.is_being_checked:
        yield ("running", "amber"), command
    elif story.check:
        yield check_verdict(story.check.status, story.check.seconds), command
        if not story.check.passed:
            yield [(advice.check(story), "accent")]
    elif not story.is_live:
        yield ("not run on these changes", "text"), command
        yield [(advice.check(story), "accent")]


def _answered_traffic(story: TaskStory) -> Iterator[HostTraffic]:
    asked = {describe.subject(entry) for entry in story.questions}
    above = {*story.unanswered, *asked}
    return (total for total in story.traffic if total.connections or total.host not in above)


def _host(total: HostTraffic) -> Line:
    sent = f"{format_size(total.sent)} sent" if total.connections else ""
    cause = _REFUSAL_CAUSES.get(total.cause) if total.cause else None
    refused = (cause or "refused") if total.refusals else ""
    return (visible(total.host), "text"), (f"  {', '.join(filter(None, (sent, refused)))}", "muted")


def _port(inside: str, outside: int) -> Line:
    return (f"localhost:{outside}", "teal"), (f"  leads to its port {inside}", "muted")


def _outside(story: TaskStory, advice: StoryAdvice) -> Iterator[Line]:
    rows = not_in_review.as_rows(story.outside)
    yield from _listed(rows, lambda row: [(row.name, "text"), (f"  {row.remark}", "muted")])
    if any(row.path for row in rows):
        yield [(advice.include(story), "accent")]


def _listed(items: Sequence[T], line_for: Callable[[T], Line]) -> list[Line]:
    """Return a line for each of the first items, and a count of the rest."""
    lines = [line_for(item) for item in items[:_MOST_LISTED]]
    if more := len(items[_MOST_LISTED:]):
        lines.append([(f"and {more:,} more", "muted")])
    return lines


def _few_of(names: Sequence[str]) -> str:
    more = len(names[_MOST_IN_BRIEF:])
    return ", ".join(names[:_MOST_IN_BRIEF]) + (f" and {more:,} more" if more else "")
