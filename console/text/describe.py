"""Describe changes, paths and times in a few words, for the console and the commands."""

import os
import time
from collections.abc import Sequence
from datetime import datetime

from console.text.escape import visible
from proxy.change.hosts import AnswerScope, HostAnswer, HostPattern
from proxy.change.kinds import Kind
from proxy.change.records import Agent, ChangeSummary
from proxy.network.destination import Destination
from proxy.util.paths import relative, within
from proxy.util.units import count, format_size

CANNOT_BE_UNDONE = "cannot be undone: it is too large to save"
_MAX_NUMBERS = 5


def short_path(path: str, root: str = "") -> str:
    """Return the path for display: relative to `root` if inside it, else with ~ for home."""
    if root and root != os.sep and path != root and within(path, root):
        return visible(relative(path, root))
    home = os.path.expanduser("~")
    return visible(f"~{path[len(home) :]}" if home != os.sep and within(path, home) else path)


def subject(entry: ChangeSummary, *, full: bool = False) -> str:
    """Return what a change is about: its path, its source and destination, or its tool's name."""
    root = "" if full or (entry.question and entry.question.shows_full_paths) else entry.root
    paths = [short_path(path, root) for path in entry.paths[:2]]
    if entry.has_source_and_target:
        return format_move(*paths)
    if len(paths) > 1:
        return f"{short_path(min(entry.paths), root)} and {len(entry.paths) - 1:,} more"
    if entry.host:
        return visible(str(HostPattern.of(Destination(entry.host, entry.port))))
    if not paths:
        return visible(entry.tool)
    return paths[0] if entry.files is None else f"{paths[0]}/"


def name(entry: ChangeSummary) -> str:
    """Return the change's number, label and subject, for use in a sentence."""
    if entry.kind == Kind.SET:
        return f"#{entry.id}, a set of {count(len(entry.covers), 'change')}: {subject(entry)}"
    return f"#{entry.id} {entry.caption} {subject(entry)}"


def numbers(ids: Sequence[int]) -> str:
    """Return the first few ids as "#1, #2", and a count of the rest."""
    more = f" and {len(ids) - _MAX_NUMBERS:,} more" if len(ids) > _MAX_NUMBERS else ""
    return ", ".join(f"#{number}" for number in ids[:_MAX_NUMBERS]) + more


def format_move(source: str, target: str) -> str:
    """Return "source → target", with shared leading folders given once, as git does."""
    old, new, shared = source.split("/"), target.split("/"), ""
    while min(len(old), len(new)) > 1 and old[0] == new[0]:
        shared += f"{old.pop(0)}/"
        del new[0]
    ends = f"{'/'.join(old)} → {'/'.join(new)}"
    return f"{shared}{{{ends}}}" if shared else ends


def amount(entry: ChangeSummary) -> str:
    """Return the file count or the size of a change that has no lines to count."""
    if entry.files is not None:
        return count(entry.files, "file") if entry.files else ""
    return format_size(entry.size) if entry.size and entry.kind != Kind.MOVE else ""


def totals(entry: ChangeSummary) -> str:
    """Return the counts of added and removed lines, or else the file count or the size."""
    return f"+{entry.added:,} −{entry.removed:,}" if entry.added or entry.removed else amount(entry)


def cautions(entry: ChangeSummary) -> list[str]:
    """Return the warnings to read before approving. Each completes the sentence "This change …"."""
    marks = [str(mark) for mark in entry.warnings]
    return [*marks, CANNOT_BE_UNDONE] if entry.too_large else marks


def unchecked(agent: Agent) -> str:
    """Return a line that names the wrapped server's tools that Writegate cannot check, or ""."""
    if not agent.unchecked:
        return ""
    return visible(f"{count(len(agent.unchecked), 'tool')} unchecked: {', '.join(agent.unchecked)}")


def answer_scope(answer: HostAnswer) -> str:
    """Return where an answer about a host holds, such as "for task 7" or "everywhere"."""
    return scope_words(answer.scope, answer.task, answer.project)


def scope_words(scope: AnswerScope, task: int, project: str) -> str:
    if scope == "task":
        return f"for task {task}" if task else "for this command"
    return f"in {short_path(project)}" if scope == "project" else "everywhere"


def decision(entry: ChangeSummary) -> str:
    """Return the change's state, with who decided it, when and why."""
    if entry.decided and entry.was_already_done:
        return f"found on disk, {local_datetime(entry.decided)}, so nothing had to be written"
    by = f" by {visible(entry.decided_by.name)}" if entry.decided_by else ""
    when = f", {local_datetime(entry.decided)}" if entry.decided else ""
    state: str = "applied, and later undone," if entry.state == "undone" else entry.state
    if entry.kind == Kind.OUTSIDE:
        state = "made outside the gate"
        if entry.state == "undone":
            state += ", and later undone"
        if entry.command:
            when += f", by `{first_line(entry.command)}`"
    in_set = f", in set #{entry.part_of}" if entry.part_of else ""
    return f"{state}{by}{when}{in_set}" + (f": {visible(entry.reason)}" if entry.reason else "")


def first_line(text: str) -> str:
    return visible(text.partition("\n")[0])


def local_datetime(seconds: float) -> str:
    """Return a Unix time as the local date and time."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def time_of_day(seconds: float) -> str:
    """Return a Unix time as the local time of day."""
    return time.strftime("%H:%M:%S", time.localtime(seconds))


def timestamp(seconds: float) -> str:
    """Return a Unix time in ISO 8601, with milliseconds and the local offset."""
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="milliseconds")


def age(since: float) -> str:
    """Return the time elapsed since a Unix time, such as "3 h" or "just now"."""
    seconds = max(int(time.time() - since), 0)
    for length, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= length:
            return f"{seconds // length} {unit}"
    return "just now"


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{round(seconds, 1):g} s"
